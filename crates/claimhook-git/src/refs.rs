//! Reads and writes refs, and what claimhook keeps below them: annotated tags, and journals of lines.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::ByteSlice;
use claimhook_core::text::fingerprint;
use gix::objs::{Kind, TagRef};
use gix::refs::Target;

use crate::command::Git;
use crate::error::{Error, Result};
use crate::history::commits::CommitDetails;
use crate::id::{Id, parse_id};
use crate::new_objects::{DEFAULT_AUTHOR, commit_text, signature};
use crate::repo::Repo;

/// The newest commit is replaced until it has this many lines, so that a reader opens few objects
/// and a writer copies few lines.
const LINES_PER_COMMIT: usize = 64;

/// How many symbolic refs are followed in a row, as in git.
const MAX_SYMBOLIC_DEPTH: usize = 5;

/// Git options by which a write survives a power cut.
const SYNC_TO_DISK: [&str; 2] = ["-c", "core.fsync=loose-object,reference"];

/// Git options by which a write waits behind `git gc` and other pushes.
const WAIT_FOR_LOCKS: [&str; 6] = [
    "-c",
    "core.filesRefLockTimeout=3000",
    "-c",
    "core.packedRefsTimeout=10000",
    "-c",
    "reftable.lockTimeout=10000",
];

/// A ref and the object that it points at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ref {
    /// The full name, after following symbolic refs.
    pub name: String,
    /// The object; null if the ref does not exist.
    pub id: Id,
}

/// A ref that points at a tag object, with that object's content.
#[derive(Debug, Clone)]
pub struct AnnotatedTag {
    /// The ref's full name.
    pub name: String,
    /// The tag object.
    pub id: Id,
    /// The object that is tagged.
    pub target: Id,
    /// When the tag was made, in seconds since 1970.
    pub time: i64,
    /// The tag's message after its subject.
    pub body: String,
}

/// A change to one ref. A null id stands for a ref that does not exist.
#[derive(Debug, Clone)]
pub struct RefEdit {
    /// The ref's full name.
    pub name: String,
    /// The value that the ref must have now, if that matters.
    pub old: Option<Id>,
    /// The value that it gets.
    pub new: Id,
}

impl RefEdit {
    /// The edit that gives the ref `name` the value `new`, whatever it has now.
    pub fn set(name: &str, new: Id) -> Self {
        Self {
            name: name.to_owned(),
            old: None,
            new,
        }
    }
}

/// Whether `name` starts with `refs/` and is a name that git allows.
pub fn is_valid_ref_name(name: &str) -> bool {
    name.starts_with("refs/") && gix::validate::reference::name(name.into()).is_ok()
}

/// A branch's name without `refs/heads/`. Any other ref keeps its full name.
pub fn branch_name(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").unwrap_or(reference)
}

impl Repo {
    /// Reads `HEAD` or a ref with its full name, and follows symbolic refs.
    pub fn read_ref(&self, name: &str) -> Result<Ref> {
        // gix spares each push two processes, but finds no ref in a reftable.
        if self.git_dir().join("reftable").exists() {
            self.read_ref_with_git(name)
        } else {
            self.read_ref_with_gix(name)
        }
    }

    /// The branch that `HEAD` names. While that does not exist, as after `git init --bare` and a
    /// push of another name, it is `main` or `master` if one of those does.
    pub fn default_branch(&self) -> Result<Ref> {
        for name in ["HEAD", "refs/heads/main", "refs/heads/master"] {
            let found = self.read_ref(name)?;
            if !found.id.is_null() {
                return Ok(found);
            }
        }
        self.read_ref("HEAD")
    }

    fn read_ref_with_git(&self, name: &str) -> Result<Ref> {
        let name = self
            .git(["symbolic-ref", "--quiet", name])
            .answer()?
            .unwrap_or_else(|| name.to_owned());
        let found = self.refs(&[&name])?.into_iter().find(|it| it.name == name);
        let id = found.map_or(self.null_id(), |found| found.id);
        Ok(Ref { name, id })
    }

