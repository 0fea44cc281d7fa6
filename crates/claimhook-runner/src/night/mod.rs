//! One run, here called a night: what its jobs share, and the limits that end it.

pub mod blame;
pub mod branch;
pub mod leases;
pub(crate) mod line;
pub mod log;
pub(crate) mod run_dir;
pub(crate) mod schedule;
pub mod state;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use claimhook_client::Upstream;
use claimhook_core::error::{Error, Result};
use claimhook_core::text::counted;
use claimhook_core::usage::dollars;
use claimhook_git::{Id, Repo};
use claimhook_report::night::is_stop_requested;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::branch::Branch;
use self::leases::{Holdings, Leases};
use self::line::{Line, Seats};
use self::log::{EventLog, RunObserver, locked};
use self::run_dir::RunDir;
use self::schedule::{Offer, Schedule};
use self::state::RunState;
use crate::settings::{ProcessInfo, RunSettings};

/// The version of the format of the events that the notify command gets.
const NOTIFY_VERSION: u32 = 1;

/// A night that holds its clone's lock.
///
/// A job that needs several of its turns takes them in the order of the fields.
pub(crate) struct Night<'a> {
    pub settings: &'a RunSettings,
    pub process: &'a ProcessInfo,
    pub dir: RunDir,
    pub log: EventLog<'a>,
    pub leases: Leases<'a>,
    /// Where the user's clone is. An open repository belongs to one thread, so each opens its own.
    pub clone_dir: PathBuf,
    remote: String,
    branch: String,
    /// Held from a job's fetch until it has its next step, so that no job goes by an older branch
    /// than the last one did. No job joins the line or leaves it meanwhile.
    pub planning_turn: Mutex<()>,
    /// Held while tests run. Two runs of one project's tests may want the same port or database.
    pub testing_turn: Mutex<()>,
    shared: Mutex<Shared>,
}

/// All that the jobs both read and change.
#[derive(Default)]
pub(crate) struct Shared {
    /// The strikes and the unpushed work, which outlive the night.
    pub state: RunState,
    /// The items that this night holds back, and why.
    pub schedule: Schedule,
    /// The finished work that waits to land.
    pub line: Line,
    pub seats: Seats,
    /// The commits on which verify and the checks are known to pass.
    pub passing: HashSet<Id>,
    pub has_any_passed: bool,
    /// How many attempts are under way or over, not counting those that met an outage.
    pub attempts: u32,
    pub agents_at_work: usize,
    pub has_warned_of_cost: bool,
    /// Whether a job has ended with an error.
    pub has_failed: bool,
    /// Why a job ended although items were left, as the rest of a sentence that starts "stopped".
    pub stopped_for: Option<String>,
    /// A fault that kept some items from being tried, and that the night ends with.
    pub lasting_fault: Option<Error>,
}

impl<'a> Night<'a> {
    /// Locks `clone` against other runners, and begins the night's log.
    pub fn begin(
        clone: &Upstream,
        settings: &'a RunSettings,
        process: &'a ProcessInfo,
        observer: &'a dyn RunObserver,
    ) -> Result<Self> {
        let (repo, branch) = (&clone.repo, &clone.branch);
        let on_wait = || observer.event(None, "waiting for what the last run left running");
        let dir = RunDir::lock(repo, &process.environment, on_wait)?;
        let log = EventLog::start(&dir, branch, settings.jobs, observer)?;
        Ok(Self {
            leases: Leases::new(&dir, branch, log.clone()),
            clone_dir: repo.work_tree().unwrap_or(repo.git_dir()).to_owned(),
            remote: clone.remote.clone(),
            branch: branch.clone(),
            planning_turn: Mutex::default(),
            testing_turn: Mutex::default(),
            shared: Mutex::default(),
            settings,
            process,
            dir,
            log,
        })
    }

    /// Opens the user's clone for the calling thread.
    pub fn open_clone(&self) -> Result<Upstream> {
        Ok(Upstream {
            repo: Repo::discover(&self.clone_dir)?,
            remote: self.remote.clone(),
            branch: self.branch.clone(),
        })
    }

    /// What the jobs share. No other method of the night works while this is held.
    pub fn shared(&self) -> MutexGuard<'_, Shared> {
        locked(&self.shared)
    }

    /// Applies `change` to the saved state, and writes that to disk.
    pub(crate) fn update_state<T>(&self, change: impl FnOnce(&mut RunState) -> T) -> Result<T> {
        let state = &mut self.shared().state;
        let value = change(state);
        state.save(&self.dir)?;
        Ok(value)
    }

    /// The steps that the job with these `holdings` could take on `branch`, the best first.
    pub(crate) fn offers(&self, branch: &Branch, holdings: &Holdings) -> Vec<Offer> {
        let shared = self.shared();
        (shared.schedule).offers(branch, &shared.state, holdings, self.settings.strikes)
    }

    /// Why no attempt may be planned, if that is so, as the rest of a sentence that starts "stopped".
    pub(crate) fn limit_reached(&self) -> Option<String> {
        let attempts = self.shared().attempts;
        let is_used_up = (self.settings.max_attempts).is_some_and(|limit| attempts >= limit);
        let attempts = counted(attempts as usize, "attempt");
        (self.stops_agents()).or(is_used_up.then(|| format!("after {attempts} (--max-attempts)")))
    }

    /// Why no agent may start, not even for an attempt that is planned.
    pub(crate) fn stops_agents(&self) -> Option<String> {
        self.ends_waiting().or_else(|| self.has_spent_too_much())
    }

    /// The reason to stop, if `--max-cost` is reached.
    pub(crate) fn has_spent_too_much(&self) -> Option<String> {
        let spent = self.log.dollars_spent();
        let too_much = spent.filter(|&cost| self.settings.max_cost.is_some_and(|max| cost >= max));
        too_much.map(|cost| format!("after spending {} (--max-cost)", dollars(cost)))
    }

    /// Why the night should end soon, and so waits out no long outage.
    pub(crate) fn ends_waiting(&self) -> Option<String> {
        if self.shared().has_failed {
            Some("after an error".to_owned())
        } else if is_stop_requested(&self.dir.files, &self.dir.run_id) {
            Some("as `claimhook stop` asked".to_owned())
        } else {
            let is_late = (self.settings.until).is_some_and(|until| Timestamp::now() >= until);
            is_late.then(|| "at the time limit (--until)".to_owned())
        }
    }

    /// Notes that a job ends with items left. The first such `reason` is the night's.
    pub(crate) fn stop_early(&self, reason: String) {
        self.shared().stopped_for.get_or_insert(reason);
    }

    /// Gives `event` to the user's notify command, if there is one.
    pub fn notify(&self, mut event: Value) {
        let Some(script) = &self.settings.notify else {
            return;
        };
        event["version"] = json!(NOTIFY_VERSION);
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        // The user may remove that directory during a run, and the event must still go out.
        if self.process.working_dir.is_dir() {
            command.current_dir(&self.process.working_dir);
        }
        claimhook_gate::notify::send(command, &event, &self.log);
    }
}
