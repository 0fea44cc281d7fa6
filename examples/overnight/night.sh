#!/bin/sh
# One night of opencode on a local vLLM. Copy this directory out of the repository that the agent works on.
# Set the model in opencode.json and VERIFY here, then add the lines of `crontab`.
# Usage: night.sh CLONE [OPTIONS OF claimhook run]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
clone=${1:?usage: night.sh CLONE}
shift

# It must pass in a fresh checkout, after the project's install step.
VERIFY=${VERIFY:-make test}
export MODEL_SERVER="${MODEL_SERVER:-http://127.0.0.1:8000}"
export OPENCODE_CONFIG="$here/opencode.json"

exec claimhook -C "$clone" run --agent opencode \
  --prompt "$here/prompt.md" \
  --verify "$VERIFY" \
  --health "$MODEL_SERVER/health" \
  --timeout 1800 \
  "$@"
