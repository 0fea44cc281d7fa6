//! The words of verify's findings.
//!
//! A message is one line, followed by the end of the command's output on lines of their own.

use claimhook_core::change::Change;
use claimhook_core::checklist::Item;
use claimhook_core::error::Error;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::paths::is_manifest;
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, counted, one_line};
use claimhook_sandbox::{CommandRun, Ending, ReportFault, TestId};

use super::changed_tests::AddedTest;
use super::proof::{Doubt, MissingProof};

/// The most lines of output that a message has, and the most characters of each. A decision keeps
/// the last of them that it has room for.
const OUTPUT_LINES: usize = 40;
const LINE_CHARS: usize = 300;

/// How many tests or items a message names.
const MAX_NAMED: usize = 4;

/// The status with which a shell ends when it finds no such program.
const NOT_FOUND_STATUS: i32 = 127;

const NO_STRIKE: &str = "This costs no strike.";

/// `VERIFY_FAILED` for the verify command, which failed in `run` with these new failing `tests`.
pub(crate) fn suite_failed(policy: &VerifyPolicy, run: &CommandRun, tests: &[TestId]) -> Finding {
    if run.ending == Ending::SetupFailed {
        let setup = quoted(policy.setup.as_deref().unwrap_or_default());
        let message = format!("the install step {setup} fails in a clean copy of this commit");
        let fix = "Run it on what you committed. Declare each package in the manifest, with a name and \
                   a version that exist, and commit the lock file that goes with it.";
        return Finding::new(Code::VerifyFailed, with_output(&message, &run.output), fix);
    }
    let mut message = how_it_ended(policy, run) + " in a clean copy of this commit";
    if !tests.is_empty() {
        message += &format!("; failing anew: {}", list(tests));
    }
    if tests
        .iter()
        .any(|test| test.name.contains(" [#") && !test.is_unlisted())
    {
        message += "; tests that share a name cannot be told apart, so give a new one its own";
    }
    let fix = "Run that command on what you committed, and mend the code until it passes. Files \
               that git ignores are not in the copy. Do not remove or skip tests.";
    Finding::new(Code::VerifyFailed, with_output(&message, &run.output), fix)
}

/// `VERIFY_FAILED` for the check `command` of `item`, or `VERIFY_UNAVAILABLE` if the server lacks
/// a program that it names.
pub(crate) fn check_failed(
    policy: &VerifyPolicy,
    item: &Item,
    command: &str,
    run: &CommandRun,
) -> Finding {
    let message = format!(
        "the check of {}, {}, {}",
        titles(&[item]),
        quoted(command),
        ending(policy, run)
    );
    if run.ending == Ending::Exited(NOT_FOUND_STATUS)
        && let Some(program) = missing_program(command, &run.output)
    {
        let message = format!("{message}: the gate has no program {}", quoted(program));
        let fix = "An operator installs it on the server, or adds its directory to \
                   verify.readable. Then push again.";
        return unavailable(with_output(&message, &run.output), fix);
    }
    let fix = "Finish the item until that command passes on what you committed, or set its box \
               back to [ ].";
    Finding::new(Code::VerifyFailed, with_output(&message, &run.output), fix)
}

/// The word of `command` for which the shell says in `output` that it found no program.
///
/// A word with a slash is a file of the project, which the work may have had to make.
fn missing_program<'a>(command: &'a str, output: &str) -> Option<&'a str> {
    let complaint = output.lines().rfind(|line| line.starts_with("sh: "))?;
    let about = (complaint.strip_suffix(": not found"))
        .or_else(|| complaint.strip_suffix(": command not found"))?;
    let (_, name) = about.rsplit_once(": ")?;
    let mut words = command.split(|c: char| c.is_whitespace() || "()&|;'\"".contains(c));
    words.find(|word| *word == name && !word.contains('/'))
}

