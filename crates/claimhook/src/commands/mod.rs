//! One file for each command. Each parses its flags, calls one operation and shows the result.

pub mod check;
pub mod claim;
pub mod completions_and_man;
pub mod doctor;
pub mod eval;
pub mod hook;
pub mod init;
pub mod install;
pub mod land;
pub mod log;
pub mod merge_file;
pub mod report;
pub mod requeue;
pub mod review;
pub mod run;
pub mod serve;
pub mod show;
pub mod status;
pub mod sync_and_publish;
pub mod watch_and_stop;
