//! How the results of operations are shown in a terminal.

mod calibration;
pub mod eval;
pub mod hosted;
pub mod night;
pub mod queue;
pub mod run;
pub mod setup;
pub mod status;
pub mod story;
