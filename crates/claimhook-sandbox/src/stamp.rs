//! Tells whether a file or directory is still as it was, by what untrusted code cannot forge.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use claimhook_core::text::fingerprint;
use nix::sys::statfs::{BTRFS_SUPER_MAGIC, EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, statfs};
use rustix::fs::{fgetxattr, flistxattr, ioctl_getflags};

/// The first word of a directory's status.
const DIRECTORY: &str = "directory";

/// Room for the names of a directory's extended attributes, and for the value of each.
const ATTRIBUTE_BYTES: usize = 4096;

/// How many milliseconds to wait for a file system's clock to move on.
const CLOCK_WAITS: usize = 20;

/// When an inode last changed (its ctime). The kernel sets it, and no process can choose it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChangeTime {
    seconds: i64,
    nanoseconds: i64,
}

impl ChangeTime {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            seconds: metadata.ctime(),
            nanoseconds: metadata.ctime_nsec(),
        }
    }

    /// The time on the file system of `directory`, after a short wait for it to pass `self`.
    ///
    /// That clock moves in steps, and a second change within one step would not show.
    pub(crate) fn wait_until_past(self, directory: &Path) -> io::Result<Self> {
        let read_clock =
            || -> io::Result<Self> { Ok(Self::of(&tempfile::tempfile_in(directory)?.metadata()?)) };
        for _ in 0..CLOCK_WAITS {
            if read_clock()? > self {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        read_clock()
    }
}

/// What shows that a file's content has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ChangeDetection {
    /// Its [`ChangeTime`].
    ByTime,
    /// The content itself too. On tmpfs, for one, a write through `mmap` may leave the time alone.
    ByContent,
}

impl ChangeDetection {
    /// What can be relied on in `directory`.
    pub(crate) fn for_directory(directory: &Path) -> Self {
        let reliable = [EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC];
        if statfs(directory).is_ok_and(|found| reliable.contains(&found.filesystem_type())) {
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
    pub(crate) fn take(
        path: &Path,
        metadata: &Metadata,
        detection: ChangeDetection,
    ) -> io::Result<Self> {
        Ok(Self {
            status: status(metadata),
            digest: digest(path, metadata, detection)?,
        })
    }

    pub(crate) fn is_of_directory(&self) -> bool {
        self.status.starts_with(DIRECTORY)
    }

    /// Whether `path` still has this stamp. Nothing is opened unless its status is the same.
    pub(crate) fn matches(
        &self,
        path: &Path,
        metadata: &Metadata,
        detection: ChangeDetection,
    ) -> bool {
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
        let (size, seconds) = (metadata.size(), metadata.ctime());
        format!("{inode} {mode} {size} {seconds} {}", metadata.ctime_nsec())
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
    /// The flag that ext4 sets by itself once a directory has grown.
    const INDEXED: u32 = 0x1000;

    let directory = File::open(path)?;
    let flags = ioctl_getflags(&directory).map_or(0, |flags| flags.bits() & !INDEXED);
    let mut parts = vec![flags.to_be_bytes().to_vec()];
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
