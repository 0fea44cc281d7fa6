//! What the keys of the common test runners' settings do.

use super::setting::SettingRole::{self, Command, Neutral, Restricts, SelectsPaths};

/// Keys that leave tests out or override results. All lists are in the form of [`normal_key`].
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
    let key = normal_key(key);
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

/// `key` in lower case, without quotes, dashes and underscores.
pub(super) fn normal_key(key: &str) -> String {
    key.chars()
        .filter(|c| !matches!(c, '-' | '_' | '"' | '\''))
        .map(|c| c.to_ascii_lowercase())
        .collect()
}
