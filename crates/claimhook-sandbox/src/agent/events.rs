//! What each line of a known agent reports: the JSON events of Claude Code, Codex, Gemini CLI and
//! opencode, and aider's line of what it spent.
//!
//! An agent is known by the shape of its lines, and not by its preset, so a script that wraps one is
//! understood too. What a tool printed is inside an event, and never counts as an error.

use std::fmt::{self, Display, Formatter};
use std::sync::LazyLock;

use claimhook_core::usage::{Tokens, Usage};
use regex::Regex;
use serde_json::Value;

/// aider's report of a request, with rounded counts. With prompt caching, its two sentences are two lines.
static AIDERS_REPORT: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = r"Tokens: (?<sent>[\d.]+k?) sent,.* (?<received>[\d.]+k?) received\.";
    let cost = r"Cost: \$(?<cost>[\d.]+)( message|$)";
    Regex::new(&format!("^({tokens} ?)?({cost})?")).expect("the pattern is valid")
});

/// Something that an agent reports.
#[derive(Debug, PartialEq)]
pub(super) enum AgentEvent {
    /// The model said this.
    Said(String),
    /// The model said this further part of a message.
    SaidMore(String),
    /// The model called a tool, as described.
    UsedTool(String),
    /// One more request, with this id if it may be reported twice, has spent this.
    Spent(Option<String>, Usage),
    /// A whole session, with this id if it may be reported twice, has spent this so far.
    SpentInAll(Option<String>, Usage),
    /// The agent itself met an error.
    Error(AgentError),
    /// The model has ended its turn.
    Finished,
}

/// An error that an agent reports as its own.
#[derive(Debug, Default, PartialEq)]
pub(super) struct AgentError {
    /// The agent's name for its kind, if it has one.
    pub name: String,
    pub message: String,
    /// The HTTP status that the model's server answered with.
    pub status: Option<u64>,
    /// Whether the agent itself expects it to pass.
    pub is_temporary: bool,
}

impl Display for AgentError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let status = self.status.map(|status| format!("status {status}"));
        let parts = [&status.unwrap_or_default(), &self.name, &self.message];
        let parts = parts.map(String::as_str).into_iter();
        f.write_str(&Vec::from_iter(parts.filter(|it| !it.is_empty())).join(": "))
    }
}

/// Whether `line`, of this `kind`, shows that the agent prints events. A tool can print JSON too.
pub(super) fn is_event(kind: &str, line: &Value) -> bool {
    let has_any = |keys: &[&str]| keys.iter().any(|key| !line[key].is_null());
    match kind {
        "result" => {
            has_any(&["subtype", "is_error", "usage", "total_cost_usd", "stats"])
                || line["status"] == "error"
        }
        "system" => has_any(&["subtype"]),
        "assistant" | "user" => line["message"].is_object(),
        "message" => has_any(&["role"]),
        "text" | "step_start" | "step_finish" => has_any(&["part"]),
        "tool_use" | "tool_result" => has_any(&["part", "tool_name", "tool_id"]),
        "error" | "init" | "rate_limit_event" => true,
        _ => ["thread.", "turn.", "item."]
            .iter()
            .any(|it| kind.starts_with(it)),
    }
}

/// What `line` reports. It is empty for a kind of line that says nothing of interest.
pub(super) fn read_events(kind: &str, line: &Value) -> Vec<AgentEvent> {
    let part = &line["part"];
    let statuses = [&line["rate_limit_info"]["status"], &line["status"]];
    match kind {
        "result" => result(line),
        "error" | "turn.failed" => vec![error_event(line)],

        // Claude Code
        "assistant" => claude_message(line),
        "system" if line["subtype"] == "api_retry" => {
            vec![error(text(&line["error"]), "", &line["error_status"], true)]
        }
        "rate_limit_event" if statuses.iter().any(|it| *it == "rejected") => {
            vec![error("", "the usage limit is reached", &Value::Null, true)]
        }

        // Codex
        "item.started" | "item.completed" => Vec::from_iter(codex_item(kind, &line["item"])),
        "turn.completed" => {
            let tokens = tokens_with_cache_included(&line["usage"], "cached_input_tokens");
            let spent = AgentEvent::Spent(None, Usage::new(tokens, None));
            vec![spent, AgentEvent::Finished]
        }

        // Gemini CLI
        "message" if line["role"] == "assistant" => {
            vec![AgentEvent::SaidMore(text(&line["content"]).to_owned())]
        }
        "tool_use" if part.is_null() => vec![tool(&line["tool_name"], &line["parameters"])],

        // opencode
        "tool_use" => vec![tool(&part["tool"], &part["state"]["input"])],
        "text" => vec![AgentEvent::Said(text(&part["text"]).to_owned())],
        "step_finish" => opencode_step(part),
        _ => Vec::new(),
    }
}

/// What `line` says was spent, if it is aider's report.
pub(super) fn aiders_usage(line: &str) -> Option<Usage> {
    if !line.starts_with("Tokens: ") && !line.starts_with("Cost: $") {
        return None;
    }
    let found = AIDERS_REPORT
        .captures(line)
        .filter(|found| !found[0].is_empty())?;
    let count = |name: &str| {
        let text = found.name(name)?.as_str();
        let (digits, unit) = text.strip_suffix('k').map_or((text, 1.0), |k| (k, 1000.0));
        Some((digits.parse::<f64>().ok()? * unit).round() as u64)
    };
    let tokens = count("sent").zip(count("received"));
    Some(Usage::new(
        tokens.map(|(sent, received)| Tokens::new(sent, 0, received)),
        found.name("cost").and_then(|it| it.as_str().parse().ok()),
    ))
}

