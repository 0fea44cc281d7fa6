//! `claimhook review`, `serve`, `requeue` and `log`: working the queue, and the audit trail of that.

use std::path::PathBuf;
use std::process::ExitCode;

use claimhook_client::{RepoLocation, Reviewer};
use claimhook_core::bookkeeping::SkipCause;
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::finding::Verdict;
use claimhook_core::text::shell_word;
use claimhook_gate::ledger::LogFilter;
use claimhook_gate::operator_call::OperatorCall;
use claimhook_gate::review::{self, Approval, RetryTarget, ReviewOutcome, ShownEntries};
use claimhook_gate::{open_repo, queue};
use claimhook_report::{RequeueFilter, RequeueSelector, ledger_at};
use claimhook_web::{ProxySettings, ServeRequest, serve};
use jiff::Timestamp;

use crate::terminal::{Terminal, print_as, print_json, print_line, success_if};
use crate::views::queue as view;
use crate::{process, times};

/// Work the queue of parked pushes and dead letters
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claimhook review list\n\nAn ENTRY is named by its task, its item's label such as T3, its ref, or a prefix of its commit id.\nIn a clone, all but list and show are for operators, and for the owner of a local gate."
)]
pub(crate) struct ReviewArgs {
    #[command(subcommand)]
    action: ReviewAction,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Clone, clap::Subcommand)]
enum ReviewAction {
    /// List the open entries, oldest first
    #[command(after_help = "Example:\n  claimhook review list --json")]
    List {
        /// List the entries closed in the last 90 days instead
        #[arg(long)]
        closed: bool,
    },
    /// Show an entry's findings, claim and diff
    #[command(after_help = "Example:\n  claimhook review show 5747a1b0")]
    Show {
        /// A task, an item's label, a ref, or a prefix of a commit id
        entry: String,
        /// Show the lines of lock files and other generated files too
        #[arg(long)]
        generated: bool,
    },
    /// Land the work of entries, oldest first, by a merge if the branch has moved
    #[command(
        after_help = "Examples:\n  claimhook review approve 5747a1b0\n  claimhook review approve T3 T5\n\nIt waives the findings that the entry lists, and runs the gate's tests on what would land.\nAny other finding keeps the entry open, with exit 1. So does a change since `review show` showed it."
    )]
    Approve {
        /// A task, an item's label, a ref, or a prefix of a commit id
        #[arg(required = true, value_name = "ENTRY")]
        entries: Vec<String>,
        /// Why, for the log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Close an entry without landing it; its work is kept for 90 days
    #[command(
        after_help = "Example:\n  claimhook review reject 5747a1b0 --reason 'Use the existing retry helper.'"
    )]
    Reject {
        /// A task, an item's label, a ref, or a prefix of a commit id
        entry: String,
        /// Why. The task's next attempt is told
        #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        reason: String,
    },
    /// Have the agent bring an entry's work up to date with its branch, at no strike
    #[command(after_help = "Example:\n  claimhook review send-back T3")]
    SendBack {
        /// A task, an item's label, a ref, or a prefix of a commit id
        entry: String,
        /// What else the agent is to be told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Decide again under today's policy and judge, and land what passes
    #[command(
        after_help = "Example:\n  claimhook review retry --all\n\nExits 1 if an entry stays open."
    )]
    Retry {
        /// A task, an item's label, a ref, or a prefix of a commit id
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        entry: Option<String>,
        /// Every open entry, oldest first
        #[arg(long)]
        all: bool,
    },
}

impl ReviewArgs {
    /// Whether the action changes nothing at the gate.
    pub(crate) fn only_reads(&self) -> bool {
        matches!(
            self.action,
            ReviewAction::List { .. } | ReviewAction::Show { .. }
        )
    }

