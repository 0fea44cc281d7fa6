//! The sandbox that a command on untrusted code runs in.
//!
//! A launcher shell runs first. It prints a line to say that the sandbox is up, and waits for an
//! answer before it starts the command. So the command can neither forge nor withhold that line.

pub(crate) mod bubblewrap;
pub(crate) mod mirrors;
pub(crate) mod toolchains;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use claimhook_core::error::{Error, Result};
use claimhook_core::policy::SandboxChoice;
use nix::sys::stat::Mode;
use nix::unistd::{geteuid, mkfifo};

use self::bubblewrap::SandboxAccess;
use self::toolchains::{SYSTEM_PATH, find_on_path};
use crate::files::{ScratchDir, has_dots};

const READY_LINE: &str = "claimhook: the sandbox is ready";

/// How much is kept of what a sandbox prints before it is ready.
const MAX_PRINTED_BYTES: usize = 64 << 10;

/// Makes the run the first to go if the machine's memory runs out.
const START_BWRAP: &str = r#"echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec "$@""#;

/// A place to run commands on untrusted code. Even [`SandboxChoice::None`] gives a clean environment.
///
/// A wrapper's words run in the tree, and `{dir}` in a word stands for the tree's path.
#[derive(Debug, Clone)]
pub struct Sandbox {
    isolation: SandboxChoice,
    pub(crate) access: SandboxAccess,
    /// Where `bwrap` or the wrapper is looked for.
    search_path: String,
}

impl Sandbox {
    /// Checks the form of the settings. `bwrap` or the wrapper is looked for on `search_path`, and
    /// then in the system's directories.
    pub fn new(
        isolation: SandboxChoice,
        mut access: SandboxAccess,
        search_path: &str,
    ) -> Result<Self> {
        for path in &mut access.readable {
            *path = plain_readable(path)?;
        }
        if let Some(path) = access.hidden.iter().find(|path| path.is_relative()) {
            let cause = format!("the hidden path {} is not absolute", path.display());
            return Err(Error::usage(cause));
        }
        if let SandboxChoice::Wrapper(words) = &isolation
            && (words.first()).is_none_or(|word| word.contains('/') && !word.starts_with('/'))
        {
            return Err(Error::usage("the sandbox's first word is not a program")
                .with_hint("Give a name on PATH or an absolute path."));
        }
        Ok(Self {
            isolation,
            access,
            search_path: format!("{search_path}:{SYSTEM_PATH}"),
        })
    }

    /// This sandbox with the network, and with `paths` to read too.
    pub fn with_network(&self, paths: Vec<PathBuf>) -> Self {
        let mut sandbox = self.clone();
        sandbox.access.network = true;
        sandbox.access.readable.extend(paths);
        sandbox
    }

    /// What weakens this sandbox, or leaves a toolchain in it unusable.
    pub fn warnings(&self) -> Vec<String> {
        match self.isolation {
            SandboxChoice::Bubblewrap => {}
            SandboxChoice::None => {
                return vec!["with no sandbox, pushed code can do all that this user can".into()];
            }
            SandboxChoice::Wrapper(_) => return Vec::new(),
        }
        let as_root =
            "pushed code runs as root, though with no capabilities; an ordinary user is safer";
        let mut warnings = Vec::from_iter(geteuid().is_root().then(|| as_root.to_owned()));
        let readable = &self.access.readable;
        for path in readable {
            if let Some(base) = toolchains::base_python(path)
                && !base.starts_with("/usr")
                && !readable.iter().any(|path| base.starts_with(path))
            {
                let (path, base) = (path.display(), base.display());
                warnings.push(format!("{path} needs {base}, which `readable` lacks"));
            }
        }
        warnings
    }

