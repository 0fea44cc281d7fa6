//! The leases that a night holds at the gate: one on each job's item, and one for the turn to land.
//!
//! Every call names all that the night wants, so a lost answer or a killed run needs no repair: the
//! next call from this clone puts it right.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use claimhook_client::GateInfo;
use claimhook_core::attempt::AttemptRecord;
use claimhook_core::error::Result;
use claimhook_core::text::clip;
use claimhook_gate::protocol::{
    ATTEMPT_OPTION, LEASE_OPTION, LeaseRequest, LeaseTable, MAX_ATTEMPTS_PER_CALL, MAX_END_CHARS,
};
use serde_json::json;

use super::log::{EventLog, locked};
use super::run_dir::RunDir;
use crate::gate::GateLink;

/// The key of the lease whose holder may put work on the tip, verify it and push it. Without it,
/// every landing would waste the verify of each other runner that is about to land.
const LANDING_KEY: &str = "landing";

/// How many times a lease is renewed within the time that it lasts.
const RENEWALS_PER_LEASE: u32 = 4;

/// The leases of one night, which all its jobs share.
pub(crate) struct Leases<'a> {
    /// Names this clone and its branch, and no key.
    blank_request: LeaseRequest,
    /// Has the attempts that each call reports to the gate.
    log: EventLog<'a>,
    /// Held during each call, so that the gate gets them in order.
    state: Mutex<LeaseState>,
}

#[derive(Default)]
struct LeaseState {
    /// The key that each job has taken, by the job's index.
    items: BTreeMap<usize, String>,
    /// The job that has the turn to land, or waits for it.
    landing: Option<usize>,
    /// The gate's last answer.
    table: LeaseTable,
    answered_at: Option<Instant>,
    /// How many times a job has let go of an item.
    releases: u64,
}

/// Who has what, as one job sees it.
#[derive(Default)]
pub(crate) struct Holdings {
    /// The key that this job has taken.
    pub own: Option<String>,
    /// The keys of the night's other jobs.
    pub of_other_jobs: HashSet<String>,
    /// The keys that other runners had when the gate last answered.
    pub of_other_runners: HashSet<String>,
}

