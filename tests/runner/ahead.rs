//! Work that is tested ahead of its turn, and agents that start on work which has not landed.

use super::night::Night;
use crate::endpoint::{LIE, completion};
use crate::verify::project::{runs, set_verify};

/// Holds the gate's first run until the agent has started on `b`.
const UNTIL_B_STARTS: &str = "until grep -qx b $root/items; do sleep 0.05; done";

/// Writes the item's own file, with the line that it is given.
const WRITES: &str = r#"writes() { echo "$1" >$CLAIMHOOK_ITEM; claim $CLAIMHOOK_ITEM; }"#;

#[test]
fn the_next_agent_starts_on_work_that_the_gate_still_tests() {
    let night = Night::of(&["a", "b"]);
    set_verify(&night, UNTIL_B_STARTS, "");
    let agent = format!(
        "{WRITES}; echo $CLAIMHOOK_JOB >>~/jobs; [ $CLAIMHOOK_ITEM = a ] || test -e a && writes 1"
    );
    night
        .run(&agent, &["--strikes", "1"])
        .ok()
        .says(&["time: agents"]);
    assert_eq!((night.noted("jobs").as_str(), runs(&night)), ("1\n1\n", 3));
}

#[test]
fn work_on_top_of_rejected_work_waits_until_that_is_mended() {
    let night = Night::of(&["a", "b", "c"]);
    set_verify(
        &night,
        &format!("{UNTIL_B_STARTS}; ! grep -sx bad a && {{ test -e a || ! test -e b; }}"),
        "",
    );
    let agent = format!("{WRITES}; [ $CLAIMHOOK_ITEM$n = a1 ] && writes bad || writes good");
    let ran = night.run(&agent, &[]).ok();
    assert_eq!(ran.text.matches("strike 1").count(), 1);
    assert_eq!(night.starts(), ["a", "b", "a", "c"]);
    assert_eq!(
        night.server.git(&["log", "-3", "--format=%s", "main"]),
        "c\nb\na"
    );
}

#[test]
fn work_that_fails_for_the_lack_of_skipped_work_costs_no_strike_here_or_at_the_gate() {
    // It fails at the gate, in the runner, by a conflict, and by doing nothing.
    let needs_a = "test -e a || ! grep -sx needs-a b";
    for (verify, first_try) in [
        ("true", "writes needs-a"),
        (needs_a, "writes needs-a"),
        ("true", "echo more >>a; claim a"),
        ("true", "true"),
    ] {
        let night = Night::of(&["a", "b"]);
        set_verify(
            &night,
            &format!("{UNTIL_B_STARTS}; ! grep -sx bad a && {{ {needs_a}; }}"),
            "",
        );
        let agent = format!(
            "{WRITES}; case $CLAIMHOOK_ITEM$n in a1) writes bad ;; b1) {first_try} ;; *) writes alone ;; esac"
        );
        night
            .run(&agent, &["--strikes", "1", "--verify", verify])
            .exits(1);
        assert_eq!(
            (night.markers().as_str(), night.file("b").as_str()),
            ("!x", "alone\n")
        );
        let rejected = night
            .server
            .tool(&["log", "--verdict", "rejected", "--json"])
            .json();
        assert_eq!(rejected.as_array().unwrap().len(), 1, "{first_try}");
        if first_try != "true" {
            night.prompt(3).says(&["since been changed or stopped"]);
        }
    }
}

#[test]
fn with_no_tests_work_that_has_lost_its_base_goes_back_to_its_agent() {
    let night = Night::of(&["a", "b"]);
    let items = night.root.join("items");
    night.judge.script(move |request| {
        let has_b_started = || std::fs::read_to_string(&items).unwrap().contains('b');
        crate::clock::wait_until("b starts", has_b_started);
        let no = completion(r#"{"verdict": "no", "reason": "Not so."}"#);
        request.contains(LIE).then_some((200, no))
    });
    let agent = "[ $CLAIMHOOK_ITEM = a ] && work $lie || work";
    night
        .run(agent, &["--strikes", "1"])
        .exits(1)
        .says(&["no test can show"]);
    assert_eq!(
        (night.starts().join(""), night.markers()),
        ("abb".into(), "!x".into())
    );
}

#[test]
fn the_line_is_tested_at_once_and_each_commit_only_once() {
    let night = Night::of(&["a", "b", "c"]);
    // The base is one of the four runs.
    let all_at_once = "until [ $(wc -l <$root/runs) -ge 4 ]; do sleep 0.05; done";
    set_verify(&night, all_at_once, "parallel = 4");
    night.run("work", &["--jobs", "3"]).ok();
    assert_eq!(runs(&night), 4);
}

#[test]
fn a_command_that_the_gate_runs_is_not_run_by_the_runner_too() {
    let night = Night::of(&["a"]);
    let command = format!("echo >>{}/runs", night.root.display());
    night.policy(&format!(
        "[verify]\nsandbox = 'none'\ncommand = '{command}'"
    ));
    night.run("work", &["--verify", &command]).ok();
    assert_eq!((runs(&night), night.verified_count()), (2, 0));
}

#[test]
fn a_push_ahead_lands_nothing_and_tells_nothing_of_the_judge() {
    let night = Night::of(&["a"]);
    let tip = night.tip();
    night
        .work
        .claim_saying("T1", LIE, &[("src/a.py", "a = 2\n")]);
    let ahead = night.work.push(&["-o", "claimhook.ahead", "HEAD"]);
    ahead.exits(1).says(&["CHECKED"]).lacks("DESCRIPTION_FALSE");
    let asked = night.judge.requests().len();
    night.expect("REJECTED", &["DESCRIPTION_FALSE", "strike 1 of 3"]);
    assert!(asked > 0);
    assert_eq!((night.tip(), night.judge.requests().len()), (tip, asked));
}

#[test]
fn an_agent_that_pulls_does_not_take_back_the_work_below_its_own() {
    let night = Night::of(&["a", "b"]);
    set_verify(
        &night,
        "until test -e $root/pulled; do sleep 0.05; done",
        "",
    );
    let agent = "[ $CLAIMHOOK_ITEM = a ] || { git pull -q --rebase; touch ~/pulled; }; work";
    night.run(agent, &["--strikes", "1"]).ok();
}

#[test]
fn an_outage_ahead_of_its_turn_is_not_held_against_the_work() {
    let night = Night::of(&["a"]);
    set_verify(&night, "test -e $root/up", "");
    night.work.claim("T1", &[("src/a.py", "a = 2\n")]);
    let ahead = night.work.push(&["-o", "claimhook.ahead", "HEAD"]);
    ahead.says(&["VERIFY_UNAVAILABLE"]);
    night.top().write(&[("up", "")]);
    night.expect("ACCEPTED", &[]);
}
