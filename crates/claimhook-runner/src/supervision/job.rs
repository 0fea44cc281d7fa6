//! The caller's side of supervision: starts a supervisor for a command, and enforces its limits.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};

use super::child::watch_exit;
use super::descendants::{TAG_VARIABLE, kill_tagged};
use super::interrupt::{self, POLL_INTERVAL};
use super::job_result::{JobEnd, JobResult};
use super::log::LogFile;
use super::output::{OutputWatcher, SharedListener};
use super::supervisor::SUPERVISE_SUBCOMMAND;

/// The variables that would lead a command in a checkout to the user's own working tree.
const LOCATION_VARIABLES: [&str; 5] = [
    "OLDPWD",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];

/// A command to run under a supervisor.
pub(crate) struct Job<'a> {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where it starts.
    pub dir: JobDir<'a>,
    /// Variables to add to the environment that it inherits.
    pub variables: Vec<(String, OsString)>,
    /// The file that is its standard input. Without one the input is empty.
    pub input: Option<&'a Path>,
    /// The log that takes its output.
    pub log: Option<&'a LogFile>,
    /// Is given each line of its output.
    pub listener: Option<SharedListener>,
    /// How long it may run.
    pub timeout: Option<Duration>,
    /// How long it may print nothing.
    pub idle_timeout: Option<Duration>,
}

/// The directory in which a [`Job`] starts.
#[derive(Clone, Copy)]
pub(crate) enum JobDir<'a> {
    /// The user's own working directory, to which the inherited variables belong.
    User(&'a Path),
    /// A checkout. The inherited variables that name the user's directories are taken out.
    Checkout(&'a Path),
}

impl<'a> Job<'a> {
    /// A job that runs `script` with `sh`, with no log and no limits.
    pub fn shell(script: &str, dir: JobDir<'a>) -> Self {
        Self {
            command: ["sh", "-c", script].map(OsString::from).to_vec(),
            dir,
            variables: Vec::new(),
            input: None,
            log: None,
            listener: None,
            timeout: None,
            idle_timeout: None,
        }
    }

    /// The limit that the job has passed after `elapsed`, with the last `silence` of it silent.
    fn passed_limit(&self, elapsed: Duration, silence: Duration) -> Option<JobEnd> {
        let total = self.timeout.filter(|&limit| elapsed > limit);
        let idle = self.idle_timeout.filter(|&limit| silence > limit);
        total
            .map(JobEnd::TimedOut)
            .or(idle.map(JobEnd::IdleTimedOut))
    }
}

/// Runs jobs, each under a supervisor process of its own.
#[derive(Clone, Copy)]
pub(crate) struct JobRunner<'a> {
    /// The binary that has the [`SUPERVISE_SUBCOMMAND`].
    pub supervisor: &'a Path,
    /// Put in the environment of every job, so that [`kill_tagged`] can find what survives.
    pub tag: &'a str,
    /// A locked file that each supervisor keeps open until its job's descendants have ended.
    pub lock: &'a File,
}

/// A supervisor that has been started, with our ends of its streams.
struct SupervisorProcess {
    child: Child,
    control: UnixStream,
    output: PipeReader,
}

impl JobRunner<'_> {
    /// Runs `job` to its end. When this returns, also after a signal, all that it started is gone.
    pub fn run(&self, job: &Job) -> Result<JobResult> {
        interrupt::check()?;
        let log = job.log.map(LogFile::open).transpose()?;
        let supervisor = self
            .start_supervisor(job)
            .map_err(Error::cannot("start the runner's supervisor"))?;
        let exit = watch_exit(supervisor.child);
        let started = Instant::now();
        let output = OutputWatcher::start(supervisor.output, log, job.listener.clone());

        let mut passed_limit = None;
        let status = loop {
            if let Ok(status) = exit.recv_timeout(POLL_INTERVAL) {
                break status.map_err(Error::cannot("wait for the runner's supervisor"))?;
            }
            passed_limit = passed_limit.or(job.passed_limit(started.elapsed(), output.silence()));
            if passed_limit.is_some() || interrupt::caught_signal().is_some() {
                // This tells the supervisor to end the job. It fails only if that is gone already.
                let _ = supervisor.control.shutdown(Shutdown::Write);
            }
        };
        if status.signal().is_some() {
            // The supervisor was killed before it could end the job's descendants.
            kill_tagged(self.tag);
        }
        let tail = output.finish();
        interrupt::check()?;
        let code = status
            .code()
            .unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        Ok(JobResult {
            end: passed_limit.unwrap_or(JobEnd::Exited(code)),
            tail,
            start_failure: read_start_failure(supervisor.control),
        })
    }

    fn start_supervisor(&self, job: &Job) -> io::Result<SupervisorProcess> {
        let mut command = Command::new(self.supervisor);
        command
            .arg0("claimhook")
            .args([SUPERVISE_SUBCOMMAND, "--"])
            .arg(job.input.unwrap_or(Path::new("/dev/null")))
            .args(&job.command)
            .envs(job.variables.iter().cloned())
            .env(TAG_VARIABLE, self.tag);
        match job.dir {
            JobDir::User(dir) if dir.is_dir() => {
                command.current_dir(dir);
            }
            // The user may remove that directory during a run, and the job must still start.
            JobDir::User(_) => {}
            JobDir::Checkout(dir) => {
                // Some agents go by $PWD, and not by their real working directory.
                command.current_dir(dir).env("PWD", dir);
                for variable in LOCATION_VARIABLES {
                    command.env_remove(variable);
                }
            }
        }
        let (control, their_control) = UnixStream::pair()?;
        let (output, their_output) = io::pipe()?;
        let child = command
            .stdin(OwnedFd::from(their_control))
            .stdout(self.lock.try_clone()?)
            .stderr(their_output)
            .spawn()?;
        Ok(SupervisorProcess {
            child,
            control,
            output,
        })
    }
}

/// What a supervisor that has exited wrote to `control`: why it could not start its command.
fn read_start_failure(mut control: UnixStream) -> Option<String> {
    control.set_nonblocking(true).ok()?;
    let mut cause = String::new();
    // What was read before an error is kept, and is all that there is.
    let _ = control.read_to_string(&mut cause);
    (!cause.is_empty()).then_some(cause)
}
