//! Comparing two sequences, with or without their order, in bounded time and memory. The bound is
//! on work done and not on a clock, so that every machine decides alike.
//!
//! A diff library takes minutes on millions of reordered lines. So the edits are first counted
//! here, and the library is asked only where they are few.

use std::collections::HashMap;
use std::hash::Hash;

use itertools::Itertools;
use similar::{Algorithm, DiffOp, DiffableStr};

/// The steps that the search for the shortest diff may take before it settles for a longer one.
/// A diff of the default `limits.lines` takes less than half of them.
const FIRST_SEARCH_STEPS: usize = 32 << 20;

/// The least steps of a later search. Each gets half as many as the one before.
const LAST_SEARCH_STEPS: usize = 64 << 10;

/// The steps that a search earns for each line that it gets past.
const STEPS_PER_LINE: usize = 4;

/// The most moves of elements that [`edit_script`] follows.
const MAX_SCRIPT_EDITS: usize = 5000;

/// Takes out of both lists the items that pair off by `key`, and returns the pairs.
pub(crate) fn pair_off<T, K: Hash + Eq>(
    old: &mut Vec<T>,
    new: &mut Vec<T>,
    key: impl Fn(&T) -> K,
) -> Vec<(T, T)> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let mut new_by_key = (0..new.len()).rev().into_group_map_by(|&at| key(&new[at]));
    let mut pairs = Vec::with_capacity(old.len().min(new.len()));
    let mut unpaired: Vec<_> = std::mem::take(new).into_iter().map(Some).collect();
    for item in std::mem::take(old) {
        let index = new_by_key.get_mut(&key(&item)).and_then(Vec::pop);
        match index.and_then(|index| unpaired[index].take()) {
            Some(partner) => pairs.push((item, partner)),
            None => old.push(item),
        }
    }
    new.extend(unpaired.into_iter().flatten());
    pairs
}

/// The lines of `text` with their ends. A line ends in LF, in CR LF, or in CR alone.
pub(crate) fn lines<T: DiffableStr + ?Sized>(mut text: &T) -> impl Iterator<Item = &T> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let length = match bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
            Some(end) if bytes[end..].starts_with(b"\r\n") => end + 2,
            Some(end) => end + 1,
            None => bytes.len(),
        };
        let line = text.slice(0..length);
        text = text.slice(length..bytes.len());
        (length > 0).then_some(line)
    })
}

/// The lines added plus the lines removed. It stops counting somewhere above `limit`.
///
/// A figure within the limit is never too low. It is that of the shortest diff, unless finding that
/// one would take too long.
pub(crate) fn changed_lines(before: &str, after: &str, limit: usize) -> usize {
    let (before, after) = without_common_ends(before, after);
    let [old, new] = [before, after].map(|text| lines(text).count());
    if old == 0 || new == 0 {
        return old + new;
    }
    let shared = SharedLines::of(lines(before), lines(after));
    if shared.unmatched > limit {
        return shared.unmatched;
    }
    let one_sided = old + new - shared.before.len() - shared.after.len();
    one_sided + edit_distance(&shared.before, &shared.after, limit - one_sided)
}

/// The steps that turn `old` into `new`. If thousands of elements moved, it is all one replacement.
pub(crate) fn edit_script<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let shared = SharedLines::of(old.iter(), new.iter());
    if edit_distance(&shared.before, &shared.after, MAX_SCRIPT_EDITS) <= MAX_SCRIPT_EDITS {
        return similar::capture_diff_slices(Algorithm::Myers, old, new);
    }
    vec![DiffOp::Replace {
        old_index: 0,
        old_len: old.len(),
        new_index: 0,
        new_len: new.len(),
    }]
}

/// Drops the lines that both texts start with and end with.
fn without_common_ends<'a>(before: &'a str, after: &'a str) -> (&'a str, &'a str) {
    let same = |(a, b): (&str, &str)| (a == b).then_some(a.len());
    let head: usize = lines(before).zip(lines(after)).map_while(same).sum();
    let (before, after) = (&before[head..], &after[head..]);
    let tail: usize = before
        .split_inclusive('\n')
        .rev()
        .zip(after.split_inclusive('\n').rev())
        .map_while(same)
        .sum();
    (&before[..before.len() - tail], &after[..after.len() - tail])
}

/// Two texts with a number for each line, less the lines that only one of them has.
struct SharedLines {
    before: Vec<u32>,
    after: Vec<u32>,
    /// How many lines have no partner on the other side, in any order. No diff is shorter.
    unmatched: usize,
}

impl SharedLines {
    fn of<T: Eq + Hash>(before: impl Iterator<Item = T>, after: impl Iterator<Item = T>) -> Self {
        let mut numbers = HashMap::<T, u32>::new();
        let mut old = Vec::new();
        for line in before {
            let next = numbers.len() as u32;
            old.push(*numbers.entry(line).or_insert(next));
        }
        let mut balance = vec![0_i32; numbers.len()];
        let mut is_in_after = vec![false; numbers.len()];
        let (mut new, mut only_in_after) = (Vec::new(), 0);
        for line in after {
            match numbers.get(&line) {
                Some(&number) => {
                    balance[number as usize] -= 1;
                    is_in_after[number as usize] = true;
                    new.push(number);
                }
                None => only_in_after += 1,
            }
        }
        for &number in &old {
            balance[number as usize] += 1;
        }
        old.retain(|&number| is_in_after[number as usize]);
        let surplus = balance.iter().map(|count| count.unsigned_abs() as usize);
        Self {
            before: old,
            after: new,
            unmatched: only_in_after + surplus.sum::<usize>(),
        }
    }
}

