//! Tests of the public API, with real processes, real bubblewrap and real reports.

#![allow(
    clippy::disallowed_methods,
    reason = "a test is a program, and has an environment"
)]
#[path = "../../../../tests/bubblewrap.rs"]
mod bubblewrap;
mod cache;
mod comparison;
mod confinement;
mod limits;
mod reports;
mod slots;
mod spare_copies;
mod support;
