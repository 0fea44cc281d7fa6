//! The loop of one job: get the next step, take it, and repeat.

use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::policy::Policy;

use super::planner::{JobEnd, Plan, Planner};
use crate::attempt::{AfterAttempt, Attempt};
use crate::backoff::{Backoff, LAST_WAIT, Outage};
use crate::branch::BranchSnapshot;
use crate::checkout::{Checkout, adopt_work};
use crate::context::RunContext;
use crate::crew::Crew;
use crate::delivery::Delivery;
use crate::events::Activity;
use crate::locking::locked;
use crate::marker::Marker;
use crate::schedule::Action;
use crate::state::SavedWork;
use crate::submit::Submitter;
use crate::supervision::interrupt;
use crate::tracker::ItemTracker;
use crate::verify::Verifier;

/// The shortest and the longest pause of a job that waits for another runner to land.
const LANDING_PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(3));

/// One job, with the checkout in which its agent works.
pub(super) struct Worker<'a> {
    /// Where its agent works.
    pub checkout: Checkout<'a>,
    /// The gate's rules, as it last gave them.
    pub policy: Policy,
    context: RunContext<'a>,
    crew: &'a Crew<'a>,
    tracker: ItemTracker<'a>,
    verifier: Verifier<'a>,
    submitter: Submitter<'a>,
    backoff: Backoff<'a>,
    /// Held while it is this job's turn to land.
    landing_turn: Option<MutexGuard<'a, ()>>,
    /// The outage that the last attempt's agent reported as it failed, although it left work.
    agent_outage: Option<String>,
}

impl<'a> Worker<'a> {
    /// The job of `context`, which works in `checkout`.
    pub fn new(
        context: RunContext<'a>,
        crew: &'a Crew<'a>,
        checkout: Checkout<'a>,
        policy: Policy,
    ) -> Self {
        Self {
            checkout,
            policy,
            context,
            crew,
            tracker: ItemTracker::new(context, crew.state),
            verifier: Verifier::new(context, &crew.verified),
            submitter: Submitter::new(context),
            backoff: Backoff::new(context, context.settings.max_wait),
            landing_turn: None,
            agent_outage: None,
        }
    }

    /// Takes steps until none is left for this job. If it fails, the other jobs end too.
    pub fn work(&mut self) -> Result<JobEnd> {
        let end = self.take_steps();
        if end.is_err() {
            self.context.limits.note_failure();
        }
        self.end_landing_turn();
        self.planner().release_item();
        self.context.observer.activity(Activity::Ended);
        end
    }

    /// Fetches the accepted branch, and picks steps on it.
    pub fn planner(&mut self) -> Planner<'_, 'a> {
        Planner {
            context: self.context,
            crew: self.crew,
            checklist: &self.policy.checklist,
            checkout: &mut self.checkout,
            submitter: &mut self.submitter,
            tracker: &self.tracker,
            backoff: &mut self.backoff,
        }
    }

    fn take_steps(&mut self) -> Result<JobEnd> {
        let mut idle_since = None;
        loop {
            let (branch, step) = match self.planner().plan()? {
                Plan::Take(branch, step) => (branch, step),
                Plan::End(end) => return Ok(end),
                Plan::Wait(wait) => {
                    self.end_landing_turn();
                    match self.planner().wait(&wait, &mut idle_since)? {
                        Some(end) => return Ok(end),
                        None => continue,
                    }
                }
            };
            idle_since = None;
            let item = &branch.list.items()[step.index];
            let outage = match step.action {
                Action::Attempt => self.attempt(&branch, item)?,
                // The branch may move before the turn comes, so the step is then picked afresh.
                _ if self.landing_turn.is_none() => {
                    self.take_landing_turn()?;
                    continue;
                }
                Action::Deliver(work) => self.land(|job| job.deliver(&branch, item, work))?,
                Action::Skip => self.land(|job| job.marker(&branch, item).skip())?,
                Action::TickParent => self.land(|job| job.marker(&branch, item).tick_parent())?,
            };
            if let Some(outage) = outage {
                self.backoff.wait(&outage)?;
            }
        }
    }

