//! The fourth step: puts a commit in line, has it tested ahead, and waits for its turn to land.

use std::time::{Duration, Instant};

use claimhook_core::checklist::ItemState;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_git::Id;

use super::candidate::Candidate;
use super::{Assignment, Base, Job, Outcome, StepResult};
use crate::night::branch::state_of;
use crate::night::line::{Phase, Place};
use crate::night::log::locked;
use crate::night::schedule::{Offer, Step};
use crate::night::state::code_list;
use crate::outage::{LAST_WAIT, OutageKind};

/// The shortest and the longest pause of a job that waits for another runner to land.
const LANDING_PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(3));

impl Job<'_> {
    /// The commit that the branch is expected to reach. Call it in the planning turn, after a fetch.
    pub(super) fn end_of_line(&mut self) -> Result<Base> {
        let tip = self.branch.tip;
        let line = Vec::from_iter(self.night.shared().line.sound().cloned());
        // If someone else has moved the branch, the line is about to be made again.
        if let Some(&Place { job, commit, .. }) = line.last()
            && commit != tip
            && self.checkout.take_commit(job, commit, tip).is_ok()
            && self.repo().is_ancestor(tip, commit)?
        {
            let unlanded = line.into_iter().map(|place| place.key).collect();
            return Ok(Base { commit, unlanded });
        }
        Ok(Base::accepted(tip))
    }

    /// Makes the commit for the item's step at the end of the line.
    pub(super) fn join_line(&mut self, item: &mut Assignment) -> StepResult<Candidate> {
        let built_on = item.record.ready_work().map(|work| work.built_on.clone());
        self.wait_for_earlier_items(item, &built_on.unwrap_or_default())?;
        let _planning = locked(&self.night.planning_turn);
        self.read_branch_for(item)?;
        let base = self.end_of_line()?.commit;
        self.take_place(item, base)
    }

    /// Runs all that can be run on `candidate` before its turn, unless that has come.
    ///
    /// Work that has lost the work below it is always tried so, since its failure costs no strike.
    pub(super) fn test_ahead(
        &mut self,
        item: &mut Assignment,
        candidate: &Candidate,
    ) -> StepResult {
        let is_turn = || {
            let is_first = self.night.shared().line.position(self.dir.job) == Some(0);
            is_first && !self.night.leases.has_other_runners() && !candidate.has_lost_base
        };
        if item.step != Step::Land || is_turn() {
            return Ok(());
        }
        let mut failure = (self.lasting_failure(candidate)?).map(|_| "the tests fail".to_owned());
        let on_own_base = self.on_own_base(item, candidate)?;
        for commit in on_own_base.into_iter().chain([candidate.commit]) {
            if failure.is_some() || is_turn() {
                break;
            }
            let answer = self.push_ahead(item, commit)?;
            match answer.decision() {
                Some(decision)
                    if decision.verdict == Verdict::Rejected
                        && decision.findings.iter().any(|it| it.strikes()) =>
                {
                    failure = Some(format!("the gate finds {}", code_list(decision)));
                }
                // The real push could cost a strike that is not the item's.
                None if candidate.has_lost_base && commit == candidate.commit => {
                    let reason = format!("the push failed\n{}", answer.output);
                    return Err(Outcome::Outage(OutageKind::Landing, reason));
                }
                _ => {}
            }
        }
        let Some(failure) = failure else {
            return Ok(());
        };
        self.night.shared().line.note_failure(self.dir.job);
        self.set_phase(Phase::Busy);
        if candidate.has_lost_base {
            self.wait_until_first()?;
            return Err(Outcome::LostBase(failure));
        }
        Ok(())
    }

    /// Waits until no other job or runner is before this one, and returns the commit to push. That is
    /// not `candidate` if someone else has moved the branch.
    pub(super) fn wait_for_turn_to_land(
        &mut self,
        item: &mut Assignment,
        candidate: Candidate,
    ) -> StepResult<Candidate> {
        self.wait_until_first()?;
        let (night, started) = (self.night, Instant::now());
        loop {
            let ahead =
                (self.backoff).retry(|| night.leases.ask_to_land(self.gate(), self.dir.job))?;
            // The turn only saves wasted work, so a runner that is stuck with it is passed in the end.
            let limit = match night.ends_waiting() {
                Some(_) => LAST_WAIT,
                None => night.settings.max_wait,
            };
            if ahead == 0 || started.elapsed() > limit {
                break;
            }
            let (shortest, longest) = LANDING_PAUSES;
            let by_place = shortest * u32::try_from(ahead * ahead).unwrap_or(u32::MAX);
            self.log
                .pause(by_place.max(started.elapsed() / 20).min(longest), || false)?;
        }
        let planning = locked(&night.planning_turn);
        self.read_branch_for(item)?;
        if self.branch.tip == candidate.base {
            return Ok(candidate);
        }
        let candidate = self.take_place(item, self.branch.tip)?;
        drop(planning);
        if candidate.has_lost_base {
            self.test_ahead(item, &candidate)?;
        }
        Ok(candidate)
    }

    /// Gives up the job's place in line and its turn to land, if it has them.
    pub(super) fn leave_line(&self, has_landed: bool) {
        let (night, job) = (self.night, self.dir.job);
        self.set_phase(Phase::Busy);
        if night.shared().line.position(job).is_some() {
            night.leases.end_landing(self.gate(), job);
            let _planning = locked(&night.planning_turn);
            night.shared().line.leave(job, has_landed);
        }
    }

    /// The `outcome` of an attempt that failed, unless it may have failed for the unlanded work that it
    /// began on, and that work is stopped.
    pub(super) fn excuse_if_base_is_lost(
        &mut self,
        item: &Assignment,
        outcome: Outcome,
    ) -> StepResult<Outcome> {
        let base = &item.base;
        let summary = match &outcome {
            _ if base.unlanded.is_empty() => return Ok(outcome),
            Outcome::Strike(strike) => strike.summary.clone(),
            Outcome::Unexplained(failure) => failure.strike.summary.clone(),
            _ => return Ok(outcome),
        };
        self.set_phase(Phase::Busy);
        let is_in_line = || (self.night.shared().line.sound()).any(|it| it.commit == base.commit);
        self.log.pause(Duration::MAX, || !is_in_line())?;
        self.fetch_branch()?;
        if let Ok(true) = self.repo().is_ancestor(base.commit, self.branch.tip) {
            return Ok(outcome);
        }
        self.wait_for_earlier_items(item, &base.unlanded)?;
        Ok(Outcome::LostBase(summary))
    }

    pub(super) fn set_phase(&self, phase: Phase) {
        self.night.shared().seats.set_phase(self.dir.job, phase);
    }

    /// The work of `candidate` on the accepted tip, if it needs nothing that is before it in line. What
    /// the examiner finds there stands whatever becomes of that.
    fn on_own_base(&self, item: &Assignment, candidate: &Candidate) -> Result<Option<Id>> {
        let is_done = |key: &String| state_of(&self.branch.list, key) == Some(ItemState::Done);
        match &item.record.work {
            Some(work)
                if self.has_examiner
                    && candidate.base != self.branch.tip
                    && work.built_on.iter().all(is_done) =>
            {
                Ok(self.checkout.rebase(work, self.branch.tip)?.ok())
            }
            _ => Ok(None),
        }
    }

    /// Waits while an item above this one, on whose work it was `built_on`, is being mended.
    fn wait_for_earlier_items(&self, item: &Assignment, built_on: &[String]) -> Result {
        let items = self.branch.list.items().iter();
        let above = items.take_while(|it| it.key != item.key);
        let awaited =
            above.filter(|it| it.state == ItemState::Pending && built_on.contains(&it.key));
        let awaited = Vec::from_iter(awaited.map(|it| &it.key));
        let may_go_on = || {
            let taken = self.night.leases.holdings(self.dir.job).of_other_jobs;
            let is_in_line =
                |key: &String| self.night.shared().line.sound().any(|it| it.key == *key);
            awaited
                .iter()
                .all(|key| !taken.contains(*key) || is_in_line(key))
        };
        if !may_go_on() {
            self.log.resting("waiting for the work that this builds on");
            self.set_phase(Phase::Waiting(Instant::now()));
            self.log.pause(Duration::MAX, may_go_on)?;
            self.set_phase(Phase::Busy);
        }
        Ok(())
    }

    /// Waits until the job is first in line. If work before it is stopped, it must join afresh.
    fn wait_until_first(&self) -> StepResult {
        self.log.doing("waiting for its turn to land");
        let position = || self.night.shared().line.position(self.dir.job);
        self.log.pause(Duration::MAX, || position() <= Some(0))?;
        position().map(drop).ok_or(Outcome::Stale)
    }

    fn take_place(&mut self, item: &mut Assignment, base: Id) -> StepResult<Candidate> {
        let candidate = self.put_on(item, base)?;
        let key = self.night.leases.holdings(self.dir.job).own;
        self.night.shared().line.join(Place {
            job: self.dir.job,
            key: key.unwrap_or_default(),
            commit: candidate.commit,
            base,
            has_failed: false,
        });
        self.set_phase(Phase::Waiting(Instant::now()));
        Ok(candidate)
    }

    /// Reads the branch, and goes on only if the item's step is still the one to take.
    fn read_branch_for(&mut self, item: &mut Assignment) -> StepResult {
        self.read_branch()?;
        let holdings = self.night.leases.holdings(self.dir.job);
        let is_this_step = |offer: &&Offer| {
            offer.step == item.step
                && self.branch.list.items()[offer.index].key == item.key
                && offer.is_leased(&holdings)
        };
        let offers = self.night.offers(&self.branch, &holdings);
        let offer = offers.iter().find(is_this_step).ok_or(Outcome::Stale)?;
        item.record = self.assign(offer).record;
        Ok(())
    }
}
