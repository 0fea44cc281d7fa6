//! The exact rules, one to a file. A violation is a value, never an error.

mod evidence;
mod stub_added;
mod tests_weakened;

pub use evidence::{Evidence, assertion_count, only_comments_changed};
pub mod checklist_shrunk;
pub mod ticks;
