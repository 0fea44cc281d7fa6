//! The text that `init` keeps in `AGENTS.md`.

use claimhook_core::policy::Policy;
use claimhook_core::text::one_line;
use claimhook_gate::{is_local_gate, open_repo};

use crate::gate_access::gate_dir;

use crate::upstream::Upstream;

const PROTOCOL: &str = include_str!("agents.md");

/// The opening for a gate on a server, which every clone pushes to.
const ON_A_SERVER: &str = "This repository's server checks every push against a claim.";

/// The opening for a local gate. The file also goes to colleagues who have no gate.
const LOCAL: &str = "This section applies only if `git remote -v` shows a claimhook gate: a directory on this machine that has a
`claimhook.toml`. If it shows none, skip the section: write no claim, and commit and push as usual.

The gate checks every push to it against a claim.";

/// The rule of proof. It follows words that say whether it applies.
const PROOF: &str = "a tick needs a test that fails on the old code and passes on yours, unless the item has its own
  `<!-- check: ... -->`, which must pass. Commit the test with the code, in a test directory or a file named `test*`,
  `*_test.*`, `*.test.*` or `*.spec.*`. If no test can show the item, as for docs, add `\"no_test\": \"the reason\"` to the
  claim, and the judge or a person decides.";

/// The text for the gate of `upstream`, which has `policy`.
pub(crate) fn agent_instructions(upstream: &Upstream, policy: &Policy) -> String {
    let gate = gate_dir(&upstream.repo, &upstream.remote).and_then(|dir| open_repo(&dir).ok());
    let is_local = gate.as_ref().is_some_and(is_local_gate);
    let mut verify = String::new();
    if let Some(command) = &policy.verify.command {
        verify += &format!(
            "- The gate runs `{}` on a clean copy of your commit, and it must pass.\n  \
             Files that you did not commit are not there. Do not change what decides which tests run.\n",
            one_line(command)
        );
    }
    // The policy can change after this is written, so the rule is told either way.
    verify += &if policy.verify.require_proof {
        format!("- The gate has `require_proof`: {PROOF}")
    } else {
        format!("- Where the gate has `require_proof`, {PROOF}")
    };
    PROTOCOL
        .replace("@SCOPE@", if is_local { LOCAL } else { ON_A_SERVER })
        .replace("@CHECKLIST@", &policy.checklist)
        .replace("@VERIFY@", &verify)
}
