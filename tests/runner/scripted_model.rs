//! A scripted model on loopback that speaks the streaming APIs of five real agents.
//!
//! It has the agent run one shell command, which does the item and writes its claim. To a
//! judge's question it says yes.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::endpoint::ScriptedJudge;

/// The tokens that each reply says were read, and written.
pub const TOKENS: (u64, u64) = (100, 10);

const CLAIM: &str = r#"{"task_id": "one", "summary": "Add a file.", "changes": [{"path": "one.txt", "description": "Add it."}]}"#;

const WRITE_IN_LOGIN_DIRECTORY: &str = "; for d in .claude .codex .gemini .local/share/opencode; do [ ! -d ~/$d ] || touch ~/$d/kept; done";

/// The text of a reply, in JSON, and what stands for it in the answer to a judge's question.
static TEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""Done\.(\\.|[^"])*""#).unwrap());
const YES: &str = r#""{\"verdict\": \"yes\", \"reason\": \"It is so.\"}""#;

const CALL_ID: &str = "call_scripted";
const MESSAGE_ID: &str = "msg_scripted";

/// Starts a model that answers every request with this HTTP `status`.
pub fn start(status: u16) -> ScriptedJudge {
    start_with(status, |body| {
        (!has_run(body)).then(|| work_claiming("one.txt") + WRITE_IN_LOGIN_DIRECTORY)
    })
}

/// Starts a model that claims the wrong file. Only once it has been told so, it mends that and pushes.
pub fn start_with_false_claim() -> ScriptedJudge {
    start_with(200, |body| match body.split_once("CLAIMED_NOT_CHANGED") {
        None => (!has_run(body)).then(|| work_claiming("other.txt")),
        Some((_, since)) => (!has_run(since))
            .then(|| work_claiming("one.txt") + "; git add -A; git commit -qm One; git push -q"),
    })
}

fn has_run(conversation: &str) -> bool {
    conversation.contains(CALL_ID) || conversation.contains("functionResponse")
}

/// The shell command that writes `one.txt`, and a claim for `path`.
fn work_claiming(path: &str) -> String {
    let claim = CLAIM.replace("one.txt", path);
    format!("echo one > one.txt; mkdir -p .claim; echo '{claim}' > .claim/claim.json")
}

/// Starts a model that has the agent run the command that `next_command` gives for a request, if any.
fn start_with(status: u16, next_command: fn(&str) -> Option<String>) -> ScriptedJudge {
    let model = ScriptedJudge::start();
    model.script(move |body| {
        let failure = json!({"error": {"message": "scripted failure", "code": status}});
        match serde_json::from_str(body) {
            Ok(request) if status == 200 => {
                let is_question = body.contains("<change>");
                let command = next_command(body).filter(|_| !is_question);
                let reply = reply_to(&request, command, body.len());
                Some((
                    status,
                    if is_question {
                        TEXT.replace(&reply, YES).into()
                    } else {
                        reply
                    },
                ))
            }
            _ => Some((status, failure.to_string())),
        }
    });
    model
}

/// `turn` is a number that no other reply of the conversation has.
fn reply_to(request: &Value, command: Option<String>, turn: usize) -> String {
    let has_tools = request["tools"].as_array().is_some_and(|it| !it.is_empty());
    let command = command.as_deref().filter(|_| has_tools);
    let events = if request["contents"].is_array() {
        generate_content(command)
    } else if request["input"].is_array() {
        responses(command)
    } else if !request["system"].is_null() {
        messages(command, &request["model"])
    } else {
        return stream(&chat_completion(command)) + "data: [DONE]\n\n";
    };
    stream(&events)
        .replace(CALL_ID, &format!("{CALL_ID}_{turn}"))
        .replace(MESSAGE_ID, &format!("{MESSAGE_ID}_{turn}"))
}

fn stream(events: &[Value]) -> String {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

/// Anthropic's API, for Claude Code.
fn messages(command: Option<&str>, model: &Value) -> Vec<Value> {
    let (block, delta, stop) = match command {
        Some(command) => (
            json!({"type": "tool_use", "id": CALL_ID, "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": json!({"command": command}).to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "Done."}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": TOKENS.0, "output_tokens": 0});
    let message = json!({"id": MESSAGE_ID, "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": TOKENS.1}}),
        json!({"type": "message_stop"}),
    ]
}

/// OpenAI's Responses API, for Codex.
fn responses(command: Option<&str>) -> Vec<Value> {
    let item = match command {
        Some(command) => {
            let arguments = json!({"cmd": command}).to_string();
            json!({"type": "function_call", "call_id": CALL_ID, "name": "exec_command", "arguments": arguments})
        }
        None => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]})
        }
    };
    let usage = json!({"input_tokens": TOKENS.0, "output_tokens": TOKENS.1, "total_tokens": TOKENS.0 + TOKENS.1});
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "scripted", "usage": usage}}),
    ]
}

/// Google's API, for Gemini CLI.
fn generate_content(command: Option<&str>) -> Vec<Value> {
    let part = match command {
        Some(command) => {
            json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}})
        }
        None => json!({"text": "Done."}),
    };
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": TOKENS.0, "candidatesTokenCount": TOKENS.1, "totalTokenCount": TOKENS.0 + TOKENS.1},
    })]
}

/// Chat completions, for opencode and aider. aider has no tools, and takes whole files from the text.
fn chat_completion(command: Option<&str>) -> Vec<Value> {
    let (delta, finish) = match command {
        Some(command) => {
            let arguments = json!({"command": command, "description": "Do the item"}).to_string();
            let call = json!({"index": 0, "id": CALL_ID, "type": "function", "function": {"name": "bash", "arguments": arguments}});
            (
                json!({"role": "assistant", "tool_calls": [call]}),
                "tool_calls",
            )
        }
        None => {
            let files = format!(
                "Done.\n\none.txt\n```\none\n```\n\n.claim/claim.json\n```\n{CLAIM}\n```\n"
            );
            (json!({"role": "assistant", "content": files}), "stop")
        }
    };
    vec![json!({
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
        "usage": {"prompt_tokens": TOKENS.0, "completion_tokens": TOKENS.1, "total_tokens": TOKENS.0 + TOKENS.1},
    })]
}
