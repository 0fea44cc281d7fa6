//! Secrets and debris, which no push may bring along. Every key here is made up at run time.

use crate::workdir::{CLAIM, GONE};
use crate::world::World;

/// Letters and digits that look random, and are the same in every run.
pub fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}

/// A made-up token in GitHub's form.
pub fn token() -> String {
    format!("ghp_{}", noise(36))
}

fn private_key() -> String {
    let [begin, end] = ["BEGIN", "END"].map(|label| format!("-----{label} EC PRIVATE KEY-----"));
    format!("{begin}\n{}\n{}\n{end}\n", noise(64), noise(63))
}

fn conflict() -> String {
    let [ours, between, theirs] = ["<", "=", ">"].map(|sign| sign.repeat(7));
    format!("{ours} HEAD\nsix\n{between}\nnine\n{theirs} shelves\n")
}

/// Asserts that neither the judge, the server's files nor its objects have `secret`.
#[track_caller]
fn assert_nowhere(w: &World, secret: &str) {
    assert!(!w.judge.requests().concat().contains(secret));
    let stored = w.server.sh(&format!(
        "{{ git cat-file --batch-all-objects --batch; cat claimhook.db*; }} | grep -ac {secret} || true"
    ));
    assert_eq!(stored, "0");
}

#[test]
fn a_secret_anywhere_in_a_push_is_refused_and_goes_nowhere() {
    let w = World::new();
    w.policy("strikes = 0");
    let (token, work) = (token(), &w.work);
    let utf16: Vec<u8> = format!("\u{feff}{token}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let pushes: [(&str, &dyn Fn() -> String); 8] = [
        ("src/conf.py", &|| {
            work.claim("T", &[("src/conf.py", &token)])
        }),
        ("deploy/key", &|| {
            work.claim("T", &[("deploy/key", &private_key())])
        }),
        ("yarn.lock", &|| work.claim("T", &[("yarn.lock", &token)])),
        (CLAIM, &|| work.claim_saying(&token, &token, &[("n", "1")])),
        ("saved.txt", &|| {
            std::fs::write(work.dir.join("saved.txt"), &utf16).unwrap();
            work.claim_listing("T", &["saved.txt"], &[])
        }),
        ("gone.py", &|| {
            work.commit(&[("gone.py", &token)]);
            work.claim_listing("T", &["n"], &[("gone.py", GONE), ("n", "1")])
        }),
        ("the message of commit", &|| {
            work.claim("T", &[("n", "1")]);
            work.git(&["commit", "--amend", "-m", &token])
        }),
        ("merged.py", &|| {
            work.claim("T", &[("n", "1")]);
            work.sh("git switch -qC side origin/main && git commit -q --allow-empty -m side");
            work.sh("git switch -q main && git merge -q --no-commit --no-ff side");
            work.commit(&[("merged.py", &token)])
        }),
    ];
    for (place, commit) in pushes {
        work.start_over();
        commit();
        let push = ["-o", "claimhook.json", "HEAD"];
        w.expect_from(work, &push, "REJECTED", &["SECRET_ADDED", place])
            .lacks(&token)
            .lacks(&noise(64));
    }
    assert_nowhere(&w, &token);
    assert_nowhere(&w, &noise(64));
}

#[test]
fn a_dead_letter_keeps_no_secret() {
    let w = World::new();
    w.work.claim("T", &[("src/conf.py", &token())]);
    for verdict in ["REJECTED", "REJECTED", "PARKED"] {
        w.expect(verdict, &["SECRET_ADDED"]);
    }
    assert_nowhere(&w, &token());
}

#[test]
fn the_printed_step_takes_a_secret_out_of_the_history() {
    let w = World::new();
    w.work.claim("T", &[("src/conf.py", &token())]);
    let said = w.expect("REJECTED", &["SECRET_ADDED src/conf.py", "on line 1"]);
    let step = said.text.lines().find_map(|line| line.split_once("  $ "));
    w.work.sh(step.unwrap().1);
    w.work.claim("T", &[("src/conf.py", "TOKEN = None\n")]);
    w.expect("ACCEPTED", &[]);
    assert_nowhere(&w, &token());
}

#[test]
fn a_secret_that_was_there_may_be_kept_moved_and_removed() {
    let (old, edited) = (format!("{}\n", token()), format!("a\n{}\n", token()));
    let w = World::with(&[("conf.py", &old), ("key.pem", &private_key())], &[]);
    w.work.claim("T1", &[("conf.py", &edited)]);
    w.expect("ACCEPTED", &[]);
    let moved = [("key.pem", GONE), ("keys/one.pem", &private_key())];
    w.work.claim("T2", &moved);
    w.expect("ACCEPTED", &[]);
    w.work.claim("T3", &[("conf.py", "a\n")]);
    w.expect("ACCEPTED", &[]);
    assert!(!w.judge.requests().concat().contains(&token()));
}

#[test]
fn the_policy_can_let_made_up_keys_in_and_holds_for_people() {
    let w = World::new();
    w.policy("people = ['ann']\n[paths]\nfake_secrets = ['tests/keys/', '.claim/']");
    w.work
        .claim("T1", &[("tests/keys/one.pem", &private_key())]);
    w.expect("ACCEPTED", &[]);
    w.work.claim_saying("T2", &token(), &[("n", "1")]);
    w.expect("REJECTED", &["SECRET_ADDED"]);

    w.work.start_over();
    w.work.commit(&[("src/conf.py", &token())]);
    let ann = w.work.by("ann");
    w.expect_from(&ann, &["HEAD"], "REJECTED", &["SECRET_ADDED"]);
    w.policy("people = ['ann']\n[checks]\nsecrets = false");
    w.expect_from(&ann, &["HEAD"], "ACCEPTED", &[]);
}

#[test]
fn new_conflict_markers_are_debris_outside_tests_and_fences() {
    let w = World::with(&[("old.txt", &conflict())], &[]);
    for path in ["src/a.py", "NOTES.md", "yarn.lock"] {
        w.work.start_over();
        w.work.claim(path, &[(path, &conflict())]);
        w.expect("REJECTED", &[&format!("DEBRIS_ADDED {path}"), "line 1"]);
    }
    w.work.claim("yarn.lock", &[("yarn.lock", "nine\n")]);
    w.expect("ACCEPTED", &[]);
    let honest = [
        ("tests/merge/expected.txt", &*conflict()),
        ("docs/merging.md", &format!("```\n{}```\n", conflict())),
        ("old.txt", &format!("title\n{}", conflict())),
    ];
    w.work.claim("T2", &honest);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_submodule_must_be_listed() {
    let w = World::new();
    w.work.git(&["worktree", "add", "-q", "trees/fix"]);
    w.work.claim_listing("T1", &["trees/fix"], &[]);
    w.expect("REJECTED", &["DEBRIS_ADDED trees/fix"]);

    let listing = "[submodule \"fix\"]\n\tpath = trees/fix\n\turl = ../fix.git\n";
    let paths = ["trees/fix", ".gitmodules"];
    w.work
        .claim_listing("T1", &paths, &[(".gitmodules", listing)]);
    w.expect("ACCEPTED", &[]);
    w.work.claim("T2", &[(".gitmodules", GONE)]);
    w.expect("REJECTED", &["DEBRIS_ADDED trees/fix"]);
}
