#!/usr/bin/env bash
# Usage: bench/replay.sh BINARY REPO [COUNT]
# Pushes the last 500 first-parent commits of REPO one by one, each with an honest claim. None may be rejected.
# A merge brings its real side branch. No judge, the limits raised, no path protected; parks are counted and approved.
#
# docs/figures.md has pallets/click up to 2c8cd3ac958a, which makes 407 merges and 1,628 commits.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"

source=$(git -C "${2:?give the repository to replay}" rev-parse --path-format=absolute --git-common-dir)
echo "$source/objects" >"$work/objects/info/alternates"
mapfile -t mainline < <(git -C "$source" rev-list --first-parent --reverse -n $((${3:-500} + 1)) HEAD)
base=${mainline[0]}

# Copies the history after $base. A mainline commit gains its claim, and every other keeps the newest that it descends from.
copy_with_claims() {
  local -A step_of mark_of claim_of
  local step commit tree parents parent mark=0 newest keyword blobs=()
  for step in "${!mainline[@]}"; do step_of[${mainline[step]}]=$step; done
  while read -r commit tree parents; do
    step=${step_of[$commit]:-}
    newest=0
    for parent in $parents; do ((${claim_of[$parent]:-0} < newest)) || newest=${claim_of[$parent]:-0}; done
    if [ -n "$step" ] && ! in_work diff-tree --quiet "$commit^" "$commit"; then
      newest=$step
      blobs[step]=$(in_work diff-tree -r -z --name-only "$commit^" "$commit" | claim "$commit" | in_work hash-object -w --stdin)
    fi
    mark=$((mark + 1))
    mark_of[$commit]=:$mark claim_of[$commit]=$newest
    printf 'reset refs/copy\ncommit refs/copy\nmark :%d\ncommitter a <a@example.com> %d +0000\ndata <<.\n%s\n.\n' \
      "$mark" $((2000000000 + mark)) "$commit"
    keyword=from
    for parent in $parents; do
      echo "$keyword ${mark_of[$parent]:-$parent}"
      keyword=merge
    done
    echo "M 040000 $tree \"\""
    ((newest == 0)) || echo "M 100644 ${blobs[newest]} .claim/claim.json"
  done < <(in_work log --topo-order --reverse --format='%H %T %P' "$base..${mainline[-1]}")
}
copy_with_claims | in_work fast-import --quiet --force

gate "$base" '
[paths]
protected = []
[limits]
files = 100000
lines = 100000000
file_bytes = 1000000000
commits = 100000'

for commit in $(in_work rev-list --first-parent --reverse "$base..refs/copy"); do
  said=$(push "$commit")
  got=$(verdict <<<"$said")
  echo "$got" >>"$root/verdicts"
  case $got in
    ACCEPTED) ;;
    PARKED*)
      echo "$(in_work log -1 --format=%s "$commit") $got"
      "$claimhook" -C "$server" review approve "$commit" >/dev/null
      ;;
    *)
      fault "$(in_work log -1 --format=%s "$commit"): $said"
      in_work branch -f rejected "$commit"
      "$claimhook" -C "$server" land "$work" rejected >/dev/null
      in_server update-ref refs/heads/main "$commit"
      ;;
  esac
  [ "$(in_server rev-parse main)" = "$commit" ] || fault "$commit did not land: $said"
done

in_work diff-tree --quiet -r "${mainline[-1]}" refs/copy -- . ':!.claim' || fault "the copy does not end in the same files"
in_server fsck --connectivity-only --no-dangling || fault "fsck"
echo "$(wc -l <"$root/verdicts") pushes up to ${mainline[-1]:0:12}," \
  "$(in_work rev-list --first-parent --merges --count "$base..refs/copy") of them merges," \
  "$(in_work rev-list --count "$base..refs/copy") commits in all"
sort "$root/verdicts" | uniq -c
finish
