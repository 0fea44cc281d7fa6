//! Holds the net change of a range against its claim, with the rules of `claimhook_core::checks`.

use std::collections::HashSet;

use claimhook_core::change::Change;
use claimhook_core::checks::{claim_matches, guarded_paths, size};
use claimhook_core::claim::{ClaimedChange, is_claim_path};
use claimhook_core::decision::ClaimRecord;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::ranges::Range;
use claimhook_core::strikes::{item_key, task_keys};
use claimhook_core::text::clip;
use claimhook_core::work::Work;

use super::checklist;
use super::claims::{WrittenClaim, find_left_over_claim, find_written_claim};
use super::commits::CommitReading;
use super::content::{check_content, check_harness, find_not_generated};
use super::context::EvaluationContext;
use super::merges::was_merged;
use super::net_change::separate_bookkeeping;
use super::outcome::ClaimRange;
use crate::ledger::objections;
use crate::ref_update::RefUpdate;

/// How many ticked items a claim's record names.
const MAX_RECORDED_ITEMS: usize = 20;

/// How many paths that a claim lists in vain are looked up in what was merged.
const MAX_MERGED_LOOKUPS: usize = 200;

/// Holds the `net` change of a range against the claim that is `written` for it. `net` has no claim
/// files, and is absent if it was too large to read.
pub(crate) fn hold_against_claim(
    reading: &CommitReading<'_>,
    mut claim: ClaimRange,
    written: Option<&WrittenClaim>,
    net: Option<Vec<Change>>,
) -> Result<ClaimRange> {
    let context = reading.context;
    let written = written.filter(|_| context.request.is_none());
    attach_claim(&mut claim, written);
    if let Some(net) = net {
        let checklist_edit = separate_bookkeeping(context, &mut claim, net)?;
        claim.not_generated = find_not_generated(context, &claim.changes)?;
        attach_request(context, &mut claim);
        check_files(context, &mut claim, written)?;
        if let Some(edit) = checklist_edit {
            checklist::check_edit(context, &mut claim, edit)?;
        }
        let merge_findings = checklist::check_merge(context, &claim.range.bases, claim.range.end)?;
        claim.findings.extend(merge_findings);
    }
    record_task(&mut claim, &reading.update.reference);
    Ok(claim)
}

/// Finds `TOO_MANY_COMMITS` for an update with `count` new commits.
///
/// They cannot all be read, but a claim on the last one still says whose strike it is.
pub(crate) fn range_of_too_many_commits(
    context: &EvaluationContext<'_>,
    update: &RefUpdate,
    count: usize,
) -> Result<ClaimRange> {
    let repo = context.repo;
    let mut claim = unread_range(update, size::commits(&context.policy.limits, count));
    let commit = repo.commit(update.new)?;
    if let [parent] = commit.parents[..]
        && let Some(changes) = context.changes(repo.tree_of(parent)?, commit.tree)?
    {
        let written = find_written_claim(repo, update.new, &commit, &changes, &[])?;
        attach_claim(&mut claim, written.as_ref());
    }
    record_task(&mut claim, &update.reference);
    Ok(claim)
}

/// Finds `FILE_TOO_LARGE` for an update whose reading ended in `error`, at an oversized object.
pub(crate) fn range_with_oversized_object(update: &RefUpdate, error: &Error) -> ClaimRange {
    let mut claim = unread_range(update, size::oversized_object(&error.to_string()));
    record_task(&mut claim, &update.reference);
    claim
}

/// All of `update` as one range, whose commits were not read because of `finding`.
fn unread_range(update: &RefUpdate, finding: Finding) -> ClaimRange {
    let range = Range {
        claim: None,
        end: update.new,
        commits: Vec::new(),
        bases: Vec::new(),
    };
    ClaimRange::new(range, vec![finding])
}

fn attach_claim(claim: &mut ClaimRange, written: Option<&WrittenClaim>) {
    let Some(written) = written else { return };
    claim.record.commit = Some(written.commit);
    claim.record.file = Some(written.path.clone());
    let faults = claim_matches::invalid(&written.path, &written.faults);
    claim.findings.extend(faults);
    claim.claim = written.faults.is_empty().then(|| written.claim.clone());
}

/// Has a pull request claim all the changes of `range`, as the work on its text.
fn attach_request(context: &EvaluationContext<'_>, range: &mut ClaimRange) {
    let Some((claim, item)) = context.request.clone() else {
        return;
    };
    range.claim = Some(range.work(&claim, context.policy).draft(&claim));
    if !range.changes.is_empty() {
        range.ticked.push(item);
        range.ticked_under.push(Vec::new());
    }
}

