//! What `install`, `init` and `doctor` say of a gate and a clone.

use anstream::println;
use anstyle::AnsiColor::{Green, Red, Yellow};
use claimhook_client::init::{InitSummary, LocalGate};
use claimhook_client::stop_hook::InstalledStopHook;
use claimhook_core::policy::VerifyPolicy;
use claimhook_core::text::one_line;
use claimhook_gate::doctor::{Diagnosis, DoctorCheck, DoctorStatus};
use claimhook_gate::install::Installation;
use claimhook_gate::verify::trial::MissingVerify;

/// Lines up what follows a check's first line with its message.
const CHECK_INDENT: &str = "                  ";

/// Prints where the gate is, its main settings, and whether anything will check the work.
pub(crate) fn print_installation(installation: &Installation, trial: &Diagnosis) {
    print_settings(installation);
    installation
        .missing_verify
        .iter()
        .for_each(print_missing_verify);
    print_diagnosis(&installation.judge_trial);
    print_verify_trial(trial);
}

fn print_settings(installation: &Installation) {
    let judge = installation
        .judge
        .as_deref()
        .unwrap_or("none: the exact checks alone decide");
    let pusher = match &installation.pusher_env {
        Some(variable) => format!("${variable}"),
        None => "the Unix user".to_owned(),
    };
    let operators = match installation.operators.as_slice() {
        [] => "none".to_owned(),
        names => names.join(", "),
    };
    println!(
        "The gate is installed in {}.",
        installation.repository.display()
    );
    println!("  policy     {}", installation.policy.display());
    println!("  judge      {}", one_line(judge));
    if !installation.judge_trial.checks().is_empty() {
        println!(
            "             requests for each item: one for each changed file, and usually two or three more"
        );
    }
    if let Some(examiner) = &installation.examiner {
        println!(
            "  examiner   {}, in one session for each version of an item's work",
            one_line(examiner)
        );
    }
    print_verify_settings(&installation.verify);
    println!("  pusher     {pusher}");
    println!("  operators  {operators}");
    if let Some(keys @ [_, ..]) = installation.changed_keys.as_deref() {
        println!("Changed in the policy: {}.", keys.join(", "));
    }
}

fn print_verify_settings(verify: &VerifyPolicy) {
    let Some(command) = &verify.command else {
        return println!("  verify     none");
    };
    println!("  verify     {}", one_line(command));
    if let Some(setup) = &verify.setup {
        println!(
            "             installs first, with the network: {}",
            one_line(setup)
        );
    }
    if let Some(report) = &verify.report {
        println!("             reads the report {}", one_line(report));
    }
    if verify.require_proof {
        println!(
            "             require_proof = true: a tick needs a test that failed before, or its own check"
        );
    }
    for path in &verify.readable {
        println!(
            "             may read {}",
            one_line(&path.to_string_lossy())
        );
    }
}

fn print_missing_verify(missing: &MissingVerify) {
    let style = Yellow.on_default();
    println!("{style}Warning:{style:#} {}.", missing.message);
    println!("  fix: {}", missing.fix);
}

/// Prints what `init` did, and what is left for the user to do.
pub(crate) fn print_init(summary: &InitSummary) {
    if let Some(gate) = &summary.local_gate {
        print_local_gate(gate);
    }
    println!(
        "A pull or rebase now keeps the unpushed claim, and merges {} item by item.",
        summary.checklist
    );
    if summary.changed_instructions {
        let how = match summary.local_gate {
            Some(_) => "and run `claimhook sync`",
            None => "with a claim or as an operator",
        };
        println!("AGENTS.md now tells agents how to push. Commit it, {how}.");
        println!("  That is for agents that you start yourself. `claimhook run` does not need it.");
    }
    summary.stop_hooks.iter().for_each(print_stop_hook);
    match (&summary.missing_verify, &summary.local_gate) {
        (Some(missing), Some(_)) => print_missing_verify(&MissingVerify {
            fix: "Run this again with --verify COMMAND, the project's test command.".to_owned(),
            ..*missing
        }),
        (missing, _) => missing.iter().for_each(print_missing_verify),
    }
    if let Some(gate) = &summary.local_gate {
        print_diagnosis(&gate.installation.judge_trial);
    }
    print_verify_trial(&summary.verify_trial);
    if let Some(gate) = &summary.local_gate {
        if summary.verify_trial.first_failure().is_some() {
            println!("If the fix is a commit, run `claimhook sync` first.");
        } else if gate.installation.judge_trial.first_failure().is_none() {
            println!("Start a night with `claimhook run --agent NAME`.");
        }
    }
}

fn print_stop_hook(hook: &InstalledStopHook) {
    let (agent, file) = (hook.agent.title, hook.agent.file);
    println!("{file} now has {agent} hear the gate's findings before it stops.");
    if hook.needs_commit {
        println!(
            "  Git tracks that file, so commit the change. It names this machine's claimhook."
        );
    }
    if let Some(requirement) = hook.agent.requirement {
        println!("  {requirement}");
    }
}

fn print_verify_trial(trial: &Diagnosis) {
    print_diagnosis(trial);
    if trial.first_failure().is_some() {
        println!("The gate is made, but cannot prove work yet. After the fix, run this again.");
    }
}

fn print_local_gate(gate: &LocalGate) {
    print_settings(&gate.installation);
    println!(
        "On {}, `git push` now goes to the gate, as the remote `{}`.",
        gate.branch, gate.remote
    );
    println!("  your own commits, unjudged:  claimhook sync");
    if gate.remote == "gate" {
        println!("  publish what was accepted:   claimhook publish --branch NAME");
    }
}

/// Prints each of `doctor`'s checks, with its fix.
pub(crate) fn print_diagnosis(diagnosis: &Diagnosis) {
    diagnosis.checks().iter().for_each(print_doctor_check);
}

fn print_doctor_check(check: &DoctorCheck) {
    let (word, style) = match check.health {
        DoctorStatus::Ok => ("ok", Green.on_default()),
        DoctorStatus::Warning => ("warning", Yellow.on_default()),
        DoctorStatus::Failed => ("FAILED", Red.on_default().bold()),
    };
    let lines: Vec<String> = check.message.lines().map(one_line).collect();
    let message = lines.join(&format!("\n{CHECK_INDENT}"));
    println!("{style}{word:<7}{style:#}  {:<7}  {message}", check.name);
    if let Some(fix) = &check.fix {
        println!("{CHECK_INDENT}fix: {}", one_line(fix));
    }
}
