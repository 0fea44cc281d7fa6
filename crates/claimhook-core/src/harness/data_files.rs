//! Test settings in data and build files: TOML, JSON, INI, simple YAML, Maven, PHPUnit and Gradle.
//!
//! Each reader adds what it finds in the `text` of one file to `settings`.

use itertools::Itertools;
use serde_json::Value;

use super::code_files::token_text;
use super::settings::SettingRole::{self, Command, Neutral, Restricts, SelectsPaths};
use super::settings::{Settings, role_of};
use crate::source::{Language, TokenList};
use crate::text::clip;

/// The tables of `pyproject.toml` that configure a test runner.
const PYPROJECT_TABLES: &[&str] = &[
    "/tool/pytest",
    "/tool/tox/env_run_base",
    "/tool/hatch/envs/hatch-test",
];

/// Where `pyproject.toml` can name a test command, or a plugin that pytest loads.
const PYPROJECT_COMMANDS: &[&str] = &[
    "/tool/hatch/envs/default/scripts/test",
    "/tool/hatch/envs/test/scripts",
    "/tool/pdm/scripts/test",
    "/tool/poe/tasks/test",
    "/tool/tox/legacy_tox_ini",
    "/project/entry-points/pytest11",
];

/// Reads TOML into the value type that JSON has. It is null if the text is not valid.
fn parse_toml(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}

/// The scalars of `value` in one line, with the keys of each table in order.
pub(super) fn flatten(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(flatten).join(" "),
        Value::Object(table) => {
            let entry = |(key, value)| format!("{key}: {}", flatten(value));
            table.iter().map(entry).sorted().join(" ")
        }
        other => other.to_string(),
    }
}

/// Adds each key of a runner's `table`, at any depth, under names that start with `prefix`.
pub(super) fn add_table(settings: &mut Settings, prefix: &str, table: &Value) {
    for (key, value) in table.as_object().into_iter().flatten() {
        let name = format!("{}{key}", clip(prefix, 80));
        if value.is_object() {
            if role_of(key, "").is_some() {
                add_table(settings, &format!("{name}."), value);
            }
            continue;
        }
        let value = flatten(value);
        if let Some(role) = role_of(key, &value) {
            settings.add(&name, role, &value);
        }
    }
}

/// The settings of a TOML file that configures nothing but a test runner.
pub(super) fn runner_toml(settings: &mut Settings, text: &str) {
    add_table(settings, "", &parse_toml(text));
}

/// The test settings of a `pyproject.toml`.
pub(super) fn pyproject(settings: &mut Settings, text: &str) {
    let project = parse_toml(text);
    let name = |pointer: &str| pointer[1..].replace('/', ".");
    for pointer in PYPROJECT_TABLES {
        if let Some(table) = project.pointer(pointer) {
            add_table(settings, &format!("{}.", name(pointer)), table);
        }
    }
    for pointer in PYPROJECT_COMMANDS {
        if let Some(value) = project.pointer(pointer) {
            settings.add(&name(pointer), Command, &flatten(value));
        }
    }
}

/// The test targets of a `Cargo.toml`, and the packages that `cargo test` covers.
pub(super) fn cargo_manifest(settings: &mut Settings, text: &str) {
    let manifest = parse_toml(text);
    let list = |pointer| {
        let items = manifest.pointer(pointer).and_then(Value::as_array);
        items.into_iter().flatten()
    };
    for key in ["autotests", "autolib"] {
        if manifest["package"][key] == false {
            settings.add(key, Restricts, "false");
        }
    }
    let bins = list("/bin").map(|target| ("bin", target));
    let tests = list("/test").map(|target| ("test", target));
    for (kind, target) in bins.chain(tests).chain([("lib", &manifest["lib"])]) {
        let name = match target["name"].as_str() {
            Some(name) if kind != "lib" => format!("{kind} {name}"),
            _ => kind.to_owned(),
        };
        for key in ["test", "doctest", "harness"] {
            if target[key] == false {
                settings.add(&format!("{name}: {key}"), Restricts, "false");
            }
        }
        if kind == "test" {
            settings.add(&name, Neutral, &flatten(&target["path"]));
            if let Some(features) = target.get("required-features") {
                let name = format!("{name}: required-features");
                settings.add(&name, Restricts, &flatten(features));
            }
        }
    }
    // Each member is a setting of its own, so that a new crate is free and a dropped one is not.
    for member in list("/workspace/members") {
        settings.add(&format!("members: {}", flatten(member)), Neutral, "");
    }
    for member in list("/workspace/default-members") {
        settings.add("default-members", Restricts, "");
        let name = format!("default-members: {}", flatten(member));
        settings.add(&name, Neutral, "");
    }
    for member in list("/workspace/exclude") {
        settings.add(&format!("exclude: {}", flatten(member)), Restricts, "");
    }
}

