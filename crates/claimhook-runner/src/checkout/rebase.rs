//! Puts an earlier attempt's work on the newest accepted commit: as files for the agent to go on
//! from, or as a commit to push.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::BString;
use claimhook_core::claim;
use claimhook_core::error::Result;
use claimhook_git::{Diff, Id, Merge, MergeRules, Repo};

use super::Checkout;
use super::working_tree::PATHS_PER_COMMAND;
use crate::night::state::SavedWork;

/// What an agent finds in the checkout when its attempt starts.
pub(crate) struct StartingPoint {
    /// The tree of the files.
    pub tree: Id,
    /// The tree of the claims' directory in that.
    pub claims: Option<Id>,
    /// The commit of the earlier work that the files include.
    pub earlier_work: Option<Id>,
    /// The paths at which that work conflicts with the branch. They are as the branch has them.
    pub conflicts: Vec<BString>,
}

impl Checkout<'_> {
    /// Checks out `tip`, with the files of any earlier `work` as uncommitted changes.
    pub fn restore_work(&self, work: Option<&SavedWork>, tip: Id) -> Result<StartingPoint> {
        let repo = self.repo();
        let (mut tree, mut earlier_work, mut conflicts) =
            (repo.commit(tip)?.tree, None, Vec::new());
        if let Some(work) = work
            && let Some(merge) = self.merge_work(work, tip)?
        {
            let mut merged = work.commit;
            if work.base != tip {
                merged = self.store_tree(merge.tree, tip)?;
            }
            self.switch_to(merged)?;
            for paths in merge.conflicts.chunks(PATHS_PER_COMMAND) {
                let restore = repo
                    .git(["--literal-pathspecs", "restore", "-SW"])
                    .args(["--source", &tip.to_string(), "--"])
                    .args(paths.iter().map(|path| OsStr::from_bytes(path)));
                self.run_dir.run_git(restore)?;
            }
            self.git(&["reset", "--quiet", &tip.to_string(), "--"])?;
            tree = without_conflicts(repo, &merge, tip)?;
            (earlier_work, conflicts) = (Some(work.commit), merge.conflicts);
        } else {
            self.switch_to(tip)?;
        }
        Ok(StartingPoint {
            claims: repo.id_at(tree, claim::DIRECTORY.as_bytes())?,
            tree,
            earlier_work,
            conflicts,
        })
    }

    /// Whether `work` conflicts with `tip`.
    pub fn has_conflicts(&self, work: &SavedWork, tip: Id) -> Result<bool> {
        let merge = self.merge_work(work, tip)?;
        Ok(merge.is_some_and(|merge| !merge.conflicts.is_empty()))
    }

    /// Makes `work` one commit on `tip`. The inner error has the paths at which it conflicts, and is
    /// empty if it changes nothing there.
    pub fn rebase(
        &self,
        work: &SavedWork,
        tip: Id,
    ) -> Result<std::result::Result<Id, Vec<String>>> {
        let Some(merge) = self.merge_work(work, tip)? else {
            return Ok(Err(Vec::new()));
        };
        if !merge.conflicts.is_empty() || merge.tree == self.repo().commit(tip)?.tree {
            return Ok(Err(merge
                .conflicts
                .iter()
                .map(BString::to_string)
                .collect()));
        }
        self.store_tree(merge.tree, tip)?;
        let message = self.messages(&["-1", &work.commit.to_string()])?;
        self.commit(merge.tree, tip, &message).map(Ok)
    }

    /// Merges `work` with `tip`.
    ///
    /// Returns `None` if the branch no longer holds the work's base: a merge would then bring back
    /// what an operator took out.
    fn merge_work(&self, work: &SavedWork, tip: Id) -> Result<Option<Merge>> {
        let repo = self.repo();
        if !repo.is_ancestor(work.base, tip)? {
            return Ok(None);
        }
        if work.base == tip {
            return Ok(Some(Merge {
                tree: repo.commit(work.commit)?.tree,
                conflicts: Vec::new(),
            }));
        }
        let rules = MergeRules::new(&self.checklist, vec![tip]);
        let mut merge = repo.merge_all(&[tip, work.commit], &rules)?;
        // The work's claim is kept whole. Two claims can merge cleanly into one that nobody wrote.
        let claim = repo.file_in(work.commit, claim::DEFAULT_PATH)?;
        if !claim.is_empty() && claim != repo.file_in(work.base, claim::DEFAULT_PATH)? {
            merge.tree = repo.with_file(merge.tree, claim::DEFAULT_PATH, &claim)?;
        }
        Ok(Some(merge))
    }
}

/// The tree of `merge`, with what `tip` has at each path that conflicts.
fn without_conflicts(repo: &Repo, merge: &Merge, tip: Id) -> Result<Id> {
    if merge.conflicts.is_empty() {
        return Ok(merge.tree);
    }
    let Diff::Changes(changes) = repo.diff(repo.commit(tip)?.tree, merge.tree, usize::MAX)? else {
        return Ok(merge.tree);
    };
    let conflicting = changes
        .iter()
        .filter(|it| merge.conflicts.contains(&it.path));
    Ok(repo.without_changes(merge.tree, &Vec::from_iter(conflicting))?)
}
