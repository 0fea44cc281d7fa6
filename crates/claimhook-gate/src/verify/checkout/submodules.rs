//! Reads a tree's submodules, and fetches their commits into a cache, outside the sandbox.
//!
//! A pusher chooses the URLs. So a shared server fetches anonymously and only over the network,
//! while a local gate fetches as its owner's git would.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use claimhook_core::checks::debris_added::{SUBMODULES_FILE, is_submodule};
use claimhook_core::error::{Error, Result};
use claimhook_core::text::fingerprint;
use claimhook_git::config::Config;
use claimhook_git::copy::{NETWORK_PROTOCOLS, fetch_command, init_cache, submodule_settings};
use claimhook_git::{Git, Id, Repo, parse_id};
use claimhook_sandbox::{
    CommandRun, Limits, Place, Supervisor, Task, lock_own_directory, this_program,
};

use crate::gate::{CLONE_KEY, HOST_URL_KEY};
use crate::verify::sandbox::create_storage;

/// How long all the fetches for one tree may take, and how long one may show no progress.
const FETCH_TIME: Duration = Duration::from_secs(600);
const FETCH_SILENCE: Duration = Duration::from_secs(30);

/// How long a host that timed out is left alone, so that not every run of a push waits for it.
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_secs(120);

/// The largest `.gitmodules` that is read.
const MAX_LISTING_BYTES: u64 = 1 << 20;

/// One submodule of a tree.
pub(super) struct Submodule {
    /// Where it is, from the top of that tree.
    pub path: String,
    /// Where it comes from. A relative URL is resolved, if the tree's own URL is known.
    pub url: String,
    pub commit: Id,
    /// Whether a recursive clone checks it out, which `update = none` prevents.
    pub is_wanted: bool,
}

/// Why a submodule's commit was not fetched.
pub(super) enum FetchFault {
    /// A shared server does not follow such a URL.
    NotFollowed,
    /// The fetch failed, with these words from git.
    Unreachable(String),
    /// The host answered, and does not have the commit.
    NoSuchCommit,
}

/// A repository that has a submodule's commit, or why there is none.
pub(super) type Fetched = std::result::Result<Repo, FetchFault>;

/// Fetches submodules for one gate.
pub(super) struct Submodules {
    storage: PathBuf,
    /// The owner's working tree, which only a local gate has.
    pub clone: Option<PathBuf>,
    /// The project's own URL, from which relative URLs start.
    project_url: Option<String>,
    deadline: Instant,
}

impl Submodules {
    /// For the repository `gate`, with a cache in its storage. It starts the clock for all fetches.
    pub fn new(gate: &Repo) -> Result<Self> {
        let clone = Config::of(gate).get_local(CLONE_KEY)?;
        let host_url = Config::of(gate).get_local(HOST_URL_KEY)?;
        Ok(Self {
            storage: create_storage(gate.git_dir())?,
            project_url: host_url.or(clone.clone()),
            clone: clone.map(PathBuf::from),
            deadline: Instant::now() + FETCH_TIME,
        })
    }

    /// The submodules of the project's own `tree`.
    pub fn in_tree(&self, repo: &Repo, tree: Id) -> Result<Vec<Submodule>> {
        submodules_of(repo, tree, self.project_url.as_deref())
    }

    /// Those of each of the project's `commits`.
    pub fn in_commits(&self, repo: &Repo, commits: &[Id]) -> Result<Vec<Submodule>> {
        let mut all = Vec::new();
        for &commit in commits {
            all.extend(self.in_tree(repo, repo.tree_of(commit)?)?);
        }
        Ok(all)
    }

    /// A repository that has the commit of `submodule`, which is at `path` in the whole project.
    ///
    /// The owner's clone serves if it can, so this does not show that anyone else can fetch it.
    pub fn find(&self, submodule: &Submodule, path: &Path) -> Result<Fetched> {
        let owners = self.clone.as_ref().map(|clone| clone.join(path));
        let owners = owners.filter(|dir| dir.join(".git").exists());
        match owners.and_then(|dir| Repo::discover(&dir).ok()) {
            Some(repo) if repo.has(submodule.commit) => Ok(Ok(repo)),
            _ => self.fetch(submodule),
        }
    }

