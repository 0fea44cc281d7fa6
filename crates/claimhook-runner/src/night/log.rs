//! The night's one log of events. All that a night tells anyone goes through it, with secrets masked.
//!
//! | Who reads | What the log writes |
//! |---|---|
//! | The caller | Each line, to its [`RunObserver`] |
//! | `watch` | `night.jsonl`: the same lines, and what the agents say and do |
//! | `status` | `night.json`: how the night stands |
//! | `show` and the gate | `attempts.jsonl`: each attempt as it changes |
//! | A person | `logs/`: each attempt's prompt and output |
//!
//! No step of a run goes by these files, so after the start a failure to write them stops no work.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use claimhook_core::attempt::{AttemptRecord, AttemptResult};
use claimhook_core::checklist::Progress;
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::secrets::mask;
use claimhook_core::text::clip;
use claimhook_core::usage::UsageTotal;
use claimhook_report::night::{
    AttemptJournal, FeedLine, JobStatus, NightFiles, NightState, NightSummary,
};
use claimhook_sandbox::interrupt;
use jiff::Timestamp;

use super::run_dir::RunDir;

/// How many characters of an agent's line the feed holds. The attempt's log has the rest.
const MAX_AGENT_CHARS: usize = 300;

/// How many lines of one attempt's agent the feed holds.
const MAX_AGENT_LINES: usize = 5000;

/// How many of the attempts of a night that did not finish are reported to the gate again.
const MAX_REPORTED_AGAIN: usize = 64;

/// Receives what a run has to say.
///
/// The text may quote an agent or a checklist, so an implementation escapes it before showing it.
pub trait RunObserver: Reporter {
    /// Tells of something that is worth a lasting line. `job` counts from 1, in a run that has several.
    fn event(&self, job: Option<usize>, line: &str);

    /// Tells what the run is busy with from now until the next call.
    fn activity(&self, doing: &str);

    /// Gives the checklist's counts, each time that the accepted branch has been read.
    fn counts(&self, progress: Progress);
}

/// The log, as the night or one of its jobs writes to it.
#[derive(Clone)]
pub(crate) struct EventLog<'a> {
    observer: &'a dyn RunObserver,
    /// The index of the job that writes.
    job: Option<usize>,
    has_several_jobs: bool,
    files: NightFiles,
    written: Arc<Mutex<Written>>,
}

/// What the files hold.
struct Written {
    feed: File,
    summary: NightSummary,
    /// Every attempt of the clone, oldest first.
    attempts: Vec<AttemptRecord>,
    /// The position of this night's first attempt.
    first_of_night: usize,
    /// The positions of the attempts that have changed since the gate was last told.
    unreported: BTreeSet<usize>,
}

impl<'a> EventLog<'a> {
    /// Begins the log of a night of `jobs` jobs on `branch`, in place of the last night's.
    pub fn start(
        dir: &RunDir,
        branch: &str,
        jobs: usize,
        observer: &'a dyn RunObserver,
    ) -> Result<Self> {
        let files = dir.files.clone();
        let attempts = AttemptJournal::of(&files).compact()?;
        // A night that was killed, or that lost the gate, has not told it of its last attempts.
        let unfinished = NightSummary::read(&files).filter(|it| it.state != NightState::Finished);
        let newest = (0..attempts.len()).rev().take(MAX_REPORTED_AGAIN);
        let unreported = newest
            .filter(|&at| (unfinished.iter()).any(|night| attempts[at].started >= night.started))
            .collect();

        // The feed is a new file, so that whoever still reads the last night's sees none of this one.
        let path = files.feed_file();
        let _ = fs::remove_file(&path);
        let feed = File::options().append(true).create(true).open(&path);
        let feed = feed.map_err(Error::cannot(format!("write {}", path.display())))?;
        let mut summary = NightSummary {
            id: dir.run_id.clone(),
            branch: branch.to_owned(),
            started: Timestamp::now(),
            ..NightSummary::default()
        };
        summary.save(&files)?;
        let written = Written {
            first_of_night: attempts.len(),
            feed,
            summary,
            attempts,
            unreported,
        };
        Ok(Self {
            observer,
            job: None,
            has_several_jobs: jobs > 1,
            files,
            written: Arc::new(Mutex::new(written)),
        })
    }

