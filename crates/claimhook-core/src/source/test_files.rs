//! The one answer to "is this a test file?": the usual layouts of the common languages, and the
//! policy's `paths.tests` for the rest.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::paths::extension;
use crate::policy::patterns::{Patterns, USUAL, names_files};
use crate::text::run_together;

/// Words that say which tests are meant, as in `unittests`, `androidTest` and `tests-e2e`.
const KINDS: &str = "\
    acceptance android api browser common component contract e2e func functional fuzz \
    instrumented integ integration jvm perf regression self shared smoke system ui unit";

/// Words that follow `test` in the name of what tests use, as in `test-utils` and `TestHelper`.
const SUPPORT: &str = "\
    assets common data driver files fixture fixtures helper helpers lib resources setup support \
    util utilities utils";

/// Endings of prose, which is a test's data only inside a directory of tests.
const PROSE: &str = "adoc markdown md mdx org pdf rst";

/// Endings of the files in which a name such as `test.js` means a test, and not a tool's settings.
const SCRIPTS: &str = "\
    bash c cc cjs coffee cpp cts exs hs jl js jsx lua mjs ml mts php pl py r rb rs sh ts tsx zig";

const JAVASCRIPT: &str = "cjs coffee cts js jsx mjs mts ts tsx";

/// The directories inside a source set of Maven, Gradle, sbt or Android.
const JVM_ROOTS: &str = "groovy java kotlin res resources scala screenshots";

/// The part that a file plays in a project's tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TestRole {
    /// Its own name says that it holds tests.
    Named,
    /// It lies in a directory of tests whose runner may load a file of any name.
    InSuite,
    /// Tests use it, but no runner collects tests from it: a helper, a double or data.
    Support,
}

/// The policy's `paths.tests`: the files that are tests, or that only tests use.
///
/// The last entry that covers a path decides, and `"..."` covers the usual layouts.
#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TestPaths(#[default(Patterns::built_in(&[USUAL]))] Patterns);

impl TestPaths {
    /// Whether the file at `path` is a test, or something that only tests use.
    pub fn contains(&self, path: &str) -> bool {
        self.role(path).is_some()
    }

    /// The part that the file at `path` plays in the tests, if any.
    pub(crate) fn role(&self, path: &str) -> Option<TestRole> {
        let written = self.0.written();
        let usual = usual_role(path);
        let usual_at = written.iter().rposition(|pattern| pattern == USUAL);
        let listed_at = self.0.deciding_index(path);
        if usual.is_some() && usual_at > listed_at {
            return usual;
        }
        match written[listed_at?].trim() {
            pattern if pattern.starts_with('!') => None,
            pattern if names_files(pattern) => Some(TestRole::Named),
            _ if usual == Some(TestRole::Named) => usual,
            _ => Some(TestRole::InSuite),
        }
    }
}

/// Whether `word` is in `list`, whose words are separated by spaces.
fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// The role of `path` in the usual layouts.
fn usual_role(path: &str) -> Option<TestRole> {
    let directories: Vec<&str> = path.split('/').collect();
    let (name, directories) = directories.split_last()?;
    let extension = extension(path);
    let mut by_directory = None;
    for depth in 0..directories.len() {
        if by_directory.is_none() && is_product_root(&directories[depth..], extension) {
            return None;
        }
        if by_directory != Some(TestRole::Support) {
            by_directory = directory_role(directories, depth, extension).or(by_directory);
        }
    }
    let by_name = name_role(name, extension);
    let is_python = extension == "py";
    match (by_directory, by_name) {
        // pytest and Jest collect a test wherever it is. To other runners it is an input there.
        (Some(TestRole::Support), _) if is_python || is_in(JAVASCRIPT, extension) => {
            by_name.or(by_directory)
        }
        (Some(TestRole::Support), _) => by_directory,
        // unittest collects `test*.py`, which elsewhere would take in `testimonials.py`.
        (Some(_), _) if is_python && name.starts_with("test") => Some(TestRole::Named),
        // The runners of these languages load only the files that are named as tests.
        (Some(_), None) if is_in("dart exs go py rb", extension) => Some(TestRole::Support),
        _ => by_name.or(by_directory),
    }
}

/// Whether nothing below `directories` is a test, whatever its name: a main source set, as in
/// `src/main/java` and `src/commonMain/kotlin`, Perl's modules, or the settings of an environment
/// or a workflow.
fn is_product_root(directories: &[&str], extension: &str) -> bool {
    match directories {
        ["src", set, root, ..] => {
            (*set == "main" || set.ends_with("Main")) && is_in(JVM_ROOTS, root)
        }
        ["lib", ..] => extension == "pm",
        [".github", "workflows", ..] | ["config", "environments"] => true,
        _ => false,
    }
}

