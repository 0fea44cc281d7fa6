//! One job: a thread with a checkout of its own, which takes item after item to the gate.
//!
//! Agents work side by side, and so do their tests. Only landing takes turns. The accepted branch and the saved state
//! alone say what an item's next step is, so a restart is just another turn of the loop.

mod attempt;
mod candidate;
mod collect;
mod confinement;
mod earlier_work;
mod housekeeping;
mod line;
mod packages;
mod push;
mod record;
mod take;
mod verify;

use claimhook_client::GateInfo;
use claimhook_core::checklist::Item;
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_git::{Id, Repo};
use claimhook_sandbox::interrupt;

use crate::checkout::Checkout;
use crate::gate::GateLink;
use crate::night::Night;
use crate::night::blame::UnexplainedFailure;
use crate::night::branch::{Branch, RequeueReasons};
use crate::night::line::Phase;
use crate::night::log::EventLog;
use crate::night::run_dir::RunDir;
use crate::night::schedule::Step;
use crate::night::state::{ItemRecord, Strike};
use crate::outage::{Backoff, OutageKind};

/// One job of a night.
pub(crate) struct Job<'n> {
    night: &'n Night<'n>,
    /// The run's directory, with this job's own files.
    dir: RunDir,
    /// The night's log, in which this job's lines carry its number.
    log: EventLog<'n>,
    checkout: Checkout<'n>,
    /// The accepted branch, as this job last fetched it.
    branch: Branch,
    /// The gate's rules, as it last gave them.
    policy: Policy,
    has_examiner: bool,
    backoff: Backoff<'n>,
    requeues: RequeueReasons,
    /// How many pushes of work in a row another hook on the server has refused.
    hook_refusals: u32,
    /// The tip from which the last push moved the branch, until the next fetch.
    replaced_tip: Option<Id>,
    /// The digest of the manifests for which the checkout's packages were installed.
    installed_for: Option<String>,
}

/// The item that a job has taken, and how far it has come.
struct Assignment {
    /// The item's key.
    key: String,
    /// What is to be done next.
    step: Step,
    /// The job's copy of the item's saved state. No other job touches an item that this one has.
    record: ItemRecord,
    /// The commit on which an attempt starts.
    base: Base,
    /// The name of the attempt that is being made or landed.
    attempt: Option<String>,
    /// Whether that attempt's agent is the one of `--escalate`.
    escalated: bool,
    /// The outage that the agent reported as it failed, although it left complete work.
    agent_outage: Option<String>,
}

/// A commit to build on.
struct Base {
    commit: Id,
    /// The keys of the items whose work it has, and the accepted branch lacks.
    unlanded: Vec<String>,
}

impl<'n> Job<'n> {
    /// Works until no item is left for this job.
    fn work_through_items(&mut self) -> Result {
        while let Some(mut item) = self.take_item()? {
            // Any step may return an `Outcome`, which skips the steps after it.
            let mut way = || -> StepResult<_> {
                if item.step == Step::Attempt {
                    let attempt = self.run_agent(&mut item)?;
                    if let Err(failure) = self.collect(&mut item, attempt) {
                        return self.excuse_if_base_is_lost(&item, failure);
                    }
                }
                let candidate = self.join_line(&mut item)?;
                self.test_ahead(&mut item, &candidate)?;
                let candidate = self.wait_for_turn_to_land(&mut item, candidate)?;
                self.verify(&mut item, &candidate)?;
                self.push(&mut item, &candidate)
            };
            let (Ok(outcome) | Err(outcome)) = way();
            self.record(item, outcome)?;
        }
        Ok(())
    }

    /// Opens the checkout of the job at `index`, and fetches the accepted branch into it.
    pub fn open(night: &'n Night<'n>, index: usize, gate: &GateInfo) -> Result<Self> {
        let (dir, log) = (night.dir.for_job(index)?, night.log.for_job(index));
        let mut checkout = Checkout::open(night, index, &gate.policy.checklist)?;
        let backoff = Backoff::new(night, log.clone(), night.settings.max_wait);
        log.doing("fetching");
        backoff.retry(|| GateLink::new(&dir, &checkout.upstream).fetch())?;
        checkout.reopen()?;
        Ok(Self {
            branch: Branch::read(&checkout.upstream, &gate.policy, &gate.pusher)?,
            policy: gate.policy.clone(),
            has_examiner: gate.has_examiner,
            requeues: RequeueReasons::default(),
            hook_refusals: 0,
            replaced_tip: None,
            installed_for: None,
            night,
            dir,
            log,
            checkout,
            backoff,
        })
    }

