//! What the runner leaves in a clone for others to read: how its night stands, and its attempts.
//!
//! The formats live here, below the runner that writes them, since `status`, `show` and `watch`
//! read them from other processes.

mod feed;
mod files;
mod summary;

pub use self::feed::{FeedLine, recent_feed, watch};
pub use self::files::{AttemptJournal, NightFiles};
pub use self::summary::{JobStatus, NightState, NightSummary, is_stop_requested, stop};
