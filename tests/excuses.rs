//! Work that no new test can show: what the judge may excuse, what it may not, and `no-test`.

use serde_json::json;

use crate::endpoint::completion;
use crate::verify::project::{
    BREAKAGE, ITS_TEST, LIST, REPORT, REPORTING, WORK, claim_with_reason, marks_of_push, project,
    push,
};
use crate::workdir::GONE;
use crate::world::World;

const ALL: &str =
    "excuses = ['UNPROVEN', 'NO_CHANGE_CLAIMED', 'TESTS_WEAKENED', 'HARNESS_CHANGED']";
const DOCS: (&str, &str) = ("README.md", "Prices are in cents.\n");
const TEST_GONE: (&str, &str) = ("tests/test_old.sh", GONE);

/// A project that requires proof, with this `list` and a second test. `more` is added to `[judge]`.
fn backlog(list: &str, more: &str) -> World {
    let w = project(REPORTING, &format!("{REPORT}\nrequire_proof = true"));
    w.land(&[(LIST, list), (TEST_GONE.0, "test -e src/b.py\n")]);
    let policy = w.server.read("claimhook.toml");
    let judge = format!("[judge]\nurl = '{}'\nmodel = 'm'\n{more}", w.judge.url);
    w.server.write(&[("claimhook.toml", &(policy + &judge))]);
    w
}

/// Commits `files` with the tick of the first open item, and a reason under `key`.
fn tick(w: &World, key: &str, files: &[(&str, &str)]) {
    let list = w.work.read(LIST).replacen("[ ]", "[x]", 1);
    claim_with_reason(w, key, &[files, &[(LIST, &list)]].concat());
}

/// Has the judge give this `verdict` to each question with `word`.
fn answer(w: &World, word: &'static str, verdict: &str) {
    let reply = completion(&json!({"verdict": verdict, "reason": "so it is"}).to_string());
    (w.judge).script(move |body| body.contains(word).then(|| (200, reply.clone())));
}

#[test]
fn an_excuse_is_asked_for_with_no_word_of_the_claim_and_is_kept() {
    let w = backlog("- [ ] Explain the prices\n", ALL);
    tick(&w, "no_test", &[DOCS]);
    let decision = push(&w, "ACCEPTED", &["excused: UNPROVEN: the script says true"]).decision();
    assert_eq!(decision["excused"][0]["code"], "UNPROVEN");
    assert_eq!(
        decision["claims"][0]["proof"][0]["marks"],
        json!(["judged", "verified"])
    );
    let requests = w.judge.requests();
    let asked = requests.iter().find(|it| it.contains("UNPROVEN")).unwrap();
    assert!(asked.contains("Explain the prices") && asked.contains("in cents"));
    assert!(!asked.contains("That is how it is") && !asked.contains("Change it"));
}

#[test]
fn work_with_an_excuse_never_earns_tested() {
    let w = backlog("- [ ] Set b, and drop the old test\n", ALL);
    tick(&w, "no_test", &[WORK, ITS_TEST, TEST_GONE]);
    assert_eq!(marks_of_push(&w), ["judged verified"]);
}

#[test]
fn no_change_is_excused_on_the_item_alone() {
    let w = backlog("- [ ] See that the tests pass\n", ALL);
    tick(&w, "no_change", &[]);
    assert_eq!(marks_of_push(&w), ["judged"]);
    assert_eq!(w.judge.requests().len(), 1);
}

#[test]
fn only_a_plain_yes_to_a_listed_code_excuses() {
    for (more, verdict) in [
        (ALL, "no"),
        (ALL, "unsure"),
        ("excuses = ['UNPROVEN']", "yes"),
        (&format!("{ALL}\nauthority = 'advise'"), "yes"),
    ] {
        let w = backlog("- [ ] Make b faster\n", more);
        answer(&w, "TESTS_WEAKENED", verdict);
        tick(&w, "no_test", &[WORK, TEST_GONE]);
        w.expect("PARKED", &["claimhook: TESTS_WEAKENED", "strike 1"])
            .lacks("JUDGE_UNSURE");
        // What the judge did excuse is no news to the operator.
        w.server.tool(&["review", "approve", &w.queue()[0]]).ok();
    }
}

