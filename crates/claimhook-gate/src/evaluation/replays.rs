//! Recognises accepted work that comes back in new commits: a squash or a rebase of a branch.
//!
//! Such commits are checked as the merge of that branch would be, so they can bring in nothing
//! that a merge could not. Only what differs from that merge needs a claim.

use std::collections::HashSet;

use bstr::{BString, ByteSlice};
use claimhook_core::change::Change;

use claimhook_core::claim::is_claim_path;
use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_core::ranges::Range;
use claimhook_core::work::Work;
use claimhook_git::{Commit, Id, Repo};

use super::checklist::check_merge;
use super::claim_checks::hold_against_claim;
use super::claims::{KnownClaims, WrittenClaim, find_written_claim};
use super::commits::{CommitReading, check_guarded_path};
use super::context::readable;

use super::outcome::ClaimRange;

/// The most accepted branches that are searched.
const MAX_TIPS: usize = 2000;

/// The most commits behind their tips that are searched, newest first.
const MAX_INNER_COMMITS: usize = 500;

/// How many of the most similar commits get a trial merge.
const MAX_TRIAL_MERGES: usize = 4;

/// An accepted commit whose work a range repeats.
struct Replay {
    source: Id,
    /// What the range changes beyond a merge of `source`.
    rest: Vec<Change>,
}

/// Checks `range` as a repeat of accepted work, if it is one in whole or in part.
pub(crate) fn check_as_replay(
    reading: &CommitReading<'_>,
    range: &Range<Id>,
) -> Result<Option<ClaimRange>> {
    let (context, repo) = (reading.context, reading.context.repo);
    let candidates = unmerged_accepted_commits(reading, range)?;
    if candidates.is_empty() {
        return Ok(None);
    }
    let Some(net) = readable(reading.changes_beyond(&range.bases, range.end)?) else {
        return Ok(None);
    };
    let Some(Replay { source, rest }) = find_replay(reading, range, &net, &candidates)? else {
        return Ok(None);
    };
    let differing = work_paths(&rest);
    let repeated: Vec<&Change> = net
        .iter()
        .filter(|change| !is_claim_path(&change.path) && !differing.contains(&change.path))
        .collect();
    let has_own_work = !differing.is_empty();
    let unclaimed = Range {
        claim: None,
        end: range.end,
        commits: range.commits.clone(),
        bases: range.bases.clone(),
    };
    let findings = check_guarded_paths(reading, range, source, &repeated)?;
    let mut claim = ClaimRange::new(unclaimed, findings);
    claim.merged_paths = repeated.iter().map(|change| change.name()).collect();

    let as_merge = Commit {
        tree: repo.tree_of(range.end)?,
        parents: [&range.bases[..], &[source]].concat(),
    };
    // Two accepted versions of the checklist can lose items or pass an annotation when they merge.
    let merge_findings = check_merge(context, &as_merge.parents, range.end)?;
    claim.findings.extend(merge_findings);
    let written = find_written_claim(repo, range.end, &as_merge, &rest, &[])?;
    let known = KnownClaims {
        bases: &as_merge.parents,
        in_force: written.as_ref(),
        written: &reading.claims,
    };
    let rest = known.drop_bookkeeping(repo, rest)?;
    // With nothing of its own to describe, a readable and true claim is not put to the judge.
    let written = written.filter(|written| has_own_work || !written.faults.is_empty());
    let false_claim = find_false_claim(reading, range, source, &net)?;
    let in_force = false_claim.or(written.as_ref());
    hold_against_claim(reading, claim, in_force, Some(rest)).map(Some)
}

/// A claim of `range` that is newly written, and lists a file which did not change.
fn find_false_claim<'r>(
    reading: &'r CommitReading<'_>,
    range: &Range<Id>,
    source: Id,
    net: &[Change],
) -> Result<Option<&'r WrittenClaim>> {
    let claims = reading.claims.iter();
    let claims = Vec::from_iter(claims.filter(|it| range.commits.contains(&it.commit)));
    for (index, &written) in claims.iter().enumerate() {
        let changes: Vec<&Change> = match claims.get(index + 1) {
            None => net.iter().collect(),
            Some(next) if next.task() == written.task() => continue,
            // Later work may undo what an earlier claim lists.
            Some(_) => reading.changes.values().flatten().collect(),
        };
        let unchanged = Work::pair_with(&changes, &written.claim, |_| false).unchanged;
        if written.faults.is_empty()
            && !unchanged.is_empty()
            && !is_carried_along(reading.context.repo, written, &range.bases, source)?
        {
            return Ok(Some(written));
        }
    }
    Ok(None)
}

