//! The keys of the items that the record of proof marks has a tick for.
//!
//! It spares the first tick of an item a reading of the whole record. The record's ref is the truth,
//! so the index counts only while that ref is where the index last saw it.

use claimhook_core::error::Result;
use claimhook_git::Id;

use super::connection::{Ledger, LedgerLock};
use super::notes;

/// Whether the index has every item of the record at `tip`.
pub fn covers(ledger: &Ledger, tip: Id) -> Result<bool> {
    notes::has(ledger, notes::PROOF_TIP, &tip.to_string())
}

/// Whether the index has the item with this `key`.
pub fn contains(ledger: &Ledger, key: &str) -> Result<bool> {
    ledger.exists("SELECT 1 FROM proof_items WHERE key = ?", [key])
}

/// Adds `keys`, with which the index has every item of the record at `tip`.
pub(crate) fn extend_to<'a>(
    lock: &LedgerLock<'_>,
    tip: Id,
    keys: impl Iterator<Item = &'a str>,
) -> Result {
    for key in keys {
        lock.execute("INSERT OR IGNORE INTO proof_items VALUES (?)", [key])?;
    }
    notes::set(lock, notes::PROOF_TIP, &tip.to_string())
}
