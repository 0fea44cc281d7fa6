//! Deletes the refs and logs of attempts whose item has been done for some days.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::Duration;

use claimhook_core::attempt::AttemptResult;
use claimhook_core::checklist::ItemState;
use claimhook_core::operation::Reporter;
use jiff::Timestamp;

use super::Job;

/// How long a done item's attempts are kept, from the start of its last one.
const KEPT_FOR: Duration = Duration::from_secs(3 * 24 * 60 * 60);

impl Job<'_> {
    /// Prunes this job's repository. The first job also prunes the user's clone and the logs.
    pub(super) fn prune_attempts(&mut self) {
        let (cutoff, is_first) = (Timestamp::now() - KEPT_FOR, self.index() == 0);
        let expired = self.expired_attempts(cutoff);
        if let Err(error) = self.checkout.delete_attempts(&expired, is_first) {
            (self.log).warning(&format!("cannot prune old attempts: {error}"));
        }
        if !is_first {
            return;
        }
        let logs = fs::read_dir(self.dir.files().logs_dir());
        for log in logs.into_iter().flatten().flatten().map(|it| it.path()) {
            let name = log.file_stem().unwrap_or_default().to_string_lossy();
            // These hold the runs of verify that belong to no attempt.
            let is_no_attempts = name.starts_with("base-") || name.starts_with("tick-");
            let is_old = || {
                (log.metadata().and_then(|it| it.modified()))
                    .is_ok_and(|at| Timestamp::try_from(at).is_ok_and(|at| at < cutoff))
            };
            if expired.contains(&*name) || (is_no_attempts && is_old()) {
                // The next night tries again.
                let _ = fs::remove_file(&log);
            }
        }
    }

    /// The names of the attempts at the items that are done, and were last tried before `cutoff`.
    fn expired_attempts(&self, cutoff: Timestamp) -> HashSet<String> {
        let attempts = self.log.attempts();
        let items = self.branch.list.items().iter();
        let states: HashMap<_, _> = items.map(|item| (&item.key, item.state)).collect();
        let last_attempts: HashMap<_, _> = attempts.iter().map(|it| (&it.key, it)).collect();
        let is_expired = |key: &String| {
            let last = last_attempts[key];
            // An item may have been taken off the list since its work landed.
            let has_landed = last.result == AttemptResult::Landed;
            let is_done = (states.get(key)).map_or(has_landed, |&it| it == ItemState::Done);
            is_done && last.started < cutoff
        };
        let expired = attempts.iter().filter(|attempt| is_expired(&attempt.key));
        expired.map(|attempt| attempt.name.clone()).collect()
    }
}
