//! Test reports. This file finds the JUnit XML that a run wrote, and the others read and compare it.

pub(crate) mod compare;
mod junit;
pub(crate) mod missing;
pub(crate) mod results;
mod test_name;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::text::decode;
use globset::{GlobBuilder, GlobMatcher};
use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use self::junit::JunitReader;
use self::results::TestReport;
use crate::files::{is_directory_inside, path_inside_tree};

/// The most that all the reports of a run may hold.
const MAX_BYTES: u64 = 64 << 20;

/// Why a run has no test report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportFault {
    /// None was asked for.
    NotRequested,
    /// The command wrote none, or did not run to its end.
    NotWritten,
    /// What it wrote cannot be used, for this reason.
    Unreadable(String),
}

/// Where a command writes its JUnit XML.
#[derive(Debug, Clone)]
pub struct ReportPattern {
    glob: GlobMatcher,
    /// The directories before the first wildcard.
    start: PathBuf,
    /// How far below `start` a match can be.
    depth: usize,
}

impl ReportPattern {
    /// Reads a path or glob that is relative to the tree. `*` stays within a directory, and `**`
    /// does not. Matches are removed before a run, so it must match nothing but reports.
    pub fn new(pattern: &str) -> Result<Self> {
        let path = path_inside_tree("the report", pattern)?;
        let glob = GlobBuilder::new(&path.to_string_lossy())
            .literal_separator(true)
            .build()
            .map_err(Error::usage)?;
        let start: PathBuf = (path.parent().into_iter().flatten())
            .take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{', '\\']))
            .collect();
        let depth = if pattern.contains("**") {
            usize::MAX
        } else {
            path.iter().count() - start.iter().count()
        };
        Ok(Self {
            glob: glob.compile_matcher(),
            start,
            depth,
        })
    }

    pub(crate) fn remove_matches(&self, tree: &Path) -> io::Result<()> {
        (self.matches(tree).iter()).try_for_each(|entry| fs::remove_file(entry.path()))
    }

    pub(crate) fn read(&self, tree: &Path) -> std::result::Result<TestReport, ReportFault> {
        let matches = self.matches(tree);
        if matches.is_empty() {
            return Err(ReportFault::NotWritten);
        }
        let mut reader = JunitReader::default();
        let mut allowance = MAX_BYTES;
        for entry in matches {
            read_file(&entry, &mut allowance)
                .and_then(|bytes| reader.read(&decode(&bytes)))
                .map_err(|error| {
                    let path = entry.path().strip_prefix(tree).unwrap_or(entry.path());
                    ReportFault::Unreadable(format!("{}: {error}", path.display()))
                })?;
        }
        Ok(reader.finish())
    }

    /// The matches that are not directories. No link is followed to find one.
    fn matches(&self, tree: &Path) -> Vec<DirEntry> {
        if !is_directory_inside(tree, &self.start) {
            return Vec::new();
        }
        let is_match = |entry: &DirEntry| {
            let path = entry.path().strip_prefix(tree);
            !entry.file_type().is_dir() && path.is_ok_and(|path| self.glob.is_match(path))
        };
        let walk = WalkDir::new(tree.join(&self.start)).max_depth(self.depth);
        walk.into_iter().flatten().filter(is_match).collect()
    }
}

/// Reads a regular file, and takes its size from `allowance`.
fn read_file(entry: &DirEntry, allowance: &mut u64) -> io::Result<Vec<u8>> {
    if !entry.file_type().is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let file = File::options()
        .read(true)
        .custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits())
        .open(entry.path())?;
    let size = file.metadata()?.len();
    *allowance = allowance.checked_sub(size).ok_or_else(|| {
        io::Error::other(format!("reports are limited to {} MiB", MAX_BYTES >> 20))
    })?;
    let mut bytes = Vec::new();
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}
