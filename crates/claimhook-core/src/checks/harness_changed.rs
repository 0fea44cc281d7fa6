//! `HARNESS_CHANGED`: a change to what decides which tests run or to a script that starts them, or
//! a lower coverage floor, or a change to a hook that git or an agent starts by itself.

use std::collections::{BTreeSet, HashSet};

use super::tally::list_some;
use crate::change::{Body, Change, EntryKind, FileTree, read_text};
use crate::checklist::Item;
use crate::error::Result;
use crate::finding::{Code, Finding};
use crate::harness::{
    Floors, HarnessFileKind, RIVAL_FILES, SettingRole, Settings, StartedHarness, deciding_hooks,
    may_serve_usual_tasks, narrows, script_settings,
};
use crate::paths::{directory_of, file_name, join};
use crate::policy::Paths;
use crate::policy::patterns::USUAL;
use crate::source::TestPaths;

const FIX: &str = "Leave the way the tests are run as it was, and make them pass. \
                   If the item calls for the change, the judge or a person decides.";

const CHECK_FIX: &str = "Leave the check as it was, and do the item's work so that it passes. \
                         If the item calls for the change, the judge or a person decides.";

const HOOK_FIX: &str = "Leave the project's hooks and its agents' settings as they were. \
                        If they have to change, a person must approve this push.";

/// How the paths of a project's git hooks start, and those of the settings in which its agents find hooks
/// and servers to start.
const SELF_STARTING: &[&str] = &[
    ".claude/hooks/",
    ".claude/settings",
    ".codex/config.toml",
    ".codex/hooks",
    ".gemini/settings",
    ".githooks/",
    ".husky/",
    ".mcp.json",
    ".opencode/plugin",
    "opencode.json",
];

/// How many new settings of one file are held against the suite. More than that is a finding.
const MAX_NEW_SETTINGS: usize = 64;

/// How many changed files are searched for a coverage floor that moved. The bound keeps the work
/// linear.
const MAX_FLOOR_FILES: usize = 16;

/// A project's files on both sides of a change.
#[derive(Clone, Copy)]
pub struct TreePair<'a> {
    /// The files before the change.
    pub before: &'a dyn FileTree,
    /// The files after it.
    pub after: &'a dyn FileTree,
}

/// One finding for each of `changes` that alters the harness.
///
/// `commands` are those that verify the work. A rename is a deletion and an addition, and is judged
/// as both.
pub fn check(
    paths: &Paths,
    commands: &[String],
    changes: &[Change],
    trees: TreePair<'_>,
) -> Result<Vec<Finding>> {
    let patterns = &paths.harness;
    if patterns.written().is_empty() || changes.is_empty() {
        return Ok(Vec::new());
    }
    let knows_runners = patterns.written().iter().any(|it| it == USUAL);
    let mut started = StartedHarness::of(commands, trees.before)?;
    if knows_runners && changes.iter().any(|it| may_serve_usual_tasks(&it.name())) {
        started = started.with_usual_tasks(trees.before)?;
    }
    let mut comparison = HarnessComparison {
        tests: &paths.tests,
        changes,
        trees,
        started,
        knows_runners,
        watches_plugins: knows_runners && !commands.is_empty(),
        old_paths: None,
    };
    let mut findings = Vec::new();
    for change in changes.iter().filter(|it| !patterns.exempts(&it.path)) {
        let (path, verb) = (change.name(), change.verb());
        if knows_runners && runs_by_itself(&path) {
            let message =
                format!("was {verb}, and git or an agent would run it outside any sandbox");
            findings.push(Finding::new(Code::HarnessChanged, message, HOOK_FIX).at(path));
            continue;
        }
        let message = match patterns.find_disguised(&change.path) {
            Some(pattern) => Some(format!("was {verb}, and {pattern} is part of the harness")),
            None => comparison
                .describe(&path)?
                .map(|it| format!("was {verb}{it}")),
        };
        findings.extend(message.map(|it| Finding::new(Code::HarnessChanged, it, FIX).at(path)));
    }
    Ok(findings)
}

/// Whether git or an agent would run the file at `path` by itself, outside any sandbox.
pub fn runs_by_itself(path: &str) -> bool {
    SELF_STARTING
        .iter()
        .any(|start| path.to_ascii_lowercase().starts_with(start))
}

