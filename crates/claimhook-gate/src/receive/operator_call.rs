//! Carries out what an operator adds to a probe: an action on the queue, or a look at the log.
//!
//! The probe itself is declined like any other, so the pusher's git changes no ref.

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use serde_json::{Value, json};

use super::hook_input::PushRequest;
use crate::gate::Gate;
use crate::identity::{Operator, Pusher};
use crate::ledger::read_log;
use crate::operator_call::{OperatorAnswer, OperatorCall};
use crate::protocol::OPERATOR_OPTION;
use crate::review::{RetryTarget, approve, reject, retry};

/// The answer to the call that the `probe` of `pusher` carries, if it carries one.
pub(super) fn answer_operator(
    gate: &Gate,
    probe: &PushRequest,
    pusher: &Pusher,
    reporter: &dyn Reporter,
) -> Option<Value> {
    let call = probe.values_of(OPERATOR_OPTION).next()?;
    let result = carry_out(gate, call, pusher, reporter);
    Some(json!(OperatorAnswer::new(result)))
}

fn carry_out(gate: &Gate, call: &str, pusher: &Pusher, reporter: &dyn Reporter) -> Result<Value> {
    if !pusher.is_operator {
        let cause = format!(
            "the gate knows you as {}, who is not an operator",
            pusher.name
        );
        return Err(Error::declined(cause)
            .with_hint("Leave this to one of the `operators` in the gate's policy."));
    }
    let operator = Operator {
        name: pusher.name.clone(),
    };
    let call = serde_json::from_str(call).map_err(|cause| {
        Error::usage(format!("the gate cannot read the request: {cause}"))
            .with_hint("Use the same version of claimhook as the server.")
    })?;
    Ok(match call {
        OperatorCall::Approve(approval) => json!(approve(gate, &operator, &approval, reporter)?),
        OperatorCall::Reject { entry, reason } => json!(reject(gate, &operator, &entry, &reason)?),
        OperatorCall::Retry { entry } => {
            let target = (entry.as_deref()).map_or(RetryTarget::All, RetryTarget::Named);
            json!(retry(gate, &operator, target, reporter, |_| {})?)
        }
        OperatorCall::Log { filter } => json!(read_log(gate.ledger(), &filter)?),
    })
}
