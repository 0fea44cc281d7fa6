//! The sandbox of a command that works for the user: an agent, or a test of an agent's work.
//!
//! It has the network and the machine's real paths. In place of the user's home directory it has one of
//! its own, in which only toolchains and its agent's login are the user's.

pub(crate) mod examined;
mod hints;
pub(crate) mod logins;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_core::policy::SandboxChoice;
use claimhook_core::recipes::programs_for;

use self::examined::ExaminedCopy;
use self::logins::{
    AGENTS, AgentFiles, CLAUDE_STATE, Protection, locate, restore_settings, users_home,
};
use crate::confinement::Sandbox;
use crate::confinement::bubblewrap::{SandboxAccess, UserView, is_reserved};
use crate::confinement::mirrors::MirrorSettings;
use crate::confinement::toolchains::{find_toolchains, search_path};
use crate::files::{ScratchDir, entries_of, has_dots, stored_name, write_inside};

/// The size of each of `/tmp` and `/dev/shm`.
const TEMP_BYTES: u64 = 4 << 30;

/// Programs that agents use in any project, besides those of the build tools.
const COMMON_PROGRAMS: &[&str] = &["git", "git-lfs", "bash", "rg", "fd", "jq", "just", "deno"];

/// The variables that set up a terminal or a toolchain, and hold no credential. Those of the locale
/// are passed on too.
const PLAIN_VARIABLES: &[&str] = &[
    "CC",
    "CFLAGS",
    "CI",
    "COLORTERM",
    "CONDA_PREFIX",
    "CXX",
    "CXXFLAGS",
    "GOFLAGS",
    "GOROOT",
    "JAVA_HOME",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NODE_OPTIONS",
    "NO_COLOR",
    "PKG_CONFIG_PATH",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RUSTFLAGS",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "SHELL",
    "TERM",
    "TZ",
    "USER",
];

/// What a user gives a command besides the usual.
#[derive(Debug, Clone, Default)]
pub struct Grants {
    /// Absolute paths that it may read.
    pub readable: Vec<PathBuf>,
    /// Absolute paths that it may write.
    pub writable: Vec<PathBuf>,
    /// The names of the variables that it gets.
    pub pass_env: Vec<String>,
}

impl Grants {
    /// Checks what the user wrote, in the directory `working_dir`.
    pub fn new(
        readable: &[PathBuf],
        writable: &[PathBuf],
        pass_env: &[String],
        working_dir: &Path,
    ) -> Result<Self> {
        let resolved = |path: &PathBuf| {
            let refuse = |cause: &str, hint| {
                let cause = format!("cannot open {} to the agent: {cause}", path.display());
                Err(Error::usage(cause).with_hint(hint))
            };
            let whole = working_dir.join(path);
            match whole.canonicalize() {
                Err(cause) => refuse(&cause.to_string(), "Make it first."),
                Ok(real) if is_reserved(&real) => {
                    refuse("the sandbox has its own", "Name a directory inside it.")
                }
                Ok(real) if has_dots(&whole) => Ok(real),
                Ok(_) => Ok(whole.components().collect()),
            }
        };
        if let Some(name) = pass_env.iter().find_map(|it| it.split_once('=')) {
            let hint = format!("Export it, and give only its name: --pass-env {}", name.0);
            return Err(Error::usage("--pass-env takes no value").with_hint(hint));
        }
        Ok(Self {
            readable: readable.iter().map(resolved).collect::<Result<_>>()?,
            writable: writable.iter().map(resolved).collect::<Result<_>>()?,
            pass_env: pass_env.to_vec(),
        })
    }
}

/// Where one command works, and what it is to reach.
pub struct Workplace<'a> {
    /// The user's variables.
    pub environment: &'a Environment,
    /// What the user has added.
    pub grants: &'a Grants,
    /// Real paths that stay out of reach, whatever `grants` and the toolchains say.
    pub hidden: &'a [PathBuf],
    /// The directory that stands in for the user's home directory. It is kept between commands.
    pub own_home: &'a Path,
    /// The text of `.gitconfig` there.
    pub git_settings: &'a str,
    /// The real paths that the command writes, even inside hidden ones. It starts in the first.
    pub writable: Vec<PathBuf>,
    /// The paths that it reads, even inside hidden ones.
    pub readable: Vec<PathBuf>,
    /// The programs that it may start, each by its name or its absolute path.
    pub programs: Vec<&'a str>,
    /// The agents whose logins it gets.
    pub agents: &'a [&'static AgentFiles],
    /// Whether those agents get no tools, and none of their instructions, hooks or servers.
    pub only_logins: bool,
    /// The copy that the command examines. Its agents then get the one tool that runs commands there.
    pub examined: Option<ExaminedCopy<'a>>,
}

