//! Writes a verify command into a policy that has none, and leaves its other lines alone.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use claimhook_core::error::{Error, Result};
use claimhook_core::policy::Policy;
use claimhook_core::test_command::report_of;
use claimhook_core::text::decode;

use super::files::replace_file;
use super::policy_text::set_in_table;
use crate::policy_file::read_policy;

/// The command with which a gate is to prove work.
#[derive(Debug, Clone)]
pub struct VerifyChoice {
    /// The value of `verify.command`.
    pub command: String,
    /// The value of `verify.readable`, if the policy has none.
    pub readable: Vec<PathBuf>,
}

impl VerifyChoice {
    /// A choice of `command`, which must not be blank, with nothing readable.
    pub fn new(command: String) -> Result<Self> {
        if command.trim().is_empty() {
            return Err(Error::usage("the verify command is blank")
                .with_hint("Give the project's test command, such as 'npm test'."));
        }
        Ok(Self {
            command,
            readable: Vec::new(),
        })
    }
}

/// Sets the command, any report that it names, and `require_proof` in the policy at `path`, unless
/// that has a command.
pub(super) fn add_verify(path: &Path, choice: &VerifyChoice) -> Result {
    let verify = read_policy(path)?.verify;
    if verify.command.is_some() {
        return Ok(());
    }
    let mut values = Vec::new();
    if verify.readable.is_empty() && !choice.readable.is_empty() {
        let paths: Vec<&str> = choice
            .readable
            .iter()
            .filter_map(|it| it.to_str())
            .collect();
        values.push(("readable", paths.into()));
    }
    values.push(("require_proof", true.into()));
    values.extend(report_of(&choice.command).map(|path| ("report", path.into())));
    values.push(("command", choice.command.as_str().into()));

    let read = || -> std::io::Result<_> {
        let file = path.canonicalize()?;
        Ok((fs::read(&file)?, file.metadata()?.mode() & 0o777, file))
    };
    let (old, mode, file) =
        read().map_err(Error::cannot(format_args!("read {}", path.display())))?;
    let new = set_in_table(&decode(&old), "verify", &values);
    let is_set = |policy: Policy| policy.verify.command.as_ref() == Some(&choice.command);
    if !Policy::parse(new.as_bytes()).is_ok_and(is_set) {
        return Err(
            Error::usage(format!("cannot add the command to {}", path.display()))
                .with_hint("Set command and require_proof = true under [verify] there yourself."),
        );
    }
    replace_file(&file, &new, mode)
}
