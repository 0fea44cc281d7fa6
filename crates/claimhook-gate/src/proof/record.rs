//! The record of ticks: its lines, and which of them counts for an item.

use std::collections::{BTreeSet, HashMap, HashSet};

use claimhook_core::checklist::{Checklist, ItemState};
use claimhook_core::error::{Error, Result};
use claimhook_core::objection::Objection;
use claimhook_core::policy::Policy;
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_git::{Id, Journal, Repo};
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr as Hex};

use crate::hints::command_in;
use crate::ledger::{LedgerLock, proof_index};

/// The ref that holds the record, on the server and in a clone that has fetched it.
pub const PROOF_REF: &str = "refs/claimhook/proof";

/// The marks that an item has from one commit on, until it is ticked again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordedTick {
    /// The key that the item has in `commit`.
    pub item: String,
    /// The commit in which the item was ticked, or got this key by a move or a merge.
    pub commit: Id,
    /// What the tick earned. With none, it only keeps an earlier tick's marks from counting.
    pub marks: BTreeSet<ProofMark>,
    /// What the judge set aside for it.
    pub excused: Vec<Excuse>,
    /// What the examiner objected on the way to it.
    pub objections: Vec<Objection>,
    /// The work that earned the marks.
    pub work: WorkRange,
}

/// The change from the merge of `bases` to `end`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkRange {
    /// The commits that the work builds on.
    pub bases: Vec<Id>,
    /// Its last commit.
    pub end: Id,
}

/// A [`RecordedTick`] as one line of JSON. Later versions only add keys.
#[derive(Serialize, Deserialize)]
struct StoredTick {
    item: String,
    #[serde(with = "As::<Hex>")]
    commit: Id,
    marks: BTreeSet<ProofMark>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    excused: Vec<Excuse>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    objections: Vec<Objection>,
    #[serde(with = "As::<Vec<Hex>>")]
    bases: Vec<Id>,
    /// The work's last commit, where that is not `commit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(with = "As::<Option<Hex>>")]
    end: Option<Id>,
}

impl RecordedTick {
    /// A tick of `item` at the end of `work` that has earned nothing.
    pub(super) fn bare(item: &str, work: &WorkRange) -> Self {
        Self {
            item: item.to_owned(),
            commit: work.end,
            marks: BTreeSet::new(),
            excused: Vec::new(),
            objections: Vec::new(),
            work: work.clone(),
        }
    }

    fn to_line(&self) -> String {
        let stored = StoredTick {
            item: self.item.clone(),
            commit: self.commit,
            marks: self.marks.clone(),
            excused: self.excused.clone(),
            objections: self.objections.clone(),
            bases: self.work.bases.clone(),
            end: (self.work.end != self.commit).then_some(self.work.end),
        };
        serde_json::json!(stored).to_string()
    }

    fn from_line(line: &str) -> Option<Self> {
        let stored: StoredTick = serde_json::from_str(line).ok()?;
        Some(Self {
            work: WorkRange {
                bases: stored.bases,
                end: stored.end.unwrap_or(stored.commit),
            },
            commit: stored.commit,
            item: stored.item,
            marks: stored.marks,
            excused: stored.excused,
            objections: stored.objections,
        })
    }
}

/// Every tick that the gate has recorded, for all branches.
#[derive(Debug, Default)]
pub struct ProofRecord {
    /// Oldest first.
    ticks: Vec<RecordedTick>,
    /// The positions in `ticks` of each item's ticks, in ascending order.
    positions_by_item: HashMap<String, Vec<usize>>,
    /// How many of `ticks` the ref has.
    saved_count: usize,
}

impl ProofRecord {
    /// Reads the record of `repo`, which is empty if there is none. A line that cannot be read
    /// proves nothing, and is passed over.
    pub fn read(repo: &Repo) -> Result<Self> {
        let lines = Journal::new(repo, PROOF_REF)
            .lines()
            .map_err(|cause| unusable(repo, cause))?;
        let mut record = Self::default();
        for tick in lines.iter().flat_map(|it| RecordedTick::from_line(it)) {
            record.add(tick);
        }
        record.saved_count = record.ticks.len();
        Ok(record)
    }

