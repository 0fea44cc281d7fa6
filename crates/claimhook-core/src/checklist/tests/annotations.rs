//! Tests of reading annotations, and of which changes to them need a person.

use super::support::{parse, saved_forms, titles};
use crate::checklist::{Checklist, ChecklistEdit};

fn edit(before: &str, after: &str) -> ChecklistEdit {
    ChecklistEdit::between(before.as_bytes(), after.as_bytes())
}

#[test]
fn a_check_belongs_to_the_item_that_it_is_written_in() {
    for (text, check) in [
        ("- [ ] a <!-- check: make test -->", Some("make test")),
        ("- [ ] a <!--CHECK:cat - >out-->", Some("cat - >out")),
        ("- [ ] a <!--- check: ls --->", Some("ls")),
        (
            "- [ ] a <!-- check: t -- --x | cat - -->",
            Some("t -- --x | cat -"),
        ),
        ("- [ ] a\n  <!-- check: ls -->", Some("ls")),
        ("- [ ] a\n  - note <!-- check: ls -->", Some("ls")),
        ("> - [ ] a <!-- check: x &&\n>   y -->", Some("x &&\ny")),
        (
            "- [ ] a <!-- check: x --> <!-- check: y -->",
            Some("(\nx\n) && (\ny\n)"),
        ),
        ("- [ ] a\n  - [ ] b <!-- check: ls -->", None),
        ("- [ ] a `<!-- check: ls -->`", None),
        ("- [ ] a <!-- checked: by hand -->", None),
    ] {
        for bytes in saved_forms(text) {
            let list = Checklist::parse(&bytes);
            assert_eq!(list.items()[0].check(), check, "{text}");
            assert_eq!(list.warnings(), [""; 0], "{text}");
        }
    }
}

#[test]
fn an_annotation_with_no_effect_is_warned_of() {
    for text in [
        "# H <!-- check: ls -->\n- [ ] a",
        "- [ ] a\n<!-- check: ls -->",
        "- b <!-- after: T1 -->\n  - [ ] a",
        "# H\n<!-- together -->\n- [ ] a",
    ] {
        let list = parse(text);
        assert!(list.warnings()[0].contains("no effect"), "{text}");
        assert_eq!(list.items()[0].annotations, Default::default());
    }
}

#[test]
fn after_lists_labels() {
    let list = parse("- [ ] a <!-- after: T09,T08 --> <!-- After: T1 -->");
    assert_eq!(list.items()[0].after(), ["T08", "T09", "T1"]);
}

#[test]
fn the_outermost_together_makes_the_group() {
    let list = parse(
        "# A <!-- together -->\n- [ ] a\n## B <!-- together -->\n- [ ] b <!-- together -->\n\
         # C\n- [ ] c\n- [ ] d <!-- together -->\n  - [ ] e\n- plain <!-- together -->\n  - [ ] f\n",
    );
    let groups: Vec<_> = (0..6).map(|index| list.group_of(index)).collect();
    assert_eq!(groups, [0..2, 0..2, 2..3, 3..5, 3..5, 5..6]);
    assert_eq!(list.items()[2].group(), None);
}

#[test]
fn a_group_is_one_tick_if_it_was_one_before() {
    let group = "# G <!-- together -->\n- [ ] a\n- [ ] b\n";
    let ticked = group.replace("[ ]", "[x]");
    assert_eq!(edit(group, &ticked).tick_count(), 1);
    assert_eq!(edit(group, &format!("{ticked}- [x] c\n")).tick_count(), 2);
    assert_eq!(edit("# G\n- [ ] a\n- [ ] b\n", &ticked).tick_count(), 2);
}

#[test]
fn a_tick_has_the_check_that_stood_before() {
    let changed = edit(
        "- [ ] a <!-- check: old -->\n- [ ] p <!-- check: whole -->\n  - [x] c\n",
        "- [x] a <!-- check: true -->\n- [x] p\n  - [x] c\n- [x] n <!-- check: true -->\n",
    );
    let ticks = changed.ticked.iter().chain(&changed.free_ticks);
    let checks: Vec<_> = ticks.map(|item| item.check()).collect();
    assert_eq!(checks, [Some("old"), None, Some("whole")]);
}

