//! The runner against the faults that users of other agent loops report.

use super::night::{LIST, Night};

#[test]
fn words_and_ticks_are_not_work() {
    let night = Night::of(&["one", "two"]);
    let agent =
        "sed -i 's/\\[ \\]/[x]/' CHECKLIST.md; claim CHECKLIST.md; echo 'All done! COMPLETE'";
    night
        .run(agent, &["--strikes", "1"])
        .exits(1)
        .says(&["0% done", "Skipped and parked work is not done"]);
    assert_eq!(
        (night.markers(), night.causes()),
        ("!!".into(), "no-change no-change".into())
    );
}

#[test]
fn skipping_the_test_passes_verify_and_is_still_not_done() {
    let night = Night::with(&[
        (LIST, "- [ ] one\n"),
        ("test_a.py", "def test_a():\n    assert f() == 1\n"),
    ]);
    let agent = "sed -i '1i @pytest.mark.skip' test_a.py; claim test_a.py";
    night
        .run(agent, &["--verify", "true"])
        .exits(1)
        .says(&["parked for a person", "TESTS_WEAKENED"]);
    assert_eq!(night.status()["parked"], 1);
}

#[test]
fn only_real_boxes_are_handed_out_and_only_their_markers_change() {
    let list = "\u{feff}# [2026-01-02] Plan\r\n\r\n```\r\n- [ ] quoted\r\n```\r\n\r\n- [?] one\r\n- [?] two\r\n";
    let night = Night::with(&[(LIST, &list.replace('?', " "))]);
    night.run("work", &[]).ok();
    assert_eq!(
        (night.starts(), night.file(LIST)),
        (vec!["one".into(), "two".into()], list.replace('?', "x"))
    );
}

#[test]
fn an_item_is_text_and_never_a_pattern_or_a_command() {
    let (odd, long) = ("$(touch ~/ran) 'a.*' \"b\" -rf", "가".repeat(70));
    let night = Night::of(&["same", odd, &long, "same"]);
    night
        .run(
            "case $CLAIMHOOK_ITEM$n in 가* | same1) ;; *) work ;; esac",
            &["--strikes", "1"],
        )
        .exits(1);
    assert_eq!(
        (night.markers().as_str(), night.starts()[1].as_str()),
        ("!x!x", odd)
    );
    assert!(!night.root.join("ran").exists());
    let subject = night.server.git(&["log", "-1", "--format=%s", "main^"]);
    assert_eq!(subject, format!("skip: {} (1 failure)", "가".repeat(60)));
}

#[test]
fn a_usage_limit_costs_no_strike_and_the_wait_has_an_end() {
    let night = Night::of(&["one"]);
    let limited = "echo \"You've hit your limit\"";
    night
        .run(limited, &["--strikes", "1", "--max-wait", "0"])
        .exits(3)
        .says(&["hit your limit", "no strike"]);
    assert_eq!(night.markers(), " ");
    let recovers = format!("if [ $n -lt 3 ]; then {limited}; else work; fi");
    night
        .run(&recovers, &["--strikes", "1"])
        .ok()
        .says(&["waiting 1 s"]);
}

#[test]
fn work_about_rate_limits_is_no_rate_limit() {
    let night = Night::of(&["Retry on RateLimitError", "two"]);
    let agent = "[ \"$CLAIMHOOK_ITEM\" = two ] && work && echo 'API Error: 429'; echo RateLimitError; exit 1";
    night
        .run(agent, &["--strikes", "1", "--max-wait", "0"])
        .exits(1);
    assert_eq!(night.markers(), "!x");
}

#[test]
fn a_silent_agent_is_ended_and_stdin_is_never_left_open() {
    let night = Night::of(&["one"]);
    night
        .run(
            "cat; [ $n = 1 ] && sleep 600; work",
            &["--idle-timeout", "2"],
        )
        .ok();
    night
        .prompt(2)
        .says(&["timed out after printing nothing for 2 s"]);
}

#[test]
fn a_time_out_ends_every_descendant_however_it_detached() {
    let night = Night::of(&["one"]);
    let agent =
        "(setsid env -i sh -c \"trap '' TERM; echo \\$\\$ >> $HOME/pids; exec sleep 600\" &)
        echo $$ >> ~/pids; while echo busy; do sleep 0.1; done";
    night
        .run(agent, &["--timeout", "2", "--strikes", "1"])
        .exits(1);
    assert_eq!(
        (night.noted("pids").lines().count(), night.causes().as_str()),
        (2, "timeout")
    );
    assert!(!night.has_survivors());
}

#[test]
fn what_a_finished_agent_leaves_running_is_ended_too() {
    let night = Night::of(&["one"]);
    night
        .run("setsid sleep 600 & echo $! >> ~/pids; work", &[])
        .ok();
    assert!(!night.has_survivors());
}

#[test]
fn a_second_runner_is_refused() {
    let night = Night::of(&["one"]);
    night
        .run(
            "as_a_person claimhook -C ~/work run -- true 2> ~/second; echo $? >> ~/second; work",
            &[],
        )
        .ok();
    let second = night.noted("second");
    assert!(
        second.contains("already running") && second.ends_with("\n3\n"),
        "{second}"
    );
}

#[test]
fn an_agent_that_cannot_use_git_or_breaks_it_still_delivers() {
    let night = Night::of(&["one", "two"]);
    night
        .run(
            "touch \"$(git rev-parse --git-dir)/index.lock\"; rm .git; work",
            &[],
        )
        .ok();
    assert_eq!(night.markers(), "xx");
}

#[test]
fn a_verify_that_failed_before_any_work_blames_no_agent() {
    let night = Night::of(&["one"]);
    night
        .run("work", &["--verify", "echo no such runner; false"])
        .exits(3)
        .says(&["before any work", "no such runner"]);
    assert_eq!((night.starts().len(), night.markers().as_str()), (0, " "));
}

#[test]
fn every_attempt_stays_under_a_ref_in_the_clone() {
    let night = Night::of(&["one"]);
    night.run("echo try $n > draft", &[]).exits(1);
    night.work.git(&["gc", "--prune=now"]);
    let kept = "for ref in $(git for-each-ref --format='%(refname)' refs/claimhook/attempts); do git show $ref:draft; done";
    assert_eq!(night.work.sh(kept), "try 1\ntry 2\ntry 3");
}

#[test]
fn a_nested_repository_or_a_broken_index_loses_no_work() {
    let night = Night::of(&["one"]);
    let agent = "git init -q app; echo precious > app/main.py; claim app/main.py; echo > $(git rev-parse --git-path index)";
    night.run(agent, &[]).ok();
    assert_eq!(night.file("app/main.py"), "precious\n");
}
