//! Runs one command on one tree as the policy says, and decides what pushed code must not see.

use std::num::NonZeroUsize;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::{Policy, SandboxChoice};
use claimhook_core::text::fingerprint;
use claimhook_git::{Id, Repo};
use claimhook_sandbox::{
    BuildCache, CommandRun, Ending, Limits, Place, ReportPattern, Sandbox, SandboxAccess,
    ScratchDir, Slot, SpareCopies, Supervisor, Task, machine_memory_mb, this_program,
};
use jiff::Timestamp;
use nix::unistd::{User, geteuid};

use super::checkout::make_checkout;
use crate::gate::Gate;

/// The size of each of a run's `/tmp`, `/dev/shm` and home directory.
const TEMP_BYTES: u64 = 2 << 30;

/// Directories that hold the system's programs, and so cannot be hidden as a whole.
const SYSTEM_DIRECTORIES: &[&str] = &[
    "/",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/local",
    "/usr/sbin",
    "/usr/share",
];

/// How many processes and threads a run may have at once.
const MAX_PROCESSES: usize = 4096;

/// How long the sandbox may take to run `true`.
const PROBE_TIME: Duration = Duration::from_secs(60);

/// One command to run on one tree.
#[derive(Clone, Copy)]
pub struct TreeRun<'a> {
    /// The tree. It may be stored, just pushed, or temporary.
    pub tree: Id,
    /// The commit that has this tree, or from which it was made. It gives the copy its history.
    pub commit: Id,
    /// What `sh` runs at the top of the copy.
    pub command: &'a str,
    /// Whether to read the report that the policy names, if it names one.
    pub with_report: bool,
    /// Whether the tree is that of an accepted commit, so that what it builds may be kept.
    pub is_accepted: bool,
    /// Files of the tree to overwrite in the copy, each with its new text.
    pub overwritten: &'a [(PathBuf, &'a str)],
}

impl<'a> TreeRun<'a> {
    /// The run of the verify `command` on a `tree` that is not accepted.
    pub fn of(tree: Id, commit: Id, command: &'a str) -> Self {
        Self {
            tree,
            commit,
            command,
            with_report: true,
            is_accepted: false,
            overwritten: &[],
        }
    }
}

/// Runs commands on a gate's trees, as its `[verify]` says.
pub(crate) struct TreeRunner<'a> {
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
    pub(crate) fn settings_fingerprint(&self) -> String {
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

    /// Waits for a slot, and runs a command in a clean copy of a tree. `tick` is told again and again
    /// what is being done. `None` means that `deadline` came first, which says nothing of the tree.
    ///
    /// An error means that no copy could be made, as on a full disk or for a tree that git would
    /// not check out.
    pub fn run(
        &self,
        run: &TreeRun<'_>,
        deadline: Instant,
        tick: &mut dyn FnMut(&str),
    ) -> Result<Option<CommandRun>> {
        let storage = create_storage(self.repo.git_dir())?;
        let waiting = &mut || tick("waiting for other runs");
        let Some(_slot) = Slot::acquire(&storage, slot_count(), deadline, waiting)? else {
            return Ok(None);
        };
        let spares = SpareCopies::new(&storage, slot_count());
        let copy = spares.prepare(&self.repo.export(run.tree)?, &self.cache, &mut |_| {
            tick("running");
            match Instant::now() < deadline {
                true => Ok(()),
                false => Err(Error::environment("no time is left to copy the tree")),
            }
        });
        let Some(time_left) = deadline.checked_duration_since(Instant::now()) else {
            return Ok(None);
        };
        let copy = copy?;
        make_checkout(
            self.repo,
            &storage,
            run.commit,
            run.tree,
            copy.scratch.tree(),
            self.policy.verify.sandbox == SandboxChoice::Bubblewrap,
        )?;
        for (path, text) in run.overwritten {
            fs::write(copy.scratch.tree().join(path), text)
                .map_err(Error::cannot(format_args!("overwrite {}", path.display())))?;
        }

        let running = &mut || tick("running");
        let task = Task {
            report: self.report.as_ref().filter(|_| run.with_report),
            on_tick: Some(running),
            ..Task::shell(run.command, Place::Sandboxed(&self.sandbox, &copy.scratch))
        };
        let finished = self.supervise(task, time_left)?;
        if finished.ending == Ending::TimedOut(time_left) {
            return Ok(None);
        }
        if matches!(finished.ending, Ending::Exited(_)) {
            if run.is_accepted {
                // A cache that cannot be kept costs only time, and the run's result stands.
                let _ = self.cache.promote(&copy.scratch);
            }
            // Only bubblewrap makes sure that no process is left to change the copy later.
            if self.policy.verify.sandbox == SandboxChoice::Bubblewrap {
                spares.keep(copy);
            }
        }
        Ok(Some(finished))
    }

    /// Checks that the sandbox starts, and returns warnings of the settings that weaken it.
    pub fn probe(&self) -> Result<Vec<String>> {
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
                "{}-{}",
                std::process::id(),
                Timestamp::now().as_nanosecond()
            ),
            lock: None,
        };
        supervisor.run(task)
    }
}

