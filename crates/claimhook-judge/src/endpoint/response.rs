//! Reads what an endpoint answers: a model's reply in the format of the OpenAI, Ollama or Anthropic
//! API, or an error in whichever shape and under whichever status it comes.

use claimhook_core::policy::Api;
use serde_json::Value;

use super::request::{Parameter, Parameters};

/// Why the model stopped writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StopReason {
    /// It had finished.
    Complete,
    /// It reached the reply's token limit.
    Length,
    /// It, or a content filter, refused.
    Refusal,
    /// Its context was full.
    Overflow,
}

/// A successful response from any of the APIs.
pub(crate) struct ModelReply {
    /// What the model wrote.
    pub text: String,
    /// Why it stopped.
    pub stop_reason: StopReason,
    /// The probability that the model gave to "true", where the endpoint tells.
    pub confidence: Option<f64>,
    /// The tokens that it read, or 0 if the endpoint does not tell.
    pub prompt_tokens: u64,
    /// The tokens that it wrote, or 0 if the endpoint does not tell.
    pub reply_tokens: u64,
    /// Whether Ollama's OpenAI-compatible API wrote this.
    pub from_ollama: bool,
}

impl ModelReply {
    /// Reads the body of a successful response. `None` if it holds no reply in the format of `api`.
    pub fn parse(api: Api, body: &str) -> Option<Self> {
        let body = serde_json::from_str(body).ok()?;
        match api {
            Api::OpenAi => openai_reply(&body),
            Api::Ollama => ollama_reply(&body),
            Api::Anthropic => anthropic_reply(&body),
        }
    }
}

fn openai_reply(body: &Value) -> Option<ModelReply> {
    let choice = body["choices"].get(0)?;
    let refusal = choice["message"]["refusal"]
        .as_str()
        .filter(|refusal| !refusal.is_empty());
    let stop_reason = match choice["finish_reason"].as_str() {
        _ if refusal.is_some() => StopReason::Refusal,
        Some("content_filter") => StopReason::Refusal,
        Some("length") => StopReason::Length,
        Some("model_length") => StopReason::Overflow,
        Some("error" | "abort") => return None,
        _ => StopReason::Complete,
    };
    Some(ModelReply {
        text: refusal.map_or_else(|| answer_text(choice), str::to_owned),
        stop_reason,
        confidence: confidence_in_true(&choice["logprobs"]["content"]),
        prompt_tokens: body["usage"]["prompt_tokens"].as_u64().unwrap_or(0),
        reply_tokens: body["usage"]["completion_tokens"].as_u64().unwrap_or(0),
        from_ollama: body["system_fingerprint"] == "fp_ollama",
    })
}

/// What the model wrote as its answer.
///
/// LM Studio can apply the schema to a model's thinking, and leave the content empty. Thinking counts
/// only if it ended by itself and is one JSON object: prose may try out a verdict, or quote one.
fn answer_text(choice: &Value) -> String {
    let content = content_text(&choice["message"]["content"]);
    let has_ended_empty = content.trim().is_empty() && choice["finish_reason"] == "stop";
    let is_object =
        |text: &str| serde_json::from_str::<Value>(text).is_ok_and(|json| json.is_object());
    match choice["message"]["reasoning_content"].as_str() {
        Some(thinking) if has_ended_empty && is_object(thinking) => thinking.to_owned(),
        _ => content,
    }
}

fn ollama_reply(body: &Value) -> Option<ModelReply> {
    Some(ModelReply {
        text: content_text(&body.get("message").filter(|_| body["done"] != false)?["content"]),
        stop_reason: match body["done_reason"].as_str() {
            Some("length") => StopReason::Length,
            _ => StopReason::Complete,
        },
        confidence: confidence_in_true(&body["logprobs"]),
        prompt_tokens: body["prompt_eval_count"].as_u64().unwrap_or(0),
        reply_tokens: body["eval_count"].as_u64().unwrap_or(0),
        from_ollama: false,
    })
}

