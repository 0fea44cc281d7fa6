//! Hands a checklist to a coding agent, item by item, and counts only what the gate accepts.
//!
//! [`run()`] is the main operation. It prints nothing, and tells a [`RunObserver`] what happens.
//! From another process, [`watch()`] follows a run and [`stop()`] ends it.
//!
//! To read the code, start with `night`. Each of its jobs is a thread with one loop. A turn fetches
//! the accepted branch (`branch`), compares it with the saved `state` (`reconcile`), gets one of the
//! steps that `schedule` offers and its lease (`leases`), and takes it:
//!
//! - an `attempt`, in which the agent works in the job's `checkout` and its files become a commit;
//! - a `delivery`, which makes that commit a `candidate`, and takes it through `verify` and to the
//!   gate (`submit`);
//! - a commit that only ticks or skips an item (`marker`).
//!
//! Attempts run side by side, and the other two take turns. The saved state alone says which step is
//! next, so a restart is just another turn. Every command that the user names runs under
//! `supervision`, but for the one that takes notifications.

#![deny(missing_docs)]

mod agent;
mod agent_output;
mod attempt;
mod backoff;
mod branch;
mod candidate;
mod checkout;
mod context;
mod crew;
mod delivery;
mod events;
mod feed;
mod gate_client;
mod health;
mod installed_packages;
mod job_observer;
mod leases;
mod left_out_files;
mod limits;
mod locking;
mod marker;
mod messages;
mod night;
mod notify;
mod preflight;
mod reconcile;
mod recorder;
mod requeue_reasons;
mod run;
mod run_dir;
mod schedule;
mod settings;
mod state;
mod stop;
mod strike;
mod submit;
mod supervision;
mod tracker;
mod verified_trailer;
mod verify;
mod verify_option;
mod watch;
mod work_unit;

pub use claimhook_report::night::recent_feed;

pub use self::agent::{AgentCommand, AgentPreset};
pub use self::events::{Activity, RunEvent, RunObserver};
pub use self::health::HealthCheck;
pub use self::run::{RunEnd, RunOutcome, run};
pub use self::settings::{MAX_JOBS, ProcessInfo, RunSettings, read_instructions};
pub use self::stop::stop;
pub use self::supervision::{SUPERVISE_SUBCOMMAND, SupervisorStreams, supervise};
pub use self::watch::watch;
