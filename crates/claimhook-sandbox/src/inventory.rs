//! The list of what was written into a copy of a tree, and the removal of everything else.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::files::remove_tree;
use crate::stamp::{ChangeDetection, Stamp};

/// One path as it was written.
#[derive(Debug)]
pub(crate) struct InventoryEntry {
    /// The caller's name for what was written there.
    pub(crate) version: String,
    pub(crate) stamp: Stamp,
}

/// What was written into a copy, by path. The top directory has the empty path.
#[derive(Debug, Default)]
pub(crate) struct Inventory {
    pub(crate) entries: HashMap<OsString, InventoryEntry>,
}

impl Inventory {
    /// Reads what [`Self::save`] wrote. It fails after a restart of the machine, since nothing was
    /// synced and a crash may have lost any file's content.
    pub(crate) fn load(file: &Path) -> io::Result<Self> {
        let bytes = fs::read(file)?;
        let mut fields = bytes.split(|&byte| byte == 0);
        if fields.next() != Some(&header()?) {
            return Err(io::Error::other("it is from before a restart"));
        }
        let fields: Vec<&[u8]> = fields.collect();
        let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
        let (rows, _) = fields.as_chunks();
        let entries = rows.iter().map(|[path, version, status, digest]| {
            let entry = InventoryEntry {
                version: text(version),
                stamp: Stamp {
                    status: text(status),
                    digest: text(digest),
                },
            };
            (OsStr::from_bytes(path).to_owned(), entry)
        });
        Ok(Self {
            entries: entries.collect(),
        })
    }

    pub(crate) fn save(&self, file: &Path) -> io::Result<()> {
        let mut bytes = header()?;
        for (path, InventoryEntry { version, stamp }) in &self.entries {
            let texts = [version, &stamp.status, &stamp.digest].map(String::as_bytes);
            for field in [path.as_bytes()].into_iter().chain(texts) {
                bytes.push(0);
                bytes.extend_from_slice(field);
            }
        }
        fs::write(file, bytes)
    }

    /// Removes from `tree` all that is not listed or no longer has its stamp, and returns the list
    /// of what is left. It fails if the top directory itself has changed.
    pub(crate) fn sweep(mut self, tree: &Path, detection: ChangeDetection) -> io::Result<Self> {
        let mut left = HashMap::with_capacity(self.entries.len());
        let mut keep_if_unchanged = |relative: &Path, path: &Path, metadata: &fs::Metadata| {
            let listed = self.entries.remove_entry(relative.as_os_str());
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
                } else if metadata.is_dir() {
                    remove_tree(&path)?;
                } else {
                    fs::remove_file(&path)?;
                }
            }
        }
        Ok(Self { entries: left })
    }
}

/// The first field of the file: its format, and which start of the machine wrote it.
fn header() -> io::Result<Vec<u8>> {
    let boot = fs::read("/proc/sys/kernel/random/boot_id")?;
    Ok([b"claimhook inventory 1 ", boot.as_slice()].concat())
}
