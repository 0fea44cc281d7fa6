//! Holds an update to the rules for the checklist: its edits, and merges that lose items or move
//! ticks. A budget bounds the time and memory that reading the list's versions may take.

use claimhook_core::change::{Body, Change, FileDiff, TreeEntry};
use claimhook_core::checklist::{
    ChecklistEdit, ChecklistSize, MergeFault, audit_merge, faults_between, only_skips_or_requeues,
    with_comments_masked,
};
use claimhook_core::checks::{checklist_shrunk, guarded_paths, ticks};

use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::ranges::NewCommits;
use claimhook_core::strikes::item_key;
use claimhook_git::{Id, Repo};

use super::context::EvaluationContext;
use super::outcome::ClaimRange;
use crate::ledger::entry_index;
use crate::queue;
use crate::ref_update::RefUpdate;

/// Adds the findings about `edit` to `claim`, and notes the items that later steps need.
pub(crate) fn check_edit(
    context: &EvaluationContext<'_>,
    claim: &mut ClaimRange,
    edit: ChecklistEdit,
) -> Result {
    let (path, limit) = (&context.policy.checklist, context.policy.limits.ticks);
    let has_work = claim.changes.iter().any(|change| context.is_work(change));
    let mut findings = ticks::check(&edit, has_work, limit, path);
    if let Some(reason) = claim.no_change_reason() {
        ticks::claim_no_change(&mut findings, &edit, reason);
    }
    if claim.claim.as_ref().is_some_and(|it| it.blocked.is_some()) {
        findings.extend(ticks::blocked_ticks(&edit, path));
    }
    claim.findings.extend(findings);
    claim.findings.extend(checklist_shrunk::check(&edit, path));

    claim.ticks_too_widely = edit.ticks_everything || edit.tick_count() > limit;
    claim.free_ticks = edit.free_ticks;
    claim.reopened = edit.reopened;
    claim.new_wordings = edit.new_wordings;
    check_parked_parents(context, claim)
}

/// Adds a finding if `claim` ticks a parent whose own work waits for review, so that its children do
/// not show it to be done.
fn check_parked_parents(context: &EvaluationContext<'_>, claim: &mut ClaimRange) -> Result {
    let (path, free_ticks) = (&context.policy.checklist, &claim.free_ticks);
    let Some(ledger) = context.ledger.filter(|_| !free_ticks.is_empty()) else {
        return Ok(());
    };
    let keys: Vec<String> = free_ticks.iter().map(item_key).collect();
    for (name, commit) in entry_index::with_any_key(ledger, &keys)? {
        // An entry that this very range brings is judged along with it.
        let is_carried = commit
            .parse::<Id>()
            .is_ok_and(|commit| claim.range.commits.contains(&commit));
        if is_carried {
            continue;
        }
        // The index may hold keys that an earlier version gave to a claim that ticked everything.
        if let Some(entry) = queue::read_entry(context.repo, &name)?
            && !entry.decision.dead_letter
            && let Some(item) = entry.decision.first_ticked(free_ticks)
        {
            let finding = ticks::parked_parent(item, &entry.name, path);
            claim.findings.push(finding);
            break;
        }
    }
    Ok(())
}

/// Finds `PROTECTED_PATH` for `change` in `commit`, unless it only skips or requeues items.
pub(crate) fn check_protected(
    context: &EvaluationContext<'_>,
    change: &Change,
    commit: &str,
) -> Result<Option<Finding>> {
    let finding = guarded_paths::protected(&context.policy.paths.protected, change, commit);
    if finding.is_some() && is_skip_or_requeue(context, change)? {
        return Ok(None);
    }
    Ok(finding)
}

