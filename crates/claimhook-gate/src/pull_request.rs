//! Decides on a pull request in a plain checkout, with no gate installed.
//!
//! The request's merge with its base goes as one commit to a gate that lasts for this one decision.
//! The request's text stands for the claim's summary, and for the item that it ticks.

use std::path::{Path, PathBuf};

use claimhook_core::checklist::{Checklist, Item, with_comments_masked};
use claimhook_core::claim::Claim;
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::import::{Task, TaskState};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::paths::spell;
use claimhook_core::policy::{AUTO_COMMAND, ExaminerPolicy, JudgePolicy, Policy, VerifyPolicy};
use claimhook_core::proof::ProofMark;
use claimhook_git::{Id, MergeRules, Repo, setup};

use crate::evaluation::{self, EvaluationContext, HistoryRule, RefEvaluation, secrets_in_history};
use crate::gate::Gate;
use crate::policy_file::read_policy;
use crate::ref_update::RefUpdate;
use crate::verify::configure::fit_to_machine;
use crate::verify::{RememberedFailures, check_submodules, examine_claims, verify_claims};

/// The policy's path in the project.
pub const POLICY_PATH: &str = ".claimhook.toml";

/// The limits for a project with no policy, whose people have chosen none.
const WIDE_LIMITS: &[u8] = b"[limits]\nfiles = 5000\nlines = 500000";

/// A pull request, and how it is to be checked.
pub struct PullRequest {
    /// The commit that it is to be merged into.
    pub base: Id,
    /// Its last commit.
    pub tip: Id,
    /// Its title, and below that its description.
    pub text: String,
    /// A policy to go by in place of the base's.
    pub policy_file: Option<PathBuf>,
    /// Whether an operator waives what would park.
    pub is_approved: bool,
    /// Whether to leave out the judge and the examiner, as for a request that gets no key.
    pub lacks_models: bool,
}

/// What came of a pull request.
pub struct RequestOutcome {
    /// The decision on its merge.
    pub decision: Decision,
    /// The findings that the approval has waived.
    pub waived: Vec<Finding>,
    /// The marks that the request earned.
    pub marks: Vec<ProofMark>,
    /// How it was installed and tested.
    pub verify: VerifyPolicy,
    /// Each step that was not taken, as a sentence that says why.
    pub left_out: Vec<&'static str>,
    /// A path that it changes, for a finding that must be shown at one.
    pub some_path: String,
}

