//! What an install step left, kept so that later runs need not install again.
//!
//! The kept files are never shown to a run. It gets a copy, which is used again as far as the run
//! left it untouched, so a run costs one look at each file.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use claimhook_core::error::{Error, Result};
use walkdir::{DirEntry, WalkDir};

use super::cache::stage;
use super::inventory::{self, Inventory};
use crate::files::{
    ScratchDir, copy_entry, create_own_directory, entries_of, is_directory_inside, own_directory,
    remove_tree, stored_name, touch,
};

/// How many results are kept. The one that was used longest ago goes first.
const MAX_KEPT: usize = 4;

/// How many copies of one result wait for a run.
const MAX_SPARES: usize = 4;

/// Archives in the home directory that an install has unpacked, and that no test needs.
const DOWNLOADS: &[&str] = &[
    ".cache/pip",
    ".cache/pypoetry/artifacts",
    ".cache/pypoetry/cache",
    ".cache/uv",
    ".cache/yarn",
    ".local/share/pnpm/store/v3/files",
    ".local/share/pnpm/store/v10/files",
    ".npm/_cacache",
];

const FILES: &str = "files";
const PLACES: &str = "places";
const INVENTORY: &str = "inventory";

/// The kept results of one project's install step. Each Unix user has a set of their own.
#[derive(Debug, Clone)]
pub struct Installs {
    store: PathBuf,
}

/// One kept result. It is not removed while this exists.
#[derive(Debug)]
pub struct Install {
    dir: PathBuf,
    /// What the step added, each as a path from the top of a scratch directory.
    places: Vec<PathBuf>,
    /// The time after which nothing in it was built.
    pub made: SystemTime,
    _lock: File,
}

/// The paths that a tree had before its install step.
pub struct PathsBefore(HashSet<PathBuf>);

/// What [`Install::lend`] wrote into a scratch directory.
pub struct Loan(Inventory);

impl PathsBefore {
    /// Lists the tree of `scratch`.
    pub fn of(scratch: &ScratchDir) -> Self {
        let entries = WalkDir::new(scratch.tree()).into_iter().flatten();
        Self(entries.map(DirEntry::into_path).collect())
    }

    /// The outermost paths that are new in the tree of `scratch`, and its home directory.
    fn additions(&self, scratch: &ScratchDir) -> io::Result<Vec<PathBuf>> {
        let mut added = Vec::from_iter(scratch.home().is_dir().then(|| scratch.home()));
        let mut entries = WalkDir::new(scratch.tree()).into_iter();
        while let Some(entry) = entries.next().transpose()? {
            let is_new = !self.0.contains(entry.path());
            // Python would compile the commit's own modules again anyway.
            let is_wanted = entry.file_name() != ".git" && entry.file_name() != "__pycache__";
            if entry.file_type().is_dir() && (is_new || !is_wanted) {
                entries.skip_current_dir();
            }
            added.extend((is_new && is_wanted).then(|| entry.into_path()));
        }
        let relative = added.iter().flat_map(|it| it.strip_prefix(&scratch.root));
        Ok(relative.map(Path::to_owned).collect())
    }
}

impl Installs {
    /// The results that are stored in `directory`.
    pub fn new(directory: &Path) -> Self {
        Self {
            store: own_directory(directory).join("installs"),
        }
    }

    /// The result that was kept or [named](Self::add_name) as `name`.
    pub fn find(&self, name: &str) -> Option<Install> {
        let open = || {
            create_own_directory(self.store.parent().unwrap_or(&self.store))?;
            let dir = self.store.join(name).canonicalize()?;
            let lock = File::open(&dir)?;
            lock.lock_shared()?;
            touch(&dir)?;
            let places = fs::read(dir.join(PLACES))?;
            let places = places.split(|&byte| byte == 0).filter(|it| !it.is_empty());
            io::Result::Ok(Install {
                places: places.map(|it| OsStr::from_bytes(it).into()).collect(),
                made: fs::metadata(dir.join(PLACES))?.modified()?,
                dir,
                _lock: lock,
            })
        };
        open().ok()
    }

    /// Has `install` answer to `name` too.
    pub fn add_name(&self, install: &Install, name: &str) {
        // Without the name, the step only runs once more.
        let link = self.store.join(name);
        let _ = fs::remove_file(&link);
        let _ = symlink(install.dir.file_name().unwrap_or_default(), link);
    }

