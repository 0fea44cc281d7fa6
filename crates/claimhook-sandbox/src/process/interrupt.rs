//! Ctrl-C and SIGTERM. They only set a flag, so that the process stops where it loses nothing.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use claimhook_core::error::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// How often a wait checks whether a signal has come.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The number of the last signal, or 0.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Catches SIGINT and SIGTERM from now on. SIGHUP is left alone: a handler would undo `nohup`.
pub fn install_handlers() -> Result {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize)
            .map_err(Error::cannot("catch signals"))?;
    }
    Ok(())
}

/// The number of the signal that was caught, if one was.
pub fn caught_signal() -> Option<u8> {
    u8::try_from(SIGNAL.load(Ordering::SeqCst))
        .ok()
        .filter(|&signal| signal > 0)
}

/// Fails if a signal was caught. The error is no outage, so nothing retries after it.
pub fn check() -> Result {
    match caught_signal() {
        Some(_) => Err(Error::declined("interrupted")),
        None => Ok(()),
    }
}

/// Sleeps for `length`, and fails as soon as a signal is caught.
pub fn sleep(length: Duration) -> Result {
    sleep_unless(length, || false)
}

/// Like [`sleep`], but it returns as soon as `is_over` says so.
pub fn sleep_unless(length: Duration, is_over: impl Fn() -> bool) -> Result {
    let started = Instant::now();
    while let Some(left) = length.checked_sub(started.elapsed()).filter(|_| !is_over()) {
        check()?;
        std::thread::sleep(left.min(POLL_INTERVAL));
    }
    check()
}
