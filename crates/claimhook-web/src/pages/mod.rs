//! One function for each page. It calls an operation, and hands the result to a template.
//!
//! An action's page is here; the larger pages have modules of their own.

pub mod entry;
pub mod progress;
pub mod queue;

use claimhook_core::error::Result;
use claimhook_gate::queue::read_open_or_closed;
use serde::Deserialize;
use serde_json::json;

use crate::actions::locked;
use crate::html::Page;
use crate::site::Visitor;

#[derive(Deserialize)]
pub struct ActionQuery {
    id: String,
    /// Asks only for the part that changes.
    part: Option<String>,
}

/// The page of one action.
pub fn action(visitor: &Visitor, query: ActionQuery) -> Result<Page> {
    let action = visitor.site.actions.find(&query.id)?;
    let subject = &action.subject;
    let state = json!(*locked(&action.state));
    let entry = match (visitor.open(&subject.repo), &subject.entry) {
        (Err(error), _) if visitor.named.is_some() => return Err(error),
        (Ok(open), Some(name)) if !state["end"].is_null() => {
            read_open_or_closed(open.gate.repo(), name)?
        }
        _ => None,
    };
    let data = json!({
        "repo": subject.repo,
        "subject": subject,
        "state": state,
        "closed": entry.as_ref().map(|entry| &entry.decision.closed),
        "next": entry.as_ref().and_then(|entry| queue::next_entry(visitor, entry.decision.parked_micros)),
    });
    let template = query.part.map_or("action.html", |_| "action-state.html");
    Ok((template, data))
}
