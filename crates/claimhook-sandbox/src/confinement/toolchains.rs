//! Toolchains outside the system's directories: the variables that make them usable in a sandbox,
//! and finding those that a command needs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use claimhook_core::operation::Environment;

use super::bubblewrap::SandboxAccess;
use crate::files::entries_of;

/// Where the system's programs are.
pub(crate) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";

/// The variables of a command that runs in `tree`, apart from `HOME` and `TMPDIR`.
pub(crate) fn variables(access: &SandboxAccess, tree: &Path) -> BTreeMap<&'static str, OsString> {
    let (readable, network) = (&access.readable, access.network);
    let mut search = search_path(readable);
    if access.has_setup {
        search = with_package_programs(&search, tree);
    }
    let mut variables = BTreeMap::from([
        ("PATH", search),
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
    if access.has_setup && !network {
        // These would install again, since the manifests of a new copy are newer than its packages.
        variables.insert("UV_NO_SYNC", "1".into());
        variables.insert("pnpm_config_verify_deps_before_run", "false".into());
    }
    let borrows_packages = !network && !access.has_setup;
    // In reverse, so that the first path of a kind wins.
    for path in readable.iter().rev() {
        let has = |name| path.join(name).exists();
        let mut set = |name, value: &Path| variables.insert(name, value.into());
        if has("pyvenv.cfg") && !access.has_setup {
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
        if path.ends_with("uv/python") {
            set("UV_PYTHON_INSTALL_DIR", path);
        }
        if path.ends_with("site-packages")
            && let Some(base) = path.ancestors().nth(3)
        {
            set("PYTHONUSERBASE", base);
        }
        // With a network, downloads need a place that can be written: the throw-away home.
        if borrows_packages && has("registry/index") {
            set("CARGO_HOME", path);
        }
        if borrows_packages && has("pkg/mod") {
            set("GOMODCACHE", &path.join("pkg/mod"));
        }
    }
    variables
}

/// The `PATH` of `search`, with the programs that an install step leaves in `tree`.
pub fn with_package_programs(search: &OsStr, tree: &Path) -> OsString {
    let [first, last] = [".venv/bin", "node_modules/.bin"].map(|dir| tree.join(dir));
    [first.as_os_str(), search, last.as_os_str()].join(OsStr::new(":"))
}

/// Whether a command that may read `readable` finds `program`.
pub fn has_program(readable: &[PathBuf], program: &str) -> bool {
    let is_shown =
        |path: &PathBuf| is_system(path) || readable.iter().any(|it| path.starts_with(it));
    let search = search_path(readable);
    let mut places = std::env::split_paths(&search).map(|dir| dir.join(program));
    places.any(|path| is_shown(&path) && is_executable(&path))
}

/// The first `program` in the directories of `search`. A relative directory is passed over, since it
/// would lead into a project.
pub fn find_on_path(search: &str, program: &str) -> Option<PathBuf> {
    let mut places = search.split(':').map(|dir| Path::new(dir).join(program));
    places.find(|path| path.is_absolute() && is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Whether every sandbox has `program` on its `PATH`.
fn is_system(program: &Path) -> bool {
    SYSTEM_PATH
        .split(':')
        .any(|dir| program.parent() == Some(Path::new(dir)))
}

pub(crate) fn search_path(readable: &[PathBuf]) -> OsString {
    let mut search = OsString::new();
    for path in readable {
        let mut directories = vec![path.join("shims"), path.join("bin"), path.join(".bin")];
        if path.ends_with("bin") {
            directories.push(path.clone());
        } else if is_executable(path) && !is_system(path) {
            directories.extend(path.parent().map(Path::to_owned));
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
    let newest = entries_of(nvm.join("versions/node")).max_by_key(version)?;
    Some(newest.path().join("bin"))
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

/// The paths that a sandbox must read to start `programs` as the `PATH` of `environment` finds them.
///
/// Each is a toolchain, one package or one program, and never a directory that may hold anything
/// else, such as `~/.local/bin`.
pub fn find_toolchains(programs: &[&str], environment: &Environment) -> Vec<PathBuf> {
    let mut search = ToolchainSearch {
        environment,
        found: Vec::new(),
    };
    for name in programs {
        if let Some(program) = find_on_path(environment.get("PATH").unwrap_or_default(), name) {
            search.add_program(&behind_shim(program, name));
        }
    }
    search.found
}

/// The real program behind the shim of a version manager that needs its user's home directory.
fn behind_shim(program: PathBuf, name: &str) -> PathBuf {
    let directory = program.with_file_name("").to_string_lossy().into_owned();
    let managers = [
        ("asdf/shims", "asdf"),
        ("mise/shims", "mise"),
        ("volta/bin", "volta"),
    ];
    let manager = managers.iter().find(|(shims, _)| directory.contains(shims));
    let answer = manager.and_then(|it| Command::new(it.1).args(["which", name]).output().ok());
    let real = answer.map(|it| PathBuf::from(String::from_utf8_lossy(&it.stdout).trim()));
    real.filter(|path| path.is_file()).unwrap_or(program)
}

/// How the name of a program starts, and a file that shows the directory above its `bin` to be its own.
const INSTALLATIONS: &[(&str, &str)] = &[
    ("cargo", "lib/rustlib"),
    ("cmake", "bin/ctest"),
    ("git", "libexec/git-core"),
    ("go", "pkg/tool"),
    ("gradle", "lib/plugins"),
    ("java", "release"),
    ("mvn", "boot"),
    ("node", "lib/node_modules"),
    ("python", "lib/pkgconfig/python3.pc"),
    ("ruby", "lib/ruby"),
];

struct ToolchainSearch<'a> {
    environment: &'a Environment,
    found: Vec<PathBuf>,
}

impl ToolchainSearch<'_> {
    fn add_program(&mut self, program: &Path) {
        let Ok(target) = program.canonicalize() else {
            return;
        };
        for path in [program, &target] {
            if is_system(path) || path == target && path != program && path.starts_with("/usr") {
                continue;
            }
            let mut above = path.ancestors().skip(1);
            match above.find(|dir| self.is_toolchain(dir, path)) {
                Some(toolchain) => self.add_toolchain(toolchain),
                None => self.add(path.to_owned()),
            }
        }
        if program.with_file_name("rustup").exists() && program.ends_with("cargo") {
            self.add_from_home("RUSTUP_HOME", ".rustup");
        } else if program.ends_with("uv") {
            self.add_from_home("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python");
        }
        // A script that `pip install --user` wrote has its packages beside its directory.
        if let Some(interpreter) = interpreter_of(&target)
            && interpreter.to_string_lossy().contains("python")
        {
            self.add_program(&interpreter);
            let base = target
                .ancestors()
                .nth(2)
                .filter(|it| it.ends_with(".local"));
            for version in base.into_iter().flat_map(|it| entries_of(it.join("lib"))) {
                self.add(version.path().join("site-packages"));
            }
        }
    }

    /// Whether `dir`, which holds `program`, is the top of one toolchain or package, and not a general
    /// prefix that one was installed into.
    fn is_toolchain(&self, dir: &Path, program: &Path) -> bool {
        const MARKS: &[&str] = &[
            "pyvenv.cfg",
            "libexec/pyenv",
            "libexec/rbenv",
            "conda-meta",
            "Cellar",
        ];
        let holds = |other: &str| Path::new(other).starts_with(dir);
        let is_general = self.environment.get("HOME").is_some_and(holds)
            || dir.ends_with(".local")
            || ["/usr/local", "/opt", "/home", "/tmp"]
                .into_iter()
                .any(holds);
        let is_installation = |&(name, mark): &(&str, &str)| {
            program.starts_with(dir.join("bin"))
                && program.to_string_lossy().contains(&format!("/bin/{name}"))
                && has(dir, mark)
        };
        let is_prefix = INSTALLATIONS.iter().any(is_installation)
            // Nix's and Homebrew's packages need each other, so their whole store is shown.
            && !dir.starts_with("/nix/store")
            && !dir.iter().any(|part| part == "Cellar");
        let is_package = has(dir, "package.json") && dir.iter().any(|part| part == "node_modules");
        let is_store = dir == Path::new("/nix/store")
            || dir.ends_with("share/pnpm")
            || has(dir, "rustup") && dir.to_string_lossy().ends_with("cargo/bin");
        let is_marked = MARKS.iter().any(|mark| has(dir, mark));
        !is_general && (is_marked || is_package || is_store || is_prefix)
    }

    /// Adds the toolchain at `path`, with the directories that it works from.
    fn add_toolchain(&mut self, path: &Path) {
        if self.found.iter().any(|known| path.starts_with(known)) {
            return;
        }
        self.add(path.to_owned());
        if let Some(base) = base_python(path) {
            self.add_program(&base.join("bin/python3"));
        }
        // Outside npm's global directory, a package's optional parts lie beside it.
        let manifest = fs::read(path.join("package.json")).unwrap_or_default();
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
        let packages = path.ancestors().find(|dir| dir.ends_with("node_modules"));
        if let Some((packages, parts)) = packages.zip(manifest["optionalDependencies"].as_object())
        {
            let names = parts
                .keys()
                .filter(|name| !name.starts_with('/') && !name.contains(".."));
            names.for_each(|name| self.add(packages.join(name)));
        }
    }

    /// Adds the directory that `variable` names, or else `usual` in the user's home directory.
    fn add_from_home(&mut self, variable: &str, usual: &str) {
        let named = self.environment.get_os(variable).map(PathBuf::from);
        let in_home = || Some(Path::new(self.environment.get_os("HOME")?).join(usual));
        if let Some(directory) = named.or_else(in_home) {
            self.add(directory);
        }
    }

    fn add(&mut self, path: PathBuf) {
        if path.exists() && !self.found.iter().any(|known| path.starts_with(known)) {
            self.found.push(path);
        }
    }
}

/// The program that the first line of `script` names by its path, unless that is the script itself.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let length = io::Read::read(&mut fs::File::open(script).ok()?, &mut start).ok()?;
    let line = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    let program = Path::new(line.split_whitespace().next()?);
    (program.canonicalize().ok()? != script).then(|| program.to_owned())
}

fn has(directory: &Path, name: &str) -> bool {
    directory.join(name).exists()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn toolchains_packages_and_single_programs_are_found_and_no_general_directory() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().canonicalize().unwrap().join(path);
        for file in [
            ".pyenv/shims/python3",
            ".pyenv/libexec/pyenv",
            ".nvm/v22/bin/node",
            ".nvm/v22/lib/node_modules/npm",
            "work/bin/deploy",
            "work/lib/notes",
            ".cargo/bin/cargo",
            ".cargo/bin/rustup",
            ".rustup/toolchains/stable",
            ".local/bin/just",
            ".local/lib/node_modules/pnpm/package.json",
            ".local/lib/node_modules/pnpm/bin/pnpm.cjs",
        ] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
            fs::set_permissions(at(file), fs::Permissions::from_mode(0o755)).unwrap();
        }
        symlink(
            "../lib/node_modules/pnpm/bin/pnpm.cjs",
            at(".local/bin/pnpm"),
        )
        .unwrap();
        let search = [
            ".pyenv/shims",
            ".nvm/v22/bin",
            ".cargo/bin",
            ".local/bin",
            "work/bin",
            "/usr/bin",
        ]
        .map(at);
        let environment = Environment::from_iter([
            ("HOME", at("").into_os_string()),
            ("PATH", std::env::join_paths(search).unwrap()),
        ]);

        let programs = [
            "sh", "python3", "node", "cargo", "just", "pnpm", "deploy", "absent",
        ];
        let expected = [
            ".pyenv",
            ".nvm/v22",
            ".cargo/bin",
            ".rustup",
            ".local/bin/just",
            ".local/bin/pnpm",
            ".local/lib/node_modules/pnpm",
            "work/bin/deploy",
        ];
        assert_eq!(find_toolchains(&programs, &environment), expected.map(at));
    }
}
