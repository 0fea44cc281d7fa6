//! Writes the runner's commits and their messages: an attempt's work, a skip, and a parent's tick.
//! Only the runner may say in a message that verify passed. Each attempt's commit is kept under a
//! ref until it is pruned.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;

use bstr::BString;
use claimhook_core::bookkeeping::{
    ATTEMPT_TRAILER, CAUSE_TRAILER, REASON_TRAILER, SKIP_PREFIX, VERIFIED_TRAILER,
};
use claimhook_core::change::TreeEntry;
use claimhook_core::checklist::Item;
use claimhook_core::claim::{self, Claim};
use claimhook_core::decision::Decision;
use claimhook_core::error::Result;
use claimhook_core::objection::{Objection, ObjectionOutcome};
use claimhook_core::operation::Reporter;
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, counted, one_line};
use claimhook_git::lfs::{self, Store};
use claimhook_git::{Id, Merge, MergeRules, Ref, RefEdit, Repo, parse_id};
use jiff::Timestamp;
use regex::Regex;

use super::{Checkout, LEFTOVER_REFS, REPOSITORY_NAME};
use crate::night::run_dir::write_file;
use crate::night::state::{ItemRecord, SavedWork};

/// The prefix of the refs that keep each attempt's files, here and in the user's clone.
const ATTEMPT_REFS: &str = "refs/claimhook/attempts/";

/// The prefix of the refs that keep each attempt's work as it was last put on the accepted branch.
const CANDIDATE_REFS: &str = "refs/claimhook/candidates/";

/// The ref that keeps the unlanded work of other jobs, which this one last built on.
const UNLANDED_REF: &str = "refs/claimhook/unlanded";