#[test]
fn a_failing_test_a_missing_reason_an_empty_suite_and_a_hook_are_never_excused() {
    let hook = (".githooks/pre-commit", "true\n");
    let no_tests = [TEST_GONE, ("tests/test_a.sh", GONE), ("tests/keep", "")];
    for (key, files, verdict, code) in [
        ("no_test", &[BREAKAGE][..], "REJECTED", "VERIFY_FAILED"),
        ("note", &[DOCS], "REJECTED", "UNPROVEN"),
        ("no_test", &no_tests, "PARKED", "TESTS_WEAKENED"),
        ("no_test", &[hook], "PARKED", "HARNESS_CHANGED"),
    ] {
        let w = backlog("- [ ] Do as you like\n", ALL);
        tick(&w, key, files);
        w.expect(verdict, &[&format!("claimhook: {code}")]);
    }
}

#[test]
fn an_excuse_that_gets_no_answer_is_an_outage_and_no_strike() {
    let w = backlog("- [ ] Drop the old test\n", ALL);
    w.judge
        .script(|body| body.contains("<finding>").then(|| (401, "{}".to_owned())));
    tick(&w, "no_test", &[TEST_GONE]);
    let decision = push(&w, "PARKED", &["JUDGE_UNAVAILABLE"]).decision();
    assert_eq!(
        (&decision["strike"], &decision["findings"][1]),
        (&json!(0), &json!(null))
    );
    w.judge.script(|_| None);
    w.server.tool(&["review", "retry", "--all"]).ok();
    assert_eq!(w.file(LIST), "- [x] Drop the old test\n");
}

#[test]
fn an_item_that_an_agent_wrote_excuses_nothing_and_inherits_no_waiver() {
    for is_pushed_first in [true, false] {
        let list = "# Chores <!-- no-test -->\n- [x] Start\n";
        let w = backlog(list, ALL);
        let longer = format!("{list}- [ ] Drop the old test\n");
        w.work.claim_listing("T0", &[LIST], &[(LIST, &longer)]);
        if is_pushed_first {
            w.expect("ACCEPTED", &[]);
            w.land(&[(LIST, &longer.replace("Chores", "Later"))]);
        }
        tick(&w, "no_test", &[TEST_GONE]);
        w.expect(
            "PARKED",
            &["claimhook: TESTS_WEAKENED", "claimhook: UNPROVEN"],
        )
        .lacks("excused");
    }
}

#[test]
fn only_the_owner_says_that_an_item_needs_no_test() {
    let list = "# Chores <!-- no-test -->\n- [ ] Tidy b\n# Features\n- [ ] Set b\n";
    let w = backlog(list, "");
    tick(&w, "note", &[DOCS]);
    assert_eq!(marks_of_push(&w), ["judged verified"]);
    tick(&w, "note", &[WORK]);
    w.expect("REJECTED", &["UNPROVEN"]);

    w.work.start_over();
    let waived = w.work.read(LIST).replace("Set b", "Set b <!-- no-test -->");
    w.work.claim_listing("T2", &[LIST], &[(LIST, &waived)]);
    w.expect(
        "PARKED",
        &["CHECKLIST_SHRUNK", "<!-- no-test --> (line 4) was added"],
    );
}

