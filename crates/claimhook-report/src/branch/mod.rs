//! Where each item stands: the checklist at the tip that the gate has accepted, combined with the
//! review queue. Every operation of this crate starts from a [`BranchState`].

pub mod history;
pub(crate) mod item_names;
pub mod proof;
pub mod skip_causes;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use claimhook_client::RepoLocation;
use claimhook_core::attempt::AttemptRecord;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::{Checklist, Item, ItemState, Progress};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::finding::Verdict;
use claimhook_core::import::import_advice;
use claimhook_core::objection::Objection;
use claimhook_core::operation::Reporter;
use claimhook_core::policy::{Policy, PolicyChange};
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_core::strikes::keys_of_item;
use claimhook_core::text::fingerprint;
use claimhook_gate::ledger::{Ledger, LogEntry, LogFilter, read_attempts, read_log};
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_git::{Id, Repo, branch_name, browse, is_valid_ref_name};
use serde::Serialize;

use self::history::{CommitHistory, VersionReader};
use self::proof::marks_of_items;
use crate::night::{AttemptJournal, NightFiles};

/// How many other branches are suggested in place of one that does not exist.
const MAX_SUGGESTED_BRANCHES: usize = 10;

/// A branch as the gate has accepted it, with the policy that applies there.
pub(crate) struct AcceptedBranch {
    /// The name, without `refs/heads/`.
    pub name: String,
    /// The last accepted commit; null if there is none yet.
    pub tip: Id,
    pub policy: Policy,
}

impl AcceptedBranch {
    /// Finds the branch `requested`, or else the default one. `location` must be up to date.
    ///
    /// A requested branch must exist. The default one may not, since a new gate has no commits.
    pub fn find(
        location: &RepoLocation,
        requested: Option<&str>,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let policy = location.policy(reporter);
        let default = default_branch(location, &policy)?;
        let name = branch_name(requested.unwrap_or(&default)).to_owned();
        if !policy.branches.guarded.matches(&name) {
            reporter.warning(&format!(
                "the gate does not guard {name}, so no tick there was checked"
            ));
        }

        let repo = location.repo();
        let prefix = location.branch_prefix();
        let reference = format!("{prefix}{name}");
        let tip = if is_valid_ref_name(&reference) {
            repo.read_ref(&reference)?.id
        } else {
            repo.null_id()
        };

        if tip.is_null() {
            let cause = format!("the gate has no branch {name}");
            let suggestion = suggest_branches(repo, &prefix)?;
            if requested.is_some() {
                let hint = suggestion.unwrap_or_else(|| "Push to it first.".to_owned());
                return Err(Error::new(ErrorKind::NotFound, cause).with_hint(hint));
            }
            if let Some(suggestion) = suggestion {
                reporter.warning(&format!("{cause}. {suggestion}"));
            }
        }
        Ok(Self { name, tip, policy })
    }

    /// Reads the checklist at the tip, and the review queue.
    pub fn read_state<'a>(&'a self, repo: &'a Repo) -> Result<BranchState<'a>> {
        BranchState::read(repo, &self.policy, self.tip)
    }
}

/// The server's default branch. A clone prefers its upstream branch, if the gate guards that.
fn default_branch(location: &RepoLocation, policy: &Policy) -> Result<String> {
    Ok(match location {
        RepoLocation::Server(gate) => gate.repo().default_branch()?.name,
        RepoLocation::Clone(upstream) if policy.branches.guarded.matches(&upstream.branch) => {
            upstream.branch.clone()
        }
        RepoLocation::Clone(upstream) => upstream
            .default_branch()?
            .unwrap_or_else(|| upstream.branch.clone()),
    })
}

/// A sentence that names some of the branches below `prefix`, or `None` if there are none.
fn suggest_branches(repo: &Repo, prefix: &str) -> Result<Option<String>> {
    let branches = repo.refs(&[prefix])?;
    let names: Vec<&str> = branches
        .iter()
        .take(MAX_SUGGESTED_BRANCHES)
        .map(|branch| &branch.name[prefix.len()..])
        .collect();
    if names.is_empty() {
        return Ok(None);
    }
    let names = names.join(", ");
    Ok(Some(format!("Name one with --branch, such as: {names}.")))
}

/// The four groups in which items are counted. Each item is in exactly one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProgressBucket {
    /// Marked `[x]`.
    Done,
    /// Marked `[ ]`, with no work on it in the review queue.
    Pending,
    /// Marked `[!]`.
    Skipped,
    /// Marked `[ ]`, while work on it waits in the review queue.
    Parked,
}

impl ProgressBucket {
    /// The bucket of an item in `state`. `is_queued` is asked of a pending item only.
    pub(crate) fn of(state: ItemState, is_queued: impl FnOnce() -> bool) -> Self {
        match state {
            ItemState::Done => Self::Done,
            ItemState::Skipped => Self::Skipped,
            ItemState::Pending if is_queued() => Self::Parked,
            ItemState::Pending => Self::Pending,
        }
    }

