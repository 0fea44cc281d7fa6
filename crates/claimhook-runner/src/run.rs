//! The operation `run`: locks the clone, runs the night's jobs side by side, and says how that ended.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use claimhook_client::{GateInfo, Upstream};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::secrets::mask;
use claimhook_report::Status;
use claimhook_report::night::{NightState, NightSummary, is_stop_requested};
use claimhook_sandbox::{interrupt, kill_tagged};
use serde_json::json;

use crate::gate::GateLink;
use crate::job::Job;
use crate::night::Night;
use crate::night::line::Phase;
use crate::night::log::RunObserver;
use crate::night::state::RunState;
use crate::outage::Backoff;
use crate::settings::{ProcessInfo, RunSettings};

/// How long a clone's first run waits for the gate, whose name may well be misspelled.
const FIRST_CONTACT_WAIT: Duration = Duration::from_secs(20);

/// How often the night looks whether its leases are due, or it has been asked to stop.
const TICK: Duration = Duration::from_millis(250);

/// How often it writes down that it is alive.
const SIGN_OF_LIFE_INTERVAL: Duration = Duration::from_secs(15);

/// How a run ended, and where that leaves the checklist.
#[derive(Debug)]
pub struct RunOutcome {
    /// Why the run ended.
    pub end: RunEnd,
    /// The status of the accepted branch. It is absent if the run never got as far as a checkout.
    pub status: Option<Status>,
}

/// Why a run ended. In every case, a later run goes on from there.
#[derive(Debug)]
pub enum RunEnd {
    /// Every item is done, or every one that `--item` names.
    AllDone,
    /// Some items are not done, and the run can or may do no more for them.
    Unfinished,
    /// The signal of this number stopped it.
    Interrupted(u8),
    /// This error stopped it.
    Failed(Error),
}

impl RunEnd {
    /// The exit code of a command that ends so. Only [`Self::AllDone`] gives 0.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::AllDone => 0,
            Self::Unfinished => ErrorKind::Declined.exit_code(),
            Self::Interrupted(signal) => 128 + signal,
            Self::Failed(error) => error.kind().exit_code(),
        }
    }
}

/// Hands each pending item on the accepted branch of `clone` to the agent, until none is left.
///
/// It returns an error only if the run cannot begin, as when another runner holds the clone. Any
/// later error is a [`RunEnd::Failed`], which comes with a status. From this call on, the process
/// catches SIGINT and SIGTERM, and either ends the run.
pub fn run(
    clone: Upstream,
    settings: &RunSettings,
    process: &ProcessInfo,
    observer: &dyn RunObserver,
) -> Result<RunOutcome> {
    settings.check()?;
    interrupt::install_handlers()?;
    let night = Night::begin(&clone, settings, process, observer)?;
    let mut status = None;
    let result = resume(&night, &clone).and_then(|gate| {
        let mut first = Job::open(&night, 0, &gate)?;
        let result = run_jobs(&night, &gate, &mut first);
        status = first.status().ok();
        result
    });
    let end = record_end(&night, result);
    let summary = NightSummary::read(&night.dir.files);
    let reason = summary.as_ref().and_then(|it| it.reason.as_deref());
    (night.leases).close(
        GateLink::new(&night.dir, &clone),
        reason.unwrap_or_default(),
    );
    if let Some(status) = &mut status {
        status.run = summary;
    }
    let stop = |reason: &str| json!({"event": "stop", "reason": mask(reason), "status": status});
    night.notify(match &end {
        RunEnd::Interrupted(_) => stop("interrupted"),
        RunEnd::Failed(error) => stop(&error.to_string()),
        end => json!({"event": "finish", "done": matches!(end, RunEnd::AllDone), "status": status}),
    });
    Ok(RunOutcome { end, status })
}

/// Reads the saved state, ends what the last run left running, and asks the gate for its rules.
fn resume(night: &Night, clone: &Upstream) -> Result<GateInfo> {
    let mut saved = RunState::read(&night.dir)?;
    if let Some(last_run) = saved.run_id.replace(night.dir.run_id.clone()) {
        kill_tagged(&last_run);
    }
    let mut wait = night.settings.max_wait;
    if saved.job(0).checkout.is_none() {
        wait = wait.min(FIRST_CONTACT_WAIT);
    }
    let backoff = Backoff::new(night, night.log.clone(), wait);
    let gate = backoff.retry(|| GateLink::new(&night.dir, clone).probe(&[]))?;
    saved.follow_branch(clone.tracking_ref());
    night.update_state(|state| *state = saved)?;
    Ok(gate)
}

