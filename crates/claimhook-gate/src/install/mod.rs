//! Puts the gate into a bare repository, and takes it out again. Both can be repeated.

mod files;
mod first_policy;
mod git_settings;
mod obstacles;
mod operations;
mod policy_text;
mod shims;
mod verify_table;

pub(crate) use self::files::is_executable;
pub use self::first_policy::PolicyChoices;
pub use self::operations::{Installation, install, is_installed, uninstall};
pub(crate) use self::shims::shim_path;
pub use self::verify_table::VerifyChoice;
pub use crate::host::Host;
