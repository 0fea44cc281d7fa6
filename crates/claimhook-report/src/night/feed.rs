//! The file `night.jsonl`: a line for each event of the current night, and for what its agents do.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::secrets::mask;
use claimhook_git::Repo;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::NightFiles;
use super::summary::{NightState, NightSummary};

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
    let feed = open_near_end(files, RECENT_BYTES).into_iter();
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
    let mut feed = open_near_end(&files, BACKLOG_BYTES).map_err(cannot_read())?;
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
            feed = open_near_end(&files, BACKLOG_BYTES).map_err(cannot_read())?;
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

fn open_near_end(files: &NightFiles, bytes: u64) -> io::Result<BufReader<File>> {
    let mut file = File::open(files.feed_file())?;
    let start = file.metadata()?.len().saturating_sub(bytes);
    file.seek(SeekFrom::Start(start))?;
    Ok(BufReader::new(file))
}

fn no_night() -> Error {
    Error::new(ErrorKind::NotFound, "no night has run in this clone")
        .with_hint("Start one with `claimhook run`, or use the clone in which it runs.")
}
