#!/bin/sh
# Runs the property test of tests/random_landings on many sequences, and prints how each kind of step ended.
# The nights are run with a fresh build.
# Usage: [NIGHTS=1000] bench/random-landings.sh BINARY [SEQUENCES [FIRST_SEED]]    It is faster with TMPDIR on a tmpfs.
#
# docs/figures.md has seeds 0 to 9,999, each a sequence of 4 to 7 steps, and NIGHTS=1000.
set -eu
LANDINGS_BINARY=$(realpath "${1:?usage: bench/random-landings.sh BINARY [SEQUENCES [FIRST_SEED]]}")
export LANDINGS_BINARY SEQUENCES="${2:-10000}" FIRST_SEED="${3:-0}"
cd "$(dirname "$0")/.."
exec cargo test --quiet --workspace --test e2e -- --nocapture random_landings
