//! Makes a commit with the names and dates of another.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use gix::objs::{CommitRef, Kind as ObjectKind};

use crate::error::{Error, Result};
use crate::id::Id;
use crate::repo::Repo;

/// What a copy has of its own.
#[derive(Debug)]
pub struct CopyContent<'a> {
    /// Its root tree.
    pub tree: Id,
    /// Its one parent.
    pub parent: Id,
    /// Its message.
    pub message: &'a str,
}

/// Makes a temporary commit of `content`, with the author and the committer of `original`.
///
/// Unless it is to be signed, with the user's key, the same arguments give the same commit.
pub fn copy_commit(repo: &Repo, original: Id, content: &CopyContent<'_>, sign: bool) -> Result<Id> {
    let store = repo.store();
    let data = store.read_metadata(original, ObjectKind::Commit)?;
    let unreadable = |cause| Error::unreadable(original, cause);
    let commit = CommitRef::from_bytes(&data, store.hash()).map_err(unreadable)?;
    let mut git = store
        .git_scratch(["-c", "i18n.commitEncoding=UTF-8", "commit-tree"])?
        .args([
            content.tree.to_string(),
            "-p".to_owned(),
            content.parent.to_string(),
        ])
        .args(sign.then_some("--gpg-sign"));
    for (role, signature) in [
        ("AUTHOR", commit.author()),
        ("COMMITTER", commit.committer()),
    ] {
        let signature = signature.map_err(unreadable)?;
        git = git
            .env(
                &format!("GIT_{role}_NAME"),
                OsStr::from_bytes(signature.name),
            )
            .env(
                &format!("GIT_{role}_EMAIL"),
                OsStr::from_bytes(signature.email),
            )
            .env(&format!("GIT_{role}_DATE"), format!("@{}", signature.time));
    }
    git.input(content.message.replace('\0', "")).id()
}