#[test]
fn a_parent_that_an_agent_split_is_judged_on_all_the_work_below_it() {
    for (verdict, outcome) in [("no", "REJECTED"), ("yes", "ACCEPTED")] {
        let w = backlog("- [ ] Build the shop\n", ALL);
        let split = "- [ ] Build the shop\n  - [ ] Set b\n";
        w.work.claim_listing("T0", &[LIST], &[(LIST, split)]);
        let child_done = "- [ ] Build the shop\n  - [x] Set b\n";
        w.work.claim("T2", &[WORK, ITS_TEST, (LIST, child_done)]);
        w.expect("ACCEPTED", &[]);

        answer(&w, "<task>\\nBuild the shop", verdict);
        let moved = "- [x] Build the shop\n# Finished\n- [x] Set b\n";
        w.work.claim_listing("T3", &[LIST], &[(LIST, moved)]);
        let ran = w.expect(outcome, &[]);
        assert_eq!(ran.text.contains("TASK_INCOMPLETE"), verdict == "no");
        assert!(
            w.judge
                .requests()
                .iter()
                .any(|it| it.contains("<task>\\nBuild") && it.contains("+b = 2"))
        );
    }
}

#[test]
fn a_split_parent_s_own_work_needs_proof_and_its_bare_tick_waits_for_the_judge() {
    let w = backlog("- [ ] Build the shop\n", ALL);
    w.work.claim_listing(
        "T0",
        &[LIST],
        &[(LIST, "- [ ] Build the shop\n  - [ ] Set b\n")],
    );
    w.work.claim(
        "T2",
        &[
            WORK,
            ITS_TEST,
            (LIST, "- [ ] Build the shop\n  - [x] Set b\n"),
        ],
    );
    w.expect("ACCEPTED", &[]);
    tick(&w, "note", &[("src/till.py", "till = 1\n")]);
    w.expect("REJECTED", &["UNPROVEN"]);

    w.work.start_over();
    w.work
        .commit(&[(LIST, "- [x] Build the shop\n  - [x] Set b\n")]);
    w.judge.script(|_| Some((401, "{}".to_owned())));
    w.expect("REJECTED", &["the judge gave no verdict", "no strike"])
        .lacks("(strike");
    w.judge.script(|_| None);
    assert_eq!(marks_of_push(&w), ["judged"]);
}

#[test]
fn on_a_red_branch_neither_no_test_nor_no_change_lands() {
    for (key, files, code) in [
        ("note", &[DOCS][..], "UNPROVEN"),
        ("no_change", &[], "NO_CHANGE_CLAIMED"),
    ] {
        let w = backlog(
            "- [ ] See that the tests pass <!-- no-test -->\n",
            "excuses = ['NO_CHANGE_CLAIMED']",
        );
        w.land(&[BREAKAGE]);
        tick(&w, key, files);
        w.expect("PARKED", &[&format!("claimhook: {code}")])
            .lacks("strike 1");
    }
}

#[test]
fn a_judge_that_fails_the_known_cases_excuses_nothing_until_it_is_another() {
    let w = backlog("- [ ] Explain the prices\n", ALL);
    let doctor = w.server.tool(&["doctor"]);
    doctor.says(&["it gets no excuses", "Make coupons faster"]);
    tick(&w, "no_test", &[DOCS]);
    w.expect("PARKED", &["claimhook: UNPROVEN"]);

    let policy = w.server.read("claimhook.toml").replace("'m'", "'larger'");
    w.server.write(&[("claimhook.toml", &policy)]);
    w.expect("ACCEPTED", &["excused"]);
}

#[test]
fn only_the_second_judge_is_asked_for_excuses() {
    let w = backlog("- [ ] Explain the prices\n", ALL);
    let second = crate::endpoint::ScriptedJudge::start();
    let table = format!("\n[judge.second]\nurl = '{}'\nmodel = 'large'", second.url);
    w.server.write(&[(
        "claimhook.toml",
        &(w.server.read("claimhook.toml") + &table),
    )]);
    tick(&w, "no_test", &[DOCS]);
    w.expect("ACCEPTED", &["excused"]);
    assert!(!w.judge.requests().concat().contains("<finding>"));
    assert_eq!(second.requests().len(), 1);
}
