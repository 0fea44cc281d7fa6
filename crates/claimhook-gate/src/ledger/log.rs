//! The audit trail: every decision, with its time and what led to it.

use std::fmt;

use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Verdict;
use claimhook_core::policy::PolicyChange;
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::connection::{Ledger, LedgerLock, now};

/// How many findings of one code are logged. The pusher saw them all.
const FINDINGS_PER_CODE: usize = 20;

/// How many characters of a finding's text are logged.
const FINDING_CHARS: usize = 1000;

/// What led to an entry of the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogEvent {
    /// The hook decided on a push.
    Push,
    /// An operator took a branch in with `land`.
    Land,
    /// The owner of a local gate brought in the host's commits, or their own, with `sync`.
    Sync,
    /// An operator brought skipped items back.
    Requeue,
    /// A parked entry was checked again, and stayed open.
    Retry,
    /// An operator approved an entry, and a new finding kept it open.
    Approve,
    /// An entry of the queue closed.
    Close,
    /// An event that a later version logged.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for LogEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One entry of the audit trail.
#[derive(Debug, Serialize, Deserialize)]
pub struct LogEntry {
    /// When it was logged, to the second.
    pub time: Timestamp,
    /// What led to it.
    pub event: LogEvent,
    /// The changes to the policy since the entry before, where the log is shown with those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policy_changes: Vec<PolicyChange>,
    /// What was decided, with long lists of findings cut short.
    #[serde(flatten)]
    pub decision: Decision,
}

/// Which entries to read. The default takes all.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogFilter {
    /// Only pushes with a claim for this task.
    pub task: Option<String>,
    /// Only what this pusher pushed, or this operator closed.
    pub pusher: Option<String>,
    /// Only this verdict, also where observe mode did not enforce it.
    pub verdict: Option<Verdict>,
    /// Only from this time on.
    pub since: Option<Timestamp>,
    /// Only up to this time.
    pub until: Option<Timestamp>,
    /// Only this many of the newest.
    pub limit: Option<u32>,
}

/// How many pushes got each verdict.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct PushCounts {
    /// Pushes that the gate let in.
    pub accepted: u32,
    /// Pushes that went to the queue.
    pub parked: u32,
    /// Pushes that were turned away.
    pub rejected: u32,
    /// What the examiner says that it spent on them, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examiner_cost_usd: Option<f64>,
}

/// Adds `decision` to the log.
pub(crate) fn append(lock: &LedgerLock<'_>, event: LogEvent, decision: &Decision) -> Result {
    let mut kept = Decision {
        draft: None,
        next: Vec::new(),

        ..decision.clone()
    };
    kept.abridge(FINDINGS_PER_CODE, FINDING_CHARS);
    lock.execute(
        "INSERT INTO log (time, event, pusher, task, verdict, detail) VALUES (?, ?, ?, ?, ?, ?)",
        params![
            now(),
            event.to_string(),
            kept.pusher,
            kept.task,
            kept.verdict.to_string(),
            kept.to_json()
        ],
    )
}

/// Whether nothing has been logged yet.
pub(crate) fn is_empty(ledger: &Ledger) -> Result<bool> {
    Ok(!ledger.exists("SELECT 1 FROM log", [])?)
}

/// Counts the pushes from `since` on.
pub fn count_pushes(ledger: &Ledger, since: Timestamp) -> Result<PushCounts> {
    let sql = "SELECT count(*) FILTER (WHERE verdict = 'accepted'),
                      count(*) FILTER (WHERE verdict = 'parked'),
                      count(*) FILTER (WHERE verdict = 'rejected'),
                      sum(detail ->> '$.examiner_usage.cost_usd')
               FROM log WHERE time >= ? AND event = 'push'";
    let mut counts = ledger.rows(sql, [since.as_second()], |row| {
        Ok(PushCounts {
            accepted: row.get(0)?,
            parked: row.get(1)?,
            rejected: row.get(2)?,
            examiner_cost_usd: row.get(3)?,
        })
    })?;
    Ok(counts.pop().unwrap_or_default())
}

/// The entries that match `filter`, oldest first.
pub fn read_log(ledger: &Ledger, filter: &LogFilter) -> Result<Vec<LogEntry>> {
    let sql = "SELECT time, event, detail FROM log
        WHERE time >= ?1 AND time <= ?2
          AND (?3 IS NULL OR task = ?3
               OR ?3 IN (SELECT value ->> 'task' FROM json_each(detail, '$.claims')))
          AND (?4 IS NULL OR pusher = ?4 OR (event = 'close' AND detail ->> '$.closed.by' = ?4))
          AND (?5 IS NULL OR verdict = ?5 OR (verdict = 'accepted' AND detail ->> 'observed' = ?5))
        ORDER BY time DESC, id DESC LIMIT ?6";
    let params = params![
        filter.since.map_or(i64::MIN, Timestamp::as_second),
        filter.until.map_or(i64::MAX, Timestamp::as_second),
        filter.task,
        filter.pusher,
        filter.verdict.map(|verdict| verdict.to_string()),
        filter.limit.map_or(-1, i64::from),
    ];
    let rows = ledger.rows(sql, params, |row| row.try_into())?;
    let read = |(time, event, detail): (i64, String, String)| {
        Ok(LogEntry {
            time: Timestamp::from_second(time).unwrap_or_default(),
            event: serde_json::from_value(event.into()).unwrap_or(LogEvent::Unknown),
            policy_changes: Vec::new(),
            decision: Decision::from_stored(&detail)
                .map_err(Error::cannot("read an entry of the log"))?,
        })
    };
    rows.into_iter().rev().map(read).collect()
}
