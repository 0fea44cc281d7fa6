//! Fetching from and pushing to another repository.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;

use claimhook_core::text::shell_word;

use crate::command::Git;
use crate::config::Config;
use crate::error::Result;
use crate::history::revision_lines;
use crate::id::{Id, parse_id};
use crate::refs::{Ref, branch_name};
use crate::repo::Repo;

/// The start of every push: one ref alone, and no colours in the answer.
const PUSH: [&str; 5] = [
    "-c",
    "color.remote=never",
    "push",
    "--no-follow-tags",
    "--recurse-submodules=no",
];

/// The start of every fetch of named refs.
const FETCH: [&str; 4] = ["fetch", "--quiet", "--no-write-fetch-head", "--no-auto-gc"];

/// Another repository as `repo` reaches it: by a remote's name, a URL or a path.
pub struct Remote<'a> {
    repo: &'a Repo,
    name: &'a OsStr,
    /// The directory whose hooks the other side is to run, in place of those it would.
    hooks_dir: Option<&'a Path>,
}

/// Whether a push runs the pushing repository's `pre-push` hook.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PrePushHook {
    /// Run it, as a plain `git push` does.
    Run,
    /// Leave it out, as `git push --no-verify` does.
    Skip,
}

/// The branches that another repository has just now.
#[derive(Debug, Default)]
pub struct RemoteBranches {
    /// The tip of each, by its name without `refs/heads/`.
    pub tips: HashMap<String, Id>,
    /// The one that its `HEAD` names.
    pub default: Option<String>,
}

/// The newest commit that `commit` has, and that `reference` has pointed at as far as its reflog goes.
pub fn fork_point(repo: &Repo, reference: &str, commit: Id) -> Result<Option<Id>> {
    let found = repo.git(["merge-base", "--fork-point", reference, &commit.to_string()]);
    found.answer()?.as_deref().map(parse_id).transpose()
}

/// The names of the remotes that `repo` has.
pub fn names(repo: &Repo) -> Result<Vec<String>> {
    let names = repo.git(["remote"]).text()?;
    Ok(names.lines().map(str::to_owned).collect())
}

/// The URL of the remote `name`, if there is such a remote.
pub fn url(repo: &Repo, name: &str) -> Result<Option<String>> {
    Config::of(repo).get(&format!("remote.{name}.url"))
}

/// The URL or path that git uses for `remote`, after any `insteadOf` rule.
pub fn resolved_url(repo: &Repo, remote: &str) -> Result<String> {
    repo.git(["ls-remote", "--get-url", "--", remote]).text()
}

/// Each URL that a push to the remote `name` goes to; none if that is a URL or a path itself.
pub fn push_urls(repo: &Repo, name: &str) -> Result<Vec<String>> {
    let listing = ["remote", "get-url", "--push", "--all", "--", name];
    let output = repo.git(listing).attempt()?;
    let urls = String::from_utf8_lossy(&output.stdout);
    Ok(urls.lines().map(str::to_owned).collect())
}

/// Adds the remote `name` at `url`.
pub fn add(repo: &Repo, name: &str, url: &str) -> Result<()> {
    repo.git(["remote", "add", "--", name, url]).run()
}

/// Fetches the files that a partial clone has left out of the history of `tips`, beyond `bases`.
///
/// Git fetches such a file when it needs one, but gix does not, and neither does git for a fetch
/// from this clone.
pub fn fill_partial_clone(repo: &Repo, tips: &[Id], bases: &[Id]) -> Result<()> {
    let query = repo.git(["config", "--bool", "--get-regexp"]);
    let query = query.args([r"^remote\..*\.promisor$"]);
    let settings = query.answer()?.unwrap_or_default();
    let promisors = (settings.lines())
        .filter_map(|line| line.strip_prefix("remote.")?.strip_suffix(".promisor true"));
    let mut outcome = Ok(());
    for promisor in promisors {
        let list = repo.git(["rev-list", "--objects", "--missing=print"]);
        let list = list.args(["--quiet", "--stdin"]);
        let missing = list.input(revision_lines(tips, bases)).text()?;
        if missing.is_empty() {
            return Ok(());
        }
        outcome = (repo.git(["-c", "fetch.negotiationAlgorithm=noop"]))
            .args(FETCH)
            .args(["--no-tags", "--no-recurse-submodules", "--no-filter"])
            .args(["--stdin", "--", promisor])
            .input(missing.replace('?', "") + "\n")
            .run();
    }
    outcome
}

/// Whether a failed push's `output` says that the server answered and takes no push options.
///
/// Git has no exit status for this, only these words.
pub fn refused_push_options(output: &str) -> bool {
    output.contains("does not support push options")
}

impl<'a> Remote<'a> {
    /// The repository that `name` stands for in `repo`.
    pub fn new(repo: &'a Repo, name: &'a (impl AsRef<OsStr> + ?Sized)) -> Self {
        Self {
            repo,
            name: name.as_ref(),
            hooks_dir: None,
        }
    }

