//! The steps of one attempt, from the health check to the saved outcome.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use claimhook_core::attempt::AttemptResult;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_git::Id;

use super::agent_run::AgentRun;
use super::classify::{AttemptEvidence, AttemptOutcome, classify_attempt};
use super::collect::{collect_changes, keep_unfinished_attempt};
use super::prompt::{AgentPrompt, Requeue};
use crate::backoff::Outage;
use crate::branch::{BranchSnapshot, last_rejection};
use crate::checkout::{Checkout, StartingPoint, restore_work, set_markers};
use crate::context::RunContext;
use crate::crew::Crew;
use crate::events::{Activity, RunEvent};
use crate::locking::locked;
use crate::schedule::{Blame, QuickExit};
use crate::state::{ItemRecord, RunningAttempt, SavedWork};
use crate::strike::Strike;
use crate::supervision::JobEnd;
use crate::tracker::ItemTracker;
use crate::verify::Verifier;
use crate::work_unit::WorkUnit;

/// How long to wait for an agent that fails at once on every item, if it says nothing or has not yet
/// worked in this run. That is most likely a wrong set-up, and no outage.
const WRONG_SETUP_WAIT: Duration = Duration::from_secs(30);

/// What a job does after an attempt.
pub(crate) enum AfterAttempt {
    /// Land the finished work.
    Land {
        /// The outage that the agent reported as it failed. If verify fails, that is no strike.
        outage: Option<String>,
    },
    /// Take the item's next step, since the attempt cost a strike.
    TryAgain,
    /// Take whatever step is next. Nothing is known to have got through.
    GoOn,
    /// Wait for this outage first.
    Wait(Outage),
}

/// One attempt at an item.
pub(crate) struct Attempt<'s, 'a> {
    /// The job's surroundings.
    pub context: RunContext<'a>,
    /// What it shares with the other jobs.
    pub crew: &'a Crew<'a>,
    /// The item to work on.
    pub item: &'s Item,
    /// The accepted branch, on whose tip the agent starts.
    pub branch: &'s BranchSnapshot,
    /// The gate's rules.
    pub policy: &'s Policy,
    /// Where the agent works.
    pub checkout: &'s mut Checkout<'a>,
    /// Proves that the tip passes before the agent changes it.
    pub verifier: &'s Verifier<'a>,
    /// Records the attempt.
    pub tracker: &'s ItemTracker<'a>,
}

/// An attempt whose agent has ended, and whose files are a commit.
struct EndedAttempt {
    running: RunningAttempt,
    started: Instant,
    escalated: bool,
    /// Whether the agent's model answered at all.
    has_answered: bool,
    /// The commit of its files.
    commit: Option<Id>,
    /// The work from which the item goes on.
    work: Option<SavedWork>,
    end: JobEnd,
    /// The agent's last words on any failure.
    words: String,
}

impl EndedAttempt {
    /// How the agent ended and what it said, as the rest of a sentence.
    fn ending(&self) -> String {
        match self.words.as_str() {
            "" => format!("{}, with no output", self.end),
            words => format!("{}: {words}", self.end),
        }
    }
}

impl Attempt<'_, '_> {
    /// Makes the attempt, and saves its files and its outcome.
    pub fn run(mut self) -> Result<AfterAttempt> {
        let (context, tried_at) = (self.context, Instant::now());
        let fault = match context.health_fault()? {
            None => self.verifier.check_base(self.checkout, self.branch.tip)?,
            fault => fault,
        };
        // Those checks may have taken long.
        if fault.is_some() || context.limits.stops_agents().is_some() {
            context.limits.uncount_attempt();
            let outage = fault.map(|fault| Outage::of_agent(fault, tried_at));
            return Ok(outage.map_or(AfterAttempt::GoOn, AfterAttempt::Wait));
        }
        let (ended, outcome) = self.run_agent()?;
        self.settle(ended, outcome)
    }

