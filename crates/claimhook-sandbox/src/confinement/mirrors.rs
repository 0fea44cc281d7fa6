//! The user's settings for mirrors, proxies and certificates, as an install step gets them.
//!
//! They stand beside tokens, in variables and in files. So only known keys are taken, and an address
//! loses its user and password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use claimhook_core::operation::Environment;
use claimhook_core::secrets;
use claimhook_core::text::decode;
use regex::Regex;

use super::bubblewrap::is_reserved;
use crate::files::{has_dots, write_inside};

/// The names of the variables that are passed on, in any case.
const VARIABLES: &str = "(https?|all|no)_proxy|ssl_cert_(file|dir)|(requests|curl)_ca_bundle\
    |git_ssl_cainfo|node_extra_ca_certs|corepack_npm_registry\
    |(p?npm_config|yarn)_(registry|cafile|strict_ssl|(https_|no)?proxy|npm_registry_server\
    |manage_package_manager_versions)\
    |(pip|uv)_((extra_)?index_url|(default_|no_)?index|find_links|cert|proxy|(trusted|insecure)_host\
    |native_tls|(default|http)_timeout|python_install_mirror)|poetry_repositories_\\w+_url\
    |cargo_(http_(cainfo|proxy)|registries_\\w+_index)|go(proxy|noproxy|sumdb|nosumdb|private|insecure)";

/// The keys that are taken from files, in any case.
const KEYS: &str = "(@.*:)?registry|npmRegistryServer|(httpsC|c)aFilePath|cafile|cainfo|cert|strict-ssl\
    |(https?-?|no)?proxy|manage-package-manager-versions|disturl|nodedir|(extra-)?index-url|(no-)?index|find-links|trusted-host|timeout\
    |url|name|default|explicit|native-tls|allow-insecure-host|replace-with|directory|local-registry\
    |protocol|go(proxy|noproxy|sumdb|nosumdb|private|insecure)|systemProp\\.https?\\.(proxy(Host|Port)|nonProxyHosts)";

