//! [`Repo`], the way in to one repository's objects and refs. The work is done in other modules.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use claimhook_core::change::{Change, FileDiff, TreeEntry};

use crate::command::Git;
use crate::commits::{self, Commit, CommitDetails};
use crate::diff::{self, Diff};
use crate::error::{Error, Result};
use crate::export::TreeExport;
use crate::id::Id;
use crate::last_merge::Merge;
use crate::layout::RepoLayout;
use crate::merge::{self, MergeRules};
use crate::objects::ObjectStore;
use crate::refs::{self, AnnotatedTag, Ref, RefEdit};
use crate::{history, keep, new_objects, snapshot, tags, trees};

/// A git repository, with the objects of the push that it is receiving, if any.
///
/// The commits, trees and blobs that its methods make are temporary, so that looking at a push
/// writes nothing to the repository. They last as long as this value, unless [`Repo::keep`] stores
/// them.
pub struct Repo {
    store: ObjectStore,
}

/// Opening a repository.
impl Repo {
    /// Opens the repository that git finds from `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        let store = ObjectStore::open(RepoLayout::discover(dir)?, Vec::new())?;
        Ok(Self { store })
    }

    /// Opens the bare repository at the absolute path `git_dir`, with the objects that a push has
    /// brought to `quarantine`. `sample` is any id of that push, and tells the kind of hash.
    ///
    /// This starts no process, and is meant for a hook: the packs stay mapped until it exits.
    pub fn with_quarantine(
        git_dir: PathBuf,
        quarantine: Option<PathBuf>,
        sample: Id,
    ) -> Result<Self> {
        Self::with_pushed_objects(git_dir, Vec::from_iter(quarantine), sample)
    }

    /// Like [`Repo::with_quarantine`], for a host that may spread a push over several directories.
    pub fn with_pushed_objects(git_dir: PathBuf, dirs: Vec<PathBuf>, sample: Id) -> Result<Self> {
        let layout = RepoLayout {
            git_dir,
            work_tree: None,
            hash: sample.kind(),
        };
        let store = ObjectStore::open(layout, dirs)?;
        store.leak_packs();
        Ok(Self { store })
    }

    /// Opens the repository that is running this process as a hook, by the process's environment.
    #[deprecated(note = "reads the process's environment; use `Repo::with_quarantine`")]
    #[expect(
        clippy::disallowed_methods,
        reason = "kept for the first release's callers"
    )]
    pub fn receiving(sample: Id) -> Result<Self> {
        let absolute =
            |path: OsString| std::path::absolute(path).map_err(Error::io("find the repository"));
        let git_dir = absolute(std::env::var_os("GIT_DIR").unwrap_or_else(|| ".".into()))?;
        let quarantine = std::env::var_os("GIT_QUARANTINE_PATH")
            .map(absolute)
            .transpose()?;
        Self::with_quarantine(git_dir, quarantine, sample)
    }

    /// The git directory that all working trees share.
    pub fn git_dir(&self) -> &Path {
        &self.store.layout().git_dir
    }

    /// The top of the working tree, if the repository was found from inside one.
    pub fn work_tree(&self) -> Option<&Path> {
        self.store.layout().work_tree.as_deref()
    }

    /// Whether the repository lacks the older part of its history.
    pub fn is_shallow(&self) -> bool {
        self.git_dir().join("shallow").exists()
    }

    /// The id of all zeros, which stands for a ref that does not exist.
    pub fn null_id(&self) -> Id {
        self.store.hash().null()
    }

    /// The id of the tree with no entries.
    pub fn empty_tree(&self) -> Id {
        self.store.empty_tree()
    }

    /// The repository's objects.
    pub(crate) fn store(&self) -> &ObjectStore {
        &self.store
    }

    /// Where the repository's files are.
    pub(crate) fn layout(&self) -> &RepoLayout {
        self.store.layout()
    }

    /// `git ARGS` on the repository itself: what it writes stays, and it sees no quarantine.
    pub fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        self.store.layout().git(args)
    }

    /// `git ARGS` that also sees pushed and temporary objects. It must write no objects here.
    pub(crate) fn git_reading<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        self.store.git_reading(args)
    }
}

