//! What each known agent keeps in its user's home directory, and which of that it may not change.
//!
//! An agent must write its real login directory, since a refreshed token replaces the old one. But its
//! settings are there too, and a hook in those would run outside the sandbox at its user's next start.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use claimhook_core::operation::Environment;
use nix::unistd::{User, getuid};
use regex::Regex;
use serde_json::{Map, Value};

use crate::confinement::bubblewrap::{HOME, is_reserved};
use crate::files::remove_tree;

/// The files and variables of one agent.
#[derive(Debug)]
pub struct AgentFiles {
    /// The name of its program.
    pub program: &'static str,
    /// The directories of its login and its state. The first is the one that the lists below are about.
    pub(super) state: &'static [Location],
    /// Its settings elsewhere, which it only reads.
    pub(super) settings: &'static [Location],
    /// The entries that can start programs or give instructions. They are read-only, and are made
    /// empty if they are absent, so that they stay so. A name that ends in `/` is a directory.
    fixed: &'static [&'static str],
    /// More such entries, which would change how the agent behaves even if they were empty.
    watched: &'static [&'static str],
    /// The directories of scripts and programs that it makes for itself. It gets ones of its own.
    private: &'static [&'static str],
    /// The settings, in JSON, that leave it no tools and no instructions of its own.
    no_tools: &'static str,
    /// The settings that are laid over those for an examiner, and give it the gate's tools.
    examiner: &'static str,
    /// How the names of its variables start.
    variables: &'static [&'static str],
}

