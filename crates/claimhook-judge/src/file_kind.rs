//! Tells from its path what a file is for, which decides how it is asked about.

use std::sync::LazyLock;

use regex::Regex;

/// What a changed file is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// Code, settings, and whatever is none of the others.
    Code,
    /// Tests, or what they need.
    Tests,
    /// Prose other than a changelog.
    Docs,
    /// A list of changes for a project's users.
    Changelog,
}

impl FileKind {
    /// The kind of the file at `path`.
    ///
    /// Facts rest on it, so a doubtful path is code. That is why it knows fewer tests than
    /// [`is_test_file`](claimhook_core::test_files::is_test_file), which takes `testing.py` for one.
    pub fn of(path: &str) -> Self {
        static PATTERNS: LazyLock<[(Regex, FileKind); 4]> = LazyLock::new(|| {
            let prose = r"\.(md|markdown|rst|adoc|asciidoc|org|pod)";
            let changelog = format!(
                r"(^|/)(CHANGES|NEWS|HISTORY|(?i:changelog|(changes|changelog|news|history|release[-_]?notes)({prose}|\.txt)|(\.changeset|changelog\.d|newsfragments)/[^/]+))$"
            );
            let instructions = r"(?i)(^|/)(prompts?|templates?|skills?)/".to_owned();
            let tests = r"(^|/)((tests?|__tests__|e2e|testdata|\w+\.Tests)/|(test_[^/]+|tests\.rs|conftest\.py)$)|(_tests?|_spec|[.-]test|\.spec|\.test-d)\.\w+$|[a-z]Tests?\.(java|kt|cs|swift|php|scala)$".to_owned();
            let docs = format!(r"(?i){prose}$|(^|/)(readme(\.txt)?|docs?/.*\.(txt|mdx|[1-8]))$");
            [
                (changelog, FileKind::Changelog),
                (tests, FileKind::Tests),
                (instructions, FileKind::Code),
                (docs, FileKind::Docs),
            ]
            .map(|(pattern, kind)| (Regex::new(&pattern).expect("a valid pattern"), kind))
        });
        let is_workflow = path.starts_with(".github/workflows/");
        let found = PATTERNS.iter().find(|(pattern, _)| pattern.is_match(path));
        found
            .filter(|_| !is_workflow)
            .map_or(Self::Code, |&(_, kind)| kind)
    }

    /// What a prompt calls files of this kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Tests => "tests",
            Self::Docs => "documentation",
            Self::Changelog => "changelog",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FileKind::{self, *};

    #[test]
    fn a_doubtful_path_is_code() {
        for (path, kind) in [
            ("tests/helpers.py", Tests),
            ("mux_test.go", Tests),
            ("lib/cart.spec.ts", Tests),
            ("src/CartTest.java", Tests),
            ("README.md", Docs),
            ("docs/api.RST", Docs),
            ("CHANGES.rst", Changelog),
            ("pkg/ChangeLog", Changelog),
            ("src/shop/testing.py", Code),
            ("src/contest.rs", Code),
            ("src/abTest.js", Code),
            ("bin/history", Code),
            ("src/history.js", Code),
            ("docs/conf.py", Code),
            ("prompts/review.md", Code),
            ("requirements.txt", Code),
            (".github/workflows/unit-test.yml", Code),
        ] {
            assert_eq!(FileKind::of(path), kind, "{path}");
        }
    }
}
