//! One job's own repository and working tree, in which its agent works.
//!
//! The repository is inside the clone's `.git`, so that `includeIf "gitdir:..."` holds for it and
//! it is deleted with the clone. The working tree is elsewhere, since build tools search parent
//! directories and skip paths below `.git`.

mod clean_copy;
pub mod commits;
mod layout;
mod push_guard;
mod settings;
mod untrusted;
pub(crate) mod working_tree;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claimhook_client::merging::set_up_merging;
use claimhook_client::{AGENT_AT_WORK_FILE, Upstream};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::paths::is_manifest;
use claimhook_core::recipes::OWN_FILES;
use claimhook_core::text::fingerprint;
use claimhook_git::Repo;
use claimhook_git::config::Config;
use claimhook_sandbox::interrupt;
use nix::unistd::{Uid, User};

use self::layout::{Layout, is_linked};
use self::push_guard::{PushGuard, local_repositories};
use self::settings::{
    ConfigEntry, INHERITED_FILE, checkout_settings, escape_wildcards, ignore_files,
    inherit_settings, is_layout_key, list_settings, sandbox_settings, write_privately,
};
use crate::night::Night;
use crate::night::log::EventLog;
use crate::night::run_dir::{RunDir, write_file};

/// Where the refs go that an agent made, since they may hold work.
const LEFTOVER_REFS: &str = "refs/claimhook/leftovers/";

/// The name of a job's repository, in its directory.
const REPOSITORY_NAME: &str = "git";

/// The notes and caches that aider writes into the working tree, which are not work.
const AGENT_LITTER: &str = "/.aider*";

/// The file in a job's directory with a pattern for each path that the install step made.
const INSTALLED_PATHS_FILE: &str = "installed-paths";

/// With more files of the install step's than this, a directory is ignored as a whole.
const MAX_SINGLY_IGNORED: usize = 100;

/// One job's repository and working tree.
pub(crate) struct Checkout<'n> {
    /// The checkout's repository, with the remote and the branch that it works on.
    pub upstream: Upstream,
    /// The user's clone. The runner writes nothing there but the attempts' refs.
    pub users_clone: Repo,
    /// Stops the pushes of an agent that has no sandbox, and of the code that it wrote.
    pub push_guard: PushGuard,
    /// The git settings that a command in the sandbox gets in place of the user's.
    pub sandbox_settings: String,
    /// The user's own lists of files that git ignores everywhere.
    pub users_ignore_files: Vec<PathBuf>,
    /// The git directories of the user's clone, and of its gate and other remotes on this machine.
    pub closed_repositories: Vec<PathBuf>,
    /// All that no sandbox shows: those, the clone's files, and the checkouts of all jobs.
    pub closed_paths: Vec<PathBuf>,
    pub layout: Layout,
    /// The path of the checklist.
    checklist: String,
    signs_commits: bool,
    /// The git settings of each clean copy, as they held before any agent ran.
    clean_copy_settings: Vec<ConfigEntry>,
    run_dir: RunDir,
    log: EventLog<'n>,
}

impl<'n> Checkout<'n> {
    /// Makes the checkout of the job at index `job`, or opens the one of an earlier run and brings
    /// its settings up to date. A repository that is broken is replaced by an empty one.
    pub fn open(night: &Night<'n>, job: usize, checklist: &str) -> Result<Self> {
        let git_dir = night.dir.for_job(job)?.path(REPOSITORY_NAME);
        let is_old = git_dir.symlink_metadata().is_ok();
        let work_dir = locate_work_dir(night, job, &git_dir)?;
        let layout = Layout { work_dir, git_dir };
        let set_up = || Self::set_up(night, job, checklist, layout.clone());
        match set_up() {
            Err(fault) if is_old && interrupt::caught_signal().is_none() => {
                layout.discard_repository(&fault, &night.log.for_job(job))?;
                set_up()
            }
            result => result,
        }
    }

