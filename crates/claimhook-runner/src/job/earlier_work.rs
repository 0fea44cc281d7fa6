//! Finds the files that an item's agent goes on from, once a requeue or an operator has sent the item
//! back: those of its last attempt in this clone, or else those of its closed entry at the gate.

use claimhook_core::attempt::AttemptResult;
use claimhook_core::decision::ClosingKind;
use claimhook_core::error::Result;
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_git::{parse_id, short};

use super::{Assignment, Job};
use crate::night::branch::{branch_entries, is_about};
use crate::night::state::SavedWork;

impl Job<'_> {
    /// Gives the item's record the work to go on from, and makes sure that the checkout has it.
    pub(super) fn find_earlier_work(&mut self, item: &mut Assignment) -> Result {
        if item.record.work.is_none() && item.record.strikes.is_empty() {
            item.record.work = self.work_before_skip(&item.key);
        }
        self.checkout.find_work(&mut item.record.work)?;
        let kinds = [ClosingKind::Returned, ClosingKind::Requeued];
        let Some(entry) = self.last_closed_entry(item, &kinds)? else {
            return Ok(());
        };
        match &mut item.record.work {
            // Nothing is held against these files, so they may be handed in as they are.
            Some(work) if work.commit == entry.commit && !entry.decision.dead_letter => {
                work.declined = false;
            }
            None if item.record.strikes.is_empty() => item.record.work = self.work_in(&entry)?,
            _ => {}
        }
        Ok(())
    }

    /// The last entry for `item` that was closed in one of these ways.
    pub(super) fn last_closed_entry(
        &self,
        item: &Assignment,
        kinds: &[ClosingKind],
    ) -> Result<Option<QueueEntry>> {
        let mut closed = branch_entries(&self.checkout.upstream, queue::CLOSED)?.into_iter();
        Ok(closed.rfind(|QueueEntry { decision, .. }| {
            (decision.closed.iter()).any(|closing| kinds.contains(&closing.how))
                && is_about(decision, self.listed(item), Some(&item.record))
        }))
    }

    /// The last files of the failed attempts with which the item `key` has ended in this clone.
    fn work_before_skip(&self, key: &str) -> Option<SavedWork> {
        self.log.last_failure(key)?;
        let attempts = self.log.attempts().into_iter().rev();
        let own = attempts.filter(|attempt| attempt.key == key);
        let has_passed = [AttemptResult::Landed, AttemptResult::Parked];
        let mut failed = own.take_while(|attempt| !has_passed.contains(&attempt.result));
        let last = failed.find(|attempt| attempt.commit.is_some())?;
        let commit = parse_id(&last.commit?).ok()?;
        // If this repository lacks the commit, `find_work` fetches it and reads its base.
        let base = (self.repo().commit(commit).ok()).and_then(|mut it| it.parents.pop());
        let base = base.unwrap_or(commit);
        let jobs = self.night.shared().state.known_jobs();
        let job = self.checkout.job_with(commit, jobs).unwrap_or_default();
        Some(SavedWork::new(&last.name, base, commit, job))
    }

    /// The work of the entry's own task as one commit, if the gate has stored it.
    fn work_in(&self, entry: &QueueEntry) -> Result<Option<SavedWork>> {
        let (repo, decision) = (self.repo(), &entry.decision);
        let own = decision.claims.iter().rfind(|it| it.task == decision.task);
        let Some(claim) = own.filter(|_| !decision.withheld) else {
            return Ok(None);
        };
        let base = match claim.bases[..] {
            [only] => Some(only),
            _ => repo.merge_base(claim.end, self.branch.tip)?,
        };
        let Some(base) = base else { return Ok(None) };
        let tree = repo.tree_of(claim.end)?;
        let commit = self.checkout.commit(tree, base, &entry.name)?;
        let name = short(entry.commit);
        Ok(Some(SavedWork::new(&name, base, commit, self.dir.job)))
    }
}
