#!/usr/bin/env bash
# The fixture of the release 0c8614c: a gate with an entry of every kind, and a night half run.
# Usage: tests/upgrade/make-0c8614c.sh BINARY ARCHIVE
# shellcheck source=tests/upgrade/common.sh
source "$(dirname "$0")/common.sh"

make_gate_and_clone() {
  git init -q --template= --bare -b main "$root/server.git"
  git init -q --template= -b main "$root/work"
  cd "$root/work"
  printf -- '- [ ] %s\n' Honest Unclear Idle Halfway Fresh > CHECKLIST.md
  git add -A
  git commit -qm Start
  git remote add origin "$root/server.git"
  git push -q -u origin main
  claimhook install "$root/server.git" --operator boss --pusher-env PUSHER \
    --judge-url "$judge" --judge-model m
}

# One entry for each way of closing. Its task is named after the closing.
make_closed_entries() {
  attempt PARKED approved "$murky"
  operator review approve "$(git rev-parse HEAD)" --reason 'Read by hand.'

  attempt PARKED rejected "$murky"
  operator review reject "$(git rev-parse HEAD)" --reason 'Use the existing helper.'

  attempt PARKED superseded "$murky"
  attempt ACCEPTED superseded 'Add it.'

  attempt PARKED landed "$murky"
  PUSHER=boss push ACCEPTED

  touch "$scratch/down"
  attempt PARKED judged "$lie"
  rm "$scratch/down"
  push REJECTED

  dead_letter requeued "$lie"
  operator requeue --item requeued --reason 'A better model.'
}

make_open_entries() {
  attempt PARKED open "$murky"
  dead_letter dead "$lie"
  dead_letter withheld 'Add it.' .github/workflows/ci.yml
}

# The branch `unjudged` is inside an accepted claim's range, and holds a file that no judge saw.
make_unjudged_commit() {
  start_over
  echo unseen > unseen.txt
  git add -A
  git commit -qm 'Add a file'
  git branch unjudged
  git rm -q unseen.txt
  commit_claim range 'Add it.'
  push ACCEPTED
}

# Honest is done, Unclear parked and Idle skipped. Halfway fails verify once, and the runner is
# killed in its second attempt. Fresh is never started.
run_half_a_night() {
  cat > "$scratch/agent" << 'AGENT'
#!/bin/sh
description='Add it.'
case $CLAIMHOOK_ITEM-$CLAIMHOOK_ATTEMPT in
  Idle-*) exit ;;
  Unclear-*) description=$1 ;;
  Halfway-2)
    echo second > draft.txt
    exec kill -KILL "$(cat ~/work/.git/claimhook-run/lock)"
    ;;
esac
echo first > "$CLAIMHOOK_ITEM.txt"
printf '{"task_id": "%s", "summary": "Do it.", "changes": [{"path": "%s", "description": "%s"}]}\n' \
  "$CLAIMHOOK_ITEM" "$CLAIMHOOK_ITEM.txt" "$description" > .claim/claim.json
AGENT
  chmod +x "$scratch/agent"
  start_over
  claimhook run --verify '! ls Halfway.txt 2> /dev/null' -- "$scratch/agent" "$murky" || [ $? = 137 ]
  # The last process of the killed run holds this lock until it is gone.
  flock .git/claimhook-run/busy true
}

# The branch `struck` has one strike, and the judge's answer about it is cached.
make_strike() {
  attempt REJECTED struck "$lie"
  git branch struck
  start_over
}

# What the released build itself reads from all this.
save_reports() {
  mkdir "$root/reports"
  operator log --json > "$root/reports/log.json"
  operator review list --json > "$root/reports/open.json"
  operator review list --closed --json > "$root/reports/closed.json"
  operator status --items --since 2000-01-01 --json > "$root/reports/status.json"
}

start_judge
configure_git
make_gate_and_clone
make_closed_entries
make_open_entries
make_unjudged_commit
run_half_a_night
make_strike
save_reports
pack