    /// The same log, for the job at `index`.
    pub(crate) fn for_job(&self, index: usize) -> Self {
        let job = Some(index);
        Self {
            job,
            ..self.clone()
        }
    }

    /// Tells of an event, in one line for a person.
    pub fn say(&self, line: impl AsRef<str>) {
        let line = mask(line.as_ref());
        self.add_to_feed(false, &line);
        self.observer.event(self.job_number(), &line);
    }

    /// Tells what the job is busy with from now on.
    pub fn doing(&self, activity: &str) {
        self.resting(activity);
        self.observer.activity(&mask(activity));
    }

    /// Like [`Self::doing`], but the caller goes on showing what another job is busy with.
    pub(crate) fn resting(&self, activity: &str) {
        let doing = mask(activity).into_owned();
        self.change_job(|job| (job.doing, job.since) = (doing, Timestamp::now()));
    }

    /// Sleeps for `length` or until the wait `is_over`, and counts that time as waiting.
    pub(crate) fn pause(&self, length: Duration, is_over: impl Fn() -> bool) -> Result {
        let started = Instant::now();
        let result = interrupt::sleep_unless(length, is_over);
        locked(&self.written).summary.time_spent.waiting += started.elapsed().as_secs_f64();
        result
    }

    pub fn counts(&self, progress: Progress) {
        self.observer.counts(progress);
    }

    /// Notes which item the job has taken.
    pub(crate) fn note_item(&self, title: Option<&str>) {
        self.change_job(|job| job.item = title.map(str::to_owned));
    }

    /// Changes how the night stands, and notes that it is alive.
    pub(crate) fn change_summary(&self, change: impl FnOnce(&mut NightSummary)) {
        let summary = &mut locked(&self.written).summary;
        change(summary);
        let _ = summary.save(&self.files);
    }

    /// A function that tells what the agent of one attempt says and does. It takes masked text.
    pub(crate) fn agent_writer(&self) -> impl FnMut(&str) {
        let mut room = MAX_AGENT_LINES;
        move |text| {
            let lines = text.lines().filter(|line| !line.trim().is_empty());
            for line in lines.take(room) {
                room -= 1;
                match room {
                    0 => self.add_to_feed(true, "(the rest is only in the attempt's log)"),
                    _ => self.add_to_feed(true, &clip(line, MAX_AGENT_CHARS)),
                }
            }
        }
    }

    /// Opens the log file `name`, which is usually the name of an attempt, for appending.
    pub(crate) fn open_file(&self, name: &str) -> Result<File> {
        let path = self.files.log_file(name);
        fs::create_dir_all(self.files.logs_dir())
            .and_then(|()| File::options().append(true).create(true).open(&path))
            .map_err(Error::cannot(format!("write {}", path.display())))
    }

    /// Adds a section, which starts with a `==> heading` line, to the log file `name`.
    pub(crate) fn add_section(&self, name: &str, heading: &str, text: &str) {
        if let Ok(mut file) = self.open_file(name) {
            let _ = write!(file, "\n==> {}\n{}", mask(heading), mask(text));
        }
    }

    /// Adds an attempt whose agent is about to start.
    pub(crate) fn add_attempt(&self, record: AttemptRecord) {
        let name = record.name.clone();
        locked(&self.written).attempts.push(record);
        self.change_attempt(&name, |_| ());
    }

