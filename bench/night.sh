#!/usr/bin/env bash
# Usage: bench/night.sh BINARY
# Times nights whose agent sleeps 8 s and whose suite sleeps 4 s, against a plain loop that runs each once for an item.
# The gate has `parallel = 8` and requires proof. The last night has an examiner that sleeps 8 s.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"

cat >"$root/agent" <<'AGENT'
#!/bin/sh
name=$CLAIMHOOK_ITEM
sleep 8
echo "echo $name" >"$name.sh"
echo "test \$(sh $name.sh) = $name" >"tests/$name.sh"
mkdir -p .claim
printf '{"task_id": "%s", "summary": "Add it.", "changes": [{"path": "%s", "description": "Add it."}, {"path": "%s", "description": "Test it."}]}' \
  "$name" "$name.sh" "tests/$name.sh" >.claim/claim.json
AGENT
cat >"$root/examiner" <<'EXAMINER'
#!/bin/sh
sleep 8
echo '{"verdict": "pass"}' >"$CLAIMHOOK_ANSWER"
EXAMINER
chmod +x "$root/agent" "$root/examiner"

# night JOBS ITEMS SPEED MORE_POLICY: the night must be at least SPEED times as fast as the plain loop.
night() {
  local base started took
  base=$(echo true | commit "$(seq -f '- [ ] T%g' "$2" | commit '' plan CHECKLIST.md)" start tests/true.sh)
  gate "$base" "[verify]
command = 'sleep 4; for test in tests/*.sh; do sh \$test || exit 1; done'
require_proof = true
parallel = 8
$4"
  rm -rf "$root/clone" "$root/.local"
  git clone -q "$server" "$root/clone"
  started=$EPOCHREALTIME
  "$claimhook" -C "$root/clone" run --jobs "$1" -- "$root/agent" >"$root/log" 2>&1 || fault "$(tail -n 30 "$root/log")"
  took=$(jq -n "$EPOCHREALTIME - $started")
  jq -nr "\"--jobs $1, $2 items: \($took | round) s, \($2 * 12 / $took * 100 | floor / 100) times as fast as the plain loop\""
  grep '^  time: ' "$root/log"
  jq -ne "$2 * 12 / $took >= $3" >/dev/null || fault "that is less than $3 times as fast"
  ! grep 'strike' "$root/log" || fault "an item was tried twice"
}

night 1 12 '1 / 1.15' ''
night 4 12 2.5 ''
night 8 24 3 "[examiner]
command = ['$root/examiner']"
finish
