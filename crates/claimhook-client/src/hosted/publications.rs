//! The record of what was published and merged: a ref in the clone for each publication, which is
//! never removed, and the trailers in the commits that `publish` and `sync` make.

use claimhook_core::error::Result;
use claimhook_git::{CommitDetails, Id, RefEdit, Repo, TreeChange, parse_id};

/// The prefix of the refs. The host's tip follows, and then that of the published branch.
const REF_PREFIX: &str = "refs/claimhook/published/";

/// In a published commit: the commit of the gate's that it is a copy of.
pub const SOURCE: &str = "Claimhook-Source";

/// In a published commit: each commit of the gate's whose history it hides.
pub(crate) const SQUASHED: &str = "Claimhook-Squashed";

/// In a commit of `sync`: a commit of the gate's whose copy the host has merged.
pub(crate) const MERGED: &str = "Claimhook-Merged";

/// In a commit of `sync`: a former tip of the host's branch, which the host has since rewritten.
pub(crate) const REWRITTEN: &str = "Claimhook-Rewritten";

/// The subject of the last commit, where the pieces of work do not add up to the gate's tree.
pub(crate) const REMAINDER_SUBJECT: &str = "Keep what was changed while merging";

/// The commits that one `publish` made, or was about to push.
pub(crate) struct PastPublication {
    /// The host's tip, on which they stand.
    pub base: Id,
    pub tip: Id,
    /// Oldest first.
    pub copies: Vec<PublishedCopy>,
}

/// One commit of a publication.
#[derive(Clone)]
pub(crate) struct PublishedCopy {
    /// The pieces of work that it stands for: one, several in a squash, or none in the remainder.
    pub pieces: Vec<Id>,
    pub is_squash: bool,
    pub change: TreeChange,
}

impl PastPublication {
    /// All that the clone `repo` has published.
    pub fn all(repo: &Repo) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for found in repo.refs(&[REF_PREFIX])? {
            let base = found.name[REF_PREFIX.len()..].split('/').next();
            if let Some(Ok(base)) = base.map(parse_id) {
                all.push(Self::read(repo, base, found.id)?);
            }
        }
        Ok(all)
    }

    /// Stores the commits from `base` to `tip` in `repo`, and records them as its own.
    pub fn record(repo: &Repo, base: Id, tip: Id) -> Result {
        let edit = RefEdit::set(&format!("{REF_PREFIX}{base}/{tip}"), tip);
        Ok(repo.keep(tip, &[base], || repo.edit_refs(&[edit]))?)
    }

    fn read(repo: &Repo, base: Id, tip: Id) -> Result<Self> {
        let (mut copies, mut commit) = (Vec::new(), repo.commit_details(tip)?);
        while let [parent] = commit.parents[..]
            && commit.id != base
        {
            let parent = repo.commit_details(parent)?;
            let mut pieces = ids_in(&commit, SQUASHED);
            let is_squash = !pieces.is_empty();
            if commit.subject() != REMAINDER_SUBJECT {
                pieces.extend(ids_in(&commit, SOURCE));
            }
            copies.push(PublishedCopy {
                pieces,
                is_squash,
                change: TreeChange {
                    before: parent.tree,
                    after: commit.tree,
                },
            });
            commit = parent;
        }
        copies.reverse();
        Ok(Self { base, tip, copies })
    }

    /// The pieces of work that it has.
    pub fn pieces(&self) -> impl Iterator<Item = Id> {
        self.copies.iter().flat_map(|copy| &copy.pieces).copied()
    }
}

/// The commits that the trailer `key` names in the message of `commit`.
///
/// Any line counts, since a squash quotes and indents the messages that it joins.
pub(crate) fn ids_in(commit: &CommitDetails, key: &str) -> Vec<Id> {
    let value =
        |line: &str| parse_id(line.trim().strip_prefix(key)?.strip_prefix(':')?.trim()).ok();
    commit.message.lines().filter_map(value).collect()
}

/// `message` with a trailer `key` for each of `ids`, after any trailers that it has.
pub(crate) fn with_trailers(message: &str, key: &str, ids: &[Id]) -> String {
    let message = message.trim();
    let last_paragraph = message.rsplit_once("\n\n").map(|(_, last)| last);
    let has_trailers =
        last_paragraph.is_some_and(|it| it.lines().all(|line| key_of(line).is_some()));
    let gap = if has_trailers || ids.is_empty() {
        "\n"
    } else {
        "\n\n"
    };
    let trailers: String = ids.iter().map(|id| format!("{key}: {id}\n")).collect();
    format!("{message}{gap}{trailers}")
}

/// `message` without any of claimhook's trailers.
pub(crate) fn without_own_trailers(message: &str) -> String {
    let is_own = |key: &str| key.to_lowercase().starts_with("claimhook-");
    let lines = message
        .lines()
        .filter(|line| !key_of(line).is_some_and(is_own));
    Vec::from_iter(lines).join("\n").trim().to_owned()
}

/// The key of `line`, if the line has the form of a trailer.
fn key_of(line: &str) -> Option<&str> {
    let (key, _) = line.trim().split_once(':')?;
    (!key.contains(' ')).then_some(key)
}
