//! A ticked item as one text: its own words, and where it stands in the checklist.

/// What follows an item's own words, where it has headings or parents.
const PLACE_OF_ITEM: &str = "\n(This is one item under: ";

/// What the judge reads of a ticked item: its `requirement`, and then the headings and parents that
/// it is `under`, without which "after a 503" means nothing.
pub fn task_text(requirement: &str, under: &[String]) -> String {
    if under.is_empty() {
        return requirement.to_owned();
    }
    format!("{requirement}{PLACE_OF_ITEM}{})", under.join(" > "))
}

/// The requirement of a [`task_text`], and its headings and parents.
pub fn split_task_text(task: &str) -> (&str, &str) {
    task.rsplit_once(PLACE_OF_ITEM).unwrap_or((task, ""))
}
