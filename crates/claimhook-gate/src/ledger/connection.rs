//! The ledger's file and its schema, its lock, and the queries that the tables' modules are written with.

use std::cmp::Ordering;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use claimhook_core::error::{Error, Result};
use claimhook_git::Repo;
use rusqlite::config::DbConfig;
use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, Transaction, TransactionBehavior};

const FILE_NAME: &str = "claimhook.db";

/// How long to wait for the lock. Parking holds it while it copies a push, and many can be waiting.
const LOCK_TIMEOUT: Duration = Duration::from_secs(300);

/// The size at which the write-ahead log is folded back. Every open reads it, and folding syncs.
const MAX_WAL_BYTES: u64 = 256 << 10;

/// An open connection to a gate's ledger.
pub struct Ledger {
    db: Connection,
    path: PathBuf,
}

/// Proof that this process holds the ledger's write lock, inside a transaction.
///
/// Every write to the ledger or to a ref of the queue takes one, so those never interleave.
pub(crate) struct LedgerLock<'a> {
    ledger: &'a Ledger,
}

/// What a transaction survives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// A power cut, at the cost of a sync.
    Synced,
    /// A kill. A power cut may undo it whole.
    Unsynced,
}

impl Ledger {
    /// Opens the ledger in `git_dir`, after making or migrating it if need be.
    pub(crate) fn open(git_dir: &Path) -> Result<Self> {
        let path = git_dir.join(FILE_NAME);
        if !path.exists() {
            create(&path, git_dir)?;
        }
        let db = connect(&path).map_err(|error| explain(&path, &error))?;
        let ledger = Self { db, path };
        ledger.migrate()?;
        Ok(ledger)
    }

    /// Runs `work` under the lock, as one transaction that survives a power cut.
    pub(crate) fn with_lock<T>(
        &self,
        work: impl FnOnce(&LedgerLock<'_>) -> Result<T>,
    ) -> Result<T> {
        self.transaction(Durability::Synced, work)
    }

    /// Runs `work` under the lock, as one transaction. An error undoes it.
    pub(crate) fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&LedgerLock<'_>) -> Result<T>,
    ) -> Result<T> {
        let run = || {
            let begun = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate);
            let transaction = self.explained(begun)?;
            let value = work(&LedgerLock { ledger: self })?;
            self.explained(transaction.commit())?;
            Ok(value)
        };
        if durability == Durability::Unsynced {
            return run();
        }
        self.explained(self.db.execute_batch("PRAGMA synchronous = FULL"))?;
        let outcome = run();
        self.explained(self.db.execute_batch("PRAGMA synchronous = NORMAL"))?;
        outcome
    }

    /// Reads every page, and fails if one is damaged.
    pub(crate) fn check_integrity(&self) -> Result {
        match self.value::<String>("PRAGMA quick_check(1)", [])? {
            Some(fault) if fault != "ok" => Err(damaged(&self.path, &fault)),
            _ => Ok(()),
        }
    }

    /// The rows of a query, each as `read` makes it.
    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let statement = self.db.prepare_cached(sql);
        self.explained(
            statement.and_then(|mut statement| statement.query_map(params, read)?.collect()),
        )
    }

    /// The values of a query with one column.
    pub(super) fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    /// The value of a query with one column and at most one row.
    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.column(sql, params)?.pop())
    }

    /// Whether a query of the form `SELECT 1 ... LIMIT 1` finds a row.
    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.value::<i64>(sql, params)?.is_some())
    }

    fn migrate(&self) -> Result {
        if self.value("PRAGMA application_id", [])? != Some(APPLICATION_ID) {
            return Err(damaged(&self.path, "it is not a claimhook ledger"));
        }
        let version = self.schema_version()?;
        match version.cmp(&SCHEMA_VERSION) {
            Ordering::Equal => Ok(()),
            Ordering::Greater => Err(too_new(&self.path, version)),
            // Another process may have migrated it while this one waited for the lock.
            Ordering::Less => {
                self.with_lock(|_| self.explained(migrate(&self.db, self.schema_version()?)))
            }
        }
    }

    fn schema_version(&self) -> Result<usize> {
        Ok(self.value::<u32>("PRAGMA user_version", [])?.unwrap_or(0) as usize)
    }

    fn explained<T>(&self, outcome: rusqlite::Result<T>) -> Result<T> {
        outcome.map_err(|error| explain(&self.path, &error))
    }
}

impl LedgerLock<'_> {
    /// Calls `write`, and once more if it fails and one of the gate's `own_refs` was left locked.
    ///
    /// No other claimhook writes while the ledger is locked, so a ref's lock that outlasts git's wait
    /// was left by a kill.
    pub(crate) fn write_refs<'r, T>(
        &self,
        repo: &Repo,
        own_refs: impl IntoIterator<Item = &'r str>,
        write: impl Fn() -> claimhook_git::Result<T>,
    ) -> claimhook_git::Result<T> {
        write().or_else(|error| {
            let unlock = |name: &&str| {
                std::fs::remove_file(repo.git_dir().join(format!("{name}.lock"))).is_ok()
            };
            match own_refs.into_iter().filter(unlock).count() {
                0 => Err(error),
                _ => write(),
            }
        })
    }

    /// Runs a statement that writes.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result {
        let statement = self.db.prepare_cached(sql);
        self.explained(statement.and_then(|mut statement| statement.execute(params)))
            .map(drop)
    }
}

