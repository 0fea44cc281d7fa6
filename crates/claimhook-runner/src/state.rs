//! The file `state.json`: the strikes and the unpushed work of each open item, which outlive a run.
//!
//! What is done is never stored here. Only the accepted branch says that.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::Item;
use claimhook_core::error::{Error, Result};
use claimhook_git::Id;
use serde::{Deserialize, Serialize};

use crate::run_dir::RunDir;
use crate::strike::Strike;

const FILE: &str = "state.json";

/// The format's version. It is raised when an older runner would misread the file, so a new key
/// with a default needs no new version.
const VERSION: u64 = 1;

/// All that one run leaves for the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunState {
    version: u64,
    /// The [`RunDir::run_id`] of the last run.
    #[serde(rename = "mark")]
    pub run_id: Option<String>,
    /// The first job, whose keys stand where they did before a run could have several.
    #[serde(flatten)]
    first_job: JobState,
    /// The second job and those after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    further_jobs: Vec<JobState>,
    /// The remote-tracking ref of the branch that `items` are about.
    upstream: String,
    /// How many attempts were ever started in this clone.
    #[serde(rename = "serial")]
    pub attempts_started: u64,
    /// How many items were skipped since one was last done or parked.
    pub skips_in_a_row: u32,
    /// The open items that the runner has taken up, by [`Item::key`].
    pub items: BTreeMap<String, ItemRecord>,
}

/// What one job leaves for the next run.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct JobState {
    /// The working tree of its checkout.
    pub checkout: Option<PathBuf>,
    /// Its attempt that is under way, or that was when the last run died.
    pub running: Option<RunningAttempt>,
}

/// An attempt whose files are so far only in the checkout.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunningAttempt {
    /// The key of its item.
    pub key: String,
    /// The name of its log and its ref.
    pub name: String,
    /// The accepted commit on which it started.
    #[serde(with = "hex_id")]
    pub base: Id,
}

/// What the runner remembers of one open item.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ItemRecord {
    /// The item's title, to name it by once it has left the list.
    pub title: String,
    /// The last accepted commit up to which the item is known to have stayed pending.
    #[serde(rename = "seen", with = "hex_id")]
    pub pending_at: Id,
    /// Its failed attempts, oldest first.
    pub strikes: Vec<Strike>,
    /// The files of its last attempt.
    pub work: Option<SavedWork>,
    /// The queue entry of its last push. An entry does not name an item that its push reworded.
    pub parked_as: Option<String>,
    /// Whether the gate has made the item's task a dead letter.
    pub dead_letter: bool,
}

/// An attempt's files, as one commit.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedWork {
    /// The name of the attempt.
    pub attempt: String,
    /// The accepted commit that is the parent of `commit`.
    #[serde(with = "hex_id")]
    pub base: Id,
    /// The commit that holds the files.
    #[serde(with = "hex_id")]
    pub commit: Id,
    /// Whether it is finished, and so waits for verify and the gate and not for the agent.
    pub ready: bool,
    /// Whether the gate has declined these very files.
    #[serde(default)]
    pub declined: bool,
    /// What it declined them for.
    #[serde(default)]
    pub declined_for: Option<SkipCause>,
    /// The index of the job whose repository has `commit`.
    #[serde(default)]
    pub job: usize,
}

impl RunState {
    /// Reads the state, which is empty before a clone's first run.
    pub fn read(run_dir: &RunDir) -> Result<Self> {
        let path = run_dir.files().dir().join(FILE);
        let name = path.display();
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return Ok(Self {
                    version: VERSION,
                    ..Self::default()
                });
            }
            read => read.map_err(Error::cannot(format!("read {name}")))?,
        };
        let damaged = |cause: serde_json::Error| {
            Error::usage(format!("{name} is damaged: {cause}")).with_hint(
                "Delete it. The runner's strikes then start afresh, \
                 and every attempt stays under its ref.",
            )
        };
        let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        let version = &value["version"];
        if *version != VERSION {
            let cause = format!("{name} has version {version}, and this runner reads {VERSION}");
            let hint = "Use the claimhook that wrote it, or delete the file.";
            return Err(Error::usage(cause).with_hint(hint));
        }
        serde_json::from_value(value).map_err(damaged)
    }

    /// Writes the state, all of it or nothing, even through a power cut.
    pub fn save(&self, run_dir: &RunDir) -> Result {
        let path = run_dir.files().dir().join(FILE);
        let draft = path.with_extension("new");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.sync_data()?;
            fs::rename(&draft, &path)
        };
        write().map_err(Error::cannot(format!("write {}", path.display())))
    }

    /// The state of the job at `index`, which is empty until it first runs.
    pub fn job(&mut self, index: usize) -> &mut JobState {
        let Some(further) = index.checked_sub(1) else {
            return &mut self.first_job;
        };
        let length = self.further_jobs.len().max(index);
        self.further_jobs.resize_with(length, JobState::default);
        &mut self.further_jobs[further]
    }

    /// The indexes of the jobs that this clone has had.
    pub fn known_jobs(&self) -> std::ops::RangeInclusive<usize> {
        0..=self.further_jobs.len()
    }

    /// Makes this the state of the branch `tracking_ref`, and forgets the items of any other.
    ///
    /// An unfinished attempt on the other branch stays, so that its files still get their ref.
    pub fn follow_branch(&mut self, tracking_ref: String) {
        if self.upstream != tracking_ref {
            self.upstream = tracking_ref;
            self.items.clear();
            self.skips_in_a_row = 0;
        }
    }

    /// The record of `item`. If it has none, one is made that says it is pending at `tip`.
    pub fn record(&mut self, item: &Item, tip: Id) -> &mut ItemRecord {
        self.items
            .entry(item.key.clone())
            .or_insert_with(|| ItemRecord {
                title: item.title.clone(),
                pending_at: tip,
                strikes: Vec::new(),
                work: None,
                parked_as: None,
                dead_letter: false,
            })
    }
}

impl ItemRecord {
    /// The number of the item's next attempt, or of the one under way, from 1.
    pub fn attempt_number(&self) -> usize {
        self.strikes.len() + 1
    }

    /// The item's work, if it is finished.
    pub fn ready_work(&self) -> Option<&SavedWork> {
        self.work.as_ref().filter(|work| work.ready)
    }

    /// Marks the work as unfinished, so that the item's next step is an attempt.
    pub fn return_to_agent(&mut self) {
        if let Some(work) = &mut self.work {
            work.ready = false;
        }
    }

    /// What the gate declined the item's work for. The first release kept only the strike.
    pub fn declined_for(&self) -> Option<SkipCause> {
        let work = self.work.as_ref().filter(|work| work.declined)?;
        let mut causes = self.strikes.iter().map(|strike| &strike.cause);
        let last_finding = || causes.rfind(|cause| matches!(cause, SkipCause::Finding(_)));
        work.declined_for.as_ref().or_else(last_finding).cloned()
    }

    /// Returns the work to the agent for `cause`. It must change before it is pushed again.
    pub fn decline_work(&mut self, cause: SkipCause) {
        if let Some(work) = &mut self.work {
            work.ready = false;
            work.declined = true;
            work.declined_for = Some(cause);
        }
    }
}

/// Stores an object id as hexadecimal text.
mod hex_id {
    use claimhook_git::{Id, parse_id};
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(id: &Id, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Id, D::Error> {
        parse_id(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
