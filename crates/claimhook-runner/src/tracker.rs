//! Records what happens to items: each change is saved to the state, and then announced.

use std::sync::{Mutex, MutexGuard};

use claimhook_core::attempt::AttemptResult;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::Item;
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_git::Id;
use jiff::Timestamp;

use crate::context::RunContext;
use crate::events::{RunEvent, code_list};
use crate::locking::locked;
use crate::state::{RunState, RunningAttempt, SavedWork};
use crate::strike::Strike;

/// One job's access to the run's state, with the changes that attempts and verdicts make to it.
pub(crate) struct ItemTracker<'a> {
    state: &'a Mutex<RunState>,
    context: RunContext<'a>,
}

impl<'a> ItemTracker<'a> {
    /// The tracker of the job of `context`.
    pub fn new(context: RunContext<'a>, state: &'a Mutex<RunState>) -> Self {
        Self { state, context }
    }

    /// The state in memory. No other job gets it, and no other method works, while this is held.
    pub fn state(&self) -> MutexGuard<'a, RunState> {
        locked(self.state)
    }

    /// Applies `change` to the state, and writes that to disk.
    pub fn update<T>(&self, change: impl FnOnce(&mut RunState) -> T) -> Result<T> {
        let mut state = self.state();
        let value = change(&mut state);
        state.save(self.context.run_dir)?;
        Ok(value)
    }

    /// Names a new attempt at `item` on `base`, and records that it is under way.
    pub fn begin_attempt(&self, item: &Item, base: Id) -> Result<RunningAttempt> {
        self.update(|state| {
            state.attempts_started += 1;
            let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
            let attempt = RunningAttempt {
                key: item.key.clone(),
                name: format!("{time}-{}", state.attempts_started),
                base,
            };
            state.job(self.context.job()).running = Some(attempt.clone());
            attempt
        })
    }

    /// Records that `attempt` is over, with the `work` that it left and any `strike` that it cost.
    ///
    /// It is one write, so a kill can neither lose the strike nor count it twice.
    pub fn end_attempt(
        &self,
        attempt: &RunningAttempt,
        work: Option<SavedWork>,
        strike: Option<Strike>,
    ) -> Result {
        self.update_with_strike(&attempt.key, &attempt.name, strike, |state| {
            state.job(self.context.job()).running = None;
            if let Some(record) = state.items.get_mut(&attempt.key) {
                record.work = work;
            }
        })
    }

    /// Gives the item `key` a strike for the attempt named `attempt`, and returns it to the agent.
    pub fn add_strike(&self, key: &str, attempt: &str, strike: Strike) -> Result {
        self.update_with_strike(key, attempt, Some(strike), |_| ())
    }

    /// Returns the work on `item` to the agent, at no strike.
    pub fn return_to_agent(&self, item: &Item, tip: Id) -> Result {
        self.update(|state| state.record(item, tip).return_to_agent())
    }

    /// Records that the gate rejected or parked the work of `attempt` on the item `key`.
    pub fn record_verdict(&self, key: &str, attempt: &str, decision: &Decision) -> Result {
        if decision.has(Code::OperatorRejected) && !decision.findings.iter().any(Finding::strikes) {
            return self.record_operators_rejection(key);
        }
        if decision.verdict == Verdict::Rejected || decision.dead_letter {
            let strike = Strike::for_rejection(decision);
            let cause = strike.cause.clone();
            return self.update_with_strike(key, attempt, Some(strike), |state| {
                if let Some(record) = state.items.get_mut(key) {
                    record.decline_work(cause);
                    // A dead letter with no task is the whole branch's, and other items have a share in it.
                    record.dead_letter = decision.dead_letter && decision.task.is_some();
                }
            });
        }
        let title = self.update(|state| {
            let record = state.items.get_mut(key)?;
            // If it comes back to the agent, an operator has sent it back.
            record.decline_work(SkipCause::Finding(Code::OperatorRejected));
            record.parked_as.clone_from(&decision.parked_as);
            state.skips_in_a_row = 0;
            Some(record.title.clone())
        })?;
        self.context.recorder.change_attempt(attempt, |record| {
            record.result = AttemptResult::Parked;
            record.summary = format!("the gate parked it with {}", code_list(decision));
        });
        if let Some(item) = &title {
            let decision = Some(decision);
            (self.context.observer).event(RunEvent::Parked { item, decision });
        }
        Ok(())
    }

    /// Returns the work on the item `key` to the agent at no strike, since an operator rejected it.
    ///
    /// This cannot go round in circles: the next attempt changes the files, or costs a strike.
    pub fn record_operators_rejection(&self, key: &str) -> Result {
        let title = self.update(|state| {
            let record = state.items.get_mut(key)?;
            record.decline_work(SkipCause::Finding(Code::OperatorRejected));
            Some(record.title.clone())
        })?;
        if let Some(title) = &title {
            (self.context.observer).event(RunEvent::RejectedByOperator(title));
        }
        Ok(())
    }

    /// Records the verdict on an earlier run's last push, if that run died before it could.
    ///
    /// To push a rejected commit again would cost a second strike at the gate for one attempt.
    pub fn record_missed_verdict(&self, decision: &Decision) -> Result {
        let pushed = decision.new;
        let waiting = self.state().items.iter().find_map(|(key, record)| {
            let work = record.ready_work().filter(|work| work.commit == pushed)?;
            Some((key.clone(), work.attempt.clone()))
        });
        match waiting {
            Some((key, attempt)) => self.record_verdict(&key, &attempt, decision),
            None => Ok(()),
        }
    }

    /// Applies `change`, and in the same write gives the item `key` any `strike` for `attempt`.
    fn update_with_strike(
        &self,
        key: &str,
        attempt: &str,
        strike: Option<Strike>,
        change: impl FnOnce(&mut RunState),
    ) -> Result {
        let number = self.update(|state| {
            change(state);
            let record = state.items.get_mut(key)?;
            record.strikes.push(strike.clone()?);
            record.return_to_agent();
            Some(record.strikes.len())
        })?;
        let (Some(number), Some(strike)) = (number, strike) else {
            return Ok(());
        };
        let event = RunEvent::Strike {
            number,
            limit: self.context.settings.strikes,
            summary: &strike.summary,
        };
        self.context.observer.event(event);
        let log = self.context.run_dir.log(attempt);
        log.add_section(&event.to_string(), "");
        self.context.recorder.change_attempt(attempt, |record| {
            record.result = AttemptResult::Strike;
            // The detail of any other strike is advice for the agent.
            if matches!(
                strike.cause,
                SkipCause::Verify | SkipCause::Hook | SkipCause::Finding(_)
            ) {
                record.detail = strike.detail;
            }
            (record.cause, record.summary) = (Some(strike.cause), strike.summary);
        });
        Ok(())
    }
}
