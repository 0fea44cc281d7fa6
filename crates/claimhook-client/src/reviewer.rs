//! Working the queue and reading the log as an operator, on the server or from a clone.

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::PolicyChange;
use claimhook_gate::ledger::{LogEntry, LogFilter, read_log};
use claimhook_gate::operator_call::OperatorCall;
use claimhook_gate::review::{self, RetrySummary, RetryTarget, ReviewOutcome};
use claimhook_gate::{Gate, Operator};

use crate::gate_access::own_gate;
use crate::upstream::{RepoLocation, Upstream, call_gate};

/// Someone who asks for what only an operator may do, by how their requests reach the gate.
#[expect(
    clippy::large_enum_variant,
    reason = "there is one for a whole command"
)]
pub enum Reviewer {
    /// Through its files: on the server, or as the owner of a local gate, who works in a clone.
    Files(Gate, Operator, Option<Upstream>),
    /// Through `git push`. The gate decides by the transport's identity.
    Push(Upstream),
}

impl Reviewer {
    /// Whoever works at `location`, in `environment`.
    pub fn at(location: RepoLocation, environment: &Environment) -> Result<Self> {
        let (gate, owners_clone) = match location {
            RepoLocation::Server(gate) => {
                gate.settle()?;
                (gate, None)
            }
            RepoLocation::Clone(clone) => {
                match own_gate(&clone.repo, &clone.remote, environment)? {
                    Some(gate) => (gate, Some(clone)),
                    None => return Ok(Self::Push(clone)),
                }
            }
        };
        let operator = gate.operator();
        Ok(Self::Files(gate, operator, owners_clone))
    }

    /// Has the gate carry out `call`, which approves, rejects or sends back one entry.
    pub fn decide(&self, call: OperatorCall, reporter: &dyn Reporter) -> Result<ReviewOutcome> {
        let outcome = match self {
            Self::Files(gate, operator, _) => {
                serde_json::from_value(call.carry_out(gate, operator, reporter)?)
                    .map_err(Error::cannot("read the outcome"))?
            }
            Self::Push(upstream) => call_gate(upstream, &call, reporter)?,
        };
        self.refresh_clone(reporter);
        Ok(outcome)
    }

    /// Has the gate test ahead for the approval of `entries`, as [`review::test_ahead`] does.
    pub fn test_ahead(&self, entries: Vec<String>, reporter: &dyn Reporter) -> Result {
        match self {
            Self::Files(gate, ..) => review::test_ahead(gate, &entries, reporter),
            Self::Push(upstream) => {
                call_gate(upstream, &OperatorCall::TestAhead { entries }, reporter)
                    .map(drop::<serde_json::Value>)
            }
        }
    }

    /// Decides again on `target`, as [`review::retry`] does. Over a push, the outcomes all come at the end.
    pub fn retry(
        &self,
        target: RetryTarget<'_>,
        reporter: &dyn Reporter,
        on_outcome: impl FnMut(&ReviewOutcome),
    ) -> Result<RetrySummary> {
        let summary = match self {
            Self::Files(gate, operator, _) => {
                review::retry(gate, operator, target, reporter, on_outcome)?
            }
            Self::Push(upstream) => {
                let entry = match target {
                    RetryTarget::Named(wanted) => Some(wanted.to_owned()),
                    RetryTarget::All => None,
                };
                let summary: RetrySummary =
                    call_gate(upstream, &OperatorCall::Retry { entry }, reporter)?;
                summary.outcomes.iter().for_each(on_outcome);
                summary
            }
        };
        self.refresh_clone(reporter);
        Ok(summary)
    }

    /// The entries of the log that match `filter`, oldest first, each with the changes to the policy
    /// that came before it. With them come the changes since the last entry.
    pub fn log(
        &self,
        filter: LogFilter,
        reporter: &dyn Reporter,
    ) -> Result<(Vec<LogEntry>, Vec<PolicyChange>)> {
        let (since, until, limit) = (filter.since, filter.until, filter.limit);
        let (mut entries, mut changes): (Vec<LogEntry>, _) = match self {
            Self::Files(gate, ..) => (
                read_log(gate.ledger(), &filter)?,
                gate.policy().changes.clone(),
            ),
            Self::Push(upstream) => (
                call_gate(upstream, &OperatorCall::Log { filter }, reporter)?,
                upstream.policy(reporter).changes,
            ),
        };
        let is_cut = limit.is_some_and(|limit| entries.len() >= limit as usize);
        let since = since.max(entries.first().filter(|_| is_cut).map(|entry| entry.time));
        changes.retain(|it| Some(it.time) >= since && until.is_none_or(|until| it.time <= until));
        for entry in &mut entries {
            entry.policy_changes = changes.extract_if(.., |it| it.time <= entry.time).collect();
        }
        Ok((entries, changes))
    }

    /// Lets the clone, if there is one, see what has just changed at the gate.
    pub(crate) fn refresh_clone(&self, reporter: &dyn Reporter) {
        let clone = match self {
            Self::Files(_, _, owners_clone) => owners_clone.as_ref(),
            Self::Push(upstream) => Some(upstream),
        };
        if let Some(Err(error)) = clone.map(Upstream::fetch) {
            reporter.warning(&format!(
                "that is done, but it could not be fetched: {error}"
            ));
        }
    }
}
