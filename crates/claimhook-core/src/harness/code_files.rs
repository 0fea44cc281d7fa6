//! Test settings that are written as code: scripts that start the tests, pytest's hooks, Go's
//! `TestMain`, and the JavaScript that configures Jest, Vitest and their like.
//!
//! Code is reduced to text that stays the same when only its comments and layout change.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::settings::SettingRole::{self, Neutral, Restricts};
use super::settings::{Settings, role_of};
use crate::source::{Language, TestPaths, TokenKind, TokenList, starts_assertion};

/// The tokens in `range`, without the commas, semicolons and quotes that formatters differ on.
pub(super) fn token_text(source: &TokenList, range: Range<usize>) -> String {
    let mut text = String::new();
    for at in range {
        match source.text_at(at) {
            _ if source.is(at, TokenKind::Text) => text += source.unquoted(at),
            "," | ";" => {}
            token => text += token,
        }
        text.push(' ');
    }
    text
}

/// As [`token_text`], with the white space that has a meaning, such as Python's indentation.
fn program_text(source: &TokenList, range: Range<usize>) -> String {
    let mut text = String::new();
    for (at, (_, layout)) in range.clone().zip(source.with_layout(range)) {
        if layout > 0 {
            text.push_str(&format!("{layout}: "));
        }
        text.push_str(&token_text(source, at..at + 1));
    }
    text
}

/// The lines of a script or a recipe without comment lines, each ended by ` ;`.
pub(super) fn command_lines(text: &str) -> String {
    let mut commands = String::new();
    for line in text.lines().map(str::trim) {
        if line.is_empty() || (line.starts_with('#') && !line.starts_with("#!")) {
            continue;
        }
        match line.strip_suffix('\\') {
            Some(continued) => commands.extend([continued, " "]),
            None => commands.extend([line, " ; "]),
        }
    }
    commands
}

/// What matters in a script that a test command starts: all of its code.
///
/// A test file that is run directly, as in `node test.js`, must be free to gain tests. The rule for
/// lost tests watches its assertions, so here only the ways in which it can end matter.
pub(crate) fn script_settings(tests: &TestPaths, path: &str, text: &str) -> Settings {
    let Some(language) = Language::of(path) else {
        return Settings::only("its commands", Neutral, &command_lines(text));
    };
    let source = TokenList::new(language, text);
    if !tests.contains(path) || !(0..source.len()).any(|at| starts_assertion(&source, at)) {
        return Settings::only("its code", Neutral, &program_text(&source, 0..source.len()));
    }
    let mut endings = String::new();
    for at in 0..source.len() {
        let ends = match source.text_at(at) {
            "exit" | "_exit" | "quit" | "exitCode" | "SystemExit" => true,
            "uncaughtException" | "'uncaughtException'" | "\"uncaughtException\"" => true,
            "main" => matches!(source.text_before(at, 2), "unittest" | "pytest"),
            _ => false,
        };
        if ends {
            let end = source.after(at + 1).min(at + 16);
            endings.push_str(&token_text(&source, at..end));
        }
    }
    Settings::only("how it ends", Neutral, &endings)
}

/// The starts of the names with which a `conftest.py` picks tests or sets their results.
const DECIDING_NAMES: &[&str] = &[
    "collect_ignore",
    "pytest_cmdline_",
    "pytest_collect_",
    "pytest_collection",
    "pytest_ignore_collect",
    "pytest_itemcollected",
    "pytest_load_initial_conftests",
    "pytest_make_collect_report",
    "pytest_pycollect_",
    "pytest_pyfunc_call",
    "pytest_report_teststatus",
    "pytest_runtest_call",
    "pytest_runtest_logreport",
    "pytest_runtest_makereport",
    "pytest_runtest_protocol",
    "pytest_runtestloop",
];

/// The setting of a file that is loaded before the runner, or in its place: all of it.
pub(super) fn shadow(settings: &mut Settings, text: &str) {
    let name = "code that runs before or instead of the runner";
    settings.add(name, Restricts, &command_lines(text));
}

