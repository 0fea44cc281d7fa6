//! Hands one JSON event to the user's command. Nothing that the command does changes a verdict.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use claimhook_core::decision::Decision;
use claimhook_core::finding::Verdict;
use claimhook_core::operation::Reporter;
use claimhook_core::policy::Event;
use serde_json::{Value, json};

use crate::gate::Gate;
use crate::ref_update::input_lines;

/// How long to wait for the command. After that it is left to finish by itself.
const MAX_WAIT: Duration = Duration::from_secs(2);

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The variables that point git at a push's objects, which are gone when the hook ends.
const QUARANTINE_VARIABLES: [&str; 3] = [
    "GIT_QUARANTINE_PATH",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// Runs `command` with `event` on its standard input, and reports a warning if it fails.
pub fn send(command: Command, event: &Value, reporter: &dyn Reporter) {
    if let Err(cause) = run(command, event) {
        reporter.warning(&format!("the notify command failed: {cause}"));
    }
}

fn run(mut command: Command, event: &Value) -> std::io::Result<()> {
    // A child that shared our output would hold the push open, and could print a verdict line.
    let mut child = command
        .stdin(input_lines([event])?)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    let started = Instant::now();
    while started.elapsed() < MAX_WAIT {
        match child.try_wait()? {
            Some(status) if status.success() => break,
            Some(status) => return Err(std::io::Error::other(status.to_string())),
            None => std::thread::sleep(POLL_INTERVAL),
        }
    }
    Ok(())
}

/// Sends `decision` to the policy's `notify` command, if the policy asks for its kind of event.
pub(crate) fn announce(gate: &Gate, decision: &Decision, reporter: &dyn Reporter) {
    let event = match decision.verdict {
        Verdict::Accepted => Event::Accepted,
        Verdict::Parked if decision.dead_letter => Event::DeadLetter,
        Verdict::Parked => Event::Parked,
        Verdict::Rejected => Event::Rejected,
    };
    let settings = &gate.policy().notify;
    let Some((program, arguments)) = settings.command.split_first() else {
        return;
    };
    if !settings.events.contains(&event) {
        return;
    }
    let mut command = Command::new(program);
    command.args(arguments).current_dir(gate.repo().git_dir());
    for variable in QUARANTINE_VARIABLES {
        command.env_remove(variable);
    }
    let mut body = json!(decision);
    body["event"] = json!(event);
    send(command, &body, reporter);
}
