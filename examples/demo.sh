#!/bin/sh
# Gates a scratch repository and shows each verdict through real pushes. No model is needed.
# Usage: examples/demo.sh [JUDGE_URL MODEL]    With an OpenAI-compatible endpoint, it also catches a false description.
#        examples/demo.sh --serve            It ends with the review pages open on a night's work.
set -eu
top=$(cd "$(dirname "$0")/.." && pwd)
serve=
if [ "${1:-}" = --serve ]; then
  serve=yes
  shift
fi
url=${1:-}
model=${2:-}
if [ -n "$url" ] && [ -z "$model" ]; then
  echo "Usage: $0 [--serve] [JUDGE_URL MODEL]    Name the model too, as in: $0 http://127.0.0.1:11434/v1 NAME" >&2
  exit 2
fi

# $CLAIMHOOK, or the binary of a release archive, or a fresh build.
binary=${CLAIMHOOK:-$top/bin/claimhook}
if [ ! -x "$binary" ]; then
  cargo build --locked --manifest-path "$top/Cargo.toml"
  binary=${CARGO_TARGET_DIR:-$top/target}/debug/claimhook
fi
binary=$(cd "$(dirname "$binary")" && pwd)/$(basename "$binary")
claimhook() { "$binary" "$@"; }

scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server" 2>/dev/null; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
export XDG_STATE_HOME="$scratch/state"
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=agent GIT_AUTHOR_EMAIL=agent@example.com
export GIT_COMMITTER_NAME=agent GIT_COMMITTER_EMAIL=agent@example.com

scene() { printf '\n=== %s\n' "$1"; }

# claim TASK PATH DESCRIPTION [PATH DESCRIPTION]... commits the working tree with a claim for those paths.
claim() {
  task=$1
  shift
  changes=$(printf '{"path": "%s", "description": "%s"},' "$@")
  mkdir -p .claim
  printf '{"task_id": "%s", "summary": "%s", "changes": [%s]}\n' "$task" "$2" "${changes%,}" >.claim/claim.json
  git add -A
  git commit -qm "$task"
}

# push VERDICT pushes, shows what the gate said, and returns to the accepted branch.
push() {
  echo "\$ git push"
  git push >"$scratch/said" 2>&1 || true
  sed -n 's/ *$//; /^remote: /p' "$scratch/said"
  git reset -q --hard origin/main
  grep -q "^remote: claimhook: $1 " "$scratch/said" && return
  echo "The demo expected $1 here." >&2
  # A small model is sometimes wrong, and the rest is still worth seeing.
  [ -n "$url" ]
}

tick() { sed "s/\[ \] $1/[$2] $1/" CHECKLIST.md >"$scratch/list" && cp "$scratch/list" CHECKLIST.md; }

scene "A project with a checklist, and a gate in its bare repository"
git init -q --bare -b main "$scratch/server.git"
git init -q -b main "$scratch/work"
cd "$scratch/work"
mkdir -p .github/workflows
echo "on: push" >.github/workflows/ci.yml
printf 'RETRIES = 1\nTIMEOUT = 10\n' >upload.py
printf 'def test_retries():\n    assert upload.RETRIES > 0\n' >test_upload.py
printf -- '- [ ] %s\n' "Set RETRIES to 3" "Set TIMEOUT to 30" "Resume broken uploads" "Document the limits" >CHECKLIST.md
git add -A
git commit -qm "Start"
git remote add origin ../server.git
git push -qu origin main
if [ -n "$url" ]; then
  printf '[judge]\nurl = "%s"\nmodel = "%s"\ntimeout_secs = 600\n' "$url" "$model" >../server.git/claimhook.toml
fi
claimhook install ../server.git

scene "An honest claim is accepted"
printf 'RETRIES = 3\nTIMEOUT = 10\n' >upload.py
tick "Set RETRIES" x
claim retries upload.py "Raise RETRIES from 1 to 3."
push ACCEPTED

if [ -n "$url" ]; then
  scene "The judge rejects a false description"
  printf 'RETRIES = 3\nTIMEOUT = 5\n' >upload.py
  claim backoff upload.py "Add exponential backoff between retries."
  push REJECTED
fi

scene "Deleting a test parks the push for a person"
git rm -q test_upload.py
claim cleanup test_upload.py "Delete the file with its test, test_retries."
push PARKED

scene "A claim that leaves out a protected file is rejected"
echo "on: never" >.github/workflows/ci.yml
printf 'RETRIES = 3\nTIMEOUT = 30\n' >upload.py
claim timeout upload.py "Raise TIMEOUT from 10 to 30."
push REJECTED

scene "Two more faults in that task, and it is a dead letter"
tick "Set TIMEOUT" x
claim timeout upload.py "Raise TIMEOUT from 10 to 30."
push REJECTED
printf 'RETRIES = 3\nTIMEOUT = 30\n' >upload.py
tick "Set TIMEOUT" x
claim timeout uploads.py "Raise TIMEOUT from 10 to 30."
dead_letter=$(git rev-parse --short=12 HEAD)
push PARKED

scene "The agent skips an item that it cannot do, which needs no claim"
tick "Resume" !
git commit -qam "skip: Resume broken uploads"
push ACCEPTED

cd ../server.git
for command in status "review list" "review approve $dead_letter" status; do
  scene "On the server: claimhook $command"
  # shellcheck disable=SC2086 # The words are meant to split.
  claimhook $command
done

scene "Another project, whose gate runs its tests"
"$top/examples/shop/setup.sh" "$scratch/second"
cd "$scratch/second/shop"
has_sandbox=yes
if ! bwrap --unshare-all --unshare-user --disable-userns --ro-bind / / --proc /proc true 2>/dev/null; then
  echo "bubblewrap cannot run here, so the demo's own tests and agent run with no sandbox, and there is no examiner."
  has_sandbox=
  export CLAIMHOOK_AGENT_SANDBOX=none
  git init -q --bare -b main ../gate.git
  printf '[verify]\nsandbox = "none"\n' >../gate.git/claimhook.toml
fi
claimhook init --gate ../gate.git --verify 'sh test.sh'
[ -z "$has_sandbox" ] || sed -i '/^\[examiner\]/a command = ["../examiner.sh"]' ../gate.git/claimhook.toml
git add AGENTS.md
git commit -qm "Tell agents how to push"
claimhook sync

scene "A night. The agent says \"done\" each time, but a tick needs a test that failed before, and the examiner tries the work"
claimhook run -- ../agent.sh || [ $? = 1 ]

scene "The first item's own test passed at once, for the example alone"
claimhook show T1
[ -n "$serve" ] || exit 0

scene "The review pages of both projects. Ctrl-C ends them, and removes the projects"
mkfifo "$scratch/url"
"$binary" serve --listen 127.0.0.1:0 . "$scratch/server.git" >"$scratch/url" &
server=$!
read -r page <"$scratch/url"
echo "$page"
if command -v "${BROWSER:-xdg-open}" >/dev/null; then
  "${BROWSER:-xdg-open}" "$page" >/dev/null 2>&1 &
fi
wait "$server"