/// A path: a variable that may name a directory, that directory's usual place in the home directory,
/// and what follows it.
pub(super) type Location = (&'static str, &'static str, &'static str);

/// How the variables start of the providers that an agent for any model may use.
const PROVIDERS: &[&str] = &[
    "ANTHROPIC_",
    "AZURE_API_",
    "AZURE_OPENAI_",
    "AZURE_RESOURCE_NAME",
    "CEREBRAS_",
    "COHERE_",
    "DEEPSEEK_",
    "FIREWORKS_",
    "GEMINI_",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_",
    "GROQ_",
    "LITELLM_",
    "LM_STUDIO_",
    "MISTRAL_",
    "MOONSHOT_",
    "OLLAMA_",
    "OPENAI_",
    "OPENROUTER_",
    "TOGETHER_",
    "VERTEXAI_",
    "XAI_",
];

/// Stands in a list of variables for [`PROVIDERS`].
const ANY_PROVIDER: &str = "...";

/// The endings of the scripts and settings that a user may keep beside an agent's own.
const SCRIPT_ENDINGS: &[&str] = &[".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".config.toml"];

/// How the keys start, in any agent's settings, that choose its provider, its login and its model.
const LOGIN_KEYS: &[&str] = &[
    "apiKeyHelper",
    "aws",
    "chatgpt_base_url",
    "cli_auth",
    "effortLevel",
    "env",
    "force",
    "gcpAuth",
    "model",
    "openai_base_url",
    "provider",
    "security",
];

/// Claude Code's list of servers and projects, which it keeps beside its directory and rewrites often.
pub(super) const CLAUDE_STATE: &str = ".claude.json";

pub(super) const AGENTS: &[AgentFiles] = &[
    AgentFiles {
        program: "claude",
        state: &[("CLAUDE_CONFIG_DIR", ".claude", "")],
        settings: &[
            ("", "/etc/claude-code", ""),
            ("", ".local/share/claude", ""),
        ],
        fixed: &[
            "settings.json",
            "settings.local.json",
            "CLAUDE.md",
            "agents/",
            "commands/",
            "hooks/",
            "output-styles/",
            "plugins/",
            "rules/",
            "skills/",
        ],
        watched: &[
            ".config.json",
            CLAUDE_STATE,
            "remote-settings.json",
            "local",
            "scripts",
            "bin",
        ],
        private: &["ide", "session-env", "shell-snapshots"],
        no_tools: "{}",
        examiner: "{}",
        variables: &[
            "ANTHROPIC_",
            "CLAUDE_",
            "CLOUD_ML_REGION",
            "DISABLE_",
            "MAX_THINKING_TOKENS",
            "API_TIMEOUT_MS",
        ],
    },
    AgentFiles {
        program: "codex",
        state: &[("CODEX_HOME", ".codex", "")],
        settings: &[("", "/etc/codex", ""), ("", ".agents", "")],
        fixed: &[
            "config.toml",
            "hooks.json",
            "AGENTS.md",
            "agents/",
            "plugins/",
            "prompts/",
            "rules/",
            "skills/",
        ],
        watched: &[
            ".env",
            "AGENTS.override.md",
            "managed_config.toml",
            "bin",
            "hooks",
            "packages",
        ],
        private: &[".tmp", "shell_snapshots", "tmp"],
        no_tools: r#"{"instructions": "Answer.", "web_search": "disabled", "agents": {"enabled": false},
            "skills": {"include_instructions": false},
            "features": {"apps": false, "goals": false, "hooks": false, "image_generation": false,
                "plugins": false, "shell_tool": false, "sleep_tool": false, "view_image": false,
                "unbounded_connection_retries": false}}"#,
        examiner: r#"{"mcp_servers": {"claimhook": {"command": "/claimhook/examiner/run", "required": true,
            "tool_timeout_sec": 86400, "default_tools_approval_mode": "approve"}}}"#,
        variables: &["CODEX_", "OPENAI_", "AZURE_OPENAI_"],
    },
    AgentFiles {
        program: "gemini",
        state: &[("GEMINI_CLI_HOME", "", ".gemini")],
        settings: &[("", "/etc/gemini-cli", ""), ("", ".agents", "")],
        fixed: &[
            "settings.json",
            "trustedFolders.json",
            "trusted_hooks.json",
            "GEMINI.md",
            "agents/",
            "commands/",
            "extensions/",
            "hooks/",
            "policies/",
            "skills/",
        ],
        watched: &[".env"],
        private: &["tmp"],
        no_tools: r#"{"tools": {"core": []}}"#,
        examiner: r#"{"tools": {"core": ["mcp_claimhook_run", "mcp_claimhook_answer"]},
            "mcpServers": {"claimhook": {"command": "/claimhook/examiner/run", "timeout": 86400000}}}"#,
        variables: &["GEMINI_", "GOOGLE_"],
    },
    AgentFiles {
        program: "opencode",
        state: &[
            ("XDG_DATA_HOME", ".local/share", "opencode"),
            ("XDG_STATE_HOME", ".local/state", "opencode"),
        ],
        settings: &[
            ("XDG_CONFIG_HOME", ".config", "opencode"),
            ("", ".opencode", ""),
            ("", "/etc/opencode", ""),
        ],
        fixed: &[],
        watched: &[],
        private: &["bin", "snapshot"],
        no_tools: r#"{"agent": {"claimhook": {"prompt": "Answer.", "permission": {"*": "deny"}}}}"#,
        examiner: r#"{"agent": {"claimhook": {"prompt": "Answer.", "permission": {"*": "deny", "claimhook_*": "allow"}}},
            "mcp": {"claimhook": {"type": "local", "command": ["/claimhook/examiner/run"], "timeout": 86400000}}}"#,
        variables: &[
            "OPENCODE_",
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
            ANY_PROVIDER,
        ],
    },
    AgentFiles {
        program: "aider",
        state: &[("", ".aider", "")],
        settings: &[
            ("", ".aider.conf.yml", ""),
            ("", ".aider.model.settings.yml", ""),
            ("", ".aider.model.metadata.json", ""),
        ],
        fixed: &["oauth-keys.env"],
        watched: &[],
        private: &[],
        no_tools: "{}",
        examiner: "{}",
        variables: &["AIDER_", ANY_PROVIDER],
    },
];

/// The known agents whose programs are among `words`, by name or by path.
pub fn agents_among(words: &[&str]) -> Vec<&'static AgentFiles> {
    let is_named = |program| words.iter().any(|it| Path::new(it).ends_with(program));
    AGENTS.iter().filter(|it| is_named(it.program)).collect()
}

/// How one agent's settings are kept from changing.
#[derive(Default)]
pub(super) struct Protection {
    pub read_only: Vec<PathBuf>,
    /// The paths at which the agent gets something of its own: a file with this text, or a directory.
    pub stand_ins: BTreeMap<PathBuf, Option<String>>,
    /// What cannot be mounted on: each path that is absent, or is a link, with that link's target.
    unmounted: Vec<(PathBuf, Option<PathBuf>)>,
}

