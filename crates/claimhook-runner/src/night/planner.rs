//! Gets one job its next step: reads the accepted branch, picks an item, and leases it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use claimhook_core::checklist::{ItemState, Progress, WorkOrder};
use claimhook_core::error::{Error, Result};
use claimhook_core::text::{counted, duration};

use crate::backoff::Backoff;
use crate::branch::BranchSnapshot;
use crate::checkout::Checkout;
use crate::context::RunContext;
use crate::crew::Crew;
use crate::events::{Activity, RunEvent, quoted_title};
use crate::leases::Holdings;
use crate::locking::locked;
use crate::reconcile::reconcile;
use crate::schedule::{Action, Step};
use crate::submit::Submitter;
use crate::supervision::interrupt;
use crate::tracker::ItemTracker;

/// The shortest and the longest pause of a job whose items all are other runners'.
const RUNNER_PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(10));

/// How often a job that waits for the night's other jobs looks for items that were added.
const JOB_PAUSE: Duration = Duration::from_secs(60);

/// What a job does next.
pub(super) enum Plan {
    /// This step, on this branch. The job has its lease.
    Take(Box<BranchSnapshot>, Step),
    /// Nothing for now.
    Wait(Wait),
    /// Nothing any more.
    End(JobEnd),
}

/// What a job with no step waits for.
pub(super) struct Wait {
    /// The item that another runner has, and who that is. Without one, it is this night's own jobs.
    other_runner: Option<(String, String)>,
    /// How many items the night's jobs had let go of.
    releases: u64,
}

/// Why a job has ended, if no error ended it.
pub(crate) enum JobEnd {
    /// No item is left that the run can work on.
    NothingLeft,
    /// Items are left, but it stopped for this reason.
    Stopped(String),
}

/// The parts of a job that pick its steps.
pub(super) struct Planner<'s, 'a> {
    /// The job's surroundings.
    pub context: RunContext<'a>,
    /// What it shares with the other jobs.
    pub crew: &'a Crew<'a>,
    /// The path of the checklist.
    pub checklist: &'s str,
    /// Where the branch is fetched to.
    pub checkout: &'s mut Checkout<'a>,
    /// Makes the fetch.
    pub submitter: &'s mut Submitter<'a>,
    /// Has the items' records.
    pub tracker: &'s ItemTracker<'a>,
    /// Waits out any outage.
    pub backoff: &'s mut Backoff<'a>,
}

impl Planner<'_, '_> {
    /// Decides what the job does next.
    pub fn plan(&mut self) -> Result<Plan> {
        let (context, crew) = (self.context, self.crew);
        let _planning = locked(&crew.planning);
        let mut branch = self.read_branch()?;
        loop {
            let releases = crew.leases.releases();
            let holdings = crew.leases.holdings(context.job());
            let mut steps =
                locked(&crew.scheduler).offers(&branch, &self.tracker.state(), &holdings);
            let limit = context.limits.reached().filter(|_| !steps.is_empty());
            if limit.is_some() {
                steps.retain(|step| !matches!(step.action, Action::Attempt));
            }
            if let Some(position) = steps.iter().position(|step| may_take(step, &holdings)) {
                return Ok(self.begin(branch, steps.swap_remove(position)));
            }

            if steps.is_empty() {
                self.release_item();
            } else if self.lease_one_of(&steps)? {
                // Another runner may have settled the item since the last fetch.
                branch = self.read_branch()?;
                continue;
            }
            let other_runner = steps.first().map(|step| {
                let title = branch.list.items()[step.index].title.clone();
                (title, crew.leases.holder_of(&step.lease_key))
            });
            if let Some(limit) = limit {
                return Ok(Plan::End(JobEnd::Stopped(limit.to_string())));
            } else if other_runner.is_some() || !holdings.of_other_jobs.is_empty() {
                return Ok(Plan::Wait(Wait {
                    other_runner,
                    releases,
                }));
            } else if !self.bring_back_items(&branch)? {
                return Ok(Plan::End(JobEnd::NothingLeft));
            }
        }
    }

    /// Pauses until it is worth planning again. Returns why the job ends, if it waits no longer.
    ///
    /// `idle_since` is when the job began to wait for other runners, and is set if it is `None`.
    pub fn wait(&self, wait: &Wait, idle_since: &mut Option<Instant>) -> Result<Option<JobEnd>> {
        let RunContext {
            observer, limits, ..
        } = self.context;
        if let Some(limit) = limits.ends_waiting() {
            return Ok(Some(JobEnd::Stopped(limit.to_string())));
        }
        let mut pause = JOB_PAUSE;
        if let Some((item, holder)) = &wait.other_runner {
            if idle_since.is_none() {
                observer.event(RunEvent::WaitingForRunner { item, holder });
            }
            let waited = idle_since.get_or_insert_with(Instant::now).elapsed();
            if waited > self.context.settings.max_wait {
                return Ok(Some(JobEnd::Stopped(format!(
                    "after waiting {} for {holder}, who has {} (--max-wait)",
                    duration(waited.as_secs()),
                    quoted_title(item)
                ))));
            }
            pause = (waited / 4).clamp(RUNNER_PAUSES.0, RUNNER_PAUSES.1);
        }
        observer.activity(Activity::Idle);
        interrupt::sleep_unless(pause, || {
            self.crew.leases.releases() != wait.releases || limits.ends_waiting().is_some()
        })?;
        Ok(None)
    }

