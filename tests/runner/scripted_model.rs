//! A scripted model on loopback that speaks the streaming APIs of five real agents.
//!
//! It has the agent run one shell command, which does the item and writes its claim. To a
//! judge's question it says yes. As an examiner it objects.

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

/// What the model has its agent do.
enum Call {
    /// Run this command with the agent's own shell tool.
    Shell(String),
    /// Call one of the gate's tools, with these arguments.
    Gate(&'static str, Value),
}

impl Call {
    /// The tool's name and arguments, for an agent that has this `shell` tool, whose command goes under
    /// `key`, and that puts `prefix` before the gate's.
    fn spelled(&self, shell: &str, key: &str, prefix: &str) -> (String, Value) {
        match self {
            Self::Shell(command) if shell == "bash" => (
                shell.to_owned(),
                json!({key: command, "description": "Do the item"}),
            ),
            Self::Shell(command) => (shell.to_owned(), json!({key: command})),
            Self::Gate(tool, arguments) => (format!("{prefix}{tool}"), arguments.clone()),
        }
    }
}

/// Starts a model that examines: it runs `one.sh`, writes a test that fails, and objects.
pub fn start_examiner(status: u16) -> ScriptedJudge {
    start_with(status, |body| {
        let objection = json!({"verdict": "objection", "quote": "Write one", "reason": "It is two.", "files": ["tests/one.sh"]});
        let command = "sh one.sh; echo 'sh one.sh | grep -qx one' >tests/one.sh";
        match has_run(body) {
            false => Some(Call::Gate("run", json!({"command": command}))),
            true if body.contains("Your answer is taken") => None,
            true => {
                Some(Call::Gate("answer", objection)).filter(|_| body.contains("[exit status 0]"))
            }
        }
    })
}

/// Starts a model that answers every request with this HTTP `status`.
pub fn start(status: u16) -> ScriptedJudge {
    start_with(status, |body| {
        (!has_run(body)).then(|| Call::Shell(work_claiming("one.txt") + WRITE_IN_LOGIN_DIRECTORY))
    })
}

/// Starts a model that claims the wrong file. Only once it has been told so, it mends that and pushes.
pub fn start_with_false_claim() -> ScriptedJudge {
    start_with(200, |body| match body.split_once("CLAIMED_NOT_CHANGED") {
        None => (!has_run(body)).then(|| Call::Shell(work_claiming("other.txt"))),
        Some((_, since)) => (!has_run(since)).then(|| {
            Call::Shell(work_claiming("one.txt") + "; git add -A; git commit -qm One; git push -q")
        }),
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

/// Starts a model that has the agent make the call that `next_call` gives for a request, if any.
fn start_with(status: u16, next_call: fn(&str) -> Option<Call>) -> ScriptedJudge {
    let model = ScriptedJudge::start();
    model.script(move |body| {
        let failure = json!({"error": {"message": "scripted failure", "code": status}});
        match serde_json::from_str(body) {
            Ok(request) if status == 200 => {
                let is_question = body.contains("You review one change");
                let call = next_call(body).filter(|_| !is_question);
                let reply = reply_to(&request, call, body.len());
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
fn reply_to(request: &Value, call: Option<Call>, turn: usize) -> String {
    let has_tools = request["tools"].as_array().is_some_and(|it| !it.is_empty());
    let call = call.as_ref().filter(|_| has_tools);
    let events = if request["contents"].is_array() {
        generate_content(call)
    } else if request["input"].is_array() {
        responses(call)
    } else if !request["system"].is_null() {
        messages(call, &request["model"])
    } else {
        return stream(&chat_completion(call)) + "data: [DONE]\n\n";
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
fn messages(call: Option<&Call>, model: &Value) -> Vec<Value> {
    let (block, delta, stop) =
        match call.map(|it| it.spelled("Bash", "command", "mcp__claimhook__")) {
            Some((name, arguments)) => (
                json!({"type": "tool_use", "id": CALL_ID, "name": name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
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
fn responses(call: Option<&Call>) -> Vec<Value> {
    let item = match call.map(|it| it.spelled("exec_command", "cmd", "")) {
        Some((name, arguments)) => {
            let namespace = matches!(call, Some(Call::Gate(..))).then_some("mcp__claimhook");
            json!({"type": "function_call", "call_id": CALL_ID, "namespace": namespace, "name": name, "arguments": arguments.to_string()})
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
fn generate_content(call: Option<&Call>) -> Vec<Value> {
    let part = match call.map(|it| it.spelled("run_shell_command", "command", "mcp_claimhook_")) {
        Some((name, arguments)) => json!({"functionCall": {"name": name, "args": arguments}}),
        None => json!({"text": "Done."}),
    };
    vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": TOKENS.0, "candidatesTokenCount": TOKENS.1, "totalTokenCount": TOKENS.0 + TOKENS.1},
    })]
}

/// Chat completions, for opencode and aider. aider has no tools, and takes whole files from the text.
fn chat_completion(call: Option<&Call>) -> Vec<Value> {
    let (delta, finish) = match call.map(|it| it.spelled("bash", "command", "claimhook_")) {
        Some((name, arguments)) => {
            let call = json!({"index": 0, "id": CALL_ID, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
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
