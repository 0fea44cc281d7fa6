//! The arguments of `bwrap`: its namespaces, and the files that a command sees.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use nix::unistd::{User, getgid, getuid};

use crate::files::{ScratchDir, entries_of, make_room};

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
    /// For a command that works for the user, what it gets in place of a scratch directory's tree.
    pub user: Option<UserView>,
}

/// The part of the user's own machine that a command sees, with its real names and paths.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct UserView {
    /// The directory that it starts in.
    pub(crate) dir: PathBuf,
    /// The path of the user's home directory.
    pub(crate) home: PathBuf,
    /// The directories and files that it may write: each path, and what is shown there.
    pub(crate) writable: BTreeMap<PathBuf, PathBuf>,
    /// The symbolic links that it finds, each with its target.
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// The readable paths that the user has named, and that so keep their files of credentials.
    pub(crate) granted: Vec<PathBuf>,
    /// All its variables.
    pub(crate) variables: BTreeMap<String, OsString>,
    /// The top of a scratch directory whose tree and packages it sees, where that tree's tests do.
    pub(crate) copy: Option<PathBuf>,
}

/// Where the tree appears. Build caches hold absolute paths, so it is the same in every run.
pub(crate) const TREE: &str = "/claimhook/tree";
pub(crate) const HOME: &str = "/claimhook/home";
pub(super) const INPUT: &str = "/claimhook/input";

/// Directories of programs and libraries. Most systems make all but the first a link.
pub(crate) const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];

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
    Writable(PathBuf),
    /// A link, as to a program that looks for its other files beside its real path.
    Link(PathBuf),
    EmptyDirectory,
}

/// What is mounted, by its path in the sandbox.
type Mounts = BTreeMap<PathBuf, Mount>;

/// The mount that is at `path`, or else nearest above it.
fn nearest_mount<'m>(mounts: &'m Mounts, path: &Path) -> Option<(&'m PathBuf, &'m Mount)> {
    path.ancestors().find_map(|it| mounts.get_key_value(it))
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
    command.arg("--as-pid-1");
    // Root needs no capability to write to /proc/sys, so all of /proc is read-only.
    command.args(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]);
    let size = access.temp_bytes.to_string();
    for path in ["/tmp", "/dev/shm"] {
        command.args(["--size", &size, "--tmpfs", path]);
    }
    command.args(["--symlink", "../tmp", "/var/tmp"]);
    command.env("TMPDIR", "/tmp");
    match &access.user {
        Some(user) => {
            command.arg("--chdir").arg(&user.dir);
            if let Some(root) = &user.copy {
                command.arg("--bind-try").arg(root.join("home")).arg(HOME);
                add_tree(command, root);
            }
        }
        None => add_tree_and_home(command, access, scratch),
    }
    if input.is_file() {
        command.arg("--ro-bind").arg(input).arg(INPUT);
    } else {
        command.args(["--symlink", "../dev/null", INPUT]);
    }
    for path in SYSTEM {
        if let Ok(target) = fs::read_link(path) {
            command.arg("--symlink").arg(target).arg(path);
        }
    }

    let mut mounts = visible_paths(access, scratch)?;
    hide_paths(&mut mounts, access, scratch)?;
    clear_mount_points(&mounts)?;
    // Every other directory in memory has no limit on its size, so it must not be writable.
    let mut read_only: Vec<OsString> = vec!["/dev".into(), "/".into()];
    // The map's order puts each directory before what is in it.
    for (path, mount) in mounts {
        match mount {
            Mount::ReadOnly(source) => command.arg("--ro-bind").arg(source).arg(path),
            Mount::Writable(source) => command.arg("--bind").arg(source).arg(path),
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
    command.arg("--");
    Ok(())
}

/// Adds the options that show the tree of `scratch`, on a machine and in a home of its own.
fn add_tree_and_home(command: &mut Command, access: &SandboxAccess, scratch: &ScratchDir) {
    command
        .args(["--hostname", "claimhook", "--chdir", TREE])
        .env("HOME", HOME);
    match access.has_setup {
        true => command.arg("--bind").arg(scratch.home()).arg(HOME),
        false => command.args(["--size", &access.temp_bytes.to_string(), "--tmpfs", HOME]),
    };
    add_tree(command, &scratch.root);
}

/// Adds the options that show the tree of the scratch directory `root`.
fn add_tree(command: &mut Command, root: &Path) {
    command.arg("--bind").arg(root.join("tree")).arg(TREE);
    let packages = root.join("node_modules");
    if packages.exists() {
        command.arg("--bind").arg(packages);
        command.arg("/claimhook/node_modules");
    }
    // A large history is shared between runs, and the copy's git directory borrows from it.
    command.arg("--ro-bind-try");
    command.arg(root.join("history"));
    command.arg("/claimhook/history");
}

/// Clears the places at which bubblewrap will mount inside a directory that stands in for another. An
/// earlier command may have left a link there, which bubblewrap would follow out of the sandbox.
fn clear_mount_points(mounts: &Mounts) -> io::Result<()> {
    for path in mounts.keys() {
        let above = path.parent().and_then(|it| nearest_mount(mounts, it));
        if let Some((top, Mount::Writable(source))) = above
            && top.canonicalize().ok().as_ref() != Some(source)
        {
            make_room(source, path.strip_prefix(top).map_err(io::Error::other)?)?;
        }
    }
    Ok(())
}

/// The host's files that are shown.
fn visible_paths(access: &SandboxAccess, scratch: &ScratchDir) -> io::Result<Mounts> {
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

    let writable = access.user.iter().flat_map(|user| &user.writable);
    let (real, stand_ins): (Vec<_>, Vec<_>) =
        writable.partition(|(path, source)| path.canonicalize().is_ok_and(|it| it == **source));
    let as_mount =
        |(path, source): (&PathBuf, &PathBuf)| (path.clone(), Mount::Writable(source.clone()));
    let mut mounts = BTreeMap::from_iter(real.into_iter().map(as_mount));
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
            mounts.entry(path).or_insert(match is_link {
                true => Mount::Link(source),
                false => Mount::ReadOnly(source),
            });
        }
    }
    mounts.extend(stand_ins.into_iter().map(as_mount));
    let links = access.user.iter().flat_map(|user| user.links.clone());
    mounts.extend(links.map(|(path, target)| (path, Mount::Link(target))));
    for (name, text) in stand_in_files(access.user.as_ref()) {
        let path = Path::new("/etc").join(name);
        if nearest_mount(&mounts, &path).is_none() {
            let source = scratch.root.join(name);
            fs::write(&source, text)?;
            mounts.insert(path, Mount::ReadOnly(source));
        }
    }
    Ok(mounts)
}

