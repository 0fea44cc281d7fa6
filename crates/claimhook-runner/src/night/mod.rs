//! The loop of one run, here called a night: read the accepted branch, take one step, and repeat.

use std::time::{Duration, Instant};

use claimhook_client::Upstream;
use claimhook_core::checklist::{Item, ItemState, Progress, WorkOrder};
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_core::text::counted;
use claimhook_report::{Status, status_of_commit};

use crate::attempt::{Attempt, AttemptOutcome, keep_unfinished_attempt};
use crate::backoff::Backoff;
use crate::branch::BranchSnapshot;
use crate::checkout::{Checkout, open_checkout};
use crate::context::RunContext;
use crate::delivery::Delivery;
use crate::events::RunEvent;
use crate::gate_client::GateClient;
use crate::marker::Marker;
use crate::preflight::{announce_checks, check_checklist, remote_branch};
use crate::reconcile::reconcile;
use crate::schedule::{RunStep, Scheduler};
use crate::state::{RunState, SavedWork};
use crate::submit::{Submitter, is_verdict_on_commit};
use crate::supervision::{interrupt, kill_tagged};
use crate::tracker::ItemTracker;
use crate::verify::Verifier;

/// How long a clone's first run waits for the gate, whose name may well be misspelled.
const FIRST_CONTACT_WAIT: Duration = Duration::from_secs(20);

/// The parts of a run, and the loop that drives them.
pub(crate) struct Night<'a> {
    context: RunContext<'a>,
    /// The gate's rules, as it last gave them.
    policy: Policy,
    /// The name by which the gate knows the runner.
    pusher: String,
    checkout: Checkout<'a>,
    scheduler: Scheduler<'a>,
    tracker: ItemTracker<'a>,
    verifier: Verifier<'a>,
    submitter: Submitter<'a>,
    backoff: Backoff<'a>,
    /// The outage that the last attempt's agent reported as it failed, although it left work.
    agent_outage: Option<String>,
}

impl<'a> Night<'a> {
    /// Ends what the last run left running, probes the gate, and opens the checkout for `clone`.
    pub fn start(context: RunContext<'a>, clone: Upstream) -> Result<Self> {
        let RunContext {
            settings,
            run_dir,
            observer,
            ..
        } = context;
        let mut state = RunState::read(run_dir)?;
        if let Some(last_run) = state.run_id.replace(run_dir.run_id().to_owned()) {
            kill_tagged(&last_run);
        }
        let first_wait = match state.checkout {
            Some(_) => settings.max_wait,
            None => settings.max_wait.min(FIRST_CONTACT_WAIT),
        };
        let gate = Backoff::new(first_wait, observer)
            .retry(|| GateClient::new(run_dir).probe_gate(&clone))?;
        if settings.verify.is_some() && !gate.takes_verify_option {
            observer.event(RunEvent::VerifyScriptsUnguarded);
        }
        let checkout = open_checkout(context, clone, &mut state, &gate.policy.checklist)?;
        state.follow_branch(checkout.upstream.tracking_ref());
        state.save(run_dir)?;
        Ok(Self {
            context,
            policy: gate.policy,
            pusher: gate.pusher,
            checkout,
            scheduler: Scheduler::new(settings),
            tracker: ItemTracker::new(context, state),
            verifier: Verifier::new(context),
            submitter: Submitter::new(context),
            backoff: Backoff::new(settings.max_wait, observer),
            agent_outage: None,
        })
    }

    /// Takes steps until none is left, and returns the checklist's counts at the end.
    pub fn work_through(&mut self) -> Result<Progress> {
        let observer = self.context.observer;
        self.recover_last_run()?;
        let mut branch = self.fetch_branch()?;
        self.announce_start(&branch)?;
        loop {
            self.reconcile(&branch)?;
            let progress = branch.progress(&self.tracker.state);
            observer.counts(progress);
            self.check_skip_limit()?;
            match self.scheduler.next_step(&branch, &mut self.tracker.state) {
                RunStep::Attempt(item) => self.attempt(&branch, item)?,
                RunStep::Deliver(item, work) => self.deliver(&branch, item, work)?,
                RunStep::Skip(item) => self.marker(&branch, item).skip()?,
                RunStep::TickParent(item) => self.marker(&branch, item).tick_parent()?,
                RunStep::StopAtAttemptLimit(attempts) => {
                    observer.event(RunEvent::AttemptLimitReached(attempts));
                    return self.finish(progress);
                }
                RunStep::Finish => {
                    self.announce_waiting_items(&branch);
                    return self.finish(progress);
                }
            }
            branch = self.fetch_branch()?;
        }
    }

    /// The status of the accepted branch as last fetched.
    pub fn status(&mut self) -> Result<Status> {
        self.checkout.reopen()?;
        let upstream = &self.checkout.upstream;
        status_of_commit(
            &upstream.repo,
            &self.policy,
            upstream.tip()?,
            &upstream.branch,
        )
    }

