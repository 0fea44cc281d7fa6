//! Reads git settings, and writes those of a checkout and its clean copies: the user's clone's own,
//! such as its remote, credentials and identity.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claimhook_client::{AGENT_AT_WORK_FILE, Upstream, gate_dir};
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_git::config::Config;
use claimhook_git::{Git, Repo};
use claimhook_sandbox::agent::reach::without_dots;

use crate::night::run_dir::RunDir;

/// A key with one of these prefixes describes the clone's own layout, and is not copied.
const LAYOUT_KEY_PREFIXES: &[&str] = &[
    "extensions.",
    "branch.",
    "submodule.",
    "index.",
    "maintenance.",
    "core.repositoryformatversion",
    "core.bare",
    "core.worktree",
    "core.sparsecheckout",
    "core.hookspath",
    "core.filemode",
    "core.ignorecase",
    "core.symlinks",
];

/// A key with one of these suffixes says what a remote holds or is sent, and is not copied.
const LAYOUT_KEY_SUFFIXES: &[&str] = &[
    ".promisor",
    ".partialclonefilter",
    ".mirror",
    ".push",
    ".fetch",
];

/// A key with one of these prefixes is one that a command in the sandbox gets.
const PLAIN_KEYS: &[&str] = &[
    "user.name",
    "user.email",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "init.defaultbranch",
    "filter.lfs.",
];

/// The file in the checkout's repository that holds the copy. Its `config` includes it.
pub(super) const INHERITED_FILE: &str = "inherited.config";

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

/// Gives the checkout at `git_dir` the settings of `clone`, and has it track the accepted branch.
///
/// It replaces what an earlier call copied.
pub(super) fn inherit_settings(run_dir: &RunDir, clone: &Upstream, git_dir: &Path) -> Result {
    let text = copied_settings(&clone.repo)? + &checkout_settings(git_dir, clone);
    let text = text + &lfs_settings(clone)?;
    write_privately(&git_dir.join(INHERITED_FILE), text)?;

    let config = |words: &[&str]| Git::new(git_dir, ["config", "--file", "config"]).args(words);
    run_dir.run_git(config(&["core.bare", "false"]))?;
    run_dir.run_git(config(&["--replace-all", "include.path", INHERITED_FILE]))?;
    // The runner sets an identity here if the user has none. It must not hide one set since.
    // Git exits with 128 if there is no such section.
    run_dir.run_git_allowing(config(&["--remove-section", "user"]), &[128])?;
    Ok(())
}

/// The settings that say who commits and how files are checked out. They are all that a command in
/// the sandbox gets of the user's, since none names a remote or holds a credential.
pub(super) fn sandbox_settings(checkout: &Repo) -> Result<String> {
    let is_plain = |entry: &ConfigEntry| PLAIN_KEYS.iter().any(|it| entry.key.starts_with(it));
    Ok(format_settings(&list_settings(checkout)?, is_plain))
}

