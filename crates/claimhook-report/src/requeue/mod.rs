//! The `requeue` operation: brings skipped items and dead letters back to pending, in one commit.

mod from_clone;
pub(crate) mod outcome;
pub(crate) mod request;
mod selection;

use claimhook_client::RepoLocation;
use claimhook_core::environment::Environment;
use claimhook_core::error::Result;
use claimhook_core::reporter::Reporter;
use claimhook_gate::requeue::{RequeuePlan, land_requeue};
use claimhook_gate::{Gate, Operator, queue};
use claimhook_git::Repo;

use self::outcome::{RequeueOutcome, RequeuedDeadLetter};
use self::request::{RequeueFilter, RequeueMode, RequeueRequest};
use self::selection::RequeueSelection;
use crate::accepted_branch::AcceptedBranch;
use crate::branch_state::BranchState;

/// Makes skipped items pending again in one commit, and closes their dead letters.
///
/// On the server it acts as an operator. From a clone it pushes the commit, so the gate decides,
/// and the clone's working tree and local branches stay as they are. It takes `location` whole,
/// because it points a clone's upstream at the requested branch.
pub fn requeue(
    mut location: RepoLocation,
    request: &RequeueRequest,
    reporter: &dyn Reporter,
) -> Result<RequeueOutcome> {
    match &location {
        RepoLocation::Server(_) => location.refresh(reporter)?,
        // What was last fetched is good enough for a status, but not for a change.
        RepoLocation::Clone(upstream) => upstream.fetch()?,
    }
    let branch = AcceptedBranch::find(&location, request.branch.as_deref(), reporter)?;
    if let RepoLocation::Clone(upstream) = &mut location {
        upstream.branch.clone_from(&branch.name);
    }

    let filter = &request.filter;
    let mut selection = match (&request.mode, &location) {
        (RequeueMode::DryRun, _) => {
            RequeueSelection::new(&branch.read_state(location.repo())?, filter)?
        }
        (RequeueMode::Apply { reason }, RepoLocation::Server(gate)) => {
            let named = request.operator.clone();
            let operator = named.unwrap_or_else(|| gate.operator());
            land_on_server(gate, &operator, &branch, filter, reason, reporter)?
        }
        (RequeueMode::Apply { reason }, RepoLocation::Clone(upstream)) => {
            from_clone::push_requeue(upstream, &branch.policy.checklist, filter, reason)?
        }
    };

    if let RepoLocation::Clone(upstream) = &location {
        from_clone::drop_dead_letters_without_item(&mut selection, reporter)?;
        if matches!(request.mode, RequeueMode::DryRun) {
            from_clone::warn_if_gate_would_refuse(upstream, &selection, reporter);
        }
    }
    describe(selection, location.repo(), branch, request)
}

/// Like [`requeue`], but the owner of a local gate acts as an operator in a clone too.
pub fn requeue_as(
    location: RepoLocation,
    request: &RequeueRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<RequeueOutcome> {
    let RepoLocation::Clone(upstream) = &location else {
        return requeue(location, request, reporter);
    };
    let Some(gate) = upstream.gate_as_owner(environment)? else {
        return requeue(location, request, reporter);
    };
    upstream.fetch()?;
    let mut request = request.clone();
    request.branch =
        Some(AcceptedBranch::find(&location, request.branch.as_deref(), reporter)?.name);
    let outcome = requeue(RepoLocation::Server(gate), &request, reporter)?;
    location.refresh(reporter)?;
    Ok(outcome)
}

/// Has the gate land the requeue as an operator's. It selects again if a push moves the branch.
fn land_on_server(
    gate: &Gate,
    operator: &Operator,
    branch: &AcceptedBranch,
    filter: &RequeueFilter,
    reason: &str,
    reporter: &dyn Reporter,
) -> Result<RequeueSelection> {
    let mut selection = RequeueSelection::default();
    land_requeue(
        gate,
        operator,
        &branch.name,
        Some(reason),
        reporter,
        |tip| {
            let state = BranchState::read(gate.repo(), &branch.policy.checklist, tip)?;
            selection = RequeueSelection::new(&state, filter)?.with_commit(
                &state,
                &operator.name,
                reason,
            )?;
            Ok(RequeuePlan {
                commit: selection.commit,
                dead_letters: selection.dead_letters().cloned().collect(),
            })
        },
    )?;
    Ok(selection)
}

/// Turns what was selected into the caller's result, with an explanation if that is nothing.
fn describe(
    selection: RequeueSelection,
    repo: &Repo,
    branch: AcceptedBranch,
    request: &RequeueRequest,
) -> Result<RequeueOutcome> {
    let dead_letters: Vec<RequeuedDeadLetter> = selection
        .dead_letters()
        .map(|entry| RequeuedDeadLetter {
            name: entry.name.clone(),
            subject: queue::subject(&entry.decision),
        })
        .collect();
    let why_nothing = if selection.items.is_empty() && dead_letters.is_empty() {
        let state = branch.read_state(repo)?;
        Some(selection::explain_empty(
            &state,
            &request.filter,
            &branch.name,
        )?)
    } else {
        None
    };
    Ok(RequeueOutcome {
        branch: branch.name,
        dry_run: matches!(request.mode, RequeueMode::DryRun),
        commit: selection.commit,
        items: selection.items,
        dead_letters,
        why_nothing,
    })
}
