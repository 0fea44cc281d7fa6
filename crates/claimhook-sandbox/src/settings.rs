//! What an operator decides about a sandbox.

use std::path::PathBuf;
use std::time::Duration;

/// What stands between the command and the machine.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Isolation {
    /// Linux namespaces, set up by `bwrap` 0.8 or later. The tree is at `/claimhook/tree`.
    #[default]
    Bubblewrap,
    /// Nothing: the command has the caller's files and network. It still gets a clean environment,
    /// and its time, output and processes are watched.
    None,
    /// Words put before `sh -c ...`, such as a container's. They run in the tree with the clean
    /// environment, and `{dir}` in a word stands for the tree's path. Files, network and processes
    /// that a daemon starts are the wrapper's to confine. It gets SIGTERM before SIGKILL.
    Wrapper(Vec<String>),
}

/// The most that one run may use.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunLimits {
    /// How long it may take.
    pub time: Duration,
    /// How much of the end of its output is kept.
    pub output_bytes: usize,
    /// How many processes and threads it may have at once.
    pub processes: usize,
    /// The size of each of `/tmp`, `/dev/shm` and the home directory under bubblewrap, where they
    /// are held in memory.
    pub temp_bytes: u64,
}

impl Default for RunLimits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(900),
            output_bytes: 16 << 10,
            processes: 4096,
            temp_bytes: 2 << 30,
        }
    }
}

/// How commands are confined. Start from the default and set fields.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SandboxSettings {
    /// What confines them.
    pub isolation: Isolation,
    /// Whether they share the machine's network. Otherwise bubblewrap gives them only a loopback
    /// interface of their own.
    pub network: bool,
    /// Paths that they may read besides the system's, each absolute or starting with `~/`. The
    /// programs in them come first on `PATH`, in this order. Packages in one named `node_modules`
    /// can be imported from the tree.
    pub readable: Vec<PathBuf>,
    /// Absolute paths that bubblewrap shows as empty even if they lie under a visible one. A
    /// `readable` path further down stays visible.
    pub hidden: Vec<PathBuf>,
    /// The most that one run may use.
    pub limits: RunLimits,
}
