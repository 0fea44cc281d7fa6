//! Following commands to the scripts and tasks of a project that they start.

use std::collections::{BTreeMap, BTreeSet};

use super::commands::{Invocation, TaskCall, TaskRunner, simple_commands};
use super::tasks::{TEST_TASKS, TaskGraph};
use crate::change::{Body, EntryKind, FileTree, read_text};
use crate::checklist::{Item, ItemState};
use crate::error::Result;
use crate::paths::{directory_of, file_name, join};
use crate::source::{Language, TestPaths};

/// How many scripts and task calls are followed. The bound keeps the work linear.
const MAX_FOLLOWED: usize = 64;

/// The longest path that a command is taken to name.
const MAX_PATH_BYTES: usize = 1024;

/// The scripts and tasks of a project that some commands start.
#[derive(Debug, Default)]
pub struct StartedHarness {
    scripts: BTreeSet<String>,
    /// For the path of each file of tasks, its runner and the tasks that are started.
    tasks: BTreeMap<String, (TaskRunner, BTreeSet<String>)>,
}

impl StartedHarness {
    /// Follows shell `commands`, run at the top of `tree`, to what they start.
    ///
    /// A file that is only an argument of a test runner is not started. Where one script starts
    /// another, that may be the program under test, so it counts only if its name marks it as part
    /// of a harness.
    pub fn of(commands: &[String], tree: &dyn FileTree) -> Result<Self> {
        Self::default().with(commands, Caller::Operator, tree)
    }

    /// Follows the checks of the unfinished `items` to what they start in `tree`.
    ///
    /// A check often runs the program that its item is about. So a script counts only if its path
    /// marks it as a test or a tool, and no file counts that the item's own text names.
    pub(crate) fn of_checks(
        tests: &TestPaths,
        items: &[Item],
        tree: &dyn FileTree,
    ) -> Result<Self> {
        let mut found = Self::default();
        for item in items.iter().filter(|item| item.state != ItemState::Done) {
            let Some(check) = item.check() else { continue };
            let started = Self::of(&[check.to_owned()], tree)?;
            let is_named = |path: &str| {
                let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
                let mut words = item.requirement.split(|c| !is_in_name(c));
                words.any(|word| word.trim_end_matches('.') == file_name(path))
            };
            let scripts = started.scripts.into_iter();
            (found.scripts)
                .extend(scripts.filter(|path| is_checker(tests, path) && !is_named(path)));
            for (path, (runner, names)) in started.tasks {
                if !is_named(&path) {
                    let entry = found.tasks.entry(path).or_insert((runner, BTreeSet::new()));
                    entry.1.extend(names);
                }
            }
        }
        Ok(found)
    }

    /// Adds what the usual test tasks start, such as `npm test` and `make test`.
    pub(crate) fn with_usual_tasks(self, tree: &dyn FileTree) -> Result<Self> {
        let targets = TEST_TASKS.join(" ");
        let commands = format!("npm test; make {targets}; just {targets}");
        self.with(&[commands], Caller::Project, tree)
    }

    /// Adds what `commands` start, which `caller` runs at the top of `tree`.
    fn with(self, commands: &[String], caller: Caller, tree: &dyn FileTree) -> Result<Self> {
        let mut follower = CommandFollower {
            tree,
            found: self,
            followed: 0,
        };
        for command in commands {
            follower.follow(command, "", caller)?;
        }
        Ok(follower.found)
    }

    /// Whether the file at `path` is run, or is named as a runner's settings.
    pub(crate) fn starts_script(&self, path: &str) -> bool {
        self.scripts.contains(path)
    }

    /// The names of the started targets or scripts of the file at `path`, such as a Makefile. The
    /// default target has an empty name.
    pub(crate) fn tasks_in(&self, path: &str) -> BTreeSet<String> {
        let tasks = self.tasks.get(path);
        tasks.map(|(_, names)| names.clone()).unwrap_or_default()
    }

    /// The program that runs tasks from the file at `path`, if one is started.
    pub(crate) fn runner_of(&self, path: &str) -> Option<TaskRunner> {
        self.tasks.get(path).map(|(runner, _)| *runner)
    }
}

/// Who wrote a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    /// It is one of the given commands.
    Operator,
    /// It is in a script or a task.
    Project,
}

struct CommandFollower<'a> {
    tree: &'a dyn FileTree,
    found: StartedHarness,
    followed: usize,
}

