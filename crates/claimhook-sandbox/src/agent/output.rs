//! Follows an agent's output line by line, in bounded memory: what it spent, what it said last, and
//! the errors that are its own.

use std::collections::VecDeque;

use claimhook_core::secrets::mask;
use claimhook_core::text::clip;
use claimhook_core::usage::Usage;
use serde_json::Value;

use super::events::{AgentError, AgentEvent, aiders_usage, is_event, read_events};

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
