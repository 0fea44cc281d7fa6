//! The stop hook of an agent that a person drives: it tells the agent the gate's findings before the
//! agent says "done".
//!
//! Claude Code, Codex and Gemini CLI share one format for the settings, the input and the reply.

mod blocks;
mod reply;
mod settings;
mod untracked;

pub use self::reply::{StopReply, answer_stop};
pub(crate) use self::settings::StopHookEdit;
pub use self::settings::{InstalledStopHook, StopHookAgent};
pub(crate) use self::untracked::UntrackedFiles;
