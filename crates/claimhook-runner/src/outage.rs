//! An outage, which is a failure that is not the item's fault and may pass, and the wait for it.
//!
//! A step of a job that meets a new kind of outage returns `Outcome::Outage` with its reason.
//! A new way in which an agent reports one goes in the sandbox crate's `agent/faults.rs`.

use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use claimhook_sandbox::interrupt;

use crate::night::Night;
use crate::night::log::EventLog;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// The limit on the whole wait for [`OutageKind::LikelySetup`], besides `--max-wait`.
const WRONG_SETUP_WAIT: Duration = Duration::from_secs(30);

/// How long a night that is ending still waits for the gate, to land what it has finished.
pub(crate) const LAST_WAIT: Duration = Duration::from_secs(15);

/// What an outage holds up, which decides how long it is waited for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutageKind {
    /// A call to the gate, or the verifying of finished work.
    Landing,
    /// An attempt, which a night that is ending no longer needs.
    BlocksAttempt,
    /// An attempt, where only the agent's own word tells of the outage.
    ReportedByAgent,
    /// An attempt, by an agent that fails on every item, where a wrong set-up is the likelier cause.
    LikelySetup,
}

/// One job's wait for the current outage, in pauses that double.
pub(crate) struct Backoff<'n> {
    night: &'n Night<'n>,
    log: EventLog<'n>,
    limit: Duration,
    /// When the first pause for this outage began. The tries since then count as waiting.
    since: Option<Instant>,
    next_pause: Duration,
    has_had_last_chance: bool,
}

impl<'n> Backoff<'n> {
    /// A back-off that gives up once one outage has lasted for `limit`.
    pub fn new(night: &'n Night<'n>, log: EventLog<'n>, limit: Duration) -> Self {
        Self {
            night,
            log,
            limit,
            since: None,
            next_pause: FIRST_PAUSE,
            has_had_last_chance: false,
        }
    }

    /// Starts afresh. Something got through, so the next outage is a new one.
    pub fn reset(&mut self) {
        *self = Self::new(self.night, self.log.clone(), self.limit);
    }

    /// Does not count the `time` for which the job has just had no item as waiting for the outage.
    pub fn leave_out(&mut self, time: Duration) {
        self.since = self.since.map(|since| since + time);
    }

    /// Returns true once for each outage, when [`Self::wait`] would give up on one of this `kind`.
    pub(crate) fn take_last_chance(&mut self, kind: OutageKind) -> bool {
        self.time_left(kind).is_zero() && !std::mem::replace(&mut self.has_had_last_chance, true)
    }

    /// Pauses for the outage that `reason` describes, or fails if the limit is used up.
    pub fn wait(&mut self, kind: OutageKind, reason: &str) -> Result {
        interrupt::check()?;
        let night = self.night;
        let is_unneeded = || kind != OutageKind::Landing && night.limit_reached().is_some();
        if is_unneeded() {
            return Ok(());
        }
        let pause = self.next_pause.min(self.time_left(kind));
        if pause.is_zero() || self.is_too_late() {
            return Err(self.give_up(kind, reason));
        }
        let (seconds, reason) = (pause.as_secs_f32().ceil(), first_lines(reason));
        (self.log).say(format!("waiting {seconds} s, at no strike: {reason}"));
        self.log.doing(&format!("waiting: {reason}"));
        self.since.get_or_insert_with(Instant::now);
        self.next_pause = (self.next_pause * 2).min(LONGEST_PAUSE);
        self.log
            .pause(pause, || is_unneeded() || self.is_too_late())
    }

    /// Makes a `call` to the gate until it succeeds, or fails with an error that is no outage.
    ///
    /// It has a wait of its own, so that connections which drop now and then do not add up.
    pub fn retry<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        let mut backoff = Self::new(self.night, self.log.clone(), self.limit);
        loop {
            match call() {
                Err(error) if error.kind().is_outage() => {
                    backoff.wait(OutageKind::Landing, &error.to_string())?;
                }
                result => return result,
            }
        }
    }

    fn waited(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn time_left(&self, kind: OutageKind) -> Duration {
        let limit = match kind {
            OutageKind::LikelySetup => self.limit.min(WRONG_SETUP_WAIT),
            _ => self.limit,
        };
        limit.saturating_sub(self.waited())
    }

    fn is_too_late(&self) -> bool {
        self.waited() >= LAST_WAIT && self.night.ends_waiting().is_some()
    }

    fn give_up(&self, kind: OutageKind, reason: &str) -> Error {
        let seconds = self.waited().as_secs();
        let cause = format!("gave up after waiting {seconds} s: {reason}");
        let next = match kind {
            OutageKind::LikelySetup => "Mend the cause, and run again.",
            _ => "Run again when it has passed, or raise --max-wait.",
        };
        let hint = format!("This cost no strike, and the work so far is kept. {next}");
        Error::environment(cause).with_hint(hint)
    }
}

/// The first three lines of `text` that are not blank, as one line.
pub(crate) fn first_lines(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.take(3).collect::<Vec<_>>().join(": ")
}
