//! Works out the net change of a claim's range, and tells the work in it from the bookkeeping. The
//! draft of a claim lists that work.

use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::checklist::ChecklistEdit;
use claimhook_core::checks::guarded_paths;
use claimhook_core::claim::Claim;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Code;
use claimhook_core::text::normal;
use claimhook_git::{Repo, short};

use super::checklist::check_protected;
use super::claims::{KnownClaims, WrittenClaim};
use super::commits::{CommitReading, CommitSearch, find_new_commits, read_commits, within_limits};
use super::context::EvaluationContext;

use super::outcome::ClaimRange;
use crate::ref_update::RefUpdate;

/// All that the range of `claim` changes besides its claim files, or `None` if that is too large to
/// read.
///
/// It starts from the automatic merge of all that the range builds on, so that accepted work that
/// was merged in drops out.
pub(crate) fn net_change(
    reading: &CommitReading<'_>,
    claim: &mut ClaimRange,
) -> Result<Option<Vec<Change>>> {
    let Some(net) = all_changes(reading, claim)? else {
        return Ok(None);
    };
    // A draft's claim is not written yet, and will replace the last one.
    let written = |index: usize| reading.claims.get(index).or(reading.claims.last());
    let known = KnownClaims {
        bases: &claim.range.bases,
        in_force: claim.range.claim.and_then(written),
        written: &reading.claims,
    };
    known.drop_bookkeeping(reading.context.repo, net).map(Some)
}

fn all_changes(reading: &CommitReading<'_>, claim: &mut ClaimRange) -> Result<Option<Vec<Change>>> {
    let (context, range) = (reading.context, &claim.range);
    if reading.is_incomplete {
        return Ok(None);
    }
    if let [only] = range.commits[..]
        && let Some(changes) = reading.changes.get(&only)
    {
        return Ok(Some(changes.clone()));
    }
    let diff = reading.changes_beyond(&range.bases, range.end)?;
    match within_limits(context.policy, range.end, diff) {
        Ok(changes) => {
            // Accepted commits can merge differently all at once than they did one by one.
            if range.bases.len() > 1 && !claim.has(Code::ProtectedPath) {
                for change in &changes {
                    let finding = check_protected(context, change, &short(range.end))?;
                    claim.findings.extend(finding);
                }
            }
            Ok(Some(changes))
        }
        Err(finding) => {
            claim.findings.push(finding);
            Ok(None)
        }
    }
}

/// Puts the real work of `net` in `claim.changes`, and returns what happened to the checklist.
///
/// A checklist in which only markers changed is bookkeeping.
pub(crate) fn separate_bookkeeping(
    context: &EvaluationContext<'_>,
    claim: &mut ClaimRange,
    net: Vec<Change>,
) -> Result<Option<ChecklistEdit>> {
    let policy = context.policy;
    let mut checklist_edit = None;
    for change in net {
        let fits = |entry: &TreeEntry| entry.bytes <= policy.limits.file_bytes;
        if change.path != policy.checklist || !change.new.as_ref().is_none_or(fits) {
            claim.changes.push(change);
            continue;
        }
        let edit = checklist_edit.insert(read_checklist_edit(context.repo, &change)?);
        claim.changes_only_markers = edit.markers_only && stays_the_same_kind_of_file(&change);
        claim.ticked = edit.ticked.clone();
        claim.ticked_under = edit.ticked_under.clone();
        if !claim.changes_only_markers {
            claim.changes.push(change);
        } else if !edit.ticked.is_empty() {
            // A skip or a requeue waits for nobody, even where the list is a review path.
            let finding = guarded_paths::review(&policy.paths.review, &change);
            claim.findings.extend(finding);
        }
    }
    Ok(checklist_edit)
}

fn read_checklist_edit(repo: &Repo, change: &Change) -> Result<ChecklistEdit> {
    let content = |entry: &Option<TreeEntry>| match entry {
        Some(entry) if entry.is_file() => repo.blob(entry),
        _ => Ok(Vec::new()),
    };
    let (old, new) = (content(&change.old)?, content(&change.new)?);
    Ok(ChecklistEdit::between(&old, &new))
}

fn stays_the_same_kind_of_file(change: &Change) -> bool {
    matches!((&change.old, &change.new), (Some(old), Some(new)) if old.kind == new.kind && new.is_file())
}

/// A claim that lists the work up to `update.new`.
///
/// It goes on from the last claim that is not pushed, unless `task` names another task.
pub fn draft_claim(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    task: Option<&str>,
) -> Result<Claim> {
    let CommitSearch::Found { commits, vouched } = find_new_commits(context, update)? else {
        return Err(too_large());
    };
    let reading = read_commits(context, update, &commits, &vouched)?;
    let claim = starting_claim(reading.claims.last(), task);
    let mut tasks = reading.tasks();
    tasks.push((update.new, Some(normal(&claim.task_id))));
    let Some(range) = commits.ranges(&tasks).pop() else {
        return Ok(claim);
    };
    let mut range = ClaimRange::new(range, Vec::new());
    let net = net_change(&reading, &mut range)?.ok_or_else(too_large)?;
    separate_bookkeeping(context, &mut range, net)?;
    Ok(range.work(&claim, context.policy).draft(&claim))
}

/// The `last` claim if it is for `task` or for none, or else a blank one.
fn starting_claim(last: Option<&WrittenClaim>, task: Option<&str>) -> Claim {
    let last = last.map_or_else(Claim::default, |it| it.claim.clone());
    let Some(task) = task else { return last };
    let is_same_task = last.task_id == task || last.task_id.is_empty();
    Claim {
        task_id: task.to_owned(),
        ..if is_same_task { last } else { Claim::default() }
    }
}

fn too_large() -> Error {
    Error::declined("this is more than one push can take")
        .with_hint("`claimhook check` says which limit it is over.")
}
