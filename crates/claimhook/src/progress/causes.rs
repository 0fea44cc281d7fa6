//! Why each skipped item was skipped.

use std::collections::{HashMap, HashSet};

use claimhook_core::checklist::{Checklist, State};
use claimhook_core::decision::Decision;
use claimhook_core::text::clip;

use super::history::{self, History, requeue_reason};
use super::versions::Versions;
use crate::error::Result;

pub(super) const UNKNOWN: &str = "unknown";

/// The cause that the runner gave for each of the skipped items of `list` that it skipped, by the item's key.
pub(super) fn from_runner(
    list: &Checklist,
    history: &mut History,
    versions: &mut Versions,
) -> Result<HashMap<String, String>> {
    let skipped = list.items().iter().filter(|item| item.state == State::Skipped);
    let mut open: HashSet<&str> = skipped.map(|item| item.key.as_str()).collect();
    let mut found = HashMap::new();
    history.walk(|history, step| {
        let cause = commonest(history::causes(step).collect());
        if (cause.is_some() || requeue_reason(step).is_some())
            && let Some(parent) = history.first_parent(step)?
        {
            let (after, before) = (versions.at(step.tree)?, versions.at(parent.tree)?);
            // An item that is met in a requeue first was skipped since then by hand, whatever befell it before.
            for moved in after.moves_from(&before).iter().filter(|moved| open.remove(moved.item.key.as_str())) {
                let cause = cause.filter(|_| moved.to == State::Skipped);
                found.extend(cause.map(|cause| (moved.item.key.clone(), clip(cause, 40).into_owned())));
            }
        }
        Ok(!open.is_empty())
    })?;
    Ok(found)
}

/// The first finding that cost the strike.
pub(super) fn of_dead_letter(decision: &Decision) -> String {
    let codes = decision.codes();
    codes.iter().find(|code| code.strikes()).or(codes.first()).map_or_else(|| UNKNOWN.to_owned(), ToString::to_string)
}

/// An item has one cause, so that the groups add up to the skipped total. Of equally common ones it is the last.
fn commonest(causes: Vec<&str>) -> Option<&str> {
    let mut counts = HashMap::<&str, usize>::new();
    causes.iter().for_each(|cause| *counts.entry(cause).or_default() += 1);
    causes.into_iter().max_by_key(|cause| counts[cause])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commonest_cause_wins_and_then_the_last() {
        assert_eq!(commonest(vec!["verify", "verify", "timeout"]), Some("verify"));
        assert_eq!(commonest(vec!["verify", "no-change", "timeout"]), Some("timeout"));
        assert_eq!(commonest(Vec::new()), None);
    }
}
