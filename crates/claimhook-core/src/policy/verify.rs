//! The `[verify]` table: the command that the gate runs on what would land, and its sandbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

/// How the gate proves work. With no `command` it runs nothing.
///
/// Pushers are told the command and what it must show, and nothing of the server's paths.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VerifyPolicy {
    /// The command, run by `sh` in a clean copy of the commit.
    pub command: Option<String>,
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
    /// Finds the settings that cannot work, or that would silently do nothing.
    pub(super) fn validate(&self) -> Result<(), String> {
        const ADD_COMMAND: &str = "add the project's test command, such as command = \"npm test\"";
        let command_fault = match &self.command {
            Some(command) if command.trim().is_empty() => {
                Some(("command is blank", ", or remove the key"))
            }
            None if self.require_proof => Some(("require_proof is set but command is not", "")),
            None if self.report.is_some() => Some(("report is set but command is not", "")),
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
        if self.memory_mb == Some(0) {
            return Err(
                "memory_mb is 0; give the MiB that one run may take, or remove the key".into(),
            );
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
