//! The last step: saves and announces an outcome, and waits if it is an outage.
//!
//! Every strike for an attempt is given here, and every wait for an outage of the agent starts here.

use claimhook_core::attempt::AttemptResult;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::operation::Reporter;
use claimhook_core::text::clip;
use claimhook_sandbox::agent::faults::{FaultKind, cannot_use_model};

use super::{Assignment, Job, Outcome};
use crate::night::blame::{Blame, UnexplainedFailure};
use crate::night::log::quoted_title;
use crate::night::schedule::Step;
use crate::night::state::{Strike, code_list};
use crate::outage::OutageKind;

impl Job<'_> {
    /// Does all that follows from `outcome`. The saved state then says what the item's next step is.
    pub(super) fn record(&mut self, mut item: Assignment, outcome: Outcome) -> Result {
        self.leave_line(matches!(outcome, Outcome::Landed));
        let title = quoted_title(&item.record.title);
        match outcome {
            Outcome::Landed | Outcome::Stale => {}
            Outcome::Error(error) => return Err(error),
            Outcome::Strike(strike) => self.record_strike(item, strike)?,
            Outcome::Declined(decision) => self.record_declined_push(item, &decision)?,
            Outcome::Outage(kind, reason) => self.record_outage(&item, kind, &reason)?,
            Outcome::Unexplained(failure) => self.record_unexplained(item, *failure)?,
            Outcome::CannotWork {
                words,
                has_answered,
            } => self.record_setup_fault(&item, &words, has_answered)?,
            Outcome::Conflict(paths) => {
                let fault = match paths.as_slice() {
                    [] => "no longer fits".to_owned(),
                    paths => format!("conflicts in {}", clip(&paths.join(", "), 150)),
                };
                self.record_conflict(item, &format!("the branch moved, and the work {fault}"))?;
            }
            Outcome::LostBase(failure) => {
                let cause = format!("the work that {title} built on did not land as it was");
                self.record_conflict(item, &format!("{cause}, and {failure}"))?;
            }
            // This cannot go round in circles: the next attempt changes the files, or costs a strike.
            Outcome::RejectedByOperator => {
                (item.record).decline_work(SkipCause::Finding(Code::OperatorRejected));
                self.save(&item)?;
                self.log.say(format!(
                    "an operator rejected the work on {title}; it goes back to the agent, at no strike"
                ));
            }
            Outcome::ParentNeedsWork(summary) => {
                self.night.shared().schedule.needing_work.insert(item.key);
                self.log.say(format!(
                    "the sub-items of {title} are done, but {summary}; it goes to the agent"
                ));
            }
            Outcome::LeftUnverified => {
                self.backoff.reset();
                self.log.say(format!(
                    "the gate could not verify {title}; it stays parked, at no strike, \
                     and is pushed again later"
                ));
            }
        }
        Ok(())
    }

    /// Returns the work to the agent, since it no longer fits the branch for this `cause`.
    fn record_conflict(&self, mut item: Assignment, cause: &str) -> Result {
        item.record.return_to_agent();
        let summary = format!("{cause}; it goes back to the agent, at no strike");
        self.save_result(&item, AttemptResult::Conflict, &summary)?;
        self.log.say(summary);
        Ok(())
    }

    /// Gives the item a strike, and returns it to the agent. A block is its last, whatever the count.
    fn record_strike(&mut self, mut item: Assignment, strike: Strike) -> Result {
        self.backoff.reset();
        item.record.strikes.push(strike.clone());
        item.record.return_to_agent();
        if strike.cause == SkipCause::Blocked {
            self.log.say(&strike.summary);
            return self.save_result(&item, AttemptResult::Blocked, &strike.summary);
        }
        self.save(&item)?;
        let (number, limit) = (item.record.strikes.len(), self.night.settings.strikes);
        let line = format!("strike {number} of {limit}: {}", strike.summary);
        self.log.say(&line);
        if let Some(attempt) = &item.attempt {
            self.log.add_section(attempt, &line, "");
            self.log.change_attempt(attempt, |record| {
                record.result = AttemptResult::Strike;
                // The detail of any other strike is advice for the agent.
                if let SkipCause::Verify | SkipCause::Hook | SkipCause::Finding(_) = strike.cause {
                    record.detail = strike.detail;
                }
                (record.cause, record.summary) = (Some(strike.cause), strike.summary);
            });
        }
        Ok(())
    }

    /// Records that the gate rejected or parked a commit.
    fn record_declined_push(&mut self, mut item: Assignment, decision: &Decision) -> Result {
        let (title, codes) = (quoted_title(&item.record.title), code_list(decision));
        if decision.has(Code::Objection) {
            item.record.objections.clone_from(&decision.objections);
            let has_strike = decision.findings.iter().any(Finding::strikes);
            if decision.verdict == Verdict::Rejected && !has_strike {
                return self.record_objection(item);
            }
        }
        let falls_short = decision.has(Code::TaskIncomplete) || decision.has(Code::Objection);
        if item.step == Step::TickParent && falls_short {
            return self.record_strike(item, Strike::for_rejection(decision));
        }
        if item.step != Step::Land {
            self.night.shared().schedule.set_aside(&item.key);
            let verdict = decision.verdict;
            (self.log).say(format!(
                "the mark for {title} was {verdict} ({codes}); going on"
            ));
            return Ok(());
        }
        self.backoff.reset();
        if decision.has(Code::OperatorRejected) && !decision.findings.iter().any(Finding::strikes) {
            return self.record(item, Outcome::RejectedByOperator);
        }
        if decision.verdict == Verdict::Rejected || decision.dead_letter {
            let strike = Strike::for_rejection(decision);
            item.record.decline_work(strike.cause.clone());
            // A dead letter with no task is the whole branch's, and other items have a share in it.
            item.record.dead_letter = decision.dead_letter && decision.task.is_some();
            return self.record_strike(item, strike);
        }
        // Parked work that comes back to the agent was rejected, unless its entry says otherwise.
        (item.record).decline_work(SkipCause::Finding(Code::OperatorRejected));
        item.record.parked_as.clone_from(&decision.parked_as);
        self.night.shared().state.skips_in_a_row = 0;
        let summary = format!("the gate parked it with {codes}");
        self.save_result(&item, AttemptResult::Parked, &summary)?;
        let entry = decision.parked_as.as_deref().unwrap_or_default();
        self.log.say(format!(
            "parked for a person, and not done: {title} ({codes}, {entry})"
        ));
        Ok(())
    }

    /// Returns the work to the agent for an objection that is new, at no strike.
    fn record_objection(&mut self, mut item: Assignment) -> Result {
        self.backoff.reset();
        item.record
            .decline_work(SkipCause::Finding(Code::Objection));
        let reason = item.record.objections.last().map_or("", |it| &it.reason);
        let reason = clip(reason.trim_end_matches('.'), 200);
        let summary = format!("the examiner objects: {reason}");
        self.save_result(&item, AttemptResult::Objection, &summary)?;
        self.log.say(format!(
            "{summary}; its test goes to the agent, at no strike"
        ));
        Ok(())
    }

    /// Waits for an outage, at no strike.
    fn record_outage(&mut self, item: &Assignment, kind: OutageKind, reason: &str) -> Result {
        if kind != OutageKind::Landing {
            self.save_outage(item, reason)?;
        }
        if kind == OutageKind::ReportedByAgent {
            // An agent's word alone ends no night: its outage may hold for this one item.
            let has_others = self.branch.list.pending_for_agents().nth(1).is_some();
            let why = match item.escalated {
                true => Some("that is --escalate"),
                false => (has_others && self.backoff.take_last_chance(kind))
                    .then_some("that may hold for one item only"),
            };
            if let Some(why) = why
                && self.night.shared().schedule.put_off(&item.key)
            {
                (self.log).warning(&format!("{reason}; {why}, so other items come first"));
                return Ok(());
            }
        }
        self.backoff.wait(kind, reason)
    }

    /// Lets the attempts at other items decide whose fault `failure` is.
    fn record_unexplained(&mut self, item: Assignment, failure: UnexplainedFailure) -> Result {
        let (blame, may_pass) = {
            let shared = &mut *self.night.shared();
            let suspects = &mut shared.schedule.suspects;
            let has_worked = suspects.has_agent_worked && !failure.words.is_empty();
            let blame = suspects.blame(&item.key, failure.clone());
            (blame, has_worked || shared.agents_at_work > 0)
        };
        let ending = match failure.words.as_str() {
            "" => format!("{}, with no output", failure.ending),
            words => format!("{}: {words}", failure.ending),
        };
        let scope = match blame {
            Blame::Item => return self.record_strike(item, failure.strike),
            Blame::Undecided => {
                let summary = format!("the agent finished nothing, and {ending}");
                self.save_result(&item, AttemptResult::Outage, &summary)?;
                self.log.say(format!(
                    "no strike until another item has been tried: {summary}"
                ));
                return Ok(());
            }
            Blame::Environment => "whatever the item",
            Blame::Unknown => "on the one item that the others wait for",
        };
        let (reason, is_setup) = match &failure.suspected {
            Some(it) => (it.describe(item.escalated), it.kind == FaultKind::Setup),
            None => (format!("the agent fails, {scope}: it {ending}"), !may_pass),
        };
        match is_setup {
            true => self.record_outage(&item, OutageKind::LikelySetup, &reason),
            false => self.record_outage(&item, OutageKind::BlocksAttempt, &reason),
        }
    }

    /// Ends the night. The other items come first if only the agent of `--escalate` cannot work, or
    /// if the model `has_answered`, so that the fault may be this item's alone.
    fn record_setup_fault(&self, item: &Assignment, words: &str, has_answered: bool) -> Result {
        let cause = cannot_use_model(item.escalated, words);
        self.save_outage(item, &cause)?;
        let fault = Error::environment(cause.clone()).with_hint(
            "This cost no strike. Log the agent in again, or mend its key or the name of its model, \
             and run again.",
        );
        if !item.escalated && !has_answered {
            return Err(fault);
        }
        self.log.warning(&format!("{cause}; going on"));
        let mut shared = self.night.shared();
        shared.schedule.set_aside(&item.key);
        shared.lasting_fault = Some(fault);
        Ok(())
    }

    /// Saves an attempt that met an outage. It does not count towards `--max-attempts`.
    fn save_outage(&self, item: &Assignment, reason: &str) -> Result {
        self.night.shared().attempts -= u32::from(item.step == Step::Attempt);
        self.save_result(item, AttemptResult::Outage, reason)
    }

    /// Saves the item, and notes what its attempt came to.
    fn save_result(&self, item: &Assignment, result: AttemptResult, summary: &str) -> Result {
        if let Some(attempt) = &item.attempt {
            self.log.note_result(attempt, result, summary);
        }
        self.save(item)
    }
}