/// Checks the file set, the limits, the content and the review paths.
fn check_files(
    context: &EvaluationContext<'_>,
    claim: &mut ClaimRange,
    written: Option<&WrittenClaim>,
) -> Result {
    let policy = context.policy;
    list_objections_files(context, claim)?;
    let as_written = claim.claim.as_ref().or(written.map(|it| &it.claim));
    let as_written = &as_written.cloned().unwrap_or_default();
    let work = claim.work(as_written, policy);
    let mut findings = if claim.claim.is_some() {
        check_file_set(context, claim, &work)?
    } else if written.is_none() {
        Vec::from_iter(check_claim_needed(context, claim)?)
    } else {
        Vec::new()
    };
    let mut draft = None;
    if let Some(too_many) = size::files(&policy.limits, work.files.len()) {
        findings.push(too_many);
    } else {
        if !findings.is_empty() || claim.has(Code::ClaimInvalid) || claim.must_not_be_stored() {
            draft = Some(work.draft(as_written));
        }
        findings.extend(check_content(context, claim, &work)?);
        findings.extend(check_harness(context, claim)?);
    }
    let check_review_path = |change| guarded_paths::review(&policy.paths.review, change);
    findings.extend(claim.changes.iter().filter_map(check_review_path));
    claim.draft = draft;
    claim.findings.extend(findings);
    Ok(())
}

/// Has the claim list just those files of the examiner's that come with its work. The runner puts them
/// in or takes them out, whatever its agent has listed.
fn list_objections_files(context: &EvaluationContext<'_>, range: &mut ClaimRange) -> Result {
    let keys = Vec::from_iter(range.ticked.iter().map(item_key));
    let (Some(ledger), Some(claim), false) = (context.ledger, &mut range.claim, keys.is_empty())
    else {
        return Ok(());
    };
    let kept = objections::of_task(ledger, &keys)?;
    for (path, text) in kept.into_iter().flat_map(|it| it.objection.files) {
        let is_listed = |entry: &ClaimedChange| entry.path.trim_start_matches("./") == path;
        match range.changes.iter().find(|change| change.path == path) {
            None => claim.changes.retain(|entry| !is_listed(entry)),
            Some(Change {
                new: Some(file), ..
            }) if !claim.changes.iter().any(is_listed)
                && file.bytes == text.len() as u64
                && context.repo.blob(file)? == text.as_bytes() =>
            {
                let description = "Add a test.".to_owned();
                claim.changes.push(ClaimedChange {
                    path,
                    from: None,
                    description,
                });
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// Compares the paths that the claim lists with those that changed.
fn check_file_set(
    context: &EvaluationContext<'_>,
    claim: &ClaimRange,
    work: &Work<'_>,
) -> Result<Vec<Finding>> {
    let (repo, policy, range) = (context.repo, context.policy, &claim.range);
    let mut merged = HashSet::new();
    if range.bases.len() > 1 {
        let tree = repo.tree_of(range.end)?;
        for path in work.unchanged.iter().take(MAX_MERGED_LOOKUPS) {
            let path = path.trim_start_matches("./");
            if was_merged(repo, &range.bases, tree, path.as_bytes())? {
                merged.insert(path);
            }
        }
    }
    let reviewed = claim
        .findings
        .iter()
        .filter(|it| it.code == Code::ReviewPath);
    let blended_by_merge = Vec::from_iter(reviewed.filter_map(|it| it.path.as_deref()));
    let may_be_listed = |path: &str| {
        is_claim_path(path.as_bytes())
            || (claim.changes_only_markers && path == policy.checklist)
            || blended_by_merge.contains(&path)
            || merged.contains(path)
            || claim.merged_paths.contains(path)
    };
    Ok(claim_matches::file_set(work, may_be_listed))
}

/// Finds `CLAIM_MISSING` or `CLAIM_STALE` for a range that writes no claim, unless it needs none.
fn check_claim_needed(
    context: &EvaluationContext<'_>,
    claim: &ClaimRange,
) -> Result<Option<Finding>> {
    if claim.changes.is_empty() && claim.ticked.is_empty() {
        return Ok(None);
    }
    let left_over = find_left_over_claim(context.repo, context.repo.tree_of(claim.range.end)?)?;
    let changes: Vec<&Change> = claim.changes.iter().collect();
    Ok(Some(claim_matches::absent(left_over.as_deref(), &changes)))
}

/// Writes the task into the range's record, with the keys that its strikes are counted under.
fn record_task(claim: &mut ClaimRange, reference: &str) {
    let recorded = claim.ticked.iter().take(MAX_RECORDED_ITEMS);
    claim.record.items = recorded.map(ClaimRecord::title).collect();
    let is_bookkeeping =
        claim.changes_only_markers && claim.changes.is_empty() && claim.findings.is_empty();
    if is_bookkeeping {
        // A claim beside a skip or a requeue claims nothing, and so clears no strike.
        claim.claim = None;
    }
    if let Some(written) = &claim.claim {
        let changes: Vec<&Change> = claim.changes.iter().collect();
        claim.record.task = Some(clip(&written.task_id, 200).into_owned());
        claim.record.summary = Some(clip(&written.summary, 300).into_owned());
        claim.record.keys = task_keys(&written.task_id, &claim.ticked, &changes);
        claim.forget_items_if_rejected_wholesale();
    }
    claim.blame_branch_if_no_task(reference);
}
