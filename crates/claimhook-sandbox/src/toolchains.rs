//! The environment of a command: fixed values, and what makes readable toolchains usable.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::settings::SandboxSettings;

/// Where the system's programs are.
pub(crate) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";

/// The variables of a command, apart from `HOME` and `TMPDIR`.
pub(crate) fn variables(settings: &SandboxSettings) -> BTreeMap<&'static str, OsString> {
    let mut variables = BTreeMap::from([
        ("PATH", search_path(&settings.readable)),
        ("LANG", "C.UTF-8".into()),
        ("CI", "true".into()),
        ("USER", "claimhook".into()),
    ]);
    if !settings.network {
        // These tools would otherwise spend their retries before they use what they have.
        variables.insert("CARGO_NET_OFFLINE", "true".into());
        variables.insert("GOPROXY", "off".into());
        variables.insert("UV_OFFLINE", "1".into());
        variables.insert("npm_config_offline", "true".into());
    }
    // In reverse, so that the first path of a kind wins.
    for path in settings.readable.iter().rev() {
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
        if !settings.network && has("registry/index") {
            set("CARGO_HOME", path);
        }
        if !settings.network && has("pkg/mod") {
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
