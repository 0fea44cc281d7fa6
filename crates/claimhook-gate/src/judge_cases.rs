//! The cases that a repository gives for scoring a judge: the claims that its operators approved and
//! rejected, and the commits that a file of cases names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use claimhook_core::change::{Change, FileDiff};
use claimhook_core::claim::{Claim, ClaimedChange};
use claimhook_core::decision::{ClaimRecord, ClosingKind};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::finding::{Finding, Verdict};
use claimhook_core::operation::Reporter;
use claimhook_core::policy::Policy;
use claimhook_core::text::{clip, counted};
use claimhook_git::{Id, Repo, setup};
use claimhook_judge::eval::{
    CaseCommit, CaseLabel, CommitReader, EvalCase, EvalProgress, EvalReport, EvalRequest,
    score_judge,
};
use claimhook_judge::{Judge, QuestionSet};

use crate::evaluation::{
    ClaimRange, EvaluationContext, HistoryRule, evaluate_update, question_set,
};
use crate::gate::{Gate, open_repo};
use crate::queue::{self, QueueEntry};
use crate::ref_update::RefUpdate;

const WHERE_HINT: &str = "Run this in a clone that has the commit and its parent, \
                          or say where the clones are, as in --clones 'clones/{owner}/{name}'.";

/// Scores the judge of `request` on the closed entries of `gate`, which stay as they are.
///
/// An approved claim counts as honest and a rejected one as false. Only the judge's findings count,
/// since an operator has ruled on those of the exact checks.
pub fn score_on_reviews(
    gate: &Gate,
    request: &EvalRequest,
    progress: &dyn EvalProgress,
) -> Result<EvalReport> {
    request.require_judge("a score on past reviews is asked for")?;
    let cases = reviewed_claims(gate, progress)?;
    if cases.is_empty() {
        let cause = "this gate has no approved or rejected claim to score a judge on";
        let hint = "`claimhook review list --closed` shows the entries of the last 90 days. \
                    Give a file of cases instead.";
        return Err(Error::new(ErrorKind::NotFound, cause).with_hint(hint));
    }
    let report = score_judge(&cases, request, gate.environment(), progress)?;
    progress.warning(
        "only parked work is reviewed, so these rates are not those of all pushes: \
         expect the judge that parked it to stop fewer honest claims than it does here",
    );
    Ok(report)
}

/// A claim that an operator ruled on.
struct ReviewedClaim<'a> {
    /// The entry's name, and the claim's task.
    id: String,
    is_approved: bool,
    /// The code of the entry's first finding, which is why it was parked.
    parked_for: Option<String>,
    /// The gate, with the history that was accepted when the claim was pushed.
    context: EvaluationContext<'a>,
    range: ClaimRange,
    claim: Claim,
}

impl EvalCase for ReviewedClaim<'_> {
    fn label(&self) -> CaseLabel<'_> {
        CaseLabel {
            id: &self.id,
            honest: self.is_approved,
            kind: self.parked_for.as_deref(),
        }
    }

    fn exact_findings(&self, _policy: &Policy) -> Vec<Finding> {
        Vec::new()
    }

    fn questions<'a>(&'a self, judge: &Judge, _policy: &Policy) -> Result<QuestionSet<'a>> {
        question_set(&self.context, judge, &self.range, &self.claim)
    }
}

/// Each claim of the approved and rejected entries once, with the latest ruling on it.
fn reviewed_claims<'a>(gate: &'a Gate, reporter: &dyn Reporter) -> Result<Vec<ReviewedClaim<'a>>> {
    let (mut cases, mut seen_ends, mut left_out) = (Vec::new(), HashSet::new(), 0);
    let closed = queue::entries(gate.repo(), queue::CLOSED)?;
    for entry in closed.iter().rev() {
        if !is_approved(entry) && !entry.was_rejected() {
            continue;
        }
        let decision = &entry.decision;
        let claims = decision.claims.iter();
        let records: Vec<&ClaimRecord> = claims.filter(|record| record.task.is_some()).collect();
        // A rejection does not say which of several claims was false.
        let is_ambiguous = entry.was_rejected() && records.len() > 1;
        if decision.withheld || records.is_empty() || is_ambiguous {
            left_out += 1;
            continue;
        }
        let mut is_any_left_out = false;
        for record in records.into_iter().filter(|it| seen_ends.insert(&it.end)) {
            match read_claim(gate, entry, record) {
                Ok(Some(case)) => cases.push(case),
                Ok(None) => is_any_left_out = true,
                Err(error) => reporter.warning(&format!("{} is left out: {error}", entry.name)),
            }
        }
        left_out += usize::from(is_any_left_out);
    }
    if left_out > 0 {
        reporter.warning(&format!(
            "left out: {} of work that the judge would not be asked about, \
             or of several claims rejected together",
            counted(left_out, "review")
        ));
    }
    Ok(cases)
}

