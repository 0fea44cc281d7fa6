//! The `show` operation: an entry with its claims and their diffs, on the server or in a clone.

use std::collections::BTreeSet;

use claimhook_core::decision::ClaimRecord;
use claimhook_core::error::{ErrorKind, Result};
use claimhook_core::finding::Finding;
use claimhook_core::policy::Policy;
use claimhook_core::{claim, text};
use claimhook_git::Repo;
use serde::Serialize;

use super::landing_plan::{
    LandingMethod, LandingPlan, accepted_bases, rejected_work_in, waive_listed,
};
use super::patch::Patch;
use super::version::EntryVersion;
use crate::evaluation::EvaluationContext;
use crate::gate::Gate;
use crate::ledger::Ledger;
use crate::queue::{self, QueueEntry};
use crate::ref_update::RefUpdate;

/// All that an operator needs to decide on one entry.
#[derive(Debug, Serialize)]
pub struct EntryDetails {
    /// The entry, with its decision.
    #[serde(flatten)]
    pub entry: QueueEntry,
    /// Each claim with its diff, oldest first. It is empty if the content was withheld.
    pub work: Vec<ClaimedWork>,
    /// For an open entry with content, what `approve` would do to its branch as that now stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landing: Option<LandingPreview>,
    /// For an open entry, the names of the rejected ones whose work it carries.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub carries_rejected: BTreeSet<String>,
    /// For an open entry, what an action needs to apply to just what is shown here.
    #[serde(skip)]
    pub version: Option<EntryVersion>,
}

/// One claim of an entry, and the change that it covers.
#[derive(Debug, Serialize)]
pub struct ClaimedWork {
    /// The text of the claim file, if there is one that can be shown.
    pub claim: Option<String>,
    /// The net change as the gate saw it, as a patch.
    pub diff: Patch,
}

/// What `approve` would land, where that is not simply the diffs of the entry's claims.
#[derive(Debug, Default, Serialize)]
pub struct LandingPreview {
    /// How the work would get onto the branch, unless it cannot.
    pub method: Option<LandingMethod>,
    /// Why it cannot, such as a conflict.
    pub error: Option<String>,
    /// What to do about that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The whole change to the branch, as a patch.
    pub diff: Option<Patch>,
    /// The findings of the exact checks that the entry does not list yet, which stop `approve`.
    pub new_findings: Vec<Finding>,
}

/// The entry of `repo` that `wanted` names: an open one, or else a closed one.
///
/// `repo` has the gate's branches below `branch_prefix`. Only the server has a `ledger`.
pub fn show(
    repo: &Repo,
    policy: &Policy,
    ledger: Option<&Ledger>,
    branch_prefix: &str,
    wanted: &str,
) -> Result<EntryDetails> {
    let entry = find_open_or_closed(repo, wanted)?;
    let decision = &entry.decision;
    let mut context = EvaluationContext::new(repo, policy, ledger, branch_prefix);
    context.runner_verify = decision.runner_verify.clone();
    let read_work = |record: &ClaimRecord| {
        let before = repo.merged_tree(&record.bases, &policy.checklist)?;
        let (ends, claim_file) = ((before, record.end), record.file.as_deref());
        Ok(ClaimedWork {
            claim: claim_text(repo, record)?,
            diff: Patch::new(repo, policy, ends, claim_file, &decision.findings)?,
        })
    };
    let stored_claims = decision.claims.iter().filter(|_| !decision.withheld);
    let mut details = EntryDetails {
        work: stored_claims.map(read_work).collect::<Result<_>>()?,
        landing: None,
        carries_rejected: BTreeSet::new(),
        version: None,
        entry,
    };
    if details.entry.decision.closed.is_none() {
        details.add_landing(&context)?;
    }
    Ok(details)
}

impl EntryDetails {
    /// Adds what `approve` would do. The preview and the version come from one plan, so that they
    /// agree even if the branch moves meanwhile.
    fn add_landing(&mut self, context: &EvaluationContext<'_>) -> Result {
        let entry = &self.entry;
        self.carries_rejected = rejected_work_in(context, entry)?;
        let plan = match LandingPlan::new(context, entry, "claimhook") {
            Err(error) if error.kind() != ErrorKind::Declined => return Err(error),
            plan => plan,
        };
        let version = EntryVersion::new(context, entry, &self.carries_rejected, plan.as_ref().ok());
        self.version = Some(version?);
        self.landing = match plan {
            _ if self.work.is_empty() => None,
            Ok(plan) => preview(context, entry, &plan)?,
            Err(error) => Some(LandingPreview {
                error: Some(error.to_string()),
                fix: error.hint().map(str::to_owned),
                ..LandingPreview::default()
            }),
        };
        Ok(())
    }
}

/// Whether the work of the open `entry` conflicts with its branch, as that now stands.
pub fn conflicts(gate: &Gate, entry: &QueueEntry) -> bool {
    let plan = || LandingPlan::new(&EvaluationContext::on_server(gate), entry, "claimhook");
    let has_content = entry.is_readable && !entry.decision.withheld;
    has_content && plan().is_err_and(|error| error.kind() == ErrorKind::Declined)
}

fn find_open_or_closed(repo: &Repo, wanted: &str) -> Result<QueueEntry> {
    if let Some(entry) = queue::read_open_entry(repo, wanted)? {
        return Ok(entry);
    }
    match queue::find(queue::entries(repo, queue::OPEN)?, wanted) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            queue::find(queue::entries(repo, queue::CLOSED)?, wanted)
        }
        found => found,
    }
}

/// What `plan` would land, or `None` if that is just what the claims' diffs show.
fn preview(
    context: &EvaluationContext<'_>,
    entry: &QueueEntry,
    plan: &LandingPlan,
) -> Result<Option<LandingPreview>> {
    let mut evaluation = plan.evaluate(context, entry)?;
    waive_listed(&mut evaluation, &entry.decision, plan.method);
    let new_findings = evaluation.decision(&entry.decision.pusher).findings;
    let RefUpdate { old, new, .. } = plan.update;
    let starts_at_tip = old.is_null() || accepted_bases(&entry.decision) == [old];
    if plan.method == LandingMethod::AsPushed && starts_at_tip && new_findings.is_empty() {
        return Ok(None);
    }
    let before = match evaluation.bases().first() {
        _ if !old.is_null() => context.repo.tree_of(old)?,
        Some(&base) => context.repo.tree_of(base)?,
        None => context.repo.empty_tree(),
    };
    let findings = [entry.decision.findings.as_slice(), &new_findings].concat();
    let diff = Patch::new(context.repo, context.policy, (before, new), None, &findings)?;
    Ok(Some(LandingPreview {
        method: Some(plan.method),
        error: None,
        fix: None,
        diff: Some(diff),
        new_findings,
    }))
}

fn claim_text(repo: &Repo, record: &ClaimRecord) -> Result<Option<String>> {
    let (Some(commit), Some(file)) = (record.commit, &record.file) else {
        return Ok(None);
    };
    match repo.entry_in(commit, file.as_bytes())? {
        Some(entry) if entry.is_file() && entry.bytes <= claim::MAX_BYTES => {
            Ok(Some(text::decode(&repo.blob(&entry)?).into_owned()))
        }
        _ => Ok(None),
    }
}
