//! Makes the commit that a job wants to land: an item's work, its skip, or a parent's tick.

use claimhook_core::checklist::{ChecklistEdit, Item, ItemState};
use claimhook_core::decision::ClosingKind;
use claimhook_git::{Id, short};

use super::{Assignment, Job, Outcome, StepResult};
use crate::checkout::commits::{skip_message, tick_message};
use crate::night::branch::{WorkUnit, state_of};
use crate::night::schedule::Step;
use crate::night::state::Strike;

/// One commit, which may be pushed once its parent has landed and its commands have passed.
pub(super) struct Candidate {
    /// The commit. With a verify command, its message already says that this passed.
    pub commit: Id,
    /// Its parent.
    pub base: Id,
    /// The shell commands that must pass on it, in order. An item's check comes with the item's title.
    pub commands: Vec<(String, Option<String>)>,
    /// The name of the log that takes their output.
    pub log: String,
    /// Whether its work was written on top of other work that `base` does not have as it was.
    pub has_lost_base: bool,
}

impl Candidate {
    /// `commit` on `base`, with these `commands`, whose output goes to the log named `log`.
    pub fn new(commit: Id, base: Id, commands: Vec<(String, Option<String>)>, log: String) -> Self {
        Self {
            commit,
            base,
            commands,
            log,
            has_lost_base: false,
        }
    }
}

impl Job<'_> {
    /// Makes the commit for the item's step on top of `base`.
    pub(super) fn put_on(&mut self, item: &mut Assignment, base: Id) -> StepResult<Candidate> {
        let (commit, log, has_lost_base) = match item.step {
            Step::Skip => return self.skip_candidate(item, base),
            Step::TickParent => {
                let list = self.branch.list_at(self.repo(), base)?;
                let index = list.items().iter().position(|it| it.key == item.key);
                let ticked = list.with_state(index.as_slice(), ItemState::Done);
                let message = tick_message(self.listed(item));
                let commit = self.checkout.commit_checklist(base, &ticked, &message)?;
                (commit, format!("tick-{}", short(base)), false)
            }
            Step::Attempt | Step::Land => self.rebase_work(item, base)?,
        };
        let (repo, checklist) = (self.repo(), &self.policy.checklist);
        let edit = ChecklistEdit::between(
            &repo.file_in(base, checklist)?,
            &repo.file_in(commit, checklist)?,
        );
        let ticked: Vec<Item> = edit.ticked.into_iter().chain(edit.free_ticks).collect();
        let mut commands = self.verify_command();
        // An item's check alone does not earn the mark.
        let verified: &[Item] = if commands.is_empty() { &[] } else { &ticked };
        for item in &ticked {
            if let Some(check) = item.check()
                && commands.iter().all(|(script, _)| script != check)
            {
                commands.push((check.to_owned(), Some(item.title.clone())));
            }
        }
        // The trailers are written first, so that the very commit that is verified is pushed.
        let commit = self.checkout.mark_as_verified(commit, base, verified)?;
        Ok(Candidate {
            has_lost_base,
            ..Candidate::new(commit, base, commands, log)
        })
    }

    /// Returns the item's finished work as a commit on `base`, the name of its attempt, and whether
    /// `base` lacks the unlanded work that it was written on.
    fn rebase_work(&mut self, item: &mut Assignment, base: Id) -> StepResult<(Id, String, bool)> {
        self.checkout.find_work(&mut item.record.work)?;
        let work = item.record.work.as_ref();
        let work = work.ok_or(Outcome::Conflict(Vec::new()))?;
        if item.record.parked_as.is_some()
            && (self.last_closed_entry(item, &[ClosingKind::Rejected])?)
                .is_some_and(|entry| entry.commit == work.commit)
        {
            return Err(Outcome::RejectedByOperator);
        }
        let (repo, attempt) = (self.repo(), work.attempt.clone());
        let has_lost_base = !work.built_on.is_empty() && !repo.is_ancestor(work.base, base)?;
        if has_lost_base && !self.has_test_command() {
            let list = self.branch.list_at(repo, base)?;
            let is_done = |key: &String| state_of(&list, key) == Some(ItemState::Done);
            if !work.built_on.iter().all(is_done) {
                let failure = "no test can show whether it works";
                return Err(Outcome::LostBase(failure.to_owned()));
            }
        }
        let mut commit = work.commit;
        if work.base != base {
            commit = (self.checkout.rebase(work, base)?).map_err(Outcome::Conflict)?;
            let base = short(base);
            (self.log).say(format!(
                "the branch moved; the work is now on top of {base}"
            ));
        }
        // The gate would reject a secret too, but only once it had been sent there.
        let secrets = self.secrets_in(base, commit)?;
        if !secrets.is_empty() {
            let strike = Strike::for_secrets(&secrets);
            item.record.decline_work(strike.cause.clone());
            return Err(Outcome::Strike(strike));
        }
        Ok((commit, attempt, has_lost_base))
    }

    /// The commit that skips the item, and with it the other open boxes of its `together` group.
    fn skip_candidate(&self, item: &mut Assignment, base: Id) -> StepResult<Candidate> {
        let (branch, listed) = (&self.branch, self.listed(item));
        let dead_letter = branch.dead_letter(listed, &self.night.shared().state);
        if let (Some(decision), Some(work)) = (dead_letter, item.record.ready_work())
            && decision.new == work.commit
        {
            // The answer to the item's last push was lost, so its strike is counted first.
            (item.step, item.attempt) = (Step::Land, Some(work.attempt.clone()));
            return Err(Outcome::Declined(Box::new(decision.clone())));
        }
        if item.record.strikes.is_empty() {
            // The gate counted its strikes on pushes that were not the runner's.
            (item.record.strikes).extend(dead_letter.map(Strike::for_rejection));
            self.save(item)?;
        }
        let message = skip_message(listed, &item.record, dead_letter);
        let list = branch.list_at(self.repo(), base)?;
        let indexes = WorkUnit::of(&list, &item.key).skipped_indexes();
        let skipped = list.with_state(&indexes, ItemState::Skipped);
        let commit = (self.checkout).commit_checklist(base, &skipped, &message)?;
        // It changes only a marker, so it passes if its parent did.
        let passing = &mut self.night.shared().passing;
        if passing.contains(&base) {
            passing.insert(commit);
        }
        Ok(Candidate::new(commit, base, Vec::new(), String::new()))
    }
}