    fn attempt(&mut self, branch: &BranchSnapshot, item: &Item) -> Result<Option<Outage>> {
        self.end_landing_turn();
        self.adopt_work(item)?;
        self.agent_outage = None;
        let attempt = Attempt {
            context: self.context,
            crew: self.crew,
            item,
            branch,
            policy: &self.policy,
            checkout: &mut self.checkout,
            verifier: &self.verifier,
            tracker: &self.tracker,
        };
        match attempt.run()? {
            AfterAttempt::Land { outage } => {
                self.agent_outage = outage;
                self.take_landing_turn()?;
            }
            AfterAttempt::TryAgain => self.backoff.reset(),
            AfterAttempt::GoOn => {}
            AfterAttempt::Wait(outage) => return Ok(Some(outage)),
        }
        Ok(None)
    }

    fn deliver(
        &mut self,
        branch: &BranchSnapshot,
        item: &Item,
        work: SavedWork,
    ) -> Result<Option<Outage>> {
        self.adopt_work(item)?;
        let delivery = Delivery {
            context: self.context,
            crew: self.crew,
            item,
            tip: branch.tip,
            policy: &mut self.policy,
            agent_outage: &mut self.agent_outage,
            checkout: &self.checkout,
            verifier: &self.verifier,
            submitter: &mut self.submitter,
            tracker: &self.tracker,
            backoff: &mut self.backoff,
        };
        delivery.run(work)
    }

    fn marker<'s>(&'s mut self, branch: &'s BranchSnapshot, item: &'s Item) -> Marker<'s, 'a> {
        Marker {
            context: self.context,
            crew: self.crew,
            item,
            branch,
            checklist: &self.policy.checklist,
            checkout: &self.checkout,
            verifier: &self.verifier,
            submitter: &mut self.submitter,
            tracker: &self.tracker,
            backoff: &mut self.backoff,
        }
    }

    /// Copies the earlier work on `item` into this job's checkout, if another job did it.
    fn adopt_work(&mut self, item: &Item) -> Result {
        let record = self.tracker.state().items.get(&item.key).cloned();
        match record.and_then(|record| record.work) {
            Some(work) => adopt_work(&mut self.checkout, &work),
            None => Ok(()),
        }
    }

    /// Runs `step`, which uses up this job's turn to land.
    fn land<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = step(self);
        self.end_landing_turn();
        result
    }

    /// Waits until no other job, and then no other runner, is landing or came first.
    fn take_landing_turn(&mut self) -> Result {
        let (context, leases) = (self.context, &self.crew.leases);
        context.observer.activity(Activity::WaitingToLand);
        self.landing_turn = Some(locked(&self.crew.landing));
        let started = Instant::now();
        loop {
            let gate = context.gate_link(&self.checkout.upstream);
            let ahead = self
                .backoff
                .retry(|| leases.ask_to_land(gate, context.job()))?;
            // The turn only saves wasted work, so a runner that is stuck with it holds up nobody for ever.
            let limit = match context.limits.ends_waiting() {
                Some(_) => LAST_WAIT,
                None => context.settings.max_wait,
            };
            if ahead == 0 || started.elapsed() > limit {
                return Ok(());
            }
            let (shortest, longest) = LANDING_PAUSES;
            let by_place = shortest * u32::try_from(ahead * ahead).unwrap_or(u32::MAX);
            interrupt::sleep(by_place.max(started.elapsed() / 20).min(longest))?;
        }
    }

    fn end_landing_turn(&mut self) {
        if let Some(_turn) = self.landing_turn.take() {
            let gate = self.context.gate_link(&self.checkout.upstream);
            self.crew.leases.end_landing(gate, self.context.job());
        }
    }
}
