//! The list of what was written into a copy of a tree, and the removal of everything else.
//!
//! Each path has a stamp that tells whether it is still as it was, by what a run cannot forge.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use claimhook_core::text::fingerprint;
use rustix::fs::{fgetxattr, flistxattr, statfs};

use crate::files::remove_tree;

/// One path as it was written.
#[derive(Debug)]
pub(crate) struct InventoryEntry {
    /// A name for what was written there.
    pub(crate) version: String,
    pub(crate) stamp: Stamp,
}

/// What was written into a copy, by path. The top directory has the empty path.
pub(crate) type Inventory = HashMap<OsString, InventoryEntry>;

/// Reads what [`save`] wrote. It fails after a restart of the machine, since nothing was
/// synced and a crash may have lost any file's content.
pub fn load(file: &Path) -> io::Result<Inventory> {
    let bytes = fs::read(file)?;
    let mut fields = bytes.split(|&byte| byte == 0);
    if fields.next() != Some(&header()?) {
        return Err(io::Error::other("it is from before a restart"));
    }
    let fields: Vec<&[u8]> = fields.collect();
    let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
    let (rows, _) = fields.as_chunks();
    let entries = rows.iter().map(|[path, version, status, digest]| {
        let [version, status, digest] = [version, status, digest].map(|field| text(field));
        let (path, stamp) = (OsStr::from_bytes(path), Stamp { status, digest });
        (path.to_owned(), InventoryEntry { version, stamp })
    });
    Ok(entries.collect())
}

pub fn save(inventory: &Inventory, file: &Path) -> io::Result<()> {
    let mut bytes = header()?;
    for (path, InventoryEntry { version, stamp }) in inventory {
        let texts = [version, &stamp.status, &stamp.digest].map(String::as_bytes);
        for field in [path.as_bytes()].into_iter().chain(texts) {
            bytes.push(0);
            bytes.extend_from_slice(field);
        }
    }
    fs::write(file, bytes)
}

/// Lists the `new` paths of `tree`, each with its version. A file that could still change within the
/// same step of the clock is left out, and so is never used again.
pub(crate) fn add_stamps(
    inventory: &mut Inventory,
    new: Vec<(PathBuf, String)>,
    tree: &Path,
) -> io::Result<()> {
    let detection = ChangeDetection::for_directory(tree);
    let mut new_files = Vec::new();
    for (relative, version) in new {
        let path = tree.join(&relative);
        let metadata = fs::symlink_metadata(&path)?;
        if !metadata.is_dir() {
            new_files.push((relative.clone(), change_time(&metadata)));
        }
        let stamp = Stamp::take(&path, &metadata, detection)?;
        inventory.insert(relative.into(), InventoryEntry { version, stamp });
    }
    let latest = new_files.iter().map(|(_, time)| *time).max();
    let now = wait_until_past(latest.unwrap_or_default(), &tree.with_file_name(""))?;
    for (path, _) in new_files.iter().filter(|(_, time)| *time >= now) {
        inventory.remove(path.as_os_str());
    }
    Ok(())
}

/// Removes from `tree` whatever `all` does not list or no longer has its stamp, and returns the list
/// of what is left. It fails if the top directory itself has changed.
pub(crate) fn sweep(mut all: Inventory, tree: &Path) -> io::Result<Inventory> {
    let detection = ChangeDetection::for_directory(tree);
    let mut left = HashMap::with_capacity(all.len());
    let mut keep_if_unchanged = |relative: &Path, path: &Path, metadata: &fs::Metadata| {
        let listed = all.remove_entry(relative.as_os_str());
        let unchanged = listed.filter(|(_, it)| it.stamp.matches(path, metadata, detection));
        let is_kept = unchanged.is_some();
        left.extend(unchanged);
        is_kept
    };
    if !keep_if_unchanged(Path::new(""), tree, &fs::symlink_metadata(tree)?) {
        return Err(io::Error::other("the top directory has changed"));
    }
    let mut unread = vec![PathBuf::new()];
    while let Some(directory) = unread.pop() {
        let children = fs::read_dir(tree.join(&directory))?;
        for child in children.collect::<io::Result<Vec<_>>>()? {
            let relative = directory.join(child.file_name());
            let (path, metadata) = (child.path(), child.metadata()?);
            if keep_if_unchanged(&relative, &path, &metadata) {
                unread.extend(metadata.is_dir().then_some(relative));
            } else {
                remove_tree(&path)?;
            }
        }
    }
    Ok(left)
}

/// The first field of the file: its format, and which start of the machine wrote it.
fn header() -> io::Result<Vec<u8>> {
    let boot = fs::read("/proc/sys/kernel/random/boot_id")?;
    Ok([b"claimhook inventory 1 ", boot.as_slice()].concat())
}

/// The first word of a directory's status.
const DIRECTORY: &str = "directory";

/// Room for the names of a directory's extended attributes, and for the value of each.
const ATTRIBUTE_BYTES: usize = 4096;

