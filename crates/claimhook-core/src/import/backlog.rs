//! Reads the task files of a Backlog.md directory.

use std::collections::HashMap;

use serde_json::Value;

use super::json::{list, text_of};
use super::task::{Task, TaskSource, TaskState, label};
use crate::error::{Error, Result};

/// The keys that are read. Others are left out first, since the tool writes some as invalid YAML.
const KEYS: &[&str] = &[
    "id",
    "title",
    "status",
    "statuses",
    "dependencies",
    "parent_task_id",
    "ordinal",
];

/// The tasks in `files`, each a name and its text, of a project whose `config.yml` is `settings`.
pub fn read_backlog(files: &[(String, String)], settings: &str) -> Result<TaskSource> {
    let settings = read_keys(settings).unwrap_or_default();
    // In a project with its own words for them, the last status is the one for finished work.
    let statuses = Vec::from_iter(list(&settings["statuses"]).map(text_of));
    let has_done = statuses
        .iter()
        .any(|it| TaskState::of(it) == TaskState::Done);
    let last_status = statuses.last().filter(|_| !has_done);
    let mut entries = Vec::new();
    for (name, text) in files {
        let text = text.replace("\r\n", "\n");
        // A file with no front matter, such as a readme, is no task.
        if let Some((keys, body)) = text
            .strip_prefix("---\n")
            .and_then(|it| it.split_once("\n---"))
        {
            let keys = read_keys(keys).map_err(|cause| {
                Error::usage(format!("{name}: {cause}")).with_hint("Mend its front matter.")
            })?;
            let lines = body
                .lines()
                .filter(|line| !line.starts_with("<!--") || !line.ends_with("-->"));
            entries.push((keys, Vec::from_iter(lines).join("\n")));
        }
    }
    entries.sort_by_cached_key(|(keys, _)| {
        (
            keys["ordinal"].as_f64().map_or(i64::MAX, |it| it as i64),
            number_of(&keys["id"]),
        )
    });

    // A project may have changed the prefix of its ids, so a task is known by its number.
    let label_of = |keys: &Value| label("task-", &text_of(&keys["id"]));
    let labels: HashMap<_, _> = entries
        .iter()
        .map(|(keys, _)| (number_of(&keys["id"]), label_of(keys)))
        .collect();
    let mut by_parent = HashMap::<Option<String>, Vec<Task>>::new();
    for (keys, description) in entries {
        let status = text_of(&keys["status"]);
        let is_last = last_status.is_some_and(|it| it.eq_ignore_ascii_case(&status));
        let state = match TaskState::of(&status) {
            TaskState::Open if is_last => TaskState::Done,
            state => state,
        };
        let after = list(&keys["dependencies"]).filter_map(|id| labels.get(&number_of(id)));
        let parent = labels.get(&number_of(&keys["parent_task_id"]));
        by_parent.entry(parent.cloned()).or_default().push(Task {
            label: label_of(&keys),
            title: text_of(&keys["title"]),
            after: after.cloned().collect(),
            children: Vec::new(),
            description,
            state,
        });
    }
    let tasks = take_children(&mut by_parent, None);
    if let Some(task) = by_parent.values().flatten().next() {
        return Err(
            Error::usage(format!("{} is among its own parents", task.label))
                .with_hint("Mend its parent_task_id."),
        );
    }
    let name = "Backlog.md".to_owned();
    Ok(TaskSource { name, tasks })
}

fn take_children(
    by_parent: &mut HashMap<Option<String>, Vec<Task>>,
    parent: Option<String>,
) -> Vec<Task> {
    let mut tasks = by_parent.remove(&parent).unwrap_or_default();
    for task in &mut tasks {
        task.children = take_children(by_parent, Some(task.label.clone()));
    }
    tasks
}

/// The numbers in an id such as `task-4.01`.
fn number_of(id: &Value) -> Vec<u64> {
    let id = text_of(id);
    id.split(|c: char| !c.is_ascii_digit())
        .flat_map(str::parse)
        .collect()
}

fn read_keys(yaml: &str) -> std::result::Result<Value, serde_norway::Error> {
    let mut is_wanted = false;
    let lines = yaml.lines().filter(|line| {
        if line.starts_with(char::is_alphabetic) {
            is_wanted = line
                .split_once(':')
                .is_some_and(|(key, _)| KEYS.contains(&key));
        }
        is_wanted
    });
    serde_norway::from_str(&Vec::from_iter(lines).join("\n"))
}