/// Debian's Java runtimes link to their settings in `/etc`.
fn java_settings() -> impl Iterator<Item = PathBuf> {
    entries_of("/etc")
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("java"))
        .map(|entry| entry.path())
}

/// Files for `/etc` that let lookups work without naming the machine's users and neighbours.
fn stand_in_files(view: Option<&UserView>) -> [(&'static str, String); 3] {
    let (user, group) = (getuid(), getgid());
    let hosts = "127.0.0.1 localhost claimhook\n::1 localhost\n";
    let own = view.and_then(|_| User::from_uid(user).ok()?);
    let name = own.map_or("claimhook".to_owned(), |it| it.name);
    let home = view.map_or(Path::new(HOME), |it| &it.home).display();
    let passwd = format!("{name}:x:{user}:{group}::{home}:/bin/sh\n");
    [
        ("hosts", hosts.to_owned()),
        ("passwd", passwd),
        ("group", format!("claimhook:x:{group}:\n")),
    ]
}

/// Covers each hidden path wherever a mount would show it.
fn hide_paths(mounts: &mut Mounts, access: &SandboxAccess, scratch: &ScratchDir) -> io::Result<()> {
    let mut hidden = access.hidden.clone();
    hidden.push("/usr/local/etc".into());
    // Other runs have their directories beside this one.
    hidden.extend(scratch.root.parent().map(Path::to_owned));
    hidden.extend(java_settings().map(|path| path.join("management/jmxremote.password")));
    let is_granted = |path| access.user.iter().any(|user| user.granted.contains(path));
    for path in access.readable.iter().filter(|path| !is_granted(path)) {
        hidden.extend(CREDENTIALS.iter().map(|name| path.join(name)));
    }
    // What cannot be resolved here does not exist, or is as closed to the command as it is to us.
    let mut hidden: Vec<PathBuf> = hidden.iter().flat_map(fs::canonicalize).collect();
    hidden.sort();

    let empty_file = scratch.root.join("empty");
    fs::write(&empty_file, "")?;
    for secret in hidden {
        let shown_at = |(path, mount): (&PathBuf, &Mount)| {
            let (Mount::ReadOnly(source) | Mount::Writable(source)) = mount else {
                return None;
            };
            let inside = secret.strip_prefix(source).ok()?;
            let place: PathBuf = path.iter().chain(inside).collect();
            (nearest_mount(mounts, &place)?.0 == path).then_some(place)
        };
        for place in mounts.iter().filter_map(shown_at).collect::<Vec<_>>() {
            let cover = if secret.is_dir() {
                Mount::EmptyDirectory
            } else {
                Mount::ReadOnly(empty_file.clone())
            };
            pin_directories_above(&place, mounts);
            mounts.insert(place, cover);
        }
    }
    Ok(())
}

/// Mounts on itself each writable directory above `place`. One that is no mount point could be
/// renamed, and something else put at the path of what is hidden there.
fn pin_directories_above(place: &Path, mounts: &mut Mounts) {
    if let Some((top, Mount::Writable(source))) = nearest_mount(mounts, place) {
        let (top, source) = (top.clone(), source.clone());
        for above in place.ancestors().skip(1) {
            if let Ok(inside) = above.strip_prefix(&top) {
                let itself = source.iter().chain(inside).collect();
                mounts.insert(above.to_owned(), Mount::Writable(itself));
            }
        }
    }
}