/// Whether `change` is to the checklist, and only moves items between pending and skipped.
pub(crate) fn is_skip_or_requeue(context: &EvaluationContext<'_>, change: &Change) -> Result<bool> {
    let (Some(old), Some(new)) = (&change.old, &change.new) else {
        return Ok(false);
    };
    if change.path != context.policy.checklist || !new.is_file() || old.kind != new.kind {
        return Ok(false);
    }
    let before = read_within_limits(context.repo, Some(old))?;
    let after = read_within_limits(context.repo, Some(new))?;
    Ok(before
        .zip(after)
        .is_some_and(|(before, after)| only_skips_or_requeues(&before, &after)))
}

/// Masks the comments in `diff` if it is the checklist's, before a judge reads it.
pub(crate) fn mask_comments(context: &EvaluationContext<'_>, diff: &mut FileDiff) {
    if diff.path != context.policy.checklist {
        return;
    }
    for side in [&mut diff.before, &mut diff.after].into_iter().flatten() {
        if let Body::Text(text) = &mut side.body {
            *text = with_comments_masked(text);
        }
    }
}

/// The findings about the merge of `bases`, on which the commit `end` builds.
///
/// A net change starts from that merge, so no other rule sees what the merge itself does.
pub fn check_merge(context: &EvaluationContext<'_>, bases: &[Id], end: Id) -> Result<Vec<Finding>> {
    let (faults, path) = (find_faults(context, bases, end)?, &context.policy.checklist);
    Ok(checklist_shrunk::check_merge(&faults, path))
}

/// The findings about the merges that `update` takes over from other accepted branches.
///
/// Such a merge may have been let in there by an operator or by an earlier version, which says
/// nothing for this branch. Merges that the default branch has are not questioned.
pub(crate) fn check_adopted_merges(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    commits: &NewCommits<Id>,
) -> Result<Vec<Finding>> {
    let (repo, path) = (context.repo, &context.policy.checklist);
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
    Ok(checklist_shrunk::check_merge(&faults, path))
}

/// The faults of the automatic merge of `parents` that the checklist at `end` still has.
fn find_faults(
    context: &EvaluationContext<'_>,
    parents: &[Id],
    end: Id,
) -> Result<Vec<MergeFault>> {
    let (repo, path) = (context.repo, &context.policy.checklist);
    if parents.len() < 2 || versions_in(context, &[parents, &[end]].concat())?.len() < 2 {
        return Ok(Vec::new());
    }
    let parents = repo.independent(parents)?;
    if parents.len() < 2 {
        return Ok(Vec::new());
    }
    let mut ancestor = Some(parents[0]);
    for &other in &parents[1..] {
        if let Some(found) = ancestor {
            ancestor = repo.merge_base(found, other)?;
        }
    }
    // With no base to read, nothing counts as removed by a parent, which errs on the safe side.
    let read = |&commit: &Id| Ok(read_at(context, commit)?.unwrap_or_default());
    let base = ancestor.as_ref().map_or(Ok(Vec::new()), read)?;
    let sides: Vec<Vec<u8>> = parents.iter().map(read).collect::<Result<_>>()?;
    let automatic = read_in(context, repo.merged_tree(&parents, path)?)?.unwrap_or_default();
    Ok(audit_merge(&base, &sides, &automatic, &read(&end)?))
}

/// The checklist at `commit`, or `None` if it is past a limit.
pub(super) fn read_at(context: &EvaluationContext<'_>, commit: Id) -> Result<Option<Vec<u8>>> {
    read_in(context, context.repo.tree_of(commit)?)
}

/// The checklist in `tree`, or `None` if it is past a limit.
pub(super) fn read_in(context: &EvaluationContext<'_>, tree: Id) -> Result<Option<Vec<u8>>> {
    let (repo, path) = (context.repo, context.policy.checklist.as_bytes());
    read_within_limits(repo, repo.entry(tree, path)?.as_ref())
}

/// The checklist's file in each of `commits`, with neighbours that are the same given once.
pub(super) fn versions_in(
    context: &EvaluationContext<'_>,
    commits: &[Id],
) -> Result<Vec<Option<TreeEntry>>> {
    let mut versions = Vec::new();
    for &commit in commits {
        versions.push(context.repo.file_entry(commit, &context.policy.checklist)?);
    }
    versions.dedup();
    Ok(versions)
}

