//! The ledger: one SQLite file with the audit trail, the strikes, the judge's cache and what
//! runners have told the gate.
//!
//! Each table has a module of functions. Those that read take the [`Ledger`], and those that write
//! take its lock.

pub(crate) mod answers;
pub(crate) mod attempts;
mod connection;
pub(crate) mod entry_index;
mod file;
pub(crate) mod leases;
pub(crate) mod log;
pub(crate) mod notes;
pub(crate) mod pending_landings;
pub(crate) mod proof_index;
pub(crate) mod reasons;
pub(crate) mod rejections;
pub(crate) mod strikes;
pub(crate) mod unjudged;
pub(crate) mod verify_runs;

pub use self::attempts::{read_attempts, read_attempts_under_way};
pub use self::connection::Ledger;
pub(crate) use self::connection::{Durability, LedgerLock};
pub use self::log::{LogEntry, LogEvent, LogFilter, PushCounts, count_pushes, read_log};
