//! The kinds of reply that real endpoints give.

use std::net::TcpListener;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use claimhook_core::finding::Code::{self, *};
use claimhook_judge::NoCache;
use serde_json::{Value, json};

use crate::scripted::*;

fn error(status: u16, error: Value) -> ScriptedReply {
    reply(status, json!({"error": error}))
}

fn shared_context_full(status: u16) -> ScriptedReply {
    error(
        status,
        json!({"message": "Context size has been exceeded."}),
    )
}

fn ollama_v1(prompt_tokens: u64) -> ScriptedReply {
    let mut body = completion(answer("true"), "stop");
    body["system_fingerprint"] = "fp_ollama".into();
    body["usage"] = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 30});
    reply(200, body)
}

fn native(done_reason: &str) -> ScriptedReply {
    reply(
        200,
        json!({"message": {"content": answer("true"), "thinking": "Hm."}, "done": true, "done_reason": done_reason}),
    )
}

fn anthropic(stop_reason: &str) -> ScriptedReply {
    let content = json!([{"type": "thinking", "thinking": answer("false")}, {"type": "text", "text": answer("true")}]);
    reply(
        200,
        json!({"type": "message", "content": content, "stop_reason": stop_reason}),
    )
}

/// Each row: the API, its reply, the finding, and the requests that it may cost.
fn replies() -> Vec<(&'static str, ScriptedReply, Option<Code>, u64)> {
    let (unsure, down) = (Some(JudgeUnsure), Some(JudgeUnavailable));
    let said = |content: Value, finish| reply(200, completion(content, finish));
    let choice = |choice: Value| reply(200, json!({"choices": [choice]}));
    let thought = |content: &str, thinking: String| {
        let message = json!({"content": content, "reasoning_content": thinking});
        choice(json!({"message": message, "finish_reason": "stop"}))
    };
    let too_long = "This model's maximum context length is 512 tokens; lower max_completion_tokens";
    vec![
        ("openai", says("true"), None, 1),
        (
            "openai",
            said(
                format!("<think>Hm.</think>\n{}", answer("true")).into(),
                "stop",
            ),
            None,
            1,
        ),
        (
            "openai",
            said(json!([{"type": "text", "text": answer("true")}]), "stop"),
            None,
            1,
        ),
        ("openai", said("Looks good!".into(), "stop"), down, 3),
        ("openai", said(answer("true").into(), "error"), down, 3),
        ("openai", said("{\"reason\": \"".into(), "length"), down, 3),
        (
            "openai",
            error(
                400,
                json!({"message": "max_tokens or model output limit was reached"}),
            ),
            down,
            3,
        ),
        ("openai", said(Value::Null, "content_filter"), unsure, 1),
        (
            "openai",
            choice(
                json!({"message": {"content": "", "reasoning_content": "So"}, "finish_reason": "length"}),
            ),
            down,
            3,
        ),
        (
            "openai",
            choice(json!({"message": {"content": null, "reasoning": answer("true")}})),
            down,
            3,
        ),
        (
            "openai",
            choice(json!({"message": {"content": null, "refusal": "I cannot."}})),
            unsure,
            1,
        ),
        (
            "openai",
            choice(json!({"message": {"content": answer("true")}, "error": {"code": 502}})),
            down,
            3,
        ),
        (
            "openai",
            error(200, json!({"code": 402, "message": "No credit"})),
            down,
            1,
        ),
        (
            "openai",
            error(200, json!({"code": 400, "message": too_long})),
            unsure,
            1,
        ),
        ("openai", error(200, json!({})), down, 3),
        (
            "openai",
            ScriptedReply {
                status: 200,
                body: "<html>Sign in</html>".into(),
                header: None,
            },
            down,
            3,
        ),
        (
            "openai",
            error(400, json!({"type": "exceed_context_size_error"})),
            unsure,
            1,
        ),
        (
            "openai",
            reply(400, json!({"object": "error", "message": too_long})),
            unsure,
            1,
        ),
        (
            "openai",
            error(400, json!({"code": "content_filter"})),
            unsure,
            1,
        ),
        (
            "openai",
            error(401, json!({"message": "Invalid API Key"})),
            down,
            1,
        ),
        (
            "openai",
            error(404, json!({"message": "model 'm' not found"})),
            down,
            1,
        ),
        (
            "openai",
            error(429, json!({"code": "insufficient_quota"})),
            down,
            1,
        ),
        (
            "openai",
            ScriptedReply {
                status: 429,
                body: "{}".into(),
                header: Some(("Retry-After", "3600".into())),
            },
            down,
            1,
        ),
        (
            "openai",
            error(503, json!({"message": "Loading model"})),
            down,
            3,
        ),
        ("openai", thought("", answer("true")), None, 1),
        (
            "openai",
            thought(&answer("unsure"), answer("true")),
            unsure,
            1,
        ),
        (
            "openai",
            thought("", format!("Perhaps\n{}", answer("true"))),
            down,
            3,
        ),
        ("openai", shared_context_full(500), down, 4),
        ("openai", shared_context_full(400), unsure, 2),
        ("openai", ollama_v1(1499), None, 1),
        ("openai", ollama_v1(512), unsure, 1),
        ("ollama", native("stop"), None, 1),
        ("ollama", native("length"), down, 3),
        (
            "ollama",
            error(400, "the input length exceeds the context length".into()),
            unsure,
            1,
        ),
        ("anthropic", anthropic("end_turn"), None, 1),
        ("anthropic", anthropic("refusal"), unsure, 1),
        ("anthropic", anthropic("max_tokens"), down, 3),
        (
            "anthropic",
            anthropic("model_context_window_exceeded"),
            unsure,
            1,
        ),
        (
            "anthropic",
            error(
                400,
                json!({"message": "prompt is too long: 9 tokens > 8 maximum"}),
            ),
            unsure,
            1,
        ),
        (
            "anthropic",
            error(529, json!({"type": "overloaded_error"})),
            down,
            3,
        ),
    ]
}

