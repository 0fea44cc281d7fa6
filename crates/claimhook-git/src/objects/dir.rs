//! One directory of objects, as gix reads it.

use std::fs;
use std::path::PathBuf;

use gix::hash::Kind as HashKind;
use gix::odb::Handle;
use gix::odb::store::init::{Options, Slots};

use crate::error::{Error, Result};

/// Room in gix's index for the packs that other pushes bring while this one is decided.
const SPARE_PACK_SLOTS: usize = 256;

/// A directory of loose objects and packs, as gix reads it.
pub(crate) struct ObjectDir {
    pub path: PathBuf,
    /// After a miss it lists the packs again, in case a repack has moved the object.
    pub handle: Handle,
}

impl ObjectDir {
    pub fn open(path: PathBuf, hash: HashKind) -> Result<Self> {
        // gix needs a slot for each pack, and a large park adds one. Left to count them itself, it
        // would stat every file.
        let pack_files = fs::read_dir(path.join("pack")).map_or(0, Iterator::count);
        let slots = i16::try_from(pack_files + SPARE_PACK_SLOTS)
            .ok()
            .filter(|_| !path.join("info/alternates").exists())
            .map_or_else(Slots::default, |slots| Slots::Given(slots.cast_unsigned()));
        let options = Options {
            slots,
            ..Options::default()
        };
        let handle = gix::odb::at_opts(&path, hash, None, options)
            .map_err(Error::io(format!("open {}", path.display())))?;
        Ok(Self { path, handle })
    }

    /// Opens a directory of pushed objects. Those never change, so a miss lists no packs again.
    pub fn open_quarantine(path: PathBuf, hash: HashKind) -> Result<Self> {
        let mut dir = Self::open(path, hash)?;
        dir.handle.refresh_never();
        Ok(dir)
    }

    /// The size of its packs, with their indexes.
    pub fn pack_bytes(&self) -> u64 {
        let files = fs::read_dir(self.path.join("pack")).into_iter().flatten();
        let sizes = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
        sizes.sum()
    }
}
