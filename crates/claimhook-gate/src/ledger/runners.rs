//! What runners have told the gate: their leases, and their attempts, by which the server can tell
//! each item's story. Leases run on this machine's clock, so no two runners need agree on the time.

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::error::Result;
use rusqlite::params;

use super::connection::{Ledger, LedgerLock, json_list, now};
use crate::protocol::{Lease, LeaseRequest, LeaseTable};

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
