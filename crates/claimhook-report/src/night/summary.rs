//! The file `night.json`: how a clone's current or last night stands. A request to stop that
//! night is a file beside it.

use std::fs;

use claimhook_core::error::Result;
use claimhook_core::secrets::mask;
use claimhook_core::usage::UsageTotal;
use claimhook_git::Repo;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::{NightFiles, replace_file};

const FILE: &str = "night.json";

/// The file that holds the id of the night which was asked to stop.
const STOP_FILE: &str = "stop";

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
        // An older release may have stored a secret.
        night.reason = night.reason.map(|reason| mask(&reason).into_owned());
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

/// Asks the night that runs in `clone` to start no more attempts. It does not wait.
///
/// Returns that night, or `None` if none is running.
pub fn stop(clone: &Repo) -> Result<Option<NightSummary>> {
    let files = NightFiles::of(clone);
    let night = NightSummary::read(&files).filter(|night| night.state == NightState::Running);
    if let Some(night) = &night {
        // It names the night, so that it can never stop a later one.
        replace_file(&files.dir().join(STOP_FILE), &night.id)?;
    }
    Ok(night)
}

/// Whether the night `id` has been asked to stop.
pub fn is_stop_requested(files: &NightFiles, id: &str) -> bool {
    fs::read(files.dir().join(STOP_FILE)).is_ok_and(|named| named == id.as_bytes())
}