/// How many runs one gate allows at once: half the processors, since test runners use several.
/// There are at least two, so that one slow run does not hold up every other push.
fn slot_count() -> NonZeroUsize {
    let processors = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    NonZeroUsize::new((processors / 2).clamp(2, 8)).unwrap_or(NonZeroUsize::MIN)
}

/// The directory of the copies, the build cache and the slots. It may be deleted while nobody pushes.
fn storage_path(git_dir: &Path) -> PathBuf {
    git_dir.join("claimhook-verify")
}

/// Makes that directory if there is none, for every Unix user who may write the gate's objects.
fn create_storage(git_dir: &Path) -> Result<PathBuf> {
    let path = storage_path(git_dir);
    // Another push may be first, and then its directory serves.
    if !path.is_dir()
        && let Err(error) = create_shared(git_dir, &path)
        && !path.is_dir()
    {
        return Err(Error::cannot(format!("make {}", path.display()))(error)
            .with_hint("Every user who pushes must be able to write the gate's directory."));
    }
    Ok(path)
}

/// Builds the directory aside, so that no other user meets it before it is shared.
fn create_shared(git_dir: &Path, path: &Path) -> io::Result<()> {
    let objects = fs::metadata(git_dir.join("objects"))?;
    let new = tempfile::TempDir::with_prefix_in("claimhook-tmp-", git_dir)?;
    // A rename replaces an empty directory. With a file in it, another push's rename fails instead.
    let note = "Copies and build caches for [verify]. Safe to delete while nobody pushes.\n";
    fs::write(new.path().join("README"), note)?;
    let owner = geteuid().is_root().then_some(objects.uid());
    // This fails only for a user outside the group of `objects`, who cannot share with it anyway.
    let _ = chown(new.path(), owner, Some(objects.gid()));
    fs::set_permissions(new.path(), objects.permissions())?;
    fs::rename(new.path(), path)
}

/// The sandbox of the gate at `git_dir`.
///
/// Whoever pushes by path sets the hook's variables, so none is read: `~` is the home that the
/// system lists for this user, and the sandbox's program is looked for in the system's directories.
fn sandbox_for(policy: &Policy, git_dir: &Path) -> Result<Sandbox> {
    let verify = &policy.verify;
    let readable = Vec::from_iter(verify.readable.iter().map(|path| with_home_expanded(path)));
    let access = SandboxAccess {
        network: verify.network,
        hidden: hidden_paths(policy, git_dir, &readable),
        readable,
        temp_bytes: TEMP_BYTES,
    };
    Sandbox::new(verify.sandbox.clone(), access, "")
}

/// `path` with the home directory of this process's user in place of a leading `~`.
pub(crate) fn with_home_expanded(path: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().zip(own_home()) {
        Some((rest, home)) => home.iter().chain(rest).collect(),
        None => path.to_owned(),
    }
}

fn own_home() -> Option<PathBuf> {
    Some(User::from_uid(geteuid()).ok()??.dir)
}

/// What stays out of sight even where it lies under a system directory or a readable path.
fn hidden_paths(policy: &Policy, git_dir: &Path, readable: &[PathBuf]) -> Vec<PathBuf> {
    let git_dir = resolved(git_dir);
    let mut hidden = vec![git_dir.clone(), "/home".into(), "/root".into()];
    hidden.extend(own_home().filter(|home| home.is_absolute() && !is_system_directory(home)));
    hidden.extend(subdirectories(Path::new("/home")));
    let key_files = (policy.judge.tables()).filter_map(|judge| judge.api_key_file.as_ref());
    hidden.extend(key_files.map(|file| git_dir.join(file)));
    if let Some(parent) = git_dir.parent() {
        let must_stay_visible =
            is_system_directory(parent) || readable.iter().any(|path| resolved(path) == parent);
        if must_stay_visible {
            hidden.extend(subdirectories(parent).filter(|path| is_repository(path)));
        } else {
            hidden.push(parent.to_owned());
        }
    }
    hidden
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_system_directory(path: &Path) -> bool {
    let path = resolved(path);
    (SYSTEM_DIRECTORIES.iter()).any(|system| path == Path::new(system))
}

fn subdirectories(parent: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
}

fn is_repository(path: &Path) -> bool {
    path.join(".git").exists() || (path.join("HEAD").exists() && path.join("objects").exists())
}
