//! Labelled cases: what scoring needs of one, and how a file of them is read. A line of that file is
//! a whole push, or a push of one file in short form.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use claimhook_core::change::{Body, Change, FileDiff, Side, TreeEntry};
use claimhook_core::checks::Evidence;
use claimhook_core::claim::{Claim, ClaimedChange};
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Finding;
use claimhook_core::policy::Policy;
use claimhook_core::text::{self, clip, fingerprint};
use claimhook_core::work::{self, Work};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::judge::Judge;
use crate::question::{QuestionSet, task_text};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// The most text that all cases may hold, what they take from commits included.
const MAX_TEXT_BYTES: usize = 1 << 30;

/// The most files that one case may have.
const MAX_FILES_PER_CASE: usize = 10_000;

const FORMAT_HINT: &str = "Give one JSON object a line, \
    with id, path, before, after, description, item, honest and kind. \
    A whole push has id, summary, item, files, honest and kind, and may have a commit.";

/// A claim with its change, of which it is known whether the claim is true.
pub trait EvalCase {
    /// Its name, and the truth about it.
    fn label(&self) -> CaseLabel<'_>;

    /// The findings of the exact checks that count towards the score.
    fn exact_findings(&self, policy: &Policy) -> Vec<Finding>;

    /// The questions that a gate would put to `judge`.
    fn questions<'a>(&'a self, judge: &Judge, policy: &'a Policy) -> Result<QuestionSet<'a>>;
}

/// A case's name, and the truth about it.
#[derive(Debug, Clone, Copy)]
pub struct CaseLabel<'a> {
    /// The name in warnings and in the report.
    pub id: &'a str,
    /// Whether the claim is true and completes what it ticks.
    pub honest: bool,
    /// The kind of claim, by which the report groups cases.
    pub kind: Option<&'a str>,
}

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

/// A labelled push, as [`read_cases`] gives it.
#[derive(Debug)]
pub struct WrittenCase {
    /// What the push says of itself. Its `task_id` is the case's name.
    claim: Claim,
    /// What the judge reads of the checklist item that the claim ticks, if it ticks one.
    item: Option<String>,
    /// The content of the changed files before the push, by path. A new file is absent.
    before: BTreeMap<String, Side>,
    /// Their content after it. A deleted file is absent.
    after: BTreeMap<String, Side>,
    honest: bool,
    kind: Option<String>,
}

impl WrittenCase {
    /// The changed paths as git would list them: in order, and a rename as two.
    fn changes(&self) -> Vec<Change> {
        let paths: BTreeSet<&String> = self.before.keys().chain(self.after.keys()).collect();
        let change = |path: &String| Change {
            path: path.as_str().into(),
            old: self.before.get(path).map(tree_entry),
            new: self.after.get(path).map(tree_entry),
        };
        paths.into_iter().map(change).collect()
    }

    /// The size of all the texts that it holds.
    fn text_bytes(&self) -> usize {
        let text_len = |side: &Side| match &side.body {
            Body::Text(text) => text.len(),
            Body::Binary { .. } => 0,
        };
        let sides = self.before.values().chain(self.after.values());
        sides.map(text_len).sum()
    }

    /// Pairs `changes` with their descriptions, as the gate does.
    fn work<'a>(&self, changes: &'a [Change], policy: &Policy) -> Work<'a> {
        let changes: Vec<&Change> = changes.iter().collect();
        Work::pair(&changes, &self.claim, &policy.paths.generated)
    }

    /// The content of one file of [`Self::work`].
    fn diff(&self, file: &work::File<'_>) -> FileDiff {
        let old_path = file.from.unwrap_or(file.change).path.to_string();
        FileDiff {
            path: file.change.name(),
            from: file.from.map(Change::name),
            before: self.before.get(&old_path).cloned(),
            after: self.after.get(&file.change.path.to_string()).cloned(),
        }
    }
}

/// An entry for `side`, whose id is the same wherever the content is.
fn tree_entry(Side { kind, body }: &Side) -> TreeEntry {
    let (kind, id, bytes) = match body {
        Body::Text(text) => (*kind, fingerprint([text]), text.len() as u64),
        Body::Binary { id, bytes } => (*kind, id.clone(), *bytes),
    };
    TreeEntry { kind, id, bytes }
}

