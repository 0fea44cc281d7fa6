//! The `report` operation: a status with the history behind it.
//!
//! It shows how the counts moved, what each requeue recovered, and how many attempts tasks took.

pub mod requeues;
pub(crate) mod timeline;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use claimhook_client::RepoLocation;
use claimhook_core::bookkeeping::ATTEMPT_TRAILER;
use claimhook_core::decision::{ClosingKind, Decision};
use claimhook_core::error::Result;
use claimhook_core::finding::{Finding, Verdict};
use claimhook_core::operation::Reporter;
use claimhook_gate::ledger::{LogEntry, LogEvent};
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_git::{CommitDetails, Id};
use jiff::Timestamp;
use serde::Serialize;

use self::requeues::PastRequeue;
use self::timeline::{Timeline, TimelinePoint, closing_kind};
use crate::branch::{AcceptedBranch, BranchState, ledger_at, log_with_verdict};
use crate::status::{Status, StatusRequest, status_at};

/// How many attempts are listed even if no task needed so many.
const MIN_LISTED_ATTEMPTS: usize = 3;

/// How many attempts are listed at most. The last count includes all later attempts.
const MAX_LISTED_ATTEMPTS: usize = 10;

/// Reads the status and the whole history of the branch `requested`, or else of the default one.
///
/// A clone fetches first. If it cannot, it warns and reports on what it last fetched.
pub fn report(
    location: &RepoLocation,
    requested: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<ProgressReport> {
    location.refresh(reporter)?;
    let branch = AcceptedBranch::find(location, requested, reporter)?;
    let state = branch.read_state(location.repo())?;
    let request = StatusRequest {
        branch: requested.map(str::to_owned),
        since: None,
        list_items: true,
    };
    let status = status_at(location, &state, &branch.name, &request, reporter)?;

    let closed = queue::entries(state.repo, queue::CLOSED)?;
    let commits = state.history.walk().collect::<Result<Vec<_>>>()?;
    let parked_log = log_with_verdict(location, Verdict::Parked)?;
    let timeline = Timeline::read(&state, &closed, &parked_log)?;
    let requeues = requeues::find(&state, &commits, &closed, &timeline)?;
    let log = log_with_verdict(location, Verdict::Accepted)?;
    let accepted_log = ledger_at(location).map(|_| log.as_slice());
    let strikes = branch.policy.strikes;
    Ok(ProgressReport {
        status,
        history: timeline.points,
        requeues,
        attempts: AttemptCounts::new(&commits, &closed, accepted_log, strikes),
        queue: OpenEntry::list(&state),
    })
}

/// A status with its history. It serialises as `claimhook report --json` prints it.
#[derive(Debug, Serialize)]
pub struct ProgressReport {
    /// Where the branch stands now, with the listing of its items.
    #[serde(flatten)]
    pub status: Status,
    /// The counts after each change, oldest first.
    pub history: Vec<TimelinePoint>,
    /// Each requeue with what came of it, oldest first.
    pub requeues: Vec<PastRequeue>,
    attempts: AttemptCounts,
    /// The open entries, oldest first.
    queue: Vec<OpenEntry>,
}

/// An open entry of the review queue, with the findings that keep it there.
#[derive(Debug, Serialize)]
struct OpenEntry {
    /// The full name of its ref.
    entry: String,
    /// When it was parked.
    time: Timestamp,
    pusher: String,
    task: Option<String>,
    /// The title of its own task's item. The push may carry work on others.
    item: Option<String>,
    dead_letter: bool,
    /// The titles of the unfinished items that it worked on.
    items: Vec<String>,
    findings: Vec<Finding>,
    /// How many more findings there were than are listed.
    findings_omitted: usize,
}

impl OpenEntry {
    /// The whole queue of `state`, oldest first.
    fn list(state: &BranchState) -> Vec<Self> {
        let mut entries: Vec<Self> = state
            .queue
            .iter()
            .map(|entry| Self {
                entry: entry.name.clone(),
                time: entry.time,
                pusher: entry.decision.pusher.clone(),
                task: entry.decision.task.clone(),
                item: entry.decision.own_item().map(str::to_owned),
                dead_letter: entry.decision.dead_letter,
                items: Vec::new(),
                findings: entry.decision.findings.clone(),
                findings_omitted: entry.decision.findings_omitted,
            })
            .collect();
        for (item, status) in state.items() {
            for &position in &status.entries {
                entries[position].items.push(item.title.clone());
            }
        }
        entries
    }
}

/// How many tasks passed on each attempt, which is the evidence for choosing the policy's `strikes`.
///
/// A task is identified by the commit in which its work ends, and counts only if the branch has
/// that commit.
#[derive(Debug, Serialize)]
struct AttemptCounts {
    /// How many tasks passed on attempt 1, 2, 3 and so on.
    passed: Vec<usize>,
    /// How many tasks an operator approved, which therefore passed on no attempt.
    approved: usize,
    /// The policy's `strikes`.
    strikes: u32,
    /// Whether the server's log was read, besides the runner's trailers.
    from_log: bool,
}

impl AttemptCounts {
    /// Counts the tasks that end in `commits`. `accepted_log` is `None` in a clone.
    fn new(
        commits: &[Rc<CommitDetails>],
        closed: &[QueueEntry],
        accepted_log: Option<&[LogEntry]>,
        strikes: u32,
    ) -> Self {
        let log = accepted_log.unwrap_or_default();
        let approved = approved_tasks(closed, log);
        let logged_attempts = attempts_in_log(log);

        let listed = (strikes as usize).clamp(MIN_LISTED_ATTEMPTS, MAX_LISTED_ATTEMPTS);
        let mut counts = Self {
            passed: vec![0; listed],
            approved: 0,
            strikes,
            from_log: accepted_log.is_some(),
        };
        for commit in commits {
            // The higher number wins. The runner also counts attempts that never reached the gate,
            // and the log has those that did, whatever an author writes.
            let attempt = attempt_in_trailer(commit).max(logged_attempts.get(&commit.id).copied());
            if approved.contains(&commit.id) {
                counts.approved += 1;
            } else if let Some(attempt @ 1..) = attempt {
                let attempt = attempt.min(MAX_LISTED_ATTEMPTS);
                counts.passed.resize(counts.passed.len().max(attempt), 0);
                counts.passed[attempt - 1] += 1;
            }
        }
        counts
    }
}

fn attempt_in_trailer(commit: &CommitDetails) -> Option<usize> {
    let numbers = commit.trailers(ATTEMPT_TRAILER);
    numbers.filter_map(|number| number.parse().ok()).last()
}

/// The last commits of the tasks that an operator approved.
fn approved_tasks(closed: &[QueueEntry], log: &[LogEntry]) -> HashSet<Id> {
    let in_queue = closed.iter().map(|entry| &entry.decision);
    let in_log = log.iter().map(|entry| &entry.decision);
    in_queue
        .chain(in_log)
        .filter(|decision| closing_kind(decision) == Some(ClosingKind::Approved))
        .flat_map(|decision| &decision.claims)
        .filter(|claim| !claim.keys.is_empty())
        .map(|claim| claim.end)
        .collect()
}

/// The attempt on which each task first passed the gate, by the task's last commit.
fn attempts_in_log(log: &[LogEntry]) -> HashMap<Id, usize> {
    let claims = log
        .iter()
        .filter(|entry| passed_the_rules(entry.event, &entry.decision))
        .flat_map(|entry| &entry.decision.claims)
        .filter(|claim| claim.task.is_some() && !claim.keys.is_empty());
    let mut attempts = HashMap::new();
    for claim in claims {
        attempts
            .entry(claim.end)
            .or_insert(claim.earlier_strikes as usize + 1);
    }
    attempts
}

/// Whether accepted work got in on its merits, and not through an operator or observe mode.
fn passed_the_rules(event: LogEvent, decision: &Decision) -> bool {
    let was_evaluated = match closing_kind(decision) {
        Some(ClosingKind::Approved) => false,
        Some(ClosingKind::Retried) => true,
        _ => event == LogEvent::Push,
    };
    was_evaluated && !decision.operator && decision.observed.is_none()
}
