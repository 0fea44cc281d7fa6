//! The files under `.claim/`: the claim that a new commit writes, as against an old one that comes
//! back, and which other changes there are bookkeeping.
//!
//! No rule reads bookkeeping, so it may hold only what was checked as a claim. Any other change there
//! is work, to be listed, counted and judged.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::checks::size;
use claimhook_core::checks::size::MAX_UNCHECKED_BYTES;
use claimhook_core::claim::{self, Claim, is_claim_path};
use claimhook_core::error::Result;
use claimhook_core::paths::spell;
use claimhook_core::secrets;
use claimhook_core::text::{self, normal};
use claimhook_git::{Commit, Id, Repo, parse_id};

use super::merges::entries_at;

/// How many commits back a claim is recognised as an old one.
///
/// An older one is still held against the diff, and judged.
const STALE_SEARCH_DEPTH: usize = 2000;

/// The most claim files of one change that are looked for in history. Any more count as new.
const MAX_CLAIM_FILES: usize = 256;

/// A claim file as one commit writes it.
pub(crate) struct WrittenClaim {
    pub commit: Id,
    pub path: String,
    pub entry: TreeEntry,
    /// As much of the claim as could be read.
    pub claim: Claim,
    /// Why it is not a valid claim; empty if it is.
    pub faults: Vec<String>,
}

impl WrittenClaim {
    /// The claim's task in normal form, if the claim is readable.
    pub fn task(&self) -> Option<String> {
        self.faults.is_empty().then(|| normal(&self.claim.task_id))
    }
}

/// The claim that `commit` writes among its `changes`, given those that `earlier` new commits wrote.
///
/// One that a revert or a merge only brings back does not count.
pub(crate) fn find_written_claim(
    repo: &Repo,
    id: Id,
    commit: &Commit,
    changes: &[Change],
    earlier: &[WrittenClaim],
) -> Result<Option<WrittenClaim>> {
    let mut fresh = Vec::new();
    let is_written = |change: &&Change| is_claim_path(&change.path) && change.new.is_some();
    for (index, change) in changes.iter().filter(is_written).enumerate() {
        if let Some(entry) = &change.new
            && (index >= MAX_CLAIM_FILES
                || !(is_stale(repo, commit, &change.path, entry, earlier)?
                    || is_blend_of_parents(repo, commit, &change.path, entry)?))
        {
            fresh.push((change.name(), entry));
        }
        if fresh.len() == 2 {
            break;
        }
    }
    let Some((path, entry)) = fresh.first() else {
        return Ok(None);
    };
    let fault = match fresh.get(1) {
        Some((other, _)) => Some(format!(
            "the same commit also writes {other}, and a commit has one claim"
        )),
        None => why_unreadable(entry),
    };
    let (claim, faults) = match fault {
        Some(fault) => (Claim::default(), vec![fault]),
        None => {
            let content = without_secrets(repo.blob(entry)?);
            let (claim, mut faults) = Claim::salvage(&content);
            if faults.is_empty() {
                faults.extend(size::unchecked_claim_content(&claim, &content));
            }
            (claim, faults)
        }
    };
    Ok(Some(WrittenClaim {
        commit: id,
        path: path.clone(),
        entry: (*entry).clone(),
        claim,
        faults,
    }))
}

/// The `content` of a claim file, with any secret masked. Such a claim is rejected, and its words
/// still reach the log and the draft of a new claim.
fn without_secrets(content: Vec<u8>) -> Vec<u8> {
    let text = text::decode(&content);
    if secrets::find(&text).is_empty() {
        return content;
    }
    secrets::mask(&text).as_bytes().to_vec()
}

/// Why `entry` cannot be a claim, whatever its content.
fn why_unreadable(entry: &TreeEntry) -> Option<String> {
    if !entry.is_file() {
        let kind = format!("{:?}", entry.kind).to_lowercase();
        Some(format!("the claim is a {kind}, not a regular file"))
    } else if entry.bytes > claim::MAX_BYTES {
        Some(format!(
            "the claim is too large: {} bytes, and the limit is {} (1 MiB)",
            entry.bytes,
            claim::MAX_BYTES
        ))
    } else {
        None
    }
}

/// Whether `entry` was the claim at `path` somewhere in the history of `commit`.
fn is_stale(
    repo: &Repo,
    commit: &Commit,
    path: &[u8],
    entry: &TreeEntry,
    earlier: &[WrittenClaim],
) -> Result<bool> {
    let blob = parse_id(&entry.id)?;
    match earlier.iter().position(|it| it.entry.id == entry.id) {
        // No accepted commit can hold what the repository lacked, so the usual claim needs no walk.
        None if repo.is_only_pushed(blob) => return Ok(false),
        // Going back to an earlier wording of the claim that is being mended is one more mend.
        Some(first) if commit.parents.len() == 1 && are_one_task(&earlier[first..]) => {
            return Ok(false);
        }
        _ => {}
    }
    Ok(repo.once_held(&commit.parents, path, blob, STALE_SEARCH_DEPTH)?)
}

/// Whether every readable one of `claims` is for the task of the first.
fn are_one_task(claims: &[WrittenClaim]) -> bool {
    let first = claims.first().and_then(WrittenClaim::task);
    claims
        .iter()
        .filter_map(WrittenClaim::task)
        .all(|task| Some(task) == first)
}

