//! Divides lines of code into pieces, each with the class that the style sheet colours it by.

use std::sync::LazyLock;
use std::time::Instant;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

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
pub type Piece = (&'static str, String);

/// Reads the syntaxes, so that the first page need not wait for that.
pub fn load_syntaxes() {
    LazyLock::force(&SYNTAXES);
}

/// Colours consecutive lines of one file.
#[derive(Clone)]
pub struct Highlighter {
    /// `None` if the language is unknown.
    parser: Option<(ParseState, ScopeStack)>,
    /// Lines are left plain from then on.
    deadline: Instant,
}

impl Highlighter {
    /// A highlighter for the file at `path`, which works until `deadline`.
    pub fn new(path: &str, deadline: Instant) -> Self {
        Self {
            parser: syntax_of(path).map(|syntax| (ParseState::new(syntax), ScopeStack::new())),
            deadline,
        }
    }

    /// Whether it knows the language, and has run out of time.
    pub fn is_late(&self) -> bool {
        self.parser.is_some() && Instant::now() > self.deadline
    }

    /// The pieces of the next `line`.
    pub fn pieces(&mut self, line: &str) -> Vec<Piece> {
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
