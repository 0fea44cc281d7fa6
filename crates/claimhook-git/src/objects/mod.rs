//! Finds an object's bytes in whichever directory has them, and lets git see those directories.

mod unmapped;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::hash::Kind as HashKind;
use gix::objs::{Exists, Find, FindHeader, Header, Kind as ObjectKind};
use gix::odb::Handle;
use gix::odb::store::init::{Options, Slots};
use tempfile::TempDir;

use self::unmapped::{CatFile, SMALL_WINDOWS};
use crate::command::{Git, RepoLayout};
use crate::error::{Error, MAX_METADATA_BYTES, Result};
use crate::id::Id;

/// The most bytes of pushed packs that gix maps. More could leave no address space for the rest.
const MAX_MAPPED_PUSH_BYTES: u64 = 48 << 20;

/// The most bytes of objects that are kept in memory, and the largest such object. Several rules read
/// each changed file, so there is room for the files of a large push.
const MAX_REMEMBERED_BYTES: usize = 8 << 20;
const MAX_REMEMBERED_OBJECT_BYTES: usize = 32 << 10;

/// All the objects that can be read: stored, pushed, or made for the moment.
pub(crate) struct ObjectStore {
    /// The repository that these objects belong to.
    pub(crate) layout: RepoLayout,
    /// The repository's own objects, with its alternates.
    stored: ObjectDir,
    /// The objects that the current push brought. gix does not find them by itself.
    quarantine: Vec<ObjectDir>,
    /// A temporary directory for new objects, so that looking at a push writes nothing to the
    /// repository. It is made on first use.
    scratch: OnceCell<(TempDir, ObjectDir)>,
    /// Whether the quarantine's packs are above [`MAX_MAPPED_PUSH_BYTES`].
    is_push_huge: bool,
    /// Reads the packs that gix does not. It is started on first use.
    cat_file: RefCell<Option<CatFile>>,
    /// The small objects that were read lately, since one push looks at the same few trees dozens of
    /// times. An id names its content, so none can go stale.
    remembered: RefCell<HashMap<Id, (ObjectKind, Vec<u8>)>>,
    remembered_bytes: Cell<usize>,
}

impl ObjectStore {
    /// Opens a repository's objects, and those of a push in `quarantine`. It starts no process.
    pub(crate) fn open(layout: RepoLayout, quarantine: Vec<PathBuf>) -> Result<Self> {
        Ok(Self {
            is_push_huge: quarantine.iter().map(|dir| pack_bytes(dir)).sum::<u64>()
                > MAX_MAPPED_PUSH_BYTES,
            cat_file: RefCell::new(None),
            remembered: RefCell::default(),
            remembered_bytes: Cell::new(0),
            stored: ObjectDir::open(layout.git_dir.join("objects"), layout.hash)?,
            quarantine: quarantine
                .into_iter()
                .map(|path| ObjectDir::open_quarantine(path, layout.hash))
                .collect::<Result<_>>()?,
            scratch: OnceCell::new(),
            layout,
        })
    }

    /// The kind of the objects' ids.
    pub(crate) fn hash(&self) -> HashKind {
        self.layout.hash
    }

    /// The repository's own `objects` directory.
    pub(crate) fn stored_dir(&self) -> &Path {
        &self.stored.path
    }

    /// Whether the repository itself has `id`.
    pub(crate) fn is_stored(&self, id: Id) -> bool {
        self.stored.handle.exists(&id)
    }

    /// Whether `id` is in the quarantine and not in the repository itself.
    pub(crate) fn is_only_pushed(&self, id: Id) -> bool {
        self.quarantine.iter().any(|dir| dir.handle.exists(&id))
            && !self.stored.handle.exists_without_refresh(&id)
    }

    /// The kind and size of an object, without its content.
    pub(crate) fn header(&self, id: Id) -> Result<Header> {
        if let Some((kind, content)) = self.remembered.borrow().get(&id) {
            return Ok(Header {
                kind: *kind,
                size: content.len() as u64,
            });
        }
        Ok(self.locate(id)?.1)
    }

    /// The content of an object of any size.
    pub(crate) fn read(&self, id: Id) -> Result<Vec<u8>> {
        if let Some(content) = self.recall(id, ObjectKind::Blob) {
            return Ok(content);
        }
        let (handle, header) = self.locate(id)?;
        Ok(self.remember(id, header.kind, self.read_with(handle, id)?))
    }

