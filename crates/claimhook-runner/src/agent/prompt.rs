//! The prompt that an agent is given: its item, the protocol, the gate's rules and what went wrong.

use claimhook_core::attempt::AttemptRecord;
use claimhook_core::checklist::{Checklist, Item};
use claimhook_core::decision::{Closing, ClosingKind};
use claimhook_core::finding::Code;
use claimhook_core::objection::{Objection, ObjectionOutcome};
use claimhook_core::policy::Policy;
use claimhook_core::text::{clip, counted, fenced, one_line};
use claimhook_git::short;

use crate::checkout::working_tree::StartingPoint;
use crate::night::branch::WorkUnit;
use crate::night::state::Strike;
use crate::settings::RunSettings;

/// The most path patterns of one list that a prompt names.
const MAX_PATTERNS: usize = 200;

/// The fixed part of the prompt, which says how to write a claim. `@TASK@` stands for the task id.
const PROTOCOL: &str = include_str!("prompt.md");

/// How many earlier attempts the prompt describes. A small model has little room.
const MAX_STRIKES_SHOWN: usize = 3;

/// How many of the earlier items that are skipped or parked it names.
const MAX_MISSING_SHOWN: usize = 20;

/// How many characters of the text under the item's own heading a prompt holds.
const MAX_SECTION_CHARS: usize = 8000;

/// How many it holds of the text under each heading further up.
const MAX_OUTER_SECTION_CHARS: usize = 2000;

/// The prompt for one attempt. Each method gives one part of its Markdown, which may be empty.
pub(crate) struct AgentPrompt<'a> {
    /// The item to work on.
    pub item: &'a Item,
    /// The checklist that holds the item.
    pub list: &'a Checklist,
    /// The gate's rules.
    pub policy: &'a Policy,
    /// Whether the project has no code yet, so that this item sets it up.
    pub is_first_code: bool,
    /// The user's choices for the run.
    pub settings: &'a RunSettings,
    /// The item's failed attempts, oldest first.
    pub strikes: &'a [Strike],
    /// The examiner's objections to its earlier work.
    pub objections: &'a [Objection],
    /// The earlier items whose work the branch lacks, each with the word for its state.
    pub missing: Vec<(&'a Item, &'a str)>,
    /// How an operator last rejected the item's parked work, or sent it back.
    pub review: Option<Closing>,
    /// Why the item was requeued, if it was.
    pub requeue_reason: Option<&'a str>,
    /// The last attempt that failed before that requeue, if this clone made it.
    pub last_failure: Option<AttemptRecord>,
    /// What the agent finds in the checkout.
    pub start: &'a StartingPoint,
}

