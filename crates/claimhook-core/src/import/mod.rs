//! Adds the tasks of other tools' files, which `json` and `backlog` read, to a checklist.

mod backlog;
mod json;
mod task;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

pub use self::backlog::read_backlog;
pub use self::json::read_json;
pub use self::task::{IMPORTED_AS_DONE, Task, TaskSource, TaskState};
use self::task::{indented, plain_words};
use crate::checklist::{Bom, Checklist, ChecklistSize, Item};
use crate::error::{Error, Result};
use crate::text::shell_word;

/// What an import did, in numbers of tasks and subtasks.
#[derive(Debug, Clone, Copy, Default, Serialize)]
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
    let list = Checklist::parse(file);
    let (heading, imported) = heading_for(&list, &source);
    let titles = list.items().iter().map(|item| (item.title.as_str(), item));
    let mut sorter = Sorter {
        known: titles.chain(imported).collect(),
        available: HashSet::new(),
        subtasks: Vec::new(),
        counts: ImportCounts::default(),
    };
    let tasks = sorter.new_tasks(source.tasks);
    let (bom, counts) = (Bom::of(file), sorter.counts);
    if counts.pending + counts.done == 0 {
        return Ok((file.to_vec(), counts));
    }
    let old = bom.strip(file);
    let line_end = if old.ends_with(b"\r\n") { "\r\n" } else { "\n" };
    let lines = Vec::from_iter(old.trim_ascii_end().split_inclusive(|&byte| byte == b'\n'));
    // The text to add after each line, by that line's number.
    let mut added = BTreeMap::<usize, String>::new();
    for (parent, tasks) in std::mem::take(&mut sorter.subtasks) {
        let (last_line, indent) = place_below(&lines, parent);
        let markdown = sorter.markdown_of(tasks);
        *added.entry(last_line).or_default() += &indented(&markdown, indent);
    }
    if !tasks.is_empty() {
        let gap = if lines.is_empty() { "" } else { "\n" };
        *added.entry(lines.len()).or_default() +=
            &format!("{gap}# {heading}\n\n{}", sorter.markdown_of(tasks));
    }
    let mut new = Vec::new();
    for (number, line) in [&b""[..]].iter().chain(&lines).enumerate() {
        new.extend(*line);
        if number > 0 && number == lines.len() {
            new.extend(line_end.bytes());
        }
        if let Some(text) = added.get(&number) {
            new.extend(text.replace('\n', line_end).bytes());
        }
    }
    let new = bom.restore(&new);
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

/// The heading for the tasks of `source`, and the items that `list` has under it, by their labels.
///
/// The next `prd.json` of a project uses the same ids again, so it gets a heading of its own where few
/// of them name the same tasks.
fn heading_for<'a>(
    list: &'a Checklist,
    source: &TaskSource,
) -> (String, HashMap<&'a str, &'a Item>) {
    let name = plain_words(&source.name);
    let (mut heading, mut number) = (name.clone(), 1);
    loop {
        let items = list
            .items()
            .iter()
            .filter(|it| it.headings.first() == Some(&heading));
        let imported =
            HashMap::from_iter(items.filter_map(|it| Some((it.title.split(' ').next()?, it))));
        let pairs = source
            .tasks
            .iter()
            .filter_map(|task| Some(task.resembles(imported.get(&*task.label)?)));
        let are_alike = Vec::from_iter(pairs);
        if 3 * are_alike.iter().filter(|it| **it).count() >= are_alike.len() {
            return (heading, imported);
        }
        number += 1;
        heading = format!("{name} ({number})");
    }
}

/// The number of the last of `lines` that belongs to `item`, and the indentation for a child of it.
fn place_below(lines: &[&[u8]], item: &Item) -> (usize, usize) {
    let indent_of = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let indent = lines.get(item.line - 1).map_or(0, |line| indent_of(line));
    let below = (1..).zip(lines).skip(item.line);
    let written = below.filter(|(_, line)| !line.trim_ascii().is_empty());
    let last = written
        .take_while(|(_, line)| indent_of(line) > indent)
        .last();
    (last.map_or(item.line, |(number, _)| number), indent + 2)
}

/// Tells new tasks from those that a list has, and from cancelled ones.
struct Sorter<'a> {
    /// The list's items by their titles, and those that came from this source by their labels too.
    known: HashMap<&'a str, &'a Item>,
    /// The labels of the tasks that the list has or gets.
    available: HashSet<String>,
    /// The new subtasks of items that the list has, the innermost first.
    subtasks: Vec<(&'a Item, Vec<Task>)>,
    counts: ImportCounts,
}

impl Sorter<'_> {
    /// The new ones among `tasks`.
    fn new_tasks(&mut self, tasks: Vec<Task>) -> Vec<Task> {
        let mut new = Vec::new();
        for mut task in tasks {
            if task.state == TaskState::Cancelled {
                self.counts.cancelled += 1 + task.children.len();
                continue;
            }
            self.available.insert(task.label.clone());
            task.children = self.new_tasks(task.children);
            if let Some(item) = self
                .known
                .get(&*task.label)
                .or(self.known.get(&*task.first_line()))
            {
                self.counts.known += 1;
                self.subtasks.push((item, task.children));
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

    fn markdown_of(&self, mut tasks: Vec<Task>) -> String {
        self.drop_dangling(&mut tasks);
        tasks.iter().map(Task::to_markdown).collect()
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
