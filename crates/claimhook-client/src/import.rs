//! The `plan --import` operation: adds another tool's tasks to the working tree's checklist.

use std::fs;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::import::{self, ImportCounts, TaskSource};
use claimhook_core::operation::Silent;
use claimhook_core::policy::Policy;
use claimhook_core::text::decode;
use claimhook_git::{Repo, read_at_most};
use serde::Serialize;

use crate::merging::replace_file;
use crate::upstream::Upstream;

/// The largest file that is read.
const MAX_BYTES: u64 = 32 << 20;

/// What an import did.
#[derive(Debug, Serialize)]
pub struct Import {
    /// Where the tasks came from.
    pub source: String,
    /// The checklist that got them.
    pub checklist: PathBuf,
    /// How many there were.
    #[serde(flatten)]
    pub counts: ImportCounts,
}

/// Adds the tasks at `path` to the checklist in the working tree of `clone`.
pub fn import(clone: Repo, path: &Path) -> Result<Import> {
    let source = read_source(path).map_err(|error| {
        let named = Error::usage(format!("cannot import {}: {error}", path.display()));
        error.hint().into_iter().fold(named, Error::with_hint)
    })?;
    let top = clone.work_tree().unwrap_or(clone.git_dir()).to_owned();
    // A project need not have a gate yet.
    let mut name = Upstream::of(clone)
        .map_or_else(|_| Policy::default(), |it| it.policy(&Silent))
        .checklist;
    if import::import_advice(&name).is_some() {
        name = Policy::default().checklist;
    }
    let file = top.join(&name);
    let file = file.canonicalize().unwrap_or(file);
    let old = if file.exists() {
        read_at_most(&file, MAX_BYTES)?
    } else {
        Vec::new()
    };
    let source_name = source.name.clone();
    let (new, counts) = import::add_tasks(&old, source)?;
    if new != old {
        replace_file(&file, &new).map_err(Error::cannot(format!("write {name}")))?;
    }
    Ok(Import {
        source: source_name,
        checklist: name.into(),
        counts,
    })
}

fn read_source(path: &Path) -> Result<TaskSource> {
    let read = |file: &Path| read_at_most(file, MAX_BYTES).map(|bytes| decode(&bytes).into_owned());
    let files = [
        path.to_owned(),
        path.join("tasks.json"),
        path.join("tasks/tasks.json"),
    ];
    if let Some(file) = files.iter().find(|it| it.exists() && !it.is_dir()) {
        let state = read(&file.with_file_name("../state.json")).unwrap_or_default();
        let state: serde_json::Value = serde_json::from_str(&state).unwrap_or_default();
        return import::read_json(&read(file)?, state["currentTag"].as_str());
    }
    let tops = [path.to_owned(), path.join("backlog"), path.join("..")];
    let Some(top) = tops.iter().find(|top| top.join("tasks").is_dir()) else {
        return Err(
            Error::usage("it is no file, and no directory with a `tasks` directory")
                .with_hint("Give a JSON file of tasks, or Backlog.md's own directory."),
        );
    };
    let mut files = Vec::new();
    for directory in ["completed", "tasks"] {
        let entries = fs::read_dir(top.join(directory)).into_iter().flatten();
        for file in entries.flatten().map(|it| it.path()) {
            if file.extension().is_some_and(|ending| ending == "md") {
                files.push((file.display().to_string(), read(&file)?));
            }
        }
    }
    files.sort();
    import::read_backlog(&files, &read(&top.join("config.yml")).unwrap_or_default())
}
