//! Writing the queue: parking, closing and expiring entries, with the ledger kept in step.

use std::collections::HashSet;

use claimhook_core::decision::{Closing, ClosingKind, Decision};
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_git::{Id, RefEdit, Repo, ref_state};
use jiff::{SignedDuration, Timestamp};

use super::{CLOSED, OPEN, QueueEntry, entries, subject};
use crate::ledger::{
    Ledger, LedgerLock, LogEvent, entry_index, log, notes, objections, rejections, strikes,
};

/// How long a closed entry is kept.
const KEEP_CLOSED_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Stores `commit`, which builds on the accepted `bases`, as the open entry `name`.
pub fn park(
    repo: &Repo,
    lock: &LedgerLock<'_>,
    name: &str,
    commit: Id,
    bases: &[Id],
    decision: &Decision,
) -> Result {
    let stored = Decision {
        next: Vec::new(),
        draft: None,
        ..decision.clone()
    };
    repo.keep(commit, bases, || {
        let tag = repo.write_tag(name, commit, &subject(&stored), &stored.to_json())?;
        edit_refs(repo, lock, &[RefEdit::set(name, tag)])
    })?;
    entry_index::add(lock, name, &stored)
}

/// Moves `entry` to the closed ones, and clears the strikes that end with it.
pub fn close(repo: &Repo, lock: &LedgerLock<'_>, entry: &QueueEntry, closing: Closing) -> Result {
    close_with(repo, lock, entry, closing, None)
}

/// Closes `entry` as [`close`] does, in one atomic step with the edit `also`.
pub(crate) fn close_with(
    repo: &Repo,
    lock: &LedgerLock<'_>,
    entry: &QueueEntry,
    closing: Closing,
    also: Option<RefEdit>,
) -> Result {
    let (kind, verdict) = (closing.how, closing.how.verdict());
    let mut decision = entry.decision.clone();
    decision.closed = Some(closing);
    let name = entry.closed_name();
    let mut edits = Vec::from_iter(also);
    // An unreadable entry may have no commit to keep.
    if !entry.commit.is_null() {
        let tag = repo.write_tag(
            &name,
            entry.commit,
            &subject(&decision),
            &decision.to_json(),
        )?;
        edits.push(RefEdit::set(&name, tag));
    }
    edits.push(deletion(repo, entry));
    edit_refs(repo, lock, &edits)?;

    entry_index::remove(lock, &entry.name)?;
    if kind == ClosingKind::Rejected && entry.is_readable {
        rejections::add(lock, &name, &decision)?;
    }
    if kind == ClosingKind::Requeued {
        objections::clear(lock, decision.task_keys())?;
    }
    let has_landed = verdict == Verdict::Accepted;
    if has_landed || decision.dead_letter {
        for claim in &decision.claims {
            let task = strikes::of_task(lock, Some(&decision.pusher), &claim.keys)?;
            if has_landed || task.dead_letters.contains(&entry.name) {
                strikes::clear(lock, &task.strikes)?;
            }
        }
    }
    (decision.verdict, decision.strike) = (verdict, 0);
    log::append(lock, LogEvent::Close, &decision)
}

/// Makes the ledger agree with the refs if those have changed behind its back.
///
/// That happens when a push is killed, when the ledger is lost or restored from a backup, and when
/// a person edits the refs.
pub(crate) fn catch_up(repo: &Repo, ledger: &Ledger) -> Result {
    if is_in_step(repo, ledger)? {
        return Ok(());
    }
    // A push that held the lock may have been in the middle of parking.
    ledger.with_lock(|lock| {
        if is_in_step(repo, lock)? {
            Ok(())
        } else {
            reindex(repo, lock)
        }
    })
}

fn is_in_step(repo: &Repo, ledger: &Ledger) -> Result<bool> {
    notes::has(ledger, notes::QUEUE_STATE, &ref_state(repo, OPEN)?)
}

