//! The operation `stop`: asks the night in a clone to end once its attempts under way are over.

use std::fs;
use std::path::PathBuf;

use claimhook_core::error::Result;
use claimhook_git::Repo;
use claimhook_report::night::{NightFiles, NightState, NightSummary};

use crate::run_dir::write_file;

/// Asks the night that runs in `clone` to start no more attempts. It does not wait.
///
/// Returns that night, or `None` if none is running.
pub fn stop(clone: &Repo) -> Result<Option<NightSummary>> {
    let files = NightFiles::of(clone);
    let night = NightSummary::read(&files).filter(|night| night.state == NightState::Running);
    if let Some(night) = &night {
        // It names the night, so that it can never stop a later one.
        write_file(&request_file(&files), &night.id)?;
    }
    Ok(night)
}

/// Whether the night `id` has been asked to stop.
pub(crate) fn is_requested(files: &NightFiles, id: &str) -> bool {
    fs::read(request_file(files)).is_ok_and(|named| named == id.as_bytes())
}

fn request_file(files: &NightFiles) -> PathBuf {
    files.dir().join("stop")
}
