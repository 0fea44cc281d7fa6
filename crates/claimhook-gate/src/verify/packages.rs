//! Picks the kept result of the install step that a run gets.
//!
//! An install runs pushed code. So what it left for an accepted commit serves every tree with the
//! same manifests, and what it left for any other commit serves that commit's own runs alone.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use claimhook_core::error::Result;
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::text::fingerprint;
use claimhook_git::{Id, Repo};
use claimhook_sandbox::{CommandRun, Install, Installs};

use super::project::setup_digest;

/// Words with which package managers say that they could not reach a registry, in lower case. They
/// can only spare a strike.
const OUTAGE_SIGNS: &[&str] = &[
    "bad gateway",
    "connection refused",
    "connection reset",
    "could not connect",
    "could not resolve host",
    "couldn't connect",
    "couldn't resolve host",
    "dns error",
    "eai_again",
    "econnrefused",
    "econnreset",
    "enetunreach",
    " enotfound",
    "etimedout",
    "gateway time",
    "internal server error",
    "max retries exceeded",
    "name or service not known",
    "network is unreachable",
    "no such host",
    "retrying (retry(",
    "service unavailable",
    "spurious network error",
    "temporary failure in name resolution",
    "too many requests",
    "trouble with your network",
    "unknownhostexception",
];

/// Whether the output of a failed install step says that a registry is out of reach.
pub fn tells_of_outage(run: &CommandRun) -> bool {
    let output = run.output.to_lowercase();
    OUTAGE_SIGNS.iter().any(|sign| output.contains(sign))
}

/// A tree, with the commit that has it or from which it was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Version {
    pub tree: Id,
    /// The commit, which is null if there is none.
    pub commit: Id,
    /// Whether the tree is that of an accepted commit, so that what it installs and builds may be kept.
    pub is_accepted: bool,
}

impl Version {
    /// The version that `commit` has.
    pub fn of(repo: &Repo, commit: Id, is_accepted: bool) -> Result<Self> {
        Ok(Self {
            tree: repo.tree_of(commit)?,
            commit,
            is_accepted,
        })
    }
}

/// A kept result, or the run of the install step that failed to make one.
pub(super) type Installed = std::result::Result<Install, CommandRun>;

/// The kept results of one gate's install step.
pub(super) struct Packages<'a> {
    repo: &'a Repo,
    verify: &'a VerifyPolicy,
    pub installs: Installs,
    /// A digest of all but the tree that decides what the step installs.
    settings: String,
    keys: RefCell<HashMap<Id, String>>,
}

impl<'a> Packages<'a> {
    pub fn new(repo: &'a Repo, verify: &'a VerifyPolicy, storage: &Path, settings: String) -> Self {
        Self {
            installs: Installs::new(storage),
            keys: RefCell::default(),
            repo,
            verify,
            settings,
        }
    }

    /// The packages for `own`: those of the first of its `relatives` that has the same manifests, or
    /// else its own. `install` runs the step on a version, and keeps the result under a name.
    pub fn obtain(
        &self,
        own: Version,
        relatives: &[Version],
        mut install: impl FnMut(Version, &str) -> Result<Installed>,
    ) -> Result<Installed> {
        let key = self.key(own.tree)?;
        for &relative in relatives.iter().filter(|it| it.tree != own.tree) {
            if self.key(relative.tree)? != key {
                continue;
            }
            match self.find_or_install(relative, &key, &mut install)? {
                Ok(found) if self.has_room(own.tree, &found)? => return Ok(Ok(found)),
                Err(failure) if tells_of_outage(&failure) => return Ok(Err(failure)),
                // The change may be what mends the step.
                _ => {}
            }
        }
        self.find_or_install(own, &key, &mut install)
    }

    fn find_or_install(
        &self,
        version: Version,
        key: &str,
        install: &mut impl FnMut(Version, &str) -> Result<Installed>,
    ) -> Result<Installed> {
        if let Some(shared) = self.installs.find(key).filter(|_| version.is_accepted)
            && self.has_room(version.tree, &shared)?
        {
            return Ok(Ok(shared));
        }
        let name = format!("{key}-{}", version.tree);
        let found = match self.installs.find(&name) {
            Some(found) => Ok(found),
            None => install(version, &name)?,
        };
        if let Some(found) = found.as_ref().ok().filter(|_| version.is_accepted) {
            self.installs.add_name(found, key);
        }
        Ok(found)
    }

    /// Whether `tree` has no file of its own where `install` has one.
    fn has_room(&self, tree: Id, install: &Install) -> Result<bool> {
        for path in install.paths_in_tree() {
            let path = path.as_os_str().as_encoded_bytes();
            if self.repo.id_at(tree, path)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn key(&self, tree: Id) -> Result<String> {
        if let Some(key) = self.keys.borrow().get(&tree) {
            return Ok(key.clone());
        }
        let files = setup_digest(self.repo, tree, self.verify)?.unwrap_or_default();
        let key = fingerprint([&files, &self.settings]);
        self.keys.borrow_mut().insert(tree, key.clone());
        Ok(key)
    }
}