/// Whether a merge only mixes the lines of its two parents' claims.
///
/// `git merge -X ours` does that, and so does resolving a conflict in the claim.
fn is_blend_of_parents(
    repo: &Repo,
    commit: &Commit,
    path: &[u8],
    entry: &TreeEntry,
) -> Result<bool> {
    let [ours, theirs] = commit.parents[..] else {
        return Ok(false);
    };
    let lines = |entry: Option<&TreeEntry>| -> Result<HashSet<Vec<u8>>> {
        let readable = entry.filter(|entry| why_unreadable(entry).is_none());
        let bytes = readable.map_or(Ok(Vec::new()), |entry| repo.blob(entry))?;
        Ok(bytes.lines().map(<[u8]>::to_vec).collect())
    };
    let lines_in = |parent| lines(repo.entry_in(parent, path)?.as_ref());
    let (merged, ours, theirs) = (lines(Some(entry))?, lines_in(ours)?, lines_in(theirs)?);
    Ok(!merged.is_subset(&ours)
        && !merged.is_subset(&theirs)
        && merged.difference(&ours).all(|line| theirs.contains(line)))
}

/// The path of a claim file in `tree`: the usual one if it is there, or else any.
pub(crate) fn find_left_over_claim(repo: &Repo, tree: Id) -> Result<Option<String>> {
    let names = repo.names_in(tree, claim::DIRECTORY.as_bytes())?;
    Ok(names
        .iter()
        .map(|name| format!("{}/{}", claim::DIRECTORY, spell(name)))
        .filter(|path| is_claim_path(path.as_bytes()))
        .min_by_key(|path| path != claim::DEFAULT_PATH))
}

/// After this many files that are no bookkeeping the rest are not looked into, since each can cost
/// a walk through history.
const MAX_STRAY_FILES: usize = 2;

/// What the claim files of one range may be made of.
pub(crate) struct KnownClaims<'a> {
    /// The commits that the range builds on.
    pub bases: &'a [Id],
    /// The claim that the range is held against.
    pub in_force: Option<&'a WrittenClaim>,
    /// All the claims that the push writes.
    pub written: &'a [WrittenClaim],
}

impl KnownClaims<'_> {
    /// `net` without its bookkeeping under `.claim/`.
    pub(crate) fn drop_bookkeeping(&self, repo: &Repo, net: Vec<Change>) -> Result<Vec<Change>> {
        // A range with an unreadable claim is rejected, and its draft should list only the work.
        let is_unreadable = self.in_force.is_some_and(|claim| !claim.faults.is_empty());
        let (mut work, mut looked_into, mut strays) = (Vec::new(), 0, 0);
        for change in net {
            if is_claim_path(&change.path) && change.new.as_ref().is_none_or(TreeEntry::is_file) {
                looked_into += 1;
                let may_look = looked_into <= MAX_CLAIM_FILES && strays < MAX_STRAY_FILES;
                if is_unreadable
                    || self.is_in_force(&change)
                    || (may_look && self.is_bookkeeping(repo, &change)?)
                {
                    continue;
                }
                strays += usize::from(change.new.is_some());
            }
            work.push(change);
        }
        Ok(work)
    }

    fn is_in_force(&self, change: &Change) -> bool {
        let is_written_by = |claim: &WrittenClaim| {
            claim.path == change.name() && change.new.as_ref() == Some(&claim.entry)
        };
        self.in_force.is_some_and(is_written_by)
    }

    fn is_bookkeeping(&self, repo: &Repo, change: &Change) -> Result<bool> {
        let Some(entry) = &change.new else {
            // Every push replaces the usual file. Any other may be another agent's.
            return Ok(change.path == claim::DEFAULT_PATH);
        };
        if entry.bytes > claim::MAX_BYTES {
            return Ok(false);
        }
        let blob = parse_id(&entry.id)?;
        Ok(self.has_only_known_lines(repo, &change.path, entry)?
            || (!repo.is_only_pushed(blob)
                && repo.once_held(self.bases, &change.path, blob, STALE_SEARCH_DEPTH)?))
    }

    /// Whether `entry` takes each of its lines from a known claim at `path`, as a merge would.
    fn has_only_known_lines(&self, repo: &Repo, path: &[u8], entry: &TreeEntry) -> Result<bool> {
        let name = spell(path);
        let own = self.replaced_claims().chain(self.in_force);
        let own = own.filter(|claim| claim.path == name);
        let sources = entries_at(repo, self.bases, path)?.into_iter().flatten();
        let content = repo.blob(entry)?;
        let mut missing = HashMap::<&[u8], usize>::new();
        for line in content.lines() {
            *missing.entry(line).or_default() += 1;
        }
        for source in sources.chain(own.map(|claim| claim.entry.clone())) {
            if !source.is_file() || source.bytes > claim::MAX_BYTES {
                continue;
            }
            let known = repo.blob(&source)?;
            for line in known.lines() {
                if let Some(count) = missing.get_mut(line) {
                    *count = count.saturating_sub(1);
                }
            }
        }
        Ok(!missing.is_empty() && missing.values().all(|&count| count == 0))
    }

    /// The readable claims for the same task that the one in force replaces, while they are small.
    fn replaced_claims(&self) -> impl Iterator<Item = &WrittenClaim> {
        let task = self.in_force.and_then(WrittenClaim::task);
        let is_replaced = move |claim: &&WrittenClaim| {
            let is_in_force = self.in_force.is_some_and(|own| own.commit == claim.commit);
            task.is_some() && claim.task() == task && !is_in_force
        };
        let mut bytes = 0;
        let replaced = self.written.iter().rev().filter(is_replaced);
        replaced.take_while(move |claim| {
            bytes += claim.entry.bytes;
            bytes <= MAX_UNCHECKED_BYTES as u64
        })
    }
}
