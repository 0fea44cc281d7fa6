//! The two forms, which are all that can change anything: a decision on an entry, and a requeue.

use claimhook_client::{RepoLocation, Reviewer};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::text::fingerprint;
use claimhook_gate::review::{EntryAction, EntryVersion, act_on_shown};
use claimhook_report::{RequeueFilter, RequeueSelector, ShownItems};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json};

use crate::actions::ActionSubject;
use crate::site::Visitor;

/// What a form sends. `T` is what its page showed, to which alone the action applies.
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
pub struct ActionForm<T> {
    form_token: String,
    /// Tells one loading of a page from any other.
    page_id: String,
    #[serde(deserialize_with = "from_hex_json")]
    about: About<T>,
    /// The button of a decision.
    action: Option<EntryAction>,
    #[serde(default)]
    pub reason: String,
}

#[derive(Deserialize)]
struct About<T> {
    repo: String,
    branch: String,
    /// The heading of the result.
    title: String,
    /// The name under which the browser keeps the reason while it is typed.
    draft: String,
    entry: Option<String>,
    shown: T,
}

impl<T> ActionForm<T> {
    /// What the action is about, if this form is from one of our pages.
    fn subject(&self, visitor: &Visitor, verb: &'static str) -> Result<ActionSubject> {
        if !visitor.site.access.is_own_form(&self.form_token) {
            return Err(Error::declined(
                "the server has been started again since this page was loaded",
            )
            .with_hint("This request changed nothing. Load the page again."));
        }
        let About { repo, draft, .. } = &self.about;
        visitor.open(repo)?;
        Ok(ActionSubject {
            id: fingerprint([self.page_id.as_str(), draft, verb, &self.reason]),
            repo: repo.clone(),
            verb,
            title: self.about.title.clone(),
            branch: self.about.branch.clone(),
            entry: self.about.entry.clone(),
            draft: draft.clone(),
            reason: self.reason.trim().replace("\r\n", "\n"),
        })
    }
}

/// Starts the decision of `form`, and returns the address of its page.
pub fn review(visitor: &Visitor, form: ActionForm<EntryVersion>) -> Result<String> {
    let action = (form.action).ok_or_else(|| Error::usage("the form names no decision"))?;
    let verb = match action {
        EntryAction::Approve => "Approve",
        EntryAction::Reject => "Reject",
        EntryAction::SendBack => "Send back",
        EntryAction::Retry => "Retry",
    };
    let subject = form.subject(visitor, verb)?;
    let About { repo, shown, .. } = form.about;
    let reason = Some(subject.reason.clone()).filter(|reason| !reason.is_empty());
    if action == EntryAction::Reject && reason.is_none() {
        return Err(needs_reason("The task's next attempt is told it."));
    }
    start(visitor, subject, move |visitor, reporter| {
        let open = visitor.open(&repo)?;
        let (gate, reason) = (&open.gate, reason.as_deref());
        let outcome = act_on_shown(gate, &open.operator, &shown, action, reason, reporter)?;
        Ok(json!(outcome))
    })
}

/// Starts the requeue of `form`, and returns the address of its page.
pub fn requeue(visitor: &Visitor, form: ActionForm<ShownItems>) -> Result<String> {
    let subject = form.subject(visitor, "Requeue")?;
    // The reason becomes the subject of a commit.
    let reason = Vec::from_iter(form.reason.split_whitespace()).join(" ");
    if reason.is_empty() {
        return Err(needs_reason(
            "Say what has changed, so that another try is worth it.",
        ));
    }
    let about = form.about;
    start(visitor, subject, move |visitor, reporter| {
        let open = visitor.open(&about.repo)?;
        let location = RepoLocation::Server(visitor.open(&about.repo)?.gate);
        let filter = RequeueFilter::Shown(about.shown);
        let selector = RequeueSelector::new(&location, Some(&about.branch), filter, reporter)?;
        let outcome = Reviewer::Files(open.gate, open.operator, None).requeue(
            selector.branch(),
            Some(&reason),
            &|repo, tip| selector.select(repo, tip),
            reporter,
        )?;
        Ok(json!(outcome))
    })
}

fn start(
    visitor: &Visitor,
    subject: ActionSubject,
    work: impl FnOnce(&Visitor, &dyn Reporter) -> Result<Value> + Send + 'static,
) -> Result<String> {
    let (actor, address) = (visitor.clone(), format!("/action?id={}", subject.id));
    (visitor.site.actions).start(subject, move |reporter| work(&actor, reporter))?;
    Ok(address)
}

fn needs_reason(why: &str) -> Error {
    Error::usage("this needs a reason; nothing was done")
        .with_hint(format!("Go back, and write one. {why}"))
}

/// Reads a hidden field that must come back exactly. A page shows some characters as escapes.
fn from_hex_json<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> std::result::Result<T, D::Error> {
    let bytes = hex::decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
    serde_json::from_slice(&bytes).map_err(de::Error::custom)
}
