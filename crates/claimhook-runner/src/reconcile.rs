//! Brings the saved state up to date with the accepted branch, and says what became of each item.

use std::collections::HashSet;

use claimhook_core::attempt::AttemptResult;
use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::error::Result;
use claimhook_git::Id;
use claimhook_git::checkout::commits_that_change;

use crate::branch::{BranchSnapshot, find_item};
use crate::checkout::Checkout;
use crate::context::RunContext;
use crate::events::RunEvent;
use crate::notify::notify_skip;
use crate::schedule::lease_keys;
use crate::state::ItemRecord;
use crate::tracker::ItemTracker;

/// What the accepted branch says of an item that the runner has a record of.
enum ItemFate<'l> {
    StillPending(&'l Item),
    Requeued,
    Done,
    Skipped,
    Removed,
}

/// Forgets each item that is no longer pending or was requeued, and announces it.
///
/// The items with the lease keys in `busy` are left to the jobs that have them. Returns whether any
/// item was forgotten, which shows that something got through.
pub(crate) fn reconcile(
    context: RunContext,
    checkout: &Checkout,
    checklist: &str,
    branch: &BranchSnapshot,
    tracker: &ItemTracker,
    busy: &HashSet<String>,
) -> Result<bool> {
    let leased = branch.list.items().iter().zip(lease_keys(&branch.list));
    let busy_items: HashSet<&String> = leased
        .filter(|(_, lease_key)| busy.contains(*lease_key))
        .map(|(item, _)| &item.key)
        .chain(busy)
        .collect();
    let mut guard = tracker.state();
    let state = &mut *guard;
    let (count_before, mut changed) = (state.items.len(), false);
    let mut skipped = Vec::new();
    for (key, record) in state.items.clone() {
        if busy_items.contains(&key) {
            continue;
        }
        let title = &record.title;
        let event = match fate_of(checkout, checklist, branch, &key, &record)? {
            ItemFate::StillPending(item) => {
                state.record(item, branch.tip).pending_at = branch.tip;
                // A push that the runner did not see end, or another pusher's, may be parked.
                if let Some(work) = record.ready_work()
                    && branch.is_parked(item, state)
                {
                    (context.recorder).note_result(&work.attempt, AttemptResult::Parked, "");
                    state.record(item, branch.tip).return_to_agent();
                    context.observer.event(RunEvent::Parked {
                        item: title,
                        decision: None,
                    });
                    changed = true;
                }
                continue;
            }
            ItemFate::Requeued => RunEvent::Requeued(title),
            ItemFate::Removed => RunEvent::Removed(title),
            ItemFate::Done => {
                state.skips_in_a_row = 0;
                if let Some(work) = &record.work
                    && checkout.repo().has(work.commit)
                    && checkout.repo().is_ancestor(work.commit, branch.tip)?
                {
                    (context.recorder).note_result(&work.attempt, AttemptResult::Landed, "");
                }
                RunEvent::Done(title)
            }
            ItemFate::Skipped => {
                state.skips_in_a_row += 1;
                skipped.push(record.clone());
                RunEvent::Skipped(title)
            }
        };
        context.observer.event(event);
        state.items.remove(&key);
        changed = true;
    }
    if changed {
        state.save(context.run_dir)?;
    }
    let has_forgotten = state.items.len() < count_before;
    drop(guard);
    for record in &skipped {
        notify_skip(context, record);
    }
    Ok(has_forgotten)
}

fn fate_of<'l>(
    checkout: &Checkout,
    checklist: &str,
    branch: &'l BranchSnapshot,
    key: &str,
    record: &ItemRecord,
) -> Result<ItemFate<'l>> {
    let Some(item) = find_item(&branch.list, key) else {
        return Ok(ItemFate::Removed);
    };
    Ok(match item.state {
        ItemState::Done => ItemFate::Done,
        ItemState::Skipped => ItemFate::Skipped,
        ItemState::Pending
            if was_closed(checkout, checklist, key, record.pending_at, branch.tip)? =>
        {
            ItemFate::Requeued
        }
        ItemState::Pending => ItemFate::StillPending(item),
    })
}

/// Whether the item `key` was done or skipped in any commit between `since` and `tip`.
///
/// A skip and its requeue can both have happened while no runner was looking.
fn was_closed(checkout: &Checkout, checklist: &str, key: &str, since: Id, tip: Id) -> Result<bool> {
    if since == tip || !checkout.repo().has(since) {
        return Ok(false);
    }
    for commit in commits_that_change(checkout.repo(), checklist, since, tip)? {
        let list = checkout.checklist_at(commit, checklist)?;
        if find_item(&list, key).is_some_and(|item| item.state != ItemState::Pending) {
            return Ok(true);
        }
    }
    Ok(false)
}
