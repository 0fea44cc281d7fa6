//! No secret reaches a model, and none that a model says reaches a finding or the cache.

use claimhook_core::change::FileDiff;
use claimhook_judge::NoCache;
use serde_json::json;

use crate::scripted::*;

/// Letters and digits that are the same for each `seed`.
fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn token(seed: u64) -> String {
    format!("ghp_{}", noise(seed, 36))
}

/// A made-up private key, with a line for each of `seeds`.
fn private_key(seeds: &[u64]) -> String {
    let label = |end: &str| format!("-----{end} RSA PRIVATE KEY-----\n");
    let lines = seeds.iter().map(|&seed| noise(seed, 64) + "\n");
    label("BEGIN") + &lines.collect::<String>() + &label("END")
}

/// Asserts that `text` has no eight characters in a row of any secret with a seed below 10.
#[track_caller]
fn assert_has_no_secret(text: &str) {
    for secret in (0..10).map(|seed| noise(seed, 64)) {
        for start in 0..=secret.len() - 8 {
            assert!(!text.contains(&secret[start..start + 8]), "{text}");
        }
    }
}

/// All the questions that `endpoint` was asked.
fn asked(endpoint: &ScriptedEndpoint) -> String {
    let requests = endpoint.requests();
    requests.iter().map(ReceivedRequest::question).collect()
}

#[test]
fn a_secret_is_masked_wherever_it_stands_in_a_diff() {
    let (old, new) = (token(1), token(2));
    // Unchanged lines are clipped at 200 characters, and a definition's first line at 60.
    let long_line = format!("x = '{} {old}'", "y".repeat(175));
    let definition = format!("def connect(host, port, attempts, key='{old}'):\n  a\n  b\n  c\n");
    for (before, after, shown) in [
        (format!("k = '{old}'\n"), String::new(), "-k = '[secret]'\n"),
        (
            format!("k = '{old}'\n"),
            format!("k = '{new}'\n"),
            "-k = '[secret]'\n+k = '[secret]'\n",
        ),
        (
            format!("k = '{old}'\na\n"),
            format!("k = '{old}'\nb\n"),
            " k = '[secret]'\n-a\n+b\n",
        ),
        (
            format!("{long_line}\na\n"),
            format!("{long_line}\nb\n"),
            "[secret]'\n-a\n+b\n",
        ),
        (
            format!("{definition}  d\n"),
            format!("{definition}  e\n"),
            "key='[secret]'):\n",
        ),
        (
            private_key(&[1, 2, 3, 4, 5, 6, 7]),
            private_key(&[1, 2, 3, 8, 5, 6, 7]),
            "-[secret]\n+[secret]\n",
        ),
        (
            private_key(&[1, 2, 3]) + "a\n",
            private_key(&[1, 2, 3]) + "b",
            "KEY-----\n-a\n+b\n",
        ),
    ] {
        let endpoint = ScriptedEndpoint::start(by_marker);
        let change = diff("a.py", &before, &after);
        ask_about(&endpoint.judge(""), &change, "Edit it.", &NoCache);
        let question = asked(&endpoint);
        assert_has_no_secret(&question);
        assert!(question.contains(shown), "{question}");
        assert!(question.contains("secrets are masked"), "{question}");
    }
}

#[test]
fn a_secret_is_masked_in_the_item_the_claim_and_the_paths() {
    let endpoint = ScriptedEndpoint::always(says("false"));
    let judge = endpoint.judge("");
    let text = format!("Use {}\n{}", token(1), private_key(&[2, 3]));
    let mut questions = judge.question_set(&POLICY, Some(&text), std::slice::from_ref(&text));
    let renamed = FileDiff {
        from: Some(format!("old/{}", token(4))),
        ..diff(&format!("new/{}", token(5)), "a\n", "b\n")
    };
    questions.add(&renamed, Some(&text));
    questions.add_generated(&format!("{}/Cargo.lock", token(6)));
    let findings = rule(&judge, questions, &NoCache).findings;
    assert_eq!((endpoint.requests().len(), findings.len()), (3, 2));
    assert_has_no_secret(&format!("{} {findings:?}", asked(&endpoint)));
}

#[test]
fn a_secret_is_masked_in_a_change_that_is_asked_in_parts() {
    let endpoint = ScriptedEndpoint::start(by_marker);
    let keys = private_key(&[1, 2, 3, 4, 5, 6, 7]).repeat(200);
    let judge = endpoint.judge("context_tokens = 4096");
    ask_about(&judge, &diff("keys", &keys, ""), "Drop them.", &NoCache);
    assert!(endpoint.requests().len() > 2);
    assert_has_no_secret(&asked(&endpoint));
}

#[test]
fn a_secret_that_the_endpoint_says_is_masked_before_it_is_clipped_or_kept() {
    // A reason is clipped at 600 characters, and an error at 200 or 100.
    let after = |length: usize| format!("{} {}", "y".repeat(length), token(1));
    let answer = |reason: String| json!({"verdict": "no", "reason": reason}).to_string();
    for said in [
        reply(200, completion(answer(after(575)), "stop")),
        reply(200, completion(answer(private_key(&[2, 3])), "stop")),
        reply(200, completion(after(75), "stop")),
        reply(400, json!({"error": after(175)})),
    ] {
        let (endpoint, cache) = (ScriptedEndpoint::always(said), MemoryCache::default());
        let findings = ask_about(&endpoint.judge(""), &diff("f", "a", "b"), "B.", &cache);
        assert!(findings[0].message.contains("[secret]"), "{findings:?}");
        assert_has_no_secret(&format!("{findings:?} {:?}", cache.0));
    }
}