/// Whether each line of `written` comes from a claim of `bases` or of the branch that leads to `source`.
/// A rebase can mix those into a claim that nobody wrote.
fn is_carried_along(repo: &Repo, written: &WrittenClaim, bases: &[Id], source: Id) -> Result<bool> {
    let branch = repo.commits_between(&[source], bases)?;
    let content = repo.blob(&written.entry)?;
    let mut new_lines: HashSet<&[u8]> = content.lines().collect();
    for &commit in bases.iter().chain(branch.iter().take(MAX_INNER_COMMITS)) {
        for line in repo.file_in(commit, &written.path)?.lines() {
            new_lines.remove(line);
        }
    }
    Ok(new_lines.is_empty())
}

/// The commits that were accepted as they stand and that `range` does not build on, tips first.
fn unmerged_accepted_commits(reading: &CommitReading<'_>, range: &Range<Id>) -> Result<Vec<Id>> {
    let context = reading.context;
    let mut tips = context.accepted_tips()?.to_vec();
    tips.sort_by_key(|&tip| tip != reading.update.old);
    tips.truncate(MAX_TIPS);
    let unmerged = context.repo.commits_between(&tips, &range.bases)?;
    let is_tip: HashSet<Id> = tips.into_iter().collect();
    let (tips, inner): (Vec<Id>, Vec<Id>) =
        unmerged.into_iter().partition(|id| is_tip.contains(id));
    let mut commits = Vec::new();
    for &id in tips.iter().chain(inner.iter().take(MAX_INNER_COMMITS)) {
        if !context.is_unjudged(id)? {
            commits.push(id);
        }
    }
    Ok(commits)
}

/// The one of `candidates` whose merge leaves the least of `net` over, and adds nothing to it.
fn find_replay(
    reading: &CommitReading<'_>,
    range: &Range<Id>,
    net: &[Change],
    candidates: &[Id],
) -> Result<Option<Replay>> {
    let changed = work_paths(net);
    let (mut best, mut fewest) = (None, changed.len());
    let (repo, end) = (reading.context.repo, range.end);
    let sources = repo.most_alike(candidates, net, repo.tree_of(end)?)?;
    for source in sources.into_iter().take(MAX_TRIAL_MERGES) {
        let parents = [&range.bases[..], &[source]].concat();
        let Some(rest) = readable(reading.changes_beyond(&parents, end)?) else {
            continue;
        };
        let differing = work_paths(&rest);
        if differing.len() < fewest && differing.is_subset(&changed) {
            fewest = differing.len();
            best = Some(Replay { source, rest });
        }
        if fewest == 0 {
            break;
        }
    }
    Ok(best)
}

/// The findings of the range's commits, less those for taking a file just as `source` has it.
/// A guarded file that was blended with the source's version gets its finding, as in a merge.
fn check_guarded_paths(
    reading: &CommitReading<'_>,
    range: &Range<Id>,
    source: Id,
    repeated: &[&Change],
) -> Result<Vec<Finding>> {
    let (repo, policy) = (reading.context.repo, reading.context.policy);
    let source_tree = repo.tree_of(source)?;
    let is_as_in_source = |change: &Change| -> Result<bool> {
        Ok(repo.entry(source_tree, &change.path)? == change.new)
    };
    let repeated_paths: HashSet<&BString> = repeated.iter().map(|change| &change.path).collect();
    let mut findings = Vec::new();
    for commit in &range.commits {
        let Some(own) = reading.findings.get(commit).filter(|own| !own.is_empty()) else {
            continue;
        };
        let mut copied = HashSet::new();
        for change in reading.changes.get(commit).into_iter().flatten() {
            if repeated_paths.contains(&change.path) && is_as_in_source(change)? {
                copied.insert(Some(change.name()));
            }
        }
        let is_not_copied = |finding: &&Finding| !copied.contains(&finding.path);
        findings.extend(own.iter().filter(is_not_copied).cloned());
    }
    for change in repeated {
        let finding = check_guarded_path(policy, change, range.end);
        if finding.is_some() && !is_as_in_source(change)? {
            findings.extend(finding);
        }
    }

    Ok(findings)
}

fn work_paths(changes: &[Change]) -> HashSet<BString> {
    let paths = changes.iter().map(|change| &change.path);
    paths.filter(|path| !is_claim_path(path)).cloned().collect()
}