/// Reading objects.
impl Repo {
    /// Whether the repository itself has the object `id`. Pushed and temporary ones do not count.
    pub fn has(&self, id: Id) -> bool {
        self.store.is_stored(id)
    }

    /// Whether `id` came with this push and was not here before, so that no ref can reach it.
    pub fn is_only_pushed(&self, id: Id) -> bool {
        self.store.is_only_pushed(id)
    }

    /// Whether the object `id` is a commit.
    pub fn is_commit(&self, id: Id) -> Result<bool> {
        Ok(self.store.header(id)?.kind == gix::objs::Kind::Commit)
    }

    /// The commit that `id` is or that it tags, if there is one.
    pub fn peel(&self, id: Id) -> Result<Option<Id>> {
        commits::peel(&self.store, id)
    }

    /// The tree and parents of the commit `id`.
    pub fn commit(&self, id: Id) -> Result<Commit> {
        commits::read(&self.store, id)
    }

    /// The commit `id` with its time and message.
    ///
    /// It finds only commits that the repository itself has. A pushed one would need its size
    /// checked first, which would double the cost of a walk through history.
    pub fn commit_details(&self, id: Id) -> Result<CommitDetails> {
        commits::read_details(&self.store, id)
    }

    /// Like [`Repo::commit_details`], for a commit that may be a pushed or temporary one.
    pub fn pushed_commit_details(&self, id: Id) -> Result<CommitDetails> {
        commits::read_pushed_details(&self.store, id)
    }

    /// The former name of [`Repo::commit_details`].
    #[deprecated(note = "renamed to `commit_details`")]
    pub fn described(&self, id: Id) -> Result<CommitDetails> {
        self.commit_details(id)
    }

    /// What is at `path` in `tree`, unless that is nothing or a directory.
    pub fn entry(&self, tree: Id, path: &[u8]) -> Result<Option<TreeEntry>> {
        trees::entry(&self.store, tree, path)
    }

    /// The id of whatever is at `path` in `tree`.
    pub fn id_at(&self, tree: Id, path: &[u8]) -> Result<Option<Id>> {
        trees::id_at(&self.store, tree, path)
    }

    /// The names in the directory `path` of `tree`; none if that is no directory.
    pub fn names_in(&self, tree: Id, path: &[u8]) -> Result<Vec<Vec<u8>>> {
        trees::names_in(&self.store, tree, path)
    }

    /// Lists `tree`, for writing it to a directory. Fails if git would not check it out.
    pub fn export(&self, tree: Id) -> Result<TreeExport<'_>> {
        TreeExport::list(&self.store, tree)
    }

    /// The content of a file or symlink. There is no limit, so look at the entry's size first.
    pub fn blob(&self, entry: &TreeEntry) -> Result<Vec<u8>> {
        trees::blob(&self.store, entry)
    }

    /// The content of the file `path` in `commit`; empty if there is none.
    pub fn file_in(&self, commit: Id, path: &str) -> Result<Vec<u8>> {
        trees::file_entry(&self.store, commit, path)?
            .map_or(Ok(Vec::new()), |entry| self.blob(&entry))
    }
}

/// Ancestry.
impl Repo {
    /// The parents of each commit between `old` and `tip`, if this push brought all those commits
    /// and there are at most `limit`.
    ///
    /// That is the usual push, and the answer takes no process and no look at any other ref.
    pub fn pushed_on_top(
        &self,
        tip: Id,
        old: Id,
        limit: usize,
    ) -> Result<Option<HashMap<Id, Vec<Id>>>> {
        history::pushed_on_top(&self.store, tip, old, limit)
    }

    /// The commits that `tips` reach and `excluded` do not, whatever their dates.
    pub fn commits_between(&self, tips: &[Id], excluded: &[Id]) -> Result<Vec<Id>> {
        history::commits_between(&self.store, tips, excluded)
    }

