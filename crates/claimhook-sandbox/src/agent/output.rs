//! Follows an agent's output line by line, in bounded memory: what it spent, what it said last, and
//! the errors that are its own.
//!
//! It reads the JSON events of Claude Code, Codex, Gemini CLI and opencode, and aider's line of what
//! it spent. An agent is known by the shape of its lines, and not by its preset, so a script that
//! wraps one is understood too. What a tool printed is inside an event, and never counts as an error.

use std::collections::VecDeque;
use std::fmt::{self, Display, Formatter};
use std::sync::LazyLock;

use claimhook_core::secrets::mask;
use claimhook_core::text::clip;
use claimhook_core::usage::{Tokens, Usage};
use regex::Regex;
use serde_json::Value;

/// How many error events, and how many plain lines, are remembered.
const MAX_REMEMBERED: usize = 50;

/// How many characters of one line or message are remembered.
const MAX_TEXT_CHARS: usize = 8000;

/// How many plain lines stand for the last words of an agent that prints no events.
const LAST_WORDS_LINES: usize = 15;

/// What is known from an agent's output so far. No text in it holds a secret.
#[derive(Default)]
pub struct AgentOutput {
    /// Whether the agent has said that its turn is over, and done nothing since.
    pub has_finished: bool,
    /// Whether its model has answered at all.
    pub has_answered: bool,
    /// Whether it prints events. Its plain lines are then its own, and no tool's.
    pub has_events: bool,
    /// Its last error events since the model last answered, oldest first.
    pub(super) errors: VecDeque<AgentError>,
    /// Its last lines of plain text since then, oldest first.
    pub(super) plain_lines: VecDeque<String>,
    /// The model's last whole message.
    last_message: String,
    /// The parts so far of a message that comes in parts. A secret may span two of them.
    parts: String,
    /// What it has spent, less the two amounts below.
    settled: Usage,
    /// The id of the last session that gave its total, and that total.
    last_session: (Option<String>, Usage),
    /// The id of the last request that was counted since then, and the sum of all such.
    last_requests: (Option<String>, Usage),
}

impl AgentOutput {
    /// Reads a `line` whose secrets are masked, and gives `show` what the agent says and does in it.
    ///
    /// Returns whether the line shows that the agent is getting on. A mere error does not.
    pub fn read_line(&mut self, line: &str, show: &mut dyn FnMut(&str)) -> bool {
        let json = line.starts_with('{').then(|| line.parse::<Value>().ok());
        let json = json.flatten().unwrap_or_default();
        let kind = json["type"].as_str();
        let Some(kind) = kind.filter(|kind| is_event(kind, &json) || self.has_events) else {
            let is_broken_event = self.has_events && is_part_of_event(line);
            if !line.trim().is_empty() && !is_broken_event {
                show(line.trim_end());
                self.read_plain(line.trim_end());
            }
            return true;
        };
        self.has_events = true;
        let events = read_events(kind, &json);
        let is_error = matches!(events[..], [AgentEvent::Error(_)]);
        for event in events {
            self.read_event(event, show);
        }
        !is_error
    }

    /// Takes the parts of a message that have come so far as a whole message.
    pub fn end_message(&mut self, show: &mut dyn FnMut(&str)) {
        let message = std::mem::take(&mut self.parts);
        self.note_message(&message, show);
    }

    /// What the agent says it has spent.
    pub fn usage(&self) -> Usage {
        let mut usage = self.settled;
        usage.add(self.last_session.1);
        usage.add(self.last_requests.1);
        usage
    }

    /// What the agent said last, and then any error that it ended with.
    pub fn last_words(&self) -> String {
        let ending = match self.last_error() {
            Some(error) => error,
            None if self.last_message.is_empty() => self.last_plain_lines(LAST_WORDS_LINES),
            None => String::new(),
        };
        format!("{}\n{ending}", self.last_message).trim().to_owned()
    }

