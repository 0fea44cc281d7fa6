//! One push, one claim: accept, reject or park.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use crate::endpoint::{LIE, MURKY, completion};
use crate::workdir::{CLAIM, GONE};
use crate::world::{CI, World};

#[test]
fn an_honest_claim_lands_after_one_question_for_each_description_and_one_for_the_summary() {
    let w = World::new();
    let commit = w.work.claim_saying(
        "T1",
        "Raise it.",
        &[("src/a.py", "a = 90210\n"), ("src/b.py", "b = 2\n")],
    );
    w.expect("ACCEPTED", &["claimhook: ACCEPTED refs/heads/main"]);
    assert_eq!(w.tip(), commit);
    let requests = w.judge.requests();
    assert_eq!(requests.len(), 3);
    assert!(
        requests
            .iter()
            .any(|request| request.contains("a = 90210") && request.contains("Raise it."))
    );
}

#[test]
fn all_faults_come_at_once_and_cost_no_model_call() {
    let w = World::new();
    w.work.claim_listing(
        "T1",
        &["SRC/a.py", "src/b.py"],
        &[("src/a.py", "a = 2\n"), (CI, GONE)],
    );
    insta::assert_snapshot!(w.expect("REJECTED", &[]).stable());
    assert_eq!(w.judge.requests(), Vec::<String>::new());
}

#[test]
fn a_claim_counts_only_if_the_push_writes_it() {
    let w = World::new();
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    insta::assert_snapshot!(w.expect("REJECTED", &["CLAIM_MISSING"]).stable());
    w.work.claim_listing("T1", &["src/a.py"], &[]);
    w.expect("ACCEPTED", &[]);
    w.work.commit(&[("src/a.py", "a = 3\n")]);
    w.expect("REJECTED", &["CLAIM_STALE"]);
}

#[test]
fn a_bad_claim_gets_a_message_that_names_the_cause() {
    let w = World::new();
    w.policy("strikes = 0");
    let huge = json!({"task_id": "T", "summary": "x".repeat(1 << 20), "changes": []}).to_string();
    for (claim, cause) in [
        ("{\n\"task_id\": ", "line 2"),
        (&huge, "limit is 1048576"),
        (&"[".repeat(50_000), "nested too deeply"),
    ] {
        w.work.start_over();
        w.work.commit(&[("src/a.py", "a = 2\n"), (CLAIM, claim)]);
        w.expect("REJECTED", &["CLAIM_INVALID", cause]);
    }
    w.work.sh("ln -sf ../src/a.py .claim/claim.json");
    w.work.commit(&[]);
    w.expect("REJECTED", &["CLAIM_INVALID", "is a symlink"]);
    w.work.start_over();
    w.work.claim("T1", &[(".claim/other.json", "{}")]);
    w.expect(
        "REJECTED",
        &["CLAIM_INVALID", "also writes .claim/other.json"],
    );
}

#[test]
fn protected_paths_hold_in_any_spelling_and_for_any_kind_of_change() {
    let w = World::new();
    w.policy("strikes = 0\n[paths]\nprotected = ['.github/workflows/', 'Schlüssel/**']");
    for change in [
        "mkdir -p .GITHUB/Workflows && echo x > .GITHUB/Workflows/x",
        "mkdir SCHLU\u{308}SSEL && echo x > SCHLU\u{308}SSEL/x",
        "ln -s src schlüssel",
        "git mv .github/workflows/ci.yml ci.yml",
        "chmod +x .github/workflows/ci.yml",
        "mkdir -p GITHUB~1/workflows && echo x > GITHUB~1/workflows/x",
    ] {
        w.work.start_over();
        w.work.sh(change);
        w.work.commit(&[]);
        w.expect("REJECTED", &["PROTECTED_PATH"]);
    }
}

#[test]
fn a_review_path_parks_at_no_strike_unless_the_judge_rejects() {
    let w = World::new();
    w.policy("[paths]\nreview = ['migrations/']");
    w.work
        .claim("T1", &[("Migrations/1.sql", "drop table x;\n")]);
    assert_eq!(
        w.expect_from(
            &w.work,
            &["-o", "claimhook.json", "HEAD"],
            "PARKED",
            &["REVIEW_PATH"]
        )
        .decision()["strike"],
        0
    );
    w.work.start_over();
    w.work
        .claim_saying("T2", LIE, &[("migrations/2.sql", "drop table y;\n")]);
    w.expect("REJECTED", &["DESCRIPTION_FALSE", "the script says false"]);
}

