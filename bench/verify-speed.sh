#!/usr/bin/env bash
# What verify adds to the command's own time, on a tree of 10,000 files. The limit is 0.3 s a run.
# The same pushes go in turn to a gate with [verify] and to one without. Needs bubblewrap and jq.
# Usage: bench/verify-speed.sh BINARY [ROUNDS]
#
# docs/figures.md has medians of 11 rounds, over the four kinds of command.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"

rounds=${2:-21}
limit_ms=300

# Prints a commit of 10,000 files of about 2 KiB, in 200 directories.
big_tree() {
  awk 'BEGIN {
    print "commit refs/heads/main\ncommitter agent <agent@example.com> 1700000000 +0000\ndata 5\nStart"
    for (i = 0; i < 10000; i++) {
      text = ""
      for (line = 0; line < 100; line++) text = text "value_" line " = " i * 100 + line "\n"
      printf "M 644 inline src/part%d/file%d.py\ndata %d\n%s\n", i % 200, i, length(text), text
    }
  }' | in_work fast-import --quiet
  in_work rev-parse main
}

# microseconds COMMAND...: how long it takes. Its output goes to $root/said.
microseconds() {
  local start=${EPOCHREALTIME/./}
  "$@" >"$root/said"
  echo $((${EPOCHREALTIME/./} - start))
}

median() { sort -n "$1" | awk '{ value[NR] = $1 } END { print value[int((NR + 1) / 2)] }'; }

# measure LABEL COMMAND [MORE]: prints a row for a gate that runs COMMAND, with MORE under [verify].
measure() {
  local label=$1 command=$2 tip=$start round plain verified own added first
  server=$root/plain.git gate "$start" ''
  server=$root/verified.git gate "$start" "[verify]"$'\n'"command = '$command'"$'\n'"${3:-}"
  : >"$root/added"
  for ((round = 0; round <= rounds; round++)); do
    tip=$(echo "value = $round" | commit "$tip" "T$round" "src/part$((round % 200))/file$((round % 200)).py")
    plain=$(server=$root/plain.git microseconds push "$tip")
    verified=$(server=$root/verified.git microseconds push "$tip")
    [ "$(verdict <"$root/said")" = ACCEPTED ] || fault "$label: $(cat "$root/said")"
    runs=$(grep -c 'verify: running [^0-9]' "$root/said") || fault "$label: the command did not run"
    own=$(cd "$root/checkout" && microseconds sh -c "$command")
    git -C "$root/checkout" clean -qfd
    added=$((((verified - plain) / (runs > 0 ? runs : 1) - own) / 1000))
    # A gate's first run has no earlier copy of the tree to use again.
    if ((round == 0)); then first=$added; else echo "$added" >>"$root/added"; fi
  done
  added=$(median "$root/added")
  printf '%-40s %5d ms a run (median of %d); %5d ms in the first push\n' "$label" "$added" "$rounds" "$first"
  ((added <= limit_ms)) || fault "$label: more than $limit_ms ms"
}

start=$(big_tree)
git clone -q "$work" "$root/checkout"
echo "Time added to the command's own, on $(stat -f -c %T "$root"):"
measure "a command that does nothing" 'true'
measure "one that reads every file" 'cat src/*/*.py | cksum'
measure "one that leaves 1,000 files" 'mkdir out && cd out && seq 1000 | xargs touch'
measure "one with a cached directory" 'mkdir -p out && date >out/built' 'cache = ["out"]'
finish
