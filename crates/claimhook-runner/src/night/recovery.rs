//! Picks up what a killed run left: its processes, its attempts' files, and its last verdicts.

use std::sync::Mutex;

use claimhook_client::Upstream;
use claimhook_core::error::Result;

use crate::attempt::keep_unfinished_attempt;
use crate::checkout::open_checkout;
use crate::context::RunContext;
use crate::gate_client::GateClient;
use crate::locking::locked;
use crate::state::RunState;
use crate::submit::is_verdict_on_commit;
use crate::tracker::ItemTracker;

/// Does so for every job that the clone has ever had, whether or not this run has as many.
///
/// `open_clone` opens the user's clone, and `checklist` is the path of the list.
pub(super) fn recover_last_run(
    context: RunContext,
    state: &Mutex<RunState>,
    checklist: &str,
    open_clone: impl Fn() -> Result<Upstream>,
) -> Result {
    let jobs = locked(state).known_jobs();
    for job in jobs {
        let run_dir = &context.run_dir.for_job(job)?;
        let context = RunContext { run_dir, ..context };
        let tracker = ItemTracker::new(context, state);
        let was_running = tracker.state().job(job).running.is_some();
        if was_running {
            let mut checkout = open_checkout(context, open_clone()?, &tracker, checklist)?;
            keep_unfinished_attempt(context, &mut checkout, checklist, &tracker)?;
        }
        let decision = GateClient::new(run_dir).last_decision();
        if let Some(decision) = decision.filter(is_verdict_on_commit) {
            tracker.record_missed_verdict(&decision)?;
        }
    }
    Ok(())
}
