//! Reads a `prd.json`, Task Master's `tasks.json`, and the output of `gh issue list --json`.

use serde_json::Value;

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
    let tags = file
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, it)| it["tasks"].is_array());
    let tags = Vec::from_iter(tags.map(|(name, _)| name.as_str()));
    let only = tags.first().copied().filter(|_| tags.len() == 1);
    let tag = [tag, Some("master"), only]
        .into_iter()
        .flatten()
        .find(|it| tags.contains(it));
    let stories = [
        &file["userStories"],
        &file["stories"],
        &file["features"],
        &file,
    ]
    .into_iter()
    .find_map(Value::as_array);

    let (name, tasks) = if let Some(tasks) = tag.map_or(&file, |tag| &file[tag])["tasks"].as_array()
    {
        let tasks = tasks.iter().map(|task| master_task(task, None));
        (
            format!("Task Master: {}", tag.unwrap_or("master")),
            Vec::from_iter(tasks),
        )
    } else if let Some(issues) = file
        .as_array()
        .filter(|all| all.iter().any(|it| it["number"].is_u64()))
    {
        let mut issues = Vec::from_iter(issues.iter().filter(|it| it["pull_request"].is_null()));
        issues.sort_by_key(|issue| issue["number"].as_u64());
        (
            "GitHub issues".to_owned(),
            issues.into_iter().map(issue).collect(),
        )
    } else if let Some(stories) = stories {
        let mut stories = Vec::from_iter(stories);
        stories.sort_by_key(|story| story["priority"].as_i64().unwrap_or(i64::MAX));
        let name = first_text(&file, &["branchName", "project", "name"]);
        (
            format!(
                "Stories of {}",
                if name.is_empty() { "prd.json" } else { &name }
            ),
            stories.into_iter().map(story).collect(),
        )
    } else if tags.is_empty() {
        return Err(refuse("it has no list of tasks".to_owned()));
    } else {
        let cause = format!("it has the tags {}, and none is current", tags.join(", "));
        return Err(Error::usage(cause).with_hint("Choose one with `task-master use-tag NAME`."));
    };
    match tasks.iter().position(|task| task.title.trim().is_empty()) {
        Some(index) => Err(refuse(format!(
            "its task number {} has no title",
            index + 1
        ))),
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
    let description =
        Vec::from_iter(sections.map(|(words, text)| format!("{words}{}", text.trim_end())))
            .join("\n\n");
    let state = match TaskState::of(&first_text(
        entry,
        &["stateReason", "state_reason", "state", "status"],
    )) {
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
