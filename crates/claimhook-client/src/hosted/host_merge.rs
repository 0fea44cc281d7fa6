//! Merges the host's branch into the gate's, as if the host had merged the gate's own commits.
//!
//! The base of the merge is the last commit that both have, plus the published work that has arrived on
//! the host since. So what the host did to that work afterwards, a revert included, counts as its change.
//!
//! A wrong "arrived" would therefore undo work, while a wrong "not arrived" only leaves it to an ordinary
//! merge. A published commit has arrived only where a commit of the host's has its whole change. No
//! message, tick or likeness is enough.

use std::cmp::Reverse;
use std::collections::HashSet;

use bstr::BString;
use claimhook_core::error::{Error, Result};
use claimhook_core::ranges::NewCommits;
use claimhook_core::text::shell_word;
use claimhook_gate::parents_of;
use claimhook_git::remote::fork_point;
use claimhook_git::{CommitDetails, Id, Merge, Repo, TreeChange};

use super::project::{HostBranch, HostedProject};
use super::publications::{PastPublication, PublishedCopy, SOURCE, ids_in};
use super::work::{
    WorkPiece, apply, changed_paths, list_paths, ticked_items, unmerged_work, with_paths_from,
};

/// The gate's branch and the host's, put together.
pub(crate) struct HostMerge {
    pub tree: Id,
    /// The pieces of work that the host has merged, and that no `sync` has recorded as such yet.
    pub merged: Vec<Id>,
    /// The work that the host still lacks, oldest first.
    pub unpublished: Vec<WorkPiece>,
    /// The host's former tip, if the gate has that and the host has rewritten it.
    pub rewritten: Option<Id>,
}

