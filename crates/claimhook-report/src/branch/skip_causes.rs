//! Finds out why each skipped item was skipped, from the runner's commits or from a dead letter.
//!
//! History is searched newest commit first. To see what one commit skips costs two reads of the
//! checklist. So the skip commits of an unbroken stretch of history are taken together: if their
//! subjects name just the items that the stretch skips, two reads serve for all of them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::rc::Rc;

use claimhook_core::bookkeeping::{
    REASON_TRAILER, SKIP_PREFIX, SkipCause, block_reason, requeue_reason,
};
use claimhook_core::checklist::{Checklist, ItemState};
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::text::clip;
use claimhook_git::{CommitDetails, Id, parse_id, write_atomically};
use serde::{Deserialize, Serialize};

use super::history::{CommitHistory, ItemTransition, VersionReader, cause_trailers};

/// Where a longer cause is cut off. Anyone who can push can write one.
const MAX_CAUSE_CHARS: usize = 40;

/// The most commits in a stretch, and so the most that are read after the answer could be known.
const MAX_STRETCH: usize = 1024;

/// Fewer skip commits than this are read one by one.
const MIN_TAKEN_TOGETHER: usize = 5;

/// The file in the git directory that holds the [`CauseCache`].
const CACHE_FILE: &str = "claimhook-causes.json";

/// The result of the last search.
///
/// With it, a search looks only at newer commits.
#[derive(Default, Serialize, Deserialize)]
struct CauseCache {
    /// The commit that was searched from, in hexadecimal.
    tip: String,
    /// The path of the checklist.
    checklist: String,
    causes: CausesByKey,
}

/// The causes that the runner's commits give for the skipped items of `checklist`.
///
/// `checklist` is the one at the tip of `history`.
pub(crate) fn from_commits(
    checklist: &Rc<Checklist>,
    history: &CommitHistory,
) -> Result<CausesByKey> {
    let (repo, path, tip) = (history.repo, history.checklist_path, history.tip);
    let mut search = CauseSearch::new(checklist, history);
    if search.is_complete() {
        return search.finish();
    }
    let file = repo.git_dir().join(CACHE_FILE);
    let cache = serde_json::from_slice::<CauseCache>(&fs::read(&file).unwrap_or_default())
        .ok()
        .filter(|cache| cache.checklist == path)
        .unwrap_or_default();
    let cached_tip = parse_id(&cache.tip).ok();
    let mut has_passed_merge = false;

    let mut commits = history.walk();
    while !search.is_complete()
        && let Some(commit) = commits.next().transpose()?
    {
        if Some(commit.id) == cached_tip {
            search.adopt(&cache.causes)?;
            // The rest were skipped by hand, unless a merge brought in commits not yet visited.
            if !has_passed_merge {
                break;
            }
        } else {
            has_passed_merge |= commit.parents.len() > 1;
            search.visit(&commit)?;
        }
    }
    let result = CauseCache {
        tip: tip.to_string(),
        checklist: path.to_owned(),
        causes: search.finish()?,
    };
    // A shallow clone may be deepened, and then give a better answer at the same tip.
    if cached_tip != Some(tip) && !repo.is_shallow() {
        // Without the cache the next search is only slower.
        let _ = write_atomically(&file, serde_json::json!(result).to_string().as_bytes());
    }
    Ok(result.causes)
}

/// The cause of a dead letter: its first finding that costs a strike, or else its first finding.
pub(crate) fn of_dead_letter(decision: &Decision) -> SkipCause {
    let codes = decision.codes();
    let code = codes.iter().find(|code| code.strikes()).or(codes.first());
    code.map_or(SkipCause::Unknown, |&code| SkipCause::Finding(code))
}

/// The cause of each skipped item, by the item's key; `None` if the runner did not skip it.
pub(crate) type CausesByKey = HashMap<String, Option<Skip>>;

/// What the runner's commit says of a skip.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Skip {
    pub cause: SkipCause,
    /// The agent's reason, if it was blocked.
    pub reason: Option<String>,
}

