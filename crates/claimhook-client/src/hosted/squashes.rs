//! Knows a published branch again in a commit of the host's that names no source.
//!
//! A wrong "yes" would drop work from the gate, and a wrong "no" only leaves it to an ordinary merge.

use std::collections::HashSet;

use claimhook_core::error::Result;
use claimhook_git::{CommitDetails, Id};

use super::project::HostedProject;
use super::publications::PublishedRange;
use super::trailers::{self, SOURCE};
use super::trees::{TreeChange, changes, ticked_items};

/// A branch that was published, with its commits.
pub struct PastPublication {
    pub range: PublishedRange,
    /// Oldest first.
    pub copies: Vec<CommitDetails>,
}

impl PastPublication {
    /// The gate's commits of which it has copies.
    pub fn sources(&self) -> Vec<Id> {
        let copies = self.copies.iter();
        copies.flat_map(|it| trailers::ids_in(it, SOURCE)).collect()
    }

    /// Whether the host's `step` changes one of its files, and ends with all its changes.
    fn is_whole_in(&self, project: &HostedProject, step: TreeChange) -> Result<bool> {
        let repo = project.repo();
        let (base, tip) = (
            repo.commit(self.range.base)?.tree,
            repo.commit(self.range.tip)?.tree,
        );
        let mut changes_any = false;
        for change in changes(repo, base, tip)? {
            let entry = repo.entry(step.after, &change.path)?;
            if entry == change.old {
                return Ok(false);
            }
            changes_any |= entry != repo.entry(step.before, &change.path)?;
        }
        if !changes_any {
            return Ok(false);
        }
        let merge =
            repo.merge_trees(base, step.after, tip, &project.merge_rules(self.range.base))?;
        Ok(merge.conflicts.is_empty() && merge.tree == step.after)
    }

    /// Whether the host's `step` ticks all that its `wanted` commits tick, with at least half of their lines.
    ///
    /// Reviewers may have edited the branch. Someone who did the same item by themselves wrote other lines.
    fn is_edited_in(
        &self,
        project: &HostedProject,
        wanted: &HashSet<Id>,
        step: TreeChange,
    ) -> Result<bool> {
        let repo = project.repo();
        let step_ticks = ticked_titles(project, step)?;
        if step_ticks.is_empty() {
            return Ok(false);
        }
        let (mut ticks, mut lines) = (HashSet::new(), HashSet::new());
        let mut before = repo.commit(self.range.base)?.tree;
        for copy in &self.copies {
            if trailers::ids_in(copy, SOURCE)
                .iter()
                .any(|it| wanted.contains(it))
            {
                let change = TreeChange {
                    before,
                    after: copy.tree,
                };
                ticks.extend(ticked_titles(project, change)?);
                lines.extend(changed_lines(project, change)?);
            }
            before = copy.tree;
        }
        if ticks.is_empty() || !ticks.is_subset(&step_ticks) {
            return Ok(false);
        }
        // Anyone who changes the same lines removes the same ones.
        if lines.iter().any(|line| line.starts_with('+')) {
            lines.retain(|line| line.starts_with('+'));
        }
        let shared = lines.intersection(&changed_lines(project, step)?).count();
        Ok(shared > 0 && 2 * shared >= lines.len())
    }
}

/// The one of `publications`, which are in order of size, that the host's `commit` squashes.
///
/// That is the largest that it has whole, or else the smallest that it has in an edited form.
pub fn find_squashed<'p>(
    project: &HostedProject,
    publications: &'p [PastPublication],
    wanted: &HashSet<Id>,
    commit: &CommitDetails,
) -> Result<Option<&'p PastPublication>> {
    let Some(&parent) = commit.parents.first() else {
        return Ok(None);
    };
    let step = TreeChange {
        before: project.repo().commit(parent)?.tree,
        after: commit.tree,
    };
    for publication in publications.iter().rev() {
        if publication.is_whole_in(project, step)? {
            return Ok(Some(publication));
        }
    }
    for publication in publications {
        if publication.is_edited_in(project, wanted, step)? {
            return Ok(Some(publication));
        }
    }
    Ok(None)
}

fn ticked_titles(project: &HostedProject, change: TreeChange) -> Result<HashSet<String>> {
    let (repo, path) = (project.repo(), project.checklist().as_bytes());
    if repo.id_at(change.before, path)? == repo.id_at(change.after, path)? {
        return Ok(HashSet::new());
    }
    let items = ticked_items(project, change.before, change.after)?;
    Ok(items.into_iter().map(|item| item.title).collect())
}

/// The lines with words that `change` adds or removes outside the checklist, each with its sign.
fn changed_lines(project: &HostedProject, change: TreeChange) -> Result<HashSet<String>> {
    let patch = (project.repo()).patch(change.before, change.after, Some(project.checklist()))?;
    let is_content = |line: &&str| {
        let is_header = line.starts_with("+++ ") || line.starts_with("--- ");
        line.starts_with(['+', '-']) && !is_header && line.contains(char::is_alphanumeric)
    };
    let without_spaces = |line: &str| line.split_whitespace().collect();
    Ok(patch
        .lines()
        .filter(is_content)
        .map(without_spaces)
        .collect())
}