impl Deref for LedgerLock<'_> {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        self.ledger
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.busy_timeout(LOCK_TIMEOUT)?;
    let wal_bytes = std::fs::metadata(path.with_extension("db-wal")).map_or(0, |wal| wal.len());
    db.set_db_config(
        DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
        wal_bytes < MAX_WAL_BYTES,
    )?;
    db.execute_batch("PRAGMA synchronous = NORMAL")?;
    Ok(db)
}

/// A list as one SQL parameter, for `json_each`.
pub(super) fn json_list<T: serde::Serialize>(values: &[T]) -> String {
    serde_json::json!(values).to_string()
}

/// The present time as the ledger stores it, in seconds since 1970.
pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Entry `n` takes a ledger from schema version `n` to `n + 1`. A released entry never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    include_str!("schema_2.sql"),
    include_str!("schema_3.sql"),
    include_str!("schema_4.sql"),
];

/// The schema version that this code reads and writes.
const SCHEMA_VERSION: usize = MIGRATIONS.len();

/// Marks the file as a ledger ("CLHK"), so that no other program's database is taken for one.
const APPLICATION_ID: u32 = 0x434c_484b;

/// Makes an empty ledger at `path`, unless another process makes it first.
///
/// The file is built aside and then moved into place, so that no process meets half a ledger.
fn create(path: &Path, git_dir: &Path) -> Result {
    let build = || -> std::io::Result<()> {
        let file =
            tempfile::NamedTempFile::with_prefix_in("claimhook-tmp-", git_dir)?.into_temp_path();
        write_schema(&file).map_err(std::io::Error::other)?;
        share_like(&git_dir.join("objects"), &file)?;
        let lock = fs::File::open(git_dir)?;
        lock.lock()?;
        if path.exists() {
            return Ok(());
        }
        // The side files of a ledger that was moved away would be replayed into this one.
        let side_files = ["db-wal", "db-shm"].map(|extension| path.with_extension(extension));
        for side_file in side_files.iter().filter(|side_file| side_file.exists()) {
            fs::remove_file(side_file)?;
        }
        file.persist(path)?;
        Ok(())
    };
    build().map_err(Error::cannot(format_args!(
        "create the ledger {}",
        path.display()
    )))
}

fn write_schema(path: &Path) -> rusqlite::Result<()> {
    let db = Connection::open(path)?;
    db.execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; BEGIN"))?;
    migrate(&db, 0)?;
    db.execute_batch("COMMIT; PRAGMA journal_mode = WAL")
}

/// Lets whoever may write to `objects` write to `file`. SQLite does the same for its side files.
fn share_like(objects: &Path, file: &Path) -> std::io::Result<()> {
    let objects = fs::metadata(objects)?;
    fs::set_permissions(file, fs::Permissions::from_mode(objects.mode() & 0o666))?;
    if nix::unistd::Uid::effective().is_root() {
        std::os::unix::fs::chown(file, Some(objects.uid()), Some(objects.gid()))?;
    }
    Ok(())
}

/// Takes `db` from the schema version `from` to [`SCHEMA_VERSION`].
fn migrate(db: &Connection, from: usize) -> rusqlite::Result<()> {
    for migration in MIGRATIONS.iter().skip(from) {
        db.execute_batch(migration)?;
    }
    db.execute_batch(&format!("PRAGMA user_version = {SCHEMA_VERSION}"))
}

/// An error of SQLite's on the ledger at `path`, with the hint that fits its code.
fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let unusable = Error::environment(format!("cannot use the ledger {}: {error}", path.display()));
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            damaged(path, &error.to_string())
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => unusable.with_hint(
            "The server's disk may be full: an operator frees some space. Then push again.",
        ),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => unusable.with_hint(
            "Every user who pushes must be able to write that file, its -wal and -shm files, \
             and its directory.",
        ),
        _ => unusable,
    }
}

/// The error for a ledger whose content cannot be trusted.
fn damaged(path: &Path, cause: &str) -> Error {
    Error::environment(format!("the ledger {} is damaged: {cause}", path.display())).with_hint(
        "An operator restores it from a backup, or moves it away: the queue is kept, \
         and the log and strikes start afresh.",
    )
}

/// The error for a ledger that a later release has migrated to `version`.
fn too_new(path: &Path, version: usize) -> Error {
    Error::environment(format!(
        "the ledger {} has schema version {version}, newer than this claimhook's {SCHEMA_VERSION}",
        path.display()
    ))
    .with_hint("An operator installs the newer claimhook, and runs its `install`.")
}
