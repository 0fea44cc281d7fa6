//! The Markdown task list: reading it, counting its progress, and comparing and merging its
//! versions.
//!
//! The hook, the runner and the reports all read it through [`Checklist::parse`]. Setting an item's
//! state changes one byte of the file and nothing else.

mod edit;
mod encoding;
mod extract;
pub mod forecast;
mod item;
mod list;
mod merge;
mod merge_audit;
mod open_words;
mod open_work;
mod order;
mod outline;
mod pairing;
#[cfg(test)]
mod tests;
mod uncounted;

pub use self::edit::{ChecklistEdit, only_skips_or_requeues};
pub(crate) use self::encoding::Bom;
pub use self::encoding::ChecklistSize;
pub use self::item::{Annotations, GroupId, Item, ItemState, with_comments_masked};
pub use self::list::{Checklist, Progress};
pub use self::merge::{Merged, merge};
pub use self::merge_audit::{MergeFault, MergeFaultKind, audit_merge, faults_between};
pub use self::order::WorkOrder;
pub use self::outline::without_comments;
pub use self::pairing::ItemOrigin;
pub use self::uncounted::{LeftOut, LeftOutReason};
