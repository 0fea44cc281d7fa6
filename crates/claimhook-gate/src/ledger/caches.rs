//! The judge's and the examiner's answers, and verify's finished runs. By them the same push gets the same answer, and
//! one that was cut off goes on where it was.
//!
//! Errors are dropped: what is not remembered is only done again. A ledger that fails here fails
//! again when the decision is recorded, and that declines the push.

use claimhook_core::error::Result;
use claimhook_sandbox::CommandRun;
use rusqlite::params;

use super::connection::{Durability, Ledger, LedgerLock, json_list, now};

const MAX_ANSWERS: i64 = 50_000;

/// The ledger's table of answers, as the judge uses it.
pub(crate) struct AnswerCache<'a>(pub &'a Ledger);

impl claimhook_judge::Cache for AnswerCache<'_> {
    fn get(&self, key: &str) -> Option<String> {
        self.0
            .value("SELECT answer FROM answers WHERE key = ?", [key])
            .ok()
            .flatten()
    }

    fn put(&self, key: &str, answer: &str) {
        let _ = (self.0).transaction(Durability::Unsynced, |lock| add_answer(lock, key, answer));
    }
}

/// Stores `answer` under `key`, unless one is there, and forgets the oldest if there is no room.
pub(crate) fn add_answer(lock: &LedgerLock<'_>, key: &str, answer: &str) -> Result {
    lock.execute(
        "INSERT OR IGNORE INTO answers (key, answer) VALUES (?, ?)",
        [key, answer],
    )?;
    lock.execute(
        "DELETE FROM answers WHERE id <= (SELECT max(id) FROM answers) - ?",
        [MAX_ANSWERS],
    )
}

/// Forgets the answer under `key`.
pub(crate) fn forget_answer(lock: &LedgerLock<'_>, key: &str) -> Result {
    lock.execute("DELETE FROM answers WHERE key = ?", [key])
}

/// The most that all remembered runs take, each counted as at least [`MIN_RUN_BYTES`].
const MAX_TOTAL_BYTES: i64 = 64 << 20;
const MIN_RUN_BYTES: i64 = 32 << 10;

/// A run whose report is larger than this is not remembered.
const MAX_RUN_BYTES: i64 = 16 << 20;

/// How long a run is remembered, since the server's tools and packages change unseen.
const MAX_AGE_SECS: i64 = 24 * 3600;

/// The run that was remembered under `key`.
pub(crate) fn recall_run(ledger: &Ledger, key: &str) -> Option<CommandRun> {
    let sql = "SELECT run FROM verify_runs WHERE key = ? AND time > ?";
    let json: String = ledger
        .value(sql, params![key, now() - MAX_AGE_SECS])
        .ok()??;
    serde_json::from_str(&json).ok()
}

/// Remembers `run` under `key`, and forgets the oldest runs if there is no room.
pub(crate) fn remember_run(ledger: &Ledger, key: &str, run: &CommandRun) {
    let Ok(json) = serde_json::to_string(run) else {
        return;
    };
    let bytes = i64::try_from(json.len()).unwrap_or(i64::MAX);
    if bytes > MAX_RUN_BYTES {
        return;
    }
    let _ = ledger.transaction(Durability::Unsynced, |lock| {
        lock.execute(
            "INSERT OR REPLACE INTO verify_runs (key, time, bytes, run) VALUES (?, ?, ?, ?)",
            params![key, now(), bytes.max(MIN_RUN_BYTES), json],
        )?;
        lock.execute(
            "DELETE FROM verify_runs WHERE id IN (
                SELECT id FROM (
                    SELECT id, time, sum(bytes) OVER (ORDER BY id DESC) AS total FROM verify_runs
                ) WHERE total > ? OR time <= ?
            )",
            [MAX_TOTAL_BYTES, now() - MAX_AGE_SECS],
        )
    });
}

/// Forgets the runs with these `keys`.
pub(crate) fn forget_runs(ledger: &Ledger, keys: &[String]) {
    let sql = "DELETE FROM verify_runs WHERE key IN (SELECT value FROM json_each(?))";
    let _ = ledger.transaction(Durability::Unsynced, |lock| {
        lock.execute(sql, [json_list(keys)])
    });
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

    #[test]
    fn a_run_is_kept_until_it_is_old_or_crowded_out() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("objects")).unwrap();
        let ledger = Ledger::open(dir.path()).unwrap();
        let run =
            r#"{"ending": {"exited": 1}, "output": "", "duration": [1, 0], "report": {"Ok": {}}}"#;
        let run: CommandRun = serde_json::from_str(run).unwrap();
        let edit = |sql: &str| ledger.with_lock(|lock| lock.execute(sql, [])).unwrap();
        let kept = || ["a", "b", "c"].map(|key| recall_run(&ledger, key).is_some());
        remember_run(&ledger, "a", &run);
        remember_run(&ledger, "b", &run);
        edit(&format!(
            "UPDATE verify_runs SET bytes = {}",
            MAX_TOTAL_BYTES / 2
        ));
        remember_run(&ledger, "c", &run);
        assert_eq!(kept(), [false, true, true]);
        edit(&format!(
            "UPDATE verify_runs SET time = time - {MAX_AGE_SECS} WHERE key = 'b'"
        ));
        assert_eq!(kept(), [false, false, true]);
        forget_runs(&ledger, &["c".to_owned()]);
        assert_eq!(kept(), [false; 3]);
    }
}
