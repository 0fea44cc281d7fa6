//! [`TreeRunner`]: waits for a slot, makes a clean copy of a tree, and runs a command in it.

use std::num::NonZeroUsize;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::{Policy, SandboxChoice};
use claimhook_core::text::fingerprint;
use claimhook_git::{ExportEntry, ExportKind, Id, Repo};
use claimhook_sandbox::{
    BuildCache, CommandRun, Ending, Limits, Place, ReportPattern, Sandbox, ScratchDir, Slot,
    SpareCopies, Supervisor, Task, TreeCopy, WantedPath, machine_memory_mb, this_program,
};

use crate::gate::Gate;
use crate::sandboxed_run::confinement::sandbox_for;
use crate::sandboxed_run::storage::{create_storage, storage_path};

/// How many processes and threads a run may have at once.
const MAX_PROCESSES: usize = 4096;

/// How long the sandbox may take to run `true`.
const PROBE_TIME: Duration = Duration::from_secs(60);

/// One command to run on one tree.
#[derive(Debug, Clone, Copy)]
pub struct TreeRun<'a> {
    /// The tree. It may be stored, just pushed, or temporary.
    pub tree: Id,
    /// What `sh` runs at the top of the copy.
    pub command: &'a str,
    /// Whether to read the report that the policy names, if it names one.
    pub with_report: bool,
    /// Whether the tree is that of an accepted commit, so that what it builds may be kept.
    pub is_accepted: bool,
    /// When to give up waiting or running.
    pub deadline: Instant,
}

/// What a run is busy with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunPhase {
    /// As many runs as the gate allows are under way.
    WaitingForSlot,
    /// The copy is being made, or the command runs.
    Running,
}

/// What came of a [`TreeRun`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TreeRunOutcome {
    /// The run ended by itself or at one of its own limits, or the sandbox did not start.
    Finished(CommandRun),
    /// The deadline came first, which says nothing of the tree.
    DeadlinePassed,
}

/// Runs commands on a gate's trees, as its `[verify]` says.
pub struct TreeRunner<'a> {
    repo: &'a Repo,
    policy: &'a Policy,
    sandbox: Sandbox,
    report: Option<ReportPattern>,
    cache: BuildCache,
}

impl<'a> TreeRunner<'a> {
    /// Checks the form of the gate's settings. It writes nothing and starts nothing.
    pub fn new(gate: &'a Gate) -> Result<Self> {
        let (repo, policy) = (gate.repo(), gate.policy());
        let report = policy.verify.report.as_deref();
        Ok(Self {
            repo,
            policy,
            sandbox: sandbox_for(policy, repo.git_dir())?,
            report: report.map(ReportPattern::new).transpose()?,
            cache: BuildCache::new(&storage_path(repo.git_dir()), &policy.verify.cache)?,
        })
    }

    /// A digest of the settings that can change a run's result, apart from its command.
    pub fn settings_fingerprint(&self) -> String {
        let verify = &self.policy.verify;
        let settings = (
            &verify.report,
            verify.timeout_secs,
            verify.memory_mb,
            &verify.sandbox,
            verify.network,
            &verify.readable,
            &verify.cache,
        );
        fingerprint([format!("{settings:?}").as_bytes()])
    }

    /// Runs a command in a clean copy of a tree. `tick` is called every second.
    ///
    /// An error means that no copy could be made, as on a full disk or for a tree that git would
    /// not check out.
    pub fn run(&self, run: &TreeRun<'_>, tick: &mut dyn FnMut(RunPhase)) -> Result<TreeRunOutcome> {
        self.run_altered(run, &|_| Ok(()), tick)
    }

    /// Checks that the sandbox starts, and returns warnings of the settings that weaken it.
    pub(crate) fn probe(&self) -> Result<Vec<String>> {
        let scratch = ScratchDir::create(&create_storage(self.repo.git_dir())?)?;
        let task = Task::shell("true", Place::Sandboxed(&self.sandbox, &scratch));
        let run = self.supervise(task, PROBE_TIME)?;
        if run.succeeded() {
            return Ok(self.sandbox.warnings());
        }
        let hint = if self.policy.verify.sandbox == SandboxChoice::Bubblewrap {
            "It needs bubblewrap 0.8 or later, leave to create user namespaces, and every \
             `readable` path to exist."
        } else {
            "The sandbox's words must run the `sh -c ...` that follows them."
        };
        let cause = format!("the sandbox cannot start: {}", run.output.trim());
        Err(Error::environment(cause).with_hint(hint))
    }

