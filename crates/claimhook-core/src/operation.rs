//! What an operation is given in place of its process: variables to read, and somewhere to report
//! while it runs. No library reads the environment or prints.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fmt;

/// The variables that an operation may read. A program collects it from `std::env::vars_os()`.
#[derive(Clone, Default)]
pub struct Environment(HashMap<OsString, OsString>);

impl Environment {
    /// The value of `name`, if it is set and is UTF-8.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str()
    }

    /// The value of `name`, if it is set.
    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Gives `name` this `value`.
    pub fn set(&mut self, name: &str, value: String) {
        self.0.insert(name.into(), value.into());
    }

    /// The names of all the variables that are UTF-8, in no order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|name| name.to_str())
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        let convert = |(name, value): (K, V)| (name.into(), value.into());
        Self(variables.into_iter().map(convert).collect())
    }
}

/// Shows no value, since one may be a key.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// Receives what an operation has to say before it returns.
///
/// A message may quote a pusher, so an implementation escapes it before showing it.
pub trait Reporter: Sync {
    /// Tells how a slow step is getting on.
    fn progress(&self, message: &str);

    /// Tells of a fault that does not stop the operation.
    fn warning(&self, message: &str);

    /// Passes on what one of the operator's own programs printed, such as a hook.
    fn program_output(&self, _output: &[u8]) {}
}

/// A [`Reporter`] that drops every message.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Reporter for Silent {
    fn progress(&self, _message: &str) {}

    fn warning(&self, _message: &str) {}
}
