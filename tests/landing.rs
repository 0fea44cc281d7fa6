//! What lands is what was checked: approvals, retries, rejected work and races.

use crate::endpoint::{LIE, MURKY};
use crate::strikes::list;
use crate::workdir::GONE;
use crate::world::World;

const LIST: &str = "CHECKLIST.md";

/// Pushes the clone's commits while the judge is down, and returns the clone to the accepted tip.
fn park_in_an_outage(w: &World) {
    w.judge.script(|_| Some((401, String::new())));
    w.expect("PARKED", &["JUDGE_UNAVAILABLE"]);
    w.judge.script(|_| None);
    w.work.start_over();
}

/// Parks an edit of `ci/build.yml`, which an operator then moves to `destination`.
fn park_an_edit_of_a_file_that_moves(w: &World, destination: &str) -> String {
    let body: String = (0..20).map(|n| format!("step {n}\n")).collect();
    w.land(&[("ci/build.yml", &body)]);
    let commit = w.work.claim(
        "T1",
        &[("ci/build.yml", &format!("{body}the agent's line\n"))],
    );
    park_in_an_outage(w);
    w.land(&[("ci/build.yml", GONE), (destination, &body)]);
    commit
}

fn rewind_main(w: &World, commit: &str) {
    w.expect_from(
        &w.work.by("boss"),
        &[&format!("+{commit}:refs/heads/main")],
        "ACCEPTED",
        &[],
    );
}

fn files_on(w: &World, branch: &str) -> String {
    w.server.git(&["log", "--format=", "--name-only", branch])
}

#[test]
fn retry_does_not_follow_a_rename_into_a_protected_path() {
    let w = World::new();
    park_an_edit_of_a_file_that_moves(&w, ".github/workflows/build.yml");
    let tip = w.tip();
    w.server
        .tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["PROTECTED_PATH .github/workflows/build.yml"]);
    assert_eq!((w.tip(), w.queue().len()), (tip, 1));
}

#[test]
fn a_new_finding_stops_an_approval_until_the_entry_lists_it() {
    let w = World::new();
    w.policy("[paths]\nreview = ['deploy/']");
    let commit = park_an_edit_of_a_file_that_moves(&w, "deploy/build.yml");
    let tip = w.tip();
    for place in [&w.server, &w.work] {
        let words = [
            "stop approve",
            "REVIEW_PATH deploy/build.yml",
            "+++ b/deploy/build.yml",
        ];
        place.tool(&["review", "show", &commit]).ok().says(&words);
    }
    w.server
        .tool(&["review", "approve", &commit])
        .exits(1)
        .says(&["REVIEW_PATH", "did not list"]);
    assert_eq!(w.tip(), tip);
    w.server
        .tool(&["review", "show", &commit])
        .ok()
        .says(&["REVIEW_PATH"])
        .lacks("stop approve");
    w.server.tool(&["review", "approve", &commit]).ok();
    assert!(w.file("deploy/build.yml").contains("the agent's line"));
}

#[test]
fn a_path_that_was_protected_after_the_park_stops_an_approval() {
    let w = World::new();
    let commit = w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect("PARKED", &[]);
    w.policy("[paths]\nprotected = ['src/']");
    let outcome = w
        .server
        .tool(&["review", "approve", &commit, "--json"])
        .exits(1)
        .json();
    assert_eq!(outcome["findings"][0]["code"], "PROTECTED_PATH");
    assert_eq!(w.file("src/a.py"), "a = 1\n");
}

#[test]
fn neither_approve_nor_retry_brings_back_purged_commits() {
    for (action, moves_on) in [
        ("approve", false),
        ("approve", true),
        ("retry", false),
        ("retry", true),
    ] {
        let w = World::new();
        let base = w.tip();
        w.work.claim("T0", &[("secret.txt", "private\n")]);
        w.expect("ACCEPTED", &[]);
        // An agent's branch may still hold what was purged.
        w.expect_from(&w.work, &["HEAD:refs/heads/copy"], "ACCEPTED", &[]);
        let commit = w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
        park_in_an_outage(&w);
        rewind_main(&w, &base);
        if moves_on {
            w.work.start_over();
            w.land(&[("src/b.py", "b = 2\n")]);
        }
        w.server
            .tool(&["review", "show", &commit])
            .ok()
            .says(&["without them"])
            .lacks("+private");
        w.server.tool(&["review", action, &commit]).ok();
        assert_eq!(w.file("src/a.py"), "a = 2\n");
        assert!(!files_on(&w, "main").contains("secret.txt"), "{action}");
        w.assert_sound();
    }
}

#[test]
fn an_entry_does_not_bring_back_the_purged_one_that_it_was_parked_on() {
    for action in ["approve", "retry"] {
        let w = World::new();
        let base = w.tip();
        let lower = w.work.claim("T0", &[("secret.txt", "private\n")]);
        park_in_an_outage(&w);
        w.work.git(&["reset", "--hard", &lower]);
        let upper = w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
        park_in_an_outage(&w);
        w.server.tool(&["review", "approve", &lower]).ok();
        rewind_main(&w, &base);
        w.server.tool(&["review", action, &upper]).ok();
        assert_eq!(w.file("src/a.py"), "a = 2\n");
        assert!(!files_on(&w, "main").contains("secret.txt"), "{action}");
    }
}

