//! Runs commands on trees for one push, and remembers each finished run in the ledger.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use claimhook_core::error::Error;
use claimhook_core::reporter::Reporter;
use claimhook_core::text::fingerprint;
use claimhook_git::Id;
use claimhook_sandbox::{CommandRun, Ending};

use super::progress::ProgressLines;
use super::run_source::{Attempt, Interruptible, Interruption, is_clean, report_with_passes};
use crate::gate::Gate;
use crate::ledger::verify_runs;
use crate::sandboxed_run::{RunPhase, TreeRun, TreeRunOutcome, TreeRunner};

/// Whether a failure that an earlier push met still counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RememberedFailures {
    /// It does, as for a push.
    Use,
    /// It is run again, as for `approve` and `retry`.
    Ignore,
}

/// One command on one tree.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    pub tree: Id,
    pub command: &'a str,
    /// Whether the command writes the policy's report.
    pub with_report: bool,
    /// Whether the tree is that of an accepted commit.
    pub is_accepted: bool,
    /// How a progress line names it.
    pub name: &'a str,
}

/// The runs of one push.
pub struct PushRuns<'a> {
    gate: &'a Gate,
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
        memory: RememberedFailures,
        reporter: &'a dyn Reporter,
    ) -> Interruptible<Self> {
        Ok(Self {
            gate,
            runner: TreeRunner::new(gate).map_err(cannot_run)?,
            memory,
            deadline: Instant::now() + Duration::from_secs(gate.policy().verify.push_secs),
            progress: ProgressLines::new(reporter),
            made: HashMap::new(),
            failures: Vec::new(),
        })
    }

    /// The run of `job` that `attempt` asks for. It is made only if none is known.
    pub fn run(&mut self, job: &Job<'_>, attempt: Attempt) -> Interruptible<Rc<CommandRun>> {
        let key = self.key(job, attempt);
        let known = match attempt {
            Attempt::Fresh => self.made.get(&key).cloned(),
            Attempt::First | Attempt::Second => self.recall(&key),
        };
        let run = match known {
            Some(run) => run,
            None => {
                let run = Rc::new(self.execute(job, attempt)?);
                verify_runs::remember(self.gate.ledger(), &key, &run);
                self.made.insert(key.clone(), Rc::clone(&run));
                run
            }
        };
        if !is_clean(&run) {
            self.failures.push(key);
        }
        Ok(run)
    }

    /// Like [`Self::run`], for a tree that a change builds on. If it was run twice, the second
    /// run stands for it, so that a flaky failure in the first excuses nothing.
    pub fn run_base(&mut self, job: &Job<'_>, attempt: Attempt) -> Interruptible<Rc<CommandRun>> {
        if attempt == Attempt::First
            && let Some(second) = self.recall(&self.key(job, Attempt::Second))
            && (is_clean(&second) || report_with_passes(&second).is_some())
        {
            return Ok(second);
        }
        self.run(job, attempt)
    }

    /// Runs the accepted `base` if the policy keeps directories and no run has lately filled them.
    ///
    /// A base is mostly remembered from before it was accepted, and so would never fill them.
    pub fn fill_cache(&mut self, base: &Job<'_>) -> Interruptible<()> {
        let ledger = self.gate.ledger();
        let key = fingerprint(["cache", base.command, &self.runner.settings_fingerprint()]);
        let is_wanted = base.is_accepted && !self.gate.policy().verify.cache.is_empty();
        if is_wanted && verify_runs::recall(ledger, &key).is_none() {
            let run = self.run(base, Attempt::Fresh)?;
            verify_runs::remember(ledger, &key, &run);
        }
        Ok(())
    }

    /// Forgets the failures of this push, once they have led to a finding. The cause may be a missing
    /// package, and the next push must not be blamed after that is installed.
    pub fn forget_failures(&mut self) {
        verify_runs::forget(self.gate.ledger(), &std::mem::take(&mut self.failures));
    }

    /// The whole tree is part of the key: a command may read the checklist or the claim too.
    fn key(&self, job: &Job<'_>, attempt: Attempt) -> String {
        fingerprint([
            job.tree.to_string().as_str(),
            job.command,
            if job.with_report { "report" } else { "status" },
            if attempt == Attempt::Second {
                "second"
            } else {
                "first"
            },
            &self.runner.settings_fingerprint(),
        ])
    }

    fn recall(&self, key: &str) -> Option<Rc<CommandRun>> {
        self.made.get(key).cloned().or_else(|| {
            verify_runs::recall(self.gate.ledger(), key)
                .filter(|run| self.memory == RememberedFailures::Use || is_clean(run))
                .map(Rc::new)
        })
    }

    fn execute(&mut self, job: &Job<'_>, attempt: Attempt) -> Interruptible<CommandRun> {
        let again = if attempt == Attempt::Second {
            ", again"
        } else {
            ""
        };
        self.progress.start(&format!("{}{again}", job.name));
        let request = TreeRun {
            tree: job.tree,
            command: job.command,
            with_report: job.with_report,
            is_accepted: job.is_accepted,
            deadline: self.deadline,
        };
        let tick = &mut |phase| {
            self.progress.tick(match phase {
                RunPhase::WaitingForSlot => "waiting for other runs",
                RunPhase::Running => "running",
            });
        };
        let run = match self.runner.run(&request, tick).map_err(cannot_run)? {
            TreeRunOutcome::Finished(run) => run,
            TreeRunOutcome::DeadlinePassed => return Err(Interruption::OutOfTime),
        };
        let cause = match run.ending {
            Ending::NotStarted => "the sandbox did not start",
            Ending::DiskFull => "the server's disk is nearly full",
            _ => return Ok(run),
        };
        Err(Interruption::CannotRun {
            cause: cause.to_owned(),
            output: run.output,
        })
    }
}

/// The interruption for an `error` in preparing a run.
pub fn cannot_run(error: impl Into<Error>) -> Interruption {
    Interruption::CannotRun {
        cause: error.into().to_string(),
        output: String::new(),
    }
}
