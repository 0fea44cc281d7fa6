//! What a push that is not accepted costs: its strikes, and its entry in the queue.

use std::collections::HashMap;

use claimhook_core::decision::{Closing, ClosingKind, Decision};
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::strikes::{DIFF_PREFIX, push_key};
use claimhook_git::Id;

use crate::evaluation::{ClaimRange, RefEvaluation};
use crate::gate::Gate;
use crate::ledger::{LedgerLock, entry_index, strikes};
use crate::queue;

/// Declines the refs of one push, which costs each task at most one strike.
pub(crate) struct Decliner<'a> {
    gate: &'a Gate,

    lock: &'a LedgerLock<'a>,
    pusher: &'a str,
    /// The name that the pusher gave the push, if any.
    push_id: Option<&'a str>,
    /// The number of each strike taken so far in this push, under each of its [`strike_names`].
    taken: HashMap<String, u32>,
}

/// A strike that one claim is about to take.
struct NewStrike<'a> {
    claim: &'a ClaimRange,
    /// Which strike it is for the task, counting from 1.
    number: u32,
}

/// Identifies a strike, so that one push to two refs counts once.
///
/// A range with no claim has only its branch's key, so its last commit is a name too.
fn strike_names(claim: &ClaimRange) -> impl Iterator<Item = String> {
    let record = &claim.record;
    record.keys.iter().cloned().chain([record.end.to_string()])
}

impl<'a> Decliner<'a> {
    /// Starts on a push by `pusher`.
    pub fn new(
        gate: &'a Gate,
        lock: &'a LedgerLock<'a>,
        pusher: &'a str,
        push_id: Option<&'a str>,
    ) -> Self {
        Self {
            gate,

            lock,
            pusher,
            push_id,
            taken: HashMap::new(),
        }
    }

    /// Counts the strikes of one ref, and parks it if its findings or its last strike say so.
    pub(crate) fn decline(&mut self, evaluation: &RefEvaluation) -> Result<Decision> {
        let mut decision = evaluation.decision(self.pusher);
        let name = queue::entry_name(&evaluation.update.reference, evaluation.update.new);
        let mut taken = self.taken.clone();
        let new_strikes = self.count_strikes(evaluation, &mut taken, &mut decision)?;
        decision.dead_letter = new_strikes.iter().any(|strike| self.is_last(strike));
        if decision.dead_letter || decision.verdict == Verdict::Parked {
            if let Some(finding) = self.check_queue_limit(&name)? {
                decision.findings.push(finding);
                return Ok(Decision {
                    verdict: Verdict::Rejected,
                    strike: 0,
                    dead_letter: false,
                    ..decision
                });
            }
            self.park(evaluation, &name, &mut decision)?;
        } else if evaluation.judged
            || decision.has(Code::VerifyFailed)
            || decision.has(Code::Unproven)
            || decision.has(Code::Objection)
        {
            self.close_if_it_waited_for_a_check(&name)?;
        }
        for strike in &new_strikes {
            let dead_letter = self.is_last(strike).then_some(name.as_str());
            let mut keys = strike.claim.record.keys.clone();
            keys.extend(self.resend_key(strike.claim));
            strikes::add(self.lock, self.pusher, &keys, dead_letter)?;
        }
        self.taken = taken;
        Ok(decision)
    }

