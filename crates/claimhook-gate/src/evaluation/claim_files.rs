//! Which changes under `.claim/` are bookkeeping. No rule reads those, so they may hold only what
//! was checked as a claim. Any other change there is work, to be listed, counted and judged.

use std::collections::HashMap;

use bstr::ByteSlice;
use claimhook_core::change::{Change, TreeEntry};
use claimhook_core::checks::size::MAX_UNCHECKED_BYTES;
use claimhook_core::claim::{self, is_claim_path};
use claimhook_core::error::Result;
use claimhook_git::{Id, Repo, parse_id};

use super::claims::{MAX_CLAIM_FILES, STALE_SEARCH_DEPTH, WrittenClaim};
use super::merges::entries_at;

/// After this many files that are no bookkeeping the rest are not looked into, since each can cost
/// a walk through history.
const MAX_STRAY_FILES: usize = 2;

/// What the claim files of one range may be made of.
pub struct KnownClaims<'a> {
    /// The commits that the range builds on.
    pub bases: &'a [Id],
    /// The claim that the range is held against.
    pub in_force: Option<&'a WrittenClaim>,
    /// All the claims that the push writes.
    pub written: &'a [WrittenClaim],
}

impl KnownClaims<'_> {
    /// `net` without its bookkeeping under `.claim/`.
    pub fn drop_bookkeeping(&self, repo: &Repo, net: Vec<Change>) -> Result<Vec<Change>> {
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
        let name = claimhook_core::paths::spell(path);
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
