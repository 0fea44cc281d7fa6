//! Tries a gate's sandbox and verify command on its default branch, for `doctor` and `init`.

use std::path::Path;
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use claimhook_core::reporter::Reporter;
use claimhook_core::text::{clip, counted};
use claimhook_git::{Id, branch_name};
use claimhook_sandbox::{CommandRun, Ending, ReportFault, TestId, TestStatus};

use super::emptied_source::SourceFiles;
use super::needed_paths::lacking_paths;
use crate::diagnosis::Diagnosis;
use crate::gate::Gate;
use crate::sandboxed_run::{TreeRun, TreeRunOutcome, TreeRunner};

/// How much of the end of a failed run's output is shown.
const OUTPUT_LINES: usize = 10;
const LINE_CHARS: usize = 200;

/// Adds the checks `sandbox`, `verify` and `source` to `diagnosis`, if the gate has a command.
///
/// The command runs on the default branch, and then on a copy of it whose source files are emptied,
/// where it must fail. `project` is a working tree in which to look for installed packages.
pub fn try_verify(
    gate: &Gate,
    project: Option<&Path>,
    reporter: &dyn Reporter,
    diagnosis: &mut Diagnosis,
) {
    let Some(command) = &gate.policy().verify.command else {
        return;
    };
    let runner = match TreeRunner::new(gate) {
        Ok(runner) => runner,
        Err(error) => return diagnosis.fail("sandbox", error),
    };
    let warnings = match runner.probe() {
        Ok(warnings) => warnings,
        Err(error) => return diagnosis.fail("sandbox", error),
    };
    diagnosis.record("sandbox", Ok("starts".to_owned()));
    for warning in warnings {
        diagnosis.warn("sandbox", &warning, "See \"The sandbox\" in SECURITY.md.");
    }
    let trial = Trial {
        gate,
        runner,
        command,
        project,
        reporter,
    };
    if let Err(error) = trial.check_command(diagnosis) {
        diagnosis.fail("verify", error);
    }
}

/// What the runs of one trial share.
struct Trial<'a> {
    gate: &'a Gate,
    runner: TreeRunner<'a>,
    command: &'a str,
    project: Option<&'a Path>,
    reporter: &'a dyn Reporter,
}