    /// Whether `commit` is `ancestor` or descends from it.
    pub fn is_ancestor(&self, ancestor: Id, commit: Id) -> Result<bool> {
        history::is_ancestor(&self.store, ancestor, commit)
    }

    /// Whether a merge is among the commits that `new` reaches and `old` does not.
    pub fn has_merge(&self, old: Id, new: Id) -> Result<bool> {
        history::has_merge(&self.store, old, new)
    }

    /// The best common ancestor of two commits, if they have one.
    pub fn merge_base(&self, a: Id, b: Id) -> Result<Option<Id>> {
        history::merge_base(&self.store, a, b)
    }

    /// `commits` without those that another of them reaches, in the same order.
    pub fn independent(&self, commits: &[Id]) -> Result<Vec<Id>> {
        history::independent(&self.store, commits)
    }

    /// Whether one of the `depth` nearest commits from `tips` back has `blob` at `path`.
    pub fn once_held(&self, tips: &[Id], path: &[u8], blob: Id, depth: usize) -> Result<bool> {
        history::once_held(&self.store, tips, path, blob, depth)
    }
}

/// Comparing trees.
impl Repo {
    /// What changed from the tree `old` to the tree `new`, unless that is more than `cap` files.
    pub fn diff(&self, old: Id, new: Id, cap: usize) -> Result<Diff> {
        diff::between_trees(&self.store, old, new, cap)
    }

    /// Each file that differs between the trees `old` and `new`, in path order.
    pub fn changes(&self, old: Id, new: Id) -> Result<Vec<Change>> {
        match self.diff(old, new, usize::MAX)? {
            Diff::Changes(changes) => Ok(changes),
            Diff::TooLarge(figure) => {
                Err(Error::unreadable("a change", format!("it has {figure}")))
            }
        }
    }

    /// `change` with its content, as a rename of `from` if that is given. Content over `max_bytes`
    /// is not read.
    pub fn file_diff(
        &self,
        change: &Change,
        from: Option<&Change>,
        max_bytes: u64,
    ) -> Result<FileDiff> {
        diff::with_content(&self.store, change, from, max_bytes)
    }

    /// The change from `old` to `new` as a patch for people to read, without the file `except`.
    pub fn patch(&self, old: Id, new: Id, except: Option<&str>) -> Result<String> {
        diff::patch(&self.store, old, new, except)
    }
}

/// Making temporary objects, and keeping them.
impl Repo {
    /// Merges two trees that both start from the tree `base`, by `rules`.
    pub fn merge_trees(
        &self,
        base: Id,
        ours: Id,
        theirs: Id,
        rules: &MergeRules<'_>,
    ) -> Result<Merge> {
        // Two children of one made-up root have that as their merge base, on any version of git.
        let commit = |tree, parents: &[Id], side| self.make_commit(tree, parents, "", side);
        let base = commit(base, &[], "Base")?;
        let ours = commit(ours, &[base], "Ours")?;
        self.merge_all(&[ours, commit(theirs, &[base], "Theirs")?], rules)
    }

    /// The tree that [`Repo::merge_all`] gives for accepted `commits`, conflict markers included.
    ///
    /// A file merges by union if one of the commits, or the default branch, says so.
    pub fn merged_tree(&self, commits: &[Id], checklist: &str) -> Result<Id> {
        let mut sources = commits.to_vec();
        if commits.len() > 1 {
            sources.extend(Some(self.default_branch()?.id).filter(|id| !id.is_null()));
        }
        let rules = MergeRules::new(checklist, sources);
        Ok(self.merge_all(commits, &rules)?.tree)
    }

    /// Merges any number of commits by `rules`. Where claim files conflict, the later commit wins.
    pub fn merge_all(&self, commits: &[Id], rules: &MergeRules<'_>) -> Result<Merge> {
        merge::merge_many(&self.store, commits, rules)
    }

    /// Makes a copy of `tree` with `content` in the file at `path`.
    pub fn with_file(&self, tree: Id, path: &str, content: &[u8]) -> Result<Id> {
        new_objects::tree_with_file(&self.store, tree, path, content)
    }

