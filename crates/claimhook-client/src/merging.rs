//! The merge drivers by which a pull keeps the unpushed claim and merges ticks item by item, and the
//! marked blocks in which such settings go into files that belong to the user.

use std::io::ErrorKind;
use std::path::Path;

use bstr::ByteSlice;
use claimhook_core::checklist;
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Environment;
use claimhook_git::config::Config;
use claimhook_git::{Repo, parse_id, work_tree, write_atomically};

/// Has git in the clone `repo` run `binary` to merge claims and the file `checklist`.
///
/// The settings are the clone's own, so no pushed file decides how anything merges.
pub fn set_up_merging(repo: &Repo, checklist: &str, binary: &str) -> Result {
    let config = Config::of(repo);
    let binary = binary.replace('\'', r"'\''").replace('%', "%%");
    for kind in ["claim", "checklist"] {
        config.set(
            &driver_key(kind),
            &format!("'{binary}' merge-file {kind} %O %A %B"),
        )?;
    }
    // With neither setting, git refuses to pull once two agents have diverged.
    if config.get("pull.rebase")?.is_none() && config.get("pull.ff")?.is_none() {
        // A plain rebase would flatten a merge of the host's branch, and stop at an edited file.
        config.set("pull.rebase", "merges")?;
        if config.get("rebase.autoStash")?.is_none() {
            config.set("rebase.autoStash", "true")?;
        }
    }
    let is_special = |c: char| matches!(c, '*' | '?' | '[' | '"') || c.is_whitespace();
    let pattern = checklist.replace(is_special, "?");
    let attributes =
        format!("/.claim/*.json merge=claimhook-claim\n/{pattern} merge=claimhook-checklist\n");
    let path = repo.git_dir().join("info/attributes");
    write_block(&path, &GIT_FILE, &attributes).map(drop)
}

/// Whether [`set_up_merging`] has run in `repo`.
pub(crate) fn is_set_up(repo: &Repo) -> Result<bool> {
    Ok(Config::of(repo).get(&driver_key("claim"))?.is_some())
}

fn driver_key(kind: &str) -> String {
    format!("merge.claimhook-{kind}.driver")
}

/// The driver for a claim, which git runs in `dir`: it keeps the side that is not pushed yet.
///
/// In a pull's merge that is ours. In a rebase, a cherry-pick or a stash it is theirs. Git takes the
/// result from the file `ours`.
pub fn merge_claim(dir: &Path, ours: &Path, theirs: &Path, environment: &Environment) -> Result {
    if is_merging_fetched_work(dir, environment)? {
        return Ok(());
    }
    write_file(ours, &read(theirs)?)
}

/// The driver for the checklist, which git runs in `dir`: it merges item by item into the file `ours`.
///
/// Returns whether the merge is clean. If it is not, `ours` has conflict markers.
pub fn merge_checklist(dir: &Path, base: &Path, ours: &Path, theirs: &Path) -> Result<bool> {
    let merged = checklist::merge(&read(base)?, &read(ours)?, &read(theirs)?);
    if merged.clean {
        write_file(ours, &merged.bytes)?;
    } else {
        work_tree::write_conflict_markers(dir, base, ours, theirs)?;
    }
    Ok(merged.clean)
}

fn is_merging_fetched_work(dir: &Path, environment: &Environment) -> Result<bool> {
    // `git merge` names each commit that it merges in a variable. That is still set when the merge
    // is over and its autostash is applied, and by then `HEAD` has the commit.
    let commits = environment
        .names()
        .filter_map(|name| parse_id(name.strip_prefix("GITHEAD_")?).ok());
    for commit in commits {
        if work_tree::is_fetched_and_unmerged(dir, commit)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(Error::cannot(format_args!("read {}", path.display())))
}

/// The content of a file of the user's; empty if the file does not exist.
pub(crate) fn read_if_present(path: &Path) -> Result<Vec<u8>> {
    match std::fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(Error::cannot(format_args!("read {}", path.display()))),
    }
}

/// Writes the file at `path`, and makes the directories above it.
pub(crate) fn write_file(path: &Path, content: &[u8]) -> Result {
    std::fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| std::fs::write(path, content))
        .map_err(Error::cannot(format_args!("write {}", path.display())))
}

/// Replaces the file at `path`, or the one that it links to, in one step. It keeps its mode.
pub(crate) fn replace_file(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    std::fs::create_dir_all(path.with_file_name(""))?;
    write_atomically(&path, content)
}

/// The two lines between which our block stands.
pub(crate) struct Markers {
    begin: &'static str,
    end: &'static str,
}

/// The markers for a Markdown file.
pub(crate) const MARKDOWN: Markers = Markers {
    begin: "<!-- claimhook:begin -->",
    end: "<!-- claimhook:end -->",
};

/// The markers for one of git's own files, such as `info/attributes`.
pub(crate) const GIT_FILE: Markers = Markers {
    begin: "# claimhook:begin",
    end: "# claimhook:end",
};

/// Puts `body` between the `markers` in the file `path`, and leaves every other byte alone.
///
/// A file without them gets the block at its end. Returns whether the file changed.
pub(crate) fn write_block(path: &Path, markers: &Markers, body: &str) -> Result<bool> {
    let Markers { begin, end } = markers;
    let old = read_if_present(path)?;
    if old.contains(&0) {
        return Err(
            Error::usage(format!("{} is not UTF-8 text", path.display()))
                .with_hint("Save it as UTF-8."),
        );
    }
    let line_end = if old.contains_str("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let block = format!("{begin}\n{body}{end}").replace('\n', line_end);
    let new = match (old.find(begin), old.rfind(end)) {
        (Some(start), Some(stop)) if start < stop => {
            [&old[..start], block.as_bytes(), &old[stop + end.len()..]].concat()
        }
        (None, None) => {
            // One empty line sets the block apart from the user's text.
            let gap = line_end.repeat(match old.last() {
                None => 0,
                Some(b'\n') => 1,
                Some(_) => 2,
            });
            [&old, gap.as_bytes(), block.as_bytes(), line_end.as_bytes()].concat()
        }
        _ => {
            let cause = format!(
                "{} has only one of the lines {begin} and {end}",
                path.display()
            );
            return Err(Error::usage(cause).with_hint("Restore or remove it."));
        }
    };
    if new != old {
        write_file(path, &new)?;
    }
    Ok(new != old)
}
