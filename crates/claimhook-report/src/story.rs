//! The `show` operation: all that is known of one item, for the morning after.

use std::collections::HashSet;

use claimhook_client::RepoLocation;
use claimhook_core::attempt::AttemptRecord;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::checklist::{Item, ItemState, WorkOrder};
use claimhook_core::claim;
use claimhook_core::decision::{Closing, Decision};
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::objection::{Objection, ObjectionOutcome};
use claimhook_core::operation::Reporter;
use claimhook_core::policy::Policy;
use claimhook_core::proof::{Excuse, ProofMark};
use claimhook_core::secrets::{mask, mask_in_place};
use claimhook_core::strikes::keys_of_item;
use claimhook_core::text::clip;
use claimhook_core::usage::UsageTotal;
use claimhook_gate::ledger::LogEvent;
use claimhook_gate::proof::ProofRecord;
use claimhook_gate::queue;
use claimhook_gate::review::Patch;
use claimhook_git::{Id, Repo, branch_name, parse_id};
use jiff::Timestamp;
use serde::Serialize;

use crate::branch::history::commit_time;
use crate::branch::{
    AcceptedBranch, BranchState, ItemStatus, ProgressBucket, attempts_at, item_names,
    log_with_verdict,
};
use crate::night::{AttemptJournal, NightFiles};
use crate::status::items::AwaitedItem;

/// How many characters of a commit's message are kept.
const MAX_MESSAGE_CHARS: usize = 4000;

/// How [`show()`] is told of an item.
pub enum ItemName<'a> {
    /// Its label, its line, its text or a part of that, or the task of its queue entry.
    Typed(&'a str),
    /// Its key, which names no other item after an edit of the list.
    Key(&'a str),
}

/// One item's story. It serialises as `claimhook show --json` prints it.
#[derive(Debug, Serialize)]
pub struct ItemStory {
    /// Identifies it for as long as its text and its headings stay the same, whatever its line.
    pub key: String,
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
    /// Each unfinished item that holds it back.
    pub waits_for_all: Vec<AwaitedItem>,
    /// The refs of its open dead letters.
    pub dead_letters: Vec<String>,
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
    /// What a requeue needs to apply to the item only as it stands here.
    #[serde(skip)]
    pub version: String,
}

impl ItemStory {
    /// Whether its diff has the files of its last attempt, which may have changed none.
    pub fn is_diff_of_last_attempt(&self) -> bool {
        let last = self.attempts.last().and_then(|it| it.commit.as_ref());
        self.diff.iter().any(|diff| Some(&diff.commit) == last)
    }
}

/// A push that the gate did not accept.
#[derive(Debug, Serialize)]
pub struct DeclinedPush {
    /// When the gate decided.
    pub time: Timestamp,
    /// Who pushed.
    pub pusher: String,
    /// Whether it was rejected or parked.
    pub verdict: Verdict,
    /// The ref of its queue entry, if it got one.
    pub entry: Option<String>,
    /// How that entry was closed, and by whom.
    pub closed: Option<Closing>,
    /// The reason that an operator gave for closing that entry.
    pub closed_because: Option<String>,
    /// What the gate found.
    pub findings: Vec<Finding>,
}

/// Tells the story of the item `name` on the branch `requested`, or else on the default one.
///
/// A clone fetches first. If it cannot, it warns and reports on what it last fetched. A gate may be
/// given the `runners_clone`, which has the logs and the files of its attempts.
pub fn show(
    location: &RepoLocation,
    runners_clone: Option<&Repo>,
    name: ItemName<'_>,
    requested: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<ItemStory> {
    location.refresh(reporter)?;
    let branch = AcceptedBranch::find(location, requested, reporter)?;
    let state = branch.read_state(location.repo())?;
    let position = match name {
        ItemName::Key(key) => item_names::find_by_key(&state, key)?,
        ItemName::Typed(text) => item_names::find_one(&state, text.trim())?,
    };
    let (item, status) = (state.item(position), state.item_status(position));

    // The attempts at any box of a `together` group count for each.
    let group = &state.checklist.items()[state.checklist.group_of(position)];
    let mut attempts = attempts_at(location, &branch.name)?;
    if let Some(clone) = runners_clone {
        // The gate hears late or never of an attempt whose runner was killed.
        let own = AttemptJournal::of(&NightFiles::of(clone)).read();
        let own_names = HashSet::<&str>::from_iter(own.iter().map(|it| it.name.as_str()));
        attempts.retain(|attempt| !own_names.contains(attempt.name.as_str()));
        attempts.extend(own);
        attempts.sort_by_key(|attempt| attempt.started);
    }
    attempts.retain(|attempt| group.iter().any(|item| item.key == attempt.key));
    let mut spent = UsageTotal::default();
    attempts.iter().for_each(|it| it.add_to(&mut spent));
    let history = MarkerChange::list(&state, item)?;
    let order = WorkOrder::of(state.checklist.items());
    let awaited = Vec::from_iter(AwaitedItem::list(&state, &order, position));
    let has_attempts = runners_clone.unwrap_or(state.repo);
    let log = (attempts.last()).map(|last| NightFiles::of(has_attempts).log_file(&last.name));
    let entries = status.entries.iter().map(|&entry| &state.queue[entry]);
    let dead_letters = entries.filter(|entry| entry.decision.dead_letter);
    let work = find_work(&state, position, &history, &attempts, has_attempts)?;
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
        version: state.version_of(&[position]),
        key: item.key.clone(),
        line: item.line,
        title: item.title.clone(),
        headings: item.headings.clone(),
        state: status.bucket,
        cause: status.cause.clone(),
        reason: status.reason.clone(),
        proof: status.proof.clone(),
        excused: status.excused.clone(),
        waits_for: awaited.first().map(|first| first.title.clone()),
        waits_for_all: awaited,
        dead_letters: dead_letters.map(|entry| entry.name.clone()).collect(),
        pushes: declined.into_iter().map(DeclinedPush::of).collect(),
        diff: work.map(|work| work.diff(&branch.policy)).transpose()?,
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
    let mut decisions = Vec::from_iter(entries.map(|entry| (entry.parked_at(), entry.decision)));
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
            closed_because: (decision.closed.as_ref()).and_then(|it| it.reason.clone()),
            closed: decision.closed,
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
    pub patch: Patch,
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

/// Some work on an item, and the repository that has it.
struct Work<'a> {
    repo: &'a Repo,
    source: DiffSource,
    /// The commits that it builds on.
    bases: Vec<Id>,
    end: Id,
    /// What the gate holds against it.
    findings: &'a [Finding],
}

/// The accepted work on the item at `position`, or else the work that was last tried.
fn find_work<'a>(
    state: &'a BranchState,
    position: usize,
    history: &[MarkerChange],
    attempts: &[AttemptRecord],
    has_attempts: &'a Repo,
) -> Result<Option<Work<'a>>> {
    if state.item_status(position).bucket == ProgressBucket::Done {
        return Work::accepted(state, position, history);
    }
    let mut commits = attempts.iter().rev().filter_map(|it| it.commit.as_deref());
    Ok(Work::queued(state, position)
        .or_else(|| commits.find_map(|it| Work::of_commit(has_attempts, DiffSource::Attempt, it))))
}

