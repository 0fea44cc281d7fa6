//! The ledger: one SQLite file with the audit trail, the strikes, the judge's cache and what
//! runners have told the gate.
//!
//! Each table has a module of functions. Those that read take the [`Ledger`], and those that write
//! take its lock.

pub(crate) mod agents_items;
pub(crate) mod caches;
mod connection;
pub(crate) mod entry_index;
pub(crate) mod log;
pub(crate) mod notes;
pub(crate) mod objections;
pub(crate) mod pending_landings;
pub(crate) mod proof_index;
pub(crate) mod rejections;
pub(crate) mod runners;
pub(crate) mod strikes;
pub(crate) mod unjudged;

pub use self::connection::Ledger;
pub(crate) use self::connection::{Durability, LedgerLock};
pub use self::log::{LogEntry, LogEvent, LogFilter, PushCounts, count_pushes, read_log};
pub use self::runners::{RunnerNews, read_attempts, read_runners};