impl AgentPrompt<'_> {
    /// The whole prompt.
    pub fn text(&self) -> String {
        let mut text = self.task() + &self.missing_items();
        if let Some(instructions) = &self.settings.instructions {
            let instructions = instructions.trim();
            text += &format!("## The project's instructions\n\n{instructions}\n\n");
        }
        let task_as_json = serde_json::Value::from(task_id(self.item)).to_string();
        text + &PROTOCOL.replace("@TASK@", &task_as_json)
            + &self.rules()
            + &self.commands()
            + &self.proof_rules()
            + &self.requeue()
            + &self.history()
            + &self.unmet_objections()
    }

    fn unit(&self) -> WorkUnit<'_> {
        WorkUnit::of(self.list, &self.item.key)
    }

    fn task(&self) -> String {
        let checklist = &self.policy.checklist;
        let items: Vec<&Item> = self.unit().items().collect();
        let first = items.first().copied().unwrap_or(self.item);
        let (mut text, line) = ("# Your task\n\n".to_owned(), first.line);
        text += &match items.len() {
            0 | 1 => format!("Complete this item of `{checklist}` (line {line}):\n\n"),
            count => format!(
                "Complete all {count} of these items of `{checklist}` (from line {line}). They are one \
                 piece of work, with one claim, and \"the item\" below means all of them:\n\n"
            ),
        };
        text.extend(items.iter().map(|item| quoted(&item.block)));
        let parents = self.list.free_parents();
        if (parents.iter()).any(|&index| self.list.items()[index].key == self.item.key) {
            text += "Its sub-items are done, but the item itself is not. \
                     A command or a finding below says why.\n\n";
        }
        if !first.headings.is_empty() {
            text += &format!("It stands under: {}\n\n", first.headings.join(" > "));
        }
        let parent_of = |item: &Item| item.parent.map(|index| &self.list.items()[index]);
        for ancestor in std::iter::successors(parent_of(first), |item| parent_of(item)) {
            text += "It is one part of this larger item:\n\n";
            text += &quoted(&clip(&ancestor.block, 2000));
        }
        if let Some((own, outer)) = self.list.section_texts(first).split_last() {
            text += "The list says this around it, which may also be about other items:\n\n";
            for section in outer {
                text += &quoted(&clip(section, MAX_OUTER_SECTION_CHARS));
            }
            text += &quoted(&clip(own, MAX_SECTION_CHARS));
        }
        text
    }

    fn missing_items(&self) -> String {
        if self.missing.is_empty() {
            return String::new();
        }
        let omitted = self.missing.len().saturating_sub(MAX_MISSING_SHOWN);
        let mut lines = Vec::from_iter((omitted > 0).then(|| format!("{omitted} more, and then")));
        for (item, state) in &self.missing[omitted..] {
            lines.push(format!("{state}: {}", clip(&item.title, 120)));
        }
        format!(
            "These earlier items are not done, so their work is not in the tree. Do not do them. \
             If your item cannot be done without one, say that you are blocked.\n\n{}",
            quoted(&lines.join("\n"))
        )
    }

    fn requeue(&self) -> String {
        let Some(reason) = self.requeue_reason else {
            return String::new();
        };
        let mut text = "\n## Why this item is back\n\n".to_owned();
        text += "It was skipped, and then requeued with this reason:\n\n";
        text += &fenced(&clip(reason, 4000));
        if let Some(failure) = &self.last_failure {
            let summary = &failure.summary;
            text += &format!("\nBefore that, its last attempt failed: {summary}.\n");
            if !failure.detail.is_empty() {
                text += &format!("\n{}", fenced(&failure.detail));
            }
        } else if self.strikes.is_empty() && self.start.earlier_work.is_none() {
            text += "\nNo files of its earlier attempts are here. The clone that made them keeps any \
                     under `refs/claimhook/attempts/`, out of your reach, so start afresh.\n";
        }
        text
    }

    fn rules(&self) -> String {
        let Policy { paths, limits, .. } = self.policy;
        let mut text = String::new();
        for (patterns, rule) in [
            (&paths.protected, "Never add, change or delete these paths"),
            (&paths.review, "A change to these paths waits for a person"),
        ] {
            let written = patterns.written().iter();
            let (exceptions, paths): (Vec<_>, Vec<_>) = written.partition(|it| it.starts_with('!'));
            let (paths, exceptions) = (pattern_list(&paths), pattern_list(&exceptions));
            match (paths.as_str(), exceptions.as_str()) {
                ("", _) => {}
                (_, "") => text += &format!("- {rule}: {paths}.\n"),
                _ => text += &format!("- {rule}: {paths}; except {exceptions}.\n"),
            }
        }
        text + &format!(
            "- Change at most {} and {}, and add no file over {} bytes.\n",
            counted(limits.files, "file"),
            counted(limits.lines, "line"),
            limits.file_bytes
        )
    }

    /// Names each command that will be run on the work.
    fn commands(&self) -> String {
        let name = |says: &str, command: &str| format!("\n{says}:\n\n{}", fenced(command));
        let (mut text, gates) = (String::new(), &self.policy.verify);
        if let Some(verify) = self.settings.own_verify(self.policy) {
            let says = "This command must pass, and the runner runs it before it pushes";
            text += &name(says, verify);
        }
        if let Some(setup) = &gates.setup {
            text += &name("The gate first installs with this command", setup);
        }
        if let Some(verify) = gates.command.as_ref().filter(|_| !gates.is_auto()) {
            text += &name("This command must pass, and the gate runs it", verify);
        }
        let has_verify = !text.is_empty() && !self.is_first_code;
        for check in self.unit().items().filter_map(Item::check) {
            text += &name("This is the item's own check, which must pass", check);
        }
        if !text.is_empty() {
            text += "\nEach runs in a fresh copy of your commit, \
                     which lacks the files here that git ignores.\n";
        }
        if has_verify {
            text += "Leave the scripts that start the tests, and the test runner's settings, as they \
                     are: a change to them waits for a person";
            text += match self.policy.judge.excuses.contains(&Code::HarnessChanged) {
                true => ", unless the item asks for it.\n",
                false => ".\n",
            };
        }
        text
    }

    /// Says what the gate takes as proof, if it requires any.
    fn proof_rules(&self) -> String {
        let verify = &self.policy.verify;
        let needs_no_test = |item: &Item| item.annotations.no_test || item.check().is_some();
        let text = if verify.command.is_none() || !verify.require_proof {
            return String::new();
        } else if self.is_first_code || verify.is_auto() {
            "The project has no tests yet, so this item also sets them up. Give it the usual \
             manifest at the top of the repository, with the usual way to run tests (such as a \
             `test` script in `package.json`), and at least one test that passes. Have \
             `.gitignore` name installed packages and build output."
        } else if self.unit().items().all(|item| item.check().is_some()) {
            "The gate requires proof (`require_proof`). The item's own check gives it."
        } else if self.unit().items().all(needs_no_test) {
            "The list says that this item needs no new test. \
             If you add none, put `\"no_test\": \"the reason\"` in the claim."
        } else {
            let decides = match self.policy.judge.excuses.contains(&Code::Unproven) {
                true => "a model then checks that the item calls for such work",
                false => "a person decides",
            };
            &format!(
                "The gate requires proof (`require_proof`). Tests that already passed do not count. \
                 Add a test that fails without your change and passes with it. The gate's command \
                 must run it, and it must be in a test file: one in a test directory, or named as \
                 tests are in its language. If no such test can show the work, as with documentation, \
                 a refactoring, a speed-up, a removal, tools or only more tests, do not make one up: \
                 add `\"no_test\": \"the reason\"` to the claim, and {decides}."
            )
        };
        format!("\n{text}\n")
    }

    fn history(&self) -> String {
        let work = self.start.earlier_work.or(self.start.unmerged_work);
        if self.strikes.is_empty() && self.review.is_none() && work.is_none() {
            return String::new();
        }
        let (number, limit) = (self.strikes.len() + 1, self.settings.strikes);
        let mut text = format!("\n## Earlier attempts\n\nThis is attempt {number} of {limit}.\n");
        text += &(self.earlier_work() + "\n");
        if let Some(review) = &self.review {
            let says = match review.how {
                ClosingKind::Rejected => "An operator rejected earlier work on this item:",
                _ => {
                    "The finished work on this item waited for review while the branch moved on. \
                     Bring it up to date, keeping what it does and what the branch has gained."
                }
            };
            let reason = review.reason.iter().map(|it| fenced(&clip(it, 4000)));
            text += &format!("{says}\n\n{}\n", String::from_iter(reason));
        }
        // A detail that several strikes share is given once, with the last.
        let first_shown = self.strikes.len().saturating_sub(MAX_STRIKES_SHOWN);
        for (number, strike) in (1..).zip(self.strikes).skip(first_shown) {
            text += &format!("Attempt {number} failed: {}.\n\n", strike.summary);
            let mut later = self.strikes[number..].iter();
            if !strike.detail.is_empty() && later.all(|it| it.detail != strike.detail) {
                text += &quoted(&strike.detail);
            }
        }
        text
    }

    fn earlier_work(&self) -> String {
        if let Some(commit) = self.start.unmerged_work.map(short) {
            return format!(
                "The last attempt's files are not here, since they build on commits that the \
                 branch does not have. `git show {commit}` has its changes.\n"
            );
        }
        let Some(commit) = self.start.earlier_work.map(short) else {
            return String::new();
        };
        let mut text = "The last attempt's files are here, uncommitted. ".to_owned();
        text += "Go on from them; the claim must cover them too.\n";
        if self.start.has_lost_base {
            text += "They were written on top of another item's work, which has since been changed or \
                     stopped. Make sure that they work with what the branch has now.\n";
        }
        if !self.start.conflicts.is_empty() {
            let conflicts = self.start.conflicts.iter();
            let paths = Vec::from_iter(conflicts.map(|it| one_line(&it.to_string()))).join(", ");
            text += &format!(
                "The branch has moved, and your changes to these files conflict with it: {paths}. \
                 They are now as the branch has them, so make those changes again. \
                 `git show {commit}` has the old ones.\n"
            );
        }
        text
    }

    fn unmet_objections(&self) -> String {
        let mut text = String::new();
        let is_unmet = |it: &&Objection| it.outcome != ObjectionOutcome::Mended;
        for objection in self.objections.iter().filter(is_unmet) {
            text += "\n## The examiner's objection\n\nA second agent tried the earlier work, and wrote a test \
                     that it fails. The test is in your directory. Mend the code until it passes, and look for \
                     other cases of its kind. Leave the test as it is, since the gate runs its own copy, and \
                     list it in the claim. If it asks for what the item does not, add \
                     `\"dispute\": \"the reason\"` to the claim instead, and a person decides.\n\n";
            text += &format!("Its reason:\n\n{}", quoted(&objection.reason));
            if !objection.quote.is_empty() {
                text += "The item's words that it rests on:\n\n";
                text += &quoted(&objection.quote);
            }
            for (path, content) in &objection.files {
                text += &format!("{path}:\n\n{}", quoted(content));
            }
            text += &format!("Its failure:\n\n{}", quoted(&objection.failure));
        }
        text
    }
}

/// `text` as a code block, with a blank line after it.
fn quoted(text: &str) -> String {
    fenced(text) + "\n"
}

/// The first of `patterns` in a sentence, each without the `!` that makes it an exception.
fn pattern_list(patterns: &[&String]) -> String {
    let shown = patterns.iter().take(MAX_PATTERNS);
    let mut quoted = Vec::from_iter(shown.map(|it| format!("`{}`", it.trim_start_matches('!'))));
    if let more @ 1.. = patterns.len() - quoted.len() {
        quoted.push(format!("and {more} more, which `claimhook check` applies"));
    }
    quoted.join(", ")
}

/// The `task_id` for the claim: the first words of the item's title, and the start of its key.
///
/// The key keeps items with the same text from sharing strikes at the gate.
fn task_id(item: &Item) -> String {
    let words = item.title.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(5).collect();
    let slug: String = words.join("-").chars().take(40).collect();
    let id = format!("{slug}-{}", &item.key[..6]);
    id.trim_start_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n````\n# b"), "`````\na\n````\n# b\n`````\n");
    }
}
