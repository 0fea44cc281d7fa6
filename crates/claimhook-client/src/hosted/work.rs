//! Divides the gate's history into the pieces of work that the host is not known to have.

use std::collections::{HashMap, HashSet};

use claimhook_core::error::Result;
use claimhook_core::ranges::NewCommits;
use claimhook_git::{CommitDetails, Id, TreeChange};

use super::project::HostedProject;
use super::publications::{MERGED, REWRITTEN, ids_in};
use super::trees::without_bookkeeping;

/// The commits of one claim, or one commit that needed none.
pub struct WorkPiece {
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
pub fn unmerged_work(project: &HostedProject, tip: Id, host_tips: &[Id]) -> Result<Vec<WorkPiece>> {
    let repo = project.repo();
    let mut commits = HashMap::new();
    for id in repo.commits_between(&[tip], host_tips)? {
        commits.insert(id, repo.pushed_commit_details(id)?);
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
            pieces.push(piece_ending_at(id, &commits, &inside_claims));
        }
    }
    pieces.retain(|piece| !piece.commits.is_empty());
    Ok(pieces)
}

/// The piece made of `end`, and of those of `inside_claims` that lead up to it.
fn piece_ending_at(
    end: Id,
    commits: &HashMap<Id, CommitDetails>,
    inside_claims: &HashSet<Id>,
) -> WorkPiece {
    let mut parents = HashMap::new();
    let mut stack = vec![end];
    while let Some(id) = stack.pop() {
        let own_parents = &commits[&id].parents;
        if parents.insert(id, own_parents.clone()).is_none() {
            stack.extend(own_parents.iter().filter(|&it| inside_claims.contains(it)));
        }
    }
    let graph = NewCommits::new(end, parents);
    let own = graph.in_order().iter().map(|id| &commits[id]);
    WorkPiece {
        end,
        commits: own.filter(|it| it.parents.len() < 2).cloned().collect(),
        bases: graph.bases(),
    }
}
