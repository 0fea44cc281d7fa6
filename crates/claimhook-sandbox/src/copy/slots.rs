//! A cap on runs at once, shared by processes and Unix users through file locks.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::num::NonZeroUsize;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use nix::fcntl::OFlag;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const TICK_INTERVAL: Duration = Duration::from_secs(1);

/// The right to one run. It is free again when it is dropped or its process dies.
#[derive(Debug)]
pub struct Slot {
    lock: File,
}

impl Slot {
    /// Takes one of the `count` slots in `directory`, or gives `None` if all are still taken at
    /// `deadline`. Those who wait are served in no order.
    ///
    /// `tick` gets the time waited, once when the wait begins and then every second.
    pub fn acquire(
        directory: &Path,
        count: NonZeroUsize,
        deadline: Instant,
        tick: &mut dyn FnMut(Duration),
    ) -> Result<Option<Self>> {
        let cannot = || Error::cannot(format!("lock a file in {}", directory.display()));
        let files = open_slot_files(directory, count).map_err(cannot())?;
        let began = Instant::now();
        let mut next_tick = began;
        loop {
            for file in &files {
                match file.try_lock() {
                    Ok(()) => {
                        let lock = file.try_clone().map_err(cannot())?;
                        return Ok(Some(Self { lock }));
                    }
                    Err(TryLockError::WouldBlock) => {}
                    Err(TryLockError::Error(error)) => return Err(cannot()(error)),
                }
            }
            let now = Instant::now();
            if now >= deadline {
                return Ok(None);
            }
            if now >= next_tick {
                tick(now - began);
                next_tick = now + TICK_INTERVAL;
            }
            thread::sleep(POLL_INTERVAL.min(deadline - now));
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread is starting shares the file.
        let _ = self.lock.unlock();
    }
}

/// Opens the files for reading, which is all that a lock needs, so any user can lock any of them.
fn open_slot_files(directory: &Path, count: NonZeroUsize) -> io::Result<Vec<File>> {
    if let Some(parent) = directory.parent()
        && fs::create_dir(directory).is_ok()
    {
        // Whoever may use the parent may use this, whatever the first user's umask.
        fs::set_permissions(directory, fs::metadata(parent)?.permissions())?;
    }
    let open = |number| {
        let path = directory.join(format!("slot-{number}"));
        if !path.exists() {
            let new = tempfile::NamedTempFile::new_in(directory)?;
            let readable_by_all = Permissions::from_mode(0o644);
            new.as_file().set_permissions(readable_by_all)?;
            // If another process was first, its file serves.
            let _ = new.persist_noclobber(&path);
        }
        File::options()
            .read(true)
            .custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits())
            .open(path)
    };
    (0..count.get()).map(open).collect()
}
