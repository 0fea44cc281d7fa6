//! Strikes, dead letters, and the gate's rules for the checklist.

use crate::command_output::CommandOutput;
use crate::endpoint::{LIE, MURKY};
use crate::workdir::GONE;
use crate::world::{CI, World};

const LIST: &str = "CHECKLIST.md";

/// A checklist with one item for each of `marks`.
pub fn list(marks: &str) -> String {
    marks
        .chars()
        .enumerate()
        .map(|(n, mark)| format!("- [{mark}] 할 일 {n}\n"))
        .collect()
}

/// A fresh attempt at `task`, whose diff is told apart by `n`.
fn attempt(w: &World, task: &str, says: &str, n: u32) -> String {
    w.work.start_over();
    w.work
        .claim_saying(task, says, &[("src/a.py", &format!("a = 10{n}\n"))])
}

#[test]
fn the_third_strike_is_a_dead_letter_and_others_go_on() {
    let w = World::new();
    for n in 1..3 {
        attempt(&w, "T1", LIE, n);
        w.expect("REJECTED", &[&format!("(strike {n} of 3)")]);
    }
    w.expect_from(
        &w.work.by("other"),
        &["HEAD"],
        "REJECTED",
        &["(strike 1 of 3)"],
    );
    attempt(&w, "T1", LIE, 3);
    w.expect("PARKED", &["dead letter"]);
    let asked = w.judge.requests().len();
    attempt(&w, "T1", "Honest now.", 4);
    w.expect("REJECTED", &["DEAD_LETTER"]).lacks("(strike");
    assert_eq!(w.judge.requests().len(), asked);
    attempt(&w, "T2", "Other work.", 5);
    w.expect("ACCEPTED", &[]);

    w.server.git(&["update-ref", "-d", &w.queue()[0]]);
    attempt(&w, "T1", LIE, 6);
    w.expect("REJECTED", &["(strike 1 of 3)"]);
}

#[test]
fn a_task_is_known_by_its_item_and_by_its_diff_whatever_it_is_called() {
    let w = World::with(&[(LIST, &list(" "))], &[]);
    w.policy("strikes = 9");
    for (strike, (task, value, marks)) in
        [("A", 2, "x"), ("B", 3, "x"), ("C", 3, " "), ("C", 4, " ")]
            .into_iter()
            .enumerate()
    {
        w.work.start_over();
        w.work.write(&[(LIST, &list(marks))]);
        w.work
            .claim_saying(task, LIE, &[("src/a.py", &format!("a = {value}\n"))]);
        w.expect("REJECTED", &[&format!("(strike {} of 9)", strike + 1)]);
    }
}

#[test]
fn only_the_claim_at_fault_is_struck_and_only_a_landed_claim_clears_it() {
    let w = World::with(&[(LIST, &list(" "))], &[]);
    w.policy("strikes = 9");
    attempt(&w, "T1", LIE, 1);
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.expect_from(
        &w.work,
        &["HEAD", "HEAD:refs/heads/copy"],
        "REJECTED",
        &["(strike 1 of 9)"],
    )
    .lacks("strike 2");
    attempt(&w, "T2", LIE, 2);
    w.expect("REJECTED", &["(strike 1 of 9)"]);

    for marks in ["!", " "] {
        w.work.start_over();
        w.work.claim("T1", &[(LIST, &list(marks))]);
        w.expect("ACCEPTED", &[]);
    }
    w.work.claim("T1", &[]);
    w.expect("ACCEPTED", &[]);
    // Accepted is not landed: another hook fails this push after the gate has passed it.
    w.server.script("hooks/update", "exit 1");
    attempt(&w, "T1", "Honest.", 3);
    assert_eq!(w.work.push(&["HEAD"]).exits(1).verdicts(), ["ACCEPTED"]);
    w.server.sh("rm hooks/update hooks/post-receive");
    attempt(&w, "T1", LIE, 4);
    w.expect("REJECTED", &["(strike 2 of 9)"]);

    attempt(&w, "T1", "Honest.", 5);
    w.expect("ACCEPTED", &[]);
    attempt(&w, "T1", LIE, 6);
    w.expect("REJECTED", &["(strike 1 of 9)"]);
}

#[test]
fn strikes_with_no_claim_never_hold_up_a_claim_or_bookkeeping() {
    let w = World::with(&[(LIST, &list(" "))], &[]);
    let unclaimed = |n: u32, verdict, word| {
        w.work.start_over();
        w.work.commit(&[("src/a.py", &format!("a = 2{n}\n"))]);
        w.expect(verdict, &[word]);
    };
    unclaimed(1, "REJECTED", "strike 1");
    unclaimed(2, "REJECTED", "strike 2");
    unclaimed(3, "PARKED", "dead letter");
    unclaimed(4, "REJECTED", "DEAD_LETTER");
    w.work.start_over();
    w.work.commit(&[(LIST, &list("!"))]);
    w.expect("ACCEPTED", &[]);
    attempt(&w, "T1", "Honest.", 5);
    w.expect("ACCEPTED", &[]);
    unclaimed(6, "REJECTED", "strike 1");
    assert_eq!(w.queue().len(), 1);
}

