//! The `[verify]` table: the command that the gate runs on what would land, and its sandbox.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::patterns::{Patterns, USUAL};
use crate::paths::is_manifest;
use crate::recipes::{Recipe, TestCommand};
use crate::text::fingerprint;

/// The `command` of a project that has no code yet. The gate works out the real one from its first code.
pub const AUTO_COMMAND: &str = "auto";

/// How the gate proves work. With no `command` it runs nothing.
///
/// Pushers are told the command and what it must show, and nothing of the server's paths.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VerifyPolicy {
    /// The command, run by `sh` in a clean copy of the commit.
    pub command: Option<String>,
    /// The install step, run by `sh` before the command, with the network.
    pub setup: Option<String>,
    /// The files on whose change that step runs again. [`USUAL`] stands for manifests and lock files.
    #[default(Patterns::built_in(&[USUAL]))]
    pub setup_files: Patterns,
    /// Variables for that step, such as the address of a mirror.
    #[serde(skip_serializing)]
    pub setup_env: BTreeMap<String, String>,
    /// The names of the hook's own variables that the step gets, such as a registry's token.
    #[serde(skip_serializing)]
    pub pass_env: Vec<String>,
    /// The JUnit XML that the command writes: a path in the copy, or a glob for several.
    pub report: Option<String>,
    /// Whether a tick must earn the mark `tested` or `checked`.
    pub require_proof: bool,
    /// The longest that one run may take.
    #[default(900)]
    pub timeout_secs: u64,
    /// The longest that all the runs and waits of one push may take.
    #[default(3600)]
    pub push_secs: u64,
    /// The most memory that one run may take, with all its processes, in MiB. By default it is a
    /// share of the machine's.
    #[serde(skip_serializing)]
    pub memory_mb: Option<u64>,
    /// How many runs the gate makes at once. By default that depends on the machine.
    #[serde(skip_serializing)]
    pub parallel: Option<usize>,
    /// What keeps the command away from the server.
    #[serde(skip_serializing)]
    pub sandbox: SandboxChoice,
    /// Whether the command may use the network.
    pub network: bool,
    /// Paths outside the system's directories that the command may read, such as a toolchain.
    #[serde(skip_serializing)]
    pub readable: Vec<PathBuf>,
    /// Directories of the copy that are kept between runs, from runs on accepted commits only.
    #[serde(skip_serializing)]
    pub cache: Vec<String>,
}

/// The most that `timeout_secs` and `push_secs` may be: a week.
const MAX_SECS: u64 = 7 * 24 * 3600;

impl VerifyPolicy {
    /// Whether the command is still to be worked out.
    pub fn is_auto(&self) -> bool {
        self.command.as_deref() == Some(AUTO_COMMAND)
    }

    /// Whether runs that belong together may be made at once. Unless the operator says so, that takes
    /// a network of their own, since they may want the same port or database.
    pub fn runs_side_by_side(&self) -> bool {
        let is_isolated = self.sandbox == SandboxChoice::Bubblewrap && !self.network;
        self.parallel.map_or(is_isolated, |count| count > 1)
    }

    /// These settings with the `setup` and the `test` command of `recipe`.
    pub fn with_recipe(&self, recipe: &Recipe, setup: Option<&String>, test: &TestCommand) -> Self {
        let extended = |own: &[String], more: &[String]| {
            let new = more.iter().filter(|entry| !own.contains(entry));
            Vec::from_iter(own.iter().chain(new).cloned())
        };
        let setup_files = extended(self.setup_files.written(), &recipe.setup_files);
        Self {
            command: Some(test.command.clone()),
            report: test.report.clone(),
            setup: setup.cloned(),
            setup_files: Patterns::new(setup_files).unwrap_or_else(|_| self.setup_files.clone()),
            cache: extended(&self.cache, &recipe.cache),
            ..self.clone()
        }
    }

    /// A digest of the install step and of those `files` that it depends on, each given by its path
    /// and a name for its content. It is `None` if there is no such step.
    pub fn setup_digest(&self, files: &[(String, String)]) -> Option<String> {
        let (setup, written) = (self.setup.as_ref()?, self.setup_files.written());
        let words = setup.split(|c: char| c.is_whitespace() || "'\"=;&|<>()".contains(c));
        let named = Vec::from_iter(words.map(|word| word.trim_start_matches("./")));
        let is_input = |path: &str| match self.setup_files.deciding_index(path) {
            Some(index) => !written[index].starts_with('!'),
            None => {
                named.contains(&path) || is_manifest(path) && written.iter().any(|it| it == USUAL)
            }
        };
        let inputs = files.iter().filter(|(path, _)| is_input(path));
        let parts = inputs.flat_map(|(path, content)| [path, content]);
        Some(fingerprint(parts.chain([setup])))
    }

