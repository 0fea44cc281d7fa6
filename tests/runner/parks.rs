//! The gate's proof rules, and its verdicts that cost no strike.

use super::night::{LIST, Night};

/// Claims that the item needs no change.
const NO_CHANGE: &str = r#"mkdir -p .claim
printf '{"task_id": "lint", "summary": "It passes.", "changes": []}' > .claim/claim.json
reason no_change 'The linter found nothing.'"#;

/// Has the gate run `command` with no sandbox, so that these tests need no bubblewrap.
fn verify_at_the_gate(night: &Night, command: &str, more: &str) {
    night.policy(&format!(
        "[verify]\ncommand = '{command}'\nsandbox = 'none'\n{more}"
    ));
}

fn reject_entry(night: &Night) {
    let entry = &night.queue()[0];
    let reject = ["review", "reject", entry, "--reason", "Use the client."];
    night.server.tool(&reject).ok();
}

#[test]
fn an_item_that_needs_no_change_waits_for_a_person_and_the_night_goes_on() {
    let night = Night::of(&["lint", "two"]);
    let agent = format!("if [ $CLAIMHOOK_ITEM = two ]; then work; exit; fi\n{NO_CHANGE}");
    night
        .run(&agent, &[])
        .exits(1)
        .says(&["NO_CHANGE_CLAIMED"])
        .lacks("strike 1");
    night.prompt(1).says(&["\"no_change\""]);
    night.run(&agent, &[]).exits(1);
    assert_eq!((night.markers().as_str(), night.starts().len()), (" x", 2));
}

#[test]
fn no_change_is_done_if_the_items_check_passes_at_the_gate() {
    let night = Night::of(&["lint <!-- check: test -d src -->"]);
    verify_at_the_gate(&night, "true", "require_proof = true");
    night.run(NO_CHANGE, &[]).ok();
    night.prompt(1).says(&["The item's own check gives it"]);
}

#[test]
fn the_prompt_tells_of_required_proof_and_of_each_failure_at_the_gate() {
    let night = Night::with(&[(LIST, "- [ ] one\n"), ("tests/a.sh", "true\n")]);
    let suite = "for f in tests/*.sh; do sh $f || exit 1; done";
    verify_at_the_gate(&night, suite, "require_proof = true");
    let agent = r#"work; case $n in
        2) echo 'seq 1000; echo the total is off; false' > tests/b.sh ;;
        3) echo "grep 3 $part" > tests/b.sh ;; *) exit ;; esac
        sed -i 's|\[|[{"path": "tests/b.sh", "description": "Test it."}, |' .claim/claim.json"#;
    night.run(agent, &[]).ok().lacks("no test will check");
    night
        .prompt(1)
        .says(&["require_proof", "fails without your change", suite]);
    night.prompt(2).says(&["UNPROVEN"]);
    night.prompt(3).says(&["VERIFY_FAILED", "the total is off"]);
}

#[test]
fn work_that_no_test_can_show_waits_for_a_person() {
    let night = Night::of(&["docs"]);
    verify_at_the_gate(&night, "true", "require_proof = true");
    night
        .run("work; reason no_test 'It is prose.'", &[])
        .exits(1)
        .says(&["parked for a person", "UNPROVEN"])
        .lacks("strike 1");
    night.prompt(1).says(&["\"no_test\""]);
    assert_eq!((night.starts().len(), night.queue().len()), (1, 1));
}

#[test]
fn while_the_gate_cannot_verify_the_work_is_kept_and_nothing_is_skipped() {
    let night = Night::of(&["one", "two"]);
    verify_at_the_gate(&night, "false", "");
    night
        .run("work", &["--strikes", "1", "--max-wait", "1"])
        .exits(3)
        .says(&["VERIFY_UNAVAILABLE", "no strike"]);
    assert_eq!((night.markers().as_str(), night.queue().len()), ("  ", 1));
    verify_at_the_gate(&night, "true", "");
    night.run("work", &[]).ok();
    assert_eq!((night.starts().len(), night.queue().len()), (2, 0));
}

#[test]
fn work_that_the_gate_cannot_verify_holds_up_no_other_and_lands_once_it_can() {
    let night = Night::of(&["one", "mend"]);
    verify_at_the_gate(&night, "test -e mended", "");
    let agent = "if [ $CLAIMHOOK_ITEM = one ]; then work; else touch mended; claim mended; fi";
    night
        .run(agent, &["--strikes", "1"])
        .ok()
        .says(&["could not verify \"one\""]);
    assert_eq!(night.starts(), ["one", "mend"]);
    assert_eq!(night.queue().len(), 0);
}

#[test]
fn the_change_that_an_operator_rejected_waits_for_a_person_again() {
    let night = Night::of(&["one"]);
    let agent = "echo same > $part; if [ $n = 1 ]; then claim $part $murky; else claim $part; fi";
    night.run(agent, &[]).exits(1);
    reject_entry(&night);
    night
        .run(agent, &["--strikes", "1"])
        .exits(1)
        .says(&["parked for a person", "SAME_AS_REJECTED"]);
    assert_eq!((night.markers().as_str(), night.starts().len()), (" ", 2));
}

#[test]
fn an_operators_rejection_of_waiting_work_costs_no_strike() {
    // The second verify runs after the runner's last fetch, so only the push can tell it.
    let reject = "cd; env -u CLAIMHOOK_RUN PUSHER=boss claimhook -C ~/server.git review reject --reason 'Use the client.' \
        $(git -C ~/server.git for-each-ref --format='%(refname)' refs/needs-review)";
    for during_verify in [false, true] {
        let night = Night::of(&["one"]);
        night.judge.script(|_| Some((401, "{}".into())));
        night
            .run("work", &["--verify", "true", "--max-wait", "0"])
            .exits(3);
        night.judge.script(|_| None);
        let mut verify = "true".to_owned();
        if during_verify {
            night.top().script("reject", &format!("{reject}; true"));
            verify = "~/reject".to_owned();
        } else {
            reject_entry(&night);
        }
        night
            .run("work", &["--verify", &verify, "--strikes", "1"])
            .ok()
            .says(&["an operator rejected the work"]);
        night.prompt(2).says(&["Use the client."]);
        let logs = night.work.sh("cat .git/claimhook-run/logs/2*.log");
        assert_eq!(logs.contains("OPERATOR_REJECTED"), during_verify);
    }
}