    /// Fetches the accepted branch and the queue.
    pub fn fetch_branch(&mut self) -> Result<BranchSnapshot> {
        interrupt::check()?;
        (self.submitter).fetch_after_push(&self.checkout.upstream, self.backoff)?;
        self.checkout.reopen()?;
        BranchSnapshot::read(self.checkout, self.checklist, &self.crew.pusher)
    }

    /// Has the job let go of its item.
    pub fn release_item(&self) {
        let (context, job) = (self.context, self.context.job());
        let gate = context.gate_link(&self.checkout.upstream);
        self.crew.leases.release_item(gate, job);
        context.recorder.note_item(job, None);
    }

    /// Names the items that no agent was given, since one that comes first is not done.
    pub fn announce_waiting_items(&self, branch: &BranchSnapshot) {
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

    /// How many items of `branch` are done, pending, skipped and parked.
    pub fn progress(&self, branch: &BranchSnapshot) -> Progress {
        branch.progress(&self.tracker.state())
    }

    /// Fetches the branch, and brings the saved state up to date with it.
    fn read_branch(&mut self) -> Result<BranchSnapshot> {
        let branch = self.fetch_branch()?;
        let busy = self.crew.leases.holdings(self.context.job()).of_other_jobs;
        if reconcile(
            self.context,
            self.checkout,
            self.checklist,
            &branch,
            self.tracker,
            &busy,
        )? {
            self.backoff.reset();
        }
        self.context.observer.counts(self.progress(&branch));
        self.check_skip_limit()?;
        Ok(branch)
    }

    /// Fails once too many items in a row were skipped. The next run counts from zero.
    fn check_skip_limit(&self) -> Result {
        let skips = self.tracker.state().skips_in_a_row;
        if (self.context.settings.max_skips).is_none_or(|limit| skips < limit) {
            return Ok(());
        }
        self.tracker.update(|state| state.skips_in_a_row = 0)?;
        let items = counted(skips as usize, "item");
        let cause = format!("skipped {items} in a row, which points at the environment");
        Err(Error::environment(cause).with_hint(
            "See why with `claimhook show ITEM`, mend the cause, and run `claimhook requeue --reason TEXT`.",
        ))
    }

    fn lease_one_of(&mut self, steps: &[Step]) -> Result<bool> {
        let (context, job) = (self.context, self.context.job());
        context.recorder.note_item(job, None);
        let keys: Vec<String> = steps.iter().map(|step| step.lease_key.clone()).collect();
        let gate = context.gate_link(&self.checkout.upstream);
        (self.backoff).retry(|| self.crew.leases.take_item(gate, job, &keys))
    }

    /// Gives the item of `step` a record, and counts the step if it is an attempt.
    fn begin(&self, branch: BranchSnapshot, step: Step) -> Plan {
        let (context, item) = (self.context, &branch.list.items()[step.index]);
        self.tracker.state().record(item, branch.tip);
        context.recorder.note_item(context.job(), Some(&item.title));
        if matches!(step.action, Action::Attempt) {
            context.limits.count_attempt();
        }
        Plan::Take(Box::new(branch), step)
    }

    /// Offers again what was left for the end of the run. Returns whether there is any.
    fn bring_back_items(&self, branch: &BranchSnapshot) -> Result<bool> {
        let mut scheduler = locked(&self.crew.scheduler);
        let (items, order) = (branch.list.items(), WorkOrder::of(branch.list.items()));
        let awaited: HashSet<&str> = (0..items.len())
            .filter(|&index| items[index].state == ItemState::Pending)
            .filter_map(|index| Some(items[order.awaited_by(index)?].key.as_str()))
            .collect();
        let Some(strikes) = scheduler.quick_exits.bring_back(&awaited) else {
            return Ok(
                scheduler.unverified.release_deferred(branch.tip) || scheduler.bring_back_put_off()
            );
        };
        for (key, attempt, strike) in strikes {
            self.tracker.add_strike(&key, &attempt, strike)?;
        }
        Ok(true)
    }
}

/// Whether the job has the lease for `step`. Finished work lands even if its lease has run out.
fn may_take(step: &Step, holdings: &Holdings) -> bool {
    let is_lost = holdings.of_other_runners.contains(&step.lease_key);
    holdings.own.as_ref() == Some(&step.lease_key)
        && (!is_lost || matches!(step.action, Action::Deliver(_)))
}
