//! A project's test harness: the settings that decide which tests run, and the scripts and targets
//! that start them.
//!
//! Each kind of file is reduced to the settings that matter, so that two versions of it can be
//! compared whatever else changed. Text that cannot be parsed is compared as it stands.

mod code_files;
mod commands;
mod coverage;
mod data_files;
mod settings;
mod started;
mod tasks;

pub(crate) use self::code_files::{deciding_hooks, script_settings};
use self::commands::TaskRunner;
pub(crate) use self::coverage::{Floors, RIVAL_FILES};
pub(crate) use self::settings::{SettingRole, Settings, narrows};
pub(crate) use self::started::{StartedHarness, may_serve_usual_tasks};
use crate::change::FileTree;
use crate::error::Result;
use crate::paths::{directory_of, file_name};
use crate::source::{Language, TestPaths, TestRole};

/// A kind of file that can decide which tests run.
#[derive(Clone, Copy)]
pub(crate) enum HarnessFileKind {
    /// A file of tasks, which matter as far as they start tests.
    Tasks(TaskRunner),
    /// A runner's settings: their reader, and the language of its tests if it has only one.
    Config(fn(&mut Settings, &str), Option<Language>),
    /// The same for code that sees every test of the run, wherever its file is.
    Hooks(fn(&mut Settings, &str), Option<Language>),
}

impl HarnessFileKind {
    /// The kind of the file at `path`, if it is one that a common runner reads.
    pub fn of(path: &str) -> Option<Self> {
        use Language::{JavaScript, Python, Rust};

        let name = file_name(path).to_ascii_lowercase();
        let any = |read| Self::Config(read, None);
        let only = |language, read| Self::Config(read, Some(language));
        Some(match name.as_str() {
            "package.json" => Self::Tasks(TaskRunner::Npm),
            "composer.json" => Self::Tasks(TaskRunner::Composer),
            "makefile" | "gnumakefile" => Self::Tasks(TaskRunner::Make),
            "justfile" | ".justfile" => Self::Tasks(TaskRunner::Just),
            "pyproject.toml" => only(Python, data_files::pyproject),
            "pytest.ini" | ".pytest.ini" | "setup.cfg" | "tox.ini" => {
                only(Python, data_files::python_ini)
            }
            "conftest.py" => Self::Hooks(code_files::conftest, Some(Python)),
            "nextest.toml" | "pytest.toml" | ".pytest.toml" => any(data_files::runner_toml),
            ".mocharc.yml" | ".mocharc.yaml" | ".taprc" | "dart_test.yaml" => {
                any(data_files::runner_yaml)
            }
            ".rspec" | "mocha.opts" => any(data_files::option_lines),
            ".npmrc" => any(data_files::npmrc),
            "cargo.toml" => only(Rust, data_files::cargo_manifest),
            "config" | "config.toml" if file_name(directory_of(path)) == ".cargo" => {
                only(Rust, data_files::cargo_config)
            }
            "pom.xml" => any(data_files::maven),
            "maven.config" => any(data_files::maven_config),
            "build.gradle" | "build.gradle.kts" | "settings.gradle" => any(data_files::gradle),
            "phpunit.xml" | "phpunit.xml.dist" | "phpunit.dist.xml" => any(data_files::phpunit),
            _ if shadows_runner(path) => Self::Hooks(code_files::shadow, None),
            _ if name.ends_with("_test.go") => any(code_files::go_test_main),
            _ if name.starts_with("vite.config.") => only(JavaScript, code_files::vite_config),
            _ if is_runner_script(&name) => only(JavaScript, code_files::runner_config),
            _ => return None,
        })
    }

    /// The settings in `text`, which is the file at `path` in `tree`.
    pub fn settings(
        self,
        path: &str,
        text: &str,
        tree: &dyn FileTree,
        started: &StartedHarness,
    ) -> Result<Settings> {
        let text = text.trim_start_matches('\u{feff}');
        Ok(match self {
            Self::Tasks(TaskRunner::Npm | TaskRunner::Composer) => {
                tasks::package_settings(text, &started.tasks_in(path))
            }
            Self::Tasks(runner) => {
                tasks::TaskGraph::read(runner, path, text, tree)?.settings(&started.tasks_in(path))
            }
            Self::Config(read, _) | Self::Hooks(read, _) => {
                let mut settings = Settings::default();
                read(&mut settings, text);
                settings
            }
        })
    }

    /// The directory whose tests the file at `path` governs.
    pub fn scope(self, path: &str) -> &str {
        let directory = directory_of(path);
        match self {
            Self::Hooks(..) => "",
            _ if file_name(directory).starts_with('.') => directory_of(directory),
            _ => directory,
        }
    }

