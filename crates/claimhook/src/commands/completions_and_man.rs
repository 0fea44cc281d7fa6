//! Shell completions and man pages, made from the same definitions as `--help` and the tables here.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use claimhook_core::error::{Error, Result};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, italic, roman};

/// Each file, what it is, and the commands whose pages list it. The first page lists them all.
const FILES: [(&str, &str, &str); 11] = [
    (
        "GATE/claimhook.toml",
        "The policy, in the gated bare repository's own directory.",
        "install uninstall doctor init land check review serve sync publish eval requeue status report show",
    ),
    (
        "GATE/claimhook.db",
        "The ledger: the log, the strikes and the judge's answers.",
        "install uninstall doctor land review serve log sync requeue",
    ),
    (
        ".claim/claim.json",
        "The claim, committed with the work.",
        "claim check run",
    ),
    (
        "CHECKLIST.md",
        "The task list, unless the policy names another.",
        "plan run status show report requeue serve publish",
    ),
    ("AGENTS.md", "Tells agents how to push.", "init"),
    (
        ".claude/settings.json, .codex/hooks.json, .gemini/settings.json",
        "Hold an agent's stop hook.",
        "init",
    ),
    (
        ".git/claimhook-run/",
        "The runner's state, and a log for each attempt.",
        "run watch stop status show serve",
    ),
    (
        "~/.local/state/claimhook/",
        "The checkouts in which agents work, unless XDG_STATE_HOME is set.",
        "run",
    ),
    (
        "~/.cache/claimhook/",
        "The replies that eval has kept, unless XDG_CACHE_HOME is set.",
        "eval",
    ),
    (
        "refs/claimhook/published/",
        "The clone's record of what it has published.",
        "sync publish",
    ),
    (
        "~/.local/share/bash-completion/completions/claimhook",
        "Where bash looks for the completions.",
        "completions",
    ),
];

/// The commands that are used together, with the page of the manual that is about them.
const TOPICS: [(&str, &str); 9] = [
    ("install uninstall doctor land", "hosts.md"),
    ("init sync publish", "local-gate.md"),
    ("claim check init", "claim.md"),
    ("review serve log requeue", "review.md"),
    ("run watch stop show status", "nights.md"),
    ("status report show requeue serve", "reference.md"),
    ("plan run", "plan.md"),
    ("check", "pull-requests.md"),
    ("eval doctor", "judge.md"),
];

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claimhook completions bash > ~/.local/share/bash-completion/completions/claimhook"
)]
pub(crate) struct CompletionsArgs {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

// The hidden `man` command, with which `dist/manual.sh` writes the pages.
#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// Where to write the pages
    dir: PathBuf,
}

impl CompletionsArgs {
    /// Prints the script for the commands of `all`.
    pub(crate) fn run(self, all: &Command) -> Result<ExitCode> {
        let mut script = Vec::new();
        // The generator would offer the hidden commands too.
        let mut offered = Command::new("claimhook")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(
                all.get_subcommands()
                    .filter(|command| !command.is_hide_set()),
            );
        clap_complete::generate(self.shell, &mut offered, "claimhook", &mut script);
        std::io::stdout()
            .write_all(&script)
            .map_err(Error::cannot("print the script"))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl ManArgs {
    /// Writes a page for each command of `all`.
    pub(crate) fn run(self, all: Command) -> Result<ExitCode> {
        let mut all = all.disable_help_subcommand(true);
        all.build();
        write_pages(&all, &self.dir).map_err(Error::cannot("write the man pages"))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes the page of `command`, which is built, and those of its subcommands into `dir`.
fn write_pages(command: &Command, dir: &Path) -> io::Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    write_page(
        command,
        name,
        &mut File::create(dir.join(format!("{name}.1")))?,
    )?;
    let mut shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    shown.try_for_each(|subcommand| write_pages(subcommand, dir))
}

fn write_page(command: &Command, name: &str, out: &mut dyn Write) -> io::Result<()> {
    // The generator's own synopsis leaves out the values of options.
    let usage = command.clone().render_usage().to_string();
    let usage = usage.trim_start_matches("Usage:").to_owned();
    let man = Man::new(command.clone().override_usage(usage))
        .source(concat!("claimhook ", env!("CARGO_PKG_VERSION")));
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    let mut remarks = Roff::new();
    add_remarks(&mut remarks, command);
    remarks.to_writer(out)?;
    man.render_options_section(out)?;
    if command.has_subcommands() {
        man.render_subcommands_section(out)?;
    }

    let topic = name.split('-').nth(1);
    let mut roff = Roff::new();
    add_files(&mut roff, topic);
    add_examples(&mut roff, command);
    add_see_also(&mut roff, topic);
    roff.to_writer(out)
}

/// Whether the list of `commands` has `topic`. The first page has no topic, and is about them all.
fn is_among(commands: &str, topic: Option<&str>) -> bool {
    topic.is_none_or(|topic| commands.split(' ').any(|command| command == topic))
}

fn add_files(roff: &mut Roff, topic: Option<&str>) {
    roff.control("SH", ["FILES"]);
    for (path, meaning, _) in FILES.iter().filter(|file| is_among(file.2, topic)) {
        roff.control("TP", [])
            .text([italic(*path)])
            .text([roman(*meaning)]);
    }
}

/// The paragraphs at the end of the help: first the examples under their heading, and then any remarks.
fn closing_paragraphs(command: &Command) -> Vec<String> {
    let help = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    help.split("\n\n").map(str::to_owned).collect()
}

fn add_remarks(roff: &mut Roff, command: &Command) {
    for paragraph in closing_paragraphs(command).iter().skip(1) {
        roff.control("PP", [])
            .text([roman(paragraph.replace('\n', " "))]);
    }
}

fn add_examples(roff: &mut Roff, command: &Command) {
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    for example in closing_paragraphs(command)[0].lines().skip(1) {
        roff.text([bold(example.trim_start())]);
    }
    roff.control("fi", []);
}

fn add_see_also(roff: &mut Roff, topic: Option<&str>) {
    let topics = || {
        TOPICS
            .iter()
            .filter(|it| topic.is_some() && is_among(it.0, topic))
    };
    let mut related: Vec<&str> = topics().flat_map(|it| it.0.split(' ')).collect();
    related.retain(|&other| Some(other) != topic);
    related.sort_unstable();
    related.dedup();
    let mut pages = vec![topic.map_or("githooks(5)", |_| "claimhook(1)").to_owned()];
    pages.extend(related.iter().map(|other| format!("claimhook-{other}(1)")));
    let docs = std::iter::once("guide.md").chain(topics().map(|it| it.1));
    let docs = format!(
        "In the manual, which comes with claimhook: docs/{}",
        Vec::from_iter(docs).join(", docs/")
    );
    roff.control("SH", ["SEE ALSO"])
        .text([roman(pages.join(", "))]);
    roff.control("PP", []).text([roman(docs)]);
}
