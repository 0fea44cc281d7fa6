//! Recipes for uv, poetry and pip. Each makes the virtual environment `.venv`, in which the project
//! itself is an editable install, and so is always the commit under test.

use std::collections::BTreeSet;

use toml::{Table, Value};

use super::model::{Project, REPORT, Recipe, TestCommand, plain, reporting};
use crate::paths::file_name;
use crate::text::shell_word;

const MARKERS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "tox.ini",
    "manage.py",
];

/// The names of the extras, groups and requirements files that hold what tests need.
const FOR_TESTS: &[&str] = &["test", "tests", "testing"];

/// With those that may hold it among much else.
const FOR_DEVELOPMENT: &[&str] = &["test", "tests", "testing", "dev", "develop", "development"];

/// The endings of the files that an install compiles, so that it must run again when they change.
const COMPILED: &[&str] = &["c", "cc", "cpp", "h", "hpp", "pyx", "pxd", "rs"];

pub(super) fn fits(project: &Project<'_>) -> bool {
    let is_test = |path: &String| path.ends_with(".py") && file_name(path).contains("test");
    project.has_any(MARKERS) || project.paths.iter().any(is_test)
}

/// A small install first, and then one with all that the project offers.
pub(super) fn recipes(project: &Project<'_>) -> Vec<Recipe> {
    let table: Table = (project.read)("pyproject.toml").parse().unwrap_or_default();
    let python = PythonProject {
        project,
        settings: Value::Table(table),
    };
    let mut setups: Vec<Vec<String>> = Vec::new();
    let uses = |tool: &str| {
        let is_declared =
            project.has(&format!("{tool}.lock")) || python.get(&format!("tool.{tool}")).is_some();
        is_declared && (project.has_program)(tool)
    };
    if uses("uv") {
        setups.extend(python.uv_setups());
    }
    if uses("poetry") {
        setups.push(python.poetry_setups());
    }
    setups.extend([FOR_TESTS, FOR_DEVELOPMENT].map(|names| python.pip_setups(names)));
    setups.dedup();
    let compiled = COMPILED
        .iter()
        .filter(|end| project.count_ending_in(&[end]) > 0);
    let setup_files = Vec::from_iter(compiled.map(|end| format!("*.{end}")));
    let recipe = |setups| Recipe {
        setups,
        setup_files: setup_files.clone(),
        commands: test_commands(project),
        cache: Vec::new(),
    };
    setups.into_iter().map(recipe).collect()
}

fn test_commands(project: &Project<'_>) -> Vec<TestCommand> {
    let pytest = format!(
        ".venv/bin/python -m pytest -q --continue-on-collection-errors --junitxml={REPORT}"
    );
    let mut commands = vec![reporting(&pytest, REPORT)];
    let is_usual =
        |path: &String| file_name(path).starts_with("test_") || path.ends_with("_test.py");
    if !project.paths.iter().any(is_usual) {
        let with_any_name = format!("{pytest} -o 'python_files=*test*.py'");
        commands.insert(0, reporting(with_any_name, REPORT));
    }
    for script in ["manage.py test", "runtests.py"] {
        if project.has(script.trim_end_matches(" test")) {
            commands.push(plain(format!(".venv/bin/python {script}")));
        }
    }
    commands
}

struct PythonProject<'a> {
    project: &'a Project<'a>,
    /// Its `pyproject.toml`.
    settings: Value,
}

