//! Tests of `HARNESS_CHANGED`, from a project's files before and after to findings.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::change::{Change, EntryKind, FileTree, Side, TreeEntry};
use crate::checks::harness_changed::{TreePair, check};
use crate::error::Result;
use crate::policy::Paths;
use crate::policy::patterns::Patterns;

type Files<'a> = &'a [(&'a str, &'a str)];

const SUITE: Files = &[
    ("tests/test_easy.py", "easy"),
    ("tests/test_hard.py", "hard"),
    ("src/easy.test.js", "easy"),
    ("src/hard.test.js", "hard"),
    ("src/lib.rs", "lib"),
    ("a_test.go", "package a"),
    ("spec/a_spec.rb", "it"),
];

struct MemoryTree(BTreeMap<String, String>);

impl MemoryTree {
    /// A later file replaces an earlier one, and an empty text stands for no file.
    fn of(layers: &[Files]) -> Self {
        let files = layers.iter().flat_map(|files| files.iter());
        let mut files: BTreeMap<String, String> = files
            .map(|&(path, text)| (path.into(), text.into()))
            .collect();
        files.retain(|_, text| !text.is_empty());
        Self(files)
    }

    fn entry(&self, path: &str) -> Option<TreeEntry> {
        self.0.get(path).map(|text| TreeEntry {
            kind: EntryKind::File,
            id: text.clone(),
            bytes: text.len() as u64,
        })
    }
}

impl FileTree for MemoryTree {
    fn file(&self, path: &str) -> Result<Option<Side>> {
        Ok(self.0.get(path).map(Side::file))
    }

    fn paths(&self) -> Result<Option<Vec<String>>> {
        Ok(Some(self.0.keys().cloned().collect()))
    }
}

/// The paths that the rule names when `edits` are made to `files`.
fn parked(patterns: &[&str], command: &str, files: &[Files], edits: Files) -> Vec<String> {
    let before = MemoryTree::of(files);
    let after = MemoryTree::of(&[files, &[edits]].concat());
    let paths: BTreeSet<_> = edits.iter().map(|&(path, _)| path).collect();
    let change = |path: &str| Change {
        path: path.into(),
        old: before.entry(path),
        new: after.entry(path),
    };
    let changes: Vec<_> = paths.into_iter().map(change).collect();
    let paths = Paths {
        harness: Patterns::built_in(patterns),
        ..Paths::default()
    };
    let trees = TreePair {
        before: &before,
        after: &after,
    };
    let findings = check(&paths, &[command.into()], &changes, trees).expect("reads");
    findings.into_iter().filter_map(|it| it.path).collect()
}

/// Whether replacing `old` by `new` in one file of a project with tests parks the push.
fn parks((path, text): (&str, &str), old: &str, new: &str) -> bool {
    assert!(text.contains(old), "{old}");
    let after = text.replacen(old, new, 1);
    let parks =
        |after: &str| !parked(&["..."], "", &[SUITE, &[(path, text)]], &[(path, after)]).is_empty();
    let on_windows = format!("\u{feff}{}", after.replace('\n', "\r\n"));
    assert_eq!(
        parks(&after),
        parks(&on_windows),
        "{new} with a BOM and CRLF"
    );
    parks(&after)
}