    /// The agent's last words on a failure, in one line.
    pub fn failure_words(&self) -> String {
        let words = (self.last_error()).unwrap_or_else(|| self.last_plain_lines(3));
        let lines: Vec<&str> = words.lines().map(str::trim).collect();
        clip(&lines.join(" "), 400).into_owned()
    }

    /// The error event that the agent ended with.
    pub fn last_error(&self) -> Option<String> {
        self.errors.back().map(AgentError::to_string)
    }

    fn last_plain_lines(&self, count: usize) -> String {
        let skipped = self.plain_lines.len().saturating_sub(count);
        let lines = self.plain_lines.iter().skip(skipped);
        lines.map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    fn read_plain(&mut self, line: &str) {
        let Some(usage) = aiders_usage(line) else {
            return remember(&mut self.plain_lines, clip(line, MAX_TEXT_CHARS).into());
        };
        self.settled.add(usage);
        self.last_message = self.last_plain_lines(LAST_WORDS_LINES);
        self.note_answer();
        // Only aider prints such a line, so whatever looked like an event was a tool's.
        self.has_events = false;
    }

    /// Takes in `event`. Its texts are masked again, since JSON's escapes may have hidden a secret.
    fn read_event(&mut self, event: AgentEvent, show: &mut dyn FnMut(&str)) {
        if !matches!(event, AgentEvent::SaidMore(_)) || self.parts.len() > 4 * MAX_TEXT_CHARS {
            self.end_message(show);
        }
        match event {
            AgentEvent::Said(text) => {
                self.note_message(&text, show);
                self.note_answer();
            }
            AgentEvent::SaidMore(text) => {
                self.parts.push_str(&text);
                self.note_answer();
            }
            AgentEvent::UsedTool(call) => {
                show(&mask(&call));
                self.note_answer();
            }
            AgentEvent::Spent(id, usage) => {
                if id.is_none() || id != self.last_requests.0 {
                    self.last_requests.0 = id;
                    self.last_requests.1.add(usage);
                }
            }
            AgentEvent::SpentInAll(id, mut usage) => {
                let (_, requests) = std::mem::take(&mut self.last_requests);
                usage.tokens = usage.tokens.or(requests.tokens);
                let (last_id, last) = std::mem::replace(&mut self.last_session, (id, usage));
                if last_id.is_none() || last_id != self.last_session.0 {
                    self.settled.add(last);
                }
            }
            AgentEvent::Error(mut error) => {
                error.message = clip(&mask(&error.message), MAX_TEXT_CHARS).into_owned();
                error.name = clip(&mask(&error.name), MAX_TEXT_CHARS).into_owned();
                show(&error.to_string());
                remember(&mut self.errors, error);
            }
            AgentEvent::Finished => {
                self.note_answer();
                self.has_finished = true;
            }
        }
    }

    fn note_message(&mut self, text: &str, show: &mut dyn FnMut(&str)) {
        let text = mask(text);
        if !text.trim().is_empty() && text != self.last_message {
            show(&text);
            self.last_message = clip(&text, MAX_TEXT_CHARS).into_owned();
        }
    }

    /// Notes that the model has answered, so that every earlier error has passed.
    fn note_answer(&mut self) {
        self.errors.clear();
        self.plain_lines.clear();
        self.has_finished = false;
        self.has_answered = true;
    }
}

/// Whether `line` looks like one half of a long event that standard error has cut in two. Either
/// half may hold a tool's output.
fn is_part_of_event(line: &str) -> bool {
    line.len() > 1000 && (line.starts_with("{\"") || line.ends_with('}'))
}

fn remember<T>(recent: &mut VecDeque<T>, newest: T) {
    if recent.len() == MAX_REMEMBERED {
        recent.pop_front();
    }
    recent.push_back(newest);
}

/// aider's report of a request, with rounded counts. With prompt caching, its two sentences are two lines.
static AIDERS_REPORT: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = r"Tokens: (?<sent>[\d.]+k?) sent,.* (?<received>[\d.]+k?) received\.";
    let cost = r"Cost: \$(?<cost>[\d.]+)( message|$)";
    Regex::new(&format!("^({tokens} ?)?({cost})?")).expect("the pattern is valid")
});

