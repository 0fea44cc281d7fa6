//! One function for each page. It calls an operation, and hands the result to a template.
//!
//! The queue and an action's page are here; the larger pages have modules of their own.

pub mod entry;
pub mod progress;

use claimhook_core::error::{ErrorKind, Result};
use claimhook_core::text::clip;
use claimhook_gate::queue::{self, QueueEntry};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::html::{self, Page};
use crate::site::Visitor;

/// How many of a repository's closed entries are listed.
const MAX_CLOSED: usize = 200;

#[derive(Deserialize)]
pub struct QueueQuery {
    /// Asks for the closed entries.
    closed: Option<String>,
}

/// The open entries, oldest first, or the closed ones, newest first.
pub fn queue(visitor: &Visitor, query: QueueQuery) -> Result<Page> {
    let is_closed = query.closed.is_some();
    let mut repositories = Vec::new();
    for name in visitor.site.repositories.iter().map(|it| &it.name) {
        let mut section =
            json!({"name": name, "progress": html::branch_link("/progress", name, None)});
        match rows_of(visitor, name, is_closed) {
            Ok(rows) => section["entries"] = json!(rows),
            // Without its policy, nothing says that a named visitor may know of it.
            Err(error) if error.kind() == ErrorKind::NotFound || visitor.named.is_some() => {
                continue;
            }
            Err(error) => {
                section["error"] = json!({"cause": error.to_string(), "hint": error.hint()})
            }
        }
        repositories.push(section);
    }
    let data =
        json!({"repositories": repositories, "is_closed": is_closed, "max_closed": MAX_CLOSED});
    Ok(("queue.html", data))
}

fn rows_of(visitor: &Visitor, repository: &str, is_closed: bool) -> Result<Vec<Value>> {
    let gate = visitor.open(repository)?.gate;
    let row = |entry: &QueueEntry| {
        let decision = &entry.decision;
        json!({
            "link": html::entry_link(repository, &entry.name),
            "task": decision.task.as_deref().map(|task| clip(task, 200)),
            "item": decision.claims.iter().flat_map(|claim| &claim.items).next(),
            "codes": decision.codes(),
            "reason": decision.findings.first().map(|finding| json!({"path": finding.path, "text": clip(finding.headline(), 200)})),
            "dead_letter": decision.dead_letter,
            "closed": decision.closed,
            "pusher": decision.pusher,
            "branch": claimhook_git::branch_name(&decision.reference),
            "time": entry.time,
        })
    };
    Ok(if is_closed {
        let closed = queue::entries(gate.repo(), queue::CLOSED)?;
        closed.iter().rev().take(MAX_CLOSED).map(row).collect()
    } else {
        let open = queue::entries(gate.repo(), queue::OPEN)?;
        open.iter().map(row).collect()
    })
}

#[derive(Deserialize)]
pub struct ActionQuery {
    number: u64,
    /// Asks only for the part that changes.
    part: Option<String>,
}

/// The page of one action.
pub fn action(visitor: &Visitor, query: ActionQuery) -> Result<Page> {
    let action = visitor.site.actions.find(query.number)?;
    if visitor.named.is_some() {
        visitor.open(&action.subject.repo)?;
    }
    let data = json!({"number": query.number, "subject": action.subject, "state": action.state});
    Ok((
        query.part.map_or("action.html", |_| "action-state.html"),
        data,
    ))
}
