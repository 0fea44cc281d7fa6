//! Recipes for npm, pnpm, yarn and bun, with their workspaces.

use itertools::Itertools;
use serde_json::Value;

use super::model::{Project, REPORT, Recipe, TestCommand, plain, reporting};

/// How many `package.json` files below the top are read.
const MAX_MEMBERS: usize = 200;

/// How many scripts that start each other are followed.
const MAX_SCRIPT_DEPTH: usize = 4;

/// The scripts that may run the tests alone, where `test` also lints or needs a browser.
const NARROWER_SCRIPTS: &[&str] = &["test:unit", "test-unit", "unit", "tests-only", "test:node"];

/// The commands of one package manager.
struct Manager {
    /// What starts it.
    program: String,
    /// The arguments that install, and then those to try if that fails.
    installs: &'static [&'static str],
    /// The arguments that run a script, whose name follows, in every package of a workspace.
    in_each_member: &'static str,
}

impl Manager {
    fn of(project: &Project<'_>, package: &Value) -> Self {
        let declared = package["packageManager"].as_str().unwrap_or_default();
        let uses = |name: &str, files: &[&str]| match declared {
            "" => project.has_any(files),
            declared => declared.starts_with(name),
        };
        let is_yarn = uses("yarn", &["yarn.lock"]);
        let is_later_yarn = is_yarn && (project.read)("yarn.lock").contains("__metadata:");
        let (name, installs, in_each_member): (_, &[&str], _) =
            if uses("pnpm", &["pnpm-lock.yaml", "pnpm-workspace.yaml"]) {
                let installs = &["install", "install --no-frozen-lockfile --ignore-scripts"];
                ("pnpm", installs, "-r --no-bail --if-present run")
            } else if is_later_yarn {
                let installs = &["install", "install --no-immutable --mode=skip-build"];
                (
                    "yarn",
                    installs,
                    "workspaces foreach --all --topological run",
                )
            } else if is_yarn {
                let installs = &[
                    "install --frozen-lockfile",
                    "install --pure-lockfile --ignore-engines --ignore-scripts",
                ];
                ("yarn", installs, "workspaces run")
            } else if uses("bun", &["bun.lock", "bun.lockb"]) {
                ("bun", &["install"], "run --filter '*'")
            } else {
                let installs: &[&str] = &[
                    "ci",
                    "install --no-save",
                    "install --no-save --legacy-peer-deps",
                    "install --no-save --legacy-peer-deps --ignore-scripts",
                ];
                let is_locked = project.has_any(&["package-lock.json", "npm-shrinkwrap.json"]);
                let installs = &installs[usize::from(!is_locked)..];
                ("npm", installs, "--workspaces --if-present run")
            };
        // The yarn that most machines have starts a later one only if the project holds a copy.
        let is_on_path = (project.has_program)(name)
            && (!is_later_yarn || (project.read)(".yarnrc.yml").contains("yarnPath"));
        Self {
            program: match is_on_path || name == "bun" || !(project.has_program)("corepack") {
                true => name.to_owned(),
                false => format!("corepack {name}"),
            },
            installs,
            in_each_member,
        }
    }

    /// The command that runs the script `name`.
    fn run(&self, name: &str) -> String {
        match name {
            "test" if self.program != "bun" => format!("{} test", self.program),
            _ => format!("{} run {name}", self.program),
        }
    }

    /// `command`, which runs a script, with `arguments` for that script.
    fn with_arguments(&self, command: &str, arguments: &str) -> String {
        match self.program.as_str() {
            "npm" | "corepack npm" => format!("{command} -- {arguments}"),
            _ => format!("{command} {arguments}"),
        }
    }
}

/// A test runner that can write JUnit XML.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runner {
    Vitest,
    Mocha,
    /// Jest, in a project that has jest-junit.
    Jest,
    Node,
}