/// The role that the directory at `depth` gives to a file below it that ends in `extension`.
fn directory_role(directories: &[&str], depth: usize, extension: &str) -> Option<TestRole> {
    let name = directories[depth];
    let (parent, child) = (directories[..depth].last(), directories.get(depth + 1));
    let is_source_set = parent == Some(&"src") && child.is_some_and(|it| is_in(JVM_ROOTS, it));
    let is_suite = match name.trim_matches('_').to_ascii_lowercase().as_str() {
        "fakes" | "fixtures" | "mocks" | "step_definitions" => return Some(TestRole::Support),
        "snapshots" if name.starts_with('_') => return Some(TestRole::Support),
        "steps" | "support" if directories[..depth] == ["features"] => {
            return Some(TestRole::Support);
        }
        _ if is_support_name(name) => return Some(TestRole::Support),
        "cypress" | "e2e" | "testing" => true,
        // A directory of this name as often holds specifications, or code that models one.
        "spec" if depth == 0 => !is_in(PROSE, extension),
        "spec" | "specs" => is_in(JAVASCRIPT, extension) || is_in("cr lua php rb sh", extension),
        "t" | "xt" => depth == 0 || is_in("pl pm", extension),
        "it" => is_source_set,
        _ if is_source_set && name.contains("Test") => true,
        // Android's variants, such as `testDebug`.
        _ if is_source_set && is_word_then_capital(name, "test") => true,
        _ => is_suite_name(name),
    };
    is_suite.then_some(TestRole::InSuite)
}

/// Whether `name` is like `testdata`, `test-utils` or `TestHelper`.
pub(super) fn is_support_name(name: &str) -> bool {
    let name = run_together(name);
    name.strip_prefix("test")
        .is_some_and(|rest| is_in(SUPPORT, rest))
}

/// Whether a directory is named like `tests`, `AppTests`, `Shop.Test`, `unittests` or `tests-e2e`.
/// A `SpeedTest` or a `test-drive` is more likely a feature.
fn is_suite_name(name: &str) -> bool {
    let joined = run_together(name).replace('.', "");
    let is_kind = |rest: &str| rest.is_empty() || is_in(KINDS, rest);
    let is_plain = ["test", "tests", "testsuite", "testcases"]
        .iter()
        .any(|word| {
            joined.strip_prefix(word).is_some_and(is_kind)
                || joined.strip_suffix(word).is_some_and(is_kind)
        });
    let is_project = name.split('.').skip(1).any(|part| {
        matches!(part, "Spec" | "Specs") || part.ends_with("Test") || part.ends_with("Tests")
    });
    is_plain || is_project || has_ending(name, &["Tests", "-tests", "_tests", "-e2e"])
}

