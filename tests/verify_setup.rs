//! What `init`, `install` and `doctor` do and say about `[verify]`.

use crate::bubblewrap;
use crate::command_output::CommandOutput;
use crate::workdir::Workdir;
use crate::world::World;

const UNCHECKED: &str = "nothing will check";
const TEST_OF_A: (&str, &str) = ("tests/a.sh", "grep -q 'a = 1' \"${CODE:-src}/a.py\"\n");

/// A gated project with a test, whose `[verify]` has no sandbox and these `settings`.
fn verified(settings: &str) -> World {
    let w = World::with(&[TEST_OF_A], &[]);
    w.policy_without_judge(&format!("[verify]\nsandbox = 'none'\n{settings}"));
    w
}

fn init_with(place: &Workdir, command: &str) -> CommandOutput {
    place.tool(&["init", "--gate", "../gate.git", "--verify", command])
}

/// The clone of `w`, with `directory` of the home directory first on its `PATH`.
fn with_programs_in(w: &World, directory: &str) -> Workdir {
    let path = std::env::var("PATH").unwrap();
    let directory = w.root.join(directory);
    w.work
        .with_env("PATH", &format!("{}:{path}", directory.display()))
}

#[test]
fn a_gate_with_no_branch_yet_can_be_set_up_to_verify_and_takes_an_import() {
    let w = World::ungated(&[], &[]);
    w.top()
        .git(&["init", "-q", "--bare", "-b", "main", "new.git"]);
    let new = w.top().at("new.git");
    new.write(&[("claimhook.toml", "[verify]\nsandbox = 'none'\n")]);
    new.tool(&["install", "--verify"])
        .ok()
        .says(&["will work out the command"]);
    new.tool(&["doctor"]).ok();
    new.tool(&["land", "../work", "main"]).ok();
}

#[test]
fn each_command_says_when_nothing_will_check_the_work() {
    let w = World::ungated(&[("go.mod", "module shop\n")], &[]);
    let said = [UNCHECKED, "server.git --verify`"];
    w.server.tool(&["install", "."]).ok().says(&said);
    w.server.tool(&["doctor"]).ok().says(&said);
    w.work.tool(&["doctor"]).ok().says(&said);
    w.work.tool(&["init"]).ok().says(&said);

    w.policy_without_judge(
        "[verify]\ncommand = 'test -s src/a.py -a -s src/b.py'\nsandbox = 'none'",
    );
    w.server.tool(&["install", "."]).ok().lacks(UNCHECKED);
    w.work.tool(&["init"]).ok().lacks(UNCHECKED);

    w.work
        .tool(&["init", "--gate", "../gate.git", "--no-verify"])
        .ok()
        .says(&[UNCHECKED, "--verify COMMAND"]);
}

#[test]
fn a_second_init_changes_the_keys_that_its_flags_name_and_no_others() {
    let w = World::ungated(&[TEST_OF_A], &[]);
    init_with(&w.work, " ").exits(2).says(&["blank"]);
    assert!(!w.root.join("gate.git").exists());

    w.work.tool(&["init", "--gate", "../gate.git"]).ok();
    let own = "\u{feff}strikes = 5 # Mine\r\n[verify]\r\nsandbox = 'none'\r\n[notify]\r\ncommand = ['true']\r\n";
    w.top().write(&[("gate.git/claimhook.toml", own)]);
    let command = "sh \"tests/a.sh\" # it's all";
    init_with(&w.work, command)
        .ok()
        .says(&[command, "require_proof = true", "passes on main"]);
    let policy = w.top().read("gate.git/claimhook.toml");
    assert!(policy.contains("strikes = 5 # Mine\r\n") && policy.contains("command = ['true']"));
    let instructions = w.work.read("AGENTS.md");
    for words in [
        command,
        "The gate has `require_proof`",
        "\"no_test\"",
        "\"no_change\"",
    ] {
        assert!(instructions.contains(words), "{words}");
    }

    let again = ["init", "--gate", "../gate.git"];
    w.work.tool(&again).ok().lacks("Changed in the policy");
    assert_eq!(w.top().read("gate.git/claimhook.toml"), policy);

    let flags = ["--verify", "sh tests/a.sh", "--operator", "ann"];
    let changed = w.work.tool(&[&again[..], &flags].concat());
    changed
        .ok()
        .says(&["Changed in the policy: operators, verify.command."]);
    let removed = w.work.tool(&[&again[..], &["--no-verify"]].concat());
    removed.ok().says(&["verify     none", "operators  ann"]);
    assert!(
        w.top()
            .read("gate.git/claimhook.toml")
            .contains("strikes = 5 # Mine\r\n")
    );
}