    /// Picks up what a killed run left: an attempt's files, and the verdict on its last push.
    fn recover_last_run(&mut self) -> Result {
        let checklist = &self.policy.checklist;
        keep_unfinished_attempt(
            self.context,
            &mut self.checkout,
            checklist,
            &mut self.tracker,
        )?;
        match GateClient::new(self.context.run_dir).last_decision() {
            Some(decision) if is_verdict_on_commit(&decision) => {
                self.tracker.record_missed_verdict(&decision)
            }
            _ => Ok(()),
        }
    }

    fn fetch_branch(&mut self) -> Result<BranchSnapshot> {
        interrupt::check()?;
        self.submitter
            .fetch_after_push(&self.checkout.upstream, &mut self.backoff)?;
        self.checkout.reopen()?;
        BranchSnapshot::read(&self.checkout, &self.policy.checklist, &self.pusher)
    }

    fn announce_start(&self, branch: &BranchSnapshot) -> Result {
        let observer = self.context.observer;
        check_checklist(
            &self.checkout,
            &branch.list,
            &self.policy.checklist,
            observer,
        )?;
        announce_checks(self.context, &self.checkout, &self.policy, branch);
        observer.event(RunEvent::Started {
            branch: &remote_branch(&self.checkout),
            pusher: &self.pusher,
            checkout: self.checkout.dir(),
        });
        observer.event(RunEvent::LogsAt(&self.context.run_dir.logs_dir()));
        Ok(())
    }

    /// Names the items that no agent was given, since one that comes first is not done.
    fn announce_waiting_items(&self, branch: &BranchSnapshot) {
        let items = branch.list.items();
        let order = WorkOrder::of(items);
        let mut waiting = (items.iter().enumerate())
            .filter(|(_, item)| item.state == ItemState::Pending)
            .filter_map(|(index, item)| Some((item, &items[order.awaited_by(index)?])));
        if let Some((item, awaited)) = waiting.next() {
            self.context.observer.event(RunEvent::StillWaiting {
                item: &item.title,
                awaited: &awaited.title,
                others: waiting.count(),
            });
        }
    }

    fn reconcile(&mut self, branch: &BranchSnapshot) -> Result {
        reconcile(
            self.context,
            &self.checkout,
            &self.policy.checklist,
            branch,
            &mut self.tracker,
            &mut self.backoff,
        )
    }

    /// Fails once too many items in a row were skipped. The next run counts from zero.
    fn check_skip_limit(&mut self) -> Result {
        let skips = self.tracker.state.skips_in_a_row;
        if self
            .context
            .settings
            .max_skips
            .is_none_or(|limit| skips < limit)
        {
            return Ok(());
        }
        self.tracker.state.skips_in_a_row = 0;
        self.tracker.save()?;
        let items = counted(skips as usize, "item");
        let cause = format!("skipped {items} in a row, which points at the environment");
        Err(Error::environment(cause).with_hint(format!(
            "Read the last logs in {}, mend the cause, and run `claimhook requeue --reason TEXT`.",
            self.context.run_dir.logs_dir().display()
        )))
    }

    fn attempt(&mut self, branch: &BranchSnapshot, item: &Item) -> Result {
        let tried_at = Instant::now();
        let attempt = Attempt {
            context: self.context,
            item,
            branch,
            policy: &self.policy,
            checkout: &mut self.checkout,
            verifier: &mut self.verifier,
            tracker: &mut self.tracker,
        };
        self.agent_outage = None;
        match attempt.run()? {
            AttemptOutcome::Postponed(outage) => return self.backoff.wait(&outage, tried_at),
            AttemptOutcome::Failed(_) => self.backoff.reset(),
            AttemptOutcome::Finished { outage } => self.agent_outage = outage,
        }
        self.scheduler.count_attempt(item);
        Ok(())
    }

    fn deliver(&mut self, branch: &BranchSnapshot, item: &Item, work: SavedWork) -> Result {
        let delivery = Delivery {
            context: self.context,
            item,
            tip: branch.tip,
            policy: &mut self.policy,
            agent_outage: &mut self.agent_outage,
            checkout: &self.checkout,
            scheduler: &mut self.scheduler,
            verifier: &mut self.verifier,
            submitter: &mut self.submitter,
            tracker: &mut self.tracker,
            backoff: &mut self.backoff,
        };
        delivery.run(work)
    }

    fn marker<'s>(&'s mut self, branch: &'s BranchSnapshot, item: &'s Item) -> Marker<'s, 'a> {
        Marker {
            context: self.context,
            item,
            branch,
            checklist: &self.policy.checklist,
            checkout: &self.checkout,
            scheduler: &mut self.scheduler,
            verifier: &mut self.verifier,
            submitter: &mut self.submitter,
            tracker: &mut self.tracker,
            backoff: &mut self.backoff,
        }
    }

    /// Ends a run that has no step left. The next one counts its skips from zero.
    fn finish(&mut self, progress: Progress) -> Result<Progress> {
        self.tracker.state.skips_in_a_row = 0;
        self.tracker.save()?;
        Ok(progress)
    }
}
