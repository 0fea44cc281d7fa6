//! What a stored tree shows of its project: whether it has code, how it is installed and tested, and
//! which files its install step depends on.

use claimhook_core::error::Result;
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::recipes::{Project, Recipe, is_code, programs_for, recipes_for};
use claimhook_core::text::decode;
use claimhook_git::{ExportKind, Id, Repo, browse};

/// The largest manifest that is read.
const MAX_BYTES: u64 = 8 << 20;

/// With more files of prose than this, the prose is the project.
const MAX_NOTES: usize = 30;

/// The path and the object id of each file of `tree`.
fn files_of(repo: &Repo, tree: Id) -> Result<Vec<(String, String)>> {
    let export = repo.export(tree)?;
    let files = export
        .entries()
        .iter()
        .filter(|it| it.kind != ExportKind::Directory);
    let files = files.map(|it| (it.path.to_string_lossy().into_owned(), it.id.to_string()));
    Ok(files.collect())
}

/// The tree of the default branch. It is empty if the gate has no branch yet.
pub(super) fn default_tree(repo: &Repo) -> Result<Id> {
    match repo.default_branch()?.id {
        tip if tip.is_null() => Ok(repo.empty_tree()),
        tip => Ok(repo.tree_of(tip)?),
    }
}

/// Whether `tree` has more than plans, notes and tools' settings.
pub fn has_code(repo: &Repo, tree: Id) -> Result<bool> {
    // The top alone tells for most projects, however large they are.
    for name in repo.names_in(tree, b"")? {
        let is_file = repo.entry(tree, &name)?.is_some_and(|it| it.is_file());
        if is_file && is_code(&String::from_utf8_lossy(&name)) {
            return Ok(true);
        }
    }
    let mut files = files_of(repo, tree)?;
    files.retain(|(path, _)| !path.starts_with('.'));
    Ok(files.len() > MAX_NOTES || files.iter().any(|(path, _)| is_code(path)))
}

/// A digest of the install step of `verify` and of the files of `tree` that it depends on.
pub fn setup_digest(repo: &Repo, tree: Id, verify: &VerifyPolicy) -> Result<Option<String>> {
    Ok(verify.setup_digest(&files_of(repo, tree)?))
}

/// The ways to install and test `tree`, the best first. `has_program` tells what is installed.
pub fn recipes_of(
    repo: &Repo,
    tree: Id,
    has_program: &dyn Fn(&str) -> bool,
) -> Result<Vec<Recipe>> {
    with_project(repo, tree, has_program, recipes_for)
}

/// The programs that the tools of `tree` may start.
pub(super) fn programs_of(repo: &Repo, tree: Id) -> Result<Vec<&'static str>> {
    with_project(repo, tree, &|_| true, |project| programs_for(Some(project)))
}

/// `verify` with the first way to install and test `tree`, if there is any.
pub fn with_first_recipe(
    repo: &Repo,
    tree: Id,
    verify: &VerifyPolicy,
    has_program: &dyn Fn(&str) -> bool,
) -> Result<Option<VerifyPolicy>> {
    let recipes = recipes_of(repo, tree, has_program)?;
    let first = |it: &Recipe| {
        let setup = verify.setup.as_ref().or(it.setups.first());
        verify.with_recipe(it, setup, &it.commands[0])
    };
    Ok(recipes.first().map(first))
}

fn with_project<T>(
    repo: &Repo,
    tree: Id,
    has_program: &dyn Fn(&str) -> bool,
    look: impl FnOnce(&Project<'_>) -> T,
) -> Result<T> {
    let read = |path: &str| {
        let file = browse::regular_file(repo, tree, path).ok().flatten();
        let small = file.filter(|file| file.bytes <= MAX_BYTES);
        let bytes = small.and_then(|file| repo.blob(&file).ok());
        decode(&bytes.unwrap_or_default()).into_owned()
    };
    Ok(look(&Project {
        paths: Vec::from_iter(files_of(repo, tree)?.into_iter().map(|it| it.0)),
        read: &read,
        has_program,
    }))
}
