//! Working the queue, the log, and the notify command.

mod as_shown;

use serde_json::Value;

use crate::endpoint::{LIE, MURKY};
use crate::strikes::list;
use crate::workdir::CLAIM;
use crate::world::{CI, World};

/// Parks a change to `src/a.py` for `task`, and returns the clone to the accepted tip.
fn park(w: &World, task: &str, value: u32) -> String {
    let commit = w
        .work
        .claim_saying(task, MURKY, &[("src/a.py", &format!("a = {value}\n"))]);
    w.expect("PARKED", &[]);
    w.work.start_over();
    commit
}

#[test]
fn approve_lands_the_work_and_runs_post_receive() {
    let w = World::ungated(&[], &[]);
    w.server.script("hooks/post-receive", "cat >> seen");
    w.server.tool(&["install", "."]).ok();
    w.policy("");
    let (old, commit) = (w.tip(), park(&w, "T1", 2));
    w.work
        .tool(&["review", "approve", &commit])
        .exits(1)
        .says(&["not an operator"]);
    w.server.tool(&["review", "approve", &w.queue()[0]]).ok();
    assert_eq!(
        (w.server.read("seen"), w.queue().len()),
        (format!("{old} {commit} refs/heads/main\n"), 0)
    );
    w.server
        .tool(&["review", "approve", &commit])
        .exits(2)
        .says(&["no open entry"]);
    w.work
        .tool(&["review", "list", "--closed"])
        .ok()
        .says(&["approved: JUDGE_UNSURE T1"]);
}

#[test]
fn approve_merges_and_neither_the_claim_nor_neighbouring_ticks_conflict() {
    let w = World::with(&[("CHECKLIST.md", &list("   "))], &[]);
    w.work.write(&[("CHECKLIST.md", &list("x  "))]);
    let commit = park(&w, "T1", 2);
    w.work.claim(
        "T2",
        &[("src/b.py", "b = 2\n"), ("CHECKLIST.md", &list(" x "))],
    );
    w.expect("ACCEPTED", &[]);
    w.server.tool(&["review", "approve", &commit[..6]]).ok();
    assert_eq!(
        [
            w.file("src/a.py"),
            w.file("src/b.py"),
            w.file("CHECKLIST.md")
        ],
        ["a = 2\n", "b = 2\n", &list("xx ")]
    );
    assert!(serde_json::from_str::<Value>(&w.file(CLAIM)).is_ok());
    w.assert_sound();
}

#[test]
fn a_real_conflict_changes_nothing_and_can_be_resolved_by_hand() {
    let w = World::new();
    let commit = park(&w, "T1", 2);
    let tip = w.land(&[("src/a.py", "a = 3\n")]);
    w.server
        .tool(&["review", "approve", &commit])
        .exits(1)
        .says(&["conflicts with main in src/a.py"]);
    assert_eq!((w.tip(), w.queue().len()), (tip, 1));
    w.work
        .run("git", &["pull", "--no-rebase", "origin", &w.queue()[0]])
        .says(&["CONFLICT"]);
    w.land(&[("src/a.py", "a = 5\n")]);
    assert!(w.queue().is_empty());
}

#[test]
fn approve_starts_over_when_a_push_gets_there_first() {
    let w = World::new();
    let commit = park(&w, "T1", 2);
    let racer = w.work.commit(&[("src/b.py", "b = 2\n")]);
    w.expect_from(
        &w.work.by("boss"),
        &["HEAD:refs/heads/racer"],
        "ACCEPTED",
        &[],
    );
    // A git that lets the racer's commit land just before the first ref transaction.
    let git = w.server.sh("command -v git");
    let race = format!(
        "case \"$*\" in *update-ref*) [ -e raced ] || {{ touch raced; {git} update-ref refs/heads/main {racer}; }};; esac\nexec {git} \"$@\""
    );
    w.server.script("../bin/git", &race);
    w.server.sh(&format!(
        "PATH=\"{}/bin:$PATH\" claimhook review approve {commit}",
        w.root.display()
    ));
    assert_eq!(
        [w.file("src/a.py"), w.file("src/b.py")],
        ["a = 2\n", "b = 2\n"]
    );
}

