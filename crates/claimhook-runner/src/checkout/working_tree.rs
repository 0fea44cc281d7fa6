//! The files of a checkout: laying them out for an attempt, and staging what an agent made of them.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use claimhook_core::checklist::{Checklist, Item, ItemState};
use claimhook_core::claim::{self, is_claim_path};
use claimhook_core::error::{Error, Result};
use claimhook_core::objection::Objection;
use claimhook_core::operation::Reporter;
use claimhook_git::{Diff, Id, Merge, Ref, RefEdit, Repo, parse_id};
use claimhook_sandbox::entries_of;
use jiff::Timestamp;

use super::layout::remove;
use super::{Checkout, LEFTOVER_REFS};
use crate::gate::GATE_TAGS;
use crate::night::run_dir::make_dir;
use crate::night::state::SavedWork;

/// How many paths one command line holds, well below any system's limit on its length.
const PATHS_PER_COMMAND: usize = 100;

/// The refs that are the runner's and the gate's own.
const OWN_REFS: [&str; 2] = ["refs/claimhook/", "refs/needs-review/"];

/// The bits of a mode that say who may read, write and run.
const PERMISSION_BITS: u32 = 0o777;

/// All that an agent did in one attempt, committed or not.
pub(crate) struct StagedFiles {
    /// The accepted commit that it builds on. An agent that pulled has moved this.
    pub base: Id,
    pub tree: Id,
    /// The messages of the agent's own commits, oldest first. It is blank if there are none.
    pub messages: String,
}

/// What an agent finds in the checkout when its attempt starts.
pub(crate) struct StartingPoint {
    /// The tree of the files.
    pub tree: Id,
    /// The tree of the claims' directory in that.
    pub claims: Option<Id>,
    /// The commit of the earlier work that the files include.
    pub earlier_work: Option<Id>,
    /// The commit of earlier work that they lack, since the branch does not have its base.
    pub unmerged_work: Option<Id>,
    /// Whether the earlier work was written on top of other work that did not land as it was.
    pub has_lost_base: bool,
    /// The paths at which the earlier work conflicts with the branch. They are as the branch has them.
    pub conflicts: Vec<BString>,
}

