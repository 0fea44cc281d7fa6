//! What the runner's commits and requeues say of themselves. Reports go by it, and no rule does.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::Code;
use crate::secrets::mask;
use crate::text::{clip, one_line};

/// How the subject of a requeue's commit starts. The reason follows.
pub const REQUEUE_PREFIX: &str = "requeue: ";

/// How the subject of a skip commit starts. The start of the item's title follows, and then the
/// number of failures, or "blocked", in brackets.
pub const SKIP_PREFIX: &str = "skip: ";

/// The trailer of a skip commit that gives the [`SkipCause`] of one failed attempt.
pub const CAUSE_TRAILER: &str = "Claimhook-Cause";

/// The trailer of a skip commit that gives the agent's reason for being blocked.
pub const REASON_TRAILER: &str = "Claimhook-Reason";

/// How many characters of that reason are kept.
const MAX_REASON_CHARS: usize = 500;

/// The trailer in which the runner numbers its attempts at an item, from 1.
pub const ATTEMPT_TRAILER: &str = "Claimhook-Attempt";

/// The trailer in which the runner says that its verify command passed. Its value is the key of an
/// item that the commit ticks, and there is one for each such item.
pub const VERIFIED_TRAILER: &str = "Claimhook-Verified";

/// The variable that every process has which the runner started, at any remove.
pub const RUN_VARIABLE: &str = "CLAIMHOOK_RUN";

/// The reason in the subject of a requeue's commit, or `None` for any other commit.
pub fn requeue_reason(subject: &str) -> Option<&str> {
    subject.strip_prefix(REQUEUE_PREFIX)
}

/// An agent's `words` for why it is blocked, as they are stored and shown: one short line with no
/// secret.
pub fn block_reason(words: &str) -> String {
    let line = Vec::from_iter(mask(words).split_whitespace()).join(" ");
    clip(&one_line(&line), MAX_REASON_CHARS).into_owned()
}

/// Why an attempt at an item failed, and so why the item was skipped. It is stored as its spelling.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", rename_all = "kebab-case")]
pub enum SkipCause {
    /// The agent changed nothing.
    NoChange,
    /// The agent ran out of time.
    Timeout,
    /// The agent reported an error of its own that is no outage, such as a full context.
    AgentError,
    /// The verify command failed.
    Verify,
    /// A hook other than the gate refused the push.
    Hook,
    /// The agent said that it cannot do the item.
    Blocked,
    /// Nothing records a cause.
    Unknown,
    /// The gate declined the push with this finding.
    #[serde(untagged)]
    Finding(Code),
    /// A word that a person or a later version wrote.
    #[serde(untagged)]
    Other(String),
}

impl From<&str> for SkipCause {
    fn from(word: &str) -> Self {
        match word {
            "no-change" => Self::NoChange,
            "timeout" => Self::Timeout,
            "agent-error" => Self::AgentError,
            "verify" => Self::Verify,
            "hook" => Self::Hook,
            "blocked" => Self::Blocked,
            "unknown" => Self::Unknown,
            _ => match Code::ALL.iter().find(|code| code.to_string() == word) {
                Some(&code) => Self::Finding(code),
                None => Self::Other(word.to_owned()),
            },
        }
    }
}

impl From<String> for SkipCause {
    fn from(word: String) -> Self {
        word.as_str().into()
    }
}

impl fmt::Display for SkipCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stored_cause_reads_back_as_it_was_spelled() {
        for (word, cause) in [
            ("no-change", SkipCause::NoChange),
            ("timeout", SkipCause::Timeout),
            ("agent-error", SkipCause::AgentError),
            ("verify", SkipCause::Verify),
            ("hook", SkipCause::Hook),
            ("blocked", SkipCause::Blocked),
            ("STUB_ADDED", SkipCause::Finding(Code::StubAdded)),
            ("unknown", SkipCause::Unknown),
            ("too hard", SkipCause::Other("too hard".to_owned())),
        ] {
            assert_eq!(SkipCause::from(word), cause);
            assert_eq!(cause.to_string(), word);
            assert_eq!(serde_json::to_value(&cause).unwrap(), word);
            assert_eq!(
                serde_json::from_value::<SkipCause>(word.into()).unwrap(),
                cause
            );
        }
    }
}
