//! `PROTECTED_PATH` and `REVIEW_PATH`: paths that only an operator changes, or that a person must
//! see.

use crate::change::Change;
use crate::claim::is_claim_path;
use crate::finding::{Code, Finding};
use crate::policy::patterns::Patterns;

/// The finding for a change that `commit` makes to a protected path. Each commit is checked,
/// because a change stays in the history even if a later commit undoes it.
pub fn protected(patterns: &Patterns, change: &Change, commit: &str) -> Option<Finding> {
    let pattern = pattern_for(patterns, change)?;
    let message = format!(
        "was {} in commit {commit}, and {pattern} is protected",
        change.verb()
    );
    let fix = "Only an operator may change it. Take the change out of your commits: undoing it \
               in a later one is not enough.";
    Some(Finding::new(Code::ProtectedPath, message, fix).at(change.name()))
}

/// The finding for a change to a path that a person must review.
pub fn review(patterns: &Patterns, change: &Change) -> Option<Finding> {
    let pattern = pattern_for(patterns, change)?;
    let message = format!(
        "was {}, and a person reviews every change to {pattern}",
        change.verb()
    );
    let fix = "Nothing to mend: an operator will approve or reject it.";
    Some(Finding::new(Code::ReviewPath, message, fix).at(change.name()))
}

/// The pattern that covers the changed path or, for a symlink or submodule, anything below it.
/// Claim files are never guarded.
fn pattern_for<'a>(patterns: &'a Patterns, change: &Change) -> Option<&'a str> {
    if is_claim_path(&change.path) {
        return None;
    }
    let is_link = [&change.old, &change.new]
        .into_iter()
        .flatten()
        .any(|entry| !entry.is_file());
    patterns
        .find_disguised(&change.path)
        .or_else(|| is_link.then(|| patterns.find_below(&change.path)).flatten())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{EntryKind, TreeEntry};

    #[test]
    fn a_link_cannot_stand_in_for_a_protected_directory_s_parent() {
        let patterns =
            Patterns::new(vec![".github/workflows/".to_owned(), "*.json".to_owned()]).unwrap();
        for (path, kind, expected) in [
            (".github", EntryKind::Symlink, true),
            (".github", EntryKind::Submodule, true),
            (".github", EntryKind::File, false),
            ("a.json", EntryKind::File, true),
            (".claim/claim.json", EntryKind::File, false),
        ] {
            let change = Change {
                path: path.into(),
                old: None,
                new: Some(TreeEntry {
                    kind,
                    id: "1".into(),
                    bytes: 0,
                }),
            };
            assert_eq!(
                protected(&patterns, &change, "c").is_some(),
                expected,
                "{path} as {kind:?}"
            );
        }
    }
}
