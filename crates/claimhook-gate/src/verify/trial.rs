//! Tries the settings of `[verify]` on the default branch, for `init`, `install` and `doctor`, and says
//! what to do if they fail.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::policy::{Policy, VerifyPolicy};
use claimhook_core::text::{clip, counted};
use claimhook_git::{ExportKind, Id, Repo, branch_name};
use claimhook_sandbox::{
    CommandRun, Ending, ReportFault, TestStatus, find_toolchains, has_program,
};
use serde::Serialize;

use super::packages::{Version, tells_of_outage};
use super::project::{default_tree, has_code, with_first_recipe};
use super::red_branch::note_run;
use super::sandbox::readable_paths;
use super::suite::is_clean;
use super::tree_runner::{Pace, TreeRun, TreeRunner};
use crate::diagnosis::Diagnosis;
use crate::gate::Gate;
use crate::hints::{command_in, install_command};

/// How many of a failed run's first errors are shown, how many of its last lines, and how much of each.
const ERROR_LINES: usize = 4;
const LAST_LINES: usize = 6;
const LINE_CHARS: usize = 500;

/// What to tell the owner of a gate that has no verify command.
#[derive(Debug, Serialize)]
pub struct MissingVerify {
    /// What that means for the work.
    pub message: &'static str,
    /// What would change it.
    pub fix: String,
}

impl MissingVerify {
    /// The warning that `gate` earns, if any, for the project on its default branch.
    pub(crate) fn at_gate(gate: &Gate) -> Option<Self> {
        let repo = gate.repo();
        let tip = repo.default_branch().map_or(repo.null_id(), |it| it.id);
        Self::of(gate.policy(), Some(repo.git_dir()), repo, tip)
    }

    /// The warning that `policy` earns, if any, for the project at `commit` of `repo`. The gate is in
    /// `gate_dir`, or else on another machine.
    pub fn of(policy: &Policy, gate_dir: Option<&Path>, repo: &Repo, commit: Id) -> Option<Self> {
        if policy.verify.command.is_some() {
            return None;
        }
        let run = match gate_dir {
            Some(dir) => format!("Run `{}", install_command(dir)),
            None => "On the server, run `claimhook install REPO".to_owned(),
        };
        let fix = match suggest_test_command(repo, commit) {
            Some(_) => format!("{run} --verify`, which works out how to install and test."),
            None => format!("{run} --verify COMMAND`, with the project's test command."),
        };
        Some(Self {
            message: "the gate runs no tests, so nothing will check that an item which is called \
                      done works",
            fix,
        })
    }
}

/// The command that most likely runs the tests of `commit`, if its files tell.
pub fn suggest_test_command(repo: &Repo, commit: Id) -> Option<String> {
    let tree = repo.commit(commit).ok()?.tree;
    with_first_recipe(repo, tree, &VerifyPolicy::default(), &|_| false)
        .ok()??
        .command
}

/// Adds the checks `sandbox`, `verify` and `source` to `diagnosis`, if the gate has a command.
pub fn try_verify(gate: &Gate, reporter: &dyn Reporter, diagnosis: &mut Diagnosis) {
    let verify = &gate.policy().verify;
    if verify.command.is_some() && begin_trials(gate, verify, diagnosis) {
        match Trial::run(gate, verify, reporter) {
            Ok(trial) => trial.record(gate, diagnosis),
            Err(error) => diagnosis.fail("verify", error),
        }
    }
}

/// Adds the check `sandbox` to `diagnosis`, and returns whether there is a command to try in it.
pub(super) fn begin_trials(gate: &Gate, verify: &VerifyPolicy, diagnosis: &mut Diagnosis) -> bool {
    let probed = TreeRunner::new(gate, verify).and_then(|runner| {
        runner.forget_packages();
        runner.probe()
    });
    let warnings = match probed {
        Ok(warnings) => warnings,
        Err(error) => {
            diagnosis.fail("sandbox", error);
            return false;
        }
    };
    diagnosis.record("sandbox", Ok("starts".to_owned()));
    for warning in warnings {
        diagnosis.warn("sandbox", &warning, "See \"The sandbox\" in SECURITY.md.");
    }
    let repo = gate.repo();
    let has_code = default_tree(repo).and_then(|tree| has_code(repo, tree));
    let is_empty = has_code.is_ok_and(|has_code| !has_code);
    if verify.is_auto() {
        let message = "the gate will work out the command and the install step from the first code that is pushed";
        diagnosis.record("verify", Ok(message.to_owned()));
    } else if is_empty {
        let message = "the project has no code yet, so the command was not tried";
        diagnosis.warn("verify", message, "The first item must make it pass.");
    }
    !verify.is_auto() && !is_empty
}

