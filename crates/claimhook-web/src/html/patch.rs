//! Lays out a patch, and makes changes of white space alone visible in any diff.

use std::collections::HashSet;

use claimhook_gate::review::Patch;
use serde::Serialize;

/// How many bytes of a patch a page shows.
const MAX_BYTES: usize = 500_000;

/// A patch as a page shows it.
#[derive(Serialize)]
pub(crate) struct PatchView {
    lines: Vec<String>,
    /// The path and the lines of each generated file.
    generated: Vec<(String, Vec<String>)>,
    /// Whether some lines were left out for lack of room.
    is_cut: bool,
}

impl PatchView {
    pub fn new(patch: &Patch) -> Self {
        let (rest, generated) = patch.parts();
        let (mut room, mut is_cut) = (MAX_BYTES, false);
        let mut lines_of = |text: &str| {
            let shown = &text[..text.floor_char_boundary(room)];
            (room, is_cut) = (room - shown.len(), is_cut || shown.len() < text.len());
            with_white_space_shown(shown)
        };
        let lines = lines_of(&rest);
        let generated = (generated.iter()).map(|(path, text)| ((*path).to_owned(), lines_of(text)));
        Self {
            lines,
            generated: generated.collect(),
            is_cut,
        }
    }
}

fn with_white_space_shown(patch: &str) -> Vec<String> {
    let (all, mut lines) = (Vec::from_iter(patch.split_terminator('\n')), Vec::new());
    for hunk in all.chunk_by(|_, next| !next.starts_with("@@")) {
        let side = |sign| hunk.iter().filter_map(move |it| it.strip_prefix(sign));
        let respaced = RespacedLines::between(side('-'), side('+'));
        lines.extend(hunk.iter().map(|&line| match line.split_at_checked(1) {
            Some((sign @ ("-" | "+"), text)) if respaced.has(text) => {
                format!("{sign}{}", show_white_space(text))
            }
            _ => line.to_owned(),
        }));
    }
    lines
}

/// The lines of one hunk that change in white space alone, each with none.
pub(super) struct RespacedLines(HashSet<String>);

impl RespacedLines {
    /// Compares the lines that a hunk has `removed` with those that it has `added`.
    pub fn between<'a>(
        removed: impl Iterator<Item = &'a str>,
        added: impl Iterator<Item = &'a str>,
    ) -> Self {
        let (removed, added) = (
            HashSet::<&str>::from_iter(removed),
            HashSet::from_iter(added),
        );
        let only_in = |one: &HashSet<&str>, other| -> HashSet<String> {
            one.difference(other)
                .map(|it| without_white_space(it))
                .collect()
        };
        Self(&only_in(&removed, &added) & &only_in(&added, &removed))
    }

    /// Whether the removed or added `line` is one of them.
    pub fn has(&self, line: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&without_white_space(line))
    }
}

pub(super) fn without_white_space(text: &str) -> String {
    text.split_whitespace().collect()
}

/// `line` with a sign for each space and tab, and an escape for any other white space.
pub(super) fn show_white_space(line: &str) -> String {
    super::escape_where(
        &line.replace(' ', "·").replace('\t', "→"),
        char::is_whitespace,
    )
}
