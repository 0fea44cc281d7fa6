//! claimhook: a git pre-receive hook that holds a coding agent's claim against its real diff.
//!
//! This crate is the command line: flags and terminal views. The operations are in the libraries.

mod cli;
mod commands;
mod process;
mod terminal;
mod times;
mod views;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| terminal::report_error(&error))
}
