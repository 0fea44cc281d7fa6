//! The third step: turns what the agent left into one commit, and decides whether that is finished
//! work, the item's failure, or a fault of something else.
//!
//! Nothing that the agent prints or returns makes an item done. Only the gate does that, later.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use bstr::BString;
use claimhook_core::attempt::AttemptResult;
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::change::Change;
use claimhook_core::checklist::{Checklist, Item, ItemState};
use claimhook_core::claim::{self, Claim, is_claim_path};
use claimhook_core::error::Result;
use claimhook_core::text::clip;
use claimhook_git::{Diff, Id, Repo};
use claimhook_sandbox::Ending;
use claimhook_sandbox::agent::faults::{AgentFault, FaultKind};

use super::attempt::Attempt;
use super::{Assignment, Job, Outcome, StepResult};
use crate::checkout::commits::{read_claim, work_message};
use crate::night::blame::UnexplainedFailure;
use crate::night::branch::{WorkUnit, state_of};
use crate::night::schedule::Step;
use crate::night::state::{ItemRecord, RunningAttempt, SavedWork, Strike};
use crate::outage::OutageKind;

/// How many changed files are looked at. A larger change is certainly more than bookkeeping.
const MAX_DIFF_FILES: usize = 1000;

/// How soon an agent must fail for that to look like a failure to start.
const QUICK_EXIT: Duration = Duration::from_secs(120);

const TIMEOUT_ADVICE: &str =
    "Run nothing that waits for input or never ends, such as a server or a watch mode.";

const NO_CHANGE_ADVICE: &str = "Edit the files with your tools, and leave the changes in this \
    directory. A claim, a tick, another branch or an answer in words is not work. If the \
    item really needs no change, say why in the claim's \"no_change\". If it cannot \
    be done, say why in \"blocked\".";

/// What an attempt left in the checkout.
#[derive(Default)]
struct Changes {
    /// The commit of its files. It is absent if none differs from the accepted branch.
    work: Option<SavedWork>,
    /// The tree of that commit.
    tree: Option<Id>,
    /// Whether anything changed besides the claim and the checklist, or the claim says that
    /// nothing needs to.
    is_deliverable: bool,
    /// Whether no changed file was written after the claim.
    is_claim_newest: bool,
    /// Why the agent is blocked, if it said so. It is blank if it only marked its item `[!]`.
    blocked: Option<String>,
    /// Whether the agent pulled a commit in which someone else had ticked or skipped the item.
    already_landed: bool,
    /// Whether the agent deleted the whole working tree.
    is_lost: bool,
}