impl<'a> Leases<'a> {
    /// No leases yet, on `branch`, for the clone that has `dir`.
    pub fn new(dir: &RunDir, branch: &str, log: EventLog<'a>) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let blank_request = LeaseRequest {
            holder: dir.files.holder(),
            host: host.to_string_lossy().into_owned(),
            branch: branch.to_owned(),
            ..LeaseRequest::default()
        };
        Self {
            blank_request,
            log,
            state: Mutex::default(),
        }
    }

    /// Who has what, as the job at `index` sees it.
    pub(crate) fn holdings(&self, index: usize) -> Holdings {
        let state = locked(&self.state);
        let others = state.items.iter().filter(|(job, _)| **job != index);
        let keys = state.table.leases.iter().map(|lease| &lease.key);
        Holdings {
            own: state.items.get(&index).cloned(),
            of_other_jobs: others.map(|(_, key)| key.clone()).collect(),
            of_other_runners: (keys.filter(|key| state.table.others_ahead(key) > 0))
                .cloned()
                .collect(),
        }
    }

    /// The runner that holds `key`, as "agent on host".
    pub fn holder_of(&self, key: &str) -> String {
        let state = locked(&self.state);
        let holder = state.table.holder_of(key);
        holder.map_or_else(String::new, |it| format!("{} on {}", it.pusher, it.host))
    }

    /// Whether another runner had a lease when the gate last answered.
    pub(crate) fn has_other_runners(&self) -> bool {
        locked(&self.state)
            .table
            .leases
            .iter()
            .any(|lease| !lease.own)
    }

    /// A number that grows whenever a job lets go of an item.
    pub(crate) fn releases(&self) -> u64 {
        locked(&self.state).releases
    }

    /// Has the job at `index` take the first of `keys` that is free, in place of what it had.
    /// Returns whether it got one.
    pub(crate) fn take_item(&self, gate: GateLink, index: usize, keys: &[String]) -> Result<bool> {
        let mut state = locked(&self.state);
        state.release_item(index);
        self.call(&mut state, gate, keys)?;
        let is_own = |key: &&String| state.table.holder_of(key).is_some_and(|it| it.own);
        let taken = keys.iter().find(is_own);
        state.items.extend(taken.map(|key| (index, key.clone())));
        Ok(taken.is_some())
    }

    /// Puts the job at `index` in the line for landing, and returns how many runners are before it.
    pub(crate) fn ask_to_land(&self, gate: GateLink, index: usize) -> Result<usize> {
        let mut state = locked(&self.state);
        state.landing = Some(index);
        self.call(&mut state, gate, &[])?;
        Ok(state.table.others_ahead(LANDING_KEY))
    }

    /// Ends the turn to land of the job at `index`.
    pub(crate) fn end_landing(&self, gate: GateLink, index: usize) {
        let mut state = locked(&self.state);
        if state.landing.take_if(|job| *job == index).is_some() {
            self.tell_other_runners(&mut state, gate);
        }
    }

    /// Has the job at `index` let go of its item.
    pub(crate) fn release_item(&self, gate: GateLink, index: usize) {
        let mut state = locked(&self.state);
        if state.release_item(index) {
            self.tell_other_runners(&mut state, gate);
        }
    }

    /// Renews the leases, and returns what the gate says of itself.
    pub fn probe(&self, gate: GateLink) -> Result<GateInfo> {
        self.call(&mut locked(&self.state), gate, &[])
    }

    /// Renews the leases if that is due, which also shows that the night is alive. A failure leaves them to the next try.
    pub(crate) fn renew_if_due(&self, gate: GateLink) {
        let mut state = locked(&self.state);
        let interval = Duration::from_secs(state.table.seconds.into()) / RENEWALS_PER_LEASE;
        let is_due = state.answered_at.is_some_and(|at| at.elapsed() >= interval);
        if is_due && self.call(&mut state, gate, &[]).is_err() {
            state.answered_at = Some(Instant::now());
        }
    }

    /// Gives back every lease, and reports the last attempts and why the night has ended, also after
    /// Ctrl-C.
    pub fn close(&self, gate: GateLink, end: &str) {
        let mut is_known_to_gate = locked(&self.state).answered_at.is_some();
        let request = LeaseRequest {
            end: Some(clip(end, MAX_END_CHARS).into_owned()),
            ..self.blank_request.clone()
        };
        loop {
            let attempts = self.log.unreported_attempts(MAX_ATTEMPTS_PER_CALL);
            let is_needed = std::mem::take(&mut is_known_to_gate) || !attempts.is_empty();
            let options = push_options(&request, &attempts);
            if !is_needed || !gate.probe_at_exit(&options) {
                return;
            }
            self.log.note_reported(&attempts);
        }
    }

    /// Tells the gate at once of a lease that was given back, if another runner may wait for it.
    fn tell_other_runners(&self, state: &mut LeaseState, gate: GateLink) {
        if state.table.leases.iter().any(|lease| !lease.own) {
            // The next call says it again, and a lease runs out by itself.
            let _ = self.call(state, gate, &[]);
        }
    }

    fn call(
        &self,
        state: &mut LeaseState,
        gate: GateLink,
        first_free: &[String],
    ) -> Result<GateInfo> {
        let mut request = self.blank_request.clone();
        request.keep = state.items.values().cloned().collect();
        (request.keep).extend(state.landing.map(|_| LANDING_KEY.to_owned()));
        request.first_free = first_free.to_vec();
        let attempts = self.log.unreported_attempts(MAX_ATTEMPTS_PER_CALL);
        let options = push_options(&request, &attempts);
        let mut answer = gate.probe(&options)?;
        self.log.note_reported(&attempts);
        state.table = std::mem::take(&mut answer.leases);
        state.answered_at = Some(Instant::now());
        Ok(answer)
    }
}

impl LeaseState {
    fn release_item(&mut self, index: usize) -> bool {
        let had_one = self.items.remove(&index).is_some();
        self.releases += u64::from(had_one);
        had_one
    }
}

fn push_options(request: &LeaseRequest, attempts: &[AttemptRecord]) -> Vec<String> {
    let mut options = vec![format!("{LEASE_OPTION}{}", json!(request))];
    options.extend((attempts.iter()).map(|attempt| format!("{ATTEMPT_OPTION}{}", json!(attempt))));
    options
}
