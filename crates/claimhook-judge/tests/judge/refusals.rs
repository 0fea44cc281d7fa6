//! Requests that a server refuses, and that go through in another form.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use claimhook_core::finding::Code::JudgeUnavailable;
use claimhook_judge::NoCache;
use serde_json::json;

use crate::scripted::*;

#[test]
fn questions_that_fill_a_shared_context_are_asked_again_one_at_a_time() {
    const QUESTIONS: usize = 4;
    let all_here = Barrier::new(QUESTIONS);
    let (received, in_flight) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let endpoint = ScriptedEndpoint::start(move |_| {
        let is_first_round = received.fetch_add(1, SeqCst) < QUESTIONS;
        let has_company = in_flight.fetch_add(1, SeqCst) > 0;
        if is_first_round {
            all_here.wait();
        }
        std::thread::yield_now();
        in_flight.fetch_sub(1, SeqCst);
        if is_first_round || has_company {
            reply(500, json!({"error": "Context size has been exceeded."}))
        } else {
            says("true")
        }
    });
    let judge = endpoint.judge("");
    let mut questions = judge.question_set(&POLICY, Some("Summary."), &[]);
    for number in 1..QUESTIONS {
        questions.add(&diff(&format!("{number}.txt"), "a", "b"), Some("B."));
    }
    assert_eq!(rule(&judge, questions, &NoCache).findings, []);
    assert_eq!(endpoint.requests().len(), 2 * QUESTIONS);
}

#[test]
fn a_refusal_is_remembered_for_its_own_model() {
    let endpoint = ScriptedEndpoint::start(|request| match request.body.get("temperature") {
        Some(_) => reply(400, json!({"error": "temperature is not supported"})),
        None => says("true"),
    });
    let cache = MemoryCache::default();
    for (keys, new, requests) in [("", "b", 2), ("", "c", 1), ("model = 'other'", "b", 2)] {
        let (judge, earlier) = (endpoint.judge(keys), endpoint.requests().len());
        assert_eq!(ask_about(&judge, &diff("f", "a", new), "B.", &cache), []);
        assert_eq!(endpoint.requests().len() - earlier, requests, "{keys}");
    }
}

#[test]
fn an_error_that_only_quotes_a_parameter_s_name_is_not_remembered() {
    let endpoint = ScriptedEndpoint::start(|request| {
        reply(
            400,
            json!({"error": format!("bad input: {}", request.question())}),
        )
    });
    let (judge, cache) = (endpoint.judge(""), MemoryCache::default());
    let findings = ask_about(&judge, &diff("f", "a", "logprobs"), "B.", &cache);
    assert_eq!(codes(&findings), [JudgeUnavailable]);
    assert_eq!((endpoint.requests().len(), cache.0.borrow().len()), (2, 0));
}

#[test]
fn strict_routing_that_the_policy_asks_for_is_never_given_up() {
    let message = "No endpoints found that can handle the requested parameters.";
    let endpoint = ScriptedEndpoint::always(reply(404, json!({"error": {"message": message}})));
    let judge = endpoint.judge("body.provider.require_parameters = true");
    assert_eq!(codes(&ask(&judge)), [JudgeUnavailable]);
    let requests = endpoint.requests();
    let is_strict =
        |request: &ReceivedRequest| request.body["provider"]["require_parameters"] == true;
    assert!(requests.len() == 3 && requests.iter().all(is_strict));
}
