//! The sixth step: pushes a commit, and tells a verdict on that commit from a failure that will pass.

use claimhook_client::PushResult;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Verdict};
use claimhook_core::objection::Objection;
use claimhook_core::text::clip;
use claimhook_gate::protocol::PUSH_ID_OPTION;
use claimhook_gate::verdict_text;
use claimhook_git::{Id, short};
use claimhook_sandbox::agent::faults::{CANNOT_USE_MODEL, TIMED_OUT};

use super::candidate::Candidate;
use super::{Assignment, Job, Outcome, StepResult};
use crate::gate::{last_decision, verify_options};
use crate::night::schedule::Step;
use crate::night::state::{MAX_DETAIL_CHARS, Strike};
use crate::outage::OutageKind;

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

impl Job<'_> {
    /// Pushes `candidate` to the accepted branch, and says what came of it.
    pub(super) fn push(
        &mut self,
        item: &mut Assignment,
        candidate: &Candidate,
    ) -> StepResult<Outcome> {
        if item.step == Step::Land
            && let Some(work) = &mut item.record.work
        {
            // The state names the commit that is pushed, to match a verdict or a rejection with it.
            (work.base, work.commit, work.job) = (candidate.base, candidate.commit, self.dir.job);
            work.built_on.clear();
            self.checkout.keep_candidate(&work.attempt, work.commit)?;
            self.save(item)?;
        }
        if item.attempt.is_some() {
            // A gate that was switched off overnight must not be given work that then counts as done.
            let leases = &self.night.leases;
            let commands = self.verify_command();
            self.policy = self.backoff.retry(|| leases.probe(self.gate()))?.policy;
            if commands != self.verify_command() {
                return Ok(Outcome::Stale);
            }
        }
        self.log.doing("pushing");
        let options = self.push_options(item);
        let result = self.gate().push(candidate.commit, &options)?;
        self.note_answer(item, &format!("push {}", short(candidate.commit)), &result);

        let is_refused = item.step == Step::Land && is_refusal_by_another_hook(&result);
        match is_refused {
            true => self.hook_refusals += 1,
            false => self.hook_refusals = 0,
        }
        if result.succeeded {
            self.replaced_tip = Some(candidate.base);
            return Ok(Outcome::Landed);
        }
        if self.hook_refusals == MAX_HOOK_REFUSALS {
            self.hook_refusals = 0;
            let summary = "another hook on the server refused it";
            let output = clip(&result.output, MAX_DETAIL_CHARS);
            let strike = Strike::new(SkipCause::Hook, summary, output);
            return Ok(Outcome::Strike(strike));
        }
        match result.decision() {
            Some(decision) if is_verdict_on_commit(decision) => {
                Ok(Outcome::Declined(Box::new(decision.clone())))
            }
            _ => Ok(self.after_postponed_push(item, candidate, result)?),
        }
    }

    /// Has the gate try `commit` ahead of its turn. The answer has what the exact checks and the tests found.
    pub(super) fn push_ahead(&self, item: &Assignment, commit: Id) -> Result<PushResult> {
        self.log.doing("testing ahead of its turn");
        let result = self.gate().push_ahead(commit, self.push_options(item))?;
        let heading = format!("test {} ahead of its turn", short(commit));
        self.note_answer(item, &heading, &result);
        Ok(result)
    }

    fn push_options(&self, item: &Assignment) -> Vec<String> {
        let Some(attempt) = &item.attempt else {
            return Vec::new();
        };
        let verify = self.night.settings.verify.as_deref();
        let mut options = verify.map(verify_options).unwrap_or_default();
        // However often this attempt's work is sent, the gate counts one strike for it.
        options.push(format!("{PUSH_ID_OPTION}{attempt}"));
        options
    }

    /// Logs `result` under `heading`, and notes what the gate has spent on it, and any new objection.
    fn note_answer(&self, item: &Assignment, heading: &str, result: &PushResult) {
        if let Some(attempt) = &item.attempt {
            self.log.add_section(attempt, heading, &result.output);
        }
        let Some(reply) = &result.reply else { return };
        let (decision, time_spent) = (&reply.decision, reply.time_spent.unwrap_or_default());
        (self.log).change_summary(|night| night.time_spent.add(time_spent));
        let known = &item.record.objections;
        let is_new = |it: &&Objection| known.iter().all(|known| known.files != it.files);
        let objection = decision.objections.iter().rfind(is_new);
        if decision.judge_usage.is_unknown()
            && decision.examiner_usage.is_unknown()
            && objection.is_none()
        {
            return;
        }
        // A parent's tick has no attempt of its own.
        let attempt = (item.attempt.clone()).or_else(|| Some(self.log.attempts().pop()?.name));
        self.log.change_attempt(&attempt.unwrap_or_default(), |it| {
            it.judge_usage.add(decision.judge_usage);
            it.examiner_usage.add(decision.examiner_usage);
            it.objection = objection.cloned().or(it.objection.take());
        });
    }

    /// The outcome of a push that failed through no fault of its commit.
    fn after_postponed_push(
        &self,
        item: &mut Assignment,
        candidate: &Candidate,
        result: PushResult,
    ) -> Result<Outcome> {
        let mut reason = format!("the push failed\n{}", result.output);
        if let Some(decision) = result.decision().filter(|it| !it.findings.is_empty()) {
            reason = verdict_text::findings(&decision.findings, "");
            if decision.has(Code::RefNotAllowed) {
                let cause = format!("the gate takes no push to this branch\n{reason}");
                return Err(Error::usage(cause));
            }
            // A push makes a queue entry while the judge is down.
            if decision.parked_as.is_some() && item.step == Step::Land {
                item.record.parked_as.clone_from(&decision.parked_as);
                self.save(item)?;
            }
            let lacks_examiner = decision.has(Code::ExaminerUnavailable);
            if (decision.has(Code::JudgeUnavailable) || lacks_examiner)
                && reason.contains(CANNOT_USE_MODEL)
            {
                let hint = "This cost no strike, and the work is kept. Mend that, and run again.";
                let cause = reason.lines().next().unwrap_or_default();
                return Err(Error::environment(cause).with_hint(hint));
            }
            // Each further push would pay for another examination.
            if lacks_examiner && let Some(limit) = self.night.has_spent_too_much() {
                self.night.shared().schedule.set_aside(&item.key);
                self.night.stop_early(limit);
                return Ok(Outcome::Stale);
            }
            // An examiner that runs out of time may do so on this work alone.
            if (decision.has(Code::VerifyUnavailable)
                || lacks_examiner && reason.contains(TIMED_OUT))
                && (self.night.shared().schedule.unverified).leaves(&item.key, candidate.base)
            {
                return Ok(Outcome::LeftUnverified);
            }
        }
        // Git, the gate and a lost race each word it differently, so only the refs can tell.
        if self.gate().fetch().is_ok() && self.checkout.upstream.tip()? != candidate.base {
            return Ok(Outcome::Stale);
        }
        Ok(Outcome::Outage(OutageKind::Landing, reason))
    }

    /// Records the verdict on the last push of the job at `index`, if its run died before it could.
    pub(crate) fn record_missed_verdict(&mut self, index: usize) -> Result {
        let decision = last_decision(&self.dir.for_job(index)?);
        let Some(decision) = decision.filter(is_verdict_on_commit) else {
            return Ok(());
        };
        let records = self.night.shared().state.items.clone();
        for (key, record) in records {
            if (record.ready_work()).is_some_and(|work| work.commit == decision.new) {
                let item = Assignment::new(key, record, Step::Land);
                return self.record(item, Outcome::Declined(Box::new(decision)));
            }
        }
        Ok(())
    }
}

/// Whether the gate declined the commit itself, so that pushing it again would not help.
fn is_verdict_on_commit(decision: &Decision) -> bool {
    let mut findings = decision.findings.iter();
    let is_at_fault = findings.any(|it| it.strikes() && it.verdict() == Verdict::Rejected);
    decision.verdict != Verdict::Accepted
        && !decision.only_lacks_a_check()
        && (is_at_fault || !CIRCUMSTANCES.into_iter().any(|code| decision.has(code)))
}

/// Whether a hook refused the push although the gate found nothing.
fn is_refusal_by_another_hook(result: &PushResult) -> bool {
    // Git has no exit status for this, only the last words of its line for the ref.
    let mut lines = result.output.lines();
    lines.any(|line| line.contains("[remote rejected]") && line.ends_with("hook declined)"))
        && result.decision().is_none_or(|it| it.findings.is_empty())
}
