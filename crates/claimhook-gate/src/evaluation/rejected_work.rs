//! Keeps work that an operator rejected from landing when it is pushed again.

use std::collections::HashSet;

use bstr::BString;
use claimhook_core::checklist::ChecklistEdit;
use claimhook_core::checks::checklist_shrunk;
use claimhook_core::claim::is_claim_path;
use claimhook_core::decision::ClaimRecord;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::text::clip;
use claimhook_git::{Id, short};

use super::checklist::read_in;
use super::context::EvaluationContext;
use super::outcome::{ClaimRange, RefEvaluation};
use crate::ledger::Ledger;
use crate::ledger::rejections::{self, Rejection};
use crate::queue;

/// Adds `OPERATOR_REJECTED` or `SAME_AS_REJECTED` where one applies.
///
/// It may be called again as the ledger moves on. With no ledger it does nothing.
pub(crate) fn check_rejected_work(
    context: &EvaluationContext<'_>,
    evaluation: &mut RefEvaluation,
) -> Result {
    let Some(ledger) = context.ledger else {
        return Ok(());
    };
    let branch_tip = evaluation.update.old;
    for claim in &mut evaluation.claims {
        claim.findings.retain(|finding| {
            !matches!(finding.code, Code::OperatorRejected | Code::SameAsRejected)
        });
        // It is rejected anyway, and may hold a file that is too large to merge.
        if claim.must_not_be_stored() {
            continue;
        }
        let search = Search {
            context,
            ledger,
            branch_tip,
            claim,
        };
        let finding = match search.find_rejected_commit()? {
            Some(finding) => Some(finding),
            None => search.find_same_change()?.as_ref().map(same_change),
        };
        claim.findings.extend(finding);
    }
    Ok(())
}

/// The search for rejected work in one claim, which was pushed to a branch at `branch_tip`.
struct Search<'a> {
    context: &'a EvaluationContext<'a>,
    ledger: &'a Ledger,
    branch_tip: Id,
    claim: &'a ClaimRange,
}

impl Search<'_> {
    fn find_rejected_commit(&self) -> Result<Option<Finding>> {
        // Only the newest matters: it was rejected with all that is below it.
        for &commit in self.claim.range.commits.iter().rev() {
            let Some(rejection) = rejections::of_commit(self.ledger, commit)? else {
                continue;
            };
            if self.is_mended(commit)? {
                break;
            }
            let (commit, reason) = (short(commit), clip(&rejection.reason, 1000));
            return Ok(Some(Finding::new(
                Code::OperatorRejected,
                format!(
                    "an operator rejected the commit {commit}, and its change is still as it was: {reason}"
                ),
                "Do not push that commit again. Change its files as the operator asks, or make new \
                 commits without it on top of the accepted branch.",
            )));
        }
        Ok(None)
    }

    /// Whether the commits after `rejected` in the range of the claim change a file that it had changed,
    /// or add work where it had none.
    ///
    /// Accepted work that was merged in is on both sides of each comparison, so it mends nothing.
    fn is_mended(&self, rejected: Id) -> Result<bool> {
        let (repo, range) = (self.context.repo, &self.claim.range);
        let rules = self.context.merge_rules(self.branch_tip)?;
        let without = repo.merge_all(&range.bases, &rules)?.tree;
        let parents = [&range.bases[..], &[rejected]].concat();
        let with = repo.merge_all(&parents, &rules)?.tree;
        let (Some(own), Some(later)) = (
            self.work_paths(without, with)?,
            self.work_paths(with, repo.tree_of(range.end)?)?,
        ) else {
            return Ok(false);
        };
        if own.is_empty() {
            return Ok(!later.is_empty());
        }
        let checklist = &self.context.policy.checklist;
        let mut changed_again = own.intersection(&later);
        if changed_again.any(|path| path != checklist || own.len() == 1) {
            return Ok(true);
        }
        // Beside other work, the list can be what was wrong only if the commit took something from it.
        let mends_only_the_list = later.len() == 1 && later.iter().all(|path| path == checklist);
        Ok(mends_only_the_list
            && self
                .checklist_edit(without, with)?
                .is_some_and(|edit| !checklist_shrunk::check(&edit, checklist).is_empty()))
    }

    /// How the checklist differs between the trees `old` and `new`, or `None` if it is past a limit.
    fn checklist_edit(&self, old: Id, new: Id) -> Result<Option<ChecklistEdit>> {
        let versions = read_in(self.context, old)?.zip(read_in(self.context, new)?);
        Ok(versions.map(|(old, new)| ChecklistEdit::between(&old, &new)))
    }

    /// The rejection of the change that the claim makes, also if it has since been rebased.
    fn find_same_change(&self) -> Result<Option<Rejection>> {
        let keys = &self.claim.record.keys;
        if let Some(rejection) = rejections::of_same_diff(self.ledger, keys)? {
            return Ok(Some(rejection));
        }
        // A diff's key is made of whole files, so it changes with any other edit to one of them.
        if !self.claim.changes.is_empty()
            && let Some(rejection) = rejections::of_same_task(self.ledger, keys)?
            && let Some(entry) = queue::read_entry(self.context.repo, &rejection.entry)?
        {
            let decision = &entry.decision;
            for rejected in &decision.claims {
                if rejected.task == decision.task && self.is_rebased(rejected)? {
                    return Ok(Some(rejection));
                }
            }
        }
        Ok(None)
    }

    /// Whether the work of the claim is just that of `rejected`, made again on other commits.
    fn is_rebased(&self, rejected: &ClaimRecord) -> Result<bool> {
        let repo = self.context.repo;
        let rules = self.context.merge_rules(self.branch_tip)?;
        let old = repo.change_of(&rejected.bases, rejected.end, &rules)?;
        let new = repo.change_of(&self.claim.range.bases, self.claim.range.end, &rules)?;
        let differing = self.work_paths(repo.pick(old, new.before, &rules)?.tree, new.after)?;
        Ok(differing.is_some_and(|paths| paths.is_empty()))
    }

    /// The paths at which the trees `old` and `new` differ in more than claims and the checklist's
    /// markers, or `None` if they are too many to read.
    fn work_paths(&self, old: Id, new: Id) -> Result<Option<HashSet<BString>>> {
        let Some(changes) = self.context.changes(old, new)? else {
            return Ok(None);
        };
        let mut paths = HashSet::new();
        for change in changes {
            let is_bookkeeping = if change.path == self.context.policy.checklist {
                self.checklist_edit(old, new)?
                    .is_some_and(|edit| edit.markers_only)
            } else {
                is_claim_path(&change.path)
            };
            if !is_bookkeeping {
                paths.insert(change.path);
            }
        }
        Ok(Some(paths))
    }
}

fn same_change(rejection: &Rejection) -> Finding {
    let (entry, reason) = (&rejection.entry, clip(&rejection.reason, 1000));
    Finding::new(
        Code::SameAsRejected,
        format!("this is the very change that an operator rejected as {entry}: {reason}"),
        "If the operator asked only for another claim, wait for the review. Otherwise change the work.",
    )
}
