// A scripted agent, and a night that runs it.
const AGENT = `item=$CLAIMHOOK_ITEM
echo "I am on <i>$item</i>"
[ "$item" != slow ] || until [ -e ~/signals/go ]; do sleep 0.1; done
echo '{"type": "result", "result": "I need a <key>.", "usage": {"input_tokens": 900, "output_tokens": 80}, "total_cost_usd": 0.25}'
case $item in stuck*) exit ;; esac
echo 1 > "$item"; mkdir -p .claim
echo '{"task_id": "'$item'", "summary": "Add it.", "changes": [{"path": "'$item'", "description": "Add it."}]}' > .claim/claim.json`;

// It fails for the item "broken", with far more output than an attempt's record holds.
const VERIFY = "[ ! -e broken ] || { echo the first line; seq 2000; false; }";

export function startNight(w) {
  w.write({ "../agent.sh": AGENT, "../signals/wait": "" });
  return w.spawn("run", "--strikes", "1", "--verify", VERIFY, "--readable", `${w.root}/signals`, "--", "sh", `${w.root}/agent.sh`);
}
