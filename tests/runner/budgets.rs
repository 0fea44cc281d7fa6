//! What a night costs, the limits on it, and another agent for the last attempt.

use serde_json::json;

use super::night::Night;

const SPENDS: &str = r#"echo '{"type":"result","total_cost_usd":0.6,"usage":{"input_tokens":1000,"output_tokens":50}}'"#;

#[test]
fn no_attempt_starts_past_the_budget_and_each_item_has_its_cost() {
    let night = Night::of(&["a", "b", "c"]);
    let agent = format!("[ $CLAIMHOOK_ITEM$n = a1 ] || work; {SPENDS}");
    night
        .run(&agent, &["--max-cost", "1.5"])
        .exits(1)
        .says(&["stopping after spending $1.80 (--max-cost)"]);
    assert_eq!(night.markers(), "xx ");
    let run = &night.work.tool(&["status", "--json"]).json()["run"];
    assert_eq!(
        (&run["state"], &run["cost_usd"]),
        (&json!("stopped"), &json!(1.8))
    );
    for side in [&night.work, &night.server] {
        let each = ["\"a\": $1.20, 2,100 tokens, 2 attempts", "\"b\": $0.60"];
        side.tool(&["status"]).ok().says(&each);
    }
    night.work.tool(&["report", "--html", "../page.html"]).ok();
    assert!(night.noted("page.html").contains("$1.20, 2,100 tokens"));

    // The budget is each night's own.
    night.run("work", &["--max-cost", "1.5"]).ok().says(&[
        "gives no cost",
        "cost unknown",
        "at least $1.80",
    ]);
    assert!(night.work.tool(&["status", "--json"]).json()["run"]["cost_usd"].is_null());
}

#[test]
fn no_attempt_starts_past_the_time_but_finished_work_lands() {
    let night = Night::of(&["a", "b"]);
    night.judge.script(|_| Some((401, "{}".into())));
    night.run("work", &["--max-wait", "0"]).exits(3);
    night.judge.script(|_| None);
    night
        .run("work", &["--until", "2020-01-01T06:00"])
        .exits(1)
        .says(&["(--until)"]);
    assert_eq!((night.markers().as_str(), night.starts().len()), ("x ", 1));
}

#[test]
fn the_time_limit_ends_the_wait_for_an_outage() {
    let night = Night::of(&["a"]);
    night
        .run("echo 'API Error: 429'", &["--until", "2s"])
        .exits(1)
        .says(&["(--until)"]);
}

#[test]
fn a_budget_that_makes_no_sense_is_refused() {
    let night = Night::of(&["a"]);
    for (option, value, says) in [
        ("--max-cost", "0", "above 0"),
        ("--max-cost", "nan", "above 0"),
        ("--until", "dawn", "such as 06:30"),
        ("--jobs", "0", "1..=64"),
    ] {
        night.run("work", &[option, value]).exits(2).says(&[says]);
    }
}

#[test]
fn the_last_attempt_goes_to_the_other_agent_with_the_same_prompt() {
    let night = Night::of(&["a", "b"]);
    let agent = "if [ -n \"$STRONG\" ] || [ $CLAIMHOOK_ITEM = b ]; then work; else work $lie; fi";
    // The gate's third strike would come before the runner's fifth.
    night
        .run(agent, &["--escalate", "STRONG=1 ~/agent", "--strikes", "5"])
        .ok();
    assert_eq!(night.starts().concat(), "aaab");
    night.prompt(3).says(&["DESCRIPTION_FALSE"]);
    night
        .work
        .tool(&["show", "1"])
        .says(&["Attempt 3 (--escalate)"]);
}

#[test]
fn another_agent_that_cannot_work_skips_nothing_and_holds_up_nothing() {
    for (command, cause) in [
        (
            "echo 'API Error: 401'",
            "the agent of --escalate cannot use its model",
        ),
        ("no-such-agent", "not found"),
        ("echo 'Credit balance is too low'", "gave up after waiting"),
    ] {
        let night = Night::of(&["a", "b"]);
        let options = ["--escalate", command, "--max-wait", "0"];
        let agent = "[ $CLAIMHOOK_ITEM = b ] && work; exit 0";
        night.run(agent, &options).exits(3).says(&[cause]);
        assert_eq!(night.markers(), " x");
    }
}
