#!/usr/bin/env bash
# Usage: scripts/tools.sh [TOOL...]
#
# Leaves the named tools (default: all that the tests need) in .tools/bin. Each comes from PATH if
# a suitable version is there, and otherwise, pinned, from conda-forge. The tool `node` is
# the folder .tools/node, which has node and npm.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools
kubernetes_version=1.34.3
etcd_version=3.4.16
helm3_version=3.19.0
helm4_version=4.2.0
shellcheck_version=0.11.0
actionlint_version=1.7.12
cargo_deny_version=0.19.0
node_version=22.22.3

fail() {
  echo "$*" >&2
  exit 1
}

llvm_major() {
  rustc --version --verbose | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p'
}

# suitable TOOL FILE succeeds if FILE is a version of TOOL that the tests expect.
suitable() {
  local arguments pattern
  case $1 in
    # 3.4 on purpose: it has the watch defects that the server must survive.
    etcd) arguments=(--version) pattern='etcd Version: 3\.4\.' ;;
    etcdctl) arguments=(version) pattern='etcdctl version: 3\.([4-9]|[1-9][0-9])\.' ;;
    # kubectl supports servers one minor version away.
    kubectl) arguments=(version --client) pattern='Client Version: v1\.3[345]\.' ;;
    helm3 | helm4) arguments=(version --short) pattern="^v${1#helm}\." ;;
    node) arguments=(--version) pattern='^v(20\.(19|[2-9][0-9])|2[1-9]|[3-9][0-9])\.' ;;
    # Another release of a linter has other findings.
    shellcheck) arguments=(--version) pattern="version: ${shellcheck_version%.*}\." ;;
    actionlint) arguments=(--version) pattern="^v?${actionlint_version%.*}\." ;;
    cargo-deny) arguments=(--version) pattern="cargo-deny ${cargo_deny_version%.*}\." ;;
    # The format of a profile changes with the compiler's LLVM.
    llvm-profdata) arguments=(--version) pattern="LLVM version $(llvm_major)\." ;;
    *) arguments=(--version) pattern='Kubernetes v1\.34\.' ;;
  esac
  [[ -x $2 && $("$2" "${arguments[@]}" 2>/dev/null) =~ $pattern ]]
}

conda_package() {
  case $1 in
    etcd | etcdctl) echo "etcd=$etcd_version" ;;
    kubectl) echo "kubernetes-client=$kubernetes_version" ;;
    helm3) echo "kubernetes-helm=$helm3_version" ;;
    helm4) echo "kubernetes-helm=$helm4_version" ;;
    shellcheck) echo "shellcheck=$shellcheck_version" ;;
    actionlint) echo "actionlint=$actionlint_version" ;;
    cargo-deny) echo "cargo-deny=$cargo_deny_version" ;;
    node) echo "nodejs=$node_version" ;;
    llvm-profdata) echo "llvm-tools=$(llvm_major)" ;;
    *) echo "kubernetes-server=$kubernetes_version" ;;
  esac
}

conda_client() {
  type -P micromamba || type -P mamba || type -P conda
}

# fetch TOOL PROGRAM makes sure that conda-forge's package is there, and prints the folder of its programs within .tools.
fetch() {
  local tool=$1 program=$2 package prefix client
  package=$(conda_package "$tool")
  prefix=conda/${package/=/-}
  if ! suitable "$tool" "$tools/$prefix/bin/$program"; then
    client=$(conda_client) ||
      fail "Install $program ${package#*=}, or micromamba so that it can be fetched from conda-forge."
    echo "Fetching $package from conda-forge" >&2
    rm -rf "${tools:?}/$prefix"
    "$client" create --yes --quiet --prefix "$tools/$prefix" \
      --override-channels --channel conda-forge "$package" >"$tools/conda.log" 2>&1 ||
      fail "Install $program ${package#*=}: fetching it from conda-forge failed (see .tools/conda.log)."
  fi
  echo "$prefix/bin"
}

provide_packaged() {
  local tool=$1 program=${1%[34]} found folder
  suitable "$tool" "$tools/bin/$tool" && return
  rm -f "$tools/bin/$tool"

  if found=$(type -P "$program") && suitable "$tool" "$found"; then
    ln -s "$found" "$tools/bin/$tool"
    return
  fi

  folder=$(fetch "$tool" "$program")
  ln -s "../$folder/$program" "$tools/bin/$tool"
}

has_node_and_npm() {
  suitable node "$1/node" && [[ -x $1/npm ]]
}

provide_node() {
  local found folder
  has_node_and_npm "$tools/node" && return
  if found=$(type -P node) && has_node_and_npm "${found%/*}"; then
    folder=${found%/*}
  else
    folder=../$(fetch node node)
  fi
  mkdir -p "$tools/node"
  ln -sf "$folder/node" "$folder/npm" "$tools/node"
}

# provide_current TOOL PACKAGE builds a part of the current etcd release. Go leaves it alone unless its
# sources or flags changed, so a benchmark never gets the slower build that .ci/run makes.
provide_current() {
  type -P go >/dev/null || fail "Install Go, which builds the current etcd and runs the end-to-end tests."
  [[ -x $tools/bin/$1 ]] || echo "Building $1" >&2
  go -C "$root/scripts/etcd-current" build -o "$tools/bin/$1" "$2"
}

[[ $# -gt 0 ]] || set -- etcd etcdctl kube-apiserver kube-controller-manager kubectl helm3 helm4 etcd-current etcdutl
mkdir -p "$tools/bin"
for tool in "$@"; do
  case $tool in
    etcd-current) provide_current "$tool" . ;;
    node) provide_node ;;
    etcdutl) provide_current "$tool" go.etcd.io/etcd/etcdutl/v3 ;;
    etcd | etcdctl | kube-apiserver | kube-controller-manager | kubectl | helm3 | helm4) provide_packaged "$tool" ;;
    shellcheck | actionlint | cargo-deny | llvm-profdata) provide_packaged "$tool" ;;
    *) fail "Unknown tool: $tool" ;;
  esac
done
