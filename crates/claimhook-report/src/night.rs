//! What the runner leaves in a clone for others to read: the journal of attempts, which outlives each
//! night, the summary of the current or last night, and that night's feed of events.
//!
//! The formats live here, below the runner that writes them, since `status`, `show` and `watch`
//! read them from other processes.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use claimhook_core::attempt::{AttemptRecord, AttemptResult};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::secrets::mask;
use claimhook_core::text::fingerprint;
use claimhook_core::usage::{TimeSpent, UsageTotal};
use claimhook_git::{Repo, write_atomically};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How many attempts [`AttemptJournal::compact`] keeps.
const MAX_ATTEMPTS: usize = 10_000;

/// The runner's directory inside a clone's `.git`.
#[derive(Debug, Clone)]
pub struct NightFiles {
    dir: PathBuf,
}

impl NightFiles {
    /// The directory of `clone`, which need not exist.
    pub fn of(clone: &Repo) -> Self {
        let dir = clone.git_dir().join("claimhook-run");
        Self { dir }
    }

    /// The directory itself.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The file that a runner keeps locked for as long as it lives.
    pub fn lock_file(&self) -> PathBuf {
        self.dir.join("lock")
    }

    /// The file of the current night's [`FeedLine`]s.
    pub fn feed_file(&self) -> PathBuf {
        self.dir.join("night.jsonl")
    }

    /// The directory of the logs.
    pub fn logs_dir(&self) -> PathBuf {
        self.dir.join("logs")
    }

    /// The log of the attempt `name`.
    pub fn log_file(&self, name: &str) -> PathBuf {
        self.logs_dir().join(format!("{name}.log"))
    }

    /// The log of the attempt `name` with any secret masked, or its last `max_bytes`.
    pub fn read_log(&self, name: &str, max_bytes: u64) -> Result<String> {
        let attempts = AttemptJournal::of(self).read();
        let mut log = Vec::new();
        if !attempts.iter().any(|attempt| attempt.name == name) {
            return Err(Error::new(ErrorKind::NotFound, "no such attempt is known"));
        }
        open_near_end(&self.log_file(name), max_bytes)
            .and_then(|mut file| file.read_to_end(&mut log))
            .map_err(Error::cannot("read the attempt's log"))?;
        Ok(mask(&String::from_utf8_lossy(&log)).into_owned())
    }

    /// The name under which this clone's runner holds leases, in each of its nights. A copy of the clone
    /// has another host name, path or time of making, also in another container of the same image.
    pub fn holder(&self) -> String {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let made = self.dir.metadata().and_then(|dir| dir.created()).ok();
        let (path, made) = (self.dir.as_os_str(), format!("{made:?}"));
        fingerprint([host.as_bytes(), path.as_bytes(), made.as_bytes()])
    }

