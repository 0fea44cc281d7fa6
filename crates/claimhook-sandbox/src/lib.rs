//! Runs a project's tests on code that is not trusted, and reads and compares their reports.
//!
//! The crate knows nothing of git or of findings. One run goes like this:
//!
//! 1. Wait for a [`Slot`], which caps the runs at once.
//! 2. Get a [`TreeCopy`] of the code, with its [`BuildCache`], from [`SpareCopies::prepare`].
//! 3. Call [`Sandbox::run`], which gives a [`CommandRun`] with its [`TestReport`].
//! 4. If the code is accepted, call [`BuildCache::promote`].
//! 5. Hand the copy back with [`SpareCopies::keep`].
//! 6. Compare reports with [`new_failures`], [`missing_tests`] and [`proving_tests`].

#![deny(missing_docs)]

mod bubblewrap;
mod cache;
mod command_run;
mod compare;
mod files;
mod inventory;
mod junit;
mod missing;
mod output;
mod process_group;
mod report;
mod report_files;
mod sandbox;
mod scratch;
mod settings;
mod slots;
mod stamp;
mod supervisor;
mod test_name;
mod toolchain_search;
mod toolchains;
mod tree_copy;

pub use cache::BuildCache;
pub use command_run::{CommandRun, Ending, ReportFault};
pub use compare::{new_failures, proving_tests};
pub use missing::{MissingTests, RenameHints, RenamedTest, missing_tests};
pub use report::{TestId, TestReport, TestStatus};
pub use report_files::ReportPattern;
pub use sandbox::Sandbox;
pub use scratch::ScratchDir;
pub use settings::{Isolation, RunLimits, SandboxSettings};
pub use slots::Slot;
pub use toolchain_search::{ToolchainPaths, find_toolchains};
pub use tree_copy::{SpareCopies, TreeCopy, WantedPath};
