//! Seeded sequences of pushes, merges, parks, reviews, requeues and rewrites, against real git.
//!
//! After each step, every change on a branch was accepted, approved or an operator's; nothing
//! parked is lost; and the checklist has lost items only by an operator's hand.
//! `bench/random-landings.sh` runs thousands of them.

mod lab;
mod nights;
mod sequence;

use std::sync::Mutex;

use self::lab::Lab;
use self::sequence::{Sequence, Tally};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn whatever_the_order_of_events_only_checked_work_lands() {
    let first = setting("FIRST_SEED", 0);
    let seeds = Mutex::new(first..first + setting("SEQUENCES", 30));
    let tally = Mutex::new(Tally::new());
    std::thread::scope(|scope| {
        for _ in 0..setting("SEQUENCE_THREADS", 2) {
            scope.spawn(|| {
                let lab = Lab::new();
                while let Some(seed) = { seeds.lock().unwrap().next() } {
                    for (event, count) in Sequence::run(&lab, seed) {
                        *tally.lock().unwrap().entry(event).or_default() += count;
                    }
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("{tally:#?}");
    assert!(tally.contains_key("push ACCEPTED") && tally.contains_key("push PARKED"));
}
