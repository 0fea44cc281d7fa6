//! The work that operators rejected, by which it is known when it comes again.
//!
//! It outlasts the closed entries, and is learned again from those that are left.

use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::strikes::{BRANCH_PREFIX, DIFF_PREFIX};
use claimhook_git::Id;

use super::connection::{Ledger, LedgerLock, json_list};

/// One rejection by an operator.
pub(crate) struct Rejection {
    /// The name of the closed entry.
    pub entry: String,
    pub reason: String,
}

/// Remembers the closed `entry` by its commit, and by the commit, the diff and the names of its task.
///
/// The other claims that it carried are not what the operator was asked about. Nor is content that
/// was withheld, which the operator never saw.
pub fn add(lock: &LedgerLock<'_>, entry: &str, decision: &Decision) -> Result {
    if decision.withheld {
        return Ok(());
    }
    let reason = decision.closed.as_ref().and_then(|it| it.reason.as_deref());
    let mut keys = vec![decision.new.to_string()];
    for claim in decision.claims.iter().filter(|it| it.task == decision.task) {
        keys.push(claim.end.to_string());
        let diff_keys = claim.keys.iter().filter(|key| key.starts_with(DIFF_PREFIX));
        keys.extend(diff_keys.chain(task_names(&claim.keys)).cloned());
    }
    for key in keys {
        lock.execute(
            "INSERT OR REPLACE INTO rejected VALUES (?, ?, ?)",
            [&key, entry, reason.unwrap_or_default()],
        )?;
    }
    Ok(())
}

/// The rejection of `commit`, if it was rejected.
pub(crate) fn of_commit(ledger: &Ledger, commit: Id) -> Result<Option<Rejection>> {
    find(ledger, &commit.to_string())
}

/// The rejection of a change with the same diff as the task with `keys`, if there was one.
pub(crate) fn of_same_diff(ledger: &Ledger, keys: &[String]) -> Result<Option<Rejection>> {
    match keys.iter().rfind(|key| key.starts_with(DIFF_PREFIX)) {
        Some(key) => find(ledger, key),
        None => Ok(None),
    }
}

/// The last rejection of work on the task with `keys`, if there was one.
pub(crate) fn of_same_task(ledger: &Ledger, keys: &[String]) -> Result<Option<Rejection>> {
    task_names(keys)
        .find_map(|key| find(ledger, key).transpose())
        .transpose()
}

/// Of a task's `keys`, those for its id and for the first item that it ticks.
fn task_names(keys: &[String]) -> impl Iterator<Item = &String> {
    keys.iter()
        .filter(|key| !key.starts_with(DIFF_PREFIX) && !key.starts_with(BRANCH_PREFIX))
        .take(2)
}

fn find(ledger: &Ledger, key: &str) -> Result<Option<Rejection>> {
    let sql = "SELECT entry, reason FROM rejected WHERE key = ?";
    let found = ledger.rows(sql, [key], |row| row.try_into())?.pop();
    Ok(found.map(|(entry, reason)| Rejection { entry, reason }))
}

/// Why an operator rejected the last attempt at the task with `keys`. Its next attempt is told.
pub fn reason(ledger: &Ledger, keys: &[String]) -> Result<Option<String>> {
    for key in keys {
        if let Some(reason) = ledger.value("SELECT reason FROM reasons WHERE key = ?", [key])? {
            return Ok(Some(reason));
        }
    }
    Ok(None)
}

/// Stores `reason` under each of `keys`.
pub(crate) fn set_reason(lock: &LedgerLock<'_>, keys: &[String], reason: &str) -> Result {
    lock.execute(
        "INSERT OR REPLACE INTO reasons SELECT value, ? FROM json_each(?)",
        [reason, &json_list(keys)],
    )
}

/// Forgets the reasons under `keys`.
pub(crate) fn clear_reasons(lock: &LedgerLock<'_>, keys: &[String]) -> Result {
    lock.execute(
        "DELETE FROM reasons WHERE key IN (SELECT value FROM json_each(?))",
        [json_list(keys)],
    )
}