/// Merges `host` into the commit `ours`. A conflict is an error that names the files.
pub(crate) fn merge_host(
    project: &HostedProject,
    ours: Id,
    host: &HostBranch,
) -> Result<HostMerge> {
    let repo = project.repo();
    let former_tip = if host.is_to_be_made() {
        None
    } else {
        fork_point(repo, &host.tracking_ref(), ours)?
    };
    let rewritten = match former_tip {
        Some(former) if !repo.is_ancestor(former, host.tip)? => Some(former),
        _ => None,
    };
    let Some(shared) = rewritten.or(repo.merge_base(ours, host.tip)?) else {
        let (branch, remote) = (&project.upstream.branch, shell_word(&host.remote));
        let cause = format!("{} shares no history with the gate's {branch}", host.name);
        return Err(Error::usage(cause).with_hint(format!("Name the host's remote with --remote NAME. In a shallow clone, run `git fetch --unshallow {remote}`.")));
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

    let our_tree = correct_users_merge(project, ours, shared, &merged_by_user, &unpublished)?;
    let merge = if merged.is_empty() && rewritten.is_none() && our_tree == repo.tree_of(ours)? {
        repo.merge_all(&[ours, host.tip], &project.merge_rules(host.tip))?
    } else {
        merge_with_pieces(project, shared, &incoming, our_tree, host.tip)?
    };
    let Merge { tree, conflicts } = keep_undoing_work(project, &unpublished, our_tree, merge)?;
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

/// `merge`, with each change of the `unpublished` pieces that `our_tree` has and the merge has lost.
///
/// A piece that undoes an earlier one leaves no net change, so a host that took only a part of the
/// earlier one would bring that part back. A deletion of a file that the host has edited is a conflict.
fn keep_undoing_work(
    project: &HostedProject,
    unpublished: &[WorkPiece],
    our_tree: Id,
    mut merge: Merge,
) -> Result<Merge> {
    let (repo, checklist) = (project.repo(), project.checklist());
    let has = |tree, change| repo.has_change(tree, change, checklist, |_| false);
    let mut changed_by_host = changed_paths(repo, our_tree, merge.tree)?;
    changed_by_host.retain(|path| !merge.conflicts.contains(path));
    if changed_by_host.is_empty() {
        return Ok(merge);
    }
    // The host can have taken a part only of what it was offered.
    let publications = PastPublication::all(repo)?;
    let offered: HashSet<Id> = publications.iter().flat_map(|it| it.pieces()).collect();
    for piece in unpublished
        .iter()
        .skip_while(|it| !offered.contains(&it.end))
    {
        let TreeChange { before, after } = piece.change(project)?;
        let mut files = repo.changes(before, after)?;
        files.retain(|file| changed_by_host.contains(&file.path));
        for file in files {
            // In the checklist, only the taking back of a tick undoes anything.
            if file.path == checklist && ticked_items(project, after, before)?.is_empty() {
                continue;
            }
            let before = repo.without_changes(after, &[&file])?;
            let change = TreeChange { before, after };
            if has(our_tree, change)? && !has(merge.tree, change)? {
                merge.tree = apply(project, merge.tree, change, merge.tree)?;
                if file.new.is_none() && repo.entry(merge.tree, &file.path)?.is_some() {
                    merge.conflicts.push(file.path);
                }
            }
        }
    }
    Ok(merge)
}

/// The tree of `ours`, in which the user has merged the host's `host_commit` with plain git.
///
/// Git did not know that the host had `pieces`, so it kept any that the host has reverted since, and it
/// may have lost `unpublished` work. This mends both, in the files that gave no conflict and that the user
/// left as git merged them.
fn correct_users_merge(
    project: &HostedProject,
    ours: Id,
    host_commit: Id,
    pieces: &[TreeChange],
    unpublished: &[WorkPiece],
) -> Result<Id> {
    let (repo, gate_tip) = (project.repo(), project.upstream.tip()?);
    let our_tree = repo.commit(ours)?.tree;
    if gate_tip.is_null() || (pieces.is_empty() && repo.is_ancestor(host_commit, gate_tip)?) {
        return Ok(our_tree);
    }
    let Some(shared) = repo.merge_base(gate_tip, host_commit)? else {
        return Ok(our_tree);
    };
    let rules = project.merge_rules(host_commit);
    let plain = repo.merge_all(&[gate_tip, host_commit], &rules)?;
    let gate_tree = repo.commit(gate_tip)?.tree;
    let informed = merge_with_pieces(project, shared, pieces, gate_tree, host_commit)?;
    let informed = keep_undoing_work(project, unpublished, gate_tree, informed)?;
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
    let (gate, hosts) = (project.upstream.branch_in_shell(), shell_word(&host.name));
    let merges = match project.upstream.tip() {
        Ok(tip) if !tip.is_null() => format!("`git merge {gate}` and `git merge {hosts}`"),
        _ => format!("`git merge {hosts}`"),
    };
    Error::declined(format!(
        "{} conflicts with the work here, and nothing was changed. The files:\n{paths}",
        host.name
    ))
    .with_hint(format!(
        "Run {merges}, resolve and commit that, and run `claimhook sync`."
    ))
}

/// A published commit that the host has merged.
struct Arrival {
    copy: PublishedCopy,
    /// The host's first commit that has its change.
    commit: Id,
    /// The tree of that commit's first parent.
    host_before: Id,
}

/// Finds the copies of `pieces` that have arrived on `host` since the commit `synced`, in the order of
/// the pieces.
fn find_arrivals(
    project: &HostedProject,
    pieces: &[WorkPiece],
    synced: Id,
    host: &HostBranch,
) -> Result<Vec<Arrival>> {
    let repo = project.repo();
    let commits = commits_after(repo, synced, host.tip)?;
    if pieces.is_empty() || commits.is_empty() {
        return Ok(Vec::new());
    }
    let mut search = Search {
        project,
        wanted: pieces.iter().map(|piece| piece.end).collect(),
        arrivals: Vec::new(),
    };
    let mut publications = PastPublication::all(repo)?;
    publications.retain(|it| it.copies.iter().any(|copy| search.wants(copy)));
    // A squash is known only whole, so it goes before a smaller publication of the same work.
    publications.sort_by_key(|it| Reverse(it.pieces().count()));
    let branches: Vec<OpenBranch<'_>> = (publications.iter())
        .map(|publication| OpenBranch::of(project, host, publication, synced))
        .collect::<Result<_>>()?;
    let recorded: HashSet<Id> = publications.iter().flat_map(|it| it.pieces()).collect();

    for commit in &commits {
        search.take_back_what_a_merge_dropped(commit)?;
        let Some(&parent) = commit.parents.first() else {
            continue;
        };
        let before = repo.commit(parent)?.tree;
        let step = HostStep {
            commit,
            before,
            paths: changed_paths(repo, before, commit.tree)?,
        };
        for branch in &branches {
            search.look_for_branch(branch, &step)?;
        }
        // Work that another clone published has no record here, only the trailer of its copy.
        let mut named = ids_in(commit, SOURCE);
        named.retain(|id| !recorded.contains(id));
        for piece in pieces.iter().filter(|piece| named.contains(&piece.end)) {
            let copy = PublishedCopy {
                pieces: vec![piece.end],
                is_squash: false,
                change: piece.change(project)?,
            };
            let end = copy.change.after;
            search.add_run(&[copy], end, &step)?;
        }
    }
    let position = |id: Id| pieces.iter().position(|piece| piece.end == id);
    (search.arrivals).sort_by_cached_key(|arrival| position(arrival.copy.pieces[0]));
    Ok(search.arrivals)
}

/// One commit of the host's, as a change to its first parent.
struct HostStep<'a> {
    commit: &'a CommitDetails,
    /// The tree of that parent.
    before: Id,
    paths: HashSet<BString>,
}

/// A publication that has work which is not known to be merged.
struct OpenBranch<'a> {
    copies: &'a [PublishedCopy],
    /// The host's commits that came after it was published. An earlier one cannot have merged it.
    later_commits: HashSet<Id>,
    /// The paths that any of the copies changes.
    paths: HashSet<BString>,
    /// For each copy, the paths that it changes and that the whole branch leaves changed.
    lasting_paths: Vec<HashSet<BString>>,
    /// The tips of the host's branches on which reviewers have added commits to it.
    reviewed_tips: Vec<Id>,
}

