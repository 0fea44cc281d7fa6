//! The judge's cache, by which pushing the same thing again gets the same answer.

use super::connection::{Durability, Ledger};

const MAX_ANSWERS: i64 = 50_000;

/// The ledger's table of answers, as the judge uses it.
///
/// Errors are dropped: a ledger that fails here fails again when the decision is recorded, and that
/// declines the push.
pub struct AnswerCache<'a>(pub &'a Ledger);

impl claimhook_judge::Cache for AnswerCache<'_> {
    fn get(&self, key: &str) -> Option<String> {
        self.0
            .value("SELECT answer FROM answers WHERE key = ?", [key])
            .ok()
            .flatten()
    }

    fn put(&self, key: &str, answer: &str) {
        let _ = self.0.transaction(Durability::Unsynced, |lock| {
            lock.execute(
                "INSERT OR IGNORE INTO answers (key, answer) VALUES (?, ?)",
                [key, answer],
            )?;
            lock.execute(
                "DELETE FROM answers WHERE id <= (SELECT max(id) FROM answers) - ?",
                [MAX_ANSWERS],
            )
        });
    }
}

#[cfg(test)]
mod tests {
    use claimhook_judge::Cache;

    use super::*;

    #[test]
    fn the_first_answer_stands_until_it_is_the_oldest_of_a_full_cache() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("objects")).unwrap();
        let ledger = Ledger::open(dir.path()).unwrap();
        let cache = AnswerCache(&ledger);
        cache.put("first", "false");
        cache.put("first", "true");
        assert_eq!(cache.get("first").as_deref(), Some("false"));
        let fill = "INSERT INTO answers VALUES (?, 'second', 'true')";
        ledger
            .with_lock(|lock| lock.execute(fill, [MAX_ANSWERS]))
            .unwrap();
        cache.put("third", "true");
        assert_eq!(
            ["first", "second", "third"].map(|key| cache.get(key).is_some()),
            [false, true, true]
        );
    }
}
