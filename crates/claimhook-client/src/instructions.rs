//! The text that `init` keeps in `AGENTS.md`.

use claimhook_core::policy::Policy;
use claimhook_core::text::one_line;

const PROTOCOL: &str = include_str!("agents.md");

/// The rule of proof. It follows words that say whether it applies.
const PROOF: &str = "a tick needs a test that fails on the old code and passes on yours, unless the item has its own
  `<!-- check: ... -->`, which must pass. Commit the test with the code, in a test directory or a file named `test*`,
  `*_test.*`, `*.test.*` or `*.spec.*`. If no test can show the item, as for docs, add `\"no_test\": \"the reason\"` to the
  claim, and a person decides.";

/// The text for a gate with `policy`.
pub(crate) fn agent_instructions(policy: &Policy) -> String {
    let mut verify = String::new();
    if let Some(command) = &policy.verify.command {
        verify += &format!(
            "- The server runs `{}` on a clean copy of your commit, and it must pass.\n  \
             Files that you did not commit are not there. Do not change what decides which tests run.\n",
            one_line(command)
        );
    }
    // The policy can change after this is written, so the rule is told either way.
    verify += &if policy.verify.require_proof {
        format!("- The server has `require_proof`: {PROOF}")
    } else {
        format!("- Where the server has `require_proof`, {PROOF}")
    };
    PROTOCOL
        .replace("@CHECKLIST@", &policy.checklist)
        .replace("@VERIFY@", &verify)
}
