//! `approve` and `retry` verify the commit that would land.

use super::project::{LIST, WORK, claim_with_reason, project, runs, set_verify};
use crate::world::World;

/// Parks a commit that passes, but not once it is merged with what an operator lands next.
fn park_work_that_the_branch_then_breaks() -> (World, String) {
    let w = project("false", "");
    let commit = w.work.claim("T1", &[("left", "1\n")]);
    w.expect("PARKED", &["VERIFY_UNAVAILABLE"]);
    set_verify(&w, "! { test -e left && test -e right; }", "");
    w.work.start_over();
    w.land(&[("right", "1\n")]);
    (w, commit)
}

#[test]
fn retry_does_not_land_a_merge_that_fails() {
    let (w, _) = park_work_that_the_branch_then_breaks();
    let tip = w.tip();
    w.server
        .tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["VERIFY_FAILED"]);
    assert_eq!((w.tip(), w.queue().len()), (tip, 1));
}

#[test]
fn approve_lands_a_merge_that_fails_only_once_it_has_said_so() {
    let (w, commit) = park_work_that_the_branch_then_breaks();
    let tip = w.tip();
    let approve = || w.server.tool(&["review", "approve", &commit]);
    approve()
        .exits(1)
        .says(&["verify: running", "VERIFY_FAILED"]);
    assert_eq!(w.tip(), tip);
    approve().ok();
    assert_eq!(w.file("left"), "1\n");
}

#[test]
fn retry_runs_again_what_failed_before() {
    // The first run fails, and the second outlasts the push. So the failure stays remembered.
    let command = "test -e $root/mended || { mkdir $root/once && exit 1; sleep 600; }";
    let w = project(command, "push_secs = 3");
    w.work.claim("T1", &[WORK]);
    w.expect("PARKED", &["push_secs"]);
    w.top().write(&[("mended", "")]);
    runs(&w);
    w.server.tool(&["review", "retry", "--all"]).ok();
    assert_eq!((w.file(WORK.0).as_str(), runs(&w)), (WORK.1, 1));
    w.server.tool(&["log", "--json"]).ok().lacks("flaky");
}

#[test]
fn an_approval_runs_the_item_s_check_as_the_branch_now_has_it() {
    let w = project("true", "");
    let rest = "- [ ] Two\n- [ ] Three\n";
    w.land(&[(LIST, &format!("- [ ] Lint\n{rest}"))]);
    let commit = claim_with_reason(&w, "no_change", &[(LIST, &format!("- [x] Lint\n{rest}"))]);
    w.expect("PARKED", &["NO_CHANGE_CLAIMED"]);
    w.work.start_over();
    w.land(&[(LIST, &format!("- [ ] Lint <!-- check: false -->\n{rest}"))]);
    let tip = w.tip();
    w.server
        .tool(&["review", "approve", &commit])
        .exits(1)
        .says(&["VERIFY_FAILED"]);
    assert_eq!(w.tip(), tip);
}

#[test]
fn several_approvals_are_tested_at_once_and_again_without_one_that_fails() {
    let w = project("true", "");
    let rule = "! { test -e held-1 && test -e held-2; }";
    let policy = "parallel = 4\n[paths]\nreview = ['held-*']";
    set_verify(&w, rule, policy);
    let names = ["held-1", "held-2", "held-3", "held-4"];
    for name in names {
        w.work.start_over();
        w.work.claim(name, &[(name, "1\n")]);
        w.expect("PARKED", &["REVIEW_PATH"]);
    }
    runs(&w);
    let approved = w
        .server
        .tool(&[&["review", "approve"], &names[..]].concat());
    let approved = approved.exits(1).says(&["VERIFY_FAILED"]);
    assert_eq!(approved.text.matches("ahead of its turn").count(), 3 + 2);
    // Besides those, the entry that fails is run twice, and its base once.
    assert_eq!((runs(&w), w.queue().len()), (5 + 3, 1));
}
