//! The ledger's file: making it, migrating its schema, and saying what is wrong with it.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use claimhook_core::error::{Error, Result};
use rusqlite::{Connection, ErrorCode};

/// Entry `n` takes a ledger from schema version `n` to `n + 1`. A released entry never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("schema.sql"),
    include_str!("schema_2.sql"),
    include_str!("schema_3.sql"),
];

/// The schema version that this code reads and writes.
pub const SCHEMA_VERSION: usize = MIGRATIONS.len();

/// Marks the file as a ledger ("CLHK"), so that no other program's database is taken for one.
pub const APPLICATION_ID: u32 = 0x434c_484b;

/// Makes an empty ledger at `path`, unless another process makes it first.
///
/// The file is built aside and then moved into place, so that no process meets half a ledger.
pub fn create(path: &Path, git_dir: &Path) -> Result {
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
pub fn migrate(db: &Connection, from: usize) -> rusqlite::Result<()> {
    for migration in MIGRATIONS.iter().skip(from) {
        db.execute_batch(migration)?;
    }
    db.execute_batch(&format!("PRAGMA user_version = {SCHEMA_VERSION}"))
}

/// An error of SQLite's on the ledger at `path`, with the hint that fits its code.
pub fn explain(path: &Path, error: &rusqlite::Error) -> Error {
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
pub fn damaged(path: &Path, cause: &str) -> Error {
    Error::environment(format!("the ledger {} is damaged: {cause}", path.display())).with_hint(
        "An operator restores it from a backup, or moves it away: the queue is kept, \
         and the log and strikes start afresh.",
    )
}

/// The error for a ledger that a later release has migrated to `version`.
pub fn too_new(path: &Path, version: usize) -> Error {
    Error::environment(format!(
        "the ledger {} has schema version {version}, newer than this claimhook's {SCHEMA_VERSION}",
        path.display()
    ))
    .with_hint("An operator installs the newer claimhook, and runs its `install`.")
}
