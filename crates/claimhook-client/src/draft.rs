//! The `claim` operation: drafts the claim for a clone's unpushed work, committed or not.

use std::path::{Path, PathBuf};

use claimhook_core::claim::{Claim, DIRECTORY, is_claim_path};
use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use claimhook_core::text::counted;
use claimhook_gate::dry_run::DryRun;
use claimhook_gate::{RefUpdate, open_repo};
use serde::Serialize;

use crate::stop_hook::UntrackedFiles;
use crate::upstream::Upstream;

/// A drafted claim, and the file that it belongs in.
#[derive(Debug, Serialize)]
pub struct ClaimDraft {
    /// The claim, with the descriptions that are not written yet left blank.
    pub claim: Claim,
    /// The file's path in the repository.
    pub file: String,
    #[serde(skip)]
    full_path: PathBuf,
}

impl ClaimDraft {
    /// Writes the draft to its file, unless that would lose text which could not be read.
    pub fn save(&self) -> Result {
        let path = &self.full_path;
        let write = || {
            std::fs::create_dir_all(path.with_file_name(""))?;
            if path.is_symlink() {
                std::fs::remove_file(path)?;
            } else if let Some(fault) = std::fs::read(path)
                .ok()
                .and_then(|found| why_not_carried_over(&found))
            {
                let cause =
                    format!("it holds text that cannot be read ({fault}); mend it or delete it");
                return Err(std::io::Error::other(cause));
            }
            std::fs::write(path, self.claim.to_json())
        };
        write().map_err(Error::cannot(format_args!("write {}", path.display())))
    }
}

/// Drafts `.claim/NAME.json` for the clone at `dir`, and writes nothing.
///
/// It keeps what the last unpushed claim says, unless `task` names another task.
pub fn draft_claim(
    dir: &Path,
    name: &str,
    task: Option<&str>,
    reporter: &dyn Reporter,
) -> Result<ClaimDraft> {
    let file = format!("{DIRECTORY}/{name}.json");
    if !is_claim_path(file.as_bytes()) {
        return Err(Error::usage("--name must be a plain name, with no slash"));
    }
    let upstream = Upstream::of(open_repo(dir)?)?;
    let repo = &upstream.repo;
    let work_tree = repo.work_tree().ok_or_else(|| {
        Error::usage("a claim is drafted in a clone, and this has no working tree")
    })?;
    let policy = upstream
        .remembered_policy()
        .unwrap_or_else(|| upstream.policy(reporter));
    let UntrackedFiles {
        claimed,
        owners,
        unknown,
    } = UntrackedFiles::of(repo)?;
    if !owners.is_empty() {
        reporter.warning(&format!(
            "the draft leaves out {} of the clone's owner. Run `git add` on any file that belongs to this work",
            counted(owners.len(), "untracked file")
        ));
    }
    let update = RefUpdate {
        reference: upstream.branch.clone(),
        old: upstream.tip()?,
        new: repo.snapshot(&[claimed, unknown].concat())?,
    };
    let claim = DryRun::new(repo, &policy, &upstream.branch_prefix()).draft_claim(&update, task)?;
    Ok(ClaimDraft {
        claim,
        full_path: work_tree.join(&file),
        file,
    })
}

/// The fault of a claim file of which nothing could be carried into a draft, and that has some text.
///
/// It may hold an agent's only copy of its descriptions.
fn why_not_carried_over(content: &[u8]) -> Option<String> {
    let blank = Claim::default();
    let has_text = content.trim_ascii().len() > blank.to_json().len();
    if !has_text || Claim::salvage(content).0 != blank {
        return None;
    }
    Claim::parse(content).err()?.into_iter().next()
}
