//! `FILE_TOO_LARGE`, `DIFF_TOO_LARGE` and `TOO_MANY_COMMITS`. Each gives the figure and the limit.

use crate::change::Change;
use crate::claim::{self, Claim, is_claim_path};
use crate::finding::{Code, Finding};
use crate::policy::Limits;
use crate::text;

const SPLIT_FIX: &str = "Split the work into smaller pieces, each with its own claim.";

/// The most bytes of a claim that nothing checks, such as keys that the gate does not know.
pub const MAX_UNCHECKED_BYTES: usize = 16 << 10;

/// What each entry of a claim adds to that, for its keys and punctuation.
const UNCHECKED_BYTES_PER_ENTRY: usize = 128;

/// The finding for new content in `commit` that is above the size limit.
pub fn file_bytes(limits: &Limits, change: &Change, commit: &str) -> Option<Finding> {
    let new = change.new.as_ref()?;
    let limit = if is_claim_path(&change.path) {
        limits.file_bytes.max(claim::MAX_BYTES)
    } else {
        limits.file_bytes
    };
    let only_the_mode_changed = change.old.as_ref().is_some_and(|old| old.id == new.id);
    (new.bytes > limit && !only_the_mode_changed).then(|| {
        let message = format!(
            "is {} bytes in commit {commit}; the limit is {limit}",
            new.bytes
        );
        let fix = "Take the file out of your commits: deleting it in a later one is not enough.";
        Finding::new(Code::FileTooLarge, message, fix).at(change.name())
    })
}

/// The finding for a claim that covers `count` files, if that is too many.
pub fn files(limits: &Limits, count: usize) -> Option<Finding> {
    let limit = limits.files;
    let message = format!("{count} files changed under one claim; the limit is {limit}");
    (count > limit).then(|| Finding::new(Code::DiffTooLarge, message, SPLIT_FIX))
}

/// The finding for a claim that covers at least `count` changed lines, if that is too many.
pub fn lines(limits: &Limits, count: usize) -> Option<Finding> {
    let limit = limits.lines;
    let message = format!("at least {count} lines changed under one claim; the limit is {limit}");
    (count > limit).then(|| Finding::new(Code::DiffTooLarge, message, SPLIT_FIX))
}

/// The finding for a commit whose tree was too large to read to its end. `figure` says how much was
/// read.
pub fn unreadable_commit(limits: &Limits, commit: &str, figure: &str) -> Finding {
    let limit = limits.files;
    let message = format!("commit {commit} changes {figure}; the limit is {limit} files");
    let fix = "Take those files out of your commits, and push smaller pieces.";
    Finding::new(Code::DiffTooLarge, message, fix)
}

/// The finding for a push of `count` new commits, which the caller has found to be too many.
pub fn commits(limits: &Limits, count: usize) -> Finding {
    let limit = limits.commits;
    let message = format!("{count} new commits in one push; the limit is {limit}");
    let fix = "Squash them, or push them a few at a time.";
    Finding::new(Code::TooManyCommits, message, fix)
}

/// The finding for a commit, tag or tree that is too large to read. `cause` names it and the limit.
pub fn oversized_object(cause: &str) -> Finding {
    let fix = "Make it again with a shorter message, and take the large one out of your history.";
    Finding::new(Code::FileTooLarge, cause, fix)
}

/// The fault of a claim file whose `content` holds much more than `claim`, which was read from it.
///
/// Other keys are ignored, so without a limit they would carry content past the judge.
pub fn unchecked_claim_content(claim: &Claim, content: &[u8]) -> Option<String> {
    // The most bytes that JSON takes for `text`, not counting spaces.
    let escaped_length = |text: &str| -> usize {
        let length = |c: char| match c {
            ' ' => 0,
            '"' | '\\' | '/' | '\n' | '\r' | '\t' => 2,
            _ if c.is_ascii_alphanumeric() => 1,
            _ => c.len_utf16() * r"\u0000".len(),
        };
        text.chars().map(length).sum()
    };
    let mut checked = escaped_length(&claim.summary);
    for entry in &claim.changes {
        if !is_claim_path(entry.path.trim_start_matches("./").as_bytes()) {
            let texts = [&entry.path, &entry.description]
                .into_iter()
                .chain(&entry.from);
            checked += UNCHECKED_BYTES_PER_ENTRY;
            checked += texts.map(|text| escaped_length(text)).sum::<usize>();
        }
    }
    let text = text::decode(content);
    let written = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let unchecked = written.count().saturating_sub(checked);
    (unchecked > MAX_UNCHECKED_BYTES).then(|| {
        format!(
            "the claim holds {unchecked} bytes besides its summary and its changes, and the \
             limit is {MAX_UNCHECKED_BYTES}: take out the other keys"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{EntryKind, TreeEntry};

    #[test]
    fn a_limit_is_the_last_figure_that_passes() {
        let limits = Limits {
            files: 2,
            lines: 10,
            file_bytes: 100,
            ..Limits::default()
        };
        let sized = |path: &str, bytes| {
            let new = Some(TreeEntry {
                kind: EntryKind::File,
                id: "1".into(),
                bytes,
            });
            file_bytes(
                &limits,
                &Change {
                    path: path.into(),
                    old: None,
                    new,
                },
                "c",
            )
        };
        assert_eq!(
            [
                files(&limits, 2),
                lines(&limits, 10),
                sized("a", 100),
                sized(".claim/a.json", 101)
            ],
            [const { None }; 4]
        );
        assert!(
            files(&limits, 3)
                .unwrap()
                .message
                .contains("3 files changed under one claim; the limit is 2")
        );
        assert!(lines(&limits, 11).is_some() && sized("a", 101).is_some());
    }
}
