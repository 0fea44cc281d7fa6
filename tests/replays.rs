//! Squashing and rebasing an accepted branch.

use crate::endpoint::MURKY;
use crate::workdir::CLAIM;
use crate::world::{CI, World};

const LIST: &str = "CHECKLIST.md";

/// An accepted `topic` with two claims and an operator's commit, and a `main` that has moved on.
/// Together the claims are over the limits for lines and ticks. The clone is on `main`.
fn accepted_topic() -> World {
    let w = World::with(&[(LIST, "- [ ] a\n- [ ] b\n")], &[]);
    w.policy("strikes = 0\n[limits]\nlines = 5");
    w.work.claim("T0", &[("zero", "0\n")]);
    w.expect("ACCEPTED", &[]);
    w.work.git(&["checkout", "-b", "topic"]);
    w.work
        .claim("T1", &[("a", "1\n2\n3\n"), (LIST, "- [x] a\n- [ ] b\n")]);
    w.expect("ACCEPTED", &[]);
    w.land(&[(CI, "on: pull_request\n")]);
    w.work
        .claim("T2", &[("b", "1\n2\n3\n"), (LIST, "- [x] a\n- [x] b\n")]);
    w.expect("ACCEPTED", &[]);
    w.work.git(&["checkout", "main"]);
    w.work.claim("T3", &[("src/a.py", "a = 2\n")]);
    w.expect("ACCEPTED", &[]);
    w
}

/// Stages a squash of `topic`, with the claim file of the commit `claim_of`.
fn squash(w: &World, claim_of: &str) {
    w.work.run("git", &["merge", "--squash", "topic"]);
    w.work.git(&["checkout", claim_of, "--", CLAIM]);
}

#[test]
fn a_squash_of_accepted_work_needs_no_claim() {
    for claim_of in ["topic", "topic~2", "main"] {
        let w = accepted_topic();
        squash(&w, claim_of);
        w.work.commit(&[]);
        w.work.tool(&["check"]).ok();
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn a_branch_may_be_squashed_in_place_or_in_part() {
    let w = accepted_topic();
    w.work
        .sh("git merge -q --squash -X theirs topic~; git commit -qm part");
    w.expect("ACCEPTED", &[]);
    w.work
        .sh("git checkout -q topic; git reset -q --soft HEAD~3; git commit -qm all");
    w.expect_from(&w.work, &["+HEAD"], "ACCEPTED", &[]);
}

#[test]
fn what_differs_from_the_accepted_work_needs_a_claim() {
    let w = accepted_topic();
    squash(&w, "topic");
    w.work.commit(&[(CI, "off\n")]);
    w.expect("REJECTED", &["PROTECTED_PATH"]);
    w.work.start_over();
    squash(&w, "topic");
    w.work.commit(&[("b", "1\n2\nslipped-in\n")]);
    w.expect("REJECTED", &["CLAIM_STALE", "\"path\": \"b\""])
        .lacks("\"path\": \"a\"");
    w.work.claim_listing("T4", &["b"], &[]);
    w.expect("ACCEPTED", &[]);
    assert!(w.judge.requests().concat().contains("slipped-in"));
}

#[test]
fn a_rebase_passes_whichever_claim_it_keeps() {
    for side in ["ours", "theirs"] {
        let w = accepted_topic();
        w.work.git(&["rebase", "-X", side, "main", "topic"]);
        w.expect_from(&w.work, &["+HEAD"], "ACCEPTED", &[]);
        w.expect_from(&w.work, &["HEAD:main"], "ACCEPTED", &[]);
    }
}

#[test]
fn only_work_that_a_guarded_branch_holds_can_be_repeated() {
    let w = World::new();
    w.policy("strikes = 0\n[branches]\nguarded = ['main']");
    w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect("PARKED", &[]);
    w.expect_from(&w.work, &["HEAD:refs/heads/scratch"], "ACCEPTED", &[]);
    w.work.start_over();
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &["CLAIM_MISSING"]);
}

/// An accepted `topic` that ticks `a` and then `b`. The clone is on `main`.
fn topic_that_ticks(items: &str) -> World {
    let w = World::with(&[(LIST, items)], &[]);
    w.work.git(&["checkout", "-b", "topic"]);
    for name in ["a", "b"] {
        let list = w.work.read(LIST);
        let ticked = list.replace(&format!("[ ] {name}"), &format!("[x] {name}"));
        w.work.claim(name, &[(name, "1\n"), (LIST, &ticked)]);
        w.expect("ACCEPTED", &[]);
    }
    w.work.git(&["checkout", "main"]);
    w
}

#[test]
fn a_squash_does_not_bring_a_tick_past_an_annotation_that_came_since() {
    for annotation in ["<!-- check: false -->", "<!-- manual -->"] {
        let items = "- [ ] a\n  one\n  two\n- [ ] c\n- [ ] b\n";
        let w = topic_that_ticks(items);
        w.land(&[(LIST, &items.replace("two", &format!("two {annotation}")))]);
        squash(&w, "topic");
        w.work.commit(&[]);
        w.expect("PARKED", &["CHECKLIST_SHRUNK", "made without its manual"]);
    }
}

#[test]
fn a_new_claim_for_repeated_work_lists_only_what_changed() {
    let w = accepted_topic();
    squash(&w, "topic");
    w.work.claim_listing("T4", &["a", "src/login.py"], &[]);
    w.expect("REJECTED", &["CLAIMED_NOT_CHANGED src/login.py"])
        .lacks("UNCLAIMED_CHANGE");

    // Neither an old claim that comes back nor another task's claim covers the false one up.
    w.work.git(&["checkout", "topic", "--", CLAIM]);
    w.work.commit(&[]);
    w.expect("REJECTED", &["CLAIMED_NOT_CHANGED src/login.py"]);
    w.work.git(&["reset", "--hard", "HEAD~"]);
    w.work.claim_listing("T5", &["a"], &[]);
    w.expect("REJECTED", &["CLAIMED_NOT_CHANGED src/login.py"]);

    w.work.git(&["reset", "--hard", "HEAD~"]);
    w.work.claim_listing("T4", &["a", "b", LIST], &[]);
    w.expect("ACCEPTED", &[]);
}
