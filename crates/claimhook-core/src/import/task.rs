//! A task of another tool, and how it is written as an item.
//!
//! Its text may be a stranger's, so none of it is ever written as a box, a heading or an annotation.

use std::sync::LazyLock;

use regex::Regex;

use crate::checklist::Item;
use crate::text::{fenced, is_unprintable};

/// The comment on an item that was done when it was imported. Nobody here has vouched for it.
pub const IMPORTED_AS_DONE: &str = "<!-- done before the import -->";

/// The tasks of one file or directory.
pub struct TaskSource {
    /// Says where they come from, and tells this source from another of its kind.
    pub name: String,
    /// The tasks, in the order in which they are to be done.
    pub tasks: Vec<Task>,
}

/// One task of another tool.
#[derive(Default)]
pub struct Task {
    /// Its id as a checklist's label, or nothing if it has no id.
    pub label: String,
    /// Its title.
    pub title: String,
    /// All that it asks for besides, with its criteria.
    pub description: String,
    /// How far it has come.
    pub state: TaskState,
    /// The labels of the tasks that come first.
    pub after: Vec<String>,
    /// Its subtasks.
    pub children: Vec<Task>,
}

/// How far a task has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum TaskState {
    /// It is to be done.
    #[default]
    Open,
    /// It is done.
    Done,
    /// It is put off, so it counts and no agent gets it.
    Deferred,
    /// It will not be done, and is not imported.
    Cancelled,
}

impl TaskState {
    /// The state that a tool's `status` stands for. An unknown one is open, so that no work is lost.
    pub(super) fn of(status: &str) -> Self {
        match status
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
            .as_str()
        {
            "done" | "complete" | "completed" | "closed" => Self::Done,
            "deferred" | "draft" => Self::Deferred,
            "cancelled" | "canceled" | "wontdo" | "notplanned" | "duplicate" => Self::Cancelled,
            _ => Self::Open,
        }
    }
}

impl Task {
    /// The task and its subtasks as items of a Markdown list.
    pub fn to_markdown(&self) -> String {
        let (marker, note) = match self.state {
            TaskState::Done => ('x', IMPORTED_AS_DONE),
            TaskState::Deferred => (' ', "<!-- manual: deferred -->"),
            TaskState::Open | TaskState::Cancelled => (' ', ""),
        };
        let mut line = format!("- [{marker}] {} {note}", self.first_line())
            .trim_end()
            .to_owned();
        if !self.after.is_empty() {
            line += &format!(" <!-- after: {} -->", self.after.join(", "));
        }
        let description = self.description.replace("\r\n", "\n");
        let description = description.replace(|c| is_unprintable(c) && c != '\t', "\n");
        let mut below = match description.trim_matches('\n') {
            blank if blank.trim().is_empty() => String::new(),
            text => fenced(text),
        };
        below.extend(self.children.iter().map(Self::to_markdown));
        format!("{line}\n{}", indented(&below, 2))
    }

    /// Whether `item` has this task's title or its description.
    pub(super) fn resembles(&self, item: &Item) -> bool {
        let description = plain_words(&self.description);
        item.title == self.first_line()
            || !description.is_empty() && plain_words(&item.requirement).contains(&description)
    }

    pub(super) fn first_line(&self) -> String {
        plain_words(&format!("{} {}", self.label, self.title))
    }
}

/// The lines of `markdown` after `width` spaces, with no white space at their ends.
pub(super) fn indented(markdown: &str, width: usize) -> String {
    let lines = markdown.lines().map(|line| format!("{:width$}{line}", ""));
    lines.map(|it| it.trim_end().to_owned() + "\n").collect()
}

/// `text` on one line, with nothing in it that a checklist acts on.
pub(super) fn plain_words(text: &str) -> String {
    static DEPENDS_ON: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)([(（] ?)(depends on)").expect("the pattern is valid"));
    let line = Vec::from_iter(text.replace(is_unprintable, " ").split_whitespace()).join(" ");
    let line = line.replace("<!", r"<\!").replace("[P]", r"\[P]");
    DEPENDS_ON.replace_all(&line, "${1}it $2").into_owned()
}

/// `id` as a label, which is one word with a digit. A bare number gets `prefix`.
pub(super) fn label(prefix: &str, id: &str) -> String {
    let words = id.split(|c: char| !c.is_alphanumeric() && c != '.' && c != '_');
    let word = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-");
    match word.find(|c: char| c.is_ascii_digit()) {
        Some(0) => format!("{prefix}{word}"),
        None if !word.is_empty() => word + "-1",
        _ => word,
    }
}
