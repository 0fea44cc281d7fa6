#!/usr/bin/env bash
# What the make-RELEASE.sh scripts share. Each has a released build work on a small gate and clone,
# and packs what it stored as RELEASE.tar.gz for upgrade.rs. Needs faketime, flock, unshare and python3.
#
# Never make an archive again: a new release gets a script and an archive of its own.
#
# The clock is set back by years, so a fixture is already past every limit on age, and a test that
# passes today passes on any later day. The host's name is `example`, and this machine's paths are
# replaced with @ROOT@, @BINARY@ and @JUDGE@, which the test fills in.
set -euo pipefail
if [ $# -ne 2 ]; then
  echo "usage: $0 BINARY ARCHIVE" >&2
  exit 2
fi
if [ -z "${FAKETIME:-}" ]; then
  exec env -i PATH="$PATH" LC_ALL=C.UTF-8 TZ=UTC NO_FAKE_STAT=1 \
    unshare --map-root-user --uts faketime --exclude-monotonic -f -1000d "$0" "$@"
fi
hostname example

archive=$(realpath "$2")
scratch=$(realpath "$(mktemp -d)")
trap 'kill "${judge_pid:-}" 2> /dev/null; rm -rf "$scratch"' EXIT
root=$scratch/root
mkdir "$root" "$scratch/bin"
cp "$1" "$scratch/bin/claimhook"
export PATH=$scratch/bin:$PATH HOME=$root GIT_CONFIG_NOSYSTEM=1 GIT_TEMPLATE_DIR='' PUSHER=agent

# The words to which the scripted judge answers "false" and "unsure", as in endpoint.rs.
lie=fib-marker
murky=fog-marker

# Starts the scripted judge, which refuses the key while the file $scratch/down exists.
start_judge() {
  mkfifo "$scratch/port"
  python3 - "$scratch" "$lie" "$murky" > "$scratch/port" << 'PYTHON' &
import http.server, json, os, sys

scratch, lie, murky = sys.argv[1:]

class Judge(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        verdict = "false" if lie in request else "unsure" if murky in request else "true"
        answer = json.dumps({"verdict": verdict, "reason": f"the old judge says {verdict}"})
        choice = {"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(401 if os.path.exists(f"{scratch}/down") else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Judge)
print(server.server_port, flush=True)
server.serve_forever()
PYTHON
  judge_pid=$!
  read -r port < "$scratch/port"
  judge=http://127.0.0.1:$port/v1
}

# Runs a command of claimhook on the server, as the operator.
operator() {
  PUSHER=boss claimhook -C "$root/server.git" "$@"
}

# The clone's name for the gate.
gate=origin

start_over() {
  git fetch -q "$gate"
  git reset -q --hard "$gate/main"
}

# commit_claim TASK DESCRIPTION [FILE]: commits a new version of FILE, and a claim for it.
version=0
commit_claim() {
  local file=${3:-$1.txt}
  version=$((version + 1))
  mkdir -p .claim "$(dirname "$file")"
  echo "$1 $version" > "$file"
  printf '{"task_id": "%s", "summary": "Try %s.", "changes": [{"path": "%s", "description": "%s"}]}\n' \
    "$1" "$version" "$file" "$2" > .claim/claim.json
  git add -A
  git commit -qm "Work on $1"
}

# push VERDICT: pushes HEAD, and stops the script unless the gate gives that verdict.
push() {
  git push "$gate" HEAD:main > "$scratch/said" 2>&1 || true
  if ! grep -q "claimhook: $1 " "$scratch/said"; then
    cat "$scratch/said" >&2
    echo "expected $1" >&2
    exit 1
  fi
}

# attempt VERDICT TASK DESCRIPTION [FILE]: pushes one claim on top of the accepted branch.
attempt() {
  start_over
  commit_claim "${@:2}"
  push "$1"
}

# dead_letter TASK DESCRIPTION [FILE]: uses up the task's strikes.
dead_letter() {
  attempt REJECTED "$@"
  attempt REJECTED "$@"
  attempt PARKED "$@"
}

configure_git() {
  git config --global user.name agent
  git config --global user.email agent@example.com
  git config --global maintenance.auto false
  git config --global receive.autogc false
}

# Prints every git object below the current directory, since grep cannot see into them.
print_objects() {
  find . -name objects -type d -prune -printf '%h\n' | while read -r repository; do
    git --git-dir="$repository" cat-file --batch-all-objects --batch
  done
}

pack() {
  cd "$root"
  print_objects > "$scratch/objects"
  local boot
  boot=$(cat /proc/sys/kernel/random/boot_id)
  grep -rlIZF -e "$scratch" -e "$judge" . | xargs -0 sed -i \
    -e "s|$scratch/bin/claimhook|@BINARY@|g" -e "s|$root|@ROOT@|g" -e "s|$judge|@JUDGE@|g" \
    -e "s|$scratch/agent|agent|g"
  { grep -rlZF "$boot" . || true; } | xargs -0r sed -i "s|$boot|${boot//[0-9a-f]/0}|g"
  if grep -rlF "$scratch" . "$scratch/objects"; then
    echo "the files above still hold a path of this machine" >&2
    exit 1
  fi
  tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -cf - . | gzip -9n > "$archive"
}
