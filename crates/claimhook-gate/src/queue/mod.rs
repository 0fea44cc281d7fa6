//! The review queue: annotated tags under `refs/needs-review`, which plain git can read.
//!
//! The refs are the truth about the queue, and the ledger only indexes them. Reading works in a
//! clone that has fetched them, too.

pub(crate) mod store;

use std::collections::BTreeMap;

use claimhook_core::decision::{Closing, ClosingKind, Decision};
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::strikes::label_of;
use claimhook_core::text::{clip, normal, one_line, shell_word};
use claimhook_git::{Id, Ref, Repo, branch_name, is_valid_ref_name, short};
use jiff::Timestamp;
use serde::Serialize;

/// The prefix of the refs of open entries.
pub const OPEN: &str = "refs/needs-review/";

/// The prefix of the refs of closed entries.
pub const CLOSED: &str = "refs/claimhook/closed/";

/// The fewest digits of a commit id that name an entry.
const MIN_ID_DIGITS: usize = 4;

/// A parked push or a dead letter, open or closed.
///
/// It serialises as its decision, with `entry` and `time` beside it.
#[derive(Debug, Clone, Serialize)]
pub struct QueueEntry {
    /// What the gate decided about the push.
    #[serde(flatten)]
    pub decision: Decision,
    /// The full name of its ref.
    #[serde(rename = "entry")]
    pub name: String,
    /// The tag object that the ref points at. It changes whenever the entry does.
    #[serde(skip)]
    pub tag: Id,
    /// The pushed commit, or accepted history if the content was withheld.
    #[serde(skip)]
    pub commit: Id,
    /// When it was parked, or for a closed entry when it was closed.
    pub time: Timestamp,
    /// Whether its ref holds a decision that can be read. If not, `decision` is made up from the
    /// ref's name, and has one `GATE_ERROR` that gives the fault.
    #[serde(skip)]
    pub is_readable: bool,
}

impl QueueEntry {
    /// Whether an operator rejected it.
    pub fn was_rejected(&self) -> bool {
        let closing = self.decision.closed.as_ref();
        closing.is_some_and(|closing| closing.how == ClosingKind::Rejected)
    }

    /// When it was parked, also if it has closed since.
    pub fn parked_at(&self) -> Timestamp {
        let parked = Timestamp::from_second(self.decision.parked_micros / 1_000_000);
        let recorded = parked.ok().filter(|_| self.decision.parked_micros > 0);
        recorded.map_or(self.time, |parked| parked.min(self.time))
    }

    /// The name that its ref has once it is closed.
    pub(crate) fn closed_name(&self) -> String {
        self.name.replacen(OPEN, CLOSED, 1)
    }

