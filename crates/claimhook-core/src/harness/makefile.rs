//! The targets and variables of a Makefile or a justfile.

use super::file_tree::{FileTree, directory_of, join, read_text};
use super::invocation::TaskRunner;
use super::tasks::{TaskDefinition, TaskGraph};
use crate::error::Result;
use crate::text::clip;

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

/// Reads `text`, the file at `path`, and the files in `tree` that it includes. The default target
/// gets the empty name, and a variable `X` the name `$(X)`.
pub(super) fn targets(
    runner: TaskRunner,
    path: &str,
    text: &str,
    tree: &dyn FileTree,
) -> Result<TaskGraph> {
    let mut reader = MakefileReader {
        runner,
        graph: TaskGraph::default(),
        targets: Vec::new(),
        conditions: Vec::new(),
        includes: Vec::new(),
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

struct MakefileReader {
    runner: TaskRunner,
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
            let is_indented = line.starts_with('\t')
                || (self.runner == TaskRunner::Just && line.starts_with(' '));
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
        let is_just = self.runner == TaskRunner::Just;
        // A parameter of just may have a default, so there only a colon ends the name.
        let Some(at) = line.find(|c| c == ':' || (c == '=' && !is_just)) else {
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
        let count = if is_just { 1 } else { MAX_FAN_OUT };
        self.targets = names
            .take(count)
            .map(|name| clip(name, 200).into())
            .collect();
        let parameters = if is_just { left } else { "" };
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
        if self.runner == TaskRunner::Just {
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
