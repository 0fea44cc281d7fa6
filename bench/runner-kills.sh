#!/usr/bin/env bash
# Usage: bench/runner-kills.sh BINARY [KILLS] [JOBS]
# Kills a night's run 50 times at random moments. It must end as an undisturbed one does, with the file of every
# agent that wrote one under a ref, and no process left. The agent runs in the sandbox. SEED repeats the moments.
#
# docs/figures.md has KILLS 200 and JOBS 4.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
wanted=${2:-50}
jobs=${3:-1}
RANDOM=${SEED:-1}

# Each item's text says how its attempts go.
cat >"$root/agent" <<'AGENT'
#!/bin/sh
name=${CLAIMHOOK_ITEM%% *}
echo "$name $CLAIMHOOK_ATTEMPT" >>~/notes/starts
if grep -qs "\[[x!]\] $name " ~/notes/accepted; then echo "$name" >>~/notes/repeated; fi
path=$name listed=$name
case ${CLAIMHOOK_ITEM#* }$CLAIMHOOK_ATTEMPT in
  idle? | late[12]) exit ;;
  wrong? | mends1) listed=other ;;
  breaks?) touch broken-$name ;;
  held?) path=held-$name listed=held-$name ;;
esac
# No two starts write the same second line, so each can be looked for in the attempts' refs.
start="start $(date +%s%N)"
printf '%s\n%s\n' "$CLAIMHOOK_ATTEMPT" "$start" >"$path"
echo "$start" >>~/notes/written
sleep 0.02
printf '{"task_id": "%s", "summary": "Try %s.", "changes": [{"path": "%s", "description": "Add it."}]}' \
  "$name" "$CLAIMHOOK_ATTEMPT" "$listed" >.claim/claim.json
AGENT
chmod +x "$root/agent"
number=0
unset CLAIMHOOK_RUN GIT_TERMINAL_PROMPT
# The more kills, the longer the night, so that it outlasts them.
base=$(for _ in $(seq $((3 + wanted / 20))); do
  for kind in works idle late wrong mends breaks held; do echo "- [ ] T$((number += 1)) $kind"; done
done | commit '' plan CHECKLIST.md)

set_up() {
  gate "$base" $'[paths]\nreview = ["held-*"]'
  rm -rf "$root/clone" "$root/.local" "$root/notes"
  mkdir "$root/notes"
  # The agent cannot see the gate from its sandbox, so the gate shows it the list whenever a ref moves.
  printf '#!/bin/sh\ngit show main:CHECKLIST.md >~/notes/list.$$ && mv ~/notes/list.$$ ~/notes/accepted\n' >"$server/hooks/post-update"
  chmod +x "$server/hooks/post-update"
  git clone -q "$server" "$root/clone"
}

run() { "$@" "$claimhook" -C "$root/clone" run --jobs "$jobs" --max-skips 0 --verify '! ls broken-*' --writable "$root/notes" -- "$root/agent"; }

# The files, each landed commit with its trailers, the queue, and the gate's verdicts. Jobs land in any order.
outcome() {
  in_server grep -v '^start ' main -- ':!.claim'
  in_server log --format='%s %(trailers:separator=%x20)' main | sort
  in_server for-each-ref --format='%(subject)' refs/needs-review | sort
  "$claimhook" -C "$server" log --json | jq -r '.. | objects | select(.findings and .task) | "\(.task) \(.verdict) \(.strike)"' | sort -u
}

set_up
started=${EPOCHREALTIME/./}
run >"$root/log" 2>&1 || true
span=$(((${EPOCHREALTIME/./} - started) * 3 / 2 / wanted))
outcome >"$root/undisturbed"
attempts=$(wc -l <"$root/notes/starts")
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
[ ! -e "$root/notes/repeated" ] || fault "settled items were started again: $(cat "$root/notes/repeated")"
mapfile -t kept < <(git -C "$root/clone" for-each-ref --format='%(refname)' refs/claimhook/attempts)
lost=$(comm -23 <(sort -u "$root/notes/written") <(git -C "$root/clone" grep -h '^start ' "${kept[@]}" | sort -u))
[ -z "$lost" ] || fault "no attempt's ref has the files of: $lost"
survivors=$(grep -lszxF "HOME=$root" /proc/[0-9]*/environ | cut -d / -f 3 | while read -r pid; do
  grep -qsz '^CLAIMHOOK_RUN=\|^GIT_TERMINAL_PROMPT=0' "/proc/$pid/environ" && echo "$pid"
done) || true
[ -z "$survivors" ] || fault "processes are left: $survivors"
in_server fsck --full --no-dangling || fault "fsck"
git -C "$root/clone" fsck --full --no-dangling || fault "fsck of the clone"
echo "$kills kills with $jobs jobs; the agent started $(wc -l <"$root/notes/starts") times, and $attempts times undisturbed"
finish