/// How well some settings serve, from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fitness {
    CannotInstall,
    Fails,
    /// The command ends the same way when the source is gone.
    IgnoresSource,
    /// The command runs, and the project has no test for it yet.
    HasNoTests,
    /// This many tests pass, and others fail.
    PartlyPasses(usize),
    Passes,
}

/// What came of running some settings on the default branch.
#[derive(Clone)]
pub(super) struct Trial {
    pub verify: VerifyPolicy,
    pub fitness: Fitness,
    pub run: CommandRun,
    branch: String,
    tree: Id,
    has_tests: bool,
    /// How many source files were emptied for a second run.
    emptied: usize,
}

impl Trial {
    /// Runs the command on the default branch, and then on a copy of it whose source files are emptied,
    /// where it must end otherwise.
    pub fn run(gate: &Gate, verify: &VerifyPolicy, reporter: &dyn Reporter) -> Result<Self> {
        let (repo, command) = (gate.repo(), verify.command.as_deref().unwrap_or_default());
        let (runner, tip) = (TreeRunner::new(gate, verify)?, repo.default_branch()?);
        let version = Version::of(repo, tip.id, true)?;
        let (branch, tree) = (branch_name(&tip.name).to_owned(), version.tree);
        let run_with = |overwritten: &[(PathBuf, &str)]| {
            let job = TreeRun {
                overwritten,
                ..TreeRun::of(version, &[], command)
            };
            let pace = Pace {
                deadline: Instant::now() + Duration::from_secs(verify.push_secs),
                tick: &mut |_| {},
            };
            runner.run(&job, pace)?.ok_or_else(|| {
                let cause = format!("no run ended within push_secs, {} s", verify.push_secs);
                Error::environment(cause)
                    .with_hint("Raise verify.push_secs, or try again when nobody pushes.")
            })
        };
        let setup = verify.setup.as_ref();
        let after = setup.map_or(String::new(), |it| format!(", after `{it}`"));
        reporter.progress(&format!("running `{command}` on {branch}{after}"));
        let run = run_with(&[])?;

        let (has_tests, mut source) = list_source(gate, tree, command)?;
        let [passed, failed] =
            [TestStatus::is_pass, TestStatus::is_failure].map(|it| run.tests(it).len());
        let mut fitness = match run.ending {
            Ending::SetupFailed => Fitness::CannotInstall,
            _ if is_clean(&run) => Fitness::Passes,
            _ if passed > 0 && failed > 0 => Fitness::PartlyPasses(passed),
            _ if run.report.is_ok() && failed == 0 && !has_tests => Fitness::HasNoTests,
            _ => Fitness::Fails,
        };
        if fitness <= Fitness::HasNoTests {
            source.clear();
        }
        if !source.is_empty() {
            let count = counted(source.len(), "source file");
            reporter.progress(&format!("running it again, with {count} emptied"));
            let outcome = |run: &CommandRun| (run.ending, run.tests(TestStatus::is_pass));
            if outcome(&run_with(&source)?) == outcome(&run) {
                fitness = Fitness::IgnoresSource;
            }
        }
        Ok(Self {
            verify: verify.clone(),
            emptied: source.len(),
            fitness,
            run,
            branch,
            tree,
            has_tests,
        })
    }

    /// Adds the checks `verify` and `source` to `diagnosis`, and notes whether the branch is red.
    pub fn record(&self, gate: &Gate, diagnosis: &mut Diagnosis) {
        let (run, branch) = (&self.run, &self.branch);
        note_run(gate.repo(), self.tree, run);
        if self.fitness <= Fitness::Fails {
            return diagnosis.fail("verify", self.failure(gate));
        } else if self.fitness == Fitness::HasNoTests {
            let message = format!("runs on {branch}, which has no test yet");
            diagnosis.warn("verify", &message, "The first item must bring one.");
        } else if is_clean(run) {
            let message = format!("passes on {branch}, in {:.1} s", run.duration.as_secs_f64());
            diagnosis.record("verify", Ok(message));
        } else {
            let passed = run.tests(TestStatus::is_pass);
            let failed = run.tests(TestStatus::is_failure);
            let message = format!(
                "on {branch}, {} passed and {} failed, such as {}",
                counted(passed.len(), "test"),
                failed.len(),
                clip(&failed[0].to_string(), LINE_CHARS)
            );
            let fix = "Only new failures will count. If these pass elsewhere, they may need `readable` \
                       or `network`.";
            diagnosis.warn("verify", &message, fix);
        }
        self.record_source_check(gate, diagnosis);
    }

