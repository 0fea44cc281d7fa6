//! Chooses the change that an item's story shows.

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::claim;
use claimhook_core::error::Result;
use claimhook_gate::proof::ProofRecord;
use claimhook_git::{Id, parse_id};
use serde::Serialize;

use super::marker_changes::MarkerChange;
use crate::branch_state::{BranchState, ProgressBucket};

/// A change that was made for an item.
#[derive(Debug, Serialize)]
pub struct ItemDiff {
    /// Which work it is.
    pub source: DiffSource,
    /// The last commit of that work.
    pub commit: String,
    /// The change as a patch, less the claim.
    pub patch: String,
}

/// Which work an [`ItemDiff`] shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DiffSource {
    /// The work that ticked the item.
    Accepted,
    /// The work in its newest open entry of the queue.
    Queued,
    /// The files of its last attempt that changed any.
    Attempt,
}

/// The commits that some work builds on, and its last commit.
type Work = (Vec<Id>, Id);

impl ItemDiff {
    /// The work on the item at `position`, if this repository has any.
    pub(super) fn find(
        state: &BranchState,
        position: usize,
        history: &[MarkerChange],
        attempts: &[AttemptRecord],
    ) -> Result<Option<Self>> {
        let (source, work) = if state.item_status(position).bucket == ProgressBucket::Done {
            let work = accepted_work(state, position, history)?;
            (DiffSource::Accepted, work)
        } else if let Some(work) = queued_work(state, position)? {
            (DiffSource::Queued, Some(work))
        } else {
            let mut commits = attempts.iter().rev().filter_map(|it| it.commit.as_deref());
            let work = commits.find_map(|commit| single_commit(state, commit));
            (DiffSource::Attempt, work)
        };
        let Some((bases, end)) = work else {
            return Ok(None);
        };
        let before = state.repo.merged_tree(&bases, state.checklist_path)?;
        Ok(Some(Self {
            source,
            commit: end.to_string(),
            patch: state.repo.patch(before, end, Some(claim::DEFAULT_PATH))?,
        }))
    }
}

/// The range of commits that the gate recorded for the tick, or else the commit that made it.
fn accepted_work(
    state: &BranchState,
    position: usize,
    history: &[MarkerChange],
) -> Result<Option<Work>> {
    let repo = state.repo;
    for tick in ProofRecord::read(repo)?.ticks_of(&state.item(position).key) {
        let work = &tick.work;
        let mut commits = work.bases.iter().chain([&work.end, &tick.commit]);
        if commits.all(|&id| repo.has(id)) && repo.is_ancestor(tick.commit, state.tip)? {
            return Ok(Some((work.bases.clone(), work.end)));
        }
    }
    Ok((history.last()).and_then(|change| single_commit(state, &change.commit)))
}

fn queued_work(state: &BranchState, position: usize) -> Result<Option<Work>> {
    let newest = state.item_status(position).entries.last();
    let decision = newest.map(|&entry| &state.queue[entry].decision);
    let Some(decision) = decision.filter(|decision| !decision.withheld) else {
        return Ok(None);
    };
    let mut claims = decision.claims.iter();
    match claims.rfind(|claim| claim.task == decision.task) {
        Some(claim) => Ok(Some((claim.bases.clone(), claim.end))),
        None => Ok(None),
    }
}

/// The change that the commit `hex` makes to its first parent, if both are here.
fn single_commit(state: &BranchState, hex: &str) -> Option<Work> {
    let id = parse_id(hex).ok()?;
    if id.kind() != state.tip.kind() {
        return None;
    }
    let parent = *state.repo.commit(id).ok()?.parents.first()?;
    state.repo.has(parent).then(|| (vec![parent], id))
}
