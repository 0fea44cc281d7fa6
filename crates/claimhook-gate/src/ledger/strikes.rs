//! Strikes, by pusher and task. A task is known by its keys (see `claimhook_core::strikes`).

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use claimhook_core::error::Result;
use claimhook_core::strikes::{BRANCH_PREFIX, is_item_key};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::connection::{Ledger, LedgerLock, json_list};

/// The start of the key that marks a strike as one against several items together, such as a group.
///
/// A strike with several items and no such key is from an earlier version, which also stored every
/// item of a claim that ticked too many. It is not found by its items, or it would join them all
/// into one task.
const SEVERAL_ITEMS_PREFIX: &str = "several-items:";

/// Selects the strikes of pusher `?2`, or of anyone if that is null, that have a key of the list `?1`.
const WITH_ANY_KEY: &str = "SELECT number, strikes.key, dead_letter FROM json_each(?1) AS wanted
    CROSS JOIN strikes ON strikes.key = wanted.value AND (?2 IS NULL OR pusher = ?2)";

/// Names one strike. No two strikes ever have the same one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct StrikeId(i64);

/// What stands against one task.
#[derive(Debug, Default)]
pub(crate) struct TaskStrikes {
    pub strikes: Vec<StrikeId>,
    /// The names of the entries that its last strikes made.
    pub dead_letters: Vec<String>,
    /// Dead letters of an earlier version that ticked this task's item among others. Only the entry
    /// itself tells whether it was within the limit, and so holds the item up.
    pub possible_dead_letters: Vec<String>,
}

/// One key of a task that a dead letter holds up.
pub(crate) struct HeldTask {
    pub dead_letter: String,
    pub pusher: String,
    pub key: String,
}

/// The strikes of the task with `keys`, for `pusher` or for all pushers: those that share a key
/// with it, or with each other. Each strike and each key is read once.
pub(crate) fn of_task(
    ledger: &Ledger,
    pusher: Option<&str>,
    keys: &[String],
) -> Result<TaskStrikes> {
    let mut task = TaskStrikes::default();
    let mut known_keys: HashSet<String> = keys.iter().cloned().collect();
    let mut new_keys = keys.to_vec();
    let mut loaded = HashMap::<i64, StrikeKeys>::new();
    while !new_keys.is_empty() {
        let wanted = json_list(&std::mem::take(&mut new_keys));
        let rows: Vec<(i64, String, Option<String>)> =
            ledger.rows(WITH_ANY_KEY, params![wanted, pusher], |row| row.try_into())?;
        for (number, key, dead_letter) in rows {
            let strike = match loaded.entry(number) {
                Entry::Occupied(found) => found.into_mut(),
                Entry::Vacant(absent) => absent.insert(StrikeKeys::load(ledger, number)?),
            };
            if is_item_key(&key) && !strike.is_found_by_items {
                task.possible_dead_letters.extend(dead_letter);
            } else if let Some(keys) = strike.unfollowed.take() {
                task.strikes.push(StrikeId(number));
                task.dead_letters.extend(dead_letter);
                new_keys.extend(
                    keys.into_iter()
                        .filter(|key| known_keys.insert(key.clone())),
                );
            }
        }
    }
    task.possible_dead_letters.sort_unstable();
    task.possible_dead_letters.dedup();
    Ok(task)
}

/// The keys that link one strike to others.
struct StrikeKeys {
    is_found_by_items: bool,
    /// The keys, until the search has gone on from them.
    unfollowed: Option<Vec<String>>,
}

impl StrikeKeys {
    fn load(ledger: &Ledger, number: i64) -> Result<Self> {
        let mut keys: Vec<String> =
            ledger.column("SELECT key FROM strikes WHERE number = ?", [number])?;
        let is_found_by_items = !has_several_items(&keys)
            || keys.iter().any(|key| key.starts_with(SEVERAL_ITEMS_PREFIX));
        keys.retain(|key| is_found_by_items || !is_item_key(key));
        Ok(Self {
            is_found_by_items,
            unfollowed: Some(keys),
        })
    }
}

fn has_several_items(keys: &[String]) -> bool {
    keys.iter().filter(|key| is_item_key(key)).count() > 1
}

/// The strikes that `pusher` took with no readable claim, which count against a branch.
pub(crate) fn without_claim(ledger: &Ledger, pusher: &str) -> Result<Vec<StrikeId>> {
    let sql =
        "SELECT number FROM strikes WHERE key > ?1 AND key < ?1 || char(1114111) AND pusher = ?2";
    ledger.rows(sql, [BRANCH_PREFIX, pusher], |row| row.get(0).map(StrikeId))
}

/// Whether nobody has a strike.
pub fn is_empty(ledger: &Ledger) -> Result<bool> {
    Ok(!ledger.exists("SELECT 1 FROM strikes LIMIT 1", [])?)
}

/// Adds one strike against the task with `keys`. A last strike names its `dead_letter`.
pub fn add(
    lock: &LedgerLock<'_>,
    pusher: &str,
    keys: &[String],
    dead_letter: Option<&str>,
) -> Result {
    // A pending landing holds strike numbers, so a cleared number must never be used again.
    let last: Option<i64> = lock.value("SELECT coalesce(max(number), 0) FROM strikes", [])?;
    let number = jiff::Timestamp::now()
        .as_microsecond()
        .max(last.unwrap_or(0) + 1);
    let mut keys = keys.to_vec();
    if has_several_items(&keys) {
        keys.push(format!("{SEVERAL_ITEMS_PREFIX}{number}"));
    }
    lock.execute(
        "INSERT OR IGNORE INTO strikes SELECT ?, value, ?, ? FROM json_each(?)",
        params![number, pusher, dead_letter, json_list(&keys)],
    )
}

/// Removes `strikes`.
pub fn clear(lock: &LedgerLock<'_>, strikes: &[StrikeId]) -> Result {
    lock.execute(
        "DELETE FROM strikes WHERE number IN (SELECT value FROM json_each(?))",
        [json_list(strikes)],
    )
}

/// Every key of every task that a dead letter holds up.
pub(crate) fn held_tasks(ledger: &Ledger) -> Result<Vec<HeldTask>> {
    let sql = "SELECT dead_letter, pusher, key FROM strikes WHERE dead_letter IS NOT NULL";
    ledger.rows(sql, [], |row| {
        Ok(HeldTask {
            dead_letter: row.get(0)?,
            pusher: row.get(1)?,
            key: row.get(2)?,
        })
    })
}