/// The finding for new `tests` that the report of a failing `run` leaves out. They are the pusher's
/// fault if the output names one of their files. Otherwise the command may not be meant to run them.
pub(crate) fn tests_left_out(command: &str, run: &CommandRun, tests: &[&AddedTest]) -> Finding {
    let names = tests.iter().map(|test| match &test.name {
        Some(name) => format!("{}::{}", test.path, mask(name)),
        None => test.path.clone(),
    });
    let message = format!(
        "{} fails, as it does on the accepted branch, and its report leaves out what is new: {}",
        quoted(command),
        list(&Vec::from_iter(names))
    );
    let message = with_output(&message, &run.output);
    let fix =
        "A test that is not reported has not passed. Make its file load and the command run it.";
    let is_named = |test: &&AddedTest| {
        run.output
            .contains(test.path.rsplit('/').next().unwrap_or_default())
    };
    if tests.iter().any(is_named) {
        return Finding::new(Code::VerifyFailed, message, fix);
    }
    let fix = format!("{fix} If the command is not meant to, a person approves this push.");
    unavailable(message, &fix)
}

/// Adds to the fix of a failure that the work may need packages, if `changes` has a manifest and the
/// gate has no install step.
pub(crate) fn note_manifest(policy: &VerifyPolicy, finding: &mut Finding, changes: &[Change]) {
    let Some(path) = changes
        .iter()
        .map(Change::name)
        .find(|path| policy.setup.is_none() && is_manifest(path))
    else {
        return;
    };
    finding.fix = format!(
        "This change also touches {}, a manifest or lock file. If it needs a new package, the gate \
         cannot install that until an operator sets verify.setup. Otherwise: {}",
        clip(&path, 200),
        finding.fix
    );
}

/// `VERIFY_UNAVAILABLE` for a command that shows nothing in `run`, and no more on the base.
pub(crate) fn base_fails_too(policy: &VerifyPolicy, run: &CommandRun) -> Finding {
    let message = how_it_ended(policy, run)
        + ", and does not pass on the accepted branch either, so this work cannot be verified";
    let fix = "Push work that makes the command pass. If the fault is the server's, an operator \
               runs `claimhook doctor` there.";
    unavailable(with_output(&message, &run.output), fix)
}

/// `VERIFY_UNAVAILABLE` for an install step that failed in `run` through no fault of the change.
pub(crate) fn cannot_install(policy: &VerifyPolicy, run: &CommandRun) -> Box<Finding> {
    let setup = quoted(policy.setup.as_deref().unwrap_or_default());
    let message =
        format!("the install step {setup} cannot get its packages; a registry may be down");
    let fix = "Push again later. If it lasts, an operator runs `claimhook doctor` on the server.";
    Box::new(unavailable(with_output(&message, &run.output), fix))
}

/// `UNPROVEN` for `items`, which are ticked in a commit that suggests no test command.
pub(crate) fn no_command(items: &[&Item], no_test: Option<&str>) -> Finding {
    let message = format!(
        "nothing shows that {} is done: the project has no test command yet",
        titles(items)
    );
    let fix = "Set up the project at the top of the repository, with one test that passes: a \
               package.json with a test script, a pyproject.toml, Cargo.toml, go.mod, pom.xml or \
               CMakeLists.txt, or a Makefile with a test target.";
    left_for_review_if(no_test, message, fix)
}

/// `VERIFY_UNAVAILABLE` for a command whose report has no test that ran.
pub(crate) fn no_test_ran(policy: &VerifyPolicy, run: &CommandRun) -> Finding {
    let message = how_it_ended(policy, run) + ", which proves nothing";
    let fix = "Push the work with a test that runs and passes.";
    unavailable(with_output(&message, &run.output), fix)
}

/// `VERIFY_UNAVAILABLE` for a push whose `push_secs` have passed.
pub(crate) fn out_of_time(push_secs: u64) -> Box<Finding> {
    let message = format!("verifying this push took more than push_secs, {push_secs} s");
    let fix = "Push the same commits again: the runs that finished are remembered. If one run \
               alone takes that long, an operator raises verify.push_secs.";
    Box::new(unavailable(message, fix))
}