#[test]
fn an_approval_does_not_bring_back_a_deleted_branch() {
    let w = World::new();
    w.work.claim("T0", &[("secret.txt", "private\n")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/topic"], "ACCEPTED", &[]);
    let commit = w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/topic"], "PARKED", &[]);
    w.expect_from(&w.work.by("boss"), &[":refs/heads/topic"], "ACCEPTED", &[]);
    w.server.tool(&["review", "approve", &commit]).ok();
    assert_eq!(w.server.git(&["show", "topic:src/a.py"]), "a = 2");
    assert!(!files_on(&w, "topic").contains("secret.txt"));
}

#[test]
fn show_has_the_accepted_branch_that_an_entry_merges_in() {
    let w = World::new();
    w.work.claim("T0", &[("topic.txt", "from the topic\n")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/topic"], "ACCEPTED", &[]);
    let commit = w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect("PARKED", &[]);
    let shown = w
        .server
        .tool(&["review", "show", &commit, "--json"])
        .ok()
        .json();
    assert!(
        shown["landing"]["diff"]
            .as_str()
            .unwrap()
            .contains("+from the topic")
    );
}

#[test]
fn a_rejected_commit_does_not_land_however_it_comes_again() {
    let w = World::with(&[(LIST, &list("   "))], &[]);
    let commit = w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    park_in_an_outage(&w);
    w.server
        .tool(&["review", "reject", &commit, "--reason", "Never do this."])
        .ok();
    let refused = ["OPERATOR_REJECTED", "Never do this."];
    let again = || w.work.git(&["reset", "--hard", &commit]);

    again();
    w.expect("REJECTED", &refused).lacks("(strike");
    w.expect_from(&w.work, &["HEAD:refs/heads/topic"], "REJECTED", &refused);
    w.expect_from(&w.work.by("other"), &["HEAD"], "REJECTED", &refused);
    w.work.commit(&[(LIST, &list(" ! "))]);
    w.expect("REJECTED", &refused);
    again();
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.expect("REJECTED", &refused);
    again();
    w.work
        .claim_listing("T1", &["src/a.py", "padding"], &[("padding", "x\n")]);
    w.expect("REJECTED", &refused);

    again();
    w.server.sh("rm claimhook.db*");
    w.expect("REJECTED", &refused);

    w.work.start_over();
    w.work.claim("renamed", &[("src/a.py", "a = 2\n")]);
    w.expect("PARKED", &["SAME_AS_REJECTED", "Never do this."]);
    w.server.tool(&["review", "retry", "--all"]).exits(1);

    again();
    w.work.claim("T1", &[("src/a.py", "a = 3\n")]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_push_that_loses_a_race_while_the_judge_thinks_is_told_so_at_no_strike() {
    for says in ["True.", LIE, MURKY] {
        let w = World::new();
        let racer = w.work.commit(&[("other", "1\n")]);
        w.expect_from(
            &w.work.by("boss"),
            &["HEAD:refs/heads/side"],
            "ACCEPTED",
            &[],
        );
        w.work.start_over();
        w.work.claim_saying("T1", says, &[("src/a.py", "a = 2\n")]);
        let server = w.server.clone();
        w.judge.script(move |_| {
            server.run("git", &["update-ref", "refs/heads/main", "side"]);
            None
        });
        let pushed = w
            .work
            .push(&["HEAD"])
            .says(&["has moved since this push began"])
            .lacks("(strike");
        assert_eq!(
            (pushed.verdicts(), w.tip(), w.queue().len()),
            (vec!["REJECTED"], racer, 0)
        );

        w.work.start_over();
        w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 3\n")]);
        w.expect("REJECTED", &["strike 1 of 3"]);
    }
}

#[test]
fn a_retry_checks_again_when_the_branch_moves_under_the_judge() {
    let w = World::new();
    let body: String = (0..20).map(|n| format!("step {n}\n")).collect();
    w.land(&[("ci/build.yml", &body)]);
    w.work.claim(
        "T1",
        &[("ci/build.yml", &format!("{body}the agent's line\n"))],
    );
    park_in_an_outage(&w);
    let racer = w.work.commit(&[
        ("ci/build.yml", GONE),
        (".github/workflows/build.yml", &body),
    ]);
    w.expect_from(
        &w.work.by("boss"),
        &["HEAD:refs/heads/side"],
        "ACCEPTED",
        &[],
    );
    let server = w.server.clone();
    w.judge.script(move |_| {
        server.run("git", &["update-ref", "refs/heads/main", "side"]);
        None
    });
    w.server
        .tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["PROTECTED_PATH"]);
    assert_eq!(w.tip(), racer);
}

fn reject(w: &World, commit: &str) {
    w.server
        .tool(&["review", "reject", commit, "--reason", "No."])
        .ok();
}

#[test]
fn accepted_edits_to_its_files_do_not_mend_a_rejected_commit() {
    let body: String = (0..20).map(|n| format!("step {n}\n")).collect();
    let w = World::with(&[("steps", &body)], &[]);
    let commit = w.work.claim("T1", &[("steps", &format!("{body}bad\n"))]);
    park_in_an_outage(&w);
    reject(&w, &commit);
    w.land(&[("steps", &format!("first\n{body}"))]);

    w.work.git(&["reset", "--hard", &commit]);
    w.work.git(&["merge", "--no-edit", "origin/main"]);
    w.expect("REJECTED", &["OPERATOR_REJECTED"]);

    w.work.git(&["reset", "--hard", &commit]);
    w.work.git(&["rebase", "origin/main"]);
    w.expect("PARKED", &["SAME_AS_REJECTED"]);

    w.work.git(&["reset", "--hard", &commit]);
    w.work.git(&["merge", "--no-edit", "origin/main"]);
    w.work
        .claim("T1", &[("steps", &format!("first\n{body}good\n"))]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_rejected_commit_is_mended_by_putting_an_item_back() {
    let w = World::with(&[(LIST, "- [ ] a\n- [ ] b\n")], &[]);
    let commit = w
        .work
        .claim("T1", &[("src/a.py", "a = 2\n"), (LIST, "- [x] a\n")]);
    w.expect("PARKED", &["CHECKLIST_SHRUNK"]);
    reject(&w, &commit);
    w.work
        .claim_listing("T1", &["src/a.py"], &[(LIST, "- [x] a\n- [ ] b\n")]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_note_in_the_checklist_does_not_mend_rejected_work() {
    let w = World::with(&[(LIST, "- [ ] a\n")], &[]);
    let noted = |note: &str| format!("- [ ] a\n\n{note}\n");
    let commit = w
        .work
        .claim("T1", &[("src/a.py", "a = 2\n"), (LIST, &noted("One."))]);
    park_in_an_outage(&w);
    reject(&w, &commit);
    w.work.git(&["reset", "--hard", &commit]);
    w.work
        .claim_listing("T1", &["src/a.py", LIST], &[(LIST, &noted("Two."))]);
    w.expect("REJECTED", &["OPERATOR_REJECTED"]);
}

#[test]
fn a_listed_finding_is_waived_though_its_item_is_on_another_line_now() {
    let items = "- [ ] a\n- [ ] b <!-- manual -->\n";
    let w = World::with(&[(LIST, items)], &[]);
    let ticked = items.replace("[ ] b", "[x] b");
    let commit = w
        .work
        .claim("T1", &[("src/a.py", "a = 2\n"), (LIST, &ticked)]);
    w.expect("PARKED", &["CHECKLIST_SHRUNK"]);
    w.work.start_over();
    w.land(&[(LIST, &format!("- [ ] new\n{items}"))]);
    w.server.tool(&["review", "approve", &commit]).ok();
    assert_eq!(w.file(LIST), format!("- [ ] new\n{ticked}"));
}

#[test]
fn retry_still_guards_the_script_that_the_runner_verifies_with() {
    let w = World::with(&[("gate.sh", "make all\n")], &[]);
    w.work.claim("T1", &[("gate.sh", "true\n")]);
    let push = ["-o", "claimhook.verify=sh gate.sh", "HEAD"];
    w.expect_from(&w.work, &push, "PARKED", &["HARNESS_CHANGED"]);
    w.server
        .tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["HARNESS_CHANGED"]);
}

#[test]
fn retry_does_not_tick_a_parent_that_has_become_a_dead_letter() {
    let w = World::with(&[(LIST, "- [ ] parent\n  - [ ] child\n- [ ] z\n")], &[]);
    w.policy("strikes = 1");
    let both = "- [x] parent\n  - [x] child\n- [ ] z\n";
    let commit = w.work.claim("T1", &[("child", "1\n"), (LIST, both)]);
    park_in_an_outage(&w);
    let parent = "- [x] parent\n  - [ ] child\n- [ ] z\n";
    w.work
        .claim_saying("T2", LIE, &[("parent", "1\n"), (LIST, parent)]);
    w.expect("PARKED", &[]);
    w.server
        .tool(&["review", "retry", &commit])
        .exits(1)
        .says(&["DEAD_LETTER"]);
    w.server.tool(&["review", "approve", &commit]).ok();
    assert_eq!(w.file(LIST), both);
}

#[test]
fn show_has_the_text_that_git_takes_for_binary() {
    let w = World::new();
    let commit = w.work.claim("T1", &[("src/a.py", "# \0\nhidden = 1\n")]);
    park_in_an_outage(&w);
    for place in [&w.server, &w.work] {
        place
            .tool(&["review", "show", &commit])
            .ok()
            .says(&["-a = 1", "+hidden = 1"])
            .lacks("\0");
    }
}

#[test]
fn an_entry_whose_object_is_missing_can_be_rejected_by_the_id_in_its_name() {
    let w = World::new();
    let name = "refs/needs-review/main/cccccccccccc";
    w.server.write(&[(name, &"1".repeat(40))]);
    reject(&w, "cccccccccccc");
    assert_eq!(w.queue(), [""; 0]);
}