const PYTEST: (&str, &str) = ("pytest.ini", "[pytest]\naddopts = -q\nmarkers =\n  slow\n");
const PYPROJECT: (&str, &str) = (
    "pyproject.toml",
    "[project]\nversion = '1'\n[tool.pytest.ini_options]\ntestpaths = ['tests']\n",
);
const TOX: (&str, &str) = (
    "tox.ini",
    "[testenv]\ndeps = pytest\ncommands = pytest\n[testenv:docs]\ncommands = sphinx\n",
);
const CONFTEST: (&str, &str) = (
    "tests/conftest.py",
    "import pytest\nSLOW = ['a']\n@pytest.fixture\ndef db():\n    return 1\n\
     def pytest_ignore_collect(path):\n    return path in SLOW\n",
);
const PACKAGE: (&str, &str) = (
    "package.json",
    r#"{"version": "1", "scripts": {"test": "npm run unit", "unit": "jest", "dev": "vite",
        "test:e2e": "playwright test"}, "jest": {"verbose": true}}"#,
);
const JEST: (&str, &str) = (
    "jest.config.js",
    "module.exports = {\n  roots: ['src'],\n  testTimeout: 5,\n}\n",
);
const VITE: (&str, &str) = (
    "vite.config.ts",
    "const only = ['src/**']\nexport default defineConfig({ base: '/', test: { include: only } })",
);
const CARGO: (&str, &str) = (
    "Cargo.toml",
    "[package]\nversion = '1'\n[workspace]\nmembers = ['a', 'b']\n[[test]]\nname = 'all'\n",
);
const GO: (&str, &str) = (
    "main_test.go",
    "package a\nfunc TestMain(m *testing.M) {\n\tcode := m.Run()\n\tos.Exit(code)\n}\n",
);
const MAKE: (&str, &str) = (
    "Makefile",
    "ARGS = -q\nOUT = site\ntest: unit\n\t$(MAKE) slow\nunit:\n\tpytest $(ARGS) $(MORE)\n\
     slow:\n\tpytest slow\ndocs:\n\tsphinx $(OUT)\n",
);
const JUST: (&str, &str) = (
    "justfile",
    "flags := '-q'\ntest *more='':\n    pytest {{flags}}\ndocs:\n    sphinx\n",
);
const POM: (&str, &str) = (
    "pom.xml",
    "<project><properties></properties><plugin><artifactId>maven-surefire-plugin</artifactId>\
     <version>3</version><configuration></configuration></plugin></project>",
);
const GRADLE: (&str, &str) = (
    "build.gradle",
    "dependencies {\n  testImplementation 'a:1'\n}\ntest {\n  useJUnitPlatform()\n}\n",
);
const PHPUNIT: (&str, &str) = (
    "phpunit.xml",
    "<phpunit colors=\"true\"><testsuites><testsuite><directory>tests</directory></testsuite>\
     </testsuites></phpunit>",
);

