//! Whose fault a failure is: the item's, or that of the agent, its model or the gate.

use super::night::{LIST, Night};

const FINISHED: &str = r#"echo '{"type":"result","subtype":"success"}'"#;

#[test]
fn an_expired_login_ends_the_night_at_once_and_the_morning_says_why() {
    let night = Night::of(&["a", "b"]);
    let agent = r#"echo '{"type":"turn.failed","error":{"message":"unexpected status 401: token expired"}}'; exit 1"#;
    night
        .run(agent, &["--strikes", "1"])
        .exits(3)
        .lacks("s, at no strike");
    assert_eq!((night.markers().as_str(), night.starts().len()), ("  ", 1));
    night
        .work
        .tool(&["status"])
        .ok()
        .says(&["stopped after", "token expired", "Log the agent in"]);
}

#[test]
fn the_same_quick_failure_on_different_items_skips_none() {
    for jobs in ["1", "3"] {
        let night = Night::of(&["a", "b", "c"]);
        let agent = "echo \"request $$ failed: the moon is wrong\"; exit 7";
        let options = ["--strikes", "1", "--max-wait", "1", "--jobs", jobs];
        night
            .run(agent, &options)
            .exits(3)
            .says(&["whatever the item"]);
        assert_eq!(night.markers(), "   ");
        night
            .work
            .tool(&["status"])
            .says(&["exited with 7", "the moon is wrong"]);
    }
}

#[test]
fn an_unknown_outage_that_passes_costs_nothing() {
    let night = Night::of(&["a", "b"]);
    night
        .run(
            "[ $(grep -c '' ~/items) -gt 2 ] || exit 7; work",
            &["--strikes", "1"],
        )
        .ok();
}

#[test]
fn items_on_which_the_agent_alone_fails_are_skipped_and_the_rest_are_done() {
    for (items, markers) in [
        (&["bad"][..], "!"),
        (&["ok", "bad"], "x!"),
        (&["bad", "ok"], "!x"),
    ] {
        let night = Night::of(items);
        night
            .run(
                "[ $CLAIMHOOK_ITEM = ok ] || exit 7; work",
                &["--strikes", "2"],
            )
            .exits(1);
        assert_eq!(night.markers(), markers);
    }
}

#[test]
fn an_outage_that_comes_back_after_one_success_skips_nothing() {
    let night = Night::of(&["a1", "a2", "a3"]);
    let agent = "[ $(grep -c '' ~/items) = 3 ] || { echo the proxy went away; exit 1; }; work";
    night
        .run(agent, &["--strikes", "1", "--max-wait", "2"])
        .exits(3);
    assert_eq!(night.markers().trim(), "x");
}

#[test]
fn an_item_that_all_others_wait_for_is_not_skipped_for_an_unknown_outage() {
    let night = Night::of(&["T1 walls", "T2 roof (depends on T1)"]);
    let agent = "[ $(grep -c '' ~/items) -gt 2 ] || { echo the proxy went away; exit 1; }; work";
    night
        .run(agent, &["--strikes", "1"])
        .ok()
        .says(&["that the others wait for"]);
}

#[test]
fn a_model_that_refuses_one_item_after_it_has_answered_holds_up_no_other() {
    let night = Night::of(&["picture", "b"]);
    let agent = r#"[ $CLAIMHOOK_ITEM = picture ] || { work; exit; }
        echo '{"type":"text","part":{"text":"I will look at it."}}'
        echo '{"type":"error","error":{"data":{"message":"No image input","statusCode":404}}}'; exit 1"#;
    night
        .run(agent, &["--strikes", "1"])
        .exits(3)
        .says(&["No image input"]);
    assert_eq!(night.markers(), " x");
}

#[test]
fn a_full_context_is_the_items_own_failure() {
    let night = Night::of(&["a", "b"]);
    let agent = r#"echo '{"type":"result","is_error":true,"result":"Prompt is too long"}'; exit 1"#;
    night.run(agent, &["--strikes", "1"]).exits(1);
    assert_eq!(night.causes(), "agent-error agent-error");
}

#[test]
fn a_file_that_the_agent_printed_is_no_outage() {
    let night = Night::with(&[(LIST, "- [ ] a\n"), ("errors.txt", "  API Error: 429\n")]);
    night
        .run("cat errors.txt", &["--strikes", "1", "--max-wait", "0"])
        .exits(1);
    assert_eq!(night.causes(), "no-change");
}

#[test]
fn an_agent_that_repeats_an_error_for_ever_is_ended_at_no_strike() {
    let night = Night::of(&["a"]);
    let agent =
        r#"while echo '{"type":"error","message":"waiting for network"}'; do sleep 0.1; done"#;
    let options = [
        "--idle-timeout",
        "1",
        "--timeout",
        "0",
        "--max-wait",
        "0",
        "--strikes",
        "1",
    ];
    night
        .run(agent, &options)
        .exits(3)
        .says(&["waiting for network"]);
}

