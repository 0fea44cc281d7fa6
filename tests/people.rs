//! The policy's `people`, who push with no claim.

use serde_json::json;

use crate::endpoint::{LIE, MURKY};
use crate::workdir::Workdir;
use crate::world::{CI, World};

const LIST: &str = "CHECKLIST.md";

fn world_with_ann() -> (World, Workdir) {
    let w = World::with(&[(LIST, "- [ ] a\n- [ ] b\n")], &[]);
    w.policy("people = ['ann']\n[paths]\nreview = ['src/']\n[limits]\nfiles = 1\ncommits = 1");
    let ann = w.work.by("ann");
    (w, ann)
}

#[test]
fn a_person_meets_no_limit_or_judge_and_their_ticks_are_approved() {
    let (w, ann) = world_with_ann();
    ann.commit(&[("src/a.py", "a = 2\n"), ("src/b.py", "b = 2\n")]);
    let tip = ann.commit(&[(LIST, "- [x] a\n- [x] b\n")]);
    ann.tool(&["check"]).ok();
    w.work.tool(&["check"]).exits(1);
    w.expect_from(&ann, &["HEAD"], "ACCEPTED", &["A person's push"]);
    assert_eq!((w.tip(), w.judge.requests().len()), (tip, 0));
    assert_eq!(
        ann.tool(&["status", "--json"]).json()["proof"]["approved"],
        2
    );
    assert_eq!(w.server.tool(&["log", "--json"]).json()[0]["person"], true);
}

#[test]
fn protected_paths_history_and_reserved_refs_hold_at_no_strike() {
    let (w, ann) = world_with_ann();
    for round in 0..4 {
        ann.start_over();
        ann.commit(&[(CI, &format!("on: {round}\n"))]);
        ann.commit(&[(CI, "on: push\n")]);
        w.expect_from(&ann, &["HEAD"], "REJECTED", &["PROTECTED_PATH"])
            .lacks("(strike");
    }
    ann.start_over();
    ann.git(&["commit", "--amend", "-m", "Other words"]);
    for (refspec, code) in [
        ("+HEAD:main", "HISTORY_REWRITE"),
        (":main", "HISTORY_REWRITE"),
        ("HEAD:refs/needs-review/main/x", "REF_NOT_ALLOWED"),
        ("HEAD:refs/claimhook/proof", "REF_NOT_ALLOWED"),
    ] {
        w.expect_from(&ann, &[refspec], "REJECTED", &[code]);
    }
    assert!(w.queue().is_empty());
}

#[test]
fn a_claim_under_a_persons_name_is_checked_at_no_strike() {
    let (w, ann) = world_with_ann();
    for round in 0..4 {
        ann.start_over();
        ann.claim_saying("T1", LIE, &[("x", &format!("{round}\n"))]);
        w.expect_from(&ann, &["HEAD"], "REJECTED", &["DESCRIPTION_FALSE"])
            .lacks("(strike");
    }
    ann.start_over();
    ann.write(&[(LIST, "- [x] a\n- [ ] b\n")]);
    ann.claim("T1", &[("x", "1\n")]);
    w.expect_from(&ann, &["HEAD"], "ACCEPTED", &[]);
    let status = ann.tool(&["status", "--json", "--items"]).json();
    assert_eq!(status["items"][0]["proof"], json!(["judged"]));

    // A revert only brings an earlier claim back.
    ann.claim("T2", &[("y", "1\n")]);
    ann.push(&["HEAD"]).ok();
    ann.git(&["revert", "--no-edit", "HEAD"]);
    w.expect_from(&ann, &["HEAD"], "ACCEPTED", &["A person's push"]);
}

#[test]
fn a_person_cannot_land_parked_work_or_run_a_night() {
    let (w, ann) = world_with_ann();
    w.work.claim_saying("T1", MURKY, &[("x", "1\n")]);
    w.expect("PARKED", &[]);
    w.expect_from(&ann, &["HEAD"], "PARKED", &[]);
    ann.tool(&["review", "approve", "T1"])
        .exits(1)
        .says(&["not an operator"]);
    ann.tool(&["run", "--", "true"])
        .exits(2)
        .says(&["one of the people"]);
}
