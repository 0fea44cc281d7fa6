//! What a job does besides taking items. Each job starts by pruning old attempts. The first job also
//! checks that the accepted checklist is the one that the user meant, and sums up at the end.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use claimhook_client::land_command;
use claimhook_core::attempt::AttemptResult;
use claimhook_core::checklist::{Checklist, Item, ItemState, forecast};
use claimhook_core::error::{Error, Result};
use claimhook_core::import::import_advice;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::text::{counted, shell_word};
use claimhook_gate::verify::trial::suggest_test_command;
use claimhook_git::remote::resolved_url;
use claimhook_report::{Status, keys_of_named_items, status_of_commit};
use claimhook_sandbox::entries_of;
use jiff::Timestamp;

use super::Job;
use crate::night::log::quoted_title;

/// How long a done item's attempts are kept, from the start of its last one.
const KEPT_FOR: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// How many of the plan's warnings a night starts with.
const MAX_WARNINGS: usize = 20;

impl Job<'_> {
    /// Checks the list, and says where the night works and what will check its work.
    pub(crate) fn announce_start(&self) -> Result {
        let (settings, log) = (self.night.settings, &self.night.log);
        self.check_checklist()?;
        self.choose_items()?;
        let has_check = |item: &Item| item.check().is_some();
        if !self.has_test_command() && self.branch.list.next_pending(has_check).is_some() {
            let suggestion = suggest_test_command(self.repo(), self.branch.tip);
            log.say(format!(
                "warning: no test will check the work, so a done item may not work. \
                 Add --verify {}, or set [verify] in the gate's policy.",
                suggestion.map_or("COMMAND".to_owned(), |command| shell_word(&command))
            ));
        }
        let (branch, pusher) = (self.remote_branch(), &self.branch.pusher);
        let (checkout, logs) = (self.checkout.dir().display(), self.dir.files.logs_dir());
        log.say(format!("working on {branch} as {pusher} in {checkout}"));
        log.say(format!("logs are in {}", logs.display()));
        if settings.agent.never_gives_cost() {
            self.warn_that_cost_is_unknown();
        }
        Ok(())
    }

    /// Keeps the night to the items that `--item` names, and says which of those no agent will get.
    fn choose_items(&self) -> Result {
        let (names, branch) = (&self.night.settings.items, &self.branch);
        if names.is_empty() {
            return Ok(());
        }
        let named = keys_of_named_items(self.repo(), &self.policy, branch.tip, names)?;
        for item in (branch.list.items().iter()).filter(|item| named.contains(&item.key)) {
            let state = match item.state {
                ItemState::Done => "done already",
                ItemState::Skipped => "skipped; `claimhook requeue` brings it back",
                _ if item.manual => "marked for a person",
                _ if branch.is_parked(item, &self.night.shared().state) => "parked for review",
                ItemState::Pending => continue,
            };
            (self.night.log).say(format!("{} is {state}", quoted_title(&item.title)));
        }
        self.night.shared().schedule.named = named;
        Ok(())
    }

    /// Says, once a night, that a budget in money cannot hold.
    pub(super) fn warn_that_cost_is_unknown(&self) {
        let has_warned = std::mem::replace(&mut self.night.shared().has_warned_of_cost, true);
        if self.night.settings.max_cost.is_some() && !has_warned {
            self.night.log.say(
                "warning: the agent gives no cost, so --max-cost cannot count its attempts. \
                 Limit the night with --until or --max-attempts.",
            );
        }
    }

    /// How many items are pending.
    pub(crate) fn pending_count(&self) -> usize {
        let items = self.branch.list.items().iter();
        items.filter(|it| it.state == ItemState::Pending).count()
    }

    /// Ends a night whose jobs have all ended with no error, and returns whether all its items are done.
    pub(crate) fn announce_end(&mut self) -> Result<bool> {
        // Another job may have landed work since this one last looked.
        self.fetch_branch()?;
        self.night.update_state(|state| state.skips_in_a_row = 0)?;
        let mut shared = self.night.shared();
        let (list, mut waiting) = (&self.branch.list, self.branch.waiting_items());
        let chosen = list.items().iter().zip(shared.schedule.chosen(list));
        let chosen: HashMap<_, _> = chosen
            .filter_map(|(it, is)| is.then_some((&it.key, it.state)))
            .collect();
        waiting.retain(|(item, _)| chosen.contains_key(&item.key));
        if let Some(reason) = &shared.stopped_for {
            self.night.log.say(format!("stopping {reason}"));
        } else if let [(item, awaited), others @ ..] = waiting.as_slice() {
            let (item, awaited) = (quoted_title(&item.title), quoted_title(&awaited.title));
            let mut line = format!("not started: {item} waits for {awaited}");
            if !others.is_empty() {
                line += &format!(", and {} for others", counted(others.len(), "more item"));
            }
            self.log.say(line);
        }
        match shared.lasting_fault.take() {
            Some(fault) => Err(fault),
            None => Ok(!chosen.is_empty()
                && chosen.values().all(|&state| state == ItemState::Done)
                && (shared.schedule.named.iter()).all(|key| chosen.contains_key(key))),
        }
    }

    /// The status of the accepted branch as this job last fetched it.
    pub fn status(&mut self) -> Result<Status> {
        self.checkout.reopen()?;
        let (upstream, files) = (&self.checkout.upstream, &self.dir.files);
        let tip = self.branch.tip;
        status_of_commit(&upstream.repo, &self.policy, tip, &upstream.branch, files)
    }

    /// Fails if the accepted list has no items. Warns of what is odd in it, and of pending items
    /// that only the user's own copy has.
    fn check_checklist(&self) -> Result {
        let (path, log) = (&self.policy.checklist, &self.night.log);
        let branch = self.remote_branch();
        let obstacles = forecast::obstacles(&self.branch.list, &self.policy);
        for obstacle in obstacles.iter().take(MAX_WARNINGS) {
            log.say(format!("warning: {path}: {obstacle}"));
        }
        if obstacles.len() > MAX_WARNINGS {
            log.say("warning: there are more, which `claimhook plan` shows");
        }
        if self.branch.list.items().is_empty() {
            let hint = format!(
                "Write lines such as `- [ ] Add a login page` in {path}. {}",
                self.how_to_land_the_list()?
            );
            let hint = import_advice(path).unwrap_or(hint);
            return Err(Error::usage(format!("{branch} has no items in {path}")).with_hint(hint));
        }
        let unlanded = self.unlanded_titles();
        if let Some(first) = unlanded.first() {
            log.say(format!(
                "warning: {branch} lacks {} of your own {path}, such as {}, \
                 and only its list is worked. {}",
                counted(unlanded.len(), "pending item"),
                quoted_title(first),
                self.how_to_land_the_list()?
            ));
        }
        Ok(())
    }

    /// The accepted branch as the user names it: `remote/branch`.
    fn remote_branch(&self) -> String {
        let upstream = &self.checkout.upstream;
        format!("{}/{}", upstream.remote, upstream.branch)
    }

    /// The titles of the pending items that the user has added, and that the accepted list lacks.
    fn unlanded_titles(&self) -> Vec<String> {
        let (clone, path) = (&self.checkout.users_clone, &self.policy.checklist);
        // An item from the history that both share was not added by the user, whose clone is behind.
        let tracking_ref = self.checkout.upstream.tracking_ref();
        let shared = clone.git(["merge-base", "HEAD", &tracking_ref]).id();
        let shared = shared.and_then(|commit| clone.file_in(commit, path));
        let shared = Checklist::parse(&shared.unwrap_or_default());
        let known_items = self.branch.list.items().iter().chain(shared.items());
        let known: HashSet<&str> = known_items.map(|item| item.key.as_str()).collect();

        let own = std::fs::read(self.night.clone_dir.join(path));
        Checklist::parse(&own.unwrap_or_default())
            .items()
            .iter()
            .filter(|item| item.state == ItemState::Pending && !known.contains(item.key.as_str()))
            .map(|item| item.title.clone())
            .collect()
    }

    /// A sentence that says how the user's edit of the list reaches the accepted branch.
    fn how_to_land_the_list(&self) -> Result<String> {
        let upstream = &self.checkout.upstream;
        let url = resolved_url(&upstream.repo, &upstream.remote)?;
        let own_gate = upstream.gate_as_owner(&Environment::default());
        Ok(if own_gate.is_ok_and(|gate| gate.is_some()) {
            "Commit the list, and run: claimhook sync".to_owned()
        } else if Path::new(&url).is_dir() {
            // A gate that is reached by path is on this machine, so the user can land there.
            let land = land_command(&url, &self.night.clone_dir, &upstream.branch);
            format!("Commit the list, and run: git pull && {land}")
        } else {
            "Commit the list, and push it with a claim or as an operator.".to_owned()
        })
    }

    /// Prunes this job's repository. The first job also prunes the user's clone and the logs.
    pub(super) fn prune_attempts(&mut self) {
        let (cutoff, is_first) = (Timestamp::now() - KEPT_FOR, self.dir.job == 0);
        let expired = self.expired_attempts(cutoff);
        if let Err(error) = self.checkout.delete_attempts(&expired, cutoff, is_first) {
            (self.log).warning(&format!("cannot prune old attempts: {error}"));
        }
        if !is_first {
            return;
        }
        for log in entries_of(self.dir.files.logs_dir()).map(|it| it.path()) {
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
