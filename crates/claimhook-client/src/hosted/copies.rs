//! Makes the commits that `publish` pushes: a copy of each piece of work, on top of the host's tip.

use std::collections::HashSet;

use bstr::BString;
use claimhook_core::checklist::Item;
use claimhook_core::error::Result;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, counted, one_line};
use claimhook_git::commit_copy::{CopyContent, copy_commit};
use claimhook_git::config::Config;
use claimhook_git::{Id, MergeRules, TreeChange};

use super::host_merge::HostMerge;
use super::project::HostedProject;
use super::publications::{
    REMAINDER_SUBJECT, SOURCE, SQUASHED, with_trailers, without_own_trailers,
};
use super::trees::{apply, done_titles, ticked_items, without_bookkeeping};
use super::work::WorkPiece;

/// The longest subject that is made from an item's title.
const MAX_SUBJECT_CHARS: usize = 72;

/// Which work is published as one commit, with none of its history.
pub enum Squash {
    All,
    /// The pieces that were published so before. Their history stays hidden for good.
    Pieces(HashSet<Id>),
}

/// A chain of temporary commits on the host's tip.
pub struct Copies<'a> {
    project: &'a HostedProject,
    rules: MergeRules<'a>,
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
        squash: &Squash,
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
            rules,
            sign: Config::of(repo).is_true("commit.gpgSign")?,
            target,
            tree: host_tree,
            tip: host_tip,
            commits: Vec::new(),
            remainder: Vec::new(),
        };
        let (hidden, shown): (Vec<&WorkPiece>, Vec<&WorkPiece>) =
            merge.unpublished.iter().partition(|piece| match squash {
                Squash::All => true,
                Squash::Pieces(pieces) => pieces.contains(&piece.end),
            });
        let squashed_tree = match squash {
            Squash::All => target,
            Squash::Pieces(_) => {
                (hidden.iter()).try_fold(host_tree, |tree, piece| copies.with_piece(tree, piece))?
            }
        };
        copies.add_squash(&hidden, squashed_tree, gate_tip)?;
        for piece in shown {
            let tree = copies.with_piece(copies.tree, piece)?;
            let message = message_of(piece, &ticked_items(project, copies.tree, tree)?);
            copies.add(
                piece.end,
                tree,
                &with_trailers(&message, SOURCE, &[piece.end]),
            )?;
        }
        let remainder = repo.changes(copies.tree, target)?.into_iter();
        copies.remainder = remainder.map(|change| change.name()).collect();
        copies.add(
            gate_tip,
            target,
            &with_trailers(REMAINDER_SUBJECT, SOURCE, &[gate_tip]),
        )?;
        Ok(copies)
    }

    /// `tree` with the change of `piece`, if that is still needed there.
    fn with_piece(&self, tree: Id, piece: &WorkPiece) -> Result<Id> {
        if tree == self.target {
            return Ok(tree);
        }
        let change = piece.change(self.project)?;
        if !self.is_needed(tree, change)? {
            return Ok(tree);
        }
        apply(self.project, tree, change, self.target, &self.rules)
    }

    /// Adds one commit with `tree` for all of `pieces`. It names the ticked items, and takes no word
    /// from any message.
    fn add_squash(&mut self, pieces: &[&WorkPiece], tree: Id, gate_tip: Id) -> Result {
        let message = match &ticked_items(self.project, self.tree, tree)?[..] {
            [] => "Accepted work".to_owned(),
            [item] => subject_of(item),
            items => {
                let list: String = items
                    .iter()
                    .map(|it| format!("- {}\n", subject_of(it)))
                    .collect();
                format!("Complete {}\n\n{list}", counted(items.len(), "item"))
            }
        };
        let ends = Vec::from_iter(pieces.iter().map(|piece| piece.end));
        let author = ends.last().copied().unwrap_or(gate_tip);
        self.add(author, tree, &with_trailers(&message, SQUASHED, &ends))
    }

    /// Whether `change` does something that is still to be done in `tree`.
    ///
    /// This holds back merged work even where the record of what was published is lost.
    fn is_needed(&self, tree: Id, change: TreeChange) -> Result<bool> {
        let repo = self.project.repo();
        let ticked = ticked_items(self.project, change.before, change.after)?;
        if !ticked.is_empty() {
            let to_tick = ticked_items(self.project, tree, self.target)?;
            if ticked
                .iter()
                .any(|item| to_tick.iter().any(|it| it.title == item.title))
            {
                return Ok(true);
            }
            let done = done_titles(self.project, tree)?;
            if ticked.iter().all(|item| done.contains(&item.title)) {
                return Ok(false);
            }
        }
        let remaining = repo.changes(tree, self.target)?;
        let remaining: HashSet<BString> = remaining.into_iter().map(|it| it.path).collect();
        let own = repo.changes(change.before, change.after)?;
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
            message,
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
        .map(|commit| without_own_trailers(&commit.message))
        .filter(|message| !message.is_empty())
        .collect();
    if paragraphs.len() != 1
        && let Some(item) = ticked.first()
    {
        paragraphs.insert(0, subject_of(item));
    }
    if paragraphs.is_empty() {
        return "Accepted work".to_owned();
    }
    paragraphs.join("\n\n")
}

fn subject_of(item: &Item) -> String {
    one_line(&clip(&mask(&item.title), MAX_SUBJECT_CHARS))
}
