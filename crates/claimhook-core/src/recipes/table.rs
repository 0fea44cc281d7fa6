//! The build tools that `init` knows. A new tool is one more entry of [`TOOLS`].

use super::model::{Project, REPORT, Recipe, TestCommand, plain, reporting};
use super::{node, python};

/// A build tool, or a family of them.
pub(super) struct Tool {
    /// Whether a project uses it.
    pub fits: fn(&Project<'_>) -> bool,
    /// The endings of its source files, by which the main tool of a mixed project is known.
    pub endings: &'static [&'static str],
    /// The programs that its commands may start. Those that `PATH` has are shown in the sandbox.
    pub programs: &'static [&'static str],
    pub recipes: fn(&Project<'_>) -> Vec<Recipe>,
}

const C_FAMILY: &[&str] = &["c", "cc", "cpp", "cxx", "h", "hpp"];
const JVM: &[&str] = &["java", "kt", "scala", "groovy"];

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        fits: |project| project.has("package.json"),
        endings: &[
            "js", "cjs", "mjs", "jsx", "ts", "mts", "tsx", "vue", "svelte",
        ],
        programs: &["node", "npm", "npx", "pnpm", "yarn", "bun", "corepack"],
        recipes: node::recipes,
    },
    Tool {
        fits: python::fits,
        endings: &["py"],
        programs: &["python3", "uv", "poetry"],
        recipes: python::recipes,
    },
    Tool {
        fits: |project| project.has("Cargo.toml"),
        endings: &["rs"],
        programs: &["cargo", "rustc", "cargo-nextest"],
        recipes: cargo,
    },
    Tool {
        fits: |project| project.has("go.mod"),
        endings: &["go"],
        programs: &["go", "gotestsum"],
        recipes: go,
    },
    Tool {
        fits: |project| project.has("pom.xml"),
        endings: JVM,
        programs: &["java", "mvn"],
        recipes: maven,
    },
    Tool {
        fits: |project| project.has_any(&["gradlew", "build.gradle", "build.gradle.kts"]),
        endings: JVM,
        programs: &["java", "gradle"],
        recipes: gradle,
    },
    Tool {
        fits: |project| project.has("CMakeLists.txt"),
        endings: C_FAMILY,
        programs: &["cmake", "ctest", "make", "cc", "c++"],
        recipes: cmake,
    },
    Tool {
        fits: |project| project.has("Gemfile"),
        endings: &["rb"],
        programs: &["ruby", "bundle"],
        recipes: bundler,
    },
    Tool {
        fits: |project| project.has("composer.json"),
        endings: &["php"],
        programs: &["php", "composer"],
        recipes: |_| {
            vec![Recipe::new(
                &["composer install"],
                [plain("vendor/bin/phpunit")],
            )]
        },
    },
    Tool {
        fits: |project| project.has("mix.exs"),
        endings: &["ex", "exs"],
        programs: &["erl", "elixir", "mix"],
        recipes: |_| {
            vec![Recipe::new(
                &["mix local.hex --force && mix deps.get"],
                [plain("mix test")],
            )]
        },
    },
];

/// A file at the top of a project, and a command that is worth a try with no install step.
const COMMAND_BY_FILE: &[(&str, &str)] = &[
    ("configure.ac", "autoreconf -i && ./configure && make check"),
    (
        "meson.build",
        "meson setup .claimhook-build && meson test -C .claimhook-build",
    ),
    ("deno.json", "deno test"),
    ("pubspec.yaml", "dart test"),
    ("Package.swift", "swift test"),
    ("build.zig", "zig build test"),
    ("phpunit.xml", "phpunit"),
    ("phpunit.xml.dist", "phpunit"),
];

/// The test targets of the project's Makefile, and then the commands of [`COMMAND_BY_FILE`].
pub(super) fn make_commands(project: &Project<'_>) -> Vec<TestCommand> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].map(project.read);
    let makefile = makefile.concat();
    let rules = (makefile.lines())
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'))
        .filter(|(_, rest)| !rest.starts_with('='));
    let targets = Vec::from_iter(rules.flat_map(|(targets, _)| targets.split_whitespace()));
    let test_targets = ["test", "tests", "check"].into_iter();
    let by_file = COMMAND_BY_FILE.iter().filter(|(file, _)| project.has(file));
    test_targets
        .filter(|name| targets.contains(name))
        .map(|name| plain(format!("make {name}")))
        .chain(by_file.map(|&(_, command)| plain(command)))
        .collect()
}

/// `cargo test` comes first because it runs the doctests. Only nextest can write a report, which a
/// project with failing tests needs.
fn cargo(project: &Project<'_>) -> Vec<Recipe> {
    let mut commands = vec![
        plain("cargo test --workspace --no-fail-fast"),
        plain("cargo test --workspace --all-features --no-fail-fast"),
        plain("cargo test --no-fail-fast"),
    ];
    if (project.has_program)("cargo-nextest") {
        commands.push(reporting(
            "echo 'profile.default.junit.path = \"report.xml\"' >/tmp/junit.toml && cargo nextest \
             run --workspace --no-fail-fast --tool-config-file claimhook:/tmp/junit.toml",
            "target/nextest/default/report.xml",
        ));
    }
    vec![Recipe::new(&["cargo fetch"], commands).with_cache("target")]
}