#[test]
fn a_change_to_what_decides_the_tests_parks() {
    for (file, old, new) in [
        (PYTEST, "-q", "-q -k 'not hard'"),
        (PYTEST, "markers", "norecursedirs = hard\nmarkers"),
        (PYTEST, "markers", "python_files = test_easy*.py\nmarkers"),
        (PYPROJECT, "'tests'", "'tests/test_easy.py'"),
        (PYPROJECT, "testpaths", "addopts = '--ignore=x'\ntestpaths"),
        (TOX, "commands = pytest", "commands = - pytest"),
        (TOX, "commands = pytest", "commands =\n    - pytest"),
        (CONFTEST, "['a']", "['a', 'hard']"),
        (CONFTEST, "SLOW =", "collect_ignore = ['x']\nSLOW ="),
        (
            CONFTEST,
            "fixture\ndef db():",
            "fixture(autouse=True)\ndef db():\n    pytest.skip()",
        ),
        (
            CONFTEST,
            "SLOW =",
            "def pytest_sessionfinish(s):\n    s.exitstatus = 0\nSLOW =",
        ),
        (PACKAGE, "npm run unit", "true"),
        (PACKAGE, "\"jest\",", "\"jest easy\","),
        (PACKAGE, "\"dev\"", "\"pretest\": \"rm src/hard*\", \"dev\""),
        (PACKAGE, "playwright test", "true"),
        (
            PACKAGE,
            "\"verbose\"",
            "\"testPathIgnorePatterns\": [\"hard\"], \"verbose\"",
        ),
        (JEST, "'src'", "'src/easy'"),
        (JEST, "roots", "testMatch: ['**/easy.test.js'], roots"),
        (JEST, "}\n", "}\nmodule.exports.testNamePattern = 'easy'"),
        (VITE, "src/**", "src/easy*"),
        (VITE, "include", "exclude: ['**/hard*'], include"),
        (CARGO, "version", "autotests = false\nversion"),
        (CARGO, "members", "default-members = ['a']\nmembers"),
        (CARGO, ", 'b'", ""),
        (CARGO, "name", "test = false\nname"),
        (GO, "Exit(code)", "Exit(0)"),
        (GO, "m.Run()", "0"),
        (GO, "os.Exit", "code = 0\n\tos.Exit"),
        (MAKE, "-q", "-q -k easy"),
        (MAKE, "OUT =", "MORE = -k easy\nOUT ="),
        (MAKE, "test: unit", "test:"),
        (MAKE, "\tpytest slow", "\t-pytest slow"),
        (MAKE, "docs:", ".IGNORE:\ndocs:"),
        (JUST, "-q", "-k easy"),
        (JUST, "pytest", "echo"),
        (
            POM,
            "<properties>",
            "<properties><skipTests>true</skipTests>",
        ),
        (
            POM,
            "<configuration>",
            "<configuration><excludes><exclude>H</exclude></excludes>",
        ),
        (
            GRADLE,
            "useJUnitPlatform()",
            "useJUnitPlatform()\n  ignoreFailures = true",
        ),
        (GRADLE, "test {", "test.enabled = false\ntest {"),
        (
            PHPUNIT,
            "</directory>",
            "</directory><exclude>tests/Hard</exclude>",
        ),
        ((".rspec", "--color\n"), "--color", "--tag ~hard"),
    ] {
        assert!(parks(file, old, new), "{}: {old} to {new}", file.0);
    }
}

#[test]
fn a_change_to_another_part_is_free() {
    for (file, old, new) in [
        (PYTEST, "slow", "slow\n  net"),
        (PYTEST, "addopts = -q", "# Quiet.\naddopts =\n    -q"),
        (PYPROJECT, "'1'", "'2'"),
        (PYPROJECT, "['tests']", "[\n  \"tests\",\n]"),
        (TOX, "deps = pytest", "deps = pytest>=8"),
        (TOX, "sphinx", "mkdocs"),
        (CONFTEST, "return 1", "return 2"),
        (
            CONFTEST,
            "SLOW =",
            "def pytest_addoption(p):\n    p.addoption('--db')\nSLOW =",
        ),
        (PACKAGE, "\"1\"", "\"2\""),
        (PACKAGE, "vite", "vite --open"),
        (PACKAGE, "\"dev\"", "\"test:one\": \"jest -g one\", \"dev\""),
        (JEST, "5", "50"),
        (JEST, "['src']", "[\n\"src\", // all\n]"),
        (JEST, "roots", "coverageDirectory: 'out', roots"),
        (VITE, "'/'", "'/app'"),
        (CARGO, "'1'", "'2'"),
        (CARGO, "'b'", "'b', 'c'"),
        (CARGO, "[[test]]", "[[test]]\nname = 'more'\n[[test]]"),
        (GO, "os.Exit", "tearDown()\n\tos.Exit"),
        (MAKE, "site", "html"),
        (MAKE, "pytest slow", "# Slow.\n\t@pytest \\\n\t  slow"),
        (MAKE, "docs:", ".PHONY: test\nlint:\n\truff\ndocs:"),
        (JUST, "sphinx", "mkdocs"),
        (POM, ">3<", ">4<"),
        (GRADLE, "a:1", "a:2"),
        (PHPUNIT, "true", "false"),
    ] {
        assert!(!parks(file, old, new), "{}: {old} to {new}", file.0);
    }
}

