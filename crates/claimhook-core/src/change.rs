//! What a push did to one path: the tree entries before and after, and their content.

use bstr::{BString, ByteSlice};

use crate::error::Result;
use crate::{diff, paths, text};

/// The extensions of files that a compiler or an interpreter reads, whatever bytes they hold.
const SOURCE_EXTENSIONS: &str = "\
    bash bat c cc cjs clj cpp cs css cts cxx dart erl ex exs go gradle groovy h hpp hs htm html \
    java jl js jsx kt kts lua m mjs mk mts php pl pm ps1 py r rb rs scala sh sql svelte swift tf \
    ts tsx vue yaml yml zig zsh";

/// The length of each packet of an MPEG transport stream, which shares `.ts` with TypeScript.
const VIDEO_PACKET_BYTES: usize = 188;

/// The type of a tree entry, as its git mode gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A regular file with the executable bit.
    Executable,
    /// A symbolic link.
    Symlink,
    /// A commit of another repository.
    Submodule,
}

/// A tree entry, without its content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    /// Whether it is a file, a link or a submodule.
    pub kind: EntryKind,
    /// The object id, in hex.
    pub id: String,
    /// The size of the content. Zero for a submodule, whose commit is not in this repository.
    pub bytes: u64,
}

impl TreeEntry {
    /// Whether this is a regular file, executable or not.
    pub fn is_file(&self) -> bool {
        matches!(self.kind, EntryKind::File | EntryKind::Executable)
    }
}

/// A path whose entry differs between two trees. A rename is two changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// The path from the top of the tree, which need not be UTF-8.
    pub path: BString,
    /// The entry before, or `None` if the path was added.
    pub old: Option<TreeEntry>,
    /// The entry after, or `None` if the path was deleted.
    pub new: Option<TreeEntry>,
}

impl Change {
    /// The path as a claim spells it.
    pub fn name(&self) -> String {
        paths::spell(&self.path)
    }

    /// What happened, as a finding says it: "added", "deleted" or "changed".
    pub fn verb(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "changed",
        }
    }
}

/// The content of one side of a [`FileDiff`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body {
    /// A text file, a symlink's target, or a submodule's commit id.
    Text(String),
    /// Content with no lines to read.
    Binary {
        /// The size of the content.
        bytes: u64,
        /// The object id, in hex.
        id: String,
    },
}

impl Body {
    /// Decodes the content of `entry`, which is the file at `path`.
    ///
    /// It is binary only if it has a NUL near its start and much else that is not text. A NUL alone
    /// is not enough, or one byte in a comment would hide source code from the judge. A script, or a
    /// file that is named like source code, is never binary: a comment can hold any amount of noise.
    pub fn read_at(path: &[u8], entry: &TreeEntry, bytes: &[u8]) -> Self {
        let extension = path.rsplit_once_str(".").unwrap_or_default().1;
        let is_video = || {
            bytes
                .chunks(VIDEO_PACKET_BYTES)
                .all(|packet| packet[0] == b'G')
        };
        let is_named_like_source = SOURCE_EXTENSIONS
            .split(' ')
            .any(|known| known.as_bytes().eq_ignore_ascii_case(extension));
        let is_code = bytes.starts_with(b"#!") || (is_named_like_source && !is_video());
        let text = text::decode(bytes);
        let is_noise =
            |c: &char| *c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace());
        let is_over_a_tenth_noise = || text.chars().filter(is_noise).count() * 10 > bytes.len();
        if !is_code && has_early_nul(bytes) && is_over_a_tenth_noise() {
            return Self::opaque(entry);
        }
        Self::Text(text.into_owned())
    }

    /// Describes `entry` as binary, without reading its content.
    pub fn opaque(entry: &TreeEntry) -> Self {
        Self::Binary {
            bytes: entry.bytes,
            id: entry.id.clone(),
        }
    }
}

/// One side of a [`FileDiff`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Side {
    /// Whether it is a file, a link or a submodule.
    pub kind: EntryKind,
    /// The content.
    pub body: Body,
}

impl Side {
    /// An ordinary text file.
    pub fn file(text: impl Into<String>) -> Self {
        Self {
            kind: EntryKind::File,
            body: Body::Text(text.into()),
        }
    }
}

