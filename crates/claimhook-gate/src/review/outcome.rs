//! What an operator's action made of one entry.

use claimhook_core::finding::Finding;
use claimhook_git::Id;
use serde::{Deserialize, Serialize};

use crate::queue::QueueEntry;
use crate::ref_update::{RefUpdate, hex_id};

/// The outcome of `approve`, `reject` or `retry` for one entry.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReviewOutcome {
    /// The name that the entry's ref had while it was open.
    pub entry: String,
    /// Whether its work is now on its branch.
    pub landed: bool,
    /// What became of it.
    #[serde(flatten)]
    pub result: ReviewResult,
}

/// What became of an entry.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ReviewResult {
    /// Its work landed, and it is closed.
    Landed {
        /// The full name of the branch.
        #[serde(rename = "ref")]
        reference: String,
        /// The branch's new tip.
        #[serde(with = "hex_id")]
        new: Id,
    },
    /// It is closed, and its work did not land.
    Rejected {
        /// The ref that keeps it.
        closed_as: String,
    },
    /// It was evaluated again, and stays open.
    StillHasFindings {
        /// What stands against it now.
        findings: Vec<Finding>,
    },
    /// It cannot land as it is, and stays open.
    CannotLand {
        /// Why not.
        error: String,
    },
}

impl ReviewOutcome {
    pub(super) fn new(entry: &QueueEntry, result: ReviewResult) -> Self {
        Self {
            entry: entry.name.clone(),
            landed: matches!(result, ReviewResult::Landed { .. }),
            result,
        }
    }

    pub(super) fn landed(entry: &QueueEntry, update: RefUpdate) -> Self {
        Self::new(
            entry,
            ReviewResult::Landed {
                reference: update.reference,
                new: update.new,
            },
        )
    }
}