impl Checkout<'_> {
    /// Commits `tree` on `parent`. The message loses any secret, and any word that it was verified.
    pub fn commit(&self, tree: Id, parent: Id, message: &str) -> Result<Id> {
        self.write_commit(tree, parent, &without_verified_words(&mask(message)))
    }

    /// Makes a commit on `parent` that changes only the checklist, to exactly `content`.
    pub(crate) fn commit_checklist(&self, parent: Id, content: &[u8], message: &str) -> Result<Id> {
        let repo = self.repo();
        let tree = repo.with_file(repo.tree_of(parent)?, &self.checklist, content)?;
        self.store_tree(tree, parent)?;
        self.commit(tree, parent, message)
    }

    /// `commit`, whose parent is `parent`, with trailers for exactly the `verified` items.
    ///
    /// It is the same commit if its message has them already.
    pub(crate) fn mark_as_verified(&self, commit: Id, parent: Id, verified: &[Item]) -> Result<Id> {
        let message = self.messages(&["-1", &commit.to_string()])?;
        match with_verified_trailers(&message, verified) {
            marked if marked == message => Ok(commit),
            marked => self.write_commit(self.repo().tree_of(commit)?, parent, &marked),
        }
    }

    /// `tree` with the files of `objections` that it lacks, or without the failing ones if the work
    /// `is_disputed`. `parent` is the commit that it will be put on.
    pub(crate) fn with_objections(
        &self,
        mut tree: Id,
        parent: Id,
        objections: &[Objection],
        is_disputed: bool,
    ) -> Result<Id> {
        let (repo, before) = (self.repo(), tree);
        for objection in objections {
            let mut files = objection.files.clone();
            if is_disputed && objection.outcome != ObjectionOutcome::Mended {
                files.retain(|path, _| matches!(repo.entry_in(parent, path.as_bytes()), Ok(None)));
                tree = repo.with_entries(tree, files.keys().map(|path| (path.as_bytes(), None)))?;
            } else {
                files.retain(|path, _| matches!(repo.id_at(tree, path.as_bytes()), Ok(None)));
                tree = repo.with_texts(tree, &files)?;
            }
        }
        if tree != before {
            self.store_tree(tree, parent)?;
        }
        Ok(tree)
    }

    /// Whether `work` conflicts with `tip`.
    pub(crate) fn has_conflicts(&self, work: &SavedWork, tip: Id) -> Result<bool> {
        let merge = self.merge_work(work, tip)?;
        Ok(merge.is_some_and(|merge| !merge.conflicts.is_empty()))
    }

    /// Makes `work` one commit on `tip`. The inner error has the paths at which it conflicts, and is
    /// empty if it changes nothing there.
    pub fn rebase(
        &self,
        work: &SavedWork,
        tip: Id,
    ) -> Result<std::result::Result<Id, Vec<String>>> {
        let Some(merge) = self.merge_work(work, tip)? else {
            return Ok(Err(Vec::new()));
        };
        if !merge.conflicts.is_empty() || merge.tree == self.repo().tree_of(tip)? {
            let paths = merge.conflicts.iter().map(BString::to_string);
            return Ok(Err(paths.collect()));
        }
        self.store_tree(merge.tree, tip)?;
        let message = self.messages(&["-1", &work.commit.to_string()])?;
        self.commit(merge.tree, tip, &message).map(Ok)
    }

    /// Merges `work` with `tip`.
    ///
    /// Returns `None` if the work's base was accepted, and the branch no longer holds it: a merge would
    /// then bring back what an operator took out.
    pub(super) fn merge_work(&self, work: &SavedWork, tip: Id) -> Result<Option<Merge>> {
        let repo = self.repo();
        let has_base = repo.is_ancestor(work.base, tip)?;
        if !has_base && work.built_on.is_empty() {
            return Ok(None);
        }
        if work.base == tip {
            return Ok(Some(Merge {
                tree: repo.tree_of(work.commit)?,
                conflicts: Vec::new(),
            }));
        }
        let rules = MergeRules::new(&self.checklist, vec![tip]);
        let mut merge = match has_base {
            true => repo.merge_all(&[tip, work.commit], &rules)?,
            false => repo.merge_trees(
                repo.tree_of(work.base)?,
                repo.tree_of(tip)?,
                repo.tree_of(work.commit)?,
                &rules,
            )?,
        };
        // The work's claim is kept whole. Two claims can merge cleanly into one that nobody wrote.
        let claim = repo.file_in(work.commit, claim::DEFAULT_PATH)?;
        if !claim.is_empty() && claim != repo.file_in(work.base, claim::DEFAULT_PATH)? {
            merge.tree = repo.with_file(merge.tree, claim::DEFAULT_PATH, &claim)?;
        }
        Ok(Some(merge))
    }

    /// Keeps `commit` as the files of the attempt `name`.
    pub(crate) fn keep_attempt(&self, name: &str, commit: Id) -> Result {
        self.set_ref(&format!("{ATTEMPT_REFS}{name}"), commit)
    }

    /// Keeps `commit`, which is the work of the attempt `name` on the newest tip, from `git gc`.
    pub(crate) fn keep_candidate(&self, name: &str, commit: Id) -> Result {
        self.set_ref(&format!("{CANDIDATE_REFS}{name}"), commit)
    }

    /// Gives the user's clone the ref of the attempt `name`, with its objects.
    pub(crate) fn copy_attempt_to_users_clone(&self, name: &str) {
        let (reference, source) = (format!("{ATTEMPT_REFS}{name}"), self.repo().git_dir());
        if let Err(error) = self.fetch(&self.users_clone, source, &reference, &reference) {
            let dir = self.dir().display();
            (self.log).warning(&format!("{reference} is only in {dir}: {error}"));
        }
    }

    /// The first of `jobs` whose repository has `commit`.
    pub(crate) fn job_with(&self, commit: Id, mut jobs: RangeInclusive<usize>) -> Option<usize> {
        jobs.find(|&job| {
            let dir = self.run_dir.for_job(job).map(|it| it.path(REPOSITORY_NAME));
            dir.is_ok_and(|dir| Repo::discover(&dir).is_ok_and(|repo| repo.has(commit)))
        })
    }

    /// Makes sure that this repository has an item's `work`, which another job may have done, or a
    /// broken repository lost. Work that is nowhere any more becomes `None`.
    pub(crate) fn find_work(&mut self, work: &mut Option<SavedWork>) -> Result {
        let Some(saved) = work.as_mut().filter(|it| !self.repo().has(it.commit)) else {
            return Ok(());
        };
        let name = saved.attempt.clone();
        let attempt = format!("{ATTEMPT_REFS}{name}");
        let candidate = format!("{CANDIDATE_REFS}{name}");
        let other_job = self.run_dir.for_job(saved.job)?.path(REPOSITORY_NAME);
        let fetch = |source, what| self.fetch(self.repo(), source, what, &candidate);
        let (commit, clone) = (saved.commit.to_string(), self.users_clone.git_dir());
        let found = fetch(&other_job, &commit).or_else(|_| fetch(clone, &attempt));
        self.reopen()?;
        if let Err(error) = found {
            (self.log).warning(&format!("starting afresh, without attempt {name}: {error}"));
            *work = None;
            return Ok(());
        }
        saved.commit = self.repo().read_ref(&candidate)?.id;
        let parents = self.repo().commit(saved.commit)?.parents;
        saved.base = parents.first().copied().unwrap_or(saved.base);
        self.take_commit(saved.job, saved.commit, saved.base)
    }

    /// Makes sure that this repository has `commit` of the job at index `job`, with the LFS content that
    /// it adds to `since`. Work that was never pushed has that only where it was done.
    pub(crate) fn take_commit(&mut self, job: usize, commit: Id, since: Id) -> Result {
        let other_job = self.run_dir.for_job(job)?.path(REPOSITORY_NAME);
        if !self.repo().has(commit) {
            self.fetch(self.repo(), &other_job, &commit.to_string(), UNLANDED_REF)?;
            self.reopen()?;
        }
        let content = lfs::content_between(self.repo(), commit, since)?;
        if let Ok(other_job) = Repo::discover(&other_job) {
            Store::of(self.repo())?.take_from(&Store::of(&other_job)?, &content)?;
        }
        Ok(())
    }

    /// Deletes the refs of the attempts `names`, what agents left over before `cutoff`, and the objects
    /// that only those held. With `also_in_users_clone` it deletes the attempts' refs there too, and
    /// leaves the objects to git.
    pub(crate) fn delete_attempts(
        &mut self,
        names: &HashSet<String>,
        cutoff: Timestamp,
        also_in_users_clone: bool,
    ) -> Result {
        if also_in_users_clone {
            delete_refs(&self.users_clone, names, cutoff)?;
        }
        if delete_refs(self.repo(), names, cutoff)? {
            self.git(&["reflog", "expire", "--expire-unreachable=now", "--all"])?;
            self.git(&["gc", "--quiet", "--prune=now"])?;
            self.reopen()?;
        }
        Ok(())
    }

    /// Writes a tree from the scratch store into the repository, as a placeholder commit on
    /// `parent`. Returns that commit.
    pub(super) fn store_tree(&self, tree: Id, parent: Id) -> Result<Id> {
        let repo = self.repo();
        let commit = repo.make_commit(tree, &[parent], "claimhook", "Work in progress")?;
        repo.keep(commit, &[parent], || Result::Ok(()))?;
        Ok(commit)
    }

    /// The whole messages of the commits that `git rev-list` lists for `revisions`.
    pub(super) fn messages(&self, revisions: &[&str]) -> Result<String> {
        let list = ["rev-list", "--no-commit-header", "--format=%B"];
        Ok(self.git(&[&list, revisions, &["--"]].concat())? + "\n")
    }

    /// Commits with exactly `message`. No commit hook runs: the gate and verify are the checks.
    fn write_commit(&self, tree: Id, parent: Id, message: &str) -> Result<Id> {
        let file = self.run_dir.path("message.txt");
        write_file(&file, message.replace('\0', ""))?;
        let commit = (self.repo())
            .git(["commit-tree", &tree.to_string(), "-p", &parent.to_string()])
            .args([OsStr::new("-F"), file.as_os_str()])
            .args(self.signs_commits.then_some("-S"));
        Ok(parse_id(&self.run_dir.run_git(commit)?)?)
    }

    pub(super) fn set_ref(&self, name: &str, commit: Id) -> Result {
        (self.git(&["update-ref", name, &commit.to_string()])).map(drop)
    }

    /// Copies the commit or ref `what` of the repository `source` to the ref `name` of `into`.
    fn fetch(&self, into: &Repo, source: &Path, what: &str, name: &str) -> Result {
        // Only the second version of the protocol gives out a commit that is named by its id.
        let fetch = into
            .git(["-c", "protocol.file.allow=always"])
            .args(["-c", "protocol.version=2"])
            .args(["fetch", "--no-recurse-submodules", "--quiet", "--no-tags"])
            .args(["--no-prune", "--no-write-fetch-head", "--no-auto-gc"])
            .args([source.as_os_str(), OsStr::new(&format!("+{what}:{name}"))]);
        self.run_dir.run_git(fetch).map(drop)
    }
}

