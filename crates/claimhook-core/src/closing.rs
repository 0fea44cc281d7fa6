//! How an entry of the review queue ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::Verdict;

/// The ways in which a queue entry closes. Their spelling is part of the stable interface.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClosingKind {
    /// An operator landed it in spite of its findings.
    Approved,
    /// An operator turned it down.
    Rejected,
    /// It passed when it was checked again, and landed.
    Retried,
    /// An operator gave its task a fresh start.
    Requeued,
    /// Its commit reached its branch some other way.
    Landed,
    /// The same pusher's later claim for its task landed.
    Superseded,
    /// It waited only for the judge, was pushed again, and the judge rejected it.
    Judged,
    /// A way that a later version of the gate knows, met in a stored entry.
    #[serde(other)]
    Unknown,
}

impl ClosingKind {
    /// The verdict under which the log records this closing.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Approved | Self::Retried | Self::Landed => Verdict::Accepted,
            Self::Rejected | Self::Judged => Verdict::Rejected,
            Self::Requeued | Self::Superseded | Self::Unknown => Verdict::Parked,
        }
    }
}

impl fmt::Display for ClosingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a queue entry ended, by whose hand, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closing {
    /// How the entry ended.
    pub how: ClosingKind,
    /// The operator who closed the entry, or the pusher whose push did.
    pub by: String,
    /// The operator's reason, if one was given.
    pub reason: Option<String>,
}

impl Closing {
    /// A closing of `kind` by the operator or pusher `by`.
    pub fn new(kind: ClosingKind, by: &str, reason: Option<&str>) -> Self {
        Self {
            how: kind,
            by: by.to_owned(),
            reason: reason.map(str::to_owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_keeps_its_released_spelling_and_a_later_one_is_unknown() {
        let read = |spelling: &str| serde_json::from_value::<ClosingKind>(spelling.into()).unwrap();
        assert_eq!(read("superseded"), ClosingKind::Superseded);
        assert_eq!(read("expired"), ClosingKind::Unknown);
    }
}
