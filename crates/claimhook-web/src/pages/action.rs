//! The page of an action: its progress, and then its result.

use claimhook_core::error::Result;
use serde::Deserialize;
use serde_json::json;

use crate::site::Visitor;
use crate::templates::Page;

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
    Ok(Page {
        template: query.part.map_or("action.html", |_| "action-state.html"),
        data: json!({"number": query.number, "subject": action.subject, "state": action.state()}),
    })
}