/// Makes the ledger agree with the refs, which are the truth about the queue.
pub(crate) fn reindex(repo: &Repo, lock: &LedgerLock<'_>) -> Result {
    notes::set(lock, notes::QUEUE_STATE, &ref_state(repo, OPEN)?)?;
    let open = entries(repo, OPEN)?;
    let open_names: HashSet<&str> = open.iter().map(|entry| entry.name.as_str()).collect();
    let indexed: HashSet<String> = entry_index::names(lock)?.into_iter().collect();
    let held_tasks = strikes::held_tasks(lock)?;
    for held in held_tasks
        .iter()
        .filter(|held| !open_names.contains(held.dead_letter.as_str()))
    {
        let task = strikes::of_task(lock, Some(&held.pusher), std::slice::from_ref(&held.key))?;
        strikes::clear(lock, &task.strikes)?;
    }
    let known_dead_letters: HashSet<String> = strikes::held_tasks(lock)?
        .into_iter()
        .map(|held| held.dead_letter)
        .collect();
    for entry in open.iter().filter(|entry| entry.is_readable) {
        let (name, decision) = (&entry.name, &entry.decision);
        entry_index::add(lock, name, decision)?;
        if decision.dead_letter && !known_dead_letters.contains(name) {
            strikes::add(lock, &decision.pusher, decision.task_keys(), Some(name))?;
        } else if decision.strike > 0 && !decision.dead_letter && !indexed.contains(name) {
            strikes::add(lock, &decision.pusher, decision.task_keys(), None)?;
        }
    }
    for name in indexed
        .iter()
        .filter(|name| !open_names.contains(name.as_str()))
    {
        entry_index::remove(lock, name)?;
    }
    for entry in entries(repo, CLOSED)?
        .iter()
        .filter(|entry| entry.was_rejected())
    {
        rejections::add(lock, &entry.name, &entry.decision)?;
    }
    Ok(())
}

/// Calls [`expire_closed`] unless that was done today, since it reads every closed entry.
pub(crate) fn expire_closed_daily(repo: &Repo, lock: &LedgerLock<'_>) -> Result {
    let today = Timestamp::now().strftime("%F").to_string();
    if !notes::has(lock, notes::EXPIRY_DAY, &today)? {
        notes::set(lock, notes::EXPIRY_DAY, &today)?;
        expire_closed(repo, lock)?;
    }
    Ok(())
}

/// Drops the closed entries whose time is up, and returns how many there were.
pub(crate) fn expire_closed(repo: &Repo, lock: &LedgerLock<'_>) -> Result<usize> {
    let edits: Vec<RefEdit> = entries(repo, CLOSED)?
        .iter()
        .filter(|entry| entry.time.duration_until(Timestamp::now()) > KEEP_CLOSED_FOR)
        .map(|entry| deletion(repo, entry))
        .collect();
    if !edits.is_empty() {
        edit_refs(repo, lock, &edits)?;
    }
    Ok(edits.len())
}

fn deletion(repo: &Repo, entry: &QueueEntry) -> RefEdit {
    RefEdit {
        name: entry.name.clone(),
        old: Some(entry.tag),
        new: repo.null_id(),
    }
}

/// Makes `edits`. A ledger that agreed with the refs goes on to do so, as the caller updates it.
fn edit_refs(repo: &Repo, lock: &LedgerLock<'_>, edits: &[RefEdit]) -> Result {
    let was_in_step = is_in_step(repo, lock)?;
    let names = edits.iter().map(|edit| edit.name.as_str());
    let own_refs = names.filter(|name| name.starts_with(OPEN) || name.starts_with(CLOSED));
    lock.write_refs(repo, own_refs, || repo.edit_refs(edits))?;
    if was_in_step {
        notes::set(lock, notes::QUEUE_STATE, &ref_state(repo, OPEN)?)?;
    }
    Ok(())
}
