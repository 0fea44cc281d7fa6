//! The judge's cache while it is scored. A stopped run goes on where it was, and another threshold
//! needs no request.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::JudgePolicy;
use claimhook_core::text::fingerprint;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::Cache;

/// The answers of one endpoint and model, in a file of JSON Lines.
pub struct Journal {
    path: PathBuf,
    file: File,
    /// What the file holds, by cache key.
    answers: RefCell<HashMap<String, String>>,
    write_error: RefCell<Option<io::Error>>,
}

/// One line of the file.
#[derive(Deserialize)]
struct JournalLine {
    key: String,
    answer: String,
    /// Present in older files, whose answers do not hold their cost.
    cost: Option<Value>,
}

impl Journal {
    /// Opens or makes the journal of `judge` in `dir`, and empties it if `fresh`.
    pub fn open(dir: Option<&Path>, judge: &JudgePolicy, fresh: bool) -> Result<Self> {
        let hint = "Set XDG_CACHE_HOME to a directory that you can write to.";
        let dir =
            dir.ok_or_else(|| Error::environment("there is no home directory").with_hint(hint))?;
        let name = fingerprint([&judge.url, &judge.model].into_iter().flatten());
        let path = dir.join(format!("eval-{name}.jsonl"));
        fs::create_dir_all(dir)
            .and_then(|()| Self::load(&path, fresh))
            .map_err(Error::cannot(format!("open {}", path.display())))
            .map_err(|error| error.with_hint(hint))
    }

    fn load(path: &Path, fresh: bool) -> io::Result<Self> {
        let mut options = File::options();
        let mut file = options.read(true).append(true).create(true).open(path)?;
        if fresh {
            file.set_len(0)?;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A killed run may have left half a line.
        if bytes.last().is_some_and(|&last| last != b'\n') {
            file.write_all(b"\n")?;
        }
        let answers = bytes.split(|&byte| byte == b'\n').filter_map(read_line);
        Ok(Self {
            path: path.to_owned(),
            file,
            answers: RefCell::new(answers.collect()),
            write_error: RefCell::default(),
        })
    }

    /// Fails if an answer could not be written since the last call.
    pub fn check_written(&self) -> Result {
        let written = self.write_error.take().map_or(Ok(()), Err);
        written.map_err(Error::cannot(format!("write {}", self.path.display())))
    }
}

/// The cache key and the text on one line of the file.
fn read_line(line: &[u8]) -> Option<(String, String)> {
    let JournalLine { key, answer, cost } = serde_json::from_slice(line).ok()?;
    let Some(cost) = cost else {
        return Some((key, answer));
    };
    let mut answer: Map<String, Value> = serde_json::from_str(&answer).ok()?;
    answer.insert("cost".to_owned(), cost);
    Some((key, json!(answer).to_string()))
}

impl Cache for Journal {
    fn get(&self, key: &str) -> Option<String> {
        self.answers.borrow().get(key).cloned()
    }

    fn put(&self, key: &str, text: &str) {
        (self.answers.borrow_mut()).insert(key.to_owned(), text.to_owned());
        let line = format!("{}\n", json!({"key": key, "answer": text}));
        if let Err(error) = (&self.file).write_all(line.as_bytes()) {
            self.write_error.replace(Some(error));
        }
    }
}
