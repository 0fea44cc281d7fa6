//! The private directory of one run, and file operations on trees that untrusted code has written.
//!
//! None of these follows a symbolic link. They are used only while no process of a run is alive, so
//! a path that was checked stays as it was.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use claimhook_core::error::{Error, Result};
use claimhook_core::text::fingerprint;
use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::geteuid;
use walkdir::{DirEntry, WalkDir};

const PREFIX: &str = "claimhook-scratch-";

/// A directory for one run, which only its owner can enter. Dropping it removes it, whatever modes
/// the run left behind.
#[derive(Debug)]
pub struct ScratchDir {
    /// The directory around the tree, for files that the sandbox needs.
    pub(crate) root: PathBuf,
    tree: PathBuf,
    /// Tells other processes that the directory is in use.
    _lock: File,
}

impl ScratchDir {
    /// Makes one in `parent`, and removes those that this user's killed processes left there.
    pub fn create(parent: &Path) -> Result<Self> {
        let action = format!("make a directory in {}", parent.display());
        Self::create_locked(parent).map_err(Error::cannot(action))
    }

    /// The directory that the command runs in. It starts empty, for the caller to fill.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// The home directory of the command, unless its sandbox holds that in memory.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Up to `max_bytes` of the regular file at `relative` in the tree. No link is followed.
    pub fn read_file(&self, relative: &str, max_bytes: usize) -> io::Result<Vec<u8>> {
        let relative = Path::new(relative);
        let is_inside = |parent| is_directory_inside(&self.tree, parent);
        if !relative.parent().is_some_and(is_inside) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let file = open_without_following(&self.tree.join(relative))?;
        let mut bytes = Vec::new();
        file.take(max_bytes as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn create_locked(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let parent = parent.canonicalize()?;
        remove_abandoned(&parent);
        loop {
            let root = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(&parent)?
                .keep();
            let tree = root.join("tree");
            let locked = File::open(&root).and_then(|lock| {
                lock.lock()?;
                fs::create_dir(&tree)?;
                Ok(lock)
            });
            match locked {
                Ok(_lock) => return Ok(Self { root, tree, _lock }),
                // Another process took it for abandoned before it was locked.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        // What cannot be removed now is tried again by the next `create`.
        let _ = remove_tree(&self.root);
    }
}

fn remove_abandoned(parent: &Path) {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| is_own_directory(&it))
    };
    for entry in entries_of(parent).filter(is_ours) {
        if let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = remove_tree(&entry.path());
        }
    }
}

/// A directory with a longer path is moved up before it is removed, to stay below `PATH_MAX`.
const LONG_PATH_BYTES: usize = 2048;

/// Checks that the value `path` of the setting `key` names something inside a tree.
pub(crate) fn path_inside_tree(key: &str, path: &str) -> Result<PathBuf> {
    let parts = Path::new(path).components();
    let parts = Vec::from_iter(parts.filter(|part| *part != Component::CurDir));
    if parts.is_empty() || !parts.iter().all(|it| matches!(it, Component::Normal(_))) {
        let cause = format!("{key} {path:?} is not a path inside the project");
        let hint = "Give it relative to the project's root, with no `..`.";
        return Err(Error::usage(cause).with_hint(hint));
    }
    Ok(parts.iter().collect())
}

/// Whether a part of `path` is `..`.
pub(crate) fn has_dots(path: &Path) -> bool {
    path.iter().any(|part| part == "..")
}

/// A file name that stands for the whole of `path`.
pub(crate) fn stored_name(path: &Path) -> String {
    fingerprint([path.as_os_str().as_encoded_bytes()])
}

/// The entries of the directory `dir`, as far as they can be read.
pub fn entries_of(dir: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// Whether `path` is a directory itself, and not a link to one.
pub(crate) fn is_real_directory(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// Whether `root` and each step from it to `relative` is a real directory.
pub(crate) fn is_directory_inside(root: &Path, relative: &Path) -> bool {
    relative
        .ancestors()
        .all(|ancestor| is_real_directory(&root.join(ancestor).components().collect::<PathBuf>()))
}

/// Opens a file for reading. It fails on a link, and does not wait on a named pipe.
pub(crate) fn open_without_following(path: &Path) -> io::Result<File> {
    let flags = (OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits();
    File::options().read(true).custom_flags(flags).open(path)
}

/// Gives the owner the permission bits `needed`, if any is lacking.
pub(crate) fn grant(path: &Path, metadata: &Metadata, needed: u32) -> io::Result<()> {
    let mode = metadata.permissions().mode();
    if mode & needed == needed {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode & 0o777 | needed))
}

/// Removes a directory, whatever the modes and the depth of what it holds. Anything else at that
/// path is removed too, and it is no error if nothing is there.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    match fs::symlink_metadata(root) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Ok(found) if !found.is_dir() => return fs::remove_file(root),
        found => grant(root, &found?, 0o700)?,
    }
    let mut unread = vec![root.to_owned()];
    let mut emptied = Vec::new();
    while let Some(directory) = unread.pop() {
        for entry in fs::read_dir(&directory)?.collect::<io::Result<Vec<_>>>()? {
            let mut path = entry.path();
            if !entry.file_type()?.is_dir() {
                fs::remove_file(path)?;
                continue;
            }
            grant(&path, &entry.metadata()?, 0o700)?;
            if path.as_os_str().len() > LONG_PATH_BYTES {
                let shorter = root.join(format!("deep-{:x}", fastrand::u64(..)));
                fs::rename(&path, &shorter)?;
                path = shorter;
            }
            unread.push(path);
        }
        emptied.push(directory);
    }
    emptied.iter().rev().try_for_each(fs::remove_dir)
}

/// Makes each step from `top` to the parent of `relative` a real directory, and removes whatever is at
/// `relative` itself. Something can then be written there without following a link.
pub(crate) fn make_room(top: &Path, relative: &Path) -> io::Result<()> {
    let mut path = top.to_owned();
    for part in relative {
        if !is_real_directory(&path) {
            remove_tree(&path)?;
            fs::create_dir(&path)?;
        }
        grant(&path, &fs::symlink_metadata(&path)?, 0o700)?;
        path.push(part);
    }
    remove_tree(&path)
}

/// Writes `text` at `relative` below `top`, whatever untrusted code has left on the way.
pub(crate) fn write_inside(top: &Path, relative: &str, text: impl AsRef<[u8]>) -> io::Result<()> {
    make_room(top, Path::new(relative))?;
    fs::write(top.join(relative), text)
}

/// Makes a tree fit to be copied, and returns the bytes that a copy would take.
pub(crate) fn unlock_and_measure(root: &Path) -> io::Result<u64> {
    let mut bytes = 0u64;
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let metadata = fs::symlink_metadata(&path)?;
        bytes = bytes.saturating_add(metadata.len());
        if metadata.is_dir() {
            grant(&path, &metadata, 0o700)?;
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        } else if metadata.is_file() {
            grant(&path, &metadata, 0o400)?;
        }
    }
    Ok(bytes)
}

