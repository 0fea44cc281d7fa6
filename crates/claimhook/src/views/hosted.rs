//! What `sync` and `publish` say.

use claimhook_client::hosted::{Publication, SyncOutcome};
use claimhook_core::text::counted;

use crate::terminal::print_line;

/// How many digits of a commit id are shown.
const ID_DIGITS: usize = 12;

/// Prints what went into the gate, and what came out of it.
pub(crate) fn print_sync(outcome: &SyncOutcome) {
    let branch = &outcome.branch;
    let host = outcome.host_branch.as_deref().unwrap_or("the host");
    if outcome.is_new_branch {
        print_line(format_args!(
            "The gate now has {branch}, and `git push` goes there."
        ));
    }
    let moves = [
        (outcome.from_host, format!("from {host} into the gate")),
        (outcome.own, "of your own into the gate".to_owned()),
        (outcome.from_gate, "from the gate to your branch".to_owned()),
        (outcome.merged_on_host, format!("found merged on {host}")),
    ];
    for (count, what) in moves.iter().filter(|(count, _)| *count > 0) {
        print_line(format_args!("{} {what}.", counted(*count, "commit")));
    }
    for title in &outcome.approved {
        print_line(format_args!("Your tick counts as approved: {title}"));
    }
    print_line(format_args!(
        "{branch} is in sync, at {:.ID_DIGITS$}.",
        outcome.commit
    ));
}

/// Prints the commits that were pushed, or would be.
pub(crate) fn print_publication(publication: &Publication) {
    let (remote, branch) = (&publication.remote, &publication.branch);
    let (onto, commits) = (&publication.onto, &publication.commits);
    if commits.is_empty() {
        return print_line(format_args!(
            "Nothing to publish: {onto} has all the accepted work."
        ));
    }
    for commit in commits {
        print_line(format_args!(
            "  {:.ID_DIGITS$}  {}",
            commit.commit, commit.subject
        ));
    }
    let what = format!(
        "{} with {} as {branch} on {remote}, on top of {onto}",
        counted(commits.len(), "commit"),
        counted(publication.items.len(), "done item")
    );
    if publication.dry_run {
        print_line(format_args!("Would publish {what}."));
    } else {
        print_line(format_args!("Published {what}."));
        print_line("Once that is merged there, run `claimhook sync`.");
    }
}
