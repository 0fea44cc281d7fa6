//! One run, here called a night: its start, its jobs side by side, and its end.

mod planner;
mod recovery;
mod worker;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use claimhook_client::{GateInfo, Upstream};
use claimhook_core::checklist::{ItemState, Progress};
use claimhook_core::error::Result;
use claimhook_core::policy::Policy;
use claimhook_git::Repo;
use claimhook_report::{Status, status_of_commit};

pub(crate) use self::planner::JobEnd;
use self::recovery::recover_last_run;
use self::worker::Worker;
use crate::backoff::Backoff;
use crate::branch::BranchSnapshot;
use crate::checkout::open_checkout;
use crate::context::RunContext;
use crate::crew::Crew;
use crate::events::{RunEvent, RunObserver};
use crate::gate_client::GateClient;
use crate::job_observer::JobObserver;
use crate::leases::{GateLink, LeaseKeeper};
use crate::limits::Limit;
use crate::locking::locked;
use crate::preflight::announce_start;
use crate::schedule::Scheduler;
use crate::state::RunState;
use crate::supervision::kill_tagged;
use crate::tracker::ItemTracker;

/// How long a clone's first run waits for the gate, whose name may well be misspelled.
const FIRST_CONTACT_WAIT: Duration = Duration::from_secs(20);

/// How often the night looks whether its leases are due, or it has been asked to stop.
const TICK: Duration = Duration::from_millis(250);

/// How often it writes down that it is alive.
const SIGN_OF_LIFE_INTERVAL: Duration = Duration::from_secs(15);

/// A night that has reached its gate.
pub(crate) struct Night<'a> {
    context: RunContext<'a>,
    /// The caller's observer, to which each job reports under its own number.
    caller: &'a dyn RunObserver,
    clone: CloneLocation,
    /// The gate's rules at the start.
    policy: Policy,
    crew: Crew<'a>,
}

/// Where the user's clone is. An open repository belongs to one thread, so each opens its own.
struct CloneLocation {
    dir: PathBuf,
    remote: String,
    branch: String,
}

impl<'a> Night<'a> {
    /// Ends what the last run left running, probes the gate, and reads the saved state into `state`.
    pub fn start(
        context: RunContext<'a>,
        caller: &'a dyn RunObserver,
        clone: &Upstream,
        state: &'a Mutex<RunState>,
    ) -> Result<Self> {
        let (settings, run_dir) = (context.settings, context.run_dir);
        let mut saved = RunState::read(run_dir)?;
        if let Some(last_run) = saved.run_id.replace(run_dir.run_id().to_owned()) {
            kill_tagged(&last_run);
        }
        let gate = first_probe(context, clone, saved.job(0).checkout.is_some())?;
        let lease_request = (gate.leases.is_some()).then(|| run_dir.lease_request(&clone.branch));
        saved.follow_branch(clone.tracking_ref());
        saved.save(run_dir)?;
        *locked(state) = saved;

        let repo = &clone.repo;
        Ok(Self {
            context,
            caller,
            clone: CloneLocation {
                dir: repo.work_tree().unwrap_or(repo.git_dir()).to_owned(),
                remote: clone.remote.clone(),
                branch: clone.branch.clone(),
            },
            policy: gate.policy,
            crew: Crew {
                landing: Mutex::default(),
                planning: Mutex::default(),
                leases: LeaseKeeper::new(lease_request, context.recorder),
                scheduler: Mutex::new(Scheduler::new(settings.strikes)),
                state,
                verified: Default::default(),
                requeues: Mutex::default(),
                lasting_fault: Mutex::default(),
                agents_at_work: Default::default(),
                has_warned_of_cost: Default::default(),
                pusher: gate.pusher,
            },
        })
    }

    /// Works until no step is left. Returns why the night ended with the counts at that time, and
    /// the status of the accepted branch if the night got as far as a checkout.
    pub fn work_through(&self, clone: &Upstream) -> (Result<(JobEnd, Progress)>, Option<Status>) {
        let checklist = &self.policy.checklist;
        let observer = self.observer_of(0);
        let context = RunContext {
            observer: &observer,
            ..self.context
        };
        let first = recover_last_run(self.context, self.crew.state, checklist, || {
            self.clone.open()
        })
        .and_then(|()| self.open_worker(context));
        let (end, status) = match first {
            Ok(mut first) => (self.run_jobs(&mut first), self.status(&mut first).ok()),
            Err(error) => (Err(error), None),
        };
        self.crew.leases.close(self.context.gate_link(clone));
        (end, status)
    }

    /// Runs the `first` job in this thread, and beside it the others and the renewal of leases.
    fn run_jobs(&self, first: &mut Worker) -> Result<(JobEnd, Progress)> {
        let branch = first.planner().fetch_branch()?;
        announce_start(
            self.context,
            &first.checkout,
            &self.policy,
            &branch,
            &self.crew.pusher,
        )?;
        let ends = std::thread::scope(|scope| {
            let (keep_going, is_over) = mpsc::channel::<()>();
            scope.spawn(move || self.keep_alive(&is_over));
            let others: Vec<_> = (1..self.job_count(&branch))
                .map(|index| scope.spawn(move || self.run_further_job(index)))
                .collect();
            let mut ends = vec![first.work()];
            ends.extend((others.into_iter()).map(|job| job.join().expect("a job does not panic")));
            drop(keep_going);
            ends
        });
        let mut end = JobEnd::NothingLeft;
        for job_end in ends.into_iter().collect::<Result<Vec<_>>>()? {
            if matches!(end, JobEnd::NothingLeft) {
                end = job_end;
            }
        }
        self.finish(first, end)
    }

