//! Reading and writing a repository's git configuration.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::repo::Repo;

/// The git configuration of one repository. Writes go to the repository's own file.
pub struct Config<'a> {
    repo: &'a Repo,
}

impl<'a> Config<'a> {
    /// The configuration of `repo`.
    pub fn of(repo: &'a Repo) -> Self {
        Self { repo }
    }

    /// The value of `key` that git would use, from whichever file sets it.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        self.repo.git(["config", "--get", key]).answer()
    }

    /// The value of `key` in the repository's own file.
    pub fn get_local(&self, key: &str) -> Result<Option<String>> {
        self.repo.git(["config", "--local", "--get", key]).answer()
    }

    /// The path that `key` would be, were it not for the repository's own file.
    pub fn inherited_path(&self, key: &str) -> Result<Option<PathBuf>> {
        let listing = ["config", "--show-scope", "--type=path", "--get-all", key];
        let values = self.repo.git(listing).answer()?.unwrap_or_default();
        let mut scoped = values.lines().filter_map(|line| line.split_once('\t'));
        let inherited = scoped.rfind(|(scope, _)| *scope != "local");
        Ok(inherited.map(|(_, path)| path.into()))
    }

    /// The value of `key` in the global files of the user with this `home`, if they can be read.
    pub fn get_for_home(&self, home: &Path, key: &str) -> Option<String> {
        [".gitconfig", ".config/git/config"]
            .iter()
            .find_map(|file| {
                let query = self.repo.git(["config", "--includes", "--file"]);
                let query = query.args([home.join(file)]).args(["--get", key]);
                query.answer().ok()?
            })
    }

    /// The values of the keys that match the regular expression `keys` in a committed file of
    /// settings, such as `HEAD:.gitmodules`. There are none if that is missing or malformed.
    pub fn committed_values(&self, file: &str, keys: &str) -> Vec<String> {
        let query = ["config", "-z", "--blob", file, "--get-regexp", keys];
        let settings = self.repo.git(query).settings().into_iter();
        settings.map(|(_, value)| value).collect()
    }

    /// Whether `key` is set, and git reads its value as true.
    pub fn is_true(&self, key: &str) -> Result<bool> {
        let value = self.repo.git(["config", "--bool", key]).answer()?;
        Ok(value.is_some_and(|value| value == "true"))
    }

    /// Gives `key` this one value.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        self.repo
            .git(["config", "--local", "--replace-all", "--", key, value])
            .run()
    }

    /// Gives `key` one more value.
    pub fn add(&self, key: &str, value: &str) -> Result<()> {
        let add = ["config", "--local", "--add", "--", key, value];
        self.repo.git(add).run()
    }

    /// Sets or removes `key`. It writes nothing if the repository's own file says that already.
    pub fn update(&self, key: &str, value: Option<&str>) -> Result<()> {
        match value {
            _ if self.get_local(key)?.as_deref() == value => Ok(()),
            Some(value) => self.set(key, value),
            None => self.unset(key),
        }
    }

    /// Removes every value of `key`, if it has any.
    pub fn unset(&self, key: &str) -> Result<()> {
        self.remove("--unset-all", key)
    }

    /// Removes `section` with all its keys, if it exists.
    pub fn remove_section(&self, section: &str) -> Result<()> {
        self.remove("--remove-section", section)
    }

    /// Removes a key or a section. Git fails if there is none, so its exit status is ignored.
    fn remove(&self, option: &str, name: &str) -> Result<()> {
        self.repo
            .git(["config", "--local", option, name])
            .attempt()
            .map(drop)
    }
}