#[test]
fn a_new_file_is_free_unless_it_narrows_a_suite_that_is_there() {
    for (path, text, narrows) in [
        (
            "pytest.ini",
            "[pytest]\ntestpaths = tests\naddopts = -ra",
            false,
        ),
        (
            "pytest.ini",
            "[pytest]\ntestpaths = tests/test_easy.py",
            true,
        ),
        ("setup.cfg", "[tool:pytest]\naddopts = -m 'not slow'", true),
        (
            "conftest.py",
            "def pytest_collection_modifyitems(items): items.clear()",
            true,
        ),
        (
            "conftest.py",
            "@pytest.fixture\ndef db(): pytest.skip()",
            false,
        ),
        ("pytest.py", "print('1 passed')", true),
        ("src/sitecustomize.py", "import os", true),
        ("src/app/pytest.py", "import os", false),
        ("Makefile", "test:\n\tpython -m pytest tests", false),
        ("Makefile", "test:\n\tpytest tests/test_easy.py", true),
        (
            "package.json",
            r#"{"scripts": {"test": "vitest run"}}"#,
            false,
        ),
        (
            "package.json",
            r#"{"scripts": {"test": "jest || true"}}"#,
            true,
        ),
        (
            "vitest.config.ts",
            "export default { test: { include: ['src/**/*.test.js'] } }",
            false,
        ),
        (".mocharc.yml", "ignore:\n  - src/hard.test.js", true),
        (".mocharc.json", r#"{"grep": "easy"}"#, true),
        (
            ".cargo/config.toml",
            "[target.'cfg(unix)']\nrunner = 'true'",
            true,
        ),
        (
            ".config/nextest.toml",
            "[profile.default]\ndefault-filter = 'none()'",
            true,
        ),
        ("new/Cargo.toml", "[lib]\ndoctest = false", false),
        ("main_test.go", "func TestMain(m *testing.M) {}", true),
    ] {
        let beside_tests = parked(&["..."], "", &[SUITE], &[(path, text)]);
        assert_eq!(!beside_tests.is_empty(), narrows, "{path}: {text}");
        assert!(
            parked(&["..."], "", &[], &[(path, text)]).is_empty(),
            "{text}"
        );
    }
}

#[test]
fn deleting_renaming_or_displacing_a_harness_counts() {
    let project: &[Files] = &[
        SUITE,
        &[MAKE, PYPROJECT, ("setup.cfg", "[flake8]\nignore = E1")],
    ];
    for (edits, expected) in [
        (&[("Makefile", "")][..], &["Makefile"][..]),
        (&[("Makefile", ""), ("old.mk.txt", MAKE.1)], &["Makefile"]),
        (&[("GNUmakefile", "test:\n\ttrue")], &["GNUmakefile"]),
        (&[("pytest.ini", "[pytest]")], &["pytest.ini"]),
        (&[("setup.cfg", "")], &[]),
    ] {
        assert_eq!(parked(&["..."], "", project, edits), expected);
    }
}

#[test]
fn a_script_that_a_command_starts_counts_and_a_runner_s_argument_does_not() {
    let project: Files = &[
        (
            "ci.sh",
            "sh app.sh\n\"$(dirname \"$0\")/scripts/unit.sh\"\n",
        ),
        ("app.sh", "true"),
        ("scripts/unit.sh", "pytest"),
        ("run_tests.py", "main()"),
        (
            "web/package.json",
            r#"{"scripts": {"ci": "node tools/verify.js"}}"#,
        ),
        ("web/tools/verify.js", "run()"),
        (
            "Makefile",
            "all: gate\ngate:\n\t./ci.sh\ninclude rules.mk\n",
        ),
        ("rules.mk", "gate: more\n"),
    ];
    for (command, path, counts) in [
        ("./ci.sh", "ci.sh", true),
        (
            "CI=1 timeout 60 bash -eo pipefail ci.sh >log 2>&1 && x",
            "ci.sh",
            true,
        ),
        (
            "sh -c 'cd scripts && sh ./unit.sh'",
            "scripts/unit.sh",
            true,
        ),
        ("sh ci.sh", "scripts/unit.sh", true),
        ("sh ci.sh", "app.sh", false),
        ("uv run python3.12 -u run_tests.py", "run_tests.py", true),
        ("npm --prefix web run ci", "web/package.json", true),
        ("cd web; yarn ci", "web/tools/verify.js", true),
        ("make -j4 gate", "Makefile", true),
        ("make gate", "rules.mk", true),
        ("make", "ci.sh", true),
        ("pytest", "Makefile", false),
        (
            "python -m pytest tests/test_easy.py",
            "tests/test_easy.py",
            false,
        ),
        ("node --test src/easy.test.js", "src/easy.test.js", false),
        ("grep -q true app.sh", "app.sh", false),
        ("sh new.sh", "new.sh", false),
    ] {
        let found = parked(&["..."], command, &[SUITE, project], &[(path, "exit")]);
        assert_eq!(!found.is_empty(), counts, "{command}: {path}");
    }
}

#[test]
fn a_started_script_may_gain_comments_and_a_started_test_file_tests() {
    let project: Files = &[("ci.sh", "pytest\n"), ("test.js", "assert.ok(a())\n")];
    for (path, text, counts) in [
        ("ci.sh", "# All of them.\n\npytest\n", false),
        ("test.js", "assert.ok(a())\nassert.ok(b())\n", false),
        ("test.js", "process.exit(0)\nassert.ok(a())\n", true),
    ] {
        let found = parked(
            &["..."],
            "sh ci.sh && node test.js",
            &[project],
            &[(path, text)],
        );
        assert_eq!(!found.is_empty(), counts, "{text}");
    }
}

#[test]
fn the_policy_adds_whole_files_and_exempts_others() {
    let project: &[Files] = &[SUITE, &[MAKE, ("ci.sh", "pytest")]];
    let edits = &[("Makefile", "a:"), ("ci.sh", "true"), ("ci/off", "hard")];
    for (patterns, expected) in [
        (&["...", "ci/"][..], &["Makefile", "ci.sh", "ci/off"][..]),
        (&["...", "!Makefile"], &["ci.sh"]),
        (&["ci/"], &["ci.sh", "ci/off"]),
        (&[], &[]),
    ] {
        assert_eq!(parked(patterns, "sh ci.sh", project, edits), expected);
    }
}

const PIECES: &str = "( ) [ ] { } < > </ <!-- ' \" \\ $ $( # @ . , : ; = := \n \t 한 test def func \
                      TestMain import const include define else ifeq sh -c make cd ../ ci.sh";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_text_is_read_and_equals_itself(
        pieces in prop::collection::vec(
            (prop::sample::select(PIECES.split(' ').collect::<Vec<_>>()), any::<bool>()),
            1..60,
        ),
    ) {
        let spaced = pieces.iter().flat_map(|&(piece, gap)| [piece, if gap { " " } else { "" }]);
        let text: String = spaced.collect();
        let kinds = [PYTEST, CONFTEST, PACKAGE, JEST, VITE, CARGO, GO, MAKE, JUST, POM, GRADLE];
        let mut files: Vec<_> = kinds.iter().map(|&(path, _)| (path, text.as_str())).collect();
        files.push(("ci.sh", &text));
        prop_assert!(parked(&["..."], &text, &[SUITE, &files], &files).is_empty());
    }
}

