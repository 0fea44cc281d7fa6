//! Writes requests in the formats of the OpenAI, Ollama and Anthropic APIs.
//!
//! OpenAI's chat completions are also what Azure, OpenRouter, vLLM, llama.cpp and LM Studio serve.

use std::collections::BTreeSet;

use claimhook_core::policy::{Api, JudgePolicy};
use serde_json::{Value, json};
use ureq::http::Uri;

use crate::question::Prompt;

/// The value of the `anthropic-version` header.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// A set of parameters, such as those that an endpoint has refused.
pub type Parameters = BTreeSet<Parameter>;

/// A part of a request that an endpoint may refuse, and that a question can do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Parameter {
    /// The probabilities of the reply's tokens.
    Logprobs,
    /// The older name of `max_completion_tokens`.
    MaxTokens,
    /// The temperature of 0.
    Temperature,
    /// The answer's schema, for chat completions.
    ResponseFormat,
    /// The answer's schema, for Anthropic.
    OutputConfig,
    /// The probabilities, for as long as routing is strict.
    RoutedLogprobs,
    /// OpenRouter's use of only those providers that take every parameter.
    StrictRouting,
}

impl Parameter {
    /// Every parameter.
    pub const ALL: [Self; 7] = [
        Self::Logprobs,
        Self::MaxTokens,
        Self::Temperature,
        Self::ResponseFormat,
        Self::OutputConfig,
        Self::RoutedLogprobs,
        Self::StrictRouting,
    ];

    /// Its name, which for all but those of routing is its key in a request.
    pub fn name(self) -> &'static str {
        match self {
            Self::Logprobs => "logprobs",
            Self::MaxTokens => "max_tokens",
            Self::Temperature => "temperature",
            Self::ResponseFormat => "response_format",
            Self::OutputConfig => "output_config",
            Self::RoutedLogprobs => "routed logprobs",
            Self::StrictRouting => "strict routing",
        }
    }
}

/// The URL that prompts are posted to, given a server's root, its base URL or the full address.
pub(crate) fn chat_url(policy: &JudgePolicy) -> Option<Uri> {
    let (api, written) = (policy.api, policy.url.as_deref()?);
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
            let root = tails.iter().find_map(|tail| address.strip_suffix(tail));
            format!("{}/api/chat", root.unwrap_or(address))
        }
    };
    let url: Uri = format!("{address}{query}").parse().ok()?;
    matches!(url.scheme_str(), Some("http" | "https")).then_some(url)
}

/// The names and values of the headers that the API needs, with `key` in the one that it expects.
pub fn headers(policy: &JudgePolicy, url: &Uri, key: Option<String>) -> Vec<(String, String)> {
    let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
    let default_key_header = if policy.api == Api::Anthropic {
        headers.push(("anthropic-version".to_owned(), ANTHROPIC_VERSION.to_owned()));
        Some("x-api-key")
    } else {
        let is_azure = url.host().is_some_and(|host| host.ends_with(".azure.com"));
        is_azure.then_some("api-key")
    };
    let key_header = policy.api_key_header.as_deref().or(default_key_header);
    headers.extend(key.map(|key| match key_header {
        Some(name) => (name.to_owned(), key),
        None => ("authorization".to_owned(), format!("Bearer {key}")),
    }));
    headers
}

/// The request for `prompt`, without the parameters in `refused` and with the policy's own.
pub fn body(
    policy: &JudgePolicy,
    url: &Uri,
    prompt: &Prompt,
    reply_tokens: usize,
    refused: &Parameters,
) -> Value {
    let mut request = bare_body(policy, prompt, reply_tokens, refused);
    let is_openrouter = url.host().is_some_and(|it| it.ends_with("openrouter.ai"));
    let is_strict = !refused.contains(&Parameter::StrictRouting);
    if policy.api == Api::OpenAi && is_openrouter {
        // Without this, it drops the middle of a prompt that is too long.
        request["plugins"] = json!([{"id": "context-compression", "enabled": false}]);
        // Without this, it may pick a provider that ignores the schema or gives no probabilities.
        if is_strict {
            request["provider"] = json!({"require_parameters": true});
        }
    }
    let lacks_logprobs = policy.api == Api::Anthropic
        || refused.contains(&Parameter::Logprobs)
        || is_strict && refused.contains(&Parameter::RoutedLogprobs);
    if !lacks_logprobs && policy.min_confidence > 0.0 {
        request["logprobs"] = json!(true);
        request["top_logprobs"] = json!(5);
    }
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|name, _| !refused.iter().any(|parameter| parameter.name() == name));
        // Google advises against a lower temperature for these, at which they may go round in circles.
        if policy.model.iter().any(|name| name.contains("gemini")) {
            fields.remove("temperature");
        }
    }
    request["model"] = json!(policy.model);
    merge_json(&mut request, &Value::Object(policy.body.clone()));
    request
}

/// The messages, the reply's limit and the answer's schema, as the policy's API names them.
fn bare_body(
    policy: &JudgePolicy,
    prompt: &Prompt,
    reply_tokens: usize,
    refused: &Parameters,
) -> Value {
    // Models write the keys in this order, so the verdict comes first.
    let schema = json!({
        "type": "object",
        "properties": {
            "verdict": {"type": "string", "enum": ["yes", "no", "unsure"]},
            "reason": {"type": "string"},
        },
        "required": ["verdict", "reason"],
        "additionalProperties": false,
    });
    let [system, question] = prompt.texts();
    let question = json!({"role": "user", "content": question});
    let messages = json!([{"role": "system", "content": system}, question]);
    match policy.api {
        Api::OpenAi => {
            let is_renamed = refused.contains(&Parameter::MaxTokens)
                || policy.body.contains_key("max_completion_tokens");
            let limit = match is_renamed {
                true => "max_completion_tokens",
                false => "max_tokens",
            };
            json!({
                "messages": messages,
                "temperature": 0,
                limit: reply_tokens,
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": "judgement", "strict": true, "schema": schema},
                },
            })
        }
        // Only Ollama's native API lets a request set the context and forbid truncation.
        Api::Ollama => json!({
            "messages": messages,
            "stream": false,
            "truncate": false,
            "shift": false,
            "format": schema,
            "options": {
                "temperature": 0,
                "num_ctx": policy.context_tokens(),
                "num_predict": reply_tokens,
            },
        }),
        Api::Anthropic => json!({
            "system": system,
            "messages": [question],
            "temperature": 0,
            "max_tokens": reply_tokens,
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        }),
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
        let chat_url = |api, written: &str| {
            chat_url(&JudgePolicy {
                api,
                url: Some(written.to_owned()),
                ..JudgePolicy::default()
            })
        };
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
}
