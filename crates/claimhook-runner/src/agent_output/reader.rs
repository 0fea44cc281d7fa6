//! Follows an agent's output line by line, in bounded memory.

use std::collections::VecDeque;

use claimhook_core::text::clip;
use claimhook_core::usage::Usage;
use serde_json::Value;

use super::events::{AgentEvent, is_event, read_events};
use super::plain_usage::usage_in;
use super::report::AgentReport;
use crate::supervision::OutputListener;

/// How many error events, and how many plain lines, are remembered.
const MAX_REMEMBERED: usize = 50;

/// How many characters of one line or message are remembered.
const MAX_TEXT_CHARS: usize = 8000;

/// Turns an agent's lines into an [`AgentReport`], and tells a watcher what the agent is doing.
pub(crate) struct AgentOutputReader {
    report: AgentReport,
    /// The id of the last session that gave its total, and that total.
    last_session: (Option<String>, Usage),
    /// The id of the last request that was counted since then, and the sum of all such.
    last_requests: (Option<String>, Usage),
    /// Whether a further part of a message continues the last one.
    is_mid_message: bool,
    tell_watcher: Box<dyn FnMut(&str) + Send>,
}

impl AgentOutputReader {
    /// A reader that gives `tell_watcher` each thing that the agent says or does, as text.
    pub fn new(tell_watcher: impl FnMut(&str) + Send + 'static) -> Self {
        Self {
            report: AgentReport::default(),
            last_session: Default::default(),
            last_requests: Default::default(),
            is_mid_message: false,
            tell_watcher: Box::new(tell_watcher),
        }
    }

    /// What the output has come to so far.
    pub fn report(&self) -> AgentReport {
        let mut report = self.report.clone();
        report.usage.add(self.last_session.1);
        report.usage.add(self.last_requests.1);
        report
    }

    fn read_plain(&mut self, line: &str) {
        (self.tell_watcher)(line);
        match usage_in(line) {
            Some(usage) => {
                self.report.usage.add(usage);
                // The model has answered, so any error above has passed.
                self.report.last_message = self.report.last_plain_lines(MAX_REMEMBERED / 3);
                self.note_answer();
                // Only aider prints such a line, so whatever looked like an event was a tool's.
                self.report.has_events = false;
            }
            None => {
                let line = clip(line, MAX_TEXT_CHARS).into_owned();
                remember(&mut self.report.plain_lines, line);
            }
        }
    }

    fn read_event(&mut self, event: AgentEvent) {
        match event {
            AgentEvent::Said(text) => {
                if !text.trim().is_empty() && text != self.report.last_message {
                    (self.tell_watcher)(&text);
                    self.report.last_message = clip(&text, MAX_TEXT_CHARS).into_owned();
                }
                self.note_answer();
            }
            AgentEvent::SaidMore(text) => {
                (self.tell_watcher)(&text);
                let message = &mut self.report.last_message;
                if !self.is_mid_message || message.len() > 4 * MAX_TEXT_CHARS {
                    message.clear();
                }
                message.push_str(&clip(&text, MAX_TEXT_CHARS));
                self.note_answer();
                self.is_mid_message = true;
            }
            AgentEvent::UsedTool(call) => {
                (self.tell_watcher)(&call);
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
                    self.report.usage.add(last);
                }
            }
            AgentEvent::Error(mut error) => {
                error.text = clip(&error.text, MAX_TEXT_CHARS).into_owned();
                (self.tell_watcher)(&error.text);
                remember(&mut self.report.errors, error);
            }
            AgentEvent::Finished => {
                self.note_answer();
                self.report.has_finished = true;
            }
        }
    }

    /// Notes that the model has answered, so that every earlier error has passed.
    fn note_answer(&mut self) {
        self.report.errors.clear();
        self.report.plain_lines.clear();
        self.report.has_finished = false;
        self.report.has_answered = true;
        self.is_mid_message = false;
    }
}

