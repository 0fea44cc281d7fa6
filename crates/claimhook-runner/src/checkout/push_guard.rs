//! The environment in which the `git push` of an agent with no sandbox fails, whatever its flags, and
//! `git fetch` works. In the sandbox an agent has no remote to push to.
//!
//! It is made of git settings, since `--no-verify` skips a hook:
//!
//! - Every URL that is pushed to is rewritten to a path that cannot exist. Only a repository other
//!   than the user's and the runner's may push to a local path, as a project's tests do.
//! - The local repositories that the user's clone knows refuse to receive, so that the way in which
//!   their path is spelled makes no difference. Git drops the settings of the command line before
//!   it starts the receiving side, so these stand in for the system's file.
//! - The agent's checkout has the rules in its own settings too, since an agent's tools may start
//!   their commands with fewer variables.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use claimhook_client::AGENT_AT_WORK_FILE;
use claimhook_core::error::Result;
use claimhook_core::operation::Environment;
use claimhook_git::Repo;

use super::settings::{
    ConfigEntry, ConfigScope, format_setting, format_settings, include_keys, list_settings,
    write_privately,
};
use crate::night::run_dir::make_dir;

/// What git quotes in its error, and so what the agent reads.
const REFUSAL: &str = "claimhook: Leave the push to the runner.";

/// The variable in which git hands on its `-c` settings. `GIT_CONFIG_COUNT` would not do: agents
/// such as Codex can drop each variable with `KEY` in its name, and git then refuses every command.
const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

/// How the URLs start that name a repository on this machine.
const LOCAL_PREFIXES: [&str; 3] = ["/", ".", "file://"];

const SYSTEM_FILE: &str = "system.config";
const USER_FILE: &str = "user.config";
const SENDER_FILE: &str = "sender.config";
const RECEIVER_FILE: &str = "receiver.config";

