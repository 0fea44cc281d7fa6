//! The clone's record of what it has published: a ref for each time, which is never removed.

use claimhook_core::error::Result;
use claimhook_git::{Id, RefEdit, Repo, parse_id};

/// The prefix of those refs. The host's tip follows, and then that of the published branch.
const PREFIX: &str = "refs/claimhook/published/";

/// The commits that one `publish` made.
#[derive(Clone, Copy)]
pub struct PublishedRange {
    /// The host's tip, on which they stand.
    pub base: Id,
    pub tip: Id,
}

impl PublishedRange {
    /// All that `repo` has published, or was about to.
    pub fn all(repo: &Repo) -> Result<Vec<Self>> {
        let refs = repo.refs(&[PREFIX])?;
        let ranges = refs.iter().filter_map(|found| {
            let (base, _) = found.name.strip_prefix(PREFIX)?.split_once('/')?;
            Some(Self {
                base: parse_id(base).ok()?,
                tip: found.id,
            })
        });
        Ok(ranges.collect())
    }

    /// Stores the commits in `repo`, and records them as its own.
    pub fn record(self, repo: &Repo) -> Result {
        let edit = RefEdit {
            name: format!("{PREFIX}{}/{}", self.base, self.tip),
            old: None,
            new: self.tip,
        };
        Ok(repo.keep(self.tip, &[self.base], || repo.edit_refs(&[edit]))?)
    }
}
