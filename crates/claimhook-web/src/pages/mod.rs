//! One function for each page. It calls an operation, and hands the result to a template.
//!
//! An action's page is here; the larger pages have modules of their own.

pub mod entry;
pub mod progress;
pub mod queue;

use claimhook_core::error::Result;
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
    if visitor.named.is_some() {
        visitor.open(&subject.repo)?;
    }
    let state = json!(*locked(&action.state));
    let decided = subject.parked_micros.filter(|_| !state["end"].is_null());
    let next = decided.and_then(|micros| queue::next_entry(visitor, micros));
    let data = json!({"repo": subject.repo, "subject": subject, "state": state, "next": next});
    let template = query.part.map_or("action.html", |_| "action-state.html");
    Ok((template, data))
}
