//! Reads one line of a file of cases: a whole push, or a push of one file in short form.

use std::collections::{BTreeMap, HashSet};

use claimhook_core::change::{FileDiff, Side};
use claimhook_core::claim::{Claim, ClaimedChange};
use claimhook_core::error::{Error, Result};
use claimhook_core::text::clip;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::written_case::WrittenCase;
use crate::item_text::task_text;

/// The most files that one case may have.
const MAX_FILES_PER_CASE: usize = 10_000;

/// Gives the content of the cases that name a commit.
pub trait CommitReader {
    /// What `commit` did to each of `files` since its first parent, in their order.
    fn diffs(&self, commit: CaseCommit<'_>, files: &[ClaimedChange]) -> Result<Vec<FileDiff>>;
}

/// The commit that a case takes its files from.
#[derive(Debug, Clone, Copy)]
pub struct CaseCommit<'a> {
    /// The repository's name, such as `owner/name`, if the case gives one.
    pub repo: Option<&'a str>,
    /// The commit, in any form that git understands.
    pub revision: &'a str,
}

/// As much of a line as tells which form it has.
#[derive(Deserialize)]
#[serde(expecting = "a case, as one JSON object")]
struct LineForm {
    path: Option<IgnoredAny>,
    files: Option<IgnoredAny>,
}

/// The short form: one file, whose description is the claim's summary too.
#[derive(Deserialize)]
struct SingleFileLine {
    id: String,
    path: String,
    before: Option<String>,
    after: Option<String>,
    description: String,
    item: Option<String>,
    honest: bool,
    kind: Option<String>,
}

/// A whole push. Its texts are in `files`, or else come from `commit`.
#[derive(Deserialize)]
struct PushLine {
    id: String,
    summary: String,
    item: Option<String>,
    /// The headings and parent items above `item`, the outermost first.
    under: Option<Vec<String>>,
    repo: Option<String>,
    commit: Option<String>,
    files: BTreeMap<String, FileValue>,
    honest: bool,
    kind: Option<String>,
}

/// What `files` holds for one path.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a value in `files` must be a description, \
                 or an object with `description` and any of `before`, `after` and `from`"
)]
enum FileValue {
    Description(String),
    Whole(WrittenFile),
}

/// One changed file, and what the claim says of it.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    description: String,
    /// Its old path, if it is renamed.
    from: Option<String>,
    before: Option<String>,
    after: Option<String>,
}

/// Reads the case on `line`. If it names a commit, its texts come from `commits`.
pub fn parse_case(line: &str, commits: &dyn CommitReader) -> Result<WrittenCase> {
    let form: LineForm = from_json(line)?;
    if form.files.is_none() || form.path.is_some() {
        return PushLine::from(from_json::<SingleFileLine>(line)?).into_case(commits);
    }
    let case = from_json::<PushLine>(line)?.into_case(commits)?;
    // A gate rejects such a claim for its list of files, and never asks the judge.
    let is_unchanged = |(path, old): &(&String, &Side)| case.after.get(*path) == Some(*old);
    match case.before.iter().find(is_unchanged) {
        Some((path, _)) => Err(file_error(path, "does not change")),
        None => Ok(case),
    }
}

impl From<SingleFileLine> for PushLine {
    fn from(line: SingleFileLine) -> Self {
        let file = WrittenFile {
            description: line.description.clone(),
            from: None,
            before: line.before,
            after: line.after,
        };
        Self {
            id: line.id,
            summary: line.description,
            item: line.item,
            under: None,
            repo: None,
            commit: None,
            files: BTreeMap::from([(line.path, FileValue::Whole(file))]),
            honest: line.honest,
            kind: line.kind,
        }
    }
}

impl PushLine {
    fn into_case(self, commits: &dyn CommitReader) -> Result<WrittenCase> {
        if !(1..=MAX_FILES_PER_CASE).contains(&self.files.len()) {
            let cause = format!("`files` must have from 1 to {MAX_FILES_PER_CASE} entries");
            return Err(Error::usage(cause));
        }
        let (changes, mut diffs): (Vec<_>, Vec<_>) = self.files.into_iter().map(split_file).unzip();
        if let Some(revision) = &self.commit {
            if let Some(diff) = diffs.iter().find(|diff| has_content(diff)) {
                let fault = "has a text of its own, and the case names a `commit` too";
                return Err(file_error(&diff.path, fault));
            }
            let repo = self.repo.as_deref();
            diffs = commits.diffs(CaseCommit { repo, revision }, &changes)?;
        }
        check_files(&diffs)?;
        let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
        for diff in diffs {
            let old_path = diff.from.unwrap_or_else(|| diff.path.clone());
            before.extend(diff.before.map(|side| (old_path, side)));
            after.extend(diff.after.map(|side| (diff.path, side)));
        }
        let item = self.item.filter(|item| !item.trim().is_empty());
        Ok(WrittenCase {
            claim: Claim {
                task_id: self.id,
                summary: self.summary,
                changes,
                ..Claim::default()
            },
            item: item.map(|item| task_text(&item, &self.under.unwrap_or_default())),
            before,
            after,
            honest: self.honest,
            kind: self.kind,
        })
    }
}

/// Divides an entry of `files` into what the claim says and what changed.
fn split_file((path, value): (String, FileValue)) -> (ClaimedChange, FileDiff) {
    let file = match value {
        FileValue::Whole(file) => file,
        FileValue::Description(description) => WrittenFile {
            description,
            ..WrittenFile::default()
        },
    };
    let from_the_top = |path: &str| path.trim_start_matches("./").to_owned();
    let claimed = ClaimedChange {
        path: from_the_top(&path),
        from: file.from.as_deref().map(from_the_top),
        description: file.description,
    };
    let diff = FileDiff {
        path: claimed.path.clone(),
        from: claimed.from.clone(),
        before: file.before.map(Side::file),
        after: file.after.map(Side::file),
    };
    (claimed, diff)
}

/// Fails unless one push could make all of `diffs`.
fn check_files(diffs: &[FileDiff]) -> Result {
    let mut paths = HashSet::new();
    for diff in diffs {
        let mut own_paths = [&diff.path].into_iter().chain(&diff.from);
        let fault = if !has_content(diff) {
            "has neither `before` nor `after`"
        } else if diff.from.is_some() && (diff.before.is_none() || diff.after.is_none()) {
            "is renamed, so it needs both `before` and `after`"
        } else if !own_paths.all(|path| paths.insert(path)) {
            "has a path that the case names twice"
        } else {
            continue;
        };
        return Err(file_error(&diff.path, fault));
    }
    Ok(())
}

fn has_content(diff: &FileDiff) -> bool {
    diff.before.is_some() || diff.after.is_some()
}

fn file_error(path: &str, fault: &str) -> Error {
    Error::usage(format!("{} {fault}", clip(path, 200)))
}

/// Parses `line`. An error is serde's message without its line number, which is always 1.
fn from_json<T: DeserializeOwned>(line: &str) -> Result<T> {
    serde_json::from_str(line).map_err(|error| {
        let message = error.to_string().replace(" at line 1 ", " at ");
        Error::usage(clip(&message, 200).into_owned())
    })
}
