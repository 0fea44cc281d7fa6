//! Tells whether a change is to code, or only to what no program reads.

use std::collections::HashSet;
use std::fmt;

use claimhook_core::change::{Body, FileDiff, Side};
use claimhook_core::checks;
use similar::{Algorithm, DiffTag};

use super::logic::changed_logic;
use super::words::words;

/// Words that are too common in code to identify a change.
const COMMON_WORDS: [&str; 14] = [
    "if", "else", "for", "not", "is", "in", "return", "const", "let", "var", "nil", "None", "true",
    "false",
];
const MAX_WORDS: usize = 64;

/// What sort of thing one file's change touches.
pub enum ChangeClass {
    /// No code changed.
    Cosmetic(CosmeticChange),
    /// Code changed.
    Code(CodeEdit),
    /// Prose, a new or deleted file, or a change that these rules cannot place.
    Other,
}

/// What changed, where no code did. It displays as the words that a fact uses.
pub enum CosmeticChange {
    /// Comments, and perhaps white space too.
    Comments,
    /// White space alone.
    WhiteSpace,
}

impl fmt::Display for CosmeticChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Comments => "comments",
            Self::WhiteSpace => "white space",
        })
    }
}

/// The words that a change to code touches.
pub struct CodeEdit {
    /// The words that left or entered the code, or failing those, the words that moved.
    pub words: Vec<String>,
    /// Whether some words left the code, and few changed in all.
    pub is_small_replacement: bool,
    /// The values, tests and error paths that changed, which a refactoring would have kept.
    pub logic: Vec<String>,
}

impl ChangeClass {
    /// Classifies `diff`.
    pub fn of(diff: &FileDiff) -> Self {
        let (
            Some(Side {
                kind: old,
                body: Body::Text(before),
            }),
            Some(Side {
                kind: new,
                body: Body::Text(after),
            }),
        ) = (&diff.before, &diff.after)
        else {
            return Self::Other;
        };
        let extension = diff.path.rsplit(['.', '/']).next().unwrap_or_default();
        let Some(prefixes) = comment_prefixes(extension)
            .filter(|_| old == new && diff.from.is_none() && before != after)
        else {
            return Self::Other;
        };
        let without_spaces = |text| str::chars(text).filter(|c| !c.is_whitespace());
        let cosmetic = Self::Cosmetic(if without_spaces(before).eq(without_spaces(after)) {
            CosmeticChange::WhiteSpace
        } else {
            CosmeticChange::Comments
        });
        let [before, after] = [before, after].map(|text| match extension {
            "py" => without_docstrings(text),
            _ => text.clone(),
        });
        let [old, new] = [&before, &after].map(|text| code_lines(text, prefixes));
        let sides = FileDiff {
            before: Some(Side::file(&*before)),
            after: Some(Side::file(&*after)),
            path: diff.path.clone(),
            from: None,
        };
        // In other languages a line that looks like a comment may be a directive, or lie inside a
        // string.
        let plain_lines = matches!(extension, "yml" | "yaml" | "toml") && old == new;
        if before == after || plain_lines || checks::only_comments_changed(&sides) {
            return cosmetic;
        }
        CodeEdit::between(&old, &new).map_or(Self::Other, Self::Code)
    }
}

