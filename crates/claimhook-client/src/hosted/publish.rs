//! The `publish` operation: copies each piece of a local gate's accepted work onto the host's tip, and
//! pushes the copies to a branch there.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use claimhook_core::checklist::Item;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Finding;
use claimhook_core::operation::{Environment, Reporter};
use claimhook_core::secrets::mask;
use claimhook_core::text::{clip, counted, one_line, shell_word};
use claimhook_gate::ledger::{LogEvent, LogFilter, read_log};
use claimhook_gate::secrets_in_history;
use claimhook_gate::verify::require_fetchable_submodules;
use claimhook_git::config::Config;
use claimhook_git::lfs::{self, Store};
use claimhook_git::remote::Remote;
use claimhook_git::{Id, Repo, TreeChange, branch_name, is_valid_ref_name};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::host_merge::{HostMerge, merge_host};
use super::project::{HostBranch, HostedProject};
use super::publications::{
    PastPublication, REMAINDER_SUBJECT, SOURCE, SQUASHED, with_trailers, without_own_trailers,
};
use super::work::{
    MAX_NAMED_PATHS, WorkPiece, apply, changed_paths, done_titles, ticked_items,
    without_bookkeeping,
};

/// Where to publish.
#[derive(Debug)]
pub struct PublishRequest {
    /// The branch on the host that gets the work.
    pub branch: String,
    /// The host's remote; `None` for `origin`, or else the only remote that is no gate.
    pub remote: Option<String>,
    /// Whether only to say what would be pushed.
    pub dry_run: bool,
    /// Whether to make one commit of all the work, with none of its history.
    pub squash: bool,
}

/// What `publish` pushed, or would push.
#[derive(Debug, Serialize)]
pub struct Publication {
    /// The host's remote.
    pub remote: String,
    /// The branch there.
    pub branch: String,
    /// The host's branch on which the commits stand, such as `origin/main`.
    pub onto: String,
    /// Whether nothing was pushed because this is a dry run.
    pub dry_run: bool,
    /// The commits, oldest first. With none, the host has all the work and nothing was pushed.
    pub commits: Vec<PublishedCommit>,
    /// The items that they tick.
    #[serde(serialize_with = "titles_only")]
    pub items: Vec<Item>,
    /// The gate's commit that was published.
    #[serde(skip)]
    pub gate_tip: Id,
    /// The path of the checklist.
    #[serde(skip)]
    pub checklist: String,
}

/// One commit of a [`Publication`].
#[derive(Debug, Serialize)]
pub struct PublishedCommit {
    /// Its id.
    pub commit: String,
    /// The first line of its message.
    pub subject: String,
}

fn titles_only<S: Serializer>(items: &[Item], out: S) -> std::result::Result<S::Ok, S::Error> {
    out.collect_seq(items.iter().map(|item| json!({"title": item.title})))
}