/// What `.cargo/config.toml` puts in the place of a test binary or a test command.
pub(super) fn cargo_config(settings: &mut Settings, text: &str) {
    let config = parse_toml(text);
    let entries = |table: &str| config[table].as_object().into_iter().flatten();
    for (target, table) in entries("target") {
        if let Some(runner) = table.get("runner") {
            let name = format!("target.{target}.runner");
            settings.add(&name, Restricts, &flatten(runner));
        }
    }
    for (alias, command) in entries("alias") {
        let (name, command) = (format!("alias.{alias}"), flatten(command));
        if alias == "nextest" {
            settings.add(&name, Restricts, &command);
        } else if alias.contains("test") || command.contains("test") {
            settings.add(&name, Neutral, &command);
        }
    }
}

/// The keys of an INI or YAML file, in the sections that `is_wanted` picks. Indented lines continue
/// a value, and keys before any section are in the one with an empty name.
fn key_value_lines(settings: &mut Settings, text: &str, is_wanted: impl Fn(&str) -> bool) {
    let mut entries: Vec<(&str, &str, String)> = Vec::new();
    let mut section = "";
    // The indent of the key whose value may go on.
    let mut key_indent = None;
    for line in text.lines() {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let continues = key_indent.is_some_and(|key| indent > key || content.starts_with("- "));
        if continues && let Some((_, _, value)) = entries.last_mut() {
            value.push(' ');
            // In YAML a dash starts an entry of a list. In tox's sections it lets a command fail.
            let entry = content.strip_prefix("- ").filter(|_| section.is_empty());
            value.push_str(entry.unwrap_or(content));
        } else if let Some(header) = content.strip_prefix('[') {
            section = header.split(']').next().unwrap_or(header).trim();
            key_indent = None;
        } else if let Some((key, value)) = content.split_once(['=', ':']) {
            entries.push((section, key.trim(), value.to_owned()));
            key_indent = Some(indent);
        }
    }
    for (section, key, value) in entries {
        let section = clip(section, 60);
        if is_wanted(&section)
            && let Some(role) = role_of(key, &value)
        {
            let name = format!("{section}.{key}");
            settings.add(name.trim_start_matches('.'), role, &value);
        }
    }
}

/// The settings of a YAML file that configures nothing but a test runner.
pub(super) fn runner_yaml(settings: &mut Settings, text: &str) {
    key_value_lines(settings, text, |_| true);
}

/// The test settings of a `pytest.ini`, `setup.cfg` or `tox.ini`. tox's environments for
/// documentation and style have none.
pub(super) fn python_ini(settings: &mut Settings, text: &str) {
    let is_for_tests = |section: &str| match section.strip_prefix("testenv:") {
        Some(name) => name.contains("test") || name.starts_with("py"),
        None => matches!(section, "pytest" | "tool:pytest" | "nosetests" | "testenv"),
    };
    key_value_lines(settings, text, is_for_tests);
}

/// The options in a file such as `.rspec`, but for those that only shape the output.
pub(super) fn option_lines(settings: &mut Settings, text: &str) {
    let is_cosmetic = |line: &str| {
        let starts = ["#", "--color", "--format", "--reporter", "--profile"];
        line.is_empty() || (starts.iter().any(|it| line.starts_with(it)) && !line.contains(" -"))
    };
    for line in text.lines().map(str::trim) {
        if !is_cosmetic(line) {
            settings.add(line, Command, line);
        }
    }
}

pub(super) fn npmrc(settings: &mut Settings, text: &str) {
    lines_with(settings, text, &["script-shell", "node-options"]);
}

pub(super) fn maven_config(settings: &mut Settings, text: &str) {
    lines_with(settings, text, MAVEN_SWITCHES);
}

/// The lines of a tool's settings that hold one of `words`, each of which overrides the tests.
fn lines_with(settings: &mut Settings, text: &str, words: &[&str]) {
    for line in text.lines().filter(|line| !line.starts_with(['#', ';'])) {
        for word in words.iter().filter(|word| line.contains(**word)) {
            settings.add(word, Restricts, &line.replace(' ', ""));
        }
    }
}

/// Properties that switch Maven's tests off or filter them, wherever they are set.
const MAVEN_SWITCHES: &[&str] = &[
    "skipTests",
    "skipITs",
    "maven.test.skip",
    "maven.test.failure.ignore",
    "testFailureIgnore",
    "excludedGroups",
    "testSourceDirectory",
    "surefire.excludes",
    "surefire.includes",
    "-Dtest",
];

/// The elements of Surefire's configuration that pick tests.
const SUREFIRE_FILTERS: &[&str] = &[
    "exclude",
    "excludesFile",
    "groups",
    "includesFile",
    "phase",
    "skip",
    "skipExec",
    "suiteXmlFile",
    "test",
];

