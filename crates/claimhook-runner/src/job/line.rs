//! The fourth step: puts a commit in line, has it tested ahead, and waits for its turn to land.

use std::time::{Duration, Instant};

use claimhook_core::checklist::ItemState;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_git::Id;

use super::candidate::Candidate;
use super::{Assignment, Job, Outcome, StepResult};
use crate::night::line::{Phase, Place};
use crate::night::log::locked;
use crate::night::schedule::{Offer, Step};
use crate::night::state::{Strike, code_list};
use crate::outage::LAST_WAIT;

/// The shortest and the longest pause of a job that waits for another runner to land.
const LANDING_PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(3));

/// A commit to build on.
pub(super) struct Base {
    pub commit: Id,
    /// The keys of the items whose work it has, and the accepted branch lacks.
    pub unlanded: Vec<String>,
}

impl Job<'_> {
    /// The commit that the branch is expected to reach. Call it in the planning turn, after a fetch.
    pub(super) fn end_of_line(&mut self) -> Result<Base> {
        let tip = self.branch.tip;
        let line = Vec::from_iter(self.night.shared().line.sound().cloned());
        // If someone else has moved the branch, the line is about to be made again.
        match line.last() {
            Some(last)
                if last.commit != tip
                    && self
                        .checkout
                        .take_commit(last.job, last.commit, tip)
                        .is_ok()
                    && self.checkout.repo().is_ancestor(tip, last.commit)? =>
            {
                let commit = last.commit;
                let unlanded = line.into_iter().map(|place| place.key).collect();
                Ok(Base { commit, unlanded })
            }
            _ => Ok(Base::accepted(tip)),
        }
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
        let is_first = self.night.shared().line.position(self.dir.job) == Some(0);
        let is_turn = is_first && !self.night.leases.has_other_runners();
        if item.step != Step::Land || is_turn && !candidate.has_lost_base {
            return Ok(());
        }
        let failure = match self.fails_commands(candidate)? {
            true => Some("the tests fail".to_owned()),
            false => (self.push_ahead(item, candidate)?)
                .filter(|decision| {
                    decision.verdict == Verdict::Rejected
                        && decision.findings.iter().any(|it| it.strikes())
                })
                .map(|decision| format!("the gate finds {}", code_list(&decision))),
        };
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

    /// The outcome of an attempt that has earned `strike`, unless the work that it began on is stopped.
    pub(super) fn strike_unless_base_is_lost(
        &mut self,
        item: &Assignment,
        strike: Strike,
    ) -> StepResult<Outcome> {
        let base = &item.base;
        if !base.unlanded.is_empty() {
            self.set_phase(Phase::Busy);
            let is_settled = || {
                !self
                    .night
                    .shared()
                    .line
                    .sound()
                    .any(|it| it.commit == base.commit)
            };
            self.log.pause(Duration::MAX, is_settled)?;
            self.fetch_branch()?;
            if !self
                .checkout
                .repo()
                .is_ancestor(base.commit, self.branch.tip)
                .unwrap_or(false)
            {
                self.wait_for_earlier_items(item, &base.unlanded)?;
                return Ok(Outcome::LostBase(strike.summary));
            }
        }
        Ok(Outcome::Strike(strike))
    }

    pub(super) fn set_phase(&self, phase: Phase) {
        self.night.shared().seats.set_phase(self.dir.job, phase);
    }

    /// Waits while an item above this one, on whose work it was `built_on`, is being mended.
    fn wait_for_earlier_items(&self, item: &Assignment, built_on: &[String]) -> Result {
        let above = self
            .branch
            .list
            .items()
            .iter()
            .take_while(|it| it.key != item.key);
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
        item.record = self
            .assign(offers.iter().find(is_this_step).ok_or(Outcome::Stale)?)
            .record;
        Ok(())
    }
}

impl Base {
    /// The accepted `commit`.
    pub fn accepted(commit: Id) -> Self {
        let unlanded = Vec::new();
        Self { commit, unlanded }
    }
}
