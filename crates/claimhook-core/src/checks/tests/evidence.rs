//! Tests of the rules' switches, of counting assertions and of telling comments from code.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::support::{diff, findings};
use crate::checks::Evidence;
use crate::policy::Checks;
use crate::source::only_comments_changed;
use crate::source::{Language, TokenList, starts_assertion};

/// The number of assertions outside comments and strings. Zero in a language that is not read.
fn assertion_count(path: &str, text: &str) -> usize {
    Language::of(path).map_or(0, |language| {
        let source = TokenList::new(language, text);
        (0..source.len())
            .filter(|&at| starts_assertion(&source, at))
            .count()
    })
}

#[test]
fn each_rule_has_its_switch_and_stubs_need_a_tick() {
    let mut evidence = Evidence::default();
    evidence.read(&diff(
        "a.rs",
        "#[test] fn a() { run(); }",
        "fn run() { todo!() }",
    ));
    for (tests, stubs, ticks, codes) in [
        (true, true, true, "TESTS_WEAKENED STUB_ADDED"),
        (true, true, false, "TESTS_WEAKENED"),
        (true, false, true, "TESTS_WEAKENED"),
        (false, true, true, "STUB_ADDED"),
    ] {
        let found = evidence.findings(
            &Checks {
                tests,
                stubs,
                ..Checks::default()
            },
            ticks,
        );
        assert_eq!(
            found
                .iter()
                .map(|finding| finding.code.to_string())
                .collect::<Vec<_>>()
                .join(" "),
            codes
        );
    }
}

#[test]
fn assertions_are_counted_in_code_only() {
    for (path, text, count) in [
        (
            "a.rs",
            "use x::assert_eq; assert!(a); assert_eq!(a, \"assert!(b)\"); // assert!(c)",
            2,
        ),
        (
            "a.py",
            "assert a\nself.assertEqual(a, b)\nwith pytest.raises(E): f()\n# assert b\ndef assert_ok(): 1",
            3,
        ),
        (
            "a.ts",
            "import assert from 'assert'; expect(a).toBe(1); assert.ok(a); t.assert.ok(a); t.is(a, 1)",
            4,
        ),
        (
            "a.go",
            "if err != nil { t.Fatalf(\"%s\", err.Error()) }\nrequire.NoError(t, err)",
            2,
        ),
        (
            "A.java",
            "import static a.assertTrue; void f() { assertTrue(a); verify(m).run(); }",
            2,
        ),
        ("a.txt", "assert a", 0),
    ] {
        assert_eq!(assertion_count(path, text), count, "{text}");
    }
}

#[test]
fn comments_and_white_space_are_told_from_code() {
    for (path, before, after, only) in [
        (
            "a.rs",
            "fn a<'a>(x: &'a u8) {} // it's old",
            "/* new /* nested */ */ fn a<'a>(x: &'a u8) {\n}",
            true,
        ),
        ("a.rs", "r#\"a \" // b\"#", "r#\"a \" // c\"#", false),
        ("a.rs", "f('\"'); // a", "f('\"'); // b", true),
        ("a.rs", "f(\"a b\")", "f(\"a  b\")", false),
        (
            "a.py",
            "if a:\n  b()\n  c()\n",
            "\u{feff}if a:  # why\r\n    b(\r\n    )\r\n\r\n    c()\r\n",
            true,
        ),
        (
            "a.py",
            "if a:\n  b()\n  c()\n",
            "if a:\n  b()\nc()\n",
            false,
        ),
        ("a.py", "x = a + \\\n  b\n", "x = a + b\n", true),
        ("a.py", "s = '''\n# a\n'''", "s = '''\n# b\n'''", false),
        ("a.py", "#!/bin/python2\na", "#!/bin/python3\na", false),
        (
            "a.js",
            "s = `${a /* x */} // b`",
            "s = `${a /* y */} // b`",
            true,
        ),
        (
            "a.js",
            "s = `${`${a}`} // b`",
            "s = `${`${a}`} // c`",
            false,
        ),
        ("a.js", "r = /[/]\\//; f(1)", "r = /[/]\\//; f(2)", false),
        ("a.js", "x = a / b // c", "x = a / b // d", true),
        ("a.js", "return a", "return\na", false),
        ("a.js", "a - -b", "a--b", false),
        (
            "a.jsx",
            "<a>http://a.example</a>",
            "<a>http://b.example</a>",
            false,
        ),
        (
            "a.go",
            "//go:build linux\npackage a",
            "//go:build windows\npackage a",
            false,
        ),
        ("a.go", "s := `\\` // a", "s := `\\` // b", true),
        ("A.java", "/* Old. */ int a;", "/* New. */\nint a;", true),
        ("A.java", "/** Old. */ int a;", "/** New. */\nint a;", false),
        ("a.rb", "# a", "# b", false),
    ] {
        assert_eq!(
            only_comments_changed(path, Some(before), after),
            only,
            "{before:?} to {after:?}"
        );
    }
}

const PATHS: &[&str] = &[
    "a.rs",
    "a.py",
    "test_a.py",
    "a.ts",
    "a.test.ts",
    "a.go",
    "a_test.go",
    "A.java",
    "a_spec.rb",
    "a_test.cc",
    "a.bats",
];
const PIECES: &str = "( ) [ ] { } ' \" \"\"\" ` ${ \\ / // /* */ # #[ #[test] r#\" @ @Test . , : ; = => < > ! \n \r \t 한 \
        fn impl def class func it test each skip Run Test test_a a void throws throw raise todo assert if try catch except TEST return \"TODO\" cfg \
        \n<<<<<<<\n \n=======\n \n>>>>>>>\n";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_read_and_no_change_is_no_finding(
        pieces in prop::collection::vec((prop::sample::select(PIECES.split(' ').collect::<Vec<_>>()), any::<bool>()), 0..60),
    ) {
        let text: String = pieces.iter().flat_map(|&(piece, gap)| [piece, if gap { " " } else { "" }]).collect();
        for path in PATHS {
            prop_assert_eq!(findings(&[diff(path, &text, &text)]), []);
            prop_assert!(text.contains("assert") || assertion_count(path, &text) == 0);
            prop_assert!(!only_comments_changed(path, Some(&text), &["a ", &text].concat()));
        }
    }
}
