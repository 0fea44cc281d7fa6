//! The file `night.json`: how a clone's current or last night stands.

use std::fs;

use claimhook_core::error::Result;
use claimhook_core::usage::UsageTotal;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::{NightFiles, replace_file};

const FILE: &str = "night.json";

/// One run of the runner. It serialises as the `run` of `claimhook status --json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NightSummary {
    /// Tells this night from any other of the clone.
    pub id: String,
    /// The accepted branch that it works on.
    pub branch: String,
    /// Whether it goes on, or how it ended.
    pub state: NightState,
    /// Why it ended, or why it is about to.
    pub reason: Option<String>,
    /// What the user can do about that.
    pub fix: Option<String>,
    /// When it began.
    pub started: Timestamp,
    /// How long it has lasted. For one that died, that is up to its last sign of life.
    pub seconds: u64,
    /// The titles of the items that are under way, or that were when it died.
    pub items: Vec<String>,
    /// What each job is doing, or was when the night died.
    pub jobs: Vec<JobStatus>,
    /// What its attempts have spent.
    #[serde(flatten)]
    pub spent: UsageTotal,
}

/// Whether a night goes on, or how it ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NightState {
    /// Its runner is alive.
    #[default]
    Running,
    /// It did all that it could. Some items may be skipped or parked.
    Finished,
    /// A limit, an error, a signal or `stop` ended it early.
    Stopped,
    /// Its runner is gone, and never said why.
    Died,
}

/// What one of a night's jobs is doing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobStatus {
    /// The title of the item that it has taken.
    pub item: Option<String>,
    /// What it is busy with, for a person.
    pub doing: String,
    /// Since when.
    pub since: Timestamp,
}

impl NightSummary {
    /// The current or last night of the clone, or `None` if there is none that can be read.
    pub fn read(files: &NightFiles) -> Option<Self> {
        // Asked on both sides of the read, so that a night that starts or ends meanwhile is not dead.
        let had_runner = files.has_runner();
        let bytes = fs::read(files.dir().join(FILE)).ok()?;
        let mut night: Self = serde_json::from_slice(&bytes).ok()?;
        if night.state != NightState::Running {
            return Some(night);
        }
        if had_runner || files.has_runner() {
            night.update_seconds();
        } else {
            night.state = NightState::Died;
            night.reason = Some("the runner was killed, or its machine went down".to_owned());
            night.fix = Some("Run it again: it goes on from there, with nothing lost.".to_owned());
        }
        Some(night)
    }

    /// Stores this as the clone's night, as it stands now. Only the runner may.
    pub fn save(&mut self, files: &NightFiles) -> Result {
        self.update_seconds();
        let items = self.jobs.iter().filter_map(|job| job.item.clone());
        self.items = items.collect();
        let json = serde_json::json!(self).to_string();
        replace_file(&files.dir().join(FILE), &json)
    }

    fn update_seconds(&mut self) {
        let lasted = self.started.duration_until(Timestamp::now());
        self.seconds = u64::try_from(lasted.as_secs()).unwrap_or(0);
    }
}