/// Commits in a row with no merge or requeue among them, which are not read yet.
#[derive(Default)]
struct Stretch {
    /// Those that give a cause, newest first.
    skips: Vec<Rc<CommitDetails>>,
    /// How many commits there are from the first of `skips` on.
    length: usize,
    /// The commit with which the stretch would go on.
    next: Option<Id>,
}

/// What a walk from the newest commit backwards has found so far.
struct CauseSearch<'a> {
    history: &'a CommitHistory<'a>,
    versions: VersionReader<'a>,
    /// The keys of the skipped items whose last skip has not been met yet.
    unresolved: HashSet<&'a str>,
    causes: CausesByKey,
    stretch: Stretch,
}

impl<'a> CauseSearch<'a> {
    /// A search for the causes of all the skipped items of `checklist`.
    fn new(checklist: &'a Rc<Checklist>, history: &'a CommitHistory<'a>) -> Self {
        let unresolved: HashSet<&str> = checklist
            .items()
            .iter()
            .filter(|item| item.state == ItemState::Skipped)
            .map(|item| item.key.as_str())
            .collect();
        Self {
            history,
            versions: VersionReader::new(history, checklist),
            causes: HashMap::from_iter(unresolved.iter().map(|&key| (key.to_owned(), None))),
            unresolved,
            stretch: Stretch::default(),
        }
    }

    /// Whether no older commit can change the answer.
    fn is_complete(&self) -> bool {
        self.unresolved.is_empty()
    }

    /// Takes in the next older `commit`.
    fn visit(&mut self, commit: &Rc<CommitDetails>) -> Result {
        if self.stretch.next != Some(commit.id) || self.stretch.length == MAX_STRETCH {
            self.end_stretch()?;
        }
        let is_requeue = requeue_reason(commit.subject()).is_some();
        let is_skip = cause_of(commit).is_some();
        match commit.parents[..] {
            [parent] if !is_requeue => {
                self.stretch.next = Some(parent);
                self.stretch
                    .skips
                    .extend(is_skip.then(|| Rc::clone(commit)));
                self.stretch.length += usize::from(!self.stretch.skips.is_empty());
            }
            _ => {
                self.end_stretch()?;
                if is_requeue || is_skip {
                    self.resolve_commit(commit)?;
                }
            }
        }
        Ok(())
    }

    /// Takes in what an earlier search found from the next older commit on.
    fn adopt(&mut self, causes: &CausesByKey) -> Result {
        self.end_stretch()?;
        for (key, cause) in causes {
            self.resolve(key, cause.clone());
        }
        Ok(())
    }

    /// The causes that the visited commits give.
    fn finish(mut self) -> Result<CausesByKey> {
        self.end_stretch()?;
        Ok(self.causes)
    }

    /// Records `cause` for the item `key`, unless a newer commit has already explained that item.
    fn resolve(&mut self, key: &str, cause: Option<Skip>) {
        if self.unresolved.remove(key) {
            self.causes.insert(key.to_owned(), cause);
        }
    }

    fn end_stretch(&mut self) -> Result {
        let Stretch { skips, .. } = std::mem::take(&mut self.stretch);
        self.resolve_skips(&skips)
    }

    /// Resolves `skips` together, or else each half of them.
    fn resolve_skips(&mut self, skips: &[Rc<CommitDetails>]) -> Result {
        if skips.len() < MIN_TAKEN_TOGETHER {
            return skips
                .iter()
                .try_for_each(|commit| self.resolve_commit(commit));
        }
        if self.is_complete() || self.resolve_by_subjects(skips)? {
            return Ok(());
        }
        let (newer, older) = skips.split_at(skips.len() / 2);
        self.resolve_skips(newer)?;
        self.resolve_skips(older)
    }