/// Whether `name` starts with `word` as a part of its camel case, as `TestCart` does with `Test`.
fn is_word_then_capital(name: &str, word: &str) -> bool {
    name.strip_prefix(word)
        .is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

/// Whether `name` has one of `endings`, and is not about the A/B tests of a product.
fn has_ending(name: &str, endings: &[&str]) -> bool {
    let subject = endings.iter().find_map(|ending| name.strip_suffix(ending));
    subject.is_some_and(|subject| !subject.eq_ignore_ascii_case("ab"))
}

/// The role that a file has by its own `name`, in any directory.
fn name_role(name: &str, extension: &str) -> Option<TestRole> {
    let stem = name.strip_suffix(extension)?.strip_suffix('.')?;
    if stem.is_empty() || stem.starts_with('.') || is_in(PROSE, extension) {
        return None;
    }
    let is_support = is_in("golden snap", extension)
        || is_in(
            "conftest jest.setup setupTests spec_helper vitest.setup",
            stem,
        )
        || stem.ends_with(".mock")
        || (extension == "go" && (stem.starts_with("mock_") || stem.ends_with("_mock")));
    if is_test_name(stem, extension) {
        Some(TestRole::Named)
    } else {
        (is_support || is_support_name(stem)).then_some(TestRole::Support)
    }
}

/// Whether a runner of the language with this `extension` takes the name `stem` for that of a test.
fn is_test_name(stem: &str, extension: &str) -> bool {
    let is_any = |extensions: &str| is_in(extensions, extension);
    let ends = |endings: &[&str]| has_ending(stem, endings);
    let starts = |starts: &[&str]| starts.iter().any(|start| stem.starts_with(start));
    let has_part = |parts: &str| stem.split('.').skip(1).any(|part| is_in(parts, part));
    match extension {
        "go" => stem.ends_with("_test") && !stem.starts_with('_'),
        "bats" | "feature" | "phpt" | "robot" | "t" => true,
        "java" if is_word_then_capital(stem, "Test") => true,
        _ if starts(&["test_", "tests_"]) || ends(&["_test", "_tests", "_unittest"]) => true,
        _ if has_part("test tests tftest") => true,
        _ if is_any(SCRIPTS) && is_in("test tests", stem.trim_end_matches(char::is_numeric)) => {
            true
        }
        // A component such as `test-drive.tsx` is no script that a runner would start.
        _ if is_any(SCRIPTS) && !is_any("jsx tsx") && (starts(&["test-"]) || ends(&["-test"])) => {
            true
        }
        _ if is_any(JAVASCRIPT) => has_part("cy e2e e2e-spec spec test-d") || ends(&["_spec"]),
        _ if is_any("clj cr lua rb sh") => ends(&["_spec"]) || has_part("spec"),
        _ if is_any("c cc cpp cxx qml") => starts(&["tst_"]) || ends(&["Test", "Tests"]),
        _ if is_any("groovy hs kt scala") => ends(&["Test", "Tests", "Spec", "Suite", "IT"]),
        _ if is_any("cls cs elm fs java m mm php swift vb") => ends(&["Test", "Tests"]),
        "erl" => ends(&["_SUITE"]),
        "el" => ends(&["-test", "-tests"]),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::TestRole::{InSuite, Named, Support};
    use super::*;

    fn assert_role(paths: &str, expected: Option<TestRole>) {
        for path in paths.split_whitespace() {
            assert_eq!(TestPaths::default().role(path), expected, "{path}");
        }
    }

    #[test]
    fn the_usual_names_of_tests_are_known() {
        assert_role(
            "test_cart.py shop/tests.py cart_test.py tests/testcart.py tests/fixtures/test_a.py
             src/Testimonials.test.tsx a.spec.ts a.cy.ts app.e2e-spec.ts index.test-d.ts test.js
             lru_test.go src/cart/tests.rs CartTest.java TestCart.java CartSpec.scala CartTest.kt
             Shop.UnitTests/CartTests.cs AppTests/CartTests.swift spec/cart_spec.rb CartTest.php
             t/cart.t cart_unittest.cc tst_cart.cpp test/cart_test.exs cart_SUITE.erl
             cart_tests.erl integration_test/app_test.dart test/CartSpec.hs cart_spec.lua
             tests/testthat/test-cart.R checks/test_b.sh cart.bats Cart.Tests.ps1 main.tftest.hcl
             features/cart.feature src/main/window.test.ts policy_test.rego",
            Some(Named),
        );
    }

    #[test]
    fn the_usual_directories_of_tests_are_known() {
        assert_role(
            "tests/cli.rs src/__tests__/a.js e2e/login.ts apps/shop-e2e/src/a.ts AppTests/Cart.swift
             AppUITests/Launch.swift Tests/ShopTests/Cart.swift Shop.Tests/Cart.cs Shop.Test/Cart.cs
             Shop.Tests.Unit/Cart.cs Shop.Specs/Cart.cs app/src/androidTest/Cart.kt
             src/testDebug/java/Cart.java src/iosTest/kotlin/Cart.kt src/it/scala/Cart.scala
             src/test/java/CartIT.java t/lib/Helper.pm unittests/cart.cpp testsuite/cart.exp
             app/src/testDemo/screenshots/a.png
             tests/data/big.json tests/projects/a/src/main/java/A.java",
            Some(InSuite),
        );
    }

    #[test]
    fn what_only_tests_use_is_support() {
        assert_role(
            "conftest.py tests/helpers.py spec/support/login.rb test/support/case.exs
             pkg/testdata/a_test.go internal/testutil/db.go mock_store.go src/__mocks__/fs.js
             src/__snapshots__/a.js.snap src/setupTests.ts src/testUtils.ts test-fixtures/a.json
             src/testFixtures/java/Carts.java features/steps/cart.py src/cart.mock.ts",
            Some(Support),
        );
    }

    #[test]
    fn a_product_s_names_are_not_tests() {
        assert_role(
            "src/Testimonials.tsx testimonials/list.py src/testing_utils_for_users.py src/latest.py
             src/click/testing.py contests/a.py src/contest.rs src/abTest.js src/ab_test.py
             src/ab-tests/flags.ts src/SpeedTest/Gauge.tsx src/test-drive.tsx Models/TestResult.cs
             src/main/java/lab/BloodTest.java src/commonMain/kotlin/TypeSpec.kt cmd/test.go
             pkg/spec/pod.go tensor_spec.py api.spec.yaml specs/001-cart/plan.md spec/rfc.md
             app/t/page.tsx src/features/steps/Wizard.tsx locales/it/a.json messages.cy.json
             fake_news.py mock_exam.py TESTING.md docs/test_plan.md .github/workflows/test_all.yml
             config/environments/test.rb config/test.yml .env.test checks/a.sh test Latest.java
             lib/Test/Mojo.pm src/testimonials/res/a.png",
            None,
        );
    }

    #[test]
    fn the_last_entry_that_covers_a_path_decides() {
        for (written, path, expected) in [
            (&["...", "qa/"][..], "qa/cart.py", Some(InSuite)),
            (&["...", "check_*.py"], "src/check_cart.py", Some(Named)),
            (&["...", "qa/"], "test_cart.py", Some(Named)),
            (&["qa/"], "test_cart.py", None),
            (&["...", "!src/testing/"], "src/testing/api.py", None),
            (&["!src/", "..."], "src/test_cart.py", Some(Named)),
            (&[], "test_cart.py", None),
        ] {
            let tests = TestPaths(Patterns::built_in(written));
            assert_eq!(tests.role(path), expected, "{path} under {written:?}");
        }
    }
}
