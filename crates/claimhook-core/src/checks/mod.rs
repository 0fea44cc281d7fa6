//! The rules that need no model, one to a file. Each returns findings: a violation is a value,
//! never an error.

mod assertion_summary;
pub mod checklist_merge;
pub mod checklist_shrunk;
pub mod claim_present;
pub mod debris_added;
mod evidence;
pub mod file_set;
mod file_tests;
pub mod guarded_paths;
pub mod harness_changed;
mod located;
mod lost_assertions;
mod multiset;
mod names;
pub mod secret_added;
pub mod size;
mod stub_added;
mod test_modules;
#[cfg(test)]
mod tests;
mod tests_weakened;
pub mod ticks;

pub use evidence::{Evidence, assertion_count, only_comments_changed};
