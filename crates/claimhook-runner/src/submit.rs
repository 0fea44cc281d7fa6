//! Pushes a commit, and tells a verdict on that commit from a failure that will pass.

use std::sync::Mutex;
use std::time::Instant;

use claimhook_client::{PushResult, Upstream};
use claimhook_core::checklist::Item;
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Verdict};
use claimhook_gate::verdict_text;
use claimhook_git::checkout::refused_by_hook;
use claimhook_git::{Id, short};

use crate::backoff::{Backoff, Outage};
use crate::context::RunContext;
use crate::events::{Activity, RunEvent};
use crate::gate_client::GateClient;
use crate::locking::locked;
use crate::schedule::{AfterUnverified, Scheduler};
use crate::state::SavedWork;

/// How many refusals in a row by another hook count against the work. Such a hook gives no cause
/// that the runner can read, so a single refusal may be an outage.
const MAX_HOOK_REFUSALS: u32 = 3;

/// The findings that are about the moment or the branch, and not about what a commit holds.
const CIRCUMSTANCES: [Code; 4] = [
    Code::HistoryRewrite,
    Code::GateError,
    Code::QueueFull,
    Code::RefNotAllowed,
];

/// What came of a push.
pub(crate) enum PushOutcome {
    /// The commit is on the accepted branch.
    Landed,
    /// The gate rejected or parked it for what it holds.
    Declined(Box<Decision>),
    /// Another hook on the server keeps refusing it, with this output.
    RefusedByHook(String),
    /// The branch moved or the push met an outage, so a later push may land.
    Postponed(PostponedPush),
}

/// A push that failed through no fault of its commit.
pub(crate) struct PostponedPush {
    /// The queue entry that it made, as a push does while the judge is down.
    pub parked_as: Option<String>,
    /// Whether the gate could not verify it.
    is_unverified: bool,
    reason: String,
    base: Id,
    tried_at: Instant,
}

/// Pushes the runner's commits, and remembers what one push means for the next call to the gate.
pub(crate) struct Submitter<'a> {
    context: RunContext<'a>,
    gate: GateClient<'a>,
    /// How many pushes of work in a row another hook has refused.
    hook_refusals: u32,
    /// The tip from which the last push moved the branch, until the next fetch.
    replaced_tip: Option<Id>,
}

impl<'a> Submitter<'a> {
    /// A submitter that has pushed nothing yet.
    pub fn new(context: RunContext<'a>) -> Self {
        Self {
            context,
            gate: GateClient::new(context.run_dir),
            hook_refusals: 0,
            replaced_tip: None,
        }
    }

    /// Pushes an agent's `work` with these push `options`, and adds the answer to the attempt's log.
    pub fn push_work(
        &mut self,
        upstream: &Upstream,
        work: &SavedWork,
        options: &[String],
    ) -> Result<PushOutcome> {
        self.context.observer.activity(Activity::Pushing);
        let tried_at = Instant::now();
        let result = self.gate.push(upstream, work.commit, options)?;
        let log = self.context.run_dir.log(&work.attempt);
        log.add_section(&format!("push {}", short(work.commit)), &result.output);

        if is_refusal_by_another_hook(&result) {
            self.hook_refusals += 1;
        } else {
            self.hook_refusals = 0;
        }
        if !result.succeeded && self.hook_refusals == MAX_HOOK_REFUSALS {
            self.hook_refusals = 0;
            return Ok(PushOutcome::RefusedByHook(result.output));
        }
        self.classify_push(result, work.base, tried_at)
    }

    /// Pushes `commit`, which only ticks or skips an item on top of `base`.
    pub fn push_marker(
        &mut self,
        upstream: &Upstream,
        commit: Id,
        base: Id,
    ) -> Result<PushOutcome> {
        self.context.observer.activity(Activity::Pushing);
        let tried_at = Instant::now();
        let result = self.gate.push(upstream, commit, &[])?;
        self.hook_refusals = 0;
        self.classify_push(result, base, tried_at)
    }

    /// The outage to wait for after a postponed `push` for `item`. There is none if it failed only
    /// because the branch had moved, or `scheduler` has the run go on without the item.
    pub fn outage_after(
        &self,
        upstream: &Upstream,
        item: &Item,
        push: PostponedPush,
        scheduler: &Mutex<Scheduler>,
        backoff: &mut Backoff,
    ) -> Result<Option<Outage>> {
        let note_push = || locked(scheduler).unverified.note_push(&item.key, push.base);
        if push.is_unverified && note_push() == AfterUnverified::GoOn {
            backoff.reset();
            (self.context.observer).event(RunEvent::LeftUnverified(&item.title));
            return Ok(None);
        }
        // Git, the gate and a lost race each word it differently, so only the refs can tell.
        let is_outage = self.gate.fetch(upstream).is_err() || upstream.tip()? == push.base;
        Ok(is_outage.then(|| Outage::new(push.reason, push.tried_at)))
    }

    /// Fetches until the branch shows the last push that landed, so that no item is done twice.
    pub fn fetch_after_push(&mut self, upstream: &Upstream, backoff: &Backoff) -> Result {
        self.context.observer.activity(Activity::Fetching);
        let replaced_tip = self.replaced_tip.take();
        backoff.retry(|| {
            self.gate.fetch(upstream)?;
            if Some(upstream.tip()?) == replaced_tip {
                return Err(Error::environment(format!(
                    "a push landed, but a fetch from {} does not show it; is that a mirror?",
                    upstream.remote
                )));
            }
            Ok(())
        })
    }

    fn classify_push(
        &mut self,
        result: PushResult,
        base: Id,
        tried_at: Instant,
    ) -> Result<PushOutcome> {
        if result.succeeded {
            self.replaced_tip = Some(base);
            return Ok(PushOutcome::Landed);
        }
        let is_unverified = (result.decision.iter()).any(|it| it.has(Code::VerifyUnavailable));
        let (reason, parked_as) = match result.decision {
            Some(decision) if is_verdict_on_commit(&decision) => {
                return Ok(PushOutcome::Declined(Box::new(decision)));
            }
            Some(decision) if !decision.findings.is_empty() => {
                let findings = verdict_text::findings(&decision.findings, "");
                if decision.has(Code::RefNotAllowed) {
                    let cause = format!("the gate takes no push to this branch\n{findings}");
                    return Err(Error::usage(cause));
                }
                (findings, decision.parked_as)
            }
            _ => (format!("the push failed\n{}", result.output), None),
        };
        Ok(PushOutcome::Postponed(PostponedPush {
            parked_as,
            is_unverified,
            reason,
            base,
            tried_at,
        }))
    }
}

/// Whether the gate declined the commit itself, so that pushing it again would not help.
pub(crate) fn is_verdict_on_commit(decision: &Decision) -> bool {
    let is_at_fault = decision
        .findings
        .iter()
        .any(|finding| finding.strikes() && finding.verdict() == Verdict::Rejected);
    decision.verdict != Verdict::Accepted
        && !decision.only_lacks_a_check()
        && (is_at_fault || !CIRCUMSTANCES.into_iter().any(|code| decision.has(code)))
}

/// Whether a hook refused the push although the gate found nothing.
fn is_refusal_by_another_hook(result: &PushResult) -> bool {
    let decision = result.decision.as_ref();
    refused_by_hook(&result.output) && decision.is_none_or(|found| found.findings.is_empty())
}
