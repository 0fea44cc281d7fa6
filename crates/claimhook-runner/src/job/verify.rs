//! The fifth step: runs the user's verify command and the items' checks on the very commit that will
//! be pushed.
//!
//! Each run gets a clean copy. A file that an agent or an earlier run left, even a build cache, could
//! make a commit pass that fails in a fresh clone. Only the install step adds to it.

use std::path::Path;

use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Finding;
use claimhook_core::text::one_line;
use claimhook_gate::secrets_in_history;
use claimhook_gate::verify::tells_of_outage;
use claimhook_git::{Id, short};
use claimhook_sandbox::CommandRun;

use super::candidate::Candidate;
use super::confinement::Site;
use super::{Assignment, Job, Outcome, StepResult};
use crate::night::log::{locked, quoted_title};
use crate::night::schedule::Step;
use crate::night::state::{MAX_DETAIL_CHARS, Strike};
use crate::outage::OutageKind;

/// How many lines of a failed command's output the next prompt holds.
const OUTPUT_LINES: usize = 60;

/// How many of the files that a commit leaves out are searched for, and how many are named.
const MAX_LEFT_OUT: (usize, usize) = (500, 10);

/// A command that failed on a commit.
pub(super) struct Failure {
    /// What went wrong, in one sentence.
    summary: String,
    run: CommandRun,
    /// Whether it is the install step that failed.
    is_install: bool,
}

