//! The `pre-receive` hook: the whole path of one push, from git's input to the verdicts.

mod hook_input;
mod operator_call;
mod receipt;
mod runner_call;

use std::path::Path;

use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::operation::{Environment, Reporter};

use self::hook_input::PushRequest;
use self::operator_call::answer_operator;
pub use self::receipt::Receipt;
use self::runner_call::answer_runner;
use crate::effects::record::{decline_together, record_decisions};
use crate::evaluation::{self, EvaluationContext, RefEvaluation};
use crate::gate::Gate;
use crate::host::{self, Host};
use crate::identity::Pusher;
use crate::ledger::{Durability, LogEvent, log};
use crate::ref_update::RefUpdate;
use crate::verify::{RememberedFailures, verify_claims};

/// With less free space than this, a failure with no other explanation is put down to the disk.
const FULL_DISK_BYTES: u128 = 1 << 20;

/// Decides on the push that git describes in the hook's `input` and `environment`.
///
/// It fails only for input that git would not send. Any other fault is a `GATE_ERROR` in the
/// receipt.
pub fn receive(
    working_dir: &Path,
    environment: &Environment,
    input: &[u8],
    reporter: &dyn Reporter,
) -> Result<Receipt> {
    let request = PushRequest::read(input, environment)?;
    if host::is_own_bookkeeping(&request.updates, environment) {
        return Ok(Receipt::exempt());
    }
    let gate = request
        .open_repo(working_dir, environment)
        .and_then(|repo| Gate::open(repo, environment));
    let gate = match gate {
        Ok(gate) => gate,
        Err(error) => {
            let decisions = refuse_all(
                &request.updates,
                &gate_error(&error, working_dir),
                "unknown",
            );
            return Ok(Receipt::new(None, &request, decisions));
        }
    };
    let pusher = Pusher::identify(gate.policy(), environment);
    let decisions = decide(&gate, &request, &pusher, reporter)
        .unwrap_or_else(|error| refuse_and_log(&gate, &request, &pusher, &error));
    Ok(Receipt::new(Some(gate), &request, decisions))
}

/// The path of one push: the host's own rules, the exact checks, verify, the judge, the effects.
fn decide(
    gate: &Gate,
    request: &PushRequest,
    pusher: &Pusher,
    reporter: &dyn Reporter,
) -> Result<Vec<Decision>> {
    request.refuse_unknown_options()?;
    gate.settle()?;
    let (repo, updates) = (gate.repo(), &request.updates);
    let host = Host::of(repo);
    host.require_own_checks(repo, gate.environment())?;
    request.require_checked_objects(repo)?;
    if !request.is_check()
        && !pusher.is_operator
        && let Some(finding) = host.check_access(repo, updates, gate.environment())?
    {
        return Ok(refuse_all(updates, &finding, &pusher.name));
    }
    let context = EvaluationContext::on_server(gate)
        .with_runner_verify(request.runner_verify())
        .for_person(pusher.is_person);
    let mut evaluations = if pusher.is_operator {
        updates.iter().cloned().map(RefEvaluation::new).collect()
    } else {
        evaluation::evaluate_push(&context, updates, &pusher.name)?
    };
    if request.is_check() {
        let mut decisions = answer_check(gate, &evaluations, pusher);
        if request.is_probe() {
            decisions[0].leases = Some(answer_runner(gate, request, &pusher.name)?);
            decisions[0].answer = answer_operator(gate, request, pusher, reporter);
        }
        return Ok(decisions);
    }
    if !pusher.is_operator {
        verify_claims(gate, &mut evaluations, RememberedFailures::Use, reporter)?;
    }
    if let Some(judge) = gate.judge() {
        evaluation::ask_judge(&context, &judge, &mut evaluations, reporter)?;
    }
    record_decisions(gate, evaluations, pusher, request.push_id())
}

/// The decisions of a check, with the gate's rules in the first.
fn answer_check(gate: &Gate, evaluations: &[RefEvaluation], pusher: &Pusher) -> Vec<Decision> {
    let decide = |evaluation| Decision {
        operator: pusher.is_operator,
        person: pusher.is_person,
        ..evaluation::dry_run_decision(evaluation, &pusher.name)
    };
    let mut decisions: Vec<Decision> = evaluations.iter().map(decide).collect();
    decline_together(&mut decisions);
    decisions[0].policy = Some(serde_json::json!(gate.policy()));
    decisions
}

/// Rejects every ref because the gate could not decide. That costs no strike.
///
/// A check is not logged, whatever comes of it.
fn refuse_and_log(
    gate: &Gate,
    request: &PushRequest,
    pusher: &Pusher,
    error: &Error,
) -> Vec<Decision> {
    let finding = gate_error(error, gate.repo().git_dir());
    let decisions = refuse_all(&request.updates, &finding, &pusher.name);
    if request.is_check() {
        return decisions;
    }
    // The ledger may be the very thing that failed.
    let _ = gate.ledger().transaction(Durability::Unsynced, |lock| {
        decisions
            .iter()
            .try_for_each(|decision| log::append(lock, LogEvent::Push, decision))
    });
    decisions
}

fn refuse_all(updates: &[RefUpdate], finding: &Finding, pusher: &str) -> Vec<Decision> {
    let refuse = |update: &RefUpdate| {
        RefEvaluation::refused(update.clone(), finding.clone()).decision(pusher)
    };
    updates.iter().map(refuse).collect()
}

/// The finding for `error` in the repository at `dir`.
fn gate_error(error: &Error, dir: &Path) -> Finding {
    let fix = match error.hint() {
        Some(hint) => hint,
        // Git has many words for a full disk, and for a ref that it cannot write, none.
        None if is_disk_full(dir) => {
            "The server's disk is full: an operator frees some space. Then push again."
        }
        None => {
            "Push again later. If it fails again, an operator runs `claimhook doctor` on the server."
        }
    };
    Finding::new(
        Code::GateError,
        error.to_string(),
        format!("{fix} This costs no strike."),
    )
}

fn is_disk_full(dir: &Path) -> bool {
    nix::sys::statvfs::statvfs(dir).is_ok_and(|disk| {
        u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()) < FULL_DISK_BYTES
    })
}