    fn set_up(night: &Night<'n>, job: usize, checklist: &str, layout: Layout) -> Result<Self> {
        let (run_dir, clone) = (&night.dir.for_job(job)?, night.open_clone()?);
        layout.init(run_dir, &clone.repo)?;
        inherit_settings(run_dir, &clone, &layout.git_dir)?;
        let upstream = Upstream {
            repo: Repo::discover(&layout.work_dir)?,
            ..clone
        };
        let (repo, users_clone) = (&upstream.repo, clone.repo);
        set_up_merging(repo, checklist, &night.process.binary)?;
        let mut clean_copy_settings = list_settings(repo)?;
        clean_copy_settings.retain(|entry| !is_layout_key(&entry.key));
        let roles = ["GIT_COMMITTER_IDENT", "GIT_AUTHOR_IDENT"];
        if (roles.iter()).any(|role| repo.git(["var", role]).run().is_err()) {
            run_dir.run_git(repo.git(["config", "user.name", "claimhook"]))?;
            run_dir.run_git(repo.git(["config", "user.email", "claimhook@localhost"]))?;
        }
        layout.save_settings(&users_clone, &excludes(run_dir))?;

        let push_guard = PushGuard::new(
            &users_clone,
            &layout.clean_copy_dir().join(".git"),
            run_dir.path("push-guard"),
            &night.process.environment,
        )?;
        let closed_repositories = local_repositories(&users_clone)?;
        let others = [users_clone.work_tree(), layout.work_dir.ancestors().nth(2)];
        let others = others.into_iter().flatten().flat_map(Path::canonicalize);
        let checkout = Self {
            sandbox_settings: sandbox_settings(repo)?,
            users_ignore_files: ignore_files(&users_clone, &night.process.environment)?,
            closed_paths: others.chain(closed_repositories.iter().cloned()).collect(),
            closed_repositories,
            signs_commits: Config::of(repo).is_true("commit.gpgSign")?,
            checklist: checklist.to_owned(),
            run_dir: run_dir.clone(),
            log: night.log.for_job(job),
            upstream,
            users_clone,
            push_guard,
            layout,
            clean_copy_settings,
        };
        checkout.layout.repair()?;
        checkout.check_objects()?;
        checkout.deepen();
        checkout.git(&["gc", "--auto", "--quiet"])?;
        Ok(checkout)
    }

    /// The top of the working tree.
    pub fn dir(&self) -> &Path {
        &self.layout.work_dir
    }

    pub fn repo(&self) -> &Repo {
        &self.upstream.repo
    }

    /// Opens the repository afresh. An open one has room for only so many new packs, and a long
    /// run brings hundreds.
    pub(crate) fn reopen(&mut self) -> Result {
        self.upstream.repo = Repo::discover(self.dir())?;
        Ok(())
    }

    /// Marks that an agent is at work until the layout is repaired, and returns variables for that agent.
    pub(crate) fn prepare_for_agent(&self, is_sandboxed: bool) -> Result<Vec<(String, OsString)>> {
        if !is_sandboxed {
            return self.push_guard.activate_for_agent(self.repo());
        }
        self.withhold_settings()?;
        write_privately(&self.layout.git_dir.join(AGENT_AT_WORK_FILE), "")?;
        Ok(Vec::new())
    }

    /// Takes the user's remotes and credentials out of the settings of the checkout, until its layout
    /// is repaired.
    pub(crate) fn withhold_settings(&self) -> Result {
        let git_dir = &self.layout.git_dir;
        let settings = checkout_settings(git_dir, &self.upstream);
        write_privately(&git_dir.join(INHERITED_FILE), settings)
    }

    /// Gives a shallow checkout the older history that the user's clone has fetched since.
    fn deepen(&self) {
        if self.repo().is_shallow() && !self.users_clone.is_shallow() {
            let fetch = (self.repo()).git(["fetch", "--quiet", "--no-tags", "--unshallow"]);
            // If this fails the checkout stays shallow, which is enough for all but `git describe`.
            let _ = (self.run_dir).run_git(fetch.args([self.users_clone.git_dir()]));
        }
    }