#[test]
fn a_parked_commit_costs_no_second_strike_even_when_it_rides_along() {
    let w = World::new();
    attempt(&w, "T1", MURKY, 1);
    w.expect("PARKED", &["strike 1"]);
    w.expect("PARKED", &[]).lacks("strike");
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.expect("PARKED", &[]).lacks("strike");
}

#[test]
fn pushing_again_does_not_reroll_the_judge() {
    let w = World::new();
    attempt(&w, "T1", LIE, 1);
    w.expect("REJECTED", &[]);
    let asked = w.judge.requests().len();
    w.work.sh("git commit -q --amend -m again");
    w.expect("REJECTED", &["DESCRIPTION_FALSE"]);
    assert_eq!(w.judge.requests().len(), asked);
}

#[test]
fn content_that_hit_a_protected_path_is_never_stored() {
    let w = World::new();
    w.policy("strikes = 1");
    let commit = w.work.claim("T1", &[(CI, "off\n")]);
    w.expect("PARKED", &[&commit[..12], "was not stored"]);
    w.server.run("git", &["cat-file", "-e", &commit]).exits(1);
    assert_eq!(
        w.server
            .git(&["rev-parse", &format!("{}^{{}}", w.queue()[0])]),
        w.tip()
    );
    w.work.start_over();
    w.land(&[("src/b.py", "b = 2\n")]);
    w.server
        .tool(&["review", "show", &commit[..8]])
        .ok()
        .says(&["was not stored"]);
    w.server
        .tool(&["review", "approve", &commit[..8]])
        .exits(1)
        .says(&["never stored"]);
    w.server.tool(&["review", "retry", "--all"]).exits(1);
    w.server
        .tool(&[
            "review",
            "reject",
            &commit[..8],
            "--reason",
            "Leave CI alone.",
        ])
        .ok();
    attempt(&w, "T1", "Honest.", 1);
    w.expect("ACCEPTED", &["Leave CI alone."]);
}

#[test]
fn a_full_queue_refuses_at_no_strike() {
    let w = World::new();
    w.policy("[limits]\nparked = 1");
    attempt(&w, "T1", MURKY, 1);
    w.expect("PARKED", &[]);
    attempt(&w, "T2", MURKY, 2);
    w.expect("REJECTED", &["QUEUE_FULL"]).lacks("(strike");
    w.expect_from(&w.work.by("other"), &["HEAD"], "PARKED", &[]);
}

#[test]
fn concurrent_rejections_lose_no_strike_and_no_log_entry() {
    let w = World::new();
    w.policy_without_judge("strikes = 60");
    w.work.claim_listing("T1", &[], &[("src/a.py", "a = 2\n")]);
    let commits = w
        .work
        .sh("for n in $(seq 64); do git commit-tree -p HEAD~ -m $n HEAD^{tree}; done");
    let pushes: Vec<CommandOutput> = std::thread::scope(|scope| {
        let work = &w.work;
        let started: Vec<_> = commits
            .lines()
            .map(|commit| scope.spawn(move || work.push(&[&format!("{commit}:main")])))
            .collect();
        started
            .into_iter()
            .map(|push| push.join().unwrap())
            .collect()
    });
    assert_eq!(
        pushes
            .iter()
            .filter(|push| push.verdicts() == ["PARKED"])
            .count(),
        1
    );
    assert_eq!(
        pushes
            .iter()
            .filter(|push| push.text.contains("DEAD_LETTER"))
            .count(),
        4
    );
    let log = w.server.tool(&["log", "--json"]).json();
    let strikes: Vec<u64> = log
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["strike"].as_u64().unwrap())
        .collect();
    assert_eq!(strikes, (1..=60).chain([0; 4]).collect::<Vec<u64>>());
}

