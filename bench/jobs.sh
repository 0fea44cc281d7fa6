#!/usr/bin/env bash
# Usage: bench/jobs.sh BINARY [jobs|runners|tree|sandbox]...
# jobs:    40 independent items and an agent that takes 5 s, with one job and with four.
# runners: the same items with 16 runners, each in a clone of its own. No item may be started twice.
# tree:    the runner's own time for an item on a tree of 10,000 files, with an agent that takes no time.
# sandbox: that time on a small tree, with the sandbox and without. The sandbox may add 100 ms.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
shift
items=40

cat >"$root/agent" <<'AGENT'
#!/bin/sh
echo "$CLAIMHOOK_ITEM $(date +%s%3N)" >>~/notes/starts
[ "$1" = 0 ] || sleep "$1"
echo done >"$CLAIMHOOK_ITEM"
printf '{"task_id": "%s", "summary": "Add it.", "changes": [{"path": "%s", "description": "Add it."}]}' \
  "$CLAIMHOOK_ITEM" "$CLAIMHOOK_ITEM" >.claim/claim.json
AGENT
chmod +x "$root/agent"
mkdir "$root/notes"
base=$(seq -f '- [ ] T%g' "$items" | commit '' plan CHECKLIST.md)

# set_up COMMIT CLONES: a new gate, and clones 1 to CLONES of it.
set_up() {
  gate "$1" ''
  rm -rf "$root"/clone-* "$root/.local" "$root/notes/starts"
  for clone in $(seq "$2"); do git clone -q "$server" "$root/clone-$clone"; done
}

# run CLONE SECONDS [OPTION]...
run() { "$claimhook" -C "$root/clone-$1" run --writable "$root/notes" "${@:3}" -- "$root/agent" "$2" >"$root/log-$1" 2>&1; }

now() { echo $((${EPOCHREALTIME/./} / 1000)); }

check_each_item_once() {
  [ "$(wc -l <"$root/notes/starts")" = "$items" ] || fault "$(wc -l <"$root/notes/starts") starts for $items items"
  [ "$(in_server show main:CHECKLIST.md | grep -c '\[x\]')" = "$items" ] || fault "not every item is done"
}

measure_jobs() {
  local took=() jobs started
  for jobs in 1 4; do
    set_up "$base" 1
    started=$(now)
    run 1 5 --jobs "$jobs" || fault "--jobs $jobs: $(tail "$root/log-1")"
    took+=($(($(now) - started)))
    check_each_item_once
    echo "--jobs $jobs: ${took[-1]} ms"
  done
  jq -nr "\"four jobs are \(${took[0]} / ${took[1]} * 100 | floor / 100) times as fast as one\""
}

measure_runners() {
  local pids=() started
  set_up "$base" 16
  started=$(now)
  for clone in {1..16}; do
    run "$clone" 5 &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || fault "a runner failed"; done
  check_each_item_once
  echo "16 runners: $(($(now) - started)) ms, $(wc -l <"$root/notes/starts") starts for $items items"
}

measure_tree() {
  local large verify
  {
    printf 'commit refs/heads/large\ncommitter a <a@example.com> 0 +0000\ndata 0\nfrom %s\n' "$base"
    for file in {0..9999}; do
      printf 'M 100644 inline src/%d/%d.txt\ndata <<END\nfile %d\nEND\n' $((file / 50)) "$file" "$file"
    done
  } | in_work fast-import --quiet
  large=$(in_work rev-parse large)
  for verify in '' true; do
    set_up "$large" 1
    run 1 0 --verify "$verify" || fault "$(tail "$root/log-1")"
    check_each_item_once
    echo "10,000 files, --verify '$verify': median $(median_item) ms for an item"
  done
}

# The milliseconds from one start of the agent to the next, so the gate's time is included.
median_item() {
  cut -d ' ' -f 2 "$root/notes/starts" | jq -s '[range(1; length) as $n | .[$n] - .[$n - 1]] | sort | .[length / 2 | floor]'
}

measure_sandbox() {
  local kind times=()
  for kind in none bubblewrap; do
    set_up "$base" 1
    run 1 0 --agent-sandbox "$kind" || fault "$(tail "$root/log-1")"
    times+=("$(median_item)")
  done
  echo "an item takes ${times[0]} ms with no sandbox, and ${times[1]} ms in it (medians)"
  ((times[1] - times[0] <= 100)) || fault "the sandbox adds more than 100 ms"
}

[ $# -gt 0 ] || set -- jobs runners tree sandbox
for trial; do
  case $trial in
    jobs) measure_jobs ;;
    runners) measure_runners ;;
    tree) measure_tree ;;
    sandbox) measure_sandbox ;;
    *) fault "there is no trial $trial" ;;
  esac
done
finish
