//! The gate's own record of how each done item is known, in a ref that only it and operators write.
//!
//! The record lists ticks, each with its commit and its marks. A done item has the marks of the
//! newest tick of its key whose commit the branch holds. So a tick can be recorded before its branch
//! moves: if the branch never does, or loses the commit later, the tick counts for nothing.
//!
//! - `record` reads and writes the ref.
//! - `steps` divides an update into the steps that can tick or move an item.
//! - `recorder` works out the ticks of each step, and knows a tick again after a rebase.
//! - `old_log` fills the record once from the log of a release that kept none.

pub(crate) mod old_log;
pub(crate) mod record;
pub(crate) mod recorder;
mod steps;

pub use self::record::{PROOF_REF, ProofRecord, RecordedTick};
