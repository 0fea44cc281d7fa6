//! Merges the host's branch into the gate's, as if the host had merged the gate's own commits.
//!
//! The base of the merge is the last commit that both have, plus the work that the host has merged
//! since. So what the host did to that work afterwards, a revert included, counts as its change.

use bstr::BString;
use claimhook_core::error::{Error, Result};
use claimhook_git::remote::fork_point;
use claimhook_git::{Id, Merge, TreeChange};

use super::arrivals::find_arrivals;
use super::project::{HostBranch, HostedProject};
use super::work::{WorkPiece, apply, list_paths, unmerged_work, with_paths_from};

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
    let mut unpublished = unmerged_work(project, ours, &[host.tip, shared])?;
    let synced = Some(project.upstream.tip()?).filter(|tip| !tip.is_null());
    let (mut merged, mut incoming, mut merged_by_user) = (Vec::new(), Vec::new(), Vec::new());
    for arrival in find_arrivals(project, &unpublished, synced.unwrap_or(ours), host)? {
        if repo.is_ancestor(arrival.commit, ours)? {
            merged_by_user.push(arrival.copy.change);
        } else {
            incoming.push(arrival.copy.change);
        }
        merged.extend(arrival.copy.pieces);
    }
    unpublished.retain(|piece| !merged.contains(&piece.end));

    let Merge { tree, conflicts } = if merged.is_empty() && rewritten.is_none() {
        repo.merge_all(&[ours, host.tip], &project.merge_rules(host.tip))?
    } else {
        let our_tree = correct_users_merge(project, ours, shared, &merged_by_user)?;
        merge_with_pieces(project, shared, &incoming, our_tree, host.tip)?
    };
    if !conflicts.is_empty() {
        return Err(conflict(project, host, &list_paths(&conflicts)));
    }
    Ok(HostMerge {
        tree,
        merged,
        unpublished,
        rewritten,
    })
}

/// Merges `host_tip` into `our_tree`, on the base of the commit `shared` with `pieces` added.
fn merge_with_pieces(
    project: &HostedProject,
    shared: Id,
    pieces: &[TreeChange],
    our_tree: Id,
    host_tip: Id,
) -> Result<Merge> {
    let repo = project.repo();
    let mut base = repo.commit(shared)?.tree;
    let (host_tree, rules) = (repo.commit(host_tip)?.tree, project.merge_rules(host_tip));
    for &piece in pieces {
        base = apply(project, base, piece, base)?;
    }
    Ok(repo.merge_trees(base, our_tree, host_tree, &rules)?)
}

/// The tree of `ours`, in which the user has merged the host's `host_commit` with plain git.
///
/// Git did not know that the host had `pieces`, so it kept any that the host has reverted since. This
/// takes those out again, in the files that gave no conflict and that the user left as git merged them.
fn correct_users_merge(
    project: &HostedProject,
    ours: Id,
    host_commit: Id,
    pieces: &[TreeChange],
) -> Result<Id> {
    let (repo, gate_tip) = (project.repo(), project.upstream.tip()?);
    let our_tree = repo.commit(ours)?.tree;
    if pieces.is_empty() {
        return Ok(our_tree);
    }
    let Some(shared) = repo.merge_base(gate_tip, host_commit)? else {
        return Ok(our_tree);
    };
    let rules = project.merge_rules(host_commit);
    let plain = repo.merge_all(&[gate_tip, host_commit], &rules)?;
    let informed = merge_with_pieces(
        project,
        shared,
        pieces,
        repo.commit(gate_tip)?.tree,
        host_commit,
    )?;
    let edited = repo.changes(plain.tree, our_tree)?;
    // The checklist merges item by item, so a correction cannot hit the wrong line there.
    let is_settled_by_user = |path: &BString| {
        plain.conflicts.contains(path)
            || informed.conflicts.contains(path)
            || (path != project.checklist() && edited.iter().any(|change| change.path == *path))
    };
    let correction = TreeChange {
        before: plain.tree,
        after: with_paths_from(repo, informed.tree, plain.tree, is_settled_by_user)?,
    };
    apply(project, our_tree, correction, our_tree)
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
