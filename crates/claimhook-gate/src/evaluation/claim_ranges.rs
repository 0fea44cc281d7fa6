//! Divides an update's new commits among their claims, and checks each range.
//!
//! Where that finds a fault, two other readings of the same commits are tried, so the usual push
//! pays for neither: the work was merged after it was claimed, or it repeats accepted work.

use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::ranges::{NewCommits, Range};
use claimhook_git::Id;

use super::claim_checks::hold_against_claim;
use super::commits::CommitReading;
use super::net_change::net_change;
use super::outcome::ClaimRange;
use super::replays::check_as_replay;

/// The most ranges of one update that are each tried as a repeat of accepted work.
const MAX_REPLAY_SEARCHES: usize = 4;

/// Runs the exact checks on each claim's range of `commits`.
pub(crate) fn check_claims(
    reading: &CommitReading<'_>,
    commits: &NewCommits<Id>,
) -> Result<Vec<ClaimRange>> {
    let mut claims = check_ranges(reading, commits.ranges(&reading.tasks()))?;
    if reading.is_incomplete || findings_of(&claims).next().is_none() {
        return Ok(claims);
    }
    let is_about_listing = |code| matches!(code, Code::UnclaimedChange | Code::ClaimedNotChanged);
    if findings_of(&claims).any(|finding| is_about_listing(finding.code))
        && let Some(ranges) = ranges_before_merges(commits, reading)
    {
        let split = check_ranges(reading, ranges)?;
        if Verdict::of(findings_of(&split)) < Verdict::Rejected && keeps_items(&claims, &split) {
            return Ok(split);
        }
    }
    // A claim that was carried along covers nothing of its own, so all may be one range.
    if claims.len() > 1
        && let Some(all) = commits.ranges(&[]).pop()
        && let Some(replay) = check_as_replay(reading, &all)?
        && replay.findings.is_empty()
    {
        return Ok(vec![replay]);
    }
    let faulty = claims.iter_mut().filter(|claim| !claim.findings.is_empty());
    for claim in faulty.take(MAX_REPLAY_SEARCHES) {
        if let Some(replay) = check_as_replay(reading, &claim.range)? {
            *claim = replay;
        }
    }
    Ok(claims)
}

/// Runs the exact checks on each of `ranges`.
fn check_ranges(reading: &CommitReading<'_>, ranges: Vec<Range<Id>>) -> Result<Vec<ClaimRange>> {
    // Taking a commit's findings makes a commit that lies under two claims the first one's fault alone.
    let mut untaken = reading.findings.clone();
    let check = |range: Range<Id>| {
        let of_commits = range.commits.iter().filter_map(|id| untaken.remove(id));
        let findings = of_commits.flatten().collect();
        let mut claim = ClaimRange::new(range, findings);
        let net = net_change(reading, &mut claim)?;
        let written = claim.range.claim.map(|index| &reading.claims[index]);
        hold_against_claim(reading, claim, written, net)
    };
    ranges.into_iter().map(check).collect()
}

/// The ranges in which the last claim ends before the merges of accepted work that follow it, and
/// those merges have no claim. `None` if there are no such merges.
///
/// A merge can move the claimed change to a renamed file, or bring the same change from elsewhere.
fn ranges_before_merges(
    commits: &NewCommits<Id>,
    reading: &CommitReading<'_>,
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
