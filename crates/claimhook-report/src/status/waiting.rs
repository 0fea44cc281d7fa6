//! Finds the pending items that no agent is given, since another must be done first.

use claimhook_core::checklist::WorkOrder;
use serde::Serialize;

use crate::branch_state::{BranchState, ProgressBucket};

/// A pending item that `after` or "(depends on …)" holds back.
#[derive(Debug, Clone, Serialize)]
pub struct WaitingItem {
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// The text of an unfinished item that it waits for.
    pub waits_for: String,
    /// Where that item stands.
    pub waits_for_state: ProgressBucket,
}

impl WaitingItem {
    /// The waiting items of `state`, in the order of the checklist.
    pub(crate) fn list(state: &BranchState) -> Vec<Self> {
        let order = WorkOrder::of(state.checklist.items());
        let pending = state.positions_where(|_, status| status.bucket == ProgressBucket::Pending);
        let describe = |position: usize| {
            let (item, awaited) = (state.item(position), order.awaited_by(position)?);
            Some(Self {
                line: item.line,
                title: item.title.clone(),
                waits_for: state.item(awaited).title.clone(),
                waits_for_state: state.item_status(awaited).bucket,
            })
        };
        pending.into_iter().filter_map(describe).collect()
    }
}