#[test]
fn every_kind_of_reply_has_its_finding_and_bounded_retries() {
    thread::scope(|scope| {
        for (api, reply, code, requests) in replies() {
            scope.spawn(move || {
                let endpoint = ScriptedEndpoint::always(reply.clone());
                let judge = endpoint.judge(&format!("api = '{api}'"));
                let mut questions = judge.question_set(&POLICY, Some("Raise a."), &[]);
                questions.add(&diff("a.py", "a = 1\n", "a = 2\n"), Some("Raise a."));
                let ruling = rule(&judge, questions, &NoCache);
                assert_eq!(
                    (codes(&ruling.findings), ruling.cost.requests),
                    (Vec::from_iter(code), requests),
                    "{}",
                    reply.body
                );
            });
        }
    });
}

#[test]
fn ollama_s_silent_cut_is_seen_at_any_context_size() {
    for (read, code) in [
        (3001, Some(JudgeUnsure)),
        (2990, Some(JudgeUnsure)),
        (2048, None),
    ] {
        let endpoint = ScriptedEndpoint::start(move |request| match &*request.path {
            "/api/ps" => reply(
                200,
                json!({"models": [{"name": "m:latest", "context_length": 3001}]}),
            ),
            _ => ollama_v1(read),
        });
        assert_eq!(
            codes(&ask(&endpoint.judge(""))),
            Vec::from_iter(code),
            "{read}"
        );
    }
    let long = diff("f", "", &"some more words\n".repeat(500));
    let findings = ask_about(
        &ScriptedEndpoint::always(ollama_v1(1001)).judge(""),
        &long,
        "Add words.",
        &NoCache,
    );
    assert_eq!(codes(&findings), [JudgeUnsure]);

    let code = diff(
        "f",
        "",
        &"total.add(price(item),tax.rate_for(item.kind));\n".repeat(300),
    );
    let mut gateway = completion(answer("true"), "stop");
    gateway["usage"] = json!({"prompt_tokens": 2047});
    let native = json!({"message": {"content": answer("true")}, "prompt_eval_count": 2048});
    for (keys, body) in [("", gateway), ("api = 'ollama'", native)] {
        let findings = ask_about(
            &ScriptedEndpoint::always(reply(200, body)).judge(keys),
            &code,
            "Add tax.",
            &NoCache,
        );
        assert_eq!(codes(&findings), [JudgeUnsure], "{keys}");
    }
}

#[test]
fn a_rate_limit_is_waited_out() {
    let limited = AtomicBool::new(true);
    let endpoint = ScriptedEndpoint::start(move |_| match limited.swap(false, Relaxed) {
        true => ScriptedReply {
            status: 429,
            body: "{}".into(),
            header: Some(("Retry-After", "1".into())),
        },
        false => says("true"),
    });
    assert_eq!(ask(&endpoint.judge("")), []);
}

