//! Puts an earlier attempt's work on the newest accepted commit: as files for the agent to go on
//! from, or as a commit to push.

use bstr::BString;
use claimhook_core::claim;
use claimhook_core::error::Result;
use claimhook_git::{Diff, Id, Merge, MergeRules, Repo};

use super::working_copy::{Checkout, REPOSITORY_NAME};
use crate::state::SavedWork;

/// The ref that keeps the last rebased commit from `git gc`, since no attempt's ref holds it.
const LATEST_REF: &str = "refs/claimhook/latest";

/// What an agent finds in the checkout when its attempt starts.
pub(crate) struct StartingPoint {
    /// The tree of the files.
    pub tree: Id,
    /// The commit of the earlier work that the files include.
    pub earlier_work: Option<Id>,
    /// The paths at which that work conflicts with the branch. They are as the branch has them.
    pub conflicts: Vec<BString>,
}

/// What came of putting work on a newer commit.
pub(crate) enum Rebase {
    /// It is now this commit.
    Done(Id),
    /// It conflicts, or changes nothing there.
    Failed {
        /// The paths at which it conflicts.
        conflicts: Vec<String>,
    },
}

/// Copies `work` into `checkout`, if it is only in the repository of another job.
pub(crate) fn adopt_work(checkout: &mut Checkout, work: &SavedWork) -> Result {
    if work.job == checkout.job() || checkout.repo().has(work.commit) {
        return Ok(());
    }
    let source = checkout.run_dir.for_job(work.job)?.path(REPOSITORY_NAME);
    if let Err(error) = (checkout.work_tree()).copy_commit_from(&source, work.commit, LATEST_REF) {
        let name = &work.attempt;
        (checkout.reporter).warning(&format!("starting afresh, without attempt {name}: {error}"));
    }
    checkout.reopen()
}

/// Checks out `tip`, with the files of any earlier `work` as uncommitted changes.
pub(crate) fn restore_work(
    checkout: &Checkout,
    work: Option<&SavedWork>,
    tip: Id,
    checklist: &str,
) -> Result<StartingPoint> {
    if let Some(work) = work
        && let Some(merge) = merge_work(checkout.repo(), work, tip, checklist)?
    {
        let merged = if work.base == tip {
            work.commit
        } else {
            checkout.store_tree(merge.tree, tip)?
        };
        checkout.switch_to(merged)?;
        checkout.work_tree().restore_paths(tip, &merge.conflicts)?;
        checkout.work_tree().reset_keeping_files(tip)?;
        let tree = without_conflicts(checkout.repo(), &merge, tip)?;
        if tree != merge.tree {
            checkout.store_tree(tree, tip)?;
        }
        return Ok(StartingPoint {
            tree,
            earlier_work: Some(work.commit),
            conflicts: merge.conflicts,
        });
    }
    checkout.switch_to(tip)?;
    Ok(StartingPoint {
        tree: checkout.repo().commit(tip)?.tree,
        earlier_work: None,
        conflicts: Vec::new(),
    })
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

/// Whether `work` conflicts with `tip`.
pub(crate) fn has_conflicts(
    repo: &Repo,
    work: &SavedWork,
    tip: Id,
    checklist: &str,
) -> Result<bool> {
    let merge = merge_work(repo, work, tip, checklist)?;
    Ok(merge.is_some_and(|merge| !merge.conflicts.is_empty()))
}

/// Makes `work` one commit on `tip`.
pub(crate) fn rebase_work(
    checkout: &Checkout,
    work: &SavedWork,
    tip: Id,
    checklist: &str,
) -> Result<Rebase> {
    let repo = checkout.repo();
    let Some(merge) = merge_work(repo, work, tip, checklist)? else {
        let conflicts = Vec::new();
        return Ok(Rebase::Failed { conflicts });
    };
    if !merge.conflicts.is_empty() || merge.tree == repo.commit(tip)?.tree {
        let conflicts = merge.conflicts.iter().map(ToString::to_string).collect();
        return Ok(Rebase::Failed { conflicts });
    }
    checkout.store_tree(merge.tree, tip)?;
    let message = checkout.work_tree().message_of(work.commit)?;
    let commit = checkout.commit(merge.tree, tip, &message)?;
    checkout.work_tree().set_ref(LATEST_REF, commit)?;
    Ok(Rebase::Done(commit))
}

/// Merges `work` with `tip`.
///
/// Returns `None` if the work is gone, or if the branch no longer holds its base: a merge would
/// then bring back what an operator took out.
fn merge_work(repo: &Repo, work: &SavedWork, tip: Id, checklist: &str) -> Result<Option<Merge>> {
    if !repo.has(work.commit) || !repo.is_ancestor(work.base, tip)? {
        return Ok(None);
    }
    if work.base == tip {
        return Ok(Some(Merge {
            tree: repo.commit(work.commit)?.tree,
            conflicts: Vec::new(),
        }));
    }
    let rules = MergeRules::new(checklist, vec![tip]);
    let mut merge = repo.merge_all(&[tip, work.commit], &rules)?;
    // The work's claim is kept whole. Two claims can merge cleanly into one that nobody wrote.
    let claim = repo.file_in(work.commit, claim::DEFAULT_PATH)?;
    if !claim.is_empty() && claim != repo.file_in(work.base, claim::DEFAULT_PATH)? {
        merge.tree = repo.with_file(merge.tree, claim::DEFAULT_PATH, &claim)?;
    }
    Ok(Some(merge))
}
