//! The two forms, which are all that can change anything: a decision on an entry, and a requeue.

use claimhook_client::{RepoLocation, Reviewer};
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::text::fingerprint;
use claimhook_gate::review::{EntryAction, EntryVersion, act_on_shown};
use claimhook_git::Repo;
use claimhook_report::{RequeueFilter, RequeueSelector};
use serde::{Deserialize, Deserializer, de};
use serde_json::json;

use crate::actions::ActionSubject;
use crate::html;
use crate::site::Visitor;

/// A decision on an entry.
#[derive(Deserialize)]
pub struct ReviewForm {
    form_token: String,
    #[serde(deserialize_with = "from_hex")]
    repo: String,
    /// The entry's task, for the heading of the result.
    title: String,
    #[serde(deserialize_with = "from_hex_json")]
    version: EntryVersion,
    action: ReviewButton,
    #[serde(default)]
    reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ReviewButton {
    Approve,
    Reject,
    SendBack,
    Retry,
}

/// A requeue of the items that were skipped for one cause.
#[derive(Deserialize)]
pub struct RequeueForm {
    form_token: String,
    #[serde(deserialize_with = "from_hex")]
    repo: String,
    #[serde(deserialize_with = "from_hex")]
    branch: String,
    #[serde(deserialize_with = "from_hex")]
    cause: String,
    /// The fingerprint of the titles that were shown, so that the requeue applies to just those items.
    version: String,
    reason: String,
}

/// Starts the action of `form`, and returns the address of its page.
pub fn review(visitor: &Visitor, form: ReviewForm) -> Result<String> {
    require_own_form(visitor, &form.form_token)?;
    let reason = form.reason.trim().replace("\r\n", "\n");
    if form.action == ReviewButton::Reject && reason.is_empty() {
        return Err(needs_reason("The task's next attempt is told it."));
    }
    let subject = ActionSubject {
        repo: form.repo.clone(),
        verb: match form.action {
            ReviewButton::Approve => "Approve",
            ReviewButton::Reject => "Reject",
            ReviewButton::SendBack => "Send back",
            ReviewButton::Retry => "Retry",
        },
        title: form.title.clone(),
        back: html::entry_link(&form.repo, &form.version.entry),
        reason: reason.clone(),
    };
    start(visitor, subject, move |visitor, reporter| {
        let open = visitor.open(&form.repo)?;
        let any_reason = Some(reason.as_str()).filter(|it| !it.is_empty());
        let action = match form.action {
            ReviewButton::Approve => EntryAction::Approve(any_reason),
            ReviewButton::SendBack => EntryAction::SendBack(any_reason),
            ReviewButton::Reject => EntryAction::Reject(&reason),
            ReviewButton::Retry => EntryAction::Retry,
        };
        let outcome = act_on_shown(&open.gate, &open.operator, &form.version, action, reporter)?;
        Ok(json!(outcome))
    })
}

/// Starts the requeue of `form`, and returns the address of its page.
pub fn requeue(visitor: &Visitor, form: RequeueForm) -> Result<String> {
    require_own_form(visitor, &form.form_token)?;
    // The reason becomes the subject of a commit.
    let reason = Vec::from_iter(form.reason.split_whitespace()).join(" ");
    if reason.is_empty() {
        return Err(needs_reason(
            "Say what has changed, so that another try is worth it.",
        ));
    }
    let subject = ActionSubject {
        repo: form.repo.clone(),
        verb: "Requeue",
        title: format!("items skipped for {}", form.cause),
        back: html::branch_link("/progress", &form.repo, Some(&form.branch)),
        reason: reason.clone(),
    };
    start(visitor, subject, move |visitor, reporter| {
        let open = visitor.open(&form.repo)?;
        let location = RepoLocation::Server(open.gate);
        let filter = RequeueFilter::Causes(vec![SkipCause::from(form.cause.as_str())]);
        let selector = RequeueSelector::new(&location, Some(&form.branch), filter, reporter)?;
        let select_as_shown = |repo: &Repo, tip| {
            let selection = selector.select(repo, tip)?;
            if fingerprint(selection.items.iter().map(|item| &item.title)) != form.version {
                return Err(Error::declined("the items skipped for this cause have changed since they were shown; nothing was done")
                    .with_hint("Look at them again."));
            }
            Ok(selection)
        };
        let reviewer = Reviewer::Files(visitor.open(&form.repo)?.gate, open.operator, None);
        let outcome =
            reviewer.requeue(selector.branch(), Some(&reason), &select_as_shown, reporter)?;
        Ok(json!(outcome))
    })
}

fn start(
    visitor: &Visitor,
    subject: ActionSubject,
    work: impl FnOnce(&Visitor, &dyn Reporter) -> Result<serde_json::Value> + Send + 'static,
) -> Result<String> {
    visitor.open(&subject.repo)?;
    let actor = visitor.clone();
    let number = (visitor.site.actions).start(subject, move |reporter| work(&actor, reporter))?;
    Ok(format!("/action?number={number}"))
}

fn require_own_form(visitor: &Visitor, form_token: &str) -> Result {
    if visitor.site.access.is_own_form(form_token) {
        return Ok(());
    }
    Err(
        Error::declined("this form is not from this run of the server; nothing was done")
            .with_hint("Go back, copy what you wrote, and load the page again."),
    )
}

fn needs_reason(why: &str) -> Error {
    Error::usage("this needs a reason; nothing was done")
        .with_hint(format!("Go back, and write one. {why}"))
}

/// Reads a hidden field that must come back exactly. A page shows some characters as escapes.
fn from_hex<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<String, D::Error> {
    let bytes = hex::decode(String::deserialize(deserializer)?).map_err(de::Error::custom)?;
    String::from_utf8(bytes).map_err(de::Error::custom)
}

fn from_hex_json<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<EntryVersion, D::Error> {
    serde_json::from_str(&from_hex(deserializer)?).map_err(de::Error::custom)
}
