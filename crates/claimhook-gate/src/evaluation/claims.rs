//! Finds the claim that a new commit writes, and tells it from an old one that comes back.

use std::collections::HashSet;

use bstr::ByteSlice;
use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::checks::size;
use claimhook_core::claim::{self, Claim, is_claim_path};
use claimhook_core::error::Result;
use claimhook_core::paths::spell;
use claimhook_core::secrets;
use claimhook_core::text::{self, normal};
use claimhook_git::{Commit, Id, Repo, parse_id};

/// How many commits back a claim is recognised as an old one.
///
/// An older one is still held against the diff, and judged.
pub const STALE_SEARCH_DEPTH: usize = 2000;

/// The most claim files of one change that are looked for in history. Any more count as new.
pub const MAX_CLAIM_FILES: usize = 256;

/// A claim file as one commit writes it.
pub struct WrittenClaim {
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
pub fn find_written_claim(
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
    match earlier
        .iter()
        .position(|written| written.entry.id == entry.id)
    {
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
        let bytes = readable
            .map(|entry| repo.blob(entry))
            .transpose()?
            .unwrap_or_default();
        Ok(bytes.lines().map(<[u8]>::to_vec).collect())
    };
    let lines_in = |parent| lines(repo.entry(repo.commit(parent)?.tree, path)?.as_ref());
    let (merged, ours, theirs) = (lines(Some(entry))?, lines_in(ours)?, lines_in(theirs)?);
    Ok(!merged.is_subset(&ours)
        && !merged.is_subset(&theirs)
        && merged.difference(&ours).all(|line| theirs.contains(line)))
}

/// The path of a claim file in `tree`: the usual one if it is there, or else any.
pub fn find_left_over_claim(repo: &Repo, tree: Id) -> Result<Option<String>> {
    let names = repo.names_in(tree, claim::DIRECTORY.as_bytes())?;
    Ok(names
        .iter()
        .map(|name| format!("{}/{}", claim::DIRECTORY, spell(name)))
        .filter(|path| is_claim_path(path.as_bytes()))
        .min_by_key(|path| path != claim::DEFAULT_PATH))
}
