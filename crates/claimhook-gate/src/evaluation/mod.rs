//! The evaluation: from ref updates to findings. It changes nothing but the cache of the judge's
//! answers, so every way in shares it.
//!
//! `pipeline` strings the steps together, and each other module is one step.

mod checklist_budget;
mod checklist_merges;
mod checklist_rules;
mod claim_checks;
mod claim_files;
mod claim_ranges;
mod claims;
mod commits;
mod content;
mod context;
mod dead_letters;
mod draft;
mod harness;
mod judging;
mod leftovers;
mod merges;
mod net_change;
mod new_commits;
mod next_steps;
mod outcome;
mod people;
mod pipeline;
mod ref_rules;
mod rejected_work;
mod replays;

pub use self::context::EvaluationContext;
pub use self::dead_letters::{
    check_dead_letters, check_held_items, dead_letter_finding, held_item_finding,
};
pub use self::draft::draft_claim;
pub use self::judging::{ask_judge, question_set};
pub use self::leftovers::secrets_in_history;
pub use self::next_steps::{add_next_steps, dry_run_decision};
pub use self::outcome::{ClaimRange, RefEvaluation};
pub use self::people::is_agents_commit;
pub use self::pipeline::{evaluate_push, evaluate_update};
pub use self::ref_rules::{HistoryRule, lost_race_finding};
pub use self::rejected_work::check_rejected_work;
