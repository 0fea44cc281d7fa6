#!/bin/sh
# What the hook costs, as medians of interleaved runs. Needs GNU time, and Debian's gitolite3 for that comparison.
# Usage: bench/speed.sh [BINARY [PART]]    PART is push, scale, judge or crowd; the default is all, on a fresh release build.
# With BASELINE=PATH, the parts push and scale also time that build, in the same rounds.
#
# The parts push and scale take 101 rounds, judge 11 and crowd 5. The added time includes git's check of the pushed objects, which
# `install` switches on, and its start of two hook scripts. gitolite's VREFs are NAME, COUNT and MAX_NEWBIN_SIZE.
set -eu
manifest=$(cd "$(dirname "$0")/.." && pwd)/Cargo.toml
if [ $# -eq 0 ]; then
  cargo build --release --locked --manifest-path "$manifest"
  set -- "${CARGO_TARGET_DIR:-$(dirname "$manifest")/target}/release/claimhook"
fi
exec cargo run --quiet --manifest-path "$manifest" --example speed -- "$@"
