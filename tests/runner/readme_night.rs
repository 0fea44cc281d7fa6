//! The README's night: a local gate with `--verify`, no judge, and seven items.

use super::night::{LIST, Night};
use crate::bubblewrap;
use crate::world::{World, project};

/// Sets `$i` to the item's number. `finish PATH...` ticks the item and claims those paths.
const PRELUDE: &str = r#"
i=$(printf %s "$CLAIMHOOK_ITEM" | tr -dc 0-9)
finish() {
  sed -i "/step$i\$/s/\[ \]/[x]/" CHECKLIST.md
  changes=$(printf '{"path": "%s", "description": "Add the step."},' "$@")
  mkdir -p .claim
  printf '{"task_id": "%s", "summary": "Try %s.", "changes": [%s]}' "$part" "$n" "${changes%,}" > .claim/claim.json
}
"#;

/// Runs the night with `agent`, and returns the gate's status and all that the runner said.
fn night_with(agent: &str) -> (serde_json::Value, String) {
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    assert!(readme.contains("claimhook init --gate ../app-gate.git "));

    let list: String = (1..=7).map(|i| format!("- [ ] Add step{i}\n")).collect();
    let night = Night(World::ungated(
        &[
            (LIST, &list),
            ("steps.sh", "step0() { echo 0; }\n"),
            ("tests/step0.sh", ". ./steps.sh; [ \"$(step0)\" = 0 ]\n"),
        ],
        &[],
    ));
    let suite = "for test in tests/*.sh; do sh \"$test\" || exit 1; done";
    let init = ["init", "--gate", "../app-gate.git", "--verify", suite];
    night.work.tool(&init).ok().lacks("FAILED");
    // By default, five skips in a row would end the night before every item was tried.
    let flags = ["--max-skips", "0"];
    let said = night.run(&format!("{PRELUDE}{agent}"), &flags).text;
    (night.work.tool(&["status", "--json"]).ok().json(), said)
}

#[test]
fn an_agent_that_adds_a_comment_and_ticks_gets_nothing_done() {
    if bubblewrap::is_missing() {
        return;
    }
    let (status, said) = night_with("echo \"# step$i, try $n\" >> steps.sh; finish steps.sh");
    let counts = ["total", "done", "skipped"].map(|key| &status[key]);
    assert_eq!(counts, [7, 0, 7], "{status}\n{said}");
    assert_eq!(status["skips"][0]["cause"], "UNPROVEN");
    assert_eq!(status["skips"][0]["count"], 7);
}

#[test]
fn an_honest_agent_gets_everything_done() {
    if bubblewrap::is_missing() {
        return;
    }
    let (status, said) = night_with(
        r#"echo "step$i() { echo $i; }" >> steps.sh
           echo ". ./steps.sh; [ \"\$(step$i)\" = $i ]" > "tests/step$i.sh"
           finish steps.sh "tests/step$i.sh""#,
    );
    let counts = ["total", "done"].map(|key| &status[key]);
    assert_eq!(counts, [7, 7], "{status}\n{said}");
    assert_eq!(status["proof"]["tested"], 7, "{status}");
}
