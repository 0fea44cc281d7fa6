//! The move of one ref, which is what a push asks for and a landing carries out.

use std::fmt;
use std::fs::File;
use std::io::{self, Seek, Write};

use claimhook_core::policy::Policy;
use claimhook_git::Id;
use serde::{Deserialize, Serialize};
use serde_with::{As, DisplayFromStr as Hex};

/// One ref going from one object to another. It displays as a line of a hook's input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefUpdate {
    /// The ref's full name.
    pub reference: String,
    /// Where it stood; null if it did not exist.
    #[serde(with = "As::<Hex>")]
    pub old: Id,
    /// Where it goes; null if it is deleted.
    #[serde(with = "As::<Hex>")]
    pub new: Id,
}

impl RefUpdate {
    /// Whether it makes or moves a branch that `policy` guards.
    pub(crate) fn moves_guarded_branch(&self, policy: &Policy) -> bool {
        let branch = self.reference.strip_prefix("refs/heads/");
        !self.new.is_null() && branch.is_some_and(|branch| policy.branches.guarded.matches(branch))
    }
}

impl fmt::Display for RefUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.old, self.new, self.reference)
    }
}

/// A file of `lines` for the input of a hook or another program. Unlike a pipe, it cannot fill up.
pub(crate) fn input_lines(lines: impl IntoIterator<Item: fmt::Display>) -> io::Result<File> {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}
