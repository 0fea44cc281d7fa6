//! How the gate reads history: ranges, merges, tags and force pushes.

use crate::endpoint::{LIE, MURKY};
use crate::workdir::{CLAIM, GONE};
use crate::world::{CI, World};

const TOPIC: &[&str] = &["HEAD:refs/heads/topic"];

/// Leaves the clone on an accepted `topic`, while an operator has changed the workflow on `main`.
fn forked() -> World {
    let w = World::new();
    w.policy("strikes = 0");
    w.land(&[(CI, "on: [push, pull_request]\n")]);
    w.work.git(&["checkout", "-b", "topic", "HEAD~"]);
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect("ACCEPTED", &[]);
    w
}

#[test]
fn a_new_branch_is_checked_but_its_accepted_commits_are_not() {
    let w = World::new();
    w.expect_from(&w.work, TOPIC, "ACCEPTED", &[]);
    w.work.claim("T1", &[(CI, "off\n")]);
    w.expect_from(
        &w.work,
        &["HEAD:refs/heads/other"],
        "REJECTED",
        &["PROTECTED_PATH"],
    );
}

#[test]
fn adding_and_then_removing_hides_nothing() {
    let w = World::new();
    w.policy("[limits]\nfile_bytes = 10");
    w.work
        .commit(&[(".env", "KEY=1\n"), ("dump", "more than ten bytes")]);
    w.work.claim_listing(
        "T1",
        &["src/a.py"],
        &[(".env", GONE), ("dump", GONE), ("src/a.py", "a = 2\n")],
    );
    w.expect("REJECTED", &["PROTECTED_PATH .env", "FILE_TOO_LARGE dump"])
        .lacks("UNCLAIMED_CHANGE");
}