/// The settings files that stop pushes, and the variables that make git read them.
pub(crate) struct PushGuard {
    dir: PathBuf,
    /// The name and the content of each file in `dir`.
    files: [(&'static str, String); 3],
    variables: Vec<(String, OsString)>,
    /// The user's global settings, as they held in the clone when the guard was made.
    user_settings: String,
}

impl PushGuard {
    /// A guard for the remotes of the user's `clone`, with its files in `dir`.
    ///
    /// No push at all works from `clone`, from a repository inside its git directory, or from the
    /// repository `verify_git_dir`. `environment` is the one that the variables will be added to.
    pub fn new(
        clone: &Repo,
        verify_git_dir: &Path,
        dir: PathBuf,
        environment: &Environment,
    ) -> Result<Self> {
        let settings = list_settings(clone)?;
        let receivers = local_repositories(clone)?;
        let system = system_settings(&settings, &receivers, &dir.join(RECEIVER_FILE));
        // Only the receiving side reads this number, and it stops there, before it takes anything.
        let receiver = format_setting("receive.unpackLimit", REFUSAL);

        // These come after the repository's own settings, and so can take those back.
        let mut parameters = OsString::from(environment.get_os(PARAMETERS).unwrap_or_default());
        for key in [clone.git_dir(), verify_git_dir].map(include_keys).concat() {
            add_parameter(&mut parameters, &key, &dir.join(SENDER_FILE));
        }
        let variables = vec![
            ("GIT_CONFIG_SYSTEM".into(), dir.join(SYSTEM_FILE).into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "0".into()),
            (PARAMETERS.into(), parameters),
        ];
        Ok(Self {
            dir,
            files: [
                (SYSTEM_FILE, system),
                (SENDER_FILE, sender_settings(&settings)),
                (RECEIVER_FILE, receiver),
            ],
            variables,
            user_settings: format_settings(&settings, |entry| entry.scope == ConfigScope::User),
        })
    }

    /// Writes the guard's files afresh, and returns the variables to start a command with.
    pub(crate) fn activate(&self) -> Result<Vec<(String, OsString)>> {
        make_dir(&self.dir)?;
        for (name, content) in &self.files {
            write_privately(&self.dir.join(name), content)?;
        }
        Ok(self.variables.clone())
    }

    /// Like [`Self::activate`], for an agent in `checkout`. Pushes from there then fail even without
    /// the variables, until its layout is repaired. The agent gets a fresh copy of the user's global
    /// settings, so that its `git config --global` changes only that copy.
    pub(crate) fn activate_for_agent(&self, checkout: &Repo) -> Result<Vec<(String, OsString)>> {
        let mut variables = self.activate()?;
        let (sender, copy) = (self.dir.join(SENDER_FILE), self.dir.join(USER_FILE));
        let include = format_setting("include.path", &sender.to_string_lossy());
        write_privately(&checkout.git_dir().join(AGENT_AT_WORK_FILE), include)?;
        write_privately(&copy, &self.user_settings)?;
        variables.push(("GIT_CONFIG_GLOBAL".into(), copy.into()));
        Ok(variables)
    }
}

/// Adds the setting `key` to `parameters`, quoted as git quotes it there.
fn add_parameter(parameters: &mut OsString, key: &str, value: &Path) {
    if !parameters.is_empty() {
        parameters.push(" ");
    }
    for (text, end) in [(key.as_bytes(), "'="), (value.as_os_str().as_bytes(), "'")] {
        parameters.push("'");
        parameters.push(OsStr::from_bytes(&text.replace("'", r"'\''")));
        parameters.push(end);
    }
}

/// The settings that hold in every repository: the guard's, and then the system's own.
fn system_settings(settings: &[ConfigEntry], receivers: &[PathBuf], refusal: &Path) -> String {
    // The longest prefix wins, and of equal ones the first, so each of the user's is named here.
    let mut text = block_pushes_to("");
    for prefix in values(settings, "url", "pushinsteadof") {
        text += &block_pushes_to(prefix);
    }
    for prefix in LOCAL_PREFIXES {
        text += &format_setting(&format!("url.{prefix}.pushInsteadOf"), prefix);
    }
    // A `pushurl` is rewritten only by `insteadOf`, which would also apply to a fetch.
    for push_url in values(settings, "remote", "pushurl") {
        if !values(settings, "remote", "url").any(|url| url.starts_with(push_url)) {
            text += &format_setting(&dead_end_key("insteadOf"), push_url);
        }
    }
    for key in receivers.iter().flat_map(|path| include_keys(path)) {
        text += &format_setting(&key, &refusal.to_string_lossy());
    }
    text + &format_settings(settings, |entry| entry.scope == ConfigScope::System)
}

/// The further settings of the repositories from which no push may work.
fn sender_settings(settings: &[ConfigEntry]) -> String {
    let mut text = block_pushes_to("");
    text.extend(LOCAL_PREFIXES.map(block_pushes_to));
    let keys = settings.iter().map(|entry| &entry.key);
    let remotes = keys.filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url"));
    for remote in remotes.collect::<BTreeSet<_>>() {
        // From git 2.46 on, an empty value takes back the earlier ones.
        text += &format_setting(&format!("remote.{remote}.pushurl"), "");
    }
    text
}

fn block_pushes_to(prefix: &str) -> String {
    format_setting(&dead_end_key("pushInsteadOf"), prefix)
}

/// The key of a rule that rewrites URLs to a path below a device, where no repository can be.
fn dead_end_key(rule: &str) -> String {
    format!("url./dev/null/{REFUSAL}/.{rule}")
}

/// The values of the keys `section.*.name`.
fn values<'s>(
    settings: &'s [ConfigEntry],
    section: &'s str,
    name: &'s str,
) -> impl Iterator<Item = &'s str> {
    let matches = move |entry: &&ConfigEntry| {
        let mut parts = entry.key.split('.');
        parts.next() == Some(section) && parts.next_back() == Some(name)
    };
    settings.iter().filter(matches).map(|entry| &*entry.value)
}

/// The git directories of `clone`, and of each of its remotes that is on this machine.
pub(super) fn local_repositories(clone: &Repo) -> Result<Vec<PathBuf>> {
    let settings = &list_settings(clone)?;
    let top = clone.work_tree().unwrap_or(clone.git_dir());
    let written = values(settings, "remote", "url").chain(values(settings, "remote", "pushurl"));
    let mut urls: Vec<String> = written.map(str::to_owned).collect();
    // This has them after any `insteadOf` rule, as lines of `NAME<tab>URL (push)`.
    let listed = clone.git(["remote", "-v"]).text().unwrap_or_default();
    urls.extend(listed.lines().filter_map(|line| {
        let (url, _) = line.split_once('\t')?.1.rsplit_once(" (")?;
        Some(url.to_owned())
    }));

    let mut found = BTreeSet::from([clone.git_dir().to_owned()]);
    for url in &urls {
        let path = url.strip_prefix("file://").unwrap_or(url);
        for suffix in ["", ".git", "/.git"] {
            let candidate = top.join(format!("{path}{suffix}"));
            if candidate.join("HEAD").is_file() {
                found.extend(candidate.canonicalize());
            }
        }
    }
    Ok(found.into_iter().collect())
}
