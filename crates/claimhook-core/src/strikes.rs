//! The keys under which a task's strikes are counted. Two claims that share a key are the same
//! task.
//!
//! Ledgers and parked entries store these keys, so their form never changes.

use crate::change::{Change, EntryKind, TreeEntry};
use crate::checklist::Item;
use crate::text::{fingerprint, normal};

/// The start of a key made by [`branch_key`].
pub const BRANCH_PREFIX: &str = "branch:";
/// The start of the key that identifies a task by its diff.
pub const DIFF_PREFIX: &str = "diff:";

/// The start of a key made by [`item_key`]. The item's own key follows.
pub const ITEM_PREFIX: &str = "item:";

/// The keys of a task: one for its id, one for each item that it ticks, and one for its diff.
pub fn task_keys(task_id: &str, ticked: &[Item], work: &[&Change]) -> Vec<String> {
    let mut keys = vec![id_key(task_id)];
    keys.extend(ticked.iter().map(item_key));
    if !work.is_empty() {
        let parts = work.iter().flat_map(|change| {
            [
                change.path.to_vec(),
                entry_bytes(change.old.as_ref()),
                entry_bytes(change.new.as_ref()),
            ]
        });
        keys.push(format!("{DIFF_PREFIX}{}", fingerprint(parts)));
    }
    keys
}

/// One side of a change as it is hashed into a diff key; empty for a side that does not exist.
fn entry_bytes(entry: Option<&TreeEntry>) -> Vec<u8> {
    let Some(entry) = entry else {
        return Vec::new();
    };
    // Stored keys depend on these spellings.
    let kind = match entry.kind {
        EntryKind::File => "File",
        EntryKind::Executable => "Executable",
        EntryKind::Symlink => "Symlink",
        EntryKind::Submodule => "Submodule",
    };
    format!("{kind} {}", entry.id).into_bytes()
}

/// The key that takes the strikes when no claim is readable.
pub fn branch_key(reference: &str) -> String {
    format!("{BRANCH_PREFIX}{reference}")
}

/// The key of the strike that the push named `push_id` cost the work with `work_key`.
pub fn push_key(push_id: &str, work_key: &str) -> String {
    format!("push:{}", fingerprint([push_id, work_key]))
}

/// The keys of the tasks that work on `item`: those that tick it, and those named after its text or
/// its label.
pub fn keys_of_item(item: &Item) -> Vec<String> {
    let mut keys = vec![item_key(item), id_key(&item.title)];
    keys.extend(label_of(&item.title).map(id_key));
    keys
}

/// The label that `title` starts with, such as `T012` or `1.2`. A bare `3` is too often a word of the
/// text, or another list's number.
pub fn label_of(title: &str) -> Option<&str> {
    let word = title.split_whitespace().next()?;
    let label = word.trim_matches(|c: char| !c.is_alphanumeric());
    (label.contains(|c: char| c.is_ascii_digit()) && label.parse::<u64>().is_err()).then_some(label)
}

/// The key that identifies a task by its id.
pub fn id_key(task_id: &str) -> String {
    format!("id:{}", fingerprint([normal(task_id.trim())]))
}

/// The key that identifies a task by an item that it ticks.
pub fn item_key(item: &Item) -> String {
    format!("{ITEM_PREFIX}{}", item.key)
}

/// Whether `key` was made by [`item_key`].
pub fn is_item_key(key: &str) -> bool {
    key.starts_with(ITEM_PREFIX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checklist::Checklist;

    #[test]
    fn a_task_named_after_an_item_belongs_to_it() {
        let list = Checklist::parse(b"- [ ] **T012**: Retry uploads\n- [ ] 3 retries\n");
        let [labelled, plain] = [0, 1].map(|index| keys_of_item(&list.items()[index]));
        assert!(labelled.contains(&id_key("T012")));
        assert!(plain.contains(&id_key(" 3 retries")) && !plain.contains(&id_key("3")));
    }

    #[test]
    fn stored_keys_keep_their_form() {
        assert_eq!(id_key("T1"), "id:a9676c3f1759061aeea6e7c2cd3a1174");
    }
}
