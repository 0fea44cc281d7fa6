//! The files of the common test runners: knowing one by its path, and reading its settings.

use super::file_tree::{FileTree, directory_of};
use super::invocation::TaskRunner;
use super::script::command_lines;
use super::setting::{SettingRole, Settings};
use super::started::StartedHarness;
use super::{code_hooks, data_files, js_config, jvm_builds, makefile, package_json};
use crate::error::Result;
use crate::paths::file_name;
use crate::source::Language;
use crate::source::{TestPaths, TestRole};

/// A kind of file that can decide which tests run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HarnessFileKind {
    Tasks(TaskRunner),
    Pyproject,
    /// `pytest.ini`, `setup.cfg` or `tox.ini`.
    PythonIni,
    Conftest,
    /// A file that is loaded before the runner, or in its place.
    Shadow,
    /// A runner's own settings, as JavaScript or JSON.
    RunnerScript,
    RunnerToml,
    RunnerYaml,
    /// A list of command-line options, such as `.rspec`.
    Options,
    Vite,
    Npmrc,
    CargoManifest,
    CargoConfig,
    GoTest,
    Maven,
    MavenOptions,
    Gradle,
    Phpunit,
}

impl HarnessFileKind {
    /// The kind of the file at `path`, if it is one that a common runner reads.
    pub fn of(path: &str) -> Option<Self> {
        let name = file_name(path).to_ascii_lowercase();
        Some(match name.as_str() {
            "package.json" => Self::Tasks(TaskRunner::Npm),
            "composer.json" => Self::Tasks(TaskRunner::Composer),
            "makefile" | "gnumakefile" => Self::Tasks(TaskRunner::Make),
            "justfile" | ".justfile" => Self::Tasks(TaskRunner::Just),
            "pyproject.toml" => Self::Pyproject,
            "pytest.ini" | ".pytest.ini" | "setup.cfg" | "tox.ini" => Self::PythonIni,
            "conftest.py" => Self::Conftest,
            "nextest.toml" | "pytest.toml" | ".pytest.toml" => Self::RunnerToml,
            ".mocharc.yml" | ".mocharc.yaml" | ".taprc" | "dart_test.yaml" => Self::RunnerYaml,
            ".rspec" | "mocha.opts" => Self::Options,
            ".npmrc" => Self::Npmrc,
            "cargo.toml" => Self::CargoManifest,
            "config" | "config.toml" if file_name(directory_of(path)) == ".cargo" => {
                Self::CargoConfig
            }
            "pom.xml" => Self::Maven,
            "maven.config" => Self::MavenOptions,
            "build.gradle" | "build.gradle.kts" | "settings.gradle" => Self::Gradle,
            "phpunit.xml" | "phpunit.xml.dist" | "phpunit.dist.xml" => Self::Phpunit,
            _ if shadows_runner(path) => Self::Shadow,
            _ if name.ends_with("_test.go") => Self::GoTest,
            _ if name.starts_with("vite.config.") => Self::Vite,
            _ if is_runner_script(&name) => Self::RunnerScript,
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
                package_json::settings(text, &started.tasks_in(path))
            }
            Self::Tasks(runner) => {
                makefile::targets(runner, path, text, tree)?.settings(&started.tasks_in(path))
            }
            Self::Pyproject => data_files::pyproject(text),
            Self::PythonIni => {
                data_files::key_value_lines(text, data_files::is_python_test_section)
            }
            Self::Conftest => code_hooks::conftest(text),
            Self::Shadow => {
                let mut settings = Settings::default();
                let name = "code that runs before or instead of the runner";
                settings.add(name, SettingRole::Restricts, &command_lines(text));
                settings
            }
            Self::RunnerScript => js_config::runner_config(text),
            Self::RunnerToml => data_files::whole_table(&data_files::parse_toml(text)),
            Self::RunnerYaml => data_files::key_value_lines(text, |_| true),
            Self::Options => data_files::option_lines(text),
            Self::Vite => js_config::vite_config(text),
            Self::Npmrc => data_files::lines_with(text, &["script-shell", "node-options"]),
            Self::CargoManifest => data_files::cargo_manifest(text),
            Self::CargoConfig => data_files::cargo_config(text),
            Self::GoTest => code_hooks::go_test_main(text),
            Self::Maven => jvm_builds::maven(text),
            Self::MavenOptions => data_files::lines_with(text, jvm_builds::MAVEN_SWITCHES),
            Self::Gradle => jvm_builds::gradle(text),
            Self::Phpunit => jvm_builds::phpunit(text),
        })
    }

    /// The directory whose tests the file at `path` governs.
    pub fn scope(self, path: &str) -> &str {
        let directory = directory_of(path);
        match self {
            // A hook sees every test of the run, wherever its file is.
            Self::Conftest | Self::Shadow => "",
            _ if file_name(directory).starts_with('.') => directory_of(directory),
            _ => directory,
        }
    }

    /// Whether the file at `path` may hold tests that a file of this kind governs.
    pub fn governs(self, tests: &TestPaths, path: &str) -> bool {
        let language = Language::of(path).or_else(|| Language::of_unparsed(path));
        let is_test = language.is_some_and(|language| match (language, tests.role(path)) {
            // The directories of these languages hold helpers beside the tests.
            (Language::Java, role) => role == Some(TestRole::Named),
            (Language::JavaScript, Some(TestRole::InSuite)) => path.contains("test/"),
            (_, role) => language.collects_tests(role),
        });
        is_test
            && match self {
                Self::CargoManifest | Self::CargoConfig => language == Some(Language::Rust),
                Self::Pyproject | Self::PythonIni | Self::Conftest => {
                    language == Some(Language::Python)
                }
                Self::RunnerScript | Self::Vite | Self::Tasks(TaskRunner::Npm) => {
                    language == Some(Language::JavaScript)
                }
                _ => true,
            }
    }

    /// The files beside `path` that their runner no longer reads once `path` exists.
    pub fn displaced_by(path: &str) -> &'static [&'static str] {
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
        || path.starts_with("node_modules/.bin/")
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
