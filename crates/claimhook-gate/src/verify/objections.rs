//! Runs the examiner's tests: whether a new objection stands, and whether later work passes a kept one.

use std::collections::BTreeMap;
use std::rc::Rc;

use claimhook_core::finding::Code;
use claimhook_core::objection::{Objection, ObjectionOutcome};
use claimhook_core::source::proof_runs::plant_failure;
use claimhook_core::strikes::item_key;
use claimhook_git::Id;
use claimhook_sandbox::{CommandRun, Ending, ReportFault, TestId, TestStatus};

use super::findings::{cannot_run, end_of};
use super::packages::Version;
use super::runs::PushRuns;
use super::suite::{Attempt, Interruptible, has_exited, is_clean};
use super::targets::Target;
use super::tree_runner::TreeRun;
use crate::evaluation::ClaimRange;

use crate::ledger::objections;

/// Words with which runners say that a file did not load, for a command that writes no report. They
/// can only spare the author an objection.
const LOAD_FAILURES: &[&str] = &[
    "[build failed]",
    "[setup failed]",
    "COMPILATION ERROR",
    "Cannot find module",
    "ERR_MODULE_NOT_FOUND",
    "ImportError",
    "IndentationError",
    "LoadError",
    "ModuleNotFoundError",
    "Permission denied",
    "SyntaxError",
    "could not compile",
    "error TS",
    "error during collection",
];

/// What the runs show of a new objection.
pub(super) enum Trial {
    /// Its tests pass.
    Passes,
    /// It stands, and now has its failure.
    Stands(Objection),
    /// It does not stand, for this reason.
    Falls(String),
}

/// The runs of objections' tests on one target.
pub(super) struct ObjectionRuns<'a, 'push> {
    pub runs: &'a mut PushRuns<'push>,
    pub target: &'a Target,
}

impl ObjectionRuns<'_, '_> {
    /// Holds the work of `claim` against the objections that are kept for its items.
    pub fn check_kept(&mut self, claim: &mut ClaimRange) -> Interruptible<()> {
        let keys = Vec::from_iter(claim.all_ticks().map(item_key));
        claim.objections.clear();
        for kept in objections::of_task(self.runs.gate.ledger(), &keys).map_err(cannot_run)? {
            let mut objection = kept.objection;
            let Some(run) = self.lasting_failure(&objection, claim.has(Code::VerifyFailed))? else {
                objection.outcome = ObjectionOutcome::Mended;
                claim.objections.push(objection);
                continue;
            };
            objection.failure = end_of(&run.output);
            if claim.dispute().is_some()
                && self.tree_with(&objection.files)? == self.target.version.tree
            {
                // The suite fails for the disputed test itself, which the push has in it.
                for finding in &mut claim.findings {
                    finding.for_review |= finding.code == Code::VerifyFailed;
                }
            }
            add_failing(claim, objection);
        }
        Ok(())
    }

    /// The second run in which the tests of `objection` do not pass, if they fail twice. With no report,
    /// the failure of a suite that `fails_anyway` is theirs only if it passes without them.
    fn lasting_failure(
        &mut self,
        objection: &Objection,
        fails_anyway: bool,
    ) -> Interruptible<Option<Rc<CommandRun>>> {
        let passes = |run: &CommandRun| match objection.tests.is_empty() {
            true => is_clean(run),
            false => {
                let passed =
                    Vec::from_iter(run.tests(TestStatus::is_pass).iter().map(TestId::to_string));
                objection.tests.iter().all(|test| passed.contains(test))
            }
        };
        let tree = self.tree_with(&objection.files)?;
        if passes(&*self.run(tree, Attempt::First)?) {
            return Ok(None);
        }
        let second = self.run(tree, Attempt::Second)?;
        if fails_anyway && second.report.is_err() {
            let removals = objection.files.keys().map(|path| (path.as_bytes(), None));
            let without = self.runs.gate.repo().with_entries(tree, removals);
            let without = without.map_err(cannot_run)?;
            if !is_clean(&*self.run(without, Attempt::First)?) {
                return Ok(None);
            }
        }
        Ok((!passes(&second)).then_some(second))
    }

