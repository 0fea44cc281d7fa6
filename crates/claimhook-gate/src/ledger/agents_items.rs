//! The checklist items that an agent wrote. Unlike the owner's, their words allow nothing.
//!
//! They are known by their text alone, so they stay an agent's under any heading.

use claimhook_core::error::Result;

use super::connection::{Ledger, LedgerLock};

/// Whether an agent wrote the item with this `wording`.
pub fn contains(ledger: &Ledger, wording: &str) -> Result<bool> {
    ledger.exists("SELECT 1 FROM agents_items WHERE wording = ?", [wording])
}

/// Records that an agent wrote the item with this `wording`.
pub fn add(lock: &LedgerLock<'_>, wording: &str) -> Result {
    lock.execute("INSERT OR IGNORE INTO agents_items VALUES (?)", [wording])
}
