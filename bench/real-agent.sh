#!/bin/sh
# Has the opencode on your PATH complete a checklist through the runner and the gate, against a scripted model.
# opencode looks for things on the internet by default, so it gets an empty home and a network with only loopback.
# Needs iproute2, and root or user namespaces.
set -eu
cd "$(dirname "$0")/.."
cargo test --workspace --locked --test e2e --no-run
exec unshare --map-root-user --net sh -ec '
  ip link set lo up
  exec cargo test --workspace --offline --test e2e -- --ignored --nocapture real_opencode'