impl AgentFiles {
    /// Whether the variable `name` is one of this agent's.
    pub(super) fn takes(&self, name: &str, environment: &Environment) -> bool {
        let starts = |list: &[&str]| list.iter().any(|start| name.starts_with(start));
        let uses = |switch| self.program == "claude" && environment.get(switch).is_some();
        starts(self.variables)
            || self.variables.contains(&ANY_PROVIDER) && starts(PROVIDERS)
            || uses("CLAUDE_CODE_USE_BEDROCK") && starts(&["AWS_"])
            || uses("CLAUDE_CODE_USE_VERTEX") && starts(&["GOOGLE_", "VERTEX_"])
    }

    /// The files of its main settings. The first is the usual one.
    fn settings_files(&self, environment: &Environment) -> Vec<PathBuf> {
        if let Some(name) = self.fixed.first() {
            return vec![locate(self.state, environment)[0].join(name)];
        }
        let dir = &locate(self.settings, environment)[0];
        let mut files = vec![dir.join("opencode.json"), dir.join("opencode.jsonc")];
        let named = environment.get_os("OPENCODE_CONFIG").map(PathBuf::from);
        files.extend(named.filter(|it| it.is_absolute()));
        files
    }

    /// What stands in for its settings where it is only to answer: nothing but its login and its model.
    pub(super) fn bare_settings(
        &self,
        environment: &Environment,
        is_examiner: bool,
    ) -> BTreeMap<PathBuf, Option<String>> {
        let dir = &locate(self.state, environment)[0];
        let files = self.settings_files(environment);
        let names = self.fixed.iter().chain(&["AGENTS.override.md"]);
        let others = names.map(|name| dir.join(name)).filter(|it| it.exists());
        let stand_in = |path: PathBuf| {
            let text = match path.extension().unwrap_or_default() {
                _ if files.contains(&path) => Some(self.login_settings(&path, is_examiner)),
                ending if ending == "json" => Some("{}".to_owned()),
                _ => path.is_file().then(String::new),
            };
            // The agent's directory is shown, and with it any link in there.
            let place = path.canonicalize().ok().filter(|_| path.starts_with(dir));
            (place.unwrap_or(path), text)
        };
        others.chain(files.clone()).map(stand_in).collect()
    }

    /// The settings in `file` that are among [`LOGIN_KEYS`], and those that take the tools away.
    fn login_settings(&self, file: &Path, is_examiner: bool) -> String {
        let text = fs::read_to_string(file).unwrap_or_default();
        let is_toml = file.extension().is_some_and(|it| it == "toml");
        let mut settings: Map<String, Value> = match is_toml {
            true => toml::from_str(&text).unwrap_or_default(),
            false => json5::from_str(&text).unwrap_or_default(),
        };
        settings.retain(|key, _| {
            LOGIN_KEYS.iter().any(|start| key.starts_with(start)) && !key.contains("instructions")
        });
        let parse = |ours| serde_json::from_str::<Map<_, _>>(ours).expect("the settings are valid");
        settings.extend(parse(self.no_tools));
        if is_examiner {
            settings.extend(parse(self.examiner));
        }
        match is_toml {
            true => toml::to_string(&settings).unwrap_or_default(),
            false => Value::Object(settings).to_string(),
        }
    }