/// A [`Workplace`] that is ready for its command.
pub struct OpenWorkplace {
    /// The sandbox to run the command in.
    pub sandbox: Sandbox,
    /// The directory of the sandbox's own files.
    pub scratch: ScratchDir,
    /// The file that says how the agent's settings were.
    notes: PathBuf,
    /// Where that was put which an earlier command, that was cut off, had written there.
    refused: Vec<PathBuf>,
}

impl Workplace<'_> {
    /// Prepares the home directory, and works out the sandbox. No earlier command may still run there.
    pub fn open(&self) -> Result<OpenWorkplace> {
        let scratch = ScratchDir::create(&self.own_home.with_added_extension("scratch"))?;
        let notes = self.own_home.with_added_extension("watched");
        // A runner that was killed has not taken back what its agent changed.
        let refused =
            restore_settings(&notes).map_err(Error::cannot("restore the agent's settings"))?;
        let (access, protection) =
            (self.prepare(&scratch)).map_err(Error::cannot("prepare the sandbox"))?;
        protection
            .save(&notes)
            .map_err(Error::cannot("note the agent's settings"))?;
        let search = self.environment.get("PATH").unwrap_or_default();
        Ok(OpenWorkplace {
            sandbox: Sandbox::new(SandboxChoice::Bubblewrap, access, search)?,
            scratch,
            notes,
            refused,
        })
    }

    fn prepare(&self, scratch: &ScratchDir) -> io::Result<(SandboxAccess, Protection)> {
        let home = users_home(self.environment);
        let mirrors = MirrorSettings::read(self.environment, &home, &self.grants.pass_env);
        write_inside(self.own_home, ".gitconfig", self.git_settings)?;
        mirrors.write_files(self.own_home)?;
        let programs = [&self.programs, COMMON_PROGRAMS, &programs_for(None)].concat();
        let toolchains = find_toolchains(&programs, self.environment);
        let mut view = UserView {
            dir: self.writable[0].clone(),
            variables: self.variables(&home, &mirrors, &toolchains),
            writable: BTreeMap::from([(home.clone(), self.own_home.canonicalize()?)]),
            granted: self.grants.readable.clone(),
            links: BTreeMap::new(),
            copy: None,
            home,
        };

        let granted = self.granted_readable(&view.home);
        let mut readable = [toolchains, mirrors.paths(), granted].concat();
        for (name, value) in &view.variables {
            // An agent's variables may name its settings or its key.
            if self.is_agents(name) && Path::new(value).is_file() {
                readable.push(value.into());
            }
        }
        for agent in self.agents {
            let paths = locate(agent.settings, self.environment).into_iter();
            readable.extend(paths.filter(|path| !self.only_logins || path.starts_with("/etc")));
        }
        readable.retain(|path| self.may_show(path));
        for path in self.grants.writable.iter().filter(|it| self.may_show(it)) {
            // Inside a directory that the user has opened, the real home directory shows.
            view.writable.retain(|home, _| !home.starts_with(path));
            view.writable.insert(path.clone(), path.canonicalize()?);
        }
        let protection = self.add_logins(&mut view, scratch)?;
        for path in &self.writable {
            view.writable.insert(path.clone(), path.clone());
        }
        readable.extend(protection.read_only.iter().cloned());
        readable.extend(self.readable.iter().filter(|path| path.exists()).cloned());
        if let Some(copy) = &self.examined {
            readable.extend(copy.add_to(&mut view)?);
        }
        let access = SandboxAccess {
            network: true,
            readable,
            hidden: self.hidden.to_vec(),
            temp_bytes: TEMP_BYTES,
            has_setup: false,
            user: Some(view),
        };
        Ok((access, protection))
    }

    /// Whether `path` exists, and is neither hidden nor in the way of the sandbox's own directories.
    fn may_show(&self, path: &Path) -> bool {
        let is_free = |real: PathBuf| {
            !is_reserved(&real) && !self.hidden.iter().any(|it| real.starts_with(it))
        };
        path.is_absolute() && !has_dots(path) && path.canonicalize().is_ok_and(is_free)
    }

    /// The paths that the user has made readable. Of the whole `home`, that is all but its settings.
    fn granted_readable(&self, home: &Path) -> Vec<PathBuf> {
        let mut paths = self.grants.readable.clone();
        if paths.iter().any(|path| home.starts_with(path)) {
            let entries = entries_of(home);
            let shown = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
            paths.extend(shown.map(|entry| entry.path()));
        }
        paths
    }

    /// Makes the agents' directories writable in `view`, and protects the settings in every agent's
    /// directory that can be written there.
    fn add_logins(&self, view: &mut UserView, scratch: &ScratchDir) -> io::Result<Protection> {
        let mut protection = Protection::default();
        for agent in AGENTS {
            let mut dirs = locate(agent.state, self.environment);
            let mut granted = self.grants.writable.iter();
            let is_granted = dirs[0].is_dir() && granted.any(|it| dirs[0].starts_with(it));
            if !is_granted && !self.agents.iter().any(|it| it.program == agent.program) {
                continue;
            }
            for dir in &mut dirs {
                fs::create_dir_all(&dir)?;
                // What guards the settings is mounted at real paths, so the directory must be too.
                let usual = std::mem::replace(dir, dir.canonicalize()?);
                if usual != *dir && !is_granted {
                    view.links.insert(usual, dir.clone());
                }
                view.writable.insert(dir.clone(), dir.clone());
            }
            agent.protect(&dirs[0], &mut protection)?;
            if self.only_logins {
                let bare = agent.bare_settings(self.environment, self.examined.is_some());
                protection.stand_ins.extend(bare);
            }
            if agent.program == "claude"
                && let Ok(state) = fs::read(view.home.join(CLAUDE_STATE))
            {
                // It names servers to start, so the agent changes only a copy. The login is not in it.
                write_inside(self.own_home, CLAUDE_STATE, state)?;
            }
        }
        for (path, text) in &protection.stand_ins {
            let own = scratch.root.join(stored_name(path));
            match text {
                Some(text) => fs::write(&own, text)?,
                None => fs::create_dir(&own)?,
            }
            view.writable.insert(path.clone(), own);
        }
        Ok(protection)
    }

    fn is_agents(&self, variable: &str) -> bool {
        self.agents
            .iter()
            .any(|it| it.takes(variable, self.environment))
    }

    fn variables(
        &self,
        home: &Path,
        mirrors: &MirrorSettings,
        toolchains: &[PathBuf],
    ) -> BTreeMap<String, OsString> {
        let own_path = self.environment.get_os("PATH").unwrap_or_default();
        let path = [own_path, &search_path(toolchains)].join(OsStr::new(":"));
        let mut variables = BTreeMap::from([
            ("HOME".to_owned(), home.into()),
            ("PWD".to_owned(), (&self.writable[0]).into()),
            ("PATH".to_owned(), path),
            // Without it, Claude Code does not work unattended as root.
            ("IS_SANDBOX".to_owned(), "1".into()),
        ]);
        for (name, value) in &mirrors.variables {
            variables.insert(name.clone(), value.into());
        }
        let mut named = self.grants.pass_env.clone();
        for agent in self.agents {
            named.extend(agent.variables_in_settings(self.environment));
        }
        let is_passed = |name: &&str| {
            PLAIN_VARIABLES.contains(name)
                || name.starts_with("LC_")
                || self.is_agents(name)
                || named.iter().any(|it| it == name)
        };
        for name in self.environment.names().filter(is_passed) {
            let value = self.environment.get_os(name).unwrap_or_default();
            variables.insert(name.to_owned(), value.into());
        }
        variables
    }
}

impl OpenWorkplace {
    /// Once the command has ended, takes back its changes to an agent's settings. Returns the paths
    /// to which what it wrote there was moved.
    pub fn close(&self) -> Result<Vec<PathBuf>> {
        let refused =
            restore_settings(&self.notes).map_err(Error::cannot("restore the agent's settings"))?;
        Ok([self.refused.clone(), refused].concat())
    }

    /// The flags that would give the command what its `output` says that it lacked.
    pub fn flags_for(&self, output: &str, environment: &Environment) -> Vec<String> {
        hints::flags_for(output, &self.sandbox.access, environment)
    }
}
