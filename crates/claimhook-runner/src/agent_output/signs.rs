//! The words by which agents and their client libraries report a fault that is not the item's.

use std::sync::LazyLock;

use regex::{Match, Regex};

/// What can be done about a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// It may pass: a rate limit, a spent quota, a busy or dead server.
    Passing,
    /// A person must mend it: an expired login, a wrong key, a model that does not exist.
    Setup,
}

/// Patterns for each kind of fault.
pub(super) struct Signs {
    passing: Regex,
    setup: Regex,
}

/// What only an agent or its client library prints. These count in any line of plain text.
pub(super) static CERTAIN_SIGNS: LazyLock<Signs> = LazyLock::new(|| Signs {
    passing: any_of(&[
        r"you.ve (hit|reached) your (\w+ ){0,2}limit",
        r"(usage|hour|weekly|session) limit (is |has been )?(reached|exceeded)",
        r"out of extra usage|credit balance is too low|insufficient credits",
        r"API Error: (402|429|5\d\d|connection error|request timed out)",
        r"(?-i:RateLimitError|APIConnectionError|ServiceUnavailableError|RESOURCE_EXHAUSTED)",
        r"insufficient_quota|rate_limit_error|rate_limit_exceeded|overloaded_error",
        r"litellm\.(InternalServerError|BadGatewayError|APIError|Timeout)",
        r"experiencing high demand|model is at capacity",
        // Gemini CLI adds one of these to a 429, and may leave the status out.
        r"request a quota increase through|possible quota limitations in place",
    ]),
    setup: any_of(&[
        r"please run /login|OAuth token (has expired|revoked)|API Error: 40[13]",
        r"litellm\.(AuthenticationError|PermissionDeniedError|NotFoundError)",
    ]),
});

/// Words that ordinary work prints too. These count only in what is known to be the agent's own.
pub(super) static LIKELY_SIGNS: LazyLock<Signs> = LazyLock::new(|| Signs {
    passing: any_of(&[
        r"rate.limit(ed\b| exceeded| reached)",
        r"too many requests|quota exceeded|exceeded your current quota",
        r"(status|code|error|http)\W{1,3}(402|408|429|50[0234]|529)\b",
        r"service unavailable|connection refused|ECONNREFUSED|(unable to|cannot) connect to",
        r"stream disconnected before completion|waiting for network|fetch failed",
    ]),
    setup: any_of(&[
        r"(status|code|error|http)\W{1,3}40[134]\b|unauthori[sz]ed|authenticat|auth ?error",
        r"not logged in|(log|sign) ?in again|api.key|token.{0,20}(expired|revoked|refreshed)",
        r"model.{0,80}(not.?found|does not exist|not supported)|auth method",
    ]),
});

/// Words that mean an outage only as part of an error event, whose text no tool wrote.
pub(super) static PASSING_IN_EVENTS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"rate.?limit|usage|quota|credit|billing|payment|overloaded|capacity|unavailable",
        r"server.error|timed? ?out|network|connection|ECONN|ENOTFOUND|EAI_AGAIN",
    ])
});

/// The errors that this one attempt brought about, however an outage may be worded in them.
pub(super) static OWN_DOING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"error_max_|max(imum)?.{0,20}turns|loop detected|content.(filter|policy)|usage polic",
        r"context.?(window|length|overflow)|prompt is too long|too many tokens",
    ])
});

/// What marks an error as a limit on the rate of requests, whatever else it says.
pub(super) static THROTTLED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[r"(status|code|error|http|rejected)\W{1,3}429\b|throttl|rate.?limit|please wait"])
});

/// What opencode logs before it waits, in silence, to ask its main model again.
pub(super) static RETRY_LOG: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r#"level=ERROR .*"stream error".* small=false.*"#]));

impl Signs {
    /// The first sign in `line`. One that may pass comes first, since waiting ends no night.
    pub fn find<'l>(&self, line: &'l str) -> Option<(FaultKind, Match<'l>)> {
        let passing = self.passing.find(line).map(|it| (FaultKind::Passing, it));
        passing.or_else(|| self.setup.find(line).map(|it| (FaultKind::Setup, it)))
    }
}

/// A pattern that matches any of `forms`, in any case.
fn any_of(forms: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", forms.join("|"))).expect("the patterns are valid")
}