    /// Runs the action, and prints its outcome.
    pub(crate) fn run(self) -> Result<ExitCode> {
        match self.action.clone() {
            ReviewAction::List { closed } => {
                let prefix = if closed { queue::CLOSED } else { queue::OPEN };
                let entries = queue::entries(open_refreshed()?.repo(), prefix)?;
                match entries.as_slice() {
                    _ if self.json => print_json(&entries),
                    [] if closed => anstream::println!("No entry has closed in the last 90 days."),
                    _ => view::print_entries(&entries),
                }
            }
            ReviewAction::Show { entry, generated } => self.show(&entry, generated)?,
            ReviewAction::Approve { entries, reason } => match &entries[..] {
                [only] => self.approve_one(only, &reason)?,
                several => return self.approve_several(several, &reason),
            },
            ReviewAction::Reject { entry, reason } => {
                self.close(OperatorCall::Reject { entry, reason })?
            }
            ReviewAction::SendBack { entry, reason } => {
                self.close(OperatorCall::SendBack { entry, reason })?
            }
            ReviewAction::Retry { entry, .. } => {
                return self.retry(entry.as_deref());
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, wanted: &str, with_generated: bool) -> Result {
        let location = open_refreshed()?;
        let (repo, policy) = (location.repo(), location.policy(&Terminal));
        let ledger = ledger_at(&location);
        let details = review::show(repo, &policy, ledger, &location.branch_prefix(), wanted)?;
        if let Some(version) = &details.version {
            ShownEntries::of(repo).remember(&details.entry, version);
        }
        print_as(self.json, &details, |it| {
            view::print_details(it, with_generated)
        });
        Ok(())
    }

    fn close(&self, call: OperatorCall) -> Result {
        let outcome = process::reviewer()?.decide(call, &Terminal)?;
        ShownEntries::of(&open_repo(&process::working_dir()?)?).forget(&outcome.entry);
        print_as(self.json, &outcome, view::print_outcome);
        Ok(())
    }

    /// Approves nothing unless every name fits. An entry that stays open then holds up no other.
    fn approve_several(&self, names: &[String], reason: &Option<String>) -> Result<ExitCode> {
        let mut outcomes: Vec<ReviewOutcome> = Vec::new();
        let line = queue::oldest_first(open_refreshed()?.repo(), names)?;
        for (index, (name, entry)) in line.iter().enumerate() {
            if index % MAX_AHEAD == 0 || !outcomes[index - 1].landed {
                let ahead = line[index..]
                    .iter()
                    .take(MAX_AHEAD)
                    .map(|(_, entry)| entry.clone());
                process::reviewer()?.test_ahead(ahead.collect(), &Terminal)?;
            }
            let outcome =
                approve(name, reason).or_else(|it| ReviewOutcome::if_declined(entry, it))?;
            if !self.json {
                view::print_outcome(&outcome);
            }
            outcomes.push(outcome);
        }
        print_as(self.json, &outcomes, |_| ());
        Ok(success_if(outcomes.iter().all(|outcome| outcome.landed)))
    }

    fn approve_one(&self, wanted: &str, reason: &Option<String>) -> Result {
        let outcome = approve(wanted, reason)?;
        print_as(self.json, &outcome, view::print_outcome);
        if !outcome.landed {
            let (cause, entry) = (
                "what would land has findings that the entry did not list",
                shell_word(wanted),
            );
            return Err(Error::declined(cause).with_hint(format!("`claimhook review show {entry}` lists them now. Approve it again to waive those too, or reject it.")));
        }
        Ok(())
    }

    /// Retries the entry `wanted`, or else all of them.
    fn retry(&self, wanted: Option<&str>) -> Result<ExitCode> {
        let target = wanted.map_or(RetryTarget::All, RetryTarget::Named);
        let summary = process::reviewer()?.retry(target, &Terminal, |outcome| {
            if !self.json {
                view::print_outcome(outcome);
            }
        })?;
        if self.json {
            print_json(&summary.outcomes);
        } else if summary.outcomes.is_empty() {
            view::print_entries(&[]);
        }
        Ok(success_if(summary.still_open == 0))
    }
}

/// How many entries are tested ahead at once. The runs behind one that does not land are wasted.
const MAX_AHEAD: usize = 16;

/// Approves the entry as `show` last showed it here, if it did.
fn approve(wanted: &str, reason: &Option<String>) -> Result<ReviewOutcome> {
    let repo = open_repo(&process::working_dir()?)?;
    let shown = ShownEntries::of(&repo).find(&repo, wanted)?;
    let approval = Approval {
        entry: wanted.to_owned(),
        reason: reason.clone(),
        shown: shown.clone(),
    };
    let outcome = process::reviewer()?.decide(OperatorCall::Approve(approval), &Terminal);
    // An operator who has been told what changed may approve again, with or without another look.
    let failure = outcome.as_ref().err().map(Error::kind);
    if let (Some(shown), None | Some(ErrorKind::Declined)) = (shown, failure) {
        ShownEntries::of(&repo).forget(&shown.entry);
    }
    outcome
}

/// The repository in the working directory, with its queue up to date.
fn open_refreshed() -> Result<RepoLocation> {
    let location = process::location()?;
    location.refresh(&Terminal)?;
    Ok(location)
}

/// Review the queue and follow progress in a browser
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claimhook serve
  claimhook serve --listen 127.0.0.1:0 /srv/git/app.git /srv/git/site.git

It prints the URL to open. Whoever has that URL acts as you, until you end this with Ctrl-C.")]
pub(crate) struct ServeArgs {
    /// Gated bare repositories, or clones of local gates [default: the current one]
    #[arg(value_name = "REPO")]
    repositories: Vec<PathBuf>,
    /// The address and port; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7377")]
    listen: String,
    /// Take the token from FILE, so that it outlasts a restart
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The URL at which a proxy offers the pages
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// The header in which that proxy names the person, who must be among a repository's operators
    #[arg(long, value_name = "NAME", requires = "token_file")]
    operator_header: Option<String>,
}

impl ServeArgs {
    /// Serves until the process is ended.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let dir = process::working_dir()?;
        let mut repositories = Vec::from_iter(self.repositories.iter().map(|it| dir.join(it)));
        if repositories.is_empty() {
            repositories.push(dir);
        }
        let request = ServeRequest {
            listen: self.listen,
            repositories,
            token_file: self.token_file,
            proxy: ProxySettings {
                public_url: self.public_url,
                operator_header: self.operator_header,
            },
        };
        serve(&request, &process::environment(), &Terminal, |url| {
            print_line(url)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Bring skipped items and dead letters back to pending, in one commit
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  claimhook requeue --cause no-change --reason 'Set the right tool-call parser'\n\n\
                        With neither --item nor --cause it takes all. Your working tree and branch are left alone."
)]
pub(crate) struct RequeueArgs {
    /// What has changed, so that another try is worth it. Reports show what it recovered
    #[arg(long, value_name = "TEXT", value_parser = fold_spaces, required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Only this item: its text, label or line, or a dead letter's task or commit. Repeatable
    #[arg(long, value_name = "NAME", value_parser = fold_spaces, conflicts_with = "cause")]
    item: Vec<String>,
    /// Only what was skipped for this cause, as status shows it. Repeatable
    #[arg(long, value_name = "CAUSE", value_parser = fold_spaces)]
    cause: Vec<String>,
    /// Show what would be requeued, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The branch whose checklist to change [default: the server's default branch, or the clone's upstream]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Turns each run of white space into one space, as in a commit's subject and an item's title.
pub(super) fn fold_spaces(text: &str) -> std::result::Result<String, &'static str> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if words.is_empty() {
        Err("it is blank")
    } else {
        Ok(words)
    }
}

impl RequeueArgs {
    /// Requeues, and prints what was brought back.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let filter = if !self.item.is_empty() {
            RequeueFilter::Named(self.item)
        } else if !self.cause.is_empty() {
            RequeueFilter::Causes(self.cause.into_iter().map(SkipCause::from).collect())
        } else {
            RequeueFilter::All
        };
        let location = process::location()?;
        let selector = RequeueSelector::new(&location, self.branch.as_deref(), filter, &Terminal)?;
        let outcome = Reviewer::at(location, &process::environment())?.requeue(
            selector.branch(),
            self.reason.as_deref().filter(|_| !self.dry_run),
            &|repo, tip| selector.select(repo, tip),
            &Terminal,
        )?;
        print_as(self.json, &outcome, view::print_requeue);
        Ok(ExitCode::SUCCESS)
    }
}

