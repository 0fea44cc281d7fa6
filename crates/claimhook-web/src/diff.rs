//! Lays out the change to one file as hunks of numbered lines.

use std::time::{Duration, Instant};

use claimhook_core::change::{Body, EntryKind, FileDiff, Side};
use claimhook_core::text::counted;
use serde::Serialize;
use similar::{ChangeTag, DiffOp, TextDiff};

use crate::highlight::{Highlighter, Piece};

/// How many unchanged lines stand around a change.
const CONTEXT_LINES: usize = 3;

/// How long the shortest diff of one file is looked for. After that, a longer one will do.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// How much one page may still show.
pub struct DiffBudget {
    lines: usize,
    bytes: usize,
    /// When the colouring ends.
    deadline: Instant,
}

impl DiffBudget {
    /// For a page of all the files of an entry.
    pub fn for_entry() -> Self {
        Self::new(10_000, 2 << 20, Duration::from_millis(80))
    }

    /// For a page of one file.
    pub fn for_one_file() -> Self {
        Self::new(100_000, 32 << 20, Duration::from_secs(3))
    }

    fn new(lines: usize, bytes: usize, colouring: Duration) -> Self {
        Self {
            lines,
            bytes,
            deadline: Instant::now() + colouring,
        }
    }
}

/// The change to one file, as a page shows it.
#[derive(Default, Serialize)]
pub struct FileView {
    /// What happened to it, in a word or two.
    status: &'static str,
    from: Option<String>,
    /// What its lines do not show, such as a change of mode.
    notes: Vec<String>,
    added: usize,
    removed: usize,
    hunks: Vec<Vec<Row>>,
    /// Whether it has more lines than the page has room for, so that `hunks` is empty.
    is_too_large: bool,
    /// Whether some of its lines were left plain for lack of time.
    lacks_colours: bool,
}

/// One line of a hunk.
#[derive(Serialize)]
struct Row {
    /// `+`, `-` or nothing.
    sign: &'static str,
    old: Option<usize>,
    new: Option<usize>,
    pieces: Vec<Piece>,
    /// How the line ends, where a changed one does not end in a line feed alone.
    ending: Option<&'static str>,
}

impl FileView {
    /// Lays out `file`, if it fits what is left of `budget`.
    pub fn new(file: &FileDiff, budget: &mut DiffBudget) -> Self {
        let (before, after) = file.texts();
        let diff = TextDiff::configure()
            .timeout(DIFF_TIME)
            .diff_lines(before, after);
        let hunks = diff.grouped_ops(CONTEXT_LINES);
        let mut view = Self {
            status: status_of(file),
            from: file.from.clone(),
            notes: notes_on(file),
            ..Self::default()
        };
        let (mut lines, mut bytes) = (0, 0);
        for change in hunks.iter().flatten().flat_map(|op| diff.iter_changes(op)) {
            view.added += usize::from(change.tag() == ChangeTag::Insert);
            view.removed += usize::from(change.tag() == ChangeTag::Delete);
            (lines, bytes) = (lines + 1, bytes + change.value().len());
        }
        view.is_too_large = lines > budget.lines || bytes > budget.bytes;
        if !view.is_too_large {
            (budget.lines, budget.bytes) = (budget.lines - lines, budget.bytes - bytes);
            let highlighter = Highlighter::new(&file.path, budget.deadline);
            let rows = |hunk: &Vec<DiffOp>| {
                rows_of(
                    hunk.iter().flat_map(|op| diff.iter_changes(op)),
                    &highlighter,
                )
            };
            view.hunks = hunks.iter().map(rows).collect();
            view.lacks_colours = lines > 0 && highlighter.is_late();
        }
        view
    }
}

/// The rows of one hunk. Each side is coloured as if its file began there.
fn rows_of<'a>(
    changes: impl Iterator<Item = similar::Change<&'a str>>,
    start: &Highlighter,
) -> Vec<Row> {
    let (mut old_side, mut new_side) = (start.clone(), start.clone());
    let row = |change: similar::Change<&str>| {
        let line = change.value().trim_end_matches(['\n', '\r']);
        let shown = &show_invisible(line);
        let (sign, pieces) = match change.tag() {
            ChangeTag::Insert => ("+", new_side.pieces(shown)),
            ChangeTag::Delete => ("-", old_side.pieces(shown)),
            ChangeTag::Equal => {
                old_side.pieces(shown);
                ("", new_side.pieces(shown))
            }
        };
        let ending = match &change.value()[line.len()..] {
            "\n" => None,
            "" => Some("no line end"),
            "\r\n" => Some("CR LF"),
            _ => Some("CR"),
        };
        Row {
            sign,
            old: change.old_index().map(|index| index + 1),
            new: change.new_index().map(|index| index + 1),
            pieces,
            ending: ending.filter(|_| !sign.is_empty()),
        }
    };
    changes.map(row).collect()
}

/// `line` with each character that takes no room written as an escape. The joiners, which scripts
/// and emoji need, stay.
fn show_invisible(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for c in line.chars() {
        match c {
            '\u{ad}'
            | '\u{61c}'
            | '\u{115f}'
            | '\u{1160}'
            | '\u{200b}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2060}'..='\u{2064}'
            | '\u{3164}'
            | '\u{feff}'
            | '\u{ffa0}'
            | '\u{e0000}'..='\u{e007f}' => {
                shown.extend(c.escape_unicode());
            }
            _ => shown.push(c),
        }
    }
    shown
}

fn status_of(file: &FileDiff) -> &'static str {
    match (&file.before, &file.after) {
        _ if file.from.is_some() => "renamed",
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "changed",
    }
}

fn notes_on(file: &FileDiff) -> Vec<String> {
    let mut notes = Vec::new();
    let (before, after) = (file.before.as_ref(), file.after.as_ref());
    if before.into_iter().chain(after).any(is_unusual) {
        for (when, side) in [("Before", before), ("Now", after)] {
            notes.extend(side.map(|side| format!("{when}: {}.", describe(side))));
        }
    }
    match (before, after) {
        (Some(before), Some(after)) if before.body == after.body => {
            notes.push("Its content reads the same.".to_owned());
        }
        (None, Some(side)) | (Some(side), None) if side.body == Body::Text(String::new()) => {
            notes.push("It is empty.".to_owned());
        }
        _ => {}
    }
    notes
}

fn is_unusual(side: &Side) -> bool {
    side.kind != EntryKind::File || matches!(side.body, Body::Binary { .. })
}

fn describe(side: &Side) -> String {
    let kind = match side.kind {
        EntryKind::File => "a file",
        EntryKind::Executable => "an executable file",
        EntryKind::Symlink => "a symbolic link",
        EntryKind::Submodule => "a submodule",
    };
    match side.body {
        Body::Text(_) => kind.to_owned(),
        Body::Binary { bytes, .. } => {
            let size = counted(usize::try_from(bytes).unwrap_or(usize::MAX), "byte");
            format!("{kind} of {size} that is binary, or too large to read")
        }
    }
}