impl<'a> Work<'a> {
    fn new(repo: &'a Repo, source: DiffSource, bases: &[Id], end: Id) -> Self {
        Self {
            repo,
            source,
            bases: bases.to_vec(),
            end,
            findings: &[],
        }
    }

    /// The range of commits that the gate recorded for the tick, or else the commit that made it.
    fn accepted(
        state: &'a BranchState,
        position: usize,
        history: &[MarkerChange],
    ) -> Result<Option<Self>> {
        let (repo, source) = (state.repo, DiffSource::Accepted);
        for tick in ProofRecord::read(repo)?.ticks_of(&state.item(position).key) {
            let work = &tick.work;
            let mut commits = work.bases.iter().chain([&work.end, &tick.commit]);
            if commits.all(|&id| repo.has(id)) && repo.is_ancestor(tick.commit, state.tip)? {
                return Ok(Some(Self::new(repo, source, &work.bases, work.end)));
            }
        }
        Ok((history.last()).and_then(|change| Self::of_commit(repo, source, &change.commit)))
    }

    fn queued(state: &'a BranchState, position: usize) -> Option<Self> {
        let &newest = state.item_status(position).entries.last()?;
        let decision = &state.queue[newest].decision;
        // The entry may carry the claims of several items.
        let claim = (keys_of_item(state.item(position)).iter())
            .find_map(|key| (decision.claims.iter()).rfind(|claim| claim.keys.contains(key)))?;
        (!decision.withheld).then(|| Self {
            findings: &decision.findings,
            ..Self::new(state.repo, DiffSource::Queued, &claim.bases, claim.end)
        })
    }

    /// The change that the commit `hex` makes to its first parent, if `repo` has both.
    fn of_commit(repo: &'a Repo, source: DiffSource, hex: &str) -> Option<Self> {
        let id = (parse_id(hex).ok()).filter(|id| id.kind() == repo.null_id().kind())?;
        let parent = *repo.commit(id).ok()?.parents.first()?;
        (repo.has(parent)).then(|| Self::new(repo, source, &[parent], id))
    }

    fn diff(self, policy: &Policy) -> Result<ItemDiff> {
        let ends = (
            self.repo.merged_tree(&self.bases, &policy.checklist)?,
            self.end,
        );
        let claim = Some(claim::DEFAULT_PATH);
        let mut patch = Patch::new(self.repo, policy, ends, claim, self.findings)?;
        mask_in_place(&mut patch.text);
        Ok(ItemDiff {
            source: self.source,
            commit: self.end.to_string(),
            patch,
        })
    }
}