    /// The paths that git neither tracks nor ignores, or with `--ignored` among these `options` of
    /// `git ls-files`, those that it ignores. A whole directory ends with a slash.
    pub(crate) fn other_paths(&self, options: &[&str]) -> Result<Vec<String>> {
        let list = ["ls-files", "--others", "--exclude-standard", "-z"];
        let paths = self.git(&[&list, options].concat())?;
        Ok(paths.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Has git ignore what an install step added to the files that were `untracked`, so that it never
    /// passes for an agent's work. A new lock file is left to be cleaned away, since an agent may commit one.
    pub(crate) fn ignore_new_paths(&self, untracked: &[String]) -> Result {
        self.layout.regain_access();
        self.layout.repair()?;
        self.drop_forged_index()?;
        let mut added = BTreeSet::from_iter(self.other_paths(&[])?);
        for path in untracked {
            added.remove(path);
        }
        let tops = self.other_paths(&["--directory"])?;
        let file = self.run_dir.path(INSTALLED_PATHS_FILE);
        let mut patterns = fs::read_to_string(&file).unwrap_or_default();
        for top in tops.iter().filter(|it| !is_manifest(it)) {
            let is_inside = |it: &&String| *it == top || top.ends_with('/') && it.starts_with(top);
            let mut paths = Vec::from_iter(added.iter().filter(is_inside));
            // An agent may add files of its own to a small directory.
            if paths.len() > MAX_SINGLY_IGNORED || top.ends_with("node_modules/") {
                paths = vec![top];
            }
            for path in paths {
                patterns += &format!("/{}\n", escape_wildcards(path).replace('\n', "?"));
            }
        }
        write_file(&file, patterns)?;
        self.layout
            .save_settings(&self.users_clone, &excludes(&self.run_dir))
    }

    /// Fails if a ref is broken, or if an object of the newest commits cannot be read.
    fn check_objects(&self) -> Result {
        let walk = self.repo().git(["rev-list", "--quiet", "--objects"]);
        let newest = walk.args(["--max-count=200", "--all"]);
        self.run_dir.run_git(newest).map(drop)
    }

    /// Runs git in the checkout, and returns its output.
    fn git(&self, arguments: &[&str]) -> Result<String> {
        self.run_dir.run_git(self.repo().git(arguments))
    }
}

/// The patterns for all in a checkout that is not work, though the project may not ignore it.
fn excludes(run_dir: &RunDir) -> String {
    let installed = fs::read_to_string(run_dir.path(INSTALLED_PATHS_FILE)).unwrap_or_default();
    format!("{AGENT_LITTER}\n{OWN_FILES}\n{installed}")
}

/// The working tree that the saved state names for `job` if it is still there, or else a new place.
fn locate_work_dir(night: &Night, job: usize, git_dir: &Path) -> Result<PathBuf> {
    let known = night.shared().state.job(job).checkout.clone();
    // A copy of the clone has the original's state, and must not take over its working tree.
    let dir = make_work_dir(&night.open_clone()?.repo, job, &night.process.environment);
    if let Some(work_dir) = known
        && (is_linked(&work_dir, git_dir) || dir.as_ref().ok() == Some(&work_dir))
    {
        return Ok(work_dir);
    }
    let dir = dir?;
    night.update_state(|state| {
        let job = state.job(job);
        // Whatever is in that directory, it is not the attempt that the state knows of.
        job.running = None;
        job.checkout = Some(dir.clone());
    })?;
    Ok(dir)
}

/// The directory for the working tree of the `job` of `clone`. It makes the one above that.
fn make_work_dir(clone: &Repo, job: usize, environment: &Environment) -> Result<PathBuf> {
    let hint = "Set XDG_STATE_HOME to a directory that you can write to.";
    let state_home = state_home(environment).ok_or_else(|| {
        Error::usage("there is no home directory for the runner's checkout").with_hint(hint)
    })?;
    let clone_id = fingerprint([clone.git_dir().as_os_str().as_bytes()]);
    let parent = state_home.join("claimhook").join(match job {
        0 => clone_id[..12].to_owned(),
        index => format!("{}-{}", &clone_id[..12], index + 1),
    });
    let parent = fs::create_dir_all(&parent)
        .and_then(|()| parent.canonicalize())
        .map_err(Error::cannot(format!("make {}", parent.display())))
        .map_err(|error| error.with_hint(hint))?;
    // It has the clone's name, since some build tools name a project after its directory.
    let name = clone.work_tree().and_then(Path::file_name);
    Ok(parent.join(name.unwrap_or("checkout".as_ref())))
}

/// `$XDG_STATE_HOME`, or else `.local/state` in the user's home directory.
fn state_home(environment: &Environment) -> Option<PathBuf> {
    let given = environment.get_os("XDG_STATE_HOME").map(PathBuf::from);
    given.filter(|dir| dir.is_absolute()).or_else(|| {
        let home = match environment.get_os("HOME") {
            Some(home) if !home.is_empty() => PathBuf::from(home),
            _ => User::from_uid(Uid::current()).ok()??.dir,
        };
        Some(home.join(".local/state"))
    })
}
