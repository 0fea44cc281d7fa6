//! The finished runs of verify, by which a push that was cut off goes on where it was.
//!
//! Errors are dropped: a run that is not remembered is only made again.

use claimhook_sandbox::CommandRun;
use rusqlite::params;

use super::connection::{Durability, Ledger, json_list, now};

/// The most that all remembered runs take, each counted as at least [`MIN_RUN_BYTES`].
const MAX_TOTAL_BYTES: i64 = 64 << 20;
const MIN_RUN_BYTES: i64 = 32 << 10;

/// A run whose report is larger than this is not remembered.
const MAX_RUN_BYTES: i64 = 16 << 20;

/// How long a run is remembered, since the server's tools and packages change unseen.
const MAX_AGE_SECS: i64 = 24 * 3600;

/// The run that was remembered under `key`.
pub fn recall(ledger: &Ledger, key: &str) -> Option<CommandRun> {
    let sql = "SELECT run FROM verify_runs WHERE key = ? AND time > ?";
    let json: String = ledger
        .value(sql, params![key, now() - MAX_AGE_SECS])
        .ok()??;
    serde_json::from_str(&json).ok()
}

/// Remembers `run` under `key`, and forgets the oldest runs if there is no room.
pub fn remember(ledger: &Ledger, key: &str, run: &CommandRun) {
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
pub fn forget(ledger: &Ledger, keys: &[String]) {
    let sql = "DELETE FROM verify_runs WHERE key IN (SELECT value FROM json_each(?))";
    let _ = ledger.transaction(Durability::Unsynced, |lock| {
        lock.execute(sql, [json_list(keys)])
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_kept_until_it_is_old_or_crowded_out() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("objects")).unwrap();
        let ledger = Ledger::open(dir.path()).unwrap();
        let run =
            r#"{"ending": {"exited": 1}, "output": "", "duration": [1, 0], "report": {"Ok": {}}}"#;
        let run: CommandRun = serde_json::from_str(run).unwrap();
        let edit = |sql: &str| ledger.with_lock(|lock| lock.execute(sql, [])).unwrap();
        let kept = || ["a", "b", "c"].map(|key| recall(&ledger, key).is_some());
        remember(&ledger, "a", &run);
        remember(&ledger, "b", &run);
        edit(&format!(
            "UPDATE verify_runs SET bytes = {}",
            MAX_TOTAL_BYTES / 2
        ));
        remember(&ledger, "c", &run);
        assert_eq!(kept(), [false, true, true]);
        edit(&format!(
            "UPDATE verify_runs SET time = time - {MAX_AGE_SECS} WHERE key = 'b'"
        ));
        assert_eq!(kept(), [false, false, true]);
        forget(&ledger, &["c".to_owned()]);
        assert_eq!(kept(), [false; 3]);
    }
}
