#!/usr/bin/env bash
# Checks that what users install is complete: the archives that `cargo package`
# makes of the last commit must build outside the checkout, and serve. They hold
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
cargo package --quiet --locked --no-verify --workspace --exclude oam-fuzz --manifest-path commit/Cargo.toml
# Cargo takes one copy of a package for another, and would build nothing.
cargo clean --quiet --workspace --manifest-path commit/Cargo.toml
rm -rf commit

# A packaged crate asks the registry for the others. They are not published, so patches point at their archives.
patches=()
for archive in "$CARGO_TARGET_DIR"/package/*.crate; do
  tar -xzf "$archive"
  folder=$work/$(basename "$archive" .crate)
  package=$(basename "${folder%-*}")
  if [[ $package == oam-apiserver ]]; then
    program=$folder
  else
    patches+=("--config=patch.crates-io.$package.path='$folder'")
  fi
done
# This enters the patches in the lock file, and leaves every other dependency at its locked version.
cargo update --quiet --workspace "${patches[@]}" --manifest-path "$program/Cargo.toml"
PATH=$PATH:$work/installed/bin cargo install --locked --debug "${patches[@]}" --root "$work/installed" --path "$program"
check_serves "$work/installed"
# Cargo alone does not build the console's pages, and the command has to say so.
if advice=$("$work/installed/bin/oam-apiserver" console --kubeconfig="$work/none" 2>&1) || [[ $advice != *"make build"* ]]; then
  echo "The console does not say how to get its pages: $advice" >&2
  exit 1
fi

echo "The packages of the last commit build and serve."
