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
use claimhook_git::{Diff, Id, short};

use super::checklist::read_within_limits;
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
        let finding = match find_rejected_commit(context, ledger, branch_tip, claim)? {
            Some(finding) => Some(finding),
            None => find_same_change(context, ledger, branch_tip, claim)?
                .map(|rejection| same_change(&rejection)),
        };
        claim.findings.extend(finding);
    }
    Ok(())
}

fn find_rejected_commit(
    context: &EvaluationContext<'_>,
    ledger: &Ledger,
    branch_tip: Id,
    claim: &ClaimRange,
) -> Result<Option<Finding>> {
    // Only the newest matters: it was rejected with all that is below it.
    for &commit in claim.range.commits.iter().rev() {
        let Some(rejection) = rejections::of_commit(ledger, commit)? else {
            continue;
        };
        if is_mended(context, branch_tip, claim, commit)? {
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

/// Whether the commits after `rejected` in the range of `claim` change a file that it had changed,
/// or add work where it had none.
///
/// Accepted work that was merged in is on both sides of each comparison, so it mends nothing.
fn is_mended(
    context: &EvaluationContext<'_>,
    branch_tip: Id,
    claim: &ClaimRange,
    rejected: Id,
) -> Result<bool> {
    let (repo, range) = (context.repo, &claim.range);
    let rules = context.merge_rules(branch_tip)?;
    let without = repo.merge_all(&range.bases, &rules)?.tree;
    let parents = [&range.bases[..], &[rejected]].concat();
    let with = repo.merge_all(&parents, &rules)?.tree;
    let (Some(own), Some(later)) = (
        work_paths(context, without, with)?,
        work_paths(context, with, repo.tree_of(range.end)?)?,
    ) else {
        return Ok(false);
    };
    if own.is_empty() {
        return Ok(!later.is_empty());
    }
    let checklist = &context.policy.checklist;
    let mut changed_again = own.intersection(&later);
    if changed_again.any(|path| path != checklist || own.len() == 1) {
        return Ok(true);
    }
    // Beside other work, the list can be what was wrong only if the commit took something from it.
    let mends_only_the_list = later.len() == 1 && later.iter().all(|path| path == checklist);
    Ok(mends_only_the_list
        && checklist_edit(context, without, with)?
            .is_some_and(|edit| !checklist_shrunk::check(&edit, checklist).is_empty()))
}

/// How the checklist differs between the trees `old` and `new`, or `None` if it is past a limit.
fn checklist_edit(
    context: &EvaluationContext<'_>,
    old: Id,
    new: Id,
) -> Result<Option<ChecklistEdit>> {
    let (repo, path) = (context.repo, context.policy.checklist.as_bytes());
    let read = |tree| read_within_limits(repo, repo.entry(tree, path)?.as_ref());
    let versions = read(old)?.zip(read(new)?);
    Ok(versions.map(|(old, new)| ChecklistEdit::between(&old, &new)))
}

/// The rejection of the change that `claim` makes, also if it has since been rebased.
fn find_same_change(
    context: &EvaluationContext<'_>,
    ledger: &Ledger,
    branch_tip: Id,
    claim: &ClaimRange,
) -> Result<Option<Rejection>> {
    let keys = &claim.record.keys;
    if let Some(rejection) = rejections::of_same_diff(ledger, keys)? {
        return Ok(Some(rejection));
    }
    // A diff's key is made of whole files, so it changes with any other edit to one of them.
    if !claim.changes.is_empty()
        && let Some(rejection) = rejections::of_same_task(ledger, keys)?
        && let Some(entry) = queue::read_entry(context.repo, &rejection.entry)?
    {
        let decision = &entry.decision;
        for rejected in &decision.claims {
            if rejected.task == decision.task && is_rebased(context, branch_tip, rejected, claim)? {
                return Ok(Some(rejection));
            }
        }
    }
    Ok(None)
}

/// Whether the work of `claim` is just that of `rejected`, made again on other commits.
fn is_rebased(
    context: &EvaluationContext<'_>,
    branch_tip: Id,
    rejected: &ClaimRecord,
    claim: &ClaimRange,
) -> Result<bool> {
    let repo = context.repo;
    let rules = context.merge_rules(branch_tip)?;
    let old = repo.change_of(&rejected.bases, rejected.end, &rules)?;
    let new = repo.change_of(&claim.range.bases, claim.range.end, &rules)?;
    let differing = work_paths(context, repo.pick(old, new.before, &rules)?.tree, new.after)?;
    Ok(differing.is_some_and(|paths| paths.is_empty()))
}

/// The paths at which the trees `old` and `new` differ in more than claims and the checklist's
/// markers, or `None` if they are too many to read.
fn work_paths(
    context: &EvaluationContext<'_>,
    old: Id,
    new: Id,
) -> Result<Option<HashSet<BString>>> {
    let repo = context.repo;
    let Diff::Changes(changes) = repo.diff(old, new, context.path_cap())? else {
        return Ok(None);
    };
    let mut paths = HashSet::new();
    for change in changes {
        let is_bookkeeping = if change.path == context.policy.checklist {
            checklist_edit(context, old, new)?.is_some_and(|edit| edit.markers_only)
        } else {
            is_claim_path(&change.path)
        };
        if !is_bookkeeping {
            paths.insert(change.path);
        }
    }
    Ok(Some(paths))
}

fn same_change(rejection: &Rejection) -> Finding {
    let (entry, reason) = (&rejection.entry, clip(&rejection.reason, 1000));
    Finding::new(
        Code::SameAsRejected,
        format!("this is the very change that an operator rejected as {entry}: {reason}"),
        "If the operator asked only for another claim, wait for the review. Otherwise change the work.",
    )
}