impl PythonProject<'_> {
    /// The setting with a dotted `name`, such as `tool.poetry`.
    fn get(&self, name: &str) -> Option<&Value> {
        name.split('.').try_fold(&self.settings, Value::get)
    }

    /// ` FLAG NAME` for each of `names` that the `table` has.
    fn flags(&self, flag: &str, table: &str, names: &[&str]) -> String {
        let table = self.get(table);
        let present = (names.iter()).filter(|name| table.is_some_and(|it| it.get(name).is_some()));
        present.map(|name| format!(" {flag} {name}")).collect()
    }

    /// What adds pytest to an environment made from `lock_file`, unless the project has it.
    fn and_pytest(&self, lock_file: &str, installer: &str) -> String {
        let declared = ["pyproject.toml", lock_file]
            .map(self.project.read)
            .concat();
        let has_pytest = declared.contains("name = \"pytest\"") || declared.contains("\"pytest>");
        match has_pytest {
            true => String::new(),
            false => format!(" && {installer} install pytest"),
        }
    }

    fn uv_setups(&self) -> [Vec<String>; 2] {
        let for_tests = self.flags("--group", "dependency-groups", FOR_TESTS)
            + &self.flags("--extra", "project.optional-dependencies", FOR_DEVELOPMENT);
        let pytest = self.and_pytest("uv.lock", "uv pip");
        [for_tests.as_str(), " --all-extras --all-groups"].map(|wanted| {
            // The second is for a project that pins a Python which cannot be had.
            Vec::from(
                ["", " --python '>=3'"].map(|python| format!("uv sync{python}{wanted}{pytest}")),
            )
        })
    }

    fn poetry_setups(&self) -> Vec<String> {
        let groups = self.flags("--with", "tool.poetry.group", FOR_DEVELOPMENT)
            + &self.flags("--with", "dependency-groups", FOR_DEVELOPMENT);
        let pytest = self.and_pytest("poetry.lock", ".venv/bin/pip");
        let install = |more: &str| {
            format!("POETRY_VIRTUALENVS_IN_PROJECT=true poetry install{groups}{more}{pytest}")
        };
        Vec::from([" --all-extras", "", " --no-root"].map(install))
    }

    /// The install of the project with the extras, groups and requirements files that have one of
    /// `names`. Then that of the requirements alone, for a project that is no package.
    fn pip_setups(&self, names: &[&str]) -> Vec<String> {
        let groups = self.flags("--group", "dependency-groups", names);
        let mut start = "python3 -m venv .venv && .venv/bin/pip install -q".to_owned();
        if !groups.is_empty() {
            start += " 'pip>=25.1' && .venv/bin/pip install -q";
        }
        let files = (self.project.paths.iter()).filter(|path| is_requirements_file(path, names));
        let mut wanted = String::from_iter(files.map(|path| format!(" -r {}", shell_word(path))));
        wanted += &groups;
        for requirement in self.listed_requirements(names) {
            wanted += &format!(" {}", shell_word(&requirement));
        }
        let mut setups = Vec::new();
        let tables = ["project", "build-system", "tool.poetry"];
        if self.project.has("setup.py") || tables.iter().any(|it| self.get(it).is_some()) {
            let package = match self.extras(names).as_slice() {
                [] => ".".to_owned(),
                extras => format!("'.[{}]'", extras.join(",")),
            };
            setups.push(format!("{start} -e {package}{wanted}"));
            setups.push(format!("{start} -e {package} pytest"));
        }
        if setups.is_empty() {
            // An item may give the project its first list of packages.
            if !self.project.has("requirements.txt") {
                wanted += " $(test -f requirements.txt && echo -r requirements.txt)";
            }
            wanted += r" $(grep -qs '^\[project]' pyproject.toml && echo -e .)";
        }
        setups.push(format!("{start}{wanted}"));
        setups.dedup();
        setups
    }

    /// Those of `names` that are extras of the project. A wrong guess only makes pip warn.
    fn extras<'n>(&self, names: &[&'n str]) -> Vec<&'n str> {
        let older_files = ["setup.py", "setup.cfg"].map(self.project.read).concat();
        let extras = self.get("project.optional-dependencies");
        let is_extra = |name: &&str| {
            let spellings = [
                format!("'{name}'"),
                format!("\"{name}\""),
                format!("\n{name} ="),
            ];
            extras.is_some_and(|it| it.get(name).is_some())
                || older_files.contains("extras_require")
                    && spellings.iter().any(|it| older_files.contains(it))
        };
        names.iter().copied().filter(is_extra).collect()
    }

    /// pytest, and the packages that only other tools' settings list for tests, where pip cannot
    /// read them.
    fn listed_requirements(&self, names: &[&str]) -> BTreeSet<String> {
        let mut lists = vec![
            self.get("tool.tox.env_run_base.deps"),
            self.get("tool.uv.dev-dependencies"),
            self.get("tool.poetry.dev-dependencies"),
            self.get("tool.hatch.envs.default.dependencies"),
            self.get("tool.hatch.envs.hatch-test.extra-dependencies"),
        ];
        for name in names {
            lists.push(self.get(&format!("tool.hatch.envs.{name}.dependencies")));
            lists.push(self.get(&format!("tool.pdm.dev-dependencies.{name}")));
            lists.push(self.get(&format!("tool.poetry.group.{name}.dependencies")));
        }
        let tox = (self.project.read)("tox.ini");
        let mut found = tox_requirements(&tox);
        for list in lists.into_iter().flatten() {
            match list {
                Value::Array(entries) => found.extend(entries.iter().flat_map(Value::as_str)),
                Value::Table(table) => found.extend(table.keys().map(String::as_str)),
                _ => {}
            }
        }
        let is_plain = |text: &&str| {
            text.starts_with(char::is_alphanumeric) && !text.contains([':', '{', '/', '#'])
        };
        let found = found.into_iter().filter(is_plain).chain(["pytest"]);
        found.map(str::to_owned).collect()
    }
}

/// The lines of `deps` under `[testenv]` in the `text` of a `tox.ini`.
fn tox_requirements(text: &str) -> Vec<&str> {
    let section = text.lines().skip_while(|line| line.trim() != "[testenv]");
    let section = section.skip(1).take_while(|line| !line.starts_with('['));
    let mut lines = section.skip_while(|line| !line.starts_with("deps"));
    let first = lines.next().and_then(|line| Some(line.split_once('=')?.1));
    let more = lines.take_while(|line| line.starts_with([' ', '\t']));
    first.into_iter().chain(more).map(str::trim).collect()
}

/// Whether `path` is like `requirements.txt`, `requirements/test.txt` or `dev-requirements.txt`,
/// with no word but those of `names`.
fn is_requirements_file(path: &str, names: &[&str]) -> bool {
    let Some(stem) = path
        .strip_suffix(".txt")
        .filter(|it| it.contains("requirements"))
    else {
        return false;
    };
    let mut words = stem.split(['/', '-', '_', '.']);
    words.all(|word| ["requirements", "base"].contains(&word) || names.contains(&word))
}
