//! How far a checklist has got. This crate changes no branch and no queue.
//!
//! Each operation works in the server's repository and in a clone, and reads the branch that the gate
//! has accepted and the review queue, never a working tree.
//!
//! - [`status()`] counts the items and says what to do next. [`prometheus_metrics`] writes the same
//!   figures for a monitoring system.
//! - [`report()`] adds the history behind those figures.
//! - [`show()`] tells one item's story.
//! - A [`RequeueSelector`] finds the skipped items and dead letters that a requeue is to bring back.
//! - [`pull_request_text`] describes what `publish` has sent to a host, and [`request_summary`] a
//!   request that was checked.
//! - [`plan()`] tells what a night would do.

#![deny(missing_docs)]

mod branch;
pub mod night;
mod plan;
mod pull_request;
mod report;
pub mod request_summary;
mod requeue_selection;
mod status;
mod story;

pub use self::branch::item_names::keys_of_named_items;
pub use self::branch::proof::ProofCounts;
pub use self::branch::{ProgressBucket, ledger_at};
pub use self::plan::{Plan, PlannedItem, plan};
pub use self::pull_request::pull_request_text;
pub use self::report::requeues::PastRequeue;
pub use self::report::timeline::TimelinePoint;
pub use self::report::{ProgressReport, report};
pub use self::requeue_selection::{RequeueFilter, RequeueSelector, ShownItems};
pub use self::status::items::{AwaitedItem, ItemCost, ItemListing, ListedItem};
pub use self::status::metrics::prometheus_metrics;
pub use self::status::{Status, StatusRequest, status, status_of_commit};
pub use self::story::{DeclinedPush, DiffSource, ItemName, ItemStory, MarkerChange, show};
