//! The `show` operation: all that is known of one item, for the morning after.

use claimhook_client::RepoLocation;
use claimhook_core::attempt::AttemptRecord;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::{Item, ItemState};
use claimhook_core::claim;
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::objection::{Objection, ObjectionOutcome};
use claimhook_core::operation::Reporter;
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_core::secrets::mask;
use claimhook_core::text::clip;
use claimhook_core::usage::UsageTotal;
use claimhook_gate::ledger::LogEvent;
use claimhook_gate::proof::ProofRecord;
use claimhook_gate::queue;
use claimhook_git::{Id, branch_name, parse_id};
use jiff::Timestamp;
use serde::Serialize;

use crate::branch::history::commit_time;
use crate::branch::{
    AcceptedBranch, BranchState, ItemStatus, ProgressBucket, attempts_at, item_names,
    log_with_verdict,
};
use crate::night::NightFiles;
use crate::status::items::WaitingItem;

/// How many characters of a commit's message are kept.
const MAX_MESSAGE_CHARS: usize = 4000;

/// How [`show()`] is told of an item.
pub enum ItemName<'a> {
    /// Its label, its line, its text or a part of that, or the task of its queue entry.
    Typed(&'a str),
    /// Its line, and nothing else that has this number.
    Line(usize),
}

/// One item's story. It serialises as `claimhook show --json` prints it.
#[derive(Debug, Serialize)]
pub struct ItemStory {
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// The headings above it, the outermost first.
    pub headings: Vec<String>,
    /// The group in which it is counted.
    pub state: ProgressBucket,
    /// Why it was skipped; `None` if it is not skipped.
    pub cause: Option<SkipCause>,
    /// The agent's reason, if it was skipped as blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How it is known to be done; empty if it is not done.
    pub proof: Vec<ProofMark>,
    /// What the judge set aside when it was done.
    pub excused: Vec<Excuse>,
    /// The examiner's objections to it, oldest first, each with what came of it.
    pub objections: Vec<Objection>,
    /// The text of an unfinished item that holds it back.
    pub waits_for: Option<String>,
    /// The runner's attempts at it, oldest first. A clone knows its own, and the server all.
    pub attempts: Vec<AttemptRecord>,
    /// What they spent.
    pub spent: UsageTotal,
    /// The pushes for it that the gate rejected or parked, oldest first. A clone knows the parked.
    pub pushes: Vec<DeclinedPush>,
    /// The commits that ticked, skipped or requeued it, oldest first.
    pub history: Vec<MarkerChange>,
    /// Its accepted work, or else the work that was last tried.
    pub diff: Option<ItemDiff>,
    /// The log of its last attempt, if that is in this clone.
    pub log: Option<String>,
}

/// A push that the gate did not accept.
#[derive(Debug, Serialize)]
pub struct DeclinedPush {
    /// When the gate decided, or for a closed entry in a clone when it was closed.
    pub time: Timestamp,
    /// Who pushed.
    pub pusher: String,
    /// Whether it was rejected or parked.
    pub verdict: Verdict,
    /// The ref of its queue entry, if it got one.
    pub entry: Option<String>,
    /// The reason that an operator gave for closing that entry.
    pub closed_because: Option<String>,
    /// What the gate found.
    pub findings: Vec<Finding>,
}

