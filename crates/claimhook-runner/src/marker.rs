//! Pushes a commit that changes only markers: the skip of an item, or the tick of a parent.

use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::error::Result;
use claimhook_git::{Id, short};

use crate::backoff::{Backoff, Outage};
use crate::branch::BranchSnapshot;
use crate::candidate::Candidate;
use crate::checkout::Checkout;
use crate::context::RunContext;
use crate::crew::Crew;
use crate::events::RunEvent;
use crate::locking::locked;
use crate::messages::{skip_message, tick_message};
use crate::strike::Strike;
use crate::submit::{PushOutcome, Submitter};
use crate::tracker::ItemTracker;
use crate::verify::Verifier;
use crate::work_unit::WorkUnit;

/// One try at changing the marker of an item on the accepted branch. Each returns the outage to
/// wait for before the next try, if it met one.
pub(crate) struct Marker<'s, 'a> {
    /// The run's surroundings.
    pub context: RunContext<'a>,
    /// The item to mark.
    pub item: &'s Item,
    /// The accepted branch, on whose tip the commit goes.
    pub branch: &'s BranchSnapshot,
    /// The path of the checklist.
    pub checklist: &'s str,
    /// Where the commit is made.
    pub checkout: &'s Checkout<'a>,
    /// What the job shares with the others.
    pub crew: &'a Crew<'a>,
    /// Runs the verify command and the item's check.
    pub verifier: &'s Verifier<'a>,
    /// Makes the push.
    pub submitter: &'s mut Submitter<'a>,
    /// Has the item's strikes.
    pub tracker: &'s ItemTracker<'a>,
    /// Waits out any outage.
    pub backoff: &'s mut Backoff<'a>,
}

impl Marker<'_, '_> {
    /// Marks the item as skipped, and with it the other open boxes of its `together` group.
    pub fn skip(self) -> Result<Option<Outage>> {
        let Self { item, branch, .. } = self;
        let message = self.tracker.update(|state| {
            let dead_letter = branch.dead_letter(item, state);
            let strikes = &mut state.record(item, branch.tip).strikes;
            if strikes.is_empty() {
                // The gate counted its strikes on pushes that were not the runner's.
                strikes.extend(dead_letter.map(Strike::for_rejection));
            }
            skip_message(item, strikes, dead_letter)
        })?;
        let indexes = WorkUnit::of(&branch.list, &item.key).skipped_indexes();
        let commit = self.commit(&indexes, ItemState::Skipped, &message)?;
        self.verifier.note_marker(commit, branch.tip);
        self.push(commit)
    }

    /// Ticks the item, whose sub-items are done. If verify or its check fails, it goes to the agent.
    pub fn tick_parent(self) -> Result<Option<Outage>> {
        let Self { context, item, .. } = self;
        let BranchSnapshot { tip, list, .. } = self.branch;
        let index = list.items().iter().position(|found| found.key == item.key);
        let commit = self.commit(index.as_slice(), ItemState::Done, &tick_message(item))?;
        let candidate = Candidate::prepare(
            self.checkout,
            context.settings,
            self.checklist,
            *tip,
            commit,
        )?;
        let log = context.run_dir.log(&format!("tick-{}", short(*tip)));
        let Some(failure) = self
            .verifier
            .candidate_failure(self.checkout, &candidate, &log)?
        else {
            return self.push(candidate.commit);
        };
        // The attempt starts by proving the base, so an old failure blames no agent.
        self.verifier.forget(*tip);
        locked(&self.crew.scheduler).require_work(item);
        context.observer.event(RunEvent::ParentNeedsWork {
            item: &item.title,
            summary: &failure.summary(),
        });
        Ok(None)
    }

    /// Commits the checklist with the items at `indexes` in `state`.
    fn commit(&self, indexes: &[usize], state: ItemState, message: &str) -> Result<Id> {
        let content = self.branch.list.with_state(indexes, state);
        self.checkout
            .commit_file(self.branch.tip, self.checklist, &content, message)
    }

    fn push(self, commit: Id) -> Result<Option<Outage>> {
        let (upstream, tip) = (&self.checkout.upstream, self.branch.tip);
        match self.submitter.push_marker(upstream, commit, tip)? {
            PushOutcome::Landed => {}
            PushOutcome::Postponed(push) => {
                let scheduler = &self.crew.scheduler;
                return (self.submitter).outage_after(
                    upstream,
                    self.item,
                    push,
                    scheduler,
                    self.backoff,
                );
            }
            PushOutcome::Declined(decision) => {
                locked(&self.crew.scheduler).set_aside(self.item);
                self.context.observer.event(RunEvent::MarkerDeclined {
                    item: &self.item.title,
                    decision: &decision,
                });
            }
            // Only a push of work ends so. For a marker, each refusal is an outage.
            PushOutcome::RefusedByHook(_) => {}
        }
        Ok(None)
    }
}
