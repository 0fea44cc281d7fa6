//! Pushing to a gate, and reading its answer out of git's output.

use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_gate::protocol::JSON_PREFIX;
use claimhook_git::Git;

/// The escape sequence with which git clears the rest of a line that came from the server.
const CLEAR_LINE: &str = "\u{1b}[K";

/// How a `git push` went.
#[derive(Debug)]
pub struct PushResult {
    /// Whether git exited with 0.
    pub succeeded: bool,
    /// The gate's decision; absent if the push never reached a gate.
    pub decision: Option<Decision>,
    /// All that git and the gate printed, less the decision's JSON.
    pub output: String,
}

impl PushResult {
    /// Reads what a push that asked for JSON printed on its standard error.
    pub fn from_output(succeeded: bool, stderr: &[u8]) -> Self {
        let (mut decision, mut output) = (None, String::new());
        for line in String::from_utf8_lossy(stderr).lines() {
            let from_server = server_line(line);
            match from_server.and_then(|line| line.strip_prefix(JSON_PREFIX)) {
                Some(json) => decision = serde_json::from_str(json).ok(),
                None => output.extend([from_server.unwrap_or(trim_line(line)), "\n"]),
            }
        }
        Self {
            succeeded,
            decision,
            output,
        }
    }

    /// A push that got no answer, for the reason in `output`.
    pub fn failed(output: String) -> Self {
        Self {
            succeeded: false,
            decision: None,
            output,
        }
    }

    /// Runs the push `command` to its end.
    pub(crate) fn of(command: Git) -> Result<Self> {
        let output = command.attempt()?;
        Ok(Self::from_output(output.status.success(), &output.stderr))
    }
}

/// What the server said, if this `line` of git's standard error is from there.
pub(crate) fn server_line(line: &str) -> Option<&str> {
    trim_line(line).strip_prefix("remote: ")
}

fn trim_line(line: &str) -> &str {
    line.trim_end_matches(CLEAR_LINE).trim_end()
}