impl Runner {
    /// The runner that the script `name` of `package` ends with, and so that gets added arguments. With
    /// it comes how many calls of npm lie on the way, each of which takes a `--`.
    fn of_script(package: &Value, name: &str) -> Option<(Self, usize)> {
        let (mut text, mut npm_calls) = (script(package, name)?, 0);
        for _ in 0..MAX_SCRIPT_DEPTH {
            let last = text.rsplit(['&', ';', '|']).next()?;
            let words = Vec::from_iter(last.split_whitespace().filter(|word| *word != "run"));
            match words[..] {
                [manager @ ("npm" | "pnpm" | "yarn"), name] if script(package, name).is_some() => {
                    text = script(package, name)?;
                    npm_calls += usize::from(manager == "npm");
                }
                _ => return Some((Self::started_by(package, last)?, npm_calls)),
            }
        }
        None
    }

    fn started_by(package: &Value, command: &str) -> Option<Self> {
        let has = |word: &str| command.split_whitespace().any(|found| found == word);
        if has("vitest") {
            Some(Self::Vitest)
        } else if has("mocha") {
            Some(Self::Mocha)
        } else if has("jest") && depends_on(package, "jest-junit") {
            Some(Self::Jest)
        } else {
            (has("--test") && !command.contains("--test-reporter")).then_some(Self::Node)
        }
    }

    /// `command` so changed that this runner writes its report. `add` gives it more arguments.
    fn reporting(self, command: &str, add: impl Fn(&str) -> String) -> String {
        match self {
            Self::Vitest => add(&format!(
                "--reporter=default --reporter=junit --outputFile.junit={REPORT}"
            )),
            Self::Mocha => add(&format!(
                "--reporter xunit --reporter-option output={REPORT}"
            )),
            Self::Jest => format!(
                "JEST_JUNIT_OUTPUT_NAME={REPORT} JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true {}",
                add("--reporters=default --reporters=jest-junit")
            ),
            Self::Node => format!(
                "NODE_OPTIONS='--test-reporter=spec --test-reporter-destination=stdout \
                 --test-reporter=junit --test-reporter-destination={REPORT}' {command}"
            ),
        }
    }
}

pub(super) fn recipes(project: &Project<'_>) -> Vec<Recipe> {
    let read =
        |path: &str| serde_json::from_str::<Value>(&(project.read)(path)).unwrap_or_default();
    let package = read("package.json");
    let is_workspace = !package["workspaces"].is_null() || project.has("pnpm-workspace.yaml");
    let members: Vec<Value> = (project.paths.iter())
        .filter(|path| is_workspace && path.ends_with("/package.json"))
        .take(MAX_MEMBERS)
        .map(|path| read(path))
        .collect();
    let manager = Manager::of(project, &package);
    let installs = manager.installs.iter();
    let tests = test_commands(&manager, &package, &members);
    let build = script_command(&manager, &package, &members, "build", |_| true);
    let has_schema = project.count_ending_in(&["prisma"]) > 0;
    let recipe = Recipe {
        setups: Vec::from_iter(installs.map(|it| format!("{} {it}", manager.program))),
        setup_files: Vec::from_iter(has_schema.then(|| "*.prisma".to_owned())),
        commands: Vec::from_iter(tests.iter().flat_map(|test| {
            let built = build.iter().map(|build| preceded_by(build, test));
            [test.clone()].into_iter().chain(built)
        })),
        cache: Vec::new(),
    };
    // What the project's own install scripts make is kept with the packages, and would be tested in
    // place of the commit. So they run again before the tests, or else all is installed for each commit.
    let hook = |name| script_command(&manager, &package, &members, name, may_generate);
    let hooks = Vec::from_iter(["postinstall", "prepare"].into_iter().filter_map(hook));
    let mut recipes = vec![recipe];
    if !hooks.is_empty() {
        recipes.push(Recipe {
            setup_files: vec!["*".to_owned()],
            ..recipes[0].clone()
        });
        for test in &mut recipes[0].commands {
            *test = preceded_by(&hooks.join(" && "), test);
        }
    }
    if manager.program == "pnpm" && package["packageManager"].is_string() {
        // pnpm fetches the version that a project pins only from a registry that signs it. Behind
        // other mirrors the installed version must serve.
        let mut unpinned = recipes.clone();
        for recipe in &mut unpinned {
            let commands = recipe.commands.iter_mut().map(|it| &mut it.command);
            for script in commands.chain(&mut recipe.setups) {
                script.insert_str(
                    0,
                    "export NPM_CONFIG_MANAGE_PACKAGE_MANAGER_VERSIONS=false; ",
                );
            }
        }
        recipes.extend(unpinned);
    }
    recipes
}