/// How many edits of the largest checklist one update may hold.
const EDITS_PER_UPDATE: usize = 3;

/// How many edits each parent of a merge costs, if the parents' checklists differ.
const EDITS_PER_PARENT: usize = 3;

/// What an update may spend, in the unit of [`ChecklistSize::weight`].
const BUDGET: usize = EDITS_PER_UPDATE * ChecklistSize::MAX_WEIGHT;

/// What an update has spent of its [`BUDGET`].
#[derive(Default)]
pub(crate) struct ChecklistBudget {
    spent: usize,
}

impl ChecklistBudget {
    /// Pays for comparing the checklist's versions in `changes`, or returns why they are not read.
    pub(crate) fn spend_on_edit(
        &mut self,
        context: &EvaluationContext<'_>,
        changes: &[Change],
    ) -> Result<Option<Finding>> {
        let path = &context.policy.checklist;
        let change = changes.iter().find(|change| change.path == *path);
        let versions = change
            .iter()
            .flat_map(|change| [&change.new, &change.old])
            .flatten();
        self.spend(context, versions, 1)
    }

    /// Pays for merging the checklists of `parents`, or returns why they are not merged.
    pub(crate) fn spend_on_merge(
        &mut self,
        context: &EvaluationContext<'_>,
        parents: &[Id],
    ) -> Result<Option<Finding>> {
        if parents.len() < 2 {
            return Ok(None);
        }
        let versions = versions_in(context, parents)?;
        if versions.len() < 2 {
            return Ok(None);
        }
        let edits = EDITS_PER_PARENT * parents.len();
        self.spend(context, versions.iter().flatten(), edits)
    }

    /// Pays for `edits` comparisons of the largest of `versions`.
    fn spend<'a>(
        &mut self,
        context: &EvaluationContext<'_>,
        versions: impl Iterator<Item = &'a TreeEntry>,
        edits: usize,
    ) -> Result<Option<Finding>> {
        let path = &context.policy.checklist;
        let mut weight = 0;
        for version in versions.filter(|version| version.is_file()) {
            let size = measure(context.repo, version)?;
            if let Some(excess) = size.excess() {
                let fix = "Take that version out of your commits. If the accepted branch has it, an \
                           operator must shorten the list.";
                let finding = Finding::new(Code::FileTooLarge, format!("has {excess}"), fix);
                return Ok(Some(finding.at(path)));
            }
            weight = weight.max(size.weight());
        }
        if weight * edits > BUDGET - self.spent {
            let message = format!(
                "is changed or merged too often in one push for its size; the limit is {} changes, \
                 and a merge counts as {EDITS_PER_PARENT} for each parent",
                BUDGET / weight
            );
            let fix = "Push these commits a few at a time, and rebase in place of merging.";
            return Ok(Some(
                Finding::new(Code::TooManyCommits, message, fix).at(path),
            ));
        }
        self.spent += weight * edits;
        Ok(None)
    }
}

/// The content of the checklist `entry`, or `None` if it is past a limit. No file reads as empty.
pub(crate) fn read_within_limits(
    repo: &Repo,
    entry: Option<&TreeEntry>,
) -> Result<Option<Vec<u8>>> {
    let bytes = match entry.filter(|entry| entry.is_file()) {
        None => Vec::new(),
        Some(entry) if entry.bytes > ChecklistSize::MAX_BYTES => return Ok(None),
        Some(entry) => repo.blob(entry)?,
    };
    Ok(Some(bytes).filter(|bytes| ChecklistSize::of(bytes).excess().is_none()))
}

fn measure(repo: &Repo, entry: &TreeEntry) -> Result<ChecklistSize> {
    Ok(if entry.bytes > ChecklistSize::MAX_BYTES {
        ChecklistSize::of_length(entry.bytes)
    } else {
        ChecklistSize::of(&repo.blob(entry)?)
    })
}