/// Deletes the refs that `repo` has for the attempts `names`, and for leftover commits from before
/// `cutoff`. Returns whether it had any.
fn delete_refs(repo: &Repo, names: &HashSet<String>, cutoff: Timestamp) -> Result<bool> {
    let is_expired = |found: &Ref| match found.name.starts_with(LEFTOVER_REFS) {
        true => (repo.commit_details(found.id)).is_ok_and(|it| it.time < cutoff.as_second()),
        false => names.contains(found.name.rsplit('/').next().unwrap_or_default()),
    };
    let refs = repo.refs(&[ATTEMPT_REFS, CANDIDATE_REFS, LEFTOVER_REFS])?;
    let edits: Vec<RefEdit> = (refs.into_iter().filter(is_expired))
        .map(|found| RefEdit::set(&found.name, repo.null_id()))
        .collect();
    repo.edit_refs(&edits)?;
    Ok(!edits.is_empty())
}

/// The trailer's key and the mark's name, in any case and with any punctuation between the letters.
static VERIFIED_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let [key, mark] = ["claimhookverified", "runnerverified"].map(|word| {
        let letters: Vec<String> = word.chars().map(String::from).collect();
        letters.join(r"[^\p{Alphabetic}\p{N} ]*")
    });
    Regex::new(&format!("(?i){key}|{mark}")).expect("the pattern is valid")
});

