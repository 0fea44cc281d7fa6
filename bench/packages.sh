#!/usr/bin/env bash
# What installed packages add to a push whose manifests did not change. The limit is 1 s.
# The install step copies NODE_MODULES, a directory of about 200 MB that you have installed. The same pushes go in turn
# to a gate whose step installs nothing. Each ticks an item, and so needs three runs. Needs bubblewrap and jq.
# Usage: bench/packages.sh BINARY NODE_MODULES [ROUNDS]
#
# docs/figures.md has 11 rounds, with packages of 22,847 paths.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
packages=$(realpath "${2:?give a node_modules directory}")
rounds=${3:-11}
limit_ms=1000

# work PARENT NUMBER: prints a commit that does that item, with a test of it.
# shellcheck disable=SC2031 # each subshell has an index of its own
work() (
  export GIT_INDEX_FILE=$root/index
  in_work read-tree "$1"
  echo "value = $2" | stage "src/part$2.py"
  echo "grep -q 'value = $2' src/part$2.py" | stage "tests/part$2.sh"
  in_work show "$1:CHECKLIST.md" | sed "s/\[ \] T$2\$/[x] T$2/" | stage CHECKLIST.md
  printf '%s\0' "src/part$2.py" "tests/part$2.sh" | claim "T$2" | stage .claim/claim.json
  in_work commit-tree -p "$1" -m "T$2" "$(in_work write-tree)"
)

# milliseconds GATE COMMIT: how long the push takes.
milliseconds() {
  local start=${EPOCHREALTIME/./}
  server=$root/$1.git push "$2" >"$root/said"
  echo $(((${EPOCHREALTIME/./} - start) / 1000))
  [ "$(verdict <"$root/said")" = ACCEPTED ] || { cat "$root/said" >&2 && exit 1; }
}

tip=$(seq -f '- [ ] T%g' 0 "$rounds" | commit '' plan CHECKLIST.md)
tip=$(echo true | commit "$tip" test tests/first.sh)
policy="[verify]
command = 'for test in tests/*.sh; do sh \$test || exit; done'
require_proof = true
readable = ['$(dirname "$packages")']"
server=$root/empty.git gate "$tip" "$policy"$'\n'"setup = 'true'"
server=$root/full.git gate "$tip" "$policy"$'\n'"setup = 'cp -a $packages node_modules'"

echo "$(du -sm "$packages" | cut -f 1) MB in $(find "$packages" | wc -l) paths, on $(stat -f -c %T "$root"):"
for ((round = 0; round <= rounds; round++)); do
  tip=$(work "$tip" "$round")
  empty=$(milliseconds empty "$tip")
  full=$(milliseconds full "$tip")
  if ((round == 0)); then echo "  the push that installs: $((full - empty)) ms more"; else echo $((full - empty)) >>"$root/added"; fi
done
added=$(sort -n "$root/added" | sed -n "$(((rounds + 1) / 2))p")
echo "  a later push: $added ms more (median of $rounds), at most $(sort -n "$root/added" | tail -n 1) ms"
((added <= limit_ms)) || fault "more than $limit_ms ms"
finish
