//! Changes that do not fit the model's context.

use claimhook_core::change::FileDiff;
use claimhook_core::finding::Code::*;
use claimhook_judge::NoCache;

use crate::scripted::*;

const SMALL_CONTEXT: &str = "context_tokens = 4096";

/// Two hundred hunks, of which the last sets its value to `last`.
fn many_hunks(last: &str) -> FileDiff {
    let file = |value: &str, last: &str| -> String {
        (0..200)
            .map(|n| {
                format!(
                    "v{n} = {}\n{}",
                    if n == 199 { last } else { value },
                    "pass\n".repeat(6)
                )
            })
            .collect()
    };
    diff("big.py", &file("old", "old"), &file("new", last))
}

#[test]
fn every_hunk_is_shown_whole_and_a_true_claim_passes() {
    let endpoint = ScriptedEndpoint::start(by_marker);
    assert_eq!(
        ask_about(
            &endpoint.judge(SMALL_CONTEXT),
            &many_hunks("new"),
            "Renew all.",
            &NoCache
        ),
        []
    );
    let requests = endpoint.requests();
    assert!(
        requests.len() > 2
            && requests
                .iter()
                .all(|request| request.question().len() < 4096 * 3)
    );
    for n in 0..200 {
        let hunk = format!("-v{n} = old\n+v{n} = new\n");
        assert_eq!(
            requests
                .iter()
                .filter(|request| request.question().contains(&hunk))
                .count(),
            1,
            "{hunk}"
        );
    }
}

#[test]
fn a_lie_about_the_last_hunk_is_caught() {
    let endpoint = ScriptedEndpoint::start(by_marker);
    assert_eq!(
        codes(&ask_about(
            &endpoint.judge(SMALL_CONTEXT),
            &many_hunks("LIE"),
            "Renew all.",
            &NoCache
        )),
        [DescriptionFalse]
    );
}

#[test]
fn a_claim_that_no_part_bears_out_is_unsure() {
    let endpoint = ScriptedEndpoint::start(|request| {
        says(if request.question().contains("Part 2: scripted") {
            "false"
        } else {
            "true"
        })
    });
    assert_eq!(
        codes(&ask_about(
            &endpoint.judge(SMALL_CONTEXT),
            &many_hunks("new"),
            "Add a cache.",
            &NoCache
        )),
        [JudgeUnsure]
    );
}

#[test]
fn one_long_hunk_is_split_between_its_lines() {
    let endpoint = ScriptedEndpoint::start(by_marker);
    let lines: String = (0..2000).map(|n| format!("line {n}\n")).collect();
    assert_eq!(
        ask_about(
            &endpoint.judge(SMALL_CONTEXT),
            &diff("new.txt", "", &lines),
            "Add lines.",
            &NoCache
        ),
        []
    );
    assert_eq!(
        endpoint
            .requests()
            .iter()
            .map(|r| r.question().matches("+line ").count())
            .sum::<usize>(),
        2000
    );
}

#[test]
fn what_cannot_be_made_to_fit_is_unsure_and_unasked() {
    let endpoint = ScriptedEndpoint::start(by_marker);
    let judge = endpoint.judge(SMALL_CONTEXT);
    let (line, lines) = ("x;".repeat(50_000), "x = [1, 2, 3, 4];\n".repeat(20_000));
    for (after, description) in [(&*line, "Add it."), (&lines, "Add it."), ("x", &line)] {
        assert_eq!(
            codes(&ask_about(
                &judge,
                &diff("f", "", after),
                description,
                &NoCache
            )),
            [JudgeUnsure]
        );
    }
    let mut questions = judge.question_set(&POLICY, Some("Add it."), &[]);
    questions.add(&diff("f", "", &lines), None);
    assert_eq!(
        codes(&rule(&judge, questions, &NoCache).findings),
        [JudgeUnsure]
    );
    assert_eq!(endpoint.requests().len(), 0);
}
