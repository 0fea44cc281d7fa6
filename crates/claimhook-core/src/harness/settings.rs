//! The settings of one file that bear on which tests run, in a form that ignores their layout: what
//! each key of the common runners does, and whether a new setting takes tests away.

use std::collections::{BTreeMap, HashSet};

use globset::Glob;

use self::SettingRole::{Command, Neutral, Restricts, SelectsPaths};
use super::coverage::differs_only_in_coverage;
use crate::paths::file_name;
use crate::text::{run_together, shorten};

/// What a setting does, which decides whether adding it can take tests away. Changing or removing
/// a setting counts in any role.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum SettingRole {
    /// It leaves tests out or overrides their results, whatever its value.
    Restricts,
    /// It lists the paths or patterns of the tests to run.
    SelectsPaths,
    /// It is a command line or a runner's options, which may hold a filter.
    Command,
    /// Adding it takes no test away.
    #[default]
    Neutral,
}

/// One setting's role and value.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Setting {
    pub role: SettingRole,
    /// Its words, with one space between them.
    pub value: String,
}

/// The settings of a file, by the names that a finding gives them.
#[derive(Debug, Default)]
pub(crate) struct Settings(BTreeMap<String, Setting>);

impl Settings {
    /// The settings of a file that has just this one.
    pub fn only(name: &str, role: SettingRole, value: &str) -> Self {
        let mut settings = Self::default();
        settings.add(name, role, value);
        settings
    }

    /// Adds a setting. If the name is there already, the value is appended.
    pub fn add(&mut self, name: &str, role: SettingRole, value: &str) {
        let setting = self.0.entry(shorten(name)).or_default();
        if setting.role == SettingRole::Neutral {
            setting.role = role;
        }
        for word in value.split_whitespace() {
            if !setting.value.is_empty() {
                setting.value.push(' ');
            }
            setting.value.push_str(word);
        }
    }

    /// The names of the settings that are gone or different in `new`.
    pub(crate) fn changed_in(&self, new: &Self) -> Vec<String> {
        let is_kept = |name: &str, old: &Setting| {
            (new.0.get(name)).is_some_and(|new| differs_only_in_coverage(&old.value, &new.value))
        };
        let changed = self.0.iter().filter(|(name, old)| !is_kept(name, old));
        changed.map(|(name, _)| name.clone()).collect()
    }

