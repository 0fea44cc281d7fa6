//! The git commands that make a checkout of an exported tree, and that fetch its submodules.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use claimhook_core::claim::{self, is_claim_path};

use crate::command::Git;
use crate::error::{Error, Result};
use crate::id::Id;

/// The protocols of an anonymous fetch, also after a redirect.
pub const NETWORK_PROTOCOLS: [&str; 3] = ["https", "http", "git"];

/// A git command in `dir` that runs no hook and reads none of the user's files.
pub fn isolated_git(dir: &Path, arguments: &[&str]) -> Git {
    Git::new(dir, ["-c", "core.hooksPath=/dev/null"])
        .args(["-c", "core.attributesFile=/dev/null"])
        .args(arguments)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_ATTR_NOSYSTEM", "1")
}

/// The index of the checkout in this directory. No hook or filter program is run on it.
pub struct Index<'a>(pub &'a Path);

impl Index<'_> {
    /// Makes it list the files of `HEAD`, and hashes those that it does not know to be unchanged.
    pub fn read_head(&self) -> Result<()> {
        isolated_git(self.0, &["read-tree", "--reset", "HEAD"]).run()?;
        // Without this, `git diff-index` takes every file for changed.
        isolated_git(self.0, &["update-index", "-q", "--refresh"]).run()
    }

    /// The path, name and value of each attribute that its files have.
    pub fn attributes(&self) -> Result<Vec<[BString; 3]>> {
        let paths = isolated_git(self.0, &["ls-files", "-z"]).bytes()?;
        if !paths.contains_str(".gitattributes\0") {
            return Ok(Vec::new());
        }
        let query = ["check-attr", "--cached", "--all", "-z", "--stdin"];
        let answer = isolated_git(self.0, &query).input(paths).fields()?;
        Ok(answer.as_chunks().0.to_vec())
    }

    /// Writes the files at `paths` again, converted as their attributes ask.
    pub fn convert(&self, paths: &[&[u8]]) -> Result<()> {
        for path in paths {
            // Git would skip a file that is unchanged. A submodule's directory stays.
            let _ = fs::remove_file(self.0.join(OsStr::from_bytes(path)));
        }
        self.run_on(&["checkout-index", "--force", "--index"], paths)
    }

    /// Has git take the files at `paths` for unchanged, whatever they hold.
    pub fn assume_unchanged(&self, paths: &[&[u8]]) -> Result<()> {
        self.run_on(&["update-index", "--assume-unchanged"], paths)
    }

    /// Replaces each claim with an empty object, which git does not notice. A claim is no part of the
    /// project, so the project's formatter or spelling check must not fail on one.
    pub fn blank_claims(&self) -> Result<()> {
        let (dir, mut paths) = (self.0.join(claim::DIRECTORY), Vec::new());
        if !dir.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            return Ok(());
        }
        let mut blank = || -> std::io::Result<()> {
            for file in fs::read_dir(&dir)? {
                let file = file?;
                let path = Path::new(claim::DIRECTORY).join(file.file_name());
                if file.file_type()?.is_file() && is_claim_path(path.as_os_str().as_bytes()) {
                    fs::remove_file(file.path())?;
                    fs::write(file.path(), "{}\n")?;
                    paths.push(path);
                }
            }
            Ok(())
        };
        blank().map_err(Error::io("blank the claims"))?;
        self.assume_unchanged(&Vec::from_iter(
            paths.iter().map(|it| it.as_os_str().as_bytes()),
        ))
    }

    fn run_on(&self, arguments: &[&str], paths: &[&[u8]]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let git = isolated_git(self.0, arguments).args(["-z", "--stdin"]);
        git.input(paths.join(&0)).run()
    }
}

/// The keys and values in the `text` of a `.gitmodules`. A text that git cannot parse has none.
pub fn submodule_settings(text: Vec<u8>) -> Vec<(String, String)> {
    let list = ["config", "--file=-", "--no-includes", "--list", "-z"];
    isolated_git(Path::new("/"), &list).input(text).settings()
}

/// Makes `cache` a bare repository for ids of the kind of `sample`, unless it is one.
pub fn init_cache(cache: &Path, sample: Id) -> Result<()> {
    let format = format!("--object-format={}", sample.kind());
    isolated_git(cache, &["init", "--bare", "--template=", &format]).run()
}

/// The command that fetches `refspecs` from a submodule's `url` into the repository `cache`.
///
/// If it `is_anonymous`, it has no settings or credentials, and uses only [`NETWORK_PROTOCOLS`].
/// Otherwise it has the user's, and git's rules for a URL that the user did not type.
pub fn fetch_command(cache: &Path, url: &str, refspecs: &[&str], is_anonymous: bool) -> Git {
    let git = if is_anonymous {
        isolated_git(cache, &["-c", "credential.helper="])
            .env("GIT_ALLOW_PROTOCOL", NETWORK_PROTOCOLS.join(":"))
            .env("GIT_ASKPASS", "")
            .env("HOME", "/dev/null")
            .env("NETRC", "/dev/null")
    } else {
        Git::new(cache, ["-c", "core.hooksPath=/dev/null"]).env("GIT_PROTOCOL_FROM_USER", "0")
    };
    git.env("GIT_DIR", cache)
        .env("GIT_TERMINAL_PROMPT", "0")
        .args(["fetch", "--progress", "--prune", "--no-auto-gc"])
        .args(["--update-shallow", "--no-recurse-submodules", "--", url])
        .args(refspecs)
}
