use super::*;

/// The recipes for a project of `files`, on a machine that lacks the programs in `absent`.
fn recipes(files: &[(&str, &str)], absent: &str) -> Vec<Recipe> {
    let read = |path: &str| {
        let found = files.iter().find(|file| file.0 == path);
        found.map_or("", |file| file.1).to_owned()
    };
    recipes_for(&Project {
        paths: files.iter().map(|file| file.0.to_owned()).collect(),
        read: &read,
        has_program: &|name| !absent.split(' ').any(|it| it == name),
    })
}

/// The first install step and the first command, as one script.
fn first(files: &[(&str, &str)], absent: &str) -> String {
    let recipe = recipes(files, absent).remove(0);
    let setup = recipe.setups.first().cloned().unwrap_or_default();
    format!("{setup} | {}", recipe.commands[0].command)
}

#[track_caller]
fn assert_starts(files: &[(&str, &str)], absent: &str, expected: &str) {
    let found = first(files, absent);
    assert!(found.starts_with(expected), "{files:?}\n{found}");
}

#[test]
fn the_package_manager_follows_the_lock_file() {
    let package = ("package.json", r#"{"scripts": {"test": "tape t.js"}}"#);
    for (lock, text, absent, expected) in [
        ("README.md", "", "", "npm install --no-save | npm test"),
        ("package-lock.json", "", "", "npm ci | npm test"),
        ("pnpm-lock.yaml", "", "", "pnpm install | pnpm test"),
        (
            "pnpm-lock.yaml",
            "",
            "pnpm",
            "corepack pnpm install | corepack pnpm test",
        ),
        (
            "yarn.lock",
            "",
            "",
            "yarn install --frozen-lockfile | yarn test",
        ),
        (
            "yarn.lock",
            "__metadata:",
            "",
            "corepack yarn install | corepack yarn test",
        ),
    ] {
        assert_eq!(first(&[package, (lock, text)], absent), expected);
    }
}

#[test]
fn a_report_is_asked_only_of_a_runner_that_gets_the_arguments() {
    for (script, expected) in [
        (
            "eslint . && vitest run",
            "npm test -- --reporter=default --reporter=junit",
        ),
        ("nyc mocha test/", "npm test -- --reporter xunit"),
        ("node --test", "NODE_OPTIONS='--test-reporter=spec"),
        ("vitest run && tsc", "npm test"),
        ("jest", "npm test"),
        (
            "eslint . && npm run unit",
            "npm test -- -- --reporter xunit",
        ),
    ] {
        let package = format!(r#"{{"scripts": {{"test": "{script}", "unit": "mocha"}}}}"#);
        let test = recipes(&[("package.json", &package)], "")
            .remove(0)
            .commands
            .remove(0);
        assert!(test.command.starts_with(expected), "{}", test.command);
        assert_eq!(test.report.is_some(), expected != "npm test", "{script}");
    }
}

#[test]
fn a_workspace_runs_each_members_tests_after_what_its_install_builds() {
    let member = r#"{"scripts": {"test": "vitest", "build": "tsc", "prepare": "npm run build"}}"#;
    let files = [
        ("package.json", "{}"),
        ("pnpm-workspace.yaml", ""),
        ("packages/a/package.json", member),
    ];
    let each = "pnpm -r --no-bail --if-present run";
    assert_starts(
        &files,
        "",
        &format!("pnpm install | {each} prepare && {each} test --reporter"),
    );
    let report = recipes(&files, "").remove(0).commands.remove(0).report;
    assert_eq!(report.unwrap(), "**/.claimhook-report.xml");
}

#[test]
fn what_an_install_script_generates_is_never_stale() {
    let package =
        |hook: &str| format!(r#"{{"scripts": {{"test": "tape", "postinstall": "{hook}"}}}}"#);
    let generating = recipes(&[("package.json", &package("node generate.js"))], "");
    assert_eq!(
        generating[0].commands[0].command,
        "npm run postinstall && npm test"
    );
    assert_eq!(generating[1].setup_files, ["*"]);
    let harmless = package("husky || true");
    assert_eq!(
        first(&[("package.json", &harmless)], ""),
        "npm install --no-save | npm test"
    );
}

#[test]
fn python_gets_what_its_tests_need_wherever_that_is_listed() {
    const PIP: &str = "python3 -m venv .venv && .venv/bin/pip install -q";
    let extra = "[project]\n[project.optional-dependencies]\ntests = []\ndocs = []\n";
    let group = "[project]\n[dependency-groups]\ntest = ['pytest']\n";
    let tox = "[tox]\n[testenv]\ndeps =\n  mock>=1\n  py38: x\n  -rmore.txt\ncommands = x\n";
    for (files, absent, expected) in [
        (
            &[("pyproject.toml", extra)][..],
            "",
            format!("{PIP} -e '.[tests]' pytest |"),
        ),
        (
            &[("setup.py", ""), ("tox.ini", tox)],
            "",
            format!("{PIP} -e . 'mock>=1' pytest |"),
        ),
        (
            &[
                ("test_a.py", ""),
                ("requirements.txt", ""),
                ("docs/requirements.txt", ""),
            ],
            "",
            format!("{PIP} -r requirements.txt pytest $(grep"),
        ),
        (
            &[("pyproject.toml", group), ("uv.lock", "name = \"pytest\"")],
            "",
            "uv sync --group test |".to_owned(),
        ),
        (
            &[("pyproject.toml", group), ("uv.lock", "")],
            "uv",
            format!("{PIP} 'pip>=25.1' && .venv/bin/pip install -q -e . --group test pytest |"),
        ),
        (
            &[("poetry.lock", "name = \"pytest\""), ("pyproject.toml", "")],
            "",
            "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --all-extras |".to_owned(),
        ),
    ] {
        assert_starts(files, absent, &expected);
    }
    let compiled = recipes(&[("setup.py", ""), ("src/fast.c", "")], "");
    assert_eq!(compiled[0].setup_files, ["*.c"]);
}

#[test]
fn the_main_language_comes_first_and_a_makefile_last() {
    let makefile = ("Makefile", "all test: x\r\ncheck := 1\n");
    let package = ("package.json", r#"{"scripts": {"test": "x"}}"#);
    let mixed = [
        makefile,
        package,
        ("Cargo.toml", ""),
        ("a.rs", ""),
        ("b.rs", ""),
        ("c.js", ""),
    ];
    assert_starts(&mixed, "", "cargo fetch | cargo test");
    assert_eq!(
        recipes(&mixed, "")[0].commands.last().unwrap().command,
        "make test"
    );
    assert_eq!(first(&[makefile], ""), " | make test");

    let options = "option(APP_BUILD_TESTS \"\" OFF)\noption(APP_DISABLE_TESTS \"\" OFF)";
    let expected = " | cmake -S . -B .claimhook-build -DAPP_BUILD_TESTS=ON &&";
    assert_starts(&[makefile, ("CMakeLists.txt", options)], "", expected);
    assert_starts(&[("CMakeLists.txt", "if (APP_BUILD_TESTS)")], "", expected);
    assert_starts(&[("go.mod", "")], "gotestsum", "go mod download | GOCACHE=");
    assert_starts(&[("pom.xml", ""), ("mvnw", "")], "", "sh ./mvnw -B");
    assert_starts(&[("build.gradle", "")], "", "gradle --no-daemon");
}

#[test]
fn a_project_that_says_nothing_of_tests_has_no_recipe() {
    let stand_in = r#"{"scripts": {"test": "echo \"Error: no test specified\""}}"#;
    for file in [
        ("package.json", stand_in),
        ("package.json", "["),
        ("src/a.py", ""),
    ] {
        assert_eq!(recipes(&[file], ""), [], "{file:?}");
    }
}

#[test]
fn any_unknown_file_is_code() {
    for path in ["app", "src/a.nim", "tests/a.bats", "index.html"] {
        assert!(is_code(path), "{path}");
    }
    for path in [
        "CHECKLIST.md",
        "LICENSE-MIT",
        ".specify/x.sh",
        "specs/1/plan.md",
        "go.mod",
    ] {
        assert!(!is_code(path), "{path}");
    }
}

#[test]
fn a_report_is_taken_only_from_a_plain_option() {
    for (command, expected) in [
        ("A=b pytest -q --junitxml=report.xml", Some("report.xml")),
        ("gotestsum --junitfile ./out/r.xml", Some("out/r.xml")),
        ("pytest --junitxml=$OUT/r.xml", None),
        ("pytest --junitxml=/tmp/r.xml", None),
        ("cd api && pytest --junitxml=r.xml", None),
        ("npm test", None),
    ] {
        assert_eq!(report_of(command), expected, "{command}");
    }
}
