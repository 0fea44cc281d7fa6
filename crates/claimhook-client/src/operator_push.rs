//! Sends an operator's request to a gate in a push option, and reads the answer.

use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use claimhook_gate::operator_call::{OperatorAnswer, OperatorCall};
use claimhook_gate::protocol::OPERATOR_OPTION;
use serde::de::DeserializeOwned;

use crate::probe::GateInfo;
use crate::push::{PushResult, server_line};
use crate::upstream::Upstream;

/// The longest request. Git sends a push option in one packet, of at most 65,516 bytes.
const MAX_CALL_BYTES: usize = 60_000;

/// How the lines start in which the gate tells of a slow step.
const PROGRESS_PREFIX: &str = "claimhook: ";

/// Has the gate of `upstream` carry out `call`, and passes on its progress and warnings as they come.
pub(crate) fn call_gate<T: DeserializeOwned>(
    upstream: &Upstream,
    call: &OperatorCall,
    reporter: &dyn Reporter,
) -> Result<T> {
    // JSON has no line break, which is what a push option cannot hold.
    let option = format!("{OPERATOR_OPTION}{}", serde_json::json!(call));
    if option.len() > MAX_CALL_BYTES {
        let cause = format!(
            "the request has {} bytes, and a push carries {MAX_CALL_BYTES}",
            option.len()
        );
        return Err(Error::usage(cause).with_hint("Give a shorter reason."));
    }
    let (succeeded, stderr) = upstream
        .probe_command_with(&[option])
        .attempt_watching(|line| pass_on(line, reporter))?;
    let mut result = PushResult::from_output(succeeded, &stderr);
    let Some(answer) = result.decision.as_mut().and_then(|it| it.answer.take()) else {
        return Err(explain_silence(result, &upstream.remote));
    };
    let unreadable = |cause| Error::environment(format!("cannot read the gate's answer: {cause}"));
    let answer: OperatorAnswer = serde_json::from_value(answer).map_err(unreadable)?;
    serde_json::from_value(answer.into_result()?).map_err(unreadable)
}

/// Reports one `line` of git's output if it is the gate's progress or warning.
fn pass_on(line: &str, reporter: &dyn Reporter) {
    let Some(message) = server_line(line).and_then(|line| line.strip_prefix(PROGRESS_PREFIX))
    else {
        return;
    };
    match message.strip_prefix("warning: ") {
        Some(warning) => reporter.warning(warning),
        // The verdict on the probe itself is in capitals, and of no interest.
        None if message.starts_with(char::is_lowercase) => reporter.progress(message),
        None => {}
    }
}

/// The error for a push to `remote` that brought no answer.
fn explain_silence(result: PushResult, remote: &str) -> Error {
    let findings = result.decision.iter().flat_map(|it| &it.findings);
    if findings
        .into_iter()
        .any(|it| it.message.contains(OPERATOR_OPTION))
    {
        return Error::usage(format!(
            "the gate at {remote} is too old to take this from a clone"
        ))
        .with_hint("Run this on the server, or run `claimhook install` there with this version.");
    }
    match GateInfo::from_probe(result, remote) {
        Err(error) if error.hint().is_some() => error,
        Err(error) => error.with_hint(
            "Check the connection. If it broke on the way, `claimhook review list` shows whether the gate acted.",
        ),
        Ok(_) => Error::environment(format!("the gate at {remote} did not answer the request")),
    }
}