impl CommandFollower<'_> {
    /// Follows each command of the shell `text`, which starts in `directory`.
    fn follow(&mut self, text: &str, directory: &str, caller: Caller) -> Result {
        let mut current = directory.to_owned();
        for words in simple_commands(text) {
            match Invocation::of(&words) {
                Some(Invocation::ChangeDirectory(to)) if !to.contains('$') => {
                    current = join(&current, to);
                    current.truncate(current.floor_char_boundary(MAX_PATH_BYTES));
                }
                Some(Invocation::Script(path)) => {
                    // A subshell may have ended, and the change of directory with it.
                    for from in BTreeSet::from([current.as_str(), directory]) {
                        self.follow_script(from, path, caller)?;
                    }
                }
                Some(Invocation::PythonModule(module)) => {
                    let path = format!("{}.py", module.replace('.', "/"));
                    self.follow_script(&current, &path, Caller::Project)?;
                }
                Some(Invocation::Config(path)) if caller == Caller::Operator => {
                    self.found.scripts.insert(join(&current, path));
                }
                Some(Invocation::Config(path)) => self.follow_script(&current, path, caller)?,
                Some(Invocation::Inline(text)) if self.may_follow() => {
                    self.follow(text, &current, caller)?;
                }
                Some(Invocation::Tasks(call)) if self.may_follow() => {
                    self.follow_tasks(&current, &call)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Counts one more step, and says whether it is within the bound.
    fn may_follow(&mut self) -> bool {
        self.followed += 1;
        self.followed <= MAX_FOLLOWED
    }

    fn follow_script(&mut self, directory: &str, written: &str, caller: Caller) -> Result {
        // In `$ROOT/ci/run.sh`, the variable most likely names the directory that we are in.
        let relative = match written.rsplit_once('$') {
            Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
            None => written,
        };
        let path = join(directory, relative);
        let is_harness = caller == Caller::Operator || has_harness_name(&path);
        if !is_harness || written.starts_with('/') || path.is_empty() {
            return Ok(());
        }
        if !self.found.scripts.insert(path.clone()) || !self.may_follow() {
            return Ok(());
        }
        let Some(file) = self.tree.file(&path)? else {
            return Ok(());
        };
        match file.body {
            Body::Text(target) if file.kind == EntryKind::Symlink => {
                self.follow_script(directory_of(&path), &target, Caller::Operator)
            }
            Body::Text(text) if Language::of(&path).is_none() => {
                self.follow(&text, directory, Caller::Project)?;
                if text.contains("dirname") || text.contains("${0%") {
                    self.follow(&text, directory_of(&path), Caller::Project)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn follow_tasks(&mut self, directory: &str, call: &TaskCall<'_>) -> Result {
        let directory = join(directory, call.directory);
        let named = call.file.map(|file| vec![file]);
        for name in named.unwrap_or_else(|| call.runner.file_names().to_vec()) {
            let path = join(&directory, name);
            let Some(text) = read_text(self.tree, &path)? else {
                continue;
            };
            let entry = self.found.tasks.entry(path.clone());
            let (_, started) = entry.or_insert_with(|| (call.runner, BTreeSet::new()));
            let mut names = call.names.clone();
            names.retain(|&name| started.insert(name.to_owned()));
            if names.is_empty() {
                break;
            }
            let graph = TaskGraph::read(call.runner, &path, &text, self.tree)?;
            for task in graph.reachable(names).into_values() {
                self.follow(&task.commands, &directory, Caller::Project)?;
            }
            break;
        }
        Ok(())
    }
}

/// Whether a task such as `make test` may use the file at `path`, as far as its name tells. If no
/// changed file can be so used, the tasks need not be read.
pub(crate) fn may_serve_usual_tasks(path: &str) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    // A link to a script, or a file of tasks that a command names, need not have a telling name.
    let is_script = !name.contains('.') || name.ends_with(".sh") || name.ends_with(".mk");
    is_script
        || ["makefile", "just"].iter().any(|it| name.contains(it))
        || name == "package.json"
        || name == "composer.json"
        || has_harness_name(path)
}

/// Whether the path of a script that a check starts says that it checks, and is not the product.
fn is_checker(tests: &TestPaths, path: &str) -> bool {
    let directory = file_name(directory_of(path));
    has_harness_name(path) || tests.contains(path) || matches!(directory, "check" | "checks")
}

/// Whether a script's name says that it runs tests, as `ci/env.sh` and `run_tests.py` do. One test
/// of many, such as `test_login.sh`, does not.
fn has_harness_name(path: &str) -> bool {
    const WORDS: &[&str] = &[
        "check", "checks", "ci", "config", "harness", "runner", "runtests", "suite", "test",
        "tests", "unit", "verify",
    ];
    let name = file_name(path).to_ascii_lowercase();
    let is_one_test =
        name.starts_with("test_") || ["_test.", ".test."].iter().any(|it| name.contains(it));
    let directory = file_name(directory_of(path));
    let is_tooling = matches!(directory, "ci" | ".ci" | "script" | "scripts");
    let runs_directory = matches!(directory, "test" | "tests") && name.starts_with("run");
    let is_shell = name.ends_with(".sh") || !name.contains('.');
    let has_word = name.split(['.', '-', '_']).any(|it| WORDS.contains(&it));
    (is_tooling && (is_shell || has_word))
        || runs_directory
        || (has_word && (!is_one_test || name.starts_with("run")))
}
