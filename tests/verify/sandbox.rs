//! The sandbox crate's API, with real processes, real bubblewrap and real reports. These tests are
//! here since they need the binary, which is the supervisor.

#![allow(
    clippy::disallowed_methods,
    reason = "a test is a program, and has an environment"
)]

mod cache;
mod comparison;
mod confinement;
mod limits;
mod reports;
mod slots;
mod spare_copies;
mod supervision;
mod support;
