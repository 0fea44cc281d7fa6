//! The accepted branch and the gate's queue as last fetched. They alone say what is done or parked.

use claimhook_client::Upstream;
use claimhook_core::checklist::{Checklist, Item, Progress};
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_git::{Id, branch_name};

use crate::checkout::Checkout;
use crate::state::{ItemRecord, RunState};

/// The accepted branch at one moment.
pub(crate) struct BranchSnapshot {
    /// Its newest commit.
    pub tip: Id,
    /// The checklist in that commit.
    pub list: Checklist,
    /// The queue's open entries for this branch.
    open_entries: Vec<QueueEntry>,
    /// The name by which the gate knows the runner.
    pusher: String,
}

impl BranchSnapshot {
    /// Reads what was last fetched into `checkout`, for the runner that the gate calls `pusher`.
    pub fn read(checkout: &Checkout, checklist: &str, pusher: &str) -> Result<Self> {
        let upstream = &checkout.upstream;
        let tip = upstream.tip()?;
        if tip.is_null() {
            let cause = format!("{} has no branch {}", upstream.remote, upstream.branch);
            let hint = "Switch to a branch that tracks the gate, or push this one first.";
            return Err(Error::usage(cause).with_hint(hint));
        }
        Ok(Self {
            tip,
            list: checkout.checklist_at(tip, checklist)?,
            open_entries: branch_entries(upstream, queue::OPEN)?,
            pusher: pusher.to_owned(),
        })
    }

    /// How many items are done, pending, skipped and parked.
    pub fn progress(&self, state: &RunState) -> Progress {
        Progress::of(&self.list, |item| self.is_parked(item, state))
    }

    /// Whether `item` waits for a person, and so is not this runner's to work on or to skip.
    pub fn is_parked(&self, item: &Item, state: &RunState) -> bool {
        // The runner's own push that lacked only a judge or verify is pushed again.
        let will_push_again = |decision: &Decision| {
            decision.pusher == self.pusher
                && decision.only_lacks_a_check()
                && self.is_taken_up(item, state)
        };
        self.dead_letter(item, state).is_none()
            && self.open_decisions().any(|decision| {
                is_about(decision, item, state.items.get(&item.key)) && !will_push_again(decision)
            })
    }

    /// The decision that made this runner's work on `item` a dead letter, if one did.
    pub fn dead_letter(&self, item: &Item, state: &RunState) -> Option<&Decision> {
        self.open_decisions().find(|decision| {
            decision.dead_letter
                && decision.pusher == self.pusher
                && is_about(decision, item, state.items.get(&item.key))
        })
    }

    /// Whether the runner has a record of `item`, or of the `together` group that it is in.
    fn is_taken_up(&self, item: &Item, state: &RunState) -> bool {
        let has_record = |item: &Item| state.items.contains_key(&item.key);
        match item.group() {
            None => has_record(item),
            group => (self.list.items().iter()).any(|it| it.group() == group && has_record(it)),
        }
    }

    fn open_decisions(&self) -> impl Iterator<Item = &Decision> {
        self.open_entries.iter().map(|entry| &entry.decision)
    }
}

/// The item of `list` that has `key`.
pub(crate) fn find_item<'l>(list: &'l Checklist, key: &str) -> Option<&'l Item> {
    list.items().iter().find(|item| item.key == key)
}

/// The last parked work on `item` that an operator rejected.
pub(crate) fn last_rejection(
    upstream: &Upstream,
    item: &Item,
    record: &ItemRecord,
) -> Result<Option<QueueEntry>> {
    let mut closed = branch_entries(upstream, queue::CLOSED)?.into_iter();
    Ok(closed.rfind(|entry| entry.was_rejected() && is_about(&entry.decision, item, Some(record))))
}

/// The queue entries below `prefix` that were pushed to the accepted branch, oldest first.
fn branch_entries(upstream: &Upstream, prefix: &str) -> Result<Vec<QueueEntry>> {
    let mut entries = queue::entries(&upstream.repo, prefix)?;
    entries.retain(|entry| branch_name(&entry.decision.reference) == upstream.branch);
    Ok(entries)
}

/// Whether `decision` names `item`, or is the queue entry that the runner recorded for it.
fn is_about(decision: &Decision, item: &Item, record: Option<&ItemRecord>) -> bool {
    let recorded = record.and_then(|record| record.parked_as.as_ref());
    decision.concerns(item) || (recorded.is_some() && decision.parked_as.as_ref() == recorded)
}
