//! No exemption is a way around a limit: generated files, `.claim/`, the line count, moved files.

use serde_json::{Value, json};

use crate::workdir::{CLAIM, GONE};
use crate::world::World;

fn limited() -> World {
    let w = World::new();
    w.policy("strikes = 0\n[limits]\nlines = 50\nfile_bytes = 1000");
    w
}

fn numbered(count: usize, end: &str) -> String {
    (0..count).map(|n| format!("n{n}{end}")).collect()
}

#[test]
fn only_a_real_lock_file_is_exempt() {
    let w = limited();
    let (data, code) = (numbered(60, "\n"), "print(1)\n".repeat(60));
    for (path, content) in [
        ("Cargo.lock/main.py", &data),
        ("CARGO.LOCK", &data),
        ("Package-Lock.json", &data),
        ("main.lock", &data),
        ("Cargo.lock", &code),
    ] {
        w.work.claim("T1", &[(path, content)]);
        w.expect("REJECTED", &["DIFF_TOO_LARGE"]);
        w.work.start_over();
    }
    w.work.script("yarn.lock", "");
    w.work.claim("T1", &[("yarn.lock", &data)]);
    w.expect("REJECTED", &["DIFF_TOO_LARGE"]);
    w.work.start_over();

    let real = ["Cargo.lock", "web/package-lock.json", "go.sum", "uv.lock"];
    w.work.claim("T1", &real.map(|path| (path, data.as_str())));
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_link_with_the_name_of_a_lock_file_is_judged() {
    let w = limited();
    w.work.sh("ln -s src/elsewhere Cargo.lock");
    w.work.claim_listing("T1", &["Cargo.lock"], &[]);
    w.expect("ACCEPTED", &[]);
    assert!(w.judge.requests().concat().contains("src/elsewhere"));
}

#[test]
fn generated_files_over_their_total_are_counted() {
    let w = limited();
    let data = numbered(200, "\n");
    let paths = ["a/go.sum", "b/go.sum", "c/go.sum"];
    w.work.claim("T1", &paths.map(|path| (path, data.as_str())));
    w.expect("REJECTED", &["DIFF_TOO_LARGE", "200 lines"]);
}

#[test]
fn lines_count_whatever_ends_them_and_whatever_noise_comes_first() {
    let w = limited();
    let lines = numbered(60, "\n");
    for (path, content) in [
        ("old-mac.txt", numbered(60, "\r")),
        ("one-nul", format!("# \0\n{lines}")),
        ("padded.js", format!("/*{}*/\n{lines}", "\0".repeat(300))),
    ] {
        w.work.claim("T1", &[(path, &content)]);
        w.expect("REJECTED", &["DIFF_TOO_LARGE"]);
        w.work.start_over();
    }
    w.work.claim("T1", &[("a.bin", &"\0\u{1}\n".repeat(300))]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn reordering_a_long_file_counts() {
    let (first, second) = ("a\n".repeat(110_000), "b\n".repeat(110_000));
    let w = World::with(&[("data", &format!("{first}{second}"))], &[]);
    w.policy("[limits]\nlines = 50");
    w.work.claim("T1", &[("data", &format!("{second}{first}"))]);
    w.expect("REJECTED", &["DIFF_TOO_LARGE"]);
}

#[test]
fn a_replaced_claim_file_is_work_unless_it_is_a_small_claim() {
    let w = limited();
    w.work.commit(&[(".claim/data.json", &numbered(60, "\n"))]);
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect(
        "REJECTED",
        &["UNCLAIMED_CHANGE .claim/data.json", "DIFF_TOO_LARGE"],
    );

    for (says, verdict) in [
        ("word ".repeat(9000), "REJECTED"),
        ("Try.".into(), "ACCEPTED"),
    ] {
        w.work.start_over();
        let first = w.work.claim_json("T1", &says, &["src/b.py"]);
        w.work.commit(&[(".claim/first.json", &first)]);
        w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
        w.expect(verdict, &[]);
    }
}

#[test]
fn a_claim_carries_little_besides_what_is_checked() {
    let w = limited();
    let claim = w.work.claim_json("T1", "Raise a.", &["src/a.py"]);
    let with = |key: &str, bytes: usize| {
        let mut claim: Value = serde_json::from_str(&claim).unwrap();
        claim[key] = json!("x".repeat(bytes));
        w.work
            .commit(&[("src/a.py", "a = 2\n"), (CLAIM, &claim.to_string())]);
    };
    for key in ["payload", "agent_id", "task_id"] {
        with(key, 20_000);
        w.expect("REJECTED", &["CLAIM_INVALID", "other keys"]);
    }
    with("notes", 2000);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn deleting_another_claim_file_is_a_change_and_no_work_for_a_tick() {
    let other = ".claim/other.json";
    let w = World::with(&[(other, "{}"), ("CHECKLIST.md", "- [ ] a\n")], &[]);
    w.work.commit(&[(other, GONE)]);
    w.expect("REJECTED", &["CLAIM_MISSING", other]);
    w.work
        .claim_listing("T1", &[other], &[("CHECKLIST.md", "- [x] a\n")]);
    w.expect("REJECTED", &["TICK_WITHOUT_WORK"]);
    w.work
        .claim_listing("T1", &[other], &[("CHECKLIST.md", "- [ ] a\n")]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_merge_cannot_write_a_file_out_of_the_lines_of_two_claims() {
    let w = limited();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/topic"], "ACCEPTED", &[]);
    let theirs = w.work.read(CLAIM);
    w.work.start_over();
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.expect("ACCEPTED", &[]);
    let both = format!("{}\n{theirs}\n", w.work.read(CLAIM));
    w.work.run("git", &["merge", "origin/topic"]).exits(1);
    w.work.commit(&[(CLAIM, &both.repeat(20))]);
    w.expect("REJECTED", &["CLAIM_STALE"])
        .lacks("not in that place");
    w.work.write(&[(CLAIM, &both)]);
    w.work.git(&["commit", "-a", "--amend", "--no-edit"]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn an_accepted_large_file_may_move_but_not_multiply() {
    let w = limited();
    w.land(&[("model", &numbered(500, "\n"))]);
    for (script, path) in [
        ("cp model copy", "copy"),
        ("cp model a; mv model b", "b"),
        ("echo >> model; mv model a", "a"),
        ("mv model CHECKLIST.md", "CHECKLIST.md"),
    ] {
        w.work.sh(script);
        w.work.commit(&[]);
        w.expect("REJECTED", &[&format!("FILE_TOO_LARGE {path}")]);
        w.work.start_over();
    }
    w.work.sh("mv model src/model; chmod +x src/model");
    w.work.claim_listing("T1", &["model", "src/model"], &[]);
    w.expect("ACCEPTED", &[]);
    w.work.sh("chmod -x src/model");
    w.work.claim_listing("T2", &["src/model"], &[]);
    w.expect("ACCEPTED", &[]);
}
