//! The packages that the user has installed in their clone and that git ignores, such as
//! `node_modules`, and the copies of them that the agent and verify get.
//!
//! Verify's copy comes from the user's clone each time, and never from the agent's checkout, where
//! an edited package could make broken work pass. They are copies and not links, since an install
//! step writes to them.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};
use claimhook_git::Repo;

use super::layout::remove;
use super::settings::escape_wildcards;
use crate::night::run_dir::RunDir;

/// The directories that package managers install into, at any depth.
const PACKAGE_DIRS: [&str; 7] = [
    "node_modules",
    "bower_components",
    "vendor",
    "vendor/bundle",
    ".bundle",
    "deps",
    "Pods",
];

/// The file that marks a Python virtual environment, whatever its directory is called.
const VENV_MARKER: &str = "pyvenv.cfg";

/// The largest file of a virtual environment in which paths are rewritten. Larger ones are programs.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The directories of installed packages in one working tree.
pub(crate) struct InstalledPackages {
    /// The top of that working tree.
    source: PathBuf,
    /// Their paths from there.
    pub dirs: Vec<String>,
}

impl InstalledPackages {
    /// Looks among the ignored directories of `clone`.
    pub fn find(clone: &Repo, run_dir: &RunDir) -> Result<Self> {
        let (source, ignored) = match clone.work_tree() {
            Some(top) => (top, run_dir.ignored_paths(clone)?),
            None => (clone.git_dir(), Vec::new()),
        };
        let mut dirs: Vec<String> = Vec::new();
        // Git lists a directory before anything inside it.
        for path in &ignored {
            let dir = path.trim_end_matches('/');
            let is_inside_last = (dirs.last()).is_some_and(|last| Path::new(dir).starts_with(last));
            if !is_inside_last && !dir.contains('\n') && holds_packages(source, dir) {
                dirs.push(dir.to_owned());
            }
        }
        let source = source.to_owned();
        Ok(Self { source, dirs })
    }

    /// Lines that make git ignore the copies, whatever made it ignore the originals.
    pub(crate) fn ignore_patterns(&self) -> String {
        let pattern = |dir: &String| format!("/{}/\n", escape_wildcards(dir));
        self.dirs.iter().map(pattern).collect()
    }

    /// Copies each directory that the working tree at the canonical path `top` lacks.
    pub fn copy_into(&self, top: &Path) -> Result {
        for dir in &self.dirs {
            let (original, copy) = (self.source.join(dir), top.join(dir));
            if !original.is_dir()
                || copy.symlink_metadata().is_ok()
                || !parents_are_real_dirs(top, &copy)
            {
                continue;
            }
            // It gets its name last, so that a kill leaves no half of a copy to be taken as whole.
            let draft = top.with_extension("packages");
            copy_directory(&original, &draft)?;
            let finish = || {
                if draft.join(VENV_MARKER).is_file() {
                    relocate_venv(&draft, &self.source, top)?;
                }
                fs::create_dir_all(copy.parent().unwrap_or(top))?;
                fs::rename(&draft, &copy)
            };
            finish().map_err(Error::cannot(format!("make {}", copy.display())))?;
        }
        Ok(())
    }
}

/// Whether `dir`, below `top`, is one that packages are installed into.
pub(crate) fn holds_packages(top: &Path, dir: &str) -> bool {
    let is_named_so = PACKAGE_DIRS.iter().any(|end| Path::new(dir).ends_with(end));
    let path = top.join(dir);
    (is_named_so && path.is_dir()) || path.join(VENV_MARKER).is_file()
}

/// Whether each parent of `path` below `top` is a real directory or is missing. A link could lead
/// the copy anywhere.
fn parents_are_real_dirs(top: &Path, path: &Path) -> bool {
    let mut parents = path.ancestors().skip(1).take_while(|dir| *dir != top);
    parents.all(|dir| dir.symlink_metadata().map_or(true, |found| found.is_dir()))
}

/// Replaces `copy` with a copy of `original` that keeps its links, modes and times.
fn copy_directory(original: &Path, copy: &Path) -> Result {
    remove(copy)?;
    let mut command = Command::new("cp");
    // With the dot, an `original` that is itself a link is followed.
    command.arg("-a").arg(original.join(".")).arg(copy);
    let output = command.output().map_err(Error::cannot("run cp"))?;
    if output.status.success() {
        return Ok(());
    }
    let cause = String::from_utf8_lossy(&output.stderr);
    let cause = format!("cannot copy {}\n{}", original.display(), cause.trim());
    Err(Error::environment(cause).with_hint(
        "Make it readable and free some space, or delete it and have --verify install the packages.",
    ))
}

/// Has the virtual environment `venv` name the project at `new_top` in place of `old_top`.
///
/// Its scripts name their interpreter by an absolute path, and so does an editable install its
/// source. Left so, the tests would import the user's files and not the commit's.
fn relocate_venv(venv: &Path, old_top: &Path, new_top: &Path) -> std::io::Result<()> {
    let mut files = files_in(&venv.join("bin"));
    for python in fs::read_dir(venv.join("lib")).into_iter().flatten() {
        files.extend(files_in(&python?.path().join("site-packages")));
    }
    let [old, new] = [old_top, new_top].map(|top| top.as_os_str().as_bytes());
    for file in files {
        let text = fs::read(&file)?;
        if text.contains_str(old) && !text.contains(&0) {
            let permissions = file.metadata()?.permissions();
            // A new file, since this one may be read-only, or a hard link.
            fs::remove_file(&file)?;
            fs::write(&file, replace_project_path(&text, old, new))?;
            fs::set_permissions(&file, permissions)?;
        }
    }
    Ok(())
}

/// The small regular files directly in `dir`.
fn files_in(dir: &Path) -> Vec<PathBuf> {
    let is_script = |file: fs::Metadata| file.is_file() && file.len() <= MAX_SCRIPT_BYTES;
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.metadata().is_ok_and(is_script))
        .map(|entry| entry.path())
        .collect()
}

/// `text` with `new` wherever the directory `old` starts a path.
fn replace_project_path(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let continues_name = |byte: &u8| {
        byte.is_ascii_alphanumeric() || !byte.is_ascii() || matches!(byte, b'-' | b'_' | b'.')
    };
    let mut result = Vec::new();
    let mut copied = 0;
    for start in text.find_iter(old) {
        let end = start + old.len();
        if !text[..start].last().is_some_and(continues_name)
            && !text.get(end).is_some_and(continues_name)
        {
            result.extend([&text[copied..start], new].concat());
            copied = end;
        }
    }
    result.extend(&text[copied..]);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_in_the_project_move() {
        for (text, expected) in [
            ("#!/app/.venv/bin/python", "#!/new/.venv/bin/python"),
            ("/app\n{'a': '/app/src'}", "/new\n{'a': '/new/src'}"),
            ("/app-lib/src /srv/app/src", "/app-lib/src /srv/app/src"),
        ] {
            let moved = replace_project_path(text.as_bytes(), b"/app", b"/new");
            assert_eq!(moved.as_bstr(), expected);
        }
    }
}
