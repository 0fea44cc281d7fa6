//! Finds the published work that the host has merged, whether by a merge, a rebase or a squash.
//!
//! Most such commits still have the trailer that names their source. A squash with a message of its
//! own is known by its content.

use std::collections::{HashMap, HashSet};

use claimhook_core::change::Change;
use claimhook_core::error::Result;
use claimhook_core::ranges::NewCommits;
use claimhook_git::{CommitDetails, Id, Repo};

use super::project::HostedProject;
use super::publications::PublishedRange;
use super::trailers::{self, SOURCE};
use super::trees::{changes, ticked_items};
use super::work::WorkPiece;

/// For each of `pieces` that `host_tip` has merged, the host's commit in which it arrived.
///
/// `gate_tip` has the pieces.
pub fn find_arrivals(
    project: &HostedProject,
    pieces: &[WorkPiece],
    gate_tip: Id,
    host_tip: Id,
) -> Result<HashMap<Id, Id>> {
    let repo = project.repo();
    let mut search = Search {
        wanted: pieces.iter().map(|piece| piece.end).collect(),
        arrivals: HashMap::new(),
    };
    if search.wanted.is_empty() {
        return Ok(search.arrivals);
    }
    search.read_trailers(&commits_after(repo, gate_tip, host_tip)?);
    let mut publications = Vec::new();
    for range in PublishedRange::all(repo)? {
        let copies = commits_after(repo, range.base, range.tip)?;
        let sources: Vec<Id> = copies
            .iter()
            .flat_map(|it| trailers::ids_in(it, SOURCE))
            .collect();
        publications.push((range, sources));
    }
    // A later publication repeats what an earlier one had, which may have arrived earlier.
    publications.sort_by_key(|(_, sources)| sources.len());
    for (range, sources) in publications {
        if !search.wants_any(&sources) {
            continue;
        }
        let candidates = commits_after(repo, range.base, host_tip)?;
        search.read_trailers(&candidates);
        if search.wants_any(&sources)
            && let Some(squash) = find_squash(project, range, &candidates)?
        {
            search.add(&sources, squash);
        }
    }
    Ok(search.arrivals)
}

struct Search {
    /// The pieces that have not been found yet.
    wanted: HashSet<Id>,
    arrivals: HashMap<Id, Id>,
}

impl Search {
    fn wants_any(&self, sources: &[Id]) -> bool {
        sources.iter().any(|source| self.wanted.contains(source))
    }

    fn add(&mut self, sources: &[Id], arrival: Id) {
        for source in sources {
            if self.wanted.remove(source) {
                self.arrivals.insert(*source, arrival);
            }
        }
    }

    fn read_trailers(&mut self, host_commits: &[CommitDetails]) {
        for commit in host_commits {
            self.add(&trailers::ids_in(commit, SOURCE), commit.id);
        }
    }
}

/// The commits that `tip` has and `base` lacks, oldest first.
fn commits_after(repo: &Repo, base: Id, tip: Id) -> Result<Vec<CommitDetails>> {
    let mut commits = HashMap::new();
    for id in repo.commits_between(&[tip], &[base])? {
        commits.insert(id, repo.commit_details(id)?);
    }
    let parents = commits.iter().map(|(&id, it)| (id, it.parents.clone()));
    let graph = NewCommits::new(tip, parents.collect());
    Ok(graph
        .in_order()
        .iter()
        .filter_map(|id| commits.remove(id))
        .collect())
}

/// The first of `candidates` that brings all of `range` to the host.
///
/// It must differ from the range's base in every file that the range changes. Then it either has all
/// those changes, or ticks the range's items: reviewers may have edited the branch before its merge.
fn find_squash(
    project: &HostedProject,
    range: PublishedRange,
    candidates: &[CommitDetails],
) -> Result<Option<Id>> {
    let repo = project.repo();
    let (base, tip) = (repo.commit(range.base)?.tree, repo.commit(range.tip)?.tree);
    let published = changes(repo, base, tip)?;
    let ticked = newly_done(project, base, tip)?;
    for candidate in candidates {
        let Some(&parent) = candidate.parents.first() else {
            continue;
        };
        let (before, after) = (repo.commit(parent)?.tree, candidate.tree);
        if !could_bring(repo, &published, before, after)? {
            continue;
        }
        let completes_the_ticks = ticked.is_subset(&newly_done(project, base, after)?)
            && !ticked.is_disjoint(&newly_done(project, before, after)?);
        if completes_the_ticks {
            return Ok(Some(candidate.id));
        }
        let merge = repo.merge_trees(base, after, tip, &project.merge_rules(range.base))?;
        if merge.conflicts.is_empty() && merge.tree == after {
            return Ok(Some(candidate.id));
        }
    }
    Ok(None)
}

/// Whether the step from `before` to `after` changes one of the `published` files, and leaves none of
/// them as it was before it was published.
fn could_bring(repo: &Repo, published: &[Change], before: Id, after: Id) -> Result<bool> {
    let mut changes_any = false;
    for change in published {
        let entry = repo.entry(after, &change.path)?;
        if entry == change.old {
            return Ok(false);
        }
        changes_any |= entry != repo.entry(before, &change.path)?;
    }
    Ok(changes_any)
}

/// The keys of the items that were ticked between the trees `before` and `after`.
fn newly_done(project: &HostedProject, before: Id, after: Id) -> Result<HashSet<String>> {
    let items = ticked_items(project, before, after)?;
    Ok(items.into_iter().map(|item| item.key).collect())
}
