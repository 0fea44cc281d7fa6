//! Finds in an agent's output a fault that is not the item's, such as a rate limit or a wrong key.
//!
//! A fault is *certain* only by structure: an HTTP status or a named kind in the agent's own error
//! event, its own word that it will try again, or one of its fixed messages. Any other words only
//! raise a suspicion, which attempts at other items then test.

use std::sync::LazyLock;

use claimhook_core::text::clip;
use regex::Regex;

use super::events::AgentError;
use super::output::AgentOutput;
use crate::process::task::Ending;

/// What is said of an agent or a judge whose set-up a person must mend.
pub const CANNOT_USE_MODEL: &str = "cannot use its model";

/// The words by which a finding says that a program ran out of time.
pub const TIMED_OUT: &str = "it timed out";

/// How many of the last plain lines are read. Earlier ones are work, or trouble that passed.
const LAST_LINES: usize = 6;

/// How many characters of a fault are quoted.
const MAX_QUOTED_CHARS: usize = 240;

/// How the lines start in which test runners report a failed test.
const TEST_FAILURE_PREFIXES: [&str; 4] = ["FAIL", "--- FAIL", "ERROR test", "not ok"];

/// The HTTP status with which Claude Code, Codex and Gemini CLI start the text of an error.
static LEADING_STATUS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^(?:API Error:|unexpected status|exceeded retry limit, last status:) (\d{3})\b",
        r#"^\[API Error: .*?(?:status|code)\\?"?: ?(\d{3})\b"#,
    ])
});

/// The fixed messages with which agents report an outage.
static OUTAGE_MESSAGES: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"you.ve (hit|reached) your (\w+ ){0,2}limit",
        r"(usage|hour|weekly|session) limit (is |has been )?(reached|exceeded)",
        r"out of extra usage|credit balance is too low",
        r"^\W*API Error: (402|429|5\d\d|connection error|request timed out|.*fetch failed)",
        r"^litellm\.(RateLimit|APIConnection|ServiceUnavailable|InternalServer|BadGateway|API)Error",
        r"^litellm\.Timeout|^stream disconnected before completion",
        r"experiencing high demand|model is at capacity",
        // Gemini CLI adds one of these to a 429, and may leave the status out.
        r"request a quota increase through|possible quota limitations in place",
    ])
});

/// The fixed messages with which agents and providers say that this one attempt went too far.
static OVERREACH_MESSAGES: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^(error_max_|ContextOverflowError|FatalTurnLimitedError|prompt is too long|loop detected)",
        r"prompt is too long: \d|maximum context length is \d|\bcontext_length_exceeded\b",
        r"(exceeds|ran out of room in) the (model.s )?context window|input token count .* exceeds",
        r"(reached max|maximum) session turns",
    ])
});

/// Names of errors that client libraries print. They raise a suspicion in any line.
static ERROR_NAMES: LazyLock<Signs> = LazyLock::new(|| Signs {
    temporary: any_of(&[
        r"(?-i:RateLimitError|APIConnectionError|ServiceUnavailableError|RESOURCE_EXHAUSTED)",
        r"\b(insufficient.(quota|credits)|rate_limit_(error|exceeded)|overloaded_error)\b",
        r"API Error: (402|429|5\d\d)",
    ]),
    setup: any_of(&[
        r"please run /login|OAuth token (has expired|revoked)|API Error: 40[13]",
        r"litellm\.(AuthenticationError|PermissionDeniedError|NotFoundError)",
    ]),
});

/// Phrases that ordinary work prints too. They raise a suspicion only where the agent has failed.
static PHRASES: LazyLock<Signs> = LazyLock::new(|| Signs {
    temporary: any_of(&[
        r"\brate.limit(ed| exceeded| reached)\b",
        r"too many requests|quota exceeded|exceeded your current quota",
        r"\b(status|code|error|http)\W{1,3}(402|408|429|50[0234]|529)\b",
        r"service unavailable|connection refused|ECONNREFUSED|(unable to|cannot) connect to",
        r"waiting for network|fetch failed",
    ]),
    setup: any_of(&[
        r"\b(status|code|error|http)\W{1,3}40[134]\b|\bunauthori[sz]ed\b|\bauth method\b",
        r"\bauthentication (failed|error|required)|not logged in|\b(log|sign) ?in again",
        r"\b(invalid|incorrect|missing|no) api.key\b|\bapi.key (is )?(not valid|invalid|missing)",
        r"\btoken\b.{0,20}\b(expired|revoked|refreshed)|missing environment variable",
        r"\bmodel\b.{0,80}\b(not.?found|does not exist|not supported)",
    ]),
});

