//! Merges the host's branch into the gate's, as if the host had merged the gate's own commits.
//!
//! The base of the merge is the last commit that both have, plus the work that the host has merged
//! since. So what the host did to that work afterwards, a revert included, counts as its change.

use claimhook_core::error::{Error, Result};
use claimhook_git::remote::fork_point;
use claimhook_git::{Id, Merge};

use super::arrivals::find_arrivals;
use super::project::{HostBranch, HostedProject};
use super::trees::{apply, list_paths};
use super::work::{WorkPiece, unmerged_work};

/// The gate's branch and the host's, put together.
pub struct HostMerge {
    pub tree: Id,
    /// The pieces of work that the host has merged, and that no `sync` has recorded as such yet.
    pub merged: Vec<Id>,
    /// The work that the host still lacks, oldest first.
    pub unpublished: Vec<WorkPiece>,
    /// The host's former tip, if the gate has that and the host has rewritten it.
    pub rewritten: Option<Id>,
}

/// Merges `host` into the commit `ours`. A conflict is an error that names the files.
pub fn merge_host(project: &HostedProject, ours: Id, host: &HostBranch) -> Result<HostMerge> {
    let repo = project.repo();
    let rewritten = match fork_point(repo, &host.tracking_ref(), ours)? {
        Some(former) if !repo.is_ancestor(former, host.tip)? => Some(former),
        _ => None,
    };
    let Some(shared) = rewritten.or(repo.merge_base(ours, host.tip)?) else {
        return Err(
            Error::usage(format!("{} shares no history with the gate's {}", host.name, project.upstream.branch))
                .with_hint("Name the host's remote with --remote NAME. In a shallow clone, run `git fetch --unshallow`."),
        );
    };
    let pieces = unmerged_work(project, ours, &[host.tip, shared])?;
    let arrivals = find_arrivals(project, &pieces, ours, host.tip)?;
    let (merged, unpublished): (Vec<WorkPiece>, Vec<WorkPiece>) =
        (pieces.into_iter()).partition(|piece| arrivals.contains_key(&piece.end));

    let shared_tree = repo.commit(shared)?.tree;
    let mut base = shared_tree;
    for piece in &merged {
        if !repo.is_ancestor(arrivals[&piece.end], ours)? {
            base = apply(project, base, piece.change(project)?, base)?;
        }
    }
    let rules = project.merge_rules(host.tip);
    let Merge { tree, conflicts } = if base == shared_tree && rewritten.is_none() {
        repo.merge_all(&[ours, host.tip], &rules)?
    } else {
        let (our_tree, host_tree) = (repo.commit(ours)?.tree, repo.commit(host.tip)?.tree);
        repo.merge_trees(base, our_tree, host_tree, &rules)?
    };
    if !conflicts.is_empty() {
        return Err(conflict(project, host, &list_paths(&conflicts)));
    }
    Ok(HostMerge {
        tree,
        merged: merged.iter().map(|piece| piece.end).collect(),
        unpublished,
        rewritten,
    })
}

fn conflict(project: &HostedProject, host: &HostBranch, paths: &str) -> Error {
    let gate = format!("{}/{}", project.upstream.remote, project.upstream.branch);
    let merges = match project.upstream.tip() {
        Ok(tip) if !tip.is_null() => format!("`git merge {gate}` and `git merge {}`", host.name),
        _ => format!("`git merge {}`", host.name),
    };
    Error::declined(format!(
        "{} conflicts with the work here, and nothing was changed. The files:\n{paths}",
        host.name
    ))
    .with_hint(format!(
        "Run {merges}, resolve and commit that, and run `claimhook sync`."
    ))
}