    /// Whether its ref still stands as it did when it was read.
    pub(crate) fn is_unchanged(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.read_ref(&self.name)?.id == self.tag)
    }

    /// Reads the entry that `reference` points at.
    fn read(repo: &Repo, reference: &Ref) -> Self {
        let parse = || -> Result<Self> {
            let tag = repo.read_tag(reference)?;
            let mut decision = Decision::from_stored(&tag.body)
                .map_err(Error::cannot("read the decision in its tag"))?;
            decision.forget_excess_ticks();
            let mut entry = Self {
                decision,
                time: Timestamp::from_second(tag.time).unwrap_or_default(),
                name: tag.name,
                tag: tag.id,
                commit: tag.target,
                is_readable: true,
            };
            // An open entry's tag is written again whenever its findings change.
            if entry.decision.closed.is_none() {
                entry.time = entry.parked_at();
            }
            Ok(entry)
        };
        parse().unwrap_or_else(|fault| Self::unreadable(repo, reference, &fault))
    }

    /// Stands for an entry that cannot be read, so that it is still listed and counted.
    fn unreadable(repo: &Repo, reference: &Ref, fault: &Error) -> Self {
        let name = &reference.name;
        let commit = repo
            .peel(reference.id)
            .ok()
            .flatten()
            .unwrap_or(repo.null_id());
        let place = name.trim_start_matches(OPEN).trim_start_matches(CLOSED);
        let branch = place.rsplit_once('/').map_or(place, |(branch, _)| branch);
        let finding = Finding::new(
            Code::GateError,
            format!("this entry cannot be read: {fault}"),
            format!(
                "If a later claimhook wrote it, use that one. Otherwise look at it with `git show {}`, \
                 push what is worth keeping as an operator, and reject the entry.",
                shell_word(name)
            ),
        );
        let decision = Decision {
            verdict: Verdict::Parked,
            parked_as: Some(format!("{OPEN}{place}")),
            findings: vec![finding],
            closed: name
                .starts_with(CLOSED)
                .then(|| Closing::new(ClosingKind::Unknown, "unknown", None)),
            ..Decision::new(
                &format!("refs/heads/{branch}"),
                repo.null_id(),
                commit,
                "unknown",
            )
        };
        let seconds = repo
            .read_tag(reference)
            .map(|tag| tag.time)
            .or_else(|_| Ok::<_, Error>(repo.commit_details(commit)?.time));
        let time = seconds
            .ok()
            .and_then(|seconds| Timestamp::from_second(seconds).ok());
        Self {
            name: name.clone(),
            tag: reference.id,
            commit,
            time: time.unwrap_or_else(Timestamp::now),
            decision,
            is_readable: false,
        }
    }

    /// Whether `wanted` is its ref, the end of that, or the start of its commit id.
    fn is_named(&self, wanted: &str) -> bool {
        let by_id = wanted.len() >= MIN_ID_DIGITS
            && self
                .decision
                .new
                .to_string()
                .starts_with(&wanted.to_ascii_lowercase());
        // An unreadable entry may have no commit id but the one in its ref's name.
        let by_ref = (wanted.contains('/') || !self.is_readable)
            && self.name.ends_with(&format!("/{wanted}"));
        by_id || by_ref || self.name == wanted || self.decision.parked_as.as_deref() == Some(wanted)
    }

    /// Its task, the items that it ticks and their labels, each as [`fold_name`] gives it. The items of
    /// other tasks that it carries count only `with_carried`.
    pub(crate) fn task_names(&self, with_carried: bool) -> Vec<String> {
        let Decision { claims, task, .. } = &self.decision;
        let claims = claims.iter().filter(|it| with_carried || it.task == *task);
        let names = task.iter().chain(claims.flat_map(|claim| &claim.items));
        let labels = names.clone().filter_map(|name| label_of(name));
        (names.map(String::as_str).chain(labels).map(fold_name)).collect()
    }
}

/// A task's name in the form in which names are compared.
pub(crate) fn fold_name(task: &str) -> String {
    normal(task.trim()).to_lowercase()
}

/// The name of the entry for a push of `commit` to the branch `reference`.
pub(crate) fn entry_name(reference: &str, commit: Id) -> String {
    format!("{OPEN}{}/{}", branch_name(reference), short(commit))
}

/// The entries at or below `prefix`, oldest first.
pub fn entries(repo: &Repo, prefix: &str) -> Result<Vec<QueueEntry>> {
    let refs = repo.refs(&[prefix])?;
    let mut entries: Vec<QueueEntry> = refs
        .iter()
        .map(|found| QueueEntry::read(repo, found))
        .collect();
    entries.sort_by_key(|entry| {
        let closed_at = entry.decision.closed.as_ref().map(|_| entry.time);
        (closed_at, entry.decision.parked_micros)
    });
    Ok(entries)
}

/// The entry whose ref is `name`.
pub(crate) fn read_entry(repo: &Repo, name: &str) -> Result<Option<QueueEntry>> {
    let found = repo.read_ref(name)?;
    Ok((!found.id.is_null()).then(|| QueueEntry::read(repo, &found)))
}

/// The open entry whose whole ref is `name`, which may be any text. No other entry is read.
pub(crate) fn read_open_entry(repo: &Repo, name: &str) -> Result<Option<QueueEntry>> {
    if name.starts_with(OPEN) && is_valid_ref_name(name) {
        return read_entry(repo, name);
    }
    Ok(None)
}

