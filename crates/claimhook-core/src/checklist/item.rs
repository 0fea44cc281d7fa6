//! One item of a checklist: its text, its state, its place in the file, and the comments that say
//! how it is to be worked on: `manual`, `check`, `after`, `together` and `no-test`.

use std::ops::Range;

use serde::Serialize;

use super::encoding;
use crate::text::{clip, fingerprint};

/// What the marker in a box says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ItemState {
    /// Still to do: `[ ]`, or another tool's marker such as `[-]`.
    Pending,
    /// Done: `[x]` or `[X]`.
    Done,
    /// Given up on: `[!]`.
    Skipped,
}

impl ItemState {
    /// Markers of other tools, for "in progress", "cancelled" and the like. None of them proves
    /// work.
    pub(super) const FOREIGN_MARKERS: &[u8] = b"-~/?>v";

    /// The state that `marker` stands for, or `None` if it is no marker.
    pub(super) fn of(marker: u8) -> Option<Self> {
        match marker {
            b'x' | b'X' => Some(Self::Done),
            b'!' => Some(Self::Skipped),
            b' ' => Some(Self::Pending),
            _ => Self::FOREIGN_MARKERS
                .contains(&marker)
                .then_some(Self::Pending),
        }
    }

    /// The byte that is written in the box for this state.
    pub(super) fn marker(self) -> u8 {
        match self {
            Self::Pending => b' ',
            Self::Done => b'x',
            Self::Skipped => b'!',
        }
    }
}

/// One task of the list: a list item with a box that counts towards progress.
#[derive(Debug, Clone)]
pub struct Item {
    /// The item's identity: a fingerprint of its headings, parent, text and occurrence. Ledgers
    /// store it, so its form never changes.
    pub key: String,
    /// The first paragraph on one line, without box or comments.
    pub title: String,
    /// The whole source text after the box, without child items.
    pub block: String,
    /// The block without its comments, which anyone may write. This is what a judge is shown.
    pub requirement: String,
    /// What its box says.
    pub state: ItemState,
    /// Whether it is for a person: it is counted, but never handed to an agent.
    pub manual: bool,
    /// The line of the box, from 1.
    pub line: usize,
    /// The item that it is nested in, as an index into the items of the same list.
    pub parent: Option<usize>,
    /// The headings above it, outermost first.
    pub headings: Vec<String>,
    /// What [`Self::check`], [`Self::after`] and [`Self::group`] read.
    pub annotations: Annotations,
    /// The offset of the marker in the file's bytes.
    pub(super) marker_offset: usize,
    /// The last line of its text before its first child.
    pub(super) last_line: usize,
    /// A fingerprint of the text alone, by which the item is known wherever it is moved.
    pub wording: String,
    /// A fingerprint of its headings, parents and text. Unlike the key, it stays the same when a
    /// duplicate is added or removed.
    pub(super) place: String,
}

impl Item {
    /// The shell command of its `<!-- check: COMMAND -->`. Several become one that needs them all.
    pub fn check(&self) -> Option<&str> {
        self.annotations.check.as_deref()
    }

    /// The labels in its `<!-- after: T08, T09 -->` comments, sorted.
    pub fn after(&self) -> &[String] {
        &self.annotations.after
    }

    /// The group that a `<!-- together -->` on it or above it puts it in. The outermost one counts.
    pub fn group(&self) -> Option<GroupId> {
        self.annotations.group
    }

    /// How a finding names the item.
    pub(crate) fn label(&self) -> String {
        format!("\"{}\" (line {})", clip(&self.title, 80), self.line)
    }
}

/// What comments say of one item, besides `manual`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Annotations {
    pub(super) check: Option<String>,
    pub(super) after: Vec<String>,
    pub(super) group: Option<GroupId>,
    /// Whether a `<!-- no-test -->` on it or above it lets it land with no new test.
    pub no_test: bool,
}

/// Names the items that one `<!-- together -->` makes one piece of work.
///
/// It means something only within one version of a checklist. To know a group across versions, use
/// the key of its first item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct GroupId(pub(super) usize);

