//! Reads the content of a range's files, one at a time, for the rules that need it: which files are
//! generated, how many lines changed, and whether tests, stubs or the harness did.

use std::collections::{HashMap, HashSet};

use bstr::BString;
use claimhook_core::change::{Change, FileTree, Side, TreeEntry};
use claimhook_core::checklist::{Checklist, Item};
use claimhook_core::checks::harness_changed::{self, TreePair};
use claimhook_core::checks::{Evidence, size};
use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_core::work::{
    File, Work, has_generated_name, is_lock_file, max_generated_bytes, reads_like_source,
};
use claimhook_git::{Diff, Id};

use super::checklist::{read_within_limits, versions_in};
use super::context::EvaluationContext;
use super::outcome::ClaimRange;

/// How much is read for a better figure once the lines are over their limit.
const BYTES_READ_PAST_LIMIT: u64 = 1 << 20;

/// The paths among `changes` that are named like generated files and still earn no exemption: lock
/// files that hold source code, and all that is over the total for one claim.
pub(crate) fn find_not_generated(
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
pub(crate) fn check_content(
    context: &EvaluationContext<'_>,
    claim: &ClaimRange,
    work: &Work<'_>,
) -> Result<Vec<Finding>> {
    let limits = &context.policy.limits;
    let read = |file: &File<'_>| context.file_diff(file.change, file.from);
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

/// The most files that are listed to learn which tests a project has.
const MAX_LISTED_FILES: usize = 200_000;

/// Finds `HARNESS_CHANGED` in the net change of `claim`.
pub(crate) fn check_harness(
    context: &EvaluationContext<'_>,
    claim: &ClaimRange,
) -> Result<Vec<Finding>> {
    let tree = context.repo.tree_of(claim.range.end)?;
    let with = |replaced| GitFileTree {
        context,
        tree,
        replaced,
    };
    // Undoing the net change gives the tree before it, with no need to merge several bases again.
    let old_entries = claim.changes.iter().map(|it| (it.name(), it.old.clone()));
    let trees = TreePair {
        before: &with(old_entries.collect()),
        after: &with(HashMap::new()),
    };
    let (policy, changes) = (context.policy, &claim.changes);
    let paths = &policy.paths;
    let mut findings = harness_changed::check(paths, &context.verify_commands(), changes, trees)?;
    // Only a gate that verifies runs the items' checks.
    if policy.verify.command.is_some() && !changes.is_empty() {
        let items = items_with_checks(context, &claim.range.bases)?;
        let mut more = harness_changed::check_item_scripts(paths, &items, changes, trees)?;
        more.retain(|new| findings.iter().all(|old| old.path != new.path));
        findings.extend(more);
    }
    Ok(findings)
}

/// The items that have a check, in the checklists of `bases`.
fn items_with_checks(context: &EvaluationContext<'_>, bases: &[Id]) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for version in versions_in(context, bases)? {
        let text = read_within_limits(context.repo, version.as_ref())?.unwrap_or_default();
        let list = Checklist::parse(&text);
        let with_check = list.items().iter().filter(|item| item.check().is_some());
        items.extend(with_check.cloned());
    }
    Ok(items)
}

/// A tree of the repository, with some of its entries replaced.
struct GitFileTree<'a> {
    context: &'a EvaluationContext<'a>,
    tree: Id,
    /// The entries that stand for those of `tree`. `None` hides a file.
    replaced: HashMap<String, Option<TreeEntry>>,
}

impl FileTree for GitFileTree<'_> {
    fn file(&self, path: &str) -> Result<Option<Side>> {
        let entry = match self.replaced.get(path) {
            Some(entry) => entry.clone(),
            None => self.context.repo.entry(self.tree, path.as_bytes())?,
        };
        if entry.is_none() {
            return Ok(None);
        }
        let addition = Change {
            path: path.into(),
            old: None,
            new: entry,
        };
        Ok(self.context.file_diff(&addition, None)?.after)
    }

    fn paths(&self) -> Result<Option<Vec<String>>> {
        let repo = self.context.repo;
        let Diff::Changes(files) = repo.diff(repo.empty_tree(), self.tree, MAX_LISTED_FILES)?
        else {
            return Ok(None);
        };
        let mut paths: Vec<String> = files.iter().map(Change::name).collect();
        paths.retain(|path| !self.replaced.contains_key(path));
        let restored = self.replaced.iter().filter(|(_, entry)| entry.is_some());
        paths.extend(restored.map(|(path, _)| path.clone()));
        Ok(Some(paths))
    }
}