/// How far into both sequences some number of insertions and deletions gets.
#[derive(Default)]
struct Reach {
    edits: usize,
    old: usize,
    new: usize,
}

/// The insertions and deletions that turn `old` into `new`, or a figure above `limit`.
fn edit_distance(mut old: &[u32], mut new: &[u32], limit: usize) -> usize {
    let (mut edits, mut steps) = (0, FIRST_SEARCH_STEPS);
    while !old.is_empty() && !new.is_empty() {
        let reach = search(old, new, limit - edits, steps);
        edits += reach.edits;
        if edits > limit {
            return edits;
        }
        (old, new) = (&old[reach.old..], &new[reach.new..]);
        steps = LAST_SEARCH_STEPS.max(steps / 2);
    }
    edits + old.len() + new.len()
}

/// Myers' greedy search. It ends at the end of both sequences, past `limit` edits, or at the
/// furthest point that it has found once it has used up its `steps`.
fn search(old: &[u32], new: &[u32], limit: usize, steps: usize) -> Reach {
    // For each number of deletions among the edits so far, the furthest position in `old`.
    let mut furthest: Vec<Option<usize>> = Vec::new();
    let (mut best, mut spent) = (Reach::default(), 0);
    for edits in 0..=limit {
        furthest.push(None);
        for deletions in (0..=edits).rev() {
            let position_in_new = |x: usize| x + edits - 2 * deletions;
            let by_insertion = furthest[deletions].filter(|&x| position_in_new(x) <= new.len());
            let by_deletion = match deletions {
                0 => (edits == 0).then_some(0),
                _ => furthest[deletions - 1].and_then(|x| (x < old.len()).then_some(x + 1)),
            };
            furthest[deletions] = by_insertion.max(by_deletion);
            spent += 1;
            let Some(x) = &mut furthest[deletions] else {
                continue;
            };
            let mut y = position_in_new(*x);
            while *x < old.len() && y < new.len() && old[*x] == new[y] {
                (*x, y, spent) = (*x + 1, y + 1, spent + 1);
            }
            if *x + y > best.old + best.new {
                best = Reach {
                    edits,
                    old: *x,
                    new: y,
                };
            }
        }
        let passed = best.old + best.new;
        if passed == old.len() + new.len() || spent > steps + passed * STEPS_PER_LINE {
            return best;
        }
    }
    Reach {
        edits: limit + 1,
        ..best
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// The size of the shortest diff, by the table of longest common subsequences.
    fn shortest_diff(old: &[u8], new: &[u8]) -> usize {
        let mut common = vec![vec![0; new.len() + 1]; old.len() + 1];
        for (x, a) in old.iter().enumerate() {
            for (y, b) in new.iter().enumerate() {
                let diagonal = common[x][y] + usize::from(a == b);
                common[x + 1][y + 1] = diagonal.max(common[x][y + 1]).max(common[x + 1][y]);
            }
        }
        old.len() + new.len() - 2 * common[old.len()][new.len()]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        })]

        #[test]
        fn the_count_is_exact_up_to_the_limit_and_a_lower_bound_above_it(
            old in prop::collection::vec(0_u8..5, 0..20),
            new in prop::collection::vec(1_u8..6, 0..20),
            limit in 0_usize..40,
        ) {
            let text = |lines: &[u8]| lines.iter().map(|n| format!("{n}\n")).collect::<String>();
            let count = changed_lines(&text(&old), &text(&new), limit);
            let shortest = shortest_diff(&old, &new);
            prop_assert!(count == shortest || (limit < count && count < shortest));
        }
    }

    #[test]
    fn every_kind_of_line_end_ends_a_line() {
        assert_eq!(
            Vec::from_iter(lines("a\nb\r\nc\r\rd")),
            ["a\n", "b\r\n", "c\r", "\r", "d"]
        );
    }

    #[test]
    fn a_few_edits_to_a_long_repetitive_file_stay_a_few() {
        let text = |period: usize| -> String {
            let line = |n: usize| {
                if n.is_multiple_of(period) {
                    "1\n"
                } else {
                    "0\n"
                }
            };
            (1..400_000).map(line).collect()
        };
        assert!(changed_lines(&text(1000), &text(1001), 5000) <= 1600);
    }

    #[test]
    fn long_sequences_are_covered_and_keep_what_they_share() {
        let old: Vec<usize> = (0..10_000).collect();
        let edited = old.iter().map(|&n| if n % 100 == 0 { 0 } else { n });
        for (new, shared) in [
            (edited.collect::<Vec<_>>(), 9_901),
            (old.iter().rev().copied().collect(), 0),
            (vec![20_000; 10_000], 0),
        ] {
            let (mut ends, mut equal) = ((0, 0), 0);
            for step in edit_script(&old, &new) {
                let (tag, in_old, in_new) = step.as_tag_tuple();
                assert_eq!((in_old.start, in_new.start), ends);
                ends = (in_old.end, in_new.end);
                if tag == similar::DiffTag::Equal {
                    equal += in_old.len();
                    assert_eq!(old[in_old], new[in_new]);
                }
            }
            assert_eq!((ends, equal), ((old.len(), new.len()), shared));
        }
    }
}
