//! Finds an object's bytes in whichever directory has them, and lets git see those directories.

pub(crate) mod dir;
pub(crate) mod unmapped;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use bstr::ByteSlice;
use gix::objs::{Exists, Find, FindHeader, Header, Kind as ObjectKind};
use gix::odb::Handle;
use tempfile::TempDir;

use self::dir::ObjectDir;
use self::unmapped::{CatFile, SMALL_WINDOWS};
use crate::command::Git;
use crate::error::{Error, MAX_METADATA_BYTES, Result};
use crate::id::Id;
use crate::repo::Repo;

/// The most bytes of objects that are kept in memory, and the largest such object. Several rules read
/// each changed file, so there is room for the files of a large push.
const MAX_REMEMBERED_BYTES: usize = 8 << 20;
const MAX_REMEMBERED_OBJECT_BYTES: usize = 32 << 10;

impl Repo {
    /// Whether the repository itself has the object `id`. Pushed and temporary ones do not count.
    pub fn has(&self, id: Id) -> bool {
        self.stored.handle.exists(&id)
    }

    /// Whether `id` came with this push and was not here before, so that no ref can reach it.
    pub fn is_only_pushed(&self, id: Id) -> bool {
        self.quarantine.iter().any(|dir| dir.handle.exists(&id))
            && !self.stored.handle.exists_without_refresh(&id)
    }

    /// The kind and size of an object, without its content.
    pub(crate) fn header(&self, id: Id) -> Result<Header> {
        if let Some((kind, content)) = self.remembered.borrow().get(&id) {
            let size = content.len() as u64;
            return Ok(Header { kind: *kind, size });
        }
        Ok(self.locate(id)?.1)
    }

    /// The content of an object of any size.
    pub(crate) fn read_object(&self, id: Id) -> Result<Vec<u8>> {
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

    /// `git ARGS` that sees every object that can be read. The command must write nothing.
    pub(crate) fn git_reading<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        let scratch = self.existing_scratch().map(|dir| dir.path.as_path());
        let others = self.quarantine_paths().chain(scratch);
        self.git(SMALL_WINDOWS)
            .args(args)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates_list(others))
    }

    /// `git` that sees every object that can be read, and writes new ones to the scratch
    /// directory. They last only as long as this value, unless they are kept.
    pub(crate) fn git_scratch(&self) -> Result<Git> {
        Ok(self.git_writing_to(&self.scratch()?.path))
    }

    /// `git` that sees every object that can be read, and writes new ones to the directory `objects`.
    pub(crate) fn git_writing_to(&self, objects: &Path) -> Git {
        let scratch = self.existing_scratch().map(|dir| dir.path.as_path());
        let others = self.quarantine_paths().chain([&*self.stored.path]);
        let others = alternates_list(others.chain(scratch));
        self.git(SMALL_WINDOWS)
            .env("GIT_OBJECT_DIRECTORY", objects)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", others)
    }

    /// Like [`Self::git_scratch`], with no index and the directory `work_tree` for a working tree.
    /// So git reads the same attributes on a server and in a clone.
    pub(crate) fn git_in(&self, work_tree: &Path) -> Result<Git> {
        Ok(self
            .git_scratch()?
            .current_dir(work_tree)
            .env("GIT_DIR", self.git_dir())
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
        let objects = ObjectDir::open(dir.path().to_owned(), self.hash)?;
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
            let header = handle.try_header(&id);
            match header.map_err(|cause| Error::from_gix(id, &cause)) {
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
    let (kind, bytes) = (header.kind, header.size);
    Err(Error::Oversized { id, kind, bytes })
}

/// A new directory that is removed when the value is dropped.
pub(crate) fn temporary_dir() -> Result<TempDir> {
    TempDir::with_prefix("claimhook-").map_err(Error::io("make a temporary directory"))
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
