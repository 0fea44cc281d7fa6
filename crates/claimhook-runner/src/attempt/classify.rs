//! Decides what an attempt came to: work to deliver, a strike, or a fault that is not the item's.

use std::time::Duration;

use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::Item;
use claimhook_core::claim;
use claimhook_core::error::Result;
use claimhook_core::text::clip;
use claimhook_git::{Id, Repo};

use super::collect::AttemptChanges;
use crate::agent_output::{AgentFault, AgentReport, FaultKind};
use crate::checkout::Checkout;
use crate::context::RunContext;
use crate::state::ItemRecord;
use crate::strike::Strike;
use crate::supervision::JobEnd;

/// How soon an agent must fail for that to look like a failure to start.
const QUICK_EXIT: Duration = Duration::from_secs(120);

const TIMEOUT_ADVICE: &str =
    "Run nothing that waits for input or never ends, such as a server or a watch mode.";

const NO_CHANGE_ADVICE: &str = "Edit the files with your tools, and leave the changes in this \
    directory. A claim, a tick, another branch or an answer in words is not work. If the \
    item really needs no change, say why in the claim's \"no_change\".";

/// What an attempt came to.
pub(super) enum AttemptOutcome {
    /// The agent finished, so its work goes on to verify and the gate.
    Finished {
        /// The outage that the agent reported as it failed. If verify fails, that is no strike.
        outage: Option<String>,
    },
    /// The attempt failed, and costs this strike.
    Failed(Strike),
    /// The agent soon exited with an error and changed nothing. If it is the item's fault, it costs
    /// this strike.
    ExitedAtOnce(Strike),
    /// This outage stopped the attempt. It costs nothing, and is made again after a wait.
    Postponed(String),
    /// The agent cannot work until a person has mended this.
    CannotWork(String),
}

/// All that is known of an attempt once its agent has ended.
pub(super) struct AttemptEvidence<'e> {
    /// The item that it was for.
    pub item: &'e Item,
    /// The item's record from before the attempt.
    pub record: &'e ItemRecord,
    /// The tree of the files that the agent started with.
    pub start_tree: Id,
    /// Whether those lack files of the earlier work, which conflict with the branch.
    pub had_conflicts: bool,
    /// Whether the agent was that of `--escalate`.
    pub escalated: bool,
    /// How the agent ended.
    pub end: JobEnd,
    /// How long it ran.
    pub duration: Duration,
    /// What it printed.
    pub report: &'e AgentReport,
    /// What it left in the checkout.
    pub changes: &'e AttemptChanges,
    /// Whether a command will run the work before it counts as done.
    pub will_be_verified: bool,
}