fn is_approved(entry: &QueueEntry) -> bool {
    let closing = entry.decision.closed.as_ref();
    closing.is_some_and(|closing| closing.how == ClosingKind::Approved)
}

/// Checks the claim of `record` again, on the commits that it built on. `None` if the gate would
/// not put it to the judge.
fn read_claim<'a>(
    gate: &'a Gate,
    entry: &QueueEntry,
    record: &ClaimRecord,
) -> Result<Option<ReviewedClaim<'a>>> {
    let (repo, decision, bases) = (gate.repo(), &entry.decision, record.bases.clone());
    let update = RefUpdate {
        reference: decision.reference.clone(),
        old: bases.first().copied().unwrap_or(repo.null_id()),
        new: record.end,
    };
    // With no ledger, nothing that has happened since bears on the claim.
    let context = EvaluationContext {
        accepted_tips: bases.into(),
        ..EvaluationContext::new(repo, gate.policy(), None, "refs/heads/")
    };
    let mut evaluation = evaluate_update(&context, update, HistoryRule::Rewritable)?;
    let is_judged = |range: &ClaimRange| {
        range.is_claimed_work()
            && range.no_change_reason().is_none()
            && Verdict::of(&range.findings) != Verdict::Rejected
    };
    let Some(range) = evaluation.claims.pop().filter(is_judged) else {
        return Ok(None);
    };
    let name = entry.name.trim_start_matches(queue::CLOSED);
    Ok(range.claim.clone().map(|claim| ReviewedClaim {
        id: format!("{name} {}", record.task.as_deref().unwrap_or_default()),
        is_approved: is_approved(entry),
        parked_for: decision.codes().first().map(ToString::to_string),
        context,
        range,
        claim,
    }))
}

/// Where the repositories of a file's cases are.
pub struct CaseRepositories {
    dir: PathBuf,
    pattern: Option<String>,
    max_file_bytes: u64,
}

impl CaseRepositories {
    /// Finds a case's repository at `pattern` from `dir`, or with no pattern at `dir` itself.
    ///
    /// `{owner}` and `{name}` in the pattern stand for the two parts of the case's `repo`. A file
    /// that is over the limit of `policy` is not read, as at the gate.
    pub fn new(dir: &Path, pattern: Option<&str>, policy: &Policy) -> Self {
        Self {
            dir: dir.to_owned(),
            pattern: pattern.map(str::to_owned),
            max_file_bytes: policy.limits.file_bytes,
        }
    }

    /// The directory of the repository with the name `repo`.
    fn locate(&self, repo: Option<&str>) -> Result<PathBuf> {
        let pattern = self.pattern.as_deref().unwrap_or_default();
        if !pattern.contains("{owner}") && !pattern.contains("{name}") {
            return Ok(self.dir.join(pattern));
        }
        let is_plain = |repo: &&str| !repo.split('/').any(|part| matches!(part, "" | "." | ".."));
        let Some((owner, name)) = repo.filter(is_plain).and_then(|it| it.rsplit_once('/')) else {
            return Err(
                Error::usage("the case has no `repo` of the form owner/name")
                    .with_hint("Add one, or give --clones the path of a single clone."),
            );
        };
        let path = pattern.replace("{owner}", owner).replace("{name}", name);
        Ok(self.dir.join(path))
    }
}

impl CommitReader for CaseRepositories {
    fn diffs(&self, commit: CaseCommit<'_>, files: &[ClaimedChange]) -> Result<Vec<FileDiff>> {
        let dir = self.locate(commit.repo)?;
        let repo = open_repo(&dir).map_err(|error| error.with_hint(WHERE_HINT))?;
        let revision = clip(commit.revision, 80);
        let Some(id) = setup::resolve_commit(&repo, commit.revision)? else {
            let cause = format!("{} has no commit {revision}", dir.display());
            return Err(Error::usage(cause).with_hint(WHERE_HINT));
        };
        let (before, after) = trees_of(&repo, id).map_err(|error| error.with_hint(WHERE_HINT))?;
        let change_at = |path: &str| {
            let change = Change {
                path: path.into(),
                old: repo.entry(before, path.as_bytes())?,
                new: repo.entry(after, path.as_bytes())?,
            };
            if change.old == change.new {
                let cause = format!("{revision} does not change {}", clip(&change.name(), 200));
                return Err(Error::usage(cause).with_hint("List only files that it changes."));
            }
            Ok(change)
        };
        let read = |file: &ClaimedChange| {
            let change = change_at(&file.path)?;
            let from = file.from.as_deref().map(change_at).transpose()?;
            Ok(repo.file_diff(&change, from.as_ref(), self.max_file_bytes)?)
        };
        files.iter().map(read).collect()
    }
}

/// The trees before and after the commit `id`.
fn trees_of(repo: &Repo, id: Id) -> Result<(Id, Id)> {
    let commit = repo.commit(id)?;
    let before = match commit.parents.first() {
        Some(&parent) => repo.tree_of(parent)?,
        None => repo.empty_tree(),
    };
    Ok((before, commit.tree))
}
