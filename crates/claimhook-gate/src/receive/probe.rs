//! Answers what a clone adds to a probe: a runner's leases and attempts, or an operator's request.
//!
//! A probe is a check. It is declined, so git changes no ref, and it is not logged, counted or
//! notified as a push.

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::hook_input::PushRequest;
use crate::gate::Gate;
use crate::identity::{Operator, Pusher};
use crate::ledger::{Durability, runners};
use crate::operator_call::{OperatorAnswer, OperatorCall};
use crate::protocol::{
    ATTEMPT_OPTION, LEASE_OPTION, LeaseRequest, LeaseTable, MAX_ATTEMPTS_PER_CALL, MAX_LEASE_KEYS,
    OPERATOR_OPTION,
};

/// The longest key, holder, host or branch.
const MAX_NAME_BYTES: usize = 1024;

/// Does what the `probe` of `pusher` asks. One that asks nothing gets an empty table.
pub(super) fn answer_runner(gate: &Gate, probe: &PushRequest, pusher: &str) -> Result<LeaseTable> {
    let Some(json) = probe.values_of(LEASE_OPTION).next() else {
        return Ok(LeaseTable::default());
    };
    let request: LeaseRequest = parse(LEASE_OPTION, json)?;
    check_size(&request)?;
    let reported: Vec<AttemptRecord> = (probe.values_of(ATTEMPT_OPTION))
        .take(MAX_ATTEMPTS_PER_CALL)
        .map(|json| parse(ATTEMPT_OPTION, json))
        .collect::<Result<_>>()?;
    gate.ledger().transaction(Durability::Unsynced, |lock| {
        for mut attempt in reported {
            attempt.abridge();
            runners::store_attempt(lock, pusher, &request, &attempt)?;
        }
        runners::apply_leases(lock, pusher, &request)
    })
}

fn parse<T: DeserializeOwned>(option: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| bad_option(option, &cause.to_string()))
}

fn check_size(request: &LeaseRequest) -> Result {
    let keys = request.keep.iter().chain(&request.first_free);
    let mut names = keys.chain([&request.holder, &request.host, &request.branch]);
    if request.keep.len().max(request.first_free.len()) > MAX_LEASE_KEYS {
        let cause = format!("it has more than {MAX_LEASE_KEYS} keys in a list");
        Err(bad_option(LEASE_OPTION, &cause))
    } else if names.any(|name| name.len() > MAX_NAME_BYTES) {
        let cause = format!("it has a name of more than {MAX_NAME_BYTES} bytes");
        Err(bad_option(LEASE_OPTION, &cause))
    } else {
        Ok(())
    }
}

fn bad_option(option: &str, cause: &str) -> Error {
    let name = option.trim_end_matches('=');
    Error::usage(format!("cannot read the push option {name}: {cause}"))
        .with_hint("Leave that option to `claimhook run`.")
}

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
    let call: OperatorCall = serde_json::from_str(call).map_err(|cause| {
        Error::usage(format!("the gate cannot read the request: {cause}"))
            .with_hint("Use the same version of claimhook as the server.")
    })?;
    call.carry_out(gate, &operator, reporter)
}
