//! Fills the record once from the log of a release that kept none.
//!
//! That log proves two things: that the judge passed a tick, and that an operator approved it.

use std::collections::BTreeSet;

use claimhook_core::decision::{ClosingKind, Decision};
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_core::policy::Policy;
use claimhook_core::proof::ProofMark;
use claimhook_core::strikes::ITEM_PREFIX;
use claimhook_git::Repo;

use super::record::{PROOF_REF, ProofRecord, RecordedTick, WorkRange, done_items};
use crate::ledger::{Ledger, LogFilter, notes, read_log};

/// The value of [`notes::OLD_LOG`] that the ledger's migration sets.
const UNREAD: &str = "unread";

/// Records what the log proves, if it was written before there was a record and is still unread.
pub(crate) fn import_once(repo: &Repo, policy: &Policy, ledger: &Ledger) -> Result {
    if !notes::has(ledger, notes::OLD_LOG, UNREAD)? {
        return Ok(());
    }
    ledger.with_lock(|lock| {
        // An old ledger that is restored from a backup must not overrule a newer record.
        if notes::has(lock, notes::OLD_LOG, UNREAD)? && repo.read_ref(PROOF_REF)?.id.is_null() {
            let filter = LogFilter {
                verdict: Some(Verdict::Accepted),
                ..LogFilter::default()
            };
            let mut record = ProofRecord::default();
            // A log that cannot be read proves nothing, and must not stop every push.
            for entry in read_log(lock, &filter).unwrap_or_default() {
                // Nor does an entry whose commits are gone.
                let ticks = ticks_in(repo, policy, &entry.decision).unwrap_or_default();
                ticks.into_iter().for_each(|tick| record.add(tick));
            }
            record.save(repo, lock)?;
        }
        notes::set(lock, notes::OLD_LOG, "read")
    })
}

/// What one accepted `decision` adds to the record.
fn ticks_in(repo: &Repo, policy: &Policy, decision: &Decision) -> Result<Vec<RecordedTick>> {
    if decision.operator {
        return unticks_by_operator(repo, policy, decision);
    }
    let was_passed = decision.judged && decision.findings.is_empty();
    let mark = match decision.closed.as_ref().map(|closing| closing.how) {
        Some(ClosingKind::Approved) => Some(ProofMark::Approved),
        // The push that brought its commits has an entry of its own.
        Some(ClosingKind::Landed) => return Ok(Vec::new()),
        Some(_) => None,
        None => was_passed.then_some(ProofMark::Judged),
    };
    let mut ticks = Vec::new();
    for claim in &decision.claims {
        let work = WorkRange {
            bases: claim.bases.clone(),
            end: claim.end,
        };
        let keys = claim.keys.iter();
        let items = keys.filter_map(|key| key.strip_prefix(ITEM_PREFIX));
        ticks.extend(items.map(|item| RecordedTick {
            marks: BTreeSet::from_iter(mark),
            ..RecordedTick::bare(item, &work)
        }));
    }
    Ok(ticks)
}

/// Ends the marks of the items that an operator's push took back, since the log does not say who
/// ticked them again.
fn unticks_by_operator(
    repo: &Repo,
    policy: &Policy,
    decision: &Decision,
) -> Result<Vec<RecordedTick>> {
    let (old, new) = (decision.old, decision.new);
    let list_in = |commit| repo.id_at(repo.tree_of(commit)?, policy.checklist.as_bytes());
    if old.is_null() || new.is_null() || list_in(old)? == list_in(new)? {
        return Ok(Vec::new());
    }
    let before = done_items(repo, policy, old)?;
    let after = done_items(repo, policy, new)?;
    let work = WorkRange {
        bases: vec![old],
        end: new,
    };
    let untick = |item: &String| RecordedTick::bare(item, &work);
    Ok(before.difference(&after).map(untick).collect())
}
