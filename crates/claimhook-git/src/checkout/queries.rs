//! Questions that the runner asks of git. None of them changes a repository.

use crate::error::Result;
use crate::id::{Id, parse_id};
use crate::repo::Repo;

/// Whether git knows a name and an address for both the author and the committer.
pub fn has_identity(repo: &Repo) -> bool {
    ["GIT_COMMITTER_IDENT", "GIT_AUTHOR_IDENT"]
        .into_iter()
        .all(|variable| repo.git(["var", variable]).run().is_ok())
}

/// The commits that change `path` on the way from `ancestor` (left out) to `tip`, newest first.
pub fn commits_that_change(repo: &Repo, path: &str, ancestor: Id, tip: Id) -> Result<Vec<Id>> {
    let commits = repo
        .git(["--literal-pathspecs", "rev-list", "--ancestry-path"])
        .args([&format!("{ancestor}..{tip}"), "--", path])
        .text()?;
    commits.lines().map(parse_id).collect()
}

/// The newest `limit` commits up to `tip` that have a line which starts with the words `prefix`,
/// newest first. Those that `known` reaches are left out.
pub fn commits_with_subject(
    repo: &Repo,
    prefix: &str,
    tip: Id,
    known: Option<Id>,
    limit: usize,
) -> Result<Vec<Id>> {
    let commits = repo
        .git(["rev-list", "--basic-regexp", &format!("--grep=^{prefix}")])
        .args([format!("--max-count={limit}"), tip.to_string()])
        .args(known.map(|known| format!("^{known}")))
        .args(["--"])
        .text()?;
    commits.lines().map(parse_id).collect()
}

/// The newest commit that both `HEAD` and `reference` hold. It is an error if there is none.
pub fn merge_base_with_head(repo: &Repo, reference: &str) -> Result<Id> {
    repo.git(["merge-base", "HEAD", reference]).id()
}

/// The URL or path that git uses for `remote`, after any `insteadOf` rule.
pub fn resolved_url(repo: &Repo, remote: &str) -> Result<String> {
    repo.git(["ls-remote", "--get-url", "--", remote]).text()
}

/// The commit message `message` with the line `trailer`, which replaces any with the same key.
pub fn with_trailer(repo: &Repo, message: &str, trailer: &str) -> Result<String> {
    let message = repo
        .git(["interpret-trailers", "--no-divider", "--if-exists=replace"])
        .args(["--trailer", trailer])
        .input(format!("{}\n", message.trim()))
        .text()?;
    Ok(message + "\n")
}

/// Whether the `output` of a push says that a hook on the server refused it.
///
/// Git has no exit status for this, only these words.
pub fn refused_by_hook(output: &str) -> bool {
    output.contains("hook declined")
}
