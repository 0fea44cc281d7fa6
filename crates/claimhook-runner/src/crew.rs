//! What the jobs of one night share.
//!
//! A job that needs several of these locks takes them in the order of the fields.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use claimhook_core::error::Error;

use crate::leases::LeaseKeeper;
use crate::requeue_reasons::RequeueReasons;
use crate::schedule::Scheduler;
use crate::state::RunState;
use crate::verify::VerifiedCommits;

/// The state of a night that is not one job's own.
pub(crate) struct Crew<'a> {
    /// Held by the job whose turn it is to land.
    pub landing: Mutex<()>,
    /// Held from a job's fetch until it has its next step, so that none goes by an older branch
    /// than the last one did.
    pub planning: Mutex<()>,
    /// The night's leases at the gate.
    pub leases: LeaseKeeper<'a>,
    /// Picks the steps.
    pub scheduler: Mutex<Scheduler>,
    /// The strikes and the unpushed work, which outlive the night.
    pub state: &'a Mutex<RunState>,
    /// The commits that are known to pass.
    pub verified: VerifiedCommits,
    /// Why items were requeued.
    pub requeues: Mutex<RequeueReasons>,
    /// A fault that kept some items from being tried, and that the night ends with.
    pub lasting_fault: Mutex<Option<Error>>,
    /// How many agents are running just now.
    pub agents_at_work: AtomicUsize,
    /// Whether the user has been told that the agent gives no cost.
    pub has_warned_of_cost: AtomicBool,
    /// The name by which the gate knows the runner.
    pub pusher: String,
}
