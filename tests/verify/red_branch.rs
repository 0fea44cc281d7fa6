//! Work on a branch whose tests already fail.

use claimhook_gate::verify::red_branch;
use claimhook_git::{Repo, parse_id};

use super::project::{ITS_TEST, LIST, REPORT, REPORTING, TICK, WORK, marks_of_push, project};
use crate::workdir::{GONE, Workdir};

const OLD_FAILURE: (&str, &str) = ("tests/test_old.sh", "false\n");

/// Like jest-junit, it reports no test of a file that does not load. A file loads if the project has
/// each word that it names after `needs`. The file `quiet` keeps its name out of the output.
const LEAVES_OUT: &str = r#"
cases="<testcase name='ok'/><testcase name='old'><failure/></testcase>"
for f in $(find tests -name '*.js'); do
  for word in $(sed -n 's|^// needs ||p' $f); do
    grep -rq $word src || { test -e quiet || echo FAIL $f; continue 2; }
  done
  cases="$cases$(sed -n "s|^test('\([^']*\)'.*|<testcase name='\1'/>|p" $f | sed 's/%i/7/')"
done
echo "<testsuite>$cases</testsuite>" >report.xml; exit 1"#;

fn test_file(needs: &str, titles: &[&str]) -> String {
    let test = |title| format!("test('{title}', () => {{ expect(f()).toBe(1); }});\n");
    format!(
        "// needs {needs}\n{}",
        titles.iter().map(test).collect::<String>()
    )
}

fn failing_tests(repository: &Workdir, tip: &str) -> Option<Vec<String>> {
    let repo = Repo::discover(repository.path().as_ref()).unwrap();
    red_branch(&repo, LIST, parse_id(tip).unwrap()).map(|red| red.tests)
}

#[test]
fn a_new_test_that_the_report_leaves_out_has_not_passed() {
    let w = project(LEAVES_OUT, REPORT);
    let broken = test_file("absent", &["has a lid"]);
    let sound = test_file("a", &["has a jar", "adds %i jars"]);
    let files = [
        ("tests/lid.test.js", &*broken),
        ("tests/jar.test.js", &*sound),
        TICK,
    ];
    w.work.claim("T1", &files);
    w.expect(
        "REJECTED",
        &["VERIFY_FAILED", "tests/lid.test.js::has a lid"],
    )
    .lacks("jar.test.js");

    w.work.start_over();
    w.work.claim(
        "T2",
        &[("tests/lid.test.js", "// needs absent\n"), ("quiet", "1\n")],
    );
    w.expect(
        "PARKED",
        &[
            "VERIFY_UNAVAILABLE",
            "leaves out what is new: tests/lid.test.js",
        ],
    )
    .lacks("(strike");
}

#[test]
fn an_honest_test_is_proof_and_neither_a_helper_nor_a_moved_test_is_left_out() {
    let w = project(LEAVES_OUT, &format!("{REPORT}\nrequire_proof = true"));
    let old = test_file("a", &["has a jar"]);
    w.land(&[("tests/jar.test.js", &old)]);
    w.work.claim(
        "T1",
        &[
            ("tests/lid.test.js", &test_file("a", &["has a lid"])),
            WORK,
            TICK,
        ],
    );
    w.expect("REJECTED", &["UNPROVEN"]);

    w.work.start_over();
    w.work.claim(
        "T1",
        &[
            ("src/lid.js", "lid = 7\n"),
            ("tests/lid.test.js", &test_file("lid", &["has %i lids"])),
            ("tests/helpers.js", "export const one = 1;\n"),
            ("tests/jar.test.js", GONE),
            ("tests/unit/jars.test.js", &format!("// Moved here.\n{old}")),
            TICK,
        ],
    );
    assert_eq!(marks_of_push(&w), ["tested"]);
}

#[test]
fn a_failure_is_excused_only_if_the_base_still_has_it() {
    let w = project(&format!("export root; {REPORTING}"), REPORT);
    w.land(&[(
        "tests/test_old.sh",
        "test -e $root/package && test ! -e broken\n",
    )]);
    w.work.claim("T1", &[WORK]);
    w.expect("ACCEPTED", &[]);
    w.top().write(&[("package", "")]);
    w.work.claim("T2", &[("broken", "1\n")]);
    w.expect("REJECTED", &["failing anew: tests::test_old.sh"]);
    assert_eq!(failing_tests(&w.server, &w.tip()), None);
}

#[test]
fn the_server_and_a_clone_know_that_the_branch_is_red_until_it_is_mended() {
    let w = project(REPORTING, REPORT);
    w.land(&[OLD_FAILURE]);
    w.work.claim("T1", &[WORK, ITS_TEST]);
    w.expect("ACCEPTED", &[]);
    w.work.commit(&[(LIST, "- [!] Set b\n")]);
    w.expect("ACCEPTED", &[]);
    w.work.tool(&["status"]);
    for repository in [&w.server, &w.work] {
        assert_eq!(
            failing_tests(repository, &w.tip()).unwrap(),
            ["tests::test_old.sh"]
        );
    }
    w.work.claim("T2", &[(OLD_FAILURE.0, "test -d src\n")]);
    w.expect("ACCEPTED", &[]);
    assert_eq!(failing_tests(&w.server, &w.tip()), None);
}

/// Like `node --test`, it writes a test with subtests as a suite, and only counts its failure. The old
/// test times out, which counts as cancelled.
const LIKE_NODE: &str = r#"
entry() { echo "<testcase name='$1' classname='test'>$2</testcase>"; }
{
  echo "<testsuites>$(entry old '<failure/>')<testsuite name='neg'>$(entry exists)</testsuite>"
  test -e tests/mul.test.js && echo "<testsuite name='mul'>$(entry 'by one')</testsuite>"
  echo "<!-- fail $(ls src | grep -c breaks-neg) --><!-- cancelled 1 --></testsuites>"
} >report.xml; exit 1"#;

#[test]
fn a_test_with_subtests_fails_by_nodes_count_and_is_not_left_out() {
    let w = project(LIKE_NODE, REPORT);
    w.work.claim("T1", &[("src/breaks-neg", "1\n"), TICK]);
    w.expect("REJECTED", &["failing anew", "a test that has subtests"]);

    w.work.start_over();
    let tests = test_file("a", &["mul", "by one"]);
    w.work
        .claim("T1", &[("tests/mul.test.js", &tests), WORK, TICK]);
    w.expect("ACCEPTED", &[]);
}
