//! Ollama's native chat API, which alone lets a request set the context and forbid truncation.

use serde_json::{Value, json};

use super::{Ending, Reply};
use crate::prompt::Prompt;

pub fn request(prompt: &Prompt, context_tokens: usize, reply_tokens: usize) -> Value {
    json!({
        "messages": super::messages_with_system(prompt),
        "stream": false,
        "truncate": false,
        "shift": false,
        "format": super::schema(),
        "options": {"temperature": 0, "num_ctx": context_tokens, "num_predict": reply_tokens},
    })
}

pub fn reply(body: &Value) -> Option<Reply> {
    Some(Reply {
        text: super::text_of(&body.get("message")?["content"]),
        ending: if body["done_reason"] == "length" { Ending::Length } else { Ending::Complete },
        prompt_tokens: body["prompt_eval_count"].as_u64(),
        reply_tokens: body["eval_count"].as_u64(),
        from_ollama: false,
    })
}
