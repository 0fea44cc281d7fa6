//! The exact rules, one to a file. A violation is a value, never an error.

pub mod claim_present;
mod evidence;
pub mod file_set;
pub mod guarded_paths;
pub mod size;
mod stub_added;
mod tests_weakened;

pub use evidence::{Evidence, assertion_count, only_comments_changed};
pub mod checklist_shrunk;
pub mod ticks;