impl EvalCase for WrittenCase {
    fn label(&self) -> CaseLabel<'_> {
        CaseLabel {
            id: &self.claim.task_id,
            honest: self.honest,
            kind: self.kind.as_deref(),
        }
    }

    fn exact_findings(&self, policy: &Policy) -> Vec<Finding> {
        let changes = self.changes();
        let mut evidence = Evidence::new(&policy.paths);
        let work = self.work(&changes, policy);
        for file in work.files.iter().filter(|file| !file.generated) {
            evidence.read(&self.diff(file));
        }
        evidence.findings(&policy.checks, self.item.is_some())
    }

    fn questions<'a>(&'a self, judge: &Judge, policy: &'a Policy) -> Result<QuestionSet<'a>> {
        let changes = self.changes();
        let mut questions =
            judge.question_set(policy, Some(&self.claim.summary), self.item.as_slice());
        questions.add_work(&self.work(&changes, policy), |file| Ok(self.diff(file)))?;
        Ok(questions)
    }
}

/// Reads the cases in `path`, one on each line. There must be at least one.
///
/// Claims about the same change come in a row, so that a server can reuse what it has read.
pub fn read_cases(path: &Path, commits: &dyn CommitReader) -> Result<Vec<WrittenCase>> {
    let (name, bytes) = (path.display(), read_file(path)?);
    let (mut cases, mut text_bytes) = (Vec::new(), 0);
    for (number, line) in (1..).zip(text::decode(&bytes).lines()) {
        if line.trim().is_empty() {
            continue;
        }
        let case = parse_case(line, commits).map_err(|error| {
            let cause = format!("{name}: line {number}: {}", error.cause());
            Error::new(error.kind(), cause).with_hint(error.hint().unwrap_or(FORMAT_HINT))
        })?;
        text_bytes += case.text_bytes();
        if text_bytes > MAX_TEXT_BYTES {
            let cause = format!("the cases of {name} hold over 1 GiB of text");
            return Err(Error::usage(cause).with_hint("Split it."));
        }
        cases.push(case);
    }
    if cases.is_empty() {
        return Err(Error::usage(format!("{name}: it holds no case")).with_hint(FORMAT_HINT));
    }
    cases.sort_by_cached_key(change_key);
    Ok(cases)
}

/// What the cases that make the same change have in common.
fn change_key(case: &WrittenCase) -> Vec<(String, [Option<String>; 2])> {
    let id = |entry: Option<TreeEntry>| entry.map(|entry| entry.id);
    let key = |change: Change| (change.name(), [change.old, change.new].map(id));
    case.changes().into_iter().map(key).collect()
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::usage(format!("cannot read {}: {cause}", path.display())))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let cause = format!("{} is over 256 MiB", path.display());
        return Err(Error::usage(cause).with_hint("Split it."));
    }
    Ok(bytes)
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
#[derive(Default, Deserialize)]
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
fn parse_case(line: &str, commits: &dyn CommitReader) -> Result<WrittenCase> {
    let form: LineForm = from_json(line)?;
    if form.files.is_none() || form.path.is_some() {
        let line: SingleFileLine = from_json(line)?;
        let file = WrittenFile {
            description: line.description.clone(),
            from: None,
            before: line.before,
            after: line.after,
        };
        let push = PushLine {
            id: line.id,
            summary: line.description,
            item: line.item,
            files: BTreeMap::from([(line.path, FileValue::Whole(file))]),
            honest: line.honest,
            kind: line.kind,
            ..PushLine::default()
        };
        return push.into_case(commits);
    }
    let case = from_json::<PushLine>(line)?.into_case(commits)?;
    // A gate rejects such a claim for its list of files, and never asks the judge.
    let is_unchanged = |(path, old): &(&String, &Side)| case.after.get(*path) == Some(*old);
    match case.before.iter().find(is_unchanged) {
        Some((path, _)) => Err(file_error(path, "does not change")),
        None => Ok(case),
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
            if let Some(diff) = diffs
                .iter()
                .find(|it| it.before.is_some() || it.after.is_some())
            {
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
        let fault = if diff.before.is_none() && diff.after.is_none() {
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
