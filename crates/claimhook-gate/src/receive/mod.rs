//! The `pre-receive` hook: the whole path of one push, from git's input to the verdicts.

mod hook_input;
mod probe;

use std::path::Path;
use std::time::Instant;

use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::usage::TimeSpent;
use serde::Serialize;

use self::hook_input::PushRequest;
use self::probe::{answer_operator, answer_runner};
use crate::effects::{decline_together, record_decisions};
use crate::evaluation::{self, EvaluationContext, RefEvaluation};
use crate::gate::Gate;
use crate::host::{self, Host};
use crate::identity::Pusher;
use crate::ledger::{Durability, LogEvent, log};
use crate::notify;
use crate::protocol::{JSON_OPTION, PROTOCOL_VERSION, Reply, VERIFY_OPTION};
use crate::ref_update::RefUpdate;
use crate::verdict_text::{NO_JUDGE_NOTE, VerdictText};
use crate::verify::{RememberedFailures, check_submodules, examine_claims, verify_claims};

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
    let mut gate = match gate {
        Ok(gate) => gate,
        Err(error) => {
            let finding = gate_error(&error, working_dir);
            let replies = refuse_all(&request.updates, &finding, "unknown");
            return Ok(Receipt::new(None, &request, replies));
        }
    };
    if request.push_id().is_some() {
        // A runner has several pushes under way at once.
        gate.take_turns_to_test();
    }
    let pusher = Pusher::identify(gate.policy(), environment);
    let replies = decide(&gate, &request, &pusher, reporter)
        .unwrap_or_else(|error| refuse_and_log(&gate, &request, &pusher, &error));
    Ok(Receipt::new(Some(gate), &request, replies))
}

/// The path of one push: the host's own rules, the exact checks, verify, the judge, the examiner, the effects.
fn decide(
    gate: &Gate,
    request: &PushRequest,
    pusher: &Pusher,
    reporter: &dyn Reporter,
) -> Result<Vec<Reply>> {
    request.refuse_unknown_options()?;
    gate.settle()?;
    let (repo, updates) = (gate.repo(), &request.updates);
    let host = Host::of(repo);
    if host == Host::Plain {
        host::forgejo::require_own_hooks(repo, gate.environment())?;
    }
    request.require_checked_objects(repo)?;
    if !request.is_check()
        && !pusher.is_operator
        && let Some(finding) = host.check_access(repo, updates, gate.environment())?
    {
        return Ok(refuse_all(updates, &finding, &pusher.name));
    }
    let context = EvaluationContext {
        runner_verify: request.values_of(VERIFY_OPTION).map(String::from).collect(),
        is_person: pusher.is_person,
        ..EvaluationContext::on_server(gate)
    };
    let mut evaluations = if pusher.is_operator {
        updates.iter().cloned().map(RefEvaluation::new).collect()
    } else {
        evaluation::evaluate_push(&context, updates, &pusher.name)?
    };
    if request.is_check() {
        let mut replies = answer_check(gate, &evaluations, pusher);
        if request.is_probe() {
            replies[0].leases = Some(answer_runner(gate, request, &pusher.name)?);
            replies[0].has_examiner = gate.policy().examiner.name().is_some();
            replies[0].answer = answer_operator(gate, request, pusher, reporter);
        }
        return Ok(replies);
    }
    let mut memory = RememberedFailures::Use;
    if request.is_ahead() {
        for evaluation in &mut evaluations {
            evaluation.keep_to_last_claim();
        }
        memory = RememberedFailures::Keep;
    }
    let (mut time, mut since) = (TimeSpent::default(), Instant::now());
    let mut lap = || {
        std::mem::replace(&mut since, Instant::now())
            .elapsed()
            .as_secs_f64()
    };
    if !pusher.is_operator {
        verify_claims(gate, &mut evaluations, memory, reporter)?;
        check_submodules(gate, &mut evaluations)?;
    }
    time.tests = lap();
    // What the models say is told only at the price of a strike, or they could be asked until they agree.
    let ahead = request
        .is_ahead()
        .then(|| answer_check(gate, &evaluations, pusher));
    if let Some(judge) = gate.judge() {
        evaluation::ask_judge(&context, &judge, &mut evaluations, reporter)?;
    }
    time.judge = lap();
    if !pusher.is_operator {
        examine_claims(gate, &mut evaluations, reporter)?;
    }
    time.examiner = lap();
    let mut replies = match ahead {
        Some(mut replies) => {
            for (Reply { decision, .. }, evaluation) in replies.iter_mut().zip(&evaluations) {
                decision.judge_usage = evaluation.judge_usage;
                decision.examiner_usage = evaluation.examiner_usage;
            }
            replies
        }
        None => {
            let decisions = record_decisions(gate, evaluations, pusher, request.push_id())?;
            decisions.into_iter().map(Reply::from).collect()
        }
    };
    replies[0].time_spent = request.push_id().map(|_| time);
    Ok(replies)
}

