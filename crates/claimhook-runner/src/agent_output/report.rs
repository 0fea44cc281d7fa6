//! What an agent's output came to, and whether it tells of a fault that is not the item's.

use std::collections::VecDeque;

use claimhook_core::text::clip;
use claimhook_core::usage::Usage;

use super::events::AgentError;
use super::signs::{
    CERTAIN_SIGNS, FaultKind, LIKELY_SIGNS, OWN_DOING, PASSING_IN_EVENTS, RETRY_LOG, THROTTLED,
};
use crate::supervision::JobEnd;

/// How many of the last plain lines are read. Earlier ones are work, or trouble that passed.
const LAST_LINES: usize = 6;

/// How many plain lines stand for the last words of an agent that prints no events.
const LAST_WORDS_LINES: usize = 15;

/// How many characters of a fault are quoted.
const MAX_QUOTED_CHARS: usize = 240;

/// How the lines start in which test runners report a failed test.
const TEST_FAILURE_PREFIXES: [&str; 4] = ["FAIL", "--- FAIL", "ERROR test", "not ok"];

/// What is known from an agent's output.
#[derive(Debug, Clone, Default)]
pub(crate) struct AgentReport {
    /// What it says it has spent.
    pub usage: Usage,
    /// Whether it has said that its turn is over, and done nothing since.
    pub has_finished: bool,
    /// Whether its model has answered at all.
    pub has_answered: bool,
    /// Whether it prints events. Its plain lines are then its own, and no tool's.
    pub(super) has_events: bool,
    /// The model's last message.
    pub(super) last_message: String,
    /// Its last error events since the model last answered, oldest first.
    pub(super) errors: VecDeque<AgentError>,
    /// Its last lines of plain text since then, oldest first.
    pub(super) plain_lines: VecDeque<String>,
}

/// A failure of the agent that is not the item's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct AgentFault {
    /// What can be done about it.
    pub kind: FaultKind,
    /// The agent's own words for it, shortened.
    pub text: String,
}

impl AgentReport {
    /// What the agent said last, and then any error that it ended with.
    pub fn last_words(&self) -> String {
        let ending = match self.last_error() {
            Some(error) => error.to_owned(),
            None if self.last_message.is_empty() => self.last_plain_lines(LAST_WORDS_LINES),
            None => String::new(),
        };
        format!("{}\n{ending}", self.last_message).trim().to_owned()
    }

    /// The error event that the agent ended with.
    pub fn last_error(&self) -> Option<&str> {
        self.errors.back().map(|error| error.text.as_str())
    }

    /// Whether the agent ended with an error that this attempt brought about, such as a full context.
    pub fn has_overreached(&self) -> bool {
        // A rate limit can be worded like a full context: "429 Too many tokens".
        self.errors.back().is_some_and(|error| {
            OWN_DOING.is_match(&error.text)
                && !error.is_temporary
                && !THROTTLED.is_match(&error.text)
        })
    }

    /// The last `count` lines of plain text.
    pub fn last_plain_lines(&self, count: usize) -> String {
        let skipped = self.plain_lines.len().saturating_sub(count);
        let lines = self.plain_lines.iter().skip(skipped);
        lines.map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    /// The fault that the agent reported before it came to this `end`.
    ///
    /// In plain text a tool's output cannot be told from the agent's. So a sign there counts only if
    /// `is_about_work`, given its line and its words, says that they are not the project's own.
    pub fn fault(
        &self,
        end: JobEnd,
        mut is_about_work: impl FnMut(&str, &str) -> bool,
    ) -> Option<AgentFault> {
        if self.has_overreached() {
            return None;
        }
        if let Some(fault) = self.errors.iter().rev().find_map(fault_in_event) {
            return Some(fault);
        }
        let mut lines = self.plain_lines.iter().rev().enumerate();
        lines.find_map(|(lines_from_end, line)| {
            let (kind, words) = self.sign_in(line, lines_from_end, end)?;
            if !self.has_events && is_about_work(line.trim(), words.as_str()) {
                return None;
            }
            // A long line is quoted from the words themselves, or shortening would cut them off.
            let start = Some(words.start()).filter(|&start| start >= 100);
            Some(AgentFault::new(kind, &line[start.unwrap_or(0)..]))
        })
    }

    fn sign_in<'l>(
        &self,
        line: &'l str,
        lines_from_end: usize,
        end: JobEnd,
    ) -> Option<(FaultKind, regex::Match<'l>)> {
        if line.contains(" level=ERROR ") {
            // opencode logs failures that do no harm too, and ends with an event if it gives up.
            let retry = RETRY_LOG.find(line).filter(|_| end.is_timeout());
            return retry.map(|words| (FaultKind::Passing, words));
        }
        if self.has_events {
            let likely = || LIKELY_SIGNS.find(line).filter(|_| !end.is_success());
            let is_usable = |(kind, _): &(FaultKind, _)| {
                *kind == FaultKind::Passing || (!end.is_timeout() && !self.errors.is_empty())
            };
            return CERTAIN_SIGNS
                .find(line)
                .or_else(|| likely().filter(is_usable));
        }
        // A stack trace may follow the cause of a failure.
        let has_failed = !end.is_success() && !end.is_timeout();
        let is_recent = lines_from_end < LAST_LINES;
        if is_test_failure(line) || !(is_recent || has_failed) {
            return None;
        }
        // Common words never end a night: a tool's "401" says nothing of the agent's login.
        let likely = LIKELY_SIGNS.find(line);
        let likely =
            likely.filter(|(kind, _)| has_failed && is_recent && *kind == FaultKind::Passing);
        CERTAIN_SIGNS.find(line).or(likely)
    }
}

impl AgentFault {
    fn new(kind: FaultKind, text: &str) -> Self {
        let text = clip(text.trim(), MAX_QUOTED_CHARS).into_owned();
        Self { kind, text }
    }
}

fn fault_in_event(error: &AgentError) -> Option<AgentFault> {
    let text = &error.text;
    let sign = CERTAIN_SIGNS.find(text).or_else(|| LIKELY_SIGNS.find(text));
    let may_pass = error.is_temporary || PASSING_IN_EVENTS.is_match(text);
    let kind = (sign.map(|(kind, _)| kind)).or(may_pass.then_some(FaultKind::Passing))?;
    Some(AgentFault::new(kind, text))
}

fn is_test_failure(line: &str) -> bool {
    let line = line.trim_start();
    TEST_FAILURE_PREFIXES
        .iter()
        .any(|prefix| line.starts_with(prefix))
}
