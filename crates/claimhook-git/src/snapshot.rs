//! Turns the working tree into a commit, for looking at work that is not committed yet.

use std::fs::{self, File};
use std::path::Path;

use crate::error::{Error, Result};
use crate::id::{Id, parse_id};
use crate::layout::RepoLayout;
use crate::new_objects::{self, DEFAULT_AUTHOR};
use crate::objects::ObjectStore;

/// Makes a commit of the tracked files and the `untracked` ones, from a copy of the index.
pub(crate) fn commit_working_tree(store: &ObjectStore, untracked: &[bstr::BString]) -> Result<Id> {
    let dir = tempfile::tempdir().map_err(Error::io("make a temporary directory"))?;
    let index = dir.path().join("index");
    copy_index(store.layout(), &index)?;
    store
        .git_scratch(["add", "--update"])?
        .env("GIT_INDEX_FILE", &index)
        .run()?;
    store
        .git_scratch([
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
        ])?
        .env("GIT_INDEX_FILE", &index)
        .input(bstr::join("\0", untracked))
        .run()?;
    let tree = store
        .git_scratch(["write-tree"])?
        .env("GIT_INDEX_FILE", &index)
        .id()?;
    let mut parents = Vec::new();
    for head in ["HEAD", "MERGE_HEAD"] {
        let found = store
            .layout()
            .git(["rev-parse", "--quiet", "--verify", head])
            .answer()?;
        parents.extend(found.as_deref().map(parse_id).transpose()?);
    }
    new_objects::commit(store, tree, &parents, DEFAULT_AUTHOR, "The working tree")
}

/// Copies the index, if there is one, with its modification time. Git goes by that time to find
/// the files that changed in the same instant as the index was written.
fn copy_index(layout: &RepoLayout, copy: &Path) -> Result<()> {
    let index = layout
        .git(["rev-parse", "--path-format=absolute", "--git-path", "index"])
        .text()?;
    let Ok(modified) = fs::metadata(&index).and_then(|metadata| metadata.modified()) else {
        return Ok(());
    };
    fs::copy(&index, copy)
        .and_then(|_| File::open(copy)?.set_modified(modified))
        .map_err(Error::io("copy the index"))
}
