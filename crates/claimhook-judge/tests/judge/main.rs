//! The judge against scripted endpoints on loopback.

#![allow(clippy::unwrap_used)]

mod endpoints;
mod large;
mod network;
mod pushes;
mod refusals;
mod scripted;
mod secrets;
mod verdicts;