    /// Resolves the items that `skips` name, and tells whether that explains all that they did.
    /// If not, it resolves none.
    fn resolve_by_subjects(&mut self, skips: &[Rc<CommitDetails>]) -> Result<bool> {
        let Some(start) = self.history.first_parent(&skips[skips.len() - 1])? else {
            return Ok(false);
        };
        let after = self.versions.read(skips[0].tree)?;
        let before = self.versions.read(start.tree)?;
        let mut skipped = after.transitions_from(&before);
        skipped.retain(|transition| transition.to == ItemState::Skipped);
        skipped.sort_by(|a, b| a.item.title.cmp(&b.item.title));

        let mut commit_by_key = HashMap::new();
        for commit in skips {
            match item_named(commit.subject(), &skipped) {
                Some(key) if commit_by_key.insert(key, commit).is_none() => {}
                _ => return Ok(false),
            }
        }
        let mut keys = skipped
            .iter()
            .map(|transition| transition.item.key.as_str());
        if keys.any(|key| self.unresolved.contains(key) && !commit_by_key.contains_key(key)) {
            return Ok(false);
        }
        for (key, commit) in commit_by_key {
            self.resolve(key, cause_of(commit));
        }
        Ok(true)
    }

    /// Resolves the items whose state `commit` changes. It is a skip or a requeue.
    fn resolve_commit(&mut self, commit: &CommitDetails) -> Result {
        if self.is_complete() {
            return Ok(());
        }
        let Some(parent) = self.history.first_parent(commit)? else {
            return Ok(());
        };
        let cause = cause_of(commit);
        let after = self.versions.read(commit.tree)?;
        let before = self.versions.read(parent.tree)?;
        for transition in after.transitions_from(&before) {
            // An item that is met in a requeue was skipped by hand since, so older causes are void.
            let cause = cause
                .clone()
                .filter(|_| transition.to == ItemState::Skipped);
            self.resolve(&transition.item.key, cause);
        }
        Ok(())
    }
}

/// The key of the only item in `skipped`, which is sorted by title, whose title starts as a skip
/// commit's `subject` says. A new item does not count, since it may have been skipped under another
/// key.
fn item_named<'a>(subject: &str, skipped: &[ItemTransition<'a>]) -> Option<&'a str> {
    let (name, _failures) = subject.strip_prefix(SKIP_PREFIX)?.rsplit_once(" (")?;
    let first = skipped.partition_point(|transition| transition.item.title.as_str() < name);
    let from_first = &skipped[first..];
    let count = from_first.partition_point(|transition| transition.item.title.starts_with(name));
    let mut named = Vec::from_iter(&from_first[..count]);
    if count > 1 {
        // "T1" starts "T12" too. A lone title is taken as it is, since a long one is cut anywhere.
        named.retain(|named| !named.item.title[name.len()..].starts_with(char::is_alphanumeric));
    }
    match named[..] {
        [only] if only.from.is_some() => Some(&only.item.key),
        _ => None,
    }
}

/// The cause that the trailers of `commit` give. A block outweighs the failures before it.
fn cause_of(commit: &CommitDetails) -> Option<Skip> {
    let block = cause_trailers(commit).find(|&it| SkipCause::from(it) == SkipCause::Blocked);
    let cause = block.or_else(|| most_common(cause_trailers(commit).collect()))?;
    Some(Skip {
        cause: SkipCause::from(clip(cause, MAX_CAUSE_CHARS).as_ref()),
        reason: commit.trailers(REASON_TRAILER).next().map(block_reason),
    })
}

/// The cause that occurs most often, and of equally common ones the last.
///
/// An item gets one cause, so that the groups of causes add up to the number of skipped items.
fn most_common(causes: Vec<&str>) -> Option<&str> {
    let mut counts = HashMap::<&str, usize>::new();
    for cause in &causes {
        *counts.entry(cause).or_default() += 1;
    }
    causes.into_iter().max_by_key(|cause| counts[cause])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_common_cause_wins_and_then_the_last() {
        assert_eq!(
            most_common(vec!["verify", "verify", "timeout"]),
            Some("verify")
        );
        assert_eq!(
            most_common(vec!["verify", "no-change", "timeout"]),
            Some("timeout")
        );
        assert_eq!(most_common(Vec::new()), None);
    }
}
