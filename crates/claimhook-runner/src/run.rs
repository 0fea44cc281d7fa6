//! The operation `run`: locks the clone, works through the checklist, and says how that ended.

use std::sync::Mutex;

use claimhook_client::Upstream;
use claimhook_core::checklist::Progress;
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_report::Status;
use claimhook_report::night::{NightState, NightSummary};

use crate::context::RunContext;
use crate::events::{RunEvent, RunObserver};
use crate::job_observer::JobObserver;
use crate::limits::NightLimits;
use crate::night::{JobEnd, Night};
use crate::notify::{notify_finish, notify_stop};
use crate::recorder::NightRecorder;
use crate::run_dir::RunDir;
use crate::settings::{MAX_JOBS, ProcessInfo, RunSettings};
use crate::supervision::interrupt;
use crate::verify_option::check_length;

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
    /// Every item is done.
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
    settings.verify.as_deref().map_or(Ok(()), check_length)?;
    if !(1..=MAX_JOBS).contains(&settings.jobs) {
        return Err(Error::usage(format!("--jobs must be from 1 to {MAX_JOBS}")));
    }
    interrupt::install_handlers()?;
    let run_dir = &RunDir::lock(&clone.repo, &process.environment, observer)?;
    let recorder = &NightRecorder::start(run_dir.files(), run_dir.run_id(), &clone.branch)?;
    let context = RunContext {
        settings,
        process,
        run_dir,
        observer: &JobObserver {
            caller: observer,
            recorder,
            index: 0,
            number: None,
        },
        recorder,
        limits: &NightLimits::new(settings, run_dir, recorder),
    };
    let state = Mutex::default();
    let (result, mut status) = match Night::start(context, observer, &clone, &state) {
        Ok(night) => night.work_through(&clone),
        Err(error) => (Err(error), None),
    };
    let end = record_end(context, result);
    if let Some(status) = &mut status {
        status.run = NightSummary::read(run_dir.files());
    }
    let outcome = RunOutcome { end, status };
    announce_end(context, &outcome);
    Ok(outcome)
}

/// Decides how the run has ended, and writes that down for the morning.
fn record_end(context: RunContext, result: Result<(JobEnd, Progress)>) -> RunEnd {
    let finish = |state, reason: &str, fix| context.recorder.finish(state, reason.to_owned(), fix);
    match (result, interrupt::caught_signal()) {
        (Ok((_, counts)), _) if counts.done > 0 && counts.done == counts.total() => {
            finish(NightState::Finished, "every item is done", None);
            RunEnd::AllDone
        }
        (Ok((JobEnd::NothingLeft, _)), _) => {
            finish(
                NightState::Finished,
                "no item is left that an agent can take",
                None,
            );
            RunEnd::Unfinished
        }
        (Ok((JobEnd::Stopped(reason), _)), _) => {
            finish(NightState::Stopped, &format!("stopped {reason}"), None);
            RunEnd::Unfinished
        }
        (Err(_), Some(signal)) => {
            context.observer.event(RunEvent::Interrupted);
            finish(NightState::Stopped, "stopped by a signal", None);
            RunEnd::Interrupted(signal)
        }
        (Err(error), None) => {
            let reason = error.to_string();
            context
                .recorder
                .finish(NightState::Stopped, reason, error.hint());
            RunEnd::Failed(error)
        }
    }
}

fn announce_end(context: RunContext, outcome: &RunOutcome) {
    let status = outcome.status.as_ref();
    match &outcome.end {
        RunEnd::Interrupted(_) => notify_stop(context, "interrupted", status),
        RunEnd::Failed(error) => notify_stop(context, &error.to_string(), status),
        end => notify_finish(context, matches!(end, RunEnd::AllDone), status),
    }
}
