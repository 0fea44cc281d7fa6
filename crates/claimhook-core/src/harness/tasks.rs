//! Named tasks that use each other: the targets and variables of a Makefile or a justfile, and the
//! scripts of a `package.json` or a `composer.json`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::code_files::command_lines;
use super::commands::TaskRunner;
use super::data_files::{add_table, flatten};
use super::settings::{SettingRole, Settings};
use crate::change::{FileTree, read_text};
use crate::error::Result;
use crate::paths::{directory_of, join};
use crate::text::clip;

/// The tasks that run a project's tests, by convention.
pub(super) const TEST_TASKS: &[&str] = &["test", "tests", "check"];

/// A target, script or variable.
#[derive(Default)]
pub(super) struct TaskDefinition {
    /// What it has besides commands, such as prerequisites and conditions.
    pub header: String,
    /// Its shell text.
    pub commands: String,
    /// The names of the definitions that it may use. They need not exist.
    pub uses: Vec<String>,
}

/// The definitions of one file, by name.
#[derive(Default)]
pub(super) struct TaskGraph {
    pub definitions: BTreeMap<String, TaskDefinition>,
    /// Definitions that apply to every task, such as make's `SHELL`.
    pub global: Vec<String>,
}

impl TaskGraph {
    /// Reads `text`, the file at `path`, and the files in `tree` that it includes. The default
    /// target gets the empty name, and a variable `X` the name `$(X)`.
    pub fn read(runner: TaskRunner, path: &str, text: &str, tree: &dyn FileTree) -> Result<Self> {
        if matches!(runner, TaskRunner::Npm | TaskRunner::Composer) {
            return Ok(scripts_of(&parse(text)));
        }
        let mut reader = MakefileReader {
            is_just: runner == TaskRunner::Just,
            ..MakefileReader::default()
        };
        reader.read(text);
        for index in 0..MAX_FAN_OUT {
            let Some(included) = reader.includes.get(index) else {
                break;
            };
            if let Some(text) = read_text(tree, &join(directory_of(path), included))? {
                reader.read(&text);
            }
        }
        Ok(reader.graph)
    }

    /// The definitions that `roots` use, directly or not, with the roots themselves.
    pub fn reachable<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a str>,
    ) -> BTreeMap<&'a str, &'a TaskDefinition> {
        let mut found = BTreeMap::new();
        let mut pending: Vec<&str> = roots.into_iter().collect();
        while let Some(name) = pending.pop() {
            if let Some(definition) = self.definitions.get(name)
                && found.insert(name, definition).is_none()
            {
                pending.extend(definition.uses.iter().map(String::as_str));
            }
        }
        found
    }

    /// The settings that the test tasks and the `started` ones amount to.
    ///
    /// A main task is one setting with all that it uses, so that a new `pretest` or a newly set
    /// variable changes it. A task such as `test:e2e` is one of its own, and free to add.
    pub fn settings(&self, started: &BTreeSet<String>) -> Settings {
        /// How many main tasks are followed one by one. The bound keeps the work linear.
        const MAX_MAIN_TASKS: usize = 16;
        let mut settings = Settings::default();
        let text =
            |task: &TaskDefinition| format!("{} {}", task.header, command_lines(&task.commands));
        let mut main: BTreeSet<&str> = TEST_TASKS.iter().copied().collect();
        main.extend(started.iter().map(String::as_str));
        main.retain(|name| self.definitions.contains_key(*name));
        let mut covered = BTreeSet::new();
        for &root in main.iter().take(MAX_MAIN_TASKS) {
            let global = self.global.iter().map(String::as_str);
            let label = if root.is_empty() { "the default" } else { root };
            for (name, task) in self.reachable(global.chain([root])) {
                let value = format!("{name}: {}", text(task));
                settings.add(label, SettingRole::Command, &value);
                covered.insert(name);
            }
        }
        let names = self.definitions.keys().map(String::as_str);
        let others = names.filter(|name| is_further_test_task(name) || main.contains(name));
        for (name, task) in self.reachable(others) {
            if !covered.contains(name) {
                settings.add(name, SettingRole::Neutral, &text(task));
            }
        }
        settings
    }
}