impl Checkout<'_> {
    /// Checks out `tip`, with the files of any earlier `work` and of `objections` as uncommitted changes.
    pub(crate) fn restore_work(
        &self,
        work: Option<&SavedWork>,
        objections: &[Objection],
        tip: Id,
    ) -> Result<StartingPoint> {
        let repo = self.repo();
        let tips_tree = repo.tree_of(tip)?;
        let (mut tree, mut earlier_work, mut conflicts) = (tips_tree, None, Vec::new());
        if let Some(work) = work
            && let Some(merge) = self.merge_work(work, tip)?
        {
            tree = without_conflicts(repo, &merge, tip)?;
            (earlier_work, conflicts) = (Some(work.commit), merge.conflicts);
        }
        tree = self.with_objections(tree, tip, objections, false)?;
        if tree == tips_tree {
            self.switch_to(tip)?;
        } else {
            self.switch_to(self.store_tree(tree, tip)?)?;
            self.git(&["reset", "--quiet", &tip.to_string(), "--"])?;
        }
        // To the agent's own commands, such as `claimhook claim`, unlanded work below its own is accepted.
        self.set_ref(&self.upstream.tracking_ref(), tip)?;
        Ok(StartingPoint {
            has_lost_base: work
                .is_some_and(|it| matches!(repo.is_ancestor(it.base, tip), Ok(false))),
            claims: repo.id_at(tree, claim::DIRECTORY.as_bytes())?,
            unmerged_work: work.map(|it| it.commit).filter(|_| earlier_work.is_none()),
            tree,
            earlier_work,
            conflicts,
        })
    }

    /// Makes `paths` as they are in `commit`, in the working tree and the index.
    pub(crate) fn restore_paths(&self, paths: &[BString], commit: Id) -> Result {
        for paths in paths.chunks(PATHS_PER_COMMAND) {
            let restore = (self.repo())
                .git(["--literal-pathspecs", "restore", "-SW"])
                .args(["--source", &commit.to_string(), "--"])
                .args(paths.iter().map(|path| OsStr::from_bytes(path)));
            self.run_dir.run_git(restore)?;
        }
        Ok(())
    }

    /// Leaves exactly the files of `commit`, and those that git ignores, such as build caches.
    fn switch_to(&self, commit: Id) -> Result {
        self.layout.repair()?;
        self.layout.restore_excludes()?;
        self.move_refs_aside()?;
        self.restore_tags(self.repo())?;
        // A forced checkout would keep the files' modes, and marks such as `assume-unchanged`.
        let tracked = self.tracked_files()?;
        reset_modes(self.dir(), tracked.iter().map(|(path, _)| path.as_str()))?;
        if tracked.iter().any(|&(_, is_unwatched)| is_unwatched) {
            remove(&self.layout.git_dir.join("index"))?;
            self.git(&["read-tree", "HEAD"])?;
        }
        let (branch, commit) = (&self.upstream.branch, &commit.to_string());
        self.git(&["checkout", "--quiet", "--force", "-B", branch, commit, "--"])?;
        self.git(&["clean", "--quiet", "-ffd"])?;
        if self.dir().join(".gitmodules").exists()
            && let Err(error) = self.update_submodules()
        {
            self.log.warning(&error.to_string());
        }
        Ok(())
    }

    fn update_submodules(&self) -> Result {
        let run = |words: &[&str]| self.git(&[&["submodule", "--quiet"], words].concat());
        // A submodule that is cloned already would keep a URL that has changed since.
        run(&["init"])?;
        run(&["sync", "--recursive"])?;
        run(&["update", "--init", "--recursive", "--force"]).map(drop)
    }

    /// The gate's tags as last fetched, by the full names that they have there.
    fn gates_tags(&self) -> Result<HashMap<String, Id>> {
        let rename = |tag: Ref| (tag.name.replacen(GATE_TAGS, "refs/tags/", 1), tag.id);
        let tags = self.repo().refs(&[GATE_TAGS])?;
        Ok(tags.into_iter().map(rename).collect())
    }

    /// Gives `repo` those of the gate's tags that it lacks.
    pub(super) fn restore_tags(&self, repo: &Repo) -> Result {
        let mut tags = self.gates_tags()?;
        for present in repo.refs(&["refs/tags/"])? {
            tags.remove(&present.name);
        }
        let edits = Vec::from_iter(tags.iter().map(|(name, &id)| RefEdit::set(name, id)));
        Ok(repo.edit_refs(&edits)?)
    }

    /// Repairs the checkout after an attempt that began at the commit `started_on`, and stages all its
    /// files, with the claim even where that is ignored.
    ///
    /// Returns `None` if the files or that commit are gone. It fails if the repository is broken.
    pub(crate) fn stage_agents_files(&mut self, started_on: Id) -> Result<Option<StagedFiles>> {
        self.layout.regain_access();
        let was_sparse = self.layout.is_sparse();
        self.layout.repair()?;
        self.reopen()?;
        self.check_objects()?;
        self.drop_forged_index()?;
        if (self.layout.is_empty() && !was_sparse) || !self.repo().has(started_on) {
            return Ok(None);
        }
        let (base, messages) = self.agents_commits(started_on)?;
        if !self.layout.git_dir.join("index").exists() {
            self.make_index(base)?;
        }
        if was_sparse {
            self.restore_sparse_files()?;
        }
        self.flatten_nested_repositories()?;
        let add = self.repo().git(["-c", "core.safecrlf=false"]);
        let add = add.args(["add", "--all", "--ignore-errors"]);
        // With 1, git has left out a path that it cannot add.
        self.run_dir.run_git_allowing(add, &[1])?;
        let tree = self.stage_even_if_ignored(&self.claim_files())?;
        Ok(Some(StagedFiles {
            base,
            tree,
            messages,
        }))
    }

    /// Stages the checklist again, and returns the tree of all that is staged.
    pub(crate) fn stage_checklist(&self) -> Result<Id> {
        self.stage_even_if_ignored(&[PathBuf::from(&self.checklist)])
    }

    /// Gives the `chosen` items of the working tree's checklist the marker of `state`.
    ///
    /// Returns the keys of the items that changed. A list that is missing, or is behind a symbolic
    /// link that could lead out of the checkout, is left alone: the gate has a finding for it.
    pub(crate) fn set_markers(
        &self,
        state: ItemState,
        chosen: impl Fn(&Item) -> bool,
    ) -> Result<Vec<String>> {
        let path = self.dir().join(&self.checklist);
        let real_path = path.canonicalize().ok().filter(|real| *real == path);
        let Some(bytes) = real_path.and_then(|path| fs::read(path).ok()) else {
            return Ok(Vec::new());
        };
        let list = Checklist::parse(&bytes);
        let (indexes, keys): (Vec<usize>, Vec<String>) = (list.items().iter().enumerate())
            .filter(|(_, item)| item.state != state && chosen(item))
            .map(|(index, item)| (index, item.key.clone()))
            .unzip();
        let write = || -> io::Result<()> {
            // The draft is outside the working tree, or a kill could leave it as the agent's work.
            let mut draft = tempfile::NamedTempFile::new_in(self.dir().with_file_name(""))?;
            draft.write_all(&list.with_state(&indexes, state))?;
            (draft.as_file()).set_permissions(path.metadata()?.permissions())?;
            draft.persist(&path)?;
            Ok(())
        };
        if !indexes.is_empty() {
            write().map_err(Error::cannot(format!("write {}", path.display())))?;
        }
        Ok(keys)
    }

    /// Whether a tracked or new text file has a line that is just `line`, but for white space.
    pub(crate) fn has_line(&self, line: &str) -> bool {
        let grep = (self.repo()).git(["grep", "--untracked", "-hIF", "--no-color"]);
        let grep = grep.args(["--no-line-number", "--no-column", "-e", line]);
        let found = self.run_dir.run_git(grep).unwrap_or_default();
        found.lines().any(|found| found.trim() == line)
    }

    /// The tracked files whose changes git has been told to overlook.
    pub(crate) fn unwatched_paths(&self) -> Result<Vec<String>> {
        let files = self.tracked_files()?.into_iter();
        let unwatched = files.filter_map(|(path, is_unwatched)| is_unwatched.then_some(path));
        Ok(unwatched.collect())
    }

    /// Deletes an index that names a path outside the working tree, which git itself never writes.
    pub(super) fn drop_forged_index(&self) -> Result {
        let leads_out = |path: &str| path.split('/').any(|part| matches!(part, "" | ".."));
        let tracked = self.tracked_files()?;
        if tracked.iter().any(|(path, _)| leads_out(path)) {
            remove(&self.layout.git_dir.join("index"))?;
        }
        Ok(())
    }

    /// Each tracked file, and whether the index marks it as `assume-unchanged` or `skip-worktree`.
    fn tracked_files(&self) -> Result<Vec<(String, bool)>> {
        let listing = self.git(&["ls-files", "-v", "-z"])?;
        let entries = listing.split('\0').filter_map(|it| it.split_once(' '));
        let files = entries.map(|(tag, path)| (path.to_owned(), matches!(tag, "h" | "s" | "S")));
        Ok(files.collect())
    }

    /// The accepted commit that the agent's own commits build on, and their messages.
    fn agents_commits(&self, started_on: Id) -> Result<(Id, String)> {
        let repo = self.repo();
        let (head, tip) = (repo.read_ref("HEAD")?.id, self.upstream.tip()?);
        if head.is_null() || head == started_on {
            return Ok((started_on, String::new()));
        }
        let mut base = started_on;
        if !tip.is_null()
            && let Some(shared) = repo.merge_base(head, tip)?
            // A pull may also have dropped unlanded work that the attempt began on.
            && (repo.is_ancestor(started_on, shared)? || !repo.is_ancestor(started_on, head)? && !repo.is_ancestor(started_on, tip)?)
        {
            base = shared;
        }
        let range = format!("{base}..{head}");
        Ok((base, self.messages(&["--reverse", "--no-merges", &range])?))
    }

    /// Makes a lost index from `base`, so that tracked files which git ignores stay tracked.
    fn make_index(&self, base: Id) -> Result {
        self.git(&["read-tree", &base.to_string()])?;
        // A submodule's repository may be lost too, and git then stages nothing at all.
        for entry in self.git(&["ls-files", "--stage", "-z"])?.split('\0') {
            if entry.starts_with("160000")
                && let Some((_, path)) = entry.split_once('\t')
                && let dir = self.dir().join(path)
                && dir.canonicalize().is_ok_and(|real| real == dir)
                && self.git(&["-C", path, "rev-parse"]).is_err()
            {
                remove(&dir)?;
                make_dir(&dir)?;
            }
        }
        Ok(())
    }

    /// Brings back the files that a sparse checkout has taken away.
    fn restore_sparse_files(&self) -> Result {
        let mut missing = self.unwatched_paths()?;
        missing.retain(|path| self.dir().join(path).symlink_metadata().is_err());
        for paths in missing.chunks(PATHS_PER_COMMAND) {
            for command in [
                ["update-index", "--no-skip-worktree", "--"],
                ["checkout-index", "--force", "--"],
            ] {
                self.run_dir.run_git(self.repo().git(command).args(paths))?;
            }
        }
        Ok(())
    }

    /// Moves the `.git` of each repository that the agent made to a place beside the checkout.
    /// Git would otherwise stage no file inside it.
    fn flatten_nested_repositories(&self) -> Result {
        for nested in self.other_paths(&[])?.iter().filter(|it| it.ends_with('/')) {
            let suffix = format!("nested-{}", Timestamp::now().as_nanosecond());
            let git_dir = self.dir().join(nested).join(".git");
            fs::rename(git_dir, self.dir().with_extension(suffix))
                .map_err(Error::cannot(format!("move {nested}.git")))?;
        }
        Ok(())
    }

    /// Stages those of `paths` that git can add, and returns the tree of all that is staged.
    fn stage_even_if_ignored(&self, paths: &[PathBuf]) -> Result<Id> {
        if !paths.is_empty() {
            let add = (self.repo()).git(["--literal-pathspecs", "add", "--force", "--"]);
            self.run_dir.run_git_allowing(add.args(paths), &[1, 128])?;
        }
        Ok(parse_id(&self.git(&["write-tree"])?)?)
    }

    /// The paths of the claim files in the working tree, from its top.
    fn claim_files(&self) -> Vec<PathBuf> {
        entries_of(self.dir().join(claim::DIRECTORY))
            .map(|entry| Path::new(claim::DIRECTORY).join(entry.file_name()))
            .filter(|path| is_claim_path(path.as_os_str().as_bytes()))
            .collect()
    }

    /// Moves each branch, tag, stash and other ref that an agent made to `refs/claimhook/leftovers/`.
    fn move_refs_aside(&self) -> Result {
        let (repo, tracking) = (self.repo(), self.upstream.branch_prefix());
        let own_branch = format!("refs/heads/{}", self.upstream.branch);
        let (mut kept, mut edits) = (BTreeSet::new(), Vec::new());
        let gates_tags = self.gates_tags()?;

        for found in repo.refs(&["refs/"])? {
            let mut own_prefixes = OWN_REFS.into_iter().chain([tracking.as_str()]);
            if found.name == own_branch
                || gates_tags.get(&found.name) == Some(&found.id)
                || own_prefixes.any(|own| found.name.starts_with(own))
            {
                continue;
            }
            if kept.insert(found.id) {
                let name = format!("{LEFTOVER_REFS}{}", found.id);
                edits.push(RefEdit::set(&name, found.id));
            }
            edits.push(RefEdit::set(&found.name, repo.null_id()));
        }
        Ok(repo.edit_refs(&edits)?)
    }
}

