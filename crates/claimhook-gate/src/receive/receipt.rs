//! The outcome of a push: whether git may go on, what the pusher is told, and who is notified.

use claimhook_core::decision::Decision;
use claimhook_core::finding::{Code, Verdict};
use claimhook_core::operation::Reporter;
use serde::Serialize;

use super::hook_input::PushRequest;
use crate::gate::Gate;
use crate::notify;
use crate::verdict_text::{NO_JUDGE_NOTE, VerdictText};

/// What the gate made of one push.
#[derive(Serialize)]
pub struct Receipt {
    accepted: bool,
    decisions: Vec<Decision>,
    #[serde(skip)]
    wants_json: bool,
    /// Absent if the gate could not be opened.
    #[serde(skip)]
    gate: Option<Gate>,
}

impl Receipt {
    pub(super) fn new(gate: Option<Gate>, request: &PushRequest, decisions: Vec<Decision>) -> Self {
        let lands = |decision: &Decision| decision.verdict == Verdict::Accepted && !decision.check;
        Self {
            accepted: decisions.len() == request.updates.len() && decisions.iter().all(lands),
            decisions,
            wants_json: request.wants_json(),
            gate,
        }
    }

    /// The receipt of a push that the host makes for its own records, of which nothing is said.
    pub(super) fn exempt() -> Self {
        Self {
            accepted: true,
            decisions: Vec::new(),
            wants_json: false,
            gate: None,
        }
    }

    /// Whether every ref is explicitly accepted. Only then may the hook exit 0.
    pub fn is_accepted(&self) -> bool {
        self.accepted
    }

    /// What the pusher reads: findings, next steps, and a verdict line for each ref.
    pub fn text(&self) -> String {
        let strikes = self.gate.as_ref().map_or(0, |gate| gate.policy().strikes);
        VerdictText::new(strikes, self.note())
            .with_json(self.wants_json)
            .render(&self.decisions)
    }

    /// Runs the policy's `notify` command for each decision. It can take seconds, so answer first.
    pub fn notify(&self, reporter: &dyn Reporter) {
        let Some(gate) = &self.gate else { return };
        for decision in self.decisions.iter().filter(|decision| !decision.check) {
            notify::announce(gate, decision, reporter);
        }
    }

    /// Says which rules did not apply, where the pusher might think that they did.
    fn note(&self) -> Option<&'static str> {
        let (gate, first) = (self.gate.as_ref()?, self.decisions.first()?);
        if first.operator {
            Some("An operator's push: no rule applies.")
        } else if first.person && self.decisions.iter().all(|it| it.claims.is_empty()) {
            Some("A person's push: it needs no claim.")
        } else if self
            .decisions
            .iter()
            .all(|decision| decision.has(Code::GateError))
        {
            None
        } else if gate.policy().judge.url.is_none() {
            Some(NO_JUDGE_NOTE)
        } else {
            first
                .check
                .then_some("A check runs the exact checks only: a real push also meets the judge.")
        }
    }
}