/// Publishes what the gate has accepted on the current branch of the clone at `dir`.
///
/// It changes neither the gate nor the user's branch, and replaces only commits that it made itself.
pub fn publish(
    dir: &Path,
    request: &PublishRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<Publication> {
    let branch = branch_name(&request.branch);
    if !is_valid_ref_name(&format!("refs/heads/{branch}")) || branch == "HEAD" {
        return Err(Error::usage(format!("{branch} is not a valid branch name"))
            .with_hint("Give a name such as night-1."));
    }
    let project = HostedProject::open(dir, request.remote.as_deref(), environment, reporter)?;
    let (repo, gate_tip) = (project.repo(), accepted_tip(&project)?);
    let remote = project.host_remote.as_deref().ok_or_else(|| {
        Error::usage("this clone has no remote but its gate")
            .with_hint("Add the host with `git remote add NAME URL`. `claimhook sync` brings the work to your own branch.")
    })?;
    let host = match project.fetch_host(remote)? {
        Some(host) => host,
        None => first_branch(&project, remote, gate_tip)?,
    };

    let merge = merge_host(&project, gate_tip, &host)?;
    let past = PastPublication::all(repo)?;
    let copies = Copies::make(&project, &merge, gate_tip, host.tip, request, &past)?;
    refuse_secrets(&copies, host.tip, request.squash)?;
    require_fetchable_submodules(&project.gate, repo, host.tip, copies.tip)?;
    if !copies.remainder.is_empty() {
        reporter.warning(&format!(
            "the last commit belongs to no item, so look at it. It has what else the gate's branch changes in {}",
            clip(&copies.remainder.join(", "), 500)
        ));
    }
    let mut existing = host.all_tips.get(branch).copied();
    if host.is_to_be_made() {
        let first = &project.upstream.branch;
        reporter.warning(&format!(
            "{remote} is empty, so it also gets {first}, as that was when the gate was made"
        ));
        if !request.dry_run {
            push(&project, remote, first, None, [repo.null_id(), host.tip])?;
        }
        existing = (branch == first).then_some(host.tip);
    }
    if !copies.commits.is_empty() && existing != Some(copies.tip) {
        refuse_foreign_commits(repo, &past, &host, branch)?;
        if !request.dry_run {
            // The record comes first, so that the branch is known as ours however this ends.
            PastPublication::record(repo, host.tip, copies.tip)?;
            push(&project, remote, branch, existing, [host.tip, copies.tip])?;
        }
    }

    let describe = |&id: &Id| {
        Ok(PublishedCommit {
            commit: id.to_string(),
            subject: repo.commit_details(id)?.subject().to_owned(),
        })
    };
    Ok(Publication {
        remote: remote.to_owned(),
        branch: branch.to_owned(),
        onto: host.name,
        dry_run: request.dry_run,
        commits: copies.commits.iter().map(describe).collect::<Result<_>>()?,
        items: ticked_items(&project, repo.commit(host.tip)?.tree, copies.tree)?,
        gate_tip,
        checklist: project.checklist().to_owned(),
    })
}

fn accepted_tip(project: &HostedProject) -> Result<Id> {
    project.upstream.fetch()?;
    let tip = project.upstream.tip()?;
    if tip.is_null() {
        let cause = format!("the gate has no branch {}", project.upstream.branch);
        return Err(Error::usage(cause).with_hint("Run `claimhook sync` to bring it in."));
    }
    Ok(tip)
}

/// The branch that an empty host is to get, so that a pull request has a base: the commit from which
/// the gate was made.
fn first_branch(project: &HostedProject, remote: &str, gate_tip: Id) -> Result<HostBranch> {
    let (repo, branch) = (project.repo(), &project.upstream.branch);
    let refuse = |cause: &str, commit: &str| {
        let refspec = shell_word(&format!("{commit}:refs/heads/{branch}"));
        Error::usage(format!("{remote} has no {branch} to publish onto{cause}")).with_hint(format!(
            "Push your own commits there with `git push {remote} {refspec}`, and run this again."
        ))
    };
    let log = read_log(project.gate.ledger(), &LogFilter::default())?;
    let import = (log.first()).filter(|it| it.event == LogEvent::Land && it.decision.old.is_null());
    let tip = match import.map(|entry| entry.decision.new) {
        Some(tip) if repo.has(tip) && repo.is_ancestor(tip, gate_tip)? => tip,
        _ => return Err(refuse("", "COMMIT")),
    };
    if !Remote::new(repo, remote).branches()?.tips.is_empty() {
        return Err(refuse("", &tip.to_string()));
    }
    if let Some(secret) = secrets_in_history(repo, project.gate.policy(), tip, &[])?.first() {
        let cause = format!(", and your own history has a secret:\n{}", place_of(secret));
        return Err(refuse(&cause, "COMMIT"));
    }
    Ok(HostBranch {
        name: format!("{remote}/{branch}"),
        tip,
        remote: remote.to_owned(),
        all_tips: HashMap::new(),
    })
}

/// Puts `branch` of `remote`, which stands at `existing`, at `tip`. The LFS content of the commits
/// from `base` on goes first, whether or not the clone has the `pre-push` hook of Git LFS.
fn push(
    project: &HostedProject,
    remote: &str,
    branch: &str,
    existing: Option<Id>,
    [base, tip]: [Id; 2],
) -> Result {
    let repo = project.repo();
    let refused = |cause| {
        Error::environment(format!("{remote} did not take {branch}\n{cause}"))
            .with_hint("Mend what git names, and run this again.")
    };
    let content = lfs::content_between(repo, tip, base)?;
    if !content.is_empty() && lfs::is_set_up(repo)? {
        Store::of(repo)?.take_from(&Store::of(project.gate.repo())?, &content)?;
        lfs::upload(repo, remote, branch, tip).map_err(refused)?;
    }
    (Remote::new(repo, remote).replace_branch(branch, existing, tip)).map_err(refused)
}

fn place_of(secret: &Finding) -> String {
    match &secret.path {
        Some(path) => format!("{path}: {}", secret.message),
        None => secret.message.clone(),
    }
}

/// Fails if a file or a message of `copies` would bring a secret to the host, which is at `host_tip`.
fn refuse_secrets(copies: &Copies<'_>, host_tip: Id, is_squash: bool) -> Result {
    let (repo, policy) = (copies.project.repo(), copies.project.gate.policy());
    let findings = secrets_in_history(repo, policy, copies.tip, &[host_tip])?;
    if findings.is_empty() {
        return Ok(());
    }
    let places = Vec::from_iter(findings.iter().take(MAX_NAMED_PATHS).map(place_of)).join("\n");
    let (holder, then) = if is_squash {
        ("files have", "run this again")
    } else {
        (
            "history has",
            "run this again with --squash, which publishes one commit and none of the history",
        )
    };
    Err(Error::declined(format!(
        "the {holder} a secret, and nothing was pushed:\n{places}"
    ))
    .with_hint(format!(
        "If a file still has it, take it out, commit, and run `claimhook sync`. Then {then}. \
         A file of made-up keys belongs under paths.fake_secrets in the gate's policy."
    )))
}

/// Fails if the host's `branch` has a commit that is neither in a `past` publication nor on `host`.
fn refuse_foreign_commits(
    repo: &Repo,
    past: &[PastPublication],
    host: &HostBranch,
    branch: &str,
) -> Result {
    let Some(&existing) = host.all_tips.get(branch) else {
        return Ok(());
    };
    let mut known: Vec<Id> = past.iter().map(|it| it.tip).collect();
    known.push(host.tip);
    if repo.has(existing) && repo.commits_between(&[existing], &known)?.is_empty() {
        return Ok(());
    }
    Err(Error::declined(format!(
        "{branch} on the host has commits that `publish` did not make in this clone; nothing was pushed"
    ))
    .with_hint("Publish under another name. Or, once that branch is merged, delete it on the host."))
}

/// The longest subject that is made from an item's title.
const MAX_SUBJECT_CHARS: usize = 72;

/// A chain of temporary commits on the host's tip.
struct Copies<'a> {
    project: &'a HostedProject,
    sign: bool,
    /// The tree with which the chain must end.
    target: Id,
    /// The tree of `tip`.
    tree: Id,
    tip: Id,
    /// Oldest first.
    commits: Vec<Id>,
    /// The paths that the last commit changes, if it is no piece's copy.
    remainder: Vec<String>,
}

