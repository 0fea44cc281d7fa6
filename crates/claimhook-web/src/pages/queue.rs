//! The queue: the entries of all repositories in one list.

use std::collections::HashSet;

use claimhook_core::error::{ErrorKind, Result};
use claimhook_core::text::clip;
use claimhook_gate::Gate;
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_gate::review::{conflicts, entries_being_landed};
use claimhook_git::branch_name;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::html::{self, Page};
use crate::site::Visitor;

/// How many closed entries are listed.
const MAX_CLOSED: usize = 200;

/// How many of the oldest entries are tried for a conflict. Each try may cost a merge.
const MAX_TRIED: usize = 25;

/// The open or the closed entries of one repository.
struct RepositoryQueue {
    gate: Gate,
    entries: Vec<QueueEntry>,
    being_landed: HashSet<String>,
}

/// Each repository that `visitor` may know of, by its name, with its entries below `prefix`.
fn read_queues<'a>(visitor: &'a Visitor, prefix: &str) -> Vec<(&'a str, Result<RepositoryQueue>)> {
    let read = |name: &str| -> Result<RepositoryQueue> {
        let gate = visitor.open(name)?.gate;
        Ok(RepositoryQueue {
            entries: queue::entries(gate.repo(), prefix)?,
            being_landed: entries_being_landed(gate.repo()),
            gate,
        })
    };
    let names = visitor.site.repositories.iter().map(|it| it.name.as_str());
    let mut queues = Vec::from_iter(names.map(|name| (name, read(name))));
    // Without its policy, nothing says that a named visitor may know of it.
    queues.retain(|(_, queue)| match queue {
        Err(error) => error.kind() != ErrorKind::NotFound && visitor.named.is_none(),
        Ok(_) => true,
    });
    queues
}

/// The entries of all `queues` that could be read, oldest first, each with its repository.
fn oldest_first<'a>(
    queues: &'a [(&'a str, Result<RepositoryQueue>)],
) -> Vec<(&'a str, &'a RepositoryQueue, &'a QueueEntry)> {
    let mut all = Vec::new();
    for (name, queue) in queues {
        if let Ok(queue) = queue {
            all.extend(queue.entries.iter().map(|entry| (*name, queue, entry)));
        }
    }
    all.sort_by_key(|(_, _, entry)| (entry.time, entry.decision.parked_micros));
    all
}

#[derive(Deserialize)]
pub struct QueueQuery {
    /// Asks for the closed entries.
    closed: Option<String>,
}

/// The open entries, oldest first, or the closed ones, newest first.
pub fn queue(visitor: &Visitor, query: QueueQuery) -> Result<Page> {
    let is_closed = query.closed.is_some();
    let queues = read_queues(
        visitor,
        if is_closed {
            queue::CLOSED
        } else {
            queue::OPEN
        },
    );
    let mut entries = oldest_first(&queues);
    if is_closed {
        entries.reverse();
        entries.truncate(MAX_CLOSED);
    }
    let mut rows = Vec::new();
    for (repository, queue, entry) in entries {
        let mut row = row_of(repository, entry);
        let is_tried = !is_closed && rows.len() < MAX_TRIED;
        row["conflicts"] = json!(is_tried && conflicts(&queue.gate, entry));
        row["is_being_landed"] = json!(queue.being_landed.contains(&entry.name));
        rows.push(row);
    }
    let repositories = queues.iter().map(|(name, queue)| match queue {
        Ok(_) => json!({"name": name}),
        Err(error) => json!({"name": name, "cause": error.to_string(), "hint": error.hint()}),
    });
    let mut data = json!({
        "repositories": Vec::from_iter(repositories),
        "is_closed": is_closed,
        "max_closed": MAX_CLOSED,
        "max_tried": MAX_TRIED,
    });
    data["entries"] = Value::Array(rows);
    Ok(("queue.html", data))
}

/// The entry to look at after the one that was parked at `parked_micros`: the next younger one that
/// nobody is approving, or else the oldest.
pub(super) fn next_entry(visitor: &Visitor, parked_micros: i64) -> Option<Value> {
    let queues = read_queues(visitor, queue::OPEN);
    let mut others = oldest_first(&queues);
    others.retain(|(_, queue, entry)| {
        entry.decision.parked_micros != parked_micros && !queue.being_landed.contains(&entry.name)
    });
    let younger = (others.iter()).find(|(_, _, it)| it.decision.parked_micros > parked_micros);
    let (repository, _, entry) = younger.or(others.first())?;
    Some(row_of(repository, entry))
}

fn row_of(repository: &str, entry: &QueueEntry) -> Value {
    let decision = &entry.decision;
    let tasks = decision.claims.iter().filter_map(|it| it.task.as_ref());
    json!({
        "repo": repository,
        "link": html::entry_link(repository, &entry.name),
        "task": decision.task.as_deref().map(|task| clip(task, 200)),
        "item": decision.own_item(),
        "carries": Vec::from_iter(tasks.filter(|&task| Some(task) != decision.task.as_ref())),
        "codes": decision.codes(),
        "reason": decision.findings.first().map(|finding| json!({"path": finding.path, "text": clip(finding.headline(), 200)})),
        "dead_letter": decision.dead_letter,
        "closed": decision.closed,
        "pusher": decision.pusher,
        "branch": branch_name(&decision.reference),
        "time": entry.time,
    })
}