/// Show the audit trail, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claimhook log --verdict rejected --since 12h")]
pub(crate) struct LogArgs {
    /// Only this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Only this pusher or operator
    #[arg(long, value_name = "NAME")]
    pusher: Option<String>,
    /// Only this verdict
    #[arg(long, ignore_case = true)]
    verdict: Option<VerdictArg>,
    /// From this time on: a span such as 12h or 3d, or a date
    #[arg(long, value_name = "WHEN", value_parser = times::parse)]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "WHEN", value_parser = times::parse)]
    until: Option<Timestamp>,
    /// Only the last N entries
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
    /// Print a JSON array of decisions, each with "time" and "event"
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum VerdictArg {
    Accepted,
    Parked,
    Rejected,
}

impl LogArgs {
    /// Prints the entries that match.
    pub(crate) fn run(self) -> Result<ExitCode> {
        let filter = LogFilter {
            task: self.task,
            pusher: self.pusher,
            verdict: self.verdict.map(|verdict| match verdict {
                VerdictArg::Accepted => Verdict::Accepted,
                VerdictArg::Parked => Verdict::Parked,
                VerdictArg::Rejected => Verdict::Rejected,
            }),
            since: self.since,
            until: self.until,
            limit: self.limit,
        };
        let (entries, later_changes) = process::reviewer()?.log(filter, &Terminal)?;
        print_as(self.json, &entries, |it| {
            view::print_log(it, &later_changes)
        });
        Ok(ExitCode::SUCCESS)
    }
}