impl Job<'_> {
    /// Commits the files of `attempt`. Only finished work goes on to land.
    pub(super) fn collect(&mut self, item: &mut Assignment, attempt: Attempt) -> StepResult {
        let changes = self.commit_files(&attempt.running, Some(&item.record))?;
        let attempt_result = self.judge_attempt(item, &attempt, &changes);
        if let Err(Outcome::Error(_)) = attempt_result {
            return attempt_result;
        }
        let is_finished = attempt_result.is_ok();
        if !is_finished || !attempt.ending.is_success() {
            self.name_lacking_flags(&attempt.lacked);
        }
        let earlier = item.record.work.clone();
        let declined_for = item.record.declined_for();
        let is_declined = repeats_declined_work(&item.record, &attempt, &changes);
        item.record.work = changes.work.clone().map(|work| SavedWork {
            ready: is_finished,
            declined: is_declined,
            declined_for: declined_for.filter(|_| is_declined),
            ..work
        });
        // An attempt that began without the files that conflict is not the whole work.
        if changes.is_lost || (!is_finished && !attempt.start.conflicts.is_empty()) {
            item.record.work = earlier;
        }
        self.log.change_attempt(&attempt.running.name, |record| {
            record.commit = changes.work.map(|work| work.commit.to_string());
            if is_finished {
                record.result = AttemptResult::Finished;
            }
        });
        if matches!(attempt_result, Ok(()) | Err(Outcome::Strike(_))) {
            let schedule = &mut self.night.shared().schedule;
            schedule.note_working_agent(&item.key, item.escalated, attempt.started);
        }
        attempt_result?;

        if attempt.output.usage().cost_usd.is_none() {
            self.warn_that_cost_is_unknown();
        }
        if item.agent_outage.is_none() {
            self.backoff.reset();
        }
        item.step = Step::Land;
        Ok(self.save(item)?)
    }

    /// Decides whether the attempt has finished its work, and if not, whose fault that is.
    fn judge_attempt(
        &self,
        item: &mut Assignment,
        attempt: &Attempt,
        changes: &Changes,
    ) -> StepResult {
        if changes.already_landed {
            return Ok(());
        }
        let Attempt { ending, output, .. } = attempt;
        let is_as_it_began = changes.tree == Some(attempt.start.tree);
        let has_new_work = changes.is_deliverable
            && changes.blocked.is_none()
            && !repeats_declined_work(&item.record, attempt, changes)
            && (!is_as_it_began || attempt.start.conflicts.is_empty());
        let fault = self.reported_fault(item, attempt, changes);
        let certain = fault.as_ref().filter(|fault| fault.is_certain);

        // Complete work goes on whatever the agent printed, since it may well be about rate limits.
        if has_new_work && self.looks_complete(item, attempt, changes)? {
            let outage = certain.filter(|_| !ending.is_success());
            item.agent_outage = outage.map(|fault| fault.describe(item.escalated));
            return Ok(());
        }
        let has_failed = !ending.is_success() && !ending.is_timeout();
        let is_unchanged = is_as_it_began || changes.tree.is_none();
        let is_quick_exit = has_failed && is_unchanged && attempt.duration < QUICK_EXIT;
        let cannot_work = |words| Outcome::CannotWork {
            words,
            has_answered: output.has_answered,
        };
        if let Some(fault) = certain {
            return Err(match fault.kind {
                FaultKind::Setup => cannot_work(fault.text.clone()),
                FaultKind::Temporary => {
                    Outcome::Outage(OutageKind::ReportedByAgent, fault.describe(item.escalated))
                }
            });
        }
        // With these codes `sh` says that it could not start the command of `--escalate`.
        if item.escalated && is_quick_exit && matches!(ending, Ending::Exited(126 | 127)) {
            return Err(cannot_work(output.failure_words()));
        }
        if let Some(fault) = self.health_fault()? {
            return Err(Outcome::Outage(OutageKind::BlocksAttempt, fault));
        }

        let has_handed_in = has_new_work && !ending.is_timeout();
        let ended_in_error = output.last_error().is_some()
            && (has_failed || (ending.is_success() && !has_handed_in));
        // An agent that is blocked may well speak of a key or a server, or exit with an error.
        let is_suspect = match changes.blocked {
            Some(_) => fault.is_some() && !ending.is_success(),
            None => fault.is_some() || is_quick_exit,
        };
        let is_unexplained = is_suspect || ended_in_error;
        let strike = strike_for(&item.record, attempt, changes);
        if is_unexplained && !output.has_overreached() {
            Err(Outcome::Unexplained(Box::new(UnexplainedFailure {
                attempt: attempt.running.name.clone(),
                started: attempt.started,
                escalated: item.escalated,
                ending: *ending,
                words: output.failure_words(),
                title: item.record.title.clone(),
                suspected: fault,
                strike,
            })))
        } else if has_handed_in && !is_quick_exit {
            Ok(())
        } else {
            Err(Outcome::Strike(strike))
        }
    }

    /// Whether the agent got to its end, and left a claim that it wrote in this attempt.
    fn looks_complete(
        &self,
        item: &Assignment,
        attempt: &Attempt,
        changes: &Changes,
    ) -> Result<bool> {
        let Some(tree) = changes.tree else {
            return Ok(false);
        };
        let claims = self.repo().id_at(tree, claim::DIRECTORY.as_bytes())?;
        let will_be_verified = self.has_test_command() || self.listed(item).check().is_some();
        // An agent that never exits has finished if it says so. The claim is its last step, but one
        // that hangs after it may be stuck in its own code, which only a test can tell.
        let has_finished = !attempt.ending.is_timeout()
            || attempt.output.has_finished
            || (will_be_verified && changes.is_claim_newest);
        Ok(claims != attempt.start.claims && has_finished)
    }

    /// The fault that the agent's output tells of, unless those words are the project's own.
    fn reported_fault(
        &self,
        item: &Assignment,
        attempt: &Attempt,
        changes: &Changes,
    ) -> Option<AgentFault> {
        let (repo, mut subject) = (self.repo(), None);
        attempt.output.fault(attempt.ending, |line, words| {
            let subject = subject.get_or_insert_with(|| {
                let work = changes.work.as_ref();
                let patch = work.and_then(|it| repo.patch(it.base, it.commit, None).ok());
                let block = &self.listed(item).block;
                let reason = (changes.blocked.clone()).filter(|_| attempt.ending.is_success());
                let [patch, reason] = [patch, reason].map(Option::unwrap_or_default);
                format!("{block}\n{patch}\n{reason}").to_lowercase()
            });
            subject.contains(&words.to_lowercase()) || self.checkout.has_line(line)
        })
    }

    /// Ticks the items, and keeps all that the agent did, committed or not, as one commit under a ref.
    ///
    /// The agent's own commits are squashed. The gate checks every commit, so on top of them a
    /// secret or a change to a protected path could never be taken back.
    fn commit_files(
        &mut self,
        attempt: &RunningAttempt,
        record: Option<&ItemRecord>,
    ) -> Result<Changes> {
        let staged = (self.checkout.stage_agents_files(attempt.base)).or_else(|fault| {
            self.remake_checkout(&fault)?;
            let jobs = self.night.shared().state.known_jobs();
            if let Some(job) = self.checkout.job_with(attempt.base, jobs) {
                // The attempt may have begun on work that the gate does not have.
                self.checkout
                    .take_commit(job, attempt.base, self.branch.tip)?;
            }
            self.checkout.stage_agents_files(attempt.base)
        })?;
        let Some(staged) = staged else {
            return Ok(Changes {
                is_lost: true,
                ..Changes::default()
            });
        };
        let (checkout, checklist) = (&self.checkout, self.policy.checklist.as_str());
        let (repo, base) = (checkout.repo(), staged.base);
        let base_list = Checklist::parse(&repo.file_in(base, checklist)?);
        let base_tree = repo.tree_of(base)?;
        let was_pending = |key: &str| state_of(&base_list, key) == Some(ItemState::Pending);
        let mut changes = Changes {
            already_landed: !was_pending(&attempt.key),
            ..Changes::default()
        };
        if staged.tree == base_tree {
            return Ok(changes);
        }

        // Only the runner skips an item, so a `[!]` that the agent set must not land with its work.
        let is_new_skip = |item: &Item| item.state == ItemState::Skipped && was_pending(&item.key);
        let unskipped = checkout.set_markers(ItemState::Pending, is_new_skip)?;
        let keys = WorkUnit::of(&base_list, &attempt.key).keys();
        let gave_up = unskipped.iter().any(|key| keys.contains(key.as_str()));
        let (claims, said) = written_claims(repo, base_tree, staged.tree)?;
        changes.blocked = said.blocked.or(gave_up.then(String::new));
        if changes.blocked.is_some() {
            // With no claim, these files can neither land as they are nor block a later attempt.
            checkout.restore_paths(&claims, base)?;
            if checkout.stage_checklist()? == base_tree {
                return Ok(changes);
            }
        }
        checkout.set_markers(ItemState::Done, |item| {
            keys.contains(item.key.as_str()) && item.state == ItemState::Pending
        })?;

        let objections = record.map_or(&[][..], |record| &record.objections);
        let tree = checkout.stage_checklist()?;
        let tree = checkout.with_objections(tree, base, objections, said.dispute.is_some())?;
        changes.is_deliverable = true;
        if let Diff::Changes(mut files) = repo.diff(base_tree, tree, MAX_DIFF_FILES)? {
            files.retain(|change| change.path != checklist);
            changes.is_deliverable = is_deliverable(repo, &files)?;
            changes.is_claim_newest = is_claim_newest(checkout.dir(), &files);
        }
        let message = work_message(repo, record, &staged.messages, base_tree, tree)?;
        let commit = checkout.commit(tree, base, &message)?;
        checkout.keep_attempt(&attempt.name, commit)?;
        if self.secrets_in(base, commit)?.is_empty() {
            checkout.copy_attempt_to_users_clone(&attempt.name);
        }
        changes.work = Some(SavedWork {
            built_on: attempt.built_on.clone(),
            ..SavedWork::new(&attempt.name, base, commit, self.dir.job)
        });
        changes.tree = Some(tree);
        Ok(changes)
    }

    /// Keeps the files of an attempt that a signal or a crash cut short, if there is one, at no strike.
    pub(crate) fn keep_unfinished_attempt(&mut self) -> Result {
        let running = self.night.shared().state.job(self.dir.job).running.clone();
        let Some(attempt) = running else {
            return Ok(());
        };
        let record = self.night.shared().state.items.get(&attempt.key).cloned();
        let changes = self.commit_files(&attempt, record.as_ref())?;
        self.log.change_attempt(&attempt.name, |record| {
            record.result = AttemptResult::CutShort;
            record.commit = changes.work.as_ref().map(|work| work.commit.to_string());
        });
        let name = &attempt.name;
        self.log.say(format!(
            "attempt {name} was cut short, at no strike; its files are kept"
        ));

        let (mut earlier, mut work) = (record.and_then(|record| record.work), changes.work);
        self.checkout.find_work(&mut earlier)?;
        if let Some(earlier) = earlier {
            let tree = self.repo().commit(earlier.commit).ok();
            if changes.is_lost || self.checkout.has_conflicts(&earlier, attempt.base)? {
                // The attempt began without the files that conflict, so it is not the whole work.
                work = Some(earlier);
            } else if let Some(work) = &mut work
                && tree.map(|commit| commit.tree) == changes.tree
            {
                // Files that the gate has declined must not pass for new ones.
                (work.declined, work.declined_for) = (earlier.declined, earlier.declined_for);
            }
        }
        self.night.update_state(|state| {
            state.job(self.dir.job).running = None;
            if let Some(record) = state.items.get_mut(&attempt.key) {
                record.work = work;
            }
        })
    }
}

