//! Rewrites the files of a copy that `.gitattributes` converts: line ends, `ident`, encodings and
//! Git LFS. No filter program is run. Other files keep their times, which build tools go by.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};
use claimhook_git::Repo;
use claimhook_git::copy::Index;
use claimhook_git::lfs::Store;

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
    let store = Store::of(repo)?;
    let (mut filled, mut bytes) = (Vec::new(), 0);
    for path in pointers {
        let file = dir.join(OsStr::from_bytes(path));
        let may_be_pointer =
            (file.symlink_metadata()).is_ok_and(|it| it.is_file() && it.len() <= MAX_POINTER_BYTES);
        let text = may_be_pointer.then(|| fs::read_to_string(&file).ok());
        let Some(content) = text.flatten().and_then(|text| store.find(&text)) else {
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
