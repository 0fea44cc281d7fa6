//! Reads a `prd.json`, Task Master's `tasks.json`, and the output of `gh issue list --json`.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::task::{Task, TaskSource, TaskState, label};
use crate::error::{Error, Result};

/// The keys whose text says what a task asks for, each with the words that it gets above it.
const SECTIONS: &[(&str, &str)] = &[
    ("description", ""),
    ("body", ""),
    ("details", "Details:\n"),
    ("acceptanceCriteria", "Acceptance criteria:\n"),
    ("acceptance_criteria", "Acceptance criteria:\n"),
    ("steps", "Steps:\n"),
    ("testStrategy", "How to test it:\n"),
    ("notes", "Notes:\n"),
];

/// The tasks in `text`. Of Task Master's tags it takes `tag`, or else `master` or the only one.
pub fn read_json(text: &str, tag: Option<&str>) -> Result<TaskSource> {
    let kinds = "Give a prd.json, Task Master's tasks.json, a Backlog.md directory, or the output of \
                 `gh issue list --json number,title,body,state,stateReason`.";
    let refuse = |cause: String| Error::usage(cause).with_hint(kinds);
    let file: Value =
        serde_json::from_str(text).map_err(|it| refuse(format!("it is not JSON: {it}")))?;
    let tags = file.as_object().into_iter().flat_map(Map::keys);
    let tags = Vec::from_iter(
        tags.map(String::as_str)
            .filter(|&tag| file[tag]["tasks"].is_array()),
    );
    let only = tags.first().copied().filter(|_| tags.len() == 1);
    let mut wanted_tags = [tag, Some("master"), only].into_iter().flatten();
    let tag = wanted_tags.find(|it| tags.contains(it));
    let master_tasks = tag.map_or(&file, |tag| &file[tag])["tasks"].as_array();
    let mut story_lists = ["userStories", "stories", "features"].into_iter();
    let stories = story_lists.find_map(|key| file[key].as_array());

    let (name, tasks): (_, Vec<Task>) = if let Some(tasks) = master_tasks {
        let name = format!("Task Master: {}", tag.unwrap_or("master"));
        (name, tasks.iter().map(|it| master_task(it, None)).collect())
    } else if list(&file).any(|it| it["number"].is_u64()) {
        let issues = list(&file).filter(|it| it["pull_request"].is_null());
        let issues = issues.sorted_by_key(|issue| issue["number"].as_u64());
        ("GitHub issues".to_owned(), issues.map(issue).collect())
    } else if let Some(stories) = stories.or(file.as_array()) {
        let priority = |story: &&Value| story["priority"].as_i64().unwrap_or(i64::MAX);
        let stories = stories.iter().sorted_by_key(priority);
        let name = first_text(&file, &["branchName", "project", "name"]);
        let name = if name.is_empty() { "prd.json" } else { &name };
        (format!("Stories of {name}"), stories.map(story).collect())
    } else if tags.is_empty() {
        return Err(refuse("it has no list of tasks".to_owned()));
    } else {
        let cause = format!("it has the tags {}, and none is current", tags.join(", "));
        return Err(Error::usage(cause).with_hint("Choose one with `task-master use-tag NAME`."));
    };
    match (1..).zip(&tasks).find(|(_, it)| it.title.trim().is_empty()) {
        Some((number, _)) => Err(refuse(format!("its task number {number} has no title"))),
        None => Ok(TaskSource { name, tasks }),
    }
}

fn story(story: &Value) -> Task {
    let after = ["dependsOn", "dependencies", "depends_on", "blockedBy"]
        .iter()
        .flat_map(|key| list(&story[key]));
    Task {
        label: label("US-", &text_of(&story["id"])),
        after: after.map(|id| label("US-", &text_of(id))).collect(),
        ..task(story)
    }
}

/// A task of Task Master's. In a subtask, which has the id of its `parent`, a bare number is a sibling's.
fn master_task(entry: &Value, parent: Option<&str>) -> Task {
    let label_of = |id: &Value| match (text_of(id), parent) {
        (id, Some(parent)) if !id.contains('.') => label("TM-", &format!("{parent}.{id}")),
        (id, _) => label("TM-", &id),
    };
    let id = text_of(&entry["id"]);
    Task {
        label: label_of(&entry["id"]),
        after: list(&entry["dependencies"]).map(label_of).collect(),
        children: list(&entry["subtasks"])
            .map(|it| master_task(it, Some(&id)))
            .collect(),
        ..task(entry)
    }
}

fn issue(issue: &Value) -> Task {
    let label_of = |issue: &Value| label("#", &text_of(&issue["number"]));
    let first = list(&issue["blockedBy"]["nodes"]).chain(list(&issue["subIssues"]["nodes"]));
    Task {
        label: label_of(issue),
        after: first.map(label_of).collect(),
        ..task(issue)
    }
}

/// The title, the description and the state of `entry`, which all these formats name much alike.
fn task(entry: &Value) -> Task {
    let title = first_text(entry, &["title", "name", "description"]);
    let sections = SECTIONS
        .iter()
        .map(|(key, words)| (words, text_of(&entry[key])));
    let sections = sections.filter(|(_, text)| !text.trim().is_empty() && *text != title);
    let mut sections = sections.map(|(words, text)| format!("{words}{}", text.trim_end()));
    let description = sections.join("\n\n");
    let status = first_text(entry, &["stateReason", "state_reason", "state", "status"]);
    let state = match TaskState::of(&status) {
        TaskState::Open if entry["passes"] == true || entry["closed"] == true => TaskState::Done,
        _ if entry["passes"] == false => TaskState::Open,
        state => state,
    };
    Task {
        title,
        description,
        state,
        ..Task::default()
    }
}

/// The text of the first of `keys` that has any in `entry`.
fn first_text(entry: &Value, keys: &[&str]) -> String {
    let mut texts = keys.iter().map(|key| text_of(&entry[key]));
    texts
        .find(|text| !text.trim().is_empty())
        .unwrap_or_default()
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// `value` as a person would read it.
pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(entries) => entries
            .iter()
            .map(|it| format!("- {}\n", text_of(it)))
            .collect(),
        other => other.to_string(),
    }
}
