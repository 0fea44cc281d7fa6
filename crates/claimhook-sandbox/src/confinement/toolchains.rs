//! Toolchains outside the system's directories: the variables that make them usable in a sandbox,
//! and finding those that a command needs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use claimhook_core::operation::Environment;

use super::bubblewrap::SandboxAccess;

/// Where the system's programs are.
pub(crate) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";

/// The variables of a command, apart from `HOME` and `TMPDIR`.
pub(crate) fn variables(access: &SandboxAccess) -> BTreeMap<&'static str, OsString> {
    let (readable, network) = (&access.readable, access.network);
    let mut variables = BTreeMap::from([
        ("PATH", search_path(readable)),
        ("LANG", "C.UTF-8".into()),
        ("CI", "true".into()),
        ("USER", "claimhook".into()),
    ]);
    if !network {
        // These tools would otherwise spend their retries before they use what they have.
        variables.insert("CARGO_NET_OFFLINE", "true".into());
        variables.insert("GOPROXY", "off".into());
        variables.insert("UV_OFFLINE", "1".into());
        variables.insert("npm_config_offline", "true".into());
    }
    // In reverse, so that the first path of a kind wins.
    for path in readable.iter().rev() {
        let has = |name| path.join(name).exists();
        let mut set = |name, value: &Path| variables.insert(name, value.into());
        if has("pyvenv.cfg") {
            set("VIRTUAL_ENV", path);
        }
        if has("shims") && has("libexec/pyenv") {
            set("PYENV_ROOT", path);
        }
        if has("toolchains") && has("settings.toml") {
            set("RUSTUP_HOME", path);
        }
        if path.ends_with("uv") && has("python") {
            set("UV_PYTHON_INSTALL_DIR", &path.join("python"));
        }
        // With a network, downloads need a place that can be written: the throw-away home.
        if !network && has("registry/index") {
            set("CARGO_HOME", path);
        }
        if !network && has("pkg/mod") {
            set("GOMODCACHE", &path.join("pkg/mod"));
        }
    }
    variables
}

fn search_path(readable: &[PathBuf]) -> OsString {
    let mut search = OsString::new();
    for path in readable {
        let mut directories = vec![path.join("shims"), path.join("bin"), path.join(".bin")];
        if path.ends_with("bin") {
            directories.push(path.clone());
        }
        directories.extend(newest_nvm_node(path));
        for directory in directories.iter().filter(|directory| directory.is_dir()) {
            search.push(directory);
            search.push(":");
        }
    }
    search.push(SYSTEM_PATH);
    search
}

/// The programs of the newest Node.js under nvm's directory. For another version, the operator
/// names that version's own directory.
fn newest_nvm_node(nvm: &Path) -> Option<PathBuf> {
    let version = |entry: &fs::DirEntry| -> Vec<u32> {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        name.split(['v', '.']).flat_map(str::parse).collect()
    };
    let versions = fs::read_dir(nvm.join("versions/node")).ok()?;
    Some(versions.flatten().max_by_key(version)?.path().join("bin"))
}

/// Makes `links` a directory with a link to each package in `installed`. One link to the whole
/// would not do, because tools such as Vite write their temporary files beside the packages.
pub(crate) fn link_node_packages(installed: &Path, links: &Path) -> io::Result<()> {
    fs::create_dir(links)?;
    for entry in fs::read_dir(installed)? {
        let name = entry?.file_name();
        if name != ".cache" && !name.to_string_lossy().starts_with(".vite") {
            symlink(installed.join(&name), links.join(&name))?;
        }
    }
    Ok(())
}

/// The installation that the Python virtual environment at `path` links to.
pub(crate) fn base_python(path: &Path) -> Option<PathBuf> {
    let settings = fs::read_to_string(path.join("pyvenv.cfg")).ok()?;
    let (_, programs) = (settings.lines())
        .filter_map(|line| line.split_once('='))
        .find(|(key, _)| key.trim() == "home")?;
    Some(Path::new(programs.trim()).parent()?.to_owned())
}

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
    let holds = |dir: &str| Path::new(dir).starts_with(path);
    let is_general = environment.get("HOME").is_some_and(holds)
        || has(path, ".git") && !has(path, "libexec/pyenv")
        || path.ends_with(".local")
        || ["/usr/local", "/opt", "/home"].into_iter().any(holds);
    !is_general && (MARKS.iter()).any(|marks| marks.iter().all(|name| has(path, name)))
}

/// Adds the toolchain at `path`, with the directories that it works from.
fn add_toolchain(found: &mut ToolchainPaths, path: &Path, environment: &Environment) {
    if found.known.iter().any(|known| known == path) {
        return;
    }
    add(&mut found.known, path.to_owned());
    if let Some(base) = base_python(path) {
        add_program(found, &base.join("bin/python3"), environment);
    }
    for (program, variable, name_in_home, mark) in [
        ("bin/rustup", "RUSTUP_HOME", ".rustup", "toolchains"),
        ("bin/cargo", "CARGO_HOME", ".cargo", "registry"),
        ("bin/go", "GOPATH", "go", "pkg/mod"),
    ] {
        let in_home = || Some(Path::new(environment.get_os("HOME")?).join(name_in_home));
        let named = environment.get_os(variable).map(PathBuf::from);
        let directory = named.or_else(in_home);
        if let Some(directory) = directory.filter(|it| has(path, program) && has(it, mark)) {
            // A GOPATH may also hold the user's own projects, or be their home.
            match has(&directory, "src") || has(&directory, ".ssh") {
                true => add(&mut found.unknown, directory),
                false => add(&mut found.known, directory),
            }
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