/// Whether the files are still exactly those that were declined.
fn repeats_declined_work(record: &ItemRecord, attempt: &Attempt, changes: &Changes) -> bool {
    changes.tree == Some(attempt.start.tree) && record.work.as_ref().is_some_and(|it| it.declined)
}

/// The strike that an attempt with no finished work costs, if that is the item's fault.
fn strike_for(record: &ItemRecord, attempt: &Attempt, changes: &Changes) -> Strike {
    let ending = attempt.ending;
    if let Some(reason) = &changes.blocked {
        Strike::for_block(reason, &attempt.output.last_words())
    } else if ending.is_timeout() {
        let summary = format!("the agent {ending}");
        Strike::new(SkipCause::Timeout, summary, TIMEOUT_ADVICE)
    } else if let Some(error) = attempt.output.last_error() {
        let summary = format!("the agent reported an error of its own, and {ending}");
        Strike::new(SkipCause::AgentError, summary, clip(&error, 1000))
    } else if let Some(cause) = record.declined_for()
        && repeats_declined_work(record, attempt, changes)
    {
        let summary =
            format!("the agent handed in the same work again, which was declined for {cause}");
        let same = record.strikes.iter().rfind(|it| it.cause == cause);
        Strike::new(cause, summary, same.map_or("", |strike| &strike.detail))
    } else {
        let summary = format!("nothing changed, and the agent {ending}");
        Strike::new(SkipCause::NoChange, summary, NO_CHANGE_ADVICE)
    }
}

