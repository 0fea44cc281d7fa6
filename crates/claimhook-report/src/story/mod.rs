//! The `show` operation: all that is known of one item, for the morning after.

mod diff;
mod marker_changes;

use claimhook_client::RepoLocation;
use claimhook_core::attempt::{AttemptRecord, AttemptResult};
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::finding::{Finding, Verdict};
use claimhook_core::proof::ProofMark;
use claimhook_core::reporter::Reporter;
use claimhook_core::usage::UsageTotal;
use claimhook_gate::ledger::{LogEvent, LogFilter, read_log};
use claimhook_gate::queue;
use claimhook_git::branch_name;
use jiff::Timestamp;
use serde::Serialize;

pub use self::diff::{DiffSource, ItemDiff};
pub use self::marker_changes::MarkerChange;
use crate::accepted_branch::AcceptedBranch;
use crate::branch_state::{BranchState, ProgressBucket};
use crate::costs::attempts_at;
use crate::item_names;
use crate::night::{NightFiles, NightState, NightSummary};
use crate::status::waiting::WaitingItem;

/// What [`show()`] is asked for.
#[derive(Debug, Clone, Default)]
pub struct StoryRequest {
    /// The item: its label, its line, its text or a part of that, or the task of its queue entry.
    pub item: String,
    /// The item's line, which is then taken in place of `item`.
    pub line: Option<usize>,
    /// The branch to read; `None` for the server's default branch or the clone's upstream.
    pub branch: Option<String>,
}

/// One item's story. It serialises as `claimhook show --json` prints it.
#[derive(Debug, Serialize)]
pub struct ItemStory {
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// The headings above it, the outermost first.
    pub headings: Vec<String>,
    /// The group in which it is counted.
    pub state: ProgressBucket,
    /// Why it was skipped; `None` if it is not skipped.
    pub cause: Option<SkipCause>,
    /// How it is known to be done; empty if it is not done.
    pub proof: Vec<ProofMark>,
    /// The text of an unfinished item that holds it back.
    pub waits_for: Option<String>,
    /// The runner's attempts at it, oldest first. A clone knows its own, and the server all.
    pub attempts: Vec<AttemptRecord>,
    /// What they spent.
    pub spent: UsageTotal,
    /// The pushes for it that the gate rejected or parked, oldest first. A clone knows the parked.
    pub pushes: Vec<DeclinedPush>,
    /// The commits that ticked, skipped or requeued it, oldest first.
    pub history: Vec<MarkerChange>,
    /// Its accepted work, or else the work that was last tried.
    pub diff: Option<ItemDiff>,
    /// The log of its last attempt, if that is in this clone.
    pub log: Option<String>,
}

/// A push that the gate did not accept.
#[derive(Debug, Serialize)]
pub struct DeclinedPush {
    /// When the gate decided, or for a closed entry in a clone when it was closed.
    pub time: Timestamp,
    /// Who pushed.
    pub pusher: String,
    /// Whether it was rejected or parked.
    pub verdict: Verdict,
    /// The ref of its queue entry, if it got one.
    pub entry: Option<String>,
    /// The reason that an operator gave for closing that entry.
    pub closed_because: Option<String>,
    /// What the gate found.
    pub findings: Vec<Finding>,
}

/// Tells the story of the item that `request` names.
///
/// A clone fetches first. If it cannot, it warns and reports on what it last fetched.
pub fn show(
    location: &RepoLocation,
    request: &StoryRequest,
    reporter: &dyn Reporter,
) -> Result<ItemStory> {
    location.refresh(reporter)?;
    let branch = AcceptedBranch::find(location, request.branch.as_deref(), reporter)?;
    let state = branch.read_state(location.repo())?;
    let position = match request.line {
        Some(line) => item_names::find_at_line(&state, line)?,
        None => item_names::find_one(&state, request.item.trim())?,
    };
    let (item, status) = (state.item(position), state.item_status(position));

    let attempts = attempts_at_item(location, &branch, &state, position)?;
    let mut spent = UsageTotal::default();
    attempts.iter().for_each(|it| it.add_to(&mut spent));
    let history = MarkerChange::list(&state, item)?;
    let mut waiting = WaitingItem::list(&state).into_iter();
    let log = attempts.last().and_then(|last| match location {
        RepoLocation::Clone(clone) => Some(NightFiles::of(&clone.repo).log_file(&last.name)),
        RepoLocation::Server(_) => None,
    });
    Ok(ItemStory {
        line: item.line,
        title: item.title.clone(),
        headings: item.headings.clone(),
        state: status.bucket,
        cause: status.cause.clone(),
        proof: status.proof.clone(),
        waits_for: waiting
            .find(|waiting| waiting.line == item.line)
            .map(|waiting| waiting.waits_for),
        pushes: declined_pushes(location, &branch, &state, item)?,
        diff: ItemDiff::find(&state, position, &history, &attempts)?,
        log: (log.filter(|log| log.exists())).map(|log| log.display().to_string()),
        attempts,
        spent,
        history,
    })
}

/// The attempts at the item at `position`, or at any box of its `together` group.
fn attempts_at_item(
    location: &RepoLocation,
    branch: &AcceptedBranch,
    state: &BranchState,
    position: usize,
) -> Result<Vec<AttemptRecord>> {
    let group = &state.checklist.items()[state.checklist.group_of(position)];
    let mut attempts = attempts_at(location, &branch.name)?;
    attempts.retain(|attempt| group.iter().any(|item| item.key == attempt.key));
    // A runner that died has not written that its attempts are over.
    let night = NightSummary::read(&NightFiles::of(location.repo()));
    if night.is_some_and(|night| night.state != NightState::Running) {
        let started = attempts.iter_mut();
        started
            .filter(|attempt| attempt.result == AttemptResult::Started)
            .for_each(|attempt| attempt.result = AttemptResult::CutShort);
    }
    Ok(attempts)
}

fn declined_pushes(
    location: &RepoLocation,
    branch: &AcceptedBranch,
    state: &BranchState,
    item: &Item,
) -> Result<Vec<DeclinedPush>> {
    let entries = [
        queue::entries(state.repo, queue::CLOSED)?,
        state.queue.clone(),
    ]
    .concat();
    let mut decisions: Vec<_> = (entries.into_iter())
        .map(|entry| (entry.time, entry.decision))
        .collect();
    if let RepoLocation::Server(gate) = location {
        let mut rejections = LogFilter::default();
        rejections.verdict = Some(Verdict::Rejected);
        let logged = read_log(gate.ledger(), &rejections)?.into_iter();
        decisions.extend(
            logged
                .filter(|entry| entry.event == LogEvent::Push)
                .map(|entry| (entry.time, entry.decision)),
        );
    }
    decisions.retain(|(_, it)| branch_name(&it.reference) == branch.name && it.concerns(item));
    decisions.sort_by_key(|(time, decision)| (*time, decision.strike));
    let pushes = decisions.into_iter().map(|(time, decision)| DeclinedPush {
        time,
        pusher: decision.pusher,
        verdict: decision.verdict,
        entry: decision.parked_as,
        closed_because: decision.closed.and_then(|closing| closing.reason),
        findings: decision.findings,
    });
    Ok(pushes.collect())
}