impl CodeEdit {
    /// The words that differ between two lists of code lines. `None` if none is distinctive.
    fn between(old: &[&str], new: &[&str]) -> Option<Self> {
        let [old, new] = [old, new].map(|lines| {
            lines
                .iter()
                .map(|line| line.trim_start())
                .collect::<Vec<_>>()
        });
        let (mut dropped, mut introduced, mut moved) = (Vec::new(), Vec::new(), Vec::new());
        let (mut removed_lines, mut added_lines) = (Vec::new(), Vec::new());
        for hunk in similar::group_diff_ops(
            similar::capture_diff_slices(Algorithm::Myers, &old, &new),
            1,
        ) {
            let changed = || {
                hunk.iter()
                    .filter(|operation| operation.tag() != DiffTag::Equal)
            };
            removed_lines.extend(changed().flat_map(|op| &old[op.old_range()]));
            added_lines.extend(changed().flat_map(|op| &new[op.new_range()]));
            let removed = || {
                changed()
                    .flat_map(|op| &old[op.old_range()])
                    .flat_map(|line| words(line))
            };
            let added = || {
                changed()
                    .flat_map(|op| &new[op.new_range()])
                    .flat_map(|line| words(line))
            };
            let (before, after): (HashSet<_>, HashSet<_>) =
                (removed().collect(), added().collect());
            add_distinctive(&mut dropped, removed().filter(|word| !after.contains(word)));
            add_distinctive(
                &mut introduced,
                added().filter(|word| !before.contains(word)),
            );
            // Lines that were only wrapped anew keep their words in order.
            let old_words = hunk
                .iter()
                .flat_map(|op| &old[op.old_range()])
                .flat_map(|line| words(line));
            if !old_words.eq(hunk
                .iter()
                .flat_map(|op| &new[op.new_range()])
                .flat_map(|line| words(line)))
            {
                add_distinctive(&mut moved, removed().chain(added()));
            }
        }
        let mut words = dropped.clone();
        add_distinctive(&mut words, introduced.into_iter());
        let is_small_replacement = words.len() <= 6 && !dropped.is_empty();
        let words: Vec<String> = if words.is_empty() { moved } else { words }
            .into_iter()
            .map(str::to_owned)
            .collect();
        (!words.is_empty()).then_some(Self {
            words,
            is_small_replacement,
            logic: changed_logic(&removed_lines, &added_lines),
        })
    }
}

/// Adds the words that are distinctive and not yet in `list`, up to `MAX_WORDS`. A line may hold
/// millions.
fn add_distinctive<'a>(list: &mut Vec<&'a str>, words: impl Iterator<Item = &'a str>) {
    for word in words.filter(|word| word.len() > 1 && !COMMON_WORDS.contains(word)) {
        if list.len() == MAX_WORDS {
            return;
        }
        if !list.contains(&word) {
            list.push(word);
        }
    }
}

/// How the lines of a comment start, in the languages that are known to be code.
fn comment_prefixes(extension: &str) -> Option<&'static [&'static str]> {
    match extension {
        "rs" | "go" | "java" | "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts"
        | "c" | "h" | "cc" | "cpp" | "hpp" | "cs" | "kt" | "swift" | "scala" | "php" => {
            Some(&["//", "/*", "* ", "*/"])
        }
        "py" | "rb" | "sh" | "bash" | "zsh" | "yml" | "yaml" | "toml" | "Makefile"
        | "Dockerfile" => Some(&["#"]),
        _ => None,
    }
}

/// The lines of `text` that are neither blank nor start like a comment.
fn code_lines<'a>(text: &'a str, prefixes: &[&str]) -> Vec<&'a str> {
    let is_code = |line: &&str| {
        let line = line.trim_start();
        let is_comment = prefixes.iter().any(|prefix| line.starts_with(prefix));
        line.starts_with("#!") || !matches!(line, "" | "*") && !is_comment
    };
    text.lines().map(str::trim_end).filter(is_code).collect()
}

/// Python without the triple-quoted strings that open a module or a block.
fn without_docstrings(text: &str) -> String {
    let mut code = String::new();
    let mut is_docstring = false;
    for (index, piece) in text.split("\"\"\"").enumerate() {
        if index.is_multiple_of(2) {
            let mut lines = piece.rsplit('\n').map(str::trim);
            let starts_line = matches!(lines.next(), Some("" | "r"));
            let above = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
            is_docstring = starts_line && above.map_or(index == 0, |line| line.ends_with(':'));
            code.push_str(piece);
        } else if !is_docstring {
            code.extend(["\"\"\"", piece, "\"\"\""]);
        }
    }
    code
}