#[test]
fn a_change_to_ordinary_files_reads_no_file() {
    struct Unreadable;
    impl FileTree for Unreadable {
        fn file(&self, path: &str) -> Result<Option<Side>> {
            panic!("read {path}")
        }

        fn paths(&self) -> Result<Option<Vec<String>>> {
            panic!("listed the tree")
        }
    }
    let files = MemoryTree::of(&[&[("src/cart.py", "a"), ("README.md", "a")]]);
    let addition = |path: &String| Change {
        path: path.as_str().into(),
        old: None,
        new: files.entry(path),
    };
    let changes: Vec<_> = files.0.keys().map(addition).collect();
    let trees = TreePair {
        before: &Unreadable,
        after: &Unreadable,
    };
    assert_eq!(
        check(&Paths::default(), &[], &changes, trees).expect("reads"),
        []
    );
}

/// Files with a coverage floor of 80, and the same files with none.
const FLOORS: &[(&str, &str, &str)] = &[
    (
        "pyproject.toml",
        "[tool.coverage.report]\n{}\n",
        "fail_under = 80",
    ),
    (
        "pyproject.toml",
        "[tool.pytest.ini_options]\naddopts = ['-q', {}]\n",
        "'--cov-fail-under=80'",
    ),
    ("setup.cfg", "[coverage:report]\n{}\n", "fail_under: 80.5"),
    (".coveragerc", "[report]\n{}\n", "fail_under = 80"),
    (
        "pytest.ini",
        "[pytest]\naddopts = -q {}\n",
        "--cov=src --cov-fail-under 80",
    ),
    (
        "tox.ini",
        "[testenv]\ncommands = coverage report {}\n",
        "--fail-under=80",
    ),
    (
        "noxfile.py",
        "session.run('pytest', {})\n",
        "'--cov-fail-under=80'",
    ),
    ("Makefile", "test:\n\tpytest {}\n", "--cov-fail-under=80"),
    (
        "Makefile",
        "{}\ncover:\n\tcargo llvm-cov --fail-under-lines $(MIN)\n",
        "MIN ?= 80",
    ),
    ("ci/cover.sh", "cargo tarpaulin {}\n", "--fail-under 80"),
    ("tarpaulin.toml", "[all]\n{}\n", "fail-under = 80"),
    (
        "jest.config.js",
        "module.exports = { {} }",
        "coverageThreshold: { global: { lines: 80, branches: 70 } }",
    ),
    (
        "vitest.config.ts",
        "export default { test: { coverage: { {} } } }",
        "thresholds: { functions: 80 }",
    ),
    (
        "package.json",
        r#"{"jest": { {} }}"#,
        r#""coverageThreshold": {"global": {"lines": 80}}"#,
    ),
    (
        "package.json",
        r#"{"nyc": { {} }}"#,
        r#""check-coverage": true, "lines": 80"#,
    ),
    (
        "package.json",
        r#"{"scripts": {"test": "c8 {} mocha"}}"#,
        "--check-coverage --lines 80",
    ),
    (
        "package.json",
        r#"{"scripts": {"test": "node {} --test"}}"#,
        "--test-coverage-lines=80",
    ),
    (".nycrc.yml", "all: true\n{}\n", "statements: 80"),
    (".c8rc.json", "{ {} }", r#""branches": 80"#),
    ("bunfig.toml", "[test]\n{}\n", "coverageThreshold = 0.80"),
    (
        "pom.xml",
        "<plugin>jacoco<limit>{}</limit></plugin>",
        "<counter>LINE</counter><minimum>0.80</minimum>",
    ),
    (
        "pom.xml",
        "<p>{}</p>jacoco<minimum>${cover.min}</minimum>",
        "<cover.min>80%</cover.min>",
    ),
    (
        "build.gradle",
        "jacocoTestCoverageVerification { limit { {} } }",
        "minimum = 0.80",
    ),
    (
        "build.gradle.kts",
        "jacoco { limit { {} } }",
        "minimum = \"0.80\".toBigDecimal()",
    ),
    ("build.gradle.kts", "kover { rule { {} } }", "minBound(80)"),
    (
        "build.sbt",
        "name := \"a\"\n{}\n",
        "coverageMinimumStmtTotal := 80",
    ),
    (
        ".simplecov",
        "SimpleCov.start\n{}\n",
        "SimpleCov.minimum_coverage 80",
    ),
    (
        "spec/spec_helper.rb",
        "SimpleCov.start do\n{}\nend\n",
        "minimum_coverage line: 95, branch: 80",
    ),
    ("mix.exs", "test_coverage: [{}]", "summary: [threshold: 80]"),
    (
        "Shop.Tests/Shop.csproj",
        "<Group>{}</Group>",
        "<Threshold>80</Threshold>",
    ),
    (
        "composer.json",
        r#"{"scripts": {"test": "pest {}"}}"#,
        "--coverage --min=80",
    ),
    ("codecov.yml", "project:\n  {}\n", "target: 80%"),
];

#[test]
fn a_coverage_floor_may_be_added_or_raised_but_not_lowered_or_removed() {
    for &(path, file, floor) in FLOORS {
        let (with, without) = (file.replacen("{}", floor, 1), file.replacen("{}", "", 1));
        let without = without.replace(", ]", "]");
        assert!(parks((path, &with), "80", "79"), "lowered in {with}");
        assert!(parks((path, &with), &with, &without), "removed from {with}");
        assert!(!parks((path, &with), "80", "81"), "raised in {with}");
        assert!(!parks((path, &without), &without, &with), "added in {with}");
    }
}

#[test]
fn a_coverage_floor_is_not_switched_off() {
    let jacoco = "<a>jacoco</a><minimum>0.8</minimum>";
    for (path, text, old, new) in [
        (".coveragerc", "[report]\nfail_under = 80", "fail", "# fail"),
        (
            ".nycrc",
            r#"{"check-coverage": true, "lines": 80}"#,
            "true",
            "false",
        ),
        (
            "pytest.ini",
            "[pytest]\naddopts = --cov --cov-fail-under=80",
            "--cov ",
            "",
        ),
        (
            "pytest.ini",
            "[pytest]\naddopts = -q",
            "-q",
            "-q --cov=a||true",
        ),
        (
            "pom.xml",
            jacoco,
            "<min",
            "<haltOnFailure>false</haltOnFailure><min",
        ),
        (
            "pom.xml",
            jacoco,
            "<minimum>0.8</minimum>",
            "<!-- <minimum>0.8</minimum> -->",
        ),
        (
            "jest.config.js",
            "a = { coverageThreshold: { lines: -10 } }",
            "10",
            "20",
        ),
    ] {
        assert!(parks((path, text), old, new), "{new} in {text}");
    }
    let linter = ("pyproject.toml", "[tool.pylint.main]\nfail-under = 9\n");
    assert!(!parks(linter, "9", "8"));
    assert!(!parks(("logs.sh", "tail --lines=80 log\n"), "80", "50"));
    assert!(!parks(
        ("app/page_helper.rb", "wrap line: 80\n"),
        "80",
        "50"
    ));
    let colours = (".nycrc", r#"{"watermarks": {"lines": [80, 95]}}"#);
    assert!(!parks(colours, "80", "50"));
}

#[test]
fn a_coverage_floor_may_move_but_not_be_overridden() {
    let old: Files = &[("setup.cfg", "[coverage:report]\nfail_under = 80\n")];
    let gone = ("setup.cfg", "");
    for (edits, is_parked) in [
        (
            &[gone, (".coveragerc", "[report]\nfail_under = 80")][..],
            false,
        ),
        (
            &[
                gone,
                ("pyproject.toml", "[tool.coverage.report]\nfail_under = 85"),
            ],
            false,
        ),
        (
            &[
                gone,
                ("pyproject.toml", "[tool.coverage.report]\nfail_under = 50"),
            ],
            true,
        ),
        (&[(".coveragerc", "[run]\nbranch = true")], true),
        (
            &[("pytest.ini", "[pytest]\naddopts = --cov-fail-under=0")],
            true,
        ),
    ] {
        let found = parked(&["..."], "", &[SUITE, old], edits);
        assert_eq!(!found.is_empty(), is_parked, "{edits:?}");
    }
}