/// Tells the story of the item `name` on the branch `requested`, or else on the default one.
///
/// A clone fetches first. If it cannot, it warns and reports on what it last fetched.
pub fn show(
    location: &RepoLocation,
    name: ItemName<'_>,
    requested: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<ItemStory> {
    location.refresh(reporter)?;
    let branch = AcceptedBranch::find(location, requested, reporter)?;
    let state = branch.read_state(location.repo())?;
    let position = match name {
        ItemName::Line(line) => item_names::find_at_line(&state, line)?,
        ItemName::Typed(text) => item_names::find_one(&state, text.trim())?,
    };
    let (item, status) = (state.item(position), state.item_status(position));

    // The attempts at any box of a `together` group count for each.
    let group = &state.checklist.items()[state.checklist.group_of(position)];
    let mut attempts = attempts_at(location, &branch.name)?;
    attempts.retain(|attempt| group.iter().any(|item| item.key == attempt.key));
    let mut spent = UsageTotal::default();
    attempts.iter().for_each(|it| it.add_to(&mut spent));
    let history = MarkerChange::list(&state, item)?;
    let mut waiting = WaitingItem::list(&state).into_iter();
    let log = attempts.last().and_then(|last| match location {
        RepoLocation::Clone(clone) => Some(NightFiles::of(&clone.repo).log_file(&last.name)),
        RepoLocation::Server(_) => None,
    });
    let declined = declined_decisions(location, &branch, &state, item)?;
    let raised = attempts.iter().filter_map(|it| it.objection.as_ref());
    let met = declined
        .iter()
        .flat_map(|(_, decision)| &decision.objections);
    let seen = raised
        .chain(met)
        .filter(|it| group.iter().any(|item| item.key == it.item));
    Ok(ItemStory {
        objections: merged_objections(seen, status),
        line: item.line,
        title: item.title.clone(),
        headings: item.headings.clone(),
        state: status.bucket,
        cause: status.cause.clone(),
        reason: status.reason.clone(),
        proof: status.proof.clone(),
        excused: status.excused.clone(),
        waits_for: waiting
            .find(|waiting| waiting.line == item.line)
            .map(|waiting| waiting.waits_for),
        pushes: declined.into_iter().map(DeclinedPush::of).collect(),
        diff: ItemDiff::find(&state, position, &history, &attempts)?,
        log: (log.filter(|log| log.exists())).map(|log| log.display().to_string()),
        attempts,
        spent,
        history,
    })
}

/// Each of the objections that were `seen` on the way to `status`, once, as it last stood.
fn merged_objections<'a>(
    seen: impl Iterator<Item = &'a Objection>,
    status: &ItemStatus,
) -> Vec<Objection> {
    let mut all = Vec::from_iter(seen.cloned());
    if status.bucket == ProgressBucket::Done {
        all.iter_mut()
            .for_each(|it| it.outcome = ObjectionOutcome::Dropped);
    }
    let mut merged = Vec::<Objection>::new();
    for objection in all.into_iter().chain(status.objections.clone()) {
        match merged.iter_mut().find(|it| it.files == objection.files) {
            Some(earlier) => *earlier = objection,
            None => merged.push(objection),
        }
    }
    merged
}

/// The gate's decisions against work on `item`, oldest first, each with its time.
fn declined_decisions(
    location: &RepoLocation,
    branch: &AcceptedBranch,
    state: &BranchState,
    item: &Item,
) -> Result<Vec<(Timestamp, Decision)>> {
    let closed = queue::entries(state.repo, queue::CLOSED)?;
    let entries = closed.into_iter().chain(state.queue.clone());
    let mut decisions = Vec::from_iter(entries.map(|entry| (entry.time, entry.decision)));
    let logged = log_with_verdict(location, Verdict::Rejected)?.into_iter();
    let rejections = logged.filter(|entry| entry.event == LogEvent::Push);
    decisions.extend(rejections.map(|entry| (entry.time, entry.decision)));
    decisions.retain(|(_, it)| branch_name(&it.reference) == branch.name && it.concerns(item));
    decisions.sort_by_key(|(time, decision)| (*time, decision.strike));
    Ok(decisions)
}

impl DeclinedPush {
    fn of((time, mut decision): (Timestamp, Decision)) -> Self {
        // The story has each objection's test once, apart from the pushes.
        for finding in decision
            .findings
            .iter_mut()
            .filter(|it| it.code == Code::Objection)
        {
            finding.message = finding.headline().to_owned();
        }
        Self {
            time,
            pusher: decision.pusher,
            verdict: decision.verdict,
            entry: decision.parked_as,
            closed_because: decision.closed.and_then(|closing| closing.reason),
            findings: decision.findings,
        }
    }
}

/// A commit that ticked, skipped or requeued an item.
#[derive(Debug, Serialize)]
pub struct MarkerChange {
    /// When it was made, by its committer's word.
    pub time: Timestamp,
    /// Its id.
    pub commit: String,
    /// What the item's box said afterwards.
    pub state: ItemState,
    /// Its message. That of a skip has the cause of each failure, and that of a requeue the reason.
    pub message: String,
}

