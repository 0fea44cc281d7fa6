#!/usr/bin/env bash
# Usage: bench/evidence.sh BINARY SKIP COUNT REPO...
# How often the rules for lost tests and stubs stop ordinary work: COUNT commits to source files of each REPO, after
# the newest SKIP, each read as a claim that ticks an item. Needs jq.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
skip=$2 count=$3
shift 3

printf '[limits]\nfiles = 100000\nlines = 100000000\n' >"$root/policy"
pending=$(echo '- [ ] Do it' | in_work hash-object -w --stdin)
ticked=$(echo '- [x] Do it' | in_work hash-object -w --stdin)

# with_list COMMIT LIST: its tree, with that checklist.
with_list() { { in_work ls-tree "$1" && printf '100644 blob %s\tCHECKLIST.md\n' "$2"; } | in_work mktree; }

for repo; do
  git -C "$repo" rev-parse --path-format=absolute --git-path objects >"$work/objects/info/alternates"
  stopped=0 seen=0
  for commit in $(git -C "$repo" rev-list --no-merges --min-parents=1 --full-history --skip="$skip" -n "$count" HEAD -- \
    '*.'{rs,py,js,jsx,mjs,cjs,ts,tsx,mts,cts,go,java}); do
    before=$(in_work commit-tree -m before "$(with_list "$commit^" "$pending")")
    after=$(in_work commit-tree -m after -p "$before" "$(with_list "$commit" "$ticked")")
    found=$({ "$claimhook" -C "$work" check --json --policy "$root/policy" "$before..$after" || [ $? = 1 ]; } |
      jq -r --arg commit "${commit:0:9}" '.findings[] | select(.code | IN("TESTS_WEAKENED", "STUB_ADDED")) | "  \($commit) \(.path): \(.message)"')
    seen=$((seen + 1))
    [ -z "$found" ] || { echo "$found" && stopped=$((stopped + 1)); }
  done
  echo "$repo, back from $(git -C "$repo" rev-parse --short HEAD): $stopped of $seen"
done
