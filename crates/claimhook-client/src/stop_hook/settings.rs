//! Adds the stop hook to an agent's settings in a clone, and keeps all else that they hold.

use std::fmt;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::text::{decode, shell_word};
use claimhook_git::{Repo, setup};
use serde_json::{Value, json};

use crate::merging::{read_if_present, replace_file, write_file};

/// What follows the binary's path in the hook's command. An earlier entry is known by it.
const ARGUMENTS: &str = " hook agent-stop";

/// An agent that has a stop hook.
#[derive(Debug, Clone, Copy)]
pub struct StopHookAgent {
    /// Its name on the command line.
    pub name: &'static str,
    /// Its name in messages.
    pub title: &'static str,
    /// The file with its hooks, from the top of the working tree.
    pub file: &'static str,
    /// Its name for the end of a turn.
    event: &'static str,
    /// What the user must do before the agent runs the hook.
    pub requirement: Option<&'static str>,
}

/// Every agent that has a stop hook.
pub const STOP_HOOK_AGENTS: [StopHookAgent; 3] = [
    StopHookAgent {
        name: "claude",
        title: "Claude Code",
        file: ".claude/settings.json",
        event: "Stop",
        requirement: None,
    },
    StopHookAgent {
        name: "codex",
        title: "Codex",
        file: ".codex/hooks.json",
        event: "Stop",
        requirement: Some(
            "Codex skips it in silence unless it trusts the project and the hook. `codex exec` needs --dangerously-bypass-hook-trust.",
        ),
    },
    StopHookAgent {
        name: "gemini",
        title: "Gemini CLI",
        file: ".gemini/settings.json",
        event: "AfterAgent",
        requirement: Some(
            "Gemini CLI loads it only in a trusted folder. With --prompt, set GEMINI_CLI_TRUST_WORKSPACE=true.",
        ),
    },
];

/// A stop hook that is in place.
#[derive(Debug)]
pub struct InstalledStopHook {
    /// Whose it is.
    pub agent: StopHookAgent,
    /// Whether the agent's file has just changed, and is one that git tracks.
    pub needs_commit: bool,
}

/// An agent's settings with the hook added, ready to be written.
pub(crate) struct StopHookEdit {
    agent: StopHookAgent,
    path: PathBuf,
    /// `None` if the file has the hook already.
    new_text: Option<String>,
}

impl StopHookEdit {
    /// Reads the settings of `agent` in `work_tree`, and adds a hook that runs `binary`.
    pub fn prepare(work_tree: &Path, agent: StopHookAgent, binary: &str) -> Result<Self> {
        let path = work_tree.join(agent.file);
        let command = shell_word(binary) + ARGUMENTS;
        let unusable = |cause: &dyn fmt::Display| {
            Error::usage(format!("cannot add the hook to {}: {cause}", agent.file)).with_hint(
                format!(
                    "Make it plain JSON, with no comments, or add this under hooks.{} yourself: {}",
                    agent.event,
                    group_for(&command)
                ),
            )
        };
        let old: Value = match decode(&read_if_present(&path)?).trim() {
            "" => json!({}),
            text => serde_json::from_str(text).map_err(|cause| unusable(&cause))?,
        };
        let mut new = old.clone();
        add_hook(&mut new, agent.event, &command)
            .ok_or_else(|| unusable(&"its hooks are not a table of lists"))?;
        Ok(Self {
            agent,
            path,
            new_text: (new != old).then(|| format!("{new:#}\n")),
        })
    }

    /// Writes the settings. A file that git does not track is excluded, so that no claim must list it.
    pub fn write(self, repo: &Repo) -> Result<InstalledStopHook> {
        let file = self.agent.file;
        let is_tracked = setup::is_tracked(repo, file)?;
        if !is_tracked {
            exclude(repo, file)?;
        }
        if let Some(text) = &self.new_text {
            replace_file(&self.path, text.as_bytes())
                .map_err(Error::cannot(format_args!("write {}", self.path.display())))?;
        }
        Ok(InstalledStopHook {
            agent: self.agent,
            needs_commit: is_tracked && self.new_text.is_some(),
        })
    }
}

fn group_for(command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command}]})
}

/// Has `settings` run `command` at `event`, in place of any earlier claimhook. `None` if they have
/// another shape.
fn add_hook(settings: &mut Value, event: &str, command: &str) -> Option<()> {
    let hooks = settings
        .as_object_mut()?
        .entry("hooks")
        .or_insert(json!({}));
    let groups = hooks.as_object_mut()?.entry(event).or_insert(json!([]));
    let groups = groups.as_array_mut()?;
    let earlier = (groups.iter_mut())
        .filter_map(|group| group.get_mut("hooks")?.as_array_mut())
        .flatten()
        .filter_map(|hook| hook.get_mut("command"))
        .find(|old| old.as_str().is_some_and(|old| old.ends_with(ARGUMENTS)));
    match earlier {
        Some(old) => *old = command.into(),
        None => groups.push(group_for(command)),
    }
    Some(())
}

/// Has git ignore `file` in this clone alone.
fn exclude(repo: &Repo, file: &str) -> Result {
    let (path, pattern) = (repo.git_dir().join("info/exclude"), format!("/{file}"));
    let old = read_if_present(&path)?;
    if decode(&old).lines().any(|line| line == pattern) {
        return Ok(());
    }
    write_file(&path, &[old, format!("\n{pattern}\n").into()].concat())
}