    /// The variables that this agent's own settings tell it to read, such as the key of a provider.
    pub(super) fn variables_in_settings(&self, environment: &Environment) -> Vec<String> {
        // These are files that the agent cannot change, or it could name any variable.
        let files = self.settings_files(environment);
        let text = String::from_iter(files.iter().flat_map(fs::read_to_string));
        let reference = Regex::new(r#"(?-u)(?:\benv_key\s*=\s*["']|\{env:)(\w+)"#)
            .expect("the pattern is valid");
        Vec::from_iter(reference.captures_iter(&text).map(|it| it[1].to_owned()))
    }

    /// Adds to `protection` what guards this agent's settings in its existing directory `dir`.
    pub(super) fn protect(&self, dir: &Path, protection: &mut Protection) -> io::Result<()> {
        for name in self.fixed {
            let path = dir.join(name.trim_end_matches('/'));
            match name {
                _ if path.symlink_metadata().is_ok() => {}
                _ if name.ends_with('/') => fs::create_dir_all(path)?,
                _ if name.ends_with(".json") => fs::write(path, "{}\n")?,
                _ => fs::write(path, "")?,
            }
        }
        for path in self.private.iter().map(|name| dir.join(name)) {
            fs::create_dir_all(&path)?;
            protection.stand_ins.insert(path, None);
        }
        let listed = self.fixed.iter().chain(self.watched);
        let mut paths = Vec::from_iter(listed.map(|name| dir.join(name.trim_end_matches('/'))));
        let entries = fs::read_dir(dir)?.flatten().map(|entry| entry.path());
        let is_script = |path: &str| SCRIPT_ENDINGS.iter().any(|end| path.ends_with(end));
        paths.extend(entries.filter(|it| is_script(&it.to_string_lossy())));
        paths.extend(files_named_in(&paths, dir));
        for path in paths {
            protection.read_only.extend(path.canonicalize());
            if path.is_symlink() || !path.exists() {
                let target = path.read_link().ok();
                protection.unmounted.push((path, target));
            }
        }
        Ok(())
    }
}

impl Protection {
    /// Writes down in `file` how that is which no mount protects.
    pub(super) fn save(&self, file: &Path) -> io::Result<()> {
        fs::write(file, serde_json::to_vec(&self.unmounted)?)
    }
}

/// Undoes the changes to what [`Protection::save`] wrote down in `file`, if that exists. Returns where it
/// has put what was written.
pub(super) fn restore_settings(file: &Path) -> io::Result<Vec<PathBuf>> {
    let notes = fs::read(file).unwrap_or_default();
    let notes: Vec<(PathBuf, Option<PathBuf>)> = serde_json::from_slice(&notes).unwrap_or_default();
    let mut refused = Vec::new();
    for (path, target) in notes {
        if target.is_some() && path.read_link().ok() == target {
            continue;
        }
        if path.symlink_metadata().is_ok() {
            // The user may have made it meanwhile, so it is not deleted.
            let aside = path.with_added_extension(format!("refused-{:x}", fastrand::u32(..)));
            fs::rename(&path, &aside)?;
            refused.push(aside);
        }
        if let Some(target) = target {
            std::os::unix::fs::symlink(target, path)?;
        }
    }
    remove_tree(file)?;
    Ok(refused)
}

/// The files below `dir` that the `settings` name, such as the script of a hook or of a status line.
fn files_named_in(settings: &[PathBuf], dir: &Path) -> Vec<PathBuf> {
    let is_settings = |ending: &OsStr| ending == "json" || ending == "toml";
    let files = (settings.iter()).filter(|it| it.extension().is_some_and(is_settings));
    let text = String::from_iter(files.flat_map(fs::read_to_string));
    let start = format!("{}/", dir.file_name().unwrap_or_default().display());
    let ends_path = |c: char| !c.is_alphanumeric() && !"/._-".contains(c);
    let rests = text.split(&start).skip(1);
    let paths = rests.filter_map(|rest| rest.split(ends_path).next());
    let inside = paths.filter(|path| !path.starts_with('/') && !path.contains(".."));
    Vec::from_iter(inside.map(|path| dir.join(path)).filter(|it| it.is_file()))
}

/// The paths that `locations` stand for, for the user with this `environment`.
pub(super) fn locate(locations: &[Location], environment: &Environment) -> Vec<PathBuf> {
    let home = users_home(environment);
    let path = |&(variable, usual, rest): &Location| {
        let named = environment.get_os(variable).map(Path::new);
        let dir = named
            .filter(|it| it.is_absolute())
            .unwrap_or(usual.as_ref());
        home.join(dir).join(rest).components().collect()
    };
    locations.iter().map(path).collect()
}

/// The user's home directory, or a path in the sandbox for a user who has none to stand in for.
pub(super) fn users_home(environment: &Environment) -> PathBuf {
    let named = environment.get_os("HOME").map(PathBuf::from);
    let home = named.or_else(|| Some(User::from_uid(getuid()).ok()??.dir));
    let usable = home.filter(|home| home.is_absolute() && !is_reserved(home));
    usable.map_or(HOME.into(), |home| home.components().collect())
}
