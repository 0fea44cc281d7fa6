//! Finds the directories that a command needs beyond the system's, for `readable`.

use std::path::{Path, PathBuf};

use claimhook_core::environment::Environment;

use crate::toolchains::{SYSTEM_PATH, base_python};

/// Where the programs and packages of a project are, in the order for `readable`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ToolchainPaths {
    /// Directories that hold a known toolchain or installed packages, and so are safe to show.
    pub known: Vec<PathBuf>,
    /// Directories of other programs. They may hold anything, so a person decides.
    pub unknown: Vec<PathBuf>,
}

/// Looks for `programs` on the `PATH` of `environment`, and for packages that are installed in the
/// working tree `project`. Nothing is started.
pub fn find_toolchains(
    programs: &[&str],
    project: Option<&Path>,
    environment: &Environment,
) -> ToolchainPaths {
    let mut found = ToolchainPaths::default();
    if let Some(project) = project {
        add(&mut found.known, project.join("node_modules"));
        let environments = [".venv", "venv", "env"].map(|name| project.join(name));
        if let Some(path) = environments.iter().find(|path| has(path, "pyvenv.cfg")) {
            add_toolchain(&mut found, path, environment);
        }
    }
    let search_path = environment.get("PATH").unwrap_or_default();
    for program in programs {
        let mut places = search_path.split(':').map(|it| Path::new(it).join(program));
        if let Some(path) = places.find(|path| path.is_absolute() && path.is_file()) {
            add_program(&mut found, &path, environment);
        }
    }
    found
}

fn add_program(found: &mut ToolchainPaths, program: &Path, environment: &Environment) {
    let target = (program.canonicalize()).unwrap_or_else(|_| program.to_owned());
    let is_system = |path: &Path| SYSTEM_PATH.split(':').any(|it| path == Path::new(it));
    let is_visible = target.starts_with("/usr") || target.parent().is_some_and(is_system);
    let Some(directory) = program.parent() else {
        return;
    };
    if !program.exists() || is_visible && is_system(directory) {
        return;
    }
    let mut above = program.ancestors().chain(target.ancestors());
    match above.find(|path| is_toolchain(path, environment)) {
        Some(toolchain) => add_toolchain(found, toolchain, environment),
        None if is_visible => {}
        None => {
            for directory in [Some(directory), target.parent()].into_iter().flatten() {
                if !is_system(directory) {
                    add(&mut found.unknown, directory.to_owned());
                }
            }
        }
    }
}

/// Whether `path` is the top of a toolchain, and not a general prefix that one was installed into.
fn is_toolchain(path: &Path, environment: &Environment) -> bool {
    const MARKS: &[&[&str]] = &[
        &["pyvenv.cfg"],
        &["shims", "libexec/pyenv"],
        &["bin/rustup"],
        &["bin/rustc", "lib/rustlib"],
        &["bin/node", "lib/node_modules"],
        &["bin/go", "pkg/tool"],
        &["bin/python3", "lib/pkgconfig/python3.pc"],
        &["bin/java", "release"],
    ];
    let holds_home = (environment.get("HOME")).is_some_and(|it| Path::new(it).starts_with(path));
    let is_general = holds_home
        || has(path, ".git") && !has(path, "libexec/pyenv")
        || path.ends_with(".local")
        || ["/usr/local", "/opt", "/home"]
            .map(Path::new)
            .iter()
            .any(|it| it.starts_with(path));
    !is_general && (MARKS.iter()).any(|marks| marks.iter().all(|name| has(path, name)))
}

/// Adds the toolchain at `path`, with the directories that it works from.
fn add_toolchain(found: &mut ToolchainPaths, path: &Path, environment: &Environment) {
    let named_or_in_home = |variable: &str, name: &str| {
        let in_home = || Some(Path::new(environment.get_os("HOME")?).join(name));
        environment
            .get_os(variable)
            .map(Into::into)
            .or_else(in_home)
    };
    if found.known.iter().any(|known| known == path) {
        return;
    }
    add(&mut found.known, path.to_owned());
    if let Some(base) = base_python(path) {
        add_program(found, &base.join("bin/python3"), environment);
    }
    let helpers: [(&str, Option<PathBuf>, &str); 3] = [
        (
            "bin/rustup",
            named_or_in_home("RUSTUP_HOME", ".rustup"),
            "toolchains",
        ),
        (
            "bin/cargo",
            named_or_in_home("CARGO_HOME", ".cargo"),
            "registry",
        ),
        ("bin/go", named_or_in_home("GOPATH", "go"), "pkg/mod"),
    ];
    for (program, directory, mark) in helpers {
        if let Some(directory) = directory.filter(|it| has(path, program) && has(it, mark)) {
            // A GOPATH may also hold the user's own projects, or be their home.
            let list = if has(&directory, "src") || has(&directory, ".ssh") {
                &mut found.unknown
            } else {
                &mut found.known
            };
            add(list, directory);
        }
    }
}

fn has(directory: &Path, name: &str) -> bool {
    directory.join(name).exists()
}

fn add(paths: &mut Vec<PathBuf>, path: PathBuf) {
    if path.is_absolute() && path.is_dir() && !paths.contains(&path) {
        paths.push(path);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn toolchains_are_known_and_other_directories_are_only_named() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().canonicalize().unwrap().join(path);
        for file in [
            ".pyenv/shims/python3",
            ".pyenv/libexec/pyenv",
            ".pyenv/versions/3/bin/python3",
            ".nvm/v22/bin/node",
            ".nvm/v22/lib/node_modules/npm",
            ".cargo/bin/cargo",
            ".cargo/bin/rustup",
            ".rustup/toolchains/stable",
            ".local/bin/just",
            ".local/bin/node",
            ".local/lib/node_modules/npm",
            "app/node_modules/left",
            "app/.venv/pyvenv.cfg",
        ] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
        }
        let settings = format!("home = {}\n", at(".pyenv/versions/3/bin").display());
        fs::write(at("app/.venv/pyvenv.cfg"), settings).unwrap();
        let search = [".nvm/v22/bin", ".cargo/bin", ".local/bin", "/usr/bin"].map(at);
        let environment = Environment::from_iter([
            ("HOME", at("").into_os_string()),
            ("PATH", std::env::join_paths(search).unwrap()),
        ]);

        let programs = ["sh", "node", "cargo", "just", "absent"];
        let found = find_toolchains(&programs, Some(&at("app")), &environment);
        let known = [
            "app/node_modules",
            "app/.venv",
            ".pyenv",
            ".nvm/v22",
            ".cargo",
            ".rustup",
        ];
        assert_eq!(found.known, known.map(at));
        assert_eq!(found.unknown, [at(".local/bin")]);
    }
}