    fn run_agent(&mut self) -> Result<(EndedAttempt, AttemptOutcome)> {
        let (context, item, tip) = (self.context, self.item, self.branch.tip);
        let checklist = &self.policy.checklist;
        context.observer.activity(Activity::Preparing);
        let record = self.tracker.state().record(item, tip).clone();
        let start = self.prepare_files(&record)?;
        let prompt = self.compose_prompt(&record, &start)?;
        let running = self.tracker.begin_attempt(item, tip)?;
        let escalation =
            (context.settings.escalate.as_deref()).filter(|_| self.may_be_last(&record));
        let started = Instant::now();
        let agent_run = AgentRun {
            context,
            checkout: self.checkout,
            item,
            name: &running.name,
            number: record.attempt_number(),
            escalation,
        };
        self.crew.agents_at_work.fetch_add(1, Ordering::SeqCst);
        let agent = agent_run.run(&prompt);
        self.crew.agents_at_work.fetch_sub(1, Ordering::SeqCst);
        let agent = match agent {
            Ok(agent) => agent,
            Err(error) => {
                keep_unfinished_attempt(context, self.checkout, checklist, self.tracker)?;
                return Err(error);
            }
        };

        let changes = collect_changes(self.checkout, checklist, &running, Some(&record))?;
        let evidence = AttemptEvidence {
            item,
            record: &record,
            start_tree: start.tree,
            had_conflicts: !start.conflicts.is_empty(),
            escalated: escalation.is_some(),
            end: agent.end,
            duration: agent.duration,
            report: &agent.report,
            changes: &changes,
            will_be_verified: context.settings.verify.is_some()
                || self.policy.verify.command.is_some()
                || item.check().is_some(),
        };
        let outcome = classify_attempt(context, self.checkout, &evidence)?;
        let is_finished = matches!(outcome, AttemptOutcome::Finished { .. });
        if is_finished && agent.report.usage.cost_usd.is_none() {
            self.warn_if_budget_needs_cost();
        }
        let (words, escalated) = (evidence.failure_words(), escalation.is_some());
        let is_declined = evidence.repeats_declined_work();
        let work = if evidence.had_conflicts && !is_finished {
            // This attempt began without the files that conflict, so only the earlier work is whole.
            record.work.clone()
        } else {
            changes.work.clone().map(|work| SavedWork {
                ready: is_finished,
                declined: is_declined,
                declined_for: record.declined_for().filter(|_| is_declined),
                ..work
            })
        };
        let ended = EndedAttempt {
            running,
            started,
            escalated,
            has_answered: agent.report.has_answered,
            commit: changes.work.as_ref().map(|work| work.commit),
            work,
            end: agent.end,
            words,
        };
        Ok((ended, outcome))
    }

    /// Saves what the attempt came to, and says what follows from it.
    fn settle(&self, ended: EndedAttempt, outcome: AttemptOutcome) -> Result<AfterAttempt> {
        match outcome {
            AttemptOutcome::Finished { outage } => {
                self.note_working_agent(&ended);
                self.save(&ended, AttemptResult::Finished, "", None)?;
                Ok(AfterAttempt::Land { outage })
            }
            AttemptOutcome::Failed(strike) => {
                self.note_working_agent(&ended);
                self.save(&ended, AttemptResult::Strike, "", Some(strike))?;
                Ok(AfterAttempt::TryAgain)
            }
            AttemptOutcome::ExitedAtOnce(strike) => self.settle_quick_exit(&ended, strike),
            AttemptOutcome::Postponed(reason) => {
                self.save_outage(&ended, &reason)?;
                // The usual agent can do the other items meanwhile.
                if ended.escalated && locked(&self.crew.scheduler).put_off(self.item) {
                    let message =
                        format!("{reason}; that is --escalate, so other items come first");
                    self.context.observer.warning(&message);
                    return Ok(AfterAttempt::GoOn);
                }
                Ok(AfterAttempt::Wait(Outage::of_agent(reason, ended.started)))
            }
            AttemptOutcome::CannotWork(words) => self.settle_setup_fault(&ended, &words),
        }
    }

    fn settle_quick_exit(&self, ended: &EndedAttempt, strike: Strike) -> Result<AfterAttempt> {
        let exit = QuickExit {
            attempt: ended.running.name.clone(),
            escalated: ended.escalated,
            end: ended.end,
            words: ended.words.clone(),
            title: self.item.title.clone(),
            strike: strike.clone(),
        };
        let (blame, has_agent_worked) = {
            let exits = &mut locked(&self.crew.scheduler).quick_exits;
            let blame = exits.blame(&self.item.key, exit, ended.started);
            (blame, exits.has_agent_worked())
        };
        match blame {
            Blame::Item => {
                self.save(ended, AttemptResult::Strike, "", Some(strike))?;
                Ok(AfterAttempt::TryAgain)
            }
            Blame::Undecided => {
                let summary = format!("the agent changed nothing, and {}", ended.ending());
                self.save(ended, AttemptResult::Outage, &summary, None)?;
                (self.context.observer).event(RunEvent::ExitedAtOnce(&summary));
                Ok(AfterAttempt::GoOn)
            }
            Blame::Environment | Blame::Unknown => {
                let scope = match blame {
                    Blame::Unknown => "on the one item that the others wait for",
                    _ => "whatever the item",
                };
                let reason = format!("the agent fails at once, {scope}: it {}", ended.ending());
                self.save_outage(ended, &reason)?;
                let outage = Outage::of_agent(reason, ended.started);
                let is_another_at_work = self.crew.agents_at_work.load(Ordering::SeqCst) > 0;
                let limit = if is_another_at_work || (has_agent_worked && !ended.words.is_empty()) {
                    Duration::MAX
                } else {
                    WRONG_SETUP_WAIT
                };
                Ok(AfterAttempt::Wait(outage.with_limit(limit)))
            }
        }
    }