/// Decides on `request`, whose commits `checkout` has. It changes nothing there.
pub fn check(
    checkout: &Repo,
    request: &PullRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<RequestOutcome> {
    let (claim, item) = stand_ins(&request.text)?;
    if checkout.merge_base(request.base, request.tip)?.is_none() {
        return Err(
            Error::usage("the request and its base have no commit in common here")
                .with_hint("In a shallow checkout, fetch the history first: git fetch --unshallow"),
        );
    }
    let scratch = tempfile::tempdir().map_err(Error::cannot("make a temporary directory"))?;
    let repo = setup::init_borrowing(
        &scratch.path().join("gate/gate.git"),
        checkout,
        request.base,
    )?;
    let (mut policy, policy_dir) = read_rules(&repo, request, &scratch.path().join("base"))?;
    let has_models = policy.judge.name().is_some() || policy.examiner.name().is_some();
    if request.lacks_models {
        (policy.judge, policy.examiner) = (JudgePolicy::default(), ExaminerPolicy::default());
    }
    let mut gate = Gate::for_one_decision(repo, policy, &policy_dir, environment)?;
    let update = merge(&gate, request)?;
    gate.set_verify(fit_to_machine(&gate, reporter)?);

    let item_key = item.key.clone();
    let mut evaluation = evaluate(&gate, request, update, (claim, item), reporter)?;
    let mut decision = Decision {
        check: true,
        new: request.tip,
        ..evaluation.decision("")
    };
    decision.findings.iter_mut().for_each(reword_fix);
    let range = evaluation.claims.pop();
    let proofs = range
        .iter()
        .flat_map(|it| &it.record.proof)
        .filter(|it| it.item == item_key);
    let mut marks = Vec::from_iter(proofs.flat_map(|it| it.marks.clone()));
    let mut waived = Vec::new();
    if request.is_approved && decision.verdict == Verdict::Parked {
        (decision.verdict, waived) = (Verdict::Accepted, std::mem::take(&mut decision.findings));
        marks.push(ProofMark::Approved);
    }
    let policy = gate.policy();
    let left_out = [
        (
            policy.verify.command.is_none(),
            "No test was run: the policy names no command, or none was found.",
        ),
        (
            request.lacks_models && has_models,
            "The judge and the examiner were left out, since this request gets no key.",
        ),
        (
            !has_models,
            "The policy has no judge and no examiner, so nothing held the change against the request's text.",
        ),
    ];
    Ok(RequestOutcome {
        verify: policy.verify.clone(),
        left_out: Vec::from_iter(left_out.iter().filter(|it| it.0).map(|it| it.1)),
        some_path: range
            .and_then(|it| Some(it.changes.first()?.name()))
            .unwrap_or(POLICY_PATH.to_owned()),
        decision,
        waived,
        marks,
    })
}

/// The claim and the item that the request's `text` stands for. A reviewer sees no comment in it, so no
/// model does either.
fn stand_ins(text: &str) -> Result<(Claim, Item)> {
    let text = with_comments_masked(text);
    let (title, description) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
    let task = Task {
        title: title.to_owned(),
        description: description.to_owned(),
        state: TaskState::Open,
        ..Task::default()
    };
    let list = Checklist::parse(task.to_markdown().as_bytes());
    let item = list
        .items()
        .first()
        .filter(|_| !title.is_empty())
        .ok_or_else(|| {
            Error::usage("the request's description is empty")
                .with_hint("Put its title on the file's first line, and its text below.")
        })?;
    let dispute = description.lines().find_map(|line| {
        let (word, reason) = line.split_once(':')?;
        word.trim()
            .eq_ignore_ascii_case("dispute")
            .then(|| reason.trim().to_owned())
    });
    let claim = Claim {
        task_id: item.title.clone(),
        summary: item.requirement.clone(),
        // With this, work that no test shows waits for a person.
        no_test: Some(String::new()),
        dispute,
        ..Claim::default()
    };
    Ok((claim, item.clone()))
}

/// The policy for `request`, and the directory at which its paths start. The base's files, of which it
/// may name some, are written to `base_dir`.
fn read_rules(repo: &Repo, request: &PullRequest, base_dir: &Path) -> Result<(Policy, PathBuf)> {
    let tree = repo.tree_of(request.base)?;
    let mut file = request.policy_file.clone();
    if file.is_none() && repo.id_at(tree, POLICY_PATH.as_bytes())?.is_some() {
        std::fs::create_dir(base_dir).map_err(Error::cannot("make a temporary directory"))?;
        repo.export(tree)?.write_all(base_dir)?;
        file = Some(base_dir.join(POLICY_PATH));
    }
    let mut policy = match &file {
        Some(file) => read_policy(file)?,
        None => {
            let mut policy =
                Policy::parse(WIDE_LIMITS).map_err(Error::cannot("read the limits"))?;
            (policy.verify.command, policy.verify.require_proof) =
                (Some(AUTO_COMMAND.to_owned()), true);
            // Nobody has said that these paths are an operator's alone.
            std::mem::swap(&mut policy.paths.review, &mut policy.paths.protected);
            policy
        }
    };
    // A request may hold a whole night's work.
    policy.limits.ticks = usize::MAX;
    let file = std::path::absolute(file.unwrap_or(base_dir.to_owned()));
    let file = file.map_err(Error::cannot("find the policy"))?;
    Ok((policy, file.parent().unwrap_or(&file).to_owned()))
}

/// The update that adds the merge of `request` to its base, as one temporary commit.
fn merge(gate: &Gate, request: &PullRequest) -> Result<RefUpdate> {
    let (repo, PullRequest { base, tip, .. }) = (gate.repo(), request);
    let rules = MergeRules::new(&gate.policy().checklist, vec![*base]);
    let merge = repo.merge_all(&[*base, *tip], &rules)?;
    if !merge.conflicts.is_empty() {
        let files = Vec::from_iter(merge.conflicts.iter().map(|path| spell(path))).join(", ");
        return Err(
            Error::declined(format!("the request conflicts with its base in {files}"))
                .with_hint("Merge the base into it, or rebase it."),
        );
    }
    Ok(RefUpdate {
        reference: repo.default_branch()?.name,
        old: *base,
        new: repo.make_commit(merge.tree, &[*base], "claimhook", "The pull request")?,
    })
}

/// Takes `update` through the steps of a push.
fn evaluate(
    gate: &Gate,
    request: &PullRequest,
    update: RefUpdate,
    stand_ins: (Claim, Item),
    reporter: &dyn Reporter,
) -> Result<RefEvaluation> {
    let (repo, policy) = (gate.repo(), gate.policy());
    let context = EvaluationContext {
        request: Some(stand_ins),
        ..EvaluationContext::on_server(gate)
    };
    let policy_in = |commit| repo.id_at(repo.tree_of(commit)?, POLICY_PATH.as_bytes());
    let changes_policy = policy_in(update.old)? != policy_in(update.new)?;
    let mut evaluation = evaluation::evaluate_update(&context, update, HistoryRule::Rewritable)?;
    // The request's own commits may have a secret that its merge lacks, and they name the right commit.
    for range in &mut evaluation.claims {
        range
            .findings
            .retain(|finding| finding.code != Code::SecretAdded);
    }
    evaluation.findings.extend(secrets_in_history(
        repo,
        policy,
        request.tip,
        &[request.base],
    )?);
    if changes_policy {
        let message = "is the policy for later requests. This one was held to the base's";
        evaluation
            .findings
            .push(Finding::new(Code::ReviewPath, message, "").at(POLICY_PATH));
    }
    let evaluations = std::slice::from_mut(&mut evaluation);
    verify_claims(gate, evaluations, RememberedFailures::Use, reporter)?;
    check_submodules(gate, evaluations)?;
    if let Some(judge) = gate.judge() {
        evaluation::ask_judge(&context, &judge, evaluations, reporter)?;
    }
    examine_claims(gate, evaluations, reporter)?;
    Ok(evaluation)
}

/// Gives `finding` a fix that holds where there is no claim, queue or strike.
fn reword_fix(finding: &mut Finding) {
    let fix = match finding.code {
        code if code.is_outage() => "Mend the cause, and run the check again.",
        Code::Unproven => {
            "Add a test that fails without the change, or have a maintainer approve the request."
        }
        _ if finding.verdict() == Verdict::Parked => {
            "If that is as it should be, have a maintainer approve the request."
        }
        Code::Objection => {
            "Mend the code until this test passes, and add the test. If it asks too much, write \
             \"Dispute: the reason\" on a line of the request's text."
        }
        Code::DescriptionFalse | Code::TaskIncomplete => {
            "Make the request's text and its change agree."
        }
        _ => return,
    };
    finding.fix = fix.to_owned();
}
