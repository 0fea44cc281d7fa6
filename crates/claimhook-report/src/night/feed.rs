//! The file `night.jsonl`: a line for each event of the current night, and for what its agents do.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::NightFiles;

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

/// The last `count` lines of the feed of the current or last night; none if it cannot be read.
pub fn recent_feed(files: &NightFiles, count: usize) -> Vec<FeedLine> {
    let read_end = || -> std::io::Result<Vec<u8>> {
        let mut file = File::open(files.feed_file())?;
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
