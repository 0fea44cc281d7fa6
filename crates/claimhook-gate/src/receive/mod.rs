//! The `pre-receive` hook: the whole path of one push, from git's input to the verdicts.

mod hook_input;
mod object_dirs;
mod operation;
mod operator_call;
mod receipt;
mod runner_call;

pub use self::operation::receive;
pub use self::receipt::Receipt;