/// Further phrases that raise a suspicion of an outage, but only in an error event.
static PHRASES_IN_EVENTS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b(rate.?limit|usage limit|quota|credits|payment required|overloaded|at capacity)\b",
        r"\b(unavailable|server.error|timed out|network error|socket hang up|throttl\w+)\b",
        r"\bconnection (error|reset|closed|failed|lost)|(?-i:ECONN[A-Z]+|ENOTFOUND|EAI_AGAIN)",
    ])
});

/// A path or the name of a file, whose words are the project's and say nothing of the agent.
static PATHS: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"[\w.~-]*(/[\w.~-]+)+", r"[\w-]+\.[a-z]{1,4}\b"]));

/// What opencode logs before it waits, in silence, to ask its main model again.
static RETRY_LOG: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r#"level=ERROR .*"stream error".* small=false.*"#]));

/// What can be done about a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// It may pass: a rate limit, a spent quota, a busy or dead server.
    Temporary,
    /// A person must mend it: an expired login, a wrong key, a model that does not exist.
    Setup,
}

/// A failure of the agent that is not the item's, or is suspected not to be.
#[derive(Debug, Clone)]
pub struct AgentFault {
    /// What can be done about it.
    pub kind: FaultKind,
    /// Whether the structure of the output shows it, and not only its words.
    pub is_certain: bool,
    /// The agent's own words for it, shortened.
    pub text: String,
}

/// Patterns for each kind of fault.
struct Signs {
    temporary: Regex,
    setup: Regex,
}

impl AgentOutput {
    /// Whether the agent ended with an error that this attempt brought about, such as a full context.
    pub fn has_overreached(&self) -> bool {
        self.errors.back().is_some_and(|error| {
            // A rate limit can be worded like a full context.
            OVERREACH_MESSAGES.is_match(&error.to_string()) && certain_kind(error).is_none()
        })
    }

    /// The fault that the agent reported before it came to this `ending`.
    ///
    /// In plain text a tool's output cannot be told from the agent's. So a sign there counts only if
    /// `is_about_work`, given its line and its words, says that they are not the project's own.
    pub fn fault(
        &self,
        ending: Ending,
        mut is_about_work: impl FnMut(&str, &str) -> bool,
    ) -> Option<AgentFault> {
        if self.has_overreached() {
            return None;
        }
        let in_events = self.errors.iter().rev().filter_map(fault_in_event);
        let lines = self.plain_lines.iter().rev().enumerate();
        let in_lines = lines.filter_map(|(lines_from_end, line)| {
            let (kind, is_certain, words) = self.sign_in(line.trim(), lines_from_end, ending)?;
            // A long line is quoted from the words themselves, or shortening would cut them off.
            let start = line.find(&words).filter(|&start| start >= 100);
            (self.has_events || !is_about_work(line.trim(), &words))
                .then(|| AgentFault::new(kind, is_certain, &line[start.unwrap_or(0)..]))
        });
        in_events.chain(in_lines).min_by_key(|it| !it.is_certain)
    }

    /// The kind of fault that a `line` of plain text tells of, whether that is certain, and its words.
    fn sign_in(
        &self,
        line: &str,
        lines_from_end: usize,
        ending: Ending,
    ) -> Option<(FaultKind, bool, String)> {
        let certain = |words: regex::Match| (FaultKind::Temporary, true, words.as_str().to_owned());
        if line.contains(" level=ERROR ") {
            // opencode logs failures that do no harm too, and ends with an event if it gives up.
            return (RETRY_LOG.find(line).filter(|_| ending.is_timeout())).map(certain);
        }
        let has_failed = !ending.is_success() && !ending.is_timeout();
        let is_recent = lines_from_end < LAST_LINES;
        let is_test_failure = (TEST_FAILURE_PREFIXES.iter()).any(|start| line.starts_with(start));
        // A stack trace may follow the cause of a failure.
        if !self.has_events && (is_test_failure || !(is_recent || has_failed)) {
            return None;
        }
        if let Some(words) = OUTAGE_MESSAGES.find(line) {
            // Late in the sentence of an agent that succeeded, the message may only be quoted.
            let is_quoted = ending.is_success() && line[..words.start()].split(' ').count() > 4;
            return Some((FaultKind::Temporary, !is_quoted, words.as_str().to_owned()));
        }
        let is_usable = |(kind, _): &(FaultKind, String)| match (kind, self.has_events) {
            (FaultKind::Temporary, true) => !ending.is_success(),
            (FaultKind::Temporary, false) => has_failed && is_recent,
            (FaultKind::Setup, true) => has_failed && !self.errors.is_empty(),
            // A tool's "401" says nothing of the agent's login.
            (FaultKind::Setup, false) => false,
        };
        let phrase = || PHRASES.find(&without_paths(line)).filter(is_usable);
        let (kind, words) = ERROR_NAMES.find(line).or_else(phrase)?;
        Some((kind, false, words))
    }
}

