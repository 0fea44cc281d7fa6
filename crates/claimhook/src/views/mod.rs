//! How the results of operations are shown in a terminal.

pub mod eval;
pub mod hosted;
pub mod live_line;
pub mod night;
pub mod queue;
pub mod setup;
pub mod status;
pub mod story;
