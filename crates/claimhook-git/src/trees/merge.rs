//! The one merge: git's own, changed so that claim files never conflict, the checklist merges item by
//! item, and an accepted `.gitattributes` may mark a file as `merge=union`.
//!
//! No other attribute counts: `-merge`, for one, would drop a side without a conflict marker. Git reads
//! attributes from a commit only since 2.40, so they are written to a directory.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use claimhook_core::checklist;
use claimhook_core::claim::is_claim_path;

use crate::command::failure;
use crate::error::{Error, Result};
use crate::id::{Id, parse_id};
use crate::new_objects::DEFAULT_AUTHOR;
use crate::objects::temporary_dir;
use crate::repo::{Merge, Repo};

const ATTRIBUTES_FILE: &[u8] = b".gitattributes";

/// The most bytes of attribute files that are read for one merge.
const MAX_BYTES: u64 = 8 << 20;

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

impl Repo {
    /// Merges any number of commits by `rules`. Where claim files conflict, the later commit wins.
    pub fn merge_all(&self, tips: &[Id], rules: &MergeRules<'_>) -> Result<Merge> {
        let tips = self.independent(tips)?;
        let mut all = Merge {
            tree: self.empty_tree(),
            conflicts: Vec::new(),
        };
        let Some((&first, rest)) = tips.split_first() else {
            return Ok(all);
        };
        let mut merged = first;
        all.tree = self.tree_of(first)?;
        for (index, &next) in rest.iter().enumerate() {
            let step = self.merge_two(merged, next, rules)?;
            all.tree = step.tree;
            all.conflicts.extend(step.conflicts);
            if index + 1 < rest.len() {
                let message = "One step of an octopus merge";
                merged = self.make_commit(all.tree, &[merged, next], DEFAULT_AUTHOR, message)?;
            }
        }
        Ok(all)
    }

    /// Merges two commits. Where claim files conflict, `theirs` wins.
    fn merge_two(&self, ours: Id, theirs: Id, rules: &MergeRules<'_>) -> Result<Merge> {
        let checklist_path = rules.checklist;
        let merge = self.merge_with_unions(ours, theirs, rules)?;
        let mut tree = merge.tree;
        let (claim_paths, mut conflicts): (Vec<BString>, Vec<BString>) =
            (merge.conflicts.into_iter()).partition(|path| is_claim_path(path));
        for path in claim_paths {
            let their_claim = self.entry_in(theirs, &path)?;
            tree = self.with_entries(tree, [(path.as_slice(), their_claim.as_ref())])?;
        }
        if let Some(merged) = self.merge_checklist(ours, theirs, checklist_path)? {
            tree = self.with_file(tree, checklist_path, &merged.bytes)?;
            conflicts.retain(|path| path != checklist_path);
            if !merged.clean {
                conflicts.push(checklist_path.into());
            }
        }
        Ok(Merge { tree, conflicts })
    }

    /// Git's own merge, made again if a file that conflicts is one to merge by union.
    fn merge_with_unions(&self, ours: Id, theirs: Id, rules: &MergeRules<'_>) -> Result<Merge> {
        let plain = match self.last_merge.take() {
            Some((commits, merge)) if commits == [ours, theirs] => merge,
            _ => self.merge_with_git(ours, theirs, &[])?,
        };
        self.last_merge.set(Some(([ours, theirs], plain.clone())));
        let mut conflicts = plain.conflicts.clone();
        conflicts.retain(|path| !is_claim_path(path) && path != rules.checklist);
        let mut unions = Vec::new();
        if !conflicts.is_empty() {
            for &source in &rules.attribute_sources {
                unions.extend(self.union_paths(source, &conflicts)?);
            }
        }
        if unions.is_empty() {
            return Ok(plain);
        }
        self.merge_with_git(ours, theirs, &unions)
    }

