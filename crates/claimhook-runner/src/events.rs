//! What a run tells its caller while it works. Each event displays as one line for a person.

use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::time::Duration;

use claimhook_core::checklist::Progress;
use claimhook_core::decision::Decision;
use claimhook_core::finding::Code;
use claimhook_core::reporter::Reporter;
use claimhook_core::text::{clip, counted};
use claimhook_git::{Id, short};

/// Receives what a run has to say.
///
/// The text may quote an agent or a checklist, so an implementation escapes it before showing it.
pub trait RunObserver: Reporter {
    /// Tells of something that happened, and that is worth a lasting line.
    fn event(&self, event: RunEvent<'_>);

    /// Tells of an event of the job with this number, from 1, in a run that has several.
    fn job_event(&self, _job: usize, event: RunEvent<'_>) {
        self.event(event);
    }

    /// Tells what the run is busy with from now until the next call.
    fn activity(&self, activity: Activity<'_>);

    /// Gives the checklist's counts, each time that the accepted branch has been read.
    fn counts(&self, progress: Progress);
}

/// Something that happened in a run. An item is named by its title.
#[derive(Debug, Clone, Copy)]
pub enum RunEvent<'a> {
    /// Processes of an earlier run are still alive, and this run waits for them.
    WaitingForLastRun,
    /// The checklist may not be what the user meant, for this reason.
    ChecklistWarning(&'a str),
    /// Nothing will run the work before it counts as done.
    NothingVerifies {
        /// The command that most likely runs the project's tests.
        suggestion: Option<&'a str>,
    },
    /// The gate is too old to park a change to a script that the verify command starts.
    VerifyScriptsUnguarded,
    /// The gate is too old for leases.
    NoLeases,
    /// The run has a budget in money, and the agent gives no cost.
    CostUnknown,
    /// The agent and verify get copies of these directories of the user's clone.
    CopyingDependencies(&'a [String]),
    /// The run is ready for its first step.
    Started {
        /// The accepted branch, as `remote/branch`.
        branch: &'a str,
        /// The name by which the gate knows the runner.
        pusher: &'a str,
        /// The directory in which the agent works.
        checkout: &'a Path,
    },
    /// The attempts' logs are in this directory.
    LogsAt(&'a Path),
    /// The agent was started.
    AttemptStarted {
        /// The item's title.
        item: &'a str,
        /// Which of the item's attempts this is, from 1.
        number: usize,
        /// How many attempts an item gets.
        limit: usize,
        /// The name of the attempt's log and ref.
        name: &'a str,
    },
    /// The attempt that has just started is made by the agent of `--escalate`.
    Escalated,
    /// The agent failed at once, as this sentence says. Another item will show whose fault that is.
    ExitedAtOnce(&'a str),
    /// A command failed as this sentence says, and passed when it was run again.
    Flaky(&'a str),
    /// Every item that is left is another runner's, or waits for one that is.
    WaitingForRunner {
        /// The title of one such item.
        item: &'a str,
        /// Who has it.
        holder: &'a str,
    },
    /// The attempt of this name was stopped by a signal or a crash, and its files are kept.
    AttemptCutShort(&'a str),
    /// An attempt failed.
    Strike {
        /// How many strikes the item has now.
        number: usize,
        /// How many strikes skip an item.
        limit: usize,
        /// Why it failed, in one sentence.
        summary: &'a str,
    },
    /// The run pauses for an outage.
    Waiting {
        /// How long this pause is.
        pause: Duration,
        /// What is wrong, in one line.
        reason: &'a str,
    },
    /// The branch moved, and finished work was put on top of this commit.
    Rebased(Id),
    /// The branch moved, and finished work no longer applies to it. It conflicts at these paths.
    RebaseFailed(&'a [String]),
    /// The gate accepted this item.
    Done(&'a str),
    /// This item is now marked as skipped.
    Skipped(&'a str),
    /// This item was requeued, so its strikes start afresh.
    Requeued(&'a str),
    /// This item was taken off the checklist.
    Removed(&'a str),
    /// An item's work waits for a person.
    Parked {
        /// The item's title.
        item: &'a str,
        /// The gate's decision, if it was the runner that pushed.
        decision: Option<&'a Decision>,
    },
    /// An operator rejected the finished work on this item, so it goes back to the agent.
    RejectedByOperator(&'a str),
    /// The work on this item needs a package that verify does not install, so it stays pending.
    PackagesMissing(&'a str),
    /// A parent whose sub-items are done cannot be ticked for free, so it goes to the agent.
    ParentNeedsWork {
        /// The item's title.
        item: &'a str,
        /// What failed, in one sentence.
        summary: &'a str,
    },
    /// The gate could not verify the work on an item, so the run goes on and pushes it again later.
    LeftUnverified(&'a str),
    /// The run ends with items that it did not start, since ones that come first are not done.
    StillWaiting {
        /// The title of the first such item.
        item: &'a str,
        /// The title of one that it waits for.
        awaited: &'a str,
        /// How many more items wait.
        others: usize,
    },
    /// The gate declined a commit that only ticks or skips an item.
    MarkerDeclined {
        /// The item's title.
        item: &'a str,
        /// The gate's decision.
        decision: &'a Decision,
    },
    /// Someone has asked the run to stop.
    StopRequested,
    /// The run ends with items left, for this reason.
    Stopping(&'a str),
    /// The run ends, since it caught a signal.
    Interrupted,
}

/// What a run is busy with.
#[derive(Debug, Clone, Copy)]
pub enum Activity<'a> {
    /// Fetching from the gate.
    Fetching,
    /// Running the health check.
    CheckingHealth,
    /// Getting the checkout ready for an attempt.
    Preparing,
    /// Waiting for another job or runner to land its work.
    WaitingToLand,
    /// Waiting until an item is free.
    Idle,
    /// Nothing any more.
    Ended,
    /// Running the agent.
    Attempting {
        /// The item's title.
        item: &'a str,
        /// Which of the item's attempts this is, from 1.
        number: usize,
        /// How many attempts an item gets.
        limit: usize,
    },
    /// Running the verify command on this commit.
    Verifying(Id),
    /// Pushing to the gate.
    Pushing,
    /// Waiting for this outage to pass.
    Waiting(&'a str),
}

impl Display for RunEvent<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::WaitingForLastRun => f.write_str("waiting for what the last run left running"),
            Self::ChecklistWarning(warning) => write!(f, "warning: {warning}"),
            Self::NothingVerifies { suggestion } => write!(
                f,
                "warning: no test will check the work, so a done item may not work. \
                 Add --verify {}, or set [verify] in the gate's policy.",
                suggestion.map_or("COMMAND".to_owned(), |command| format!("'{command}'"))
            ),
            Self::VerifyScriptsUnguarded => f.write_str(
                "warning: this gate is too old to park a change to a script that --verify starts. \
                 Upgrade it, or add those scripts to `paths.review`.",
            ),
            Self::NoLeases => f.write_str(
                "warning: this gate is too old for leases, so a runner in another clone may take \
                 the same item. Upgrade it before you start one.",
            ),
            Self::CostUnknown => f.write_str(
                "warning: the agent gives no cost, so --max-cost cannot count its attempts. \
                 Limit the night with --until or --max-attempts.",
            ),
            Self::Escalated => f.write_str("this last attempt goes to the agent of --escalate"),
            Self::ExitedAtOnce(summary) => {
                write!(f, "no strike until another item has been tried: {summary}")
            }
            Self::Flaky(summary) => write!(f, "flaky: {summary}, and passed when run again"),
            Self::WaitingForRunner { item, holder } => {
                write!(
                    f,
                    "waiting for other runners: {holder} has {}",
                    quoted_title(item)
                )
            }
            Self::CopyingDependencies(dirs) => write!(
                f,
                "using copies of your {}; if an item may add a package, --verify must install it",
                dirs.join(", ")
            ),
            Self::Started {
                branch,
                pusher,
                checkout,
            } => {
                write!(
                    f,
                    "working on {branch} as {pusher} in {}",
                    checkout.display()
                )
            }
            Self::LogsAt(dir) => write!(f, "logs are in {}", dir.display()),
            Self::AttemptStarted {
                item,
                number,
                limit,
                name,
            } => {
                let attempt = Activity::Attempting {
                    item,
                    number,
                    limit,
                };
                write!(f, "{attempt} ({name})")
            }
            Self::AttemptCutShort(name) => {
                write!(
                    f,
                    "attempt {name} was cut short, at no strike; its files are kept"
                )
            }
            Self::Strike {
                number,
                limit,
                summary,
            } => write!(f, "strike {number} of {limit}: {summary}"),
            Self::Waiting { pause, reason } => {
                let seconds = pause.as_secs_f32().ceil();
                write!(f, "waiting {seconds} s, at no strike: {reason}")
            }
            Self::Rebased(tip) => {
                write!(
                    f,
                    "the branch moved; the work is now on top of {}",
                    short(tip)
                )
            }
            Self::RebaseFailed([]) => f.write_str(
                "the branch moved, and the work no longer fits; \
                 it goes back to the agent, at no strike",
            ),
            Self::RebaseFailed(paths) => write!(
                f,
                "the branch moved, and the work conflicts in {}; it goes back to the agent, at no strike",
                clip(&paths.join(", "), 150)
            ),
            Self::Done(item) => write!(f, "done: {}", quoted_title(item)),
            Self::Skipped(item) => write!(f, "skipped, and not done: {}", quoted_title(item)),
            Self::Requeued(item) => write!(f, "requeued: {}", quoted_title(item)),
            Self::Removed(item) => write!(f, "no longer on the list: {}", quoted_title(item)),
            Self::Parked { item, decision } => {
                write!(
                    f,
                    "parked for a person, and not done: {}",
                    quoted_title(item)
                )?;
                decision.map_or(Ok(()), |decision| {
                    let entry = decision.parked_as.as_deref().unwrap_or_default();
                    write!(f, " ({}, {entry})", code_list(decision))
                })
            }
            Self::RejectedByOperator(item) => write!(
                f,
                "an operator rejected the work on {}; it goes back to the agent, at no strike",
                quoted_title(item)
            ),
            Self::PackagesMissing(item) => write!(
                f,
                "not done, at no strike: {} passes only with packages that the agent installed. \
                 Its work is kept. Run again with an install step in --verify.",
                quoted_title(item)
            ),
            Self::ParentNeedsWork { item, summary } => write!(
                f,
                "the sub-items of {} are done, but {summary}; it goes to the agent",
                quoted_title(item)
            ),
            Self::LeftUnverified(item) => write!(
                f,
                "the gate could not verify {}; it stays parked, at no strike, \
                 and is pushed again later",
                quoted_title(item)
            ),
            Self::StillWaiting {
                item,
                awaited,
                others,
            } => {
                let (item, awaited) = (quoted_title(item), quoted_title(awaited));
                write!(f, "not started: {item} waits for {awaited}")?;
                match others {
                    0 => Ok(()),
                    _ => write!(f, ", and {} for others", counted(others, "more item")),
                }
            }
            Self::MarkerDeclined { item, decision } => write!(
                f,
                "the mark for {} was {} ({}); going on",
                quoted_title(item),
                decision.verdict,
                code_list(decision)
            ),
            Self::StopRequested => {
                f.write_str("asked to stop once the attempts under way are over")
            }
            Self::Stopping(reason) => write!(f, "stopping {reason}"),
            Self::Interrupted => f.write_str("stopped by a signal; the next run goes on from here"),
        }
    }
}

impl Display for Activity<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Fetching => f.write_str("fetching"),
            Self::CheckingHealth => f.write_str("checking health"),
            Self::Attempting {
                item,
                number,
                limit,
            } => {
                write!(f, "attempt {number} of {limit}: {}", quoted_title(item))
            }
            Self::Verifying(commit) => write!(f, "verifying {}", short(commit)),
            Self::Preparing => f.write_str("preparing the checkout"),
            Self::WaitingToLand => f.write_str("waiting for its turn to land"),
            Self::Idle => f.write_str("waiting for a free item"),
            Self::Ended => f.write_str("finished"),
            Self::Pushing => f.write_str("pushing"),
            Self::Waiting(reason) => write!(f, "waiting: {reason}"),
        }
    }
}

/// An item's title as a line names it: shortened, and in quotes.
pub(crate) fn quoted_title(title: &str) -> String {
    format!("\"{}\"", clip(title, 60))
}

/// The finding codes of `decision`, with commas between them.
pub(crate) fn code_list(decision: &Decision) -> String {
    let codes: Vec<String> = decision.codes().iter().map(Code::to_string).collect();
    codes.join(", ")
}
