//! Finds the published work that the host has merged: by a merge, a rebase, a squash or a cherry-pick.
//!
//! `sync` takes whatever merged work the host's tip lacks for reverted. So a wrong "merged" would undo
//! work, while a wrong "not merged" only leaves it to an ordinary merge. A published commit therefore
//! counts as merged only where a commit of the host's has its whole change. No message, tick or
//! likeness is enough.

use std::cmp::Reverse;
use std::collections::HashSet;

use bstr::BString;
use claimhook_core::error::Result;
use claimhook_core::ranges::NewCommits;
use claimhook_git::{CommitDetails, Id, Repo, TreeChange};

use super::project::{HostBranch, HostedProject};
use super::publications::{PastPublication, PublishedCopy, SOURCE, ids_in};
use super::work::WorkPiece;

/// A published commit that the host has merged.
pub struct Arrival {
    pub copy: PublishedCopy,
    /// The host's first commit that has its change.
    pub commit: Id,
    /// The tree of that commit's first parent.
    host_before: Id,
}

/// Finds the copies of `pieces` that have arrived on `host` since the commit `synced`, in the order of
/// the pieces.
pub fn find_arrivals(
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

fn changed_paths(repo: &Repo, old: Id, new: Id) -> Result<HashSet<BString>> {
    let changes = repo.changes(old, new)?.into_iter();
    Ok(changes.map(|change| change.path).collect())
}

/// The commits that `tip` has and `base` lacks, oldest first.
fn commits_after(repo: &Repo, base: Id, tip: Id) -> Result<Vec<CommitDetails>> {
    let commits = repo.commits_between(&[tip], &[base])?.into_iter();
    let parents = commits.map(|id| Ok((id, repo.commit(id)?.parents)));
    let graph = NewCommits::new(tip, parents.collect::<Result<_>>()?);
    let in_order = graph.in_order().iter();
    in_order.map(|&id| Ok(repo.commit_details(id)?)).collect()
}