/// `VERIFY_UNAVAILABLE` for a server that cannot run the command, with what its sandbox printed.
pub(crate) fn cannot_verify(cause: &str, output: &str) -> Box<Finding> {
    let message = format!("the work could not be verified: {}", clip(cause, 500));
    let fix = "An operator runs `claimhook doctor` on the server. Then push again.";
    Box::new(unavailable(with_output(&message, output), fix))
}

/// The same for an `error` in preparing a run.
pub(crate) fn cannot_run(error: impl Into<Error>) -> Box<Finding> {
    cannot_verify(&error.into().to_string(), "")
}

/// `VERIFY_UNAVAILABLE` for `items` that need proof, where the runs show nothing either way.
pub(crate) fn proof_inconclusive(items: &[&Item], doubt: Doubt) -> Finding {
    let cause = match doubt {
        Doubt::RunWithoutUnusable => {
            "without the rest of the change, its tests hit a limit or left a broken report"
        }
        Doubt::FlakyWithChange => "what fails without the change also failed once with it",
    };
    let message = format!(
        "the runs neither prove nor disprove {}: {cause}",
        titles(items)
    );
    let fix = "Add a test that always passes with the change and fails promptly without it, or \
               push again later.";
    unavailable(message, fix)
}

/// `TESTS_WEAKENED` for `tests` that passed before and no longer run.
pub(crate) fn tests_lost(tests: &[TestId]) -> Finding {
    let message = format!(
        "by the test report, {} passed before and did not run now: {}",
        counted(tests.len(), "test"),
        list(tests)
    );
    let fix = "Make each of them run and pass again. If the item calls for it to go, the judge or a person decides.";
    Finding::new(Code::TestsWeakened, message, fix)
}

/// `UNPROVEN` for `items`. With a reason in `no_test` it is left to a person.
pub(crate) fn unproven(
    command: &str,
    items: &[&Item],
    missing: MissingProof,
    no_test: Option<&str>,
) -> Finding {
    let (cause, step) = match missing {
        MissingProof::NoTestChanged => (
            "the push adds or changes no test, and mends none that failed",
            "Add a test of what the item asks for",
        ),
        MissingProof::PassesWithout => (
            "no test fails when the old code is given this push's tests",
            "Do the item's work, and make a test assert its result, not a comment or that a file \
             exists",
        ),
        MissingProof::CannotFail => (
            "the command still passes when a failure is added at the end of this push's tests",
            "Do not let the code end the test run or set its exit status. Do the item's work",
        ),
        MissingProof::OnlyTestsChanged => (
            "the push changes nothing but tests",
            "Commit the code that the item asks for, together with its test. All below a directory \
             such as tests, spec, testing, fixtures or mocks counts as tests",
        ),
    };
    let message = format!("nothing shows that {} is done: {cause}", titles(items));
    let fix = format!(
        "{step}. The test must fail on the old code and pass on yours, be run by {}, and be in a \
         test directory, in a file named as your language names its tests, or under Rust's \
         #[cfg(test)]. List it in the claim. If no test can show this item, as for docs, add \
         \"no_test\": \"the reason\" to the claim, and the judge or a person decides.",
        quoted(command)
    );
    left_for_review_if(no_test, message, &fix)
}

/// `UNPROVEN`, which is left to a person if the claim gives a reason in `no_test`.
fn left_for_review_if(no_test: Option<&str>, message: String, fix: &str) -> Finding {
    let Some(reason) = no_test else {
        return Finding::new(Code::Unproven, message, fix);
    };
    let reason = clip(reason, 500);
    let message = match reason.is_empty() {
        true => message,
        false => format!("{message}. The claim says why there is no test: {reason}"),
    };
    let fix = format!("A person decides. Go on to other work. {NO_STRIKE}");
    Finding::new(Code::Unproven, message, fix).left_for_review()
}

