//! The words by which a clone and the hook understand each other over a plain `git push`.

use claimhook_core::decision::Decision;
use claimhook_core::usage::TimeSpent;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Rises with each release whose clones need something that an earlier gate lacks.
pub const PROTOCOL_VERSION: u32 = 2;

/// The push option that runs the exact checks, asks for the gate's rules, and lands nothing.
pub const CHECK_OPTION: &str = "claimhook.check";

/// The push option that tests, judges and examines a push's last claim ahead of its turn, and lands
/// nothing. The gate remembers the results for the real push.
pub const AHEAD_OPTION: &str = "claimhook.ahead";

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
pub(crate) const MAX_LEASE_KEYS: usize = 256;

/// How the push option starts that holds an `AttemptRecord` as JSON. It goes with [`LEASE_OPTION`].
pub const ATTEMPT_OPTION: &str = "claimhook.attempt=";

/// How many characters of the reason for a night's end are sent and kept.
pub const MAX_END_CHARS: usize = 500;

/// How many attempts one probe may report.
pub const MAX_ATTEMPTS_PER_CALL: usize = 8;

/// How the push option starts that holds an [`OperatorCall`](crate::operator_call::OperatorCall) as
/// JSON. It goes with a probe.
pub const OPERATOR_OPTION: &str = "claimhook.operator=";

/// The ref whose deletion a clone pushes, as a check, to learn the gate's rules. It never exists.
pub const PROBE_REF: &str = "refs/claimhook/probe";

/// How a line of the hook's output that holds a decision as JSON starts.
pub const JSON_PREFIX: &str = "claimhook-json: ";

/// One line of the hook's JSON: the decision on a ref, and beside its keys what a clone asked for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    /// What the gate decided.
    #[serde(flatten)]
    pub decision: Decision,
    /// The rules in force, in the first reply to a check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Value>,
    /// The runners' leases, in the reply to a probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leases: Option<LeaseTable>,
    /// The `OperatorAnswer`, in the reply to a probe that carried an operator's request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
    /// The gate's [`PROTOCOL_VERSION`], in the reply to a probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<u32>,
    /// That the gate has an examiner, in the reply to a probe.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_examiner: bool,
    /// Where the gate's time went, in the reply to a push that has a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_spent: Option<TimeSpent>,
}

impl From<Decision> for Reply {
    fn from(decision: Decision) -> Self {
        Self {
            decision,
            policy: None,
            leases: None,
            answer: None,
            protocol: None,
            has_examiner: false,
            time_spent: None,
        }
    }
}

/// All the leases that one runner wants from now on. The gate drops any other that it has.
///
/// Runners share one checklist by leases. A lease is only advice: no push is refused for lacking one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeaseRequest {
    /// Stands for the runner's clone, and stays the same from run to run.
    pub holder: String,
    /// The name of the runner's machine, for people.
    pub host: String,
    /// The branch that the leases are for.
    pub branch: String,
    /// The keys to take or renew. Where another runner has one, this runner joins the line for it.
    pub keep: Vec<String>,
    /// Further keys, of which it takes the first that nobody has.
    pub first_free: Vec<String>,
    /// Why the runner's night has ended, in its last request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
}

/// The leases on a branch, after a request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LeaseTable {
    /// How long a lease lasts unless it is renewed, by the gate's clock.
    pub seconds: u32,
    /// The leases, oldest first. Of those with one key, the first holds it and the others wait.
    pub leases: Vec<Lease>,
}

/// One runner's hold on a key, or its place in the line for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    /// What is leased, such as the key of an item.
    pub key: String,
    /// The name by which the gate knows the runner.
    pub pusher: String,
    /// The name that the runner gave for its machine.
    pub host: String,
    /// Whether it is the asking runner's.
    pub own: bool,
}

impl LeaseTable {
    /// The lease that holds `key`.
    pub fn holder_of(&self, key: &str) -> Option<&Lease> {
        self.leases.iter().find(|lease| lease.key == key)
    }

    /// How many other runners come before the asking one for `key`.
    pub fn others_ahead(&self, key: &str) -> usize {
        let line = self.leases.iter().filter(|lease| lease.key == key);
        line.take_while(|lease| !lease.own).count()
    }
}
