//! Turns the command that runs a whole suite into one that runs only some of its files.
//!
//! This is a guess. The gate counts such a run only beside one that shows the command to work.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::paths::{extension, file_name};
use crate::text::shell_word;

/// Words that show a runner which takes the names of files, also behind `npm test --`.
const RUNNER_SIGNS: &[&str] = &[
    "pytest",
    "vitest",
    "--outputFile.junit",
    "jest",
    "rspec",
    "--test ",
];

/// The endings of the files that those runners take.
const ENDINGS: &[&str] = &[
    "py", "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "rb", "go",
];

/// With more files than this, little would be saved.
const MAX_FILES: usize = 50;

/// `command` so changed that it runs only those of the test files at `paths` that are named as tests,
/// if it ends with a runner that takes file names.
pub fn with_test_files(command: &str, paths: &[String]) -> Option<String> {
    let is_suite = |path: &&String| {
        let name = file_name(path).to_lowercase();
        (name.contains("test") || name.contains("spec") || path.contains("__tests__/"))
            && name != "conftest.py"
            && ENDINGS.contains(&extension(path))
    };
    let files = Vec::from_iter(paths.iter().filter(is_suite));
    let command = command.trim_end();
    let (before, last) =
        command.split_at(command.rfind([';', '&', '|', '\n']).map_or(0, |at| at + 1));
    // In another directory or in each member of a workspace, the paths would lead nowhere.
    let moves = ["cd ", "workspace", " -r ", "--filter"]
        .iter()
        .any(|it| command.contains(it));
    if !(1..=MAX_FILES).contains(&files.len()) || moves || last.contains(['>', '#']) {
        return None;
    }
    if let Some(go_test) = command.strip_suffix(" ./...") {
        let packages = files
            .iter()
            .map(|path| format!("./{}", path.trim_end_matches(file_name(path))));
        let packages = BTreeSet::from_iter(packages.map(|it| format!(" {}", shell_word(&it))));
        return Some(go_test.to_owned() + &String::from_iter(packages));
    }
    RUNNER_SIGNS.iter().find(|sign| last.contains(*sign))?;
    let holds_a_file = |word: &str| {
        let directory = format!("{}/", word.trim_start_matches("./").trim_end_matches('/'));
        word == "." || files.iter().any(|path| path.starts_with(&directory))
    };
    let kept = last.split(' ').filter(|word| !holds_a_file(word));
    let named = files.iter().map(|path| shell_word(&format!("./{path}")));
    Some(before.to_owned() + &kept.map(str::to_owned).chain(named).join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_runner_at_the_end_gets_the_files() {
        let paths = ["tests/test_a b.py", "tests/conftest.py", "tests/test.json"].map(String::from);
        for (command, expected) in [
            (
                "python -m pytest -q\n",
                Some("python -m pytest -q './tests/test_a b.py'"),
            ),
            (
                "make && pytest tests/ -x",
                Some("make && pytest -x './tests/test_a b.py'"),
            ),
            ("gotestsum -- ./...", Some("gotestsum -- ./tests/")),
            ("pytest && ruff check", None),
            ("cd app && pytest", None),
            ("pytest >log", None),
            ("make test", None),
        ] {
            assert_eq!(
                with_test_files(command, &paths).as_deref(),
                expected,
                "{command}"
            );
        }
    }
}
