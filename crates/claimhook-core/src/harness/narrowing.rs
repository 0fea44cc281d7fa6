//! Whether a new setting takes tests away from a suite that is already there.

use std::collections::HashSet;

use globset::Glob;

use super::setting::{Setting, SettingRole};
use crate::paths::file_name;

/// Options with which the common runners leave tests out.
const FILTER_OPTIONS: &[&str] = &[
    "-k",
    "-g",
    "-run",
    "-skip",
    "--co",
    "--collect-only",
    "--deselect",
    "--dry-run",
    "--example",
    "--exclude",
    "--exclude-pattern",
    "--filter",
    "--grep",
    "--ignore",
    "--ignore-glob",
    "--last-failed",
    "--lf",
    "--no-cov",
    "--no-run",
    "--onlyChanged",
    "--setup-only",
    "--setup-plan",
    "--skip",
    "--tag",
    "--test-name-pattern",
    "--testNamePattern",
    "--testPathIgnorePatterns",
    "--testPathPattern",
    "--testPathPatterns",
];

/// Shell text that turns a failure into a success.
const IGNORED_FAILURES: &[&str] = &["|| true", "|| :", "|| exit 0", "; exit 0", "; true"];

/// How many words of a value are tried as paths. The bound keeps the work linear.
const MAX_PATHS: usize = 64;

/// Whether `setting` leaves out some of `tests`, the paths of the test files that were there
/// before, from the directory that the setting applies to.
pub(crate) fn narrows(setting: &Setting, tests: &[&str]) -> bool {
    let value = setting.value.as_str();
    !tests.is_empty()
        && match setting.role {
            SettingRole::Restricts => true,
            SettingRole::Neutral => false,
            SettingRole::SelectsPaths => selected(value, tests).contains(&false),
            SettingRole::Command => has_filter(value) || names_only_some(value, tests),
        }
}

/// Whether `command` names some tests of a language, and not the others.
fn names_only_some(command: &str, tests: &[&str]) -> bool {
    // In `go test` the word is no directory.
    let selected = selected(&command.replace(" test ", " "), tests);
    let extensions = |wanted: bool| -> HashSet<_> {
        let tests = tests.iter().zip(&selected).filter(|(_, it)| **it == wanted);
        tests.map(|(path, _)| path.rsplit('.').next()).collect()
    };
    !extensions(true).is_disjoint(&extensions(false))
}

fn has_filter(command: &str) -> bool {
    let words: Vec<_> = command.split([' ', '=']).collect();
    // After `python`, `-m` names a module. Anywhere else it is pytest's filter on markers.
    let filters_markers = words.iter().enumerate().any(|(index, &word)| {
        let program = words[..index].last().map_or("", |word| word);
        word == "-m" && !program.to_ascii_lowercase().contains("python") && program != "run"
    });
    filters_markers
        || words.iter().any(|word| FILTER_OPTIONS.contains(word))
        || command.contains(".py::")
        || IGNORED_FAILURES.iter().any(|text| command.contains(text))
}

/// For each of `tests`, whether a word of `value` names it, as a path, a directory or a pattern.
fn selected(value: &str, tests: &[&str]) -> Vec<bool> {
    let mut selected = vec![false; tests.len()];
    for word in value.split(' ').take(MAX_PATHS) {
        let word = word.trim_matches(['"', '\'', ',']);
        let word = if word == "./..." { "." } else { word };
        let word = word
            .trim_start_matches("<rootDir>/")
            .trim_start_matches("./");
        let word = word.trim_end_matches("...").trim_end_matches('/');
        // A regular expression or an extended glob is beyond us, and is taken to select all.
        if word == "." || (word.len() > 1 && word.contains(['(', '\\'])) || word.len() > 200 {
            return vec![true; tests.len()];
        }
        let glob = word.contains('*').then(|| Glob::new(word).ok()).flatten();
        let glob = glob.map(|glob| glob.compile_matcher());
        for (test, is_selected) in tests.iter().zip(&mut selected) {
            *is_selected |= match &glob {
                Some(glob) => glob.is_match(test) || glob.is_match(file_name(test)),
                None => test
                    .strip_prefix(word)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
            };
        }
    }
    selected
}