    /// The content of a commit, tag or tree. Fails if it is not of this `kind`, or is too large.
    pub(crate) fn read_metadata(&self, id: Id, kind: ObjectKind) -> Result<Vec<u8>> {
        if id.is_empty_tree() && kind == ObjectKind::Tree {
            return Ok(Vec::new());
        }
        if let Some(content) = self.recall(id, kind) {
            return Ok(content);
        }
        let (handle, header) = self.locate(id)?;
        if header.kind != kind {
            let cause = format!("it is a {}, not a {kind}", header.kind);
            return Err(Error::unreadable(id, cause));
        }
        check_metadata_size(id, header)?;
        Ok(self.remember(id, kind, self.read_with(handle, id)?))
    }

    /// Like [`Self::read_metadata`], for an object that is most likely stored. One that is takes half
    /// the look-ups, since the gate wrote or accepted it and its size need not be asked first.
    pub(crate) fn read_accepted(&self, id: Id, kind: ObjectKind) -> Result<Vec<u8>> {
        if let Some(content) = self.recall(id, kind) {
            return Ok(content);
        }
        match self.stored.handle.try_find(&id, &mut Vec::new()) {
            Ok(Some(found)) if found.kind == kind => Ok(found.data.to_vec()),
            _ => self.read_metadata(id, kind),
        }
    }

    /// `git ARGS` that sees every object in this store. The command must write nothing.
    pub(crate) fn git_reading<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        let scratch = self.existing_scratch().map(|dir| dir.path.as_path());
        let others = self.quarantine_paths().chain(scratch);
        self.layout
            .git(SMALL_WINDOWS)
            .args(args)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates_list(others))
    }

    /// `git ARGS` that sees every object in this store, and writes new ones to the scratch
    /// directory. They last only as long as the store, unless they are kept.
    pub(crate) fn git_scratch<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> Result<Git> {
        Ok(self.git_writing_to(&self.scratch()?.path).args(args))
    }

    /// `git` that sees every object in this store, and writes new ones to the directory `objects`.
    pub(crate) fn git_writing_to(&self, objects: &Path) -> Git {
        let scratch = self.existing_scratch().map(|dir| dir.path.as_path());
        let others = self.quarantine_paths().chain([self.stored_dir()]);
        let others = alternates_list(others.chain(scratch));
        self.layout
            .git(SMALL_WINDOWS)
            .env("GIT_OBJECT_DIRECTORY", objects)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", others)
    }

    /// Like [`Self::git_scratch`], with no index and the directory `work_tree` for a working tree.
    /// So git reads the same attributes on a server and in a clone.
    pub(crate) fn git_in<S: AsRef<OsStr>>(
        &self,
        work_tree: &Path,
        args: impl IntoIterator<Item = S>,
    ) -> Result<Git> {
        Ok(self
            .git_scratch(args)?
            .current_dir(work_tree)
            .env("GIT_DIR", &self.layout.git_dir)
            .env("GIT_WORK_TREE", work_tree)
            .env("GIT_INDEX_FILE", self.scratch()?.path.join("no-index")))
    }

    /// Writes an object to the scratch directory.
    pub(crate) fn write_scratch(&self, kind: ObjectKind, data: &[u8]) -> Result<Id> {
        let written = gix::objs::Write::write_buf(&self.scratch()?.handle, kind, data);
        written.map_err(|cause| Error::io("write a temporary object")(std::io::Error::other(cause)))
    }

    fn quarantine_paths(&self) -> impl Iterator<Item = &Path> {
        self.quarantine.iter().map(|dir| dir.path.as_path())
    }

    fn existing_scratch(&self) -> Option<&ObjectDir> {
        self.scratch.get().map(|(_, objects)| objects)
    }

    fn scratch(&self) -> Result<&ObjectDir> {
        if let Some(scratch) = self.existing_scratch() {
            return Ok(scratch);
        }
        let dir = temporary_dir()?;
        let objects = ObjectDir::open(dir.path().to_owned(), self.hash())?;
        let (_, scratch) = self.scratch.get_or_init(|| (dir, objects));
        Ok(scratch)
    }

    fn recall(&self, id: Id, kind: ObjectKind) -> Option<Vec<u8>> {
        let remembered = self.remembered.borrow();
        let (_, content) = remembered.get(&id).filter(|(found, _)| *found == kind)?;
        Some(content.clone())
    }

    /// Keeps a copy of `content` if it is small, and returns it. A full memory starts afresh.
    fn remember(&self, id: Id, kind: ObjectKind, content: Vec<u8>) -> Vec<u8> {
        let mut remembered = self.remembered.borrow_mut();
        if self.remembered_bytes.get() > MAX_REMEMBERED_BYTES {
            remembered.clear();
            self.remembered_bytes.set(0);
        }
        if content.len() <= MAX_REMEMBERED_OBJECT_BYTES {
            self.remembered_bytes
                .update(|bytes| bytes + content.len() + size_of::<Id>());
            remembered.insert(id, (kind, content.clone()));
        }
        content
    }

    /// The handle by which gix reads `id`, unless only git can, and the object's header.
    fn locate(&self, id: Id) -> Result<(Option<&Handle>, Header)> {
        // The quarantine comes first: it is small and never changes, so a miss there is cheap.
        let pushed = self.quarantine.iter().find(|dir| dir.handle.exists(&id));
        if let Some(dir) = pushed.filter(|_| self.is_push_huge) {
            return self.locate_unmapped(&dir.path, id);
        }
        let others = [&self.stored].into_iter().chain(self.existing_scratch());
        for ObjectDir { path: dir, handle } in pushed.into_iter().chain(others) {
            match handle
                .try_header(&id)
                .map_err(|cause| Error::from_gix(id, &cause))
            {
                Ok(Some(header)) => return Ok((Some(handle), header)),
                Ok(None) => {}
                Err(Error::TooLargeToMap(_)) => return self.locate_unmapped(dir, id),
                Err(error) => return Err(error),
            }
        }
        Err(Error::Missing(id))
    }

    fn locate_unmapped(&self, dir: &Path, id: Id) -> Result<(Option<&Handle>, Header)> {
        let header = match unmapped::loose_header(dir, id)? {
            Some(header) => header,
            None => self.with_cat_file(|git| git.header(id))?,
        };
        Ok((None, header))
    }

    /// Reads `id` through `handle`, or with git if there is none or the object cannot be mapped.
    fn read_with(&self, handle: Option<&Handle>, id: Id) -> Result<Vec<u8>> {
        match handle.map(|handle| read_from(handle, id)) {
            None | Some(Err(Error::TooLargeToMap(_))) => self.with_cat_file(|git| git.read(id)),
            Some(outcome) => outcome,
        }
    }

    fn with_cat_file<T>(&self, ask: impl FnOnce(&mut CatFile) -> Result<T>) -> Result<T> {
        let mut git = match self.cat_file.take() {
            Some(git) => git,
            None => CatFile::start(self.git_reading::<&str>([]))?,
        };
        // After a failure the process is in no known state, and is not used again.
        let answer = ask(&mut git)?;
        self.cat_file.replace(Some(git));
        Ok(answer)
    }
}

