//! The arguments of `bwrap`: its namespaces, and the files that a command sees.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use nix::unistd::{getgid, getuid};

use crate::files::ScratchDir;

/// What a command in a sandbox can reach.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SandboxAccess {
    /// Whether it shares the machine's network. Otherwise bubblewrap gives it only a loopback
    /// interface of its own.
    pub network: bool,
    /// Absolute paths that it may read besides the system's. The programs in them come first on
    /// `PATH`, in this order. Packages in one named `node_modules` can be imported from the tree.
    pub readable: Vec<PathBuf>,
    /// Absolute paths that bubblewrap shows as empty even if they lie under a visible one. A
    /// `readable` path further down stays visible.
    pub hidden: Vec<PathBuf>,
    /// The size of each of `/tmp`, `/dev/shm` and the home directory under bubblewrap, where they
    /// are held in memory.
    pub temp_bytes: u64,
    /// Whether an install step supplies the packages. The home directory is then the scratch
    /// directory's, since package managers install there too.
    pub has_setup: bool,
}

/// Where the tree appears. Build caches hold absolute paths, so it is the same in every run.
pub(crate) const TREE: &str = "/claimhook/tree";
const HOME: &str = "/claimhook/home";
pub(super) const INPUT: &str = "/claimhook/input";

/// Directories of programs and libraries. Most systems make all but the first a link.
const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];

/// What programs need from `/etc`. The rest may hold secrets.
const ETC: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "ld.so.cache",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
];

/// Files with credentials that tools keep in a directory which an operator may make readable.
const CREDENTIALS: &[&str] = &[
    ".aws",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".condarc",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".m2/settings.xml",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
    "credentials",
    "credentials.toml",
    "etc/npmrc",
    "gradle.properties",
    "pip.conf",
    "settings.xml",
];

enum Mount {
    ReadOnly(PathBuf),
    /// A link to a program, which looks for its other files beside its real path.
    Link(PathBuf),
    EmptyDirectory,
}

/// Whether binding `path` would cover what the sandbox makes for itself.
pub(crate) fn is_reserved(path: &Path) -> bool {
    let is_under = |reserved: &&str| path.starts_with(reserved);
    Path::new("/tmp").starts_with(path) || ["/proc", "/dev", "/claimhook"].iter().any(is_under)
}

/// Adds the options of `bwrap` to `command`. The file `input` appears at [`INPUT`].
pub(crate) fn add_options(
    command: &mut Command,
    access: &SandboxAccess,
    scratch: &ScratchDir,
    input: &Path,
) -> io::Result<()> {
    command.args(["--unshare-all", "--unshare-user", "--disable-userns"]);
    if access.network {
        command.arg("--share-net");
    }
    command.args(["--cap-drop", "ALL", "--new-session", "--die-with-parent"]);
    // With our shell as process 1, `bwrap` exits only when every process inside is gone.
    command.args(["--as-pid-1", "--hostname", "claimhook"]);
    // Root needs no capability to write to /proc/sys, so all of /proc is read-only.
    command.args(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]);
    let size = access.temp_bytes.to_string();
    for path in ["/tmp", "/dev/shm"] {
        command.args(["--size", &size, "--tmpfs", path]);
    }
    match access.has_setup {
        true => command.arg("--bind").arg(scratch.home()).arg(HOME),
        false => command.args(["--size", &size, "--tmpfs", HOME]),
    };
    command.args(["--symlink", "../tmp", "/var/tmp"]);
    command.arg("--bind").arg(scratch.tree()).arg(TREE);
    if input.is_file() {
        command.arg("--ro-bind").arg(input).arg(INPUT);
    } else {
        command.args(["--symlink", "../dev/null", INPUT]);
    }
    let packages = scratch.root.join("node_modules");
    if packages.exists() {
        command.arg("--bind").arg(packages);
        command.arg("/claimhook/node_modules");
    }
    // A large history is shared between runs, and the copy's git directory borrows from it.
    command.arg("--ro-bind-try");
    command.arg(scratch.root.join("history"));
    command.arg("/claimhook/history");
    for path in SYSTEM {
        if let Ok(target) = fs::read_link(path) {
            command.arg("--symlink").arg(target).arg(path);
        }
    }

    let mut mounts = visible_paths(access, scratch)?;
    hide_paths(&mut mounts, access, scratch)?;
    // Every other directory in memory has no limit on its size, so it must not be writable.
    let mut read_only: Vec<OsString> = vec!["/dev".into(), "/".into()];
    // The map's order puts each directory before what is in it.
    for (path, mount) in mounts {
        match mount {
            Mount::ReadOnly(source) => command.arg("--ro-bind").arg(source).arg(path),
            Mount::Link(target) => command.arg("--symlink").arg(target).arg(path),
            Mount::EmptyDirectory => {
                read_only.push(path.clone().into());
                command.arg("--tmpfs").arg(path)
            }
        };
    }
    for path in read_only {
        command.arg("--remount-ro").arg(path);
    }
    command.args(["--chdir", TREE, "--"]);
    command.env("HOME", HOME).env("TMPDIR", "/tmp");
    Ok(())
}

