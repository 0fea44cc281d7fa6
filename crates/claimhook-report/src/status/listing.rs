//! Lists how the checklist was read, item by item, and which boxes were left out.

use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::LeftOut;
use claimhook_core::proof::ProofMark;
use serde::Serialize;

use crate::branch_state::{BranchState, ProgressBucket};

/// Every box of a checklist, as an item or as one that was left out.
#[derive(Debug, Serialize)]
pub struct ItemListing {
    /// The items, in the order of the checklist.
    pub items: Vec<ListedItem>,
    /// The boxes that do not count as items, each with the reason.
    pub left_out: Vec<LeftOut>,
    /// The parser's warnings about lines that may not be read as they were meant.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// One item of a checklist, and where it stands.
#[derive(Debug, Serialize)]
pub struct ListedItem {
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// The group in which it is counted.
    pub state: ProgressBucket,
    /// Its text.
    pub title: String,
    /// The headings above it, the outermost first.
    pub headings: Vec<String>,
    /// How many items it is nested in.
    pub depth: usize,
    /// Whether it is marked for a person, so that no agent is given it.
    pub manual: bool,
    /// Why it was skipped; `None` if it is not skipped.
    pub cause: Option<SkipCause>,
    /// How it is known to be done; empty if it is not done.
    pub proof: Vec<ProofMark>,
    /// The refs of the open queue entries that worked on it, oldest first.
    pub entries: Vec<String>,
}

impl ItemListing {
    /// Lists the checklist of `state`.
    pub(crate) fn new(state: &BranchState) -> Self {
        let mut items = Vec::<ListedItem>::new();
        for (item, status) in state.items() {
            items.push(ListedItem {
                line: item.line,
                state: status.bucket,
                title: item.title.clone(),
                headings: item.headings.clone(),
                depth: item.parent.map_or(0, |parent| items[parent].depth + 1),
                manual: item.manual,
                cause: status.cause.clone(),
                proof: status.proof.clone(),
                entries: status
                    .entries
                    .iter()
                    .map(|&position| state.queue[position].name.clone())
                    .collect(),
            });
        }
        Self {
            items,
            left_out: state.checklist.left_out().to_vec(),
            warnings: state.checklist.warnings().to_vec(),
        }
    }
}
