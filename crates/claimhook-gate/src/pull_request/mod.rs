//! Decides on a pull request in a plain checkout, with no gate installed.
//!
//! The request's merge with its base goes as one commit to a gate that lasts for this one decision.
//! The request's text stands for the claim's summary, and for the item that it ticks.

mod rules;
mod wording;

use std::path::{Path, PathBuf};

use claimhook_core::change::{Change, EntryKind};
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::paths::spell;
use claimhook_core::policy::{ExaminerPolicy, JudgePolicy, Mode, VerifyPolicy};
use claimhook_core::proof::ProofMark;
use claimhook_core::source::only_documentation_changed;
use claimhook_core::text::decode;
use claimhook_git::{Id, MergeRules, Repo, setup};

use self::rules::{POLICY_PATH, Rules};
use self::wording::{place, reword, stand_ins};
use crate::evaluation::{self, EvaluationContext, HistoryRule, RefEvaluation, secrets_in_history};
use crate::gate::Gate;
use crate::ref_update::RefUpdate;
use crate::verify::configure::fit_to_machine;
use crate::verify::{RememberedFailures, check_submodules, examine_claims, verify_claims};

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
    /// How it was installed and tested, if it was.
    pub verify: Option<VerifyPolicy>,
    /// Whether its tests could not be run, which no approval waives.
    pub lacks_test_run: bool,
    /// Whether the policy lets a request pass whatever is found.
    pub is_only_observed: bool,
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
    let mut rules = match &request.policy_file {
        Some(file) => Rules::in_file(file)?,
        None => Rules::in_commit(&repo, request.base, &scratch.path().join("base"))?,
    };
    let policy = &mut rules.policy;
    let has_models = policy.judge.name().is_some() || policy.examiner.name().is_some();
    if request.lacks_models {
        (policy.judge, policy.examiner) = (JudgePolicy::default(), ExaminerPolicy::default());
    }
    let mut gate = Gate::for_one_decision(repo, rules.policy, &rules.dir, environment)?;
    let update = merge(&gate, request)?;
    let mut verify = fit_to_machine(&gate, reporter)?;
    gate.set_verify(verify.clone());

    let (item_key, merged) = (item.key.clone(), update.new);
    let context = EvaluationContext {
        request: Some((claim, item)),
        ..EvaluationContext::on_server(&gate)
    };
    let mut evaluation = apply_exact_rules(&context, request, update)?;
    if flag_policy_changes(&mut evaluation, &rules.files) {
        // A broken policy on the base would stop even the request that mends it.
        Rules::in_commit(gate.repo(), merged, &scratch.path().join("merge")).map_err(|cause| {
            Error::declined(format!("the request leaves a broken policy: {cause}"))
                .with_hint("Mend it in the request.")
        })?;
    }
    verify.require_proof &= settle_proof(&gate, &mut evaluation, &item_key)?;
    gate.set_verify(verify.clone());
    let some_change = evaluation.claims.iter().find_map(|it| it.changes.first());
    let some_path = some_change.map(Change::name);
    let is_tested = some_path.is_some() && evaluation.verdict() != Verdict::Rejected;

    let evaluations = std::slice::from_mut(&mut evaluation);
    verify_claims(&gate, evaluations, RememberedFailures::Use, reporter)?;
    check_submodules(&gate, evaluations)?;
    if let Some(judge) = gate.judge() {
        let context = EvaluationContext::on_server(&gate);
        evaluation::ask_judge(&context, &judge, evaluations, reporter)?;
    }
    // The examiner is asked only while nothing stands against the work, and an approval does not spare it.
    let mut waived = waive(&mut evaluations[0], request);
    let is_stopped = evaluations[0].verdict() != Verdict::Accepted;
    examine_claims(&gate, evaluations, reporter)?;
    waived.extend(waive(&mut evaluation, request));

    let mut decision = Decision {
        check: true,
        new: request.tip,
        ..evaluation.decision("")
    };
    let changes = evaluation.claims.iter().flat_map(|it| &it.changes);
    let test_files = Vec::from_iter(
        changes
            .map(Change::name)
            .filter(|it| gate.policy().paths.is_test(it)),
    );
    for finding in decision.findings.iter_mut().chain(&mut waived) {
        place(finding, &test_files);
        reword(finding, merged);
    }
    let proofs = evaluation.claims.iter().flat_map(|it| &it.record.proof);
    let proofs = proofs.filter(|it| it.item == item_key);
    let mut marks = Vec::from_iter(proofs.flat_map(|it| it.marks.clone()));
    marks.extend((!waived.is_empty()).then_some(ProofMark::Approved));
    let is_only_observed = gate.policy().mode == Mode::Observe;
    let left_out = [
        (
            verify.command.is_none(),
            "No test was run: the policy names no command, or none was found.",
        ),
        (
            request.lacks_models && has_models,
            "The judge and the examiner were left out, since this request gets no key.",
        ),
        (
            is_stopped && gate.policy().examiner.name().is_some(),
            "The examiner is asked once nothing else stops the request.",
        ),
        (
            !has_models,
            "The policy has no judge and no examiner, so nothing held the change against the request's text.",
        ),
        (
            is_only_observed,
            "The policy's mode is \"observe\", so the check passes whatever it finds.",
        ),
    ];
    Ok(RequestOutcome {
        verify: is_tested.then_some(verify),
        lacks_test_run: evaluation.lacks_test_run,
        left_out: Vec::from_iter(left_out.iter().filter(|it| it.0).map(|it| it.1)),
        some_path: some_path.unwrap_or(POLICY_PATH.to_owned()),
        is_only_observed,
        decision,
        waived,
        marks,
    })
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