    /// Warns that the gate runs another command than this one, which may have checked more.
    pub fn warn_that_it_is_passed_over(&self, diagnosis: &mut Diagnosis) {
        let command = self.verify.command.as_deref().unwrap_or_default();
        let message = format!(
            "`{command}` fails on {}, so the gate may check less than your project does{}",
            self.branch,
            self.quoted_output()
        );
        let fix = "If that command should pass, mend it, bring the commit to the gate, and run this again.";
        diagnosis.warn("verify", &message, fix);
    }

    /// The lines of the output that tell why the run failed, each after a line break.
    fn quoted_output(&self) -> String {
        let lines = telling_lines(&self.run.output).into_iter();
        (lines.map(|line| format!("\n| {}", clip(line, LINE_CHARS)))).collect()
    }

    fn record_source_check(&self, gate: &Gate, diagnosis: &mut Diagnosis) {
        let emptied = format!("with {} emptied", counted(self.emptied, "source file"));
        let ignores = format!("the command passes whatever is pushed: it also passes {emptied}");
        if self.fitness == Fitness::IgnoresSource && self.has_tests {
            let fix = "Make the tests use the code in their own directory, and not an installed copy \
                       or an editable install of another checkout. If verify.setup builds the code, \
                       move the build to the start of the command.";
            diagnosis.fail("source", Error::usage(ignores).with_hint(fix));
        } else if self.fitness == Fitness::IgnoresSource {
            let claimhook = command_in("claimhook", gate.repo().git_dir());
            let fix =
                format!("The project has no test file yet. Run `{claimhook} doctor` once it has.");
            diagnosis.warn("source", &ignores, &fix);
        } else if self.emptied > 0 {
            let message = format!("the command tests the commit: it notices a copy {emptied}");
            diagnosis.record("source", Ok(message));
        }
    }

    /// The programs that the run lacked. The output is the project's text, so it may name no place.
    fn missing_programs(&self) -> Vec<&str> {
        let signs = ["not found", "No such file", "ENOENT"];
        let complaints =
            (self.run.output.lines()).filter(|line| signs.iter().any(|it| line.contains(it)));
        let readable = readable_paths(&self.verify);
        let is_missing = |word: &&str| !word.contains('/') && !has_program(&readable, word);
        complaints.flat_map(words).filter(is_missing).collect()
    }

    /// The paths that `readable` lacks for those programs, as far as this process's `PATH` has them.
    pub fn lacking_paths(&self, gate: &Gate) -> Vec<PathBuf> {
        unreadable_toolchains(gate, &self.verify, &self.missing_programs())
    }

    /// Why these settings do not serve, in one line.
    pub fn summary(&self) -> String {
        let lines = telling_lines(&self.run.output);
        // npm starts with a line that has only a code.
        let tells_cause = |line: &&&str| names_error(line) && !line.contains(" error code ");
        let line = lines.iter().find(tells_cause).or(lines.last());
        let line = clip(line.map_or("", |it| it.trim()), LINE_CHARS);
        match self.fitness {
            Fitness::CannotInstall => format!("the install step fails: {line}"),
            Fitness::IgnoresSource => "that does not test the commit's source".to_owned(),
            Fitness::HasNoTests => "that finds no test".to_owned(),
            Fitness::PartlyPasses(_) => "some tests fail".to_owned(),
            Fitness::Passes => "that passes".to_owned(),
            Fitness::Fails => format!("that fails: {line}"),
        }
    }

