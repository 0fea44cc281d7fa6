#!/bin/sh
# Runs the property test of tests/hosted/random_weeks.rs on many weeks, and prints how often each thing happened.
# Usage: bench/random-weeks.sh [WEEKS [FIRST_SEED]]    A seed lasts five weeks. It is faster with TMPDIR on a tmpfs.
#
# docs/figures.md has the defaults, which are seeds 0 to 199.
set -eu
export WEEKS="${1:-1000}" FIRST_SEED="${2:-0}"
cd "$(dirname "$0")/.."
exec cargo test --quiet --workspace --test e2e -- --nocapture random_weeks
