//! The `inspect` operation: an entry file by file, with each description beside its change.

use std::collections::BTreeMap;

use claimhook_core::change::{Body, Change, EntryKind, FileDiff, Side};
use claimhook_core::claim::Claim;
use claimhook_core::decision::ClaimRecord;
use claimhook_core::error::Result;
use claimhook_core::finding::Verdict;
use claimhook_core::text::{decode, normal};

use super::patch::{Patch, changed_lines, changes};
use super::show::{ClaimedWork, EntryDetails, show};
use crate::gate::Gate;
use crate::ledger::{LogEntry, LogEvent, LogFilter, read_log};
use crate::queue::QueueEntry;

/// How many of a task's latest entries in the log are searched for earlier attempts.
const MAX_EARLIER: u32 = 20;

/// An entry with all that a page shows of it.
#[derive(Debug)]
pub struct EntryInspection {
    /// The entry. Its landing has a diff only if that changes other lines than the claims' diffs do.
    pub details: EntryDetails,
    /// Each claim with its files, oldest first.
    pub claims: Vec<InspectedClaim>,
    /// The task's earlier pushes that were not accepted, and how their entries closed, oldest first.
    pub earlier: Vec<LogEntry>,
}

/// One claim of an entry, held against its change.
#[derive(Debug)]
pub struct InspectedClaim {
    /// What the gate recorded of it.
    pub record: ClaimRecord,
    /// As much of the claim as can be read.
    pub claim: Claim,
    /// Each path that it lists, and then each other that changed. Generated files come last.
    pub files: Vec<InspectedFile>,
}

/// One path of a claim or of its change.
#[derive(Debug, Default)]
pub struct InspectedFile {
    /// The path as a claim spells it.
    pub path: String,
    /// What the claim says of it, if it lists it.
    pub description: Option<String>,
    /// Whether a program wrote it, and no finding is about it.
    pub is_generated: bool,
    change: Option<Change>,
    /// The deletion that makes `change` a rename.
    renamed_from: Option<Change>,
}

impl InspectedFile {
    /// Its content before and after, or `None` if it did not change.
    pub fn read(&self, gate: &Gate) -> Result<Option<FileDiff>> {
        let (repo, from) = (gate.repo(), self.renamed_from.as_ref());
        let Some(change) = &self.change else {
            return Ok(None);
        };
        let mut diff = repo.file_diff(change, from, gate.policy().limits.file_bytes)?;
        let old = &from.unwrap_or(change).old;
        for (side, entry) in [(&mut diff.before, old), (&mut diff.after, &change.new)] {
            if let (
                Some(Side {
                    body: Body::Text(text),
                    ..
                }),
                Some(entry),
            ) = (side, entry)
                && entry.kind != EntryKind::Submodule
            {
                *text = faithful_text(&repo.blob(entry)?);
            }
        }
        Ok(Some(diff))
    }
}

/// The entry of `gate` that `wanted` names: an open one, or else a closed one.
pub fn inspect(gate: &Gate, wanted: &str) -> Result<EntryInspection> {
    let mut details = show(
        gate.repo(),
        gate.policy(),
        Some(gate.ledger()),
        "refs/heads/",
        wanted,
    )?;
    if let Some(landing) = &mut details.landing {
        let mut claimed = Vec::from_iter(
            details
                .work
                .iter()
                .flat_map(|work| changed_lines(&work.diff.text)),
        );
        claimed.sort_unstable();
        landing.diff.take_if(|diff| {
            let mut landed = Vec::from_iter(changed_lines(&diff.text));
            landed.sort_unstable();
            landed == claimed
        });
    }
    let claims = details.entry.decision.claims.iter().zip(&details.work);
    Ok(EntryInspection {
        claims: claims
            .map(|(record, work)| inspect_claim(gate, record, work))
            .collect::<Result<_>>()?,
        earlier: earlier_attempts(gate, &details.entry)?,
        details,
    })
}