    /// Runs the tests of a new `objection`. Unless it `is_quoted` from the item, they must pass on `base`.
    pub fn try_new(
        &mut self,
        mut objection: Objection,
        is_quoted: bool,
        base: Id,
    ) -> Interruptible<Trial> {
        let falls = |cause: &str, run: &CommandRun| {
            Ok(Trial::Falls(format!("{cause}\n{}", end_of(&run.output))))
        };
        let (tree, files) = (self.tree_with(&objection.files)?, &objection.files);
        let without = self.run(self.target.version.tree, Attempt::First)?;
        let is_new = |test: &TestId| without.status(test).is_none();
        let new_tests = |run: &CommandRun, wanted: fn(TestStatus) -> bool| {
            Vec::from_iter(run.tests(wanted).into_iter().filter(is_new))
        };
        let first = self.run(tree, Attempt::First)?;
        if !has_exited(&first) {
            let cause = format!("With its files the command {}.", first.ending);
            return falls(&cause, &first);
        }
        if fails_to_load(&first, &without, files) {
            return falls("Its files do not load.", &first);
        }
        let mut failing = new_tests(&first, TestStatus::is_failure);
        let has_report = first.report.is_ok();
        // With a report only the objection's own tests count, and with none the exit status.
        let holds = |tests: &[TestId], by_status: bool| match has_report {
            true => !tests.is_empty(),
            false => by_status,
        };
        if !holds(&failing, !first.succeeded()) {
            let has_run = match has_report {
                true => !new_tests(&first, TestStatus::is_pass).is_empty(),
                false => self.runs_files(files)?,
            };
            return match has_run {
                true => Ok(Trial::Passes),
                false => falls("The test command runs no test of its files.", &first),
            };
        }
        let second = self.run(tree, Attempt::Second)?;
        failing.retain(|test| second.status(test).is_some_and(TestStatus::is_failure));
        if !holds(&failing, !second.succeeded()) {
            return falls("Its test failed once, and then passed.", &first);
        }
        if !is_quoted {
            let base = self.runs.gate.repo().with_texts(base, files);
            let before = self.run(base.map_err(cannot_run)?, Attempt::First)?;
            failing.retain(|test| before.status(test).is_some_and(TestStatus::is_pass));
            if !holds(&failing, before.succeeded()) {
                let cause =
                    "Its quote is not words of the task, and its test fails before the change too.";
                return falls(cause, &before);
            }
            objection.quote.clear();
        }
        objection.tests = failing.iter().map(TestId::to_string).collect();
        objection.failure = end_of(&second.output);
        Ok(Trial::Stands(objection))
    }

    /// Whether a command that writes no report runs `files`, as far as a failure planted in them shows.
    fn runs_files(&mut self, files: &BTreeMap<String, String>) -> Interruptible<bool> {
        let (tests, mut planted) = (&self.runs.gate.policy().paths.tests, files.clone());
        for (path, text) in &mut planted {
            *text = plant_failure(tests, path, text).unwrap_or_else(|| text.clone());
        }
        let tree = self.tree_with(&planted)?;
        Ok(planted == *files || !self.run(tree, Attempt::First)?.succeeded())
    }

    fn tree_with(&self, files: &BTreeMap<String, String>) -> Interruptible<Id> {
        let (repo, tree) = (self.runs.gate.repo(), self.target.version.tree);
        repo.with_texts(tree, files).map_err(cannot_run)
    }

    fn run(&mut self, tree: Id, attempt: Attempt) -> Interruptible<Rc<CommandRun>> {
        let version = Version {
            tree,
            ..self.target.version
        };
        let job = TreeRun::of(version, &self.target.relatives, self.runs.command());
        self.runs
            .run(&job, "the tests with the examiner's", attempt)
    }
}

/// Adds to `claim` an `objection` whose test fails on its work.
pub(super) fn add_failing(claim: &mut ClaimRange, mut objection: Objection) {
    if claim.dispute().is_some() {
        objection.outcome = ObjectionOutcome::Disputed;
    }
    let key = objections::key_of(&objection);
    if !claim.record.keys.contains(&key) {
        claim.record.keys.insert(0, key);
    }
    claim.findings.push(objection.finding(claim.dispute()));
    claim.objections.push(objection);
}

/// Whether `run` shows that `files` cannot be loaded, by a sign that the run `without` them lacks.
fn fails_to_load(run: &CommandRun, without: &CommandRun, files: &BTreeMap<String, String>) -> bool {
    // A shell names the script that it cannot parse, whatever a report says of it.
    let is_shells = |line: &str| {
        line.to_lowercase().contains("syntax error")
            && files.keys().any(|path| line.starts_with(path))
    };
    let not_loaded = run.tests(|status| status == TestStatus::NotLoaded);
    let is_new_sign = |sign: &&str| run.output.contains(sign) && !without.output.contains(sign);
    run.output.lines().any(is_shells)
        || match &run.report {
            Ok(_) => not_loaded
                .iter()
                .any(|it| !it.is_unlisted() && without.status(it).is_none()),
            Err(ReportFault::NotRequested) => {
                matches!(run.ending, Ending::Exited(126 | 127))
                    || !run.succeeded() && LOAD_FAILURES.iter().any(is_new_sign)
            }
            Err(_) => true,
        }
}
