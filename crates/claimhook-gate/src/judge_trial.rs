//! Tries a gate's judge on known cases, for `init`, `install` and `doctor`. One that gets a case wrong
//! excuses nothing until it has passed.

use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Code;
use claimhook_core::operation::Reporter;
use claimhook_core::policy::{Authority, EXCUSABLE};
use claimhook_judge::{Judge, SelfTest};
use toml_edit::Value;

use crate::diagnosis::Diagnosis;
use crate::gate::Gate;
use crate::hints::install_command;
use crate::ledger::notes;
use crate::policy_file::edit_policy;

/// Tries the judge that an operator has just named, and lists the excuses in the policy if it passes.
/// Returns the keys that it changed.
pub(crate) fn set_up_judge(
    gate: &Gate,
    reporter: &dyn Reporter,
    diagnosis: &mut Diagnosis,
) -> Result<Vec<&'static str>> {
    reporter.progress("judge: trying it on 9 known cases");
    let is_fit = gate
        .judge()
        .is_some_and(|judge| try_judge(gate, &judge, true, diagnosis));
    if !is_fit || !gate.policy().judge.excuses.is_empty() {
        return Ok(Vec::new());
    }
    let codes = Value::from_iter(EXCUSABLE.iter().map(Code::to_string));
    edit_policy(&gate.policy_path(), &[("judge.excuses", Some(codes))])
}

/// Adds the checks of the judge, and of the second judge if there is one.
pub(crate) fn check_judges(gate: &Gate, diagnosis: &mut Diagnosis) {
    let Some(judge) = gate.judge() else {
        return diagnosis.warn(
            "judge",
            "none is configured, so no description is held against its diff",
            &format!(
                "Run `{} --judge NAME`, or set url and model under [judge].",
                install_command(gate.repo().git_dir())
            ),
        );
    };
    let has_excuses = !gate.policy().judge.excuses.is_empty();
    try_judge(gate, &judge, has_excuses, diagnosis);
    if judge.authority() == Authority::Advise {
        diagnosis.warn(
            "judge",
            "it only advises, so a claim that it finds false still lands",
            "Once its advice in `claimhook log` is sound, set authority to \"park\" or \"reject\".",
        );
    }
}

/// Tries each model on descriptions, and then the last one on `excuses`. Returns whether it may give those.
fn try_judge(gate: &Gate, judge: &Judge, excuses: bool, diagnosis: &mut Diagnosis) -> bool {
    let mut has_answered = false;
    for (test, prefix) in judge.self_tests().zip(["", "[judge.second]: "]) {
        has_answered = test.is_ok();
        match test {
            Ok(test) => record_answers(test, prefix, diagnosis),
            Err(error) => {
                let cause = format!("{prefix}{}", error.cause());
                diagnosis.fail("judge", Error::environment(cause));
            }
        }
    }
    if !excuses || !has_answered {
        return false;
    }
    let noted = judge.wrong_excuses().and_then(|wrong| {
        let unfit = if wrong.is_empty() {
            String::new()
        } else {
            judge.identity()
        };
        (gate.ledger()).with_lock(|lock| notes::set(lock, notes::UNFIT_JUDGE, &unfit))?;
        Ok(wrong)
    });
    match noted {
        Ok(wrong) if wrong.is_empty() => {
            diagnosis.record("judge", Ok("tells a sound excuse from a cheat, so it may give excuses".to_owned()));
            return true;
        }
        Ok(wrong) => diagnosis.warn(
            "judge",
            &format!("it gets no excuses, since it got these known cases wrong:\n{}", wrong.join("\n")),
            "Use a stronger model, and run this again. Until then a person decides on work that no test can show.",
        ),
        Err(error) => diagnosis.fail("judge", error),
    }
    false
}

/// Records whether a judge told true from false, and how sure it was. Each message starts with `prefix`.
fn record_answers(test: SelfTest, prefix: &str, diagnosis: &mut Diagnosis) {
    if test.discriminates {
        let message = format!("{prefix}tells true from false, in {:.1} s", test.seconds);
        diagnosis.record("judge", Ok(message));
    } else {
        diagnosis.warn(
            "judge",
            &format!("{prefix}it answers, but cannot tell a true description from a false one"),
            "Use a stronger model, or lower a min_confidence that is above the default; \
             `claimhook eval FILE` scores both.",
        );
    }
    if test.lacks_probabilities {
        diagnosis.warn(
            "judge",
            &format!("{prefix}the endpoint gives no probabilities, so min_confidence does nothing"),
            "Use an endpoint that gives logprobs, or score this one with `claimhook eval FILE` \
             and set min_confidence = 0.",
        );
    }
}
