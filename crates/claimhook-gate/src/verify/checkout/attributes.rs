//! Rewrites the files of a copy that `.gitattributes` converts: line ends, `ident`, encodings and
//! Git LFS. No filter program is run. Other files keep their times, which build tools go by.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};
use claimhook_git::Repo;
use claimhook_git::config::Config;
use claimhook_git::copy::Index;

/// Git LFS takes no larger file for a pointer.
const MAX_POINTER_BYTES: u64 = 1024;

/// The most LFS content in one copy. Many small pointers can name one large file.
const MAX_LFS_BYTES: u64 = 16 << 30;

/// Converts the files of the checkout at `dir`, with the LFS content that `repo` has.
pub(super) fn convert_files(repo: &Repo, dir: &Path) -> Result {
    let index = Index(dir);
    let attributes = index.attributes()?;
    let (mut converted, mut pointers) = (Vec::new(), Vec::new());
    for [path, attribute, value] in &attributes {
        match (attribute.as_slice(), value.as_slice()) {
            (b"eol", b"crlf") | (b"ident", b"set") | (b"working-tree-encoding", _) => {
                converted.push(path.as_slice());
            }
            (b"filter", b"lfs") => pointers.push(path.as_slice()),
            _ => {}
        }
    }
    converted.dedup();
    index.convert(&converted)?;
    let filled = fill_pointers(repo, dir, pointers)?;
    // The copy has no LFS filter, by which git could tell that these files are unchanged.
    Ok(index.assume_unchanged(&filled)?)
}

/// Replaces each of `pointers` whose content `repo` has, and returns those.
fn fill_pointers<'a>(repo: &Repo, dir: &Path, pointers: Vec<&'a [u8]>) -> Result<Vec<&'a [u8]>> {
    if pointers.is_empty() {
        return Ok(pointers);
    }
    let store = Config::of(repo).get("lfs.storage")?;
    let store = repo.git_dir().join(store.as_deref().unwrap_or("lfs"));
    let (mut filled, mut bytes) = (Vec::new(), 0);
    for path in pointers {
        let file = dir.join(OsStr::from_bytes(path));
        let Some(content) = stored_content(&store, &file) else {
            continue;
        };
        let copy = || io::copy(&mut File::open(content)?, &mut File::create(&file)?);
        bytes += copy().map_err(Error::cannot(format!("write {:?}", path.as_bstr())))?;
        if bytes > MAX_LFS_BYTES {
            let cause = format!("it has over {} GiB in Git LFS", MAX_LFS_BYTES >> 30);
            return Err(Error::environment(cause));
        }
        filled.push(path);
    }
    Ok(filled)
}

/// The file in the LFS `store` that `pointer` names, if it is a pointer and the store has all of it.
fn stored_content(store: &Path, pointer: &Path) -> Option<PathBuf> {
    let metadata = fs::symlink_metadata(pointer).ok()?;
    if !metadata.is_file() || metadata.len() > MAX_POINTER_BYTES {
        return None;
    }
    let text = fs::read_to_string(pointer).ok()?;
    let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
    let (id, size) = (value("oid sha256:")?, value("size ")?.parse::<u64>().ok()?);
    if id.len() != 64 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let content = store.join(format!("objects/{}/{}/{id}", &id[..2], &id[2..4]));
    (fs::metadata(&content).ok()?.len() == size).then_some(content)
}
