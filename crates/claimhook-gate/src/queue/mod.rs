//! The review queue: annotated tags under `refs/needs-review`, which plain git can read.
//!
//! The refs are the truth about the queue, and the ledger only indexes them. Reading works in a
//! clone that has fetched them, too.

mod entry;
pub(crate) mod store;

pub use self::entry::{CLOSED, OPEN, QueueEntry, entries, find, subject};
pub(crate) use self::entry::{
    entry_name, first_open, is_open, read_closed_entry, read_entry, read_open_entry,
};
