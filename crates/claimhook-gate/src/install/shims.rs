//! The two shell scripts that git runs as hooks, and the hooks that were there before them.

use std::fs::{self};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_git::Repo;
use claimhook_git::setup::write_with_mode;
use nix::unistd::{AccessFlags, access};

use crate::host::Host;

/// Each hook that the gate needs, with the template of its script.
const SHIMS: &[(&str, &str)] = &[
    ("pre-receive", include_str!("../../../../hooks/pre-receive")),
    (
        "post-receive",
        include_str!("../../../../hooks/post-receive"),
    ),
];

/// The other hooks that git runs in a bare repository.
const OTHER_HOOKS: &[&str] = &[
    "update",
    "post-update",
    "proc-receive",
    "reference-transaction",
    "pre-auto-gc",
];

/// The template of a script that only runs a hook in another directory.
const RELAY: &str = include_str!("../../../../hooks/relay");

/// The comment by which our scripts are known.
const SIGNATURE: &str = "# Installed by claimhook;";

/// Where an earlier hook goes. It keeps its name and depth, so `$0` and relative links still work.
const EARLIER_HOOKS_DIR: &str = "hooks.before-claimhook";

/// Where the gate's script for the hook `name` is on `host`.
pub(crate) fn shim_path(repo: &Repo, host: Host, name: &str) -> PathBuf {
    repo.git_dir().join(host.shim(name))
}

/// Whether `repo` has the gate's scripts where they go on `host`.
pub(crate) fn are_installed(repo: &Repo, host: Host) -> bool {
    is_ours(&shim_path(repo, host, "pre-receive"))
}

/// Writes the scripts, which run `binary` and whichever hook ran before.
///
/// `shared` is a directory of hooks that git ran for this repository in place of its own.
pub fn install(repo: &Repo, host: Host, binary: &str, shared: Option<&Path>) -> Result {
    let hooks = repo.git_dir().join("hooks");
    let has_own_dir = host == Host::Gitolite;
    // Gitolite's driver for several hooks passes on a refusal only if it is called as `hooks/NAME`.
    let shared = shared.or(has_own_dir.then_some(Path::new("hooks")));
    for (name, template) in SHIMS {
        let path = shim_path(repo, host, name);
        if exists(&path) && !is_ours(&path) && host == Host::Plain {
            set_aside(repo, name)
                .map_err(Error::cannot(format_args!("set {} aside", path.display())))?;
        }
        let earlier = match shared {
            // The host runs the other hooks by itself.
            _ if host.hooks_path().is_none() => PathBuf::new(),
            Some(shared) => shared.join(name),
            None => Path::new(".").join(EARLIER_HOOKS_DIR).join(name),
        };
        write_script(&path, template, binary, &earlier)?;
    }
    match shared {
        Some(shared) if has_own_dir => OTHER_HOOKS.iter().try_for_each(|name| {
            write_script(
                &shim_path(repo, host, name),
                RELAY,
                binary,
                &shared.join(name),
            )
        }),
        Some(shared) if host == Host::Plain => {
            link_hooks(shared, shared, &hooks).map_err(Error::cannot("link the shared hooks"))
        }
        _ => Ok(()),
    }
}

/// Removes the links to the hooks in `shared` that [`install`] made.
pub(crate) fn unlink_shared(repo: &Repo, shared: &Path) -> Result {
    let hooks = repo.git_dir().join("hooks");
    if !hooks.exists() {
        return Ok(());
    }
    unlink_hooks(shared, &hooks).map_err(Error::cannot("remove the links to the shared hooks"))
}

