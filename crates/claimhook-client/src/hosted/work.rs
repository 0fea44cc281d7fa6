//! The gate's work as the host is to see it: divided into pieces, with no claims and no skips.

use std::collections::{HashMap, HashSet};

use bstr::BString;
use claimhook_core::change::Change;
use claimhook_core::checklist::{Checklist, Item, ItemState};
use claimhook_core::claim::{self, is_claim_path};
use claimhook_core::error::Result;
use claimhook_core::paths::spell;
use claimhook_core::ranges::NewCommits;
use claimhook_git::{CommitDetails, Id, MergeRules, Repo, TreeChange};

use super::project::HostedProject;
use super::publications::{MERGED, REWRITTEN, ids_in};

/// The commits of one claim, or one commit that needed none.
pub(crate) struct WorkPiece {
    /// Its last commit, by which it is known.
    pub end: Id,
    /// Its commits that are no merges, oldest first.
    pub commits: Vec<CommitDetails>,
    /// The commits that it builds on.
    bases: Vec<Id>,
}

impl WorkPiece {
    /// What it changes, less claims and skips.
    pub fn change(&self, project: &HostedProject) -> Result<TreeChange> {
        let repo = project.repo();
        let before = repo.merged_tree(&self.bases, project.checklist())?;
        Ok(TreeChange {
            before: without_bookkeeping(project, before)?,
            after: without_bookkeeping(project, repo.commit(self.end)?.tree)?,
        })
    }
}

/// The work of `tip` that `host_tips` lack and that no `sync` has found merged, oldest first.
///
/// A merge is no piece by itself.
pub(crate) fn unmerged_work(
    project: &HostedProject,
    tip: Id,
    host_tips: &[Id],
) -> Result<Vec<WorkPiece>> {
    let repo = project.repo();
    let mut commits = HashMap::new();
    for id in repo.commits_between(&[tip], host_tips)? {
        commits.insert(id, repo.commit_details(id)?);
    }
    let named_by = |key: &str| -> HashSet<Id> {
        let named = commits.values().flat_map(|it| ids_in(it, key));
        named.filter(|id| commits.contains_key(id)).collect()
    };
    let (merged, rewritten) = (named_by(MERGED), Vec::from_iter(named_by(REWRITTEN)));
    let dropped: HashSet<Id> = HashSet::from_iter(repo.commits_between(&rewritten, host_tips)?);

    let parents = commits.iter().map(|(&id, it)| (id, it.parents.clone()));
    let graph = NewCommits::new(tip, parents.collect());
    let mut inside_claims = HashSet::new();
    let mut pieces = Vec::new();
    for &id in graph.in_order() {
        if id != tip && project.gate.is_inside_claim(id)? {
            inside_claims.insert(id);
        } else if !merged.contains(&id) && !dropped.contains(&id) {
            let range = graph.range(None, id, |it| it == id || inside_claims.contains(&it));
            let own = range.commits.iter().map(|id| &commits[id]);
            pieces.push(WorkPiece {
                end: id,
                commits: own.filter(|it| it.parents.len() < 2).cloned().collect(),
                bases: range.bases,
            });
        }
    }
    pieces.retain(|piece| !piece.commits.is_empty());
    Ok(pieces)
}

/// How many paths an error names.
pub(crate) const MAX_NAMED_PATHS: usize = 50;

/// `tree` with what `source` has at each path that is `wanted`.
pub(crate) fn with_paths_from(
    repo: &Repo,
    tree: Id,
    source: Id,
    wanted: impl Fn(&BString) -> bool,
) -> Result<Id> {
    let all = repo.changes(source, tree)?;
    let undone: Vec<&Change> = all.iter().filter(|change| wanted(&change.path)).collect();
    Ok(repo.without_changes(tree, &undone)?)
}

/// The bytes of the checklist in `tree`; empty if it has none.
fn checklist_in(project: &HostedProject, tree: Id) -> Result<Vec<u8>> {
    let repo = project.repo();
    match repo.entry(tree, project.checklist().as_bytes())? {
        Some(entry) if entry.is_file() => Ok(repo.blob(&entry)?),
        _ => Ok(Vec::new()),
    }
}

