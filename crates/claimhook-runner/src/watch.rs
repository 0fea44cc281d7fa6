//! The operation `watch`: follows a night that another process runs in this clone.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_git::Repo;
use claimhook_report::night::{FeedLine, NightFiles, NightState, NightSummary};

/// How often the feed is read again.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How long a runner that was started at the same moment may take to begin its night.
const START_WAIT: Duration = Duration::from_secs(1);

/// How much of what has already happened is shown first.
const BACKLOG_BYTES: u64 = 16 << 10;

/// Gives `show` the last lines of the night in `clone`, and then each new one. Returns the night
/// once it has ended, which is at once if it is not running.
pub fn watch(clone: &Repo, mut show: impl FnMut(&FeedLine)) -> Result<NightSummary> {
    let files = NightFiles::of(clone);
    let mut night = current_night(&files)?;
    let path = files.feed_file();
    let cannot_read = || Error::cannot(format!("read {}", path.display()));
    let mut feed = open_near_end(&files).map_err(cannot_read())?;
    let mut line = Vec::new();
    loop {
        // A line that is only half written stays in `line` until its end has come.
        while feed.read_until(b'\n', &mut line).map_err(cannot_read())? > 0 {
            if line.ends_with(b"\n") {
                serde_json::from_slice(&line).iter().for_each(&mut show);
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
            feed = open_near_end(&files).map_err(cannot_read())?;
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

fn open_near_end(files: &NightFiles) -> io::Result<BufReader<File>> {
    let mut file = File::open(files.feed_file())?;
    let start = file.metadata()?.len().saturating_sub(BACKLOG_BYTES);
    file.seek(SeekFrom::Start(start))?;
    Ok(BufReader::new(file))
}

fn no_night() -> Error {
    Error::new(ErrorKind::NotFound, "no night has run in this clone")
        .with_hint("Start one with `claimhook run`, or use the clone in which it runs.")
}
