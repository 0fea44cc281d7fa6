//! Who is acting. The transport says so, and nothing in a push can.

use claimhook_core::bookkeeping::RUN_VARIABLE;
use claimhook_core::error::Error;
use claimhook_core::operation::Environment;
use claimhook_core::policy::Policy;
use nix::unistd::{Uid, User};

use crate::host;

/// Whoever sends a push.
pub(crate) struct Pusher {
    pub name: String,
    /// Whether the policy lists the name among its `operators`, to whom no rule applies.
    pub is_operator: bool,
    /// Whether it lists the name among its `people`, who need no claim and get no strikes.
    pub is_person: bool,
}

impl Pusher {
    /// The pusher of the hook that runs in `environment`. One with no name is `nobody`.
    pub(crate) fn identify(policy: &Policy, environment: &Environment) -> Self {
        let name = name_from_transport(policy, environment);
        Self {
            is_operator: name.as_ref().is_some_and(|name| policy.is_operator(name)),
            is_person: name.as_ref().is_some_and(|name| policy.is_person(name)),
            name: name.unwrap_or("nobody".to_owned()),
        }
    }
}

/// Someone who may work the queue and move branches with no claim.
#[derive(Debug, Clone)]
pub struct Operator {
    /// The name under which the log records what they do.
    pub name: String,
}

/// The name of the Unix user who runs this process. It goes by uid, since a pusher can set `$USER`.
pub fn unix_user() -> String {
    let uid = Uid::current();
    let user = User::from_uid(uid).ok().flatten();
    user.map_or_else(|| uid.to_string(), |user| user.name)
}

/// Whether the process with this `environment` was started, at any remove, by the runner.
pub fn is_under_runner(environment: &Environment) -> bool {
    environment.get_os(RUN_VARIABLE).is_some()
}

/// The error for an agent that tries what only the owner of a local gate may do.
pub fn agent_is_not_the_owner() -> Error {
    Error::declined("an agent that the runner started cannot act as the gate's owner")
        .with_hint("Leave this to a person, and go on with your item.")
}

/// The name that the host gives the pusher, or with no `pusher_env` that of the Unix user.
pub(crate) fn name_from_transport(policy: &Policy, environment: &Environment) -> Option<String> {
    match &policy.pusher_env {
        Some(variable) => host::pusher_in(variable, environment),
        None => Some(unix_user()),
    }
}
