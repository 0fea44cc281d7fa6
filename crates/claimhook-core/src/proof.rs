//! How an item is known to be done: the marks that it earns when it is ticked.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::Code;
use crate::objection::Objection;

/// One way in which a done item is known. Its spelling is part of the stable interface.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofMark {
    /// The judge found that the change completes the item.
    Judged,
    /// The verify command passed at the gate.
    Verified,
    /// A test passes with the change, and fails without the rest of it.
    Tested,
    /// The item's own check passed at the gate, and failed before the change.
    Checked,
    /// The examiner tried the work, and found no test that it fails.
    Examined,
    /// The runner says that its own verify command, and the item's check, passed.
    RunnerVerified,
    /// An operator approved the work, or ticked the item.
    Approved,
    /// Nothing checked it. This is never stored: it stands for an item with no other mark.
    Unchecked,
    /// A mark that a later version of the gate recorded.
    #[serde(other)]
    Unknown,
}

impl ProofMark {
    /// Every mark that a done item can show, in the order in which they are listed.
    pub const ALL: &[Self] = &[
        Self::Judged,
        Self::Verified,
        Self::Tested,
        Self::Checked,
        Self::Examined,
        Self::RunnerVerified,
        Self::Approved,
        Self::Unchecked,
    ];

    /// Whether the mark says that the item is done, on the word of someone other than its author.
    pub fn confirms(self) -> bool {
        matches!(self, Self::Examined | Self::Checked | Self::Approved)
    }
}

impl fmt::Display for ProofMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A finding that the judge set aside, since the ticked item itself calls for what was found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excuse {
    /// The kind of finding.
    pub code: Code,
    /// The path that it was about, if any.
    pub path: Option<String>,
    /// Why, in the judge's words.
    pub reason: String,
}

impl fmt::Display for Excuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.as_ref().map(|path| format!(" {path}"));
        write!(
            f,
            "{}{}: {}",
            self.code,
            path.unwrap_or_default(),
            self.reason
        )
    }
}

/// The marks that one tick earned.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemProof {
    /// The item's [key](crate::checklist::Item::key) before the tick, or after it for a new item.
    pub item: String,
    /// What it earned.
    pub marks: BTreeSet<ProofMark>,
    /// What the judge set aside for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<Excuse>,
    /// What the examiner objected to it. A decision has these apart, so this is for the record of ticks.
    #[serde(skip)]
    pub objections: Vec<Objection>,
}