    fn read_ref_with_gix(&self, name: &str) -> Result<Ref> {
        let store = gix::refs::file::Store::at(self.git_dir().into(), self.hash);
        let mut name = name.to_owned();
        for _ in 0..MAX_SYMBOLIC_DEPTH {
            let target = store
                .try_find(name.as_str())
                .map_err(|cause| Error::from_gix(&name, &cause))?
                .filter(|found| found.name.as_bstr() == name)
                .map(|found| found.target);
            match target {
                Some(Target::Symbolic(next)) => name = next.as_bstr().to_str_lossy().into_owned(),
                Some(Target::Object(id)) => return Ok(Ref { name, id }),
                None => {
                    let id = self.null_id();
                    return Ok(Ref { name, id });
                }
            }
        }
        Err(Error::unreadable(name, "its symbolic refs form a loop"))
    }

    /// The refs at or below each of `prefixes`, without the symbolic ones.
    pub fn refs(&self, prefixes: &[&str]) -> Result<Vec<Ref>> {
        let format = "--format=%(objectname) %(refname) %(symref)";
        let listed = self.git(["for-each-ref", format]).args(prefixes).text()?;
        listed
            .lines()
            // The last field is empty unless the ref is symbolic.
            .filter_map(|line| line.strip_suffix(' ')?.split_once(' '))
            .map(|(id, name)| {
                Ok(Ref {
                    name: name.to_owned(),
                    id: parse_id(id)?,
                })
            })
            .collect()
    }

    /// Stores a tag object for the ref `name`, but not the ref. `subject` must be one line.
    pub fn write_tag(&self, name: &str, commit: Id, subject: &str, body: &str) -> Result<Id> {
        let name = name.trim_start_matches("refs/");
        let tagger = signature(DEFAULT_AUTHOR);
        let tag = format!(
            "object {commit}\ntype commit\ntag {name}\ntagger {tagger}\n\n{subject}\n\n{body}\n"
        );
        // A running gc can remove an empty directory just as git makes it for this object.
        let write = || self.git(SYNC_TO_DISK).args(["mktag"]).input(&*tag).id();
        write().or_else(|_| write())
    }

    /// Makes all of `edits` or none.
    pub fn edit_refs(&self, edits: &[RefEdit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        update_refs(self.git(SYNC_TO_DISK), edits)
    }

    /// The refs below `prefix` that have `commit` in their history.
    pub fn refs_containing(&self, commit: Id, prefix: &str) -> Result<Vec<Ref>> {
        self.refs(&[&format!("--contains={commit}"), prefix])
    }

    /// The annotated tag that `reference` points at. It fails if that is any other object.
    pub fn read_tag(&self, reference: &Ref) -> Result<AnnotatedTag> {
        let data = self.read_accepted(reference.id, Kind::Tag)?;
        let tag = TagRef::from_bytes(&data, self.hash)
            .map_err(|cause| Error::unreadable(reference.id, cause))?;
        let tagger = tag.tagger().ok().flatten();
        let (_subject, body) = tag.message.split_once_str("\n\n").unwrap_or_default();
        Ok(AnnotatedTag {
            name: reference.name.clone(),
            id: reference.id,
            target: parse_id(&tag.target.to_str_lossy())?,
            time: tagger.map_or(0, |tagger| tagger.seconds()),
            body: body.to_str_lossy().into_owned(),
        })
    }
}

/// Makes all of `edits` or none, with `git`, which has only options so far.
fn update_refs(git: Git, edits: &[RefEdit]) -> Result<()> {
    let mut updates = String::new();
    for RefEdit { name, old, new } in edits {
        let old = old.map(|old| old.to_string()).unwrap_or_default();
        updates += &format!("update {name}\0{new}\0{old}\0");
    }
    git.args(WAIT_FOR_LOCKS)
        .args(["update-ref", "--no-deref", "-z", "--stdin"])
        // Without "start" and "commit", input that a kill cut short would be carried out in part.
        .input(format!("start\0{updates}commit\0"))
        .run()
}

/// A text that changes whenever a ref below `prefix` does, and now and then when none does.
///
/// Where refs are files it reads no ref and starts no process: git writes a ref by renaming a file
/// into its directory, or by replacing `packed-refs`.
pub fn ref_state(repo: &Repo, prefix: &str) -> Result<String> {
    let git_dir = repo.git_dir();
    if git_dir.join("reftable").exists() {
        let refs = repo.refs(&[prefix])?;
        let lines = refs.iter().map(|it| format!("{} {}", it.id, it.name));
        return Ok(fingerprint(lines));
    }
    let packed = fs::metadata(git_dir.join("packed-refs"));
    let mut parts = vec![packed.as_ref().map(file_state).unwrap_or_default()];
    add_directory_states(&git_dir.join(prefix), &mut parts);
    Ok(fingerprint(parts))
}

fn add_directory_states(dir: &Path, parts: &mut Vec<String>) {
    let Ok(metadata) = fs::metadata(dir) else {
        return;
    };
    parts.push(file_state(&metadata));
    // Each branch with an entry has a directory. One with two links has no others in it, and its
    // change time says the rest.
    if metadata.nlink() == 2 && metadata.ctime_nsec() != 0 {
        return;
    }
    let mut count = 0;
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        count += 1;
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            add_directory_states(&entry.path(), parts);
        }
    }
    // The count helps where the file system's clock is coarse.
    parts.push(count.to_string());
}

