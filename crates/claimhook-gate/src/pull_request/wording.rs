//! Turns a request's text into a claim, and a push's findings into those of a request.

use claimhook_core::checklist::{Checklist, Item, without_comments};
use claimhook_core::claim::Claim;
use claimhook_core::error::{Error, Result};
use claimhook_core::finding::{Code, Finding, Verdict};
use claimhook_core::import::{Task, TaskState};
use claimhook_git::{Id, short};

/// The claim and the item that the request's `text` stands for. A reviewer sees no comment in it, so no
/// model does either.
pub(super) fn stand_ins(text: &str) -> Result<(Claim, Item)> {
    let (title, description) = text.trim().split_once('\n').unwrap_or((text.trim(), ""));
    let description = without_comments(description);
    let task = Task {
        title: title.to_owned(),
        description: description.clone(),
        state: TaskState::Open,
        ..Task::default()
    };
    let list = Checklist::parse(task.to_markdown().as_bytes());
    let item = list
        .items()
        .first()
        .filter(|_| !title.is_empty())
        .ok_or_else(|| {
            Error::usage("the request's description is empty")
                .with_hint("Put its title on the file's first line, and its text below.")
        })?;
    let dispute = description.lines().find_map(|line| {
        let (word, reason) = line.split_once(':')?;
        word.trim()
            .eq_ignore_ascii_case("dispute")
            .then(|| reason.trim().to_owned())
    });
    let claim = Claim {
        task_id: item.title.clone(),
        summary: item.requirement.clone(),
        // With this, work that no test shows waits for a person.
        no_test: Some(String::new()),
        dispute,
        ..Claim::default()
    };
    Ok((claim, item.clone()))
}

/// Gives `finding` words that hold where there is no claim, queue or strike, and where nobody has the
/// commit `merge`.
pub(super) fn reword(finding: &mut Finding, merge: Id) {
    for (in_a_push, in_a_request) in [
        (&*format!("commit {}", short(merge)), "this request"),
        ("under one claim", "in one request"),
        ("The claim ticks an item, but", "The request"),
    ] {
        finding.message = finding.message.replacen(in_a_push, in_a_request, 1);
    }
    let fix = match finding.code {
        code if code.is_outage() => "Mend the cause, and run the check again.",
        Code::Unproven => {
            "Add a test that fails without the change, or have a maintainer approve the request."
        }
        _ if finding.verdict() == Verdict::Parked => {
            "If that is as it should be, have a maintainer approve the request."
        }
        Code::Objection => {
            "Mend the code until this test passes, and add the test. If it asks too much, write \
             \"Dispute: the reason\" on a line of the request's text."
        }
        Code::DescriptionFalse | Code::TaskIncomplete => {
            "Make the request's text and its change agree."
        }
        Code::ProtectedPath => {
            "Take it out of the request. To let such a change pass with an approval, move the path \
             to paths.review in the base's policy."
        }
        Code::FileTooLarge | Code::DiffTooLarge => {
            "Make the request smaller, or raise the limit in the base's .claimhook.toml."
        }
        _ => return,
    };
    finding.fix = fix.to_owned();
}

/// Puts a `finding` from the test report at the one of the changed `test_files` that it names, as a path
/// or as a module, so that a host shows it there.
pub(super) fn place(finding: &mut Finding, test_files: &[String]) {
    if finding.path.is_some() || !matches!(finding.code, Code::TestsWeakened | Code::VerifyFailed) {
        return;
    }
    let names = finding.headline().replace("::", ".").replace('/', ".");
    let is_named = |path: &&String| {
        let module = path
            .rsplit_once('.')
            .map_or(path.as_str(), |it| it.0)
            .replace('/', ".");
        names.contains(&format!("{module}."))
    };
    finding.path = test_files.iter().find(is_named).cloned();
}