/// The message for an attempt that changed `base_tree` into `tree`.
///
/// It is made of `agent_messages`, those of the agent's own commits. If there are none, it is the
/// item's title, and the claim's summary if the attempt changed the claim.
pub(crate) fn work_message(
    repo: &Repo,
    record: Option<&ItemRecord>,
    agent_messages: &str,
    base_tree: Id,
    tree: Id,
) -> Result<String> {
    let number = record.map_or(1, ItemRecord::attempt_number);
    let trailer = format!("{ATTEMPT_TRAILER}: {number}");
    if !agent_messages.trim().is_empty() {
        let with_trailer = repo
            .git(["interpret-trailers", "--no-divider", "--if-exists=replace"])
            .args(["--trailer", &trailer])
            .input(format!("{}\n", agent_messages.trim()));
        return Ok(with_trailer.text()? + "\n");
    }
    let title = record.map_or("", |record| &record.title);
    let path = claim::DEFAULT_PATH.as_bytes();
    let (old, new) = (repo.entry(base_tree, path)?, repo.entry(tree, path)?);
    let summary = read_claim(repo, new.as_ref().filter(|_| new != old))?.summary;
    let subject = clip(title, 72);
    let whole_title = if subject == title { "" } else { title };
    let mut paragraphs = vec![
        one_line(&subject),
        one_line(&clip(&mask(whole_title), 1000)),
        one_line(&clip(&mask(&summary), 1000)),
        trailer,
    ];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    Ok(paragraphs.join("\n\n") + "\n")
}