    /// Finds the settings that cannot work, or that would silently do nothing.
    pub(super) fn validate(&self) -> Result<(), String> {
        const ADD_COMMAND: &str = "add the project's test command, such as command = \"npm test\"";
        let command_fault = match &self.command {
            Some(command) if command.trim().is_empty() => {
                Some(("command is blank", ", or remove the key"))
            }
            None if self.require_proof => Some(("require_proof is set but command is not", "")),
            None if self.report.is_some() => Some(("report is set but command is not", "")),
            None if self.setup.is_some() => Some(("setup is set but command is not", "")),
            _ => None,
        };
        if let Some((fault, other_fix)) = command_fault {
            return Err(format!("{fault}; {ADD_COMMAND}{other_fix}"));
        }
        for (key, seconds) in [
            ("timeout_secs", self.timeout_secs),
            ("push_secs", self.push_secs),
        ] {
            if !(1..=MAX_SECS).contains(&seconds) {
                return Err(format!("{key} is {seconds}; give 1 to {MAX_SECS} seconds"));
            }
        }
        if self.setup.as_ref().is_some_and(|it| it.trim().is_empty()) {
            return Err("setup is blank; give the install step, or remove the key".into());
        }
        let mut variables = self.pass_env.iter().chain(self.setup_env.keys());
        if let Some(name) = variables.find(|name| !super::judge::is_variable_name(name)) {
            return Err(format!(
                "{name:?} is not the name of a variable, such as \"NPM_TOKEN\""
            ));
        }
        if self.memory_mb == Some(0) {
            return Err(
                "memory_mb is 0; give the MiB that one run may take, or remove the key".into(),
            );
        }
        if let Some(count @ (0 | 257..)) = self.parallel {
            return Err(format!(
                "parallel is {count}; give 1 to 256 runs, or remove the key"
            ));
        }
        let reports = self.report.iter().map(|path| ("report", path));
        for (key, path) in reports.chain(self.cache.iter().map(|path| ("cache", path))) {
            if !is_inside_project(path) {
                return Err(format!(
                    "{key} {path:?} is not inside the project; give a path from its top, with no `..`"
                ));
            }
        }
        Ok(())
    }
}

fn is_inside_project(path: &str) -> bool {
    let names_something = path.split('/').any(|part| !matches!(part, "" | "."));
    names_something && !path.starts_with('/') && !path.split('/').any(|part| part == "..")
}

/// The value of `verify.sandbox`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum SandboxChoice {
    /// `"bubblewrap"`: the gate's own sandbox.
    #[default]
    Bubblewrap,
    /// `"none"`: the command runs as the hook's Unix user, and sees all that it sees.
    None,
    /// A list of words to put before the command, such as those that start a container.
    Wrapper(Vec<String>),
}

impl TryFrom<toml::Value> for SandboxChoice {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        const EXPECTED: &str =
            "sandbox is \"bubblewrap\", \"none\", or a list of words to put before the command";
        match value.as_str() {
            Some(name) if name.eq_ignore_ascii_case("bubblewrap") => Ok(Self::Bubblewrap),
            Some(name) if name.eq_ignore_ascii_case("none") => Ok(Self::None),
            _ => match value.try_into::<Vec<String>>() {
                Ok(words) if !words.is_empty() => Ok(Self::Wrapper(words)),
                _ => Err(EXPECTED),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::VerifyPolicy;

    #[test]
    fn a_table_that_cannot_work_names_its_key() {
        for (table, fault) in [
            ("", None),
            (
                "command = 'make test'\nreport = './out/*.xml'\ncache = ['target/']",
                None,
            ),
            (
                "require_proof = true",
                Some("require_proof is set but command is not"),
            ),
            ("report = 'r.xml'", Some("report is set but command is not")),
            ("command = ' '", Some("command is blank")),
            ("timeout_secs = 0", Some("timeout_secs is 0")),
            ("parallel = 0", Some("parallel is 0")),
            ("push_secs = 9223372036854775807", Some("push_secs is 9")),
            (
                "command = 'x'\nreport = '/r.xml'",
                Some("report \"/r.xml\" is not inside"),
            ),
            (
                "cache = ['a/../..']",
                Some("cache \"a/../..\" is not inside"),
            ),
            ("cache = ['.']", Some("cache \".\" is not inside")),
        ] {
            let result = toml::from_str::<VerifyPolicy>(table).unwrap().validate();
            match fault {
                Some(fault) => assert!(result.unwrap_err().starts_with(fault), "{table}"),
                None => assert_eq!(result, Ok(())),
            }
        }
    }
}
