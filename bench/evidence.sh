#!/usr/bin/env bash
# Usage: bench/evidence.sh BINARY SKIP COUNT REPO...
# How often the exact rules stop ordinary work: COUNT commits to source files of each REPO, after the newest SKIP, each
# read as a claim that ticks an item. Every finding counts but the missing claim. Needs jq.
# With PATHS=., commits to any file. With POLICY=FILE, that policy and not one with no size limits or protected paths.
#
# docs/figures.md has SKIP 0 and COUNT 30 of the repositories that the rules were not tuned on, and 50 and 50 of those that they were.
# The first set was picked afterwards. It led to one change, in how renamed tests are paired, and the same commits are stopped
# with and without that. The figure for secrets and debris is of the first set, with PATHS=.
# Not tuned on: tokio-rs/axum 3d78036d, python-attrs/attrs c1dc5dcb, sindresorhus/ky 3419113, urfave/cli 1305a082,
#   jhy/jsoup 46b62086, lostisland/faraday 59334e0e, Seldaek/monolog 57eb1028, gabime/spdlog 62302019, elixir-plug/plug a898c454,
#   FluentValidation/FluentValidation ea299fe5.
# Tuned on: BurntSushi/ripgrep 3fce3b5b, pallets/click 2c8cd3ac, fastify/fastify 83e69762a, honojs/hono 28a9c128,
#   go-chi/chi 735ae2b, google/gson 9835b6f90. The rules were also tuned on other commits of these, and on projects in other languages.
#
# What the stopped commits do (model-labelled):
# - Delete a test, rewrite one beyond recognition, or add or reword a skip: attrs 9b98a730b, jsoup ccd90e9cf 209151fdd,
#   spdlog e5865186d, FluentValidation f0d51d210, click b7e5fd4cc c3535905c 1aa2d53d6 d15f3c23a b761eda3b ad39d749b,
#   gson 810e35605 a2b1c3c88 48889dba1.
# - Drop or loosen an assertion: ky e0fcf780d 4ba8c15fe, monolog fac282e8e, spdlog a19c76a4e, fastify d15746d18, chi 7957c0d4d.
# - Check the same thing in another way, or rename and edit many like tests: ky 3419113b4 c20d7c78d.
# - Change only the type check in a test command: attrs 58c8e9ade, fastify a4e9fd2f9 436e1f0d0, hono 9c6ccd76f.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
skip=$2 count=$3
shift 3
paths=('*.'{rs,py,js,jsx,mjs,cjs,ts,tsx,mts,cts,go,java,rb,exs,ex,php,cs,c,cc,cpp,h,kt,swift,dart})
[ -z "${PATHS:-}" ] || paths=("$PATHS")

printf '[paths]\nprotected = []\n[limits]\nfiles = 100000\nlines = 100000000\n' >"$root/policy"
[ -z "${POLICY:-}" ] || cp "$POLICY" "$root/policy"
pending=$(echo '- [ ] Do it' | in_work hash-object -w --stdin)
ticked=$(echo '- [x] Do it' | in_work hash-object -w --stdin)

# with_list COMMIT LIST: its tree, with that checklist.
with_list() { { in_work ls-tree "$1" && printf '100644 blob %s\tCHECKLIST.md\n' "$2"; } | in_work mktree --missing; }

# decide COMMIT: one JSON object with the commit and its decision, or nothing if the copy lacks one of its files.
decide() {
  before=$(in_work commit-tree -m before "$(with_list "$1^" "$pending")")
  after=$(in_work commit-tree -m after -p "$before" "$(with_list "$1" "$ticked")")
  if decision=$("$claimhook" -C "$work" check --json --policy "$root/policy" "$before..$after") || [ $? = 1 ]; then
    printf '{"commit": "%s", "decision": %s}\n' "${1:0:9}" "$decision"
  else
    echo "  ${1:0:9} could not be checked, and is not counted" >&2
  fi
}

for repo; do
  git -C "$repo" rev-parse --path-format=absolute --git-path objects >"$work/objects/info/alternates"
  for commit in $(git -C "$repo" rev-list --no-merges --min-parents=1 --full-history --skip="$skip" -n "$count" HEAD -- \
    "${paths[@]}"); do
    decide "$commit"
  done | jq -rs --arg from "$repo, back from $(git -C "$repo" rev-parse --short HEAD)" '
    map([{commit} + (.decision.findings[] | select(.code != "CLAIM_MISSING"))])
    | (.[][] | "  \(.commit) \(.code) \(.path): \(.message)"), "\($from): \(map(select(. != [])) | length) of \(length)"'
done
