//! What an evaluation finds out: for each ref, and for each claim within it.

use std::collections::HashSet;

use bstr::BString;
use claimhook_core::change::Change;
use claimhook_core::checklist::Item;
use claimhook_core::claim::Claim;
use claimhook_core::decision::{ClaimRecord, Decision};
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::objection::Objection;
use claimhook_core::policy::Policy;
use claimhook_core::proof::Excuse;
use claimhook_core::ranges::{NewCommits, Range};
use claimhook_core::strikes::branch_key;
use claimhook_core::usage::Usage;
use claimhook_core::work::{Work, has_generated_name};
use claimhook_git::Id;

use crate::ref_update::RefUpdate;

/// How many findings of one code a decision lists. More would help nobody.
const FINDINGS_PER_CODE: usize = 200;

/// How many characters of a finding's text a decision keeps.
const FINDING_CHARS: usize = 2000;

/// One ref update, and all that was found out about it.
pub(crate) struct RefEvaluation {
    pub update: RefUpdate,
    /// Faults of the update as a whole.
    pub findings: Vec<Finding>,
    /// The new commits, for a guarded branch where they were few enough to read.
    pub commits: Option<NewCommits<Id>>,
    /// The new commits divided among their claims, oldest first.
    pub claims: Vec<ClaimRange>,
    /// How many of the first claims are only other work that comes before in line, and so are not
    /// tested, judged or examined here.
    pub claims_in_line: usize,
    /// Whether a run of the tests could not be had, as in an outage.
    pub lacks_test_run: bool,
    /// Whether the judge was asked.
    pub judged: bool,
    /// What the judge spent.
    pub judge_usage: Usage,
    /// What the examiner spent.
    pub examiner_usage: Usage,
    /// The tests, or whole commands, that failed and then passed.
    pub flaky: Vec<String>,
    /// The verify commands that the pusher named in push options.
    pub runner_verify: Vec<String>,
    /// Whether it is a person's own work, which needs no claim.
    pub is_persons_work: bool,
}

impl RefEvaluation {
    /// An evaluation of `update` that has found nothing yet.
    pub fn new(update: RefUpdate) -> Self {
        Self {
            update,
            findings: Vec::new(),
            commits: None,
            claims: Vec::new(),
            claims_in_line: 0,
            lacks_test_run: false,
            judged: false,
            judge_usage: Usage::default(),
            examiner_usage: Usage::default(),
            flaky: Vec::new(),
            runner_verify: Vec::new(),
            is_persons_work: false,
        }
    }

    /// An evaluation that refuses `update` for `finding`, with no look at its commits.
    pub fn refused(update: RefUpdate, finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            ..Self::new(update)
        }
    }

    /// Leaves all claims but the last to their own pushes. Only their rejection still stops it.
    pub(crate) fn keep_to_last_claim(&mut self) {
        self.claims_in_line = self.claims.len().saturating_sub(1);
        for claim in &mut self.claims[..self.claims_in_line] {
            (claim.findings).retain(|finding| finding.verdict() == Verdict::Rejected);
        }
    }

    /// The findings of the update, then those of each claim.
    pub(crate) fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .chain(self.claims.iter().flat_map(|claim| &claim.findings))
    }

    /// The verdict of the worst finding.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.all_findings())
    }

    /// Whether a finding rejects it.
    pub(crate) fn is_rejected(&self) -> bool {
        self.verdict() == Verdict::Rejected
    }

    /// The claim with the worst findings, and of equals the last.
    pub(crate) fn worst_claim(&self) -> Option<&ClaimRange> {
        self.claims
            .iter()
            .max_by_key(|claim| Verdict::of(&claim.findings))
    }

    /// The accepted commits that the new ones build on.
    pub fn bases(&self) -> Vec<Id> {
        self.commits
            .as_ref()
            .map(NewCommits::bases)
            .unwrap_or_default()
    }

    /// The decision as the findings have it, before strikes and parking.
    pub fn decision(&self, pusher: &str) -> Decision {
        let (update, claims) = (&self.update, || self.claims.iter());
        let mut decision = Decision {
            task: self.worst_claim().and_then(|it| it.record.task.clone()),
            verdict: self.verdict(),
            judged: self.judged,
            judge_usage: self.judge_usage,
            examiner_usage: self.examiner_usage,
            objections: claims().flat_map(|it| it.objections.clone()).collect(),
            excused: claims().flat_map(|it| it.excused.clone()).collect(),
            flaky: self.flaky.clone(),
            runner_verify: self.runner_verify.clone(),
            findings: self.all_findings().cloned().collect(),
            advice: claims().flat_map(|it| it.advice.clone()).collect(),
            claims: claims().map(|it| it.record.clone()).collect(),
            ..Decision::new(&update.reference, update.old, update.new, pusher)
        };
        decision.findings.sort_by_key(|finding| finding.code);
        decision.abridge(FINDINGS_PER_CODE, FINDING_CHARS);
        decision
    }
}

