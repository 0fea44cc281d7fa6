//! The line of finished work that waits to land, and whose turn it is to have an agent. It does no I/O.
//!
//! Each commit in the line is made on the one before, so all can be tested at once as they will land.
//! While a job's work is in line, its *twin* runs the next agent in a second checkout.

use std::time::{Duration, Instant};

use claimhook_git::Id;

/// How long work waits before the next agent starts without its verdict. A gate that is quicker than
/// this is not worth a second checkout.
const HEAD_START: Duration = Duration::from_secs(2);

/// The commit that a job wants to land.
#[derive(Clone)]
pub(crate) struct Place {
    /// The index of the job, whose repository has the commit.
    pub job: usize,
    /// The key of the item's lease.
    pub key: String,
    pub commit: Id,
    /// Its parent: the accepted tip, or a commit before it in line.
    pub base: Id,
    /// Whether it has failed a test ahead of its turn, so that nothing is built on it.
    pub has_failed: bool,
}

/// The places, the next to land first.
#[derive(Default)]
pub(crate) struct Line(Vec<Place>);

impl Line {
    /// The places that are expected to land, in order.
    pub fn sound(&self) -> impl Iterator<Item = &Place> {
        self.0.iter().filter(|place| !place.has_failed)
    }

    /// How many places come before that of `job`, if it has one.
    pub fn position(&self, job: usize) -> Option<usize> {
        self.0.iter().position(|place| place.job == job)
    }

    /// Adds `place` at the end, or puts it where its job's earlier commit was.
    pub fn join(&mut self, place: Place) {
        self.drop_work_built_on(place.job);
        match self.position(place.job) {
            Some(position) => self.0[position] = place,
            None => self.0.push(place),
        }
    }

    /// Notes that the commit of `job` has failed. It keeps its place, to get its verdict in turn.
    pub fn note_failure(&mut self, job: usize) {
        self.drop_work_built_on(job);
        self.0
            .iter_mut()
            .for_each(|place| place.has_failed |= place.job == job);
    }

    /// Takes out the place of `job`. Unless its commit `has_landed`, all that builds on it goes too.
    pub fn leave(&mut self, job: usize, has_landed: bool) {
        if !has_landed {
            self.drop_work_built_on(job);
        }
        self.0.retain(|place| place.job != job);
    }

    fn drop_work_built_on(&mut self, job: usize) {
        let mut gone = Vec::from_iter(self.position(job).map(|at| self.0[at].commit));
        self.0.retain(|place| {
            let goes = gone.contains(&place.base);
            gone.extend(goes.then_some(place.commit));
            !goes
        });
    }
}

/// What a job is at, as far as that matters to its twin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// It has no item.
    Idle,
    /// It makes an attempt.
    AtWork,
    /// Its work has waited for the gate or for other work since this time.
    Waiting(Instant),
    /// It has an item, and is between those two, or waits out an outage.
    Busy,
    /// It takes no more items.
    Ended,
}

/// The seats of a night, one for each of `--jobs`. A job and its twin share one, for one agent at a time.
#[derive(Default)]
pub(crate) struct Seats {
    /// The seat and the phase of each job, by its index.
    jobs: Vec<(usize, Phase)>,
}

impl Seats {
    /// Gives `seat` one more job, and returns that job's index.
    pub fn add_job(&mut self, seat: usize) -> usize {
        self.jobs.push((seat, Phase::Idle));
        self.jobs.len() - 1
    }

    pub fn seat_of(&self, job: usize) -> usize {
        self.jobs[job].0
    }

    pub fn phase_of(&self, job: usize) -> Phase {
        self.jobs[job].1
    }

    /// Notes the `phase` of `job`, if that has a seat.
    pub fn set_phase(&mut self, job: usize, phase: Phase) {
        if let Some(job) = self.jobs.get_mut(job) {
            job.1 = phase;
        }
    }

    /// Whether `job` may start an agent. For an item that `is_new` to it, its twin's item comes first.
    pub fn may_start(&self, job: usize, is_new: bool) -> bool {
        let seat = self.seat_of(job);
        let lets_it = |phase: Phase| phase.frees_seat() || !is_new && phase != Phase::AtWork;
        let mut jobs = self.jobs.iter().enumerate();
        jobs.all(|(index, &(its_seat, phase))| index == job || its_seat != seat || lets_it(phase))
    }
}

impl Phase {
    /// Whether the twin of a job in this phase may take a new item.
    pub fn frees_seat(self) -> bool {
        match self {
            Self::Idle | Self::Ended => true,
            Self::Waiting(since) => since.elapsed() >= HEAD_START,
            Self::AtWork | Self::Busy => false,
        }
    }
}
