//! Single values that the gate keeps for itself.

use claimhook_core::error::Result;

use super::connection::{Ledger, LedgerLock};

/// The state of the queue's refs when the ledger last agreed with them.
pub(crate) const QUEUE_STATE: &str = "queue_state";

/// The day on which closed entries were last checked for their age.
pub(crate) const EXPIRY_DAY: &str = "expiry_day";

/// Whether the log of a release that kept no proof marks has been read for them.
pub(crate) const OLD_LOG: &str = "old_log";

/// The commit of the record of proof marks up to which the ledger has its items.
pub(crate) const PROOF_TIP: &str = "proof_tip";

/// The policy as it was last read, and its changes.
pub(crate) const POLICY: &str = "policy";

/// The judge that last got a known case for excuses wrong, by its identity.
pub(crate) const UNFIT_JUDGE: &str = "unfit_judge";

/// The value of `note`, if it has one.
pub(crate) fn get(ledger: &Ledger, note: &str) -> Result<Option<String>> {
    ledger.value("SELECT value FROM notes WHERE name = ?", [note])
}

/// Whether `note` has this `value`.
pub fn has(ledger: &Ledger, note: &str, value: &str) -> Result<bool> {
    Ok(get(ledger, note)?.is_some_and(|found| found == value))
}

/// Gives `note` this `value`.
pub fn set(lock: &LedgerLock<'_>, note: &str, value: &str) -> Result {
    lock.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [note, value])
}