/// The items that are done in the tree `after`, and were not in the tree `before`.
pub(crate) fn ticked_items(project: &HostedProject, before: Id, after: Id) -> Result<Vec<Item>> {
    let checklist = Checklist::parse(&checklist_in(project, after)?);
    let origins = checklist.origins_in(&checklist_in(project, before)?);
    let items = checklist.items().iter().zip(origins);
    Ok(items
        .filter(|(item, _)| item.state == ItemState::Done)
        .filter(|(_, origin)| origin.as_ref().is_none_or(|it| it.state != ItemState::Done))
        .map(|(item, _)| item.clone())
        .collect())
}

/// The titles of the items that are done in `tree`.
pub(crate) fn done_titles(project: &HostedProject, tree: Id) -> Result<HashSet<String>> {
    let items = ticked_items(project, project.repo().empty_tree(), tree)?;
    Ok(items.into_iter().map(|item| item.title).collect())
}

/// `tree` with no claim files, and with its skipped items pending.
pub(crate) fn without_bookkeeping(project: &HostedProject, mut tree: Id) -> Result<Id> {
    let repo = project.repo();
    let mut claims = Vec::new();
    for name in repo.names_in(tree, claim::DIRECTORY.as_bytes())? {
        let path = BString::from([claim::DIRECTORY.as_bytes(), &name].join(&b'/'));
        if is_claim_path(&path) && repo.entry(tree, &path)?.is_some() {
            claims.push(path);
        }
    }
    if !claims.is_empty() {
        tree = repo.with_entries(tree, claims.iter().map(|path| (path.as_slice(), None)))?;
    }
    let checklist = Checklist::parse(&checklist_in(project, tree)?);
    let items = checklist.items().iter().enumerate();
    let skipped: Vec<usize> = items
        .filter(|(_, item)| item.state == ItemState::Skipped)
        .map(|(index, _)| index)
        .collect();
    if !skipped.is_empty() {
        let pending = checklist.with_state(&skipped, ItemState::Pending);
        tree = repo.with_file(tree, project.checklist(), &pending)?;
    }
    Ok(tree)
}

/// `tree` with `change` made to it. Where that conflicts, it has what `fallback` has, but for the
/// checklist, which stays as it is.
pub fn apply(project: &HostedProject, tree: Id, change: TreeChange, fallback: Id) -> Result<Id> {
    if change.before == tree || change.after == tree {
        return Ok(change.after);
    }
    if change.before == change.after {
        return Ok(tree);
    }
    let repo = project.repo();
    // A union would bring along the lines beside the change, which belong to other work.
    let rules = MergeRules::new(project.checklist(), Vec::new());
    let merge = repo.pick(change, tree, &rules)?;
    if merge.conflicts.is_empty() {
        return Ok(merge.tree);
    }
    let is_checklist = |path: &BString| path == project.checklist();
    let conflicts = |path: &BString| merge.conflicts.contains(path);
    let settled = with_paths_from(repo, merge.tree, fallback, conflicts)?;
    with_paths_from(repo, settled, tree, |path| {
        conflicts(path) && is_checklist(path)
    })
}

/// `paths` for an error, each on a line of its own.
pub(crate) fn list_paths(paths: &[BString]) -> String {
    let mut lines: Vec<String> = paths
        .iter()
        .take(MAX_NAMED_PATHS)
        .map(|it| spell(it))
        .collect();
    if paths.len() > MAX_NAMED_PATHS {
        lines.push(format!("and {} more", paths.len() - MAX_NAMED_PATHS));
    }
    lines.join("\n")
}

/// The paths at which the trees `old` and `new` differ.
pub(crate) fn changed_paths(repo: &Repo, old: Id, new: Id) -> Result<HashSet<BString>> {
    let changes = repo.changes(old, new)?.into_iter();
    Ok(changes.map(|change| change.path).collect())
}