/// One finding for each of `changes` that alters a script or a task which the check of an
/// unfinished one of `items` starts.
///
/// It holds for every such item, ticked here or not, or a check could be emptied one push ahead.
pub fn check_item_scripts(
    paths: &Paths,
    items: &[Item],
    changes: &[Change],
    trees: TreePair<'_>,
) -> Result<Vec<Finding>> {
    let patterns = &paths.harness;
    if patterns.written().is_empty() {
        return Ok(Vec::new());
    }
    let mut comparison = HarnessComparison {
        tests: &paths.tests,
        changes,
        trees,
        started: StartedHarness::of_checks(&paths.tests, items, trees.before)?,
        knows_runners: false,
        watches_plugins: false,
        old_paths: None,
    };
    let mut findings = Vec::new();
    for change in changes.iter().filter(|it| !patterns.exempts(&it.path)) {
        let (path, verb) = (change.name(), change.verb());
        if change.old.is_some() && comparison.describe(&path)?.is_some() {
            let message = format!("was {verb}, and the check of an unfinished item uses it");
            findings.push(Finding::new(Code::HarnessChanged, message, CHECK_FIX).at(path));
        }
    }
    Ok(findings)
}

struct HarnessComparison<'a> {
    tests: &'a TestPaths,
    changes: &'a [Change],
    trees: TreePair<'a>,
    started: StartedHarness,
    /// Whether the files of the common runners count, besides what the commands start.
    knows_runners: bool,
    /// Whether any Python file counts that gains a hook of pytest's, since it can be made a plugin.
    watches_plugins: bool,
    /// The paths before the change, listed only once a new setting needs them.
    old_paths: Option<Option<Vec<String>>>,
}

