//! What runners have reported of their attempts, so that the server can tell each item's story.

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::error::Result;
use claimhook_core::lease::LeaseRequest;
use rusqlite::params;

use super::connection::{Ledger, LedgerLock, now};
use super::leases::LEASE_SECONDS;

/// How many attempts are kept. The oldest go first.
const MAX_ATTEMPTS: u32 = 10_000;

/// Stores `attempt`, in place of what the `runner` of `pusher` has said of it before.
pub(crate) fn store(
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

/// The attempts on `branch` that have not ended, and whose runner still has a lease.
pub fn read_attempts_under_way(ledger: &Ledger, branch: &str) -> Result<Vec<AttemptRecord>> {
    let query = "SELECT record FROM attempts AS attempt
        WHERE branch = ?1 AND record ->> 'result' IN ('started', 'finished')
          AND EXISTS (SELECT 1 FROM leases WHERE branch = ?1 AND pusher = attempt.pusher
                      AND holder = attempt.holder AND key = attempt.record ->> 'key' AND abs(renewed - ?2) <= ?3)
        ORDER BY id";
    Ok(readable(
        &ledger.column(query, params![branch, now(), LEASE_SECONDS])?,
    ))
}

/// Those of the stored `records` that can be read. An earlier release stored them unmasked.
fn readable(records: &[String]) -> Vec<AttemptRecord> {
    let read = |json: &String| serde_json::from_str(json).ok();
    let mut attempts: Vec<AttemptRecord> = records.iter().filter_map(read).collect();
    attempts.iter_mut().for_each(AttemptRecord::abridge);
    attempts
}