    /// How many of `buckets` are of each kind.
    pub(crate) fn count(buckets: impl Iterator<Item = Self>) -> Progress {
        let mut progress = Progress::default();
        for bucket in buckets {
            match bucket {
                Self::Done => progress.done += 1,
                Self::Pending => progress.pending += 1,
                Self::Skipped => progress.skipped += 1,
                Self::Parked => progress.parked += 1,
            }
        }
        progress
    }
}

impl fmt::Display for ProgressBucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the queue and the history tell about one item.
pub(crate) struct ItemStatus {
    pub bucket: ProgressBucket,
    /// The open entries that worked on it, as positions in the queue, oldest first.
    pub entries: Vec<usize>,
    /// Why it was skipped; `None` if it is not skipped.
    pub cause: Option<SkipCause>,
    /// The agent's reason, if it was skipped as blocked.
    pub reason: Option<String>,
    /// How it is known to be done; empty if it is not done.
    pub proof: Vec<ProofMark>,
    /// What the judge set aside when it was done.
    pub excused: Vec<Excuse>,
    /// What the examiner had objected by then.
    pub objections: Vec<Objection>,
}

/// The checklist at one commit, the open queue entries, and where that leaves each item.
pub(crate) struct BranchState<'a> {
    pub repo: &'a Repo,
    pub checklist_path: &'a str,
    /// The latest changes to the gate's policy.
    pub policy_changes: &'a [PolicyChange],
    /// The commit that was read; null for a branch with no commits.
    pub tip: Id,
    /// Has no items if there is no file.
    pub checklist: Rc<Checklist>,
    /// The open entries of all branches, oldest first.
    pub queue: Vec<QueueEntry>,
    pub history: CommitHistory<'a>,
    has_checklist_file: bool,
    /// One for each item of `checklist`.
    statuses: Vec<ItemStatus>,
}

impl<'a> BranchState<'a> {
    /// Reads the checklist at `tip`, which is null for a branch with no commits, and the queue.
    pub fn read(repo: &'a Repo, policy: &'a Policy, tip: Id) -> Result<Self> {
        let checklist_path = policy.checklist.as_str();
        let file = if tip.is_null() {
            None
        } else {
            browse::file_id(repo, repo.commit(tip)?.tree, checklist_path)?
        };
        let content = history::content_of(repo, file)?;
        let checklist = Rc::new(Checklist::parse(&content.unwrap_or_default()));
        let queue = queue::entries(repo, queue::OPEN)?;
        let history = CommitHistory::new(repo, checklist_path, tip);
        let mut causes = skip_causes::from_commits(&checklist, &history)?;
        let index = EntryIndex::new(&queue);
        let status_of = |(item, (proof, excused, objections)): (&Item, _)| {
            let entries = match item.state {
                ItemState::Done => Vec::new(),
                ItemState::Pending | ItemState::Skipped => index.entries_for(item),
            };
            let bucket = ProgressBucket::of(item.state, || !entries.is_empty());
            let mut decisions = entries.iter().map(|&position| &queue[position].decision);
            let last_dead_letter = decisions.rfind(|decision| decision.dead_letter);
            // What the runner's commit gives wins over a dead letter's cause.
            let skip = causes.remove(&item.key).flatten();
            let cause = (bucket == ProgressBucket::Skipped).then(|| {
                (skip.as_ref().map(|skip| skip.cause.clone()))
                    .or_else(|| last_dead_letter.map(skip_causes::of_dead_letter))
                    .unwrap_or(SkipCause::Unknown)
            });
            ItemStatus {
                bucket,
                entries,
                cause,
                reason: skip.and_then(|skip| skip.reason),
                proof,
                excused,
                objections,
            }
        };
        let marks = marks_of_items(&checklist, &history)?;
        let statuses = checklist.items().iter().zip(marks).map(status_of).collect();
        Ok(Self {
            repo,
            checklist_path,
            policy_changes: &policy.changes,
            tip,
            checklist,
            queue,
            history,
            has_checklist_file: file.is_some(),
            statuses,
        })
    }

    /// Each item with its status, in the order of the checklist.
    pub fn items(&self) -> impl Iterator<Item = (&Item, &ItemStatus)> {
        self.checklist.items().iter().zip(&self.statuses)
    }

    /// The item at `position` in the checklist.
    pub fn item(&self, position: usize) -> &Item {
        &self.checklist.items()[position]
    }

    /// The status of the item at `position` in the checklist.
    pub(crate) fn item_status(&self, position: usize) -> &ItemStatus {
        &self.statuses[position]
    }

    /// The positions in the checklist of the items that pass `test`.
    pub(crate) fn positions_where(&self, test: impl Fn(&Item, &ItemStatus) -> bool) -> Vec<usize> {
        self.items()
            .enumerate()
            .filter(|(_, (item, status))| test(item, status))
            .map(|(position, _)| position)
            .collect()
    }

    /// The positions in the checklist of the items that were skipped for `cause`.
    pub(crate) fn skipped_for(&self, cause: &SkipCause) -> Vec<usize> {
        self.positions_where(|_, status| status.cause.as_ref() == Some(cause))
    }

