//! The `requeue` operation: brings skipped items and dead letters back to pending, in one commit.
//!
//! The caller says what to bring back. With the gate's files at hand, that lands as an operator's
//! commit. Any other clone pushes the commit, so that the gate decides.

use claimhook_core::bookkeeping::{REQUEUE_PREFIX, SkipCause};
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Code;
use claimhook_core::operation::Reporter;
use claimhook_core::text::one_line;
use claimhook_gate::identity::unix_user;
use claimhook_gate::land::{RequeuePlan, land_requeue};
use claimhook_gate::queue::QueueEntry;
use claimhook_gate::{Gate, Operator};
use claimhook_git::config::Config;
use claimhook_git::{Id, Repo};
use serde::{Serialize, Serializer};
use serde_with::{As, DisplayFromStr as Hex};

use crate::push::PushResult;
use crate::reviewer::Reviewer;
use crate::upstream::Upstream;

/// How often a clone pushes at most, while other pushes keep moving the branch.
const MAX_PUSH_ATTEMPTS: usize = 10;

/// The way out of everything that a clone cannot do.
const USE_THE_SERVER: &str = "An operator runs this same command in the server's repository \
                              (`claimhook -C REPO requeue ...`)";

/// Chooses what to bring back on a branch that stands at the given commit.
pub type Select<'a> = &'a dyn Fn(&Repo, Id) -> Result<RequeueSelection>;

/// What a requeue brings back, as the branch stood at one commit.
#[derive(Debug, Default, Serialize)]
pub struct RequeueSelection {
    /// The skipped items that become pending, in the order of the checklist.
    pub items: Vec<RequeuedItem>,
    /// The dead letters that close. Those of `items` come first, and close when an operator's commit
    /// brings the items back. No commit can close the rest, since they have no item marked `[!]`.
    #[serde(serialize_with = "names_only")]
    pub dead_letters: Vec<QueueEntry>,
    /// How many of `dead_letters` belong to `items`.
    #[serde(skip)]
    pub dead_letters_of_items: usize,
    /// The path of the checklist, and its content with `items` pending.
    #[serde(skip)]
    pub checklist: (String, Vec<u8>),
    /// Why nothing was selected; `None` if something was.
    #[serde(skip)]
    pub why_nothing: Option<String>,
}

fn names_only<S: Serializer>(
    entries: &[QueueEntry],
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    out.collect_seq(entries.iter().map(|entry| &entry.name))
}

/// What a requeue did, or would do. It serialises as `claimhook requeue --json` prints it.
#[derive(Debug, Serialize)]
pub struct RequeueOutcome {
    /// The branch, without `refs/heads/`.
    pub branch: String,
    /// Whether this only tells what would be done.
    pub dry_run: bool,
    /// The branch's new tip; `None` in a dry run, or if the checklist needed no change.
    #[serde(with = "As::<Option<Hex>>")]
    pub commit: Option<Id>,
    /// What was brought back.
    #[serde(flatten)]
    pub selection: RequeueSelection,
}

/// A skipped item that a requeue makes pending.
#[derive(Debug, Serialize)]
pub struct RequeuedItem {
    /// Its line in the checklist, counted from 1.
    pub line: usize,
    /// Its text.
    pub title: String,
    /// Why it was skipped.
    pub cause: SkipCause,
}

impl Reviewer {
    /// Makes the items that `select` chooses on `branch` pending again, and closes their dead letters.
    ///
    /// `reason` becomes the commit's subject; with none, this is a dry run. `select` is called again
    /// if a push moves the branch. A clone's working tree and local branches stay as they are.
    pub fn requeue(
        mut self,
        branch: &str,
        reason: Option<&str>,
        select: Select<'_>,
        reporter: &dyn Reporter,
    ) -> Result<RequeueOutcome> {
        let (selection, commit) = match &mut self {
            Self::Files(gate, operator, _) => {
                requeue_at_gate(gate, operator, branch, reason, select, reporter)?
            }
            Self::Push(upstream) => {
                branch.clone_into(&mut upstream.branch);
                requeue_by_push(upstream, reason, select, reporter)?
            }
        };
        self.refresh_clone(reporter);
        Ok(RequeueOutcome {
            branch: branch.to_owned(),
            dry_run: reason.is_none(),
            commit,
            selection,
        })
    }
}

impl RequeueSelection {
    /// Makes the commit on `tip` that brings the items back, if there are any. No ref reaches it yet.
    fn commit(&self, repo: &Repo, tip: Id, author: &str, reason: &str) -> Result<Option<Id>> {
        if self.items.is_empty() {
            return Ok(None);
        }
        let (path, content) = &self.checklist;
        let tree = repo.with_file(repo.commit(tip)?.tree, path, content)?;
        let message = format!("{REQUEUE_PREFIX}{}", one_line(reason));
        Ok(Some(repo.make_commit(tree, &[tip], author, &message)?))
    }
}