    /// The cache of the URL of `submodule`, once that URL has supplied its commit.
    pub fn fetch(&self, submodule: &Submodule) -> Result<Fetched> {
        let Submodule { url, commit, .. } = submodule;
        let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
        if self.clone.is_none() && !NETWORK_PROTOCOLS.contains(&scheme) {
            return Ok(Err(FetchFault::NotFollowed));
        }
        let name = format!("submodules/{}-{}", commit.kind(), fingerprint([url]));
        let (cache, _lock) = lock_own_directory(&self.storage, &name)
            .map_err(Error::cannot("make a cache for a submodule"))?;
        init_cache(&cache, *commit)?;
        let open = || Repo::with_pushed_objects(cache.clone(), Vec::new(), *commit);
        let fetched = format!("refs/fetched/{commit}");
        let is_fetched =
            || Result::Ok(open()?.read_ref(&fetched)?.id == *commit && open()?.is_commit(*commit)?);
        if is_fetched()? {
            return Ok(Ok(open()?));
        }

        let timeout_note = cache.join("timed-out");
        let timed_out = fs::metadata(&timeout_note).and_then(|it| it.modified());
        if timed_out.is_ok_and(|time| time.elapsed().is_ok_and(|it| it < PAUSE_AFTER_TIMEOUT)) {
            return Ok(Err(FetchFault::Unreachable("it timed out".to_owned())));
        }
        // The branches come first, to tell a host that is down from one that lacks the commit.
        let branches = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        let mut run = self.run_fetch(&cache, url, &branches)?;
        if run.succeeded() {
            let by_id = self.run_fetch(&cache, url, &[&format!("+{commit}:{fetched}")])?;
            if is_fetched()? {
                return Ok(Ok(open()?));
            }
            // The host may have gone down between the two.
            run = self.run_fetch(&cache, url, &branches)?;
            if run.succeeded() && !by_id.ending.is_timeout() {
                return Ok(Err(FetchFault::NoSuchCommit));
            }
        }
        if run.ending.is_timeout() {
            fs::write(timeout_note, "").map_err(Error::cannot("note a timeout"))?;
        }
        let words = format!("git {}: {}", run.ending, run.last_lines(5, 400));
        Ok(Err(FetchFault::Unreachable(words)))
    }

    /// Fetches `refspecs` from `url` into the repository `cache`, within the limits on time.
    fn run_fetch(&self, cache: &Path, url: &str, refspecs: &[&str]) -> Result<CommandRun> {
        let git = fetch_command(cache, url, refspecs, self.clone.is_none());
        let mut task = Task::new(words_of(git), Place::Checkout(cache));
        task.limits = Limits {
            time: Some(self.deadline.saturating_duration_since(Instant::now())),
            silence: Some(FETCH_SILENCE),
            ..Limits::default()
        };
        let supervisor = Supervisor {
            program: &this_program(),
            tag: &format!("{}-{}", std::process::id(), cache.display()),
            lock: None,
        };
        supervisor.run(task)
    }
}

/// A command line that runs `git` with its variables set and unset.
fn words_of(git: Git) -> Vec<OsString> {
    let command = git.into_command();
    let (mut words, mut settings) = (vec![OsString::from("env")], Vec::new());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => settings.push([name, value].join("=".as_ref())),
            None => words.extend(["-u".into(), name.to_owned()]),
        }
    }
    words.extend(settings);
    words.push(command.get_program().to_owned());
    words.extend(command.get_args().map(OsString::from));
    words
}

/// The submodules of `tree` that have a URL. `own_url` is where `repo` itself comes from.
pub(super) fn submodules_of(
    repo: &Repo,
    tree: Id,
    own_url: Option<&str>,
) -> Result<Vec<Submodule>> {
    let listing = repo.entry(tree, SUBMODULES_FILE.as_bytes())?;
    let Some(listing) = listing.filter(|it| it.is_file() && it.bytes <= MAX_LISTING_BYTES) else {
        return Ok(Vec::new());
    };
    let settings = BTreeMap::from_iter(submodule_settings(repo.blob(&listing)?));
    let mut found = BTreeMap::new();
    for (key, path) in &settings {
        let Some(section) = key.strip_suffix(".path") else {
            continue;
        };
        let setting = |name| settings.get(&format!("{section}.{name}"));
        let path = path.trim_end_matches('/');
        let is_inside = (Path::new(path).components()).all(|it| matches!(it, Component::Normal(_)));
        let entry = repo.entry(tree, path.as_bytes())?;
        let entry = entry.filter(|entry| is_inside && is_submodule(Some(entry)));
        if let (Some(entry), Some(url)) = (entry, setting("url")) {
            let submodule = Submodule {
                path: path.to_owned(),
                url: resolve_url(url, own_url),
                commit: parse_id(&entry.id)?,
                is_wanted: setting("update").is_none_or(|it| it != "none"),
            };
            found.insert(Path::new(path), submodule);
        }
    }
    Ok(found.into_values().collect())
}

/// `url` as git reads it in the `.gitmodules` of a repository that comes from `base`.
fn resolve_url(url: &str, base: Option<&str>) -> String {
    let Some(base) = base.filter(|_| url.starts_with("./") || url.starts_with("../")) else {
        return url.to_owned();
    };
    let (mut resolved, mut rest) = (format!("{}/", base.trim_end_matches('/')), url);
    while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
        if step == ".." {
            resolved.pop();
            let separator = resolved.rfind('/').or_else(|| resolved.rfind(':'));
            resolved.truncate(separator.map_or(0, |index| index + 1));
        }
        rest = after;
    }
    resolved + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_url_starts_from_the_project_s_own() {
        for (url, base, resolved) in [
            ("../lib.git", "https://h/me/app.git", "https://h/me/lib.git"),
            ("../../you/lib", "https://h/me/app/", "https://h/you/lib"),
            ("./lib", "/srv/app", "/srv/app/lib"),
            ("../../you/lib", "git@h:me/app", "git@h:you/lib"),
            ("../lib", "git@h:app", "git@h:lib"),
            ("git://h/lib", "/srv/app", "git://h/lib"),
        ] {
            assert_eq!(resolve_url(url, Some(base)), resolved);
        }
    }
}
