//! The decisions of claimhook: what a claim, a policy and a checklist say, and which rules a change
//! breaks. Nothing here touches a file, a clock, a process or a socket.
//!
//! A push is divided into [`ranges`], one for each [`claim`]. Each range's [`change`]s are paired
//! with the claim's entries in [`work`]. The rules in [`checks`] hold them against the [`policy`]
//! and the [`checklist`], and report [`finding`]s. The outcome is a [`decision`].

#![deny(missing_docs)]

pub mod attempt;
pub mod bookkeeping;
pub mod change;
pub mod checklist;
pub mod checks;
pub mod claim;
pub mod decision;
mod diff;
pub mod error;
pub mod finding;
mod harness;
pub mod import;
pub mod objection;
pub mod operation;
pub mod paths;
pub mod policy;
pub mod proof;
pub mod ranges;
pub mod recipes;
pub mod secrets;
pub mod source;
pub mod strikes;
pub mod text;
pub mod usage;
pub mod work;
