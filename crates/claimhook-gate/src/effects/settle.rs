//! What follows once an accepted push has really landed: strikes clear and entries close.
//!
//! A race can still fail a push that the hook accepted, and `post-receive` does not run if the
//! client hangs up. So the hook only notes what would follow, and whoever comes next goes by the refs.

use std::collections::{BTreeSet, HashSet};

use claimhook_core::bookkeeping::requeue_reason;
use claimhook_core::checklist::ChecklistEdit;
use claimhook_core::decision::{ClaimRecord, Closing, ClosingKind};
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_core::strikes::keys_of_item;
use claimhook_git::{Id, Repo};

use crate::ledger::pending_landings::{self, PendingLanding};
use crate::ledger::{Ledger, LedgerLock, entry_index, objections, rejections, strikes};
use crate::queue::{self, QueueEntry};
use crate::ref_update::RefUpdate;

/// The file whose presence makes the `post-receive` shim start the binary. Most pushes need not.
const MARKER_FILE: &str = "claimhook-unsettled";

/// A push that has not landed this long after it was accepted never will.
const LANDING_TIMEOUT_SECS: i64 = 3600;

/// Notes `landing`, so that [`settle`] carries out its effects once the refs show it.
pub(crate) fn expect_landing(
    repo: &Repo,
    lock: &LedgerLock<'_>,
    landing: &PendingLanding,
) -> Result {
    pending_landings::add(lock, landing)?;
    let marker = repo.git_dir().join(MARKER_FILE);
    // One that another Unix user left may not be ours to write.
    if marker.exists() {
        return Ok(());
    }
    std::fs::write(&marker, "").map_err(Error::cannot(format_args!("write {}", marker.display())))
}

/// Carries out the effects of each pending landing that the refs now show.
pub fn settle(repo: &Repo, policy: &Policy, ledger: &Ledger) -> Result {
    if pending_landings::all(ledger)?.is_empty() {
        return Ok(());
    }
    ledger.with_lock(|lock| {
        let mut is_any_waiting = false;
        for stored in pending_landings::all(lock)? {
            if has_landed(repo, &stored.landing.update)? {
                apply(repo, policy, lock, &stored.landing)?;
            } else if stored.age_secs <= LANDING_TIMEOUT_SECS {
                is_any_waiting = true;
                continue;
            }
            pending_landings::remove(lock, &stored)?;
        }
        if !is_any_waiting {
            // A marker that stays only costs each push a moment.
            let _ = std::fs::remove_file(repo.git_dir().join(MARKER_FILE));
        }
        Ok(())
    })
}

fn has_landed(repo: &Repo, update: &RefUpdate) -> Result<bool> {
    let tip = repo.read_ref(&update.reference)?.id;
    Ok(!tip.is_null() && repo.has(update.new) && repo.is_ancestor(update.new, tip)?)
}

fn apply(repo: &Repo, policy: &Policy, lock: &LedgerLock<'_>, landing: &PendingLanding) -> Result {
    strikes::clear(lock, &landing.effects.strikes)?;
    rejections::clear_reasons(lock, &landing.effects.keys)?;
    objections::clear(lock, &landing.effects.keys)?;
    close_finished_entries(repo, lock, landing)?;
    let old = landing.update.old;
    if landing.effects.operator && !old.is_null() && repo.has(old) {
        release_reopened_items(repo, policy, lock, landing)?;
    }
    Ok(())
}

/// Closes the entries whose commits `landing` brings in, and those that it supersedes.
fn close_finished_entries(repo: &Repo, lock: &LedgerLock<'_>, landing: &PendingLanding) -> Result {
    let open = entries_that_may_close(repo, lock, landing)?;
    // A withheld entry's commit is here only if another push has brought it.
    let stored_commit = |entry: &QueueEntry| Some(entry.decision.new).filter(|&id| repo.has(id));
    let commits: Vec<Id> = open.iter().filter_map(stored_commit).collect();
    let unlanded: HashSet<Id> = repo
        .commits_between(&commits, &[landing.update.new])?
        .into_iter()
        .collect();
    let mut has_closed_any = false;
    for entry in &open {
        let commit = stored_commit(entry);
        let has_landed = |id: Id| commit.is_some() && repo.has(id) && !unlanded.contains(&id);
        // An entry stays for as long as it holds the only copy of any task's work.
        let is_finished = |claim: &ClaimRecord| {
            let is_claimed = |key| landing.effects.keys.contains(key);
            claim.task.is_none() || has_landed(claim.end) || claim.keys.iter().any(is_claimed)
        };
        let kind = if commit.is_some_and(has_landed) {
            ClosingKind::Landed
        } else if landing.effects.supersedes.contains(&entry.name)
            && entry.decision.claims.iter().all(is_finished)
        {
            ClosingKind::Superseded
        } else {
            continue;
        };
        queue::store::close(repo, lock, entry, Closing::new(kind, &landing.pusher, None))?;
        has_closed_any = true;
    }
    if has_closed_any {
        queue::store::expire_closed_daily(repo, lock)?;
    }
    Ok(())
}

/// The open entries that `landing` can close: some of those for its branch.
///
/// The default branch stands in for a branch that does not exist.
fn entries_that_may_close(
    repo: &Repo,
    ledger: &Ledger,
    landing: &PendingLanding,
) -> Result<Vec<QueueEntry>> {
    let (reference, RefUpdate { old, new, .. }) = (&landing.update.reference, &landing.update);
    // An operator's push or a new branch can bring more commits than there are entries.
    let names = if landing.effects.operator || old.is_null() || !repo.has(*old) {
        entry_index::names(ledger)?
    } else {
        let mut names = landing.effects.supersedes.clone();
        for commit in repo.commits_between(&[*new], &[*old])? {
            names.extend(entry_index::at_commit(ledger, commit, None)?);
        }
        names
    };
    let is_default = repo.default_branch()?.name == *reference;
    let mut found = Vec::new();
    for name in BTreeSet::from_iter(names) {
        let Some(entry) = queue::read_entry(repo, &name)? else {
            continue;
        };
        let branch = &entry.decision.reference;
        if branch == reference || (is_default && repo.read_ref(branch)?.id.is_null()) {
            found.push(entry);
        }
    }
    found.sort_by_key(|entry| entry.decision.parked_micros);
    Ok(found)
}

/// Gives a fresh start to the items that an operator's `landing` brings back to pending.
///
/// That clears every pusher's strikes on them and the examiner's objections, and closes their dead letters.
fn release_reopened_items(
    repo: &Repo,
    policy: &Policy,
    lock: &LedgerLock<'_>,
    landing: &PendingLanding,
) -> Result {
    let RefUpdate { old, new, .. } = landing.update;
    let edit = ChecklistEdit::between(
        &repo.file_in(old, &policy.checklist)?,
        &repo.file_in(new, &policy.checklist)?,
    );
    let keys: Vec<String> = edit.reopened.iter().flat_map(keys_of_item).collect();
    let task = strikes::of_task(lock, None, &keys)?;
    let tip = repo.commit_details(new)?;
    let reason = requeue_reason(tip.subject());
    let closing = Closing::new(ClosingKind::Requeued, &landing.pusher, reason);
    for name in &task.dead_letters {
        if let Some(entry) = queue::read_entry(repo, name)? {
            queue::store::close(repo, lock, &entry, closing.clone())?;
        }
    }
    objections::clear(lock, &keys)?;
    strikes::clear(lock, &task.strikes)
}
