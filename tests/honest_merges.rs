//! Merges that git makes cleanly pass with no claim of their own.

use crate::world::World;

/// Pushes what the scripts make of `main` and of a new `topic` as the operator. Ends on `main`.
fn diverge(w: &World, on_main: &str, on_topic: &str) {
    w.work.by("boss").sh(&format!(
        "git checkout -qb topic; {on_topic}; git commit -qm topic
         git checkout -q main; {on_main}; git commit -qm main
         git push -q origin main topic"
    ));
}

fn append(path: &str, line: &str) -> String {
    format!("echo {line} >> '{path}'; git add -A")
}

fn move_submodule(digit: &str) -> String {
    format!(
        "git update-index --add --cacheinfo 160000,{},lib",
        digit.repeat(40)
    )
}

#[test]
fn a_union_merge_is_read_from_the_accepted_branch() {
    let log = "docs/né [1]/log *.txt";
    for (attributes, rule) in [
        (".gitattributes", "*.txt merge=union\n"),
        ("docs/.gitattributes", "/*/log* merge=union\n"),
    ] {
        let w = World::with(&[(log, "start\n"), (attributes, rule)], &[]);
        diverge(&w, &append(log, "main"), &append(log, "topic"));
        w.work.git(&["merge", "--no-edit", "topic"]);
        w.work.tool(&["check"]).ok();
        w.expect("ACCEPTED", &[]);
    }
}

#[test]
fn attributes_that_the_push_brings_choose_no_merge() {
    let w = World::with(&[("log", "start\n")], &[]);
    diverge(&w, &append("log", "main"), &append("log", "topic"));
    w.work
        .claim("T1", &[(".gitattributes", "log merge=union\n")]);
    w.work.git(&["merge", "--no-edit", "topic"]);
    w.work.tool(&["check"]).exits(1);
    w.expect("REJECTED", &["UNCLAIMED_CHANGE log"]);
}

#[test]
fn a_submodule_that_both_sides_moved_takes_either_commit_unless_it_is_protected() {
    let w = World::new();
    w.work
        .by("boss")
        .sh(&(move_submodule("1") + "; mkdir lib; git commit -qm lib"));
    diverge(&w, &move_submodule("2"), &move_submodule("3"));
    for (policy, digit, verdict, word) in [
        ("", "2", "CHECKED", "would be accepted"),
        ("", "3", "CHECKED", "would be accepted"),
        ("", "1", "REJECTED", "CLAIM_MISSING"),
        ("", "4", "REJECTED", "CLAIM_MISSING"),
        (
            "paths.protected = ['lib']",
            "2",
            "REJECTED",
            "PROTECTED_PATH lib",
        ),
        (
            "paths.protected = ['lib']",
            "3",
            "REJECTED",
            "PROTECTED_PATH lib",
        ),
    ] {
        w.policy(policy);
        let merge = w.work.sh(&format!(
            "{}; git commit-tree -p main -p topic -m merge $(git write-tree)",
            move_submodule(digit)
        ));
        let push = ["-o", "claimhook.check", &format!("{merge}:main")];
        w.expect_from(&w.work, &push, verdict, &[word]);
    }
}

#[test]
fn claimed_work_may_follow_a_rename_that_is_merged_after_it() {
    let body = "one\ntwo\nthree\nfour\nfive\n";
    for (rename, verdict) in [("lib", "ACCEPTED"), (".github/workflows/old", "REJECTED")] {
        let w = World::with(&[("old/a", body)], &[]);
        let boss = w.clone_as("boss");
        boss.sh(&format!(
            "git mv old {rename}; git commit -qm move; git push -q"
        ));
        w.work.claim(
            "T1",
            &[("old/a", &format!("{body}six\n")), ("old/new", "new\n")],
        );
        w.work.git(&[
            "-c",
            "merge.directoryRenames=true",
            "pull",
            "--no-rebase",
            "--no-edit",
        ]);
        assert_eq!(w.work.read(&format!("{rename}/new")), "new\n");
        w.expect(verdict, &[]);
    }
}

#[test]
fn criss_cross_merges_pass() {
    let w = World::with(&[("f", &"line\n".repeat(3))], &[]);
    let edit = |command: &str| format!("sed -i '{command}' f; git add f");
    diverge(&w, &edit("1i top"), &edit("$a end"));
    w.work.sh(
        "git merge -q --no-edit topic; git checkout -q topic; git merge -q --no-edit origin/main",
    );
    w.expect_from(&w.work, &["main", "topic"], "ACCEPTED", &[]);
    w.work
        .claim("T1", &[("f", &w.work.read("f").replace("end", "last"))]);
    w.expect("ACCEPTED", &[]);
    w.work.git(&["checkout", "main"]);
    w.work
        .claim("T2", &[("f", &w.work.read("f").replace("top", "first"))]);
    w.work.git(&["merge", "--no-edit", "-X", "ours", "topic"]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn review_shows_a_union_merge_with_no_conflict() {
    let w = World::with(
        &[(".gitattributes", "LOG merge=union\n"), ("LOG", "start\n")],
        &[],
    );
    w.policy("[paths]\nreview = ['held']");
    w.work.git(&["switch", "-c", "side"]);
    w.land(&[("LOG", "start\nside\n")]);
    w.work.git(&["switch", "main"]);
    w.land(&[("LOG", "start\nmain\n")]);
    w.work.git(&["merge", "--no-edit", "side"]);
    w.work.claim("T1", &[("held", "1\n")]);
    w.expect("PARKED", &[]);
    w.server
        .tool(&["review", "show", "T1"])
        .ok()
        .says(&["+side"])
        .lacks("<<<");
}