/// A range of commits under one claim, or under none, and what was found out about it.
pub struct ClaimRange {
    pub range: Range<Id>,
    /// What the decision will say of it.
    pub record: ClaimRecord,
    pub findings: Vec<Finding>,
    /// The findings of a judge that may only advise.
    pub advice: Vec<Finding>,
    /// The findings that the judge has set aside.
    pub excused: Vec<Excuse>,
    /// The examiner's objections to the items that it ticks, each with how its work fares.
    pub objections: Vec<Objection>,
    /// Whether the judge may set no finding aside, and the examiner confirm no tick: it ticks an item that an agent wrote, or the tests could
    /// not have shown a fault.
    pub has_no_excuse: bool,
    /// Why an operator rejected this task's last attempt.
    pub rejection_reason: Option<String>,
    /// The claim, if one is readable.
    pub claim: Option<Claim>,
    /// A claim for the real diff, to offer where the pusher's does not fit.
    pub draft: Option<Claim>,
    /// The net change, less the claim file and less a checklist in which only markers changed.
    pub changes: Vec<Change>,
    /// The changed paths that are named like generated files, and are checked all the same.
    pub not_generated: HashSet<BString>,
    /// The paths that only repeat accepted work. A claim may list them, and need not.
    pub merged_paths: HashSet<String>,
    /// Whether the checklist changed, and only in its markers.
    pub changes_only_markers: bool,
    /// The checklist items that it marks done.
    pub ticked: Vec<Item>,
    /// For each of `ticked`, the accepted headings and parent items that it is under.
    pub ticked_under: Vec<Vec<String>>,
    /// The parents that it ticks with no work, since their children are done. Their checks count.
    pub free_ticks: Vec<Item>,
    /// Whether it ticks more than the limit, or all that was left.
    pub ticks_too_widely: bool,
    /// The checklist items that it brings back to pending.
    pub reopened: Vec<Item>,
    /// The wordings of the items that it adds or rewords.
    pub new_wordings: Vec<String>,
    /// The parents that it ticks and that have a child which an agent wrote.
    pub split_parents: Vec<SplitParent>,
}

/// An item that an agent has split, and that is therefore held against all the work below it.
pub struct SplitParent {
    pub item: Item,
    /// The keys of the items that are nested in it.
    pub below: Vec<String>,
    /// Whether an agent wrote the item itself too.
    pub is_agents: bool,
}

impl ClaimRange {
    /// A range of which only the `findings` of its commits are known. It keeps one for each code and path.
    pub fn new(range: Range<Id>, mut findings: Vec<Finding>) -> Self {
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert((finding.code, finding.path.clone())));
        Self {
            record: ClaimRecord::new(range.bases.clone(), range.end),
            range,
            findings,
            advice: Vec::new(),
            excused: Vec::new(),
            objections: Vec::new(),
            has_no_excuse: false,
            rejection_reason: None,
            claim: None,
            draft: None,
            changes: Vec::new(),
            not_generated: HashSet::new(),
            merged_paths: HashSet::new(),
            changes_only_markers: false,
            ticked: Vec::new(),
            ticked_under: Vec::new(),
            free_ticks: Vec::new(),
            ticks_too_widely: false,
            reopened: Vec::new(),
            new_wordings: Vec::new(),
            split_parents: Vec::new(),
        }
    }

    /// Its changes, paired with what `claim` says of them.
    pub fn work(&self, claim: &Claim, policy: &Policy) -> Work<'_> {
        let changes: Vec<&Change> = self.changes.iter().collect();
        Work::pair_with(&changes, claim, |change| {
            has_generated_name(&policy.paths.generated, change)
                && !self.not_generated.contains(&change.path)
        })
    }

    /// Its ticks, with those of parents that are ticked because their children are done.
    pub(crate) fn all_ticks(&self) -> impl Iterator<Item = &Item> {
        self.ticked.iter().chain(&self.free_ticks)
    }

    /// The claim's reason for disputing an objection, if it gives one.
    pub(crate) fn dispute(&self) -> Option<&str> {
        self.claim.as_ref()?.dispute.as_deref()
    }

    /// Whether it is a readable claim for real work, whose landing clears strikes.
    pub(crate) fn is_claimed_work(&self) -> bool {
        (self.claim.is_some() && !self.changes.is_empty()) || self.no_change_reason().is_some()
    }

    /// The claim's `no_change`, if it ticks an item and nothing but the checklist changed.
    pub(crate) fn no_change_reason(&self) -> Option<&str> {
        let checklist_changes = usize::from(!self.changes_only_markers);
        let reason = self.claim.as_ref()?.no_change.as_deref();
        reason.filter(|_| !self.ticked.is_empty() && self.changes.len() == checklist_changes)
    }

    /// Takes the items out of its task's keys if it is rejected and ticks too widely. Its strike is
    /// then against its id and its diff, and its dead letter leaves the items open to honest work.
    pub(crate) fn forget_items_if_rejected_wholesale(&mut self) {
        if self.ticks_too_widely && Verdict::of(&self.findings) == Verdict::Rejected {
            self.record.forget_item_keys();
        }
    }

    /// Has its strike count against the branch `reference`, if it costs one and names no task.
    pub(crate) fn blame_branch_if_no_task(&mut self, reference: &str) {
        if self.record.keys.is_empty() && self.is_pushers_fault() {
            self.record.keys.push(branch_key(reference));
        }
    }

    /// Whether it has a finding with `code`.
    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    /// Whether it has a finding that costs a strike.
    pub(crate) fn is_pushers_fault(&self) -> bool {
        self.findings.iter().any(Finding::strikes)
    }

    /// Whether it hit a protected path or a limit, so that its content must stay off the server.
    pub(crate) fn must_not_be_stored(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.code.forbids_storing())
    }
}
