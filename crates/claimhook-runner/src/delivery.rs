//! Takes finished work to the gate: onto the accepted tip, through verify, and into a push.

use std::time::Instant;

use claimhook_core::attempt::AttemptResult;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::policy::Policy;
use claimhook_core::text::clip;
use claimhook_git::Id;

use crate::backoff::{Backoff, Outage};
use crate::branch::last_rejection;
use crate::candidate::Candidate;
use crate::checkout::{Checkout, Rebase, rebase_work};
use crate::context::RunContext;
use crate::crew::Crew;
use crate::events::RunEvent;
use crate::left_out_files::advice_on_left_out_files;
use crate::locking::locked;
use crate::state::SavedWork;
use crate::strike::{MAX_DETAIL_CHARS, Strike};
use crate::submit::{PushOutcome, Submitter};
use crate::tracker::ItemTracker;
use crate::verify::{Verifier, VerifyFailure};
use crate::verify_option::verify_options;

/// How many lines of a failed verify's output the next prompt holds.
const VERIFY_OUTPUT_LINES: usize = 60;

/// One try at landing the finished work on an item.
pub(crate) struct Delivery<'s, 'a> {
    /// The run's surroundings.
    pub context: RunContext<'a>,
    /// The item that the work is for.
    pub item: &'s Item,
    /// The accepted commit that the work must go on top of.
    pub tip: Id,
    /// The gate's rules, which are asked for afresh before the push.
    pub policy: &'s mut Policy,
    /// The outage that the agent reported as it failed, although it left this work.
    pub agent_outage: &'s mut Option<String>,
    /// Where the work is rebased.
    pub checkout: &'s Checkout<'a>,
    /// What the job shares with the others.
    pub crew: &'a Crew<'a>,
    /// Runs the verify command and the item's check.
    pub verifier: &'s Verifier<'a>,
    /// Makes the push.
    pub submitter: &'s mut Submitter<'a>,
    /// Records the result.
    pub tracker: &'s ItemTracker<'a>,
    /// Waits out any outage.
    pub backoff: &'s mut Backoff<'a>,
}

impl Delivery<'_, '_> {
    /// Tries to land `work`. If it does not land, the state says what the item's next step is.
    ///
    /// Returns the outage to wait for before that step, if it met one.
    pub fn run(mut self, work: SavedWork) -> Result<Option<Outage>> {
        if self.was_rejected_by_operator(&work)? {
            self.tracker.record_operators_rejection(&self.item.key)?;
            return Ok(None);
        }
        let Some(work) = self.put_on_tip(work)? else {
            self.tracker.return_to_agent(self.item, self.tip)?;
            return Ok(None);
        };
        let tried_at = Instant::now();
        let (settings, checklist) = (self.context.settings, &self.policy.checklist);
        let candidate =
            Candidate::prepare(self.checkout, settings, checklist, work.base, work.commit)?;
        let log = self.context.run_dir.log(&work.attempt);
        if let Some(failure) = self
            .verifier
            .candidate_failure(self.checkout, &candidate, &log)?
        {
            return self.handle_verify_failure(&work, &candidate, &failure, tried_at);
        }
        // The state must name the commit that is pushed, to match a verdict or a rejection with it.
        let work = self.save_work(SavedWork {
            commit: candidate.commit,
            ..work
        })?;

        // A gate that was switched off overnight must not be given work that then counts as done.
        let upstream = &self.checkout.upstream;
        let link = self.context.gate_link(upstream);
        let gate = self.backoff.retry(|| self.crew.leases.probe(link))?;
        *self.policy = gate.policy;

        let options = match &settings.verify {
            Some(command) if gate.takes_verify_option => verify_options(command),
            _ => Vec::new(),
        };
        let outcome = self.submitter.push_work(upstream, &work, &options)?;
        self.handle_push(&work, outcome)
    }

    /// Whether an earlier push of `work` was parked, and an operator has since rejected it.
    fn was_rejected_by_operator(&self, work: &SavedWork) -> Result<bool> {
        let record = self.tracker.state().record(self.item, self.tip).clone();
        if record.parked_as.is_none() {
            return Ok(false);
        }
        let rejection = last_rejection(&self.checkout.upstream, self.item, &record)?;
        Ok(rejection.is_some_and(|entry| entry.commit == work.commit))
    }