#[test]
fn an_agent_that_never_exits_lands_its_work_only_if_that_is_finished() {
    for (agent, verify, marker) in [
        (format!("work; {FINISHED}"), "", "x"),
        ("work".to_owned(), "true", "x"),
        ("work".to_owned(), "", "!"),
        ("work; touch -d tomorrow $part".to_owned(), "true", "!"),
    ] {
        let night = Night::of(&["a"]);
        let options = ["--idle-timeout", "2", "--strikes", "1", "--verify", verify];
        night.run(&format!("{agent}; sleep 600"), &options);
        assert_eq!(night.markers(), marker, "{agent}, {verify}");
    }
}

#[test]
fn one_flaky_verify_costs_neither_the_night_nor_a_strike() {
    let night = Night::of(&["a"]);
    let every_other = "if [ -e ~/flip ]; then rm ~/flip; else touch ~/flip; false; fi";
    night
        .run("work", &["--verify", every_other, "--strikes", "1"])
        .ok()
        .says(&["flaky"]);
    assert_eq!(night.starts().len(), 1);
}

#[test]
fn a_connection_that_drops_at_any_call_costs_no_strike_and_no_second_attempt() {
    let night = Night::of(&["a", "b"]);
    // Every fifth call is cut off before it begins. Every fourth would hit the push again each time.
    let flaky = "echo >> ~/calls; [ $(($(grep -c '' ~/calls) % 5)) != 0 ] && exec git \"$@\"";
    night.top().script("flaky", flaky);
    night
        .work
        .sh("git config remote.origin.receivepack '~/flaky receive-pack'
        git config remote.origin.uploadpack '~/flaky upload-pack'");
    night
        .run("work", &["--strikes", "1"])
        .ok()
        .says(&["waiting 1 s"]);
    assert_eq!(night.starts().len(), 2);
}

#[test]
fn no_words_in_one_items_error_end_the_night() {
    let event = |message| format!(r#"echo '{{"type":"error","message":"{message}"}}'"#);
    for failure in [
        event("Tool failed: src/models/user.py not found"),
        event("Tool failed: cannot open billing/quota.py"),
        event("Tool failed: authentication failed, status 401"),
        event("Tool failed: connection refused"),
        "echo 'API Error: 401'".to_owned(),
    ] {
        let night = Night::of(&["bad", "ok"]);
        let agent = format!("[ $CLAIMHOOK_ITEM = ok ] || {{ {failure}; exit 1; }}; work");
        night.run(&agent, &["--strikes", "1"]).exits(1);
        assert_eq!(night.markers(), "!x", "{failure}");
    }
}

#[test]
fn words_about_a_login_do_not_end_the_night_on_its_last_item_either() {
    let night = Night::of(&["a"]);
    let agent = r#"[ $n = 3 ] || { echo '{"type":"error","message":"User model not found"}'; exit 1; }; work"#;
    night.run(agent, &["--strikes", "1"]).ok();
}

#[test]
fn an_outage_that_only_one_item_meets_holds_up_no_other() {
    let night = Night::of(&["huge", "ok"]);
    let agent = "[ $CLAIMHOOK_ITEM = ok ] || { echo 'API Error: 500'; exit 1; }; work";
    night.run(agent, &["--max-wait", "0"]).exits(3);
    assert_eq!(night.markers(), " x");
}

#[test]
fn an_unknown_error_in_the_middle_of_the_work_costs_no_strike_if_it_passes() {
    let night = Night::of(&["a", "b"]);
    let agent = r#"[ $CLAIMHOOK_ITEM$n != a1 ] || { echo half > $part
        echo '{"type":"error","message":"the line went quiet"}'; exit 1; }; work"#;
    night.run(agent, &["--strikes", "1"]).ok();
}

#[test]
fn a_push_whose_answer_is_lost_costs_one_strike_here_and_at_the_gate() {
    let night = Night::of(&["a"]);
    // Every other rejection is cut off before it arrives, the last strike's too.
    let flaky = r#"git receive-pack "$@" | perl -e '
        while (sysread STDIN, $data, 65536) {
            if (!$is_seen && $data =~ /DESCRIPTION_FALSE/) {
                $is_seen = 1; $is_cut = mkdir("$ENV{HOME}/cut") || !rmdir("$ENV{HOME}/cut");
            }
            syswrite STDOUT, $data unless $is_cut;
        }'"#;
    night.top().script("flaky", flaky);
    night
        .work
        .sh("git config remote.origin.receivepack '~/flaky'");
    night
        .run("work $lie", &[])
        .exits(1)
        .says(&["the push failed"]);
    assert_eq!(night.starts().len(), 3);
    assert_eq!(night.causes(), ["DESCRIPTION_FALSE"; 3].join(" "));
}