/// Removes the scripts of a gate for `host`, and puts back the hooks that [`install`] set aside.
pub fn uninstall(repo: &Repo, host: Host) -> Result {
    let earlier_dir = repo.git_dir().join(EARLIER_HOOKS_DIR);
    let remove = || -> std::io::Result<()> {
        for (name, _) in SHIMS {
            let (path, earlier) = (shim_path(repo, host, name), earlier_dir.join(name));
            if !is_ours(&path) {
                continue;
            }
            if host == Host::Plain && exists(&earlier) {
                fs::rename(earlier, &path)?;
            } else {
                fs::remove_file(&path)?;
            }
        }
        if host == Host::Gitolite {
            let relays = OTHER_HOOKS.iter().map(|name| shim_path(repo, host, name));
            relays
                .filter(|path| is_ours(path))
                .try_for_each(fs::remove_file)?;
        }
        if host == Host::Plain && earlier_dir.exists() {
            unlink_hooks(Path::new("../hooks"), &earlier_dir)?;
            // The directory stays if it still holds a hook that was replaced.
            let _ = fs::remove_dir(&earlier_dir);
        }
        Ok(())
    };
    let had_gate = are_installed(repo, host);
    remove().map_err(Error::cannot("remove the hooks"))?;
    if had_gate && host != Host::Plain {
        remove_empty_dirs(repo, host);
    }
    Ok(())
}

/// Removes the directories that held the scripts for `host`, unless anything else is in them.
fn remove_empty_dirs(repo: &Repo, host: Host) {
    for (name, _) in SHIMS {
        let shim = shim_path(repo, host, name);
        let dirs = shim.ancestors().skip(1);
        for dir in dirs.take_while(|dir| *dir != repo.git_dir() && !dir.ends_with("hooks")) {
            let _ = fs::remove_dir(dir);
        }
    }
}

fn is_ours(path: &Path) -> bool {
    fs::read_to_string(path).is_ok_and(|script| script.contains(SIGNATURE))
}

/// Whether anything is at `path`, a dangling symlink included.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Writes `template` to `path`. Its placeholders stand between single quotes.
fn write_script(path: &Path, template: &str, binary: &str, earlier_hook: &Path) -> Result {
    let escape = |text: &str| text.replace('\'', r"'\''");
    let script = template
        .replace("@EARLIER@", &escape(&earlier_hook.to_string_lossy()))
        .replace("@CLAIMHOOK@", &escape(binary));
    replace_file(path, &script, 0o755)
}

/// Keeps the hook `name` in [`EARLIER_HOOKS_DIR`], with links to the files beside it.
fn set_aside(repo: &Repo, name: &str) -> std::io::Result<()> {
    let (hooks, earlier_dir) = (
        repo.git_dir().join("hooks"),
        repo.git_dir().join(EARLIER_HOOKS_DIR),
    );
    let kept = earlier_dir.join(name);
    fs::create_dir_all(&earlier_dir)?;
    // The host or a person has put a hook over ours. It takes over, and the one before it is kept.
    if exists(&kept) {
        fs::rename(
            &kept,
            earlier_dir.join(format!("{name}.{}", jiff::Timestamp::now().as_second())),
        )?;
    }
    fs::hard_link(hooks.join(name), kept)?;
    link_hooks(&hooks, Path::new("../hooks"), &earlier_dir)
}

/// Links each file of `source` into `dir`, unless its name is taken or is that of a shim.
///
/// `link_target` is the path by which `dir` reaches `source`.
fn link_hooks(source: &Path, link_target: &Path, dir: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(source)? {
        let name = entry?.file_name();
        let is_wanted = SHIMS.iter().all(|(shim, _)| name != *shim)
            && !name.to_string_lossy().ends_with(".sample");
        if is_wanted && !exists(&dir.join(&name)) {
            symlink(link_target.join(&name), dir.join(&name))?;
        }
    }
    Ok(())
}

/// Undoes [`link_hooks`].
fn unlink_hooks(link_target: &Path, dir: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry
            .path()
            .read_link()
            .is_ok_and(|target| target == link_target.join(entry.file_name()))
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Replaces the file `path` in one step, unless it has this content and mode already.
pub fn replace_file(path: &Path, content: &str, mode: u32) -> Result {
    let has_content = fs::read(path).is_ok_and(|found| found == content.as_bytes());
    if has_content
        && path
            .metadata()
            .is_ok_and(|found| found.mode() & 0o777 == mode)
    {
        return Ok(());
    }
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| write_with_mode(path, content.as_bytes(), Some(mode)))
        .map_err(Error::cannot(format_args!("write {}", path.display())))
}

/// Whether `path` is a file that this user may run, as git asks of a hook.
pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}
