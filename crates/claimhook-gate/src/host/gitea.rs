//! Gitea, whose hooks report to its server and learn of a push from variables.
//!
//! Forgejo has the same hooks and variables, under the same names.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_git::Repo;

use crate::ref_update::{RefUpdate, input_lines};

/// The variable in which Gitea names the pusher.
pub(crate) const PUSHER_VARIABLE: &str = "GITEA_PUSHER_NAME";

/// The script in a directory of hooks with which Gitea checks write access and branch protection.
const ACCESS_HOOK: &str = "pre-receive.d/gitea";

/// Whether the directory `hooks` has Gitea's check of a push.
pub(crate) fn has_access_hook(hooks: &Path) -> bool {
    hooks.join(ACCESS_HOOK).exists()
}

/// The pusher's name for a push with a deploy key. It has a space, which no user's name has.
///
/// Gitea gives such a push the name of the repository's owner, who is often an operator.
pub(crate) fn deploy_key(environment: &Environment) -> Option<String> {
    let id = environment
        .get("GITEA_DEPLOY_KEY_ID")
        .filter(|id| !matches!(*id, "" | "0"))?;
    Some(format!("deploy key {id}"))
}

/// Whether Gitea itself is pushing the head of a pull request to `refs/pull/`, which vouches for nothing.
pub(crate) fn is_own_bookkeeping(updates: &[RefUpdate], environment: &Environment) -> bool {
    updates
        .iter()
        .all(|update| update.reference.starts_with("refs/pull/"))
        && environment.get("GITEA_INTERNAL_PUSH") == Some("true")
}

/// Why the host called `name`, whose hooks are in `hooks`, refuses the push, if it does.
///
/// It has run its check already, but tells no later hook how that went. So this runs it again.
pub fn refusal(hooks: &Path, updates: &[RefUpdate], name: &str) -> Result<Option<String>> {
    let mut hook = Command::new(hooks.join(ACCESS_HOOK));
    let output = input_lines(updates)
        .and_then(|input| hook.stdin(input).output())
        .map_err(Error::cannot(format_args!("run {name}'s pre-receive hook")))?;
    let refusal = format!("{name} refuses this push, for the reason it gives above");
    Ok((!output.status.success()).then_some(refusal))
}

/// The variables of a push by the first of `operator`, `other_operators` and the owner to have an
/// account. Gitea runs no workflow for its built-in users, so it must be a real one.
pub(crate) fn push_variables(
    repo: &Repo,
    hooks: &Path,
    operator: &str,
    other_operators: &[String],
) -> Result<Vec<(&'static str, String)>> {
    let dir = repo.git_dir();
    let text = |name: Option<&OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
    let (owner, repository) = (
        text(dir.parent().and_then(Path::file_name)),
        text(dir.file_stem()),
    );
    let mut candidates = vec![operator];
    candidates.extend(other_operators.iter().map(String::as_str));
    candidates.push(&owner);
    let listing = list_users(hooks)?;
    let account = choose_account(&listing, &candidates).ok_or_else(|| {
        Error::environment(
            "no operator, owner or administrator has an account to push in the name of",
        )
    })?;
    Ok(vec![
        // Without this, Gitea's hook takes the push for one that went around Gitea.
        ("SSH_ORIGINAL_COMMAND", "claimhook".to_owned()),
        ("GITEA_REPO_USER_NAME", owner),
        ("GITEA_REPO_NAME", repository),
        ("GITEA_PUSHER_ID", account.id.to_string()),
        (PUSHER_VARIABLE, account.name.to_owned()),
    ])
}

/// The output of `gitea admin user list`.
///
/// Only its hook names Gitea's binary and configuration: `BINARY hook --config=FILE pre-receive`.
fn list_users(hooks: &Path) -> Result<String> {
    let script = std::fs::read_to_string(hooks.join(ACCESS_HOOK))
        .map_err(Error::cannot(format_args!("read {ACCESS_HOOK}")))?;
    let words = shlex::split(&script).unwrap_or_default();
    let [binary, _, config @ .., _] = words.as_slice() else {
        return Err(Error::environment(format!(
            "{ACCESS_HOOK} is not the hook that Gitea writes"
        )));
    };
    let output = Command::new(binary)
        .args(["admin", "user", "list"])
        .args(config)
        .output()
        .map_err(Error::cannot(format_args!("run {binary}")))?;
    let listing = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        return Err(Error::environment(format!(
            "`{binary} admin user list` failed: {listing}{errors}"
        )));
    }
    Ok(listing)
}

/// An active account, as one line of Gitea's listing gives it.
#[derive(Clone, Copy)]
struct Account<'a> {
    id: u64,
    name: &'a str,
    is_admin: bool,
}

impl<'a> Account<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [id, name, _email, "true", admin, ..] => Some(Self {
                id: id.parse().ok()?,
                name,
                is_admin: admin == "true",
            }),
            _ => None,
        }
    }
}

/// The first of `names` that is an active account in `listing`, or else the first administrator.
fn choose_account<'a>(listing: &'a str, names: &[&str]) -> Option<Account<'a>> {
    let accounts: Vec<Account<'a>> = listing.lines().filter_map(Account::parse).collect();
    names
        .iter()
        .find_map(|name| {
            accounts
                .iter()
                .find(|account| account.name.eq_ignore_ascii_case(name))
        })
        .or_else(|| accounts.iter().find(|account| account.is_admin))
        .copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_landing_is_credited_to_the_first_name_with_an_active_account() {
        let listing = "ID Username Email IsActive IsAdmin 2FA\n1 gone g@x false true false\n\
                       2 Ann a@x true false false\n7 root r@x true true false\n";
        let chosen = |names: &[&str]| choose_account(listing, names).map(|account| account.id);
        assert_eq!(chosen(&["git", "gone", "ann", "root"]), Some(2));
        assert_eq!(chosen(&["an-organisation"]), Some(7));
        assert!(choose_account("2026/01/01 a line of its log", &[]).is_none());
    }
}