    /// A record that has every tick of `items`, and may lack the others. So an item's first tick
    /// costs the same however long the record is.
    pub(super) fn read_for<'k>(
        repo: &Repo,
        lock: &LedgerLock<'_>,
        items: impl Iterator<Item = &'k str>,
    ) -> Result<Self> {
        let tip = repo
            .read_ref(PROOF_REF)
            .map_err(|cause| unusable(repo, cause))?
            .id;
        if tip.is_null() {
            return Ok(Self::default());
        }
        if !proof_index::covers(lock, tip)? {
            let record = Self::read(repo)?;
            let keys = record.positions_by_item.keys().map(String::as_str);
            proof_index::extend_to(lock, tip, keys)?;
            return Ok(record);
        }
        for item in items {
            if proof_index::contains(lock, item)? {
                return Self::read(repo);
            }
        }
        Ok(Self::default())
    }

    /// The ticks of the item with the key `item`, newest first. The first whose commit a branch
    /// holds is the one that counts there.
    pub fn ticks_of(&self, item: &str) -> impl Iterator<Item = &RecordedTick> {
        self.positions_of(item).map(|position| self.at(position))
    }

    /// The tick at `position`. A later position is a newer tick.
    pub(crate) fn at(&self, position: usize) -> &RecordedTick {
        &self.ticks[position]
    }

    /// The position of the tick that counts at `tip`, for each of `items` that has one.
    pub(crate) fn standing_at<'k>(
        &self,
        repo: &Repo,
        tip: Id,
        items: &[&'k str],
    ) -> Result<HashMap<&'k str, usize>> {
        let ticks = items.iter().flat_map(|item| self.ticks_of(item));
        let mut held: HashSet<Id> = ticks.map(|tick| tick.commit).collect();
        // The commit of a push that never landed may have been pruned.
        held.retain(|&commit| repo.commit(commit).is_ok());
        for commit in repo.commits_between(&Vec::from_iter(held.iter().copied()), &[tip])? {
            held.remove(&commit);
        }
        let standing = |&item: &&'k str| {
            let mut positions = self.positions_of(item);
            let position = positions.find(|&at| held.contains(&self.at(at).commit))?;
            Some((item, position))
        };
        Ok(items.iter().filter_map(standing).collect())
    }

    /// Adds `tick` as the newest, to be written by [`Self::save`]. One with no marks is needed only
    /// if the item has others.
    pub(super) fn add(&mut self, tick: RecordedTick) {
        if tick.marks.is_empty()
            && tick.objections.is_empty()
            && !self.positions_by_item.contains_key(&tick.item)
        {
            return;
        }
        let positions = self.positions_by_item.entry(tick.item.clone());
        positions.or_default().push(self.ticks.len());
        self.ticks.push(tick);
    }

    /// Writes the ticks that were added since [`Self::read_for`], or the first of a new record.
    pub(super) fn save(self, repo: &Repo, lock: &LedgerLock<'_>) -> Result {
        let added = &self.ticks[self.saved_count..];
        let lines: Vec<String> = added.iter().map(RecordedTick::to_line).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let journal = Journal::new(repo, PROOF_REF);
        let tip = lock.write_refs(repo, [PROOF_REF], || journal.append(&lines));
        let keys = added.iter().map(|tick| tick.item.as_str());
        proof_index::extend_to(lock, tip.map_err(|cause| unusable(repo, cause))?, keys)
    }

    fn positions_of(&self, item: &str) -> impl Iterator<Item = usize> {
        let positions = self.positions_by_item.get(item);
        positions.into_iter().flatten().rev().copied()
    }
}

/// Explains a failure to read or write the record.
fn unusable(repo: &Repo, cause: claimhook_git::Error) -> Error {
    let cause = format!("cannot use the record of proof marks, {PROOF_REF}: {cause}");
    Error::environment(cause).with_hint(format!(
        "If it is damaged, an operator restores that ref from a backup or a clone, or runs \
         `{} update-ref -d {PROOF_REF}`, after which the done items count as unchecked.",
        command_in("git", repo.git_dir())
    ))
}

/// The checklist in `commit`. It is empty for a null commit, and for a file that is absent or over
/// `limits.file_bytes`.
pub(crate) fn read_checklist(repo: &Repo, policy: &Policy, commit: Id) -> Result<Vec<u8>> {
    if commit.is_null() {
        return Ok(Vec::new());
    }
    let file = repo.file_entry(commit, &policy.checklist)?;
    match file.filter(|file| file.bytes <= policy.limits.file_bytes) {
        Some(file) => Ok(repo.blob(&file)?),
        None => Ok(Vec::new()),
    }
}

/// The keys of the items that are done in `commit`.
pub(crate) fn done_items(repo: &Repo, policy: &Policy, commit: Id) -> Result<HashSet<String>> {
    let checklist = Checklist::parse(&read_checklist(repo, policy, commit)?);
    let items = checklist.items().iter();
    let done = items.filter(|item| item.state == ItemState::Done);
    Ok(done.map(|item| item.key.clone()).collect())
}
