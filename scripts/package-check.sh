#!/usr/bin/env bash
# Checks that what users install is complete: the archive that `cargo package`
# makes of the last commit must build outside the checkout, and serve. It holds
# only files of that commit, so `cargo install --git` then builds too.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/tools.sh" kubectl

work=$(mktemp -d)
server=
clean_up() {
  if [[ -n $server ]]; then
    kill "$server" 2>/dev/null || true
    wait "$server" || true
  fi
  rm -rf "$work"
}
trap clean_up EXIT

# check_serves PREFIX runs the server installed under PREFIX and lists its kinds.
check_serves() {
  local prefix=$1 deadline=$((SECONDS + 60))
  "$prefix/bin/oam-apiserver" serve --standalone --data-dir="$prefix/data" --secure-port=0 2>"$prefix/log" &
  server=$!
  until [[ -s $prefix/data/kubeconfig ]]; do
    if ! kill -0 "$server" 2>/dev/null || ((SECONDS > deadline)); then
      echo "The server in $prefix did not start:" >&2
      cat "$prefix/log" >&2
      exit 1
    fi
    sleep 0.1
  done
  "$root/.tools/bin/kubectl" --kubeconfig="$prefix/data/kubeconfig" --cache-dir="$prefix/cache" get oam
  kill "$server"
  wait "$server"
  server=
}

# Starting from a copy of the checkout's build saves compiling the dependencies.
built=$(cd "$root" && mkdir -p "${CARGO_TARGET_DIR:-target}/debug" && cd "${CARGO_TARGET_DIR:-target}/debug" && pwd)
export CARGO_TARGET_DIR=$work/target CARGO_INCREMENTAL=0
mkdir -p "$CARGO_TARGET_DIR/debug"
for folder in .fingerprint build deps; do
  [[ ! -d $built/$folder ]] || cp -Rp "$built/$folder" "$CARGO_TARGET_DIR/debug"
done
cd "$work"

git clone --quiet "$root" commit
cargo package --quiet --locked --no-verify --manifest-path commit/Cargo.toml
tar -xzf "$CARGO_TARGET_DIR"/package/oam-apiserver-*.crate
# Cargo takes one copy of a package for another, and would build nothing.
cargo clean --quiet --package oam-apiserver --manifest-path commit/Cargo.toml
PATH=$PATH:$work/installed/bin cargo install --locked --debug --root "$work/installed" --path "$work"/oam-apiserver-*/
check_serves "$work/installed"

echo "The package of the last commit builds and serves."
