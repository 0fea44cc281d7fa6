//! What the tests share.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use claimhook_core::environment::Environment;
use claimhook_sandbox::{
    CommandRun, Isolation, ReportPattern, Sandbox, SandboxSettings, ScratchDir,
};
use tempfile::TempDir;

use crate::bubblewrap;

/// A temporary directory, and the settings with which commands run in it.
pub struct Fixture {
    directory: TempDir,
    pub settings: SandboxSettings,
}

impl Fixture {
    pub fn new(isolation: Isolation) -> Self {
        let mut settings = SandboxSettings::default();
        settings.isolation = isolation;
        Self {
            directory: TempDir::new().unwrap(),
            settings,
        }
    }

    /// A fixture with bubblewrap. Where that cannot run, names the calling test as left out.
    pub fn bubblewrap() -> Option<Self> {
        (!bubblewrap::is_missing()).then(|| Self::new(Isolation::Bubblewrap))
    }

    /// A fixture for each kind of isolation that works here.
    pub fn each_kind() -> impl Iterator<Item = Self> {
        let kinds = [Isolation::None, wrapper(&["env", "TREE={dir}"])];
        kinds.map(Self::new).into_iter().chain(Self::bubblewrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn scratch(&self) -> ScratchDir {
        ScratchDir::create(&self.path("runs")).unwrap()
    }

    pub fn sandbox(&self) -> Sandbox {
        let environment: Environment = std::env::vars_os().collect();
        Sandbox::new(self.settings.clone(), &environment).unwrap()
    }

    pub fn run(&self, command: &str) -> CommandRun {
        self.run_in(&self.scratch(), command)
    }

    pub fn run_in(&self, scratch: &ScratchDir, command: &str) -> CommandRun {
        self.sandbox().run(scratch, command, None, &mut |_| {})
    }

    pub fn run_for_report(&self, scratch: &ScratchDir, command: &str, report: &str) -> CommandRun {
        let report = ReportPattern::new(report).unwrap();
        self.sandbox()
            .run(scratch, command, Some(&report), &mut |_| {})
    }
}

pub fn wrapper(words: &[&str]) -> Isolation {
    Isolation::Wrapper(words.iter().map(|word| (*word).to_owned()).collect())
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
