//! What the tests share.

use std::fs;
use std::path::{Path, PathBuf};

use claimhook_core::policy::SandboxChoice;
use claimhook_sandbox::{
    CommandRun, Limits, Place, ReportPattern, Sandbox, SandboxAccess, ScratchDir, Supervisor, Task,
};
use tempfile::TempDir;

use crate::bubblewrap;

/// A temporary directory, and the settings with which commands run in it.
pub struct Fixture {
    directory: TempDir,
    pub isolation: SandboxChoice,
    pub access: SandboxAccess,
    pub limits: Limits,
}

impl Fixture {
    pub fn new(isolation: SandboxChoice) -> Self {
        Self {
            directory: TempDir::new().unwrap(),
            isolation,
            access: SandboxAccess {
                network: false,
                readable: Vec::new(),
                hidden: Vec::new(),
                temp_bytes: 1 << 30,
                has_setup: false,
                user: None,
            },
            limits: Limits::default(),
        }
    }

    /// A fixture with bubblewrap. Where that cannot run, names the calling test as left out.
    pub fn bubblewrap() -> Option<Self> {
        (!bubblewrap::is_missing()).then(|| Self::new(SandboxChoice::Bubblewrap))
    }

    /// A fixture for each kind of isolation that works here.
    pub fn each_kind() -> impl Iterator<Item = Self> {
        let kinds = [SandboxChoice::None, wrapper(&["env", "TREE={dir}"])];
        kinds.map(Self::new).into_iter().chain(Self::bubblewrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn scratch(&self) -> ScratchDir {
        ScratchDir::create(&self.path("runs")).unwrap()
    }

    pub fn sandbox(&self) -> Sandbox {
        Sandbox::new(self.isolation.clone(), self.access.clone(), "").unwrap()
    }

    pub fn run(&self, command: &str) -> CommandRun {
        self.run_in(&self.scratch(), command)
    }

    pub fn run_in(&self, scratch: &ScratchDir, command: &str) -> CommandRun {
        supervise(Task {
            limits: self.limits,
            ..Task::shell(command, Place::Sandboxed(&self.sandbox(), scratch))
        })
    }

    pub fn run_for_report(&self, scratch: &ScratchDir, command: &str, report: &str) -> CommandRun {
        let report = ReportPattern::new(report).unwrap();
        supervise(Task {
            report: Some(&report),
            ..Task::shell(command, Place::Sandboxed(&self.sandbox(), scratch))
        })
    }
}

pub fn supervise(task: Task<'_>) -> CommandRun {
    let supervisor = Supervisor {
        program: Path::new(env!("CARGO_BIN_EXE_claimhook")),
        tag: &format!("test-{}", fastrand::u64(..)),
        lock: None,
    };
    supervisor.run(task).unwrap()
}

pub fn wrapper(words: &[&str]) -> SandboxChoice {
    SandboxChoice::Wrapper(words.iter().map(|word| (*word).to_owned()).collect())
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
