//! Answers what a runner adds to a probe: the leases that it wants, and its attempts.
//!
//! A probe is a check, so none of this is logged, counted or notified as a push.

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::error::{Error, Result};
use claimhook_core::lease::{LeaseRequest, LeaseTable};
use serde::de::DeserializeOwned;

use super::hook_input::PushRequest;
use crate::gate::Gate;
use crate::ledger::{Durability, attempts, leases};
use crate::protocol::{ATTEMPT_OPTION, LEASE_OPTION, MAX_ATTEMPTS_PER_CALL, MAX_LEASE_KEYS};

/// The longest key, holder, host or branch.
const MAX_NAME_BYTES: usize = 1024;

/// Does what the `probe` of `pusher` asks. One that asks nothing gets an empty table, which says
/// that this gate has leases.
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
            attempts::store(lock, pusher, &request, &attempt)?;
        }
        leases::apply(lock, pusher, &request)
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
