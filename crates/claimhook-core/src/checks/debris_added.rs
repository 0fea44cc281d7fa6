//! `DEBRIS_ADDED`: what a merge or a stray checkout left behind.

use std::collections::HashSet;

use crate::change::{Change, EntryKind, TreeEntry};
use crate::finding::{Code, Finding};

/// The file that says where each submodule comes from.
pub const SUBMODULES_FILE: &str = ".gitmodules";

/// The finding for a file at `path` that has more conflict markers `after` a change than `before`.
pub fn conflict_markers(path: &str, before: &str, after: &str) -> Option<Finding> {
    let (old, new) = (marker_lines(before), marker_lines(after));
    let line = new.get(old.len())?;
    let fix = "Finish the merge: keep what belongs of each side, and remove the markers.";
    let message = format!("has a conflict marker on line {line}");
    Some(Finding::new(Code::DebrisAdded, message, fix).at(path))
}

/// The numbers of the lines that open or close a conflict, outside code fences.
///
/// The line between the two sides does not count, since headings are underlined in the same way.
pub fn marker_lines(text: &str) -> Vec<usize> {
    let (mut lines, mut fenced_lines, mut fence) = (Vec::new(), Vec::new(), None::<&str>);
    for (number, line) in (1..).zip(text.lines()) {
        let sign = opening_run(line.trim_start(), ['`', '~']);
        match fence {
            Some(opening) if sign.starts_with(opening) && sign == line.trim() => {
                fence = None;
                fenced_lines.clear();
            }
            Some(_) if is_marker(line) => fenced_lines.push(number),
            // A longer row of tildes underlines a heading.
            None if sign.starts_with("```") || sign == "~~~" => fence = Some(sign),
            None if is_marker(line) => lines.push(number),
            _ => {}
        }
    }
    // What is never closed was no fence.
    lines.extend(fenced_lines);
    lines
}

/// Whether `line` is as git writes it: seven signs, or eight for a renamed file, and a label.
fn is_marker(line: &str) -> bool {
    let signs = opening_run(line, ['<', '>']);
    let label = line[signs.len()..].strip_prefix(' ');
    // Prompts for coding agents ask for edits in the same form, with these two labels.
    (7..=8).contains(&signs.len())
        && label.is_some_and(|label| !matches!(label.trim(), "SEARCH" | "REPLACE"))
}

/// The run of one of `signs` with which `line` starts.
fn opening_run(line: &str, signs: [char; 2]) -> &str {
    let sign = signs.into_iter().find(|&sign| line.starts_with(sign));
    let rest = sign.map_or(line, |sign| line.trim_start_matches(sign));
    &line[..line.len() - rest.len()]
}

/// The paths that the text of a [`SUBMODULES_FILE`] lists.
pub fn listed_submodules(text: &str) -> HashSet<&str> {
    let settings = text.lines().filter_map(|line| line.split_once('='));
    settings
        .filter(|(key, _)| key.trim().eq_ignore_ascii_case("path"))
        .map(|(_, path)| path.trim().trim_matches('"').trim_end_matches('/'))
        .collect()
}

/// Whether `change` puts a submodule where there was none.
pub fn adds_submodule(change: &Change) -> bool {
    is_submodule(change.new.as_ref()) && !is_submodule(change.old.as_ref())
}

/// Whether `entry` is a commit of another repository.
pub fn is_submodule(entry: Option<&TreeEntry>) -> bool {
    entry.is_some_and(|entry| entry.kind == EntryKind::Submodule)
}

/// The finding for a submodule at `path` that nothing says where to fetch from.
pub fn unlisted_submodule(path: &str) -> Finding {
    let message = format!(
        "is another repository or a worktree, which {SUBMODULES_FILE} does not list; its files \
         are not in this push"
    );
    let fix = "Take it out with `git rm --cached PATH`. If the project needs it, add it with \
               `git submodule add`, or remove its .git and commit its files.";
    Finding::new(Code::DebrisAdded, message, fix).at(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_git_leaves_is_a_marker() {
        for (text, expected) in [
            ("a\n<7 HEAD\nb\n=======\nc\n>7 topic\n", &[2, 6][..]),
            ("b\r\n>7 1a2b3c4 (Add jars)\r\n", &[2]),
            ("<<7 HEAD:old.py\n", &[1]),
            ("```\nopen\n<7 HEAD\n", &[3]),
            ("```sh\nls\n```\n<7 HEAD\n```\nls\n```\n", &[4]),
            ("Jars\n~~~~\n<7 HEAD\nLids\n~~~~\n", &[3]),
            ("Heading\n=======\n", &[]),
            ("```diff\n<7 HEAD\n>7 topic\n```\n", &[]),
            ("````\n```\n<7 HEAD\n```\n````\n", &[]),
            ("    <7 HEAD\n+<7 HEAD\n", &[]),
            ("<7 SEARCH\n=======\n>7 REPLACE\n", &[]),
            (">>>>7 starting\n>7\n", &[]),
        ] {
            let text = text.replace("<7", &"<".repeat(7));
            let text = text.replace(">7", &">".repeat(7));
            assert_eq!(marker_lines(&text), expected, "{text}");
        }
    }
}