/// Words in a Gradle test task that pick tests or override their results.
const GRADLE_FILTERS: &[&str] = &[
    "enabled",
    "exclude",
    "excludeCategories",
    "excludeTags",
    "excludeTestsMatching",
    "ignoreFailures",
    "include",
    "includeCategories",
    "includeTags",
    "includeTestsMatching",
    "isEnabled",
    "onlyIf",
    "setExcludes",
    "setIncludes",
];

/// Calls `visit` with the open elements, outermost first, and the text, for each text in `xml`.
///
/// It takes any input: a build file that is broken must still be compared.
fn visit_xml_texts<'a>(xml: &'a str, mut visit: impl FnMut(&[&'a str], &'a str)) {
    /// Deeper elements are taken for their parent, which keeps the visitors linear.
    const MAX_DEPTH: usize = 16;
    let mut open = Vec::new();
    let mut rest = xml;
    while let Some((text, markup)) = rest.split_once('<') {
        if !text.trim().is_empty() {
            visit(&open[..open.len().min(MAX_DEPTH)], text.trim());
        }
        let closer = if markup.starts_with("!--") {
            "-->"
        } else {
            ">"
        };
        let (tag, after) = markup.split_once(closer).unwrap_or((markup, ""));
        rest = after;
        if tag.starts_with('/') {
            open.pop();
        } else if !tag.starts_with(['!', '?']) && !tag.ends_with('/') {
            open.push(tag.split_whitespace().next().unwrap_or(""));
        }
    }
}

/// The test settings of a `pom.xml`: its modules, and the filters of Surefire and Failsafe.
pub(super) fn maven(settings: &mut Settings, text: &str) {
    let mut in_test_plugin = false;
    visit_xml_texts(text, |open, text| {
        let element = open.last().copied().unwrap_or("");
        if open.ends_with(&["plugin", "artifactId"]) {
            in_test_plugin = text.contains("surefire") || text.contains("failsafe");
        }
        in_test_plugin &= open.contains(&"plugin");
        let is_filter = MAVEN_SWITCHES.contains(&element)
            || open.ends_with(&["properties", "test"])
            || (in_test_plugin && SUREFIRE_FILTERS.contains(&element));
        if is_filter && text != "false" {
            settings.add(element, Restricts, text);
        } else if in_test_plugin && element == "include" {
            settings.add(element, SelectsPaths, text);
        } else if element == "module" && open.contains(&"modules") {
            settings.add(&format!("module {text}"), Neutral, "");
        }
    });
}

/// The suites and groups of a `phpunit.xml`.
pub(super) fn phpunit(settings: &mut Settings, text: &str) {
    visit_xml_texts(text, |open, text| {
        let role: SettingRole = match open {
            [_, "groups", ..] | [.., "testsuite", "exclude"] => Restricts,
            [.., "testsuite", _] => SelectsPaths,
            _ => return,
        };
        let name = open[1..].iter().map(|name| clip(name, 20)).join(".");
        settings.add(&name, role, text);
    });
    for attribute in ["suffix", "defaultTestSuite"] {
        for after in text.split(&format!(" {attribute}=\"")).skip(1) {
            let value = after.split('"').next().unwrap_or("");
            if !matches!(value, ".php" | "Test.php") {
                settings.add(attribute, Restricts, value);
            }
        }
    }
}

/// The statements of a Gradle build that filter or switch off a test task, or choose its engine.
pub(super) fn gradle(settings: &mut Settings, text: &str) {
    /// How many tokens of one statement are kept.
    const MAX_STATEMENT: usize = 64;
    let source = TokenList::new(Language::Java, text);
    // The end of the outermost block that configures a test task.
    let mut task_end = 0;
    let mut line_names_task = false;
    for at in 0..source.len() {
        let word = source.text_at(at).trim_matches(['"', '\'']);
        line_names_task &= !source.starts_line(at);
        line_names_task |= matches!(word, "test" | "Test");
        if word == "{" && line_names_task {
            task_end = task_end.max(source.after(at));
        }
        let role = match word {
            "useJUnitPlatform" | "useTestNG" | "useJUnit" => Neutral,
            "excludedTaskNames" => Restricts,
            _ if GRADLE_FILTERS.contains(&word) && (line_names_task || at < task_end) => Restricts,
            _ => continue,
        };
        let rest = source.same_level(at + 1).take(MAX_STATEMENT);
        let last = rest.take_while(|&at| !source.starts_line(at)).last();
        let end = match last {
            Some(last) if role == Restricts => source.after(last).min(at + MAX_STATEMENT),
            _ => at,
        };
        settings.add(word, role, &token_text(&source, at + 1..end));
    }
}