/// The tree of `merge`, with what `tip` has at each path that conflicts.
fn without_conflicts(repo: &Repo, merge: &Merge, tip: Id) -> Result<Id> {
    if !merge.conflicts.is_empty()
        && let Diff::Changes(mut changes) = repo.diff(repo.tree_of(tip)?, merge.tree, usize::MAX)?
    {
        changes.retain(|change| merge.conflicts.contains(&change.path));
        return Ok(repo.without_changes(merge.tree, &Vec::from_iter(&changes))?);
    }
    Ok(merge.tree)
}

/// Gives `files` in `work_dir`, and their directories, the modes that a new checkout would have.
///
/// Git knows only whether a file can be run, so it would leave one read-only.
fn reset_modes<'f>(work_dir: &Path, files: impl Iterator<Item = &'f str>) -> Result {
    let default_mode = default_mode(work_dir).map_err(Error::cannot("read the umask"))?;
    // Returns whether `path` is a directory. What cannot be mended here, git names if it matters.
    let reset = |path: &Path| {
        let Ok(found) = path.symlink_metadata() else {
            return false;
        };
        let mode = found.permissions().mode();
        let is_runnable = found.is_dir() || mode & 0o100 != 0;
        let wanted = default_mode & if is_runnable { 0o777 } else { 0o666 };
        if !found.is_symlink() && mode & PERMISSION_BITS != wanted {
            let _ = fs::set_permissions(path, Permissions::from_mode(wanted));
        }
        found.is_dir()
    };
    reset(work_dir);
    // Nothing below a link is touched, since that could lead out of the checkout.
    let mut real_dirs = BTreeSet::from([""]);
    for file in files {
        let mut dirs = file.match_indices('/').map(|(end, _)| &file[..end]);
        let is_inside = dirs.all(|dir| {
            real_dirs.contains(dir) || (reset(&work_dir.join(dir)) && real_dirs.insert(dir))
        });
        if is_inside {
            reset(&work_dir.join(file));
        }
    }
    Ok(())
}

/// The mode that a new directory beside `work_dir` gets.
fn default_mode(work_dir: &Path) -> io::Result<u32> {
    let probe = tempfile::Builder::new()
        .permissions(Permissions::from_mode(PERMISSION_BITS))
        .tempdir_in(work_dir.with_file_name(""))?;
    Ok(probe.path().metadata()?.permissions().mode() & PERMISSION_BITS)
}
