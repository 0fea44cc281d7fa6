//! Writes down a night for those who ask later: how it stands, each attempt, and its feed.
//!
//! No step of a run goes by these files, so after the start a failure to write them stops no work.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use claimhook_core::attempt::{AttemptRecord, AttemptResult};
use claimhook_core::error::Result;
use claimhook_core::usage::UsageTotal;
use claimhook_report::night::{AttemptJournal, JobStatus, NightFiles, NightState, NightSummary};
use jiff::Timestamp;

use crate::feed::NightFeed;
use crate::locking::locked;

/// The record of one night, which all its jobs write to.
pub(crate) struct NightRecorder {
    /// The lines that `watch` follows.
    pub feed: NightFeed,
    files: NightFiles,
    summary: Mutex<NightSummary>,
    attempts: Mutex<Attempts>,
}

/// Every attempt that the clone's journal has.
struct Attempts {
    journal: AttemptJournal,
    /// Oldest first.
    records: Vec<AttemptRecord>,
    /// The position of each in `records`, by its name.
    positions: HashMap<String, usize>,
    /// The position of this night's first.
    first_of_night: usize,
    /// The positions of those that have changed since the gate was last told.
    unreported: BTreeSet<usize>,
}

impl NightRecorder {
    /// Begins the record of the night `id` on `branch`, in place of the last night's.
    pub fn start(files: &NightFiles, id: &str, branch: &str) -> Result<Self> {
        let journal = AttemptJournal::of(files);
        let records = journal.compact()?;
        let last_night = NightSummary::read(files);
        // A night that was killed, or that lost the gate, has not told it of its last attempts.
        let last_start = last_night.filter(|night| night.state != NightState::Finished);
        let is_in_doubt =
            |&at: &usize| (last_start.iter()).any(|it| records[at].started >= it.started);
        let attempts = Attempts {
            positions: (records.iter().map(|it| it.name.clone()).zip(0..)).collect(),
            first_of_night: records.len(),
            unreported: (0..records.len())
                .rev()
                .take(64)
                .filter(is_in_doubt)
                .collect(),
            records,
            journal,
        };

        let feed = NightFeed::start(files)?;
        let mut summary = NightSummary::default();
        (summary.id, summary.branch) = (id.to_owned(), branch.to_owned());
        summary.started = Timestamp::now();
        summary.save(files)?;
        Ok(Self {
            feed,
            files: files.clone(),
            summary: Mutex::new(summary),
            attempts: Mutex::new(attempts),
        })
    }

    /// Notes that the night is still alive.
    pub fn note_alive(&self) {
        self.change_summary(|_| ());
    }

    /// Notes why the night is about to end.
    pub fn note_ending(&self, reason: String) {
        self.change_summary(|night| night.reason = Some(reason));
    }

    /// Notes which item the job at `index` has taken.
    pub fn note_item(&self, index: usize, title: Option<&str>) {
        self.change_job(index, |job| job.item = title.map(str::to_owned));
    }

    /// Notes what the job at `index` is busy with from now on.
    pub fn note_activity(&self, index: usize, doing: String) {
        self.change_job(index, |job| {
            (job.doing, job.since) = (doing, Timestamp::now())
        });
    }

    /// Notes how the night ended.
    pub fn finish(&self, state: NightState, reason: String, fix: Option<&str>) {
        self.change_summary(|night| {
            (night.state, night.reason) = (state, Some(reason));
            night.fix = fix.map(str::to_owned);
            night.jobs.clear();
        });
    }

    /// What the night's attempts have spent, as far as they are over.
    pub fn spent(&self) -> UsageTotal {
        locked(&self.summary).spent
    }

    /// Adds an attempt whose agent is about to start.
    pub fn add_attempt(&self, record: AttemptRecord) {
        let name = record.name.clone();
        let mut attempts = locked(&self.attempts);
        let position = attempts.records.len();
        attempts.positions.insert(name.clone(), position);
        attempts.records.push(record);
        drop(attempts);
        self.change_attempt(&name, |_| ());
    }

    /// Applies `change` to the attempt `name`. One that an earlier version made has no record.
    pub fn change_attempt(&self, name: &str, change: impl FnOnce(&mut AttemptRecord)) {
        let attempts = &mut *locked(&self.attempts);
        let Some(&position) = attempts.positions.get(name) else {
            return;
        };
        let record = &mut attempts.records[position];
        change(record);
        record.abridge();
        let _ = attempts.journal.append(record);
        attempts.unreported.insert(position);

        let mut spent = UsageTotal::default();
        let of_night = attempts.records[attempts.first_of_night..].iter();
        of_night
            .filter(|record| record.result != AttemptResult::Started)
            .for_each(|record| record.add_to(&mut spent));
        self.change_summary(|night| night.spent = spent);
    }

    /// Notes that the attempt `name` came to `result`, for the reason in `summary`.
    pub fn note_result(&self, name: &str, result: AttemptResult, summary: &str) {
        self.change_attempt(name, |record| {
            (record.result, record.summary) = (result, summary.to_owned());
        });
    }

    /// The last attempt at the item `key` that cost a strike, in any night.
    pub fn last_failure(&self, key: &str) -> Option<AttemptRecord> {
        let attempts = locked(&self.attempts);
        let mut records = attempts.records.iter();
        let found = records.rfind(|it| it.key == key && it.result == AttemptResult::Strike);
        found.cloned()
    }

    /// Up to `limit` attempts that the gate has not been told of as they now stand.
    pub fn unreported_attempts(&self, limit: usize) -> Vec<AttemptRecord> {
        let attempts = locked(&self.attempts);
        let positions = attempts.unreported.iter().take(limit);
        positions.map(|&at| attempts.records[at].clone()).collect()
    }

    /// Notes that the gate has `reported`. One that has changed meanwhile must be told again.
    pub fn note_reported(&self, reported: &[AttemptRecord]) {
        let attempts = &mut *locked(&self.attempts);
        let records = &attempts.records;
        (attempts.unreported).retain(|&at| !reported.contains(&records[at]));
    }

    fn change_job(&self, index: usize, change: impl FnOnce(&mut JobStatus)) {
        self.change_summary(|night| {
            let length = night.jobs.len().max(index + 1);
            night.jobs.resize_with(length, || {
                let mut job = JobStatus::default();
                (job.doing, job.since) = ("starting".to_owned(), Timestamp::now());
                job
            });
            change(&mut night.jobs[index]);
        });
    }

    fn change_summary(&self, change: impl FnOnce(&mut NightSummary)) {
        let mut summary = locked(&self.summary);
        change(&mut summary);
        let _ = summary.save(&self.files);
    }
}
