//! The words by which a clone and the hook understand each other over a plain `git push`.

/// The push option that runs the exact checks, asks for the gate's rules, and lands nothing.
pub const CHECK_OPTION: &str = "claimhook.check";

/// The push option that adds each decision to the hook's output as JSON.
pub const JSON_OPTION: &str = "claimhook.json";

/// How the push option starts by which a runner names its own verify command, so that a change to a
/// script which that command starts is parked. The gate never runs the command.
pub const VERIFY_OPTION: &str = "claimhook.verify=";

/// How the push option starts that names a push, so that sending it again after a lost answer costs
/// no second strike.
pub const PUSH_ID_OPTION: &str = "claimhook.push=";

/// How the push option starts that holds a runner's `LeaseRequest` as JSON. It goes with a probe.
pub const LEASE_OPTION: &str = "claimhook.lease=";

/// How many keys each list of a `LeaseRequest` may have.
pub const MAX_LEASE_KEYS: usize = 128;

/// How the push option starts that holds an `AttemptRecord` as JSON. It goes with [`LEASE_OPTION`].
pub const ATTEMPT_OPTION: &str = "claimhook.attempt=";

/// How many attempts one probe may report.
pub const MAX_ATTEMPTS_PER_CALL: usize = 8;

/// How the push option starts that holds an [`OperatorCall`](crate::operator_call::OperatorCall) as
/// JSON. It goes with a probe.
pub const OPERATOR_OPTION: &str = "claimhook.operator=";

/// The ref whose deletion a clone pushes, as a check, to learn the gate's rules. It never exists.
pub const PROBE_REF: &str = "refs/claimhook/probe";

/// How a line of the hook's output that holds a decision as JSON starts.
pub const JSON_PREFIX: &str = "claimhook-json: ";
