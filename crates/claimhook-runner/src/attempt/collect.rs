//! Turns what an agent left in the checkout into one commit, and notes what kind of change it is.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use claimhook_core::attempt::AttemptResult;
use claimhook_core::change::Change;
use claimhook_core::checklist::{Checklist, Item, ItemState};
use claimhook_core::claim::{self, Claim, is_claim_path};
use claimhook_core::error::Result;
use claimhook_git::{Diff, Id, Repo};

use crate::branch::find_item;
use crate::checkout::{Checkout, has_conflicts, set_markers};
use crate::context::RunContext;
use crate::events::RunEvent;
use crate::messages::work_message;
use crate::state::{ItemRecord, RunningAttempt, SavedWork};
use crate::tracker::ItemTracker;
use crate::work_unit::WorkUnit;

/// How many changed files are looked at. A larger change is certainly more than bookkeeping.
const MAX_DIFF_FILES: usize = 1000;

/// What an attempt left in the checkout.
#[derive(Default)]
pub(super) struct AttemptChanges {
    /// The commit of its files. It is absent if none differs from the accepted branch.
    pub work: Option<SavedWork>,
    /// The tree of that commit.
    pub tree: Option<Id>,
    /// Whether anything changed besides the claim and the checklist, or the claim says that
    /// nothing needs to.
    pub is_deliverable: bool,
    /// Whether no changed file was written after the claim.
    pub is_claim_newest: bool,
    /// Whether the agent marked its item `[!]`.
    pub gave_up: bool,
    /// Whether the agent pulled a commit in which someone else had ticked or skipped the item.
    pub already_landed: bool,
}

/// Ticks the items, and keeps all that the agent did, committed or not, as one commit under a ref.
///
/// The agent's own commits are squashed. The gate checks every commit, so on top of them a change
/// to a protected path could never be taken back.
pub(super) fn collect_changes(
    checkout: &mut Checkout,
    checklist: &str,
    attempt: &RunningAttempt,
    record: Option<&ItemRecord>,
) -> Result<AttemptChanges> {
    checkout.repair_after_agent()?;
    checkout.reopen()?;
    let repo = checkout.repo();
    let commits = checkout.agent_commits(attempt.base)?;
    let base = commits.base;
    let base_list = checkout.checklist_at(base, checklist)?;
    let base_tree = repo.commit(base)?.tree;
    let already_landed = !is_pending(&base_list, &attempt.key);
    if checkout.stage()? == base_tree {
        return Ok(AttemptChanges {
            already_landed,
            ..AttemptChanges::default()
        });
    }

    // Only strikes skip an item, so a `[!]` that the agent set must not land with its work.
    let is_new_skip =
        |item: &Item| item.state == ItemState::Skipped && is_pending(&base_list, &item.key);
    let unskipped = set_markers(checkout.dir(), checklist, ItemState::Pending, is_new_skip)?;
    let keys = WorkUnit::of(&base_list, &attempt.key).keys();
    let needs_tick =
        |item: &Item| keys.contains(item.key.as_str()) && item.state == ItemState::Pending;
    set_markers(checkout.dir(), checklist, ItemState::Done, needs_tick)?;

    let tree = checkout.stage_again(checklist)?;
    let (is_deliverable, is_claim_newest) = match repo.diff(base_tree, tree, MAX_DIFF_FILES)? {
        Diff::Changes(mut changes) => {
            changes.retain(|change| change.path != checklist);
            (
                is_deliverable(repo, &changes)?,
                is_claim_newest(checkout.dir(), &changes),
            )
        }
        _ => (true, false),
    };
    let message = work_message(repo, record, &commits.messages, base_tree, tree)?;
    let commit = checkout.commit(tree, base, &message)?;
    checkout.keep_attempt(&attempt.name, commit)?;
    Ok(AttemptChanges {
        work: Some(SavedWork {
            attempt: attempt.name.clone(),
            base,
            commit,
            ready: false,
            declined: false,
            declined_for: None,
            job: checkout.job(),
        }),
        tree: Some(tree),
        is_deliverable,
        is_claim_newest,
        gave_up: unskipped.iter().any(|key| keys.contains(key.as_str())),
        already_landed,
    })
}

/// Keeps the files of an attempt that a signal or a crash cut short, if there is one, at no strike.
pub(crate) fn keep_unfinished_attempt(
    context: RunContext,
    checkout: &mut Checkout,
    checklist: &str,
    tracker: &ItemTracker,
) -> Result {
    let Some(attempt) = tracker.state().job(context.job()).running.clone() else {
        return Ok(());
    };
    let record = tracker.state().items.get(&attempt.key).cloned();
    let mut changes = collect_changes(checkout, checklist, &attempt, record.as_ref())?;
    let earlier = record.and_then(|record| record.work);
    if let (Some(work), Some(earlier)) = (&mut changes.work, earlier.clone())
        && checkout
            .repo()
            .commit(earlier.commit)
            .is_ok_and(|it| Some(it.tree) == changes.tree)
    {
        // Files that the gate has declined must not pass for new ones.
        (work.declined, work.declined_for) = (earlier.declined, earlier.declined_for);
    }
    context.recorder.change_attempt(&attempt.name, |record| {
        record.result = AttemptResult::CutShort;
        record.commit = changes.work.as_ref().map(|work| work.commit.to_string());
    });
    context
        .observer
        .event(RunEvent::AttemptCutShort(&attempt.name));
    // The attempt began without the files that conflict, so only the earlier work is whole.
    if let Some(earlier) = earlier
        && has_conflicts(checkout.repo(), &earlier, attempt.base, checklist)?
    {
        changes.work = Some(earlier);
    }
    tracker.end_attempt(&attempt, changes.work, None)
}

fn is_pending(list: &Checklist, key: &str) -> bool {
    find_item(list, key).is_some_and(|item| item.state == ItemState::Pending)
}

/// Whether `changes` has a claim, and no file in `dir` that was written after it.
fn is_claim_newest(dir: &Path, changes: &[Change]) -> bool {
    let last_write = |of_claims: bool| {
        let chosen = changes
            .iter()
            .filter(|it| is_claim_path(&it.path) == of_claims);
        let files = chosen.map(|change| dir.join(OsStr::from_bytes(&change.path)));
        files
            .filter_map(|file| file.symlink_metadata().ok()?.modified().ok())
            .max()
    };
    last_write(true).is_some_and(|claim| Some(claim) >= last_write(false))
}

/// Whether `changes` has any file but a claim, or a claim that gives a reason in `no_change`.
fn is_deliverable(repo: &Repo, changes: &[Change]) -> Result<bool> {
    for change in changes {
        if !is_claim_path(&change.path) {
            return Ok(true);
        }
        if let Some(entry) = &change.new
            && entry.is_file()
            && entry.bytes <= claim::MAX_BYTES
            && Claim::salvage(&repo.blob(entry)?).0.no_change.is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}
