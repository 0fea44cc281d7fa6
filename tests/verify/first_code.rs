//! A project that begins with no code: the item that sets it up, and `command = "auto"`.

use super::project::LIST;
use crate::bubblewrap;
use crate::command_output::CommandOutput;
use crate::world::World;

/// `hand_in PATH...` claims those paths. `set_up` writes a Makefile that runs each script in `tests/`.
const PRELUDE: &str = r#"
hand_in() {
  changes=$(printf '{"path": "%s", "description": "New."},' "$@")
  mkdir -p .claim tests
  printf '{"task_id": "%s", "summary": "Try %s.", "changes": [%s]}' \
    "$CLAIMHOOK_ITEM" "$CLAIMHOOK_ATTEMPT" "${changes%,}" > .claim/claim.json
}
set_up() {
  mkdir -p tests
  printf 'test:\n\tfor f in tests/*.sh; do sh $$f || exit; done\n' > Makefile
  echo "$1" > tests/smoke.sh
  hand_in Makefile tests/smoke.sh
}
"#;

/// A repository with nothing but a checklist, and a local gate for it.
fn empty_project() -> World {
    let w = World::empty();
    w.top().git(&["init", "-b", "main", "work"]);
    w.work.commit(&[
        (LIST, "- [ ] Set up\n- [ ] Count\n- [ ] Fit\n"),
        ("README.md", "Jars\n"),
    ]);
    let made = w.work.tool(&["init", "--gate", "../gate.git"]);
    made.ok().says(&["verify     auto", "from the first code"]);
    w
}

fn night(w: &World, agent: &str) -> CommandOutput {
    w.top().script("agent", &format!("{PRELUDE}{agent}"));
    w.work
        .tool(&["run", "--max-wait", "5", "--jobs", "2", "--", "../agent"])
}

#[test]
fn the_first_item_sets_the_command_and_the_next_need_proof() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = empty_project();
    let agent = r#"case $CLAIMHOOK_ITEM in
        Set*) set_up true ;;
        Count) touch count; echo 'test -e count' > tests/count.sh; hand_in count tests/count.sh ;;
        Fit) echo $CLAIMHOOK_ATTEMPT > fit; hand_in fit ;;
        esac"#;
    night(&w, agent)
        .exits(1)
        .says(&["worked out its command: make test"]);
    let status = w.work.tool(&["status", "--json"]).json();
    assert_eq!(
        [&status["done"], &status["proof"]["tested"]],
        [2, 1],
        "{status}"
    );
    assert_eq!(status["skips"][0]["cause"], "UNPROVEN");
    assert!(
        w.top()
            .read("gate.git/claimhook.toml")
            .contains("\ncommand = \"make test\"")
    );
}

#[test]
fn nothing_is_handed_out_while_the_set_up_has_not_landed() {
    if bubblewrap::is_missing() {
        return;
    }
    for (agent, cause) in [
        ("set_up \"false $CLAIMHOOK_ATTEMPT\"", "VERIFY_FAILED"),
        ("echo $CLAIMHOOK_ATTEMPT > app; hand_in app", "UNPROVEN"),
        (
            "echo 'test:' > Makefile; echo $CLAIMHOOK_ATTEMPT > app.py; hand_in Makefile app.py",
            "UNPROVEN",
        ),
    ] {
        let w = empty_project();
        night(&w, agent)
            .exits(1)
            .says(&[cause, "not started: \"Count\" waits for \"Set up\""])
            .lacks("of 3: \"Count\"");
        assert!(
            w.top()
                .read("gate.git/claimhook.toml")
                .contains("\ncommand = \"auto\"")
        );
    }
}
