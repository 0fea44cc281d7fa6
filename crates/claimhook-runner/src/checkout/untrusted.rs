//! Makes what an agent left in its checkout safe for the runner's own git, which has no sandbox.
//!
//! Git starts the programs that a repository's settings and hooks name, also those of a submodule, and
//! it writes through a link in a git directory. A step that fails here leaves the checkout broken, which
//! the next git command finds.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use claimhook_client::AGENT_AT_WORK_FILE;
use claimhook_git::Git;
use claimhook_sandbox::{entries_of, remove_tree};

use super::settings::format_setting;

/// What an agent may leave in a repository that changes how git behaves: a rebase, a cherry-pick or a
/// bisection that is under way, hooks, other repositories' objects, and further files of settings.
pub(super) const LEFTOVERS: &[&str] = &[
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "BISECT_START",
    "hooks",
    "commondir",
    "config.worktree",
    "config.saved",
    "inherited.config.saved",
    "info/attributes",
    "info/grafts",
    "objects/info/alternates",
    AGENT_AT_WORK_FILE,
];

/// The settings that a submodule or another repository inside the checkout keeps.
const INNER_KEYS: &[&str] = &[
    "core.repositoryformatversion",
    "core.filemode",
    "core.bare",
    "extensions.objectformat",
    "extensions.refstorage",
    "remote.origin.url",
    "remote.origin.fetch",
];

/// Disarms the working tree `work_dir`, its repository `git_dir`, and every repository inside either.
pub(super) fn disarm(work_dir: &Path, git_dir: &Path) {
    let (mut repositories, mut links) = (BTreeSet::new(), Vec::new());
    let mut visit_git_file = |file: &Path| {
        let is_plain = allow_owner(file, 0o600).is_some_and(|found| found.is_file());
        if !is_plain || file.extension().is_some_and(|end| end == "lock") {
            let _ = fs::remove_file(file);
        } else if file.ends_with("HEAD") {
            let is_repository =
                |it: &&Path| it.join("objects").is_dir() || it.join("commondir").exists();
            repositories.extend(file.parent().filter(is_repository).map(Path::to_owned));
        }
    };
    walk(git_dir, &mut visit_git_file);
    walk(work_dir, &mut |file| {
        let inside = file.strip_prefix(work_dir).unwrap_or(file);
        if inside.iter().any(|part| part == ".git") {
            visit_git_file(file);
            if file.ends_with(".git") && inside != Path::new(".git") {
                links.push(file.to_owned());
            }
        // A file here may be a hard link to a package manager's store, so it only becomes readable.
        } else if allow_owner(file, 0o400).is_some_and(|it| !it.is_file() && !it.is_symlink()) {
            // Reading a named pipe would never end.
            let _ = fs::remove_file(file);
        }
    });
    // A linked worktree is unregistered before git runs.
    let worktrees = git_dir.join("worktrees");
    repositories.insert(git_dir.to_owned());
    for repository in &repositories {
        for name in LEFTOVERS {
            let _ = remove_tree(&repository.join(name));
        }
        if repository != git_dir {
            keep_plain_settings(repository, work_dir);
        }
    }
    for link in links {
        let is_known = |dir: PathBuf| {
            dir != git_dir && (repositories.contains(&dir) || dir.starts_with(&worktrees))
        };
        if !linked_directory(&link).is_some_and(is_known) {
            let _ = fs::remove_file(link);
        }
    }
}

/// The real path of the git directory that the `.git` file at `link` names.
fn linked_directory(link: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(link).ok()?;
    let line = text.trim_end_matches(['\n', '\r']);
    let target = line.strip_prefix("gitdir: ")?;
    link.parent()?.join(target).canonicalize().ok()
}

/// Leaves `repository` only [`INNER_KEYS`], and a working tree that is inside `work_dir`.
fn keep_plain_settings(repository: &Path, work_dir: &Path) {
    let file = repository.join("config");
    let list = Git::new(Path::new("/"), ["config", "--no-includes", "--list", "-z"]);
    let is_inside = |path: &str| {
        let real = repository.join(path).canonicalize();
        real.is_ok_and(|it| it.starts_with(work_dir))
    };
    let mut kept = String::new();
    for (key, value) in list.args(["--file"]).args([&file]).settings() {
        if INNER_KEYS.contains(&&*key) || key == "core.worktree" && is_inside(&value) {
            kept += &format_setting(&key, &value);
        }
    }
    let _ = remove_tree(&file).and_then(|()| fs::write(&file, kept));
}

/// Lets the owner use every directory from `top` down, and calls `visit` with each other entry. No
/// link is followed.
fn walk(top: &Path, visit: &mut dyn FnMut(&Path)) {
    let mut unvisited = vec![top.to_owned()];
    while let Some(dir) = unvisited.pop() {
        if !allow_owner(&dir, 0o700).is_some_and(|found| found.is_dir()) {
            continue;
        }
        for entry in entries_of(&dir) {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => unvisited.push(entry.path()),
                _ => visit(&entry.path()),
            }
        }
    }
}

/// Adds `bits` to the mode of `path`, unless that is a link, and returns what is there.
pub(super) fn allow_owner(path: &Path, bits: u32) -> Option<fs::Metadata> {
    let found = path.symlink_metadata().ok()?;
    let mode = found.permissions().mode();
    if !found.is_symlink() && mode & bits != bits {
        // If this fails, so does the step that needs the file, and that names it.
        let _ = fs::set_permissions(path, Permissions::from_mode(mode | bits));
    }
    Some(found)
}
