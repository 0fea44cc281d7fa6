//! Git's automatic merge, changed so that claim files never conflict and the checklist merges item
//! by item.

use std::ffi::OsString;

use bstr::{BString, ByteSlice};
use claimhook_core::checklist;
use claimhook_core::claim::is_claim_path;

use crate::command::failure;
use crate::error::Result;
use crate::id::{Id, parse_id};
use crate::last_merge::Merge;
use crate::new_objects::{self, DEFAULT_AUTHOR};
use crate::objects::{ObjectStore, temporary_dir};
use crate::{commits, history, trees, union_merge};

/// The files that do not merge as plain text, besides the claims.
#[derive(Debug, Clone)]
pub struct MergeRules<'a> {
    /// The path of the file that merges item by item.
    pub checklist: &'a str,
    /// The accepted commits whose `.gitattributes` may mark a file as `merge=union`.
    pub attribute_sources: Vec<Id>,
}

impl<'a> MergeRules<'a> {
    /// Rules with these two parts.
    pub fn new(checklist: &'a str, attribute_sources: Vec<Id>) -> Self {
        Self {
            checklist,
            attribute_sources,
        }
    }
}

/// The automatic merge of any number of commits, with the conflicts of all its steps.
pub(crate) fn merge_many(
    store: &ObjectStore,
    tips: &[Id],
    rules: &MergeRules<'_>,
) -> Result<Merge> {
    let tips = history::independent(store, tips)?;
    let mut all = Merge {
        tree: store.empty_tree(),
        conflicts: Vec::new(),
    };
    let Some((&first, rest)) = tips.split_first() else {
        return Ok(all);
    };
    let mut merged = first;
    all.tree = commits::read(store, first)?.tree;
    for (index, &next) in rest.iter().enumerate() {
        let step = merge_two(store, merged, next, rules)?;
        all.tree = step.tree;
        all.conflicts.extend(step.conflicts);
        if index + 1 < rest.len() {
            let message = "One step of an octopus merge";
            merged =
                new_objects::commit(store, all.tree, &[merged, next], DEFAULT_AUTHOR, message)?;
        }
    }
    Ok(all)
}

/// Merges two commits. Where claim files conflict, `theirs` wins.
pub(crate) fn merge_two(
    store: &ObjectStore,
    ours: Id,
    theirs: Id,
    rules: &MergeRules<'_>,
) -> Result<Merge> {
    let checklist_path = rules.checklist;
    let Merge {
        mut tree,
        conflicts,
    } = merge_with_unions(store, ours, theirs, rules)?;
    let (claim_paths, mut conflicts): (Vec<BString>, Vec<BString>) =
        conflicts.into_iter().partition(|path| is_claim_path(path));
    for path in claim_paths {
        let their_claim = trees::entry(store, commits::read(store, theirs)?.tree, &path)?;
        tree = new_objects::tree_with_entry(store, tree, &path, their_claim.as_ref())?;
    }
    if let Some(merged) = merge_checklist(store, ours, theirs, checklist_path)? {
        tree = new_objects::tree_with_file(store, tree, checklist_path, &merged.bytes)?;
        conflicts.retain(|path| path != checklist_path);
        if !merged.clean {
            conflicts.push(checklist_path.into());
        }
    }
    Ok(Merge { tree, conflicts })
}

/// Git's own merge, made again if a file that conflicts is one to merge by union.
fn merge_with_unions(
    store: &ObjectStore,
    ours: Id,
    theirs: Id,
    rules: &MergeRules<'_>,
) -> Result<Merge> {
    let merge = || merge_with_git(store, ours, theirs, &[]);
    let plain = store.last_merge().get_or_make([ours, theirs], merge)?;
    let mut conflicts = plain.conflicts.clone();
    conflicts.retain(|path| !is_claim_path(path) && path != rules.checklist);
    let mut unions = Vec::new();
    if !conflicts.is_empty() {
        for &source in &rules.attribute_sources {
            unions.extend(union_merge::union_paths(store, source, &conflicts)?);
        }
    }
    if unions.is_empty() {
        return Ok(plain);
    }
    merge_with_git(store, ours, theirs, &unions)
}

/// Git's own merge, which treats every file alike but those at the paths `unions`.
fn merge_with_git(store: &ObjectStore, ours: Id, theirs: Id, unions: &[BString]) -> Result<Merge> {
    let work_tree = temporary_dir()?;
    let attributes = work_tree.path().join("attributes");
    union_merge::write_attributes(&attributes, unions)?;
    let mut setting = OsString::from("core.attributesFile=");
    setting.push(&attributes);
    let output = store
        .git_in(work_tree.path(), [OsString::from("-c"), setting])?
        .args(["merge-tree", "--write-tree", "--allow-unrelated-histories"])
        .args(["--name-only", "--no-messages", "-z"])
        .args([ours.to_string(), theirs.to_string()])
        // Attributes in a pushed tree must not choose how it is merged.
        .env("GIT_ATTR_SOURCE", store.empty_tree().to_string())
        .attempt()?;
    let mut fields = output
        .stdout
        .split_str("\0")
        .filter(|field| !field.is_empty());
    // Exit status 1 means a merge with conflicts.
    let (Some(0 | 1), Some(tree)) = (output.status.code(), fields.next()) else {
        return Err(failure("merge-tree".to_owned(), &output));
    };
    Ok(Merge {
        tree: parse_id(&tree.to_str_lossy())?,
        conflicts: fields.map(BString::from).collect(),
    })
}

/// Merges the checklist item by item. `None` unless both sides changed it, in different ways.
fn merge_checklist(
    store: &ObjectStore,
    ours: Id,
    theirs: Id,
    path: &str,
) -> Result<Option<checklist::Merged>> {
    let file_in = |commit: Id| trees::file_entry(store, commit, path);
    let (Some(our_file), Some(their_file)) = (file_in(ours)?, file_in(theirs)?) else {
        return Ok(None);
    };
    if our_file == their_file {
        return Ok(None);
    }
    let base_file = history::merge_base(store, ours, theirs)?.map_or(Ok(None), file_in)?;
    let base = match base_file {
        Some(file) if file == our_file || file == their_file => return Ok(None),
        Some(file) => trees::blob(store, &file)?,
        None => Vec::new(),
    };
    Ok(Some(checklist::merge(
        &base,
        &trees::blob(store, &our_file)?,
        &trees::blob(store, &their_file)?,
    )))
}
