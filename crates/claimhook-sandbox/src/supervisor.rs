//! Starts a command inside its sandbox, and watches it until it ends or passes a limit.
//!
//! A launcher shell runs first. It prints a line to say that the sandbox is up, and waits for an
//! answer before it starts the command. So the command can neither forge nor withhold that line.

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anstream::adapter::strip_str;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::statvfs::statvfs;
use nix::unistd::Pid;

use crate::command_run::{CommandRun, Ending, ReportFault};
use crate::output::OutputTail;
use crate::process_group::ProcessGroup;
use crate::settings::{Isolation, SandboxSettings};

const READY_LINE: &str = "claimhook: the sandbox is ready";
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const LIMIT_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const TICK_INTERVAL: Duration = Duration::from_secs(1);

/// How long a run has to end after it is interrupted.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// The free space that a run must leave on the disk of its tree.
const DISK_RESERVE_BYTES: u64 = 256 << 20;

/// The size of one read, which is also the most that a pipe holds by default.
const CHUNK_BYTES: usize = 64 << 10;

/// The script for `sh -c` that runs its `$1` as the command.
pub(crate) fn launcher(settings: &SandboxSettings) -> String {
    let wait = match settings.isolation {
        // A container may have no input to wait on.
        Isolation::Wrapper(_) => "read -r _",
        Isolation::Bubblewrap | Isolation::None => "read -r _ || exit",
    };
    let mut script = format!("echo '{READY_LINE}'; {wait}; ulimit -c 0; ");
    if settings.isolation == Isolation::Bubblewrap {
        // The kernel counts for each user namespace, and stops a fork loop between two of our own
        // counts. It exempts root. Bash calls the limit -u, and dash -p.
        let most = settings.limits.processes.saturating_mul(2);
        script += &format!("{{ ulimit -u {most} || ulimit -p {most}; }} 2>/dev/null; ");
    }
    // The last `exit` keeps the shell from replacing itself with the command.
    script + r#"sh -c "$1" </dev/null 2>&1; exit $?"#
}

/// Runs `command`, which must lead to the [`launcher`]. No process of the run outlives the call.
pub(crate) fn supervise(
    mut command: Command,
    settings: &SandboxSettings,
    tree: &Path,
    tick: &mut dyn FnMut(Duration),
) -> io::Result<CommandRun> {
    let began = Instant::now();
    // Descriptors that this process inherited must not lead out of the sandbox.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let group = ProcessGroup::new()?;
    let (pipe, writer) = io::pipe()?;
    command
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let mut supervisor = Supervisor {
        settings,
        child: group.spawn(command)?,
        group,
        pipe,
        output: OutputTail::new(CHUNK_BYTES),
        is_ready: false,
    };
    let ending = supervisor.watch(tree, tick);
    let output = supervisor.finish();
    Ok(CommandRun {
        ending: ending?,
        output,
        duration: began.elapsed(),
        report: Err(ReportFault::NotRequested),
    })
}

struct Supervisor<'a> {
    settings: &'a SandboxSettings,
    group: ProcessGroup,
    child: Child,
    pipe: PipeReader,
    /// The sandbox's own output until it is ready, and then the command's.
    output: OutputTail,
    is_ready: bool,
}