    /// The settings that only `new` has and that may take tests away, in the order of their names.
    pub(crate) fn added_in(&self, mut new: Self) -> BTreeMap<String, Setting> {
        (new.0).retain(|name, it| !self.0.contains_key(name) && it.role != Neutral);
        new.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Keys that leave tests out or override results. All lists are in the form of [`run_together`].
const RESTRICTING: &[&str] = &[
    "defaultfilter",
    "dangerouslyignoreunhandlederrors",
    "dryrun",
    "excludespecpattern",
    "excludetags",
    "fgrep",
    "grep",
    "grepinvert",
    "ignoreerrors",
    "ignoreoutcome",
    "ignoresnapshots",
    "includetags",
    "invert",
    "filter",
    "match",
    "onlychanged",
    "passonfailingtestsuite",
    "failonfailingtestsuite",
    "runner",
    "shard",
    "skip",
    "testnamepattern",
    "testresultsprocessor",
    "testsequencer",
];

/// Keys that list the tests to run.
const SELECTING: &[&str] = &[
    "files",
    "include",
    "pythonfiles",
    "roots",
    "spec",
    "specfiles",
    "specpattern",
    "testdir",
    "testmatch",
    "testpaths",
    "testregex",
];

/// Keys that list paths to leave out.
const EXCLUDING: &[&str] = &[
    "exclude",
    "ignore",
    "modulepathignorepatterns",
    "norecursedirs",
    "testignore",
    "testpathignorepatterns",
];

/// The starts of keys for reports, speed, imports and dependencies. Coverage floors are compared
/// apart from the other settings.
const IRRELEVANT_STARTS: &[&str] = &[
    "$schema",
    "alias",
    "allowlistexternals",
    "basepython",
    "branches",
    "cache",
    "checkcoverage",
    "collectcoverage",
    "color",
    "consoleoutput",
    "coverage",
    "dependencygroups",
    "deps",
    "description",
    "displayname",
    "extras",
    "functions",
    "junit",
    "lines",
    "log",
    "markers",
    "maxworkers",
    "minversion",
    "modulenamemapper",
    "outputdir",
    "plugins",
    "reporter",
    "requires",
    "resolve",
    "slow",
    "statements",
    "testthreads",
    "verbose",
    "watch",
    "workers",
];

/// Paths that hold no tests of the project, so that excluding them takes none away.
const NEVER_TESTS: &[&str] = &[
    "node_modules",
    "dist",
    "build",
    "git",
    "tox",
    "venv",
    "egg",
    "coverage",
    "rootDir",
    "configDefaults",
    "exclude",
];

/// The role of the setting `key` with this value, or `None` if it has no bearing on the tests.
pub(super) fn role_of(key: &str, value: &str) -> Option<SettingRole> {
    let key = run_together(key);
    let key = key.as_str();
    let words = || {
        value
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
    };
    if key.contains("timeout") || IRRELEVANT_STARTS.iter().any(|start| key.starts_with(start)) {
        return None;
    }
    Some(match key {
        "addopts" | "commands" | "setenv" => Command,
        "pythonfunctions" | "pythonclasses" => {
            let keeps_default = words().any(|word| matches!(word, "test" | "test_" | "Test"));
            if keeps_default { Neutral } else { Restricts }
        }
        _ if EXCLUDING.contains(&key) && words().all(|word| NEVER_TESTS.contains(&word)) => Neutral,
        _ if EXCLUDING.contains(&key) || RESTRICTING.contains(&key) => Restricts,
        _ if SELECTING.contains(&key) => SelectsPaths,
        _ => Neutral,
    })
}

/// Options with which the common runners leave tests out.
const FILTER_OPTIONS: &[&str] = &[
    "-k",
    "-g",
    "-run",
    "-skip",
    "--co",
    "--collect-only",
    "--deselect",
    "--dry-run",
    "--example",
    "--exclude",
    "--exclude-pattern",
    "--filter",
    "--grep",
    "--ignore",
    "--ignore-glob",
    "--last-failed",
    "--lf",
    "--no-cov",
    "--no-run",
    "--onlyChanged",
    "--setup-only",
    "--setup-plan",
    "--skip",
    "--tag",
    "--test-name-pattern",
    "--testNamePattern",
    "--testPathIgnorePatterns",
    "--testPathPattern",
    "--testPathPatterns",
];

/// Shell text that turns a failure into a success.
const IGNORED_FAILURES: &[&str] = &["|| true", "|| :", "|| exit 0", "; exit 0", "; true"];

/// How many words of a value are tried as paths. The bound keeps the work linear.
const MAX_PATHS: usize = 64;

/// Whether a setting leaves out some of `tests`, the paths of the test files that were there
/// before, from the directory that the setting applies to.
pub(crate) fn narrows(Setting { role, value }: &Setting, tests: &[&str]) -> bool {
    match role {
        _ if tests.is_empty() => false,
        Restricts => true,
        Neutral => false,
        SelectsPaths => selected(value, tests).contains(&false),
        Command => has_filter(value) || names_only_some(value, tests),
    }
}

/// Whether `command` names some tests of a language, and not the others.
fn names_only_some(command: &str, tests: &[&str]) -> bool {
    // In `go test` the word is no directory.
    let selected = selected(&command.replace(" test ", " "), tests);
    let extensions = |wanted: bool| -> HashSet<_> {
        let tests = tests.iter().zip(&selected).filter(|(_, it)| **it == wanted);
        tests.map(|(path, _)| path.rsplit('.').next()).collect()
    };
    !extensions(true).is_disjoint(&extensions(false))
}

fn has_filter(command: &str) -> bool {
    let words: Vec<_> = command.split([' ', '=']).collect();
    // After `python`, `-m` names a module. Anywhere else it is pytest's filter on markers.
    let filters_markers = words.iter().enumerate().any(|(index, &word)| {
        let program = words[..index].last().map_or("", |word| word);
        word == "-m" && !program.to_ascii_lowercase().contains("python") && program != "run"
    });
    filters_markers
        || words.iter().any(|word| FILTER_OPTIONS.contains(word))
        || command.contains(".py::")
        || IGNORED_FAILURES.iter().any(|text| command.contains(text))
}

/// For each of `tests`, whether a word of `value` names it, as a path, a directory or a pattern.
fn selected(value: &str, tests: &[&str]) -> Vec<bool> {
    let mut selected = vec![false; tests.len()];
    for word in value.split(' ').take(MAX_PATHS) {
        let word = word.trim_matches(['"', '\'', ',']);
        let word = if word == "./..." { "." } else { word };
        let word = word
            .trim_start_matches("<rootDir>/")
            .trim_start_matches("./");
        let word = word.trim_end_matches("...").trim_end_matches('/');
        // A regular expression or an extended glob is beyond us, and is taken to select all.
        if word == "." || (word.len() > 1 && word.contains(['(', '\\'])) || word.len() > 200 {
            return vec![true; tests.len()];
        }
        let glob = word.contains('*').then(|| Glob::new(word).ok()).flatten();
        let glob = glob.map(|glob| glob.compile_matcher());
        for (test, is_selected) in tests.iter().zip(&mut selected) {
            *is_selected |= match &glob {
                Some(glob) => glob.is_match(test) || glob.is_match(file_name(test)),
                None => test
                    .strip_prefix(word)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
            };
        }
    }
    selected
}
