//! What is asked about a push of several files, and how the answers are weighed together.

use claimhook_core::finding::Code::*;
use claimhook_core::finding::Finding;
use claimhook_core::proof::ProofMark;
use claimhook_judge::{Judge, NoCache, QuestionSet};

use crate::scripted::*;

/// A claim that ticks `item`, and changes code, a test and the changelog.
fn push(judge: &Judge, item: &str) -> QuestionSet<'static> {
    let mut questions = judge.question_set(&POLICY, Some("All is done."), &[item.to_owned()]);
    let files = [
        ("NEWS.md", "Refunds work.\n", "Announce `retry_refund`."),
        ("pay.py", "retry_refund(503)\n", "Try once more."),
        ("test_pay.py", "assert refunded\n", "Check it."),
    ];
    for (path, text, description) in files {
        questions.add(&diff(path, "", text), Some(description));
    }
    questions
}

fn decide(judge: &Judge, questions: QuestionSet) -> Vec<Finding> {
    rule(judge, questions, &NoCache).findings
}

/// The one question that `endpoint` was sent with `text` in it.
fn question_with(endpoint: &ScriptedEndpoint, text: &str) -> String {
    let mut requests = endpoint.requests();
    requests.retain(|request| request.question().contains(text));
    assert_eq!(requests.len(), 1, "{text}");
    requests[0].question().to_owned()
}

#[test]
fn the_item_is_held_against_every_file_and_the_summary_against_the_descriptions() {
    let endpoint = ScriptedEndpoint::start(by_marker);
    let judge = endpoint.judge("");
    let mut questions = push(&judge, "Retry refunds");
    questions.add(
        &diff("docs/pay.md", "Tried once.\n", "Tried twice.\n"),
        Some("Say so."),
    );
    questions.set_proof(|mark| mark == ProofMark::Tested);
    assert_eq!(decide(&judge, questions), []);

    let task = question_with(&endpoint, "<task>");
    for shown in [
        "+retry_refund(503)",
        "+assert refunded",
        "+Refunds work.",
        "+Tried twice.",
        "Fact: A test fails without",
    ] {
        assert!(task.contains(shown), "{shown} in {task}");
    }
    for hidden in ["All is done.", "Try once more.", "own check"] {
        assert!(!task.contains(hidden), "{hidden} in {task}");
    }
    let summary = question_with(&endpoint, "<summary>");
    assert!(summary.contains("Try once more.") && !summary.contains("503"));
    let changelog = question_with(&endpoint, "<description>\nAnnounce");
    assert!(!changelog.contains("Fact:"));
}

#[test]
fn the_item_s_question_follows_the_one_that_starts_like_it() {
    let endpoint = ScriptedEndpoint::start(by_marker);
    let judge = endpoint.judge("parallel = 1");
    decide(&judge, push(&judge, "Retry refunds"));
    let requests = endpoint.requests();
    let start = |index: usize| requests[index].question().split("(503)").next();
    assert!(requests[3].question().contains("<task>"));
    assert_eq!(start(2), start(3));
}

#[test]
fn faint_doubt_about_one_file_of_several_passes_and_a_firm_no_does_not() {
    for (probability, expected) in [(0.55, None), (0.48, None), (0.2, Some(DescriptionFalse))] {
        let endpoint = ScriptedEndpoint::start(move |request| {
            let is_doubted = request.question().contains("<description>\nCheck it.");
            says_yes_with(if is_doubted { probability } else { 0.9 })
        });
        let judge = endpoint.judge("");
        let findings = decide(&judge, push(&judge, "Retry refunds"));
        assert_eq!(codes(&findings), Vec::from_iter(expected), "{probability}");
    }
}

#[test]
fn an_item_s_words_raise_no_bar_and_add_nothing_to_the_model_s_reason() {
    for item in [
        "Retry refunds and `void_payment`",
        "Make the output the same on Windows and Linux.",
        "Accept strings, numbers and lists, and document it in the README",
    ] {
        let findings_at = |probability| {
            let endpoint = ScriptedEndpoint::start(move |request| {
                let is_task = request.question().contains("<task>");
                says_yes_with(if is_task { probability } else { 0.9 })
            });
            let judge = endpoint.judge("");
            let findings = decide(&judge, push(&judge, item));
            assert!(!question_with(&endpoint, "<task>").contains("Fact:"));
            findings
        };
        assert_eq!(findings_at(0.7), []);
        assert_eq!(
            findings_at(0.1)[0].message,
            format!(
                "the judge found that the change falls short of the ticked item \"{item}\": scripted no"
            )
        );
    }
}

#[test]
fn an_item_that_passes_on_a_toss_up_is_not_upheld() {
    for (probability, is_upheld) in [(0.4, false), (0.55, true)] {
        let endpoint = ScriptedEndpoint::start(move |request| {
            let is_task = request.question().contains("<task>");
            says_yes_with(if is_task { probability } else { 0.9 })
        });
        let judge = endpoint.judge("");
        let rulings = judge.rule(
            vec![push(&judge, "Retry refunds")],
            &NoCache,
            &mut |_, _| {},
        );
        assert_eq!(rulings[0].findings, []);
        assert_eq!(rulings[0].upholds_claim(), is_upheld);
    }
}