/// The host's files that are shown, by their path in the sandbox.
fn visible_paths(
    access: &SandboxAccess,
    scratch: &ScratchDir,
) -> io::Result<BTreeMap<PathBuf, Mount>> {
    let mut paths: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
    paths.retain(|path| !path.is_symlink());
    paths.extend(ETC.iter().map(|name| Path::new("/etc").join(name)));
    paths.extend(java_settings());
    if access.network {
        paths.extend(["/etc/resolv.conf", "/etc/hosts"].map(PathBuf::from));
    }
    for path in &access.readable {
        paths.extend([path.canonicalize()?, path.clone()]);
    }
    paths.sort();

    let mut mounts = BTreeMap::new();
    for path in paths {
        // A link inside a visible directory is there already, and cannot be mounted on.
        let is_shown_link = |source: &Path| {
            let covers = |above: &Path| {
                mounts.contains_key(above) || SYSTEM.iter().any(|path| above == Path::new(path))
            };
            source != path && path.ancestors().any(covers)
        };
        if let Ok(source) = path.canonicalize()
            && !is_shown_link(&source)
        {
            let is_link = source != path && source.is_file() && access.readable.contains(&path);
            let kind = if is_link {
                Mount::Link
            } else {
                Mount::ReadOnly
            };
            mounts.insert(path, kind(source));
        }
    }
    for (name, text) in stand_in_files() {
        let path = Path::new("/etc").join(name);
        if !path.ancestors().any(|above| mounts.contains_key(above)) {
            let source = scratch.root.join(name);
            fs::write(&source, text)?;
            mounts.insert(path, Mount::ReadOnly(source));
        }
    }
    Ok(mounts)
}

/// Debian's Java runtimes link to their settings in `/etc`.
fn java_settings() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("java"))
        .map(|entry| entry.path())
}

/// Files for `/etc` that let lookups work without naming the machine's users and neighbours.
fn stand_in_files() -> [(&'static str, String); 3] {
    let (user, group) = (getuid(), getgid());
    let hosts = "127.0.0.1 localhost claimhook\n::1 localhost\n";
    let passwd = format!("claimhook:x:{user}:{group}::{HOME}:/bin/sh\n");
    [
        ("hosts", hosts.to_owned()),
        ("passwd", passwd),
        ("group", format!("claimhook:x:{group}:\n")),
    ]
}

/// Covers each hidden path wherever a mount would show it.
fn hide_paths(
    mounts: &mut BTreeMap<PathBuf, Mount>,
    access: &SandboxAccess,
    scratch: &ScratchDir,
) -> io::Result<()> {
    let mut hidden = access.hidden.clone();
    hidden.push("/usr/local/etc".into());
    // Other runs have their directories beside this one.
    hidden.extend(scratch.root.parent().map(Path::to_owned));
    hidden.extend(java_settings().map(|path| path.join("management/jmxremote.password")));
    for path in &access.readable {
        hidden.extend(CREDENTIALS.iter().map(|name| path.join(name)));
    }
    // What cannot be resolved here does not exist, or is as closed to the command as it is to us.
    let mut hidden: Vec<PathBuf> = hidden.iter().flat_map(fs::canonicalize).collect();
    hidden.sort();

    let empty_file = scratch.root.join("empty");
    fs::write(&empty_file, "")?;
    for secret in hidden {
        let shown_at = |(path, mount): (&PathBuf, &Mount)| {
            let Mount::ReadOnly(source) = mount else {
                return None;
            };
            let inside = secret.strip_prefix(source).ok()?;
            let place: PathBuf = path.iter().chain(inside).collect();
            let nearest = place.ancestors().find(|above| mounts.contains_key(*above));
            (nearest == Some(path)).then_some(place)
        };
        for place in mounts.iter().filter_map(shown_at).collect::<Vec<_>>() {
            let cover = if secret.is_dir() {
                Mount::EmptyDirectory
            } else {
                Mount::ReadOnly(empty_file.clone())
            };
            mounts.insert(place, cover);
        }
    }
    Ok(())
}
