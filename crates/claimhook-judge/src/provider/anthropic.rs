//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::reply::{ModelReply, StopReason, content_text};
use super::request_parts::{answer_schema, message};
use crate::prompt::Prompt;

/// The value of the `anthropic-version` header.
pub const VERSION: &str = "2023-06-01";

/// The request for `prompt`.
pub fn request_body(prompt: &Prompt, reply_tokens: usize) -> Value {
    json!({
        "system": prompt.system(),
        "messages": [message("user", &prompt.question)],
        "temperature": 0,
        "max_tokens": reply_tokens,
        "output_config": {"format": {"type": "json_schema", "schema": answer_schema()}},
    })
}

/// Reads a response. `None` if it holds no reply.
pub fn parse_reply(body: &Value) -> Option<ModelReply> {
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
        prompt_tokens: body["usage"]["input_tokens"].as_u64(),
        reply_tokens: body["usage"]["output_tokens"].as_u64(),
        from_ollama: false,
    })
}
