//! Making a repository, asking how one is set up and what its `HEAD` is, and writing the files beside git's own.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use claimhook_core::error as operation;

use crate::command::Git;
use crate::error::{Error, Result};
use crate::id::{Id, parse_id};
use crate::refs::RefEdit;
use crate::repo::Repo;

/// The line that `git version` prints.
pub fn git_version(repo: &Repo) -> Result<String> {
    repo.git(["version"]).text()
}

/// Makes a bare repository at `dir`, with the same kind of object ids as `like`.
pub fn init_bare(dir: &Path, like: &Repo, default_branch: &str) -> Result<()> {
    let format = format!("--object-format={}", like.null_id().kind());
    std::fs::create_dir_all(dir).map_err(Error::io(format!("make {}", dir.display())))?;
    Git::new(dir, ["init", "--quiet", "--bare", &format])
        .args(["--initial-branch", default_branch])
        .run()
}

/// Makes a bare repository at `dir` that reads the objects of `source`, and has its tags and LFS content.
/// Its one branch is at `tip`.
pub fn init_borrowing(dir: &Path, source: &Repo, tip: Id) -> Result<Repo> {
    init_bare(dir, source, "main")?;
    let borrow = || {
        let objects = source.git_dir().join("objects");
        fs::write(
            dir.join("objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        if source.is_shallow() {
            fs::copy(source.git_dir().join("shallow"), dir.join("shallow"))?;
        }
        std::os::unix::fs::symlink(source.git_dir().join("lfs"), dir.join("lfs"))
    };
    borrow().map_err(Error::io(format!("set up {}", dir.display())))?;
    let (repo, tags) = (Repo::discover(dir)?, source.refs(&["refs/tags/"])?);
    let mut edits = Vec::from_iter(tags.iter().map(|tag| RefEdit::set(&tag.name, tag.id)));
    edits.push(RefEdit::set("refs/heads/main", tip));
    repo.edit_refs(&edits)?;
    Ok(repo)
}

/// Whether `repo` is bare. The `.git` directory of a clone is not.
pub fn is_bare(repo: &Repo) -> Result<bool> {
    Ok(repo.work_tree().is_none()
        && repo.git(["rev-parse", "--is-bare-repository"]).text()? == "true")
}

/// The directory whose hooks git runs for the bare repository `repo`.
pub fn hooks_dir(repo: &Repo) -> Result<PathBuf> {
    let dir = repo.git(["rev-parse", "--git-path", "hooks"]).text()?;
    Ok(repo.git_dir().join(dir))
}

/// The full name of the branch that is checked out, or `None` if `HEAD` is detached.
pub fn current_branch(repo: &Repo) -> Result<Option<String>> {
    repo.git(["symbolic-ref", "--quiet", "HEAD"]).answer()
}

/// Points `HEAD` at the branch `reference`, and touches no file.
pub fn set_head(repo: &Repo, reference: &str) -> Result<()> {
    repo.git(["symbolic-ref", "HEAD", reference]).run()
}

/// The commit that a user's `revision` names, if it names one.
pub fn resolve_commit(repo: &Repo, revision: &str) -> Result<Option<Id>> {
    let commit = format!("{revision}^{{commit}}");
    let verify = ["rev-parse", "--quiet", "--verify", "--end-of-options"];
    let found = repo.git(verify).args([commit]).answer()?;
    found.as_deref().map(parse_id).transpose()
}

/// Whether the index has the file at `path`, from the top of the working tree.
pub fn is_tracked(repo: &Repo, path: &str) -> Result<bool> {
    let listed = repo.git(["--literal-pathspecs", "ls-files", "--", path]);
    Ok(!listed.bytes()?.is_empty())
}

/// The content of the file at `path`, which a user has named. More than `limit` bytes are refused.
pub fn read_at_most(path: &Path, limit: u64) -> operation::Result<Vec<u8>> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let cause = match fs::File::open(path).and_then(|it| it.take(limit + 1).read_to_end(&mut bytes))
    {
        Ok(length) if length as u64 <= limit => return Ok(bytes),
        Ok(_) => format!("{name} is larger than {} MiB", limit >> 20),
        Err(cause) => format!("cannot read {name}: {cause}"),
    };
    Err(operation::Error::usage(cause))
}

/// Replaces the file at `path` in one step, so that a reader or a crash finds the old content or the
/// new. The file keeps its mode, and a new one gets the mode that the umask allows.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let mode = fs::metadata(path).ok().map(|old| old.mode());
    write_with_mode(path, content, mode)
}

/// Like [`write_atomically`], and the file has `mode` from its first moment if that is given.
pub fn write_with_mode(path: &Path, content: &[u8], mode: Option<u32>) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))?;
    if let Some(mode) = mode {
        fs::set_permissions(&file, Permissions::from_mode(mode))?;
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
