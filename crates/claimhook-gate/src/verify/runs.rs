//! Runs commands on trees for one push, and remembers each finished run in the ledger.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use claimhook_core::error::Result;
use claimhook_core::operation::Reporter;
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::text::fingerprint;
use claimhook_sandbox::{CommandRun, Ending, Slot};

use super::findings::{cannot_install, cannot_run, cannot_verify, out_of_time};
use super::packages::{Version, tells_of_outage};
use super::sandbox::create_storage;
use super::suite::{Attempt, Interruptible, is_clean, report_with_passes};
use super::tree_runner::{Pace, TreeRun, TreeRunner};
use crate::gate::Gate;
use crate::ledger::caches;

/// How a progress line names a run of a base.
pub(super) const BASE_NAME: &str = "the tests on the base";

/// How many runs are announced as they start. Later ones show only in the regular lines.
const ANNOUNCED_RUNS: usize = 10;

/// The shortest and the longest pause between two regular lines.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Whether a failure that an earlier push met still counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RememberedFailures {
    /// It does, as for a push.
    Use,
    /// It is run again, as for `approve` and `retry`.
    Ignore,
    /// It does, and is kept for the push that will be decided, as for a test ahead of its turn.
    Keep,
}

/// A run, with the words that announce it.
pub(super) type Wanted<'a> = (TreeRun<'a>, &'static str, Attempt);

/// The runs of one push.
pub(crate) struct PushRuns<'a> {
    pub gate: &'a Gate,
    runner: TreeRunner<'a>,
    memory: RememberedFailures,
    deadline: Instant,
    progress: ProgressLines<'a>,
    /// The runs that this push made, by key.
    made: HashMap<String, Rc<CommandRun>>,
    /// The keys of the failures that this push made or recalled.
    failures: Vec<String>,
}

impl<'a> PushRuns<'a> {
    /// Starts the clock of `push_secs`.
    pub fn new(
        gate: &'a Gate,
        verify: &'a VerifyPolicy,
        memory: RememberedFailures,
        reporter: &'a dyn Reporter,
    ) -> Interruptible<Self> {
        Ok(Self {
            gate,
            runner: TreeRunner::new(gate, verify).map_err(cannot_run)?,
            memory,
            deadline: Instant::now() + Duration::from_secs(verify.push_secs),
            progress: ProgressLines::new("verify", reporter),
            made: HashMap::new(),
            failures: Vec::new(),
        })
    }

