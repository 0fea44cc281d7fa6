//! One function for each page. It calls an operation, and hands the result to a template.

mod action;
mod entry;
mod progress;
mod queue;

pub use self::action::action;
pub use self::entry::entry;
pub use self::progress::{item, night, progress};
pub use self::queue::queue;