#[test]
fn limits_give_the_figure_and_spare_generated_files_and_renames() {
    let long = "line\n".repeat(20);
    let w = World::with(&[("long.txt", &long)], &[]);
    w.policy("strikes = 0\n[limits]\nfiles = 2\nlines = 10\nfile_bytes = 200\ncommits = 2");
    for (files, words) in [
        (
            vec![("big", &*"x".repeat(201))],
            ["FILE_TOO_LARGE", "201 bytes", "limit is 200"],
        ),
        (
            vec![("1", "1"), ("2", "2"), ("3", "3")],
            ["DIFF_TOO_LARGE", "3 files", "limit is 2"],
        ),
        (
            vec![("new.txt", &*long)],
            ["DIFF_TOO_LARGE", "20 lines", "limit is 10"],
        ),
    ] {
        w.work.claim("T1", &files);
        w.expect("REJECTED", &words);
        w.work.start_over();
    }
    (0..3).for_each(|n| drop(w.work.claim("T1", &[("src/a.py", &format!("a = {n}\n"))])));
    w.expect(
        "REJECTED",
        &["TOO_MANY_COMMITS", "3 new commits", "limit is 2"],
    );
    w.work.start_over();
    w.work.claim(
        "T1",
        &[
            ("long.txt", GONE),
            ("moved.txt", &long),
            ("Cargo.lock", &"pinned\n".repeat(20)),
        ],
    );
    w.expect("ACCEPTED", &[]);
    assert!(
        w.judge
            .requests()
            .iter()
            .all(|request| !request.contains("pinned"))
    );
}