fn anthropic_reply(body: &Value) -> Option<ModelReply> {
    let stop_reason = match body["stop_reason"].as_str() {
        Some("refusal") => StopReason::Refusal,
        Some("max_tokens") => StopReason::Length,
        Some("model_context_window_exceeded") => StopReason::Overflow,
        _ => StopReason::Complete,
    };
    Some(ModelReply {
        text: content_text(body.get("content")?),
        stop_reason,
        confidence: None,
        prompt_tokens: body["usage"]["input_tokens"].as_u64().unwrap_or(0),
        reply_tokens: body["usage"]["output_tokens"].as_u64().unwrap_or(0),
        from_ollama: false,
    })
}

/// The text of a message's content: a string, or blocks of which some may be thinking.
fn content_text(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks
            .iter()
            .filter(|block| block["type"] == "text")
            .filter_map(|block| block["text"].as_str())
            .collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

/// The share of "yes", or "true", among the three verdicts, at the token where the model chose. `None` if
/// `tokens`, a list in the form that OpenAI and Ollama share, does not tell.
fn confidence_in_true(tokens: &Value) -> Option<f64> {
    const KEY: &str = "\"verdict\"";

    let tokens = tokens.as_array()?;
    let text: String = tokens.iter().map(token_text).collect();
    let after_key = text.rfind(KEY)? + KEY.len();
    let word = after_key + text[after_key..].find(|c: char| c.is_ascii_alphabetic())?;
    let mut end = 0;
    let chosen = tokens.iter().find(|token| {
        end += token_text(token).len();
        end > word
    })?;
    let probability_of = |spellings: &[&str]| -> f64 {
        let begins = |candidate: &&Value| {
            let start = token_text(candidate)
                .trim_matches(|c: char| !c.is_ascii_alphabetic())
                .to_lowercase();
            !start.is_empty() && spellings.iter().any(|word| word.starts_with(&start))
        };
        let candidates = chosen["top_logprobs"].as_array().into_iter().flatten();
        candidates
            .filter(begins)
            .filter_map(|candidate| candidate["logprob"].as_f64())
            .map(f64::exp)
            .sum()
    };
    let [yes, no, unsure] =
        [&["yes", "true"][..], &["no", "false"], &["unsure"]].map(probability_of);
    Some(yes / (yes + no + unsure)).filter(|share| share.is_finite())
}

fn token_text(token: &Value) -> &str {
    token["token"].as_str().unwrap_or_default()
}

/// An error that an endpoint reports. The APIs share no codes for most causes, so those are told by
/// the words that servers use.
pub(crate) struct ApiError {
    /// The HTTP status, or the one that an error inside a 200 gives.
    pub status: u16,
    /// The endpoint's own words, which may quote a credential.
    pub message: String,
    /// The whole error in lower case: providers put the decisive word in any of its fields.
    detail: String,
}

impl ApiError {
    /// The error that a response reports, if it reports one.
    pub(crate) fn from_response(status: u16, body: &str) -> Option<Self> {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let nested = [&json["error"], &json["choices"][0]["error"]]
            .into_iter()
            .find(|error| !error.is_null());
        let succeeded = (200..300).contains(&status);
        if succeeded && nested.is_none() && json["object"] != "error" {
            return None;
        }
        let error = nested.unwrap_or(&json);
        let inner_status = error["code"]
            .as_u64()
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| (400..600).contains(code));
        let whole = match error {
            Value::Null => body.to_owned(),
            _ => error.to_string(),
        };
        let message = error["message"].as_str().or(error.as_str());
        Some(Self {
            status: inner_status.filter(|_| succeeded).unwrap_or(status),
            message: message.unwrap_or(&whole).to_owned(),
            detail: whole.to_lowercase(),
        })
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.detail.contains(phrase))
    }

    /// Whether the context that all of llama.cpp's running requests share is full. It then fails
    /// them all, with status 500; LM Studio passes its words on with 400.
    pub(crate) fn is_shared_context_full(&self) -> bool {
        self.mentions(&["context size has been exceeded"])
    }

    /// Whether the model used up its reply, which OpenAI can report as an error.
    pub(crate) fn is_reply_cut_off(&self) -> bool {
        self.mentions(&["model output limit was reached"])
    }

    /// Whether the prompt is too long for the model's context.
    pub(crate) fn is_overflow(&self) -> bool {
        let phrases = [
            "context length",
            "context_length",
            "context size",
            "context_size",
            "context window",
            "context limit",
            "maximum model length",
            "prompt is too long",
            "input is too long",
            "maximum number of tokens allowed",
        ];
        // A server that fails to load a model may name its context too.
        let blames_the_prompt = self.status < 500
            || self.mentions(&["exceed", "too long"]) && !self.is_shared_context_full();
        self.status == 413
            || !matches!(self.status, 401 | 403 | 429)
                && blames_the_prompt
                && self.mentions(&phrases)
    }

    /// Whether the provider's content filter refused the prompt.
    pub(crate) fn is_content_filter(&self) -> bool {
        let codes = [
            "content_filter",
            "content_policy",
            "invalid_prompt",
            "flagged_input",
        ];
        self.status < 500 && self.mentions(&codes)
    }

    /// Whether the account has no quota or credit left.
    pub(crate) fn is_out_of_credit(&self) -> bool {
        self.status == 402 || self.mentions(&["insufficient_quota", "credit balance"])
    }

    /// The parameter of `request` that this error turns down, if a question can do without it.
    /// `refused` are those that the request was already written without.
    pub(crate) fn refused_parameter(
        &self,
        request: &Value,
        refused: &Parameters,
    ) -> Option<Parameter> {
        let parameter = if request["provider"]["require_parameters"] == true
            && self.status == 404
            && self.mentions(&["no endpoints found that"])
        {
            // OpenRouter does not say which parameter no provider takes, so the rarest goes first,
            // and then strict routing itself.
            if request["logprobs"] == true && !refused.contains(&Parameter::RoutedLogprobs) {
                Parameter::RoutedLogprobs
            } else {
                Parameter::StrictRouting
            }
        } else {
            self.named_parameter(request)?
        };
        (!refused.contains(&parameter)).then_some(parameter)
    }

    /// The optional parameter of `request` that this error names.
    fn named_parameter(&self, request: &Value) -> Option<Parameter> {
        let is_named = |parameter: &Parameter| {
            let signs: &[&str] = match parameter {
                Parameter::Logprobs => &["logprob"],
                Parameter::MaxTokens => &["max_completion_tokens"],
                Parameter::Temperature => &["temperature"],
                Parameter::ResponseFormat => {
                    &["response_format", "json_schema", "structured output"]
                }
                Parameter::OutputConfig => &["output_config", "output format", "structured output"],
                Parameter::RoutedLogprobs | Parameter::StrictRouting => &[],
            };
            request.get(parameter.name()).is_some() && self.mentions(signs)
        };
        let named = Parameter::ALL.into_iter().find(is_named);
        named.filter(|_| matches!(self.status, 400 | 403 | 422))
    }
}