/// Each file of the sandbox's home directory, and the user's files that it is made from. Of these the
/// first that exists is taken. A relative path is in the user's home directory.
const FILES: &[(&str, &[&str])] = &[
    (".npmrc", &[".npmrc", "/etc/npmrc", "/usr/local/etc/npmrc"]),
    (".yarnrc", &[".yarnrc"]),
    (".yarnrc.yml", &[".yarnrc.yml"]),
    (".pip/pip.conf", &["/etc/pip.conf", "/etc/xdg/pip/pip.conf"]),
    (
        ".config/pip/pip.conf",
        &[".config/pip/pip.conf", ".pip/pip.conf"],
    ),
    (
        ".config/uv/uv.toml",
        &[".config/uv/uv.toml", "/etc/uv/uv.toml"],
    ),
    (
        ".cargo/config.toml",
        &[".cargo/config.toml", ".cargo/config"],
    ),
    (".config/go/env", &[".config/go/env"]),
    (".gradle/gradle.properties", &[".gradle/gradle.properties"]),
    (
        ".m2/settings.xml",
        &[".m2/settings.xml", "/etc/maven/settings.xml"],
    ),
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static IS_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?i-u)^({VARIABLES})$")));
static HAS_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"(?i)^"?({KEYS})"?[ \t=:]"#)));
static USER_IN_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(://)[^/\s]*@|[^/\s=@]+:[^/\s]+@"));

/// What an install step is told of the way to its packages.
#[derive(Debug, Default)]
pub struct MirrorSettings {
    /// Its variables. None holds a credential.
    pub variables: BTreeMap<String, String>,
    /// The files of its home directory, each with its text.
    files: Vec<(&'static str, String)>,
}

/// The variables of `environment` that name a mirror, a proxy or a certificate authority.
pub fn mirror_variables(environment: &Environment) -> BTreeMap<String, String> {
    let names = environment.names().filter(|it| IS_VARIABLE.is_match(it));
    let value_of = |name| without_credentials(environment.get(name)?);
    names
        .filter_map(|name| Some((name.to_owned(), value_of(name)?)))
        .collect()
}

impl MirrorSettings {
    /// Reads `environment`, and the files of the user whose home directory is `home`. A line that
    /// takes a token from a variable is kept if that variable is among the `passed` ones.
    pub fn read(environment: &Environment, home: &Path, passed: &[String]) -> Self {
        let filtered = |(name, sources): &(&'static str, &[&str])| {
            let bytes = sources.iter().find_map(|it| fs::read(home.join(it)).ok())?;
            let text = match name.ends_with(".xml") {
                true => maven_mirrors(&decode(&bytes))?,
                false => known_lines(&decode(&bytes), name.ends_with(".yml"), passed),
            };
            Some((*name, text))
        };
        Self {
            variables: mirror_variables(environment),
            files: FILES.iter().filter_map(filtered).collect(),
        }
    }

    /// The certificates and the directories of packages that the settings name on this machine.
    pub fn paths(&self) -> Vec<PathBuf> {
        let files = self.files.iter().map(|(_, text)| text);
        let is_separator = |c: char| c.is_whitespace() || "=\"',<>".contains(c);
        let words =
            (self.variables.values().chain(files)).flat_map(|text| text.split(is_separator));
        let paths = words.map(|word| Path::new(word.trim_start_matches("file://")));
        let is_usable = |path: &&Path| {
            path.is_absolute()
                && !has_dots(path)
                && path.canonicalize().is_ok_and(|real| !is_reserved(&real))
        };
        paths.filter(is_usable).map(Path::to_owned).collect()
    }

    /// Writes the files into the directory `home`.
    pub fn write_files(&self, home: &Path) -> io::Result<()> {
        (self.files.iter()).try_for_each(|(name, text)| write_inside(home, name, text))
    }
}

/// The headings of a settings file's `text`, and the lines that set one of [`KEYS`] or carry on such a
/// line. In a file that `is_nested`, only keys of the top level count.
fn known_lines(text: &str, is_nested: bool, passed: &[String]) -> String {
    let (mut kept, mut is_in_known_key) = (String::new(), false);
    for line in text.lines() {
        let (content, is_indented) = (line.trim(), line.starts_with([' ', '\t']));
        let first_word = content.split([' ', '=']).next().unwrap_or_default();
        let carries_on = content == "]"
            || is_indented && (first_word.contains("://") || !content.contains(['=', ':', ' ']));
        if !carries_on {
            let takes_passed = |name| content.ends_with(&format!("=${{{name}}}"));
            is_in_known_key = HAS_KEY.is_match(content) && !(is_nested && is_indented)
                || passed.iter().any(takes_passed);
        }
        let is_heading = content.starts_with('[') && content.ends_with(']') && !carries_on;
        if (is_in_known_key || is_heading)
            && let Some(line) = without_credentials(line)
        {
            kept += &(line + "\n");
        }
    }
    kept
}

/// Maven's settings with nothing but the mirrors of `text`.
fn maven_mirrors(text: &str) -> Option<String> {
    let text = pattern("(?s)<!--.*?-->").replace_all(text, "");
    let (_, rest) = text.split_once("<mirrors>")?;
    let (mirrors, _) = rest.split_once("</mirrors>")?;
    without_credentials(&format!(
        "<settings><mirrors>{mirrors}</mirrors></settings>\n"
    ))
}

/// `text` without the users and passwords of its addresses, unless it then still holds a secret.
fn without_credentials(text: &str) -> Option<String> {
    let text = USER_IN_URL.replace_all(text, "$1").into_owned();
    Some(text).filter(|text| secrets::find(text).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_keep_their_addresses_and_lose_their_passwords() {
        let environment = Environment::from_iter([
            ("PIP_INDEX_URL", "https://me:p@ss@mirror.example/simple"),
            ("https_proxy", "me:pass@proxy.example:3128"),
            ("npm_config_registry", "https://mirror.example/@team/"),
            ("NPM_TOKEN", "pass"),
            ("UV_INDEX_TEAM_PASSWORD", "pass"),
            ("PIP_CLIENT_CERT", "/key.pem"),
        ]);
        let found = Vec::from_iter(mirror_variables(&environment).into_values());
        let expected = [
            "https://mirror.example/simple",
            "proxy.example:3128",
            "https://mirror.example/@team/",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn files_keep_only_known_keys() {
        for (text, expected) in [
            (
                "@team:registry=https://m.example/\r\n//m.example/:_authToken=pass\n_auth=pass\n",
                "@team:registry=https://m.example/\n",
            ),
            (
                "//a/:_authToken=${NAMED}\n//b/:_authToken=${OTHER}\n",
                "//a/:_authToken=${NAMED}\n",
            ),
            (
                "[global]\nextra-index-url =\n  https://me:pass@m.example/\npassword =\n  pass\n",
                "[global]\nextra-index-url =\n  https://m.example/\n",
            ),
            (
                "[registries.m]\n  index = 'sparse+https://m.example/'\n  token = 'pass'\n",
                "[registries.m]\n  index = 'sparse+https://m.example/'\n",
            ),
            (
                "find-links = [\n  \"/wheels\",\n]\n",
                "find-links = [\n  \"/wheels\",\n]\n",
            ),
            (
                "registry \"https://m.example\"\n  _password pass\n",
                "registry \"https://m.example\"\n",
            ),
        ] {
            assert_eq!(known_lines(text, false, &["NAMED".to_owned()]), expected);
        }
    }

    #[test]
    fn maven_keeps_only_its_mirrors() {
        let settings = "<settings><servers><password>pass</password></servers>\
                        <!-- <mirrors>old</mirrors> --><mirrors><mirror/></mirrors></settings>";
        let expected = "<settings><mirrors><mirror/></mirrors></settings>\n";
        assert_eq!(maven_mirrors(settings).unwrap(), expected);
    }
}