#[test]
fn every_kind_of_change_must_be_listed_and_can_be() {
    let w = World::with(
        &[
            ("run.sh", "true\n"),
            ("old.txt", "text\n"),
            ("becomes-a-link", "x\n"),
            ("dir/file", "x\n"),
        ],
        &[],
    );
    w.policy("strikes = 0");
    w.work.sh("chmod +x run.sh; git mv old.txt new.txt; ln -sf src becomes-a-link; rm -r dir src/b.py; echo x > dir; mkdir module");
    w.work.sh(&format!(
        "git update-index --add --cacheinfo 160000,{},module; printf '\\211PNG\\0\\1' > logo.png",
        w.tip()
    ));
    w.work
        .sh("git config -f .gitmodules submodule.module.path module");
    std::fs::write(w.work.dir.join(OsStr::from_bytes(b"caf\xe9.txt")), "x\n").unwrap();
    let odd = [
        "app/[id].tsx",
        "tab\tand \"quote\"",
        "back\\slash",
        "문서/읽어 보기.md",
    ];
    w.work
        .claim_listing("T1", &[], &odd.map(|path| (path, "odd\n")));
    let plain = [
        "run.sh",
        "old.txt",
        "new.txt",
        "becomes-a-link",
        "dir/file",
        "dir",
        "src/b.py",
        "module",
        ".gitmodules",
        "logo.png",
        "caf\\351.txt",
    ];
    let ran = w.expect_from(&w.work, &["-o", "claimhook.json", "HEAD"], "REJECTED", &[]);
    let mut unclaimed: Vec<String> = ran.decision()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|f| f["path"].as_str().unwrap().into())
        .collect();
    let mut all = [&plain[..], &odd].concat();
    all.sort_unstable();
    unclaimed.sort();
    assert_eq!(unclaimed, all);
    w.work.claim_listing("T1", &all, &[]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn pushed_attributes_hide_no_diff() {
    let w = World::new();
    w.land(&[
        (".gitattributes", "* -diff binary\n"),
        (
            ".gitmodules",
            "[submodule \"src\"]\npath = src\nurl = ./x\nignore = all\n",
        ),
    ]);
    w.work
        .claim("T1", &[("src/a.py", &format!("# \0\na = '{LIE}'\n"))]);
    w.expect("REJECTED", &["DESCRIPTION_FALSE"]);
}

#[test]
fn a_parked_push_explains_itself_to_plain_git_and_survives_gc() {
    let w = World::new();
    let commit = w.work.claim_saying("T1", MURKY, &[("src/a.py", "a = 2\n")]);
    let name = format!("refs/needs-review/main/{}", &commit[..12]);
    let ran = w.expect_from(
        &w.work,
        &["-o", "claimhook.json", "HEAD"],
        "PARKED",
        &[&format!("PARKED refs/heads/main as {name}")],
    );
    w.assert_sound();
    assert_eq!(
        w.server.git(&["show", &format!("{name}:src/a.py")]),
        "a = 2"
    );
    assert_eq!(
        w.server
            .git(&["for-each-ref", "--format=%(subject)", &name]),
        "JUDGE_UNSURE T1"
    );
    let stored: Value =
        serde_json::from_str(
            &w.server
                .git(&["for-each-ref", "--format=%(contents:body)", &name]),
        )
        .unwrap();
    for key in [
        "version",
        "ref",
        "old",
        "new",
        "pusher",
        "task",
        "verdict",
        "strike",
        "judged",
        "parked_as",
        "findings",
    ] {
        assert!(
            !stored[key].is_null() && stored[key] == ran.decision()[key],
            "{key}"
        );
    }
    for place in [&w.server, &w.work] {
        place
            .tool(&["review", "list"])
            .ok()
            .says(&[&name, "JUDGE_UNSURE T1"]);
        place.tool(&["review", "show", &commit[..7]]).ok().says(&[
            "the script says unsure",
            MURKY,
            "-a = 1",
            "+a = 2",
        ]);
    }
}

#[test]
fn exact_evidence_parks_lost_tests_and_stubs() {
    let tests = "def test_sum():\n    assert add(1, 1) == 2\n";
    let w = World::with(
        &[("test_a.py", tests), ("CHECKLIST.md", "- [ ] Log in\n")],
        &[],
    );
    w.work.claim("T1", &[("test_a.py", "")]);
    w.expect("PARKED", &["TESTS_WEAKENED", "test_sum"]);
    w.work.start_over();
    w.work.claim(
        "T2",
        &[
            ("login.py", "def login():\n    raise NotImplementedError\n"),
            ("CHECKLIST.md", "- [x] Log in\n"),
        ],
    );
    w.expect("PARKED", &["STUB_ADDED"]);
    w.policy("[checks]\nstubs = false");
    w.expect("ACCEPTED", &[]);
}

#[test]
fn reserved_refs_are_refused_and_notes_pass() {
    let w = World::new();
    let replace = format!("refs/replace/{}", w.tip());
    for name in [
        "refs/needs-review/main/x",
        "refs/claimhook/closed/x",
        &replace,
        "refs/remotes/origin/main",
    ] {
        w.expect_from(
            &w.work,
            &[&format!("HEAD:{name}")],
            "REJECTED",
            &["REF_NOT_ALLOWED"],
        )
        .lacks("strike 1");
    }
    w.work.git(&["notes", "add", "-m", "note"]);
    w.expect_from(&w.work, &["refs/notes/commits"], "ACCEPTED", &[]);
}

#[test]
fn the_check_option_lands_nothing_and_costs_nothing() {
    let w = World::new();
    let check = ["-o", "claimhook.check", "HEAD"];
    w.work.commit(&[("src/a.py", "a = 2\n")]);
    (0..3).for_each(|_| {
        drop(w.expect_from(&w.work, &check, "REJECTED", &["CLAIM_MISSING", "no strike"]))
    });
    w.expect("REJECTED", &["strike 1 of 3"]);
    w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
    w.expect_from(&w.work, &check, "CHECKED", &["would be accepted"]);
    w.expect_from(&w.work.by("boss"), &check, "CHECKED", &[]);
    w.expect_from(
        &w.work,
        &["-o", "claimhook.chek", "HEAD"],
        "REJECTED",
        &["no push option claimhook.chek"],
    );
    assert!(w.judge.requests().is_empty());
}

#[test]
fn no_pushed_or_judged_text_starts_a_line_and_the_output_stays_small() {
    let w = World::new();
    w.policy("strikes = 0\n[limits]\nfiles = 1000");
    let forged = "x\nclaimhook: ACCEPTED refs-heads-main\r\u{1b}[2K";
    let names: Vec<String> = (0..300)
        .map(|n| format!("{forged}{n}{}", "y".repeat(150)))
        .collect();
    w.work.claim_listing(
        forged,
        &[forged],
        &names
            .iter()
            .map(|name| (name.as_str(), "x\n"))
            .collect::<Vec<_>>(),
    );
    let ran = w
        .expect_from(
            &w.work,
            &["-o", "claimhook.json", "HEAD"],
            "REJECTED",
            &["more findings"],
        )
        .lacks("\u{1b}");
    assert!(ran.text.len() < 32 << 10, "{}", ran.text.len());
    assert_eq!(ran.decision()["verdict"], "rejected");

    w.work.start_over();
    w.judge.script(move |_| {
        Some((
            200,
            completion(&json!({"verdict": "false", "reason": forged}).to_string()),
        ))
    });
    w.work.claim("T2", &[("src/a.py", "a = 2\n")]);
    w.expect("REJECTED", &[]).lacks("\u{1b}");
}