    /// Ends the night. The other items come first if only the agent of `--escalate` cannot work, or if
    /// the model did answer, so that the fault may be this item's alone.
    fn settle_setup_fault(&self, ended: &EndedAttempt, words: &str) -> Result<AfterAttempt> {
        let whose = if ended.escalated {
            " of --escalate"
        } else {
            ""
        };
        let cause = format!("the agent{whose} cannot use its model: {words}");
        self.save_outage(ended, &cause)?;
        let fault = Error::environment(cause.clone()).with_hint(
            "This cost no strike. Log the agent in again, or mend its key or the name of its model, \
             and run again.",
        );
        if !ended.escalated && !ended.has_answered {
            return Err(fault);
        }
        self.context.observer.warning(&format!("{cause}; going on"));
        locked(&self.crew.scheduler).set_aside(self.item);
        *locked(&self.crew.lasting_fault) = Some(fault);
        Ok(AfterAttempt::GoOn)
    }

    fn save_outage(&self, ended: &EndedAttempt, reason: &str) -> Result {
        self.context.limits.uncount_attempt();
        self.save(ended, AttemptResult::Outage, reason, None)
    }

    fn save(
        &self,
        ended: &EndedAttempt,
        result: AttemptResult,
        summary: &str,
        strike: Option<Strike>,
    ) -> Result {
        let EndedAttempt { running, work, .. } = ended;
        self.context
            .recorder
            .change_attempt(&running.name, |record| {
                (record.result, record.summary) = (result, summary.to_owned());
                record.commit = ended.commit.map(|commit| commit.to_string());
            });
        self.tracker.end_attempt(running, work.clone(), strike)
    }

    fn note_working_agent(&self, ended: &EndedAttempt) {
        let (mut scheduler, key) = (locked(&self.crew.scheduler), &self.item.key);
        scheduler.unverified.note_attempt(key);
        (scheduler.quick_exits).note_working_agent(key, ended.escalated, ended.started);
    }

    fn warn_if_budget_needs_cost(&self) {
        let has_budget = self.context.settings.max_cost.is_some();
        if has_budget && !self.crew.has_warned_of_cost.swap(true, Ordering::SeqCst) {
            self.context.observer.event(RunEvent::CostUnknown);
        }
    }

    /// Whether one more failure can skip the item, by the runner's count or by the gate's.
    fn may_be_last(&self, record: &ItemRecord) -> bool {
        let is_finding = |strike: &&Strike| matches!(strike.cause, SkipCause::Finding(_));
        let at_gate = record.strikes.iter().filter(is_finding).count();
        record.attempt_number() >= self.context.settings.strikes
            || (at_gate > 0 && at_gate + 1 == self.policy.strikes as usize)
    }

    /// Checks out the tip with the last attempt's files, and takes back that attempt's tick.
    fn prepare_files(&self, record: &ItemRecord) -> Result<StartingPoint> {
        let (checkout, checklist) = (&*self.checkout, &self.policy.checklist);
        let start = restore_work(checkout, record.work.as_ref(), self.branch.tip, checklist)?;
        checkout.installed_packages.copy_into(checkout.dir())?;
        // The agent's `claimhook check` cannot ask the gate, since asking is a push.
        checkout.upstream.remember_rules(self.policy);
        let keys = WorkUnit::of(&self.branch.list, &self.item.key).keys();
        let is_this_work = |item: &Item| keys.contains(item.key.as_str());
        set_markers(checkout.dir(), checklist, ItemState::Pending, is_this_work)?;
        Ok(start)
    }

    fn compose_prompt(&self, record: &ItemRecord, start: &StartingPoint) -> Result<String> {
        let (key, checklist) = (&self.item.key, &self.policy.checklist);
        let rejection = last_rejection(&self.checkout.upstream, self.item, record)?;
        let reason = rejection.and_then(|entry| entry.decision.closed?.reason);
        let requeued_for =
            locked(&self.crew.requeues).find(self.checkout, checklist, self.branch.tip, key)?;
        let requeue = requeued_for.map(|reason| Requeue {
            reason,
            // Once it has new strikes, they say more.
            last_failure: (self.context.recorder.last_failure(key))
                .filter(|_| record.strikes.is_empty()),
        });
        let prompt = AgentPrompt {
            item: self.item,
            list: &self.branch.list,
            policy: self.policy,
            settings: self.context.settings,
            strikes: &record.strikes,
            rejection_reason: reason.as_deref(),
            requeue,
            start,
        };
        Ok(prompt.to_string())
    }
}
