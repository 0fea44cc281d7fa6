//! Runs one command on one tree as the policy says, after the install step if there is one.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::policy::{SandboxChoice, VerifyPolicy};
use claimhook_core::text::fingerprint;
use claimhook_git::Repo;
use claimhook_sandbox::interrupt::POLL_INTERVAL;
use claimhook_sandbox::{
    BuildCache, CommandRun, Ending, Install, Limits, Loan, MirrorSettings, PathsBefore, Place,
    ReportFault, ReportPattern, Sandbox, ScratchDir, Slot, SpareCopies, Supervisor, Task, TreeCopy,
    this_program,
};
use jiff::Timestamp;

use super::checkout::make_checkout;
use super::packages::{Installed, Packages, Version};
use super::sandbox::{create_storage, own_home, sandbox_for, storage_path};
use super::suite::has_exited;
use crate::gate::Gate;

/// The shortest value of a `pass_env` variable that is hidden in the output. Shorter ones are words.
const SHORTEST_TOKEN: usize = 8;

/// How long the sandbox may take to run `true`.
const PROBE_TIME: Duration = Duration::from_secs(60);

/// One command to run on one tree.
#[derive(Clone, Copy)]
pub struct TreeRun<'a> {
    /// The tree, which may be stored, just pushed, or temporary.
    pub version: Version,
    /// The versions whose packages it may share, in the order in which they are asked.
    pub relatives: &'a [Version],
    /// What `sh` runs at the top of the copy.
    pub command: &'a str,
    /// Whether to read the report that the policy names, if it names one.
    pub with_report: bool,
    /// Files of the tree to overwrite in the copy, each with its new text.
    pub overwritten: &'a [(PathBuf, &'a str)],
}

impl<'a> TreeRun<'a> {
    /// The run of the verify `command` on `version`.
    pub fn of(version: Version, relatives: &'a [Version], command: &'a str) -> Self {
        Self {
            version,
            relatives,
            command,
            with_report: true,
            overwritten: &[],
        }
    }
}

/// When a run must end, and what is told again and again of its progress.
pub(crate) struct Pace<'a> {
    pub deadline: Instant,
    pub tick: &'a mut dyn FnMut(&str),
}

/// A clean copy of a tree, with its packages.
pub(crate) struct ReadyCopy {
    pub copy: TreeCopy,
    packages: Option<(Install, Loan)>,
}

/// A copy, or the run of the install step that failed to make one.
type Prepared = std::result::Result<ReadyCopy, CommandRun>;

/// Runs commands on a gate's trees, as a `[verify]` table says.
pub(crate) struct TreeRunner<'a> {
    repo: &'a Repo,
    pub verify: &'a VerifyPolicy,
    environment: &'a Environment,
    pub sandbox: Sandbox,
    mirrors: MirrorSettings,
    report: Option<ReportPattern>,
    cache: BuildCache,
    packages: Packages<'a>,
    spares: SpareCopies,
}

impl<'a> TreeRunner<'a> {
    /// Checks the form of the settings in `verify`. It writes nothing and runs none of the project's code.
    pub fn new(gate: &'a Gate, verify: &'a VerifyPolicy) -> Result<Self> {
        let (repo, environment) = (gate.repo(), gate.environment());
        let storage = storage_path(repo.git_dir());
        let mut mirrors = MirrorSettings::default();
        if verify.setup.is_some() {
            let home = environment.get_os("HOME").map(PathBuf::from);
            let home = home.or_else(own_home).unwrap_or("/".into());
            mirrors = MirrorSettings::read(environment, &home, &verify.pass_env);
            mirrors.variables.extend(verify.setup_env.clone());
        }
        // A pusher who can set the hook's variables must not choose the mirror of other pushes.
        let settings = format!("{mirrors:?} {:?} {:?}", verify.readable, verify.pass_env);
        let report = verify.report.as_deref().map(ReportPattern::new);
        Ok(Self {
            sandbox: sandbox_for(repo, gate.policy(), verify)?,
            report: report.transpose()?,
            cache: BuildCache::new(&storage, &verify.cache)?,
            packages: Packages::new(repo, verify, &storage, settings),
            spares: SpareCopies::new(&storage, slot_count(verify)),
            repo,
            verify,
            environment,
            mirrors,
        })
    }

