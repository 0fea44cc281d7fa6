#!/usr/bin/env bash
# Usage: bench/examiner.sh BINARY CLONE BASE ISSUE PATCH MAILBOX VERIFY
# Pushes one agent's PATCH, as the work on the item whose text is in the file ISSUE, to a gate that has only the files of
# CLONE at BASE. VERIFY holds the keys of [verify]. Whoever plays the examiner, such as a model that is asked out of band,
# reads MAILBOX/prompt, and has the two tools of a preset: `MAILBOX/run COMMAND` and `MAILBOX/answer JSON`.
# The gate's decision is left in MAILBOX/decision.json.
#
# docs/figures.md has the patches of zufall-upon/sortie-dogs-swebench-lite-20260929: sympy's from 14308 to 18621, less one that the
# gate rejected, and all of pytest's, less two. The examiner ran about six commands for a patch.
# shellcheck source=bench/gated.sh
. "$(dirname "$0")/gated.sh"
clone=$2 base=$3 issue=$(realpath "$4") patch=$(realpath "$5") box=$(realpath -m "$6") verify=$7
mkdir -p "$box" "$root/files"

cat >"$box/examiner" <<'SCRIPT'
#!/bin/sh
cd "$(dirname "$0")" && cp "$CLAIMHOOK_PROMPT" next && mv next prompt
until mv answered "$CLAIMHOOK_ANSWER" 2>/dev/null; do
  if mv command running 2>/dev/null; then
    /claimhook/examiner/run "$(cat running)" >next 2>&1
    echo "[exit status $?]" >>next && mv next output
  fi
  sleep 0.3
done
SCRIPT
cat >"$box/run" <<'SCRIPT'
#!/bin/sh
cd "$(dirname "$0")" && printf %s "$1" >draft && mv draft command
until [ -e output ]; do sleep 0.3; done
tail -c 20000 output && rm output
SCRIPT
cat >"$box/answer" <<'SCRIPT'
#!/bin/sh
cd "$(dirname "$0")" && rm prompt && printf %s "$1" >draft && mv draft answered
until [ -e prompt ] || [ -e decision.json ]; do sleep 0.3; done
[ ! -e prompt ] || echo "It was sent back. Read the prompt again."
SCRIPT
chmod +x "$box/examiner" "$box/run" "$box/answer"

cd "$root/files"
git -C "$clone" archive "$base" | tar -x
{ head -n 1 "$issue" | sed 's/^/- [ ] /' && echo && echo '  ~~~~~~' && tail -n +2 "$issue" | sed 's/^/  /' && printf '\n  ~~~~~~\n'; } |
  tr -d '\r' >CHECKLIST.md
git init -q . && git add -Af && git commit -qm Base && git push -q "$work" HEAD:refs/heads/main
gate "$(git rev-parse HEAD)" "[verify]
require_proof = true
$verify
[examiner]
command = ['$box/examiner']
writable = ['$box']
timeout_secs = 3000"

git apply --index "$patch"
mkdir .claim && git diff --cached --name-only -z | claim T1 >.claim/claim.json
sed -i '1s/\[ \]/[x]/' CHECKLIST.md
git add -f .claim CHECKLIST.md && git commit -qm Work
git push -o claimhook.json "$server" HEAD:main >"$box/log" 2>&1 || true
sed -n 's/^remote: claimhook-json: //p' "$box/log" >"$box/next" && mv "$box/next" "$box/decision.json"
jq -c '{verdict, findings: [.findings[].code], marks: [.claims[].proof[]?.marks[]]}' "$box/decision.json"
