//! Every call that claimhook makes to git or gix. gix reads objects and makes temporary ones. Git
//! writes all that stays.
//!
//! Start at [`Repo`], which reads and writes one repository's objects and refs. The public modules
//! hold what only some commands need: configuration, remotes, LFS, working trees and set-up.

#![deny(missing_docs)]

pub mod browse;
mod command;
pub mod config;
pub mod copy;
mod error;
mod export;
mod history;
mod id;
pub mod lfs;
mod new_objects;
mod objects;
mod refs;
pub mod remote;
mod repo;
pub mod setup;
mod trees;
pub mod work_tree;

pub use self::command::Git;
pub use self::error::{Error, Result};
pub use self::export::{ExportEntry, ExportKind, TreeExport};
pub use self::history::commits::{Commit, CommitDetails};
pub use self::id::{Id, parse_id, short};
pub use self::new_objects::KEEP_MARK;
pub use self::refs::{
    AnnotatedTag, Journal, Ref, RefEdit, branch_name, is_valid_ref_name, ref_state,
};
pub use self::repo::{Merge, Repo};
pub use self::setup::{read_at_most, write_atomically};
pub use self::trees::diff::Diff;
pub use self::trees::merge::MergeRules;
pub use self::trees::same_work::TreeChange;
