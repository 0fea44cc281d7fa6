//! What a requeue is asked to do.

use claimhook_core::bookkeeping::SkipCause;
use claimhook_gate::Operator;

/// What [`requeue()`](crate::requeue()) is asked to do. The default is a dry run over everything.
#[derive(Debug, Clone, Default)]
pub struct RequeueRequest {
    /// The branch to change; `None` for the server's default branch or the clone's upstream.
    pub branch: Option<String>,
    /// What to bring back.
    pub filter: RequeueFilter,
    /// Whether to do it, or only to tell what would be done.
    pub mode: RequeueMode,
    /// On the server, in whose name; `None` for whoever opened the gate.
    pub operator: Option<Operator>,
}

/// Which skipped items and dead letters a requeue brings back.
#[derive(Debug, Clone, Default)]
pub enum RequeueFilter {
    /// All of them.
    #[default]
    All,
    /// Those named: an item by its text, label or line, or a dead letter by its task or commit.
    Named(Vec<String>),
    /// Those skipped for one of these causes. Case is ignored, and `_` is the same as `-`.
    Causes(Vec<SkipCause>),
}

/// Whether a requeue changes anything.
#[derive(Debug, Clone, Default)]
pub enum RequeueMode {
    /// Only tell what would be brought back.
    #[default]
    DryRun,
    /// Bring it back.
    Apply {
        /// What has changed, so that another try is worth it. It becomes the commit's subject.
        reason: String,
    },
}
