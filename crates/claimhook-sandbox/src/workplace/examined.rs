//! What an examiner sees besides its login: the copy that it examines, and its own directory.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::confinement::Sandbox;
use crate::confinement::bubblewrap::{TREE, UserView};
use crate::confinement::toolchains;
use crate::files::ScratchDir;

/// Where an examiner finds its prompt and its tool, and leaves its answer.
pub const EXAMINER_DIR: &str = "/claimhook/examiner";

/// The endings of the files from which some agent takes settings or instructions.
const SETTINGS_ENDINGS: [&str; 4] = [".md", ".json", ".jsonc", ".toml"];

/// The copy of a commit that an examiner works on.
#[derive(Clone, Copy)]
pub struct ExaminedCopy<'a> {
    /// The sandbox in which the copy's own tests run.
    pub sandbox: &'a Sandbox,
    /// The copy.
    pub scratch: &'a ScratchDir,
    /// The directory that is shown as [`EXAMINER_DIR`].
    pub exchange: &'a Path,
    /// Whether the examiner is a known agent, which would load settings from where it starts.
    pub is_for_agent: bool,
}

impl ExaminedCopy<'_> {
    /// Adds the copy to `view`, and returns the paths that its tests read.
    ///
    /// A command starts in the copy, with the variables of its tests. An agent starts beside it, among
    /// links to all in it that is no setting, and finds none of its programs.
    pub(super) fn add_to(&self, view: &mut UserView) -> io::Result<Vec<PathBuf>> {
        view.copy = Some(self.scratch.root.clone());
        (view.writable).insert(EXAMINER_DIR.into(), self.exchange.to_owned());
        if self.is_for_agent {
            for entry in fs::read_dir(self.scratch.tree())? {
                let name = entry?.file_name();
                let lower = name.to_string_lossy().to_lowercase();
                if !lower.starts_with('.') && !SETTINGS_ENDINGS.iter().any(|it| lower.ends_with(it))
                {
                    symlink(Path::new(TREE).join(&name), view.dir.join(name))?;
                }
            }
        } else {
            view.dir = TREE.into();
            view.variables.insert("PWD".to_owned(), TREE.into());
            for (name, value) in toolchains::variables(&self.sandbox.access, Path::new(TREE)) {
                // The user's own programs come first, or the copy could stand in for one of them.
                let add_to_path = |own: &mut OsString| {
                    if name == "PATH" {
                        *own = [&**own, &value].join(OsStr::new(":"));
                    }
                };
                let variable = view.variables.entry(name.to_owned());
                variable.and_modify(add_to_path).or_insert(value);
            }
        }
        Ok(self.sandbox.access.readable.clone())
    }
}