    /// Works out the strikes that are not yet `taken`, and puts the highest in `decision`.
    fn count_strikes<'e>(
        &self,
        evaluation: &'e RefEvaluation,
        taken: &mut HashMap<String, u32>,
        decision: &mut Decision,
    ) -> Result<Vec<NewStrike<'e>>> {
        let mut new_strikes = Vec::new();
        if self.gate.policy().is_person(self.pusher) {
            return Ok(new_strikes);
        }
        for claim in evaluation.claims.iter().filter(|it| it.is_pushers_fault()) {
            if let Some(&number) = strike_names(claim).find_map(|name| taken.get(&name)) {
                decision.strike = decision.strike.max(number);
            } else if !claim.has(Code::DeadLetter) && !self.is_already_parked(evaluation, claim)? {
                let is_new = !self.was_struck_before(claim)?;
                let number = self.earlier_strikes(claim)? + u32::from(is_new);
                if number > decision.strike {
                    decision.strike = number;
                    decision.task = claim.record.task.clone();
                }
                taken.extend(strike_names(claim).map(|name| (name, number)));
                new_strikes.extend(is_new.then_some(NewStrike { claim, number }));
            }
        }
        Ok(new_strikes)
    }

    /// The key by which the strike of `claim` is known if this push is sent again.
    fn resend_key(&self, claim: &ClaimRange) -> Option<String> {
        // The diff, which is the last key, outlasts a rebase between two sendings.
        Some(push_key(self.push_id?, claim.record.keys.last()?))
    }

    /// Whether an earlier sending of this push already took the strike of `claim`.
    fn was_struck_before(&self, claim: &ClaimRange) -> Result<bool> {
        let keys = Vec::from_iter(self.resend_key(claim));
        let task = strikes::of_task(self.lock, Some(self.pusher), &keys)?;
        Ok(!task.strikes.is_empty())
    }

    fn is_last(&self, strike: &NewStrike<'_>) -> bool {
        let limit = self.gate.policy().strikes;
        limit > 0 && strike.number >= limit
    }

    /// Whether an open entry holds the work of `claim`, so that pushing it again costs no strike.
    fn is_already_parked(&self, evaluation: &RefEvaluation, claim: &ClaimRange) -> Result<bool> {
        let Some(commits) = &evaluation.commits else {
            return Ok(false);
        };
        let is_in_open_entry = |commit: Id, key: Option<&str>| -> Result<bool> {
            for &parked in commits.in_order() {
                let names = entry_index::at_commit(self.lock, parked, key)?;
                if queue::first_open(self.gate.repo(), &names)?.is_some()
                    && commits.reaches(parked, commit)
                {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        // A pull or a skip on top of parked work moves the range's end, but not its claim or diff.
        let keys = &claim.record.keys;
        let diff_key = keys.iter().find(|key| key.starts_with(DIFF_PREFIX));
        if let Some((commit, diff_key)) = claim.record.commit.zip(diff_key)
            && is_in_open_entry(commit, Some(diff_key))?
        {
            return Ok(true);
        }
        is_in_open_entry(claim.range.end, None)
    }

    fn earlier_strikes(&self, claim: &ClaimRange) -> Result<u32> {
        let task = strikes::of_task(self.lock, Some(self.pusher), &claim.record.keys)?;
        if !task.dead_letters.is_empty()
            && queue::first_open(self.gate.repo(), &task.dead_letters)?.is_none()
        {
            // Its dead letter was deleted by hand, which gives the task a fresh start.
            strikes::clear(self.lock, &task.strikes)?;
            return Ok(0);
        }
        Ok(u32::try_from(task.strikes.len()).unwrap_or(u32::MAX - 1))
    }

    /// Finds `QUEUE_FULL` if the entry `name` would take the pusher past `limits.parked`.
    fn check_queue_limit(&self, name: &str) -> Result<Option<Finding>> {
        let (pusher, limit) = (self.pusher, self.gate.policy().limits.parked);
        if entry_index::count(self.lock, pusher)? < limit || queue::is_open(self.gate.repo(), name)?
        {
            return Ok(None);
        }
        // The index may still count entries that were deleted by hand.
        queue::store::reindex(self.gate.repo(), self.lock)?;
        let count = entry_index::count(self.lock, pusher)?;
        let message = format!(
            "this push needs review, but {pusher} has {count} entries waiting; the limit is {limit}"
        );
        let fix = "Keep these commits, and push them again after an operator has worked the queue.";
        Ok((count >= limit).then(|| Finding::new(Code::QueueFull, message, fix)))
    }

    /// Stores the push as the entry `name`, and says so in `decision`.
    fn park(&self, evaluation: &RefEvaluation, name: &str, decision: &mut Decision) -> Result {
        let (repo, lock) = (self.gate.repo(), self.lock);
        decision.verdict = Verdict::Parked;
        decision.parked_as = Some(name.to_owned());
        decision.parked_micros = jiff::Timestamp::now().as_microsecond();
        decision.withheld = evaluation
            .all_findings()
            .any(|finding| finding.code.forbids_storing());
        if let Some(entry) = queue::read_entry(repo, name)?
            && !replaces(decision, &entry.decision)
        {
            return entry_index::add(lock, name, &entry.decision);
        }
        let bases = evaluation.bases();
        let park =
            |commit, bases: &[Id]| queue::store::park(repo, lock, name, commit, bases, decision);
        if !decision.withheld {
            return park(evaluation.update.new, &bases);
        }
        // The content must stay off the server, so the entry points at accepted history.
        let tips = [evaluation.update.old, repo.default_branch()?.id];
        if let Some(&commit) = tips.iter().chain(&bases).find(|id| !id.is_null()) {
            return park(commit, &[commit]);
        }
        let empty = repo.make_commit(repo.empty_tree(), &[], "claimhook", "No accepted history")?;
        park(empty, &[])
    }

    /// Closes the entry `name` if it only lacked the judge or verify, now that one rejects it.
    fn close_if_it_waited_for_a_check(&self, name: &str) -> Result {
        match queue::read_entry(self.gate.repo(), name)? {
            Some(entry)
                if entry.decision.only_lacks_a_check() && entry.decision.pusher == self.pusher =>
            {
                let closing = Closing::new(ClosingKind::Judged, self.pusher, None);
                queue::store::close(self.gate.repo(), self.lock, &entry, closing)
            }
            _ => Ok(()),
        }
    }
}

/// Whether `decision` takes the place of the `earlier` one for the same commit.
///
/// Pushing a parked commit again must not make its entry look younger, or change whose it is.
fn replaces(decision: &Decision, earlier: &Decision) -> bool {
    let has_new_findings = earlier.pusher == decision.pusher && earlier.codes() != decision.codes();
    decision.dead_letter
        || decision.withheld != earlier.withheld
        || (has_new_findings && !earlier.dead_letter)
}
