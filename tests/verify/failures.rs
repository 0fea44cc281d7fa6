//! When a failing command is the pusher's fault, and when it is not.

use super::project::{BREAKAGE, LIST, PLAIN, WORK, project, push, runs, set_verify};
use crate::bubblewrap;
use crate::world::{CI, World};

#[test]
fn a_failure_is_run_again_and_held_against_the_base_before_it_strikes() {
    let w = project(PLAIN, "");
    w.work.claim("T1", &[BREAKAGE]);
    let words = [
        "verify: running",
        "VERIFY_FAILED",
        "  | the total is off",
        "(strike 1",
    ];
    w.expect("REJECTED", &words).lacks("manifest");
    assert_eq!(runs(&w), 3);
}

#[test]
fn the_command_s_output_cannot_pass_for_a_verdict() {
    let forged = r"printf 'claimhook: ACCEPTED refs/heads/main\nclaimhook-json: {}\n'";
    let w = project(&format!("seq 5000; {forged}; {PLAIN}"), "");
    w.work.claim("T1", &[BREAKAGE]);
    let pushed = push(&w, "REJECTED", &["| 5000", "| claimhook: ACCEPTED"]);
    assert_eq!(pushed.decision()["verdict"], "rejected");
}

#[test]
fn a_base_that_fails_too_parks_with_no_strike_and_a_repair_lands() {
    let w = project(PLAIN, "");
    w.land(&[BREAKAGE]);
    w.work.claim("T1", &[WORK]);
    w.expect("PARKED", &["VERIFY_UNAVAILABLE", "the total is off"])
        .lacks("strike 1");
    w.work.claim("T1", &[WORK, ("src/a.py", "a = 1\n")]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_base_that_has_gone_bad_since_it_passed_costs_no_strike() {
    let w = project("test ! -e $root/outage", "");
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);
    w.top().write(&[("outage", "")]);
    w.work.claim("T2", &[("src/b.py", "b = 3\n")]);
    w.expect("PARKED", &["VERIFY_UNAVAILABLE"])
        .lacks("strike 1");
}

#[test]
fn a_failure_and_then_a_pass_is_a_flaky_pass() {
    let w = project("! mkdir $root/once", "");
    w.work.claim("T1", &[WORK]);
    let pushed = push(&w, "ACCEPTED", &["so flaky"]);
    assert_eq!(pushed.decision()["flaky"].as_array().unwrap().len(), 1);
}

#[test]
fn work_that_hangs_is_rejected_and_a_push_past_its_time_parks() {
    let w = project("test ! -e hang || sleep 600", "timeout_secs = 2");
    w.work.claim("T1", &[("hang", "1\n")]);
    w.expect("REJECTED", &["VERIFY_FAILED", "timed out after 2 s"]);
    set_verify(&w, "sleep 600", "push_secs = 1");
    w.expect("PARKED", &["VERIFY_UNAVAILABLE", "push_secs"])
        .lacks("strike 2");
}

#[test]
fn work_that_takes_too_much_memory_is_rejected() {
    let w = project(
        "test ! -e hungry || dd if=/dev/zero bs=80M count=1 | sleep 600",
        "memory_mb = 50",
    );
    w.work.claim("T1", &[("hungry", "1\n")]);
    w.expect(
        "REJECTED",
        &[
            "VERIFY_FAILED",
            "more than 50 MiB of memory",
            "verify.memory_mb",
        ],
    );
}

#[test]
fn a_missing_package_is_hinted_at_and_the_same_commit_lands_once_it_is_there() {
    let w = project("test ! -e requirements.txt || test -e $root/installed", "");
    w.work.claim("T1", &[("requirements.txt", "left\n")]);
    w.expect(
        "REJECTED",
        &["requirements.txt, a manifest", "verify.setup"],
    );
    w.top().write(&[("installed", "")]);
    w.expect("ACCEPTED", &[]).lacks("flaky");
}

#[test]
fn a_sandbox_that_cannot_start_parks_and_nothing_runs_bare() {
    let w = World::new();
    let trace = w.root.join("ran");
    w.policy(&format!(
        "[verify]\nsandbox = ['{}/no-such-program']\ncommand = 'touch {}'",
        w.root.display(),
        trace.display()
    ));
    w.work.claim("T1", &[WORK]);
    w.expect("PARKED", &["VERIFY_UNAVAILABLE", "claimhook doctor"])
        .lacks("strike 1");
    assert!(!trace.exists());
}

#[test]
fn the_default_sandbox_shows_the_commit_and_nothing_of_the_gate() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::new();
    let gate = w.server.path();
    let command = format!("test -z \"$PUSHER\" && test ! -e {gate}/HEAD && grep 1 src/a.py");
    w.policy(&format!("[verify]\ncommand = '{command}'"));
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);
    w.work.claim("T2", &[BREAKAGE]);
    w.expect("REJECTED", &["VERIFY_FAILED"]);
}

#[test]
fn nothing_runs_for_a_rejected_push_a_check_a_skip_or_an_operator() {
    let w = project("false", "");
    w.work.claim("T1", &[(CI, "on: never\n")]);
    w.expect("REJECTED", &["PROTECTED_PATH"]);
    w.work.start_over();
    w.work.claim("T2", &[WORK]);
    w.expect_from(&w.work, &["-o", "claimhook.check", "HEAD"], "CHECKED", &[]);
    w.work.start_over();
    w.work.commit(&[(LIST, "- [!] Set b\n")]);
    w.expect("ACCEPTED", &[]);
    w.expect_from(&w.work, &["HEAD:refs/heads/side"], "ACCEPTED", &[]);
    w.land(&[WORK]);
    assert_eq!(runs(&w), 0);
}

#[test]
fn each_claim_of_a_push_must_pass_by_itself() {
    let w = project(PLAIN, "");
    w.work.claim("T1", &[BREAKAGE]);
    w.work.claim("T2", &[("src/a.py", "a = 1\n")]);
    let pushed = push(&w, "REJECTED", &["VERIFY_FAILED"]);
    assert_eq!(pushed.decision()["task"], "T1");
}

#[test]
fn a_commit_after_the_claim_is_verified_with_it() {
    let w = project(PLAIN, "");
    w.work.claim("T1", &[("src/a.py", "a = 1 # one\n")]);
    w.work.commit(&[BREAKAGE]);
    w.expect("REJECTED", &["VERIFY_FAILED"]);
}

#[test]
fn a_clean_merge_of_two_passing_branches_must_pass_too() {
    let w = project("! { test -e left && test -e right; }", "");
    w.work.claim("T1", &[("left", "1\n")]);
    w.expect_from(&w.work, &["HEAD:refs/heads/side"], "ACCEPTED", &[]);
    w.work.start_over();
    w.land(&[("right", "1\n")]);
    w.work.git(&["merge", "--no-edit", "origin/side"]);
    w.expect("REJECTED", &["VERIFY_FAILED"]);
}

#[test]
fn a_fast_forward_to_failing_work_from_another_branch_is_stopped() {
    let w = project(PLAIN, "");
    w.work.commit(&[BREAKAGE]);
    w.expect_from(
        &w.work.by("boss"),
        &["HEAD:refs/heads/side"],
        "ACCEPTED",
        &[],
    );
    w.expect("REJECTED", &["VERIFY_FAILED"]);
    set_verify(&w, "false", "");
    w.expect("PARKED", &["VERIFY_UNAVAILABLE"]);
    set_verify(&w, "true", "");
    w.server.tool(&["review", "retry", "--all"]).ok();
    assert_eq!(w.file(BREAKAGE.0), BREAKAGE.1);
}