    /// Runs `task` within the policy's limits, and for no longer than `time`.
    fn supervise(&self, mut task: Task<'_>, time: Duration) -> Result<CommandRun> {
        let verify = &self.policy.verify;
        task.limits = Limits {
            time: Some(time.min(Duration::from_secs(verify.timeout_secs))),
            silence: None,
            processes: Some(MAX_PROCESSES),
            memory_mb: verify.memory_mb.or_else(|| Some(machine_memory_mb()? / 2)),
        };
        let supervisor = Supervisor {
            program: &this_program(),
            tag: &format!(
                "verify-{}",
                fingerprint([format!("{:?}", (std::process::id(), Instant::now()))])
            ),
            lock: None,
        };
        supervisor.run(task)
    }

    /// Like [`Self::run`], but `alter` is first given the top of the copy, to change files in it.
    pub(crate) fn run_altered(
        &self,
        run: &TreeRun<'_>,
        alter: &dyn Fn(&Path) -> Result,
        tick: &mut dyn FnMut(RunPhase),
    ) -> Result<TreeRunOutcome> {
        let storage = create_storage(self.repo.git_dir())?;
        let waiting = &mut |_| tick(RunPhase::WaitingForSlot);
        let Some(_slot) = Slot::acquire(&storage, slot_count(), run.deadline, waiting)? else {
            return Ok(TreeRunOutcome::DeadlinePassed);
        };
        let spares = SpareCopies::new(&storage, slot_count());
        let copy = match self.copy_tree(&spares, run, tick) {
            Err(_) if Instant::now() >= run.deadline => return Ok(TreeRunOutcome::DeadlinePassed),
            copy => copy?,
        };
        alter(copy.scratch().tree())?;

        let time_left = run.deadline.saturating_duration_since(Instant::now());
        if time_left.is_zero() {
            return Ok(TreeRunOutcome::DeadlinePassed);
        }
        let running = &mut || tick(RunPhase::Running);
        let task = Task {
            report: self.report.as_ref().filter(|_| run.with_report),
            on_tick: Some(running),
            ..Task::shell(run.command, Place::Sandboxed(&self.sandbox, copy.scratch()))
        };
        let finished = self.supervise(task, time_left)?;

        let own_limit = Duration::from_secs(self.policy.verify.timeout_secs);
        if finished.ending.is_timeout() && time_left < own_limit {
            return Ok(TreeRunOutcome::DeadlinePassed);
        }
        if matches!(finished.ending, Ending::Exited(_)) {
            if run.is_accepted {
                // A cache that cannot be kept costs only time, and the run's result stands.
                let _ = self.cache.promote(copy.scratch());
            }
            // Only bubblewrap makes sure that no process is left to change the copy later.
            if self.policy.verify.sandbox == SandboxChoice::Bubblewrap {
                spares.keep(copy);
            }
        }
        Ok(TreeRunOutcome::Finished(finished))
    }

    /// Brings a spare copy, or a new one, to the tree of `run`. It fails at the run's deadline.
    fn copy_tree(
        &self,
        spares: &SpareCopies,
        run: &TreeRun<'_>,
        tick: &mut dyn FnMut(RunPhase),
    ) -> Result<TreeCopy> {
        let export = self.repo.export(run.tree)?;
        let wanted: Vec<WantedPath<'_>> = export.entries().iter().map(wanted_path).collect();
        let mut last_tick = Instant::now();
        spares.prepare(&wanted, &self.cache, &mut |index, top| {
            let now = Instant::now();
            if now >= run.deadline {
                return Err(Error::environment("no time is left to copy the tree"));
            }
            if now - last_tick >= Duration::from_secs(1) {
                tick(RunPhase::Running);
                last_tick = now;
            }
            Ok(export.write(&export.entries()[index], top)?)
        })
    }
}

fn wanted_path(entry: &ExportEntry) -> WantedPath<'_> {
    WantedPath {
        path: &entry.path,
        version: match entry.kind {
            ExportKind::Directory => "Directory".to_owned(),
            kind => format!("{kind:?} {}", entry.id),
        },
    }
}

/// How many runs one gate allows at once: half the processors, since test runners use several.
/// There are at least two, so that one slow run does not hold up every other push.
fn slot_count() -> NonZeroUsize {
    let processors = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    NonZeroUsize::new((processors / 2).clamp(2, 8)).unwrap_or(NonZeroUsize::MIN)
}
