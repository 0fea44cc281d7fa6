//! The cap on runs at once.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use claimhook_sandbox::Slot;

#[test]
fn a_run_past_the_cap_waits_until_a_slot_is_free() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().to_owned();
    let two = NonZeroUsize::new(2).unwrap();
    let take_now = || Slot::acquire(&directory, two, Instant::now(), &mut || {}).unwrap();
    let (mut first, second) = (take_now(), take_now());
    assert!(first.is_some() && second.is_some());
    assert!(take_now().is_none());

    let deadline = Instant::now() + Duration::from_secs(600);
    let third = Slot::acquire(&directory, two, deadline, &mut || first = None).unwrap();
    assert!(third.is_some() && first.is_none());
    assert!(take_now().is_none());
}
