//! The `check` operation: the hook's decision on some commits, with no push, strike or park.

use std::path::{Path, PathBuf};

use bstr::BString;
use claimhook_core::decision::Decision;
use claimhook_core::error::{Error, Result};
use claimhook_core::operation::{Environment, Reporter};

use claimhook_gate::dry_run::{DryRun, EvaluationContext};
use claimhook_gate::identity::unix_user;
use claimhook_gate::queue::{self, QueueEntry};
use claimhook_gate::verdict_text::{NO_JUDGE_NOTE, VerdictText};
use claimhook_gate::{Gate, RefUpdate, open_repo, read_policy};
use claimhook_git::work_tree::uncommitted_paths;
use claimhook_git::{Id, Repo, setup};
use serde::Serialize;

use crate::upstream::Upstream;

const EXACT_CHECKS_NOTE: &str =
    "These are the exact checks only: a real push also meets the gate's judge, if it has one.";

/// What to check. The default is a clone's unpushed commits, by the gate's rules.
#[derive(Debug, Default)]
pub struct CheckRequest {
    /// The commits: `TIP`, or `BASE..TIP` with `BASE` taken as accepted.
    pub range: Option<String>,
    /// A policy to go by in place of the gate's. Its judge is asked too.
    pub policy_file: Option<PathBuf>,
    /// Whether to take the uncommitted and untracked files as the next commit. It excludes `range`.
    pub worktree: bool,
}

/// The outcome of a check. It serialises as its decision.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct CheckOutcome {
    /// What a push would get.
    pub decision: Decision,
    /// Says which rules were not applied.
    #[serde(skip)]
    note: Option<&'static str>,
}

impl CheckOutcome {
    /// The decision as the hook would print it.
    pub fn text(&self) -> String {
        // A check costs no strike, so their limit is never shown.
        let text = VerdictText {
            note: self.note,
            ..VerdictText::default()
        };
        text.render(vec![self.decision.clone().into()])
    }
}

/// The commits that a request names.
#[derive(Clone, Copy)]
struct CommitRange {
    /// All the accepted history there is, if the request says so.
    base: Option<Id>,
    tip: Id,
}

/// One check under way: what every place that it can run in needs.
struct Checker<'a> {
    request: &'a CheckRequest,
    range: CommitRange,
    /// Whether to go by the rules for agents even for one of the policy's `people`.
    as_agent: bool,
    environment: &'a Environment,
    reporter: &'a dyn Reporter,
}

/// Checks the commits of `request` in the repository at `dir`: a clone, or the server's own.
pub fn check(
    dir: &Path,
    request: &CheckRequest,
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<CheckOutcome> {
    let repo = open_repo(dir)?;
    let range = if !request.worktree {
        resolve_range(&repo, request.range.as_deref())?
    } else if repo.work_tree().is_some() && request.range.is_none() {
        worktree_range(&repo, &repo.untracked_files()?)?
    } else {
        return Err(Error::usage(
            "the working tree is checked in a clone, and with no range",
        ));
    };
    let checker = Checker {
        request,
        range,
        as_agent: false,
        environment,
        reporter,
    };
    if repo.work_tree().is_none() {
        return match request.policy_file {
            Some(_) => checker.without_gate(&repo),
            None => {
                let gate = Gate::open(repo, environment)?;
                checker.on_head(EvaluationContext::on_server(&gate), gate.operator().name)
            }
        };
    }
    match Upstream::of(repo) {
        Ok(upstream) => checker.in_clone(&upstream),
        // With its base given, a range needs no remote.
        Err(_) if range.base.is_some() => checker.without_gate(&open_repo(dir)?),
        Err(error) => Err(error),
    }
}

/// Checks an agent's work in a clone: its commits, its edits, and these of the `untracked` files.
pub(crate) fn check_agents_work(
    upstream: &Upstream,
    untracked: &[BString],
    environment: &Environment,
    reporter: &dyn Reporter,
) -> Result<CheckOutcome> {
    let checker = Checker {
        request: &CheckRequest {
            worktree: true,
            ..CheckRequest::default()
        },
        range: worktree_range(&upstream.repo, untracked)?,
        as_agent: true,
        environment,
        reporter,
    };
    checker.in_clone(upstream)
}

impl Checker<'_> {
    /// Checks a push to the branch that `HEAD` names, with no gate to ask.
    fn on_head(&self, context: EvaluationContext<'_>, pusher: String) -> Result<CheckOutcome> {
        let head = context.repo.read_ref("HEAD")?;
        self.run(context, self.push(head.name, head.id, pusher))
    }

    /// Checks by the request's policy, or by the default one.
    fn without_gate(&self, repo: &Repo) -> Result<CheckOutcome> {
        let file = self.request.policy_file.as_deref();
        let policy = file.map(read_policy).transpose()?.unwrap_or_default();
        let context = EvaluationContext::new(repo, &policy, None, "refs/heads/");
        self.on_head(context, unix_user())
    }

    fn in_clone(&self, upstream: &Upstream) -> Result<CheckOutcome> {
        let repo = &upstream.repo;
        let (mut pusher, mut is_person, mut dead_letters) = (unix_user(), false, Vec::new());
        let policy = match &self.request.policy_file {
            Some(file) => read_policy(file)?,
            None => match upstream.probe() {
                Ok(info) => {
                    dead_letters = fetch_dead_letters(upstream, &info.pusher)?;
                    is_person = info.is_person && !self.as_agent;
                    pusher = info.pusher;
                    info.policy
                }
                Err(error) => upstream.fallback_policy(&error, self.reporter),
            },
        };
        let reference = format!("refs/heads/{}", upstream.branch);
        let mut push = self.push(reference, upstream.tip()?, pusher);
        push.dead_letters = dead_letters;
        if self.request.range.is_none() && could_rewrite(repo, &push.update)? {
            let default_branch = upstream.default_branch()?.unwrap_or_default();
            push.default_branch = Some(format!("refs/heads/{default_branch}"));
        }
        let branch_prefix = upstream.branch_prefix();
        let mut context = EvaluationContext::new(repo, &policy, None, &branch_prefix);
        context.is_person = is_person;
        let outcome = self.run(context, push)?;
        let is_of_commits = self.request.range.is_none() && !self.request.worktree;
        if is_of_commits && !uncommitted_paths(repo)?.is_empty() {
            self.reporter.warning(
                "only commits are checked, and the working tree has changes that are not committed; --worktree takes those too",
            );
        }
        Ok(outcome)
    }

    /// The push of the range to the branch `reference`, which stands at `tip`.
    fn push(&self, reference: String, tip: Id, pusher: String) -> DryRun {
        let (old, new) = (self.range.base.unwrap_or(tip), self.range.tip);
        DryRun {
            update: RefUpdate {
                reference,
                old,
                new,
            },
            pusher,
            default_branch: None,
            dead_letters: Vec::new(),
        }
    }

    fn run(&self, mut context: EvaluationContext<'_>, push: DryRun) -> Result<CheckOutcome> {
        let (repo, policy) = (context.repo, context.policy);
        let policy_file = self.request.policy_file.as_deref();
        let policy_dir = policy_file.and_then(Path::parent).unwrap_or(repo.git_dir());
        if let Some(base) = self.range.base {
            context.accepted_tips = vec![base].into();
        }
        let note = match policy.judge.name() {
            Some(_) => None,
            None if repo.work_tree().is_some() && policy_file.is_none() => Some(EXACT_CHECKS_NOTE),
            None => Some(NO_JUDGE_NOTE),
        };
        let decision = push.decide(&context, policy_dir, self.environment, self.reporter)?;
        Ok(CheckOutcome { decision, note })
    }
}