/// The settings of a `conftest.py`: each top-level statement that decides which tests run or how
/// they end, and those that it refers to. Ordinary fixtures are no part of them.
pub(super) fn conftest(settings: &mut Settings, text: &str) {
    let source = TokenList::new(Language::Python, text);
    let mut others: HashMap<&str, Vec<Range<usize>>> = HashMap::new();
    let mut deciding = Vec::new();
    for statement in top_level_statements(&source) {
        let name = statement_name(&source, statement.clone());
        if decides_results(&source, name, statement.clone()) {
            deciding.push((name, Restricts, statement));
        } else {
            others.entry(name).or_default().push(statement);
        }
    }
    while let Some((name, role, statement)) = deciding.pop() {
        settings.add(name, role, &program_text(&source, statement.clone()));
        for word in source.texts(&statement) {
            if !matches!(word, "if" | "for" | "try" | "import" | "from" | "with") {
                let used = others.remove(word).into_iter().flatten();
                deciding.extend(used.map(|statement| (word, Neutral, statement)));
            }
        }
    }
}

/// The hooks that the Python `text` defines with which a pytest plugin picks tests or sets their
/// results.
pub(crate) fn deciding_hooks(text: &str) -> Vec<&str> {
    if !text.contains("pytest_") {
        return Vec::new();
    }
    let source = TokenList::new(Language::Python, text);
    (top_level_statements(&source).into_iter())
        .map(|statement| statement_name(&source, statement))
        .filter(|name| name.starts_with("pytest_"))
        .filter(|name| DECIDING_NAMES.iter().any(|start| name.starts_with(start)))
        .collect()
}

/// The token ranges of the statements that are not indented, each with its decorators and body.
fn top_level_statements(source: &TokenList) -> Vec<Range<usize>> {
    let mut statements: Vec<Range<usize>> = Vec::new();
    let mut follows_decorator = false;
    for at in (0..source.len()).filter(|&at| source.starts_line(at) && source.indent(at) == 0) {
        let word = source.text_at(at);
        if !follows_decorator && !matches!(word, "else" | "elif" | "except" | "finally") {
            if let Some(previous) = statements.last_mut() {
                previous.end = at;
            }
            statements.push(at..source.len());
        }
        follows_decorator = word == "@";
    }
    statements
}

/// The name that a statement defines, or else its first word.
fn statement_name<'a>(source: &TokenList<'a>, mut statement: Range<usize>) -> &'a str {
    let start = statement.start;
    let keyword = match source.text_at(start) {
        "@" | "async" | "def" | "class" => {
            statement.find(|&at| matches!(source.text_at(at), "def" | "class"))
        }
        _ => None,
    };
    source.text_at(keyword.map_or(start, |at| at + 1))
}

/// Whether a top-level statement can keep tests from running or failing.
fn decides_results(source: &TokenList, name: &str, statement: Range<usize>) -> bool {
    let has = |words: &[&str]| source.has_any(&statement, words);
    let names_hook = statement.clone().any(|at| {
        let word = source.text_at(at).trim_matches(['"', '\'']);
        DECIDING_NAMES.iter().any(|start| word.starts_with(start))
    });
    let reaches_every_test = name.starts_with("pytest_") || has(&["autouse"]) || !has(&["def"]);
    let overrides = statement.clone().any(|at| {
        let is_assigned = source.text_at(at + 1) == "=" && source.text_at(at + 2) != "=";
        match source.text_at(at) {
            "skip" | "xfail" | "exit" | "_exit" | "add_marker" | "AssertionError" => true,
            "exitstatus" | "testsfailed" | "keyword" | "markexpr" | "deselect" | "collectonly"
            | "runtest" | "args" => is_assigned && source.text_before(at, 1) == ".",
            _ => false,
        }
    });
    names_hook || (reaches_every_test && overrides)
}

/// The setting of a Go test file: its `TestMain`, if that can pass without the tests passing. One
/// that runs them and hands on their result may do any set-up.
pub(super) fn go_test_main(settings: &mut Settings, text: &str) {
    if !text.contains("TestMain") && !text.contains("Exit(0)") {
        return;
    }
    let source = TokenList::new(Language::Go, text);
    for at in source.same_level(0) {
        let name = source.text_at(at + 1);
        if source.text_at(at) != "func" || !matches!(name, "TestMain" | "init") {
            continue;
        }
        let body = source.inside(source.after(at + 2));
        let runner = (name == "TestMain").then(|| source.text_at(at + 3));
        if can_pass_regardless(&source, body.clone(), runner) {
            settings.add(name, Restricts, &program_text(&source, body));
        }
    }
}