impl Job<'_> {
    /// Lets `candidate` go on if its commands pass. A failure is a strike, unless an outage explains it.
    pub(super) fn verify(&self, item: &mut Assignment, candidate: &Candidate) -> StepResult {
        let Some(failure) = self.lasting_failure(candidate)? else {
            return Ok(());
        };
        // What the command needs, such as a database, may have gone since the base passed.
        self.night.shared().passing.remove(&candidate.base);
        if failure.is_install && self.is_registry_down(candidate, &failure.run)? {
            let output = failure.run.last_lines(5, 1000);
            let reason = format!("{}\n{output}", failure.summary);
            return Err(Outcome::Outage(OutageKind::Landing, reason));
        }
        if item.step == Step::TickParent {
            return Err(Outcome::ParentNeedsWork(failure.summary));
        }
        if let Some(outage) = item.agent_outage.take() {
            // The outage cut the agent off, so the work is probably just unfinished.
            item.record.return_to_agent();
            return Err(Outcome::Outage(OutageKind::ReportedByAgent, outage));
        }
        let mut detail = failure.run.last_lines(OUTPUT_LINES, MAX_DETAIL_CHARS);
        if let Some(advice) = self.advice_on_left_out_files(candidate, &detail) {
            detail = format!("{detail}\n\n{advice}");
        }
        if let Some(fault) = self.environment_fault()? {
            return Err(Outcome::Outage(OutageKind::Landing, fault));
        }
        let strike = Strike::new(SkipCause::Verify, failure.summary, detail);
        Err(Outcome::Strike(strike))
    }

    /// The gate's findings for the secrets that `commit` adds to its parent `base`.
    pub(super) fn secrets_in(&self, base: Id, commit: Id) -> Result<Vec<Finding>> {
        secrets_in_history(self.repo(), &self.policy, commit, &[base])
    }

    /// What keeps an attempt from starting, so that no agent is blamed for an old fault.
    ///
    /// If verify fails on the accepted branch and has not yet passed in this night, that is an error.
    pub(super) fn fault_before_attempt(&self) -> Result<Option<String>> {
        if let Some(fault) = self.health_fault()? {
            return Ok(Some(fault));
        }
        match self.base_fault()? {
            Some(fault) if !self.night.shared().has_any_passed => Err(Error::environment(fault)
                .with_hint(format!(
                    "Make it pass in a fresh checkout of the branch, with any install step in it. \
                     Its output is in {}.",
                    self.dir.files.logs_dir().display()
                ))),
            fault => Ok(fault),
        }
    }

    /// What is wrong with the model's server or with the accepted branch, if anything.
    fn environment_fault(&self) -> Result<Option<String>> {
        match self.health_fault()? {
            None => self.base_fault(),
            fault => Ok(fault),
        }
    }

    /// Verifies the accepted branch, and describes the failure if it fails.
    fn base_fault(&self) -> Result<Option<String>> {
        let (tip, name) = (self.branch.tip, short(self.branch.tip));
        let base = Candidate::new(tip, tip, self.verify_command(), format!("base-{name}"));
        let failure = self.lasting_failure(&base)?;
        Ok(failure.map(|Failure { summary, run, .. }| {
            let output = run.last_lines(10, 2000);
            format!("{summary} on the accepted branch ({name}), before any work\n{output}")
        }))
    }

    pub(super) fn verify_command(&self) -> Vec<(String, Option<String>)> {
        let command = self.night.settings.own_verify(&self.policy);
        Vec::from_iter(command.map(|script| (script.to_owned(), None)))
    }

    /// Whether the runner or the gate tests all work.
    pub(super) fn has_test_command(&self) -> bool {
        self.night.settings.verify.is_some() || self.policy.verify.command.is_some()
    }

    /// The failure of `candidate`, if it comes twice. A time-out is not tried again, and a pass is
    /// remembered.
    pub(super) fn lasting_failure(&self, candidate: &Candidate) -> Result<Option<Failure>> {
        let has_passed = || self.night.shared().passing.contains(&candidate.commit);
        if candidate.commands.is_empty() || has_passed() {
            return Ok(None);
        }
        let _turn = locked(&self.night.testing_turn);
        // Another job may have verified it while this one waited.
        if has_passed() {
            return Ok(None);
        }
        if let Some(first) = self.run_commands(candidate)? {
            if first.run.ending.is_timeout() {
                return Ok(Some(first));
            }
            if let Some(second) = self.run_commands(candidate)? {
                return Ok(Some(second));
            }
            let summary = first.summary;
            (self.log).say(format!("flaky: {summary}, and passed when run again"));
        }
        let mut shared = self.night.shared();
        shared.passing.insert(candidate.commit);
        shared.has_any_passed = true;
        Ok(None)
    }

    /// Runs the install step and the commands, up to the first that fails. They share one clean copy,
    /// so that a check finds what verify built.
    fn run_commands(&self, candidate: &Candidate) -> Result<Option<Failure>> {
        let commit = short(candidate.commit);
        self.log.doing(&format!("verifying {commit}"));
        let is_sandboxed = self.night.settings.sandbox.is_some();
        (self.checkout).make_clean_copy(candidate.commit, candidate.base, is_sandboxed)?;
        let tree = self.repo().tree_of(candidate.commit)?;
        if let Some(run) = self.install_in_copy(tree, &candidate.log)? {
            return Ok(Some(Failure {
                summary: format!("the install step {}", run.ending),
                is_install: true,
                run,
            }));
        }
        for (script, check_of) in &candidate.commands {
            let (kind, name) = match check_of {
                Some(title) => ("check", format!("the check of {}", quoted_title(title))),
                None => ("verify", "the verify command".to_owned()),
            };
            (self.log).add_section(&candidate.log, &format!("{kind} {commit}"), "");
            let run = self.run_script(script, Site::CleanCopy, &candidate.log)?;
            (self.log).change_summary(|night| night.time_spent.tests += run.duration.as_secs_f64());
            if !run.ending.is_success() {
                let summary = format!("{name} {}", run.ending);
                return Ok(Some(Failure {
                    summary,
                    run,
                    is_install: false,
                }));
            }
        }
        Ok(None)
    }

    /// Whether the install step, which failed on `candidate` in `run`, says so or fails on its base too.
    fn is_registry_down(&self, candidate: &Candidate, run: &CommandRun) -> Result<bool> {
        let (base, log) = (candidate.base, candidate.log.clone());
        let base = Candidate::new(base, base, Vec::new(), log);
        Ok(tells_of_outage(run) || !self.branch.lacks_code && self.run_commands(&base)?.is_some())
    }

    /// Advice for the next prompt, if the `output` of a failure or the work's own patch names a file
    /// that git left out of the commit. Call it while the failed run's files are there.
    fn advice_on_left_out_files(&self, candidate: &Candidate, output: &str) -> Option<String> {
        let (checkout, copy) = (&self.checkout, self.checkout.layout.clean_copy_dir());
        let mut paths = checkout.other_paths(&["--ignored", "--directory"]).ok()?;
        // What the failed run made for itself, such as a build directory, was not missing.
        paths.retain(|path| !copy.join(path).exists());
        paths.extend(checkout.unwatched_paths().ok()?);
        if paths.is_empty() {
            return None;
        }
        let patch = (checkout.repo()).patch(candidate.base, candidate.commit, None);
        let evidence = format!("{output}\n{}", patch.unwrap_or_default());
        let searched = paths.iter().take(MAX_LEFT_OUT.0);
        let named = searched.filter(|path| is_named_in(&evidence, path));
        let named = Vec::from_iter(named.take(MAX_LEFT_OUT.1).map(|path| one_line(path)));
        (!named.is_empty()).then(|| {
            format!(
                "It ran in a fresh clone of your commit. Git ignores these paths in your directory, \
                 so what you wrote there is not in the commit: {}. If the work needs them, move them, \
                 or change what ignores them (`git check-ignore -v PATH` names the rule).",
                named.join(", ")
            )
        })
    }
}

/// Whether `text` has the last part of `path`, less its extension, as a word.
fn is_named_in(text: &str, path: &str) -> bool {
    let Some(stem) = Path::new(path).file_stem().and_then(|stem| stem.to_str()) else {
        return false;
    };
    text.match_indices(stem).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + stem.len()..].starts_with(char::is_alphanumeric)
    })
}
