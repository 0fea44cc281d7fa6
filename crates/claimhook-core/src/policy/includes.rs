//! Puts one policy together from several files, and remembers which file set each key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{Policy, PolicyError};
use crate::text;

/// The keys of a judge's table that name a file.
const JUDGE_FILE_KEYS: [&str; 2] = ["api_key_file", "ca_file"];

/// The keys that some policy files set, with the value of the last file that sets each.
#[derive(Debug, Default)]
pub struct PolicySettings {
    table: Table,
    /// For each key, such as `paths.protected`, the files that set it. The last one counts.
    files_by_key: BTreeMap<String, Vec<PathBuf>>,
}

impl PolicySettings {
    /// The files that the policy file with these `bytes` includes. It fails if a key is at fault.
    pub fn includes_of(bytes: &[u8]) -> Result<Vec<PathBuf>, PolicyError> {
        Ok(Policy::parse_keys(bytes)?.include)
    }

    /// Adds the keys of the file at the absolute `path`, which win over those so far.
    ///
    /// Tables are merged key by key. Any other value, a list too, replaces the earlier one.
    pub fn add_file(&mut self, path: &Path, bytes: &[u8]) -> Result<(), PolicyError> {
        let mut table: Table = toml::from_str(&text::decode(bytes)).map_err(without_source)?;
        table.remove("include");
        if let (Some(judge), Some(dir)) = (table.get_mut("judge"), path.parent()) {
            resolve_judge_files(judge, dir);
        }
        merge(&mut self.table, table, "", &mut |key| {
            let files = self.files_by_key.entry(key).or_default();
            files.push(path.to_owned());
        });
        Ok(())
    }

    /// The policy that these settings make. A key that no file sets has its default.
    pub fn to_policy(&self) -> Result<Policy, PolicyError> {
        let policy: Policy = self.table.clone().try_into().map_err(without_source)?;
        policy.validate()?;
        Ok(policy)
    }

    /// A digest of the value of each key that is set.
    pub fn value_digests(&self) -> BTreeMap<String, String> {
        let digest = |key: &String| {
            let mut parts = key.split('.');
            let top = parts.next().and_then(|name| self.table.get(name));
            let value = parts.fold(top, |table, name| table?.get(name));
            (key.clone(), text::fingerprint(value.map(Value::to_string)))
        };
        self.files_by_key.keys().map(digest).collect()
    }

    /// Each key that is set, with the files that set it. The last of them counts.
    pub fn files_by_key(&self) -> impl Iterator<Item = (&str, &[PathBuf])> {
        let entries = self.files_by_key.iter();
        entries.map(|(key, files)| (key.as_str(), files.as_slice()))
    }
}

/// An error that quotes no line, since pushers read it and a line may hold a secret.
fn without_source(error: toml::de::Error) -> PolicyError {
    PolicyError(error.message().to_owned())
}

/// Makes the relative paths of a `judge` table, and of its second judge, start at `dir`.
fn resolve_judge_files(judge: &mut Value, dir: &Path) {
    for key in JUDGE_FILE_KEYS {
        if let Some(Value::String(file)) = judge.get_mut(key) {
            *file = dir.join(&file).to_string_lossy().into_owned();
        }
    }
    if let Some(second) = judge.get_mut("second") {
        resolve_judge_files(second, dir);
    }
}

/// Merges `later` into `table`, and gives `on_set` the full name of each key that it sets.
fn merge(table: &mut Table, later: Table, prefix: &str, on_set: &mut dyn FnMut(String)) {
    for (key, value) in later {
        let name = format!("{prefix}{key}");
        let merged = match (table.remove(&key), value) {
            (earlier, Value::Table(later)) => {
                let mut inner = match earlier {
                    Some(Value::Table(earlier)) => earlier,
                    _ => Table::new(),
                };
                merge(&mut inner, later, &format!("{name}."), on_set);
                Value::Table(inner)
            }
            (_, value) => {
                on_set(name);
                value
            }
        };
        table.insert(key, merged);
    }
}
