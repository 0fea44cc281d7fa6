//! The examiner's objections that stand. Each is kept until work on its item lands, or an operator
//! requeues the item.

use claimhook_core::error::{Error, Result};
use claimhook_core::objection::Objection;
use claimhook_core::strikes::ITEM_PREFIX;
use rusqlite::params;

use super::connection::{Ledger, LedgerLock, json_list};

/// An objection as the ledger keeps it.
pub(crate) struct KeptObjection {
    /// The digest of the work to which it was raised.
    pub work: String,
    /// The name of the first push that was rejected for it, which is blank if that push had none.
    pub told: Option<String>,
    pub objection: Objection,
}

/// Keeps `objection`, which was raised to the work with the digest `work`.
pub fn add(lock: &LedgerLock<'_>, work: &str, objection: &Objection) -> Result {
    let (item, json) = (key_of(objection), serde_json::json!(objection).to_string());
    lock.execute(
        "INSERT INTO objections (item, work, objection) VALUES (?, ?, ?)",
        [&item, work, &json],
    )
}

/// The objections to the items among a task's `keys`, oldest first.
pub fn of_task(ledger: &Ledger, keys: &[String]) -> Result<Vec<KeptObjection>> {
    let sql = "SELECT work, told, objection FROM objections WHERE item IN (SELECT value FROM json_each(?)) ORDER BY id";
    let read = |(work, told, json): (String, Option<String>, String)| {
        let objection = serde_json::from_str(&json).map_err(Error::cannot("read an objection"))?;
        Ok(KeptObjection {
            work,
            told,
            objection,
        })
    };
    ledger
        .rows(sql, [json_list(keys)], |row| row.try_into())?
        .into_iter()
        .map(read)
        .collect()
}

/// Notes that the push named `push_id` was rejected for `objection`. Returns whether it is the first
/// that was, however often it is sent.
pub fn tell(lock: &LedgerLock<'_>, objection: &Objection, push_id: Option<&str>) -> Result<bool> {
    let mut kept = of_task(lock, &[key_of(objection)])?.into_iter();
    let Some(kept) = kept.find(|it| it.objection.files == objection.files) else {
        return Ok(true);
    };
    let sql = "UPDATE objections SET told = ? WHERE work = ? AND told IS NULL";
    lock.execute(sql, params![push_id.unwrap_or_default(), kept.work])?;
    Ok(kept.told.is_none() || kept.told.as_deref() == push_id)
}

/// Drops the objections to the items among `keys`.
pub fn clear(lock: &LedgerLock<'_>, keys: &[String]) -> Result {
    lock.execute(
        "DELETE FROM objections WHERE item IN (SELECT value FROM json_each(?))",
        [json_list(keys)],
    )
}

/// Whether no objection stands.
pub fn is_empty(ledger: &Ledger) -> Result<bool> {
    Ok(!ledger.exists("SELECT 1 FROM objections LIMIT 1", [])?)
}

/// The key among a task's under which `objection` is kept.
pub fn key_of(objection: &Objection) -> String {
    format!("{ITEM_PREFIX}{}", objection.item)
}