impl<'a> Copies<'a> {
    /// Copies the unpublished work of `merge` onto `host_tip`. The gate's branch is at `gate_tip`.
    ///
    /// The chain ends with the tree of `merge`, less claims and skips, however its pieces apply. In a
    /// squash the chain is one commit, with none of the history.
    fn make(
        project: &'a HostedProject,
        merge: &HostMerge,
        gate_tip: Id,
        host_tip: Id,
        request: &PublishRequest,
        past: &[PastPublication],
    ) -> Result<Self> {
        let (repo, squash_all) = (project.repo(), request.squash);
        let host_tree = repo.commit(host_tip)?.tree;
        // Any claims and skips that the host has from before stay as they are.
        let whole = TreeChange {
            before: without_bookkeeping(project, host_tree)?,
            after: without_bookkeeping(project, merge.tree)?,
        };
        let rules = project.merge_rules(host_tip);
        let kept = repo.merge_trees(whole.before, host_tree, whole.after, &rules)?;
        let target = if kept.conflicts.is_empty() {
            kept.tree
        } else {
            whole.after
        };
        let mut copies = Self {
            project,
            sign: !request.dry_run && Config::of(repo).is_true("commit.gpgSign")?,
            target,
            tree: host_tree,
            tip: host_tip,
            commits: Vec::new(),
            remainder: Vec::new(),
        };
        // The history of work that was once published in a squash stays hidden for good.
        let squashes = past
            .iter()
            .flat_map(|it| &it.copies)
            .filter(|it| it.is_squash);
        let squashed: HashSet<&Id> = squashes.flat_map(|it| &it.pieces).collect();
        let (hidden, shown): (Vec<&WorkPiece>, Vec<&WorkPiece>) = (merge.unpublished.iter())
            .partition(|piece| squash_all || squashed.contains(&piece.end));
        let squashed_tree = if squash_all {
            target
        } else {
            (hidden.iter()).try_fold(host_tree, |tree, piece| copies.with_piece(tree, piece))?
        };
        copies.add_squash(&hidden, squashed_tree, gate_tip)?;
        for piece in shown {
            let tree = copies.with_piece(copies.tree, piece)?;
            let message = message_of(piece, &ticked_items(project, copies.tree, tree)?);
            let message = with_trailers(&message, SOURCE, &[piece.end]);
            copies.add(piece.end, tree, &message)?;
        }
        let remainder = repo.changes(copies.tree, target)?.into_iter();
        copies.remainder = remainder.map(|change| change.name()).collect();
        let message = with_trailers(REMAINDER_SUBJECT, SOURCE, &[gate_tip]);
        copies.add(gate_tip, target, &message)?;
        Ok(copies)
    }

