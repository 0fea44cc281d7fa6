//! The `inspect` operation: an entry file by file, with each description beside its change.

use std::collections::HashMap;

use claimhook_core::change::{Change, FileDiff};
use claimhook_core::claim::Claim;
use claimhook_core::decision::ClaimRecord;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_core::text::normal;
use claimhook_git::{ClaimRecordIds, Diff};

use super::show::{ClaimedWork, EntryDetails, show};
use super::version::{EntryVersion, changed_lines};
use crate::evaluation::EvaluationContext;
use crate::gate::Gate;
use crate::ledger::{LogEntry, LogEvent, LogFilter, read_log};
use crate::move_branch::{MAX_RACES, kept_moving};
use crate::queue::QueueEntry;

/// How many of a task's latest entries in the log are searched for earlier attempts.
const MAX_EARLIER: u32 = 20;

/// An entry with all that a page shows of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct EntryInspection {
    /// The entry. Its landing has a diff only if that changes other lines than the claims' diffs do.
    pub details: EntryDetails,
    /// What an action needs, to apply to just this.
    pub version: EntryVersion,
    /// Each claim with its files, oldest first.
    pub claims: Vec<InspectedClaim>,
    /// The task's earlier pushes that were not accepted, and how their entries closed, oldest first.
    pub earlier: Vec<LogEntry>,
}

/// One claim of an entry, held against its change.
#[derive(Debug)]
#[non_exhaustive]
pub struct InspectedClaim {
    /// What the gate recorded of it.
    pub record: ClaimRecord,
    /// As much of the claim as can be read.
    pub claim: Claim,
    /// Each path that it lists, and then each other that changed.
    pub files: Vec<InspectedFile>,
}

/// One path of a claim or of its change.
#[derive(Debug)]
#[non_exhaustive]
pub struct InspectedFile {
    /// The path as a claim spells it.
    pub path: String,
    /// What the claim says of it, if it lists it.
    pub description: Option<String>,
    change: Option<Change>,
    /// The deletion that makes `change` a rename.
    renamed_from: Option<Change>,
}

impl InspectedFile {
    /// Its content before and after, or `None` if it did not change.
    pub fn read(&self, gate: &Gate) -> Result<Option<FileDiff>> {
        let (from, max_bytes) = (self.renamed_from.as_ref(), gate.policy().limits.file_bytes);
        let read = |change| gate.repo().file_diff(change, from, max_bytes);
        Ok(self.change.as_ref().map(read).transpose()?)
    }
}

/// The entry of `gate` that `wanted` names: an open one, or else a closed one.
pub fn inspect(gate: &Gate, wanted: &str) -> Result<EntryInspection> {
    let (mut details, version) = show_with_version(gate, wanted)?;
    if let Some(landing) = &mut details.landing {
        let claimed = details
            .work
            .iter()
            .flat_map(|work| changed_lines(&work.diff));
        landing.diff.take_if(|diff| changed_lines(diff).eq(claimed));
    }
    let claims = details.entry.decision.claims.iter().zip(&details.work);
    Ok(EntryInspection {
        claims: claims
            .map(|(record, work)| inspect_claim(gate, record, work))
            .collect::<Result<_>>()?,
        earlier: earlier_attempts(gate, &details.entry)?,
        details,
        version,
    })
}

/// The details of an entry and its version, both for one tip of its branch.
fn show_with_version(gate: &Gate, wanted: &str) -> Result<(EntryDetails, EntryVersion)> {
    let repo = gate.repo();
    for _ in 0..MAX_RACES {
        let branches = repo.refs(&["refs/heads/"])?;
        let details = show(repo, gate.policy(), "refs/heads/", wanted)?;
        let version = EntryVersion::of(&EvaluationContext::on_server(gate), &details.entry)?;
        let branch = repo.read_ref(&details.entry.decision.reference)?;
        if branch.id.is_null()
            || branches
                .iter()
                .any(|it| it.name == branch.name && it.id == branch.id)
        {
            return Ok((details, version));
        }
    }
    Err(kept_moving("its branch"))
}

fn inspect_claim(gate: &Gate, record: &ClaimRecord, work: &ClaimedWork) -> Result<InspectedClaim> {
    let repo = gate.repo();
    let (claim, _) = Claim::salvage(work.claim.as_deref().unwrap_or_default().as_bytes());
    let before = repo.merged_tree(&record.base_ids()?, &gate.policy().checklist)?;
    let mut changes = match repo.diff(before, repo.commit(record.end_id()?)?.tree, usize::MAX)? {
        Diff::Changes(changes) => changes,
        Diff::TooLarge(_) => Vec::new(),
    };
    changes.retain(|change| record.file.as_ref() != Some(&change.name()));
    Ok(InspectedClaim {
        record: record.clone(),
        files: pair_with_descriptions(&claim, changes),
        claim,
    })
}

/// Gives each of `changes` its description, and joins the two halves of each rename that `claim` names.
fn pair_with_descriptions(claim: &Claim, changes: Vec<Change>) -> Vec<InspectedFile> {
    let as_changed = |change| (normal(&Change::name(&change)), change);
    let mut unclaimed: HashMap<String, Change> = changes.into_iter().map(as_changed).collect();
    let mut files = Vec::new();
    for claimed in &claim.changes {
        let change = unclaimed.remove(&normal(&claimed.path));
        let is_added = change.as_ref().is_some_and(|it| it.old.is_none());
        let from = (claimed.from.as_deref().map(normal))
            .filter(|from| is_added && unclaimed.get(from).is_some_and(|it| it.new.is_none()));
        files.push(InspectedFile {
            path: change.as_ref().map_or(claimed.path.clone(), Change::name),
            description: Some(claimed.description.clone()),
            renamed_from: from.and_then(|from| unclaimed.remove(&from)),
            change,
        });
    }
    let mut rest: Vec<Change> = unclaimed.into_values().collect();
    rest.sort_by(|a, b| a.path.cmp(&b.path));
    files.extend(rest.into_iter().map(|change| InspectedFile {
        path: change.name(),
        description: None,
        change: Some(change),
        renamed_from: None,
    }));
    files
}

fn earlier_attempts(gate: &Gate, entry: &QueueEntry) -> Result<Vec<LogEntry>> {
    let Some(task) = &entry.decision.task else {
        return Ok(Vec::new());
    };
    let filter = LogFilter {
        task: Some(task.clone()),
        limit: Some(MAX_EARLIER),
        ..LogFilter::default()
    };
    let mut logged = read_log(gate.ledger(), &filter)?;
    let own = logged
        .iter()
        .position(|it| it.decision.new == entry.decision.new);
    logged.truncate(own.unwrap_or(logged.len()));
    logged.retain(|it| {
        matches!(it.event, LogEvent::Push | LogEvent::Close)
            && it.decision.verdict != Verdict::Accepted
    });
    Ok(logged)
}
