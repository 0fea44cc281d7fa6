//! The parts of a request that the APIs share.

use serde_json::{Value, json};

use crate::prompt::Prompt;

/// The JSON schema of an answer. Models write the keys in this order, so the verdict comes first.
pub fn answer_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "verdict": {"type": "string", "enum": ["yes", "no", "unsure"]},
            "reason": {"type": "string"},
        },
        "required": ["verdict", "reason"],
        "additionalProperties": false,
    })
}

/// One message of a conversation.
pub fn message(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

/// All the messages of `prompt`, the system message first.
pub fn messages_with_system(prompt: &Prompt) -> Value {
    json!([
        message("system", prompt.system()),
        message("user", &prompt.question),
    ])
}
