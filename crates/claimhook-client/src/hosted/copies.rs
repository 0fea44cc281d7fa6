//! Makes the commits that `publish` pushes: a copy of each piece of work, on top of the host's tip.

use std::collections::HashSet;

use bstr::BString;
use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::text::{clip, one_line};
use claimhook_git::Id;
use claimhook_git::checkout::with_trailer;
use claimhook_git::commit_copy::{CopyContent, copy_commit};
use claimhook_git::config::Config;

use super::host_merge::HostMerge;
use super::project::HostedProject;
use super::trailers::{self, SOURCE};
use super::trees::{TreeChange, apply, changes, done_titles, ticked_items, without_bookkeeping};
use super::work::WorkPiece;

/// The subject of the last commit, where the pieces of work do not add up to the gate's tree.
const REMAINDER_SUBJECT: &str = "Keep what was changed while merging";

/// The longest subject that is made from an item's title.
const MAX_SUBJECT_CHARS: usize = 72;

/// A chain of temporary commits on the host's tip.
pub struct Copies<'a> {
    project: &'a HostedProject,
    sign: bool,
    /// The tree with which the chain must end.
    target: Id,
    /// The tree of `tip`.
    tree: Id,
    pub tip: Id,
    /// Oldest first.
    pub commits: Vec<Id>,
    /// The paths that the last commit changes, if it is no piece's copy.
    pub remainder: Vec<String>,
}

impl<'a> Copies<'a> {
    /// Copies the unpublished work of `merge` onto `host_tip`. The gate's branch is at `gate_tip`.
    ///
    /// The chain ends with the tree of `merge`, less claims and skips, however its pieces apply.
    pub fn make(
        project: &'a HostedProject,
        merge: &HostMerge,
        gate_tip: Id,
        host_tip: Id,
    ) -> Result<Self> {
        let repo = project.repo();
        let host_tree = repo.commit(host_tip)?.tree;
        // Any claims and skips that the host has from before stay as they are.
        let whole = TreeChange {
            before: without_bookkeeping(project, host_tree)?,
            after: without_bookkeeping(project, merge.tree)?,
        };
        let rules = project.merge_rules(host_tip);
        let kept = repo.merge_trees(whole.before, host_tree, whole.after, &rules)?;
        let target = if kept.conflicts.is_empty() {
            kept.tree
        } else {
            whole.after
        };
        let mut copies = Self {
            project,
            sign: Config::of(repo).is_true("commit.gpgSign")?,
            target,
            tree: host_tree,
            tip: host_tip,
            commits: Vec::new(),
            remainder: Vec::new(),
        };
        for piece in &merge.unpublished {
            copies.add_piece(piece)?;
        }
        let remainder = changes(repo, copies.tree, copies.target)?.into_iter();
        copies.remainder = remainder.map(|change| change.name()).collect();
        copies.add(gate_tip, copies.target, REMAINDER_SUBJECT)?;
        Ok(copies)
    }

    fn add_piece(&mut self, piece: &WorkPiece) -> Result {
        if self.tree == self.target {
            return Ok(());
        }
        let change = piece.change(self.project)?;
        let ticked = ticked_items(self.project, change.before, change.after)?;
        if !self.is_needed(change, &ticked)? {
            return Ok(());
        }
        let tree = apply(self.project, self.tree, change, self.target)?;
        self.add(piece.end, tree, &message_of(piece, &ticked))
    }

    /// Whether `change`, which ticks `ticked`, does something that is still to be done.
    ///
    /// This holds back merged work even where the record of what was published is lost.
    fn is_needed(&self, change: TreeChange, ticked: &[Item]) -> Result<bool> {
        let repo = self.project.repo();
        if !ticked.is_empty() {
            let to_tick = ticked_items(self.project, self.tree, self.target)?;
            if ticked
                .iter()
                .any(|item| to_tick.iter().any(|it| it.title == item.title))
            {
                return Ok(true);
            }
            let done = done_titles(self.project, self.tree)?;
            if ticked.iter().all(|item| done.contains(&item.title)) {
                return Ok(false);
            }
        }
        let remaining = changes(repo, self.tree, self.target)?;
        let remaining: HashSet<BString> = remaining.into_iter().map(|it| it.path).collect();
        let own = changes(repo, change.before, change.after)?;
        Ok(own.iter().any(|it| remaining.contains(&it.path)))
    }

    /// Adds a copy of the commit `source` that has `tree`, unless that changes nothing.
    fn add(&mut self, source: Id, tree: Id, message: &str) -> Result {
        if tree == self.tree {
            return Ok(());
        }
        let repo = self.project.repo();
        let content = CopyContent {
            tree,
            parent: self.tip,
            message: &with_trailer(repo, message, &format!("{SOURCE}: {source}"))?,
        };
        self.tip = copy_commit(repo, source, &content, self.sign)?;
        self.tree = tree;
        self.commits.push(self.tip);
        Ok(())
    }
}

/// The message of a `piece` of one commit. Several are listed under the first `ticked` item's title.
fn message_of(piece: &WorkPiece, ticked: &[Item]) -> String {
    let mut paragraphs: Vec<String> = (piece.commits.iter())
        .map(|commit| trailers::without_own(&commit.message))
        .filter(|message| !message.is_empty())
        .collect();
    if paragraphs.len() != 1
        && let Some(item) = ticked.first()
    {
        paragraphs.insert(0, one_line(&clip(&item.title, MAX_SUBJECT_CHARS)));
    }
    if paragraphs.is_empty() {
        return "Accepted work".to_owned();
    }
    paragraphs.join("\n\n")
}
