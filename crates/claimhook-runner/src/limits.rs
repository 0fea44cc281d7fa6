//! What keeps a night from starting another attempt: its budgets, `stop`, and a job that failed.

use std::fmt::{self, Display, Formatter};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use claimhook_core::text::counted;
use claimhook_core::usage::dollars;
use jiff::Timestamp;

use crate::recorder::NightRecorder;
use crate::run_dir::RunDir;
use crate::settings::RunSettings;
use crate::stop;

/// Why a night starts no more attempts. It displays as a reason for a person.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Limit {
    /// One of its jobs has ended with an error.
    JobFailed,
    /// Someone ran `claimhook stop`.
    StopRequested,
    /// The time of `--until` has come.
    Time,
    /// It has spent this many dollars, which is `--max-cost` or more.
    Cost(f64),
    /// It has made this many attempts, which is `--max-attempts`.
    Attempts(u32),
}

/// The limits of one night, which all its jobs share.
pub(crate) struct NightLimits<'a> {
    settings: &'a RunSettings,
    run_dir: &'a RunDir,
    recorder: &'a NightRecorder,
    /// How many attempts are under way or over, not counting those that met an outage.
    attempts: AtomicU32,
    has_failed: AtomicBool,
}

impl<'a> NightLimits<'a> {
    /// The limits of a night that has done nothing yet.
    pub fn new(
        settings: &'a RunSettings,
        run_dir: &'a RunDir,
        recorder: &'a NightRecorder,
    ) -> Self {
        Self {
            settings,
            run_dir,
            recorder,
            attempts: AtomicU32::new(0),
            has_failed: AtomicBool::new(false),
        }
    }

    /// Why no attempt may be planned, if that is so.
    pub fn reached(&self) -> Option<Limit> {
        let attempts = self.attempts.load(Ordering::SeqCst);
        let is_used_up = (self.settings.max_attempts).is_some_and(|limit| attempts >= limit);
        (self.stops_agents()).or(is_used_up.then_some(Limit::Attempts(attempts)))
    }

    /// Why no agent may start, not even for an attempt that is planned.
    pub fn stops_agents(&self) -> Option<Limit> {
        let spent = self.recorder.spent().usage.cost_usd;
        let too_much = spent.filter(|&cost| self.settings.max_cost.is_some_and(|max| cost >= max));
        self.ends_waiting().or(too_much.map(Limit::Cost))
    }

    /// Why the night should end soon, and so waits out no long outage.
    pub fn ends_waiting(&self) -> Option<Limit> {
        if self.has_failed.load(Ordering::SeqCst) {
            Some(Limit::JobFailed)
        } else if stop::is_requested(self.run_dir.files(), self.run_dir.run_id()) {
            Some(Limit::StopRequested)
        } else {
            let is_late = (self.settings.until).is_some_and(|until| Timestamp::now() >= until);
            is_late.then_some(Limit::Time)
        }
    }

    /// Counts an attempt that is about to start.
    pub fn count_attempt(&self) {
        self.attempts.fetch_add(1, Ordering::SeqCst);
    }

    /// Takes back the count of an attempt that met an outage, or never started.
    pub fn uncount_attempt(&self) {
        self.attempts.fetch_sub(1, Ordering::SeqCst);
    }

    /// Has the other jobs finish what they are doing, and then end.
    pub fn note_failure(&self) {
        self.has_failed.store(true, Ordering::SeqCst);
    }
}

impl Display for Limit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::JobFailed => f.write_str("after an error"),
            Self::StopRequested => f.write_str("as `claimhook stop` asked"),
            Self::Time => f.write_str("at the time limit (--until)"),
            Self::Cost(spent) => write!(f, "after spending {} (--max-cost)", dollars(spent)),
            Self::Attempts(count) => {
                let attempts = counted(count as usize, "attempt");
                write!(f, "after {attempts} (--max-attempts)")
            }
        }
    }
}
