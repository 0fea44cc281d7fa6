//! Runs one shell command on untrusted code.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use nix::unistd::geteuid;

use crate::command_run::{CommandRun, Ending, ReportFault};
use crate::report_files::ReportPattern;
use crate::scratch::ScratchDir;
use crate::settings::{Isolation, SandboxSettings};
use crate::supervisor::{launcher, supervise};
use crate::toolchains::SYSTEM_PATH;
use crate::{bubblewrap, toolchains};

/// Opens descriptor 3 for `bwrap`, and makes the run the first to go if memory runs out.
const START_BWRAP: &str = r#"echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec "$@" 3>&1"#;

const PROBE_TIME: Duration = Duration::from_secs(60);

/// A place to run commands on untrusted code.
#[derive(Debug, Clone)]
pub struct Sandbox {
    settings: SandboxSettings,
    /// Where `bwrap` or the wrapper is looked for.
    search_path: String,
}

impl Sandbox {
    /// Checks the form of `settings`. The environment gives `HOME`, for `~/`, and the `PATH` on
    /// which `bwrap` or the wrapper is found. None of it reaches a command.
    pub fn new(mut settings: SandboxSettings, environment: &Environment) -> Result<Self> {
        for path in &mut settings.readable {
            *path = absolute_readable(path, environment)?;
        }
        if let Some(path) = settings.hidden.iter().find(|path| path.is_relative()) {
            let path = path.display();
            return Err(Error::usage(format!(
                "the hidden path {path} is not absolute"
            )));
        }
        if let Isolation::Wrapper(words) = &settings.isolation
            && (words.first()).is_none_or(|word| word.contains('/') && !word.starts_with('/'))
        {
            return Err(Error::usage("the sandbox's first word is not a program")
                .with_hint("Give a name on PATH or an absolute path."));
        }
        let search_path = environment.get("PATH").unwrap_or_default();
        Ok(Self {
            settings,
            search_path: format!("{search_path}:{SYSTEM_PATH}"),
        })
    }

    /// The same sandbox, with at most `time` for a run.
    #[must_use]
    pub fn limited_to(&self, time: Duration) -> Self {
        let mut sandbox = self.clone();
        sandbox.settings.limits.time = time.min(self.settings.limits.time);
        sandbox
    }

    /// Runs `command` with `sh` in the tree of `scratch`, and waits until all its processes are
    /// gone. They also end if the calling process is killed. `tick` gets the time so far, every
    /// second. Use a new `scratch` for each run whose result must not depend on an earlier one.
    ///
    /// Files that match `report` are removed first, so only what the command writes is read. Any
    /// failure to set up is [`Ending::SandboxUnavailable`]. As a side effect, every descriptor of
    /// the calling process above 2 is marked close-on-exec.
    pub fn run(
        &self,
        scratch: &ScratchDir,
        command: &str,
        report: Option<&ReportPattern>,
        tick: &mut dyn FnMut(Duration),
    ) -> CommandRun {
        let mut run = report
            .map_or(Ok(()), |report| report.remove_matches(scratch.tree()))
            .and_then(|()| self.command(scratch, command))
            .and_then(|command| supervise(command, &self.settings, scratch.tree(), tick))
            .unwrap_or_else(|error| CommandRun {
                ending: Ending::SandboxUnavailable,
                output: error.to_string(),
                duration: Duration::ZERO,
                report: Err(ReportFault::NotRequested),
            });
        if let Some(report) = report {
            run.report = match run.ending {
                Ending::Exited(_) => report.read(scratch.tree()),
                _ => Err(ReportFault::NotWritten),
            };
        }
        run
    }

    /// Checks that the sandbox starts, by running `true` in a new directory in `parent`. Warns of
    /// settings that weaken it or that leave a toolchain unusable.
    pub fn probe(&self, parent: &Path, reporter: &dyn Reporter) -> Result {
        let scratch = ScratchDir::create(parent)?;
        let sandbox = self.limited_to(PROBE_TIME);
        let run = sandbox.run(&scratch, "true", None, &mut |_| {});
        let is_bubblewrap = self.settings.isolation == Isolation::Bubblewrap;
        if !run.succeeded() {
            let hint = if is_bubblewrap {
                "It needs bubblewrap 0.8 or later, leave to create user namespaces, and every \
                 `readable` path to exist."
            } else {
                "The sandbox's words must run the `sh -c ...` that follows them."
            };
            let cause = format!("the sandbox cannot start: {}", run.output.trim());
            return Err(Error::environment(cause).with_hint(hint));
        }
        if self.settings.isolation == Isolation::None {
            reporter.warning("with no sandbox, pushed code can do all that this user can");
        }
        if is_bubblewrap {
            self.warn_of_gaps(reporter);
        }
        Ok(())
    }