    /// Whether a runner is alive in this clone.
    fn has_runner(&self) -> bool {
        File::open(self.lock_file())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

/// The file `attempts.jsonl`: a line for each change to an attempt. An attempt's last line counts.
#[derive(Debug)]
pub struct AttemptJournal {
    path: PathBuf,
    files: NightFiles,
}

impl AttemptJournal {
    /// The journal among `files`, which need not exist.
    pub fn of(files: &NightFiles) -> Self {
        let path = files.dir().join("attempts.jsonl");
        let files = files.clone();
        Self { path, files }
    }

    /// Every attempt, oldest first. A line that cannot be read is passed over.
    pub fn read(&self) -> Vec<AttemptRecord> {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let lines = bytes.split(|&byte| byte == b'\n');
        let mut attempts: Vec<AttemptRecord> = Vec::new();
        let mut positions = HashMap::new();
        for attempt in lines.filter_map(|line| serde_json::from_slice::<AttemptRecord>(line).ok()) {
            match positions.get(&attempt.name) {
                Some(&position) => attempts[position] = attempt,
                None => {
                    positions.insert(attempt.name.clone(), attempts.len());
                    attempts.push(attempt);
                }
            }
        }
        let has_runner = self.files.has_runner();
        for attempt in &mut attempts {
            // This masks the secrets that an older release may have stored.
            attempt.abridge();
            // A runner that died has not written that its attempts are over.
            if attempt.result == AttemptResult::Started && !has_runner {
                attempt.result = AttemptResult::CutShort;
            }
        }
        attempts
    }

    /// Adds `attempt`, or a later state of it. Only the runner may.
    pub fn append(&self, attempt: &AttemptRecord) -> Result {
        let file = File::options().append(true).create(true).open(&self.path);
        file.and_then(|mut file| file.write_all(line_of(attempt).as_bytes()))
            .map_err(Error::cannot(format!("write {}", self.path.display())))
    }

    /// Keeps only the last line of each of the newest attempts, and returns those. Only the runner may.
    pub fn compact(&self) -> Result<Vec<AttemptRecord>> {
        let mut attempts = self.read();
        attempts.drain(..attempts.len().saturating_sub(MAX_ATTEMPTS));
        let lines: String = attempts.iter().map(line_of).collect();
        replace_file(&self.path, &lines)?;
        Ok(attempts)
    }
}

fn line_of(attempt: &AttemptRecord) -> String {
    format!("{}\n", serde_json::json!(attempt))
}

/// Replaces the file at `path` in one step, so that no reader sees half of it.
fn replace_file(path: &Path, content: &str) -> Result {
    write_atomically(path, content.as_bytes())
        .map_err(Error::cannot(format!("write {}", path.display())))
}

/// The file that holds the [`NightSummary`].
const SUMMARY_FILE: &str = "night.json";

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
    /// Where the time of all its jobs went.
    pub time_spent: TimeSpent,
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
        let bytes = fs::read(files.dir().join(SUMMARY_FILE)).ok()?;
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
        replace_file(&files.dir().join(SUMMARY_FILE), &json)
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

/// How often the feed is read again.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How long a runner that was started at the same moment may take to begin its night.
const START_WAIT: Duration = Duration::from_secs(1);

/// How much of what has already happened `watch` shows first.
const BACKLOG_BYTES: u64 = 16 << 10;

/// How much of the feed's end is searched for its last lines.
const RECENT_BYTES: u64 = 64 << 10;

/// One line of a night's feed. It serialises as `claimhook watch --json` prints it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FeedLine {
    /// When it was written.
    pub time: Timestamp,
    /// The job that it is about, from 1, if the night has several.
    pub job: Option<usize>,
    /// Whether it is what an agent said or did, and not the runner's own word.
    pub from_agent: bool,
    /// What happened.
    pub text: String,
}

impl FeedLine {
    /// Reads one `line` of the file. An older release's may hold a secret, which is masked.
    fn parse(line: &[u8]) -> Option<Self> {
        let line: Self = serde_json::from_slice(line).ok()?;
        let text = mask(&line.text).into_owned();
        Some(Self { text, ..line })
    }
}

/// The last `count` lines of the feed of the current or last night; none if it cannot be read.
pub fn recent_feed(files: &NightFiles, count: usize) -> Vec<FeedLine> {
    let feed = open_near_end(&files.feed_file(), RECENT_BYTES).into_iter();
    let lines = feed.flat_map(|feed| feed.split(b'\n').map_while(io::Result::ok));
    let mut lines: Vec<_> = lines.filter_map(|line| FeedLine::parse(&line)).collect();
    lines.split_off(lines.len().saturating_sub(count))
}

/// Gives `show` the last lines of the night in `clone`, and then each new one. Returns the night
/// once it has ended, which is at once if it is not running.
pub fn watch(clone: &Repo, mut show: impl FnMut(&FeedLine)) -> Result<NightSummary> {
    let files = NightFiles::of(clone);
    let mut night = current_night(&files)?;
    let path = files.feed_file();
    let cannot_read = || Error::cannot(format!("read {}", path.display()));
    let mut feed = open_near_end(&path, BACKLOG_BYTES).map_err(cannot_read())?;
    let mut line = Vec::new();
    loop {
        // A line that is only half written stays in `line` until its end has come.
        while feed.read_until(b'\n', &mut line).map_err(cannot_read())? > 0 {
            if line.ends_with(b"\n") {
                FeedLine::parse(&line).iter().for_each(&mut show);
                line.clear();
            }
        }
        if night.state != NightState::Running {
            return Ok(night);
        }
        std::thread::sleep(POLL_INTERVAL);
        let last_id = std::mem::take(&mut night.id);
        night = NightSummary::read(&files).ok_or_else(no_night)?;
        if night.id != last_id {
            feed = open_near_end(&path, BACKLOG_BYTES).map_err(cannot_read())?;
            line.clear();
        }
    }
}

/// The night that is running, or that starts within a moment, or else the last one.
fn current_night(files: &NightFiles) -> Result<NightSummary> {
    let started = Instant::now();
    loop {
        let night = NightSummary::read(files);
        let is_running = (night.iter()).any(|night| night.state == NightState::Running);
        if is_running || started.elapsed() > START_WAIT {
            return night.ok_or_else(no_night);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn open_near_end(path: &Path, bytes: u64) -> io::Result<BufReader<File>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(bytes);
    file.seek(SeekFrom::Start(start))?;
    Ok(BufReader::new(file))
}

fn no_night() -> Error {
    Error::new(ErrorKind::NotFound, "no night has run in this clone")
        .with_hint("Start one with `claimhook run`, or use the clone in which it runs.")
}
