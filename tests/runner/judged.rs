//! A night whose judge is a program that gives excuses.

use super::night::{LIST, Night};
use crate::bubblewrap;
use crate::endpoint::completion;
use crate::judge_program::{CLAUDE, with_claude};

#[test]
fn the_morning_lists_what_was_excused_and_the_judge_s_cost_counts() {
    if bubblewrap::is_missing() {
        return;
    }
    let night = Night::of(&["T1 Explain <b>prices</b>", "T2 Explain taxes"]);
    night
        .policy_without_judge("[verify]\nsandbox = 'none'\ncommand = 'true'\nrequire_proof = true");
    with_claude(&night, CLAUDE)
        .tool(&["install", "--judge", "claude", "--no-examiner"])
        .ok();
    let ran = night.run("work; reason no_test 'It is prose.'", &["--max-cost", "1"]);
    // There are four questions, at $0.25 each.
    ran.says(&["after spending $1.00 (--max-cost)"]);
    assert_eq!(night.markers(), "x ");
    night
        .prompt(1)
        .says(&["a model then checks that the item calls for such work"]);

    let excuse = "UNPROVEN: as I see it";
    night
        .work
        .tool(&["status"])
        .says(&["the judge excused", excuse, "at least $1.00"]);
    night.work.tool(&["show", "T1"]).says(&[excuse]);
    assert_eq!(night.status()["excused"][0]["line"], 1);
    night
        .work
        .tool(&["report", "--html", "../report.html"])
        .ok();
    let page = night.top().read("report.html");
    assert!(page.contains("as I see it") && !page.contains("<b>prices"));
}

#[test]
fn a_judge_that_is_logged_out_ends_the_night_and_the_work_lands_in_the_next() {
    if bubblewrap::is_missing() {
        return;
    }
    let night = Night::of(&["Count jars"]);
    with_claude(&night, CLAUDE)
        .tool(&["install", "--judge", "claude"])
        .ok();
    let fault = r#"{"type": "result", "is_error": true, "api_error_status": 401}"#;
    let ran = night
        .work
        .with_env("ANTHROPIC_FAULT", fault)
        .tool(&night.arguments("work", &[]));
    ran.exits(3)
        .says(&["cannot use its model"])
        .lacks("at no strike: JUDGE")
        .lacks("strike 1");
    night.run("work", &[]).ok();
    assert_eq!(night.starts().len(), 1);
}

#[test]
fn a_parent_that_its_thin_child_does_not_finish_goes_to_the_agent() {
    let night = Night::of(&["Build the shop"]);
    let split = "- [ ] Build the shop\n  - [ ] Add a note\n";
    night.work.claim_listing("T0", &[LIST], &[(LIST, split)]);
    night.expect("ACCEPTED", &[]);
    night.judge.script(|body| {
        let is_unfinished =
            body.contains("<task>\\nBuild the shop") && body.matches("File: ").count() == 1;
        is_unfinished.then(|| {
            (
                200,
                completion(r#"{"verdict": "no", "reason": "It has no till."}"#),
            )
        })
    });
    night.run("work", &[]).ok();
    assert_eq!(night.starts(), ["Add a note", "Build the shop"]);
    night
        .prompt(2)
        .says(&["Its sub-items are done", "It has no till."]);
    assert_eq!(night.status()["proof"]["judged"], 2);
}