impl OutputListener for AgentOutputReader {
    fn line(&mut self, line: &str) -> bool {
        let json = line.starts_with('{').then(|| line.parse::<Value>().ok());
        let json = json.flatten().unwrap_or_default();
        let Some(kind) = json["type"]
            .as_str()
            .filter(|kind| is_event(kind, &json) || self.report.has_events)
        else {
            let is_broken_event = self.report.has_events && is_part_of_event(line);
            if !line.trim().is_empty() && !is_broken_event {
                self.read_plain(line.trim_end());
            }
            return true;
        };
        self.report.has_events = true;
        let events = read_events(kind, &json);
        let is_error = matches!(events[..], [AgentEvent::Error(_)]);
        events.into_iter().for_each(|event| self.read_event(event));
        !is_error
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

    use super::super::signs::FaultKind::{self, Passing, Setup};
    use super::*;
    use crate::supervision::JobEnd;

    const TIMED_OUT: JobEnd = JobEnd::TimedOut(Duration::ZERO);

    fn read(output: &str) -> AgentReport {
        let mut reader = AgentOutputReader::new(|_| ());
        for line in output.lines() {
            reader.line(line.trim_start());
        }
        reader.report()
    }

    fn fault(end: JobEnd, output: &str) -> Option<FaultKind> {
        read(output).fault(end, |_, _| false).map(|it| it.kind)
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
            let usage = read(&output).usage;
            let found = usage.tokens.map(|it| [it.input, it.cached, it.output]);
            assert_eq!((found, usage.cost_usd), (Some(tokens), cost), "{output}");
        }
        assert_eq!(read("Cost: $5 a month\nDone.").usage, Usage::default());
    }

    #[test]
    fn the_agents_own_errors_count_whatever_it_returns() {
        for (output, kind) in [
            ("You've hit your limit · resets 3am", Passing),
            ("You’ve hit your usage limit.", Passing),
            ("API Error: 529 {\"type\":\"overloaded_error\"}", Passing),
            (
                "litellm.RateLimitError: slow down\nRetrying in 32.0 seconds...",
                Passing,
            ),
            ("{\"code\":\"insufficient_quota\"}", Passing),
            ("litellm.AuthenticationError: no", Setup),
            (
                r#"{"type":"result","is_error":true,"api_error_status":429,"result":"Too many tokens per day"}"#,
                Passing,
            ),
            (
                r#"{"type":"error","error":{"name":"APIError","data":{"message":"No","statusCode":402}}}"#,
                Passing,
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
                Passing,
            ),
            (
                r#"{"type":"system","subtype":"api_retry","error_status":null,"error":"unknown"}"#,
                Passing,
            ),
            (
                r#"{"type":"turn.failed","error":{"message":"Selected model is at capacity."}}"#,
                Passing,
            ),
            (
                r#"{"type":"result","status":"error","error":{"message":"[API Error: fetch failed]"}}"#,
                Passing,
            ),
            (
                r#"{"type":"result","status":"error","error":{"message":"No. Request a quota increase through Vertex, or use another /auth method"}}"#,
                Passing,
            ),
        ] {
            for end in [JobEnd::Exited(0), JobEnd::Exited(1), TIMED_OUT] {
                assert_eq!(fault(end, output), Some(kind), "{output}");
            }
        }
    }

    #[test]
    fn some_signs_count_only_with_one_kind_of_end() {
        let (failed, trace) = (JobEnd::Exited(1), "\nat send (client.js)".repeat(6));
        let gemini = "{\"type\":\"init\"}\nstatus: 401\n{\"type\":\"result\",\"status\":\"error\"}";
        for (output, end, kind) in [
            ("Rate limit exceeded", failed, Passing),
            ("connect ECONNREFUSED 127.0.0.1:8000", failed, Passing),
            (&format!("API Error: 429{trace}"), failed, Passing),
            (gemini, failed, Setup),
            (
                "t=1 level=ERROR message=\"stream error\" small=false",
                TIMED_OUT,
                Passing,
            ),
        ] {
            assert_eq!(fault(end, output), Some(kind), "{output}");
            assert_eq!(fault(JobEnd::Exited(0), output), None, "{output}");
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
            for end in [JobEnd::Exited(0), JobEnd::Exited(1), TIMED_OUT] {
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
            assert_eq!(read(&output).usage.cost_usd, Some(5.0));
            assert_eq!(fault(JobEnd::Exited(0), &output), None);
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