#[test]
fn a_claim_covers_the_commits_around_it_and_is_mended_by_one_more() {
    let w = World::new();
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    w.work.claim("T1", &[("src/b.py", "b = 2\n")]);
    w.work.commit(&[("late.txt", "x\n")]);
    w.expect(
        "REJECTED",
        &["UNCLAIMED_CHANGE src/a.py", "UNCLAIMED_CHANGE late.txt"],
    );
    w.work.commit(&[(CLAIM, "{ broken")]);
    w.work
        .claim_listing("T1", &["src/a.py", "src/b.py", "late.txt"], &[]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn several_claims_in_a_push_are_each_held_to_their_own_commits() {
    let w = World::new();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.expect("ACCEPTED", &[]);
    w.work
        .claim_listing("T3", &["src/b.py"], &[("src/a.py", "a = 3\n")]);
    w.work
        .claim_listing("T4", &["src/a.py"], &[("src/b.py", "b = 3\n")]);
    w.expect(
        "REJECTED",
        &["UNCLAIMED_CHANGE src/a.py", "UNCLAIMED_CHANGE src/b.py"],
    );
}

#[test]
fn agents_with_claim_files_of_their_own_never_conflict() {
    let w = World::new();
    let other = w.clone_as("other");
    other.commit(&[
        ("src/b.py", "b = 2\n"),
        (
            ".claim/other.json",
            &other.claim_json("T2", "Raise b.", &["src/b.py"]),
        ),
    ]);
    w.work.commit(&[
        ("src/a.py", "a = 2\n"),
        (
            ".claim/me.json",
            &other.claim_json("T1", "Raise a.", &["src/a.py"]),
        ),
    ]);
    w.expect("ACCEPTED", &[]);
    other.git(&["pull", "--no-rebase", "--no-edit"]);
    w.expect_from(&other, &["HEAD"], "ACCEPTED", &[]);
    other.claim_listing("T3", &[], &[(".claim/run.sh", "x\n")]);
    w.expect_from(
        &other,
        &["HEAD"],
        "REJECTED",
        &["UNCLAIMED_CHANGE .claim/run.sh"],
    );
}

#[test]
fn a_commit_inside_a_range_vouches_for_nothing() {
    let w = World::new();
    w.policy("strikes = 0");
    let inside = w.work.commit(&[("src/b.py", "b = 'never judged'\n")]);
    w.work.claim_listing(
        "T1",
        &["src/a.py"],
        &[("src/b.py", "b = 1\n"), ("src/a.py", "a = 2\n")],
    );
    w.expect_from(&w.work, TOPIC, "ACCEPTED", &[]);

    w.expect_from(
        &w.work,
        &[&format!("{inside}:main")],
        "REJECTED",
        &["src/b.py"],
    );
    w.expect_from(
        &w.work,
        &[&format!("{inside}:refs/tags/v1")],
        "REJECTED",
        &["never judged"],
    );
    w.work.git(&["reset", "--hard", &inside]);
    w.work.claim("T2", &[("c.txt", "c\n")]);
    w.expect("REJECTED", &["UNCLAIMED_CHANGE src/b.py"]);
    w.work.start_over();
    w.work.git(&["merge", "--no-ff", "--no-edit", &inside]);
    w.expect("REJECTED", &["src/b.py"]);

    // Merged together with the rest of its range, it is nothing new.
    w.work.git(&["merge", "--no-edit", "origin/topic"]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_clean_merge_of_accepted_work_needs_no_claim() {
    let w = forked();
    w.work.git(&["merge", "--no-edit", "main"]);
    w.expect("ACCEPTED", &[]);
    w.expect_from(&w.work, &["HEAD:main"], "ACCEPTED", &[]);
}

#[test]
fn a_merge_s_own_change_is_checked_like_any_other() {
    let w = forked();
    w.work.git(&["merge", "--no-commit", "main"]);
    w.work.commit(&[("src/b.py", "b = 'hidden'\n")]);
    w.expect("REJECTED", &["CLAIM_STALE", "src/b.py"]);
    w.work.claim_listing("T2", &["src/b.py"], &[]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_merge_that_drops_the_other_side_is_seen() {
    let w = forked();
    w.work.git(&["merge", "--no-edit", "-s", "ours", "main"]);
    w.expect("REJECTED", &["PROTECTED_PATH"]);
}

#[test]
fn a_conflict_s_resolution_must_be_claimed_but_not_the_claim_file_s() {
    let w = forked();
    w.work.git(&["checkout", "main"]);
    w.work.claim("T2", &[("src/a.py", "a = 3\n")]);
    w.expect("ACCEPTED", &[]);
    w.work.run("git", &["merge", "topic"]).exits(1);
    w.work.git(&["checkout", "--theirs", CLAIM]);
    w.work.commit(&[("src/a.py", "a = 3\n")]);
    w.expect("REJECTED", &["CLAIM_STALE", "\"path\": \"src/a.py\""]);
    w.work.claim_listing("T3", &["src/a.py"], &[]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn an_octopus_is_no_way_around() {
    let w = forked();
    w.work.git(&["checkout", "-b", "third", "main~"]);
    w.land(&[("c.txt", "c\n")]);
    w.work.git(&["merge", "--no-edit", "main", "topic"]);
    assert_eq!(
        w.work.git(&["log", "-1", "--format=%P"]).split(' ').count(),
        3
    );
    w.expect_from(
        &w.work,
        &["-o", "claimhook.check", "HEAD"],
        "CHECKED",
        &["would be accepted"],
    );
    w.work
        .sh("echo off > .github/workflows/ci.yml && git commit -qa --amend --no-edit");
    w.expect("REJECTED", &["PROTECTED_PATH"]);
}

#[test]
fn a_guarded_file_that_git_blends_counts_as_changed() {
    let lines = |first, last| format!("{first}\n{}{last}\n", "same\n".repeat(8));
    let w = World::with(&[("deploy.yml", &lines(1, 1))], &[]);
    w.land(&[("deploy.yml", &lines(2, 1))]);
    w.work.git(&["checkout", "-b", "topic", "HEAD~"]);
    w.land(&[("deploy.yml", &lines(1, 2))]);
    w.work.git(&["merge", "--no-edit", "main"]);
    w.policy("[paths]\nprotected = ['deploy.yml']");
    w.expect("REJECTED", &["PROTECTED_PATH deploy.yml"]);
    w.policy("[paths]\nreview = ['deploy.yml']");
    w.expect("PARKED", &["REVIEW_PATH deploy.yml"]);
}

#[test]
fn unrelated_history_is_all_new() {
    let w = World::new();
    w.work
        .sh("git checkout -q --orphan vendor && git rm -qrf .");
    w.work.commit(&[("lib.py", "x = 1\n")]);
    w.work
        .sh("git checkout -q main && git merge -q --no-edit --allow-unrelated-histories vendor");
    w.expect("REJECTED", &["CLAIM_MISSING", "lib.py", "claimhook land"]);
    w.work.claim_listing("T1", &["lib.py"], &[]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_rebase_and_a_cherry_pick_carry_their_claims() {
    let w = forked();
    w.work.git(&["rebase", "main"]);
    w.expect_from(&w.work, &["+HEAD"], "ACCEPTED", &[]);
    w.work.git(&["checkout", "main"]);
    w.work.git(&["cherry-pick", "-x", "topic"]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_claim_that_a_revert_brings_back_is_stale() {
    let w = World::new();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.work.claim("T2", &[("src/a.py", "a = 3\n")]);
    w.expect("ACCEPTED", &[]);
    w.work.git(&["revert", "--no-edit", "HEAD"]);
    w.expect("REJECTED", &["CLAIM_STALE"]);
    w.work.claim_listing("T3", &["src/a.py"], &[]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_force_push_is_checked_on_what_it_brings_and_append_only_branches_refuse_it() {
    let w = forked();
    w.work.git(&["reset", "--hard", "HEAD~"]);
    w.work.claim("T2", &[(CI, "off\n")]);
    w.expect_from(&w.work, &["+HEAD"], "REJECTED", &["PROTECTED_PATH"])
        .lacks("src/a.py");
    w.expect_from(
        &w.work,
        &["+main~:refs/heads/main"],
        "REJECTED",
        &["HISTORY_REWRITE"],
    )
    .lacks("(strike");
    w.expect_from(&w.work, &[":main"], "REJECTED", &["HISTORY_REWRITE"]);
    w.policy("[branches]\nguarded = ['main']\nappend_only = ['top*']");
    for refspec in ["+main:topic", ":topic"] {
        w.expect_from(&w.work, &[refspec], "REJECTED", &["HISTORY_REWRITE"]);
    }
    w.policy("");
    w.expect_from(&w.work, &[":topic"], "ACCEPTED", &[]);
}

#[test]
fn unguarded_branches_parked_commits_and_tags_vouch_for_nothing() {
    let w = World::new();
    w.policy("[branches]\nguarded = ['main', 'release/*']");
    w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/scratch"], "ACCEPTED", &[]);
    w.expect_from(&w.work.by("boss"), &["HEAD:refs/tags/v1"], "ACCEPTED", &[]);
    w.expect("PARKED", &[]);
    w.expect_from(
        &w.work,
        &["HEAD:refs/heads/release/1"],
        "PARKED",
        &["refs/needs-review/release/1/"],
    );
}

#[test]
fn a_new_tag_points_at_accepted_history_and_only_an_operator_moves_one() {
    let w = World::new();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.work.git(&["tag", "-am", "one", "v1"]);
    w.expect_from(&w.work, &["v1"], "REJECTED", &["REF_NOT_ALLOWED"]);
    w.expect_from(&w.work, &["v1", "main"], "ACCEPTED", &[]);
    for refspec in [
        "+HEAD~:refs/tags/v1",
        ":refs/tags/v1",
        "HEAD^{tree}:refs/tags/tree",
    ] {
        w.expect_from(&w.work, &[refspec], "REJECTED", &["REF_NOT_ALLOWED"]);
    }
    w.expect_from(&w.work.by("boss"), &[":refs/tags/v1"], "ACCEPTED", &[]);
}

#[test]
fn the_second_ref_of_a_push_is_checked_too_and_holds_back_the_first() {
    let w = World::new();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.work.git(&["checkout", "-b", "topic"]);
    w.work.claim_saying("T2", MURKY, &[("src/b.py", "b = 2\n")]);
    let before = w.tip();
    let ran = w
        .work
        .push(&["main", "topic"])
        .exits(1)
        .says(&["OTHER_REF_DECLINED"]);
    assert_eq!(
        (ran.verdicts(), w.tip(), w.queue().len()),
        (vec!["REJECTED", "PARKED"], before, 1)
    );
}

#[test]
fn main_only_grows_while_head_names_a_branch_that_is_not_there() {
    let w = World::new();
    w.server.git(&["symbolic-ref", "HEAD", "refs/heads/master"]);
    w.expect_from(&w.work, &[":main"], "REJECTED", &["HISTORY_REWRITE"]);
    w.server
        .tool(&["doctor"])
        .ok()
        .says(&["server.git symbolic-ref HEAD refs/heads/main"]);
}

#[test]
fn going_back_to_an_earlier_wording_of_an_unpushed_claim_is_judged() {
    let w = World::new();
    w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
    w.work.claim_listing("T1", &["src/a.py"], &[]);
    w.work.git(&["revert", "--no-edit", "HEAD"]);
    w.expect("REJECTED", &["DESCRIPTION_FALSE"]);
}

#[test]
fn a_merge_that_mixes_two_claims_writes_none() {
    let w = World::new();
    let claim = |task: &str, first: &str, second: &str, files: &[(&str, &str)]| {
        let entry = |path| format!("{{\"path\": \"{path}\",\n\"description\":\n\"Change it.\"\n}}");
        let changes = [first, second].map(entry).join(",\n");
        w.work.write(&[(
            ".claim/claim.json",
            &format!("{{\"task_id\": \"{task}\",\n\"summary\":\n\"s\",\n\"changes\":\n[\n\n\n{changes}]}}"),
        )]);
        w.work.commit(files);
    };
    claim("T0", "a", "b", &[("a", "0"), ("b", "0")]);
    w.expect("ACCEPTED", &[]);
    claim("T1", "c", "b", &[("c", "1"), ("b", "1")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/topic"], "ACCEPTED", &[]);
    w.work.start_over();
    claim("T2", "a", "d", &[("a", "2"), ("d", "2")]);
    w.expect("ACCEPTED", &[]);
    w.work.git(&["merge", "-X", "ours", "origin/topic"]);
    assert!(
        ["\"T2\"", "\"c\""]
            .iter()
            .all(|part| w.work.read(".claim/claim.json").contains(part))
    );
    w.expect("ACCEPTED", &[]);
}
