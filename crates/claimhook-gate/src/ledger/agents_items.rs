//! The checklist items that an agent wrote. Unlike the owner's, their words allow nothing.

use claimhook_core::error::Result;

use super::connection::{Ledger, LedgerLock, json_list};

/// Whether an agent wrote the item with this `key`.
pub fn contains(ledger: &Ledger, key: &str) -> Result<bool> {
    ledger.exists("SELECT 1 FROM agents_items WHERE key = ?", [key])
}

/// Records that an agent wrote the items with these `keys`.
pub fn add(lock: &LedgerLock<'_>, keys: &[String]) -> Result {
    let sql = "INSERT OR IGNORE INTO agents_items SELECT value FROM json_each(?)";
    lock.execute(sql, [json_list(keys)])
}
