//! Reads an error from an endpoint, in whichever shape and under whichever status it comes.
//!
//! The APIs share no codes for most causes, so those are told by the words that servers use.

use serde_json::Value;

use super::request::{Parameter, Parameters};

/// An error that an endpoint reports.
pub struct ApiError {
    /// The HTTP status, or the one that an error inside a 200 gives.
    pub status: u16,
    /// The endpoint's own words, which may quote a credential.
    pub message: String,
    /// The whole error in lower case: providers put the decisive word in any of its fields.
    detail: String,
}

impl ApiError {
    /// The error that a response reports, if it reports one.
    pub fn from_response(status: u16, body: &str) -> Option<Self> {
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
        let whole = if error.is_null() {
            body.to_owned()
        } else {
            error.to_string()
        };
        Some(Self {
            status: inner_status.filter(|_| succeeded).unwrap_or(status),
            message: error["message"]
                .as_str()
                .or(error.as_str())
                .unwrap_or(&whole)
                .to_owned(),
            detail: whole.to_lowercase(),
        })
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.detail.contains(phrase))
    }

    /// Whether the context that all of llama.cpp's running requests share is full. It then fails
    /// them all, with status 500; LM Studio passes its words on with 400.
    pub fn is_shared_context_full(&self) -> bool {
        self.mentions(&["context size has been exceeded"])
    }

    /// Whether the prompt is too long for the model's context.
    pub fn is_overflow(&self) -> bool {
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
    pub fn is_content_filter(&self) -> bool {
        self.status < 500
            && self.mentions(&[
                "content_filter",
                "content_policy",
                "invalid_prompt",
                "flagged_input",
            ])
    }

    /// Whether the account has no quota or credit left.
    pub fn is_out_of_credit(&self) -> bool {
        self.status == 402 || self.mentions(&["insufficient_quota", "credit balance"])
    }

    /// The parameter of `request` that this error turns down, if a question can do without it.
    /// `refused` are those that the request was already written without.
    pub fn refused_parameter(&self, request: &Value, refused: &Parameters) -> Option<Parameter> {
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
        let optional: [(Parameter, &[&str]); 5] = [
            (Parameter::Logprobs, &["logprob"]),
            (Parameter::MaxTokens, &["max_completion_tokens"]),
            (Parameter::Temperature, &["temperature"]),
            (
                Parameter::ResponseFormat,
                &["response_format", "json_schema", "structured output"],
            ),
            (
                Parameter::OutputConfig,
                &["output_config", "output format", "structured output"],
            ),
        ];
        let named = optional.into_iter().find(|(parameter, signs)| {
            request.get(parameter.name()).is_some() && self.mentions(signs)
        });
        named
            .filter(|_| matches!(self.status, 400 | 403 | 422))
            .map(|(parameter, _)| parameter)
    }
}

#[cfg(test)]
mod tests {
    use claimhook_core::policy::JudgePolicy;
    use serde_json::json;
    use ureq::http::Uri;

    use super::super::request;
    use super::*;
    use crate::question::Prompt;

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
