//! Gives the harness rule the files before and after a claim's range.

use std::collections::HashMap;

use claimhook_core::change::{Change, FileTree, Side, TreeEntry};
use claimhook_core::checklist::{Checklist, Item};
use claimhook_core::checks::harness_changed::{self, TreePair};
use claimhook_core::error::Result;
use claimhook_core::finding::Finding;
use claimhook_git::{Diff, Id};

use super::checklist_budget::{checklist_entry, read_within_limits};
use super::context::EvaluationContext;
use super::outcome::ClaimRange;

/// The most files that are listed to learn which tests a project has.
const MAX_LISTED_FILES: usize = 200_000;

/// Finds `HARNESS_CHANGED` in the net change of `claim`.
pub fn check_harness(context: &EvaluationContext<'_>, claim: &ClaimRange) -> Result<Vec<Finding>> {
    let tree = context.repo.commit(claim.range.end)?.tree;
    let after = GitFileTree {
        context,
        tree,
        replaced: HashMap::new(),
    };
    // Undoing the net change gives the tree before it, with no need to merge several bases again.
    let old_entries = claim.changes.iter().map(|it| (it.name(), it.old.clone()));
    let before = GitFileTree {
        context,
        tree,
        replaced: old_entries.collect(),
    };
    let trees = TreePair {
        before: &before,
        after: &after,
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
    let mut versions = Vec::new();
    for &base in bases {
        versions.push(checklist_entry(context, base)?);
    }
    versions.dedup();
    let mut items = Vec::new();
    for version in versions {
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
        let repo = self.context.repo;
        let entry = match self.replaced.get(path) {
            Some(entry) => entry.clone(),
            None => repo.entry(self.tree, path.as_bytes())?,
        };
        if entry.is_none() {
            return Ok(None);
        }
        let addition = Change {
            path: path.into(),
            old: None,
            new: entry,
        };
        let max_bytes = self.context.policy.limits.file_bytes;
        Ok(repo.file_diff(&addition, None, max_bytes)?.after)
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
