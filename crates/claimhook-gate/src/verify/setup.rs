//! Setting up `[verify]`, for `init` and `doctor`: suggesting a command, finding what it must read,
//! and trying it on the default branch.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::policy::Policy;
use claimhook_core::test_command;
use claimhook_core::text::{clip, counted, decode};
use claimhook_git::{ExportKind, Id, Repo, branch_name, browse};
use claimhook_sandbox::{
    CommandRun, Ending, ReportFault, TestStatus, ToolchainPaths, find_toolchains,
};
use serde::Serialize;

use super::red_branch::note_run;
use super::suite::is_clean;
use super::tree_runner::{TreeRun, TreeRunner, with_home_expanded};
use crate::diagnosis::Diagnosis;
use crate::gate::Gate;

/// The largest manifest that is read.
const MAX_BYTES: u64 = 1 << 20;

/// A file at the top of a project, and the program that its tests need however they are started.
const PROGRAM_BY_FILE: &[(&str, &str)] = &[
    ("Cargo.toml", "cargo"),
    ("go.mod", "go"),
    ("package.json", "node"),
    ("pyproject.toml", "python3"),
];

/// How much of the end of a failed run's output is shown.
const OUTPUT_LINES: usize = 10;
const LINE_CHARS: usize = 200;

/// What to tell the owner of a gate that has no verify command.
#[derive(Debug, Serialize)]
pub struct MissingVerify {
    /// What that means for the work.
    pub message: &'static str,
    /// The settings that would change it.
    pub fix: String,
}

impl MissingVerify {
    /// The warning that `gate` earns, if any, for the project on its default branch.
    pub(crate) fn at_gate(gate: &Gate) -> Option<Self> {
        let repo = gate.repo();
        let tip = repo.default_branch().map_or(repo.null_id(), |it| it.id);
        Self::of(gate.policy(), repo, tip)
    }

    /// The warning that `policy` earns, if any, for the project at `commit` of `repo`.
    pub fn of(policy: &Policy, repo: &Repo, commit: Id) -> Option<Self> {
        if policy.verify.command.is_some() {
            return None;
        }
        let command = match suggest_test_command(repo, commit) {
            Some(command) => format!("command = \"{command}\""),
            None => "command to the project's test command".to_owned(),
        };
        Some(Self {
            message: "the gate runs no tests, so nothing will check that an item which is called \
                      done works",
            fix: format!(
                "Under [verify] in the gate's policy, set {command} and require_proof = true."
            ),
        })
    }
}

/// The command that most likely runs the tests of `commit`, if its files tell.
pub fn suggest_test_command(repo: &Repo, commit: Id) -> Option<String> {
    let tree = repo.commit(commit).ok()?.tree;
    let names = browse::list_directory(repo, tree, "").ok()?;
    let read = |name: &str| {
        let file = browse::regular_file(repo, tree, name).ok().flatten();
        let small = file.filter(|file| file.bytes <= MAX_BYTES);
        let bytes = small.and_then(|file| repo.blob(&file).ok());
        decode(&bytes.unwrap_or_default()).into_owned()
    };
    test_command::suggest(&names, &read).map(str::to_owned)
}

/// The toolchains and installed packages that `command` needs to test the working tree `project`.
///
/// They are what a new policy's `readable` starts with. A directory that may hold anything else,
/// such as `~/bin`, is never among them.
pub fn known_toolchains(command: &str, project: &Path, environment: &Environment) -> Vec<PathBuf> {
    search(command, "", Some(project), environment).known
}

/// The directories that `command` needs, as far as it and the `output` of a failed run tell.
fn search(
    command: &str,
    output: &str,
    project: Option<&Path>,
    environment: &Environment,
) -> ToolchainPaths {
    let mut programs: Vec<&str> = words(command).collect();
    let complaints = output
        .lines()
        .filter(|line| line.contains("not found") || line.contains("No such file"));
    // The output is the project's text, so it may name a program but not a place.
    programs.extend(complaints.flat_map(words).filter(|it| !it.contains('/')));
    for (file, program) in PROGRAM_BY_FILE {
        if project.is_some_and(|project| project.join(file).exists()) {
            programs.push(program);
        }
    }
    find_toolchains(&programs, project, environment)
}

