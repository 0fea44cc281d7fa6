//! What a judge's findings may do to a push, given its authority.

use claimhook_core::finding::Finding;
use claimhook_core::policy::Authority;

/// What the judge holds against one claim.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ruling {
    /// The findings that stop the push.
    pub findings: Vec<Finding>,
    /// The findings that are only shown and logged.
    pub advice: Vec<Finding>,
    /// Whether the ticked items passed on a toss-up, which stops nothing and confirms nothing.
    pub(crate) doubts_items: bool,
}

impl Ruling {
    /// Whether the judge answered every question about the claim, and found it true.
    pub fn upholds_claim(&self) -> bool {
        self.findings.is_empty() && self.advice.is_empty() && !self.doubts_items
    }

    /// Adds `finding`, with no more force than `authority` allows.
    pub(crate) fn add(&mut self, finding: Finding, authority: Authority) {
        match authority {
            Authority::Advise => self.advice.push(finding),
            Authority::Park if finding.strikes() => self.findings.push(finding.left_for_review()),
            _ => self.findings.push(finding),
        }
    }
}