/// The message that skips `item`, with the cause of each strike in its `record`.
pub(crate) fn skip_message(
    item: &Item,
    record: &ItemRecord,
    dead_letter: Option<&Decision>,
) -> String {
    let (strikes, blocked) = (&record.strikes, record.blocked());
    let failures = blocked.map_or(counted(strikes.len(), "failure"), |_| "blocked".to_owned());
    let mut message = format!("{SKIP_PREFIX}{} ({failures})\n\n", subject(item));
    for (number, strike) in (1..).zip(strikes) {
        message += &format!("Attempt {number}: {}.\n", strike.summary);
    }
    if let Some(entry) = dead_letter.and_then(|decision| decision.parked_as.as_ref()) {
        let entry = one_line(entry);
        message += &format!("The gate holds it as the dead letter {entry}.\n");
    }
    message.push('\n');
    for strike in strikes {
        message += &format!("{CAUSE_TRAILER}: {}\n", strike.cause);
    }
    if let Some(reason) = blocked {
        message += &format!("{REASON_TRAILER}: {reason}\n");
    }
    message
}

/// The message that ticks `parent` once its sub-items are done.
pub(crate) fn tick_message(parent: &Item) -> String {
    let subject = subject(parent);
    format!("tick: {subject}\n\nAll of its sub-items are done.\n")
}

/// The start of the item's title, short enough for a commit's subject.
fn subject(item: &Item) -> String {
    one_line(&item.title.chars().take(60).collect::<String>())
}

/// The claim in the file `entry`, as far as it can be read. A link or a huge file gives an empty one.
pub(crate) fn read_claim(repo: &Repo, entry: Option<&TreeEntry>) -> Result<Claim> {
    match entry.filter(|entry| entry.is_file() && entry.bytes <= claim::MAX_BYTES) {
        Some(entry) => Ok(Claim::salvage(&repo.blob(entry)?).0),
        None => Ok(Claim::default()),
    }
}

/// `message` without the trailer's key or the mark's name, in any case and with any punctuation.
///
/// A line that starts with one of them is dropped.
fn without_verified_words(message: &str) -> String {
    let starts_with_one = |line: &&str| {
        let first = VERIFIED_WORDS.find(line.trim_start());
        first.is_some_and(|found| found.start() == 0)
    };
    let lines = message.split_inclusive('\n');
    let kept = lines.filter(|line| !starts_with_one(line));
    kept.map(|line| VERIFIED_WORDS.replace_all(line, "[mark]"))
        .collect()
}

/// `message` with one trailer for each of the `verified` items, and no other mention of one.
fn with_verified_trailers(message: &str, verified: &[Item]) -> String {
    let mut message = without_verified_words(message).trim().to_owned() + "\n";
    let last_line = message.lines().next_back().unwrap_or_default();
    let ends_in_trailers = last_line.starts_with(ATTEMPT_TRAILER) && message.contains("\n\n");
    if !verified.is_empty() && !ends_in_trailers {
        message.push('\n');
    }
    for item in verified {
        message += &format!("{VERIFIED_TRAILER}: {}\n", item.key);
    }
    message
}

#[cfg(test)]
mod tests {
    use claimhook_core::checklist::Checklist;

    use super::*;

    #[test]
    fn no_spelling_of_the_runners_word_survives() {
        for (message, expected) in [
            ("a\n\nClaimhook-Verified: 1\nb\n", "a\n\nb\n"),
            ("a\n \tCLAIMHOOK-verified : 1\r\n", "a\n"),
            ("a\nClaim\0hoo\u{212a}_Veri\u{200b}fied=1", "a\n"),
            ("a\rClaimhook-Verified: 1", "a\r[mark]: 1"),
            ("가 runner_verified, Runner-Verified.", "가 [mark], [mark]."),
            ("The runner verified it.\n", "The runner verified it.\n"),
        ] {
            assert_eq!(without_verified_words(message), expected);
        }
    }

    #[test]
    fn signing_a_message_again_changes_nothing() {
        let list = Checklist::parse(b"- [ ] a\n- [ ] b\n");
        for message in ["Work\n", "Work\n\nClaimhook-Attempt: 1\n"] {
            let signed = with_verified_trailers(message, list.items());
            assert_eq!(signed.matches(VERIFIED_TRAILER).count(), 2);
            assert_eq!(with_verified_trailers(&signed, list.items()), signed);
            assert_eq!(with_verified_trailers(&signed, &[]), message);
        }
    }
}