/// The identity, size and change time of a file.
fn file_state(file: &fs::Metadata) -> String {
    let (seconds, nanoseconds) = (file.ctime(), file.ctime_nsec());
    format!("{} {} {seconds} {nanoseconds}", file.ino(), file.len())
}

/// A list of text lines that only grows, kept below a ref so that a clone can fetch it.
///
/// The lines are the messages of a chain of commits with no files. A clone gets those whole even if
/// it is shallow or partial, and later fetches bring only what is new.
pub struct Journal<'a> {
    repo: &'a Repo,
    reference: &'a str,
}

impl<'a> Journal<'a> {
    /// The journal at the ref with the full name `reference`, which need not exist yet.
    pub fn new(repo: &'a Repo, reference: &'a str) -> Self {
        Self { repo, reference }
    }

    /// All the lines, oldest first.
    pub fn lines(&self) -> Result<Vec<String>> {
        let mut commits = Vec::new();
        let mut next = self.newest_commit()?;
        while let Some(commit) = next {
            let parent = commit.parents.first();
            next = parent.map(|&id| self.repo.commit_details(id)).transpose()?;
            commits.push(commit);
        }
        let lines = commits.iter().rev().flat_map(lines_of);
        Ok(lines.map(str::to_owned).collect())
    }

    /// Adds `lines` in one step, and returns the ref's new value. It fails if another writer comes
    /// first. Like a push, it syncs files only where the repository's settings ask for that.
    pub fn append(&self, lines: &[String]) -> Result<Id> {
        let newest = self.newest_commit()?;
        let (parent, mut all_lines) = match &newest {
            Some(commit) if lines_of(commit).count() >= LINES_PER_COMMIT => {
                (Some(commit.id), Vec::new())
            }
            Some(commit) => (commit.parents.first().copied(), lines_of(commit).collect()),
            None => (None, Vec::new()),
        };
        all_lines.extend(lines.iter().map(String::as_str));

        let store = |kind: &str, content: String| {
            let write = self.repo.git(["hash-object", "-w", "--stdin", "-t", kind]);
            write.input(content).id()
        };
        let tree = match &newest {
            Some(commit) => commit.tree,
            None => store("tree", String::new())?,
        };
        let message = format!("Record {}\n\n{}", self.reference, all_lines.join("\n"));
        let commit = commit_text(tree, parent.as_slice(), DEFAULT_AUTHOR, &message);
        // A running gc can remove the object's directory just as it is made.
        let new = store("commit", commit.clone()).or_else(|_| store("commit", commit))?;
        let edit = RefEdit {
            name: self.reference.to_owned(),
            old: Some(newest.map_or(self.repo.null_id(), |commit| commit.id)),
            new,
        };
        update_refs(self.repo.git::<&str>([]), &[edit])?;
        Ok(new)
    }

    fn newest_commit(&self) -> Result<Option<CommitDetails>> {
        let id = self.repo.read_ref(self.reference)?.id;
        (!id.is_null())
            .then(|| self.repo.commit_details(id))
            .transpose()
    }
}

/// The lines of the message of `commit`, less its subject.
fn lines_of(commit: &CommitDetails) -> impl Iterator<Item = &str> {
    commit.message.lines().skip(2)
}