/// The project's own test script, with a report if it can write one, and then narrower commands.
fn test_commands(manager: &Manager, package: &Value, members: &[Value]) -> Vec<TestCommand> {
    let mut commands = Vec::new();
    let mut offer = |command: String, runner: Option<(Runner, usize)>, report: &str| {
        if let Some((runner, npm_calls)) = runner {
            let add =
                |more: &str| manager.with_arguments(&command, &("-- ".repeat(npm_calls) + more));
            commands.push(reporting(runner.reporting(&command, add), report));
        }
        commands.push(plain(command));
    };
    let runner_of = Runner::of_script;
    let tested = Vec::from_iter(members.iter().filter(|it| script(it, "test").is_some()));
    let mut runners = tested.iter().map(|it| runner_of(it, "test"));
    let common = runners.all_equal_value().ok().flatten();
    let in_each_member = format!("{} {} test", manager.program, manager.in_each_member);
    let every_report = format!("**/{REPORT}");

    if script(package, "test").is_some() {
        match runner_of(package, "test") {
            None => offer(manager.run("test"), common, &every_report),
            runner => offer(manager.run("test"), runner, REPORT),
        }
    }
    if !tested.is_empty() {
        offer(in_each_member, common, &every_report);
    }
    for name in NARROWER_SCRIPTS
        .iter()
        .filter(|it| script(package, it).is_some())
    {
        offer(manager.run(name), runner_of(package, name), REPORT);
    }
    for (name, arguments) in [("vitest", " run"), ("mocha", ""), ("jest", ""), ("ava", "")] {
        if depends_on(package, name) {
            let command = format!("node_modules/.bin/{name}{arguments}");
            let add = |arguments: &str| format!("{command} {arguments}");
            commands.push(match Runner::started_by(package, name) {
                Some(runner) => reporting(runner.reporting(&command, add), REPORT),
                None => plain(command),
            });
        }
    }
    commands
}

/// The command that runs the script `name`, if the project or else its members have one that is `wanted`.
fn script_command(
    manager: &Manager,
    package: &Value,
    members: &[Value],
    name: &str,
    wanted: fn(&str) -> bool,
) -> Option<String> {
    let has_script = |package: &Value| script(package, name).is_some_and(wanted);
    if has_script(package) {
        return Some(manager.run(name));
    }
    let in_each_member = format!("{} {} {name}", manager.program, manager.in_each_member);
    members.iter().any(has_script).then_some(in_each_member)
}

/// Whether the `text` of an install script does more than set up git's hooks or patch packages.
fn may_generate(text: &str) -> bool {
    const HARMLESS: &[&str] = &[
        "husky",
        "simple-git-hooks",
        "lefthook",
        "patch-package",
        "git config",
        "true",
        "exit",
    ];
    let mut commands = text
        .split(['&', ';', '|'])
        .filter(|it| !it.trim().is_empty());
    commands.any(|command| {
        !HARMLESS
            .iter()
            .any(|it| command.trim().trim_start_matches("npx ").starts_with(it))
    })
}

fn preceded_by(first: &str, test: &TestCommand) -> TestCommand {
    TestCommand {
        command: format!("{first} && {}", test.command),
        report: test.report.clone(),
    }
}

/// The script `name` of `package`, unless it is the stand-in that `npm init` writes.
fn script<'a>(package: &'a Value, name: &str) -> Option<&'a str> {
    (package["scripts"][name].as_str()).filter(|text| !text.contains("no test specified"))
}

fn depends_on(package: &Value, name: &str) -> bool {
    package["devDependencies"][name].is_string() || package["dependencies"][name].is_string()
}