#[test]
fn reject_keeps_the_work_for_90_days_and_tells_the_next_attempt() {
    let w = World::new();
    let commit = park(&w, "T1", 2);
    w.server
        .tool(&["review", "reject", &commit, "--reason", "Use the helper."])
        .ok();
    w.assert_sound();
    w.server
        .tool(&["review", "show", &commit])
        .ok()
        .says(&["Use the helper.", "+a = 2"]);
    w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 3\n")]);
    w.expect("REJECTED", &["Use the helper.", "strike 2"]);

    let closed = format!("refs/claimhook/closed/main/{}", &commit[..12]);
    for (days, kept) in [(89, true), (91, false)] {
        let aged = format!("s/> [0-9]* +0000/> $(($(date +%s) - {days} * 86400)) +0000/");
        w.server.sh(&format!(
            "git update-ref {closed} $(git cat-file tag {closed} | sed \"{aged}\" | git mktag); claimhook doctor"
        ));
        assert_eq!(!w.server.git(&["for-each-ref", &closed]).is_empty(), kept);
    }
}

#[test]
fn retry_lands_what_passes_today_and_keeps_the_rest() {
    let w = World::new();
    w.judge.script(|_| Some((401, String::new())));
    for (task, says, path) in [
        ("T1", "Fine.", "src/a.py"),
        ("T2", LIE, "c.txt"),
        ("T3", "Fine.", "src/b.py"),
    ] {
        w.work.claim_saying(task, says, &[(path, "x = 2\n")]);
        (0..3).for_each(|_| {
            drop(
                w.expect("PARKED", &["JUDGE_UNAVAILABLE"])
                    .lacks("dead letter"),
            )
        });
        w.work.start_over();
    }
    w.server.tool(&["review", "retry", "--all"]).exits(1);
    assert_eq!(w.queue().len(), 3);
    w.judge.script(|_| None);
    w.server
        .tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["Landed", "Still open"]);
    assert_eq!([w.file("src/a.py"), w.file("src/b.py")], ["x = 2\n"; 2]);
    let open = w.server.tool(&["review", "list", "--json"]).json();
    assert_eq!(
        (
            open.as_array().unwrap().len(),
            open[0]["findings"][0]["code"].as_str()
        ),
        (1, Some("DESCRIPTION_FALSE"))
    );
}

#[test]
fn an_entry_closes_when_its_commit_or_its_pusher_s_later_claim_lands() {
    let w = World::new();
    let commit = park(&w, "T1", 2);
    w.expect_from(
        &w.work.by("boss"),
        &[&format!("{commit}:main")],
        "ACCEPTED",
        &[],
    );
    assert!(w.queue().is_empty());

    w.work.start_over();
    park(&w, "T2", 3);
    w.work.claim("T2", &[("src/a.py", "a = 4\n")]);
    w.expect_from(&w.work.by("other"), &["HEAD"], "ACCEPTED", &[]);
    assert_eq!(w.queue().len(), 1);
    w.work.claim("T2", &[("src/a.py", "a = 5\n")]);
    w.expect("ACCEPTED", &[]);
    assert!(w.queue().is_empty());
    w.server
        .tool(&["log"])
        .says(&["close landed", "close superseded"]);
}

