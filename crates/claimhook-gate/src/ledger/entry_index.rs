//! An index of the queue's open entries, so that a push need not list their refs.

use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_git::Id;

use super::connection::{Ledger, LedgerLock, json_list};

/// The key under which every entry has exactly one row, beside those of its task.
const ANY_TASK: &str = "";

/// Indexes the entry `name`, in place of what was known of it.
pub fn add(lock: &LedgerLock<'_>, name: &str, decision: &Decision) -> Result {
    remove(lock, name)?;
    let keys = [decision.task_keys(), &[ANY_TASK.to_owned()]].concat();
    let (keys, commit) = (json_list(&keys), decision.new.to_string());
    let sql = "INSERT OR IGNORE INTO parked SELECT ?, value, ?, ? FROM json_each(?)";
    lock.execute(sql, [name, &commit, &decision.pusher, &keys])
}

/// Takes the entry `name` out of the index.
pub fn remove(lock: &LedgerLock<'_>, name: &str) -> Result {
    lock.execute("DELETE FROM parked WHERE name = ?", [name])
}

/// The names of all indexed entries.
pub fn names(ledger: &Ledger) -> Result<Vec<String>> {
    ledger.column("SELECT name FROM parked WHERE key = ?", [ANY_TASK])
}

/// Whether no entry is indexed.
pub fn is_empty(ledger: &Ledger) -> Result<bool> {
    Ok(!ledger.exists("SELECT 1 FROM parked LIMIT 1", [])?)
}

/// The names of the entries for the pushed `commit`; with `key`, only those whose task has it.
pub(crate) fn at_commit(ledger: &Ledger, commit: Id, key: Option<&str>) -> Result<Vec<String>> {
    let params = [&commit.to_string(), key.unwrap_or(ANY_TASK)];
    ledger.column("SELECT name FROM parked WHERE id = ? AND key = ?", params)
}

/// The names of `pusher`'s entries whose task has `key`.
pub(crate) fn of_task(ledger: &Ledger, pusher: &str, key: &str) -> Result<Vec<String>> {
    ledger.column(
        "SELECT name FROM parked WHERE pusher = ? AND key = ?",
        [pusher, key],
    )
}

/// The name and the commit, in hex, of each entry of any pusher whose task has one of `keys`.
pub(crate) fn with_any_key(ledger: &Ledger, keys: &[String]) -> Result<Vec<(String, String)>> {
    let sql = "SELECT DISTINCT name, id FROM parked WHERE key IN (SELECT value FROM json_each(?))";
    ledger.rows(sql, [json_list(keys)], |row| row.try_into())
}

/// How many entries `pusher` has.
pub fn count(ledger: &Ledger, pusher: &str) -> Result<usize> {
    let sql = "SELECT count(*) FROM parked WHERE pusher = ? AND key = ?";
    Ok(ledger.value::<u32>(sql, [pusher, ANY_TASK])?.unwrap_or(0) as usize)
}
