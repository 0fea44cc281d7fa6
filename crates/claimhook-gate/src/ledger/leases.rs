//! The runners' leases. They run on this machine's clock, so no two runners need agree on the time.

use claimhook_core::error::Result;
use claimhook_core::lease::{Lease, LeaseRequest, LeaseTable};
use rusqlite::params;

use super::connection::{LedgerLock, json_list, now};

/// How long a lease lasts unless it is renewed.
pub(super) const LEASE_SECONDS: u32 = 60;

/// Gives `pusher`'s runner what it asks for in `request`, and returns the leases on that branch.
pub fn apply(lock: &LedgerLock<'_>, pusher: &str, request: &LeaseRequest) -> Result<LeaseTable> {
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
