//! The runner's directory inside the clone's `.git`, the locks that keep other runners out, and the
//! processes that hold those locks.

use std::fs::{self, File, TryLockError};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::secrets::mask;
use claimhook_git::{Git, Repo};
use claimhook_report::night::NightFiles;
use claimhook_sandbox::{Supervisor, interrupt, this_program};
use jiff::Timestamp;

/// How long a runner that was just killed may take to release its locks.
const RELEASE_WAIT: Duration = Duration::from_millis(300);

/// How long a killed run's processes may take to finish. A push may be waiting for the judge.
const LEFTOVER_WAIT: Duration = Duration::from_secs(180);

/// The directory of a clone's runs, as one job uses it: the state and the logs, which all jobs
/// share, and that job's own repository and scratch files.
///
/// A value of this type proves that this run holds the directory's locks, and that no process of
/// an earlier run still does.
#[derive(Clone)]
pub(crate) struct RunDir {
    /// The files that all jobs share.
    pub files: NightFiles,
    /// The id with which this run tags its processes, so that a later run can find any survivor.
    pub run_id: String,
    /// The job's index, from 0.
    pub job: usize,
    /// Put in the environment of the job's commands. It starts with the run's id.
    tag: String,
    /// The program that supervises commands.
    supervisor: PathBuf,
    has_askpass: bool,
    /// Shared with each git process and supervisor, so it stays locked until the last has ended.
    children_lock: Arc<File>,
    /// Held by this process alone, so it is free as soon as the runner dies.
    _runner_lock: Arc<File>,
}

impl RunDir {
    /// Makes and locks the directory of `clone`, for its first job. It is an error if another runner
    /// holds it. It calls `on_wait` if it must wait for the processes of a run that was killed.
    pub fn lock(clone: &Repo, environment: &Environment, on_wait: impl FnOnce()) -> Result<Self> {
        let files = NightFiles::of(clone);
        make_dir(&files.logs_dir())?;
        let runner_lock = lock_out_other_runners(&files.lock_file())?;
        let children_lock = wait_for_leftovers(&files.dir().join("busy"), on_wait)?;
        let now = Timestamp::now().as_nanosecond();
        let run_id = format!("{}-{now}", std::process::id());
        Ok(Self {
            tag: format!("{run_id}.0"),
            job: 0,
            files,
            run_id,
            supervisor: this_program(),
            has_askpass: environment.get_os("SSH_ASKPASS").is_some(),
            children_lock: Arc::new(children_lock),
            _runner_lock: Arc::new(runner_lock),
        })
    }

    /// The same directory as the job at `index` uses it.
    pub(crate) fn for_job(&self, index: usize) -> Result<Self> {
        let mut dir = self.clone();
        (dir.job, dir.tag) = (index, format!("{}.{index}", self.run_id));
        make_dir(&dir.path(""))?;
        Ok(dir)
    }

    /// The path of the job's own file or directory `name`.
    pub fn path(&self, name: &str) -> PathBuf {
        let top = self.files.dir();
        match self.job {
            0 => top.join(name),
            index => top.join(format!("job-{}", index + 1)).join(name),
        }
    }

    /// Runs the user's commands and the agent, in processes that the next run will wait for.
    pub fn supervisor(&self) -> Supervisor<'_> {
        Supervisor {
            program: &self.supervisor,
            tag: &self.tag,
            lock: Some(&self.children_lock),
        }
    }

    /// The command for a `git` that asks no questions, and that the next run will wait for.
    ///
    /// It has a process group of its own, so that a signal to the runner's group cannot cut a ref
    /// update or a push in half.
    pub(crate) fn git_command(&self, git: Git) -> Result<Command> {
        let lock = self.children_lock.try_clone();
        let mut command = git.into_command();
        command
            .stdin(lock.map_err(Error::cannot("share the runner's lock"))?)
            .process_group(0)
            .env("GIT_TERMINAL_PROMPT", "0")
            // The checkout's pre-push hook knows an agent's push by this variable.
            .env_remove("CLAIMHOOK_ITEM");
        // Nobody is there to type a passphrase, and ssh would wait for one.
        if !self.has_askpass {
            command.env("SSH_ASKPASS", "false");
        }
        command.env("SSH_ASKPASS_REQUIRE", "force");
        Ok(command)
    }

    /// Runs `git`, which must succeed, and returns its output without trailing white space.
    pub fn run_git(&self, git: Git) -> Result<String> {
        self.run_git_allowing(git, &[])
    }

    /// Like [`Self::run_git`], but the exit codes in `harmless` are no failure.
    pub(crate) fn run_git_allowing(&self, git: Git, harmless: &[i32]) -> Result<String> {
        let output = self.git_command(git)?.output();
        let output = output.map_err(Error::cannot("run git"))?;
        match output.status.code() {
            Some(code) if code == 0 || harmless.contains(&code) => {
                Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
            }
            _ => Err(Error::environment(format!(
                "git failed in the runner's checkout\n{}",
                mask(String::from_utf8_lossy(&output.stderr).trim())
            ))),
        }
    }
}

/// Makes a directory and those above it, with an error that names it.
pub(crate) fn make_dir(path: &Path) -> Result {
    fs::create_dir_all(path).map_err(Error::cannot(format!("make {}", path.display())))
}

/// Writes a file, with an error that names it.
pub(crate) fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result {
    fs::write(path, content).map_err(Error::cannot(format!("write {}", path.display())))
}

/// Takes the lock that only one runner can hold, and writes this process's id into it.
fn lock_out_other_runners(path: &Path) -> Result<File> {
    let Some(lock) = try_lock_for(path, RELEASE_WAIT)? else {
        let holder = fs::read_to_string(path).unwrap_or_default();
        let cause = format!(
            "another runner is already running in this clone, as process {}",
            holder.trim()
        );
        return Err(Error::environment(cause).with_hint(
            "Let it finish, or end it with `claimhook stop`. For several agents at once, use --jobs.",
        ));
    };
    write_file(path, std::process::id().to_string())?;
    Ok(lock)
}

/// Takes the lock that the processes of an earlier run hold until they end.
fn wait_for_leftovers(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    if let Some(lock) = try_lock_for(path, RELEASE_WAIT)? {
        return Ok(lock);
    }
    on_wait();
    try_lock_for(path, LEFTOVER_WAIT)?.ok_or_else(|| {
        Error::environment("a git process of the last run is still running")
            .with_hint(format!("End the process that holds {}.", path.display()))
    })
}

/// Locks the file at `path`. Returns `None` if another process still holds it after `limit`.
fn try_lock_for(path: &Path, limit: Duration) -> Result<Option<File>> {
    let cannot_lock = || Error::cannot(format!("lock {}", path.display()));
    let mut options = File::options();
    let file = options.read(true).append(true).create(true).open(path);
    let file = file.map_err(cannot_lock())?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(cause)) => return Err(cannot_lock()(cause)),
            Err(TryLockError::WouldBlock) if started.elapsed() > limit => return Ok(None),
            Err(TryLockError::WouldBlock) => interrupt::sleep(Duration::from_millis(10))?,
        }
    }
}
