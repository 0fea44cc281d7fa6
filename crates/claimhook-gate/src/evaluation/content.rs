//! Reads the content of a range's files: which are generated, how many lines changed, and whether
//! tests were lost or stubs added. It holds one file at a time.

use std::collections::HashSet;

use bstr::BString;
use claimhook_core::change::Change;
use claimhook_core::checks::{Evidence, size};
use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_core::work::{
    File, Work, has_generated_name, is_lock_file, max_generated_bytes, reads_like_source,
};

use super::context::EvaluationContext;
use super::outcome::ClaimRange;

/// How much is read for a better figure once the lines are over their limit.
const BYTES_READ_PAST_LIMIT: u64 = 1 << 20;

/// The paths among `changes` that are named like generated files and still earn no exemption: lock
/// files that hold source code, and all that is over the total for one claim.
pub fn find_not_generated(
    context: &EvaluationContext<'_>,
    changes: &[Change],
) -> Result<HashSet<BString>> {
    let policy = context.policy;
    let mut room = max_generated_bytes(&policy.limits);
    let mut paths = HashSet::new();
    for change in changes {
        let Some(new) = &change.new else { continue };
        // A larger file was only moved, or has its finding.
        if new.bytes > policy.limits.file_bytes
            || !has_generated_name(&policy.paths.generated, change)
        {
            continue;
        }
        let Some(rest) = room.checked_sub(new.bytes) else {
            paths.insert(change.path.clone());
            continue;
        };
        room = rest;
        if is_lock_file(change) && reads_like_source(&context.repo.blob(new)?) {
            paths.insert(change.path.clone());
        }
    }
    Ok(paths)
}

/// Counts the changed lines and, if they are within their limit, looks for lost tests and stubs.
pub fn check_content(
    context: &EvaluationContext<'_>,
    claim: &ClaimRange,
    work: &Work<'_>,
) -> Result<Vec<Finding>> {
    let limits = &context.policy.limits;
    let read = |file: &File<'_>| {
        context
            .repo
            .file_diff(file.change, file.from, limits.file_bytes)
    };
    let files = || work.files.iter().filter(|file| !file.generated);
    // Small files first, so that large ones are not read for a range that is over the limit anyway.
    let mut by_size: Vec<&File<'_>> = files().collect();
    by_size.sort_by_key(|file| bytes_of(file));
    let (mut lines, mut bytes_past_limit) = (0, 0);
    for file in by_size {
        if lines > limits.lines {
            bytes_past_limit += bytes_of(file);
            if bytes_past_limit > BYTES_READ_PAST_LIMIT {
                break;
            }
        }
        lines += read(file)?.changed_lines(limits.lines.saturating_sub(lines));
    }
    if let Some(too_many) = size::lines(limits, lines) {
        return Ok(vec![too_many]);
    }
    let mut evidence = Evidence::new(&context.policy.paths);
    for file in files() {
        evidence.read(&read(file)?);
    }
    Ok(evidence.findings(&context.policy.checks, !claim.ticked.is_empty()))
}

/// The size of both versions of `file`.
fn bytes_of(file: &File<'_>) -> u64 {
    let old = &file.from.unwrap_or(file.change).old;
    old.iter()
        .chain(&file.change.new)
        .map(|entry| entry.bytes)
        .sum()
}
