//! The working tree in which the runner has an agent work, and the clone in which it verifies.
//!
//! A checkout is a repository of its own, apart from the user's clone. Every git process that
//! changes it is started by a [`GitLauncher`], so that it finishes even if the runner is killed.

mod config_text;
mod fresh_clone;
mod launcher;
mod layout;
mod leftovers;
mod push_guard;
mod queries;
mod settings;
mod work_tree;

pub use self::fresh_clone::FreshClone;
pub use self::launcher::GitLauncher;
pub use self::layout::{CheckoutLayout, write_excludes, write_pre_push_hook};
pub use self::leftovers::{move_refs_aside, move_worktrees_aside};
pub use self::push_guard::{PushGuard, has_agent_at_work};
pub use self::queries::{
    commits_that_change, commits_with_subject, has_identity, merge_base_with_head, refused_by_hook,
    resolved_url, with_trailer,
};
pub use self::settings::inherit_settings;
pub use self::work_tree::{Signing, WorkTree};