    /// Has a push to this repository, which must be a path, run the hooks in `dir` if it is given.
    #[must_use]
    pub fn with_hooks_dir(self, dir: Option<&'a Path>) -> Self {
        Self {
            hooks_dir: dir,
            ..self
        }
    }

    /// Fetches what the remote's configuration names, as a plain `git fetch` does.
    pub fn fetch_configured(&self) -> Result<()> {
        self.repo
            .git(["fetch", "--quiet", "--"])
            .args([self.name])
            .run()
    }

    /// Asks the remote for its branches.
    pub fn branches(&self) -> Result<RemoteBranches> {
        let listing = self.repo.git(["ls-remote", "--symref", "--"]);
        let listing = listing
            .args([self.name])
            .args(["HEAD", "refs/heads/*"])
            .text()?;
        let mut branches = RemoteBranches::default();
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            if let Some(target) = value.strip_prefix("ref: ") {
                if name == "HEAD" {
                    branches.default = Some(branch_name(target).to_owned());
                }
            } else if let Some(branch) = name.strip_prefix("refs/heads/") {
                branches.tips.insert(branch.to_owned(), parse_id(value)?);
            }
        }
        Ok(branches)
    }

    /// Puts the remote's `branch` at `commit`, whatever that drops, if it still stands at `expected`.
    pub fn replace_branch(&self, branch: &str, expected: Option<Id>, commit: Id) -> Result<()> {
        let expected = expected.map(|id| id.to_string()).unwrap_or_default();
        let lease = format!("--force-with-lease=refs/heads/{branch}:{expected}");
        let git = self.repo.git(PUSH).args(["--quiet", &lease]);
        let refspec = format!("{commit}:refs/heads/{branch}");
        self.push(git, &refspec, &[], PrePushHook::Run).run()
    }

    /// Fetches the remote's ref `source` into the local ref `destination`, and nothing else.
    pub fn fetch_ref(&self, source: &str, destination: &str) -> Result<()> {
        self.fetch(&[])
            .args([format!("+{source}:{destination}")])
            .run()
    }

    /// Like [`Self::fetch_ref`], with the tags on the fetched history, as a plain `git fetch` takes them.
    pub fn fetch_ref_with_tags(&self, source: &str, destination: &str) -> Result<()> {
        let fetch = self.repo.git(FETCH).args([OsStr::new("--"), self.name]);
        fetch.args([format!("+{source}:{destination}")]).run()
    }

    /// Like [`Self::fetch_ref`]. If the remote is shallow, this repository becomes so too.
    pub fn fetch_even_if_shallow(&self, source: &str, destination: &str) -> Result<()> {
        self.fetch(&["--update-shallow"])
            .args([format!("+{source}:{destination}")])
            .run()
    }

    /// Fetches the history before `commit` that this shallow repository lacks.
    pub fn unshallow(&self, commit: Id) -> Result<()> {
        self.fetch(&["--unshallow"])
            .args([commit.to_string()])
            .run()
    }

    /// Fetches each of the remote's `refs` under its own name, in place of any ref of that name.
    pub fn copy_refs(&self, refs: &[Ref]) -> Result<()> {
        if refs.is_empty() {
            return Ok(());
        }
        let refspecs = refs.iter().map(|it| format!("+{0}:{0}\n", it.name));
        self.fetch(&["--stdin"])
            .input(String::from_iter(refspecs))
            .run()
    }

    /// The command that fetches `refspecs`, and removes the refs that the remote no longer has.
    pub fn mirror_command(&self, refspecs: &[String]) -> Git {
        self.fetch(&["--prune", "--no-recurse-submodules", "--update-shallow"])
            .args(refspecs)
    }

    /// The command that pushes `refspec` alone, with these push options and no colours.
    pub fn push_command(&self, refspec: &str, push_options: &[&str], hook: PrePushHook) -> Git {
        self.push(self.repo.git(PUSH), refspec, push_options, hook)
    }

    /// Like [`Self::push_command`] with no `pre-push` hook, for a commit that is only temporary.
    pub fn push_temporary_command(&self, refspec: &str, push_options: &[&str]) -> Git {
        let git = self.repo.git_reading(PUSH);
        self.push(git, refspec, push_options, PrePushHook::Skip)
    }

    fn push(&self, git: Git, refspec: &str, push_options: &[&str], hook: PrePushHook) -> Git {
        let receive_pack = self.hooks_dir.map(|dir| {
            let setting = shell_word(&format!("core.hooksPath={}", dir.display()));
            format!("--receive-pack=git -c {setting} receive-pack")
        });
        git.args(receive_pack)
            .args((hook == PrePushHook::Skip).then_some("--no-verify"))
            .args(push_options.iter().map(|it| format!("--push-option={it}")))
            .args([OsStr::new("--"), self.name, OsStr::new(refspec)])
    }

    fn fetch(&self, options: &[&str]) -> Git {
        self.repo
            .git(FETCH)
            .args(["--no-tags"])
            .args(options)
            .args([OsStr::new("--"), self.name])
    }
}
