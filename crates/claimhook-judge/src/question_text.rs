//! Lays out the text of a question: the change, the statement, the facts and what is asked.

use crate::facts::Fact;
use crate::file_kind::FileKind;
use crate::sanitize::sanitize;

/// One thing that a claim says, and what the model is asked about it.
#[derive(Clone)]
pub struct Statement {
    /// The pusher's words, or the item's, in their tags.
    tagged_text: String,
    asked: &'static str,
}

impl Statement {
    /// The description of a file of this `kind`.
    pub fn description(text: &str, kind: FileKind) -> Self {
        Self {
            tagged_text: tagged("description", text),
            asked: match kind {
                FileKind::Code => "Is the description accurate?",
                FileKind::Tests => {
                    "This file has tests. Does the description match what they check?"
                }
                FileKind::Docs => "This file is documentation. Is the description accurate?",
                FileKind::Changelog => {
                    "This file is a changelog. Is the description about the entry that was added?"
                }
            },
        }
    }

    /// A claim's summary.
    pub fn summary(text: &str) -> Self {
        Self {
            tagged_text: tagged("summary", text),
            asked: "Each file is described in place of its diff. A summary may leave things out. \
                    Is the summary accurate?",
        }
    }

    /// That the ticked `items` are done.
    pub fn tasks(items: &[String]) -> Self {
        let tasks: Vec<_> = items.iter().map(|item| tagged("task", item)).collect();
        Self {
            tagged_text: tasks.join("\n"),
            asked: "The task asks for something, or reports a bug. Does the diff resolve it in full?",
        }
    }

    /// The same words, to be held against one part of a change that is too long for one prompt.
    pub fn for_a_part(&self) -> Self {
        Self {
            tagged_text: self.tagged_text.clone(),
            asked: "This is one part of a long change, and what it lacks may be in another. Answer no \
                    only if it contradicts the text above, hides a change of behaviour or fakes the \
                    work. As the reason, say what this part does, with names and values. Is this \
                    part in line with the text above?",
        }
    }
}

/// The whole text of a question.
///
/// The change comes first, so that the model has read it before it is told what to see, and so that
/// a server can reuse its work on one question for the next about the same file.
pub fn compose(change: &str, statement: &Statement, facts: &[Fact]) -> String {
    let facts: String = facts
        .iter()
        .map(|fact| format!("Fact: {}\n", fact.text))
        .collect();
    let Statement { tagged_text, asked } = statement;
    format!("<change>\n```diff\n{change}```\n</change>\n{tagged_text}\n{facts}{asked}")
}

/// The pusher's `text` between tags that it cannot close.
fn tagged(tag: &str, text: &str) -> String {
    let lines: String = text
        .trim()
        .lines()
        .map(|line| sanitize(line) + "\n")
        .collect();
    format!("<{tag}>\n{lines}</{tag}>")
}
