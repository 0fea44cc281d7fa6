//! Recognises a rate limit or a dead model server in the last lines that an agent printed.

use std::sync::LazyLock;

use claimhook_core::text::clip;
use regex::{Match, Regex};

use crate::supervision::{JobEnd, JobResult};

/// How many of the last lines are read. Earlier ones are the agent's work, or trouble that passed.
const LAST_LINES: usize = 6;

/// How many are read if the agent exits with an error, since a stack trace may follow the cause.
const LAST_LINES_WITH_TRACE: usize = 50;

/// How the lines start in which test runners report a failed test.
const TEST_FAILURE_PREFIXES: [&str; 4] = ["FAIL", "--- FAIL", "ERROR test", "not ok"];

/// What agents and their client libraries print when they give up. These count however the agent
/// ends, since some then exit with 0 and some hang.
static CERTAIN_SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"you.ve (hit|reached) your (\w+ ){0,2}limit",
        r"usage limit",
        r"(hour|weekly|session) limit reached",
        r"credit balance is too low",
        r"API Error: (429|5\d\d|connection error|request timed out)",
        r"(?-i:RateLimitError|APIConnectionError|ServiceUnavailableError|RESOURCE_EXHAUSTED)",
        r"insufficient_quota|rate_limit_error|rate_limit_exceeded|overloaded_error",
        r"litellm\.InternalServerError",
        r#""type":"error".*("statusCode":(429|5\d\d)|"isRetryable":true)"#,
    ])
});

/// Words that ordinary work prints too. These count only if the agent exits with an error.
static LIKELY_SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"rate.limit(ed\b| exceeded| reached)",
        r"too many requests|quota exceeded|exceeded your current quota",
        r"(status|code|error|http)\W{1,3}(429|502|503|529)\b",
        r"service unavailable|connection refused|ECONNREFUSED|(unable to|cannot) connect to",
        r"stream disconnected before completion",
    ])
});

/// A pattern that matches any of `forms`, in any case.
fn any_of(forms: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", forms.join("|"))).expect("the patterns are valid")
}

/// The last line of the `agent`'s output that reports an outage, shortened.
///
/// `subject` gives the text of the item and of its work. Words that are found there do not count,
/// since the agent may only be describing what it did.
pub(super) fn find_outage_line(
    agent: &JobResult,
    subject: impl FnOnce() -> String,
) -> Option<String> {
    let failed = matches!(agent.end, JobEnd::Exited(code) if code != 0);
    let line_count = if failed {
        LAST_LINES_WITH_TRACE
    } else {
        LAST_LINES
    };
    let output = agent.last_lines(line_count, usize::MAX);

    let mut signs: Vec<(&str, Match)> = Vec::new();
    for (lines_from_end, line) in output.lines().rev().enumerate() {
        if is_test_failure(line) {
            continue;
        }
        signs.extend(CERTAIN_SIGNS.find_iter(line).map(|words| (line, words)));
        if failed && lines_from_end < LAST_LINES {
            signs.extend(LIKELY_SIGNS.find_iter(line).map(|words| (line, words)));
        }
    }
    if signs.is_empty() {
        return None;
    }
    let subject = subject().to_lowercase();
    let (line, words) = signs
        .into_iter()
        .find(|(_, words)| !subject.contains(&words.as_str().to_lowercase()))?;
    // A long line is quoted from the words themselves, or shortening would cut them off.
    let start = if words.start() < 100 {
        0
    } else {
        words.start()
    };
    Some(clip(line[start..].trim(), 240).into_owned())
}

fn is_test_failure(line: &str) -> bool {
    let line = line.trim_start();
    TEST_FAILURE_PREFIXES
        .iter()
        .any(|prefix| line.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_outage(code: i32, tail: &str, subject: &str) -> bool {
        find_outage_line(
            &JobResult {
                end: JobEnd::Exited(code),
                tail: tail.to_owned(),
                start_failure: None,
            },
            || subject.to_owned(),
        )
        .is_some()
    }

    #[test]
    fn the_agents_own_words_count_whatever_they_return() {
        for tail in [
            "You've hit your limit · resets 3am",
            "You’ve hit your usage limit.",
            "API Error: 529 {\"type\":\"overloaded_error\"}",
            "litellm.RateLimitError: slow down\nRetrying in 32.0 seconds...\n",
            "{\"code\":\"insufficient_quota\"}",
            "status: RESOURCE_EXHAUSTED",
            r#"{"type":"error","error":{"name":"APIError","data":{"message":"Busy","statusCode":503}}}"#,
        ] {
            assert!(is_outage(0, tail, ""), "{tail}");
        }
    }

    #[test]
    fn common_words_count_only_with_a_failure() {
        for tail in [
            "Rate limit exceeded",
            "HTTP 429",
            "connect ECONNREFUSED 127.0.0.1:8000",
        ] {
            assert!(is_outage(1, tail, "") && !is_outage(0, tail, ""), "{tail}");
        }
    }

    #[test]
    fn work_about_limits_is_no_outage() {
        assert!(!is_outage(1, "FAILED test_rate_limit.py:429", ""));
        assert!(!is_outage(
            0,
            "I handled RateLimitError.",
            "Retry on RateLimitError"
        ));
        assert!(is_outage(
            0,
            "I handled RateLimitError.\nAPI Error: 429",
            "Retry on RateLimitError"
        ));
        assert!(!is_outage(
            1,
            "FAILED tests/test_db.py - Connection refused",
            ""
        ));
        let earlier = format!(
            "API Error: 429\n{}",
            "  at send (client.js)\n".repeat(LAST_LINES)
        );
        assert!(is_outage(1, &earlier, "") && !is_outage(0, &earlier, ""));
    }
}
