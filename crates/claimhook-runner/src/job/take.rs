//! The first step: reads the accepted branch, picks an item and leases it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use claimhook_core::attempt::AttemptResult;
use claimhook_core::checklist::ItemState;
use claimhook_core::error::{Error, Result};
use claimhook_core::text::{counted, duration};
use claimhook_sandbox::interrupt;
use serde_json::json;

use super::{Assignment, Job, Outcome};
use crate::night::branch::state_of;
use crate::night::line::Phase;
use crate::night::log::{locked, quoted_title};
use crate::night::schedule::{Offer, Step, lease_keys};
use crate::night::state::ItemRecord;

/// The shortest and the longest pause of a job whose items all are other runners'.
const RUNNER_PAUSES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(10));

/// How often a job that waits for the night's other jobs looks for items that were added.
const JOB_PAUSE: Duration = Duration::from_secs(60);

/// What a job finds when it looks for an item.
enum Found {
    /// This item, whose lease the job now has.
    Item(Box<Assignment>),
    /// Only items that are taken. If another runner has one, this is its title and that runner.
    AllTaken(Option<(String, String)>),
    /// That its twin's agent comes first. It is true if the job has no item of its own to go on with.
    NoSeat(bool),
    /// No item that this night may still start.
    Nothing,
}

impl Job<'_> {
    /// Takes the next item, and waits while all are taken. Returns `None` when the job is to end.
    pub(super) fn take_item(&mut self) -> Result<Option<Assignment>> {
        let (night, mut waiting_since) = (self.night, None);
        loop {
            let (found, releases) = self.look_for_item()?;
            let other_runner = match found {
                Found::Item(item) => return Ok(Some(*item)),
                Found::Nothing => return Ok(None),
                Found::NoSeat(is_new) => {
                    self.log.resting("waiting for the other checkout's agent");
                    let may_start = || night.shared().seats.may_start(self.dir.job, is_new);
                    interrupt::sleep_unless(Duration::MAX, may_start)?;
                    continue;
                }
                Found::AllTaken(other_runner) => other_runner,
            };
            if let Some(limit) = night.ends_waiting() {
                night.stop_early(limit);
                return Ok(None);
            }
            let mut pause = JOB_PAUSE;
            if let Some((title, holder)) = other_runner {
                if waiting_since.is_none() {
                    (self.log).say(format!("waiting for other runners: {holder} has {title}"));
                }
                let waited = waiting_since.get_or_insert_with(Instant::now).elapsed();
                if waited > night.settings.max_wait {
                    let waited = duration(waited.as_secs());
                    night.stop_early(format!(
                        "after waiting {waited} for {holder}, who has {title} (--max-wait)"
                    ));
                    return Ok(None);
                }
                pause = (waited / 4).clamp(RUNNER_PAUSES.0, RUNNER_PAUSES.1);
            }
            self.log.resting("waiting for a free item");
            let slept_from = Instant::now();
            interrupt::sleep_unless(pause, || {
                night.leases.releases() != releases || night.ends_waiting().is_some()
            })?;
            self.backoff.leave_out(slept_from.elapsed());
        }
    }

    /// Looks once. It also returns how many items the night's jobs had let go of by then.
    fn look_for_item(&mut self) -> Result<(Found, u64)> {
        let (night, leases) = (self.night, &self.night.leases);
        let _planning = locked(&night.planning_turn);
        self.read_branch()?;
        loop {
            let releases = leases.releases();
            let holdings = leases.holdings(self.dir.job);
            let mut offers = night.offers(&self.branch, &holdings);
            let limit = night.limit_reached().filter(|_| !offers.is_empty());
            offers.retain(|offer| limit.is_none() || offer.step != Step::Attempt);
            let own = offers.iter().find(|offer| offer.is_leased(&holdings));
            let may_start = night.shared().seats.may_start(self.dir.job, own.is_none());
            if let Some(offer) = own.filter(|offer| may_start || offer.step != Step::Attempt) {
                let mut item = self.assign(offer);
                if offer.step == Step::Attempt {
                    self.set_phase(Phase::AtWork);
                    item.base = self.end_of_line()?;
                } else {
                    self.set_phase(Phase::Busy);
                }
                return Ok((Found::Item(Box::new(item)), releases));
            }
            if own.is_none() {
                self.set_phase(Phase::Idle);
            }
            if !may_start {
                if own.is_none() {
                    self.release_item();
                }
                return Ok((Found::NoSeat(own.is_none()), releases));
            } else if offers.is_empty() {
                self.release_item();
            } else if self.lease_one_of(&offers)? {
                // Another runner may have settled the item since the last fetch.
                self.read_branch()?;
                continue;
            }
            let other_runner = offers.first().map(|offer| {
                let title = &self.branch.list.items()[offer.index].title;
                (quoted_title(title), leases.holder_of(&offer.lease_key))
            });
            if let Some(limit) = limit {
                night.stop_early(limit);
            } else if other_runner.is_some() || !holdings.of_other_jobs.is_empty() {
                return Ok((Found::AllTaken(other_runner), releases));
            } else if self.bring_back_items()? {
                continue;
            }
            return Ok((Found::Nothing, releases));
        }
    }

    /// Builds the assignment for `offer` from the saved state, and counts the attempt if that is its step.
    pub(super) fn assign(&self, offer: &Offer) -> Assignment {
        let item = &self.branch.list.items()[offer.index];
        self.log.note_item(Some(&item.title));
        let mut shared = self.night.shared();
        shared.attempts += u32::from(offer.step == Step::Attempt);
        let record = shared.state.record(item, self.branch.tip).clone();
        Assignment::new(item.key.clone(), record, offer.step)
    }

    fn lease_one_of(&self, offers: &[Offer]) -> Result<bool> {
        self.log.note_item(None);
        let keys: Vec<String> = offers.iter().map(|it| it.lease_key.clone()).collect();
        let leases = &self.night.leases;
        (self.backoff).retry(|| leases.take_item(self.gate(), self.dir.job, &keys))
    }

    pub(super) fn release_item(&self) {
        self.night.leases.release_item(self.gate(), self.dir.job);
        self.log.note_item(None);
    }

    /// Offers again the items that were left for the end of the night. Returns whether there are any.
    fn bring_back_items(&mut self) -> Result<bool> {
        let strikes = self.night.shared().schedule.bring_back(&self.branch);
        for (key, failure) in strikes.iter().flatten() {
            let record = self.night.shared().state.items.get(key).cloned();
            if let Some(record) = record {
                let mut item = Assignment::new(key.clone(), record, Step::Attempt);
                item.attempt = Some(failure.attempt.clone());
                self.record(item, Outcome::Strike(failure.strike.clone()))?;
            }
        }
        Ok(strikes.is_some())
    }

    /// Fetches the branch, and brings the saved state up to date with it.
    pub(super) fn read_branch(&mut self) -> Result {
        self.fetch_branch()?;
        // An item that another job has is left to that job.
        let busy = self.night.leases.holdings(self.dir.job).of_other_jobs;
        let leased = (self.branch.list.items().iter()).zip(lease_keys(&self.branch.list));
        let in_busy_groups = leased.filter(|(_, lease_key)| busy.contains(*lease_key));
        let busy: HashSet<&String> = in_busy_groups.map(|(it, _)| &it.key).chain(&busy).collect();
        let mut records = self.night.shared().state.items.clone();
        records.retain(|key, _| !busy.contains(key));
        for (key, record) in records {
            self.follow_branch(&key, &record)?;
        }
        let progress = self.branch.progress(&self.night.shared().state);
        self.log.counts(progress);
        self.check_skip_limit()
    }

    /// Says what has become of the item `key`, and forgets it unless it has stayed pending.
    fn follow_branch(&mut self, key: &str, record: &ItemRecord) -> Result {
        let (repo, branch) = (self.repo(), &self.branch);
        let state = state_of(&branch.list, key);
        let news = match state {
            None => "no longer on the list",
            Some(ItemState::Done) => "done",
            Some(ItemState::Skipped) => "skipped, and not done",
            Some(ItemState::Pending)
                if branch.was_closed_since(repo, key, record.pending_at)? =>
            {
                "requeued"
            }
            Some(ItemState::Pending) => return self.follow_pending_item(key, record),
        };
        if state == Some(ItemState::Done)
            && let Some(work) = &record.work
            && repo.has(work.commit)
            && repo.is_ancestor(work.commit, branch.tip)?
        {
            (self.log).note_result(&work.attempt, AttemptResult::Landed, "");
        }
        (self.log).say(format!("{news}: {}", quoted_title(&record.title)));
        self.night.update_state(|saved| {
            saved.items.remove(key);
            match state {
                Some(ItemState::Done) => saved.skips_in_a_row = 0,
                // An agent that can say why it is blocked is no sign of a broken environment.
                Some(ItemState::Skipped) if record.blocked().is_none() => saved.skips_in_a_row += 1,
                _ => {}
            }
        })?;
        if state == Some(ItemState::Skipped) {
            let causes = Vec::from_iter(record.strikes.iter().map(|strike| &strike.cause));
            let mut event = json!({"event": "skip", "item": record.title, "causes": causes});
            if let Some(reason) = record.blocked() {
                event["reason"] = json!(reason);
            }
            self.night.notify(event);
        }
        self.backoff.reset();
        Ok(())
    }

    /// Notes that the item `key` is still pending. Its finished work may have been parked by a push
    /// whose end the runner did not see, or by another pusher's.
    fn follow_pending_item(&self, key: &str, record: &ItemRecord) -> Result {
        let (branch, state) = (&self.branch, &mut self.night.shared().state);
        let Some(item) = branch.item(key) else {
            return Ok(());
        };
        state.record(item, branch.tip).pending_at = branch.tip;
        if let Some(work) = record.ready_work()
            && branch.is_parked(item, state)
        {
            state.record(item, branch.tip).return_to_agent();
            state.save(&self.dir)?;
            (self.log).note_result(&work.attempt, AttemptResult::Parked, "");
            let title = quoted_title(&record.title);
            (self.log).say(format!("parked for a person, and not done: {title}"));
        }
        Ok(())
    }

    /// Fails once too many items in a row were skipped. The next run counts from zero.
    fn check_skip_limit(&self) -> Result {
        let skips = self.night.shared().state.skips_in_a_row;
        if (self.night.settings.max_skips).is_none_or(|limit| skips < limit) {
            return Ok(());
        }
        self.night.update_state(|state| state.skips_in_a_row = 0)?;
        let items = counted(skips as usize, "item");
        let cause = format!("skipped {items} in a row, which points at the environment");
        Err(Error::environment(cause).with_hint(
            "See why with `claimhook show ITEM`, mend the cause, and run `claimhook requeue --reason TEXT`.",
        ))
    }
}