/// A comment that claimhook acts on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Annotation {
    Manual,
    Ignore,
    Together,
    NoTest,
    /// The shell command that must pass.
    Check(String),
    /// The labels of the items that come first, as written.
    After(String),
}

impl Annotation {
    /// Reads a whole comment, from `<!--` to `-->`. Returns `None` for an ordinary note.
    pub fn parse(comment: &str) -> Option<Self> {
        let word = comment.trim_matches(|c: char| c.is_whitespace() || "<!->".contains(c));
        match word.to_ascii_lowercase().as_str() {
            "manual" => return Some(Self::Manual),
            "ignore" => return Some(Self::Ignore),
            "together" => return Some(Self::Together),
            "no-test" | "no test" | "no_test" | "notest" => return Some(Self::NoTest),
            _ => {}
        }
        let body = comment.strip_prefix("<!--")?.strip_suffix("-->")?;
        // A command may end in a dash, so dashes are decoration only where both ends have them.
        let body = if body.starts_with('-') {
            body.trim_matches('-')
        } else {
            body
        };
        let (name, argument) = body.split_once([':', '：'])?;
        let lines: Vec<&str> = argument.trim().lines().map(str::trim).collect();
        match name.trim().to_ascii_lowercase().as_str() {
            _ if lines.is_empty() => None,
            // What follows says why, for people to read.
            "manual" => Some(Self::Manual),
            "no-test" | "no_test" => Some(Self::NoTest),
            "check" => Some(Self::Check(lines.join("\n"))),
            "after" => Some(Self::After(lines.join(" "))),
            _ => None,
        }
    }

    /// The comment as a finding quotes it.
    pub fn quoted(&self) -> String {
        let with_argument = |name, text| format!("<!-- {name}: {} -->", clip(text, 80));
        match self {
            Self::Manual => "<!-- manual -->".to_owned(),
            Self::Ignore => "<!-- ignore -->".to_owned(),
            Self::Together => "<!-- together -->".to_owned(),
            Self::NoTest => "<!-- no-test -->".to_owned(),
            Self::Check(command) => with_argument("check", command),
            Self::After(labels) => with_argument("after", labels),
        }
    }
}

/// An annotation, and where it stands in a checklist.
#[derive(Debug, Clone)]
pub(super) struct PlacedAnnotation<H> {
    pub annotation: Annotation,
    pub line: usize,
    /// The item or heading that it is on; `None` if it has no effect where it stands.
    pub holder: Option<H>,
}

/// One shell command that passes only if each of `commands` does.
pub(super) fn all_of(commands: &[&str]) -> Option<String> {
    match commands {
        [] => None,
        [only] => Some((*only).to_owned()),
        // The line breaks end a shell comment that a command may have.
        _ => Some(format!("(\n{}\n)", commands.join("\n) && (\n"))),
    }
}

/// `text` with the words of each HTML comment replaced by a short digest of them.
///
/// A diff of two such texts still shows where a comment was added or changed. Annotations with no
/// free text stay as they are. Comments in code blocks are masked too, since a reader of the diff
/// cannot tell them apart.
pub fn with_comments_masked(text: &str) -> String {
    let text = encoding::text(text.as_bytes());
    let (mut masked, mut copied) = (String::new(), 0);
    for range in comments_in(&text) {
        masked += &text[copied..range.start];
        copied = range.end;
        let comment = &text[range];
        match Annotation::parse(comment) {
            Some(Annotation::Manual | Annotation::Ignore | Annotation::Together) => {
                masked += comment
            }
            _ => masked.extend(["<!-- comment ", &fingerprint([comment])[..6], " -->"]),
        }
    }
    masked + &text[copied..]
}

/// The range of each HTML comment in `text`. A comment that is not closed ends with the text.
pub(super) fn comments_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find("<!--")?;
        let closer = text[start..].find("-->");
        end = closer.map_or(text.len(), |at| start + at + 3);
        Some(start..end)
    })
}