/// The entry that has or had the open ref `name`, which may be any text, as it stands now.
pub fn read_open_or_closed(repo: &Repo, name: &str) -> Result<Option<QueueEntry>> {
    match read_open_entry(repo, name)? {
        None if name.starts_with(OPEN) && is_valid_ref_name(name) => {
            read_entry(repo, &name.replacen(OPEN, CLOSED, 1))
        }
        open => Ok(open),
    }
}

/// Whether the ref `name` exists.
pub(crate) fn is_open(repo: &Repo, name: &str) -> Result<bool> {
    Ok(!repo.read_ref(name)?.id.is_null())
}

/// The first of `names` that is still open by the refs, whatever the ledger remembers.
pub(crate) fn first_open<'a>(repo: &Repo, names: &'a [String]) -> Result<Option<&'a str>> {
    for name in names {
        if is_open(repo, name)? {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

/// The one of `entries` that `wanted` names: by its ref or the start of its commit id, or else by
/// its task, its item or that item's label.
///
/// It fails with [`ErrorKind::NotFound`] or [`ErrorKind::Ambiguous`].
pub fn find(mut entries: Vec<QueueEntry>, wanted: &str) -> Result<QueueEntry> {
    let name = fold_name(wanted);
    if entries.iter().any(|entry| entry.is_named(wanted)) {
        entries.retain(|entry| entry.is_named(wanted));
    } else {
        let is_own = (entries.iter()).any(|entry| entry.task_names(false).contains(&name));
        entries.retain(|entry| entry.task_names(!is_own).contains(&name));
    }
    if entries.len() > 1 {
        let choices =
            (entries.iter()).map(|it| format!("\n{}  {}", it.name, subject(&it.decision)));
        let cause = format!(
            "{wanted} names several entries:{}",
            String::from_iter(choices)
        );
        return Err(Error::new(ErrorKind::Ambiguous, cause).with_hint("Give the whole ref."));
    }
    entries.pop().ok_or_else(|| {
        Error::new(
            ErrorKind::NotFound,
            format!("no open entry is named {wanted}"),
        )
        .with_hint(
            "`claimhook review list` shows them. Give a task, an item's label, a ref, or at least 4 digits of a commit id.",
        )
    })
}

/// The `names` of open entries, oldest first, each with its ref and no entry twice.
/// It fails as [`find`] does.
pub fn oldest_first<'n>(repo: &Repo, names: &'n [String]) -> Result<Vec<(&'n str, String)>> {
    let (open, mut found) = (entries(repo, OPEN)?, BTreeMap::new());
    for name in names {
        let entry = find(open.clone(), name)?;
        found.insert((entry.decision.parked_micros, entry.name), name.as_str());
    }
    Ok(Vec::from_iter(
        found.into_iter().map(|((_, entry), name)| (name, entry)),
    ))
}

/// The closed entry for a push of `commit` to `reference`, if one is kept.
pub(crate) fn read_closed_entry(
    repo: &Repo,
    reference: &str,
    commit: Id,
) -> Result<Option<QueueEntry>> {
    read_entry(
        repo,
        &entry_name(reference, commit).replacen(OPEN, CLOSED, 1),
    )
}

/// An entry's state, codes and task, on one line. It is the subject of its tag.
pub fn subject(decision: &Decision) -> String {
    let state = match &decision.closed {
        Some(closing) => format!("{}: ", closing.how),
        None if decision.dead_letter && decision.withheld => {
            "DEAD_LETTER (content not stored) ".to_owned()
        }
        None if decision.dead_letter => "DEAD_LETTER ".to_owned(),
        None => String::new(),
    };
    let codes: Vec<String> = decision.codes().iter().map(ToString::to_string).collect();
    let task = clip(decision.task.as_deref().unwrap_or("(no claim)"), 100);
    format!("{state}{} {}", codes.join(","), one_line(&task))
}
