//! How the results of operations are shown in a terminal.

pub(crate) mod eval;
pub(crate) mod hosted;
pub(crate) mod live_line;
pub(crate) mod night;
pub(crate) mod queue;
pub(crate) mod setup;
pub(crate) mod status;
pub(crate) mod story;
