//! Removes what killed pushes leave behind, which git's own housekeeping keeps for weeks or for ever.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};
use claimhook_git::{KEEP_MARK, Repo};
use walkdir::{DirEntry, WalkDir};

use crate::ledger::LedgerLock;

/// No push or repack leaves a lock or a temporary file untouched for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// How many files [`remove_debris`] removed, and how many it left.
#[derive(Default)]
pub(crate) struct DebrisCounts {
    pub removed: usize,
    /// Left because a running git may still need them.
    pub in_use: usize,
    /// Left because they belong to other Unix users.
    pub not_ours: usize,
}

/// Removes the debris in `repo`. The lock shows that no claimhook is in the middle of parking.
pub(crate) fn remove_debris(repo: &Repo, _lock: &LedgerLock<'_>) -> Result<DebrisCounts> {
    let dir = repo.git_dir();
    let keep_files = files_in(&dir.join("objects/pack"), |name| name.ends_with(".keep"));
    let (mut abandoned, mut temporary) = (Vec::new(), temporary_files(dir));
    for path in keep_files {
        if is_our_keep_file(&path) {
            abandoned.push(path);
        } else if is_gits_keep_file(&path) {
            temporary.push(path);
        }
    }

    let mut counts = DebrisCounts::default();
    let is_idle = !temporary.is_empty() && !may_git_be_running(dir);
    for path in temporary {
        if is_idle || is_old(&path) {
            abandoned.push(path);
        } else {
            counts.in_use += 1;
        }
    }
    for path in abandoned {
        let removal = if path.is_dir() {
            fs::remove_dir_all(&path)
        } else {
            fs::remove_file(&path)
        };
        match removal {
            Ok(()) => counts.removed += 1,
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => counts.not_ours += 1,
            Err(cause) => {
                return Err(Error::cannot(format_args!("remove {}", path.display()))(
                    cause,
                ));
            }
        }
    }
    Ok(counts)
}

/// The quarantines, locks and half-written files in the repository `dir`. A live git may own any.
fn temporary_files(dir: &Path) -> Vec<PathBuf> {
    let objects = dir.join("objects");
    let mut found = files_in(&objects, |name| name.starts_with("tmp_objdir-"));
    found.extend(files_in(&objects.join("pack"), |name| {
        name.starts_with("tmp_")
    }));
    for loose_objects in files_in(&objects, |name| name.len() == 2) {
        found.extend(files_in(&loose_objects, |name| {
            name.starts_with("tmp_obj_")
        }));
    }
    found.extend(files_in(dir, |name| {
        matches!(name, "packed-refs.lock" | "packed-refs.new" | "HEAD.lock")
            || name.starts_with("claimhook-tmp-")
    }));
    for refs in ["refs", "reftable"] {
        let files = WalkDir::new(dir.join(refs)).into_iter().flatten();
        let paths = files
            .filter(|it| !it.file_type().is_dir())
            .map(DirEntry::into_path);
        found.extend(paths.filter(|path| path.extension().is_some_and(|it| it == "lock")));
    }
    found
}

/// Whether parking wrote this `.keep` file. Only its owner can read one, so another's goes by length.
fn is_our_keep_file(path: &Path) -> bool {
    match fs::read_to_string(path) {
        Ok(mark) => mark.trim() == KEEP_MARK,
        Err(_) => path
            .metadata()
            .is_ok_and(|found| found.len() == KEEP_MARK.len() as u64 + 1),
    }
}

/// Whether git wrote this `.keep` file during a push, and not a person who wants the pack kept.
///
/// Git makes it empty and private, and only then writes its mark. A person's `touch` lets others read.
fn is_gits_keep_file(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|found| found.len() == 0 && found.mode() & 0o077 == 0)
        || fs::read_to_string(path).is_ok_and(|mark| mark.starts_with("receive-pack "))
}

fn is_old(path: &Path) -> bool {
    let modified = path.metadata().and_then(|found| found.modified());
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() > ABANDONED_AFTER)
}

/// The paths in `dir` whose names pass `is_wanted`; none if it cannot be read.
fn files_in(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect()
}

/// Whether a git may be at work in the repository `dir`. Where the system will not say, it may.
fn may_git_be_running(dir: &Path) -> bool {
    let processes = files_in(Path::new("/proc"), |_| true);
    !Path::new("/proc/1/comm").exists()
        || processes.iter().any(|process| may_be_git_in(dir, process))
}

/// Whether the process with the directory `process` under `/proc` may be a git at work in `dir`.
fn may_be_git_in(dir: &Path, process: &Path) -> bool {
    let program = fs::read_to_string(process.join("comm")).unwrap_or_default();
    if program.trim() != "git" && !program.starts_with("git-") {
        return false;
    }
    let working_dir = match fs::read_link(process.join("cwd")) {
        Ok(working_dir) => working_dir,
        Err(cause) => return cause.kind() != ErrorKind::NotFound,
    };
    let name = dir.file_name().unwrap_or_default().as_encoded_bytes();
    let names_it_in =
        |file: &str| fs::read(process.join(file)).is_ok_and(|text| text.contains_str(name));
    let is_in_a_repository =
        working_dir.join(".git").exists() || working_dir.join("objects").exists();
    working_dir.starts_with(dir)
        || (!is_in_a_repository && (names_it_in("cmdline") || names_it_in("environ")))
}
