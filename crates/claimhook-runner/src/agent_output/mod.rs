//! Reads what an agent prints: what it spent, what it said last, and the errors that are its own.
//!
//! An agent is known by the shape of its lines, and not by its preset, so a script that wraps one
//! is understood too. What a tool printed is inside an event, and is never taken for an error.

mod events;
mod plain_usage;
mod reader;
mod report;
mod signs;

pub(crate) use self::reader::AgentOutputReader;
pub(crate) use self::report::{AgentFault, AgentReport};
pub(crate) use self::signs::FaultKind;
