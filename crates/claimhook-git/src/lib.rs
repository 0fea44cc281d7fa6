//! Every call that claimhook makes to git or gix. gix reads objects; git writes objects and refs.
//!
//! Start at [`Repo`], which reads and writes one repository's objects and refs. The public modules
//! hold what only some commands need: configuration, remotes, working trees and set-up.

#![deny(missing_docs)]

pub mod browse;
pub mod checkout;
mod command;
pub mod commit_copy;
mod commits;
pub mod config;
mod diff;
mod error;
mod export;
pub mod fast_forward;
mod files;
mod history;
mod id;
mod journal;
mod keep;
mod last_merge;
mod layout;
mod merge;
pub mod merge_driver;
mod new_objects;
mod object_dir;
mod objects;
mod reachability;
mod ref_state;
mod refs;
pub mod remote;
mod repo;
mod same_work;
pub mod setup;
mod short_walk;
mod small_objects;
mod snapshot;
mod tags;
mod trees;
mod union_merge;
mod unmapped;

pub use self::command::Git;
pub use self::commits::{Commit, CommitDetails};
pub use self::diff::Diff;
pub use self::error::{Error, Result};
pub use self::export::{CleanCheckout, ExportEntry, ExportKind, TreeExport};
pub use self::files::write_atomically;
pub use self::id::{Id, parse_id, short};
pub use self::journal::Journal;
pub use self::keep::KEEP_MARK;
pub use self::last_merge::Merge;
pub use self::merge::MergeRules;
pub use self::ref_state::ref_state;
pub use self::refs::{AnnotatedTag, Ref, RefEdit, branch_name, is_valid_ref_name};
pub use self::repo::Repo;
pub use self::same_work::TreeChange;

/// The former name of [`CommitDetails`].
#[deprecated(note = "renamed to `CommitDetails`")]
pub type Described = CommitDetails;

/// The former name of [`AnnotatedTag`].
#[deprecated(note = "renamed to `AnnotatedTag`")]
pub type Tagged = AnnotatedTag;
