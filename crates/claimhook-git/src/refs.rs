//! Reads and writes refs, and the annotated tags that they point at.

use bstr::ByteSlice;
use gix::refs::Target;

use crate::command::Git;
use crate::error::{Error, Result};
use crate::id::{Id, parse_id};
use crate::layout::RepoLayout;
use crate::new_objects::{DEFAULT_AUTHOR, signature};

/// How many symbolic refs are followed in a row, as in git.
const MAX_SYMBOLIC_DEPTH: usize = 5;

/// Git settings by which a write survives a power cut, and waits behind `git gc` and other pushes.
const DURABLE_WRITE_SETTINGS: [&str; 4] = [
    "core.fsync=loose-object,reference",
    "core.filesRefLockTimeout=3000",
    "core.packedRefsTimeout=10000",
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

/// Whether `name` starts with `refs/` and is a name that git allows.
pub fn is_valid_ref_name(name: &str) -> bool {
    name.starts_with("refs/") && gix::validate::reference::name(name.into()).is_ok()
}

/// A branch's name without `refs/heads/`. Any other ref keeps its full name.
pub fn branch_name(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").unwrap_or(reference)
}

/// Reads `HEAD` or a ref with its full name, and follows symbolic refs.
pub(crate) fn read(layout: &RepoLayout, name: &str) -> Result<Ref> {
    // gix spares each push two processes, but finds no ref in a reftable.
    if layout.git_dir.join("reftable").exists() {
        read_with_git(layout, name)
    } else {
        read_with_gix(layout, name)
    }
}

/// The first that exists of the branch that `HEAD` names, `main` and `master`, or else the first.
pub(crate) fn default_branch(layout: &RepoLayout) -> Result<Ref> {
    for name in ["HEAD", "refs/heads/main", "refs/heads/master"] {
        let found = read(layout, name)?;
        if !found.id.is_null() {
            return Ok(found);
        }
    }
    read(layout, "HEAD")
}

fn read_with_git(layout: &RepoLayout, name: &str) -> Result<Ref> {
    let name = layout
        .git(["symbolic-ref", "--quiet", name])
        .answer()?
        .unwrap_or_else(|| name.to_owned());
    let id = list(layout, &[&name])?
        .into_iter()
        .find(|found| found.name == name)
        .map_or(layout.hash.null(), |found| found.id);
    Ok(Ref { name, id })
}

fn read_with_gix(layout: &RepoLayout, name: &str) -> Result<Ref> {
    let store = gix::refs::file::Store::at(layout.git_dir.clone(), layout.hash);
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
                let id = layout.hash.null();
                return Ok(Ref { name, id });
            }
        }
    }
    Err(Error::unreadable(name, "its symbolic refs form a loop"))
}

/// The refs at or below each of `prefixes`, without the symbolic ones.
pub(crate) fn list(layout: &RepoLayout, prefixes: &[&str]) -> Result<Vec<Ref>> {
    list_matching(layout, prefixes)
}

/// The refs that `git for-each-ref` lists for `filters`, without the symbolic ones.
fn list_matching(layout: &RepoLayout, filters: &[&str]) -> Result<Vec<Ref>> {
    let format = "--format=%(objectname) %(refname) %(symref)";
    let listed = layout.git(["for-each-ref", format]).args(filters).text()?;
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

/// The annotated tags at or below `prefix`, oldest first.
pub(crate) fn list_annotated_tags(layout: &RepoLayout, prefix: &str) -> Result<Vec<AnnotatedTag>> {
    let format =
        "--format=%(refname) %(objectname) %(object) %(taggerdate:unix) %(contents:body)%00";
    let listed = layout
        .git(["for-each-ref", "--sort=taggerdate", format, prefix])
        .text()?;
    Ok(listed.split('\0').filter_map(parse_tag_record).collect())
}

/// Reads one record of that listing. `None` for a ref that points at no tag object.
fn parse_tag_record(record: &str) -> Option<AnnotatedTag> {
    let mut fields = record.trim_start().splitn(5, ' ');
    Some(AnnotatedTag {
        name: fields.next()?.to_owned(),
        id: parse_id(fields.next()?).ok()?,
        target: parse_id(fields.next()?).ok()?,
        time: fields.next()?.parse().ok()?,
        body: fields.next()?.to_owned(),
    })
}

/// Stores a tag object for the ref `name`.
pub(crate) fn write_tag(
    layout: &RepoLayout,
    name: &str,
    commit: Id,
    subject: &str,
    body: &str,
) -> Result<Id> {
    let name = name.trim_start_matches("refs/");
    let tagger = signature(DEFAULT_AUTHOR);
    let tag = format!(
        "object {commit}\ntype commit\ntag {name}\ntagger {tagger}\n\n{subject}\n\n{body}\n"
    );
    durable_git(layout, "mktag").input(tag).id()
}

/// Makes all of `edits` or none.
pub(crate) fn edit(layout: &RepoLayout, edits: &[RefEdit]) -> Result<()> {
    let updates: String = edits
        .iter()
        .map(|edit| {
            let old = edit.old.map(|old| old.to_string()).unwrap_or_default();
            format!("update {}\0{}\0{old}\0", edit.name, edit.new)
        })
        .collect();
    durable_git(layout, "update-ref")
        .args(["--no-deref", "-z", "--stdin"])
        // Without "start" and "commit", input that a kill cut short would be carried out in part.
        .input(format!("start\0{updates}commit\0"))
        .run()
}

/// `git SUBCOMMAND` with [`DURABLE_WRITE_SETTINGS`].
pub(crate) fn durable_git(layout: &RepoLayout, subcommand: &str) -> Git {
    let settings = DURABLE_WRITE_SETTINGS
        .into_iter()
        .flat_map(|setting| ["-c", setting]);
    layout.git(settings.chain([subcommand]))
}
