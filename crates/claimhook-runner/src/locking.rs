//! Locking what the jobs of a run share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`, also if a job has panicked with it, so that the others can still save their work.
pub(crate) fn locked<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
