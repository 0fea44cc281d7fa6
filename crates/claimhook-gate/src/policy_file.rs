//! Reading `claimhook.toml` from disk, with the files that it includes.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::includes::PolicySettings;
use claimhook_core::policy::{self, Policy};
use claimhook_git::Repo;

/// The name of the policy, in the bare repository's own directory.
pub(crate) const POLICY_FILE: &str = "claimhook.toml";

/// How many files one policy may read, counting each time that one is included.
const MAX_FILES: usize = 32;

/// Where the policy of `repo` is, if it has one.
pub(crate) fn policy_path(repo: &Repo) -> PathBuf {
    repo.git_dir().join(POLICY_FILE)
}

/// Reads and checks the policy in the file `path`, and in the files that it includes.
pub fn read_policy(path: &Path) -> Result<Policy> {
    let bytes = read_file(path).map_err(|cause| broken(path, cause))?;
    let own = Policy::parse(&bytes).map_err(|cause| broken(path, cause))?;
    if own.include.is_empty() {
        return Ok(own);
    }
    let whole = read_settings(path)?.to_policy().map_err(|cause| {
        broken(
            path,
            format_args!("with the files that it includes: {cause}"),
        )
    })?;
    Ok(Policy {
        include: own.include,
        ..whole
    })
}

/// Reads the keys that the policy at `path` and its included files set.
pub(crate) fn read_settings(path: &Path) -> Result<PolicySettings> {
    let mut reader = IncludeReader::default();
    reader.read(&std::path::absolute(path).map_err(|cause| broken(path, cause))?)?;
    Ok(reader.settings)
}

#[derive(Default)]
struct IncludeReader {
    settings: PolicySettings,
    /// The real paths of the files that are being read. Each includes the next.
    chain: Vec<PathBuf>,
    files_read: usize,
}

impl IncludeReader {
    /// Adds the files that `path` includes, in their order, and then its own keys.
    fn read(&mut self, path: &Path) -> Result {
        let unusable = |cause: &dyn Display| match self.chain.last() {
            Some(parent) => broken(
                parent,
                format_args!("it includes {}: {cause}", path.display()),
            ),
            None => broken(path, cause),
        };
        let real_path = path.canonicalize().map_err(|cause| unusable(&cause))?;
        if self.chain.contains(&real_path) {
            return Err(unusable(&"that makes a circle of includes"));
        }
        if self.files_read == MAX_FILES {
            return Err(unusable(&format_args!(
                "a policy reads at most {MAX_FILES} files"
            )));
        }
        let bytes = read_file(path).map_err(|cause| unusable(&cause))?;
        let includes = PolicySettings::includes_of(&bytes).map_err(|cause| broken(path, cause))?;

        self.files_read += 1;
        self.chain.push(real_path);
        for included in includes {
            self.read(&path.parent().unwrap_or(path).join(included))?;
        }
        self.chain.pop();
        (self.settings.add_file(path, &bytes)).map_err(|cause| broken(path, cause))
    }
}

fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(policy::MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > policy::MAX_BYTES {
        let cause = format!("it is larger than {} bytes", policy::MAX_BYTES);
        return Err(std::io::Error::other(cause));
    }
    Ok(bytes)
}

fn broken(path: &Path, cause: impl Display) -> Error {
    Error::usage(format!("{}: {cause}", path.display()))
        .with_hint("An operator mends the policy; `claimhook doctor` checks it.")
}
