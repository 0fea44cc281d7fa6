//! The `plan` operation: reads the accepted checklist as a night would, and changes nothing.

use claimhook_client::RepoLocation;
use claimhook_core::checklist::forecast::{self, Obstacle};
use claimhook_core::checklist::{Checklist, ItemState};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use serde::Serialize;

use crate::branch::{AcceptedBranch, ProgressBucket};

/// How many items are put in order.
const MAX_ORDERED: usize = 200;

/// What a night would do. It serialises as `claimhook plan --json` prints it.
#[derive(Debug, Serialize)]
pub struct Plan {
    /// The accepted branch.
    pub branch: String,
    /// The path of its checklist.
    pub checklist: String,
    /// How many items are pending.
    pub pending: usize,
    /// The first items that one agent would get, in order.
    pub order: Vec<PlannedItem>,
    /// What is likely to stop, or is not counted.
    pub obstacles: Vec<Obstacle>,
}

/// An item that an agent would get.
#[derive(Debug, Serialize)]
pub struct PlannedItem {
    /// The line of its box.
    pub line: usize,
    /// Its title.
    pub title: String,
}

/// The plan for the branch `requested` at `location`, or else for its default one.
pub fn plan(
    location: &RepoLocation,
    requested: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<Plan> {
    location.refresh(reporter)?;
    let branch = AcceptedBranch::find(location, requested, reporter)?;
    let (state, path) = (
        branch.read_state(location.repo())?,
        &branch.policy.checklist,
    );
    let own = location
        .repo()
        .work_tree()
        .map(|top| std::fs::read(top.join(path)).unwrap_or_default());
    let own = Checklist::parse(&own.unwrap_or_default());
    if own.items().len() > state.checklist.items().len() {
        reporter.warning(&format!(
            "your own {path} has items that the gate's lacks, and only the gate's is worked. \
             Commit it, and run `claimhook sync`, or push it as an operator."
        ));
    }
    if let Some(explanation) = state.explain_no_items(&branch.name)? {
        return Err(Error::declined(explanation));
    }
    // No agent gets a parked item, or one that waits for it.
    let parked = state.positions_where(|_, status| status.bucket == ProgressBucket::Parked);
    let list = Checklist::parse(&state.checklist.with_state(&parked, ItemState::Skipped));
    let order = forecast::order(&list, MAX_ORDERED).into_iter();
    Ok(Plan {
        order: order
            .map(|item| PlannedItem {
                line: item.line,
                title: item.title.clone(),
            })
            .collect(),
        obstacles: forecast::obstacles(&list, &branch.policy),
        pending: state.progress().pending,
        checklist: path.clone(),
        branch: branch.name.clone(),
    })
}
