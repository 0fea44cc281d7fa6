//! Finds the published work that the host has merged, whether by a merge, a rebase or a squash.
//!
//! Most such commits still have the trailer that names their source. A squash with a message of its
//! own is known by its content, in `squashes`.

use std::collections::{HashMap, HashSet};

use claimhook_core::error::Result;
use claimhook_core::ranges::NewCommits;
use claimhook_git::{CommitDetails, Id, Repo};

use super::project::HostedProject;
use super::publications::PublishedRange;
use super::squashes::{PastPublication, find_squashed};
use super::trailers::{self, SOURCE};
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
        let publication = PastPublication {
            copies: commits_after(repo, range.base, range.tip)?,
            range,
        };
        if search.wants_any(&publication.sources()) {
            publications.push(publication);
        }
    }
    publications.sort_by_key(|publication| publication.copies.len());
    let mut candidates = Vec::new();
    let mut seen = HashSet::new();
    for base in publications.iter().map(|it| it.range.base) {
        let after_base = commits_after(repo, base, host_tip)?.into_iter();
        candidates.extend(after_base.filter(|commit| seen.insert(commit.id)));
    }
    search.read_trailers(&candidates);
    candidates.retain(|commit| trailers::ids_in(commit, SOURCE).is_empty());
    for candidate in &candidates {
        publications.retain(|publication| search.wants_any(&publication.sources()));
        if let Some(squashed) = find_squashed(project, &publications, &search.wanted, candidate)? {
            search.add(&squashed.sources(), candidate.id);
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