impl Supervisor<'_> {
    fn watch(&mut self, tree: &Path, tick: &mut dyn FnMut(Duration)) -> io::Result<Ending> {
        let limits = &self.settings.limits;
        let began = Instant::now();
        let disk_reserve = DISK_RESERVE_BYTES.min(free_bytes(tree) / 2);
        let mut next_check = LIMIT_CHECK_INTERVAL;
        let mut next_tick = TICK_INTERVAL;
        let ending = loop {
            let exit = self.child.try_wait()?;
            let wait = exit.map_or(POLL_INTERVAL, |_| Duration::ZERO);
            read_output(&mut self.pipe, &mut self.output, wait);
            if !self.is_ready {
                self.release_if_ready()?;
            }
            if let Some(status) = exit {
                let by_signal = 128 + status.signal().unwrap_or_default();
                break Ending::Exited(status.code().unwrap_or(by_signal));
            }
            let elapsed = began.elapsed();
            if elapsed >= limits.time {
                break Ending::TimedOut;
            }
            if elapsed >= next_check {
                if self.group.count_threads() > limits.processes {
                    break Ending::TooManyProcesses;
                }
                if free_bytes(tree) < disk_reserve {
                    break Ending::DiskFull;
                }
                next_check = began.elapsed() + LIMIT_CHECK_INTERVAL;
            }
            if elapsed >= next_tick {
                tick(elapsed);
                next_tick = elapsed + TICK_INTERVAL;
            }
        };
        if self.is_ready {
            return Ok(ending);
        }
        let note = match ending {
            Ending::Exited(status) => format!("the sandbox exited with status {status}"),
            _ => "the sandbox was stopped".to_owned(),
        };
        self.output
            .push(format!("{note} before the command began\n").as_bytes());
        Ok(Ending::SandboxUnavailable)
    }

    /// Lets the launcher start the command, once it has said that it is ready.
    fn release_if_ready(&mut self) -> io::Result<()> {
        let text = self.output.text();
        let Some((before, after)) = text.split_once(READY_LINE) else {
            return Ok(());
        };
        // A wrapper that echoes its arguments shows the line too, but with a quote after it.
        let Some(after) = after_line_end(after).or_else(|| {
            let mut later = after.split(READY_LINE).skip(1);
            later.find_map(after_line_end)
        }) else {
            return Ok(());
        };
        if self.settings.isolation == Isolation::Bubblewrap {
            let init = child_pid(before).ok_or(io::Error::other("bwrap gave no process id"))?;
            self.group.set_init(init)?;
        }
        self.is_ready = true;
        self.output = OutputTail::new(self.settings.limits.output_bytes);
        self.output.push(after.as_bytes());
        if let Some(mut input) = self.child.stdin.take() {
            // A wrapper may have closed its input.
            let _ = input.write_all(b"\n");
        }
        Ok(())
    }

    /// Ends every process, and returns the output without its colours.
    fn finish(mut self) -> String {
        let is_running = |child: &mut Child| matches!(child.try_wait(), Ok(None));
        if is_running(&mut self.child) {
            self.group.interrupt();
            let deadline = Instant::now() + GRACE_PERIOD;
            while is_running(&mut self.child) && Instant::now() < deadline {
                read_output(&mut self.pipe, &mut self.output, POLL_INTERVAL);
            }
        }
        self.group.kill_remaining();
        // A wrapper that runs as another user cannot be killed, and is not waited for.
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
        // Bounded, since a process that was not found could go on writing.
        for _ in 0..16 {
            if read_output(&mut self.pipe, &mut self.output, Duration::ZERO) == 0 {
                break;
            }
        }
        strip_str(&self.output.text()).to_string()
    }
}

fn after_line_end(text: &str) -> Option<&str> {
    text.trim_start_matches('\r').strip_prefix('\n')
}

/// Waits up to `wait` for output, and returns how many bytes it read.
fn read_output(pipe: &mut PipeReader, output: &mut OutputTail, wait: Duration) -> usize {
    let timeout = PollTimeout::try_from(wait).unwrap_or(PollTimeout::ZERO);
    if poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], timeout) != Ok(1) {
        return 0;
    }
    let mut chunk = [0; CHUNK_BYTES];
    let count = pipe.read(&mut chunk).unwrap_or(0);
    output.push(&chunk[..count]);
    if count == 0 {
        // The pipe is closed, so the exit is near and `poll` no longer waits.
        thread::sleep(wait.min(Duration::from_micros(300)));
    }
    count
}

/// Reads `"child-pid": N` from what `bwrap --info-fd` wrote.
fn child_pid(info: &str) -> Option<Pid> {
    let (_, rest) = info.split_once("\"child-pid\":")?;
    let digits = rest
        .trim_start()
        .split(|c: char| !c.is_ascii_digit())
        .next();
    let id: i32 = digits?.parse().ok()?;
    (id > 1).then_some(Pid::from_raw(id))
}

fn free_bytes(path: &Path) -> u64 {
    statvfs(path).map_or(u64::MAX, |disk| {
        let bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
        u64::try_from(bytes).unwrap_or(u64::MAX)
    })
}
