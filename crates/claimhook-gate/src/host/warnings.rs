//! What `install` and `doctor` both say of a place where the gate works less well than it seems to.

use std::path::Path;

use claimhook_core::policy::Policy;
use claimhook_git::Repo;

use super::{Host, gitlab};
use crate::diagnosis::Diagnosis;

/// Adds to `diagnosis` the weaknesses of a gate with `policy` in `repo` on `host`.
pub(crate) fn warn_of_surroundings(
    repo: &Repo,
    host: Host,
    policy: &Policy,
    diagnosis: &mut Diagnosis,
) {
    if policy.pusher_env.is_none()
        && let Ok(Some(variable)) = host.pusher_variable(repo)
    {
        diagnosis.warn(
            "pusher",
            "every push to this host runs as one Unix user, so the gate cannot tell pushers apart",
            &format!("Set pusher_env = \"{variable}\" in the policy."),
        );
    }
    if gitlab::is_cluster_replica(repo.git_dir()) {
        diagnosis.warn(
            "host",
            "this is one node's copy in a Gitaly Cluster, which may lose what is parked or \
             approved here",
            "Install the gate on every node, and land parked work by an operator's push.",
        );
    }
    if let Some(name) = network_file_system(repo.git_dir()) {
        let message = format!(
            "the ledger is on a network file system ({name}), where SQLite can fail or damage it"
        );
        let fix = "Move the repository to a local disk. Until then, let only one machine use it.";
        diagnosis.warn("ledger", &message, fix);
    }
}

/// The names under which systems list the file systems that several machines can share.
const NETWORK_TYPES: &[&str] = &[
    "9p",
    "afpfs",
    "afs",
    "beegfs",
    "ceph",
    "ceph-fuse",
    "cifs",
    "gcsfuse",
    "gfs2",
    "glusterfs",
    "gpfs",
    "juicefs",
    "lustre",
    "nfs",
    "nfs4",
    "ocfs2",
    "rclone",
    "s3fs",
    "smb3",
    "smbfs",
    "sshfs",
    "webdav",
];

/// The type of the file system that holds `path`, if that is a network file system.
fn network_file_system(path: &Path) -> Option<String> {
    type_of(&path.canonicalize().ok()?).filter(|name| is_network_type(name))
}

fn is_network_type(name: &str) -> bool {
    NETWORK_TYPES.contains(&name.trim_start_matches("fuse."))
}

#[cfg(target_os = "macos")]
fn type_of(path: &Path) -> Option<String> {
    let found = nix::sys::statfs::statfs(path).ok()?;
    Some(found.filesystem_type_name().to_owned())
}

/// Linux's `statfs` has one number for all FUSE file systems, so this reads the mount table.
#[cfg(not(target_os = "macos"))]
fn type_of(path: &Path) -> Option<String> {
    let table = std::fs::read("/proc/self/mounts").ok()?;
    type_in_table(&String::from_utf8_lossy(&table), path).map(str::to_owned)
}

/// The type of the innermost and latest mount in `table` that holds `path`.
#[cfg(any(test, not(target_os = "macos")))]
fn type_in_table<'a>(table: &'a str, path: &Path) -> Option<&'a str> {
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let mount_point = fields
            .next()?
            .replace(r"\040", " ")
            .replace(r"\011", "\t")
            .replace(r"\012", "\n")
            .replace(r"\134", r"\");
        Some((mount_point, fields.next()?))
    });
    mounts
        .filter(|(mount_point, _)| path.starts_with(mount_point))
        .max_by_key(|(mount_point, _)| mount_point.len())
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_and_latest_mount_decides() {
        let table = "/dev/a / ext4 rw 0 0\n\
                     auto /srv autofs rw 0 0\n\
                     nas:/x /srv nfs4 rw 0 0\n\
                     /dev/b /srv/local xfs rw 0 0\n\
                     me@nas: /mnt/my\\040git fuse.sshfs rw 0 0\n\
                     overlay /mnt/box fuse.fuse-overlayfs rw 0 0\n";
        for (path, name, is_network) in [
            ("/srv/app.git", "nfs4", true),
            ("/srv/local/app.git", "xfs", false),
            ("/srv2/app.git", "ext4", false),
            ("/mnt/my git/app.git", "fuse.sshfs", true),
            ("/mnt/box/app.git", "fuse.fuse-overlayfs", false),
        ] {
            assert_eq!(type_in_table(table, Path::new(path)), Some(name), "{path}");
            assert_eq!(is_network_type(name), is_network, "{name}");
        }
    }
}