/// The replies to a check, with the gate's rules in the first.
fn answer_check(gate: &Gate, evaluations: &[RefEvaluation], pusher: &Pusher) -> Vec<Reply> {
    let decide = |evaluation| Decision {
        operator: pusher.is_operator,
        person: pusher.is_person,
        ..evaluation::dry_run_decision(evaluation, &pusher.name)
    };
    let mut decisions: Vec<Decision> = evaluations.iter().map(decide).collect();
    decline_together(&mut decisions);
    let mut replies: Vec<Reply> = decisions.into_iter().map(Reply::from).collect();
    replies[0].policy = Some(serde_json::json!(gate.policy()));
    replies
}

/// Rejects every ref because the gate could not decide. That costs no strike.
///
/// A check is not logged, whatever comes of it.
fn refuse_and_log(
    gate: &Gate,
    request: &PushRequest,
    pusher: &Pusher,
    error: &Error,
) -> Vec<Reply> {
    let finding = gate_error(error, gate.repo().git_dir());
    let replies = refuse_all(&request.updates, &finding, &pusher.name);
    if !request.is_check() && !request.is_ahead() {
        // The ledger may be the very thing that failed.
        let _ = gate.ledger().transaction(Durability::Unsynced, |lock| {
            let append = |reply: &Reply| log::append(lock, LogEvent::Push, &reply.decision);
            replies.iter().try_for_each(append)
        });
    }
    replies
}

fn refuse_all(updates: &[RefUpdate], finding: &Finding, pusher: &str) -> Vec<Reply> {
    let refuse = |update: &RefUpdate| {
        RefEvaluation::refused(update.clone(), finding.clone()).decision(pusher)
    };
    updates.iter().map(refuse).map(Reply::from).collect()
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
    let fix = format!("{fix} This costs no strike.");
    Finding::new(Code::GateError, error.to_string(), fix)
}

fn is_disk_full(dir: &Path) -> bool {
    nix::sys::statvfs::statvfs(dir).is_ok_and(|disk| {
        u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()) < FULL_DISK_BYTES
    })
}

/// What the gate made of one push.
#[derive(Default, Serialize)]
pub struct Receipt {
    accepted: bool,
    #[serde(rename = "decisions")]
    replies: Vec<Reply>,
    #[serde(skip)]
    wants_json: bool,
    /// Absent if the gate could not be opened.
    #[serde(skip)]
    gate: Option<Gate>,
}

impl Receipt {
    fn new(gate: Option<Gate>, request: &PushRequest, mut replies: Vec<Reply>) -> Self {
        replies[0].protocol = request.is_probe().then_some(PROTOCOL_VERSION);
        let all_land = replies.iter().all(|reply| reply.decision.lands());
        Self {
            accepted: all_land && replies.len() == request.updates.len(),
            replies,
            wants_json: request.has(JSON_OPTION),
            gate,
        }
    }

    /// The receipt of a push that the host makes for its own records, of which nothing is said.
    fn exempt() -> Self {
        Self {
            accepted: true,
            ..Self::default()
        }
    }

    /// Whether every ref is explicitly accepted. Only then may the hook exit 0.
    pub fn is_accepted(&self) -> bool {
        self.accepted
    }

    /// What the pusher reads: findings, next steps, and a verdict line for each ref.
    pub fn text(&self) -> String {
        let text = VerdictText {
            strike_limit: self.gate.as_ref().map_or(0, |gate| gate.policy().strikes),
            note: self.note(),
            shows_json: self.wants_json,
        };
        text.render(self.replies.clone())
    }

    /// Runs the policy's `notify` command for each decision. It can take seconds, so answer first.
    pub fn notify(&self, reporter: &dyn Reporter) {
        let Some(gate) = &self.gate else { return };
        for decision in self.decisions().filter(|decision| !decision.check) {
            notify::announce(gate, decision, reporter);
        }
    }

    fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.replies.iter().map(|reply| &reply.decision)
    }

    /// Says which rules did not apply, where the pusher might think that they did.
    fn note(&self) -> Option<&'static str> {
        let (gate, first) = (self.gate.as_ref()?, self.decisions().next()?);
        if first.operator {
            Some("An operator's push: no rule applies.")
        } else if first.person && self.decisions().all(|it| it.claims.is_empty()) {
            Some("A person's push: it needs no claim.")
        } else if self.decisions().all(|it| it.has(Code::GateError)) {
            None
        } else if gate.policy().judge.name().is_none() {
            Some(NO_JUDGE_NOTE)
        } else {
            first
                .check
                .then_some("A check runs the exact checks only: a real push also meets the judge.")
        }
    }
}