/// Runs the `first` job in this thread, and beside it the others, their twins and the renewal of leases. Returns
/// whether all the night's items are done.
fn run_jobs<'n>(night: &'n Night, gate: &GateInfo, first: &mut Job<'n>) -> Result<bool> {
    recover_last_run(night, gate, first)?;
    first.require_sandbox()?;
    first.announce_start()?;
    let pending = first.pending_count();
    // No checkout is made for a job that could get no item.
    let seats = night.settings.jobs.min(pending).max(1);
    (0..seats).for_each(|seat| _ = night.shared().seats.add_job(seat));
    let run_further_job = |index| {
        let opened = Job::open(night, index, gate);
        night.shared().has_failed |= opened.is_err();
        opened?.run()
    };
    let run_twin = move |seat| {
        let is_due = || match night.shared().seats.phase_of(seat) {
            Phase::Idle => false,
            phase => phase.frees_seat(),
        };
        interrupt::sleep_unless(Duration::MAX, || is_due() || night.ends_waiting().is_some())?;
        if night.shared().seats.phase_of(seat) == Phase::Ended || night.limit_reached().is_some() {
            return Ok(());
        }
        let index = night.shared().seats.add_job(seat);
        run_further_job(index)
    };
    std::thread::scope(|scope| {
        let (keep_going, is_over) = mpsc::channel::<()>();
        scope.spawn(move || keep_alive(night, &is_over));
        let further = (1..seats).map(|index| scope.spawn(move || run_further_job(index)));
        let twins = (0..seats).filter(|_| pending > seats);
        let twins = twins.map(|seat| scope.spawn(move || run_twin(seat)));
        let others = Vec::from_iter(further.chain(twins));
        let mut result = first.run();
        for job in others {
            result = result.and(job.join().expect("a job does not panic"));
        }
        drop(keep_going);
        result
    })?;
    first.announce_end()
}

/// Picks up the files and the last verdict that a killed run left, for every job that the clone has
/// ever had.
fn recover_last_run<'n>(night: &'n Night, gate: &GateInfo, first: &mut Job<'n>) -> Result {
    first.keep_unfinished_attempt()?;
    let known_jobs = night.shared().state.known_jobs();
    for index in known_jobs {
        let was_running = night.shared().state.job(index).running.is_some();
        if was_running {
            Job::open(night, index, gate)?.keep_unfinished_attempt()?;
        }
        first.record_missed_verdict(index)?;
    }
    Ok(())
}

/// Renews the leases and the night's record until `is_over` closes.
fn keep_alive(night: &Night, is_over: &Receiver<()>) {
    // The jobs' own repositories cannot push while an agent works in them.
    let clone = night.open_clone();
    let (mut last_sign, mut knows_of_stop) = (Instant::now(), false);
    while is_over.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        let is_asked = || is_stop_requested(&night.dir.files, &night.dir.run_id);
        if !knows_of_stop && !night.shared().has_failed && is_asked() {
            knows_of_stop = true;
            let line = "asked to stop once the attempts under way are over";
            (night.log).change_summary(|summary| summary.reason = Some(line.to_owned()));
            night.log.say(line);
        }
        if last_sign.elapsed() >= SIGN_OF_LIFE_INTERVAL {
            last_sign = Instant::now();
            night.log.change_summary(|_| ());
        }
        if let Ok(clone) = &clone {
            (night.leases).renew_if_due(GateLink::for_renewals(&night.dir, clone));
        }
    }
}

/// Decides how the run has ended, and writes that down for the morning.
fn record_end(night: &Night, result: Result<bool>) -> RunEnd {
    use NightState::{Finished, Stopped};
    let stopped_for = night.shared().stopped_for.take();
    let item = match night.settings.items.is_empty() {
        true => "item",
        false => "item of --item",
    };
    let (state, reason, end) = match (result, stopped_for, interrupt::caught_signal()) {
        (Ok(true), ..) => (Finished, format!("every {item} is done"), RunEnd::AllDone),
        (Ok(_), Some(reason), _) => (Stopped, format!("stopped {reason}"), RunEnd::Unfinished),
        (Ok(_), None, _) => {
            let reason = format!("no {item} is left that an agent can take");
            (Finished, reason, RunEnd::Unfinished)
        }
        (Err(_), _, Some(signal)) => {
            let reason = "stopped by a signal";
            (night.log).say(format!("{reason}; the next run goes on from here"));
            (Stopped, reason.to_owned(), RunEnd::Interrupted(signal))
        }
        (Err(error), _, None) => (Stopped, error.to_string(), RunEnd::Failed(error)),
    };
    night.log.change_summary(|summary| {
        (summary.state, summary.reason) = (state, Some(mask(&reason).into_owned()));
        if let RunEnd::Failed(error) = &end {
            summary.fix = error.hint().map(str::to_owned);
        }
        summary.jobs.clear();
    });
    end
}