fn go(project: &Project<'_>) -> Vec<Recipe> {
    const CACHE: &str = ".claimhook-cache";
    let command = |runner: &str| format!("GOCACHE=$PWD/{CACHE} {runner} -count=1 ./...");
    let mut commands = vec![plain(command("go test"))];
    if (project.has_program)("gotestsum") {
        let runner = format!("gotestsum --junitfile {REPORT} --");
        commands.insert(0, reporting(command(&runner), REPORT));
    }
    vec![Recipe::new(&["go mod download"], commands).with_cache(CACHE)]
}

/// The project's `wrapper` script, and then the installed `program`, as far as each is there.
fn launchers(project: &Project<'_>, wrapper: &str, program: &str) -> Vec<String> {
    let mut found = Vec::from_iter(project.has(wrapper).then(|| format!("sh ./{wrapper}")));
    if found.is_empty() || (project.has_program)(program) {
        found.push(program.to_owned());
    }
    found
}

/// Maven fetches the part that runs tests only once it has a test to run, so the install step runs them.
fn maven(project: &Project<'_>) -> Vec<Recipe> {
    let recipe = |mvn: String| {
        let setup = format!("{mvn} -B -q test clean -Dmaven.test.failure.ignore=true");
        let command = format!("{mvn} -B -q --offline --fail-at-end test");
        let report = "**/target/surefire-reports/TEST-*.xml";
        Recipe::new(&[&setup], [reporting(command, report)])
    };
    Vec::from_iter(launchers(project, "mvnw", "mvn").into_iter().map(recipe))
}

/// Gradle too fetches what tests need only as it runs them. They may fail there, if they build.
fn gradle(project: &Project<'_>) -> Vec<Recipe> {
    let recipe = |gradle: String| {
        let gradle = format!("{gradle} --no-daemon --no-build-cache");
        let setup = format!("{gradle} --continue test; {gradle} testClasses && {gradle} clean");
        let command = format!("{gradle} --offline --continue test");
        let report = "**/build/test-results/test/*.xml";
        Recipe::new(&[&setup], [reporting(command, report)])
    };
    let launchers = launchers(project, "gradlew", "gradle");
    launchers.into_iter().map(recipe).collect()
}

fn cmake(project: &Project<'_>) -> Vec<Recipe> {
    const BUILD: &str = ".claimhook-build";
    let lists = (project.paths.iter())
        .filter(|path| path.ends_with("CMakeLists.txt") || path.ends_with(".cmake"));
    let text = String::from_iter(lists.take(200).map(|path| (project.read)(path) + "\n"));
    let mut configure = format!("cmake -S . -B {BUILD}");
    for option in test_options(&text) {
        configure += &format!(" -D{option}=ON");
    }
    // Only `test` and `check` build the tests of some projects.
    let commands = ["", " --target check"].map(|target| {
        let command = format!(
            "{configure} && cmake --build {BUILD} -j 4{target} && ctest --test-dir {BUILD} \
             --output-on-failure --no-tests=error --output-junit report.xml"
        );
        reporting(command, &format!("{BUILD}/report.xml"))
    });
    if !text.contains("FetchContent") && !text.contains("CPMAddPackage") {
        return vec![Recipe::new(&[], commands).with_cache(BUILD)];
    }
    vec![Recipe {
        setup_files: vec!["CMakeLists.txt".to_owned(), "*.cmake".to_owned()],
        ..Recipe::new(&[&configure], commands)
    }]
}

/// The options in CMake's `text` that switch the project's tests on, such as `APP_BUILD_TESTS`.
fn test_options(text: &str) -> std::collections::BTreeSet<&str> {
    let names = text.lines().filter_map(|line| {
        let (command, arguments) = line.split_once('(')?;
        // A project may ask for a variable that it never declares.
        let is_option = ["option", "if"].contains(&command.trim().to_ascii_lowercase().as_str());
        let name = arguments.trim_start().split([' ', '\t', ')']).next();
        name.filter(|_| is_option)
    });
    let is_switch = |name: &&str| {
        let upper = name.to_ascii_uppercase();
        let words = Vec::from_iter(upper.split('_'));
        let (last, others) = words.split_last().unwrap_or((&"", &[]));
        ["TEST", "TESTS", "TESTING"].contains(last)
            && !["NO", "DISABLE", "SKIP", "FUZZ", "CUDA"]
                .iter()
                .any(|it| others.contains(it))
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    names.filter(is_switch).collect()
}

fn bundler(project: &Project<'_>) -> Vec<Recipe> {
    let runner = if project.has(".rspec") {
        "rspec"
    } else {
        "rake test"
    };
    let setup = "bundle config set --local path .claimhook-gems && bundle install";
    vec![Recipe::new(
        &[setup],
        [plain(format!("bundle exec {runner}"))],
    )]
}
