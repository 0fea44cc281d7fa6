//! Tests of the three-way merge.

use super::support::saved_forms;
use crate::checklist::{Merged, merge};

/// Each case is base, ours, theirs and the clean result, whichever side is ours and however the
/// files are saved.
fn expect(cases: &[[&str; 4]]) {
    for case in cases {
        let [base, ours, theirs, merged] = case.map(saved_forms);
        for form in 0..base.len() {
            for (ours, theirs) in [(&ours, &theirs), (&theirs, &ours)] {
                let found = merge(&base[form], &ours[form], &theirs[form]);
                let text = String::from_utf8_lossy(&found.bytes);
                assert!(
                    found.clean && found.bytes == merged[form],
                    "{case:?} in form {form} gave {text:?}"
                );
            }
        }
    }
}

#[test]
fn markers_never_conflict() {
    expect(&[
        [
            "- [ ] a\n- [ ] b",
            "- [x] a\n- [ ] b",
            "- [ ] a\n- [X] b",
            "- [x] a\n- [X] b",
        ],
        [
            "- [ ] a\n- [x] b\n",
            "- [x] a\n- [ ] b\n",
            "- [!] a\n- [!] b\n",
            "- [x] a\n- [!] b\n",
        ],
        [
            "- [!] a\n- [ ] b\n",
            "- [ ] a\n- [ ] b\n",
            "- [!] a\n- [x] b\n",
            "- [ ] a\n- [x] b\n",
        ],
        [
            "- [ ] a\n- [ ] a\n",
            "- [x] a\n- [ ] a\n",
            "- [ ] a\n- [!] a\n",
            "- [x] a\n- [!] a\n",
        ],
        ["", "- [ ] a\n", "- [x] a\n", "- [x] a\n"],
    ]);
}

#[test]
fn a_tick_follows_its_item_and_no_other() {
    expect(&[
        [
            "- [ ] a\n- [ ] b\n",
            "- [x] a\n- [ ] b\n",
            "- [ ] n\n- [ ] a\n- [ ] c\n",
            "- [ ] n\n- [x] a\n- [ ] c\n",
        ],
        [
            "- [ ] a\n- [ ] b\n",
            "- [x] a\n- [ ] b\n",
            "1. [ ] b\n2. [ ] a\n",
            "1. [ ] b\n2. [x] a\n",
        ],
        [
            "# G\n- [ ] a\n",
            "# G\n- [x] a\n",
            "# H\n- [ ] a\n",
            "# H\n- [x] a\n",
        ],
        [
            "- [ ] a\n",
            "- [x] a\n",
            "- [ ] a and b\n",
            "- [ ] a and b\n",
        ],
        [
            "- [ ] a\n",
            "- [x] a\n",
            "- [ ] a\n  - and b\n",
            "- [ ] a\n  - and b\n",
        ],
        [
            "- [ ] a\n  - [ ] b\n",
            "- [x] a\n  - [x] b\n",
            "- [ ] a\n  - [ ] b\n  - c\n",
            "- [ ] a\n  - [x] b\n  - c\n",
        ],
        [
            "- [ ] a\n- [ ] b\n",
            "- [x] a\n- [ ] b\n",
            "- [ ] b\n",
            "- [ ] b\n",
        ],
    ]);
}

#[test]
fn an_item_that_both_sides_added_in_one_place_is_there_once() {
    let all = "- [x] a\n\n- [x] b\n\n- [x] c\n  - [x] d\n";
    expect(&[
        ["- [x] a\n", all, "- [x] a\n\n- [x] c\n  - [x] d\n", all],
        ["", "- [ ] b\n- [ ] c\n", "- [x] c\n", "- [ ] b\n- [x] c\n"],
        ["", "- [ ] c\n", "# H\n- [ ] c\n", "- [ ] c\n# H\n- [ ] c\n"],
        [
            "# G\n",
            "# G\n- [ ] c\n",
            "# G\n- [ ] b\n- [ ] c\n- [ ] c\n",
            "# G\n- [ ] b\n- [ ] c\n- [ ] c\n",
        ],
    ]);
    let merged = merge(b"", b"- [ ] c\n", b"- [ ] b\n  - [ ] c\n");
    assert_eq!(merged.bytes, b"- [ ] c\n- [ ] b\n  - [ ] c\n");
}

