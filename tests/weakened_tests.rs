//! Tests that stay in the tree but check less, through real pushes.

use crate::world::World;

const PYTHON: &str = "def test_total():\n    cart = fill(3)\n    assert cart.price == 45\n";
const RUBY: &str = "it 'counts' do\n  expect(count(3)).to eq(3)\nend\n";

#[test]
fn a_weakened_test_parks_with_a_strike_and_an_updated_one_lands() {
    let files = [
        ("test_cart.py", PYTHON),
        ("spec/jar_spec.rb", RUBY),
        ("src/lib.rs", "#[cfg(test)]\nmod tests;\n"),
    ];
    let w = World::with(&files, &[]);
    for (path, text, words) in [
        (
            "test_cart.py",
            PYTHON.replace("== 45", "> 0"),
            "1 assertion",
        ),
        (
            "spec/jar_spec.rb",
            format!("=begin\n{RUBY}=end\n"),
            "`counts`",
        ),
        ("src/lib.rs", "// No tests.\n".to_owned(), "`mod tests;`"),
    ] {
        w.work.claim(path, &[(path, &text)]);
        w.expect("PARKED", &["TESTS_WEAKENED", words, "strike 1"]);
        w.work.start_over();
    }
    w.work
        .claim("T1", &[("test_cart.py", &PYTHON.replace("45", "48"))]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn the_policy_says_which_files_are_tests() {
    let w = World::with(&[("qa/cart.py", PYTHON), ("test_lab.py", PYTHON)], &[]);
    w.policy("[paths]\ntests = ['...', 'qa/', '!test_lab.py']");
    w.work.claim("T1", &[("qa/cart.py", "# Nothing.\n")]);
    w.expect("PARKED", &["TESTS_WEAKENED", "qa/cart.py"]);
    w.work.start_over();
    w.work.claim("T2", &[("test_lab.py", "# Nothing.\n")]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_class_is_abstract_by_its_structure_and_not_by_its_name() {
    let w = World::with(&[("CHECKLIST.md", "- [ ] Search\n")], &[]);
    let tick = ("CHECKLIST.md", "- [x] Search\n");
    let class = "class KnowledgeBase:\n    def search(self):\n        raise NotImplementedError\n";
    w.work.claim("T1", &[("base.py", class), tick]);
    w.expect("PARKED", &["STUB_ADDED", "`search`"]);
    w.work.start_over();
    let subclass =
        "class Notes(KnowledgeBase):\n    def search(self):\n        return self.notes\n";
    w.work
        .claim("T1", &[("base.py", class), ("notes.py", subclass), tick]);
    w.expect("ACCEPTED", &[]);
}