    /// The verify command.
    pub fn command(&self) -> &'a str {
        self.runner.verify.command.as_deref().unwrap_or_default()
    }

    /// The run of `job` that `attempt` asks for. It is made only if none is known, and is then
    /// announced by `name`.
    pub fn run(
        &mut self,
        job: &TreeRun<'_>,
        name: &str,
        attempt: Attempt,
    ) -> Interruptible<Rc<CommandRun>> {
        let key = self.key(job, attempt);
        let is_fresh = attempt == Attempt::Fresh;
        let (mut known, mut _claim) = (self.known(job, attempt, is_fresh), None);
        if known.is_none() && !is_fresh {
            _claim = self.claim(&key, self.deadline)?;
            known = self.known(job, attempt, is_fresh);
        }
        let run = match known {
            Some(run) => run,
            None => {
                self.progress.start(name, attempt);
                let run = self.paced(|runner, pace| runner.run(job, pace))?;
                let run = remember(self.gate, &key, run);
                self.made.insert(key.clone(), Rc::clone(&run));
                run
            }
        };
        if !is_clean(&run) {
            self.failures.push(key);
        }
        Ok(run)
    }

    /// Makes side by side those of the `wanted` runs that are not known, and that no other push is
    /// making, so that [`Self::run`] finds them.
    pub(super) fn run_together(&mut self, wanted: &[Wanted<'_>]) -> Interruptible<()> {
        if !self.runner.verify.runs_side_by_side() {
            return Ok(());
        }
        let (mut jobs, mut claims) = (Vec::new(), Vec::new());
        for &(job, name, attempt) in wanted {
            let key = self.key(&job, attempt);
            let claim = self.claim(&key, Instant::now())?;
            match self.known(&job, attempt, attempt == Attempt::Fresh) {
                Some(run) if !is_clean(&run) => self.failures.push(key),
                None if claim.is_some() => {
                    self.progress.start(name, attempt);
                    jobs.push(job);
                    claims.push((key, claim));
                }
                _ => {}
            }
        }
        let pace = Pace {
            deadline: self.deadline,
            tick: &mut |doing| self.progress.tick(doing),
        };
        self.runner.run_together(&jobs, pace, &mut |index, run| {
            let (key, claim) = &mut claims[index];
            // A run that says nothing is made again if it is needed, and its fault is told then.
            if let Ok(run) = of_the_tree(self.runner.verify, run) {
                self.failures.extend((!is_clean(&run)).then(|| key.clone()));
                self.made.insert(key.clone(), remember(self.gate, key, run));
            }
            *claim = None;
        });
        Ok(())
    }

    /// The sole right to make the run `key`, or `None` if another push still makes it at `deadline`.
    fn claim(&mut self, key: &str, deadline: Instant) -> Interruptible<Option<Slot>> {
        let storage = create_storage(self.gate.repo().git_dir()).map_err(cannot_run)?;
        let waiting = &mut || self.progress.tick("waiting for other runs");
        Slot::for_work(&storage, key, deadline, waiting).map_err(cannot_run)
    }

    /// Like [`Self::run`], for a tree that a change builds on. If it was run twice, the second
    /// run stands for it, so that a flaky failure in the first excuses nothing.
    pub(crate) fn run_base(
        &mut self,
        job: &TreeRun<'_>,
        attempt: Attempt,
    ) -> Interruptible<Rc<CommandRun>> {
        if attempt != Attempt::Second
            && let Some(second) = self.known(job, Attempt::Second, attempt == Attempt::Fresh)
            && (is_clean(&second) || report_with_passes(&second).is_some())
        {
            return Ok(second);
        }
        self.run(job, BASE_NAME, attempt)
    }

    /// Runs the accepted `base` if the policy keeps directories and no run has lately filled them.
    ///
    /// A base is mostly remembered from before it was accepted, and so would never fill them.
    pub(crate) fn fill_cache(&mut self, base: &TreeRun<'_>) -> Interruptible<()> {
        let ledger = self.gate.ledger();
        let key = fingerprint(["cache", base.command, &self.runner.settings_fingerprint()]);
        let is_wanted = base.version.is_accepted && !self.runner.verify.cache.is_empty();
        if is_wanted && caches::recall_run(ledger, &key).is_none() {
            let run = self.run(base, BASE_NAME, Attempt::Fresh)?;
            caches::remember_run(ledger, &key, &run);
        }
        Ok(())
    }

    /// Fails with the finding for an outage unless the install step works on `base` at this moment.
    pub(crate) fn require_registry(&mut self, base: Version) -> Interruptible<()> {
        self.progress
            .start("the install step on the base", Attempt::Fresh);
        let run = self.paced(|runner, pace| runner.run_setup(base, pace))?;
        match run.succeeded() {
            true => Ok(()),
            false => Err(cannot_install(self.runner.verify, &run)),
        }
    }

    /// Forgets the failures of this push, once they have led to a finding. The cause may be a missing
    /// package, and the next push must not be blamed after that is installed.
    /// Ahead of a push's turn they are kept if the change `is_at_fault`.
    pub(crate) fn forget_failures(&mut self, is_at_fault: bool) {
        if self.memory != RememberedFailures::Keep || !is_at_fault {
            caches::forget_runs(self.gate.ledger(), &std::mem::take(&mut self.failures));
        }
    }

    /// A digest of the settings that can change a run's result, apart from its command.
    pub(super) fn settings_fingerprint(&self) -> String {
        self.runner.settings_fingerprint()
    }

    /// The whole tree is part of the key: a command may read the checklist or the claim too.
    fn key(&self, job: &TreeRun<'_>, attempt: Attempt) -> String {
        let kind = format!("{} {}", job.with_report, attempt == Attempt::Second);
        let settings = self.runner.settings_fingerprint();
        fingerprint([&job.version.tree.to_string(), job.command, &kind, &settings])
    }

    /// The run that this push made or, unless it must be `fresh`, that an earlier push made.
    fn known(&self, job: &TreeRun<'_>, attempt: Attempt, fresh: bool) -> Option<Rc<CommandRun>> {
        let key = self.key(job, attempt);
        if fresh || self.made.contains_key(&key) {
            return self.made.get(&key).cloned();
        }
        caches::recall_run(self.gate.ledger(), &key)
            .filter(|run| self.memory != RememberedFailures::Ignore || is_clean(run))
            .map(Rc::new)
    }

    /// The run that `start` makes within the push's time, unless it says nothing of the tree.
    fn paced(
        &mut self,
        start: impl FnOnce(&TreeRunner<'_>, Pace<'_>) -> Result<Option<CommandRun>>,
    ) -> Interruptible<CommandRun> {
        let pace = Pace {
            deadline: self.deadline,
            tick: &mut |doing| self.progress.tick(doing),
        };
        of_the_tree(self.runner.verify, start(&self.runner, pace))
    }
}

