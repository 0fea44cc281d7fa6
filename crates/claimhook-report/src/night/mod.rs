//! What the runner leaves in a clone for others to read: how its night stands, and its attempts.
//!
//! The formats live here, below the runner that writes them, since a status shows them.

mod feed;
mod files;
mod journal;
mod summary;

pub use self::feed::{FeedLine, recent_feed};
pub use self::files::NightFiles;
pub use self::journal::AttemptJournal;
pub use self::summary::{JobStatus, NightState, NightSummary};
