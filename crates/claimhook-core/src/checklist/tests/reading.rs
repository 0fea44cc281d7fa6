//! Tests of reading items from Markdown.

use super::support::{parse, saved_forms, titles};
use crate::checklist::{Checklist, ItemState, LeftOutReason};

#[test]
fn every_box_counts() {
    for (text, expected) in [
        ("- [ ] a\n* [x] b\n+ [X] c\n1. [!] d\n2) [ ] e", "a,b,c,d,e"),
        ("- [ ] a\n\t- [ ] b\n\t\t- [ ] c\n", "a,b,c"),
        ("> - [ ] a\n>   b\n", "a b"),
        ("- group\n  - [ ] a\n- - [ ] b\n", "a,b"),
        (
            "- [ ]* 1.4 optional\n- [ ] **bold** `[x]` <!-- note --> end\n",
            "1.4 optional,**bold** `[x]` end",
        ),
        ("- [ ] 기능 1 구현\n\n  more\n", "기능 1 구현"),
        ("- [x] a\n\n[x]: https://example.org\n", "a"),
        ("- [ ] a\n  ---\n- [ ]\n", "a,"),
        (
            "- [2024-01-02] a\n- [P] b\n- [x](link) c\n- mark with `[x]`\n- see [ ] there\n",
            "",
        ),
    ] {
        let list = parse(text);
        assert_eq!(titles(list.items()), expected, "{text}");
        assert_eq!(list.warnings(), [""; 0], "{text}");
    }
}

#[test]
fn an_item_is_its_block_under_its_headings() {
    let list = parse(
        "# Plan\n## Old\n## API <!-- v2 -->\n- [ ] Top\n  - [!] Log\n    in\n    - by mail\n    - [x] Form\n    ```\n    \
         run\n    ```\n",
    );
    let [top, login, form] = list.items() else {
        panic!("{list:?}")
    };
    assert_eq!(
        (login.title.as_str(), login.block.as_str()),
        ("Log in", "Log\nin\n- by mail\n```\nrun\n```")
    );
    assert_eq!((login.state, login.line), (ItemState::Skipped, 5));
    assert_eq!(
        [top.parent, login.parent, form.parent],
        [None, Some(0), Some(1)]
    );
    assert_eq!(form.headings, ["Plan", "API"]);
}

#[test]
fn what_is_left_out_says_why() {
    let list = parse(
        "```\n- [ ] a\n```\n\n    - [x] b\n\n<!--\n- [ ] c\n-->\n- [ ] d <!-- ignore -->\n  - [ ] e\n\
         ## Later <!--IGNORE-->\n### Deep\n- [ ] f\n## Now\n- [ ] g `<!-- ignore -->`\n",
    );
    let left_out: Vec<_> = list
        .left_out()
        .iter()
        .map(|left| (left.line, left.text.as_str(), left.why))
        .collect();
    let (code, ignored) = (LeftOutReason::Code, LeftOutReason::Ignored);
    let expected = [
        (2, "a", code),
        (5, "b", code),
        (8, "c", LeftOutReason::Comment),
        (10, "d", ignored),
        (11, "e", ignored),
        (14, "f", ignored),
    ];
    assert_eq!(left_out, expected);
    assert_eq!(titles(list.items()), "g `<!-- ignore -->`");
}

#[test]
fn odd_markers_are_pending_with_a_warning() {
    for marker in "-~/?>v".chars() {
        let list = parse(&format!("\n- [{marker}] a\n"));
        assert_eq!(list.items()[0].state, ItemState::Pending);
        assert!(list.warnings()[0].starts_with(&format!("line 2: [{marker}] counts as pending")));
    }
}

#[test]
fn a_near_miss_is_warned_of() {
    for text in [
        "- [] a",
        "- [  ] a",
        "- [ x] a",
        "-[ ] a",
        "[ ] a",
        "- [ ]a",
        "- [✓] a",
        "- [\u{a0}] a",
        "• [ ] a",
        "- ［ ］ a",
        "## [ ] a",
        "##\u{a0}Heading",
        "- ☐ a",
        "- \\[ ] a",
        "<p>\n- [ ] a",
        "Text\n2. [ ] a",
        "<!-- ignore -->",
    ] {
        let list = parse(text);
        assert_eq!(
            (list.items().len(), list.warnings().len()),
            (0, 1),
            "{text}"
        );
    }
    assert_eq!(
        parse(&"[ ] a\n".repeat(60)).warnings()[50],
        "and 10 more warnings"
    );
}