    /// Makes a copy of `tree` in which each of `changes` is undone.
    pub fn without_changes(&self, tree: Id, changes: &[&Change]) -> Result<Id> {
        new_objects::tree_without_changes(&self.store, tree, changes)
    }

    /// Makes a commit dated now, with the name `author` as its committer too.
    pub fn make_commit(&self, tree: Id, parents: &[Id], author: &str, message: &str) -> Result<Id> {
        new_objects::commit(&self.store, tree, parents, author, message)
    }

    /// Makes a commit of the working tree's tracked files and of these `untracked` ones, and leaves
    /// the index alone.
    pub fn snapshot(&self, untracked: &[bstr::BString]) -> Result<Id> {
        snapshot::commit_working_tree(&self.store, untracked)
    }

    /// The files of the working tree that git neither tracks nor ignores.
    pub fn untracked_files(&self) -> Result<Vec<bstr::BString>> {
        let listing = ["ls-files", "--others", "--exclude-standard", "-z"];
        let listed = self.git(listing).bytes()?;
        let paths = listed
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty());
        // A repository inside the working tree is listed with a slash.
        Ok(paths
            .map(|path| path.strip_suffix(b"/").unwrap_or(path).into())
            .collect())
    }

    /// Stores all that `tip` reaches beyond `bases` in the repository, and calls `write_ref`, which
    /// must write a ref that reaches it.
    ///
    /// Until then a concurrent `git gc` spares them: loose ones for being new, and a pack for its
    /// `.keep` file.
    pub fn keep<T>(
        &self,
        tip: Id,
        bases: &[Id],
        write_ref: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        keep::keep_objects(&self.store, tip, bases, write_ref)
    }
}

/// Refs and tags.
impl Repo {
    /// Reads `HEAD` or a ref with its full name, and follows symbolic refs.
    pub fn read_ref(&self, name: &str) -> Result<Ref> {
        refs::read(self.store.layout(), name)
    }

    /// The branch that `HEAD` names. While that does not exist, as after `git init --bare` and a
    /// push of another name, it is `main` or `master` if one of those does.
    pub fn default_branch(&self) -> Result<Ref> {
        refs::default_branch(self.store.layout())
    }

    /// The refs at or below each of `prefixes`, without the symbolic ones.
    pub fn refs(&self, prefixes: &[&str]) -> Result<Vec<Ref>> {
        refs::list(self.store.layout(), prefixes)
    }

    /// The branches that have `commit` in their history. The repository itself must have it.
    pub fn branches_containing(&self, commit: Id) -> Result<Vec<Ref>> {
        self.refs_containing(commit, "refs/heads/")
    }

    /// The refs below `prefix` that have `commit` in their history.
    pub fn refs_containing(&self, commit: Id, prefix: &str) -> Result<Vec<Ref>> {
        self.refs(&[&format!("--contains={commit}"), prefix])
    }

    /// The annotated tag that `reference` points at. It fails if that is any other object.
    pub fn read_tag(&self, reference: &Ref) -> Result<AnnotatedTag> {
        tags::read(&self.store, reference)
    }

    /// The annotated tags at or below `prefix`, oldest first.
    pub fn annotated_tags(&self, prefix: &str) -> Result<Vec<AnnotatedTag>> {
        refs::list_annotated_tags(self.store.layout(), prefix)
    }

    /// The former name of [`Repo::annotated_tags`].
    #[deprecated(note = "renamed to `annotated_tags`")]
    pub fn tagged(&self, prefix: &str) -> Result<Vec<AnnotatedTag>> {
        self.annotated_tags(prefix)
    }

    /// Stores a tag object for the ref `name`, but not the ref. `subject` must be one line.
    pub fn write_tag(&self, name: &str, commit: Id, subject: &str, body: &str) -> Result<Id> {
        refs::write_tag(self.store.layout(), name, commit, subject, body)
    }

    /// Makes all of `edits` or none.
    pub fn edit_refs(&self, edits: &[RefEdit]) -> Result<()> {
        refs::edit(self.store.layout(), edits)
    }
}