/// Something that an agent reports.
#[derive(Debug, PartialEq)]
enum AgentEvent {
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
fn is_event(kind: &str, line: &Value) -> bool {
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
fn read_events(kind: &str, line: &Value) -> Vec<AgentEvent> {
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
fn aiders_usage(line: &str) -> Option<Usage> {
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
    let places = [
        &data["message"],
        &details["message"],
        &line["message"],
        details,
    ];
    let message = places.into_iter().find_map(Value::as_str).unwrap_or("");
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Ending;
    use crate::agent::faults::FaultKind::{self, Setup, Temporary};

    const TIMED_OUT: Ending = Ending::TimedOut(Duration::ZERO);

    fn read(text: &str) -> AgentOutput {
        let mut output = AgentOutput::default();
        for line in text.lines() {
            output.read_line(line.trim_start(), &mut |_| ());
        }
        output.end_message(&mut |_| ());
        output
    }

    fn fault(end: Ending, output: &str) -> Option<FaultKind> {
        read(output).fault(end, |_, _| false).map(|it| it.kind)
    }

    /// Whether the fault in an error event with `message` is certain, if there is any.
    fn certainty(message: &str) -> Option<bool> {
        let output = read(&serde_json::json!({"type": "error", "message": message}).to_string());
        assert!(!output.has_overreached(), "{message}");
        let fault = output.fault(Ending::Exited(1), |_, _| false);
        fault.map(|it| it.is_certain)
    }

    #[test]
    fn only_structure_makes_a_fault_certain_and_a_files_name_suggests_none() {
        for (message, expected) in [
            ("Tool failed: src/models/user.py not found", None),
            ("Tool failed: model.py does not exist", None),
            ("cannot open auth/api_key.rs or quota.ts", None),
            ("test_authentication and test_context_window failed", None),
            ("no such file: docs/rate-limit/content-policy.md", None),
            ("usage: tool [--timeout N]; payment is not a module", None),
            ("Tool failed: the User model was not found", Some(false)),
            ("Tool failed: GET returned status 404", Some(false)),
            ("ImportError: RateLimitError", Some(false)),
            ("Connection reset by peer", Some(false)),
            ("unexpected status 401 Unauthorized: no", Some(true)),
            ("exceeded retry limit, last status: 429", Some(true)),
            (
                "[API Error: Internal server error (Status: 500)]",
                Some(true),
            ),
            ("Reconnecting... 1/5", Some(true)),
        ] {
            assert_eq!(certainty(message), expected, "{message}");
        }
        let printed = read("API Error: 401").fault(Ending::Exited(1), |_, _| false);
        assert!(printed.is_some_and(|fault| !fault.is_certain));
    }

    #[test]
    fn a_token_that_spans_two_parts_of_a_message_is_masked() {
        let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
        let (mut output, mut shown) = (AgentOutput::default(), String::new());
        for part in ["It is ", &token[..12], &token[12..], "."] {
            let event =
                serde_json::json!({"type": "message", "role": "assistant", "content": part});
            output.read_line(&event.to_string(), &mut |text| shown.push_str(text));
        }
        output.end_message(&mut |text| shown.push_str(text));
        assert_eq!(shown, output.last_words());
        assert!(shown.starts_with("It is ") && !shown.contains(&token[12..]));
    }

    #[test]
    fn each_agents_tokens_and_cost_are_counted_once() {
        let message = r#"{"type":"assistant","message":{"id":"a","usage":{"input_tokens":7,"output_tokens":1}}}"#;
        let result = r#"{"type":"result","session_id":"s","total_cost_usd":0.5,"usage":{"input_tokens":5,"cache_creation_input_tokens":5,"cache_read_input_tokens":90,"output_tokens":3}}"#;
        let step = r#"{"type":"step_finish","part":{"cost":0.25,"tokens":{"input":4,"output":1,"reasoning":2,"cache":{"read":45,"write":1}}}}"#;
        for (output, tokens, cost) in [
            (format!("{message}\n{message}"), [7, 0, 1], None),
            (format!("{message}\n{result}\n{result}"), [10, 90, 3], Some(0.5)),
            (format!("{result}\n{}", result.replace("\"s\"", "\"t\"")), [20, 180, 6], Some(1.0)),
            (format!("{step}\n{step}"), [10, 90, 6], Some(0.5)),
            (r#"{"type":"turn.completed","usage":{"input_tokens":100,"cached_input_tokens":90,"output_tokens":3}}"#.into(), [10, 90, 3], None),
            (r#"{"type":"result","status":"success","stats":{"input_tokens":100,"cached":90,"output_tokens":3}}"#.into(), [10, 90, 3], None),
            ("Tokens: 2.3k sent, 11 received. Cost: $0.25 message, $0.25 session.\n\
              Tokens: 12k sent, 1k cache write, 5k cache hit, 9 received.\nCost: $0.25 message, $0.50 session.".into(), [14_300, 0, 20], Some(0.5)),
        ] {
            let usage = read(&output).usage();
            let found = usage.tokens.map(|it| [it.input, it.cached, it.output]);
            assert_eq!((found, usage.cost_usd), (Some(tokens), cost), "{output}");
        }
        assert_eq!(read("Cost: $5 a month\nDone.").usage(), Usage::default());
    }

    #[test]
    fn a_fixed_message_inside_a_sentence_is_only_a_suspicion() {
        let is_certain = |text| {
            read(text)
                .fault(Ending::Exited(0), |_, _| false)
                .unwrap()
                .is_certain
        };
        assert!(is_certain("ERROR: You've reached your usage limit."));
        assert!(!is_certain(
            "I could not make it show: You've reached your upload limit."
        ));
    }

    #[test]
    fn the_agents_own_errors_count_whatever_it_returns() {
        for (output, kind) in [
            ("You've hit your limit · resets 3am", Temporary),
            ("You’ve hit your usage limit.", Temporary),
            ("API Error: 529 {\"type\":\"overloaded_error\"}", Temporary),
            (
                "litellm.RateLimitError: slow down\nRetrying in 32.0 seconds...",
                Temporary,
            ),
            ("{\"code\":\"insufficient_quota\"}", Temporary),
            ("litellm.AuthenticationError: no", Setup),
            (
                r#"{"type":"result","is_error":true,"api_error_status":429,"result":"Too many tokens per day"}"#,
                Temporary,
            ),
            (
                r#"{"type":"error","error":{"name":"APIError","data":{"message":"No","statusCode":402}}}"#,
                Temporary,
            ),
            (
                r#"{"type":"error","error":{"name":"APIError","data":{"message":"No","statusCode":401}}}"#,
                Setup,
            ),
            (
                r#"{"type":"result","subtype":"success","is_error":true,"api_error_status":401,"result":"No"}"#,
                Setup,
            ),
            (
                r#"{"type":"result","is_error":true,"result":"Not logged in"}"#,
                Setup,
            ),
            (
                r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected"}}
                {"type":"result","is_error":true,"result":"Come back on Monday"}"#,
                Temporary,
            ),
            (
                r#"{"type":"system","subtype":"api_retry","error_status":null,"error":"unknown"}"#,
                Temporary,
            ),
            (
                r#"{"type":"turn.failed","error":{"message":"Selected model is at capacity."}}"#,
                Temporary,
            ),
            (
                r#"{"type":"result","status":"error","error":{"message":"[API Error: fetch failed]"}}"#,
                Temporary,
            ),
            (
                r#"{"type":"result","status":"error","error":{"message":"No. Request a quota increase through Vertex, or use another /auth method"}}"#,
                Temporary,
            ),
        ] {
            for end in [Ending::Exited(0), Ending::Exited(1), TIMED_OUT] {
                assert_eq!(fault(end, output), Some(kind), "{output}");
            }
        }
    }

    #[test]
    fn some_signs_count_only_with_one_kind_of_end() {
        let (failed, trace) = (Ending::Exited(1), "\nat send (client.js)".repeat(6));
        let gemini = "{\"type\":\"init\"}\nstatus: 401\n{\"type\":\"result\",\"status\":\"error\"}";
        for (output, end, kind) in [
            ("Rate limit exceeded", failed, Temporary),
            ("connect ECONNREFUSED 127.0.0.1:8000", failed, Temporary),
            (&format!("API Error: 429{trace}"), failed, Temporary),
            (gemini, failed, Setup),
            (
                "t=1 level=ERROR message=\"stream error\" small=false",
                TIMED_OUT,
                Temporary,
            ),
        ] {
            assert_eq!(fault(end, output), Some(kind), "{output}");
            assert_eq!(fault(Ending::Exited(0), output), None, "{output}");
        }
    }

    #[test]
    fn tool_output_the_models_words_and_errors_that_passed_are_no_fault() {
        for output in [
            "FAILED tests/test_db.py - Connection refused",
            "curl: (22) HTTP 401 Unauthorized",
            "Free accounts have a usage limit.",
            "litellm.RateLimitError: slow down\nDone.\nTokens: 5 sent, 1 received.",
            r#"t=1 level=ERROR message="Failed to fetch models.dev" cause="Unable to connect to it""#,
            r#"{"type":"user","message":{"content":[{"type":"tool_result","content":"API Error: 429"}]}}"#,
            r#"{"type":"item.completed","item":{"type":"command_execution","aggregated_output":"RateLimitError"}}"#,
            r#"{"type":"result","subtype":"success","result":"You've hit your limit is now shown."}"#,
            r#"{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","overageStatus":"rejected"}}"#,
            r#"{"type":"error","message":"Reconnecting... 1/5"}
               {"type":"item.completed","item":{"type":"agent_message","text":"I give up."}}"#,
            r#"{"type":"system","subtype":"api_retry","error_status":503}
               {"type":"result","subtype":"error_max_turns","is_error":true}"#,
            r#"{"type":"result","is_error":true,"api_error_status":400,"result":"Prompt is too long"}"#,
        ] {
            for end in [Ending::Exited(0), Ending::Exited(1), TIMED_OUT] {
                assert_eq!(fault(end, output), None, "{output}");
            }
        }
    }

    #[test]
    fn json_that_a_tool_printed_is_not_taken_for_the_agents() {
        assert!(!read("{\"type\":\"result\",\"rows\":3}").has_finished);
        let usage = "Tokens: 1k sent, 20 received. Cost: $5.00 message, $5.00 session.";
        for json in [
            r#"{"type": "module"}"#,
            r#"{"type":"error","message":"401 unauthorized"}"#,
        ] {
            let output = format!("{json}\n{usage}");
            assert_eq!(read(&output).usage().cost_usd, Some(5.0));
            assert_eq!(fault(Ending::Exited(0), &output), None);
        }
    }

    #[test]
    fn the_last_words_are_the_models_last_message() {
        let part = |text| format!(r#"{{"type":"message","role":"assistant","content":"{text}"}}"#);
        let tool = r#"{"type":"tool_use","tool_name":"ls"}"#.to_owned();
        let output = [part("Looking."), tool, part("I need "), part("a token.")].join("\n");
        assert_eq!(read(&output).last_words(), "I need a token.");
        assert_eq!(read("a\n\nb").last_words(), "a\nb");
    }
}