    /// Works through the items, and then gives back what the job holds. After an error, the other
    /// jobs finish what they are doing and end too.
    pub fn run(&mut self) -> Result {
        self.prune_attempts();
        let result = self.work_through_items();
        self.night.shared().has_failed |= result.is_err();
        self.leave_line(false);
        self.release_item();
        self.set_phase(Phase::Ended);
        self.log.resting("finished");
        result
    }

    fn gate(&self) -> GateLink<'_> {
        GateLink::new(&self.dir, &self.checkout.upstream)
    }

    fn repo(&self) -> &Repo {
        self.checkout.repo()
    }

    /// The box of the checklist that `item` is about.
    fn listed(&self, item: &Assignment) -> &Item {
        let found = self.branch.item(&item.key);
        found.expect("an item is taken from the branch that the job has")
    }

    /// Fetches until the branch shows the last push that landed, so that no item is done twice.
    fn fetch_branch(&mut self) -> Result {
        interrupt::check()?;
        self.log.doing("fetching");
        let replaced_tip = self.replaced_tip.take();
        let upstream = &self.checkout.upstream;
        self.backoff.retry(|| {
            self.gate().fetch()?;
            if Some(upstream.tip()?) == replaced_tip {
                return Err(Error::environment(format!(
                    "a push landed, but a fetch from {} does not show it; is that a mirror?",
                    upstream.remote
                )));
            }
            Ok(())
        })?;
        self.checkout.reopen()?;
        let (upstream, pusher) = (&self.checkout.upstream, &self.branch.pusher);
        self.branch = Branch::read(upstream, &self.policy, pusher)?;
        Ok(())
    }

    /// Gives the checkout a new repository, since `fault` shows that an agent broke the old one.
    fn remake_checkout(&mut self, fault: &Error) -> Result {
        interrupt::check()?;
        self.checkout.layout.discard_repository(fault, &self.log)?;
        self.installed_for = None;
        self.checkout = Checkout::open(self.night, self.dir.job, &self.policy.checklist)?;
        self.backoff.retry(|| self.gate().fetch())?;
        self.checkout.reopen()
    }

    /// Saves the item's record, and that no agent of this job is at work.
    ///
    /// It is one write, so a kill can neither lose an attempt's strike nor count it twice.
    fn save(&self, item: &Assignment) -> Result {
        self.night.update_state(|state| {
            state.job(self.dir.job).running = None;
            if let Some(record) = state.items.get_mut(&item.key) {
                record.clone_from(&item.record);
            }
        })
    }
}

impl Assignment {
    /// The item `key`, before its `step`.
    fn new(key: String, record: ItemRecord, step: Step) -> Self {
        let work = record.work.as_ref().filter(|_| step == Step::Land);
        Self {
            attempt: work.map(|work| work.attempt.clone()),
            base: Base::accepted(record.pending_at),
            escalated: false,
            agent_outage: None,
            key,
            step,
            record,
        }
    }
}

impl Base {
    /// The accepted `commit`.
    fn accepted(commit: Id) -> Self {
        let unlanded = Vec::new();
        Self { commit, unlanded }
    }
}

/// What a step hands to the next one, or else the outcome that ends the item's way there.
type StepResult<T = ()> = std::result::Result<T, Outcome>;

/// What came of taking an item. `record` says what follows from each outcome.
enum Outcome {
    /// The push landed. The item counts as done or skipped once a fetch shows it so.
    Landed,
    /// The attempt failed, and that is the item's fault.
    Strike(Strike),
    /// The gate rejected or parked the commit for what it holds.
    Declined(Box<Decision>),
    /// Something failed that is not the item's fault and may pass. The text tells a person what.
    Outage(OutageKind, String),
    /// The agent failed, and only an attempt at another item can show whose fault that is.
    Unexplained(Box<UnexplainedFailure>),
    /// The agent cannot work until a person has mended its set-up.
    CannotWork {
        /// The agent's own words for the fault.
        words: String,
        /// Whether its model had answered in this attempt, so that other items may still work.
        has_answered: bool,
    },
    /// The branch moved, and the work no longer fits it. It conflicts at these paths, if at any.
    Conflict(Vec<String>),
    /// The work failed as these words say, after the unlanded work below it was changed or stopped.
    LostBase(String),
    /// An operator rejected this work while it was parked.
    RejectedByOperator,
    /// A parent whose sub-items are done fails a command, as this sentence says.
    ParentNeedsWork(String),
    /// The gate could not verify the work, which stays parked while the night goes on.
    LeftUnverified,
    /// The branch moved or a limit was reached meanwhile, so the next step is picked afresh.
    Stale,
    /// The job cannot go on.
    Error(Error),
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<claimhook_git::Error> for Outcome {
    fn from(error: claimhook_git::Error) -> Self {
        Self::Error(error.into())
    }
}