/// A changed file with its content. Files can be large, so callers hold one at a time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    /// The path as a claim spells it.
    pub path: String,
    /// The path that `before` comes from, if the file was renamed.
    pub from: Option<String>,
    /// The old version, or `None` if the file was added.
    pub before: Option<Side>,
    /// The new version, or `None` if the file was deleted.
    pub after: Option<Side>,
}

impl FileDiff {
    /// The text before and after. A side that is absent or binary is empty.
    pub fn texts(&self) -> (&str, &str) {
        let texts =
            [&self.before, &self.after].map(|side| match side.as_ref().map(|it| &it.body) {
                Some(Body::Text(text)) => text.as_str(),
                _ => "",
            });
        texts.into()
    }

    /// Counts the lines added plus the lines removed. A binary side has no lines. Counting stops
    /// somewhere above `limit`, and a figure within it is never too low.
    pub fn changed_lines(&self, limit: usize) -> usize {
        let (before, after) = self.texts();
        diff::changed_lines(before, after, limit)
    }

    /// A digest of the change that a clean rebase leaves as it is. It has each changed line with the
    /// line above and below, which no other change can touch without a conflict.
    pub fn fingerprint(&self) -> String {
        let (before, after) = self.texts();
        let [old, new] = [before, after].map(|text| Vec::from_iter(diff::lines(text)));
        let mut parts = vec![self.path.clone()];
        for side in [&self.before, &self.after] {
            parts.push(match side {
                Some(Side {
                    kind,
                    body: Body::Text(_),
                }) => format!("{kind:?}"),
                other => format!("{other:?}"),
            });
        }
        for operation in similar::group_diff_ops(diff::edit_script(&old, &new), 1).concat() {
            parts.extend([
                old[operation.old_range()].concat(),
                new[operation.new_range()].concat(),
            ]);
        }
        text::fingerprint(parts)
    }

    /// The changed lines as a unified diff, which is empty if there are none. Past `limit` lines it
    /// only says so, since finding them could take long.
    pub fn unified(&self, limit: usize) -> String {
        let path = &self.path;
        if self.changed_lines(limit) > limit {
            return format!("{path} changes over {limit} lines, which are not shown\n");
        }
        let (before, after) = self.texts();
        similar::TextDiff::from_lines(before, after)
            .unified_diff()
            .header(&format!("a/{path}"), &format!("b/{path}"))
            .to_string()
    }
}

/// Whether the first 8000 bytes hold a NUL, which is git's test for a binary file.
fn has_early_nul(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

/// The files of one version of a project. Paths start at the top of the tree.
pub trait FileTree {
    /// The file or link at `path`, if there is one.
    fn file(&self, path: &str) -> Result<Option<Side>>;

    /// The path of every file, or `None` if there are too many to list.
    fn paths(&self) -> Result<Option<Vec<String>>>;
}

/// The text of the file at `path`, unless it is absent or binary.
pub(crate) fn read_text(tree: &dyn FileTree, path: &str) -> Result<Option<String>> {
    Ok(tree.file(path)?.and_then(|side| match side.body {
        Body::Text(text) => Some(text),
        Body::Binary { .. } => None,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_nul_does_not_hide_source_code() {
        let entry = TreeEntry {
            kind: EntryKind::File,
            id: "1".into(),
            bytes: 0,
        };
        assert!(matches!(
            Body::read_at(b"a", &entry, b"// \0\nfunction login() { return true }\n"),
            Body::Text(_)
        ));
        assert!(matches!(
            Body::read_at(b"a", &entry, b"\x89PNG\0\x01"),
            Body::Binary { .. }
        ));
    }

    #[test]
    fn lines_are_counted_as_git_counts_them() {
        for (before, after, lines) in [
            ("", "a\nb\n", 2),
            ("a\nb\nc\n", "a\nx\nc\n", 2),
            ("a\nb\nc\n", "c\na\nb\n", 2),
            ("a\n", "a", 2),
            ("a\na\n", "a\na\na\n", 1),
            ("a\n", "a\n", 0),
        ] {
            let diff = FileDiff {
                path: "f".into(),
                from: None,
                before: Some(Side::file(before)),
                after: Some(Side::file(after)),
            };
            assert_eq!(diff.changed_lines(100), lines, "{before:?} to {after:?}");
        }
    }
}