impl<'a> OpenBranch<'a> {
    fn of(
        project: &HostedProject,
        host: &HostBranch,
        publication: &'a PastPublication,
        synced: Id,
    ) -> Result<Self> {
        let (repo, &PastPublication { base, tip, .. }) = (project.repo(), publication);
        let net = changed_paths(repo, repo.commit(base)?.tree, repo.commit(tip)?.tree)?;
        let (mut paths, mut lasting_paths) = (HashSet::new(), Vec::new());
        for copy in &publication.copies {
            let own = changed_paths(repo, copy.change.before, copy.change.after)?;
            lasting_paths.push(&own & &net);
            paths.extend(own);
        }
        let later_commits = HashSet::from_iter(repo.commits_between(&[host.tip], &[base, synced])?);
        let reviewed_tips = if later_commits.is_empty() || repo.is_ancestor(tip, host.tip)? {
            Vec::new()
        } else {
            host.fetch_branches_beyond(repo, tip)?
        };
        Ok(Self {
            copies: &publication.copies,
            later_commits,
            paths,
            lasting_paths,
            reviewed_tips,
        })
    }
}

struct Search<'a> {
    project: &'a HostedProject,
    /// The pieces that have not been found yet.
    wanted: HashSet<Id>,
    arrivals: Vec<Arrival>,
}