    /// Keeps as `name` all that a finished install step added to `scratch`, which is emptied of it.
    pub fn keep(&self, name: &str, scratch: &ScratchDir, before: &PathsBefore) -> Result<Install> {
        let staging = ScratchDir::create(&self.store)?;
        let store = || {
            for path in DOWNLOADS.iter().map(Path::new) {
                if is_directory_inside(&scratch.home(), path) {
                    remove_tree(&scratch.home().join(path))?;
                }
            }
            let (places, files) = (before.additions(scratch)?, staging.tree().join(FILES));
            fs::create_dir(&files)?;
            stage(&scratch.root, &places, &files)?;
            let names = Vec::from_iter(places.iter().map(|it| it.as_os_str().as_bytes()));
            fs::write(staging.tree().join(PLACES), names.join(&0))?;
            // After a crash, a result with empty files would fail every later run.
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(File::open(staging.tree())?)?;
            self.remove_all_but(MAX_KEPT - 1);
            // If another push was first, its result serves.
            let _ = fs::rename(staging.tree(), self.store.join(name));
            self.find(name)
                .ok_or(io::Error::from(io::ErrorKind::NotFound))
        };
        store().map_err(Error::cannot("keep the installed packages"))
    }

    /// Removes the results that are not in use, apart from the `count` that were used last.
    pub fn remove_all_but(&self, count: usize) {
        let paths = entries_of(&self.store).map(|it| it.path());
        let (names, mut kept): (Vec<_>, Vec<_>) = paths.partition(|it| it.is_symlink());
        kept.retain(|dir| dir.join(PLACES).exists());
        kept.sort_by_cached_key(|dir| dir.metadata().and_then(|it| it.modified()).ok());
        for dir in kept.iter().rev().skip(count) {
            if let Ok(lock) = File::open(dir)
                && lock.try_lock().is_ok()
                && let Ok(bin) = ScratchDir::create(&self.store)
            {
                // What stays is tried again next time.
                let _ = fs::rename(dir, bin.tree());
            }
        }
        for name in names.iter().filter(|name| !name.exists()) {
            let _ = fs::remove_file(name);
        }
    }
}

impl Install {
    /// The paths that it adds to a tree.
    pub fn paths_in_tree(&self) -> impl Iterator<Item = &Path> {
        self.places.iter().flat_map(|it| it.strip_prefix("tree"))
    }

    /// Gives `scratch` its own copy of the result, at each place that its tree has room for.
    pub fn lend(&self, scratch: &ScratchDir) -> Result<Loan> {
        let lend = || {
            let spare = scratch.root.join("lent");
            let inventory = self.make_whole(&spare)?;
            for place in &self.places {
                let target = scratch.root.join(place);
                if has_real_parent(scratch, place) && target.symlink_metadata().is_err() {
                    fs::rename(spare.join(FILES).join(stored_name(place)), target)?;
                }
            }
            io::Result::Ok(Loan(inventory))
        };
        lend().map_err(Error::cannot("copy the installed packages"))
    }

    /// Takes the copy out of `scratch` again, for a later run. Every process of the run must have ended.
    pub fn take_back(&self, scratch: &ScratchDir, Loan(inventory): Loan) {
        let spare = scratch.root.join("lent");
        // What is lost here costs only time.
        for place in self.places.iter().filter(|it| has_real_parent(scratch, it)) {
            let stored = spare.join(FILES).join(stored_name(place));
            if stored.symlink_metadata().is_err() {
                let _ = fs::rename(scratch.root.join(place), stored);
            }
        }
        if inventory::save(&inventory, &spare.join(INVENTORY)).is_ok() {
            let _ = self.spares().any(|it| fs::rename(&spare, it).is_ok());
        }
    }

    fn spares(&self) -> impl Iterator<Item = PathBuf> {
        (0..MAX_SPARES).map(|number| self.dir.join(format!("spare-{number}")))
    }

    /// Makes `spare` a copy that holds just the kept files, from one that an earlier run used if
    /// there is any.
    fn make_whole(&self, spare: &Path) -> io::Result<Inventory> {
        let (kept, copy) = (self.dir.join(FILES), spare.join(FILES));
        let _ = self.spares().any(|it| fs::rename(it, spare).is_ok());
        let swept = inventory::load(&spare.join(INVENTORY))
            .and_then(|listed| inventory::sweep(listed, &copy));
        let mut inventory = match swept {
            Ok(inventory) => inventory,
            Err(_) => {
                remove_tree(spare)?;
                fs::create_dir(spare)?;
                Inventory::default()
            }
        };
        let mut written = Vec::new();
        for entry in WalkDir::new(&kept) {
            let entry = entry?;
            let relative = entry.path().strip_prefix(&kept).map_err(io::Error::other)?;
            if !inventory.contains_key(relative.as_os_str())
                && copy_entry(&entry, &copy.join(relative))?
            {
                written.push((relative.to_owned(), String::new()));
            }
        }
        inventory::add_stamps(&mut inventory, written, &copy)?;
        Ok(inventory)
    }
}

/// Whether the directory that holds `place` is in `scratch`, with no link on the way.
fn has_real_parent(scratch: &ScratchDir, place: &Path) -> bool {
    place
        .parent()
        .is_some_and(|parent| is_directory_inside(&scratch.root, parent))
}