impl AttemptEvidence<'_> {
    /// Whether the files are still exactly those that the gate has declined.
    pub fn repeats_declined_work(&self) -> bool {
        self.changes.tree == Some(self.start_tree)
            && self.record.work.as_ref().is_some_and(|work| work.declined)
    }

    /// The agent's last words on a failure, in one line.
    pub fn failure_words(&self) -> String {
        let plain = || self.report.last_plain_lines(3);
        let words = self.report.last_error().map_or_else(plain, str::to_owned);
        let lines: Vec<&str> = words.lines().map(str::trim).collect();
        clip(&lines.join(" "), 400).into_owned()
    }

    /// Whether there is work that the gate has not seen, or a new reason why none is needed.
    fn has_new_work(&self) -> bool {
        let ignored_conflicts = self.had_conflicts && self.changes.tree == Some(self.start_tree);
        self.changes.is_deliverable && !self.repeats_declined_work() && !ignored_conflicts
    }

    /// Whether the agent got to its end, and left both work and a claim that it wrote this time.
    fn looks_complete(&self, repo: &Repo) -> Result<bool> {
        let Some(tree) = self.changes.tree else {
            return Ok(false);
        };
        let claims_in = |tree| repo.id_at(tree, claim::DIRECTORY.as_bytes());
        let wrote_claim = claims_in(tree)? != claims_in(self.start_tree)?;
        // An agent that never exits has finished if it says so. The claim is its last step, but one
        // that hangs after it may be stuck in its own code, which only a test can tell.
        let has_finished = !self.end.is_timeout()
            || self.report.has_finished
            || (self.will_be_verified && self.changes.is_claim_newest);
        Ok(wrote_claim && self.has_new_work() && has_finished)
    }

    /// The fault that the agent reported as its own.
    fn reported_fault(&self, checkout: &Checkout) -> Option<AgentFault> {
        let mut subject = None;
        self.report.fault(self.end, |line, words| {
            let subject = subject.get_or_insert_with(|| {
                let work = self.changes.work.as_ref();
                let patch =
                    work.and_then(|it| checkout.repo().patch(it.base, it.commit, None).ok());
                format!("{}\n{}", self.item.block, patch.unwrap_or_default()).to_lowercase()
            });
            subject.contains(&words.to_lowercase()) || checkout.has_line(line)
        })
    }

    fn is_quick_exit(&self) -> bool {
        let has_failed = !self.end.is_success() && !self.end.is_timeout();
        let is_unchanged = self.changes.tree.is_none_or(|tree| tree == self.start_tree);
        has_failed && is_unchanged && self.duration < QUICK_EXIT && !self.report.has_overreached()
    }

    /// Whether `sh` could not start the command of `--escalate`.
    fn could_not_start(&self) -> bool {
        self.escalated && matches!(self.end, JobEnd::Exited(126 | 127)) && self.is_quick_exit()
    }

    /// The strike for an attempt that is not complete, and met no fault.
    fn strike(&self) -> Strike {
        let end = self.end;
        if end.is_timeout() {
            Strike::new(
                SkipCause::Timeout,
                format!("the agent {end}"),
                TIMEOUT_ADVICE,
            )
        } else if self.changes.gave_up {
            Strike::new(
                SkipCause::NoChange,
                "the agent gave up and marked the item [!]",
                "",
            )
        } else if let Some(error) = self.report.last_error() {
            let summary = format!("the agent reported an error of its own, and {end}");
            Strike::new(SkipCause::AgentError, summary, clip(error, 1000))
        } else if let Some(cause) = self
            .record
            .declined_for()
            .filter(|_| self.repeats_declined_work())
        {
            let summary =
                format!("the agent handed in the same work again, which was declined for {cause}");
            let same = self.record.strikes.iter().rfind(|it| it.cause == cause);
            Strike::new(cause, summary, same.map_or("", |strike| &strike.detail))
        } else {
            let summary = format!("nothing changed, and the agent {end}");
            Strike::new(SkipCause::NoChange, summary, NO_CHANGE_ADVICE)
        }
    }
}

/// Decides the outcome of an attempt. It runs the health check if the work looks incomplete.
pub(super) fn classify_attempt(
    context: RunContext,
    checkout: &Checkout,
    evidence: &AttemptEvidence,
) -> Result<AttemptOutcome> {
    if evidence.changes.already_landed {
        return Ok(AttemptOutcome::Finished { outage: None });
    }
    let fault = evidence.reported_fault(checkout);
    let describe =
        |fault: AgentFault| format!("the agent met a rate limit or an outage: {}", fault.text);
    // Complete work goes on whatever the agent printed, since it may well be about rate limits.
    if evidence.looks_complete(checkout.repo())? && !evidence.changes.gave_up {
        let outage = fault.filter(|_| !evidence.end.is_success()).map(describe);
        return Ok(AttemptOutcome::Finished { outage });
    }
    match fault {
        Some(fault) if fault.kind == FaultKind::Setup => {
            return Ok(AttemptOutcome::CannotWork(fault.text));
        }
        Some(fault) => return Ok(AttemptOutcome::Postponed(describe(fault))),
        None => {}
    }
    if evidence.could_not_start() {
        return Ok(AttemptOutcome::CannotWork(evidence.failure_words()));
    }
    if let Some(fault) = context.health_fault()? {
        return Ok(AttemptOutcome::Postponed(fault));
    }
    let has_handed_in =
        evidence.has_new_work() && !evidence.end.is_timeout() && !evidence.changes.gave_up;
    Ok(if evidence.is_quick_exit() {
        AttemptOutcome::ExitedAtOnce(evidence.strike())
    } else if has_handed_in {
        AttemptOutcome::Finished { outage: None }
    } else {
        AttemptOutcome::Failed(evidence.strike())
    })
}
