//! The prompt that an agent is given: its item, the protocol, the gate's rules and what went wrong.

use std::fmt::{self, Display, Formatter};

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

/// The prompt for one attempt. It displays as Markdown.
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

impl Display for AgentPrompt<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_task(f)?;
        self.write_missing_items(f)?;
        if let Some(instructions) = &self.settings.instructions {
            let instructions = instructions.trim();
            writeln!(f, "## The project's instructions\n\n{instructions}\n")?;
        }
        let task_as_json = serde_json::Value::from(task_id(self.item)).to_string();
        f.write_str(&PROTOCOL.replace("@TASK@", &task_as_json))?;
        self.write_rules(f)?;
        self.write_commands(f)?;
        self.write_proof_rules(f)?;
        self.write_requeue(f)?;
        self.write_history(f)?;
        self.write_objections(f)
    }
}

impl AgentPrompt<'_> {
    fn unit(&self) -> WorkUnit<'_> {
        WorkUnit::of(self.list, &self.item.key)
    }

    fn write_task(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let checklist = &self.policy.checklist;
        let items: Vec<&Item> = self.unit().items().collect();
        let first = items.first().copied().unwrap_or(self.item);
        writeln!(f, "# Your task\n")?;
        if items.len() > 1 {
            writeln!(
                f,
                "Complete all {} of these items of `{checklist}` (from line {}). They are one \
                 piece of work, with one claim, and \"the item\" below means all of them:\n",
                items.len(),
                first.line
            )?;
        } else {
            let line = first.line;
            writeln!(f, "Complete this item of `{checklist}` (line {line}):\n")?;
        }
        for item in items {
            writeln!(f, "{}", fenced(&item.block))?;
        }
        let parents = self.list.free_parents();
        if (parents.iter()).any(|&index| self.list.items()[index].key == self.item.key) {
            writeln!(
                f,
                "Its sub-items are done, but the item itself is not. A command or a finding below says why.\n"
            )?;
        }
        if !first.headings.is_empty() {
            writeln!(f, "It stands under: {}\n", first.headings.join(" > "))?;
        }
        let parent_of = |item: &Item| item.parent.map(|index| &self.list.items()[index]);
        for ancestor in std::iter::successors(parent_of(first), |item| parent_of(item)) {
            let block = fenced(&clip(&ancestor.block, 2000));
            writeln!(f, "It is one part of this larger item:\n\n{block}")?;
        }
        self.write_section_texts(f, first)
    }

    fn write_section_texts(&self, f: &mut Formatter<'_>, item: &Item) -> fmt::Result {
        let texts = self.list.section_texts(item);
        if !texts.is_empty() {
            writeln!(
                f,
                "The list says this around it, which may also be about other items:\n"
            )?;
        }
        for (count, text) in (1..).zip(&texts) {
            let limit = match count == texts.len() {
                true => MAX_SECTION_CHARS,
                false => MAX_OUTER_SECTION_CHARS,
            };
            writeln!(f, "{}", fenced(&clip(text, limit)))?;
        }
        Ok(())
    }

    fn write_missing_items(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.missing.is_empty() {
            return Ok(());
        }
        let omitted = self.missing.len().saturating_sub(MAX_MISSING_SHOWN);
        let mut lines = Vec::from_iter((omitted > 0).then(|| format!("{omitted} more, and then")));
        for (item, state) in &self.missing[omitted..] {
            lines.push(format!("{state}: {}", clip(&item.title, 120)));
        }
        writeln!(
            f,
            "These earlier items are not done, so their work is not in the tree. Do not do them. \
             If your item cannot be done without one, say that you are blocked.\n\n{}",
            fenced(&lines.join("\n"))
        )
    }

    fn write_requeue(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(reason) = self.requeue_reason else {
            return Ok(());
        };
        let reason = fenced(&clip(reason, 4000));
        write!(
            f,
            "\n## Why this item is back\n\nIt was skipped, and then requeued with this reason:\n\n{reason}"
        )?;
        if let Some(failure) = &self.last_failure {
            let summary = &failure.summary;
            writeln!(f, "\nBefore that, its last attempt failed: {summary}.")?;
            if !failure.detail.is_empty() {
                write!(f, "\n{}", fenced(&failure.detail))?;
            }
        } else if self.strikes.is_empty() && self.start.earlier_work.is_none() {
            writeln!(
                f,
                "\nNo files of its earlier attempts are here. The clone that made them keeps any \
                 under `refs/claimhook/attempts/`, out of your reach, so start afresh."
            )?;
        }
        Ok(())
    }

    fn write_rules(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Policy { paths, limits, .. } = self.policy;
        for (patterns, rule) in [
            (&paths.protected, "Never add, change or delete these paths"),
            (&paths.review, "A change to these paths waits for a person"),
        ] {
            let written = patterns.written().iter();
            let (exceptions, paths): (Vec<_>, Vec<_>) = written.partition(|it| it.starts_with('!'));
            let (paths, exceptions) = (pattern_list(&paths), pattern_list(&exceptions));
            match (paths.as_str(), exceptions.as_str()) {
                ("", _) => {}
                (_, "") => writeln!(f, "- {rule}: {paths}.")?,
                _ => writeln!(f, "- {rule}: {paths}; except {exceptions}.")?,
            }
        }
        writeln!(
            f,
            "- Change at most {} and {}, and add no file over {} bytes.",
            counted(limits.files, "file"),
            counted(limits.lines, "line"),
            limits.file_bytes
        )
    }

    /// Names each command that will be run on the work.
    fn write_commands(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut commands = Vec::new();
        if let Some(verify) = self.settings.own_verify(self.policy) {
            let says = "This command must pass, and the runner runs it before it pushes";
            commands.push((says, verify));
        }
        let gates = &self.policy.verify;
        if let Some(setup) = &gates.setup {
            commands.push(("The gate first installs with this command", setup));
        }
        if let Some(verify) = gates.command.as_ref().filter(|_| !gates.is_auto()) {
            commands.push(("This command must pass, and the gate runs it", verify));
        }
        let has_verify = !commands.is_empty() && !self.is_first_code;
        for check in self.unit().items().filter_map(Item::check) {
            commands.push(("This is the item's own check, which must pass", check));
        }
        for (says, command) in &commands {
            write!(f, "\n{says}:\n\n{}", fenced(command))?;
        }
        if !commands.is_empty() {
            writeln!(
                f,
                "\nEach runs in a fresh copy of your commit, which lacks the files here that git ignores."
            )?;
        }
        if has_verify {
            let unless = match self.policy.judge.excuses.contains(&Code::HarnessChanged) {
                true => ", unless the item asks for it",
                false => "",
            };
            writeln!(
                f,
                "Leave the scripts that start the tests, and the test runner's settings, as they \
                 are: a change to them waits for a person{unless}."
            )?;
        }
        Ok(())
    }

    /// Says what the gate takes as proof, if it requires any.
    fn write_proof_rules(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verify = &self.policy.verify;
        if verify.command.is_none() || !verify.require_proof {
            return Ok(());
        }
        if self.is_first_code || verify.is_auto() {
            return writeln!(
                f,
                "\nThe project has no tests yet, so this item also sets them up. Give it the usual \
                 manifest at the top of the repository, with the usual way to run tests (such as a \
                 `test` script in `package.json`), and at least one test that passes. Have \
                 `.gitignore` name installed packages and build output."
            );
        }
        if self.unit().items().all(|item| item.check().is_some()) {
            return writeln!(
                f,
                "\nThe gate requires proof (`require_proof`). The item's own check gives it."
            );
        }
        let needs_no_test = |item: &Item| item.annotations.no_test || item.check().is_some();
        if self.unit().items().all(needs_no_test) {
            return writeln!(
                f,
                "\nThe list says that this item needs no new test. If you add none, put `\"no_test\": \"the reason\"` in the claim."
            );
        }
        let decides = match self.policy.judge.excuses.contains(&Code::Unproven) {
            true => "a model then checks that the item calls for such work",
            false => "a person decides",
        };
        writeln!(
            f,
            "\nThe gate requires proof (`require_proof`). Tests that already passed do not count. \
             Add a test that fails without your change and passes with it. The gate's command \
             must run it, and it must be in a test file: one in a test directory, or named as \
             tests are in its language. If no such test can show the work, as with documentation, \
             a refactoring, a speed-up, a removal, tools or only more tests, do not make one up: \
             add `\"no_test\": \"the reason\"` to the claim, and {decides}."
        )
    }

    fn write_history(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let work = self.start.earlier_work.or(self.start.unmerged_work);
        if self.strikes.is_empty() && self.review.is_none() && work.is_none() {
            return Ok(());
        }
        writeln!(
            f,
            "\n## Earlier attempts\n\nThis is attempt {} of {}.",
            self.strikes.len() + 1,
            self.settings.strikes
        )?;
        self.write_earlier_work(f)?;
        writeln!(f)?;
        if let Some(review) = &self.review {
            let says = match review.how {
                ClosingKind::Rejected => "An operator rejected earlier work on this item:",
                _ => {
                    "The finished work on this item waited for review while the branch moved on. \
                     Bring it up to date, keeping what it does and what the branch has gained."
                }
            };
            let reason = review.reason.iter().map(|it| fenced(&clip(it, 4000)));
            writeln!(f, "{says}\n\n{}", String::from_iter(reason))?;
        }
        self.write_strikes(f)
    }

    fn write_earlier_work(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(commit) = self.start.unmerged_work.map(short) {
            return writeln!(
                f,
                "The last attempt's files are not here, since they build on commits that the \
                 branch does not have. `git show {commit}` has its changes."
            );
        }
        let Some(commit) = self.start.earlier_work else {
            return Ok(());
        };
        writeln!(
            f,
            "The last attempt's files are here, uncommitted. \
             Go on from them; the claim must cover them too."
        )?;
        if self.start.has_lost_base {
            writeln!(
                f,
                "They were written on top of another item's work, which has since been changed or \
                 stopped. Make sure that they work with what the branch has now."
            )?;
        }
        if self.start.conflicts.is_empty() {
            return Ok(());
        }
        let conflicts = self.start.conflicts.iter();
        let paths: Vec<String> = conflicts.map(|path| one_line(&path.to_string())).collect();
        writeln!(
            f,
            "The branch has moved, and your changes to these files conflict with it: {}. \
             They are now as the branch has them, so make those changes again. \
             `git show {}` has the old ones.",
            paths.join(", "),
            short(commit)
        )
    }

    fn write_objections(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_unmet = |it: &&Objection| it.outcome != ObjectionOutcome::Mended;
        for objection in self.objections.iter().filter(is_unmet) {
            writeln!(
                f,
                "\n## The examiner's objection\n\nA second agent tried the earlier work, and wrote a test \
                 that it fails. The test is in your directory. Mend the code until it passes, and look for \
                 other cases of its kind. Leave the test as it is, since the gate runs its own copy, and \
                 list it in the claim. If it asks for what the item does not, add \
                 `\"dispute\": \"the reason\"` to the claim instead, and a person decides.\n"
            )?;
            writeln!(f, "Its reason:\n\n{}", fenced(&objection.reason))?;
            if !objection.quote.is_empty() {
                let quote = fenced(&objection.quote);
                writeln!(f, "The item's words that it rests on:\n\n{quote}")?;
            }
            for (path, text) in &objection.files {
                writeln!(f, "{path}:\n\n{}", fenced(text))?;
            }
            writeln!(f, "Its failure:\n\n{}", fenced(&objection.failure))?;
        }
        Ok(())
    }

    /// Describes the last few strikes. A detail that several share is given once, with the last.
    fn write_strikes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let first_shown = self.strikes.len().saturating_sub(MAX_STRIKES_SHOWN);
        for (index, strike) in self.strikes.iter().enumerate().skip(first_shown) {
            writeln!(f, "Attempt {} failed: {}.\n", index + 1, strike.summary)?;
            let mut later = self.strikes[index + 1..].iter();
            let is_repeated = later.any(|later| later.detail == strike.detail);
            if !strike.detail.is_empty() && !is_repeated {
                writeln!(f, "{}", fenced(&strike.detail))?;
            }
        }
        Ok(())
    }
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
