//! The Markdown task list: reading it, counting its progress, and comparing and merging its
//! versions.
//!
//! The hook, the runner and the reports all read it through [`Checklist::parse`]. Setting an item's
//! state changes one byte of the file and nothing else.

mod annotation_changes;
mod annotations;
mod bounded_diff;
mod edit;
mod elements;
mod encoding;
mod extract;
mod item;
mod list;
mod masking;
mod merge;
mod merge_audit;
mod nesting;
mod old_outline;
mod open_words;
mod open_work;
mod order;
mod origins;
mod outline;
mod pairing;
mod plain_lists;
mod prerequisites;
mod progress;
mod section_text;
mod size;
mod status_tables;
#[cfg(test)]
mod tests;
mod text_merge;
mod uncounted;

pub use self::annotation_changes::AnnotationChange;
pub use self::annotations::{Annotations, GroupId};
pub use self::edit::{ChecklistEdit, only_skips_or_requeues};
pub use self::item::{Item, ItemState};
pub use self::list::Checklist;
pub use self::masking::with_comments_masked;
pub use self::merge::{Merged, merge};
pub use self::merge_audit::{MergeFault, MergeFaultKind, audit_merge, faults_between};
pub use self::order::WorkOrder;
pub use self::origins::ItemOrigin;
pub use self::progress::Progress;
pub use self::size::ChecklistSize;
pub use self::uncounted::{LeftOut, LeftOutReason};

/// The former name of [`ChecklistEdit`].
#[deprecated(note = "renamed to `ChecklistEdit`")]
pub type Edit = ChecklistEdit;

/// The former name of [`ItemState`].
#[deprecated(note = "renamed to `ItemState`")]
pub type State = ItemState;

/// The former name of [`LeftOutReason`].
#[deprecated(note = "renamed to `LeftOutReason`")]
pub type Why = LeftOutReason;