impl MarkerChange {
    /// The changes to the marker of `item` since it was added, oldest first.
    fn list(state: &BranchState, item: &Item) -> Result<Vec<Self>> {
        let mut versions = state.version_reader();
        let mut changes = Vec::new();
        let mut later_state = item.state;
        let chain = state.history.first_parent_chain(None)?;
        for pair in chain.windows(2) {
            let (commit, parent) = (&pair[0], &pair[1]);
            let version = versions.read(parent.tree)?;
            let Some((_, earlier_state)) = version.items().find(|(it, _)| it.key == item.key)
            else {
                break;
            };
            if earlier_state != later_state {
                changes.push(Self {
                    time: commit_time(commit),
                    commit: commit.id.to_string(),
                    state: later_state,
                    message: clip(&mask(commit.message.trim()), MAX_MESSAGE_CHARS).into_owned(),
                });
            }
            later_state = earlier_state;
        }
        changes.reverse();
        Ok(changes)
    }
}

/// A change that was made for an item.
#[derive(Debug, Serialize)]
pub struct ItemDiff {
    /// Which work it is.
    pub source: DiffSource,
    /// The last commit of that work.
    pub commit: String,
    /// The change as a patch, less the claim, and with any secret masked.
    pub patch: String,
}

/// Which work the diff in an item's story shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DiffSource {
    /// The work that ticked the item.
    Accepted,
    /// The work in its newest open entry of the queue.
    Queued,
    /// The files of its last attempt that changed any.
    Attempt,
}

/// The commits that some work builds on, and its last commit.
type Work = (Vec<Id>, Id);

impl ItemDiff {
    /// The work on the item at `position`, if this repository has any.
    fn find(
        state: &BranchState,
        position: usize,
        history: &[MarkerChange],
        attempts: &[AttemptRecord],
    ) -> Result<Option<Self>> {
        let (source, work) = if state.item_status(position).bucket == ProgressBucket::Done {
            let work = accepted_work(state, position, history)?;
            (DiffSource::Accepted, work)
        } else if let Some(work) = queued_work(state, position) {
            (DiffSource::Queued, Some(work))
        } else {
            let mut commits = attempts.iter().rev().filter_map(|it| it.commit.as_deref());
            let work = commits.find_map(|commit| single_commit(state, commit));
            (DiffSource::Attempt, work)
        };
        let Some((bases, end)) = work else {
            return Ok(None);
        };
        let before = state.repo.merged_tree(&bases, state.checklist_path)?;
        let patch = state.repo.patch(before, end, Some(claim::DEFAULT_PATH))?;
        Ok(Some(Self {
            source,
            commit: end.to_string(),
            patch: mask(&patch).into_owned(),
        }))
    }
}

/// The range of commits that the gate recorded for the tick, or else the commit that made it.
fn accepted_work(
    state: &BranchState,
    position: usize,
    history: &[MarkerChange],
) -> Result<Option<Work>> {
    let repo = state.repo;
    for tick in ProofRecord::read(repo)?.ticks_of(&state.item(position).key) {
        let work = &tick.work;
        let mut commits = work.bases.iter().chain([&work.end, &tick.commit]);
        if commits.all(|&id| repo.has(id)) && repo.is_ancestor(tick.commit, state.tip)? {
            return Ok(Some((work.bases.clone(), work.end)));
        }
    }
    Ok((history.last()).and_then(|change| single_commit(state, &change.commit)))
}

fn queued_work(state: &BranchState, position: usize) -> Option<Work> {
    let &newest = state.item_status(position).entries.last()?;
    let decision = &state.queue[newest].decision;
    let claim = (decision.claims.iter()).rfind(|claim| claim.task == decision.task)?;
    (!decision.withheld).then(|| (claim.bases.clone(), claim.end))
}

/// The change that the commit `hex` makes to its first parent, if both are here.
fn single_commit(state: &BranchState, hex: &str) -> Option<Work> {
    let id = parse_id(hex).ok()?;
    if id.kind() != state.tip.kind() {
        return None;
    }
    let parent = *state.repo.commit(id).ok()?.parents.first()?;
    state.repo.has(parent).then(|| (vec![parent], id))
}
