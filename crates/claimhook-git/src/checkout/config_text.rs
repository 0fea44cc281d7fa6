//! Lists the git settings that hold in a repository, and writes settings as a configuration file.

use std::io::Write;
use std::path::Path;

use claimhook_core::error::{Error, Result};

use crate::repo::Repo;

/// Where a setting comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ConfigScope {
    /// The machine's file.
    System,
    /// The repository's own files.
    Repository,
    /// The user's files.
    User,
    /// The environment or the command line.
    Command,
}

/// One value of a git setting.
pub(super) struct ConfigEntry {
    pub scope: ConfigScope,
    /// The key, with its section and name in lower case.
    pub key: String,
    pub value: String,
}

/// Every setting that holds in `repo`, in git's order, with each include replaced by its content.
pub(super) fn list_settings(repo: &Repo) -> Result<Vec<ConfigEntry>> {
    let listed = repo
        .git(["config", "--list", "--show-scope", "--includes", "-z"])
        .text()?;
    let mut fields = listed.split('\0');
    let mut entries = Vec::new();
    while let (Some(scope), Some(setting)) = (fields.next(), fields.next()) {
        let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
        if key.starts_with("include") {
            continue;
        }
        entries.push(ConfigEntry {
            scope: match scope {
                "system" => ConfigScope::System,
                "local" | "worktree" => ConfigScope::Repository,
                "global" => ConfigScope::User,
                _ => ConfigScope::Command,
            },
            key: key.to_owned(),
            value: value.to_owned(),
        });
    }
    Ok(entries)
}

/// One setting, with its section's heading, as git's configuration files spell it.
pub(super) fn format_setting(key: &str, value: &str) -> String {
    let (head, name) = key.rsplit_once('.').unwrap_or_default();
    let section = match head.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => head.to_owned(),
    };
    format!("[{section}]\n\t{name} = {}\n", quoted(value))
}

/// Replaces the file at `path` with one that only its owner can read: it may hold credentials.
pub(super) fn write_privately(path: &Path, content: impl AsRef<[u8]>) -> Result {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        file.write_all(content.as_ref())?;
        file.persist(path)?;
        std::io::Result::Ok(())
    };
    write().map_err(Error::cannot(format!("write {}", path.display())))
}

fn quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n");
    format!("\"{escaped}\"")
}