/// The paths of the claims that `tree` has and `base_tree` lacks, and a claim with the `blocked` and
/// the `dispute` of any of them.
fn written_claims(repo: &Repo, base_tree: Id, tree: Id) -> Result<(Vec<BString>, Claim)> {
    let (mut paths, mut said) = (Vec::new(), Claim::default());
    for name in repo.names_in(tree, claim::DIRECTORY.as_bytes())? {
        let path = bstr::join("/", [claim::DIRECTORY.as_bytes(), &name]);
        let entry = repo.entry(tree, &path)?;
        if is_claim_path(&path) && entry != repo.entry(base_tree, &path)? {
            let claim = read_claim(repo, entry.as_ref())?;
            said.blocked = said.blocked.or(claim.blocked);
            said.dispute = said.dispute.or(claim.dispute);
            paths.push(path.into());
        }
    }
    Ok((paths, said))
}

/// Whether `changes` has a claim, and no file in `dir` that was written after it.
fn is_claim_newest(dir: &Path, changes: &[Change]) -> bool {
    let written_at = |change: &Change| {
        let file = dir.join(OsStr::from_bytes(&change.path));
        file.symlink_metadata().ok()?.modified().ok()
    };
    let (claims, others): (Vec<_>, _) = changes.iter().partition(|it| is_claim_path(&it.path));
    let [claim, other] = [claims, others].map(|it| it.into_iter().filter_map(written_at).max());
    claim.is_some() && claim >= other
}

/// Whether `changes` has any file but a claim, or a claim that gives a reason in `no_change`.
fn is_deliverable(repo: &Repo, changes: &[Change]) -> Result<bool> {
    for change in changes {
        let claim = || read_claim(repo, change.new.as_ref());
        if !is_claim_path(&change.path) || claim()?.no_change.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