/// Whether `name` is that of a task such as `test:e2e` or `unit-tests`, which no person watches.
fn is_further_test_task(name: &str) -> bool {
    let has = |words: &[&str]| name.split([':', '-', '_']).any(|it| words.contains(&it));
    has(&["test", "tests"]) && !has(&["watch", "debug", "ui", "clean"])
}

/// How many included files are read, and how many targets one rule may have.
const MAX_FAN_OUT: usize = 16;

/// Names that change how every recipe runs. `shell` is a setting of just.
const GLOBAL_NAMES: &[&str] = &[
    ".IGNORE",
    ".ONESHELL",
    ".SHELLFLAGS",
    "MAKEFLAGS",
    "SHELL",
    "shell",
    "GOFLAGS",
    "NODE_OPTIONS",
    "PYTEST_ADDOPTS",
];

#[derive(Default)]
struct MakefileReader {
    /// The file is a justfile.
    is_just: bool,
    graph: TaskGraph,
    /// The definitions that the next recipe line belongs to.
    targets: Vec<String>,
    /// The conditional directives that are open, outermost first.
    conditions: Vec<String>,
    includes: Vec<String>,
}

impl MakefileReader {
    fn read(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace("\\\n", " ");
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let is_indented = line.starts_with('\t') || (self.is_just && line.starts_with(' '));
            if is_indented && !self.targets.is_empty() {
                self.add_commands(line.trim().trim_start_matches('@'));
            } else if let Some(name) = line.strip_prefix("define ") {
                self.targets = vec![variable(name.trim_end_matches([' ', '=', ':']))];
                let body = lines.by_ref().take_while(|line| line.trim() != "endef");
                body.for_each(|line| self.add_commands(line));
            } else {
                self.read_statement(line.split('#').next().unwrap_or(line).trim());
            }
        }
    }

    /// Reads a line that is no part of a recipe.
    fn read_statement(&mut self, line: &str) {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        match first {
            "" => {}
            "ifeq" | "ifneq" | "ifdef" | "ifndef" => self.conditions.push(clip(line, 80).into()),
            "else" => {
                let outer = self.conditions.pop().unwrap_or_default();
                self.conditions
                    .push(clip(&format!("{line} {outer}"), 80).into());
            }
            "endif" => drop(self.conditions.pop()),
            "include" | "-include" | "sinclude" | "import" => {
                let paths = rest.split_whitespace();
                self.includes
                    .extend(paths.map(|path| path.trim_matches(['"', '\'']).to_owned()));
            }
            _ => self.read_definition(line),
        }
    }

    /// Reads an assignment or the first line of a rule.
    fn read_definition(&mut self, line: &str) {
        // A parameter of just may have a default, so there only a colon ends the name.
        let Some(at) = line.find(|c| c == ':' || (c == '=' && !self.is_just)) else {
            return;
        };
        let (left, right) = (&line[..at], line[at..].trim_start_matches(':'));
        if let Some(value) = right.strip_prefix('=') {
            let left = left.trim_end_matches(['?', '+', '!', ' ']);
            let name = left.rsplit(' ').next().unwrap_or(left);
            self.targets.clear();
            if name == ".DEFAULT_GOAL" {
                self.define("").uses = vec![value.trim().to_owned()];
            } else if !name.split('_').any(|it| it.eq_ignore_ascii_case("version")) {
                self.targets.push(variable(name));
                self.note_if_global(name, &variable(name));
                self.add_commands(value);
                self.targets.clear();
            }
            return;
        }
        let (prerequisites, recipe) = right.split_once(';').unwrap_or((right, ""));
        let names = left.trim_start_matches('@').split_whitespace();
        let count = if self.is_just { 1 } else { MAX_FAN_OUT };
        self.targets = names
            .take(count)
            .map(|name| clip(name, 200).into())
            .collect();
        let parameters = if self.is_just { left } else { "" };
        for name in self.targets.clone() {
            if !name.starts_with('.') && !self.graph.definitions.contains_key("") {
                self.define("").uses.push(name.clone());
            }
            self.note_if_global(&name, &name);
            let used = self.used_variables(prerequisites);
            let target = self.define(&name);
            target.header.extend([parameters, " ", prerequisites, " "]);
            let words = prerequisites.split_whitespace().map(str::to_owned);
            target.uses.extend(words.chain(used));
        }
        self.add_commands(recipe);
    }

    /// Adds a line of shell text to the current definitions.
    fn add_commands(&mut self, line: &str) {
        if line.trim().is_empty() || line.starts_with('#') {
            return;
        }
        let mut uses = self.used_variables(line);
        let calls_itself = ["MAKE", "make ", "just "]
            .iter()
            .any(|it| line.contains(it));
        if calls_itself && !line.contains(" -C") {
            uses.extend(line.split([' ', ';']).map(str::to_owned));
        }
        let condition = self.conditions.last().cloned().unwrap_or_default();
        uses.extend(self.used_variables(&condition));
        for name in &self.targets {
            let definition = self.graph.definitions.entry(name.clone()).or_default();
            definition.header.push_str(&condition);
            definition.commands.extend([line, "\n"]);
            definition.uses.extend(uses.iter().cloned());
        }
    }

    fn define(&mut self, name: &str) -> &mut TaskDefinition {
        self.graph.definitions.entry(name.to_owned()).or_default()
    }

    fn note_if_global(&mut self, name: &str, definition: &str) {
        if GLOBAL_NAMES.contains(&name) {
            self.graph.global.push(definition.to_owned());
        }
    }

    /// The variables that `text` may refer to. just names them with no sign, so any word may be one.
    fn used_variables(&self, text: &str) -> Vec<String> {
        let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
        if self.is_just {
            return text.split(|c| !is_name(c)).map(variable).collect();
        }
        let name_after_sign = |after: &str| {
            let after = after.trim_start_matches(['(', '{']);
            let after = after.strip_prefix("call ").unwrap_or(after);
            variable(after.split(|c| !is_name(c)).next().unwrap_or(""))
        };
        text.split('$').skip(1).map(name_after_sign).collect()
    }
}