impl Trial<'_> {
    fn check_command(&self, diagnosis: &mut Diagnosis) -> Result {
        let repo = self.gate.repo();
        let tip = repo.default_branch()?;
        let branch = branch_name(&tip.name);
        if tip.id.is_null() {
            let message = format!("{branch} has no commit, so the command was not tried");
            diagnosis.warn(
                "verify",
                &message,
                "Run `claimhook doctor` after the first push.",
            );
            return Ok(());
        }
        let tree = repo.commit(tip.id)?.tree;
        self.reporter
            .progress(&format!("running `{}` on {branch}", self.command));
        let run = self.run(tree, None)?;
        let (passed, failed) = (passed_tests(&run).len(), failure_count(&run));
        let has_no_report = run.report == Err(ReportFault::NotRequested);
        if run.succeeded() && failed == 0 && (has_no_report || passed > 0) {
            let message = format!("passes on {branch}, in {:.1} s", run.duration.as_secs_f64());
            diagnosis.record("verify", Ok(message));
        } else if passed > 0 && failed > 0 {
            diagnosis.warn(
                "verify",
                &format!(
                    "on {branch}, {} passed and {failed} failed",
                    counted(passed, "test")
                ),
                "Only new failures will count. If these pass elsewhere, they may need `readable` \
                 or `network`.",
            );
        } else {
            return Err(self.failure(&run, branch));
        }
        self.check_source_matters(tree, &run, diagnosis)
    }

    /// Finds a command that ends as in the run `whole` when the source is gone.
    fn check_source_matters(
        &self,
        tree: Id,
        whole: &CommandRun,
        diagnosis: &mut Diagnosis,
    ) -> Result {
        let source = SourceFiles::of(self.gate.repo(), tree, self.command)?;
        if source.count() == 0 {
            return Ok(());
        }
        let emptied = format!("with {} emptied", counted(source.count(), "source file"));
        self.reporter
            .progress(&format!("running it again, {emptied}"));
        let run = self.run(tree, Some(&source))?;
        if run.ending != whole.ending || passed_tests(&run) != passed_tests(whole) {
            let message = format!("the command tests the commit: it notices a copy {emptied}");
            diagnosis.record("source", Ok(message));
            return Ok(());
        }
        let message = format!("the command passes whatever is pushed: it also passes {emptied}");
        if source.has_tests {
            let fix = "Make the tests use the code in their own directory, and not an installed \
                       copy or an editable install of another checkout. For Python, start the \
                       command with PYTHONPATH=src.";
            diagnosis.fail("source", Error::usage(message).with_hint(fix));
        } else {
            let fix = "The project has no test file yet. Run `claimhook doctor` once it has.";
            diagnosis.warn("source", &message, fix);
        }
        Ok(())
    }

    /// Runs the command on `tree`, with the files `emptied` if there are any.
    fn run(&self, tree: Id, emptied: Option<&SourceFiles>) -> Result<CommandRun> {
        let push_secs = self.gate.policy().verify.push_secs;
        let request = TreeRun {
            tree,
            command: self.command,
            with_report: true,
            is_accepted: emptied.is_none(),
            deadline: Instant::now() + Duration::from_secs(push_secs),
        };
        let alter = |top: &Path| emptied.map_or(Ok(()), |source| source.empty_in(top));
        match self.runner.run_altered(&request, &alter, &mut |_| {})? {
            TreeRunOutcome::Finished(run) => Ok(run),
            TreeRunOutcome::DeadlinePassed => Err(Error::environment(format!(
                "no run ended within push_secs, {push_secs} s"
            ))
            .with_hint("Raise verify.push_secs, or try again when nobody pushes.")),
        }
    }

    /// The error for a `run` on `branch` that shows no passing tests.
    fn failure(&self, run: &CommandRun, branch: &str) -> Error {
        let how = match (run.ending, &run.report) {
            (Ending::Exited(0), Ok(_)) => "reports no test that passed".to_owned(),
            (Ending::Exited(0), Err(ReportFault::Unreadable(cause))) => {
                format!("writes a report that cannot be read ({cause})")
            }
            (Ending::Exited(0), Err(_)) => "writes nothing at verify.report".to_owned(),
            (Ending::Exited(status), _) => format!("fails with status {status}"),
            (Ending::TimedOut(_), _) => "takes longer than verify.timeout_secs".to_owned(),
            (Ending::OutOfMemory(limit), _) => {
                format!("takes more than verify.memory_mb, {limit} MiB")
            }
            (ending, _) => ending.to_string(),
        };
        let mut cause = format!("in the sandbox, on {branch}, the command {how}");
        let lines: Vec<&str> = run
            .output
            .lines()
            .filter(|it| !it.trim().is_empty())
            .collect();
        for line in &lines[lines.len().saturating_sub(OUTPUT_LINES)..] {
            cause += &format!("\n| {}", clip(line, LINE_CHARS));
        }
        Error::usage(cause).with_hint(self.fix_for(run))
    }

    fn fix_for(&self, run: &CommandRun) -> String {
        let (readable, environment) =
            (&self.gate.policy().verify.readable, self.gate.environment());
        let lacking = lacking_paths(
            self.command,
            &run.output,
            readable,
            self.project,
            environment,
        );
        let policy = self.gate.policy_path();
        let policy = policy.display();
        if lacking.is_empty() || run.succeeded() {
            return format!(
                "Mend the tests, or [verify] in {policy}. The command gets only committed files, no \
                 network, and of home directories only what `readable` names. Until it passes, \
                 only a push that makes it pass can land."
            );
        }
        let paths: toml::Value = (lacking.iter())
            .map(|path| path.to_string_lossy().into_owned())
            .collect::<Vec<_>>()
            .into();
        format!(
            "`readable` lacks {paths}. Add what pushed code may read, under [verify] in {policy}."
        )
    }
}

fn passed_tests(run: &CommandRun) -> Vec<TestId> {
    let tests = run.report.iter().flat_map(|report| report.tests());
    let passed = tests.filter(|(_, status)| *status == TestStatus::Passed);
    passed.map(|(test, _)| test).collect()
}

fn failure_count(run: &CommandRun) -> usize {
    let tests = run.report.iter().flat_map(|report| report.tests());
    tests.filter(|(_, status)| status.is_failure()).count()
}