    /// What to do about a sandbox that did not start, and printed `output`.
    pub fn cure(&self, output: &str) -> &'static str {
        let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
        let apparmor = fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        if says(&["readable path"]) {
            "Take that path out of `readable`, or make it exist."
        } else if self.isolation != SandboxChoice::Bubblewrap {
            "The sandbox's words must run the `sh -c ...` that follows them."
        } else if !cfg!(target_os = "linux") {
            "claimhook has no sandbox of its own on this system. For the gate, give verify.sandbox the \
             words that start a container, or \"none\" to let pushed code do all that you can."
        } else if says(&["is not installed", "Unknown option"]) {
            "Install bubblewrap 0.8 or later, as with `apt install bubblewrap`. If it is outside the \
             system's directories, run `init` or `install` again with it on PATH."
        } else if says(&["RTM_NEWADDR", "setting up uid map"])
            || apparmor.is_ok_and(|it| it == b"1\n")
        {
            "AppArmor keeps bubblewrap from making namespaces, as on Ubuntu 24.04. Allow it with: sudo \
             apt install apparmor-profiles && sudo install -m 644 \
             /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo \
             apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
        } else {
            "bubblewrap needs leave to make user namespaces. In Docker or Podman, start the container \
             with --security-opt seccomp=unconfined --security-opt systempaths=unconfined."
        }
    }

    /// Gives `supervisor` a clean environment, and all its arguments up to the command's own.
    ///
    /// As a side effect, every descriptor of this process above 2 is marked close-on-exec, since
    /// one that it inherited must not lead out of the sandbox.
    pub(crate) fn enclose(
        &self,
        supervisor: &mut Command,
        scratch: &ScratchDir,
        mut input: &Path,
        max_processes: Option<usize>,
    ) -> io::Result<Launcher> {
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        self.prepare_readable(scratch)?;
        supervisor.env_clear();
        match &self.access.user {
            Some(user) => _ = supervisor.envs(&user.variables),
            None => self.add_fixed_variables(supervisor, scratch)?,
        }
        if self.isolation != SandboxChoice::Bubblewrap {
            // The copy may lie inside a repository, which a test's git must not take for its own.
            supervisor.env("GIT_CEILING_DIRECTORIES", &scratch.root);
        }

        let name = format!("answers-{:x}", fastrand::u64(..));
        let answers = scratch.root.join(name);
        mkfifo(&answers, Mode::S_IRUSR | Mode::S_IWUSR)?;
        supervisor.arg(&answers);
        match &self.isolation {
            SandboxChoice::Bubblewrap => {
                supervisor.args(["/bin/sh", "-c", START_BWRAP, "sh"]);
                supervisor.arg(self.find_program("bwrap")?);
                bubblewrap::add_options(supervisor, &self.access, scratch, input)?;
                input = Path::new(bubblewrap::INPUT);
                supervisor.arg("/bin/sh");
            }
            SandboxChoice::None => _ = supervisor.arg("/bin/sh"),
            SandboxChoice::Wrapper(words) => {
                let tree = scratch.tree().to_string_lossy();
                let arguments = words[1..].iter().map(|word| word.replace("{dir}", &tree));
                supervisor.arg(self.find_program(&words[0])?);
                supervisor.args(arguments).arg("sh");
            }
        }
        supervisor.args(["-c", &self.launcher_script(max_processes), "sh"]);
        supervisor.arg(input);
        Ok(Launcher {
            // A named pipe that is opened for both ends does not wait for a reader.
            answers: File::options().read(true).write(true).open(answers)?,
            printed: Vec::new(),
        })
    }

    fn add_fixed_variables(
        &self,
        supervisor: &mut Command,
        scratch: &ScratchDir,
    ) -> io::Result<()> {
        let tree = match self.isolation {
            SandboxChoice::Bubblewrap => Path::new(bubblewrap::TREE),
            _ => scratch.tree(),
        };
        supervisor.envs(toolchains::variables(&self.access, tree));
        for (variable, name) in [("HOME", "home"), ("TMPDIR", "tmp")] {
            let directory = scratch.root.join(name);
            fs::create_dir_all(&directory)?;
            supervisor.env(variable, directory);
        }
        Ok(())
    }

    /// The script for `sh -c` whose arguments are the file of input, and then the command.
    fn launcher_script(&self, max_processes: Option<usize>) -> String {
        let wait = match self.isolation {
            // A container may have no input to wait on.
            SandboxChoice::Wrapper(_) => "read -r _",
            SandboxChoice::Bubblewrap | SandboxChoice::None => "read -r _ || exit",
        };
        let mut script = format!("echo '{READY_LINE}'; {wait}; ulimit -c 0; ");
        if let Some(most) = max_processes.filter(|_| self.isolation == SandboxChoice::Bubblewrap) {
            // The kernel counts for each user namespace, and stops a fork loop between two of our
            // own counts. It exempts root. Bash calls the limit -u, and dash -p.
            let most = most.saturating_mul(2);
            script += &format!("{{ ulimit -u {most} || ulimit -p {most}; }} 2>/dev/null; ");
        }
        // The last `exit` keeps the shell from replacing itself with the command.
        script + r#"exec <"$1" 2>&1; shift; "$@"; exit $?"#
    }

    /// Checks that the readable paths exist, and offers the packages among them in the directory
    /// above the tree, where Node.js looks.
    fn prepare_readable(&self, scratch: &ScratchDir) -> io::Result<()> {
        let packages = scratch.root.join("node_modules");
        for path in &self.access.readable {
            fs::metadata(path).map_err(|error| {
                let path = path.display();
                io::Error::other(format!("cannot open the readable path {path}: {error}"))
            })?;
            if path.ends_with("node_modules") && !packages.exists() && self.access.user.is_none() {
                toolchains::link_node_packages(path, &packages)?;
            }
        }
        Ok(())
    }

    fn find_program(&self, name: &str) -> io::Result<PathBuf> {
        find_on_path(&self.search_path, name)
            .ok_or_else(|| io::Error::other(format!("the program {name} is not installed")))
    }
}

/// The caller's side of a launcher that has not started its command yet.
pub(crate) struct Launcher {
    answers: File,
    /// The end of what the sandbox has printed so far.
    pub printed: Vec<u8>,
}

impl Launcher {
    /// Takes more output. Once the launcher has said that it is ready, this lets it start the
    /// command, and returns the output that followed.
    pub(crate) fn release_if_ready(&mut self, chunk: &[u8]) -> Option<Vec<u8>> {
        let excess = self.printed.len().saturating_sub(MAX_PRINTED_BYTES);
        self.printed.drain(..excess);
        self.printed.extend_from_slice(chunk);
        // A wrapper that echoes its arguments shows the line too, but with a quote after it.
        let rest = self.printed.find_iter(READY_LINE).find_map(|start| {
            let after = &self.printed[start + READY_LINE.len()..];
            after.trim_start_with(|c| c == '\r').strip_prefix(b"\n")
        })?;
        self.answers.write_all(b"\n").ok()?;
        Some(rest.to_vec())
    }
}

fn plain_readable(path: &Path) -> Result<PathBuf> {
    let absolute: PathBuf = path.components().collect();
    let resolved = absolute.canonicalize().unwrap_or_else(|_| absolute.clone());
    let fault = if absolute.is_relative() || has_dots(&absolute) {
        "is not a plain absolute path"
    } else if bubblewrap::is_reserved(&absolute) || bubblewrap::is_reserved(&resolved) {
        "would cover the sandbox's own directories"
    } else {
        return Ok(absolute);
    };
    let cause = format!("the readable path {} {fault}", path.display());
    Err(Error::usage(cause).with_hint("Name a toolchain's directory, such as \"~/.cargo\"."))
}