    /// `tree` with the change of `piece`, if that is still needed there.
    fn with_piece(&self, tree: Id, piece: &WorkPiece) -> Result<Id> {
        if tree == self.target {
            return Ok(tree);
        }
        let change = piece.change(self.project)?;
        if !self.is_needed(tree, change)? {
            return Ok(tree);
        }
        apply(self.project, tree, change, self.target)
    }

    /// Adds one commit with `tree` for all of `pieces`. It names the ticked items, and takes no word
    /// from any message.
    fn add_squash(&mut self, pieces: &[&WorkPiece], tree: Id, gate_tip: Id) -> Result {
        let message = match &ticked_items(self.project, self.tree, tree)?[..] {
            [] => "Accepted work".to_owned(),
            [item] => subject_of(item),
            items => {
                let list: String = items
                    .iter()
                    .map(|it| format!("- {}\n", subject_of(it)))
                    .collect();
                format!("Complete {}\n\n{list}", counted(items.len(), "item"))
            }
        };
        let ends = Vec::from_iter(pieces.iter().map(|piece| piece.end));
        let author = ends.last().copied().unwrap_or(gate_tip);
        self.add(author, tree, &with_trailers(&message, SQUASHED, &ends))
    }

    /// Whether `change` does something that is still to be done in `tree`.
    ///
    /// This holds back merged work even where the record of what was published is lost.
    fn is_needed(&self, tree: Id, change: TreeChange) -> Result<bool> {
        let repo = self.project.repo();
        let ticked = ticked_items(self.project, change.before, change.after)?;
        if !ticked.is_empty() {
            let to_tick = ticked_items(self.project, tree, self.target)?;
            let is_to_tick = |item: &Item| to_tick.iter().any(|it| it.title == item.title);
            if ticked.iter().any(is_to_tick) {
                return Ok(true);
            }
            let done = done_titles(self.project, tree)?;
            if ticked.iter().all(|item| done.contains(&item.title)) {
                return Ok(false);
            }
        }
        let remaining = changed_paths(repo, tree, self.target)?;
        Ok(!changed_paths(repo, change.before, change.after)?.is_disjoint(&remaining))
    }

    /// Adds a copy of the commit `source` that has `tree`, unless that changes nothing.
    fn add(&mut self, source: Id, tree: Id, message: &str) -> Result {
        if tree == self.tree {
            return Ok(());
        }
        let repo = self.project.repo();
        self.tip = repo.copy_commit(source, tree, self.tip, message, self.sign)?;
        self.tree = tree;
        self.commits.push(self.tip);
        Ok(())
    }
}

/// The message of a `piece` of one commit. Several are listed under the first `ticked` item's title.
fn message_of(piece: &WorkPiece, ticked: &[Item]) -> String {
    let mut paragraphs: Vec<String> = (piece.commits.iter())
        .map(|commit| without_own_trailers(&commit.message))
        .filter(|message| !message.is_empty())
        .collect();
    if paragraphs.len() != 1
        && let Some(item) = ticked.first()
    {
        paragraphs.insert(0, subject_of(item));
    }
    if paragraphs.is_empty() {
        return "Accepted work".to_owned();
    }
    paragraphs.join("\n\n")
}

fn subject_of(item: &Item) -> String {
    one_line(&clip(&mask(&item.title), MAX_SUBJECT_CHARS))
}