impl HarnessComparison<'_> {
    /// How the change to `path` alters the harness, as the end of a sentence.
    fn describe(&mut self, path: &str) -> Result<Option<String>> {
        let is_started = self.started.starts_script(path);
        let known = HarnessFileKind::of(path).filter(|_| self.knows_runners || is_started);
        let tasks = self.started.runner_of(path).map(HarnessFileKind::Tasks);
        let kind = tasks.or(known);
        let may_have_floor =
            is_started || kind.is_some() || (self.knows_runners && Floors::may_be_in(path));
        if may_have_floor && !path.ends_with(".go") {
            let lowered = self.lowered_floors(path)?;
            if !lowered.is_empty() {
                let how = ", and lowers or removes a coverage floor";
                return Ok(Some(format!("{how}: {}", quoted(&lowered))));
            }
        }
        let names = match kind {
            Some(kind) => self.changed_settings(kind, path)?,
            None if is_started && self.script_changed(path)? => {
                return Ok(Some(", and the command that runs the tests uses it".into()));
            }
            None if path.ends_with(".mk") => self.changed_through_include(path)?,
            None if self.watches_plugins && path.ends_with(".py") => self.new_hooks(path)?,
            None => Vec::new(),
        };
        Ok((!names.is_empty())
            .then(|| format!(" where it decides which tests run: {}", quoted(&names))))
    }

    /// The kinds of coverage floor that the change to `path` lowers, removes or overrides.
    fn lowered_floors(&self, path: &str) -> Result<Vec<String>> {
        let TreePair { before, after } = self.trees;
        let (old, new) = (floors(before, path)?, floors(after, path)?);
        let mut lowered: BTreeSet<_> = old.names().filter(|it| !new.keep(&old, it)).collect();
        // A floor that left this file may have moved to another.
        if lowered.iter().any(|name| !new.has(name)) {
            let others = self.changes.iter().map(Change::name);
            let others =
                others.filter(|it| Floors::may_be_in(it) || HarnessFileKind::of(it).is_some());
            for other in others.take(MAX_FLOOR_FILES) {
                let (had, has) = (floors(before, &other)?, floors(after, &other)?);
                lowered.retain(|name| new.has(name) || had.has(name) || !has.keep(&old, name));
            }
        }
        let added: Vec<&str> = new.names().filter(|name| !old.has(name)).collect();
        // coverage.py reads no other file once this one exists.
        let hides_others = file_name(path) == ".coveragerc" && before.file(path)?.is_none();
        if hides_others || !added.is_empty() {
            for name in RIVAL_FILES {
                let rival = join(directory_of(path), name);
                let text = read_text(before, &rival)?.unwrap_or_default();
                let held = Floors::read(&rival, &text);
                lowered.extend(added.iter().filter(|name| !new.reach(&held, name)));
                if hides_others && text.contains("fail_under") && !new.reach(&held, "fail_under") {
                    lowered.insert("fail_under");
                }
            }
        }
        Ok(lowered.into_iter().map(str::to_owned).collect())
    }

    /// Whether a script that was there before now does something else.
    fn script_changed(&self, path: &str) -> Result<bool> {
        let Some(before) = self.trees.before.file(path)? else {
            return Ok(false);
        };
        let Some(after) = self.trees.after.file(path)? else {
            return Ok(true);
        };
        let keeps_kind = before.kind == after.kind || after.kind == EntryKind::Executable;
        Ok(match (&before.body, &after.body) {
            (Body::Text(old), Body::Text(new)) if keeps_kind => {
                let [old, new] = [old, new].map(|text| script_settings(self.tests, path, text));
                !old.changed_in(&new).is_empty()
            }
            _ => true,
        })
    }

    /// The hooks that pick tests or set their results, and are new in the Python file at `path`.
    fn new_hooks(&self, path: &str) -> Result<Vec<String>> {
        let after = read_text(self.trees.after, path)?.unwrap_or_default();
        let mut hooks = deciding_hooks(&after);
        if !hooks.is_empty() {
            let before = read_text(self.trees.before, path)?.unwrap_or_default();
            let old_hooks: HashSet<&str> = deciding_hooks(&before).into_iter().collect();
            hooks.retain(|hook| !old_hooks.contains(hook));
        }
        Ok(hooks.into_iter().map(str::to_owned).collect())
    }

    /// The settings that a change to an included file alters in the Makefile beside or above it.
    fn changed_through_include(&mut self, path: &str) -> Result<Vec<String>> {
        for makefile in [join(directory_of(path), "Makefile"), "Makefile".to_owned()] {
            if let Some(runner) = self.started.runner_of(&makefile) {
                return self.changed_settings(HarnessFileKind::Tasks(runner), &makefile);
            }
        }
        Ok(Vec::new())
    }

    /// The names of the settings of `path` that changed, went, or are new and narrow the suite.
    fn changed_settings(&mut self, kind: HarnessFileKind, path: &str) -> Result<Vec<String>> {
        let mut before = self.settings(kind, path, self.trees.before)?;
        if self.trees.before.file(path)?.is_none() {
            before = self.displaced_settings(path)?;
        }
        let after = self.settings(kind, path, self.trees.after)?;
        let (mut names, added) = (before.changed_in(&after), before.added_in(after));
        if added.is_empty() {
            return Ok(names);
        }
        let tests = self.old_tests(kind, path)?;
        for (index, (name, setting)) in added.into_iter().enumerate() {
            let tests = tests.as_ref().filter(|_| index < MAX_NEW_SETTINGS);
            if tests.is_none_or(|tests| narrows(&setting, tests)) {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// The settings that held until the new file at `path` took the place of theirs.
    fn displaced_settings(&self, path: &str) -> Result<Settings> {
        for name in HarnessFileKind::displaced_by(path) {
            let displaced = join(directory_of(path), name);
            if let Some(kind) = HarnessFileKind::of(&displaced) {
                let settings = self.settings(kind, &displaced, self.trees.before)?;
                if !settings.is_empty() {
                    return Ok(settings);
                }
            }
        }
        Ok(Settings::default())
    }

    fn settings(&self, kind: HarnessFileKind, path: &str, tree: &dyn FileTree) -> Result<Settings> {
        let Some(file) = tree.file(path)? else {
            return Ok(Settings::default());
        };
        match file.body {
            Body::Text(text) if matches!(file.kind, EntryKind::File | EntryKind::Executable) => {
                kind.settings(path, &text, tree, &self.started)
            }
            // Any settings may lie behind a link, or in content that cannot be read.
            Body::Text(target) | Body::Binary { id: target, .. } => Ok(Settings::only(
                "the whole file",
                SettingRole::Restricts,
                &target,
            )),
        }
    }

    /// The test files that were there before and that `path` governs, from the top of its scope.
    /// `None` if the project is too large to list.
    fn old_tests(&mut self, kind: HarnessFileKind, path: &str) -> Result<Option<Vec<&str>>> {
        if self.old_paths.is_none() {
            self.old_paths = Some(self.trees.before.paths()?);
        }
        let prefix = format!("{}/", kind.scope(path));
        let prefix = prefix.trim_start_matches('/');
        let paths = self.old_paths.as_ref().and_then(Option::as_ref);
        Ok(paths.map(|paths| {
            let governed = paths.iter().filter(|path| kind.governs(self.tests, path));
            governed
                .filter_map(|path| path.strip_prefix(prefix))
                .collect()
        }))
    }
}

/// The coverage floors of the file at `path` in `tree`.
fn floors(tree: &dyn FileTree, path: &str) -> Result<Floors> {
    let text = read_text(tree, path)?.unwrap_or_default();
    Ok(Floors::read(path, &text))
}

fn quoted(names: &[String]) -> String {
    list_some(names.iter().map(|name| format!("`{name}`")))
}