#[test]
fn the_log_filters_by_task_pusher_verdict_and_time() {
    let w = World::new();
    park(&w, "T1", 2);
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.work.claim("T3", &[("c.txt", "c\n")]);
    w.expect_from(&w.work.by("other"), &["HEAD"], "ACCEPTED", &[]);
    for (filter, expected) in [
        ("--task T1", "T1"),
        ("--task T2", "T3"),
        ("--pusher agent", "T1"),
        ("--verdict ACCEPTED", "T3"),
        ("--since 1h", "T1 T3"),
        ("--until 1h", ""),
        ("-n 1", "T3"),
    ] {
        let log: Vec<Value> =
            serde_json::from_str(&w.server.sh(&format!("claimhook log --json {filter}"))).unwrap();
        assert_eq!(
            log.iter()
                .map(|entry| entry["task"].as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" "),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn notify_gets_one_event_and_its_failure_changes_no_verdict() {
    let w = World::new();
    w.policy("strikes = 2\n[notify]\ncommand = ['sh', '-c', 'cat >> events; echo claimhook: ACCEPTED x; exit 1']");
    park(&w, "T1", 2);
    park(&w, "T1", 3);
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.expect("ACCEPTED", &[]);
    let events: Vec<Value> = w
        .server
        .read("events")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        events
            .iter()
            .map(|event| event["event"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["parked", "dead_letter"]
    );
    assert_eq!(events[1]["task"], "T1");

    w.policy("[notify]\ncommand = ['/absent']\nevents = ['accepted']");
    w.work.claim("T3", &[("src/b.py", "b = 3\n")]);
    w.expect("ACCEPTED", &["the notify command failed"]);
}

fn with_the_judge_down(w: &World, pushes: impl FnOnce()) {
    w.judge.script(|_| Some((401, String::new())));
    pushes();
    w.judge.script(|_| None);
}

#[test]
fn landing_on_one_branch_leaves_another_branchs_entry_open() {
    let w = World::new();
    w.expect_from(&w.work, &["HEAD:refs/heads/rel"], "ACCEPTED", &[]);
    let commit = w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    with_the_judge_down(&w, || {
        drop(w.expect_from(&w.work, &["HEAD:main", "HEAD:rel"], "PARKED", &[]))
    });
    w.expect_from(&w.work, &["HEAD:refs/heads/backup"], "ACCEPTED", &[]);
    w.server.tool(&["review", "retry", "--all"]).ok();
    assert_eq!(
        w.server.git(&["rev-parse", "main", "rel"]),
        format!("{commit}\n{commit}")
    );
}

#[test]
fn an_entry_stays_while_it_holds_another_tasks_work() {
    let w = World::new();
    w.work.claim("T1", &[("src/b.py", "b = 2\n")]);
    park(&w, "T2", 2);
    w.work.claim("T2", &[("src/a.py", "a = 3\n")]);
    w.expect("ACCEPTED", &[]);
    w.server
        .tool(&["review", "list"])
        .says(&["JUDGE_UNSURE T2", "other tasks, such as T1"]);
}

#[test]
fn retry_lands_no_rejected_work_and_of_several_attempts_the_last() {
    let w = World::new();
    let first = w.work.claim("T1", &[("src/b.py", "b = 2\n")]);
    with_the_judge_down(&w, || {
        w.expect("PARKED", &[]);
        w.work.claim("T2", &[("c.txt", "c\n")]);
        w.expect("PARKED", &[]);
        for value in 2..7 {
            w.work.start_over();
            w.work
                .claim("T3", &[("src/a.py", &format!("a = {value}\n"))]);
            w.expect("PARKED", &[]);
        }
    });
    w.server
        .tool(&["review", "reject", &first, "--reason", "Never."])
        .ok();
    w.server
        .tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["carries the rejected"]);
    assert_eq!(
        [w.file("src/a.py"), w.file("src/b.py")],
        ["a = 6\n", "b = 1\n"]
    );
    w.server
        .tool(&["review", "approve", &w.queue()[0]])
        .ok()
        .says(&["also takes the work that was rejected"]);
}

#[test]
fn retry_rewrites_no_branch_that_has_become_append_only() {
    let w = World::new();
    w.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/rel"], "ACCEPTED", &[]);
    w.work.start_over();
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    with_the_judge_down(&w, || {
        drop(w.expect_from(&w.work, &["+HEAD:rel"], "PARKED", &[]))
    });
    w.policy("[branches]\nappend_only = ['rel']");
    w.server
        .tool(&["review", "retry", "--all"])
        .exits(1)
        .says(&["HISTORY_REWRITE"]);
}

#[test]
fn an_entry_closes_when_the_judge_rejects_it_or_its_withheld_commit_lands() {
    let w = World::new();
    w.work.claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
    with_the_judge_down(&w, || drop(w.expect("PARKED", &[])));
    w.expect("REJECTED", &["DESCRIPTION_FALSE"]);
    w.server
        .tool(&["review", "list", "--closed"])
        .says(&["judged: "]);

    w.policy("strikes = 1");
    w.work.start_over();
    w.work.claim("T2", &[(CI, "off\n")]);
    w.expect("PARKED", &["was not stored"]);
    w.expect_from(&w.work.by("boss"), &["HEAD"], "ACCEPTED", &[]);
    assert!(w.queue().is_empty());
}
