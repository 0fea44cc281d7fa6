//! Divides an update's new commits among their claims, and checks each range.
//!
//! Where that finds a fault, two other readings of the same commits are tried, so the usual push
//! pays for neither: the work was merged after it was claimed, or it repeats accepted work.

use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::ranges::{NewCommits, Range};
use claimhook_git::Id;

use super::claim_checks::check_range;
use super::commits::CommitReading;
use super::context::EvaluationContext;
use super::outcome::ClaimRange;
use super::replays::check_as_replay;

/// The most ranges of one update that are each tried as a repeat of accepted work.
const MAX_REPLAY_SEARCHES: usize = 4;

/// Runs the exact checks on each claim's range of `commits`, which were pushed to `reference`.
pub(crate) fn check_claims(
    context: &EvaluationContext<'_>,
    reference: &str,
    commits: &NewCommits<Id>,
    reading: &mut CommitReading,
) -> Result<Vec<ClaimRange>> {
    let mut claims = check_each_range(
        context,
        reference,
        commits.ranges(&reading.tasks()),
        reading,
    )?;
    if reading.is_incomplete || findings_of(&claims).next().is_none() {
        return Ok(claims);
    }
    let is_about_listing = |code| matches!(code, Code::UnclaimedChange | Code::ClaimedNotChanged);
    if findings_of(&claims).any(|finding| is_about_listing(finding.code))
        && let Some(ranges) = ranges_before_merges(commits, reading)
    {
        let split = check_each_range(context, reference, ranges, reading)?;
        if Verdict::of(findings_of(&split)) < Verdict::Rejected && keeps_items(&claims, &split) {
            return Ok(split);
        }
    }
    // A claim that was carried along covers nothing of its own, so all may be one range.
    if claims.len() > 1
        && let Some(all) = commits.ranges(&[]).pop()
        && let Some(replay) = check_as_replay(context, reference, &all, reading)?
        && replay.findings.is_empty()
    {
        return Ok(vec![replay]);
    }
    let faulty = claims.iter_mut().filter(|claim| !claim.findings.is_empty());
    for claim in faulty.take(MAX_REPLAY_SEARCHES) {
        if let Some(replay) = check_as_replay(context, reference, &claim.range, reading)? {
            *claim = replay;
        }
    }
    Ok(claims)
}

/// Checks `ranges`, and leaves the findings of their commits in `reading` for another try.
fn check_each_range(
    context: &EvaluationContext<'_>,
    reference: &str,
    ranges: Vec<Range<Id>>,
    reading: &mut CommitReading,
) -> Result<Vec<ClaimRange>> {
    let commit_findings = reading.findings.clone();
    let check = |range| check_range(context, reference, range, reading);
    let claims = ranges.into_iter().map(check).collect();
    reading.findings = commit_findings;
    claims
}

/// The ranges in which the last claim ends before the merges of accepted work that follow it, and
/// those merges have no claim. `None` if there are no such merges.
///
/// A merge can move the claimed change to a renamed file, or bring the same change from elsewhere.
fn ranges_before_merges(
    commits: &NewCommits<Id>,
    reading: &CommitReading,
) -> Option<Vec<Range<Id>>> {
    let tip = *commits.in_order().last()?;
    let mut tasks = reading.tasks();
    let (claim_commit, _) = tasks.last_mut()?;
    let mut end = tip;
    while end != *claim_commit && commits.parents(end).len() > 1 {
        let mut new_parents = commits.parents(end).iter();
        end = *new_parents.find(|&&parent| commits.reaches(parent, *claim_commit))?;
    }
    if end == tip {
        return None;
    }
    *claim_commit = end;
    // No claim has a blank task, so this one replaces none.
    tasks.push((tip, Some(String::new())));
    let mut ranges = commits.ranges(&tasks);
    ranges.last_mut()?.claim = None;
    Some(ranges)
}

/// Whether the `other` reading still reports any loss of checklist items that the `first` found.
/// Those are lost to the branch however the commits are read.
fn keeps_items(first: &[ClaimRange], other: &[ClaimRange]) -> bool {
    let shrinks =
        |claims: &[ClaimRange]| claims.iter().any(|claim| claim.has(Code::ChecklistShrunk));
    !shrinks(first) || shrinks(other)
}

fn findings_of(claims: &[ClaimRange]) -> impl Iterator<Item = &Finding> {
    claims.iter().flat_map(|claim| &claim.findings)
}