    /// Applies `change` to the attempt `name`. An attempt of the first release has no record.
    pub(crate) fn change_attempt(&self, name: &str, change: impl FnOnce(&mut AttemptRecord)) {
        let written = &mut *locked(&self.written);
        let Some(position) = written.attempts.iter().rposition(|it| it.name == name) else {
            return;
        };
        let record = &mut written.attempts[position];
        change(record);
        record.abridge();
        let _ = AttemptJournal::of(&self.files).append(record);
        written.unreported.insert(position);

        written.summary.spent = UsageTotal::default();
        for record in &written.attempts[written.first_of_night..] {
            if record.result != AttemptResult::Started {
                record.add_to(&mut written.summary.spent);
            }
        }
        let _ = written.summary.save(&self.files);
    }

    /// Notes that the attempt `name` came to `result`, for the reason in `summary`.
    pub(crate) fn note_result(&self, name: &str, result: AttemptResult, summary: &str) {
        self.change_attempt(name, |record| {
            (record.result, record.summary) = (result, summary.to_owned());
        });
    }

    /// What the night's attempts have cost, as far as they are over.
    pub(crate) fn dollars_spent(&self) -> Option<f64> {
        locked(&self.written).summary.spent.usage.cost_usd
    }

    /// Every attempt of the clone, oldest first.
    pub fn attempts(&self) -> Vec<AttemptRecord> {
        locked(&self.written).attempts.clone()
    }

    /// The last attempt at the item `key` that cost a strike or was blocked, in any night.
    pub(crate) fn last_failure(&self, key: &str) -> Option<AttemptRecord> {
        let failures = [AttemptResult::Strike, AttemptResult::Blocked];
        let is_failure = |it: &&AttemptRecord| it.key == key && failures.contains(&it.result);
        let written = locked(&self.written);
        written.attempts.iter().rfind(is_failure).cloned()
    }

    /// Up to `limit` attempts that the gate has not been told of as they now stand.
    pub(crate) fn unreported_attempts(&self, limit: usize) -> Vec<AttemptRecord> {
        let written = locked(&self.written);
        let positions = written.unreported.iter().take(limit);
        positions.map(|&at| written.attempts[at].clone()).collect()
    }

    /// Notes that the gate has `reported`. An attempt that has changed meanwhile must be told again.
    pub(crate) fn note_reported(&self, reported: &[AttemptRecord]) {
        let written = &mut *locked(&self.written);
        (written.unreported).retain(|&at| !reported.contains(&written.attempts[at]));
    }

    /// The number by which people know the job. The only job of a night has none.
    fn job_number(&self) -> Option<usize> {
        let has_others = self.has_several_jobs || locked(&self.written).summary.jobs.len() > 1;
        let index = self.job.filter(|_| has_others)?;
        Some(index + 1)
    }

    fn add_to_feed(&self, from_agent: bool, text: &str) {
        let line = serde_json::json!(FeedLine {
            time: Timestamp::now(),
            job: self.job_number(),
            from_agent,
            text: text.to_owned(),
        });
        let _ = (locked(&self.written).feed).write_all(format!("{line}\n").as_bytes());
    }

    fn change_job(&self, change: impl FnOnce(&mut JobStatus)) {
        let index = self.job.unwrap_or_default();
        self.change_summary(|night| {
            let length = night.jobs.len().max(index + 1);
            night.jobs.resize_with(length, || JobStatus {
                item: None,
                doing: "starting".to_owned(),
                since: Timestamp::now(),
            });
            change(&mut night.jobs[index]);
        });
    }
}

impl Reporter for EventLog<'_> {
    fn progress(&self, message: &str) {
        self.observer.progress(&mask(message));
    }

    fn warning(&self, message: &str) {
        let message = mask(message);
        self.add_to_feed(false, &format!("warning: {message}"));
        self.observer.warning(&message);
    }
}

/// An item's title as a line names it: shortened, and in quotes.
pub(crate) fn quoted_title(title: &str) -> String {
    format!("\"{}\"", clip(title, 60))
}

/// Locks `mutex`, also if a job has panicked with it, so that the others can still save their work.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
