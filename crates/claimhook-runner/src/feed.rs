//! The file `night.jsonl`: a line for each event of the current night, and for what its agents do.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use claimhook_core::error::{Error, Result};
use claimhook_core::text::clip;
use claimhook_report::night::NightFiles;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How many characters of an agent's line the feed holds. The attempt's log has the rest.
const MAX_AGENT_CHARS: usize = 300;

/// How many lines of one attempt's agent it holds.
const MAX_AGENT_LINES: usize = 5000;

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

/// The feed, open for writing. Errors are ignored, since a full disk must not stop work here.
pub(crate) struct NightFeed {
    file: File,
}

/// The feed's file among `files`.
pub(crate) fn feed_path(files: &NightFiles) -> PathBuf {
    files.dir().join("night.jsonl")
}

/// The last `count` lines of the feed of the current or last night; none if it cannot be read.
pub fn recent_feed(files: &NightFiles, count: usize) -> Vec<FeedLine> {
    let read_end = || -> std::io::Result<Vec<u8>> {
        let mut file = File::open(feed_path(files))?;
        let start = file.metadata()?.len().saturating_sub(RECENT_BYTES);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read_end().unwrap_or_default();
    let newest_first = bytes.rsplit(|&byte| byte == b'\n');
    let readable = newest_first.filter_map(|line| serde_json::from_slice(line).ok());
    let mut lines: Vec<FeedLine> = readable.take(count).collect();
    lines.reverse();
    lines
}

impl NightFeed {
    /// Starts a new file, so that whoever still reads the last night's sees none of this one.
    pub fn start(files: &NightFiles) -> Result<Self> {
        let path = feed_path(files);
        // There is none before the first night.
        let _ = fs::remove_file(&path);
        let file = File::options().append(true).create(true).open(&path);
        let file = file.map_err(Error::cannot(format!("write {}", path.display())))?;
        Ok(Self { file })
    }

    /// Adds a line of the runner's own.
    pub fn add_event(&self, job: Option<usize>, text: String) {
        append(&self.file, job, false, text);
    }

    /// A function that adds what the agent of one attempt says and does.
    pub fn agent_writer(&self, job: Option<usize>) -> impl FnMut(&str) + Send + 'static {
        let file = self.file.try_clone();
        let mut room = MAX_AGENT_LINES;
        move |text| {
            let lines = text.lines().filter(|line| !line.trim().is_empty());
            for line in lines.take(room) {
                room -= 1;
                let line = match room {
                    0 => "(the rest is only in the attempt's log)".into(),
                    _ => clip(line, MAX_AGENT_CHARS),
                };
                if let Ok(file) = &file {
                    append(file, job, true, line.into_owned());
                }
            }
        }
    }
}

fn append(mut file: &File, job: Option<usize>, from_agent: bool, text: String) {
    let line = FeedLine {
        time: Timestamp::now(),
        job,
        from_agent,
        text,
    };
    // One write, so that the lines of two jobs never mix.
    let _ = file.write_all(format!("{}\n", serde_json::json!(line)).as_bytes());
}