    /// The error for a run that shows no passing tests.
    fn failure(&self, gate: &Gate) -> Error {
        let how = match (self.run.ending, &self.run.report) {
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
        let (branch, output) = (&self.branch, self.quoted_output());
        let cause = format!("in the sandbox, on {branch}, the command {how}{output}");
        Error::usage(cause).with_hint(self.cure(gate))
    }

    fn cure(&self, gate: &Gate) -> String {
        let (lacking, policy) = (self.lacking_paths(gate), gate.policy_path());
        let table = format!("under [verify] in {}", policy.display());
        let says = |signs: &[&str]| signs.iter().any(|sign| self.run.output.contains(sign));
        let own_words = [&self.verify.setup, &self.verify.command]
            .into_iter()
            .flatten();
        let own_words = Vec::from_iter(own_words.flat_map(|text| words(text)));
        let absent = self.missing_programs().into_iter().find(|program| {
            let is_said = |words| self.run.output.contains(&format!(" {program}: {words}"));
            own_words.contains(program) && (is_said("not found") || is_said("command not found"))
        });
        let is_install = self.fitness == Fitness::CannotInstall;
        if !lacking.is_empty() {
            let paths =
                toml::Value::from(Vec::from_iter(lacking.iter().filter_map(|it| it.to_str())));
            format!("`readable` lacks {paths}. Add what pushed code may read, {table}.")
        } else if let Some(program) = absent {
            let install = install_command(gate.repo().git_dir());
            format!("Install {program}, and run `{install} --verify` with it on PATH.")
        } else if is_install
            && says(&[
                "401",
                "403 Forbidden",
                "Unauthorized",
                "ENEEDAUTH",
                "Proxy Authentication",
            ])
        {
            format!(
                "The registry wants a token, and the install step gets none. Name its variable in pass_env, {table}."
            )
        } else if is_install && tells_of_outage(&self.run) {
            format!(
                "A registry is out of reach. Try again once it answers, or give your mirror's variables in setup_env, {table}."
            )
        } else if is_install {
            format!(
                "Mend what the project asks to install. Or set setup, {table}, to what installs it in a fresh clone."
            )
        } else if tells_of_outage(&self.run) {
            format!(
                "The tests have no network. Have setup fetch what they need, or set network = true, {table}."
            )
        } else {
            format!(
                "Mend the tests, or give the command that runs them in a fresh clone: as --verify \
                 COMMAND, or {table}. It gets no network, and of home directories only what \
                 `readable` names. Until it passes, only a push that makes it pass can land."
            )
        }
    }
}

/// The first lines of `output` that name an error, which mostly give the cause, and then its last lines.
fn telling_lines(output: &str) -> Vec<&str> {
    let lines = output.split(['\n', '\r']);
    let lines = Vec::from_iter(lines.filter(|it| !it.trim().is_empty()));
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LAST_LINES));
    let errors = earlier.iter().filter(|line| names_error(line));
    errors.take(ERROR_LINES).chain(last).copied().collect()
}

/// Whether `line` tells of an error, and is not the title of a test that expects one.
fn names_error(line: &str) -> bool {
    const SIGNS: &[&str] = &[
        "Error:",
        "error:",
        "error ",
        "ERROR",
        "ERR!",
        "ERR_",
        "FAIL",
        "not found",
        "No such",
        "Cannot",
        "fatal",
        "panicked",
    ];
    let is_pass = ["ok ", "✓", "✔"]
        .iter()
        .any(|it| line.trim_start().starts_with(it));
    !is_pass && SIGNS.iter().any(|sign| line.contains(sign))
}

/// The words of shell `text` that could name a program or a file.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"/._+-@".contains(c))
        .filter(|word| !word.is_empty())
}

/// Whether `tree` has tests, and its source files, each with what is left when it is emptied.
fn list_source(
    gate: &Gate,
    tree: Id,
    command: &str,
) -> Result<(bool, Vec<(PathBuf, &'static str)>)> {
    let (paths, mut has_tests, mut source) = (&gate.policy().paths, false, Vec::new());
    for entry in gate.repo().export(tree)?.entries() {
        let path = entry.path.to_string_lossy();
        let is_file = matches!(entry.kind, ExportKind::File | ExportKind::Executable);
        has_tests |= is_file && paths.is_test(&path);
        // A file that the command names may be a script that starts the tests.
        let is_named = || words(command).any(|word| word.trim_start_matches("./") == path);
        if is_file && paths.is_source(&path) && !is_named() {
            source.push((entry.path.clone(), stand_in(&entry.path)));
        }
    }
    Ok((has_tests, source))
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

/// The paths of these `programs`, as this process's `PATH` has them, that `verify` does not show yet.
pub(super) fn unreadable_toolchains(
    gate: &Gate,
    verify: &VerifyPolicy,
    programs: &[&str],
) -> Vec<PathBuf> {
    let mut paths = find_toolchains(programs, gate.environment());
    for readable in readable_paths(verify) {
        paths.retain(|path| !path.starts_with(&readable));
    }
    paths
}
