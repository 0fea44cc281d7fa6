//! Waits out an outage, with pauses that double, up to a limit on the whole wait.

use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};

use crate::context::RunContext;
use crate::events::{Activity, RunEvent};
use crate::supervision::interrupt;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// How long a night that is ending still waits for the gate, to land what it has finished.
pub(crate) const LAST_WAIT: Duration = Duration::from_secs(15);

/// Something that kept a step from succeeding, and that may pass.
pub(crate) struct Outage {
    reason: String,
    /// When the try began that met it.
    tried_at: Instant,
    /// Whether what waits is an attempt, which a night that is ending no longer needs.
    is_before_attempt: bool,
    /// A limit on the whole wait, where that is less than `--max-wait`.
    limit: Duration,
}

impl Outage {
    /// An outage that keeps a fetch or a push from succeeding.
    pub fn new(reason: impl Into<String>, tried_at: Instant) -> Self {
        Self {
            reason: reason.into(),
            tried_at,
            is_before_attempt: false,
            limit: Duration::MAX,
        }
    }

    /// An outage that keeps an agent from working.
    pub fn of_agent(reason: impl Into<String>, tried_at: Instant) -> Self {
        Self {
            is_before_attempt: true,
            ..Self::new(reason, tried_at)
        }
    }

    /// The same outage, to be waited for no longer than `limit`.
    pub fn with_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }
}

/// One job's wait for the current outage.
pub(crate) struct Backoff<'a> {
    context: RunContext<'a>,
    limit: Duration,
    waited: Duration,
    next_pause: Duration,
}

impl<'a> Backoff<'a> {
    /// A back-off that gives up once one outage has lasted for `limit`.
    pub fn new(context: RunContext<'a>, limit: Duration) -> Self {
        Self {
            context,
            limit,
            waited: Duration::ZERO,
            next_pause: FIRST_PAUSE,
        }
    }

    /// Starts afresh. Something got through, so the next outage is a new one.
    pub fn reset(&mut self) {
        *self = Self::new(self.context, self.limit);
    }

    /// Pauses for `outage`, or fails if the limit is used up.
    ///
    /// The time of every try but the first counts as waiting.
    pub fn wait(&mut self, outage: &Outage) -> Result {
        interrupt::check()?;
        let RunContext {
            limits, observer, ..
        } = self.context;
        let is_unneeded = || outage.is_before_attempt && limits.reached().is_some();
        let is_too_late = |waited| waited >= LAST_WAIT && limits.ends_waiting().is_some();
        if is_unneeded() {
            return Ok(());
        }
        if !self.waited.is_zero() {
            self.waited += outage.tried_at.elapsed();
        }
        let left = self.limit.min(outage.limit).saturating_sub(self.waited);
        if left.is_zero() || is_too_late(self.waited) {
            return Err(self.give_up(outage));
        }

        let pause = self.next_pause.min(left);
        let reason = &first_lines(&outage.reason);
        observer.event(RunEvent::Waiting { pause, reason });
        observer.activity(Activity::Waiting(reason));
        let started = Instant::now();
        interrupt::sleep_unless(pause, || {
            is_unneeded() || is_too_late(self.waited + started.elapsed())
        })?;
        self.waited += started.elapsed().min(pause);
        self.next_pause = (self.next_pause * 2).min(LONGEST_PAUSE);
        Ok(())
    }

    /// Runs `step` until it succeeds, or fails with an error that is no outage.
    ///
    /// It has a wait of its own, so that connections which drop now and then do not add up.
    pub fn retry<T>(&self, mut step: impl FnMut() -> Result<T>) -> Result<T> {
        let mut backoff = Self::new(self.context, self.limit);
        loop {
            let tried_at = Instant::now();
            match step() {
                Err(error) if error.kind().is_outage() => {
                    backoff.wait(&Outage::new(error.to_string(), tried_at))?;
                }
                result => return result,
            }
        }
    }

    fn give_up(&self, outage: &Outage) -> Error {
        let seconds = self.waited.as_secs();
        let cause = format!("gave up after waiting {seconds} s: {}", outage.reason);
        let next = if outage.limit < Duration::MAX {
            "Mend the cause, and run again."
        } else {
            "Run again when it has passed, or raise --max-wait."
        };
        let hint = format!("This cost no strike, and the work so far is kept. {next}");
        Error::environment(cause).with_hint(hint)
    }
}

/// The first three lines of `text` that are not blank, as one line.
fn first_lines(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.take(3).collect::<Vec<_>>().join(": ")
}