/// Fails if the commit, tag or tree `id` is too large to read.
pub(crate) fn check_metadata_size(id: Id, header: Header) -> Result<()> {
    if header.size <= MAX_METADATA_BYTES {
        return Ok(());
    }
    Err(Error::Oversized {
        id,
        kind: header.kind,
        bytes: header.size,
    })
}

/// A new directory that is removed when the value is dropped.
pub(crate) fn temporary_dir() -> Result<TempDir> {
    TempDir::with_prefix("claimhook-").map_err(Error::io("make a temporary directory"))
}

/// The size of the packs in `objects_dir`, with their indexes.
fn pack_bytes(objects_dir: &Path) -> u64 {
    let files = std::fs::read_dir(objects_dir.join("pack"))
        .into_iter()
        .flatten();
    files
        .filter_map(|file| Some(file.ok()?.metadata().ok()?.len()))
        .sum()
}

fn read_from(handle: &Handle, id: Id) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let found = handle
        .try_find(&id, &mut buffer)
        .map_err(|cause| Error::from_gix(id, &cause))?;
    Ok(found.ok_or(Error::Missing(id))?.data.to_vec())
}

/// A value for `GIT_ALTERNATE_OBJECT_DIRECTORIES`. Each path is quoted, since it may hold the colon
/// that separates them.
fn alternates_list<'a>(dirs: impl Iterator<Item = &'a Path>) -> OsString {
    let quoted = |dir: &Path| {
        let path = dir.as_os_str().as_bytes();
        let escaped = path.replace("\\", "\\\\").replace("\"", "\\\"");
        [b"\"", escaped.as_slice(), b"\""].concat()
    };
    OsString::from_vec(bstr::join(":", dirs.map(quoted)))
}

/// Room in gix's index for the packs that other pushes bring while this one is decided.
const SPARE_PACK_SLOTS: usize = 256;

/// A directory of loose objects and packs, as gix reads it.
struct ObjectDir {
    path: PathBuf,
    /// After a miss it lists the packs again, in case a repack has moved the object.
    handle: Handle,
}

impl ObjectDir {
    fn open(path: PathBuf, hash: HashKind) -> Result<Self> {
        // gix needs a slot for each pack, and a large park adds one. Left to count them itself, it
        // would stat every file.
        let pack_files = std::fs::read_dir(path.join("pack")).map_or(0, Iterator::count);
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
    fn open_quarantine(path: PathBuf, hash: HashKind) -> Result<Self> {
        let mut dir = Self::open(path, hash)?;
        dir.handle.refresh_never();
        Ok(dir)
    }
}