    /// A fingerprint of which items are at `positions`, where they stand, and their open entries.
    pub(crate) fn version_of(&self, positions: &[usize]) -> String {
        let mut parts = Vec::new();
        for &position in positions {
            let status = self.item_status(position);
            parts.push(format!("{} {}", self.item(position).key, status.bucket));
            parts.extend(status.entries.iter().map(|&at| self.queue[at].name.clone()));
        }
        fingerprint(parts)
    }

    /// A reader for earlier versions of the checklist.
    pub(crate) fn version_reader(&self) -> VersionReader<'a> {
        VersionReader::new(&self.history, &self.checklist)
    }

    /// How many items are in each bucket.
    pub fn progress(&self) -> Progress {
        ProgressBucket::count(self.statuses.iter().map(|status| status.bucket))
    }

    /// Each cause with the items skipped for it: the largest group first, then by spelling.
    pub(crate) fn skipped_by_cause(&self) -> Vec<(&SkipCause, Vec<&Item>)> {
        let mut groups = HashMap::<&SkipCause, Vec<&Item>>::new();
        for (item, status) in self.items() {
            if let Some(cause) = &status.cause {
                groups.entry(cause).or_default().push(item);
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|(cause, items)| (Reverse(items.len()), cause.to_string()));
        groups
    }

    /// Says why `branch` has no items to count, or returns `None` if it has some.
    pub(crate) fn explain_no_items(&self, branch: &str) -> Result<Option<String>> {
        let path = self.checklist_path;
        let explanation = if let Some(advice) =
            import_advice(path).filter(|_| self.checklist.items().is_empty())
        {
            format!("{path} has no items. {advice}")
        } else if self.tip.is_null() {
            format!("{branch} has no commits yet, so there is no checklist.")
        } else if !self.has_checklist_file {
            self.explain_missing_file(branch)?
        } else if self.checklist.items().is_empty() {
            format!("{path} on {branch} has no items. Write each as \"- [ ] text\".")
        } else {
            return Ok(None);
        };
        Ok(Some(explanation))
    }

    /// Says what `branch` has in place of the checklist, such as a file named in another case.
    fn explain_missing_file(&self, branch: &str) -> Result<String> {
        let path = self.checklist_path;
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        let tree = self.repo.commit(self.tip)?.tree;
        let siblings = self.repo.names_in(tree, directory.as_bytes());
        let namesake = (siblings.iter().flatten())
            .map(|sibling| String::from_utf8_lossy(sibling))
            .find(|sibling| sibling.to_lowercase() == name.to_lowercase());
        Ok(match namesake {
            Some(found) if found == name => {
                format!("{path} on {branch} is not a regular file, so there is no checklist.")
            }
            Some(found) => format!(
                "{branch} has no {path}, but it has {found}. \
                 The policy's `checklist` must match in case."
            ),
            None => format!(
                "{branch} has no {path}, so there is no checklist. \
                 The policy's `checklist` names the file."
            ),
        })
    }
}

/// Queue entries by the keys of their tasks, so that no item is compared with every entry.
pub(crate) struct EntryIndex<'a> {
    positions_by_key: HashMap<&'a str, Vec<usize>>,
}

impl<'a> EntryIndex<'a> {
    /// Indexes `entries`. Answers are positions among them.
    pub fn new(entries: impl IntoIterator<Item = &'a QueueEntry>) -> Self {
        let mut positions_by_key = HashMap::<_, Vec<usize>>::new();
        for (position, entry) in entries.into_iter().enumerate() {
            for key in entry.decision.keys() {
                positions_by_key
                    .entry(key.as_str())
                    .or_default()
                    .push(position);
            }
        }
        Self { positions_by_key }
    }

    /// The positions of the entries that worked on `item`, in ascending order.
    pub(crate) fn entries_for(&self, item: &Item) -> Vec<usize> {
        // Working out an item's keys is the costly part, and most queues are empty.
        if self.positions_by_key.is_empty() {
            return Vec::new();
        }
        let mut positions: Vec<usize> = keys_of_item(item)
            .iter()
            .filter_map(|key| self.positions_by_key.get(key.as_str()))
            .flatten()
            .copied()
            .collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

/// The gate's ledger, which only the server has.
pub fn ledger_at(location: &RepoLocation) -> Option<&Ledger> {
    match location {
        RepoLocation::Server(gate) => Some(gate.ledger()),
        RepoLocation::Clone(_) => None,
    }
}

/// What the gate's log has with `verdict`, oldest first. A clone has no log.
pub(crate) fn log_with_verdict(location: &RepoLocation, verdict: Verdict) -> Result<Vec<LogEntry>> {
    let filter = LogFilter {
        verdict: Some(verdict),
        ..LogFilter::default()
    };
    ledger_at(location).map_or(Ok(Vec::new()), |ledger| read_log(ledger, &filter))
}

/// The attempts that are known at `location`, oldest first.
pub(crate) fn attempts_at(location: &RepoLocation, branch: &str) -> Result<Vec<AttemptRecord>> {
    match location {
        RepoLocation::Server(gate) => read_attempts(gate.ledger(), branch),
        RepoLocation::Clone(clone) => Ok(AttemptJournal::of(&NightFiles::of(&clone.repo)).read()),
    }
}
