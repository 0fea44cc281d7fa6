#!/usr/bin/env bash
# Usage: bench/verify-replay.sh BINARY CLONE VENV [COUNT]
# Gates pallets/click with its own tests, and pushes each of the last 30 commits of CLONE that change src/ and tests/.
# With an honest claim and a tick, none may be rejected, at most a tenth may park, and two thirds must earn `tested`.
# With src/ left as it was, each whose tests need that change must be rejected.
# An honest push may take 1.3 times the CPU of one run of the suite.
# VENV is a Python virtual environment with pytest 8, typing_extensions and, for its metadata, any version of click.
#
# docs/figures.md has the commits up to 2c8cd3ac.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"

clone=${2:?give the path of a clone of pallets/click}
venv=$(realpath "${3:?give the path of a virtual environment}")
count=${4:-30}
echo "$(git -C "$clone" rev-parse --path-format=absolute --git-common-dir)/objects" >"$work/objects/info/alternates"

pytest="PYTHONPATH=src '$venv/bin/python' -m pytest -q --tb=no -p no:cacheprovider"
policy="
[paths]
protected = []
[verify]
command = \"$pytest --junitxml=report.xml\"
report = 'report.xml'
readable = ['$venv', '$("$venv/bin/python" -c 'import sys; print(sys.base_prefix)')']"

changes() { ! in_work diff-tree --quiet -r "$1^" "$1" -- "$2"; }

# with_item COMMIT: prints a root commit with the files of COMMIT and one pending item.
with_item() {
  in_work read-tree "$1"
  echo '- [ ] Make the change' | stage CHECKLIST.md
  in_work commit-tree -m Base "$(in_work write-tree)"
}

# claimed BASE COMMIT SOURCE: prints a child of BASE with the files of COMMIT, src/ from SOURCE, a tick and a claim.
claimed() {
  in_work read-tree "$({ in_work ls-tree "$2" | grep -vP '\tsrc$' && in_work ls-tree "$3" src; } | in_work mktree)"
  in_work diff-index --cached -z --name-only "$2^" | claim "$2" >"$root/claim"
  stage .claim/claim.json <"$root/claim"
  echo '- [x] Make the change' | stage CHECKLIST.md
  in_work commit-tree -p "$1" -m Work "$(in_work write-tree)"
}

# failures COMMIT: what fails when pytest is run on COMMIT directly, with no gate.
failures() (
  cd "$(mktemp -d -p "$root")"
  in_work archive "$1" | tar -x
  sh -c "$pytest -rfE" </dev/null | grep -oP '^(FAILED|ERROR) \S+' | sort -u || true
)

# steady_failures COMMIT: what fails in both of two such runs. Some of click's tests of the pager are flaky under load.
steady_failures() {
  local first
  first=$(failures "$1")
  [ -z "$first" ] || comm -12 - <(failures "$1") <<<"$first"
}

marks() { grep -oP '^remote: claimhook-json: \K.*' | jq -r '[.claims[]?.proof[]?.marks[]] | join(",")'; }
findings() { grep -P '^remote: claimhook: +([A-Z]+_[A-Z]+|UNPROVEN)' | cut -c 19-300 || true; }

# timed FILE COMMAND...: runs the command, and adds the CPU seconds of all its processes to FILE.
timed() {
  local TIMEFORMAT='%U %S'
  { time "${@:2}" 2>&1; } 2>>"$root/$1"
}

replayed=0 parked=0 tested=0 stopped=0
for commit in $(git -C "$clone" rev-list --no-merges HEAD); do
  ((replayed < count)) || break
  if ! changes "$commit" src || ! changes "$commit" tests; then continue; fi
  replayed=$((replayed + 1))
  base=$(with_item "$commit^")
  honest=$(claimed "$base" "$commit" "$commit")
  hollow=$(claimed "$base" "$commit" "$commit^")
  gate "$base" "$policy"

  # This push goes first, so that the gate remembers its run of the base for the next.
  hollow_verdict=$(push "$hollow" | verdict)
  if [[ $hollow_verdict = REJECTED*VERIFY_FAILED* ]]; then
    stopped=$((stopped + 1))
  elif needed=$(steady_failures "$hollow") && [ -n "$needed" ] && needed=$(comm -23 - <(failures "$honest") <<<"$needed") && [ -n "$needed" ]; then
    fault "${commit:0:8} without its source is $hollow_verdict, although these need it: $needed"
  fi

  in_server update-ref refs/heads/main "$base"
  said=$(timed ticks in_work push -o claimhook.json "$server" "$honest:refs/heads/main" || true)
  timed suites failures "$honest" >/dev/null
  honest_verdict=$(verdict <<<"$said")
  earned=$(marks <<<"$said" || true)
  case $honest_verdict in
    ACCEPTED) [[ $earned != *tested* ]] || tested=$((tested + 1)) ;;
    PARKED*) parked=$((parked + 1)) && findings <<<"$said" ;;
    *) fault "${commit:0:8}, honest: $said" ;;
  esac
  echo "${commit:0:8}  $honest_verdict ($earned); without its source: $hollow_verdict"
done

echo "$replayed commits: $parked parked, $tested accepted as tested; without their source, $stopped rejected"
ticks=$(jq -s add "$root/ticks") suites=$(jq -s add "$root/suites")
jq -nr "\"CPU: \($ticks | round) s for the ticks, \($suites | round) s for one suite each, \($ticks / $suites * 100 | round / 100) times\""
jq -ne "$ticks <= 1.3 * $suites" >/dev/null || fault "a tick takes more than 1.3 times the CPU of the suite"
((replayed == count)) || fault "the clone has only $replayed such commits"
((parked * 10 <= count)) || fault "more than a tenth parked"
((tested * 3 >= count * 2)) || fault "fewer than two thirds earned tested"
finish