/// The last line of Claude Code, and that of Gemini CLI.
fn result(line: &Value) -> Vec<AgentEvent> {
    let tokens = claude_tokens(&line["usage"])
        .or_else(|| tokens_with_cache_included(&line["stats"], "cached"));
    let usage = Usage::new(tokens, line["total_cost_usd"].as_f64());
    let session = line["session_id"].as_str().map(str::to_owned);
    let mut events = vec![AgentEvent::SpentInAll(session, usage)];

    let (words, subtype) = (text(&line["result"]), text(&line["subtype"]));
    let status = &line["api_error_status"];
    if line["status"] == "error" {
        events.push(error_event(line));
    } else if subtype.starts_with("error") {
        let message = format!("{words} {}", text(&line["errors"][0]));
        events.push(error(subtype, message.trim(), status, false));
    } else if line["is_error"] == true || status.is_number() {
        // The subtype of such a failure is still "success".
        events.push(error("", words, status, false));
    } else {
        events.extend([AgentEvent::Said(words.to_owned()), AgentEvent::Finished]);
    }
    events
}

fn claude_message(line: &Value) -> Vec<AgentEvent> {
    let message = &line["message"];
    let blocks = message["content"].as_array().into_iter().flatten();
    if let Some(kind) = line["error"].as_str() {
        let words = text(&message["content"][0]["text"]);
        return vec![error(kind, words, &Value::Null, false)];
    }
    let mut events: Vec<AgentEvent> = blocks
        .filter_map(|block| match block["type"].as_str()? {
            "text" => Some(AgentEvent::Said(text(&block["text"]).to_owned())),
            "tool_use" => Some(tool(&block["name"], &block["input"])),
            _ => None,
        })
        .collect();
    // The result has the total, but an agent that is killed prints none.
    let usage = Usage::new(claude_tokens(&message["usage"]), None);
    let id = message["id"].as_str().map(str::to_owned);
    events.push(AgentEvent::Spent(id, usage));
    events
}

fn claude_tokens(usage: &Value) -> Option<Tokens> {
    let input = usage["input_tokens"].as_u64()?;
    Some(Tokens::new(
        input.saturating_add(count(&usage["cache_creation_input_tokens"])),
        count(&usage["cache_read_input_tokens"]),
        count(&usage["output_tokens"]),
    ))
}

fn codex_item(kind: &str, item: &Value) -> Option<AgentEvent> {
    match (kind, item["type"].as_str()?) {
        ("item.completed", "agent_message") => Some(AgentEvent::Said(text(&item["text"]).into())),
        ("item.started", "command_execution") => Some(tool(&"shell".into(), item)),
        ("item.completed", "file_change") => Some(tool(&"edit".into(), &item["changes"][0])),
        _ => None,
    }
}

fn opencode_step(step: &Value) -> Vec<AgentEvent> {
    let counts = &step["tokens"];
    let tokens = counts["input"].as_u64().map(|input| {
        Tokens::new(
            input.saturating_add(count(&counts["cache"]["write"])),
            count(&counts["cache"]["read"]),
            count(&counts["output"]).saturating_add(count(&counts["reasoning"])),
        )
    });
    let usage = Usage::new(tokens, step["cost"].as_f64());
    let mut events = vec![AgentEvent::Spent(None, usage)];
    events.extend((step["reason"] == "stop").then_some(AgentEvent::Finished));
    events
}

/// The counts in `usage`, whose `input_tokens` include those under `cached_key`.
fn tokens_with_cache_included(usage: &Value, cached_key: &str) -> Option<Tokens> {
    let (input, cached) = (usage["input_tokens"].as_u64()?, count(&usage[cached_key]));
    let output = count(&usage["output_tokens"]);
    Some(Tokens::new(input.saturating_sub(cached), cached, output))
}

/// The error in `line`, wherever its agent puts the message.
fn error_event(line: &Value) -> AgentEvent {
    let (details, data) = (&line["error"], &line["error"]["data"]);
    let places = [data, details, line].map(|it| &it["message"]);
    let message = places.into_iter().chain([details]).find_map(Value::as_str);
    let message = message.unwrap_or("");
    let name = details["name"].as_str().unwrap_or(text(&details["type"]));
    let is_temporary = data["isRetryable"] == true || message.starts_with("Reconnecting");
    error(name, message, &data["statusCode"], is_temporary)
}

fn error(name: &str, message: &str, status: &Value, is_temporary: bool) -> AgentEvent {
    AgentEvent::Error(AgentError {
        name: name.to_owned(),
        message: message.to_owned(),
        status: status.as_u64(),
        is_temporary,
    })
}

/// The call of the tool `name`, with the one of its `arguments` that says most.
fn tool(name: &Value, arguments: &Value) -> AgentEvent {
    let keys = ["command", "file_path", "filePath", "path", "pattern"];
    let subject = keys.into_iter().find_map(|key| arguments[key].as_str());
    AgentEvent::UsedTool(format!("{}: {}", text(name), subject.unwrap_or("…")))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
