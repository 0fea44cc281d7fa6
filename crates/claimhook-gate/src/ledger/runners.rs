//! What runners have told the gate: their leases, how their nights stand, and their attempts, by which
//! the server can tell each item's story. Leases run on this machine's clock, so no two runners need agree on the time.

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::error::Result;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, fingerprint};
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::connection::{Ledger, LedgerLock, json_list, now};
use super::notes;
use crate::protocol::{Lease, LeaseRequest, LeaseTable, MAX_END_CHARS};

/// How long a lease lasts unless it is renewed.
const LEASE_SECONDS: u32 = 60;

/// Gives `pusher`'s runner what it asks for in `request`, and returns the leases on that branch.
pub(crate) fn apply_leases(
    lock: &LedgerLock<'_>,
    pusher: &str,
    request: &LeaseRequest,
) -> Result<LeaseTable> {
    let LeaseRequest {
        holder,
        host,
        branch,
        ..
    } = request;
    note_runner(lock, pusher, request)?;
    // One from the future goes too, or a clock that was set back would keep it alive.
    lock.execute(
        "DELETE FROM leases WHERE abs(renewed - ?) > ?",
        params![now(), LEASE_SECONDS],
    )?;
    lock.execute(
        "DELETE FROM leases WHERE pusher = ? AND holder = ?
         AND (branch != ? OR key NOT IN (SELECT value FROM json_each(?)))",
        params![pusher, holder, branch, json_list(&request.keep)],
    )?;
    let take = |key: &String| {
        lock.execute(
            "INSERT INTO leases (branch, key, pusher, holder, host, renewed) VALUES (?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET renewed = excluded.renewed",
            params![branch, key, pusher, holder, host, now()],
        )
    };
    request.keep.iter().try_for_each(take)?;
    for key in &request.first_free {
        let taken = "SELECT 1 FROM leases WHERE branch = ? AND key = ? LIMIT 1";
        if !lock.exists(taken, [branch, key])? {
            take(key)?;
            break;
        }
    }

    let leases = lock.rows(
        "SELECT key, pusher, host, pusher = ? AND holder = ? FROM leases WHERE branch = ? ORDER BY id",
        params![pusher, holder, branch],
        |row| {
            let (key, pusher, host, own) = row.try_into()?;
            Ok(Lease { key, pusher, host, own })
        },
    )?;
    Ok(LeaseTable {
        seconds: LEASE_SECONDS,
        leases,
    })
}

/// How many attempts are kept. The oldest go first.
const MAX_ATTEMPTS: u32 = 10_000;

/// Stores `attempt`, in place of what the `runner` of `pusher` has said of it before.
pub(crate) fn store_attempt(
    lock: &LedgerLock<'_>,
    pusher: &str,
    runner: &LeaseRequest,
    attempt: &AttemptRecord,
) -> Result {
    let record = serde_json::json!(attempt).to_string();
    lock.execute(
        "INSERT INTO attempts (branch, pusher, holder, name, record) VALUES (?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET record = excluded.record",
        params![runner.branch, pusher, runner.holder, attempt.name, record],
    )?;
    lock.execute(
        "DELETE FROM attempts WHERE id <= (SELECT max(id) FROM attempts) - ?",
        [MAX_ATTEMPTS],
    )
}

/// The attempts that runners have reported on `branch`, in the order in which they were first told.
pub fn read_attempts(ledger: &Ledger, branch: &str) -> Result<Vec<AttemptRecord>> {
    let query = "SELECT record FROM attempts WHERE branch = ? ORDER BY id";
    Ok(readable(&ledger.column(query, [branch])?))
}

/// For how long after its last request a runner is remembered.
const RUNNER_SECONDS: i64 = 3 * 24 * 60 * 60;

/// How many runners are remembered.
const MAX_RUNNERS: u32 = 100;

/// What the gate last heard from one runner. It cannot see whether that runner is still alive.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunnerNews {
    /// The name by which the gate knows the runner.
    pub pusher: String,
    /// When the gate last heard from it.
    pub heard: Timestamp,
    /// Its last request, which says whether its night has ended.
    #[serde(flatten)]
    pub request: LeaseRequest,
    /// The attempts that it had under way.
    #[serde(default)]
    pub attempts: Vec<AttemptRecord>,
}

impl RunnerNews {
    /// Whether its night has not ended, and yet it has missed the renewal of its leases.
    pub fn is_overdue(&self) -> bool {
        self.request.end.is_none() && now() - self.heard.as_second() > (LEASE_SECONDS / 2).into()
    }
}

/// Remembers `request` as the last word of `pusher`'s runner.
fn note_runner(lock: &LedgerLock<'_>, pusher: &str, request: &LeaseRequest) -> Result {
    let end = request.end.as_deref();
    let news = RunnerNews {
        pusher: pusher.to_owned(),
        heard: Timestamp::now(),
        request: LeaseRequest {
            end: end.map(|end| clip(&mask(end), MAX_END_CHARS).into_owned()),
            first_free: Vec::new(),
            ..request.clone()
        },
        attempts: Vec::new(),
    };
    let name = format!("runner:{}", fingerprint([pusher, &request.holder]));
    notes::set(lock, &name, &serde_json::json!(news).to_string())?;
    lock.execute(
        "DELETE FROM notes WHERE name IN (SELECT name FROM notes WHERE name GLOB 'runner:*'
                                          ORDER BY value ->> 'heard' DESC LIMIT -1 OFFSET ?)",
        [MAX_RUNNERS],
    )
}

/// The runners that have lately worked on `branch`, the last that was heard first.
pub fn read_runners(ledger: &Ledger, branch: &str) -> Result<Vec<RunnerNews>> {
    let query =
        "SELECT value FROM notes WHERE name GLOB 'runner:*' ORDER BY value ->> 'heard' DESC";
    let notes: Vec<String> = ledger.column(query, [])?;
    let read = |json: &String| serde_json::from_str::<RunnerNews>(json).ok();
    let mut runners = Vec::from_iter(notes.iter().filter_map(read).filter(|news| {
        news.request.branch == branch && now() - news.heard.as_second() < RUNNER_SECONDS
    }));
    let query = "SELECT record FROM attempts WHERE pusher = ? AND holder = ?
        AND record ->> 'result' IN ('started', 'finished')
        AND record ->> 'key' IN (SELECT value FROM json_each(?)) ORDER BY id";
    for news in &mut runners {
        let LeaseRequest { holder, keep, .. } = &news.request;
        let records = ledger.column(query, params![news.pusher, holder, json_list(keep)])?;
        news.attempts = readable(&records);
    }
    Ok(runners)
}

/// Those of the stored `records` that can be read. An earlier release stored them unmasked.
fn readable(records: &[String]) -> Vec<AttemptRecord> {
    let read = |json: &String| serde_json::from_str(json).ok();
    let mut attempts: Vec<AttemptRecord> = records.iter().filter_map(read).collect();
    attempts.iter_mut().for_each(AttemptRecord::abridge);
    attempts
}
