//! What a runner and a gate say to each other about leases, by which runners share one checklist.
//!
//! A lease is advice between runners. The gate refuses no push for the lack of one.

use serde::{Deserialize, Serialize};

/// All the leases that one runner wants from now on. The gate drops any other that it has.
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
