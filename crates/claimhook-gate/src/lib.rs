//! The server's side of claimhook: what happens to a push, and what an operator does afterwards.
//!
//! The operations are [`receive`](receive::receive) for a push, those of [`review`],
//! [`land`](land::land), [`land_requeue`](land::land_requeue), and those of [`install`] and
//! [`doctor`]. None of them prints, or reads the working directory or the environment.

#![deny(missing_docs)]

mod diagnosis;
pub mod doctor;
pub mod dry_run;
mod effects;
mod evaluation;
mod gate;
mod hints;
mod host;
pub mod identity;
pub mod install;
pub mod judge_cases;
mod judge_trial;
pub mod land;
pub mod ledger;
mod move_branch;
pub mod notify;
pub mod operator_call;
mod policy_file;
mod policy_history;
pub mod proof;
pub mod protocol;
pub mod pull_request;
pub mod queue;
pub mod receive;
mod ref_update;
pub mod review;
pub mod verdict_text;
pub mod verify;

pub use self::evaluation::{parents_of, secrets_in_history};
pub use self::gate::{CLONE_KEY, Gate, HOST_URL_KEY, is_local_gate, open_repo};
pub use self::identity::Operator;
pub use self::policy_file::read_policy;
pub use self::ref_update::RefUpdate;