#[test]
fn every_saved_form_reads_and_edits_alike() {
    let (text, ticked) = (
        "# 計画 孛😀\n- [ ] 기능 [1]\n  - [ ] é\n",
        "# 計画 孛😀\n- [ ] 기능 [1]\n  - [x] é\n",
    );
    // Only the markers' offsets depend on the form, and the edit shows that those are right.
    let without_offsets = |list: &Checklist| {
        let mut items = list.items().to_vec();
        items.iter_mut().for_each(|item| item.marker_offset = 0);
        format!("{items:?}")
    };
    for (bytes, ticked) in saved_forms(text).into_iter().zip(saved_forms(ticked)) {
        let list = Checklist::parse(&bytes);
        assert_eq!(without_offsets(&list), without_offsets(&parse(text)));
        assert_eq!(list.with_state(&[1], ItemState::Done), ticked);
        assert_eq!(list.warnings(), [""; 0]);
    }
}

#[test]
fn other_encodings_are_named() {
    let latin = Checklist::parse(b"- [ ] a\n- [ ] caf\xe9\n- [ ] b\n");
    assert_eq!(
        latin.with_state(&[2], ItemState::Skipped),
        b"- [ ] a\n- [ ] caf\xe9\n- [!] b\n"
    );
    assert!(latin.warnings()[0].starts_with("line 2: the file is not valid UTF-8"));
    assert!(Checklist::parse(&saved_forms("- [ ] a\n")[3][2..]).warnings()[0].contains("UTF-16"));
}

fn last_key(text: &str) -> String {
    parse(text).items().last().unwrap().key.clone()
}

#[test]
fn a_key_follows_meaning_and_not_layout() {
    let key = last_key("# H\n- [ ] p\n  - [ ] café 実装する\n    - note\n");
    for same in [
        "H\n===\n\n7. [x] p\n\n   * [!] cafe\u{301}\n     実装\n     する\n     1) note",
        "## H ##\n- [ ] new\n- [-] p <!-- manual -->\n\t- [ ] café <!-- a\n\t  b --> 実装する\n\t\t- note\n",
        "# H\n> - [ ] p\n>   - [ ] café\n>     実装する\n>     - note\n",
    ] {
        assert_eq!(last_key(same), key, "{same}");
    }
    for other in [
        "# G\n- [ ] p\n  - [ ] café 実装する\n    - note\n",
        "# H\n- [ ] q\n  - [ ] café 実装する\n    - note\n",
        "# H\n- [ ] p\n  - [ ] café 実装する\n",
        "# H\n- [ ] p\n- [ ] p\n  - [ ] café 実装する\n    - note\n",
    ] {
        assert_ne!(last_key(other), key, "{other}");
    }
    assert_eq!(
        last_key("---\nupdated: 1\n---\n- [ ] a\n"),
        last_key("- [ ] a\n")
    );
    assert_eq!(
        last_key("- [ ] a <!-- ignore -->\n- [ ] a\n"),
        last_key("- [ ] a\n- [ ] a\n")
    );
}

#[test]
fn keys_in_ledgers_stay_valid() {
    assert_eq!(
        last_key("# Plan\n- [ ] Parent\n  - [ ] 기능 1\n"),
        "4b1ab4f79a5d18ac770cbd35630649a8"
    );
}

#[test]
fn the_runner_gets_children_first() {
    for (text, next, free) in [
        ("- [ ] p\n  - [x] a\n  - [ ] b\n", Some(2), &[][..]),
        ("- [ ] p\n  - [!] a\n- [ ] b\n", Some(2), &[]),
        ("- [ ] p\n  - [x] a\n    - [ ] b\n", Some(2), &[]),
        ("- [ ] p\n  - [ ] q\n    - [x] a\n", Some(1), &[1]),
        (
            "- [ ] p <!-- manual -->\n  - [ ] a\n# H <!-- manual -->\n- [ ] b\n",
            None,
            &[],
        ),
        ("- [ ] p\n  - [ ] parked\n- [ ] b\n", Some(2), &[]),
    ] {
        let list = parse(text);
        assert_eq!(
            list.next_pending(|item| item.title == "parked"),
            next,
            "{text}"
        );
        assert_eq!(list.free_parents(), free, "{text}");
    }
}

#[test]
fn endless_nesting_is_cut_off_with_a_warning() {
    let list = parse(&format!(
        "{}[ ] deep\n\n- [ ] a\n\n{} - [ ] b\n",
        "- ".repeat(50_000),
        ">".repeat(50_000)
    ));
    assert_eq!(
        (titles(list.items()).as_str(), list.warnings().len()),
        ("a", 2)
    );
}

#[test]
fn a_warning_names_what_an_editor_does_not_show() {
    for (line, cause) in [
        ("-\u{a0}[\u{a0}]\u{a0}b", "no-break"),
        ("\u{1b}[32m- [ ] b\u{1b}[0m", "colour codes"),
    ] {
        let list = Checklist::parse(format!("- [x] a\n{line}\n").as_bytes());
        let [warning] = list.warnings() else {
            panic!("{:?}", list.warnings())
        };
        assert!(
            warning.starts_with("line 2: ") && warning.contains(cause),
            "{warning}"
        );
    }
}
