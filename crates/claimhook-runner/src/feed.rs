//! The file `night.jsonl`: a line for each event of the current night, and for what its agents do.

use std::fs::{self, File};
use std::io::Write;

use claimhook_core::error::{Error, Result};
use claimhook_core::text::clip;
use claimhook_report::night::{FeedLine, NightFiles};
use jiff::Timestamp;

/// How many characters of an agent's line the feed holds. The attempt's log has the rest.
const MAX_AGENT_CHARS: usize = 300;

/// How many lines of one attempt's agent it holds.
const MAX_AGENT_LINES: usize = 5000;

/// The feed, open for writing. Errors are ignored, since a full disk must not stop work here.
pub(crate) struct NightFeed {
    file: File,
}

impl NightFeed {
    /// Starts a new file, so that whoever still reads the last night's sees none of this one.
    pub fn start(files: &NightFiles) -> Result<Self> {
        let path = files.feed_file();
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