    /// A digest of the settings that can change a run's result, apart from its command.
    pub(crate) fn settings_fingerprint(&self) -> String {
        let verify = self.verify;
        let settings = (
            (&verify.setup, verify.setup_files.written(), &self.mirrors),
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

    /// Waits for a slot, and runs a command in a clean copy of a tree. `None` means that the deadline
    /// came first, which says nothing of the tree.
    ///
    /// An error means that no copy could be made, as on a full disk or for a tree that git would
    /// not check out.
    pub fn run(&self, run: &TreeRun<'_>, pace: Pace<'_>) -> Result<Option<CommandRun>> {
        let mut result = Ok(None);
        self.run_together(&[*run], pace, &mut |_, run| result = run);
        result
    }

    /// Like [`Self::run`] for each of `runs`, as many at once as there are free slots. `on_end` gets the
    /// index and the result of each. After one that cannot start, no more are started.
    pub fn run_together(
        &self,
        runs: &[TreeRun<'_>],
        mut pace: Pace<'_>,
        on_end: &mut dyn FnMut(usize, Result<Option<CommandRun>>),
    ) {
        let (verify, sandbox, deadline) = (self.verify, &self.sandbox, pace.deadline);
        let (sender, ended) = mpsc::channel();
        thread::scope(|scope| {
            for (index, run) in runs.iter().enumerate() {
                // A repository belongs to one thread, so the copies are made here.
                let (slot, ready) = match self.ready_in_a_slot(run, &mut pace) {
                    Ok(Some((slot, Ok(ready)))) => (slot, ready),
                    other => {
                        let failure = other.map(|it| it.and_then(|(_, ready)| ready.err()));
                        let ended = failure.transpose().map(|it| unless_late(it, deadline));
                        on_end(index, ended.unwrap_or(Ok(None)));
                        break;
                    }
                };
                let (sender, command) = (sender.clone(), run.command);
                let report = self.report.as_ref().filter(|_| run.with_report);
                scope.spawn(move || {
                    let place = Place::Sandboxed(sandbox, &ready.copy.scratch);
                    let task = Task {
                        report,
                        ..Task::shell(command, place)
                    };
                    let finished = unless_late(supervise(verify, task, deadline), deadline);
                    drop(slot);
                    // The receiver outlives every sender.
                    let _ = sender.send((index, ready, finished));
                });
            }
            drop(sender);
            loop {
                match ended.recv_timeout(POLL_INTERVAL) {
                    Ok((index, ready, finished)) => {
                        if matches!(&finished, Ok(Some(run)) if has_exited(run)) {
                            let run = &runs[index];
                            let keeps_cache = run.version.is_accepted && run.overwritten.is_empty();
                            self.put_away(ready, keeps_cache);
                        }
                        on_end(index, finished);
                    }
                    Err(RecvTimeoutError::Timeout) => (pace.tick)("running"),
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
        });
    }

    /// Like [`Self::run`], for the install step alone, whatever is kept of it.
    pub fn run_setup(&self, version: Version, pace: Pace<'_>) -> Result<Option<CommandRun>> {
        self.in_a_slot(pace, |pace| {
            let copy = self.copy_of(version, None, pace)?;
            self.run_setup_in(&copy.scratch, pace)
        })
    }

    /// Makes a copy for any number of commands, which holds no slot between them.
    pub fn open_copy(&self, run: &TreeRun<'_>, mut pace: Pace<'_>) -> Result<Option<Prepared>> {
        Ok(self
            .ready_in_a_slot(run, &mut pace)?
            .map(|(_, ready)| ready))
    }

    /// Like [`Self::run`], in a copy from [`Self::open_copy`].
    pub fn run_in(
        &self,
        ready: &ReadyCopy,
        command: &str,
        pace: Pace<'_>,
    ) -> Result<Option<CommandRun>> {
        self.in_a_slot(pace, |pace| {
            let running = &mut || (pace.tick)("running");
            let place = Place::Sandboxed(&self.sandbox, &ready.copy.scratch);
            let task = Task {
                on_tick: Some(running),
                ..Task::shell(command, place)
            };
            supervise(self.verify, task, pace.deadline)
        })
    }

    /// Keeps for later runs what the commands in `ready` have left untouched, and with `keeps_cache`
    /// what they have built.
    pub fn put_away(&self, ready: ReadyCopy, keeps_cache: bool) {
        if let Some((install, loan)) = ready.packages {
            install.take_back(&ready.copy.scratch, loan);
        }
        if keeps_cache {
            // A cache that cannot be kept costs only time, and the run's result stands.
            let _ = self.cache.promote(&ready.copy.scratch);
        }
        if self.has_mounts() {
            self.spares.keep(ready.copy);
        }
    }

    /// Removes the kept packages, so that the next run shows whether the install step works today.
    pub fn forget_packages(&self) {
        self.packages.installs.remove_all_but(0);
    }

    /// Checks that the sandbox starts, and returns warnings of the settings that weaken it.
    pub fn probe(&self) -> Result<Vec<String>> {
        let scratch = ScratchDir::create(&create_storage(self.repo.git_dir())?)?;
        let task = Task::shell("true", Place::Sandboxed(&self.sandbox, &scratch));
        let run = supervise(self.verify, task, Instant::now() + PROBE_TIME)?;
        if run.succeeded() {
            return Ok(self.sandbox.warnings());
        }
        let cause = format!("the sandbox cannot start: {}", run.output.trim());
        Err(Error::environment(cause).with_hint(self.sandbox.cure(&run.output)))
    }

    /// Only bubblewrap gives each copy the same path, which installed packages may name, and makes
    /// sure that no process is left to change a copy later.
    fn has_mounts(&self) -> bool {
        self.verify.sandbox == SandboxChoice::Bubblewrap
    }

    fn wait_for_slot(&self, pace: &mut Pace<'_>) -> Result<Option<Slot>> {
        let storage = create_storage(self.repo.git_dir())?;
        let waiting = &mut || (pace.tick)("waiting for other runs");
        Slot::acquire(&storage, slot_count(self.verify), pace.deadline, waiting)
    }

    fn in_a_slot(
        &self,
        mut pace: Pace<'_>,
        work: impl FnOnce(&mut Pace<'_>) -> Result<CommandRun>,
    ) -> Result<Option<CommandRun>> {
        match self.wait_for_slot(&mut pace)? {
            Some(_slot) => unless_late(work(&mut pace), pace.deadline),
            None => Ok(None),
        }
    }

    fn ready_in_a_slot(
        &self,
        run: &TreeRun<'_>,
        pace: &mut Pace<'_>,
    ) -> Result<Option<(Slot, Prepared)>> {
        let slot = self.wait_for_slot(pace)?;
        slot.map(|slot| Ok((slot, self.make_ready(run, pace)?)))
            .transpose()
    }

    fn make_ready(&self, run: &TreeRun<'_>, pace: &mut Pace<'_>) -> Result<Prepared> {
        let reuses_files = self.has_mounts();
        let mut install = None;
        if reuses_files && self.verify.setup.is_some() {
            let installer = |version, name: &str| self.install(version, name, pace);
            let (own, relatives) = (run.version, run.relatives);
            match self.packages.obtain(own, relatives, installer)? {
                Ok(kept) => install = Some(kept),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        let copy = self.copy_of(run.version, install.as_ref().map(|it| it.made), pace)?;
        let lend = |install: Install| install.lend(&copy.scratch).map(|loan| (install, loan));
        let packages = install.map(lend).transpose()?;
        if !reuses_files && self.verify.setup.is_some() {
            let setup = self.run_setup_in(&copy.scratch, pace)?;
            if !setup.succeeded() {
                return Ok(Err(setup));
            }
        }
        for (path, text) in run.overwritten {
            fs::write(copy.scratch.tree().join(path), text)
                .map_err(Error::cannot(format_args!("overwrite {}", path.display())))?;
        }

        Ok(Ok(ReadyCopy { copy, packages }))
    }

    /// A checkout of `version`, whose files are newer than `built`.
    fn copy_of(
        &self,
        version: Version,
        built: Option<SystemTime>,
        pace: &mut Pace<'_>,
    ) -> Result<TreeCopy> {
        let export = self.repo.export(version.tree)?;
        let copy = self.spares.prepare(&export, &self.cache, built, &mut |_| {
            (pace.tick)("running");
            match Instant::now() < pace.deadline {
                true => Ok(()),
                false => Err(Error::environment("no time is left to copy the tree")),
            }
        })?;
        make_checkout(self.repo, version, copy.scratch.tree(), self.has_mounts())?;
        Ok(copy)
    }

    /// Runs the install step on `version`, and keeps what it leaves as `name`.
    fn install(&self, version: Version, name: &str, pace: &mut Pace<'_>) -> Result<Installed> {
        let copy = self.copy_of(version, None, pace)?;
        let before = PathsBefore::of(&copy.scratch);
        let run = self.run_setup_in(&copy.scratch, pace)?;
        if !run.succeeded() {
            return Ok(Err(run));
        }
        let install = self.packages.installs.keep(name, &copy.scratch, &before)?;
        self.spares.keep(copy);
        Ok(Ok(install))
    }

    /// Runs the install step, with the network. If it fails, the run ends as [`Ending::SetupFailed`].
    fn run_setup_in(&self, scratch: &ScratchDir, pace: &mut Pace<'_>) -> Result<CommandRun> {
        (self.mirrors.write_files(&scratch.home()))
            .map_err(Error::cannot("write the mirrors' settings"))?;
        let sandbox = self.sandbox.with_network(self.mirrors.paths());
        let settings = self.mirrors.variables.iter();
        let settings = settings.map(|(name, value)| (name.clone(), OsString::from(value)));
        let passed = self.verify.pass_env.iter();
        let passed =
            passed.filter_map(|name| Some((name.clone(), self.environment.get_os(name)?.into())));
        let installing = &mut || (pace.tick)("installing packages");
        let script = self.verify.setup.as_deref().unwrap_or_default();
        let task = Task {
            variables: settings.chain(passed).collect(),
            on_tick: Some(installing),
            ..Task::shell(script, Place::Sandboxed(&sandbox, scratch))
        };
        let mut run = supervise(self.verify, task, pace.deadline)?;
        for name in &self.verify.pass_env {
            let token = self.environment.get(name).unwrap_or_default();
            if token.len() >= SHORTEST_TOKEN {
                run.output = run.output.replace(token, "[hidden]");
            }
        }
        if !matches!(
            run.ending,
            Ending::Exited(0) | Ending::NotStarted | Ending::DiskFull
        ) {
            run.output += &format!("\nthe install step {}\n", run.ending);
            (run.ending, run.report) = (Ending::SetupFailed, Err(ReportFault::NotWritten));
        }
        Ok(run)
    }
}

/// Runs `task` within the limits of `verify`, and until `deadline` at most.
fn supervise(verify: &VerifyPolicy, mut task: Task<'_>, deadline: Instant) -> Result<CommandRun> {
    let time_left = deadline.saturating_duration_since(Instant::now());
    task.limits = Limits {
        time: Some(time_left.min(Duration::from_secs(verify.timeout_secs))),
        ..Limits::for_untrusted_code(verify.memory_mb)
    };
    let (process, now) = (std::process::id(), Timestamp::now().as_nanosecond());
    let supervisor = Supervisor {
        program: &this_program(),
        tag: &format!("{process}-{now}"),
        lock: None,
    };
    supervisor.run(task)
}

/// `finished`, or `None` if the `deadline` has cut it short.
fn unless_late(finished: Result<CommandRun>, deadline: Instant) -> Result<Option<CommandRun>> {
    let is_in_time = finished.as_ref().is_ok_and(has_exited) || Instant::now() < deadline;
    is_in_time.then_some(finished).transpose()
}

/// How many runs one gate allows at once. By default that is half the processors, since test runners
/// use several, and at least two, so that one slow run does not hold up every other push.
fn slot_count(verify: &VerifyPolicy) -> NonZeroUsize {
    let processors = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let count = verify.parallel.unwrap_or((processors / 2).clamp(2, 8));
    NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN)
}