fn inspect_claim(gate: &Gate, record: &ClaimRecord, work: &ClaimedWork) -> Result<InspectedClaim> {
    let repo = gate.repo();
    let (claim, _) = Claim::salvage(work.claim.as_deref().unwrap_or_default().as_bytes());
    let before = repo.merged_tree(&record.bases, &gate.policy().checklist)?;
    let mut changes = changes(repo, before, record.end)?;
    changes.retain(|change| record.file.as_ref() != Some(&change.name()));
    let mut files = pair_with_descriptions(&claim, changes);
    join_unnamed_renames(&mut files, &work.diff);
    for file in &mut files {
        file.is_generated = file.renamed_from.is_none() && work.diff.folds(&file.path);
    }
    files.sort_by_key(|file| file.is_generated);
    Ok(InspectedClaim {
        record: record.clone(),
        files,
        claim,
    })
}

/// Joins the halves of each rename in `patch` that the claim has as a deletion and an addition.
fn join_unnamed_renames(files: &mut Vec<InspectedFile>, patch: &Patch) {
    let unpaired = (files.iter().enumerate())
        .filter(|(_, file)| file.change.is_some() && file.renamed_from.is_none());
    let positions = BTreeMap::from_iter(unpaired.map(|(at, file)| (file.path.clone(), at)));
    for (old, new) in patch.renames() {
        if let (Some(&old), Some(&new)) = (positions.get(old), positions.get(new))
            && files[old]
                .change
                .as_ref()
                .is_some_and(|it| it.new.is_none())
            && files[new]
                .change
                .as_ref()
                .is_some_and(|it| it.old.is_none())
        {
            let of_old = files[old].description.take();
            files[new].renamed_from = files[old].change.take();
            let descriptions = files[new].description.take().into_iter().chain(of_old);
            files[new].description = descriptions.reduce(|new, old| format!("{new}\n{old}"));
        }
    }
    files.retain(|file| file.change.is_some() || file.description.is_some());
}

/// Gives each of `changes` its description, and joins the two halves of each rename that `claim` names.
///
/// Each change is in the result once, also where two paths differ only in their Unicode form.
fn pair_with_descriptions(claim: &Claim, changes: Vec<Change>) -> Vec<InspectedFile> {
    let mut unclaimed: BTreeMap<String, Vec<Change>> = BTreeMap::new();
    for change in changes {
        unclaimed
            .entry(normal(&change.name()))
            .or_default()
            .push(change);
    }
    let mut take = |path: &str, fits: fn(&Change) -> bool| {
        let alike = unclaimed.get_mut(&normal(path))?;
        let exact = alike.iter().position(|it| it.name() == path && fits(it));
        let position = exact.or_else(|| alike.iter().position(fits))?;
        Some(alike.remove(position))
    };
    let own_changes: Vec<Option<Change>> = claim
        .changes
        .iter()
        .map(|it| take(&it.path, |_| true))
        .collect();
    let mut files = Vec::new();
    for (claimed, change) in claim.changes.iter().zip(own_changes) {
        let is_added = change.as_ref().is_some_and(|it| it.old.is_none());
        let from = claimed.from.as_deref().filter(|_| is_added);
        files.push(InspectedFile {
            path: change.as_ref().map_or(claimed.path.clone(), Change::name),
            description: Some(claimed.description.clone()),
            renamed_from: from.and_then(|from| take(from, |it| it.new.is_none())),
            change,
            is_generated: false,
        });
    }
    files.extend(
        unclaimed
            .into_values()
            .flatten()
            .map(|change| InspectedFile {
                path: change.name(),
                change: Some(change),
                ..InspectedFile::default()
            }),
    );
    files
}

/// `bytes` as text in which no difference is lost: a byte that is not UTF-8 is written as `\xE9`.
///
/// A byte order mark alone does not make UTF-16, since a shell would run the lines after it.
fn faithful_text(bytes: &[u8]) -> String {
    let has_mark = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    let nul_count = bytes.iter().filter(|&&byte| byte == 0).count();
    if has_mark && 4 * nul_count >= bytes.len() {
        return decode(bytes).into_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text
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
