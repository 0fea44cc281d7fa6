//! Counts on which attempt tasks passed, which is the evidence for choosing the policy's `strikes`.
//!
//! A task is identified by the commit in which its work ends, and counts only if the branch has
//! that commit.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use claimhook_core::bookkeeping::ATTEMPT_TRAILER;
use claimhook_core::decision::{ClosingKind, Decision};
use claimhook_gate::ledger::{LogEntry, LogEvent};
use claimhook_gate::queue::QueueEntry;
use claimhook_git::{CommitDetails, Id};
use serde::Serialize;

use super::queue_replay::closing_kind;

/// How many attempts are listed even if no task needed so many.
const MIN_LISTED_ATTEMPTS: usize = 3;

/// How many attempts are listed at most. The last count includes all later attempts.
const MAX_LISTED_ATTEMPTS: usize = 10;

/// How many tasks passed on each attempt.
#[derive(Debug, Serialize)]
pub(super) struct AttemptCounts {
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
    pub fn new(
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
                counts.add_pass(attempt);
            }
        }
        counts
    }

    /// Counts a task that passed on `attempt`, which is at least 1.
    fn add_pass(&mut self, attempt: usize) {
        let attempt = attempt.min(MAX_LISTED_ATTEMPTS);
        if self.passed.len() < attempt {
            self.passed.resize(attempt, 0);
        }
        self.passed[attempt - 1] += 1;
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
    let was_examined = match closing_kind(decision) {
        Some(ClosingKind::Approved) => false,
        Some(ClosingKind::Retried) => true,
        _ => event == LogEvent::Push,
    };
    was_examined && !decision.operator && decision.observed.is_none()
}