    /// Ends a night whose jobs have all ended with no error. The next one counts its skips from zero.
    fn finish(&self, first: &mut Worker, end: JobEnd) -> Result<(JobEnd, Progress)> {
        let mut planner = first.planner();
        // Another job may have landed work since this one last looked.
        let branch = planner.fetch_branch()?;
        planner.tracker.update(|state| state.skips_in_a_row = 0)?;
        match &end {
            JobEnd::NothingLeft => planner.announce_waiting_items(&branch),
            JobEnd::Stopped(reason) => self.context.observer.event(RunEvent::Stopping(reason)),
        }
        match locked(&self.crew.lasting_fault).take() {
            Some(fault) => Err(fault),
            None => Ok((end, planner.progress(&branch))),
        }
    }

    /// How many jobs run. No checkout is made for one that could get no item.
    fn job_count(&self, branch: &BranchSnapshot) -> usize {
        let items = branch.list.items().iter();
        let pending = items.filter(|item| item.state == ItemState::Pending);
        self.context.settings.jobs.min(pending.count())
    }

    fn run_further_job(&self, index: usize) -> Result<JobEnd> {
        let run = || {
            let (run_dir, observer) = (
                self.context.run_dir.for_job(index)?,
                self.observer_of(index),
            );
            let context = RunContext {
                run_dir: &run_dir,
                observer: &observer,
                ..self.context
            };
            let mut worker = self.open_worker(context)?;
            // The first fetch may be long, and no other job need wait for it.
            worker.planner().fetch_branch()?;
            worker.work()
        };
        run().inspect_err(|_| self.context.limits.note_failure())
    }

    fn open_worker<'w>(&'w self, context: RunContext<'w>) -> Result<Worker<'w>> {
        let tracker = ItemTracker::new(context, self.crew.state);
        let checkout = open_checkout(
            context,
            self.clone.open()?,
            &tracker,
            &self.policy.checklist,
        )?;
        Ok(Worker::new(
            context,
            &self.crew,
            checkout,
            self.policy.clone(),
        ))
    }

    fn observer_of(&self, index: usize) -> JobObserver<'a> {
        JobObserver {
            caller: self.caller,
            recorder: self.context.recorder,
            index,
            number: self.context.settings.job_number(index),
        }
    }

    /// Renews the leases and the night's record until `is_over` closes.
    fn keep_alive(&self, is_over: &Receiver<()>) {
        let RunContext {
            recorder, limits, ..
        } = self.context;
        // The jobs' own repositories cannot push while an agent works in them.
        let clone = self.clone.open();
        let client = GateClient::for_renewals(self.context.run_dir);
        let (mut last_sign, mut knows_of_stop) = (Instant::now(), false);
        while is_over.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            if !knows_of_stop && limits.ends_waiting() == Some(Limit::StopRequested) {
                knows_of_stop = true;
                recorder.note_ending(RunEvent::StopRequested.to_string());
                self.context.observer.event(RunEvent::StopRequested);
            }
            if last_sign.elapsed() >= SIGN_OF_LIFE_INTERVAL {
                last_sign = Instant::now();
                recorder.note_alive();
            }
            if let Ok(upstream) = &clone {
                self.crew.leases.renew_if_due(GateLink { client, upstream });
            }
        }
    }

    /// The status of the accepted branch as the `first` job last fetched it.
    fn status(&self, first: &mut Worker) -> Result<Status> {
        first.checkout.reopen()?;
        let (upstream, files) = (&first.checkout.upstream, self.context.run_dir.files());
        let tip = upstream.tip()?;
        status_of_commit(&upstream.repo, &first.policy, tip, &upstream.branch, files)
    }
}

impl CloneLocation {
    fn open(&self) -> Result<Upstream> {
        Ok(Upstream {
            repo: Repo::discover(&self.dir)?,
            remote: self.remote.clone(),
            branch: self.branch.clone(),
        })
    }
}

/// Asks the gate for its rules, and warns of what it is too old for.
fn first_probe(context: RunContext, clone: &Upstream, has_run_before: bool) -> Result<GateInfo> {
    let RunContext {
        settings, observer, ..
    } = context;
    let wait = if has_run_before {
        settings.max_wait
    } else {
        settings.max_wait.min(FIRST_CONTACT_WAIT)
    };
    let client = GateClient::new(context.run_dir);
    let gate = Backoff::new(context, wait).retry(|| client.probe_gate(clone, &[]))?;
    if settings.verify.is_some() && !gate.takes_verify_option {
        observer.event(RunEvent::VerifyScriptsUnguarded);
    }
    if gate.leases.is_none() {
        observer.event(RunEvent::NoLeases);
    }
    Ok(gate)
}