    /// Rebases `work` if the branch has moved. Returns `None` if it no longer applies.
    fn put_on_tip(&mut self, work: SavedWork) -> Result<Option<SavedWork>> {
        let base = self.tip;
        if work.base == base {
            return Ok(Some(work));
        }
        let commit = match rebase_work(self.checkout, &work, base, &self.policy.checklist)? {
            Rebase::Done(commit) => commit,
            Rebase::Failed { conflicts } => {
                let event = RunEvent::RebaseFailed(&conflicts);
                let summary = event.to_string();
                (self.context.recorder).note_result(
                    &work.attempt,
                    AttemptResult::Conflict,
                    &summary,
                );
                self.context.observer.event(event);
                return Ok(None);
            }
        };
        let work = self.save_work(SavedWork {
            base,
            commit,
            ..work
        })?;
        self.context.observer.event(RunEvent::Rebased(base));
        Ok(Some(work))
    }

    fn save_work(&self, work: SavedWork) -> Result<SavedWork> {
        let job = self.context.job();
        let work = SavedWork { job, ..work };
        (self.tracker)
            .update(|state| state.record(self.item, self.tip).work = Some(work.clone()))?;
        Ok(work)
    }

    /// Gives a strike for a failed verify, unless an outage or a missing install step explains it.
    fn handle_verify_failure(
        &mut self,
        work: &SavedWork,
        candidate: &Candidate,
        failure: &VerifyFailure,
        tried_at: Instant,
    ) -> Result<Option<Outage>> {
        if let Some(outage) = self.agent_outage.take() {
            // The outage cut the agent off, so the work is probably just unfinished.
            self.tracker.return_to_agent(self.item, self.tip)?;
            (self.context.recorder).note_result(&work.attempt, AttemptResult::Outage, &outage);
            return Ok(Some(Outage::of_agent(outage, tried_at)));
        }
        let mut detail = (failure.result).last_lines(VERIFY_OUTPUT_LINES, MAX_DETAIL_CHARS);
        if let Some(advice) = advice_on_left_out_files(self.checkout, work, &detail) {
            detail = format!("{detail}\n\n{advice}");
        }
        if let Some(fault) = self.verifier.environment_fault(self.checkout, work.base)? {
            return Ok(Some(Outage::new(fault, tried_at)));
        }
        let log = self.context.run_dir.log(&work.attempt);
        if self
            .verifier
            .only_lacks_packages(self.checkout, candidate, &log)?
        {
            locked(&self.crew.scheduler).set_aside(self.item);
            let event = RunEvent::PackagesMissing(&self.item.title);
            (self.context.recorder).note_result(
                &work.attempt,
                AttemptResult::Finished,
                &event.to_string(),
            );
            self.context.observer.event(event);
            return Ok(None);
        }
        self.add_strike(
            work,
            Strike::new(SkipCause::Verify, failure.summary(), detail),
        )
    }

    fn handle_push(&mut self, work: &SavedWork, outcome: PushOutcome) -> Result<Option<Outage>> {
        match outcome {
            PushOutcome::Landed => Ok(None),
            PushOutcome::Declined(decision) => {
                self.backoff.reset();
                (self.tracker).record_verdict(&self.item.key, &work.attempt, &decision)?;
                Ok(None)
            }
            PushOutcome::RefusedByHook(output) => {
                let summary = "another hook on the server refused it";
                let output = clip(&output, MAX_DETAIL_CHARS);
                self.add_strike(work, Strike::new(SkipCause::Hook, summary, output))
            }
            PushOutcome::Postponed(push) => {
                if let Some(entry) = &push.parked_as {
                    let entry = Some(entry.clone());
                    (self.tracker)
                        .update(|state| state.record(self.item, self.tip).parked_as = entry)?;
                }
                let (upstream, scheduler) = (&self.checkout.upstream, &self.crew.scheduler);
                (self.submitter).outage_after(upstream, self.item, push, scheduler, self.backoff)
            }
        }
    }

    fn add_strike(&mut self, work: &SavedWork, strike: Strike) -> Result<Option<Outage>> {
        self.backoff.reset();
        (self.tracker).add_strike(&self.item.key, &work.attempt, strike)?;
        Ok(None)
    }
}
