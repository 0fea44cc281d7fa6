//! Work comes with a readable claim of its own (`CLAIM_MISSING`, `CLAIM_STALE`, `CLAIM_INVALID`), which
//! lists the files that changed and no others (`UNCLAIMED_CHANGE`, `CLAIMED_NOT_CHANGED`).

use crate::change::Change;
use crate::claim::{DEFAULT_PATH, is_claim_path};
use crate::finding::{Code, Finding};
use crate::paths::{fold_case, look_alike};
use crate::work::Work;

/// The finding for work that comes with no new claim. `left_over` is the path of a claim file that
/// was there already.
pub fn absent(left_over: Option<&str>, changes: &[&Change]) -> Finding {
    let misplaced = changes
        .iter()
        .filter(|change| change.new.is_some() && !is_claim_path(&change.path))
        .map(|change| change.name())
        .find(|name| looks_like_claim(name));
    let misplaced = misplaced
        .map(|name| format!(" ({name} is not in that place)"))
        .unwrap_or_default();
    match left_over {
        Some(path) => {
            let message =
                format!("is the claim of earlier work: these commits write no new one{misplaced}");
            let fix = "Rewrite it to describe this push's changes, and commit it.";
            Finding::new(Code::ClaimStale, message, fix).at(path)
        }
        None => {
            let message = format!(
                "is missing{misplaced}: this repository takes work only with a claim that says \
                 what changed"
            );
            let fix = "Write that file, and commit it with the work.";
            Finding::new(Code::ClaimMissing, message, fix).at(DEFAULT_PATH)
        }
    }
}

/// One finding for each of the `faults` of the claim file at `path`.
pub fn invalid(path: &str, faults: &[String]) -> Vec<Finding> {
    let fix = "Make it one JSON file with \"task_id\", \"summary\" and \"changes\", none of them \
               blank, and commit it.";
    faults
        .iter()
        .map(|fault| Finding::new(Code::ClaimInvalid, fault, fix).at(path))
        .collect()
}

/// Whether the file at `path` was probably meant as the claim.
fn looks_like_claim(path: &str) -> bool {
    let path = fold_case(path);
    path == "claim.json" || path.ends_with("/claim.json") || path.starts_with(".claim/claim")
}

/// How many paths on each side are compared for a near miss. The bound keeps the work linear.
const MAX_NEAR_MISSES: usize = 100;

/// One finding for each change that the claim omits, and for each path that it lists in vain.
/// `may_list` says which paths may be listed without having changed.
pub fn file_set(work: &Work<'_>, may_list: impl Fn(&str) -> bool) -> Vec<Finding> {
    let unclaimed = work.unclaimed.iter().map(|change| {
        let message = format!("was {}, but the claim does not list it", change.verb());
        let mut fix =
            "Add an entry to \"changes\" that says what changed, or undo the change.".to_owned();
        if change.old.is_none() {
            fix += " If a build or a test run made it, delete it and have git ignore it.";
        }
        Finding::new(Code::UnclaimedChange, message, fix).at(change.name())
    });
    let near = work.unclaimed.iter().take(MAX_NEAR_MISSES);
    let names: Vec<String> = near.map(|change| change.name()).collect();
    let unchanged = work
        .unchanged
        .iter()
        .filter(|path| !may_list(path.trim_start_matches("./")));
    let unchanged = unchanged.enumerate().map(|(index, path)| {
        let hint = if index < MAX_NEAR_MISSES {
            near_miss_hint(path, &names)
        } else {
            String::new()
        };
        let message = format!("is listed, but these commits do not change it{hint}");
        let fix = "Commit the change if it is missing (see `git status --ignored`), \
                   or take the entry out of \"changes\".";
        Finding::new(Code::ClaimedNotChanged, message, fix).at(path)
    });
    unclaimed.chain(unchanged).collect()
}

/// A hint to append to the message, if `path` was probably meant as one or more of `changed`.
/// Otherwise it is empty.
fn near_miss_hint(path: &str, changed: &[String]) -> String {
    let directory = format!("{}/", path.trim_end_matches('/'));
    let is_meant =
        |name: &&String| look_alike(name, path.trim()) || path.ends_with(&format!("/{name}"));
    if let Some(name) = changed.iter().find(is_meant) {
        format!("; git spells it {name}")
    } else if path.contains('*') || changed.iter().any(|name| name.starts_with(&directory)) {
        "; list each file, not a directory or a glob".to_owned()
    } else {
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{EntryKind, TreeEntry};

    #[test]
    fn a_claim_in_the_wrong_place_is_pointed_out() {
        let new = Some(TreeEntry {
            kind: EntryKind::File,
            id: "1".into(),
            bytes: 1,
        });
        let finding = absent(
            None,
            &[&Change {
                path: ".Claim/Claim.JSON".into(),
                old: None,
                new,
            }],
        );
        assert!(
            finding
                .message
                .contains(".Claim/Claim.JSON is not in that place"),
            "{finding:?}"
        );
    }

    #[test]
    fn a_near_miss_names_its_cause() {
        let changed = ["src/a.py".to_owned()];
        for path in [
            "SRC/a.py",
            "src\\a.py",
            "/home/me/repo/src/a.py",
            " src/a.py",
        ] {
            assert_eq!(
                near_miss_hint(path, &changed),
                "; git spells it src/a.py",
                "{path}"
            );
        }
        assert!(near_miss_hint("src", &changed).contains("not a directory"));
        assert_eq!(near_miss_hint("src/b.py", &changed), "");
    }
}
