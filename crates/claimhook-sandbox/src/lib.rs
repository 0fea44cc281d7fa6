//! Runs things: an agent, a project's tests, or any other command that must leave nothing behind.
//!
//! - `process`: the one [`Supervisor`]. It runs a [`Task`] within its [`Limits`], ends all that the
//!   task started, and gives a [`CommandRun`].
//! - `confinement`: the [`Sandbox`] that a task may be placed in.
//! - `workplace`: the sandbox of an agent, which works for the user and has their login.
//! - `agent`: what an agent's command needs there, and what its output means.
//! - `copy`: clean copies of a commit to run in, the installed packages and the build cache.
//! - `report`: reading JUnit reports, and comparing those of two runs.
//!
//! The crate knows nothing of claims or findings.

#![deny(missing_docs)]

pub mod agent;
mod confinement;
mod copy;
mod files;
mod process;
mod report;
mod workplace;

pub use confinement::Sandbox;
pub use confinement::bubblewrap::SandboxAccess;
pub use confinement::mirrors::{MirrorSettings, mirror_variables};
pub use confinement::toolchains::{
    find_on_path, find_toolchains, has_program, with_package_programs,
};
pub use copy::cache::BuildCache;
pub use copy::installs::{Install, Installs, Loan, PathsBefore};
pub use copy::{Slot, SpareCopies, TreeCopy};
pub use files::{ScratchDir, entries_of, lock_own_directory, remove_tree};
pub use process::supervise::{SUPERVISE_SUBCOMMAND, SupervisorStreams, kill_tagged, supervise};
pub use process::task::{CommandRun, Ending, Limits, Place, Task};
pub use process::{Supervisor, interrupt, this_program};
pub use report::ReportPattern;
pub use report::compare::{RenameHints, lost_tests, new_failures, proving_tests};
pub use report::results::{ReportFault, TestId, TestReport, TestStatus};
pub use workplace::examined::{EXAMINER_DIR, ExaminedCopy};
pub use workplace::logins::AgentFiles;
pub use workplace::{Grants, OpenWorkplace, Workplace};
