//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Ending, Reply};
use crate::prompt::Prompt;

pub const VERSION: &str = "2023-06-01";

pub fn request(prompt: &Prompt, reply_tokens: usize) -> Value {
    json!({
        "system": prompt.system(),
        "messages": prompt.turns().map(super::message).collect::<Value>(),
        "temperature": 0,
        "max_tokens": reply_tokens,
        "output_config": {"format": {"type": "json_schema", "schema": super::schema()}},
    })
}

pub fn reply(body: &Value) -> Option<Reply> {
    let ending = match body["stop_reason"].as_str() {
        Some("refusal") => Ending::Refusal,
        Some("max_tokens") => Ending::Length,
        Some("model_context_window_exceeded") => Ending::Overflow,
        _ => Ending::Complete,
    };
    Some(Reply {
        text: super::text_of(body.get("content")?),
        ending,
        confidence: None,
        prompt_tokens: body["usage"]["input_tokens"].as_u64(),
        reply_tokens: body["usage"]["output_tokens"].as_u64(),
        from_ollama: false,
    })
}