#[test]
fn init_and_install_find_the_install_step_and_the_command_that_pass() {
    if bubblewrap::is_missing() {
        return;
    }
    let package = r#"{"scripts": {"test": "tape", "build": "tsc"}}"#;
    let w = World::ungated(
        &[
            TEST_OF_A,
            ("package.json", package),
            ("package-lock.json", "{}"),
        ],
        &[],
    );
    let npm = r#"case $* in
        'install --no-save') echo "$npm_config_registry" > installed ;;
        'run build') touch built ;;
        test) grep -q mirror installed && test -e built && sh tests/a.sh ;;
        *) exit 1 ;;
        esac"#;
    w.top().script("bin/npm", npm);
    let work =
        with_programs_in(&w, "bin").with_env("npm_config_registry", "https://mirror.example/");
    let said = [
        "verify     npm run build && npm test",
        "network: npm install --no-save\n",
        "tests the commit",
    ];
    work.tool(&["init", "--gate", "../gate.git"])
        .ok()
        .says(&said);
    work.tool(&["install", w.server.path(), "--verify"])
        .ok()
        .says(&said);
    // A server's hook has none of the operator's variables.
    w.server.tool(&["doctor"]).ok().says(&["passes on main"]);
}

#[test]
fn init_says_when_it_passes_over_the_projects_command_or_the_last_commit() {
    if bubblewrap::is_missing() {
        return;
    }
    let package = r#"{"scripts": {"test": "lint && vitest"}, "devDependencies": {"vitest": "4"}}"#;
    let w = World::ungated(&[TEST_OF_A, ("package.json", package)], &[]);
    let npm = r#"case $1 in
        install) mkdir -p node_modules/.bin; ln -sf ../../vitest.sh node_modules/.bin/vitest ;;
        *) [ -e tidy ] || { echo 'error: untidy'; exit 1; }; ./vitest.sh ;;
        esac"#;
    let report = r#"<testsuite><testcase name="a"/></testsuite>"#;
    let vitest = format!("sh tests/a.sh && echo '{report}' > .claimhook-report.xml");
    w.top().script("bin/npm", npm);
    w.work.script("vitest.sh", &vitest);
    w.work.commit(&[]);
    let work = with_programs_in(&w, "bin");
    let init = || work.tool(&["init", "--gate", "../gate.git"]).ok();
    init().says(&["` fails on main", "may check less", "| error: untidy"]);
    work.commit(&[("tidy", "")]);
    init().says(&["lacks your last commits"]);
    work.tool(&["sync"]).ok();
    init().lacks("may check less").lacks("lacks your last");
}

#[test]
fn a_failed_trial_shows_its_cause_and_a_cure_that_works() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::ungated(&[TEST_OF_A], &[]);
    let noisy = "echo 'Error: no cart'; seq 50; exit 1";
    init_with(&w.work, noisy)
        .exits(1)
        .says(&["| Error: no cart", "| 50", "--verify COMMAND"]);
    init_with(&w.work, "shop-test")
        .exits(1)
        .says(&["Install shop-test"]);
    w.top().script("bin/shop-test", "sh tests/a.sh");
    let work = with_programs_in(&w, "bin");
    work.tool(&["init", "--gate", "../gate.git"])
        .ok()
        .says(&["passes on main"]);
}

#[test]
fn the_sandbox_is_the_one_on_the_path_of_install_and_apparmor_has_a_cure() {
    let w = World::with(&[TEST_OF_A], &[]);
    w.policy_without_judge("[verify]\ncommand = 'true'");
    let refusal = "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1";
    w.top().script("own/bwrap", refusal);
    with_programs_in(&w, "own")
        .tool(&["install", w.server.path()])
        .ok();
    w.server
        .tool(&["doctor"])
        .exits(3)
        .says(&["AppArmor", "bwrap-userns-restrict"]);
}

#[test]
fn init_reads_the_report_that_the_command_names() {
    let w = World::ungated(&[TEST_OF_A], &[]);
    init_with(&w.work, "sh tests/a.sh --junitxml=out.xml").says(&["reads the report out.xml"]);
    let policy = w.top().read("gate.git/claimhook.toml");
    assert!(policy.contains("\nreport = \"out.xml\""), "{policy}");
}

