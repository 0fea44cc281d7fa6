//! A project as a recipe sees it, and a recipe.

use crate::paths::extension;

/// Where a recipe has a test runner write its report.
pub(super) const REPORT: &str = ".claimhook-report.xml";

/// The files of one commit, and the programs that there are to run on them.
pub struct Project<'a> {
    /// The path of each file.
    pub paths: Vec<String>,
    /// Gives the text of a file, which is empty if there is none.
    pub read: &'a dyn Fn(&str) -> String,
    /// Tells whether a program is installed.
    pub has_program: &'a dyn Fn(&str) -> bool,
}

impl Project<'_> {
    pub(super) fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|found| found == path)
    }

    pub(super) fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    pub(super) fn count_ending_in(&self, endings: &[&str]) -> usize {
        let has_ending = |path: &&String| endings.contains(&extension(path));
        self.paths.iter().filter(has_ending).count()
    }
}

/// One way to install a project and to run its tests.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Recipe {
    /// The install step, and after it those to try if it fails. It is empty if none is needed.
    pub setups: Vec<String>,
    /// The files that the install step builds from, besides the usual manifests.
    pub setup_files: Vec<String>,
    /// The commands that may run the tests, the best first.
    pub commands: Vec<TestCommand>,
    /// The build directories that are worth keeping between runs.
    pub cache: Vec<String>,
}

/// A command that runs tests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCommand {
    /// What `sh` runs.
    pub command: String,
    /// The JUnit XML that it writes, as a path or a glob.
    pub report: Option<String>,
}

impl Recipe {
    pub(super) fn new(setups: &[&str], commands: impl Into<Vec<TestCommand>>) -> Self {
        Self {
            setups: setups.iter().map(|&setup| setup.to_owned()).collect(),
            commands: commands.into(),
            ..Self::default()
        }
    }

    pub(super) fn with_cache(mut self, directory: &str) -> Self {
        self.cache.push(directory.to_owned());
        self
    }
}

/// A command that tells only by its exit status.
pub(super) fn plain(command: impl Into<String>) -> TestCommand {
    TestCommand {
        command: command.into(),
        report: None,
    }
}

/// A command that writes `report`.
pub(super) fn reporting(command: impl Into<String>, report: &str) -> TestCommand {
    TestCommand {
        command: command.into(),
        report: Some(report.to_owned()),
    }
}
