//! Finds the commits that changed the marker in one item's box.

use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::error::Result;
use claimhook_core::text::clip;
use jiff::Timestamp;
use serde::Serialize;

use crate::branch_state::BranchState;
use crate::history::commit_time;

/// How many characters of a commit's message are kept.
const MAX_MESSAGE_CHARS: usize = 4000;

/// A commit that ticked, skipped or requeued an item.
#[derive(Debug, Serialize)]
pub struct MarkerChange {
    /// When it was made, by its committer's word.
    pub time: Timestamp,
    /// Its id.
    pub commit: String,
    /// What the item's box said afterwards.
    pub state: ItemState,
    /// Its message. That of a skip has the cause of each failure, and that of a requeue the reason.
    pub message: String,
}

impl MarkerChange {
    /// The changes to the marker of `item` since it was added, oldest first.
    pub(super) fn list(state: &BranchState, item: &Item) -> Result<Vec<Self>> {
        let mut versions = state.version_reader();
        let mut changes = Vec::new();
        let mut later_state = item.state;
        let chain = state.history.first_parent_chain(None)?;
        for pair in chain.windows(2) {
            let (commit, parent) = (&pair[0], &pair[1]);
            let version = versions.read(parent.tree)?;
            let Some((_, earlier_state)) = version.items().find(|(it, _)| it.key == item.key)
            else {
                break;
            };
            if earlier_state != later_state {
                changes.push(Self {
                    time: commit_time(commit),
                    commit: commit.id.to_string(),
                    state: later_state,
                    message: clip(commit.message.trim(), MAX_MESSAGE_CHARS).into_owned(),
                });
            }
            later_state = earlier_state;
        }
        changes.reverse();
        Ok(changes)
    }
}