fn variable(name: &str) -> String {
    format!("$({})", clip(name, 80))
}

/// The keys under which test runners keep their settings.
const RUNNER_KEYS: &[&str] = &["jest", "mocha", "ava", "vitest", "tap", "jasmine"];

/// Text that marks a command as one that runs other scripts by name, as in `npm run lint` or
/// Composer's `@lint`.
const SCRIPT_CALLERS: &[&str] = &[
    "npm", "yarn", "bun ", "run-s", "run-p", "--run", "composer", "@",
];

/// How many patterns such as `test:*` are expanded. The bound keeps the work linear.
const MAX_PATTERNS: usize = 32;

/// The test scripts, the runners' settings, and the scripts named in `started`: those that a verify
/// command or a test task starts.
pub(super) fn package_settings(text: &str, started: &BTreeSet<String>) -> Settings {
    let package = parse(text);
    let mut graph = scripts_of(&package);
    // Here `check` is by convention the type checker or the formatter.
    if !started.contains("check") && !graph.reachable(["test"]).contains_key("check") {
        graph.definitions.remove("check");
    }
    let mut settings = graph.settings(started);
    for key in RUNNER_KEYS {
        add_table(&mut settings, &format!("{key}."), &package[key]);
    }
    settings
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// All the scripts, each with those that it calls.
fn scripts_of(package: &Value) -> TaskGraph {
    let mut graph = TaskGraph::default();
    let Some(scripts) = package["scripts"].as_object() else {
        return graph;
    };
    let mut patterns_left = MAX_PATTERNS;
    for (name, script) in scripts {
        let commands = flatten(script);
        // What `npm init` writes is the absence of a harness.
        if commands.contains("no test specified") && commands.trim_end().ends_with("exit 1") {
            continue;
        }
        let mut uses = vec![format!("pre{name}"), format!("post{name}")];
        let calls = commands
            .split(['&', ';', '|'])
            .filter(|command| SCRIPT_CALLERS.iter().any(|it| command.contains(it)));
        for word in calls.flat_map(|call| call.split([' ', '"', '\''])) {
            let word = word.trim_start_matches("npm:").trim_start_matches('@');
            match word.split_once('*') {
                Some((start, _)) if !start.is_empty() && patterns_left > 0 => {
                    patterns_left -= 1;
                    uses.extend(scripts.keys().filter(|it| it.starts_with(start)).cloned());
                }
                _ => uses.push(word.to_owned()),
            }
        }
        let definition = TaskDefinition {
            header: String::new(),
            commands,
            uses,
        };
        graph.definitions.insert(name.clone(), definition);
    }
    graph
}