#[test]
fn changes_that_only_touch_are_both_kept() {
    expect(&[
        [
            "- [ ] a\n- [ ] b\n",
            "- [ ] A\n- [ ] b\n",
            "- [ ] a\n- [ ] B\n",
            "- [ ] A\n- [ ] B\n",
        ],
        [
            "- [ ] a\n- [ ] b\n",
            "- [ ] A\n- [ ] B\n",
            "- [ ] a\n- [ ] n\n- [ ] b\n",
            "- [ ] A\n- [ ] n\n- [ ] B\n",
        ],
        [
            "- [ ] a",
            "- [ ] a\n- [ ] b",
            "- [ ] a\n  - [ ] c",
            "- [ ] a\n  - [ ] c\n- [ ] b",
        ],
        [
            "- [ ] a\n",
            "- [ ] a\n\n# H\n- [ ] b\n",
            "- [ ] a\n- [ ] c\n",
            "- [ ] a\n- [ ] c\n\n# H\n- [ ] b\n",
        ],
        ["", "- [ ] a\n- [ ] b\n", "- [ ] a\n", "- [ ] a\n- [ ] b\n"],
    ]);
    let merged = merge(
        b"- [ ] a\n",
        b"- [ ] a\n- [ ] b\n  - [ ] test\n",
        b"- [ ] a\n- [ ] c\n  - [ ] test\n",
    );
    assert_eq!(
        merged,
        Merged {
            bytes: b"- [ ] a\n- [ ] b\n  - [ ] test\n- [ ] c\n  - [ ] test\n".into(),
            clean: true
        }
    );
}

#[test]
fn a_conflict_keeps_both_sides() {
    let merged = merge(
        b"- [ ] a\n- [ ] z\n",
        b"- [x] b\n- [ ] z\n",
        b"- [ ] c\n- [x] z\n",
    );
    assert_eq!(
        merged,
        Merged {
            bytes: b"- [x] b\n- [ ] c\n- [x] z\n".into(),
            clean: false
        }
    );
    assert_eq!(
        merge(b"- [ ] a\n", b"", b"- [ ] b\n"),
        Merged {
            bytes: b"- [ ] b\n".into(),
            clean: false
        }
    );
}

#[test]
fn the_way_of_saving_merges_too() {
    let merged = merge(
        b"- [ ] a\n",
        b"- [x] a\n- [ ] \xe9\n",
        b"\xef\xbb\xbf- [ ] a\r\n",
    );
    assert_eq!(
        merged,
        Merged {
            bytes: b"\xef\xbb\xbf- [x] a\r\n- [ ] \xe9\r\n".into(),
            clean: true
        }
    );
}

#[test]
fn an_item_that_both_sides_added_in_different_places_is_there_once() {
    expect(&[
        [
            "- [ ] a\n",
            "- [ ] b\n- [ ] a\n",
            "- [ ] a\n- [x] b\n",
            "- [x] b\n- [ ] a\n",
        ],
        [
            "- [ ] a\n",
            "- [x] b\n\n- [ ] a\n",
            "- [ ] a\n\n- [ ] b\n\n- [ ] c\n",
            "- [x] b\n\n- [ ] a\n\n- [ ] c\n",
        ],
        [
            "# G\n# H\n",
            "# G\n- [ ] b\n# H\n",
            "# G\n# H\n- [ ] b\n",
            "# G\n- [ ] b\n# H\n- [ ] b\n",
        ],
    ]);
}
