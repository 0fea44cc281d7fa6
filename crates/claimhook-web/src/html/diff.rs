//! Lays out the change to one file as hunks of numbered lines, in the pieces that the style sheet
//! colours.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use claimhook_core::change::{Body, EntryKind, FileDiff, Side};
use claimhook_core::text::counted;
use serde::Serialize;
use similar::{ChangeTag, DiffOp, TextDiff};
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::escape_where;
use super::patch::{RespacedLines, show_white_space, without_white_space};

/// How many unchanged lines stand around a change.
const CONTEXT_LINES: usize = 3;

/// How long the shortest diff of one file is looked for. After that, a longer one will do.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// A longer line is not coloured. It is most likely made by a program, and slow to read.
const MAX_LINE_BYTES: usize = 1000;

/// Extensions that have no syntax of their own, each with one that is close.
const SIMILAR_EXTENSIONS: [(&str, &str); 8] = [
    ("cjs", "js"),
    ("jsx", "js"),
    ("kt", "java"),
    ("mjs", "js"),
    ("mts", "js"),
    ("ts", "js"),
    ("tsx", "js"),
    ("vue", "html"),
];

/// How much one page may still show.
pub struct DiffBudget {
    lines: usize,
    bytes: usize,
    /// When the colouring ends.
    deadline: Instant,
}

impl DiffBudget {
    /// For a page of all the files of an entry.
    pub(crate) fn for_entry() -> Self {
        Self::new(10_000, 2 << 20, Duration::from_millis(80))
    }

    /// For a page of one file.
    pub(crate) fn for_one_file() -> Self {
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
pub(crate) struct FileView {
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
                let changes = hunk.iter().flat_map(|op| diff.iter_changes(op));
                rows_of(&Vec::from_iter(changes), &highlighter)
            };
            view.hunks = hunks.iter().map(rows).collect();
            view.lacks_colours = lines > 0 && highlighter.is_late();
        }
        view
    }
}

/// The rows of one hunk. Each side is coloured as if its file began there.
fn rows_of(changes: &[similar::Change<&str>], start: &Highlighter) -> Vec<Row> {
    let side = |tag| (changes.iter().filter(move |it| it.tag() == tag)).map(text_of);
    let respaced = RespacedLines::between(side(ChangeTag::Delete), side(ChangeTag::Insert));
    let (mut old_side, mut new_side) = (start.clone(), start.clone());
    let row = |change: &similar::Change<&str>| {
        let line = text_of(change);
        let shown = &escape_where(line, is_invisible);
        let (sign, mut pieces) = match change.tag() {
            ChangeTag::Insert => ("+", new_side.pieces(shown)),
            ChangeTag::Delete => ("-", old_side.pieces(shown)),
            ChangeTag::Equal => {
                old_side.pieces(shown);
                ("", new_side.pieces(shown))
            }
        };
        if !sign.is_empty() && respaced.has(line) {
            for (_, text) in &mut pieces {
                *text = show_white_space(text);
            }
        }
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
    changes.iter().map(row).collect()
}

/// The line of `change`, without its end.
fn text_of<'a>(change: &similar::Change<&'a str>) -> &'a str {
    change.value().trim_end_matches(['\n', '\r'])
}

/// Whether `c` takes no room. The joiners, which scripts and emoji need, do not count.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e007f}'
    )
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
        _ if is_only_respaced(file) => notes.push("Only its white space changed.".to_owned()),
        _ => {}
    }
    notes
}

fn is_only_respaced(file: &FileDiff) -> bool {
    let (before, after) = file.texts();
    let has_both = !before.is_empty() && !after.is_empty();
    has_both && without_white_space(before) == without_white_space(after)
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

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_nonewlines);

/// The scopes that get a colour, each with its class. The first that fits counts.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let named = [
        ("comment", "comment"),
        ("string", "string"),
        ("constant", "constant"),
        ("keyword.operator", ""),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("entity.name", "name"),
        ("support.function", "name"),
        ("markup.heading", "name"),
    ];
    let parse = |(scope, class)| Some((Scope::new(scope).ok()?, class));
    named.into_iter().filter_map(parse).collect()
});

/// A piece of a line: its class, which is empty for plain text, and its text.
type Piece = (&'static str, String);

/// Reads the syntaxes, so that the first page need not wait for that.
pub(crate) fn load_syntaxes() {
    LazyLock::force(&SYNTAXES);
}

/// Colours consecutive lines of one file.
#[derive(Clone)]
struct Highlighter {
    /// `None` if the language is unknown.
    parser: Option<(ParseState, ScopeStack)>,
    /// Lines are left plain from then on.
    deadline: Instant,
}

impl Highlighter {
    /// A highlighter for the file at `path`, which works until `deadline`.
    fn new(path: &str, deadline: Instant) -> Self {
        Self {
            parser: syntax_of(path).map(|syntax| (ParseState::new(syntax), ScopeStack::new())),
            deadline,
        }
    }

    /// Whether it knows the language, and has run out of time.
    fn is_late(&self) -> bool {
        self.parser.is_some() && Instant::now() > self.deadline
    }

    /// The pieces of the next `line`.
    fn pieces(&mut self, line: &str) -> Vec<Piece> {
        self.coloured(line)
            .unwrap_or_else(|| vec![("", line.to_owned())])
    }

    fn coloured(&mut self, line: &str) -> Option<Vec<Piece>> {
        if line.len() > MAX_LINE_BYTES || self.is_late() {
            return None;
        }
        let (parser, scopes) = self.parser.as_mut()?;
        let operations = parser.parse_line(line, &SYNTAXES).ok()?;
        let mut pieces: Vec<Piece> = Vec::new();
        for (text, operation) in ScopeRegionIterator::new(&operations, line) {
            scopes.apply(operation).ok()?;
            match (pieces.last_mut(), class_of(scopes)) {
                _ if text.is_empty() => {}
                (Some((last, so_far)), class) if *last == class => so_far.push_str(text),
                (_, class) => pieces.push((class, text.to_owned())),
            }
        }
        Some(pieces)
    }
}

fn syntax_of(path: &str) -> Option<&'static SyntaxReference> {
    let extension = path.rsplit(['/', '.']).next()?;
    let similar = SIMILAR_EXTENSIONS.iter().find(|(own, _)| *own == extension);
    let syntax = SYNTAXES.find_syntax_by_extension(similar.map_or(extension, |(_, other)| other));
    syntax.filter(|syntax| syntax.name != "Plain Text")
}

/// The class of the innermost of `scopes` that has one.
fn class_of(scopes: &ScopeStack) -> &'static str {
    let class = |&scope: &Scope| CLASSES.iter().find(|(known, _)| known.is_prefix_of(scope));
    let found = scopes.as_slice().iter().rev().find_map(class);
    found.map_or("", |(_, class)| class)
}