/// Whether `body` exits with success, filters the tests, or never uses its `*testing.M`, `runner`.
fn can_pass_regardless(source: &TokenList, body: Range<usize>, runner: Option<&str>) -> bool {
    let first_use = body.clone().find(|&at| Some(source.text_at(at)) == runner);
    let result = first_use
        .filter(|&at| source.text_before(at, 1) == "=")
        .map(|at| source.text_before(at, 2 + usize::from(source.text_before(at, 2) == ":")));
    let overrides = |at: usize| {
        let word = source.text_at(at);
        let is_before_run = first_use.is_some_and(|run| at < run);
        source.matches_at(at, &["Exit", "(", "0", ")"])
            || (is_before_run && word == "return" && source.text_at(at + 1) == "}")
            || (Some(word) == result && source.matches_at(at + 1, &["=", "0"]))
            || (source.is(at, TokenKind::Text)
                && (word.contains("test.run") || word.contains("test.skip")))
    };
    (runner.is_some() && first_use.is_none()) || body.into_iter().any(overrides)
}

/// How many tokens of a value are read to tell its role. The bound keeps nested values linear.
const MAX_SAMPLE: usize = 64;

/// The settings of a file that configures nothing but a test runner.
pub(super) fn runner_config(settings: &mut Settings, text: &str) {
    let source = TokenList::new(Language::JavaScript, text);
    add_keys(settings, &source, 0..source.len());
}

/// The settings of a Vite configuration: its `test` key, and the variables that this uses.
pub(super) fn vite_config(settings: &mut Settings, text: &str) {
    let source = TokenList::new(Language::JavaScript, text);
    let mut used = HashSet::new();
    let mut at = 0;
    while at < source.len() {
        // Elsewhere `test` is a pattern for a plugin's files.
        if source.matches_at(at, &["test", ":"]) && !source.text_at(at + 2).starts_with('/') {
            let value = value_at(&source, at + 2);
            used.extend(source.texts(&value));
            add_keys(settings, &source, value.clone());
            at = value.end;
        }
        at += 1;
    }
    let mut read_until = 0;
    for at in source.same_level(0) {
        let name = source.text_at(at + 1);
        let declares = matches!(source.text_at(at), "const" | "let" | "var");
        if declares && at >= read_until && used.remove(name) {
            let value = value_at(&source, at + 3);
            read_until = value.end;
            settings.add(name, SettingRole::Neutral, &token_text(&source, value));
        }
    }
}

/// Adds each key in `range` as a setting, and the code between the keys as one more.
fn add_keys(settings: &mut Settings, source: &TokenList, range: Range<usize>) {
    let mut other_code = String::new();
    let mut at = range.start;
    while at < range.end {
        if source.text_at(at) == "import" && source.starts_line(at) {
            let module = (at..range.end).find(|&at| source.is(at, TokenKind::Text));
            at = module.map_or(range.end, |at| at + 1);
        } else if starts_key(source, at) {
            at = add_key(settings, source, at);
        } else {
            if !source.is(at, TokenKind::Open) && !source.is(at, TokenKind::Close) {
                other_code.push_str(&token_text(source, at..at + 1));
            }
            at += 1;
        }
    }
    settings.add("its code", SettingRole::Neutral, &other_code);
}

/// Whether `key:` in an object, or `.key =`, starts at `at`.
fn starts_key(source: &TokenList, at: usize) -> bool {
    match (source.text_before(at, 1), source.text_at(at + 1)) {
        ("{" | ",", ":") => true,
        (".", "=") => source.text_at(at) != "exports" && source.text_at(at + 2) != "=",
        _ => false,
    }
}

/// Adds the key at `at`, and returns where to read on: inside its value if that holds more keys.
fn add_key(settings: &mut Settings, source: &TokenList, at: usize) -> usize {
    let key = source.text_at(at).trim_matches(['"', '\'']);
    let value = value_at(source, at + 2);
    let sample = value.start..value.end.min(value.start + MAX_SAMPLE);
    let holds_keys = source.text_at(value.start) == "{" || key == "projects";
    match role_of(key, &token_text(source, sample)) {
        Some(SettingRole::Neutral) if holds_keys && source.is(value.start, TokenKind::Open) => {
            return value.start;
        }
        Some(role) => settings.add(key, role, &token_text(source, value.clone())),
        None => {}
    }
    value.end
}

/// The tokens of the value that starts at `start`, up to a comma or the end of its statement.
fn value_at(source: &TokenList, start: usize) -> Range<usize> {
    let ends_value = |at: usize| {
        matches!(source.text_at(at), "," | ";")
            || (at > start && source.starts_line(at) && source.is(at, TokenKind::Word))
    };
    let tokens = source.same_level(start).take_while(|&at| !ends_value(at));
    start..tokens.last().map_or(start, |last| source.after(last))
}
