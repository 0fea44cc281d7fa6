//! What a tree changes beyond the automatic merge of some commits.

use bstr::BString;
use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::checks::debris_added::is_submodule;
use claimhook_core::checks::guarded_paths;
use claimhook_core::error::Result;
use claimhook_git::{Diff, Id, MergeRules, Repo};

use super::context::EvaluationContext;

/// What `tree` changes beyond the automatic merge of `parents`, on a branch that was at
/// `branch_tip`, unless that is more than `cap` files.
pub(crate) fn changes_beyond_merge(
    context: &EvaluationContext<'_>,
    branch_tip: Id,
    parents: &[Id],
    tree: Id,
    cap: usize,
) -> Result<Diff> {
    let rules = match parents {
        [] | [_] => MergeRules::new(&context.policy.checklist, Vec::new()),
        _ => context.merge_rules(branch_tip)?,
    };
    let merge = context.repo.merge_all(parents, &rules)?;
    let mut diff = context.repo.diff(merge.tree, tree, cap)?;
    if let Diff::Changes(changes) = &mut diff {
        for path in merge.conflicts {
            settle_submodule(context, parents, tree, path, changes)?;
        }
    }
    Ok(diff)
}

/// Corrects `changes` if the conflict at `path` is a submodule that `tree` takes from one side.
///
/// Git takes the later commit where it has the submodule's history, and the server has none. So
/// either side is no change. For a guarded path either side is one, since it drops the other.
fn settle_submodule(
    context: &EvaluationContext<'_>,
    parents: &[Id],
    tree: Id,
    path: BString,
    changes: &mut Vec<Change>,
) -> Result {
    let taken = context.repo.entry(tree, &path)?;
    if !is_submodule(taken.as_ref()) {
        return Ok(());
    }
    let sides = entries_at(context.repo, parents, &path)?;
    let is_other_side = |side: &&Option<TreeEntry>| is_submodule(side.as_ref()) && **side != taken;
    let Some(dropped) = sides.iter().find(is_other_side) else {
        return Ok(());
    };
    if !sides.contains(&taken) {
        return Ok(());
    }
    let change = Change {
        path,
        old: dropped.clone(),
        new: taken,
    };
    let paths = &context.policy.paths;
    let is_guarded = guarded_paths::protected(&paths.protected, &change, "").is_some()
        || guarded_paths::review(&paths.review, &change).is_some();
    match changes.binary_search_by(|other| other.path.cmp(&change.path)) {
        Ok(index) if !is_guarded => drop(changes.remove(index)),
        Err(index) if is_guarded => changes.insert(index, change),
        _ => {}
    }
    Ok(())
}

/// Whether merging `bases` into `tree` blended their versions of `path`, or chose among their
/// submodule commits. The pusher may have seen a conflict there, and so may list the path.
pub(crate) fn was_merged(repo: &Repo, bases: &[Id], tree: Id, path: &[u8]) -> Result<bool> {
    let merged = repo.entry(tree, path)?;
    let sides = entries_at(repo, bases, path)?;
    let do_sides_differ = sides.windows(2).any(|pair| pair[0] != pair[1]);
    Ok(do_sides_differ && (is_submodule(merged.as_ref()) || !sides.contains(&merged)))
}

/// What each of `commits` has at `path`.
pub(crate) fn entries_at(
    repo: &Repo,
    commits: &[Id],
    path: &[u8],
) -> Result<Vec<Option<TreeEntry>>> {
    let entry_in = |&commit: &Id| Ok(repo.entry_in(commit, path)?);
    commits.iter().map(entry_in).collect()
}