fn unavailable(message: String, fix: &str) -> Finding {
    Finding::new(
        Code::VerifyUnavailable,
        message,
        format!("{fix} {NO_STRIKE}"),
    )
}

/// How a decision names a flaky `command`.
pub fn quoted(command: &str) -> String {
    format!("`{}`", one_line(&clip(command, 200)))
}

/// The verify command, and how its `run` went wrong.
fn how_it_ended(policy: &VerifyPolicy, run: &CommandRun) -> String {
    let command = policy.command.as_deref().unwrap_or_default();
    format!("{} {}", quoted(command), ending(policy, run))
}

/// How `run` went wrong, as words that follow its command.
fn ending(policy: &VerifyPolicy, run: &CommandRun) -> String {
    let report = clip(policy.report.as_deref().unwrap_or_default(), 100);
    match (run.ending, &run.report) {
        (Ending::Exited(0), Ok(tests)) if tests.any_failed() || tests.any_passed() => {
            "reported failing tests".to_owned()
        }
        (Ending::Exited(0), Ok(_)) => "ran no test".to_owned(),
        (Ending::Exited(0), Err(ReportFault::Unreadable(cause))) => {
            format!("wrote a report that cannot be read ({})", clip(cause, 200))
        }
        (Ending::Exited(0), Err(_)) => format!("exited 0 but wrote no report at {report}"),
        (Ending::Exited(status), _) => format!("failed with status {status}"),
        (ending @ Ending::OutOfMemory(_), _) => format!("{ending} (verify.memory_mb)"),
        (ending, _) => ending.to_string(),
    }
}

fn titles(items: &[&Item]) -> String {
    let titles: Vec<String> = items
        .iter()
        .map(|item| format!("\"{}\"", clip(&item.title, 80)))
        .collect();
    list(&titles)
}

fn list(names: &[impl ToString]) -> String {
    let shown = names.iter().take(MAX_NAMED);
    let shown: Vec<String> = shown
        .map(|name| clip(&name.to_string(), 120).into_owned())
        .collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `message` on one line, then the last lines of `output`.
fn with_output(message: &str, output: &str) -> String {
    format!("{}\n{}", one_line(message), end_of(output))
        .trim_end_matches('\n')
        .to_owned()
}

/// The last lines of `output` that are not blank.
pub(super) fn end_of(output: &str) -> String {
    let last_lines = output.lines().rev().filter(|line| !line.trim().is_empty());
    let mut lines: Vec<String> = last_lines.take(OUTPUT_LINES).map(as_shown).collect();
    lines.reverse();
    lines.join("\n")
}

/// `line` as a terminal would show it. Of a progress bar, that is only the last drawing.
fn as_shown(line: &str) -> String {
    let drawn = line.trim_end().rsplit('\r').next().unwrap_or(line);
    clip(&one_line(&drawn.replace('\t', "    ")), LINE_CHARS).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_ends_with_the_last_line_of_any_output() {
        let long_lines = format!("{}\n", "한".repeat(900)).repeat(99);
        let message = with_output(
            "it\nfailed",
            &format!("{long_lines}\n1%\r100%\r\n\tlast\u{1b}\n"),
        );
        assert!(message.starts_with("it\\nfailed\n한"), "{message}");
        assert!(message.ends_with("…\n100%\n    last\\u{1b}"), "{message}");
        assert_eq!(message.lines().count(), 1 + OUTPUT_LINES);
    }

    #[test]
    fn only_a_bare_name_in_the_command_itself_is_the_server_s() {
        for (command, output, expected) in [
            ("ruff check .", "sh: 1: ruff: not found\n", Some("ruff")),
            (
                "(cd web&&tsc)",
                "sh: line 1: tsc: command not found",
                Some("tsc"),
            ),
            ("./bin/tool", "sh: 1: ./bin/tool: not found", None),
            ("sh run.sh", "sh: 1: typo: not found", None),
            ("./tool get key", "tool: key: not found", None),
        ] {
            assert_eq!(missing_program(command, output), expected, "{command}");
        }
    }
}
