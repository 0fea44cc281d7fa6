//! Looks into accepted history for reports, also in a partial clone that lacks some objects.

use claimhook_core::change::TreeEntry;
use gix::objs::Kind;

use crate::{Error, Id, Repo, Result};

/// The regular file at `path` in `tree`, or `None` if there is nothing or something else.
///
/// A partial clone downloads the file if it does not have it yet.
pub fn regular_file(repo: &Repo, tree: Id, path: &str) -> Result<Option<TreeEntry>> {
    let found = with_download(repo, || repo.entry(tree, path.as_bytes()));
    Ok(found?.filter(TreeEntry::is_file))
}

/// The id of the file that [`regular_file`] finds. The file itself is not opened.
pub fn file_id(repo: &Repo, tree: Id, path: &str) -> Result<Option<Id>> {
    with_download(repo, || repo.file_id(tree, path.as_bytes()))
}

/// The content of the stored file with the id `file`, in one look-up.
pub fn file_content(repo: &Repo, file: Id) -> Result<Vec<u8>> {
    with_download(repo, || repo.read_accepted(file, Kind::Blob))
}

/// The length of that content.
pub fn file_length(repo: &Repo, file: Id) -> Result<u64> {
    with_download(repo, || Ok(repo.header(file)?.size))
}

/// Tries `look` again after downloading the object that it missed.
fn with_download<T>(repo: &Repo, look: impl Fn() -> Result<T>) -> Result<T> {
    match look() {
        Err(Error::Missing(id)) => {
            // Git fetches a missing object when it is asked about it, and gix does not.
            repo.git(["cat-file", "-s", &id.to_string()]).run()?;
            look()
        }
        found => found,
    }
}