    fn warn_of_gaps(&self, reporter: &dyn Reporter) {
        if geteuid().is_root() {
            reporter.warning(
                "pushed code runs as root, though with no capabilities; an ordinary user is safer",
            );
        }
        let readable = &self.settings.readable;
        for path in readable {
            if let Some(base) = toolchains::base_python(path)
                && !base.starts_with("/usr")
                && !readable.iter().any(|path| base.starts_with(path))
            {
                let (path, base) = (path.display(), base.display());
                reporter.warning(&format!("{path} needs {base}, which `readable` lacks"));
            }
        }
    }

    fn command(&self, scratch: &ScratchDir, shell_command: &str) -> io::Result<Command> {
        let settings = &self.settings;
        self.prepare_readable(scratch)?;
        let mut command = match &settings.isolation {
            Isolation::Bubblewrap => {
                let mut command = self.clean_command("/bin/sh".as_ref(), scratch)?;
                command.args(["-c", START_BWRAP, "sh"]);
                command.arg(self.find_program("bwrap")?).current_dir("/");
                bubblewrap::add_options(&mut command, settings, scratch)?;
                command.arg("/bin/sh");
                command
            }
            Isolation::None => self.clean_command("/bin/sh".as_ref(), scratch)?,
            Isolation::Wrapper(words) => {
                let tree = scratch.tree().to_string_lossy();
                let program = self.find_program(words.first().map_or("", String::as_str))?;
                let mut command = self.clean_command(&program, scratch)?;
                let arguments = words.iter().skip(1);
                command.args(arguments.map(|word| word.replace("{dir}", &tree)));
                command.arg("sh");
                command
            }
        };
        command.args(["-c", &launcher(settings), "sh", shell_command]);
        Ok(command)
    }

    /// A command that starts in the tree, with nothing of this process's environment.
    fn clean_command(&self, program: &Path, scratch: &ScratchDir) -> io::Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(scratch.tree()).env_clear();
        command.envs(toolchains::variables(&self.settings));
        for (variable, name) in [("HOME", "home"), ("TMPDIR", "tmp")] {
            let directory = scratch.root().join(name);
            fs::create_dir_all(&directory)?;
            command.env(variable, directory);
        }
        if self.settings.isolation != Isolation::Bubblewrap {
            // The copy may lie inside a repository, which a test's git must not take for its own.
            command.env("GIT_CEILING_DIRECTORIES", scratch.root());
        }
        Ok(command)
    }

    /// Checks that the readable paths exist, and offers the packages among them in the directory
    /// above the tree, where Node.js looks.
    fn prepare_readable(&self, scratch: &ScratchDir) -> io::Result<()> {
        let packages = scratch.root().join("node_modules");
        for path in &self.settings.readable {
            fs::metadata(path).map_err(|error| {
                let path = path.display();
                io::Error::other(format!("cannot open the readable path {path}: {error}"))
            })?;
            if path.ends_with("node_modules") && !packages.exists() {
                toolchains::link_node_packages(path, &packages)?;
            }
        }
        Ok(())
    }

    /// Looks only at absolute paths, since a relative one would find a program in the tree.
    fn find_program(&self, name: &str) -> io::Result<PathBuf> {
        let is_program = |path: &PathBuf| {
            fs::metadata(path)
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        (self.search_path.split(':'))
            .map(|directory| Path::new(directory).join(name))
            .find(|path| path.is_absolute() && is_program(path))
            .ok_or_else(|| io::Error::other(format!("the program {name} is not installed")))
    }
}

fn absolute_readable(path: &Path, environment: &Environment) -> Result<PathBuf> {
    let absolute: PathBuf = match (path.strip_prefix("~"), environment.get_os("HOME")) {
        (Ok(rest), Some(home)) => Path::new(home).iter().chain(rest).collect(),
        _ => path.components().collect(),
    };
    let resolved = absolute.canonicalize().unwrap_or_else(|_| absolute.clone());
    let fault = if absolute.is_relative() || absolute.iter().any(|part| part == "..") {
        "is not a plain absolute path"
    } else if bubblewrap::is_reserved(&absolute) || bubblewrap::is_reserved(&resolved) {
        "would cover the sandbox's own directories"
    } else {
        return Ok(absolute);
    };
    let cause = format!("the readable path {} {fault}", path.display());
    Err(Error::usage(cause).with_hint("Name a toolchain's directory, such as \"~/.cargo\"."))
}