/// Has `gate` land the requeue as an operator's. It returns what was selected, and the commit.
fn requeue_at_gate(
    gate: &Gate,
    operator: &Operator,
    branch: &str,
    reason: Option<&str>,
    select: Select<'_>,
    reporter: &dyn Reporter,
) -> Result<(RequeueSelection, Option<Id>)> {
    let repo = gate.repo();
    let Some(reason) = reason else {
        let tip = repo.read_ref(&format!("refs/heads/{branch}"))?.id;
        return Ok((select(repo, tip)?, None));
    };
    let (mut selection, mut commit) = (RequeueSelection::default(), None);
    land_requeue(gate, operator, branch, Some(reason), reporter, |tip| {
        selection = select(repo, tip)?;
        commit = selection.commit(repo, tip, &operator.name, reason)?;
        Ok(RequeuePlan {
            commit,
            dead_letters: selection.dead_letters.clone(),
        })
    })?;
    Ok((selection, commit))
}

/// Pushes the requeue, and starts over if another push comes first. It returns what was selected,
/// and the commit.
fn requeue_by_push(
    upstream: &Upstream,
    reason: Option<&str>,
    select: Select<'_>,
    reporter: &dyn Reporter,
) -> Result<(RequeueSelection, Option<Id>)> {
    let repo = &upstream.repo;
    let author = Config::of(repo).get("user.name")?.unwrap_or_else(unix_user);
    for _ in 0..MAX_PUSH_ATTEMPTS {
        let tip = upstream.tip()?;
        let mut selection = select(repo, tip)?;
        let commit = match reason {
            Some(reason) => selection.commit(repo, tip, &author, reason)?,
            None => None,
        };
        if commit.map_or(Ok(true), |commit| push_onto(upstream, tip, commit))? {
            drop_dead_letters_without_item(&mut selection, reporter)?;
            let needs_operator = !selection.dead_letters.is_empty();
            if reason.is_none()
                && needs_operator
                && upstream.probe().is_ok_and(|it| !it.is_operator)
            {
                reporter.warning(&format!(
                    "the gate would refuse this: only an operator brings back a dead letter. \
                     {USE_THE_SERVER}."
                ));
            }
            return Ok((selection, commit));
        }
    }
    let cause = format!(
        "pushes kept moving {}; nothing was changed",
        upstream.branch
    );
    Err(Error::environment(cause).with_hint("Try again."))
}

/// Pushes `commit`, a child of `tip`. It returns `false` if another push came first.
fn push_onto(upstream: &Upstream, tip: Id, commit: Id) -> Result<bool> {
    let repo = &upstream.repo;
    let pushed = repo.keep(commit, &[tip], || upstream.push(commit))?;
    if pushed.succeeded {
        return Ok(true);
    }
    upstream.fetch()?;
    let new_tip = upstream.tip()?;
    if new_tip == tip || new_tip.is_null() {
        return Err(push_error(&pushed));
    }
    // The connection can fail after the gate has accepted the commit.
    Ok(repo.is_ancestor(commit, new_tip)?)
}

/// Takes out of `selection` the dead letters that no commit can close, and warns of them.
///
/// It is an error if they were all that was selected.
fn drop_dead_letters_without_item(
    selection: &mut RequeueSelection,
    reporter: &dyn Reporter,
) -> Result {
    let dropped = (selection.dead_letters).split_off(selection.dead_letters_of_items);
    let Some(example) = dropped.first() else {
        return Ok(());
    };
    let cause = format!(
        "a clone cannot requeue a dead letter that has no item marked [!]; \
         that leaves {}, such as {}",
        dropped.len(),
        example.name
    );
    if selection.items.is_empty() {
        return Err(Error::declined(cause).with_hint(format!("{USE_THE_SERVER}.")));
    }
    reporter.warning(&format!("{cause}. {USE_THE_SERVER}."));
    Ok(())
}

/// The error for a push that failed although no other push had moved the branch.
fn push_error(pushed: &PushResult) -> Error {
    let output = pushed.output.trim_end();
    match pushed.decision() {
        Some(decision) if decision.has(Code::DeadLetter) => not_an_operator(decision),
        Some(decision) if !decision.has(Code::GateError) && !decision.findings.is_empty() => {
            Error::declined(format!("the gate declined the requeue\n{output}"))
        }
        _ => Error::environment(format!(
            "the requeue could not be pushed; nothing was changed\n{output}"
        )),
    }
}

/// The error for a push that was declined because it would have brought back dead letters.
fn not_an_operator(decision: &Decision) -> Error {
    let mut cause = format!(
        "nothing was requeued, since {} is not an operator",
        decision.pusher
    );
    for finding in &decision.findings {
        if finding.code == Code::DeadLetter {
            cause.push_str(&format!("\n{}", one_line(&finding.message)));
        }
    }
    Error::declined(cause).with_hint(format!(
        "{USE_THE_SERVER}, or in a clone as one of the policy's `operators`. \
         You can requeue the other items with --item or --cause."
    ))
}
