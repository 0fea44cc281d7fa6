//! Writes requests and reads replies in the formats of the OpenAI, Ollama and Anthropic APIs.

mod anthropic;
mod api_error;
mod confidence;
pub mod ollama;
mod openai;
mod openrouter;
mod parameter;
mod reply;
mod request_parts;

use claimhook_core::policy::{Api, JudgePolicy};
use serde_json::{Value, json};
use ureq::http::Uri;

pub use self::api_error::ApiError;
pub use self::parameter::{Parameter, Parameters};
pub use self::reply::{ModelReply, StopReason};
use crate::prompt::Prompt;

/// The URL that prompts are posted to, given a server's root, its base URL or the full address.
pub fn chat_url(api: Api, written: &str) -> Option<Uri> {
    let (address, query) = written.split_at(written.find('?').unwrap_or(written.len()));
    let address = address.trim_end_matches('/');
    let with_path = |tail: &str| match address {
        _ if address.ends_with(tail) => address.to_owned(),
        _ if address.matches('/').count() == 2
            || api == Api::Anthropic && !address.ends_with("/v1") =>
        {
            format!("{address}/v1{tail}")
        }
        _ => format!("{address}{tail}"),
    };
    let address = match api {
        Api::OpenAi => with_path("/chat/completions"),
        Api::Anthropic => with_path("/messages"),
        Api::Ollama => {
            let tails = ["/api/chat", "/api", "/v1/chat/completions", "/v1"];
            format!(
                "{}/api/chat",
                tails
                    .iter()
                    .find_map(|tail| address.strip_suffix(tail))
                    .unwrap_or(address)
            )
        }
    };
    format!("{address}{query}")
        .parse::<Uri>()
        .ok()
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
}

/// The names and values of the headers that the API needs, with `key` in the one that it expects.
pub fn headers(policy: &JudgePolicy, url: &Uri, key: Option<String>) -> Vec<(String, String)> {
    let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
    let default_key_header = if policy.api == Api::Anthropic {
        headers.push((
            "anthropic-version".to_owned(),
            anthropic::VERSION.to_owned(),
        ));
        Some("x-api-key")
    } else {
        url.host()
            .is_some_and(|host| host.ends_with(".azure.com"))
            .then_some("api-key")
    };
    headers.extend(key.map(
        |key| match policy.api_key_header.as_deref().or(default_key_header) {
            Some(name) => (name.to_owned(), key),
            None => ("authorization".to_owned(), format!("Bearer {key}")),
        },
    ));
    headers
}

/// The request for `prompt`, without the parameters in `refused` and with the policy's own.
pub fn request_body(
    policy: &JudgePolicy,
    url: &Uri,
    prompt: &Prompt,
    reply_tokens: usize,
    refused: &Parameters,
) -> Value {
    let mut request = match policy.api {
        Api::OpenAi => {
            let renamed = refused.contains(&Parameter::MaxTokens)
                || policy.body.contains_key("max_completion_tokens");
            let limit_name = if renamed {
                "max_completion_tokens"
            } else {
                "max_tokens"
            };
            let mut request = openai::request_body(prompt, limit_name, reply_tokens);
            openrouter::add_settings(&mut request, url, refused);
            request
        }
        Api::Ollama => ollama::request_body(prompt, policy.context_tokens, reply_tokens),
        Api::Anthropic => anthropic::request_body(prompt, reply_tokens),
    };
    let takes_logprobs = policy.api != Api::Anthropic
        && !refused.contains(&Parameter::Logprobs)
        && !openrouter::rules_out_logprobs(refused);
    if takes_logprobs && policy.min_confidence > 0.0 {
        request["logprobs"] = json!(true);
        request["top_logprobs"] = json!(5);
    }
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|name, _| !refused.iter().any(|parameter| parameter.name() == name));
    }
    request["model"] = json!(policy.model);
    merge_json(&mut request, &Value::Object(policy.body.clone()));
    request
}

/// Reads the body of a successful response. `None` if it is not in the format of `api`.
pub fn parse_reply(api: Api, body: &str) -> Option<ModelReply> {
    let body = serde_json::from_str(body).ok()?;
    match api {
        Api::OpenAi => openai::parse_reply(&body),
        Api::Ollama => ollama::parse_reply(&body),
        Api::Anthropic => anthropic::parse_reply(&body),
    }
}

/// Merges `extra` into `request`, table by table. Values of `extra` win.
fn merge_json(request: &mut Value, extra: &Value) {
    match (request, extra) {
        // A table with a type of its own is another kind of thing, and replaces ours.
        (Value::Object(ours), Value::Object(theirs))
            if !(ours.contains_key("type") && theirs.contains_key("type")) =>
        {
            for (name, value) in theirs {
                merge_json(ours.entry(name).or_insert(Value::Null), value);
            }
        }
        (ours, theirs) => *ours = theirs.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_taken_as_people_write_them() {
        for (api, written, expected) in [
            (Api::OpenAi, "http://h:1", "http://h:1/v1/chat/completions"),
            (
                Api::OpenAi,
                "http://h/api/v1/",
                "http://h/api/v1/chat/completions",
            ),
            (
                Api::OpenAi,
                "http://h/v1/chat/completions",
                "http://h/v1/chat/completions",
            ),
            (
                Api::OpenAi,
                "https://h/deployments/d?api-version=1",
                "https://h/deployments/d/chat/completions?api-version=1",
            ),
            (Api::Ollama, "http://h:1", "http://h:1/api/chat"),
            (Api::Ollama, "http://h/o/v1", "http://h/o/api/chat"),
            (Api::Anthropic, "https://h", "https://h/v1/messages"),
            (Api::Anthropic, "https://h/v1", "https://h/v1/messages"),
            (
                Api::Anthropic,
                "https://h/anthropic",
                "https://h/anthropic/v1/messages",
            ),
        ] {
            assert_eq!(chat_url(api, written).unwrap().to_string(), expected);
        }
        assert_eq!(chat_url(Api::OpenAi, "localhost:8000"), None);
    }

    #[test]
    fn azure_gets_its_key_header() {
        let policy = JudgePolicy::default();
        let azure = headers(
            &policy,
            &Uri::from_static("https://r.openai.azure.com/"),
            Some("k".into()),
        );
        assert_eq!(azure[1..], [("api-key".to_owned(), "k".to_owned())]);
    }

    #[test]
    fn openrouter_routes_strictly_until_no_provider_is_left() {
        let (policy, url) = (
            JudgePolicy::default(),
            Uri::from_static("https://openrouter.ai/"),
        );
        let prompt = Prompt::new("", &crate::question_text::Statement::summary(""), &[]);
        let message = "No endpoints found that can handle the requested parameters.";
        let body = json!({"error": {"code": 404, "message": message}}).to_string();
        let error = ApiError::from_response(404, &body).unwrap();
        let mut refused = Parameters::new();
        for (is_strict, has_logprobs) in [(true, true), (true, false), (false, true)] {
            let request = request_body(&policy, &url, &prompt, 1, &refused);
            assert_eq!(request["provider"]["require_parameters"] == true, is_strict);
            assert_eq!(request["logprobs"] == true, has_logprobs);
            assert_eq!(
                request["plugins"],
                json!([{"id": "context-compression", "enabled": false}])
            );
            let next = error.refused_parameter(&request, &refused);
            assert_eq!(next.is_some(), is_strict);
            refused.extend(next);
        }
    }
}
