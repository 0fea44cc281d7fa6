//! Asks each of the policy's judges one true and one false question.

use claimhook_core::error::Error;
use claimhook_core::policy::Authority;
use claimhook_judge::SelfTest;

use crate::diagnosis::Diagnosis;
use crate::gate::Gate;

/// Adds the checks of the judge, and of the second judge if there is one.
pub fn check_judges(gate: &Gate, diagnosis: &mut Diagnosis) {
    let Some(judge) = gate.judge() else {
        return diagnosis.warn(
            "judge",
            "none is configured, so no description is held against its diff",
            "Set url and model under [judge].",
        );
    };
    for (test, prefix) in judge.self_tests().zip(["", "[judge.second]: "]) {
        match test {
            Ok(test) => record_answers(test, prefix, diagnosis),
            Err(error) => {
                let cause = format!("{prefix}{}", error.cause());
                diagnosis.fail("judge", Error::environment(cause));
            }
        }
    }
    if judge.authority() == Authority::Advise {
        diagnosis.warn(
            "judge",
            "it only advises, so a claim that it finds false still lands",
            "Once its advice in `claimhook log` is sound, set authority to \"park\" or \"reject\".",
        );
    }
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
             `claimhook eval` scores both.",
        );
    }
    if test.lacks_probabilities {
        diagnosis.warn(
            "judge",
            &format!("{prefix}the endpoint gives no probabilities, so min_confidence does nothing"),
            "Use an endpoint that gives logprobs, or score this one with `claimhook eval` \
             and set min_confidence = 0.",
        );
    }
}
