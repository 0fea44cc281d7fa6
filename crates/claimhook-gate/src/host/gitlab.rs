//! GitLab, whose Gitaly server runs a repository's `custom_hooks` after GitLab's own checks.

use std::path::Path;

/// The variable in which GitLab names the pusher.
pub(crate) const PUSHER_VARIABLE: &str = "GL_USERNAME";

/// Whether `git_dir` has the kind of path that Gitaly gives a repository.
pub(crate) fn is_gitaly_path(git_dir: &Path) -> bool {
    git_dir.iter().any(|part| part == "@hashed") || is_cluster_replica(git_dir)
}

/// Whether `git_dir` is one node's copy of a repository in a Gitaly Cluster.
pub(crate) fn is_cluster_replica(git_dir: &Path) -> bool {
    git_dir.iter().any(|part| part == "@cluster")
}

/// Whether `git_dir` lies in a storage of Gitaly's, which has this file at its top.
pub(crate) fn is_in_gitaly_storage(git_dir: &Path) -> bool {
    git_dir
        .ancestors()
        .any(|dir| dir.join(".gitaly-metadata").exists())
}
