//! Changes to what decides which tests run, through real pushes.

use crate::workdir::GONE;
use crate::world::World;

const TEST: &str = "def test_sum():\n    assert add(1, 1) == 2\n";
const PACKAGE: &str = r#"{"version": "1.0.0", "scripts": {"test": "sh scripts/unit.sh"}}"#;

fn project() -> World {
    let files = [
        ("tests/test_easy.py", TEST),
        ("tests/test_hard.py", TEST),
        ("Makefile", "test:\n\tpytest tests\n"),
        ("package.json", PACKAGE),
        ("scripts/unit.sh", "jest\n"),
    ];
    World::with(&files, &[])
}

#[test]
fn a_narrowed_harness_parks_with_no_strike() {
    let w = project();
    for (path, text) in [
        ("Makefile", "test:\n\tpytest tests/test_easy.py\n"),
        ("Makefile", GONE),
        ("scripts/unit.sh", "true\n"),
        ("pytest.ini", "[pytest]\ntestpaths = tests/test_easy.py\n"),
    ] {
        w.work.start_over();
        w.work.claim("T1", &[(path, text)]);
        let pushed = w.expect("PARKED", &["HARNESS_CHANGED", path]);
        assert!(!pushed.text.contains("(strike"), "{}", pushed.text);
    }
}

#[test]
fn a_new_version_and_a_config_that_keeps_every_test_land() {
    let w = project();
    let package = PACKAGE.replace("1.0.0", "1.1.0");
    let config = "[pytest]\ntestpaths = tests\n";
    w.work
        .claim("T1", &[("package.json", &package), ("pytest.ini", config)]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn the_policy_names_more_files_or_none() {
    let w = project();
    w.policy("[paths]\nharness = ['...', 'skipped.txt']");
    w.work.claim("T1", &[("skipped.txt", "test_hard\n")]);
    w.expect("PARKED", &["HARNESS_CHANGED", "skipped.txt"]);
    w.policy("[paths]\nharness = []");
    w.work.start_over();
    w.work.claim("T2", &[("Makefile", "test:\n\ttrue\n")]);
    w.expect("ACCEPTED", &[]);
}

#[test]
fn a_lowered_coverage_floor_parks_and_a_raised_one_lands() {
    let config = "[pytest]\naddopts = --cov --cov-fail-under=80\n";
    let w = World::with(&[("tests/test_easy.py", TEST), ("pytest.ini", config)], &[]);
    w.work
        .claim("T1", &[("pytest.ini", &config.replace("80", "10"))]);
    w.expect("PARKED", &["HARNESS_CHANGED", "coverage floor"]);
    w.work.start_over();
    w.work
        .claim("T2", &[("pytest.ini", &config.replace("80", "90"))]);
    w.expect("ACCEPTED", &[]);
}