/// What the exact rules find in `update`.
fn apply_exact_rules(
    context: &EvaluationContext<'_>,
    request: &PullRequest,
    update: RefUpdate,
) -> Result<RefEvaluation> {
    let mut evaluation = evaluation::evaluate_update(context, update, HistoryRule::Rewritable)?;
    for range in &mut evaluation.claims {
        // The request's own commits may have a secret that its merge lacks, and they name the right commit.
        range.findings.retain(|it| it.code != Code::SecretAdded);
        // A person may tick a box after the work has landed, and has no claim in which to say so.
        for finding in &mut range.findings {
            finding.for_review |= finding.code == Code::TickWithoutWork;
        }
    }
    let secrets = secrets_in_history(context.repo, context.policy, request.tip, &[request.base])?;
    evaluation.findings.extend(secrets);
    Ok(evaluation)
}

/// Adds a finding for each change to the policy's `files`, and returns whether there is any.
fn flag_policy_changes(evaluation: &mut RefEvaluation, files: &[PathBuf]) -> bool {
    let message = "is part of the policy for later requests. This one was held to the base's";
    let changes = evaluation.claims.iter().flat_map(|it| &it.changes);
    let names = changes.map(Change::name);
    let names = names.filter(|name| files.iter().any(|it| it.starts_with(Path::new(name))));
    let found =
        Vec::from_iter(names.map(|name| Finding::new(Code::ReviewPath, message, "").at(name)));
    let has_any = !found.is_empty();
    evaluation.findings.extend(found);
    has_any
}

/// Whether the request needs proof: it changes code, or ticks items of the checklist. If it ticks any,
/// their proof serves for its own text too, which has the key `own_item`.
fn settle_proof(gate: &Gate, evaluation: &mut RefEvaluation, own_item: &str) -> Result<bool> {
    let mut is_needed = false;
    for range in &mut evaluation.claims {
        let ticks_items = range.ticked.iter().any(|item| item.key != own_item);
        for item in range.ticked.iter_mut().filter(|item| item.key == own_item) {
            item.annotations.no_test = ticks_items;
        }
        is_needed |= ticks_items;
        for change in &range.changes {
            is_needed = is_needed || changes_code(gate, change)?;
        }
    }
    Ok(is_needed)
}

/// Whether `change` is to the product's code, and to more than its comments and documentation.
fn changes_code(gate: &Gate, change: &Change) -> Result<bool> {
    let (paths, name) = (&gate.policy().paths, change.name());
    let is_program = (change.new.iter()).any(|it| it.kind == EntryKind::Executable)
        && !name.contains('.')
        && !paths.is_test(&name);
    if !(is_program || paths.is_source(&name)) || name.starts_with("docs/") {
        return Ok(false);
    }
    let (Some(old), Some(new)) = (&change.old, &change.new) else {
        return Ok(true);
    };
    if !old.is_file() || !new.is_file() {
        return Ok(true);
    }
    let (old, new) = (gate.repo().blob(old)?, gate.repo().blob(new)?);
    Ok(!only_documentation_changed(
        &name,
        &decode(&old),
        &decode(&new),
    ))
}

/// Takes the findings out of `evaluation`, if it would park and `request` is approved.
///
/// The approval was given before this run, so it cannot mean that tests which did not run may fail.
fn waive(evaluation: &mut RefEvaluation, request: &PullRequest) -> Vec<Finding> {
    if !request.is_approved || evaluation.lacks_test_run || evaluation.verdict() != Verdict::Parked
    {
        return Vec::new();
    }
    let of_claims = evaluation.claims.iter_mut().map(|it| &mut it.findings);
    let all = of_claims.chain([&mut evaluation.findings]);
    all.flat_map(std::mem::take).collect()
}
