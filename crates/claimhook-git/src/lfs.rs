//! Git LFS: which content commits name, and moving that between repositories and to a host.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::command::{Git, failure};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::history::revision_lines;
use crate::id::Id;
use crate::repo::Repo;

/// Has `git rev-list` list only the files that are small enough to be pointers.
const SMALL_FILES: [&str; 5] = [
    "--objects",
    "--no-object-names",
    "--filter=object:type=blob",
    "--filter=blob:limit=1024",
    "--filter-provided-objects",
];

/// The hash by which a pointer names its content.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ContentId(String);

/// Whether git runs the LFS filter in `repo`, as it does after `git lfs install`.
pub fn is_set_up(repo: &Repo) -> Result<bool> {
    let filter = Config::of(repo).get("filter.lfs.clean")?;
    Ok(filter.is_some_and(|command| !command.is_empty()))
}

/// The content that the files of `commit` name.
pub fn content_of(repo: &Repo, commit: Id) -> Result<Vec<ContentId>> {
    // This spares every other project the reading of all its small files.
    let search = ["grep", "--quiet", "--no-recurse-submodules", "filter=lfs"];
    let search = repo.git(search).args([commit.to_string()]);
    let found = search.args(["--", "*.gitattributes"]).answer()?;
    if found.is_none() {
        return Ok(Vec::new());
    }
    named_content(repo, &["--no-walk"], revision_lines(&[commit], &[]))
}

/// The content that any commit from `base`, which may be null, to `tip` adds.
pub fn content_between(repo: &Repo, tip: Id, base: Id) -> Result<Vec<ContentId>> {
    let base = Some(base).filter(|id| !id.is_null());
    named_content(repo, &[], revision_lines(&[tip], base.as_slice()))
}

fn named_content(repo: &Repo, options: &[&str], revisions: String) -> Result<Vec<ContentId>> {
    let list = repo.git(["rev-list", "--stdin"]).args(SMALL_FILES);
    let list = list.args(options).input(revisions);
    // A line of this text comes before each file.
    let separator = "claimhook: next file";
    let files = list.pipe(repo.git(["cat-file", &format!("--batch={separator}")]))?;
    let pointers = files.split(separator).filter_map(parse_pointer);
    Ok(pointers.map(|(id, _size)| id).collect())
}

/// The content that the `text` of a file names and its size, if that file is a pointer.
fn parse_pointer(text: &str) -> Option<(ContentId, u64)> {
    let rest = text.trim_start().strip_prefix("version ")?;
    let value = |key| rest.lines().find_map(|line| line.strip_prefix(key));
    let (id, size) = (value("oid sha256:")?, value("size ")?.parse().ok()?);
    let is_hash = id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| (ContentId(id.to_owned()), size))
}

/// The directory in which one repository keeps its LFS content.
pub struct Store {
    dir: PathBuf,
}

impl Store {
    /// The store of `repo`.
    pub fn of(repo: &Repo) -> Result<Self> {
        let dir = Config::of(repo).get("lfs.storage")?;
        let dir = repo.git_dir().join(dir.as_deref().unwrap_or("lfs"));
        Ok(Self { dir })
    }

    /// Whether it has this content.
    pub fn has(&self, id: &ContentId) -> bool {
        self.path(id).is_file()
    }

    /// The file with the content that the text of a `pointer` names, if the store has all of it.
    pub fn find(&self, pointer: &str) -> Option<PathBuf> {
        let (id, size) = parse_pointer(pointer)?;
        Some(self.path(&id)).filter(|path| path.metadata().is_ok_and(|it| it.len() == size))
    }

    /// Takes from `source` whatever of `wanted` this store lacks and that one has.
    pub fn take_from(&self, source: &Self, wanted: &[ContentId]) -> Result<()> {
        for id in wanted.iter().filter(|id| !self.has(id) && source.has(id)) {
            let path = self.path(id);
            link_or_copy(&source.path(id), &path)
                .map_err(Error::io(format!("write {}", path.display())))?;
        }
        Ok(())
    }

    fn path(&self, ContentId(id): &ContentId) -> PathBuf {
        (self.dir).join(format!("objects/{}/{}/{id}", &id[..2], &id[2..4]))
    }
}

/// Gives `destination` the content of `source` in one step.
fn link_or_copy(source: &Path, destination: &Path) -> io::Result<()> {
    let dir = destination.with_file_name("");
    fs::create_dir_all(&dir)?;
    if fs::hard_link(source, destination).is_err() {
        let draft = tempfile::NamedTempFile::new_in(dir)?;
        fs::copy(source, &draft)?;
        draft.persist(destination)?;
    }
    Ok(())
}

/// Downloads from the remote `host` the content of `commit` that `repo` lacks and does not exclude.
pub fn download(repo: &Repo, host: &str, commit: Id) -> Result<()> {
    let fetch = repo.git(["-c", "lfs.fetchRecentAlways=false", "lfs", "fetch"]);
    run(fetch.args([host, &commit.to_string()]))
}

/// Uploads the content that the remote `host` needs for a push of `commit` to its `branch`.
pub fn upload(repo: &Repo, host: &str, branch: &str, commit: Id) -> Result<()> {
    let update = format!("{commit} {commit} refs/heads/{branch} {}\n", repo.null_id());
    let push = repo.git(["-c", "lfs.allowIncompletePush=false", "lfs", "pre-push"]);
    run(push.args([host, host]).input(update))
}

/// Runs a command of Git LFS, which names missing content on standard output.
fn run(git: Git) -> Result<()> {
    let mut output = git.attempt()?;
    if output.status.success() {
        return Ok(());
    }
    output.stderr = [output.stdout.trim(), &output.stderr].join(&b'\n');
    Err(failure("lfs".to_owned(), &output))
}
