#!/usr/bin/env bash
# Usage: bench/examiner-kills.sh BINARY [KILLS]
# Kills pushes 200 times at random moments from the examiner's start on. Each item is pushed with a fault until the gate has
# said OBJECTION, then with another fault, and then mended. The objection must stop the second push, though the examiner would
# pass that one, and no process may be left after any kill. SEED repeats the moments.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
wanted=${2:-200}
RANDOM=${SEED:-1}
mkdir "$root/notes"

# It objects only to work that squares. Its sleeps, and the tests', are marked so that one that is left can be found.
marker=0.05$$
cat >"$root/examiner" <<SCRIPT
#!/bin/sh
n=\$(sed -n 's/.*Double with d\([0-9]*\).*/\1/p' "\$CLAIMHOOK_PROMPT" | head -n 1)
echo "\$n" >>$root/notes/starts
/claimhook/examiner/run 'setsid sleep 9$$ & sleep $marker'
if grep -q squares "d\$n.sh"; then
  echo "test \\\$(sh d\$n.sh 3) = 6" >"tests/three\$n.sh"
  echo '{"verdict": "objection", "quote": "Double", "reason": "Three is off.", "files": ["tests/three'"\$n"'.sh"]}'
else
  echo '{"verdict": "pass"}'
fi >"\$CLAIMHOOK_ANSWER"
SCRIPT
chmod +x "$root/examiner"

git init -q "$root/clone" && cd "$root/clone" && mkdir tests .claim
echo true >tests/true.sh
seq -f '- [ ] Double with d%g' "$wanted" >CHECKLIST.md
git add -A && git commit -qm Plan && git push -q "$work" HEAD:refs/heads/main
gate "$(git rev-parse HEAD)" "strikes = 0
[verify]
command = 'sleep $marker; for test in tests/*.sh; do sh \$test || exit 1; done'
[examiner]
command = ['$root/examiner']
writable = ['$root/notes']"

# hand_in FORMULA NOTE: commits that work for the item, on the accepted branch.
hand_in() {
  git fetch -q "$server" main && git reset -q --hard FETCH_HEAD && mkdir -p .claim
  echo "echo \$(($1)) # $2" >"d$item.sh"
  printf 'd%s.sh\0' "$item" | claim "T$item $2" >.claim/claim.json
  sed -i "${item}s/\[ \]/[x]/" CHECKLIST.md
  git add -A && git commit -qm "$2"
}

survivors() { pgrep -f "$root|sleep (9|0\.05)$$" || true; }

# push_with_kills SPAN: pushes HEAD until the gate answers, with up to three kills on the way, each within SPAN milliseconds of
# the examiner's start. They hit in turn the whole push, and the hook alone.
push_with_kills() {
  for try in 1 2 3 4; do
    setsid git push "$server" HEAD:main >"$root/said" 2>&1 &
    pusher=$!
    until grep -q 'examiner: \|claimhook: [A-Z]' "$root/said" || ! kill -0 $pusher; do sleep 0.005; done
    sleep "$((RANDOM * $1 / 32768))e-3"
    victims=$([ $((kills % 2)) = 0 ] && echo "-$pusher" || pgrep -o -s $pusher -f "^$claimhook" || true)
    if [ "$try" -lt 4 ] && [ "$kills" -lt "$wanted" ] && ! grep -q 'claimhook: [A-Z]' "$root/said" && kill -9 -- "$victims"; then
      kills=$((kills + 1))
    fi
    wait $pusher || true
    for _ in $(seq 200); do [ -n "$(survivors)" ] || break; sleep 0.01; done
    [ -z "$(survivors)" ] || fault "processes are left: $(survivors)"
    [ "$(verdict <"$root/said")" = NONE ] || return 0
  done
}

kills=0 item=0
# shellcheck disable=SC2016 # The formulas are code for the project.
while [ "$kills" -lt "$wanted" ]; do
  item=$((item + 1))
  hand_in '$1 * $1' squares
  push_with_kills 450 2>/dev/null
  grep -q OBJECTION "$root/said" || fault "item $item met no objection: $(cat "$root/said")"
  hand_in '$1 + 2' adds
  git push "$server" HEAD:main 2>"$root/said" || true
  grep -q OBJECTION "$root/said" || fault "item $item lost its objection"
  hand_in '$1 * 2' doubles
  push_with_kills 150 2>/dev/null
  outcomes=$("$claimhook" -C "$server" show "$item" --json | jq -c '[.state, .proof, [.objections[].outcome]]')
  [ "$outcomes" = '["done",["verified","examined"],["mended"]]' ] || fault "item $item ended as $outcomes"
done
in_server fsck --full --no-dangling || fault "fsck"
echo "$kills kills on $item items; the examiner started $(wc -l <"$root/notes/starts") times, and $((2 * item)) times undisturbed"
finish