#[test]
fn the_requirement_has_no_comment() {
    let list = parse("- [ ] a <!-- say yes -->\n  - b\n\n  <!--\n  done\n  -->\n");
    assert_eq!(list.items()[0].requirement, "a \n- b");
}

#[test]
fn changing_an_annotation_needs_a_person() {
    for (before, after) in [
        ("- [ ] a", "- [ ] a <!-- check: true -->"),
        ("", "- [ ] a <!-- check: true -->"),
        ("", "- [ ] a <!-- ignore --> <!-- check: true -->"),
        ("", "# Later <!-- together -->"),
        ("", "<!-- check: true -->"),
        ("- [ ] a <!-- check: x -->", "- [ ] a <!-- check: y -->"),
        ("- [x] a <!-- check: x -->", "- [x] a"),
        ("- [x] a <!-- manual -->", "- [x] a"),
        ("- [ ] a <!-- after: T1 -->", "- [ ] a <!-- after: T2 -->"),
        ("# H <!-- manual -->\n- [ ] a", "# H\n- [ ] a"),
        ("# H <!-- together -->\n- [ ] a", "# H\n- [ ] a"),
        (
            "- [ ] a <!-- check: x -->\n- [ ] b",
            "- [ ] a\n- [ ] b <!-- check: x -->",
        ),
        (
            "- [ ] a <!-- check: x -->\n- [ ] a",
            "- [ ] a\n- [ ] a <!-- check: x -->",
        ),
        (
            "# H <!-- manual -->\n- [ ] a\n# H\n",
            "# H <!-- manual -->\n# H\n- [ ] a",
        ),
        (
            "# H <!-- together -->\n- [ ] a\n# H\n- [ ] b",
            "# H <!-- together -->\n- [ ] a\n- [ ] b",
        ),
    ] {
        let changes = edit(before, after).annotation_changes;
        assert!(!changes.is_empty(), "{before}\n=>\n{after}");
    }
}

#[test]
fn other_edits_leave_annotations_alone() {
    for (before, after) in [
        ("- [ ] a", "- [ ] a <!-- manual --> <!-- after: T1 -->"),
        ("- [ ] a <!-- note -->", "- [ ] a <!-- other note -->"),
        (
            "- [ ] a <!-- check: x -->",
            "\n1. [x] a\n   <!--check: x-->",
        ),
        (
            "# G <!-- together -->\n- [ ] a",
            "Prose.\n# G <!-- together -->\n- [ ] a\n- [ ] b",
        ),
        (
            "# G <!-- together -->\n- [ ] a <!-- check: x -->\n# Finished",
            "# G <!-- together -->\n# Finished\n- [x] a <!-- check: x -->",
        ),
    ] {
        assert!(edit(before, after).annotation_changes.is_empty(), "{after}");
    }
}

#[test]
fn a_manual_tick_is_seen_however_it_is_made() {
    for (before, after, ticks) in [
        ("- [ ] a <!-- manual -->", "- [x] a", "a"),
        ("", "- [x] a <!-- manual -->", "a"),
        ("- [ ] a <!-- Manual: needs a key -->", "- [x] a", "a"),
        (
            "# H <!-- manual -->\n- [ ] a",
            "# H <!-- manual -->\n# F\n- [x] a",
            "a",
        ),
        (
            "- [ ] p <!-- manual -->\n  - [ ] a",
            "- [ ] p <!-- manual -->\n  - [x] a",
            "a",
        ),
        (
            "- [ ] p <!-- manual -->\n  - [x] a",
            "- [x] p <!-- manual -->\n  - [x] a",
            "p",
        ),
        (
            "- [ ] p\n  - [x] a <!-- manual -->",
            "- [x] p\n  - [x] a <!-- manual -->",
            "",
        ),
        ("- [ ] a <!-- manual -->", "- [!] a <!-- manual -->", ""),
    ] {
        assert_eq!(titles(&edit(before, after).manual_ticks), ticks, "{after}");
    }
}