/// The files of ignored patterns that hold in all the user's repositories.
pub(super) fn ignore_files(clone: &Repo, environment: &Environment) -> Result<Vec<PathBuf>> {
    let named = clone.git(["config", "--type=path", "--default=", "core.excludesFile"]);
    let usual =
        Path::new(environment.get_os("HOME").unwrap_or_default()).join(".config/git/ignore");
    let mut files: Vec<PathBuf> = vec![named.text()?.trim().into(), usual];
    files.retain(|it| it.is_absolute());
    Ok(files.iter().map(|it| without_dots(it)).collect())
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

/// Those of `settings` that are `wanted`, each as [`format_setting`] spells it.
pub(super) fn format_settings(
    settings: &[ConfigEntry],
    wanted: fn(&ConfigEntry) -> bool,
) -> String {
    let entries = settings.iter().filter(|entry| wanted(entry));
    String::from_iter(entries.map(|entry| format_setting(&entry.key, &entry.value)))
}

/// The keys that include a file in the repository `git_dir`, and in any repository inside that.
pub(super) fn include_keys(git_dir: &Path) -> [String; 2] {
    let pattern = escape_wildcards(&git_dir.to_string_lossy());
    // A key cannot hold these.
    let pattern = pattern.replace(['\n', char::REPLACEMENT_CHARACTER], "*");
    ["", "/**"].map(|end| format!("includeIf.gitdir:{pattern}{end}.path"))
}

/// A pattern, as git reads one, that matches just `path`.
pub(super) fn escape_wildcards(path: &str) -> String {
    let escape = |text: String, special| text.replace(special, &format!("\\{special}"));
    "\\*?[".chars().fold(path.to_owned(), escape)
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
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\n', r"\n"))
}

/// The settings in the clone's own files, less those that describe its layout.
fn copied_settings(clone: &Repo) -> Result<String> {
    let top = clone.work_tree().unwrap_or(clone.git_dir());
    let mut text = String::new();
    for entry in list_settings(clone)? {
        let (key, value) = (&entry.key, &entry.value);
        if entry.scope == ConfigScope::Repository && !is_layout_key(key) {
            let absolute = with_absolute_paths(top, key, value);
            text += &format_setting(key, absolute.as_deref().unwrap_or(value));
        }
    }
    Ok(text)
}

/// Whether `key` describes one repository's layout, and so must not be copied to another.
pub(super) fn is_layout_key(key: &str) -> bool {
    LAYOUT_KEY_PREFIXES.iter().any(|it| key.starts_with(it))
        || LAYOUT_KEY_SUFFIXES.iter().any(|end| key.ends_with(end))
}

/// The settings that have a branch of the same name track the accepted branch.
pub(super) fn tracking_settings(Upstream { remote, branch, .. }: &Upstream) -> String {
    let refspec = format!("+refs/heads/*:refs/remotes/{remote}/*");
    let merge = format!("refs/heads/{branch}");
    format_setting(&format!("remote.{remote}.fetch"), &refspec)
        + &format_setting(&format!("branch.{branch}.remote"), remote)
        + &format_setting(&format!("branch.{branch}.merge"), &merge)
}

/// The settings that every checkout has, whatever the clone's are.
pub(super) fn checkout_settings(git_dir: &Path, clone: &Upstream) -> String {
    [
        tracking_settings(clone),
        // It holds the push guard, and exists only while an agent is at work.
        format_setting("include.path", AGENT_AT_WORK_FILE),
        // A hooks directory in the user's global settings would hide the checkout's pre-push hook.
        format_setting("core.hooksPath", &git_dir.join("hooks").to_string_lossy()),
        // Nothing may go on in the background of a checkout that is about to be reset.
        format_setting("core.fsmonitor", "false"),
        format_setting("gc.autoDetach", "false"),
        format_setting("maintenance.auto", "false"),
    ]
    .concat()
}

/// The settings that have Git LFS download from the gate and upload to it.
fn lfs_settings(clone: &Upstream) -> Result<String> {
    // With no branch checked out yet, Git LFS would ask `origin`.
    let mut text = format_setting("remote.lfsDefault", &clone.remote);
    let Some(gate) = gate_dir(&clone.repo, &clone.remote) else {
        return Ok(text);
    };
    // Content that the owner has left out stays a pointer, and does not end the night.
    text += &format_setting("lfs.skipDownloadErrors", "true");
    // A project may name one LFS server for all remotes. Nothing goes there until it is published.
    let config = Config::of(&clone.repo);
    let servers = config.committed_values("HEAD:.lfsconfig", r"^lfs\.(push)?url$");
    for key in ["lfs.url", "lfs.pushUrl"] {
        if !servers.is_empty() || config.get(key)?.is_some() {
            text += &format_setting(key, &gate.to_string_lossy());
        }
    }
    Ok(text)
}

/// Rewrites a `value` that names a file relative to `top`, so that it works from any directory.
///
/// Returns `None` for a value that needs no change.
fn with_absolute_paths(top: &Path, key: &str, value: &str) -> Option<String> {
    let absolute = || top.join(value).to_str().map(str::to_owned);
    let (section, _) = key.split_once('.')?;
    let (_, name) = key.rsplit_once('.')?;
    match (section, name) {
        ("remote", "url" | "pushurl") => {
            let exists = top.join(value).exists() || top.join(format!("{value}.git")).exists();
            (exists || value.starts_with('.')).then(absolute)?
        }
        ("core", "sshcommand") | ("remote", "receivepack" | "uploadpack") => run_from(top, value),
        ("credential", "helper") if !value.starts_with('/') => {
            let command = match value.strip_prefix('!') {
                Some(command) => command.to_owned(),
                None => format!("git credential-{value}"),
            };
            Some(format!("!{}", run_from(top, &command)?))
        }
        ("http", "sslcainfo" | "sslcert" | "sslkey" | "cookiefile")
        | ("core", "askpass")
        | ("user", "signingkey") => is_relative_file(top, value).then(absolute)?,
        _ => None,
    }
}

/// The shell `command` with a `cd` to `top` before it, if it names a file relative to `top`.
fn run_from(top: &Path, command: &str) -> Option<String> {
    let names_a_file = shlex::split(command)?
        .iter()
        .any(|word| is_relative_file(top, word.rsplit('=').next().unwrap_or(word)));
    if !names_a_file {
        return None;
    }
    let top = shlex::bytes::try_quote(top.as_os_str().as_bytes()).ok()?;
    Some(format!("cd {} && {command}", String::from_utf8_lossy(&top)))
}

fn is_relative_file(top: &Path, path: &str) -> bool {
    !path.is_empty() && Path::new(path).is_relative() && top.join(path).is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_reads_back_what_is_written() {
        let dir = tempfile::tempdir().unwrap();
        let (key, value) = (r#"url.https://a.b/"c\.insteadof"#, " a \"b\" \\ # ;\n\tc ");
        std::fs::write(dir.path().join("file"), format_setting(key, value)).unwrap();
        assert_eq!(
            Git::new(dir.path(), ["config", "--file", "file", key])
                .text()
                .unwrap(),
            value
        );
    }

    #[test]
    fn only_relative_paths_are_rewritten() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().display();
        std::fs::write(dir.path().join("key"), "").unwrap();
        for (key, value, expected) in [
            (
                "remote.origin.url",
                "../gate.git",
                Some(format!("{top}/../gate.git")),
            ),
            ("remote.origin.url", "git@host:app.git", None),
            (
                "core.sshcommand",
                "ssh -i key",
                Some(format!("cd {top} && ssh -i key")),
            ),
            ("core.sshcommand", "ssh -i ~/.ssh/key", None),
            (
                "credential.helper",
                "store --file=key",
                Some(format!("!cd {top} && git credential-store --file=key")),
            ),
            ("credential.helper", "", None),
        ] {
            assert_eq!(
                with_absolute_paths(dir.path(), key, value),
                expected,
                "{value}"
            );
        }
    }
}
