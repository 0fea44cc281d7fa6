//! How far a checklist has got, and how to try its skipped items again.
//!
//! There are four operations. Each works in the server's repository and in a clone, and reads the
//! branch that the gate has accepted and the review queue, never a working tree.
//!
//! - [`status()`] counts the items and says what to do next. [`prometheus_metrics`] writes the same
//!   figures for a monitoring system.
//! - [`report()`] adds the history behind those figures. [`html_page`] writes it as a web page.
//! - [`show()`] tells one item's story.
//! - [`requeue()`] brings skipped items and dead letters back to pending. It is the only one that
//!   changes the branch.
//!
//! [`pull_request_text`] describes what `publish` has sent to a host.

#![deny(missing_docs)]

mod accepted_branch;
mod branch_state;
mod cause_search;
mod costs;
mod entry_index;
mod history;
mod item_names;
pub mod night;
mod proof;
mod pull_request;
mod report;
mod requeue;
mod serialize;
mod skip_causes;
mod status;
mod story;
mod versions;

pub use self::branch_state::ProgressBucket;
pub use self::costs::{Costs, ItemCost};
pub use self::proof::ProofCounts;
pub use self::pull_request::pull_request_text;
pub use self::report::figures::ProgressReport;
pub use self::report::page::html_page;
pub use self::report::{ReportRequest, report};
pub use self::requeue::outcome::{RequeueOutcome, RequeuedDeadLetter, RequeuedItem};
pub use self::requeue::request::{RequeueFilter, RequeueMode, RequeueRequest};
pub use self::requeue::{requeue, requeue_as};
pub use self::status::figures::{OldestEntry, SkipGroup, Status};
pub use self::status::listing::{ItemListing, ListedItem};
pub use self::status::metrics::prometheus_metrics;
pub use self::status::recent::RecentActivity;
pub use self::status::waiting::WaitingItem;
pub use self::status::warnings::{StatusWarning, StatusWarningKind};
pub use self::status::{StatusRequest, status, status_of_commit};
pub use self::story::{
    DeclinedPush, DiffSource, ItemDiff, ItemStory, MarkerChange, StoryRequest, show,
};