    /// Git's own merge, which treats every file alike but those at the paths `unions`.
    fn merge_with_git(&self, ours: Id, theirs: Id, unions: &[BString]) -> Result<Merge> {
        let work_tree = temporary_dir()?;
        let attributes = work_tree.path().join("attributes");
        write_attributes(&attributes, unions)?;
        let mut setting = OsString::from("core.attributesFile=");
        setting.push(&attributes);
        let output = self
            .git_in(work_tree.path())?
            .args([OsString::from("-c"), setting])
            .args(["merge-tree", "--write-tree", "--allow-unrelated-histories"])
            .args(["--name-only", "--no-messages", "-z"])
            .args([ours.to_string(), theirs.to_string()])
            // Attributes in a pushed tree must not choose how it is merged.
            .env("GIT_ATTR_SOURCE", self.empty_tree().to_string())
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
        &self,
        ours: Id,
        theirs: Id,
        path: &str,
    ) -> Result<Option<checklist::Merged>> {
        let file_in = |commit: Id| self.file_entry(commit, path);
        let (Some(our_file), Some(their_file)) = (file_in(ours)?, file_in(theirs)?) else {
            return Ok(None);
        };
        if our_file == their_file {
            return Ok(None);
        }
        let base_file = self.merge_base(ours, theirs)?.map_or(Ok(None), file_in)?;
        let base = match base_file {
            Some(file) if file == our_file || file == their_file => return Ok(None),
            Some(file) => self.blob(&file)?,
            None => Vec::new(),
        };
        let (ours, theirs) = (self.blob(&our_file)?, self.blob(&their_file)?);
        Ok(Some(checklist::merge(&base, &ours, &theirs)))
    }

    /// Merges two trees that both start from the tree `base`, by `rules`.
    pub fn merge_trees(
        &self,
        base: Id,
        ours: Id,
        theirs: Id,
        rules: &MergeRules<'_>,
    ) -> Result<Merge> {
        // Two children of one made-up root have that as their merge base, on any version of git.
        let commit = |tree, parents: &[Id], side| self.make_commit(tree, parents, "", side);
        let base = commit(base, &[], "Base")?;
        let ours = commit(ours, &[base], "Ours")?;
        self.merge_all(&[ours, commit(theirs, &[base], "Theirs")?], rules)
    }

    /// The tree that [`Repo::merge_all`] gives for accepted `commits`, conflict markers included.
    ///
    /// A file merges by union if one of the commits, or the default branch, says so.
    pub fn merged_tree(&self, commits: &[Id], checklist: &str) -> Result<Id> {
        let mut sources = commits.to_vec();
        if commits.len() > 1 {
            sources.extend(Some(self.default_branch()?.id).filter(|id| !id.is_null()));
        }
        let rules = MergeRules::new(checklist, sources);
        Ok(self.merge_all(commits, &rules)?.tree)
    }

    /// Those of `paths` that the attributes in `commit` merge by union.
    fn union_paths(&self, commit: Id, paths: &[BString]) -> Result<Vec<BString>> {
        let work_tree = temporary_dir()?;
        let tree = self.tree_of(commit)?;
        let (mut bytes, mut mentions_union) = (0, false);
        for file in attribute_files_above(paths) {
            let Some(entry) = self.entry(tree, &file)?.filter(|entry| entry.is_file()) else {
                continue;
            };
            bytes += entry.bytes;
            if bytes > MAX_BYTES {
                return Ok(Vec::new());
            }
            let content = self.blob(&entry)?;
            mentions_union |= content.contains_str("union");
            write_file(&work_tree.path().join(OsStr::from_bytes(&file)), &content)?;
        }
        if !mentions_union {
            return Ok(Vec::new());
        }
        let output = self
            .git_in(work_tree.path())?
            .args(["-c", "core.attributesFile=/dev/null", "-c", "attr.tree="])
            .args(["check-attr", "-z", "--stdin", "merge"])
            .input(bstr::join("\0", paths))
            .fields()?;
        let answers = output.as_chunks().0.iter();
        let unions = answers.filter(|[_path, _attribute, value]| value == "union");
        Ok(unions.map(|[path, ..]| path.clone()).collect())
    }
}

/// Writes an attributes file that merges exactly `paths` by union.
fn write_attributes(file: &Path, paths: &[BString]) -> Result<()> {
    let line = |path: &BString| {
        // Inside C quotes, in octal: a backslash that makes the next byte literal, and that byte.
        let literal = |&byte: &u8| match byte {
            b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
            _ => format!("\\\\\\{byte:03o}"),
        };
        format!(
            "\"/{}\" merge=union\n",
            path.iter().map(literal).collect::<String>()
        )
    };
    write_file(file, paths.iter().map(line).collect::<String>().as_bytes())
}

/// The attribute files that can bear on `paths`. None of them leads out of the tree.
fn attribute_files_above(paths: &[BString]) -> BTreeSet<Vec<u8>> {
    let is_inside = |path: &&BString| !path.split_str("/").any(|name| matches!(name, b"" | b".."));
    let mut files = BTreeSet::from([ATTRIBUTES_FILE.to_vec()]);
    for path in paths.iter().filter(is_inside) {
        for end in path.find_iter("/") {
            files.insert([&path[..=end], ATTRIBUTES_FILE].concat());
        }
    }
    files
}

fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, content))
        .map_err(Error::io("write attributes for a merge"))
}
