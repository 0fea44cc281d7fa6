//! The commands that fix lines name, spelled so that they work from any directory.

use std::path::Path;

use claimhook_core::text::shell_word;

/// The command that installs the gate in `dir`, or sets it up anew with the flags that follow.
pub(crate) fn install_command(dir: &Path) -> String {
    format!("claimhook install {}", shell_word(&dir.to_string_lossy()))
}

/// The start of a command that runs `program`, which is git or claimhook, in `dir`.
pub(crate) fn command_in(program: &str, dir: &Path) -> String {
    format!("{program} -C {}", shell_word(&dir.to_string_lossy()))
}
