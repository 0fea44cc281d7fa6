//! Finds and ends the processes of one run, also after the caller is killed.
//!
//! A watchdog shell leads the run's process group and reads a pipe from the caller. When the pipe
//! closes, the caller is dead, and the watchdog ends the run. Without bubblewrap a process can
//! leave the group; it is then known by a variable that it inherited. One that drops the variable
//! too, and outlives its parent, is not found.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::toolchains::SYSTEM_PATH;

const RUN_ID_VARIABLE: &str = "CLAIMHOOK_VERIFY_ID";

/// How often processes are looked for and killed, since they may fork in between.
const KILL_ROUNDS: usize = 100;

/// `$1` is the run's variable with its value. Under bubblewrap, the input has the id of process 1.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
if read -r init; then
  read -r _
  kill -KILL "$init" 0
fi
kill -TERM 0
sleep 1
for file in $(grep -lszxF "$1" /proc/[0-9]*/environ); do
  file=${file#/proc/}
  kill -KILL "${file%/environ}"
done
kill -KILL 0
"#;

/// The processes of one run. Dropping it kills the process group.
pub(crate) struct ProcessGroup {
    watchdog: Child,
    run_id: String,
    /// Process 1 of the run's process namespace, if it has one.
    init: Option<Pid>,
}

/// A live process, as `/proc` tells of it.
struct Process {
    id: Pid,
    parent: Pid,
    group: Pid,
    threads: usize,
    start_time: u64,
}

impl ProcessGroup {
    pub(crate) fn new() -> io::Result<Self> {
        let run_id = format!("{}-{:016x}", std::process::id(), fastrand::u64(..));
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "claimhook-watchdog"])
            .arg(format!("{RUN_ID_VARIABLE}={run_id}"))
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self {
            watchdog,
            run_id,
            init: None,
        })
    }

    pub(crate) fn spawn(&self, mut command: Command) -> io::Result<Child> {
        command
            .env(RUN_ID_VARIABLE, &self.run_id)
            .process_group(self.id().as_raw())
            .spawn()
    }

    /// Notes the process whose death ends the whole run.
    pub(crate) fn set_init(&mut self, init: Pid) -> io::Result<()> {
        self.init = Some(init);
        match &mut self.watchdog.stdin {
            Some(pipe) => pipe.write_all(format!("{init}\n").as_bytes()),
            None => Ok(()),
        }
    }

    /// How many processes and threads the run has.
    pub(crate) fn count_threads(&self) -> usize {
        self.members().iter().map(|process| process.threads).sum()
    }

    /// Tells a run that is still going to end, in a way that lets a wrapper clean up.
    pub(crate) fn interrupt(&self) {
        let _ = match self.init {
            Some(init) => kill(init, Signal::SIGKILL),
            None => killpg(self.id(), Signal::SIGTERM),
        };
    }

    /// Kills what is left of a run that has no process namespace to do so.
    pub(crate) fn kill_remaining(self) {
        if self.init.is_some() {
            return;
        }
        for _ in 0..KILL_ROUNDS {
            let members = self.members();
            if members.is_empty() {
                return;
            }
            for process in members {
                let _ = kill(process.id, Signal::SIGKILL);
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.watchdog.id().cast_signed())
    }

    /// The processes in the group or with the run's variable, and their descendants.
    fn members(&self) -> Vec<Process> {
        let began = read_process(self.id()).map_or(0, |watchdog| watchdog.start_time);
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let candidates = entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter_map(|id| read_process(Pid::from_raw(id)))
            .filter(|process| process.start_time >= began && process.id != self.id());

        let mut members = Vec::new();
        let mut children: HashMap<Pid, Vec<Process>> = HashMap::new();
        for process in candidates {
            if process.group == self.id() || self.init.is_none() && self.has_variable(process.id) {
                members.push(process);
            } else {
                children.entry(process.parent).or_default().push(process);
            }
        }
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|process| process.id) {
            members.extend(children.remove(&parent).unwrap_or_default());
            next += 1;
        }
        members
    }

    fn has_variable(&self, id: Pid) -> bool {
        let wanted = format!("{RUN_ID_VARIABLE}={}", self.run_id);
        let variables = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        (variables.split(|byte| *byte == 0)).any(|variable| variable == wanted.as_bytes())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // The watchdog has not been waited for, so no other group can have this id.
        let _ = killpg(self.id(), Signal::SIGKILL);
        let _ = self.watchdog.wait();
    }
}

/// Reads `/proc/ID/stat`, whose fields are listed in proc_pid_stat(5).
fn read_process(id: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (_, after_name) = stat.rsplit_once(") ")?;
    let fields: Vec<&str> = after_name.split(' ').collect();
    let process = Process {
        id,
        parent: Pid::from_raw(fields.get(1)?.parse().ok()?),
        group: Pid::from_raw(fields.get(2)?.parse().ok()?),
        threads: fields.get(17)?.parse().ok()?,
        start_time: fields.get(19)?.parse().ok()?,
    };
    // A process whose first thread has ended also shows as a zombie.
    let is_dead = fields.first() == Some(&"Z") && process.threads <= 1;
    (!is_dead).then_some(process)
}