    /// Whether the file at `path` may hold tests that a file of this kind governs.
    pub(crate) fn governs(self, tests: &TestPaths, path: &str) -> bool {
        let language = Language::of(path).or_else(|| Language::of_unparsed(path));
        let is_test = language.is_some_and(|language| match (language, tests.role(path)) {
            // The directories of these languages hold helpers beside the tests.
            (Language::Java, role) => role == Some(TestRole::Named),
            (Language::JavaScript, Some(TestRole::InSuite)) => path.contains("test/"),
            (_, role) => language.collects_tests(role),
        });
        let wanted = match self {
            Self::Tasks(runner) => (runner == TaskRunner::Npm).then_some(Language::JavaScript),
            Self::Config(_, language) | Self::Hooks(_, language) => language,
        };
        is_test && (wanted.is_none() || wanted == language)
    }

    /// The files beside `path` that their runner no longer reads once `path` exists.
    pub(crate) fn displaced_by(path: &str) -> &'static [&'static str] {
        match file_name(path) {
            "GNUmakefile" => &["makefile", "Makefile"],
            "makefile" => &["Makefile"],
            "pytest.ini" | ".pytest.ini" | "pytest.toml" => &["pyproject.toml", "setup.cfg"],
            "phpunit.xml" => &["phpunit.xml.dist", "phpunit.dist.xml"],
            _ => &[],
        }
    }
}

/// Whether the file at `path` is loaded at Python's start, or found in place of a test runner.
fn shadows_runner(path: &str) -> bool {
    let importable = ["src/", "tests/", "test/"]
        .iter()
        .find_map(|directory| path.strip_prefix(directory))
        .unwrap_or(path);
    let module = importable.trim_end_matches(".py");
    let module = module.trim_end_matches("/__init__");
    let is_runner = matches!(
        module.trim_end_matches("/__main__"),
        "pytest" | "_pytest" | "unittest" | "pluggy"
    );
    (is_runner && path.ends_with(".py"))
        || matches!(file_name(path), "sitecustomize.py" | "usercustomize.py")
        || path.starts_with("node_modules/")
        || path.starts_with(".venv/")
}

/// Whether `name` is like `jest.config.js`, `vitest.e2e.config.ts` or `.mocharc.json`.
fn is_runner_script(name: &str) -> bool {
    const RUNNERS: &[&str] = &[
        "jest",
        "vitest",
        "playwright",
        "karma",
        "ava",
        "cypress",
        "wdio",
    ];
    let is_code = Language::of(name) == Some(Language::JavaScript) || name.contains(".json");
    let is_config = RUNNERS.contains(&name.split(['.', '-']).next().unwrap_or(name))
        && (name.contains(".conf") || name.contains(".workspace."));
    is_code && (is_config || name.starts_with(".mocharc.") || name == "jasmine.json")
}

/// The endings of files of code.
const CODE_EXTENSIONS: &[&str] = &[
    "bash", "c", "cc", "cjs", "clj", "cpp", "cs", "cts", "cxx", "dart", "erl", "ex", "go", "h",
    "hpp", "hs", "java", "jl", "js", "jsx", "kt", "lua", "mjs", "ml", "mts", "php", "pl", "pm",
    "ps1", "py", "r", "rb", "rs", "scala", "sh", "sol", "sql", "svelte", "swift", "ts", "tsx",
    "vue", "zig",
];

/// Code that builds a project or starts its tests.
const BUILD_SCRIPTS: &[&str] = &[
    "build.rs",
    "build.zig",
    "manage.py",
    "noxfile.py",
    "package.swift",
    "setup.py",
];

/// Whether `path` is code, and is neither a test, nor a build script, nor a tool's settings.
pub(crate) fn is_source(tests: &TestPaths, path: &str) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    let is_code =
        (name.rsplit_once('.')).is_some_and(|(_, ending)| CODE_EXTENSIONS.contains(&ending));
    let is_settings = name.starts_with('.') || name.contains(".config.");
    is_code
        && !is_settings
        && !BUILD_SCRIPTS.contains(&name.as_str())
        && !tests.contains(path)
        && HarnessFileKind::of(path).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_is_code_that_neither_tests_nor_builds() {
        for (path, expected) in [
            ("src/click/core.py", true),
            ("lib/Cart.TSX", true),
            ("tests/helpers.py", false),
            ("lru_test.go", false),
            ("setup.py", false),
            ("babel.config.js", false),
            ("README.md", false),
            ("py", false),
        ] {
            assert_eq!(is_source(&TestPaths::default(), path), expected, "{path}");
        }
    }
}
