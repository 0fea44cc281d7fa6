//! A project's test harness: the settings that decide which tests run, and the scripts and targets
//! that start them.
//!
//! Each kind of file is reduced to the settings that matter, so that two versions of it can be
//! compared whatever else changed. Text that cannot be parsed is compared as it stands.

mod code_hooks;
mod config_keys;
mod coverage;
mod data_files;
mod file_kind;
mod file_tree;
mod invocation;
mod js_config;
mod jvm_builds;
mod makefile;
mod narrowing;
mod package_json;
mod script;
mod setting;
mod shell;
mod started;
mod tasks;

pub(crate) use code_hooks::deciding_hooks;
pub(crate) use coverage::{Floors, RIVAL_FILES};
pub(crate) use file_kind::HarnessFileKind;
pub use file_tree::FileTree;
pub(crate) use file_tree::{directory_of, join, read_text};
pub(crate) use narrowing::narrows;
pub(crate) use script::script_settings;
pub(crate) use setting::{SettingRole, Settings};
pub use started::StartedHarness;
pub(crate) use started::may_serve_usual_tasks;
