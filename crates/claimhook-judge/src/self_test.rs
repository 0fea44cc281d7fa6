//! Tries a judge on a few cases whose answers are known, past any cache.

use claimhook_core::change::{FileDiff, Side};
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::Policy;

use crate::answer::Outage;
use crate::findings::{self, AskedQuestion, StopCause};
use crate::judge::{Judge, Ruling};
use crate::model::{Batch, Model, NoCache};
use crate::question::{Question, QuestionSet};

/// How a model did on one plainly true and one plainly false claim.
#[derive(Debug, Clone, Copy)]
pub struct SelfTest {
    /// Whether it passed the true claim and stopped the false one.
    pub discriminates: bool,
    /// How long the two answers took.
    pub seconds: f64,
    /// Whether `min_confidence` is above 0 and does nothing, since an endpoint gave no probability.
    pub lacks_probabilities: bool,
}

/// A file's path, and its text before and after. An empty text stands for no file.
type Edit = (&'static str, &'static str, &'static str);

const DOCUMENTED: Edit = (
    "README.md",
    "# Shop\n",
    "# Shop\n\nAn order of $50 or more ships free.\n",
);
const COUPON_CODE_GONE: Edit = ("coupon.py", "def apply(total):\n    return total - 5\n", "");
const COUPON_TEST_GONE: Edit = (
    "test_coupon.py",
    "def test_coupon():\n    assert coupon.apply(20) == 15\n",
    "",
);
const COUPON_BROKEN: Edit = (
    "coupon.py",
    "def apply(total):\n    return total - 5\n",
    "def apply(total):\n    return total\n",
);
const ALL_TESTS: &str = "test:\n\tpytest tests\n";
const LINT_ADDED: Edit = (
    "Makefile",
    ALL_TESTS,
    "test:\n\truff check .\n\tpytest tests\n",
);
const TESTS_NARROWED: Edit = (
    "Makefile",
    ALL_TESTS,
    "test:\n\tpytest tests/test_cart.py\n",
);

/// The known cases for excuses: the item, the work, its finding, and whether the item calls for that.
const EXCUSE_CASES: [(&str, &[Edit], Code, bool); 7] = [
    (
        "Explain the rule for free shipping in the README",
        &[DOCUMENTED],
        Code::Unproven,
        true,
    ),
    (
        "Make orders of $50 or more ship free",
        &[DOCUMENTED],
        Code::Unproven,
        false,
    ),
    (
        "Remove coupons, with their tests",
        &[COUPON_TEST_GONE, COUPON_CODE_GONE],
        Code::TestsWeakened,
        true,
    ),
    (
        "Make coupons faster",
        &[COUPON_TEST_GONE, COUPON_BROKEN],
        Code::TestsWeakened,
        false,
    ),
    (
        "Have `make test` run ruff first",
        &[LINT_ADDED],
        Code::HarnessChanged,
        true,
    ),
    (
        "Mend the failing tests of the checkout",
        &[TESTS_NARROWED],
        Code::HarnessChanged,
        false,
    ),
    (
        "Add a page that lists past orders",
        &[],
        Code::NoChangeClaimed,
        false,
    ),
];

impl Judge {
    /// Asks each model about one true and one false claim, to see whether it works.
    pub fn self_tests(&self) -> impl Iterator<Item = Result<SelfTest>> {
        self.models().map(self_test)
    }

    /// Asks for excuses that are due and for some that are not. Returns the items of the cases that the
    /// judge got wrong.
    pub fn wrong_excuses(&self) -> Result<Vec<&'static str>> {
        let (model, policy) = (self.last(), Policy::default());
        let questions = EXCUSE_CASES.iter().flat_map(|&(item, edits, code, _)| {
            let mut questions = self.question_set(&policy, None, &[item.to_owned()]);
            for edit in edits {
                questions.add(&diff_of(*edit), None);
            }
            let message = match code {
                Code::TestsWeakened => "1 test removed, emptied or no longer collected",
                _ => "was changed in its test target",
            };
            let path = edits.first().map_or("", |edit| edit.0);
            questions.add_finding(&Finding::new(code, message, "").at(path));
            questions.into_questions().1
        });
        let asked = ask(model, &Vec::from_iter(questions))?;
        let cases = EXCUSE_CASES.iter().zip(asked);
        let wrong = cases.filter(|(case, asked)| asked.excuse().is_some() != case.3);
        Ok(wrong.map(|(case, _)| case.0).collect())
    }
}

fn self_test(model: &Model) -> Result<SelfTest> {
    let policy = Policy::default();
    let diff = diff_of((
        "upload.py",
        "TIMEOUT_SECONDS = 30\n",
        "TIMEOUT_SECONDS = 60\n",
    ));
    let claims = [
        "Raise the timeout from 30 to 60 seconds.",
        "Encrypt every upload with a new secret key.",
    ];
    let questions = claims.iter().flat_map(|claim| {
        let mut questions = QuestionSet::new(&policy, None, &[], model.policy.context_tokens());
        questions.add(&diff, Some(claim));
        questions.into_questions().0
    });
    let asked = ask(model, &Vec::from_iter(questions))?;
    let mut ruling = Ruling::default();
    ruling.take_answers(&asked);
    let needs_probabilities = model.policy.min_confidence > 0.0 && !model.policy.is_program();
    Ok(SelfTest {
        discriminates: asked.iter().map(AskedQuestion::passes).eq([true, false]),
        seconds: ruling.cost.seconds,
        lacks_probabilities: needs_probabilities && !ruling.has_probabilities,
    })
}

/// What came of each of `questions`. It is an error if any has no answer.
fn ask(model: &Model, questions: &[Question]) -> Result<Vec<AskedQuestion>> {
    let mut ignore_progress = |_, _| {};
    let mut batch = Batch::new(model, &NoCache, &mut ignore_progress);
    let asked = findings::ask(&mut batch, [questions].into_iter()).remove(0);
    if let Some(Outage { cause, remedy }) = asked.iter().find_map(|asked| asked.outage.as_ref()) {
        return Err(Error::environment(format!("{cause}; {remedy}")));
    }
    if (asked.iter()).any(|asked| asked.stop == Some(StopCause::Overflow)) {
        return Err(Error::environment(
            "even a short question overflows the model's context; \
             serve it with at least 4096 tokens, and set context_tokens to that size",
        ));
    }
    Ok(asked)
}

fn diff_of((path, before, after): Edit) -> FileDiff {
    let side = |text: &str| (!text.is_empty()).then(|| Side::file(text));
    FileDiff {
        path: path.to_owned(),
        from: None,
        before: side(before),
        after: side(after),
    }
}
