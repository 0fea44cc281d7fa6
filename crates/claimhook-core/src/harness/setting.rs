//! The settings of one file that bear on which tests run, in a form that ignores their layout.

use std::collections::BTreeMap;

use super::coverage::differs_only_in_coverage;
use crate::text::clip;

/// What a setting does, which decides whether adding it can take tests away. Changing or removing
/// a setting counts in any role.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SettingRole {
    /// It leaves tests out or overrides their results, whatever its value.
    Restricts,
    /// It lists the paths or patterns of the tests to run.
    SelectsPaths,
    /// It is a command line or a runner's options, which may hold a filter.
    Command,
    /// Adding it takes no test away.
    Neutral,
}

/// One setting's role and value.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    pub role: SettingRole,
    /// Its words, with one space between them.
    pub value: String,
}

/// The settings of a file, by the names that a finding gives them.
#[derive(Debug, Default)]
pub(crate) struct Settings(BTreeMap<String, Setting>);

impl Settings {
    /// Adds a setting. If the name is there already, the value is appended.
    pub fn add(&mut self, name: &str, role: SettingRole, value: &str) {
        let name = clip(name, 120).into_owned();
        let setting = self.0.entry(name).or_insert_with(|| Setting {
            role,
            value: String::new(),
        });
        if setting.role == SettingRole::Neutral {
            setting.role = role;
        }
        for word in value.split_whitespace() {
            if !setting.value.is_empty() {
                setting.value.push(' ');
            }
            setting.value.push_str(word);
        }
    }

    pub fn get(&self, name: &str) -> Option<&Setting> {
        self.0.get(name)
    }

    /// The names of the settings that are gone or different in `new`.
    pub fn changed_in<'a>(&'a self, new: &'a Self) -> impl Iterator<Item = &'a str> {
        let is_kept = |name, old: &Setting| {
            (new.get(name)).is_some_and(|new| differs_only_in_coverage(&old.value, &new.value))
        };
        let changed = self.iter().filter(move |&(name, old)| !is_kept(name, old));
        changed.map(|(name, _)| name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each setting with its name, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}
