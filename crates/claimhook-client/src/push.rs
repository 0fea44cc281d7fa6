//! Pushing to a gate, and reading its answer out of git's output. A probe is a push that changes
//! nothing, and asks the gate for its rules.

use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Code;
use claimhook_core::policy::Policy;
use claimhook_gate::protocol::{
    CHECK_OPTION, JSON_OPTION, JSON_PREFIX, LeaseTable, PROBE_REF, PROTOCOL_VERSION, Reply,
};
use claimhook_git::Git;
use claimhook_git::remote::{PrePushHook, Remote, refused_push_options};
use serde_json::Value;

/// The escape sequence with which git clears the rest of a line that came from the server.
const CLEAR_LINE: &str = "\u{1b}[K";

/// How a `git push` went.
#[derive(Debug)]
pub struct PushResult {
    /// Whether git exited with 0.
    pub succeeded: bool,
    /// The gate's reply; absent if the push never reached a gate.
    pub reply: Option<Reply>,
    /// All that git and the gate printed, less the reply's JSON.
    pub output: String,
}

impl PushResult {
    /// Reads what a push that asked for JSON printed on its standard error.
    pub fn from_output(succeeded: bool, stderr: &[u8]) -> Self {
        let (mut reply, mut output) = (None, String::new());
        for line in String::from_utf8_lossy(stderr).lines() {
            let from_server = server_line(line);
            match from_server.and_then(|line| line.strip_prefix(JSON_PREFIX)) {
                Some(json) => reply = serde_json::from_str(json).ok(),
                None => output.extend([from_server.unwrap_or(trim_line(line)), "\n"]),
            }
        }
        Self {
            succeeded,
            reply,
            output,
        }
    }

    /// A push that got no answer, for the reason in `output`.
    pub fn failed(output: String) -> Self {
        Self {
            succeeded: false,
            reply: None,
            output,
        }
    }

    /// The gate's decision, if the push reached a gate.
    pub fn decision(&self) -> Option<&Decision> {
        Some(&self.reply.as_ref()?.decision)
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

/// What a gate says of itself, and of whoever asks.
#[derive(Debug)]
pub struct GateInfo {
    /// Its rules, without the judge or the operators.
    pub policy: Policy,
    /// The name by which it knows the asker.
    pub pusher: String,
    /// Whether the asker is an operator, to whom no rule applies.
    pub is_operator: bool,
    /// Whether the asker is one of the policy's `people`, who need no claim.
    pub is_person: bool,
    /// Whether it has an examiner.
    pub has_examiner: bool,
    /// The leases that the probe asked about.
    pub leases: LeaseTable,
}

impl GateInfo {
    /// Reads the answer to a probe of `remote`.
    ///
    /// A server with no gate, or an older one, is a usage error, and one that does not answer is an outage.
    pub fn from_probe(result: PushResult, remote: &str) -> Result<Self> {
        let Some(reply) = result.reply else {
            return Err(no_gate(&result, remote));
        };
        if reply.protocol < Some(PROTOCOL_VERSION) {
            let cause =
                format!("the gate at {remote} is older than this claimhook; upgrade the gate");
            return Err(Error::usage(cause)
                .with_hint("Where the gate is, run `claimhook install REPO` with this version."));
        }
        let decision = reply.decision;
        require_working_gate(&decision, remote)?;
        let policy = reply.policy.and_then(read_rules);
        Ok(Self {
            policy: policy.ok_or_else(|| {
                Error::environment(format!("cannot read the rules of the gate at {remote}"))
            })?,
            pusher: decision.pusher,
            is_operator: decision.operator,
            is_person: decision.person,
            has_examiner: reply.has_examiner,
            leases: reply.leases.unwrap_or_default(),
        })
    }
}

/// The push that asks the gate at `remote` for its rules. It deletes a ref that does not exist, which
/// runs the hook and is harmless where there is none. It also carries these further push `options`.
pub(crate) fn probe_command(remote: &Remote<'_>, options: &[String]) -> Git {
    let mut all_options = vec![CHECK_OPTION, JSON_OPTION];
    all_options.extend(options.iter().map(String::as_str));
    remote.push_command(&format!(":{PROBE_REF}"), &all_options, PrePushHook::Skip)
}

/// Fails if the gate at `remote` said in `decision` that it could not decide.
pub(crate) fn require_working_gate(decision: &Decision, remote: &str) -> Result {
    let mut findings = decision.findings.iter();
    match findings.find(|finding| finding.code == Code::GateError) {
        Some(finding) => {
            let cause = format!("the gate at {remote} is broken: {}", finding.message);
            Err(Error::environment(cause).with_hint(&finding.fix))
        }
        None => Ok(()),
    }
}

fn no_gate(result: &PushResult, remote: &str) -> Error {
    if result.succeeded || refused_push_options(&result.output) {
        Error::usage(format!("no gate answers at {remote}")).with_hint(
            "Run `claimhook install REPO` on the server. If the host takes no hooks, \
             run `claimhook init --gate DIR` here, or `claimhook sync` if the clone has such a gate.",
        )
    } else {
        Error::environment(format!(
            "cannot reach a gate at {remote}\n{}",
            result.output
        ))
    }
}

/// Reads the `rules` that a gate sent, less those of a later version that this one does not know.
pub(crate) fn read_rules(mut rules: Value) -> Option<Policy> {
    drop_unknown_keys(&mut rules, &serde_json::to_value(Policy::default()).ok()?);
    let changes = rules.as_object_mut()?.remove("changes").unwrap_or_default();
    Some(Policy {
        changes: serde_json::from_value(changes).unwrap_or_default(),
        ..serde_json::from_value(rules).ok()?
    })
}

fn drop_unknown_keys(value: &mut Value, known: &Value) {
    let Value::Object(table) = value else { return };
    table.retain(|key, _| known.get(key).is_some());
    for (key, value) in table {
        drop_unknown_keys(value, &known[key]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_from_a_later_gate_still_read() {
        let rules =
            serde_json::json!({"strikes": 5, "later": 1, "limits": {"files": 7, "later": 2}});
        let policy = read_rules(rules).unwrap();
        assert_eq!((policy.strikes, policy.limits.files), (5, 7));
    }
}
