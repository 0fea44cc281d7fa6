#!/bin/sh
# Usage: bench/real-agent.sh [AGENT]
# Has each of claude, codex, gemini, opencode and aider, from your PATH, work through the runner and the gate against a
# scripted model. Each must finish an item in the sandbox, as an ordinary user, report its tokens, and keep a file that it
# writes in its login directory. A 401, a 429 and a 503 must cost no strike.
# All but aider must also serve as the judge, with no tools and none of their hooks or instructions, and as the examiner,
# with the gate's tools alone.
# The first three must also be sent back by the stop hook for a false claim, and then land.
# The agents look for things on the internet by default, so each gets an empty home and a network with only loopback.
# Needs bubblewrap, iproute2, and root or user namespaces. It takes minutes, since each agent retries for as long as it likes.
set -eu
cd "$(dirname "$0")/.."
for agent in ${1:-claude codex gemini opencode aider}; do
  command -v "$agent" >/dev/null || {
    echo "$agent is not on PATH" >&2
    exit 2
  }
done
cargo test --workspace --locked --test e2e --no-run
exec unshare --map-root-user --net sh -ec "
  ip link set lo up
  exec unshare --map-user=1000 --map-group=1000 \
    cargo test --workspace --offline --test e2e -- --ignored --nocapture --test-threads 6 ::real_${1:-}"