/// The words of shell `text` that could name a program or a file.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"/._+-@".contains(c))
        .filter(|word| !word.is_empty())
}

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
    let probed = TreeRunner::new(gate).and_then(|runner| Ok((runner.probe()?, runner)));
    let (warnings, runner) = match probed {
        Ok(probed) => probed,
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
        let tree = repo.tree_of(tip.id)?;
        self.reporter
            .progress(&format!("running `{}` on {branch}", self.command));
        let run = self.run(tree, &[])?;
        note_run(repo, tree, &run);
        let passed = run.tests(TestStatus::is_pass).len();
        let failed = run.tests(TestStatus::is_failure).len();
        if is_clean(&run) {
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
        let (paths, mut has_tests, mut source) = (&self.gate.policy().paths, false, Vec::new());
        for entry in self.gate.repo().export(tree)?.entries() {
            let path = entry.path.to_string_lossy();
            let is_file = matches!(entry.kind, ExportKind::File | ExportKind::Executable);
            has_tests |= is_file && paths.is_test(&path);
            // A file that the command names may be a script that starts the tests.
            let is_named = || words(self.command).any(|word| word.trim_start_matches("./") == path);
            if is_file && paths.is_source(&path) && !is_named() {
                source.push((entry.path.clone(), stand_in(&entry.path)));
            }
        }
        if source.is_empty() {
            return Ok(());
        }
        let emptied = format!("with {} emptied", counted(source.len(), "source file"));
        self.reporter
            .progress(&format!("running it again, {emptied}"));
        let run = self.run(tree, &source)?;
        let outcome = |run: &CommandRun| (run.ending, run.tests(TestStatus::is_pass));
        if outcome(&run) != outcome(whole) {
            let message = format!("the command tests the commit: it notices a copy {emptied}");
            diagnosis.record("source", Ok(message));
            return Ok(());
        }
        let message = format!("the command passes whatever is pushed: it also passes {emptied}");
        if has_tests {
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

    /// Runs the command on `tree`, with the files `overwritten`.
    fn run(&self, tree: Id, overwritten: &[(PathBuf, &str)]) -> Result<CommandRun> {
        let push_secs = self.gate.policy().verify.push_secs;
        let deadline = Instant::now() + Duration::from_secs(push_secs);
        let job = TreeRun {
            is_accepted: overwritten.is_empty(),
            overwritten,
            ..TreeRun::of(tree, self.gate.repo().default_branch()?.id, self.command)
        };
        self.runner
            .run(&job, deadline, &mut |_| {})?
            .ok_or_else(|| {
                Error::environment(format!("no run ended within push_secs, {push_secs} s"))
                    .with_hint("Raise verify.push_secs, or try again when nobody pushes.")
            })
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
        for line in run.last_lines(OUTPUT_LINES, usize::MAX).lines() {
            cause += &format!("\n| {}", clip(line, LINE_CHARS));
        }
        Error::usage(cause).with_hint(self.fix_for(run))
    }

    fn fix_for(&self, run: &CommandRun) -> String {
        let found = search(
            self.command,
            &run.output,
            self.project,
            self.gate.environment(),
        );
        let mut lacking = [found.known, found.unknown].concat();
        for readable in &self.gate.policy().verify.readable {
            lacking.retain(|path| !path.starts_with(with_home_expanded(readable)));
        }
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

/// What is left in the emptied file at `path`. A Rust file may hold the tests and a shell script
/// may start them, so an empty one would pass for the wrong reason.
fn stand_in(path: &Path) -> &'static str {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("rs") => "compile_error!(\"emptied\");\n",
        Some("sh") => "exit 1\n",
        _ => "",
    }
}
