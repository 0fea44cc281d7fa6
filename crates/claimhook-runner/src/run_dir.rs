//! The runner's directory inside the clone's `.git`, and the locks that keep other runners out.

use std::fs::{self, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::lease::LeaseRequest;
use claimhook_core::text::fingerprint;
use claimhook_git::Repo;
use claimhook_git::checkout::GitLauncher;
use claimhook_report::night::NightFiles;
use jiff::Timestamp;

use crate::events::{RunEvent, RunObserver};
use crate::supervision::{JobRunner, LogFile, interrupt};

/// How long a runner that was just killed may take to release its locks.
const RELEASE_WAIT: Duration = Duration::from_millis(300);

/// How long a killed run's processes may take to finish. A push may be waiting for the judge.
const LEFTOVER_WAIT: Duration = Duration::from_secs(180);

/// The directory of a clone's runs, as one job uses it: the state and the logs, which all jobs
/// share, and that job's own repository and scratch files.
///
/// A value of this type proves that this run holds the directory's locks, and that no process of
/// an earlier run still does.
pub(crate) struct RunDir {
    run: Arc<LockedRun>,
    /// The job's index, from 0.
    job: usize,
    /// Put in the environment of the job's commands. It starts with the run's id.
    tag: String,
}

struct LockedRun {
    files: NightFiles,
    id: String,
    git_launcher: GitLauncher,
    /// Shared with each git process and supervisor, so it stays locked until the last has ended.
    children_lock: File,
    /// Held by this process alone, so it is free as soon as the runner dies.
    _runner_lock: File,
}

impl RunDir {
    /// Makes and locks the directory of `clone`, for its first job. It is an error if another runner holds it.
    pub fn lock(
        clone: &Repo,
        environment: &Environment,
        observer: &dyn RunObserver,
    ) -> Result<Self> {
        let files = NightFiles::of(clone);
        let path = files.dir();
        fs::create_dir_all(path.join("logs"))
            .map_err(Error::cannot(format!("make {}", path.display())))?;
        let runner_lock = lock_out_other_runners(&files.lock_file())?;
        let children_lock = wait_for_leftovers(&path.join("busy"), observer)?;
        let shared_lock = children_lock
            .try_clone()
            .map_err(Error::cannot("share the runner's lock"))?;
        let now = Timestamp::now().as_nanosecond();
        let run = LockedRun {
            files,
            id: format!("{}-{now}", std::process::id()),
            git_launcher: GitLauncher::new(shared_lock, environment),
            children_lock,
            _runner_lock: runner_lock,
        };
        Ok(Self::of_job(Arc::new(run), 0))
    }

    /// The same directory as the job at `index` uses it.
    pub fn for_job(&self, index: usize) -> Result<Self> {
        let dir = Self::of_job(Arc::clone(&self.run), index);
        let path = dir.path("");
        fs::create_dir_all(&path).map_err(Error::cannot(format!("make {}", path.display())))?;
        Ok(dir)
    }

    fn of_job(run: Arc<LockedRun>, job: usize) -> Self {
        let tag = format!("{}.{job}", run.id);
        Self { run, job, tag }
    }

    /// The job's index, from 0.
    pub fn job(&self) -> usize {
        self.job
    }

    /// The id with which this run tags its processes, so that a later run can find any survivor.
    pub fn run_id(&self) -> &str {
        &self.run.id
    }

    /// The files that all jobs share.
    pub fn files(&self) -> &NightFiles {
        &self.run.files
    }

    /// The path of the job's own file or directory `name`.
    pub fn path(&self, name: &str) -> PathBuf {
        let top = self.files().dir();
        match self.job {
            0 => top.join(name),
            index => top.join(format!("job-{}", index + 1)).join(name),
        }
    }

    /// The directory of the logs.
    pub fn logs_dir(&self) -> PathBuf {
        self.files().dir().join("logs")
    }

    /// The log called `name`, which is usually the name of an attempt.
    pub fn log(&self, name: &str) -> LogFile {
        LogFile::at(self.files().log_file(name))
    }

    /// A request for no leases on `branch`, in the name of this clone.
    ///
    /// The name is the same in each run here. A copy of the clone, as in another container of the
    /// same image, has another host name or another path.
    pub fn lease_request(&self, branch: &str) -> LeaseRequest {
        let host = nix::unistd::gethostname().unwrap_or_default();
        // Two machines can have one name, and their clones one path.
        let made = self.files().dir().metadata().and_then(|dir| dir.created());
        let made = format!("{:?}", made.ok());
        let dir = self.files().dir().as_os_str();
        let mut request = LeaseRequest::default();
        request.holder = fingerprint([host.as_bytes(), dir.as_bytes(), made.as_bytes()]);
        request.host = host.to_string_lossy().into_owned();
        request.branch = branch.to_owned();
        request
    }

    /// Starts git processes that the next run will wait for.
    pub fn git_launcher(&self) -> &GitLauncher {
        &self.run.git_launcher
    }

    /// Runs commands under the binary `supervisor`, in processes that the next run will wait for.
    pub fn job_runner<'a>(&'a self, supervisor: &'a Path) -> JobRunner<'a> {
        JobRunner {
            supervisor,
            tag: &self.tag,
            lock: &self.run.children_lock,
        }
    }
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
fn wait_for_leftovers(path: &Path, observer: &dyn RunObserver) -> Result<File> {
    if let Some(lock) = try_lock_for(path, RELEASE_WAIT)? {
        return Ok(lock);
    }
    observer.event(RunEvent::WaitingForLastRun);
    try_lock_for(path, LEFTOVER_WAIT)?.ok_or_else(|| {
        Error::environment("a git process of the last run is still running")
            .with_hint(format!("End the process that holds {}.", path.display()))
    })
}

/// Locks the file at `path`. Returns `None` if another process still holds it after `limit`.
fn try_lock_for(path: &Path, limit: Duration) -> Result<Option<File>> {
    let cannot_lock = || Error::cannot(format!("lock {}", path.display()));
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
        .map_err(cannot_lock())?;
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
