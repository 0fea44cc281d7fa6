//! Progress that does not flatter, read from the accepted branch and the queue.

mod accepted;
mod board;
mod causes;
mod change;
mod history;
mod listing;
mod metrics;
mod report;
mod screen;
mod selection;
mod status;
mod versions;

pub use self::accepted::Accepted;
pub use self::board::Board;
pub use self::history::{REQUEUE_PREFIX, requeue_reason};
pub use self::listing::Listing;
pub use self::report::Report;
pub use self::selection::{Selection, Wanted};
pub use self::status::Status;