/// The unpushed commits, and one more if the tracked files have changes or any are `untracked`.
fn worktree_range(repo: &Repo, untracked: &[BString]) -> Result<CommitRange> {
    let snapshot = repo.snapshot(untracked)?;
    let commit = repo.commit(snapshot)?;
    let tip = match commit.parents[..] {
        [head] if repo.commit(head)?.tree == commit.tree => head,
        _ => snapshot,
    };
    Ok(CommitRange { base: None, tip })
}

/// The two commits of a pull request's `range`, which is `BASE..TIP`.
pub fn resolve_request(repo: &Repo, range: &str) -> Result<(Id, Id)> {
    let hint =
        "Give BASE..TIP, such as origin/main..HEAD. A shallow checkout must fetch both first.";
    let CommitRange { base, tip } =
        resolve_range(repo, Some(range)).map_err(|it| it.with_hint(hint))?;
    let base =
        base.ok_or_else(|| Error::usage(format!("{range} names no base")).with_hint(hint))?;
    Ok((base, tip))
}

fn resolve_range(repo: &Repo, range: Option<&str>) -> Result<CommitRange> {
    let resolve = |revision: &str| {
        setup::resolve_commit(repo, revision)?
            .ok_or_else(|| Error::usage(format!("{revision} is not a commit here")))
    };
    // As in git, an empty side of a range is `HEAD`.
    let resolve_side = |side: &str| resolve(if side.is_empty() { "HEAD" } else { side });
    let range = match range {
        Some(range) => range,
        None if repo.work_tree().is_some() => "HEAD",
        None => {
            return Err(Error::usage("on the server, say which commits to check")
                .with_hint("For example: claimhook check main..topic"));
        }
    };
    match range.split_once("..") {
        Some((_, tip)) if tip.starts_with('.') => {
            Err(Error::usage("write the range with two dots, as BASE..TIP"))
        }
        Some((base, tip)) => Ok(CommitRange {
            base: Some(resolve_side(base)?),
            tip: resolve_side(tip)?,
        }),
        None => Ok(CommitRange {
            base: None,
            tip: resolve(range)?,
        }),
    }
}

/// Whether `update` pushes the current branch to its namesake, with commits that the gate lacks.
fn could_rewrite(repo: &Repo, update: &RefUpdate) -> Result<bool> {
    Ok(!update.old.is_null()
        && repo.read_ref("HEAD")?.name == update.reference
        && !repo.is_ancestor(update.new, update.old)?)
}

/// The open dead letters of `pusher`. A clone has no ledger, so it reads them from the queue.
fn fetch_dead_letters(upstream: &Upstream, pusher: &str) -> Result<Vec<QueueEntry>> {
    upstream.fetch()?;
    let mut entries = queue::entries(&upstream.repo, queue::OPEN)?;
    entries.retain(|entry| entry.decision.dead_letter && entry.decision.pusher == pusher);
    Ok(entries)
}
