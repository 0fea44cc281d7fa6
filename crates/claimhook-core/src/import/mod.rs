//! Adds the tasks of other tools' files, which `json` and `backlog` read, to a checklist.

mod backlog;
mod json;
mod task;

use std::collections::HashSet;

use serde::Serialize;

pub use self::backlog::read_backlog;
pub use self::json::read_json;
use self::task::plain_words;
pub use self::task::{IMPORTED_AS_DONE, Task, TaskSource, TaskState};
use crate::checklist::{Bom, Checklist, ChecklistSize, Item};
use crate::error::{Error, Result};
use crate::text::shell_word;

/// What an import did, in numbers of tasks and subtasks.
#[derive(Debug, Default, Serialize)]
pub struct ImportCounts {
    /// Added as pending.
    pub pending: usize,
    /// Added as done.
    pub done: usize,
    /// Left out, since the list has them.
    pub known: usize,
    /// Left out, since they are cancelled.
    pub cancelled: usize,
}

/// The checklist `file` with those tasks of `source` that it lacks.
pub fn add_tasks(file: &[u8], source: TaskSource) -> Result<(Vec<u8>, ImportCounts)> {
    let (list, heading) = (Checklist::parse(file), plain_words(&source.name));
    let is_imported = |item: &&Item| item.headings.first() == Some(&heading);
    let titles = list.items().iter().map(|item| item.title.as_str());
    let labels = list
        .items()
        .iter()
        .filter(is_imported)
        .filter_map(|it| it.title.split(' ').next());
    let mut sorter = Sorter {
        known: titles.chain(labels).collect(),
        available: HashSet::new(),
        counts: ImportCounts::default(),
    };
    let mut tasks = sorter.new_tasks(source.tasks);
    sorter.drop_dangling(&mut tasks);
    if tasks.is_empty() {
        return Ok((file.to_vec(), sorter.counts));
    }
    let gap = if file.is_empty() { "" } else { "\n\n" };
    let added = format!(
        "{gap}# {heading}\n\n{}",
        String::from_iter(tasks.iter().map(Task::to_markdown))
    );
    let (bom, counts) = (Bom::of(file), sorter.counts);
    let old = bom.strip(file);
    let line_end = if old.ends_with(b"\r\n") { "\r\n" } else { "\n" };
    let new = bom.restore(
        &[
            old.trim_ascii_end(),
            added.replace('\n', line_end).as_bytes(),
        ]
        .concat(),
    );
    if let Some(excess) = ChecklistSize::of(&new).excess() {
        return Err(
            Error::usage(format!("the checklist would be too large: {excess}"))
                .with_hint("Import fewer tasks."),
        );
    }
    if Checklist::parse(&new).items().len() != list.items().len() + counts.pending + counts.done {
        return Err(
            Error::usage("items at the end of the checklist would not be counted")
                .with_hint("Close the code block or the comment that is open there."),
        );
    }
    Ok((new, counts))
}

/// Tells new tasks from those that a list has, and from cancelled ones.
struct Sorter<'a> {
    /// The list's titles, and the labels of the items that came from this source.
    known: HashSet<&'a str>,
    /// The labels of the tasks that the list has or gets.
    available: HashSet<String>,
    counts: ImportCounts,
}

impl Sorter<'_> {
    /// The new ones among `tasks`. A new subtask of a known task takes that one's place.
    fn new_tasks(&mut self, tasks: Vec<Task>) -> Vec<Task> {
        let mut new = Vec::new();
        for mut task in tasks {
            if task.state == TaskState::Cancelled {
                self.counts.cancelled += 1 + task.children.len();
                continue;
            }
            self.available.insert(task.label.clone());
            task.children = self.new_tasks(task.children);
            if self.known.contains(&*task.label) || self.known.contains(&*task.first_line()) {
                self.counts.known += 1;
                new.extend(task.children);
                continue;
            }
            match task.state {
                TaskState::Done => self.counts.done += 1,
                _ => self.counts.pending += 1,
            }
            new.push(task);
        }
        new
    }

    fn drop_dangling(&self, tasks: &mut [Task]) {
        for task in tasks {
            task.after
                .retain(|label| !label.is_empty() && self.available.contains(label));
            self.drop_dangling(&mut task.children);
        }
    }
}

/// The fix for a policy whose `checklist` is `path`, if that looks like another tool's tasks.
pub fn import_advice(path: &str) -> Option<String> {
    let is_backlog = ["backlog", "backlog/tasks"]
        .iter()
        .any(|it| path.trim_end_matches('/').ends_with(it));
    (is_backlog || path.to_lowercase().ends_with(".json")).then(|| {
        format!(
            "A checklist is Markdown. Take `checklist` out of the policy, and run: claimhook plan --import {}",
            shell_word(path)
        )
    })
}
