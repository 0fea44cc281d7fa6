//! Makes the checkout, or opens the one of an earlier run, and brings its settings up to date.
//!
//! The repository is inside the clone's `.git`, so that `includeIf "gitdir:..."` holds for it and
//! it is deleted with the clone. The working tree is elsewhere, since build tools search parent
//! directories and skip paths below `.git`.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claimhook_client::Upstream;
use claimhook_client::merging::set_up_merging;
use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::text::fingerprint;
use claimhook_git::Repo;
use claimhook_git::checkout::{
    CheckoutLayout, FreshClone, PushGuard, Signing, has_identity, inherit_settings, write_excludes,
};
use claimhook_git::config::Config;
use nix::unistd::{Uid, User};

use super::working_copy::{Checkout, REPOSITORY_NAME};
use crate::context::RunContext;
use crate::installed_packages::InstalledPackages;
use crate::tracker::ItemTracker;

/// The notes and caches that aider writes into the working tree, which are not work.
const AGENT_LITTER: &str = "/.aider*";

/// Opens the job's checkout for the user's `clone`, and has `tracker` record where it is.
pub(crate) fn open_checkout<'a>(
    context: RunContext<'a>,
    clone: Upstream,
    tracker: &ItemTracker,
    checklist: &str,
) -> Result<Checkout<'a>> {
    let Upstream {
        repo: users_clone,
        remote,
        branch,
    } = clone;
    let launcher = context.run_dir.git_launcher();
    let layout = locate(context, &users_clone, tracker)?;
    layout.init(launcher, &users_clone)?;
    inherit_settings(launcher, &users_clone, layout.git_dir(), &remote, &branch)?;
    layout.link()?;

    let repo = Repo::discover(layout.work_dir())?;
    set_up_merging(&repo, checklist, &context.process.binary)?;
    let signing = if Config::of(&repo).is_true("commit.gpgSign")? {
        Signing::Signed
    } else {
        Signing::Unsigned
    };
    let fresh_clone = FreshClone::beside(&repo, layout.work_dir(), &remote, &branch)?;
    let push_guard = PushGuard::new(
        &users_clone,
        &fresh_clone.git_dir(),
        context.run_dir.path("push-guard"),
        &context.process.environment,
    )?;
    let installed_packages = InstalledPackages::find(&users_clone, launcher)?;
    let checkout = Checkout {
        upstream: Upstream {
            repo,
            remote,
            branch,
        },
        users_clone,
        fresh_clone,
        installed_packages,
        push_guard,
        layout,
        signing,
        run_dir: context.run_dir,
        reporter: context.observer,
    };
    if !has_identity(checkout.repo()) {
        checkout
            .work_tree()
            .set_identity("claimhook", "claimhook@localhost")?;
    }
    let excludes = format!(
        "{AGENT_LITTER}\n{}",
        checkout.installed_packages.ignore_patterns()
    );
    write_excludes(checkout.repo(), &checkout.users_clone, &excludes)?;
    checkout.layout.save_config()?;
    checkout.repair()?;
    checkout.work_tree().collect_garbage()?;
    Ok(checkout)
}

/// The checkout that the saved state names if it still exists, or else the place for a new one.
fn locate(context: RunContext, clone: &Repo, tracker: &ItemTracker) -> Result<CheckoutLayout> {
    let at = |work_dir| CheckoutLayout::new(work_dir, context.run_dir.path(REPOSITORY_NAME));
    let known = tracker.state().job(context.job()).checkout.clone();
    if let Some(known) = known.map(at).filter(CheckoutLayout::exists) {
        return Ok(known);
    }
    let work_dir = make_work_dir(clone, context.job(), &context.process.environment)?;
    tracker.update(|state| {
        let job = state.job(context.job());
        // Whatever is in that directory, it is not the attempt that the state knows of.
        job.running = None;
        job.checkout = Some(work_dir.clone());
    })?;
    Ok(at(work_dir))
}

/// Makes the directory of the working tree for the `job` of `clone`, and returns its canonical path.
fn make_work_dir(clone: &Repo, job: usize, environment: &Environment) -> Result<PathBuf> {
    let hint = "Set XDG_STATE_HOME to a directory that you can write to.";
    let state_home = state_home(environment).ok_or_else(|| {
        Error::usage("there is no home directory for the runner's checkout").with_hint(hint)
    })?;
    let clone_id = fingerprint([clone.git_dir().as_os_str().as_bytes()]);
    let parent = match job {
        0 => clone_id[..12].to_owned(),
        index => format!("{}-{}", &clone_id[..12], index + 1),
    };
    // It has the clone's name, since some build tools name a project after its directory.
    let name = clone.work_tree().and_then(Path::file_name);
    let dir = state_home
        .join("claimhook")
        .join(parent)
        .join(name.unwrap_or("checkout".as_ref()));
    fs::create_dir_all(&dir)
        .and_then(|()| dir.canonicalize())
        .map_err(Error::cannot(format!("make {}", dir.display())))
        .map_err(|error| error.with_hint(hint))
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