impl Search<'_> {
    /// Adds the copies of `branch` that `step` brings.
    fn look_for_branch(&mut self, branch: &OpenBranch<'_>, step: &HostStep<'_>) -> Result {
        let (repo, copies) = (self.project.repo(), branch.copies);
        if !branch.later_commits.contains(&step.commit.id) || branch.paths.is_disjoint(&step.paths)
        {
            return Ok(());
        }
        // A squash of the branch with its reviewers' commits stands for a merge of all those commits.
        for &tip in &branch.reviewed_tips {
            let whole = TreeChange {
                before: copies[0].change.before,
                after: repo.commit(tip)?.tree,
            };
            if self.has(step.commit.tree, whole)? {
                self.add_run(copies, whole.after, step)?;
            }
        }
        for last in (0..copies.len()).rev() {
            if branch.lasting_paths[last].is_subset(&step.paths) {
                self.add_run(&copies[..=last], copies[last].change.after, step)?;
            }
        }
        Ok(())
    }

    /// Adds the longest run at the end of `copies` that `step` brings. They lead to the tree `end`.
    ///
    /// A copy can overwrite the lines of an earlier one. So what must be there for each copy is the
    /// change from just before that copy up to `end`.
    fn add_run(&mut self, copies: &[PublishedCopy], end: Id, step: &HostStep<'_>) -> Result {
        let from = |copy: &PublishedCopy| TreeChange {
            before: copy.change.before,
            after: end,
        };
        let mut run = Vec::new();
        for copy in copies.iter().rev().filter(|copy| self.wants(copy)) {
            if !self.has(step.commit.tree, from(copy))? {
                break;
            }
            run.push(copy);
        }
        // The host may have had the start of the run all along, such as the absence of a file.
        while let Some(first) = run.last()
            && (self.has(step.before, first.change)? || self.has(step.before, from(first))?)
        {
            run.pop();
        }
        for copy in run {
            self.wanted.retain(|id| !copy.pieces.contains(id));
            self.arrivals.push(Arrival {
                copy: copy.clone(),
                commit: step.commit.id,
                host_before: step.before,
            });
        }
        Ok(())
    }

    /// Forgets each arrival that came on one side of `merge`, and that the merge does not take whole.
    fn take_back_what_a_merge_dropped(&mut self, merge: &CommitDetails) -> Result {
        for arrival in std::mem::take(&mut self.arrivals) {
            if merge.parents.len() > 1 && self.is_dropped(&arrival, merge)? {
                self.wanted.extend(arrival.copy.pieces);
            } else {
                self.arrivals.push(arrival);
            }
        }
        Ok(())
    }

    /// Whether `merge` has neither the change of `arrival`, nor all that its side made of that change.
    fn is_dropped(&self, arrival: &Arrival, merge: &CommitDetails) -> Result<bool> {
        let repo = self.project.repo();
        if self.has(merge.tree, arrival.copy.change)? {
            return Ok(false);
        }
        let mut sides = Vec::new();
        for &parent in &merge.parents {
            if repo.is_ancestor(arrival.commit, parent)? {
                sides.push(parent);
            }
        }
        let [side] = sides[..] else {
            return Ok(false);
        };
        let since_arrival = TreeChange {
            before: arrival.host_before,
            after: repo.commit(side)?.tree,
        };
        Ok(!self.has(merge.tree, since_arrival)?)
    }

    fn wants(&self, copy: &PublishedCopy) -> bool {
        !copy.pieces.is_empty() && copy.pieces.iter().all(|id| self.wanted.contains(id))
    }

    fn has(&self, tree: Id, change: TreeChange) -> Result<bool> {
        Ok((self.project.repo()).has_change(tree, change, self.project.checklist(), |_| false)?)
    }
}

/// The commits that `tip` has and `base` lacks, oldest first.
fn commits_after(repo: &Repo, base: Id, tip: Id) -> Result<Vec<CommitDetails>> {
    let commits = repo.commits_between(&[tip], &[base])?;
    let graph = NewCommits::new(tip, parents_of(repo, commits)?);
    let in_order = graph.in_order().iter();
    in_order.map(|&id| Ok(repo.commit_details(id)?)).collect()
}