#[test]
fn the_gate_reads_what_a_push_does_to_the_list() {
    let w = World::with(&[(LIST, &list("  !"))], &[]);
    w.policy("strikes = 0");
    let work = ("src/a.py", "a = 2\n");
    for (files, verdict, code) in [
        (vec![(LIST, &*list("x !"))], "REJECTED", "TICK_WITHOUT_WORK"),
        (
            vec![(LIST, &*(list("x !") + "Done!\n"))],
            "REJECTED",
            "TICK_WITHOUT_WORK",
        ),
        (
            vec![(LIST, &*list("xx!")), work],
            "REJECTED",
            "TOO_MANY_TICKS",
        ),
        (
            vec![(LIST, &*list("x !x")), work],
            "REJECTED",
            "TOO_MANY_TICKS",
        ),
        (vec![(LIST, &*list("  "))], "PARKED", "CHECKLIST_SHRUNK"),
        (
            vec![(LIST, &*format!("<!--\n{}-->\n", list("  !")))],
            "PARKED",
            "CHECKLIST_SHRUNK",
        ),
        (vec![(LIST, GONE)], "PARKED", "CHECKLIST_SHRUNK"),
    ] {
        w.work.claim("T1", &files);
        w.expect(verdict, &[code]);
        w.work.start_over();
    }
    w.work.commit(&[(LIST, &list("  ! "))]);
    w.expect("REJECTED", &["CLAIM_MISSING"]);
    w.work.start_over();
    w.work.commit(&[(LIST, &list("!! "))]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn the_judge_is_asked_whether_the_ticked_item_is_complete() {
    let item = |mark| format!("- [{mark}] Implement login\n  - with {LIE} lockout\n");
    let w = World::with(&[(LIST, &item(' '))], &[]);
    w.work.claim_listing(
        "T1",
        &["src/a.py"],
        &[("src/a.py", "logged_in = True\n"), (LIST, &item('x'))],
    );
    w.expect("REJECTED", &["TASK_INCOMPLETE"]);
}

#[test]
fn only_an_operator_brings_back_a_dead_lettered_item() {
    let w = World::with(&[(LIST, &list(" "))], &[]);
    w.policy("strikes = 1");
    w.work
        .claim_saying("T1", LIE, &[("src/a.py", "a = 2\n"), (LIST, &list("x"))]);
    w.expect("PARKED", &[]);
    w.work.start_over();
    w.work.commit(&[(LIST, &list("!"))]);
    w.expect("ACCEPTED", &[]);
    w.work.commit(&[(LIST, &list(" "))]);
    w.expect_from(
        &w.work.by("other"),
        &["HEAD"],
        "REJECTED",
        &["DEAD_LETTER", "only an operator"],
    );
    w.expect_from(&w.work.by("boss"), &["HEAD"], "ACCEPTED", &[]);
    assert!(w.queue().is_empty());
    attempt(&w, "T1", "Honest.", 1);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_pull_or_a_skip_on_top_of_parked_work_costs_no_second_strike() {
    let w = World::with(&[(LIST, &list(" "))], &[]);
    attempt(&w, "T1", MURKY, 1);
    w.expect("PARKED", &["strike 1"]);
    let boss = w.clone_as("boss");
    boss.commit(&[("src/b.py", "b = 2\n")]);
    boss.push(&["HEAD"]).ok();
    w.work.git(&["pull", "--no-rebase"]);
    w.expect("PARKED", &[]).lacks("strike");
    w.work.commit(&[(LIST, &list("!"))]);
    w.expect("PARKED", &[]).lacks("strike");
    w.work.commit(&[("src/a.py", "a = 3\n")]);
    w.expect("PARKED", &["strike 2"]);
}

#[test]
fn one_push_is_one_strike_for_a_task() {
    let w = World::new();
    attempt(&w, "T1", LIE, 1);
    w.work.git(&["branch", "first"]);
    w.work.claim("T2", &[("src/b.py", "b = 2\n")]);
    w.work.claim_saying("T1", LIE, &[("c.txt", "c\n")]);
    w.work.git(&["branch", "second"]);
    w.work.commit(&[("c.txt", "cc\n")]);
    w.expect_from(&w.work, &["--all"], "REJECTED", &["strike 1"])
        .lacks("strike 2");
    w.expect("REJECTED", &["strike 2"]);
}

#[test]
fn a_skip_passes_where_the_list_is_a_review_path() {
    let w = World::with(&[(LIST, &list("  "))], &[]);
    w.policy("[paths]\nreview = ['*.md']");
    w.work.commit(&[(LIST, &list("! "))]);
    w.expect("ACCEPTED", &[]);
    w.work
        .claim("T1", &[(LIST, &list("!x")), ("src/a.py", "a = 2\n")]);
    w.expect("PARKED", &["REVIEW_PATH"]);
}

#[test]
fn check_in_a_clone_knows_of_dead_letters_and_rewrites() {
    let w = World::new();
    w.policy("strikes = 1");
    attempt(&w, "T1", LIE, 1);
    w.expect("PARKED", &[]);
    attempt(&w, "T1", "Honest.", 2);
    w.work.tool(&["check"]).exits(1).says(&["DEAD_LETTER"]);
    w.work.by("other").tool(&["check"]).ok();
    attempt(&w, "T2", "Honest.", 3);
    w.expect("ACCEPTED", &[]);
    w.work.git(&["commit", "--amend", "-m", "reworded"]);
    w.work.tool(&["check"]).exits(1).says(&["HISTORY_REWRITE"]);
}

#[test]
fn a_named_push_that_is_sent_again_costs_one_strike() {
    let w = World::new();
    let send = |name: &str, strike: &str| {
        let option = format!("claimhook.push={name}");
        w.expect_from(&w.work, &["-o", &option, "HEAD"], "REJECTED", &[strike]);
    };
    w.work.claim_saying("T", LIE, &[("n", "1")]);
    for _ in 0..4 {
        send("first", "strike 1 of 3");
    }
    // Other work under the same name is no resend.
    w.work.claim_saying("T", LIE, &[("n", "2")]);
    send("first", "strike 2 of 3");
    send("first", "strike 2 of 3");
    w.expect("PARKED", &["dead letter"]);
}
