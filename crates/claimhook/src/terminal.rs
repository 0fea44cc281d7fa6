//! How errors, warnings, progress and JSON reach the terminal.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use claimhook_core::error::{Error, ErrorKind};
use claimhook_core::operation::Reporter;
use claimhook_core::text::{one_line, printable_json};

/// Shows what an operation reports on standard error.
pub(crate) struct Terminal;

impl Reporter for Terminal {
    fn progress(&self, message: &str) {
        anstream::eprintln!("claimhook: {}", one_line(message));
    }

    fn warning(&self, message: &str) {
        anstream::eprintln!("claimhook: warning: {}", one_line(message));
    }

    fn program_output(&self, output: &[u8]) {
        // With no standard error, there is nowhere to say that it is gone.
        let _ = std::io::stderr().write_all(output);
    }
}

/// Prints `error` with its hint, and returns the exit code of its kind.
pub(crate) fn report_error(error: &Error) -> ExitCode {
    let cause = error.to_string();
    let mut lines = cause.lines().map(|line| one_line(line.trim_end()));
    anstream::eprintln!("claimhook: error: {}", lines.next().unwrap_or_default());
    lines.for_each(|line| anstream::eprintln!("  | {line}"));
    if let Some(hint) = error.hint() {
        anstream::eprintln!("  fix: {}", one_line(hint));
    }
    ExitCode::from(error.kind().exit_code())
}

/// The exit code of a command that ran. Unless it `has_succeeded`, its work is declined or unfinished.
pub(crate) fn success_if(has_succeeded: bool) -> ExitCode {
    if has_succeeded {
        return ExitCode::SUCCESS;
    }
    ExitCode::from(ErrorKind::Declined.exit_code())
}

/// Prints `text` as one line, with whatever could break the line or move the cursor escaped.
pub(crate) fn print_line(text: impl Display) {
    anstream::println!("{}", one_line(&text.to_string()));
}

/// Prints a pusher's or an agent's `text` indented, so that none of its lines can pass for ours.
pub(crate) fn print_quoted(text: &str) {
    for line in text.lines() {
        print_line(format_args!("    {}", line.replace('\t', "    ")));
    }
}

/// Prints the `--json` form of a result, on one line.
pub(crate) fn print_json(value: &impl serde::Serialize) {
    anstream::println!("{}", printable_json(&serde_json::json!(value).to_string()));
}

/// Prints `result` as JSON if `is_json`, and otherwise through `view`.
pub(crate) fn print_as<T: serde::Serialize>(is_json: bool, result: &T, view: impl FnOnce(&T)) {
    if is_json {
        print_json(result);
    } else {
        view(result);
    }
}
