#!/usr/bin/env bash
# The fixture of the release 89a5a8d: a local gate with [verify], items with every proof mark, a
# publication that the host has not merged, and a night of two jobs that was killed with its leases.
# Usage: tests/upgrade/make-89a5a8d.sh BINARY ARCHIVE    Also needs bubblewrap.
# shellcheck source=tests/upgrade/common.sh
source "$(dirname "$0")/common.sh"

gate=gate
# shellcheck disable=SC2016
run_tests='for test in tests/*.sh; do sh "$test" || exit 1; done'

# The gate's policy stays as `init` wrote it.
make_host_clone_and_gate() {
  git init -q --template= --bare -b main "$root/host.git"
  git init -q --template= -b main "$root/work"
  cd "$root/work"
  printf -- '- [ ] %s\n' Tested 'Checked <!-- check: test -f has-Checked.txt -->' Approved \
    Later Unclear Idle Halfway Beside Fresh > CHECKLIST.md
  mkdir tests
  echo 'test -f CHECKLIST.md' > tests/test_start.sh
  git add -A
  git commit -qm Start
  git remote add origin "$root/host.git"
  git push -q -u origin main
  claimhook init --gate "$root/server.git" --verify "$run_tests" --judge-url "$judge" --judge-model m
  git add -A
  git commit -qm 'Tell agents how to push'
  claimhook sync
}

# The agent adds has-ITEM.txt and a test of it, at a cost of $0.25. The items are named for their fate.
write_agent() {
  cat > "$scratch/agent" << 'AGENT'
#!/bin/sh
item=${CLAIMHOOK_ITEM%% *} description='Add it.' content=first no_test=
echo '{"type": "result", "result": "I did my best.", "total_cost_usd": 0.25, "usage": {"input_tokens": 900, "output_tokens": 80}}'
case $item-$CLAIMHOOK_ATTEMPT in
  Approved-*) no_test=', "no_test": "It is only text."' ;;
  Unclear-*) description=$1 ;;
  Idle-*) exit ;;
  Halfway-1) content=wrong ;;
  Halfway-2)
    echo second > draft.txt
    until [ -e ~/beside-started ]; do sleep 0.1; done
    rm ~/beside-started
    exec kill -KILL "$(cat ~/work/.git/claimhook-run/lock)"
    ;;
  Beside-*)
    echo beside > draft.txt
    touch ~/beside-started
    exec sleep 600
    ;;
esac
echo "$content" > "has-$item.txt"
changes="{\"path\": \"has-$item.txt\", \"description\": \"$description\"}"
if [ "$item" != Checked ] && [ "$item" != Approved ]; then
  echo "grep first has-$item.txt" > "tests/test_$item.sh"
  changes="$changes, {\"path\": \"tests/test_$item.sh\", \"description\": \"Test it.\"}"
fi
mkdir -p .claim
echo "{\"task_id\": \"$item\", \"summary\": \"Do $item.\", \"changes\": [$changes]$no_test}" > .claim/claim.json
AGENT
  chmod +x "$scratch/agent"
}

# night EXIT_CODE OPTION...
night() {
  claimhook run --verify "$run_tests" "${@:2}" -- "$scratch/agent" "$murky" || [ $? = "$1" ]
  # The last process of a killed run holds this lock until it is gone.
  flock .git/claimhook-run/busy true
}

# The first three items are done, and are on the host's branch night-1.
run_and_publish_a_night() {
  night 1 --max-attempts 3
  claimhook review approve "$(git -C "$root/server.git" for-each-ref --format='%(refname)' refs/needs-review)" \
    --reason 'Read by hand.'
  claimhook sync
  claimhook publish --branch night-1
}

# The branch `rejected` is work that the owner turned down, and `struck` has one strike.
make_rejection_and_strike() {
  attempt PARKED rejected "$murky"
  git branch rejected
  claimhook review reject "$(git rev-parse HEAD)" --reason 'Use the existing helper.'
  attempt REJECTED struck "$lie"
  git branch struck
  start_over
}

# Later is done, Unclear parked and Idle skipped. Halfway fails verify once. The runner is killed in
# Halfway's second attempt and Beside's first. Fresh is never started.
run_half_a_night() {
  night 137 --jobs 2
}

# save_report ARGUMENT...: adds a line with what the release itself reads, at the gate and in the clone.
save_report() {
  for place in server.git work; do
    claimhook -C "$root/$place" "$@" --json | python3 -c '
import json, sys
print(json.dumps({"place": sys.argv[1], "command": sys.argv[2:], "output": json.load(sys.stdin)}))
' "$place" "$@" >> "$root/reports.jsonl"
  done
}

save_reports() {
  save_report log
  save_report review list
  save_report review list --closed
  save_report review show "$(git rev-parse rejected)"
  save_report status --items --since 2000-01-01
  save_report report
  for item in Tested Checked Approved Later Unclear Idle Halfway Beside Fresh; do
    save_report show "$item"
  done
}

start_judge
configure_git
make_host_clone_and_gate
write_agent
run_and_publish_a_night
make_rejection_and_strike
run_half_a_night
save_reports
pack