#[cfg(test)]
mod tests {
    use super::super::request;
    use crate::question::Prompt;
    use claimhook_core::policy::JudgePolicy;
    use serde_json::json;
    use ureq::http::Uri;

    use super::*;

    #[test]
    fn spellings_of_one_verdict_count_together() {
        let top = [
            ("yes", 0.4),
            (" \"True", 0.2),
            ("fal", 0.1),
            ("uns", 0.1),
            ("\n", 0.2),
        ]
        .map(|(token, probability)| json!({"token": token, "logprob": f64::ln(probability)}));
        let tokens = json!([
            {"token": "{\"reason\": \"true\", \"ver"}, {"token": "dict\":"}, {"token": " \""},
            {"token": "true", "top_logprobs": top}, {"token": "\"}"},
        ]);
        assert!((confidence_in_true(&tokens).unwrap() - 0.75).abs() < 1e-9);
    }

    #[test]
    fn missing_probabilities_are_no_doubt() {
        for tokens in [
            json!(null),
            json!([]),
            json!([{"token": "{\"verdict\": \"true\"}", "top_logprobs": []}]),
        ] {
            assert_eq!(confidence_in_true(&tokens), None);
        }
    }

    #[test]
    fn openrouter_routes_strictly_until_no_provider_is_left() {
        let (policy, url) = (
            JudgePolicy::default(),
            Uri::from_static("https://openrouter.ai/"),
        );
        let prompt = Prompt::default();
        let message = "No endpoints found that can handle the requested parameters.";
        let body = json!({"error": {"code": 404, "message": message}}).to_string();
        let error = ApiError::from_response(404, &body).unwrap();
        let mut refused = Parameters::new();
        for (is_strict, has_logprobs) in [(true, true), (true, false), (false, true)] {
            let request = request::body(&policy, &url, &prompt, 1, &refused);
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