impl AgentFault {
    fn new(kind: FaultKind, is_certain: bool, text: &str) -> Self {
        let text = clip(text.trim(), MAX_QUOTED_CHARS).into_owned();
        Self {
            kind,
            is_certain,
            text,
        }
    }

    /// The fault in one sentence. With `escalated`, the agent is that of `--escalate`.
    pub fn describe(&self, escalated: bool) -> String {
        match self.kind {
            FaultKind::Temporary => {
                format!("the agent met a rate limit or an outage: {}", self.text)
            }
            FaultKind::Setup => cannot_use_model(escalated, &self.text),
        }
    }
}

impl Signs {
    /// The first sign in `text`. One that may pass comes first, since waiting ends no night.
    fn find(&self, text: &str) -> Option<(FaultKind, String)> {
        let find = |signs: &Regex, kind| Some((kind, signs.find(text)?.as_str().to_owned()));
        find(&self.temporary, FaultKind::Temporary).or_else(|| find(&self.setup, FaultKind::Setup))
    }
}

/// The sentence for an agent whose set-up is wrong, as its own `words` say.
pub fn cannot_use_model(escalated: bool, words: &str) -> String {
    let whose = if escalated { " of --escalate" } else { "" };
    format!("the agent{whose} {CANNOT_USE_MODEL}: {words}")
}

fn fault_in_event(error: &AgentError) -> Option<AgentFault> {
    let text = error.to_string();
    if let Some(kind) = certain_kind(error) {
        return Some(AgentFault::new(kind, true, &text));
    }
    let prose = without_paths(&text);
    let sign = ERROR_NAMES.find(&text).or_else(|| PHRASES.find(&prose));
    let may_pass = || (PHRASES_IN_EVENTS.is_match(&prose)).then_some(FaultKind::Temporary);
    let kind = sign.map(|(kind, _)| kind).or_else(may_pass)?;
    Some(AgentFault::new(kind, false, &text))
}

/// The kind of fault that the structure of `error` shows.
fn certain_kind(error: &AgentError) -> Option<FaultKind> {
    let leading_status = || {
        let found = LEADING_STATUS.captures(&error.message)?;
        found.iter().skip(1).flatten().next()?.as_str().parse().ok()
    };
    let status = error.status.or_else(leading_status);
    if OUTAGE_MESSAGES.is_match(&error.message) {
        return Some(FaultKind::Temporary);
    }
    match (status, error.name.as_str()) {
        (Some(402 | 408 | 429 | 500..=599), _) => Some(FaultKind::Temporary),
        // Some providers answer 403 once a quota is spent.
        (Some(403), _) if PHRASES_IN_EVENTS.is_match(&error.message) => Some(FaultKind::Temporary),
        (Some(401 | 403 | 404), _) => Some(FaultKind::Setup),
        (_, "authentication_failed" | "ProviderAuthError" | "FatalAuthenticationError") => {
            Some(FaultKind::Setup)
        }
        (_, "rate_limit" | "billing_error" | "server_error") => Some(FaultKind::Temporary),
        _ => error.is_temporary.then_some(FaultKind::Temporary),
    }
}

fn without_paths(text: &str) -> String {
    PATHS.replace_all(text, "…").into_owned()
}

/// A pattern that matches any of `forms`, in any case.
fn any_of(forms: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", forms.join("|"))).expect("the patterns are valid")
}