/// Copies directories, links and regular files to the new path `to`. Files keep their times, which
/// build tools go by, and lose any set-user-id bit.
pub(crate) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        copy_entry(&entry, &target)?;
    }
    Ok(())
}

/// Copies one entry as [`copy_tree`] does, and tells whether it is of a kind that is copied.
pub(crate) fn copy_entry(entry: &DirEntry, target: &Path) -> io::Result<bool> {
    if entry.file_type().is_dir() {
        fs::create_dir(target)?;
    } else if entry.file_type().is_symlink() {
        symlink(fs::read_link(entry.path())?, target)?;
    } else if entry.file_type().is_file() {
        let mut source = File::open(entry.path())?;
        let metadata = source.metadata()?;
        let mut copy = File::create_new(target)?;
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(metadata.modified()?)?;
        let mode = metadata.permissions().mode() & 0o777;
        copy.set_permissions(Permissions::from_mode(mode))?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Sets the times of `path` to now.
pub(crate) fn touch(path: &Path) -> io::Result<()> {
    let (now, flags) = (TimeSpec::UTIME_NOW, UtimensatFlags::NoFollowSymlink);
    Ok(utimensat(AT_FDCWD, path, &now, &now, flags)?)
}

/// Sets to now the times of everything in a tree that is not already dated after `limit`.
/// Returns how many paths that was.
pub(crate) fn touch_all_up_to(root: &Path, limit: SystemTime) -> io::Result<usize> {
    let mut touched = 0;
    for entry in WalkDir::new(root) {
        let entry = entry?;
        if entry.metadata()?.modified()? <= limit {
            touch(entry.path())?;
            touched += 1;
        }
    }
    Ok(touched)
}

/// Where this Unix user keeps things in the shared directory `parent`.
pub(crate) fn own_directory(parent: &Path) -> PathBuf {
    parent.join(format!("user-{}", geteuid()))
}

/// Makes the directory `name` among this Unix user's own things in the shared directory `parent`,
/// and waits for its lock. The lock is held until the file is dropped.
pub fn lock_own_directory(parent: &Path, name: &str) -> io::Result<(PathBuf, File)> {
    create_own_directory(&own_directory(parent))?;
    let path = own_directory(parent).join(name);
    fs::create_dir_all(&path)?;
    let lock = File::open(&path)?;
    lock.lock()?;
    Ok((path, lock))
}

fn is_own_directory(metadata: &Metadata) -> bool {
    metadata.is_dir() && metadata.uid() == geteuid().as_raw()
}

/// Makes a directory that only this user can enter, or checks that the one there is theirs.
pub(crate) fn create_own_directory(path: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    if !is_own_directory(&fs::symlink_metadata(path)?) {
        let cause = format!("{} is not this user's own directory", path.display());
        return Err(io::Error::other(cause));
    }
    Ok(())
}