/// How many milliseconds to wait for a file system's clock to move on.
const CLOCK_WAITS: usize = 20;

/// When an inode last changed (its ctime), in seconds and nanoseconds. The kernel sets it, and no
/// process can choose it.
fn change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// The time on the file system of `directory`, after a short wait for it to pass `time`.
///
/// That clock moves in steps, and a second change within one step would not show.
fn wait_until_past(time: (i64, i64), directory: &Path) -> io::Result<(i64, i64)> {
    let read_clock = || io::Result::Ok(change_time(&tempfile::tempfile_in(directory)?.metadata()?));
    for _ in 0..CLOCK_WAITS {
        if read_clock()? > time {
            break;
        }
        thread::sleep(Duration::from_millis(1));
    }
    read_clock()
}

/// What shows that a file's content has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ChangeDetection {
    /// Its [`change_time`].
    ByTime,
    /// The content itself too. On tmpfs, for one, a write through `mmap` may leave the time alone.
    ByContent,
}

impl ChangeDetection {
    /// What can be relied on in `directory`.
    fn for_directory(directory: &Path) -> Self {
        /// Linux's numbers for ext4, XFS and Btrfs.
        const RELIABLE: [i128; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];

        if statfs(directory).is_ok_and(|found| RELIABLE.contains(&found.f_type.into())) {
            Self::ByTime
        } else {
            Self::ByContent
        }
    }
}

/// The state of one file, link or directory. That of a directory leaves out what it holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// What `lstat` tells.
    pub(crate) status: String,
    /// A digest of what `lstat` may not tell; empty if there is nothing such.
    pub(crate) digest: String,
}

impl Stamp {
    fn take(path: &Path, metadata: &Metadata, detection: ChangeDetection) -> io::Result<Self> {
        Ok(Self {
            status: status(metadata),
            digest: digest(path, metadata, detection)?,
        })
    }

    pub(crate) fn is_of_directory(&self) -> bool {
        self.status.starts_with(DIRECTORY)
    }

    /// Whether `path` still has this stamp. Nothing is opened unless its status is the same.
    fn matches(&self, path: &Path, metadata: &Metadata, detection: ChangeDetection) -> bool {
        self.status == status(metadata)
            && digest(path, metadata, detection).is_ok_and(|found| found == self.digest)
    }
}

fn status(metadata: &Metadata) -> String {
    let (inode, mode) = (metadata.ino(), metadata.mode());
    if metadata.is_dir() {
        let (user, group) = (metadata.uid(), metadata.gid());
        format!("{DIRECTORY} {inode} {mode} {user} {group}")
    } else {
        let (size, (seconds, nanoseconds)) = (metadata.size(), change_time(metadata));
        format!("{inode} {mode} {size} {seconds} {nanoseconds}")
    }
}

fn digest(path: &Path, metadata: &Metadata, detection: ChangeDetection) -> io::Result<String> {
    if metadata.is_dir() {
        directory_attributes(path)
    } else if metadata.is_file() && detection == ChangeDetection::ByContent {
        Ok(fingerprint([fs::read(path)?]))
    } else {
        Ok(String::new())
    }
}

/// A digest of a directory's flags and extended attributes, which include its access lists. Its
/// change time is of no use, since every new file in it moves that.
fn directory_attributes(path: &Path) -> io::Result<String> {
    let directory = File::open(path)?;
    let mut parts = Vec::new();
    #[cfg(target_os = "linux")]
    parts.push(flags_of(&directory).to_be_bytes().to_vec());
    let (mut names, mut value) = ([0u8; ATTRIBUTE_BYTES], [0u8; ATTRIBUTE_BYTES]);
    let length = match flistxattr(&directory, &mut names[..]) {
        Err(rustix::io::Errno::OPNOTSUPP) => 0,
        listed => listed?,
    };
    let names = names[..length].split(|&byte| byte == 0);
    for name in names.filter(|name| !name.is_empty()) {
        let length = fgetxattr(&directory, name, &mut value[..])?;
        parts.extend([name.to_vec(), value[..length].to_vec()]);
    }
    Ok(fingerprint(parts))
}

#[cfg(target_os = "linux")]
fn flags_of(directory: &File) -> u32 {
    /// The flag that ext4 sets by itself once a directory has grown.
    const INDEXED: u32 = 0x1000;

    rustix::fs::ioctl_getflags(directory).map_or(0, |flags| flags.bits() & !INDEXED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_times_are_unreliable_a_change_is_seen_by_content() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a");
        fs::write(&path, "one").unwrap();
        let metadata = fs::metadata(&path).unwrap();
        let stamp = Stamp::take(&path, &metadata, ChangeDetection::ByContent).unwrap();
        assert!(stamp.matches(&path, &metadata, ChangeDetection::ByContent));
        fs::write(&path, "two").unwrap();
        assert!(!stamp.matches(&path, &metadata, ChangeDetection::ByContent));
    }
}
