//! The agent: its command line, which is a preset for a known agent or any command, and in the
//! modules below its prompt and its health check.

pub mod health;
pub mod prompt;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_sandbox::agent::reach;
use nix::unistd::{AccessFlags, access};

/// An agent whose command line is built in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AgentPreset {
    /// opencode.
    Opencode,
    /// Claude Code.
    Claude,
    /// The Codex CLI.
    Codex,
    /// aider.
    Aider,
    /// The Gemini CLI.
    Gemini,
}

impl AgentPreset {
    /// Every preset, in the order in which the help lists them.
    pub const ALL: &[Self] = &[
        Self::Opencode,
        Self::Claude,
        Self::Codex,
        Self::Aider,
        Self::Gemini,
    ];

    /// The preset that has `name` as its name or an alias, in any case.
    pub fn named(name: &str) -> Option<Self> {
        let matches = |known: &&str| known.eq_ignore_ascii_case(name);
        let mut presets = Self::ALL.iter().copied();
        presets.find(|preset| matches(&preset.name()) || preset.aliases().iter().any(matches))
    }

    /// What the user calls it, which is also the name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Opencode => "opencode",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Aider => "aider",
            Self::Gemini => "gemini",
        }
    }

    /// The other names that it is known by.
    pub fn aliases(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["claude-code"],
            _ => &[],
        }
    }

    /// The arguments that make it run unattended and print as it goes, as the idle limit needs.
    /// Each option is one group with its value.
    fn arguments(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Opencode => &[
                &["run"],
                &["--auto"],
                &["--format", "json"],
                // Without these it waits out a rate limit in silence.
                &["--print-logs"],
                &["--log-level", "ERROR"],
            ],
            Self::Claude => &[
                &["-p"],
                &["--dangerously-skip-permissions"],
                &["--output-format", "stream-json"],
                &["--verbose"],
            ],
            Self::Codex => &[
                &["exec"],
                // Its own sandbox allows no commit, no install and no test on loopback.
                &["--sandbox", "danger-full-access"],
                &["--json"],
                &["-"],
            ],
            Self::Aider => &[
                &["--yes-always"],
                &["--no-auto-commits"],
                &["--no-gitignore"],
                // It would say yes to these offers too: to upgrade itself, and to open web pages.
                &["--no-check-update"],
                &["--no-detect-urls"],
                &["--no-show-release-notes"],
                &["--no-show-model-warnings"],
            ],
            Self::Gemini => &[
                &["--approval-mode", "yolo"],
                &["--skip-trust"],
                &["--output-format", "stream-json"],
                &["-p", "Do the task above."],
            ],
        }
    }
}

/// The command that starts the agent.
#[derive(Debug, Clone)]
pub struct AgentCommand {
    preset: Option<AgentPreset>,
    /// The user's words: more arguments for a preset, or else a whole command.
    given: Vec<OsString>,
    /// The directory from which the user wrote those words.
    working_dir: PathBuf,
}

impl AgentCommand {
    /// The command of `preset` with the arguments `given`, or with no preset the command `given`.
    ///
    /// It is a usage error if the program is neither a path from `working_dir` nor on `PATH`.
    pub fn new(
        preset: Option<AgentPreset>,
        given: Vec<OsString>,
        working_dir: &Path,
        environment: &Environment,
    ) -> Result<Self> {
        let program = match (preset, given.first()) {
            (Some(preset), _) => OsStr::new(preset.name()),
            (None, Some(program)) => program,
            (None, None) => return Err(Error::usage("no agent is named")),
        };
        if !is_installed(program, working_dir, environment) {
            let program = program.display();
            let cause = format!("the agent {program} is not an executable file here or on PATH");
            return Err(Error::usage(cause).with_hint(
                "Install it, or give its path and then each argument as a word of its own \
                 after `--`.",
            ));
        }
        Ok(Self {
            preset,
            given,
            working_dir: working_dir.to_owned(),
        })
    }

    /// The program and the arguments to run in `checkout`.
    pub(crate) fn words(&self, checkout: &Path, prompt_file: &Path) -> Vec<OsString> {
        let mut words: Vec<OsString> = Vec::new();
        if let Some(preset) = self.preset {
            words.push(preset.name().into());
            let groups = preset.arguments().iter();
            let groups = groups.filter(|group| !self.gives_option(group[0]));
            words.extend(groups.copied().flatten().map(OsString::from));
        }
        for word in &self.given {
            let is_program_on_path = words.is_empty() && !has_slash(word);
            words.push(match self.users_file(word, checkout) {
                Some(file) if !is_program_on_path => file.into(),
                _ => word.clone(),
            });
        }
        if self.preset == Some(AgentPreset::Aider) {
            // aider does not read its prompt from standard input.
            words.extend(["--message-file".into(), prompt_file.into()]);
        }
        words
    }

    /// Whether it is known to give tokens only, so that no budget in money can hold for it.
    pub(crate) fn never_gives_cost(&self) -> bool {
        matches!(self.preset, Some(AgentPreset::Codex | AgentPreset::Gemini))
    }

    /// Whether the user's words have the long `option`, which then replaces the preset's.
    fn gives_option(&self, option: &str) -> bool {
        let mut names = (self.given.iter()).filter_map(|word| word.to_str()?.split('=').next());
        option.starts_with("--") && names.any(|name| name == option)
    }

    /// The absolute path of `word`, if it names a file in the user's directory and none in
    /// `checkout`, as a script that is not committed does.
    fn users_file(&self, word: &OsStr, checkout: &Path) -> Option<PathBuf> {
        let file = self.working_dir.join(word);
        let is_in_checkout = !Path::new(word).starts_with("..") && checkout.join(word).exists();
        (file.is_file() && !is_in_checkout).then(|| reach::without_dots(&file))
    }
}

/// Whether a shell in `working_dir` would find `program`, and could run it.
fn is_installed(program: &OsStr, working_dir: &Path, environment: &Environment) -> bool {
    let is_executable = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if has_slash(program) {
        return is_executable(&working_dir.join(program));
    }
    let search_path = environment.get_os("PATH").unwrap_or_default();
    std::env::split_paths(search_path)
        .any(|dir| is_executable(&working_dir.join(dir).join(program)))
}

fn has_slash(program: &OsStr) -> bool {
    program.as_bytes().contains(&b'/')
}