/// The finished `run`, unless it says nothing of its tree.
fn of_the_tree(
    verify: &VerifyPolicy,
    run: Result<Option<CommandRun>>,
) -> Interruptible<CommandRun> {
    let run = run.map_err(cannot_run)?;
    let run = run.ok_or_else(|| out_of_time(verify.push_secs))?;
    let cause = match run.ending {
        Ending::NotStarted => "the sandbox did not start",
        Ending::DiskFull => "the server's disk is nearly full",
        Ending::SetupFailed if tells_of_outage(&run) => return Err(cannot_install(verify, &run)),
        _ => return Ok(run),
    };
    Err(cannot_verify(cause, &run.output))
}

/// Keeps `run` under `key` for later pushes.
fn remember(gate: &Gate, key: &str, run: CommandRun) -> Rc<CommandRun> {
    // An install may fail for the registry's fault, which the next push must not inherit.
    if run.ending != Ending::SetupFailed {
        caches::remember_run(gate.ledger(), key, &run);
    }
    Rc::new(run)
}

/// Tells the pusher what a step is doing: often enough to show life, and at a bounded length.
pub(super) struct ProgressLines<'a> {
    step: &'static str,
    reporter: &'a dyn Reporter,
    started: Instant,
    runs_started: usize,
    next_line_after: Duration,
}

impl<'a> ProgressLines<'a> {
    /// Starts the clock of the `step` with this name.
    pub fn new(step: &'static str, reporter: &'a dyn Reporter) -> Self {
        Self {
            step,
            reporter,
            started: Instant::now(),
            runs_started: 0,
            next_line_after: SHORTEST_PAUSE,
        }
    }

    /// Says that the run `what` starts.
    fn start(&mut self, what: &str, attempt: Attempt) {
        self.runs_started += 1;
        let line = format!("{}: running {what}", self.step);
        match attempt {
            _ if self.runs_started > ANNOUNCED_RUNS => self.tick("running"),
            Attempt::Second => self.reporter.progress(&format!("{line}, again")),
            Attempt::First | Attempt::Fresh => self.reporter.progress(&line),
        }
    }

    /// Says what the push is `doing`, if a line is due.
    pub fn tick(&mut self, doing: &str) {
        let waited = self.started.elapsed();
        if waited >= self.next_line_after {
            self.reporter
                .progress(&format!("{}: {doing}, {} s", self.step, waited.as_secs()));
            self.next_line_after = next_line_after(waited);
        }
    }
}

fn next_line_after(waited: Duration) -> Duration {
    waited + (waited / 3).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_takes_few_lines_and_has_no_long_silence() {
        let times: Vec<Duration> =
            std::iter::successors(Some(SHORTEST_PAUSE), |&time| Some(next_line_after(time)))
                .take_while(|time| time.as_secs() < 3600)
                .collect();
        assert!(times.len() < 80, "{}", times.len());
        assert!(
            times
                .windows(2)
                .all(|pair| pair[1] - pair[0] <= LONGEST_PAUSE)
        );
    }
}
