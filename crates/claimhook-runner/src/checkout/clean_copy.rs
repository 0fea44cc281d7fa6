//! The clean copy of a commit, in which verify runs. It is as a fresh clone would be.
//!
//! It borrows the checkout's objects, and shares no index, hook or attribute with it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_git::copy::{Index, isolated_git};
use claimhook_git::{Id, Repo};

use super::Checkout;
use super::settings::{
    ConfigEntry, INHERITED_FILE, format_setting, format_settings, include_keys, tracking_settings,
    write_privately,
};

impl Checkout<'_> {
    /// Checks out `commit` from nothing, apart from the agent's files. The copy
    /// shows the remote's branch at `accepted`, for a command that compares the two.
    pub(crate) fn make_clean_copy(&self, commit: Id, accepted: Id, is_sandboxed: bool) -> Result {
        let (repo, upstream) = (self.repo(), &self.upstream);
        let dir = self.layout.clear_clean_copy()?;
        let settings = self.settings_for_copy(&dir)?;
        let export = repo.export(repo.tree_of(commit)?)?;
        export.write_all(&dir)?;

        let git = |arguments: &[&str]| self.run_dir.run_git(isolated_git(&dir, arguments));
        let format = format!("--object-format={}", commit.kind());
        let branch = format!("--initial-branch={}", upstream.branch);
        git(&["init", "--quiet", "--template=", &format, &branch])?;
        let (git_dir, objects) = (dir.join(".git"), repo.git_dir().join("objects"));
        let alternates = [objects.as_os_str().as_bytes(), b"\n"].concat();
        write_privately(&git_dir.join("objects/info/alternates"), alternates)?;
        let settings_file = git_dir.join(INHERITED_FILE);
        write_privately(&settings_file, &settings)?;
        git(&["config", "include.path", INHERITED_FILE])?;
        let [commit, accepted] = [commit, accepted].map(|id| id.to_string());
        git(&["update-ref", &upstream.tracking_ref(), &accepted])?;

        // Git writes the files again only where a filter or a rule on line ends may change them.
        let mut paths = export.entries().iter().map(|entry| &entry.path);
        let converts =
            paths.any(|it| it.ends_with(".gitattributes")) || settings.contains("autocrlf");
        let mode = if converts { "--hard" } else { "--mixed" };
        let reset = isolated_git(&dir, &["reset", "--quiet", "--no-recurse-submodules"]);
        self.run_dir.run_git(reset.args([mode, &commit, "--"]))?;
        Index(&dir).blank_claims()?;

        // `git describe` needs the tags, and where a shallow history ends.
        if repo.is_shallow() {
            fs::copy(self.layout.git_dir.join("shallow"), git_dir.join("shallow"))
                .map_err(Error::cannot("make the clean copy shallow"))?;
        }
        self.restore_tags(&Repo::discover(&dir)?)?;
        self.clone_submodules(&dir, &settings_file);
        if is_sandboxed {
            // Its submodules are there, and nothing else needs the user's credentials.
            write_privately(&settings_file, tracking_settings(upstream))?;
        }
        Ok(())
    }

    /// Clones the submodules of the copy at `dir`, if it has any. A failure is only a warning.
    fn clone_submodules(&self, dir: &Path, settings_file: &Path) {
        let update = ["submodule", "--quiet", "update", "--init", "--recursive"];
        // A submodule is a repository of its own, and needs the credentials too.
        let update = isolated_git(dir, &update).env("GIT_CONFIG_GLOBAL", settings_file);
        if dir.join(".gitmodules").exists()
            && let Err(error) = self.run_dir.run_git(update)
        {
            self.log.warning(&error.to_string());
        }
    }

    /// The settings for the copy at `dir`: all that held in the checkout, but for its layout.
    ///
    /// Those that say where the project is go in a file beside `dir`, which only the copy itself
    /// includes. A submodule would be cloned from there.
    fn settings_for_copy(&self, dir: &Path) -> Result<String> {
        let (settings, file) = (
            &self.clean_copy_settings,
            dir.with_added_extension("config"),
        );
        let remotes = format_settings(settings, is_remote);
        write_privately(&file, remotes + &tracking_settings(&self.upstream))?;
        let storage = self.repo().git_dir().join("lfs");
        let [key, _] = include_keys(&dir.join(".git"));
        Ok(format_setting("lfs.storage", &storage.to_string_lossy())
            + &format_settings(settings, |it| !is_remote(it))
            + &format_setting(&key, &file.to_string_lossy()))
    }
}

fn is_remote(ConfigEntry { key, .. }: &ConfigEntry) -> bool {
    key.starts_with("remote.") || key == "lfs.url" || key == "lfs.pushurl"
}
