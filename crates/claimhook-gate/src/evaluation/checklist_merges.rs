//! Finds merges that lose checklist items or move ticks, whether they are new or were accepted on
//! another branch.

use claimhook_core::checklist::{MergeFault, audit_merge, faults_between};
use claimhook_core::checks::checklist_shrunk;
use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_core::ranges::NewCommits;
use claimhook_git::Id;

use super::checklist_budget::{ChecklistBudget, checklist_entry, read_within_limits};
use super::context::EvaluationContext;
use crate::ref_update::RefUpdate;

/// The findings about the merge of `bases`, on which the commit `end` builds.
///
/// A net change starts from that merge, so no other rule sees what the merge itself does.
pub fn check_merge(context: &EvaluationContext<'_>, bases: &[Id], end: Id) -> Result<Vec<Finding>> {
    let faults = find_faults(context, bases, end)?;
    Ok(checklist_shrunk::check_merge(
        &faults,
        &context.policy.checklist,
    ))
}

/// The findings about the merges that `update` takes over from other accepted branches.
///
/// Such a merge may have been let in there by an operator or by an earlier version, which says
/// nothing for this branch. Merges that the default branch has are not questioned.
pub fn check_adopted_merges(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    commits: &NewCommits<Id>,
) -> Result<Vec<Finding>> {
    let repo = context.repo;
    let mut adopted = commits.bases();
    if commits.in_order().is_empty() {
        adopted.push(update.new);
    }
    adopted.retain(|&commit| commit != update.old);
    if update.old.is_null() || adopted.is_empty() {
        return Ok(Vec::new());
    }
    let (Some(before), Some(after)) =
        (read_at(context, update.old)?, read_at(context, update.new)?)
    else {
        return Ok(Vec::new());
    };
    if before == after {
        return Ok(Vec::new());
    }
    let mut settled = vec![update.old];
    // In a clone, `HEAD` is the pusher's own work.
    if context.ledger.is_some() {
        settled.extend(Some(repo.default_branch()?.id).filter(|id| !id.is_null()));
    }
    let (mut faults, mut budget) = (Vec::new(), ChecklistBudget::default());
    for commit in repo.commits_between(&adopted, &settled)? {
        let parents = repo.commit(commit)?.parents;
        // Every one of them was accepted, so those that cannot be paid for stand as they are.
        if budget.spend_on_merge(context, &parents)?.is_some() {
            break;
        }
        faults.extend(find_faults(context, &parents, commit)?);
    }
    if !faults.is_empty() {
        faults = faults_between(faults, &before, &after);
    }
    Ok(checklist_shrunk::check_merge(
        &faults,
        &context.policy.checklist,
    ))
}

/// The faults of the automatic merge of `parents` that the checklist at `end` still has.
fn find_faults(
    context: &EvaluationContext<'_>,
    parents: &[Id],
    end: Id,
) -> Result<Vec<MergeFault>> {
    let (repo, path) = (context.repo, &context.policy.checklist);
    if parents.len() < 2 {
        return Ok(Vec::new());
    }
    let entry_at = |&commit: &Id| checklist_entry(context, commit);
    let mut entries = parents
        .iter()
        .chain([&end])
        .map(entry_at)
        .collect::<Result<Vec<_>>>()?;
    entries.dedup();
    if entries.len() < 2 {
        return Ok(Vec::new());
    }
    let parents = repo.independent(parents)?;
    let [first, others @ ..] = &parents[..] else {
        return Ok(Vec::new());
    };
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let mut ancestor = Some(*first);
    for &other in others {
        ancestor = ancestor
            .map(|found| repo.merge_base(found, other))
            .transpose()?
            .flatten();
    }
    // With no base to read, nothing counts as removed by a parent, which errs on the safe side.
    let base = ancestor
        .map(|commit| read_at(context, commit))
        .transpose()?
        .flatten();
    let read_or_empty = |&commit: &Id| Ok(read_at(context, commit)?.unwrap_or_default());
    let sides = parents
        .iter()
        .map(read_or_empty)
        .collect::<Result<Vec<_>>>()?;
    let automatic = repo.entry(repo.merged_tree(&parents, path)?, path.as_bytes())?;
    let automatic = read_within_limits(repo, automatic.as_ref())?;
    Ok(audit_merge(
        &base.unwrap_or_default(),
        &sides,
        &automatic.unwrap_or_default(),
        &read_or_empty(&end)?,
    ))
}

/// The checklist at `commit`, or `None` if it is past a limit.
fn read_at(context: &EvaluationContext<'_>, commit: Id) -> Result<Option<Vec<u8>>> {
    read_within_limits(context.repo, checklist_entry(context, commit)?.as_ref())
}
