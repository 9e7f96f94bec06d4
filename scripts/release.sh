#!/usr/bin/env bash
# Usage: scripts/release.sh FILE
#
# Builds the server twice. The first build counts what runs behind a real control plane, and the
# second is optimised by those counts and left in FILE.
set -euo pipefail

output=$(realpath -m "$1") started=$(date +@%s)
cd "$(dirname "$0")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
host=$(rustc --print host-tuple)
built=$target/$host/guided/oam-apiserver
counts=$target/counts

# Naming the target keeps the flags away from build scripts.
build() {
  CARGO_ENCODED_RUSTFLAGS=$1 cargo rustc --locked --profile=guided --target="$host" --bin=oam-apiserver -- "${@:2}"
}

scripts/tools.sh kube-apiserver kube-controller-manager kubectl etcd-current llvm-profdata

# The counters are in place before the last step, so optimising there would only take time. It costs the
# counts of the allocator's few forwarding functions, of which the second build warns.
build "-Cprofile-generate=$counts" -Copt-level=0
rm -rf "$counts"
OAM_APISERVER=$built go -C e2e run ./cmd/bench -train
.tools/bin/llvm-profdata merge --output="$counts.profdata" "$counts"/*.profraw

# Code that runs often is kept together, and a function's rare branches apart from it. Little else is then
# ever in memory, and a request fetches less of it.
build "-Cprofile-use=$counts.profdata" -Clink-arg=-Wl,-z,keep-text-section-prefix \
  -Cllvm-args=-enable-split-machine-functions -Cllvm-args=-enable-ext-tsp-block-placement
mkdir -p "$(dirname "$output")"
strip -o "$output" "$built"
# So that make notices a source that was edited meanwhile.
touch --date="$started" "$output"
