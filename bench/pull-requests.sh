#!/usr/bin/env bash
# Usage: bench/pull-requests.sh BINARY CLONE REQUESTS
# Checks merged pull requests of the project in CLONE, with no policy and no judge. REQUESTS has a directory for each,
# with the files `base` and `tip`, which name the parents of its merge, and `text.md`, which has its title and its text.
# None may be rejected, and at most a tenth may need an approval.
#
# docs/figures.md has requests of pallets/click, numbered from 3407 to 3781. 22 had their real text, and 8 their title and commit
# messages. The rule that docstrings are no code was written after a first run on the same requests.
set -euo pipefail

claimhook=$(realpath "${1:?give the path of the claimhook binary}")
clone=${2:?give the path of a clone}
requests=$(realpath "${3:?give the path of the requests}")

checked=0 parked=0 rejected=0
for request in "$requests"/*/; do
  code=0
  said=$("$claimhook" -C "$clone" check --pull-request "$(cat "$request/base")..$(cat "$request/tip")" \
    --description "$request/text.md" 2>&1) || code=$?
  checked=$((checked + 1))
  case $code in
    0) ;;
    4) parked=$((parked + 1)) ;;
    *) rejected=$((rejected + 1)) ;;
  esac
  echo "$(basename "$request") exits $code: $(head -n 1 "$request/text.md")"
  grep -P '^claimhook: ([A-Z]{5,}|error|The request)' <<<"$said" | cut -c 11-300 || true
done

echo "$checked requests: $rejected rejected, $parked need an approval"
((rejected == 0 && parked * 10 <= checked))