#[test]
fn init_lets_the_command_read_its_toolchain() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::ungated(&[TEST_OF_A], &[]);
    w.top().script(".nvm/v22/bin/node", "sh tests/a.sh");
    w.top().write(&[(".nvm/v22/lib/node_modules/npm", "")]);
    init_with(&with_programs_in(&w, ".nvm/v22/bin"), "node --test")
        .ok()
        .says(&[
            &format!("may read {}/.nvm/v22\n", w.root.display()),
            "passes on main",
        ])
        .lacks("FAILED");
}

#[test]
fn init_adds_the_program_that_a_run_lacks_and_doctor_names_it() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::ungated(&[TEST_OF_A, ("ci.sh", "shop-test\n")], &[]);
    w.top()
        .script("bin/shop-test", "sh tests/a.sh && test ! -e ${0%/*}/deploy");
    w.top().script("bin/deploy", "true");
    let work = with_programs_in(&w, "bin");
    let program = format!("{}/bin/shop-test", w.root.display());
    init_with(&work, "sh ci.sh")
        .ok()
        .says(&[&format!("may read {program}\n")]);

    w.top().write(&[(
        "gate.git/claimhook.toml",
        "[verify]\ncommand = 'sh ci.sh'\n",
    )]);
    let paths = format!("[\"{program}\"]");
    let said = [
        "shop-test: ",
        "not found",
        &format!("`readable` lacks {paths}"),
    ];
    work.tool(&["doctor"]).exits(2).says(&said);

    let policy = format!("[verify]\ncommand = 'sh ci.sh'\nreadable = {paths}\n");
    w.top().write(&[("gate.git/claimhook.toml", &policy)]);
    work.tool(&["doctor"])
        .ok()
        .says(&["passes on main", "tests the commit"]);
}

#[test]
fn doctor_finds_tests_that_use_another_checkout() {
    let w = verified("command = 'sh tests/a.sh'");
    w.server
        .tool(&["doctor"])
        .ok()
        .says(&["tests the commit", "with no sandbox"]);

    let command = format!("CODE={}/src sh tests/a.sh", w.work.path());
    w.policy_without_judge(&format!(
        "[verify]\nsandbox = 'none'\ncommand = '{command}'"
    ));
    for place in [&w.server, &w.work] {
        place
            .tool(&["doctor"])
            .exits(2)
            .says(&["passes whatever is pushed", "editable install"]);
    }
    assert_eq!(w.work.read("src/a.py"), "a = 1\n");
}

#[test]
fn doctor_tells_what_is_wrong_with_a_command() {
    let report = |cases: &str| {
        format!(
            "report = 'r.xml'\ncommand = 'sh tests/a.sh && echo \"<testsuite>{cases}</testsuite>\" >r.xml'"
        )
    };
    let passing = r#"<testcase name=\"a\"/>"#;
    let failing = r#"<testcase name=\"b\"><failure/></testcase>"#;
    for (settings, code, words) in [
        (
            "command = 'echo no cart; exit 7'".to_owned(),
            2,
            "| no cart",
        ),
        (
            "command = 'true'\nreport = 'r.xml'".to_owned(),
            2,
            "writes nothing at",
        ),
        (report(""), 2, "no test that passed"),
        (report(passing), 0, "passes on main"),
        (
            report(&format!("{passing}{failing}")),
            0,
            "1 test passed and 1 failed",
        ),
        (
            "command = 'true'\nreadable = ['/absent']".to_owned(),
            3,
            "the sandbox cannot start",
        ),
    ] {
        verified(&settings)
            .server
            .tool(&["doctor"])
            .exits(code)
            .says(&[words]);
    }
}

#[test]
fn the_emptied_copy_does_not_reach_the_next_run() {
    if bubblewrap::is_missing() {
        return;
    }
    let w = World::with(&[TEST_OF_A], &[]);
    w.policy_without_judge("[verify]\ncommand = 'test ! -e left && touch left && sh tests/a.sh'");
    for _ in 0..2 {
        w.server
            .tool(&["doctor"])
            .ok()
            .says(&["passes on main", "tests the commit"]);
    }
    w.work.claim("T1", &[("src/b.py", "b = 2\n")]);
    w.expect("ACCEPTED", &[]);
}
