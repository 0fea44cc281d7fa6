//! Hands a checklist to a coding agent, item by item, and counts only what the gate accepts.
//!
//! [`run()`] is the one operation. It prints nothing, and tells a [`RunObserver`] what happens.
//! Other processes follow or stop a run through [`claimhook_report::night`].
//!
//! To read the code, start at `Job::work_through_items` in `job/mod.rs`. It shows an item's way, and
//! each of its steps is a file beside it.
//!
//! | Module | Holds |
//! |---|---|
//! | `run` | The start and the end of a night, which is one run |
//! | `job` | One thread that takes item after item to the gate |
//! | `night` | What the jobs share: the saved state, the log of events, the leases and the schedule |
//! | `agent` | The agent's command line and prompt, and what its output means |
//! | `checkout` | A job's own repository and working tree |
//! | `gate` | The calls to the gate: probe, fetch and push |
//! | `outage` | Waiting for what is not an item's fault |

#![deny(missing_docs)]

mod agent;
mod checkout;
mod gate;
mod job;
mod night;
mod outage;
mod run;
mod settings;

pub use self::agent::health::HealthCheck;
pub use self::agent::{AgentCommand, AgentPreset};
pub use self::night::log::RunObserver;
pub use self::run::{RunEnd, RunOutcome, run};
pub use self::settings::{MAX_JOBS, ProcessInfo, RunSettings, read_instructions};
