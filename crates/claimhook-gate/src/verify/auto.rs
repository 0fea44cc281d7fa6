//! `command = "auto"`: works out the command of a project that began with no code, and keeps it.

use claimhook_core::error::Result;
use claimhook_core::policy::VerifyPolicy;
use claimhook_git::{Id, Repo};
use claimhook_sandbox::has_program;

use super::project::{default_tree, has_code, with_first_recipe};
use super::sandbox::readable_paths;
use crate::policy_file::{policy_path, write_verify};

/// `verify` with the command and the install step that `tree` suggests, if it suggests any.
pub(super) fn work_out(
    repo: &Repo,
    tree: Id,
    verify: &VerifyPolicy,
) -> Result<Option<VerifyPolicy>> {
    let readable = readable_paths(verify);
    with_first_recipe(repo, tree, verify, &|program| {
        has_program(&readable, program)
    })
}

/// Once the default branch has code that suggests a command, puts that in `verify` and in the policy's file.
pub(crate) fn keep_once_landed(repo: &Repo, verify: &mut VerifyPolicy) -> Result {
    if !verify.is_auto() {
        return Ok(());
    }
    let tree = default_tree(repo)?;
    if has_code(repo, tree)?
        && let Some(found) = work_out(repo, tree, verify)?
    {
        // A pusher who may not write the file works out the same from the branch.
        let _ = write_verify(&policy_path(repo), verify, &found);
        *verify = found;
    }
    Ok(())
}
