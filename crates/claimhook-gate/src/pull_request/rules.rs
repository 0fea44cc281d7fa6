//! The policy that a pull request is held to, and the files of the project that it is made of.

use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::{AUTO_COMMAND, Policy};
use claimhook_git::{Id, Repo};

use crate::policy_file::{files_of_policy, read_policy};

/// The policy's path in the project.
pub const POLICY_PATH: &str = ".claimhook.toml";

/// The limits for a project with no policy, whose people have chosen none.
const WIDE_LIMITS: &[u8] = b"[limits]\nfiles = 5000\nlines = 500000";

/// A policy, and where it came from.
pub(super) struct Rules {
    pub policy: Policy,
    /// The directory at which its paths start.
    pub dir: PathBuf,
    /// The project's files that it consists of, or that it names as its judge or its examiner.
    pub files: Vec<PathBuf>,
}

impl Rules {
    /// The policy in `file`, which the operator keeps.
    pub fn in_file(file: &Path) -> Result<Self> {
        let file = std::path::absolute(file).map_err(Error::cannot("find the policy"))?;
        let dir = file.parent().unwrap_or(&file);
        Ok(Self::new(read_policy(&file)?, dir))
    }

    /// The policy of `commit`, whose files are written to the new directory `dir`.
    pub fn in_commit(repo: &Repo, commit: Id, dir: &Path) -> Result<Self> {
        let tree = repo.tree_of(commit)?;
        if repo.id_at(tree, POLICY_PATH.as_bytes())?.is_none() {
            return Ok(Self::new(policy_for_none()?, dir));
        }
        let dir = std::fs::create_dir(dir).and_then(|()| dir.canonicalize());
        let dir = dir.map_err(Error::cannot("make a temporary directory"))?;
        repo.export(tree)?.write_all(&dir)?;
        let file = dir.join(POLICY_PATH);
        let policy = read_policy(&file).map_err(|error| {
            let cause = error
                .to_string()
                .replace(&format!("{}/", dir.display()), "");
            Error::usage(cause)
                .with_hint("Mend it on the base branch, or give another with --policy.")
        })?;
        let programs = policy.judge.command.iter().chain(&policy.examiner.command);
        let programs = programs.map(|word| dir.join(word));
        let named = programs
            .filter(|it| it.is_file())
            .chain(files_of_policy(&file)?);
        // A link and the file that it leads to both count.
        let both = named.flat_map(|path| path.canonicalize().into_iter().chain([path]));
        let files = both.filter_map(|path| Some(path.strip_prefix(&dir).ok()?.to_owned()));
        Ok(Self {
            files: files.collect(),
            ..Self::new(policy, &dir)
        })
    }

    fn new(mut policy: Policy, dir: &Path) -> Self {
        // A request may hold a whole night's work.
        policy.limits.ticks = usize::MAX;
        Self {
            policy,
            dir: dir.to_owned(),
            files: vec![POLICY_PATH.into()],
        }
    }
}

fn policy_for_none() -> Result<Policy> {
    let mut policy = Policy::parse(WIDE_LIMITS).map_err(Error::cannot("read the limits"))?;
    policy.verify.command = Some(AUTO_COMMAND.to_owned());
    policy.verify.require_proof = true;
    // Nobody has said that these paths are an operator's alone.
    std::mem::swap(&mut policy.paths.review, &mut policy.paths.protected);
    Ok(policy)
}
