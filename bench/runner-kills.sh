#!/usr/bin/env bash
# Usage: bench/runner-kills.sh BINARY [KILLS]
# Kills a night's run 50 times at random moments. It must end as an undisturbed one does. SEED repeats the moments.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
wanted=${2:-50}
RANDOM=${SEED:-1}

# Each item's text says how its attempts go.
cat >"$root/agent" <<'AGENT'
#!/bin/sh
name=${CLAIMHOOK_ITEM%% *}
echo "$name $CLAIMHOOK_ATTEMPT" >>~/starts
if git --git-dir="$1" show main:CHECKLIST.md | grep -q "\[[x!]\] $name "; then echo "$name" >>~/repeated; fi
path=$name listed=$name
case ${CLAIMHOOK_ITEM#* }$CLAIMHOOK_ATTEMPT in
  idle? | late[12]) exit ;;
  wrong? | mends1) listed=other ;;
  breaks?) touch broken ;;
  held?) path=held-$name listed=held-$name ;;
esac
echo "$CLAIMHOOK_ATTEMPT" >"$path"
sleep 0.02
printf '{"task_id": "%s", "summary": "Try %s.", "changes": [{"path": "%s", "description": "Add it."}]}' \
  "$name" "$CLAIMHOOK_ATTEMPT" "$listed" >.claim/claim.json
AGENT
chmod +x "$root/agent"
number=0
base=$(for kind in {1..3}:{works,idle,late,wrong,mends,breaks,held}; do
  echo "- [ ] T$((number += 1)) ${kind#*:}"
done | commit '' plan CHECKLIST.md)

set_up() {
  gate "$base" $'[paths]\nreview = ["held-*"]'
  rm -rf "$root/clone" "$root/.local" "$root/starts"
  git clone -q "$server" "$root/clone"
}

run() { "$@" "$claimhook" -C "$root/clone" run --max-skips 0 --verify '! test -e broken' -- "$root/agent" "$server"; }

# The files, each landed commit with its trailers, the queue, and the gate's verdicts.
outcome() {
  in_server rev-parse 'main^{tree}'
  in_server log --format='%s %(trailers:separator=%x20)' main
  in_server for-each-ref --format='%(subject)' refs/needs-review | sort
  "$claimhook" -C "$server" log --json | jq -r '.. | objects | select(.findings and .task) | "\(.task) \(.verdict) \(.strike)"' | sort -u
}

set_up
started=${EPOCHREALTIME/./}
run >"$root/log" 2>&1 || true
span=$(((${EPOCHREALTIME/./} - started) * 3 / 2 / wanted))
outcome >"$root/undisturbed"
attempts=$(wc -l <"$root/starts")
grep -m 1 'done (#)' "$root/log"

set_up
kills=0
while [ "$kills" -lt "$wanted" ]; do
  # In turn the runner alone, and its whole process group.
  alone=()
  ((kills % 2)) || alone=(--foreground)
  status=0
  (run timeout "${alone[@]}" -s KILL "$((1 + span * RANDOM / 16384))e-6") >>"$root/log" 2>&1 || status=$?
  [ "$status" = 137 ] || [ "$status" = 124 ] || break
  kills=$((kills + 1))
done 2>/dev/null
[ "$kills" = "$wanted" ] || fault "the run exited with $status after $kills kills: $(tail -n 20 "$root/log")"
run >>"$root/log" 2>&1 || true

outcome | diff "$root/undisturbed" - || fault "the killed run ended differently"
[ ! -e "$root/repeated" ] || fault "settled items were started again: $(cat "$root/repeated")"
in_server fsck --full --no-dangling || fault "fsck"
git -C "$root/clone" fsck --full --no-dangling || fault "fsck of the clone"
echo "$kills kills; the agent started $(wc -l <"$root/starts") times, and $attempts times undisturbed"
finish