#[test]
fn parameters_that_a_reasoning_model_refuses_are_dropped_once() {
    let endpoint = ScriptedEndpoint::start(|request| {
        match (
            request.body.get("max_tokens"),
            request.body.get("temperature"),
        ) {
            (Some(_), _) => error(
                400,
                json!({"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}),
            ),
            (_, Some(_)) => error(
                400,
                json!({"message": "Unsupported value", "param": "temperature"}),
            ),
            _ if request.body.get("top_logprobs").is_some() => {
                error(403, "You are not allowed to request logprobs".into())
            }
            _ => says("true"),
        }
    });
    let judge = endpoint.judge("");
    assert_eq!((ask(&judge), ask(&judge)), (vec![], vec![]));
    assert_eq!(endpoint.requests().len(), 5);
    assert!(endpoint.requests()[4].body["max_completion_tokens"].is_u64());
}

#[test]
fn each_api_gets_its_path_key_and_extras() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("key"), "\u{feff}k3y\r\n").unwrap();
    let sent = |keys: &str, reply| {
        let endpoint = ScriptedEndpoint::always(reply);
        assert_eq!(
            ask(&judge_at(
                &endpoint.url,
                &format!("api_key_file = 'key'\n{keys}"),
                dir.path()
            )),
            []
        );
        endpoint.requests().remove(0)
    };

    let request = sent("headers.X-Team = 'gate'\nbody.seed = 7", says("true"));
    assert_eq!(
        (&*request.path, &*request.headers["authorization"]),
        ("/v1/chat/completions", "Bearer k3y")
    );
    assert_eq!(
        (&*request.headers["x-team"], &request.body["seed"]),
        ("gate", &json!(7))
    );

    let request = sent("api_key_header = 'api-key'", says("true"));
    assert!(request.headers["api-key"] == "k3y" && !request.headers.contains_key("authorization"));

    let ReceivedRequest { path, body, .. } = sent(
        "api = 'ollama'\ncontext_tokens = 5000\nbody.options.seed = 7",
        native("stop"),
    );
    assert_eq!(
        (&*path, &body["truncate"], &body["stream"]),
        ("/api/chat", &json!(false), &json!(false))
    );
    assert_eq!(
        (&body["options"]["num_ctx"], &body["options"]["seed"]),
        (&json!(5000), &json!(7))
    );

    let ReceivedRequest {
        path,
        headers,
        body,
    } = sent("api = 'anthropic'", anthropic("end_turn"));
    assert_eq!(
        (
            &*path,
            &*headers["x-api-key"],
            &*headers["anthropic-version"]
        ),
        ("/v1/messages", "k3y", "2023-06-01")
    );
    assert!(
        body["system"].is_string()
            && body["max_tokens"].is_u64()
            && body["messages"][0]["role"] == "user"
    );
}

#[test]
fn api_key_env_is_looked_up_in_the_given_environment_only() {
    let endpoint = ScriptedEndpoint::always(says("true"));
    assert_eq!(ask(&endpoint.judge("api_key_env = 'JUDGE_KEY'")), []);
    assert_eq!(
        endpoint.requests()[0].headers["authorization"],
        "Bearer key-from-env"
    );
    // Cargo sets this one for the test's own process.
    let findings = ask(&endpoint.judge("api_key_env = 'CARGO_PKG_NAME'"));
    assert_eq!(codes(&findings), [JudgeUnavailable]);
}

#[test]
fn an_echoed_secret_reaches_no_finding_and_no_cache() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("key"), "key-s3cret").unwrap();
    for status in [200, 400, 401] {
        let endpoint = ScriptedEndpoint::start(move |request| {
            let echo = format!(
                "{} {} {}",
                request.headers["authorization"], request.headers["x-token"], request.path
            );
            match status {
                200 => reply(
                    200,
                    completion(
                        json!({"verdict": "false", "reason": echo}).to_string(),
                        "stop",
                    ),
                ),
                _ => error(status, json!({"message": echo})),
            }
        });
        let url = format!("{}/v1?code=query-s3cret", endpoint.url);
        let judge = judge_at(
            &url,
            "api_key_file = 'key'\nheaders.X-Token = 'header-s3cret'",
            dir.path(),
        );
        let cache = MemoryCache::default();
        let findings = ask_about(&judge, &diff("f", "a", "b"), "B.", &cache);
        let output = format!("{findings:?} {:?}", cache.0);
        assert!(
            findings.len() == 1 && !output.contains("s3cret"),
            "{output}"
        );
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = ScriptedEndpoint::always(says("true"));
    let endpoint = ScriptedEndpoint::always(ScriptedReply {
        status: 302,
        body: String::new(),
        header: Some(("Location", elsewhere.url.clone())),
    });
    assert!(
        ask(&endpoint.judge(""))[0]
            .message
            .contains("redirects are not followed")
    );
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn a_fault_in_the_set_up_is_an_outage_that_names_it() {
    let endpoint = ScriptedEndpoint::always(says("true"));
    for (keys, cause) in [
        ("api_key_file = 'absent'", "api_key_file cannot be read"),
        ("api_key_file = 'Cargo.toml'", "holds more than a key"),
        ("api_key_env = 'CLAIMHOOK_TEST_UNSET'", "holds no key"),
        ("ca_file = 'Cargo.toml'", "holds no certificate"),
    ] {
        let findings = ask(&endpoint.judge(keys));
        assert!(
            codes(&findings) == [JudgeUnavailable] && findings[0].message.contains(cause),
            "{findings:?}"
        );
    }
    assert_eq!(endpoint.requests().len(), 0);
}

#[test]
fn a_server_that_hangs_up_is_an_outage() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    assert_eq!(
        codes(&ask(&judge_at(&url, "timeout_secs = 1", Path::new(".")))),
        [JudgeUnavailable]
    );
}
