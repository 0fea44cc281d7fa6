//! `TICK_WITHOUT_WORK` and `TOO_MANY_TICKS`: a tick needs work beside it, and one claim ticks only
//! so many items.

use crate::checklist::{ChecklistEdit, Item};
use crate::finding::{Code, Finding};
use crate::text::{clip, counted};

/// How many ticked items a finding names.
const MAX_NAMED: usize = 10;

/// The end of every fix, because the pusher may not have touched a box at all.
const WHAT_ELSE_TICKS: &str = "Adding or rewording a ticked item is a tick too, and so is giving \
                               an item only ticked sub-items: undo such an edit.";

/// Checks the ticks in the checklist at `path`, of which `limit` are allowed. `has_work` says
/// whether the claim changes anything besides the checklist and the claim file.
pub fn check(edit: &ChecklistEdit, has_work: bool, limit: usize, path: &str) -> Vec<Finding> {
    let ticks = counted(edit.ticked.len(), "item");
    let names = names(&edit.ticked);
    let mut findings = Vec::new();
    if !has_work && !edit.ticked.is_empty() {
        let message = format!("This push ticks {ticks} with no work to show for it: {names}.");
        let fix = format!(
            "Commit the work that completes the item together with its tick and a claim, or \
             set the box back to [ ]. If the item cannot be done, mark it [!]. If it needs no \
             change, say why in the claim's \"no_change\". {WHAT_ELSE_TICKS}"
        );
        findings.push(Finding::new(Code::TickWithoutWork, message, fix).at(path));
    }
    if edit.tick_count() > limit {
        let fix = if limit == 0 {
            "Set the boxes back to [ ]: the policy lets only an operator tick.".to_owned()
        } else {
            format!(
                "Keep at most {} that this work completes and set the other boxes back to [ ]. \
                 Tick each of those later, with its own work and claim.",
                counted(limit, "tick")
            )
        };
        let message = format!("One claim ticks {ticks}, and the limit is {limit}: {names}.");
        let fix = format!("{fix} {WHAT_ELSE_TICKS}");
        findings.push(Finding::new(Code::TooManyTicks, message, fix).at(path));
    }
    findings
}

/// Puts `NO_CHANGE_CLAIMED` in the place of `TICK_WITHOUT_WORK` among the `findings` of [`check`],
/// for a claim that gives this `reason` in `no_change`.
pub fn claim_no_change(findings: &mut [Finding], edit: &ChecklistEdit, reason: &str) {
    for finding in findings {
        if finding.code == Code::TickWithoutWork {
            finding.code = Code::NoChangeClaimed;
            finding.message = format!(
                "This push ticks {} and says that nothing had to change: {}",
                names(&edit.ticked),
                clip(reason, 500)
            );
            finding.fix = "A person confirms that; it costs no strike. Go on to other work.".into();
        }
    }
}

/// The finding for the ticks of `edit`, if it has any, beside a claim that says it is blocked.
pub fn blocked_ticks(edit: &ChecklistEdit, path: &str) -> Option<Finding> {
    let ticked = [&edit.ticked[..], &edit.free_ticks].concat();
    let message = format!("The claim is \"blocked\", but ticks {}.", names(&ticked));
    let fix = "If the item cannot be done, mark it [!]. If it is done, take \"blocked\" out of the claim.";
    (!ticked.is_empty()).then(|| Finding::new(Code::ClaimInvalid, message, fix).at(path))
}

/// The finding for ticking the parent `item` for free while work on it waits as `entry`.
pub fn parked_parent(item: &Item, entry: &str, path: &str) -> Finding {
    let message = format!(
        "This push ticks {} through its sub-items, but its own work waits as {entry}.",
        item.label()
    );
    let fix = "Set its box back to [ ], and go on to another item until that entry is decided.";
    Finding::new(Code::TickWithoutWork, message, fix).at(path)
}

fn names(items: &[Item]) -> String {
    let mut names: Vec<String> = items.iter().take(MAX_NAMED).map(Item::label).collect();
    if items.len() > MAX_NAMED {
        names.push(format!("and {} more", items.len() - MAX_NAMED));
    }
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticking(count: usize) -> ChecklistEdit {
        let list = |marker| {
            (1..=count)
                .map(|n| format!("- [{marker}] Step {n}\n"))
                .collect::<String>()
        };
        ChecklistEdit::between(list(' ').as_bytes(), list('x').as_bytes())
    }

    #[test]
    fn ticks_need_work_and_stay_within_the_limit() {
        for (ticks, has_work, limit, codes) in [
            (0, false, 0, &[][..]),
            (1, true, 1, &[]),
            (3, true, 3, &[]),
            (1, false, 1, &[Code::TickWithoutWork]),
            (1, true, 0, &[Code::TooManyTicks]),
            (2, false, 1, &[Code::TickWithoutWork, Code::TooManyTicks]),
        ] {
            let findings = check(&ticking(ticks), has_work, limit, "TODO.md");
            assert_eq!(
                findings
                    .iter()
                    .map(|finding| finding.code)
                    .collect::<Vec<_>>(),
                codes
            );
            assert!(
                findings
                    .iter()
                    .all(|finding| finding.path.as_deref() == Some("TODO.md"))
            );
        }
    }

    #[test]
    fn the_message_has_figure_limit_and_a_bounded_list_of_names() {
        let message = &check(&ticking(500), true, 2, "TODO.md")[0].message;
        assert!(
            message.starts_with(
                "One claim ticks 500 items, and the limit is 2: \"Step 1\" (line 1), "
            )
        );
        assert!(message.ends_with("\"Step 10\" (line 10), and 490 more."));
    }
}
