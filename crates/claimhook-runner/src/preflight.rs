//! Checks, before a run's first step, that the accepted checklist is the one that the user meant,
//! and that something will check the work on it.

use std::collections::HashSet;
use std::path::Path;

use claimhook_client::land_command;
use claimhook_core::checklist::{Checklist, Item, ItemState};
use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_core::text::counted;
use claimhook_gate::verify_setup::suggest_test_command;
use claimhook_git::checkout::{merge_base_with_head, resolved_url};

use crate::branch::BranchSnapshot;
use crate::checkout::Checkout;
use crate::context::RunContext;
use crate::events::{RunEvent, RunObserver, quoted_title};

/// Makes those checks on the first `branch` that was fetched, and says where the run works.
pub(crate) fn announce_start(
    context: RunContext,
    checkout: &Checkout,
    policy: &Policy,
    branch: &BranchSnapshot,
    pusher: &str,
) -> Result {
    let RunContext {
        settings, observer, ..
    } = context;
    check_checklist(checkout, &branch.list, &policy.checklist, observer)?;
    announce_checks(context, checkout, policy, branch);
    observer.event(RunEvent::Started {
        branch: &remote_branch(checkout),
        pusher,
        checkout: checkout.dir(),
    });
    observer.event(RunEvent::LogsAt(&context.run_dir.logs_dir()));
    if settings.max_cost.is_some() && settings.agent.never_gives_cost() {
        observer.event(RunEvent::CostUnknown);
    }
    Ok(())
}

/// Fails if the `accepted` list at `path` has no items. Warns of what is odd in it, and of pending
/// items that only the user's own copy has.
fn check_checklist(
    checkout: &Checkout,
    accepted: &Checklist,
    path: &str,
    observer: &dyn RunObserver,
) -> Result {
    let branch = remote_branch(checkout);
    for warning in accepted.warnings() {
        observer.event(RunEvent::ChecklistWarning(&format!("{path}: {warning}")));
    }
    if accepted.items().is_empty() {
        let hint = format!(
            "Write lines such as `- [ ] Add a login page` in {path}. {}",
            how_to_land_the_list(checkout)?
        );
        return Err(Error::usage(format!("{branch} has no items in {path}")).with_hint(hint));
    }
    let unlanded = unlanded_titles(checkout, accepted, path);
    if let Some(first) = unlanded.first() {
        observer.event(RunEvent::ChecklistWarning(&format!(
            "{branch} lacks {} of your own {path}, such as {}, and only its list is worked. {}",
            counted(unlanded.len(), "pending item"),
            quoted_title(first),
            how_to_land_the_list(checkout)?
        )));
    }
    Ok(())
}

/// Warns if nothing will run the work on some pending item, and names the packages that are copied.
fn announce_checks(
    context: RunContext,
    checkout: &Checkout,
    policy: &Policy,
    branch: &BranchSnapshot,
) {
    let observer = context.observer;
    let has_verify = context.settings.verify.is_some() || policy.verify.command.is_some();
    let has_check = |item: &Item| item.check().is_some();
    if !has_verify && branch.list.next_pending(has_check).is_some() {
        let suggestion = suggest_test_command(checkout.repo(), branch.tip);
        observer.event(RunEvent::NothingVerifies {
            suggestion: suggestion.as_deref(),
        });
    }
    let dirs = checkout.installed_packages.dirs();
    if !dirs.is_empty() {
        observer.event(RunEvent::CopyingDependencies(dirs));
    }
}

/// The accepted branch as the user names it: `remote/branch`.
fn remote_branch(checkout: &Checkout) -> String {
    format!("{}/{}", checkout.upstream.remote, checkout.upstream.branch)
}

/// The titles of the pending items that the user has added, and that the `accepted` list lacks.
fn unlanded_titles(checkout: &Checkout, accepted: &Checklist, path: &str) -> Vec<String> {
    let clone = &checkout.users_clone;
    // An item from the history that both share was not added by the user, whose clone is behind.
    let shared = merge_base_with_head(clone, &checkout.upstream.tracking_ref())
        .and_then(|commit| clone.file_in(commit, path));
    let shared = Checklist::parse(&shared.unwrap_or_default());
    let known_items = accepted.items().iter().chain(shared.items());
    let known: HashSet<&str> = known_items.map(|item| item.key.as_str()).collect();

    let own = std::fs::read(users_dir(checkout).join(path));
    Checklist::parse(&own.unwrap_or_default())
        .items()
        .iter()
        .filter(|item| item.state == ItemState::Pending && !known.contains(item.key.as_str()))
        .map(|item| item.title.clone())
        .collect()
}

/// A sentence that says how the user's edit of the list reaches the accepted branch.
fn how_to_land_the_list(checkout: &Checkout) -> Result<String> {
    let upstream = &checkout.upstream;
    let url = resolved_url(&upstream.repo, &upstream.remote)?;
    let own_gate = upstream.gate_as_owner(&Environment::default());
    Ok(if own_gate.is_ok_and(|gate| gate.is_some()) {
        "Commit the list, and run: claimhook sync".to_owned()
    } else if Path::new(&url).is_dir() {
        // A gate that is reached by path is on this machine, so the user can land there.
        let land = land_command(&url, users_dir(checkout), &upstream.branch);
        format!("Commit the list, and run: git pull && {land}")
    } else {
        "Commit the list, and push it with a claim or as an operator.".to_owned()
    })
}

fn users_dir<'c>(checkout: &'c Checkout) -> &'c Path {
    let clone = &checkout.users_clone;
    clone.work_tree().unwrap_or(clone.git_dir())
}
