//! The pages of a checklist: its progress, the part of that which is live, one item's story, and
//! an attempt's log.

use claimhook_client::RepoLocation;
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::operation::Silent;
use claimhook_gate::ledger::read_runners;
use claimhook_gate::open_repo;
use claimhook_git::{Repo, branch_name};
use claimhook_report::night::{NightFiles, NightSummary, recent_feed};
use claimhook_report::{ItemName, ProgressReport, Status, StatusRequest, ledger_at};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::html::chart::Chart;
use crate::html::patch::PatchView;
use crate::html::{self, Page};
use crate::site::{Repository, Visitor, name_of};

/// How many of the night's last lines are shown.
const FEED_LINES: usize = 12;

/// How many branches are offered.
const MAX_BRANCHES: usize = 20;

/// How much of the end of a log is shown.
const MAX_LOG_BYTES: u64 = 8 << 20;

#[derive(Deserialize)]
pub struct ProgressQuery {
    repo: String,
    branch: Option<String>,
    /// For the live part, the commit that the rest of the page shows.
    shown: Option<String>,
    /// For a story, the item's key.
    #[serde(default)]
    key: String,
    /// For a log, the attempt's name.
    #[serde(default)]
    attempt: String,
}

/// The repository and the branch that a query is about.
struct Target<'a> {
    repository: &'a Repository,
    location: RepoLocation,
    /// The clone through which the repository was named, if any.
    clone: Option<Repo>,
    /// `None` for the default branch, which need not exist yet.
    branch: Option<String>,
}

impl<'a> Target<'a> {
    fn open(visitor: &'a Visitor, query: &ProgressQuery) -> Result<Self> {
        let open = visitor.open(&query.repo)?;
        let (repository, default) = (open.repository, open.gate.repo().default_branch()?.name);
        let branch = query.branch.clone().or(repository.branch.clone());
        Ok(Self {
            repository,
            location: RepoLocation::Server(open.gate),
            clone: repository.clone_dir.as_deref().map(open_repo).transpose()?,
            branch: branch.filter(|branch| branch != branch_name(&default)),
        })
    }

    /// Adds to `data`, which holds `status`, where its commands work and what is going on just now.
    fn add_night(&self, data: &mut Value, status: &Status) -> Result {
        data["repo"] = json!(self.repository.name);
        data["gate_dir"] = json!(self.repository.gate_dir.to_string_lossy());
        // The clone's commands work on its own branch.
        let is_on_branch = self.repository.branch.as_ref() == Some(&status.branch);
        let clone_dir = self.repository.clone_dir.as_ref().filter(|_| is_on_branch);
        data["clone_dir"] = json!(clone_dir.map(|dir| dir.to_string_lossy()));
        let mut runners = match ledger_at(&self.location) {
            Some(ledger) => read_runners(ledger, &status.branch)?,
            None => Vec::new(),
        };
        if let Some(files) = self.clone.as_ref().map(NightFiles::of)
            && let Some(night) = NightSummary::read(&files).filter(|it| it.branch == status.branch)
        {
            // The clone's own files say more of its night than the gate has heard.
            runners.retain(|news| news.request.holder != files.holder());
            data["run"] = json!(night);
            data["feed"] = json!(recent_feed(&files, FEED_LINES));
        }
        let runners = (runners.iter()).map(|it| json!({"news": it, "is_overdue": it.is_overdue()}));
        data["runners"] = runners.collect();
        Ok(())
    }
}

/// The page of progress for `report`, as one file that needs no script and loads nothing.
pub fn report_page(report: &ProgressReport) -> Result<String> {
    let mut data = data_of(report);
    data["repo"] = json!(name_of(&report.status.directory));
    data["is_file"] = json!(true);
    html::render("progress.html", &data)
}

fn data_of(report: &ProgressReport) -> Value {
    let mut data = json!(report);
    data["chart"] = json!(Chart::new(&report.history, &report.requeues));
    data["now"] = json!(Timestamp::now());
    data
}

/// The whole page of progress, as it is served.
pub fn progress(visitor: &Visitor, query: ProgressQuery) -> Result<Page> {
    let target = Target::open(visitor, &query)?;
    let report = claimhook_report::report(&target.location, target.branch.as_deref(), &Silent)?;
    let mut data = data_of(&report);
    data["shown"] = data["commit"].clone();
    for (index, group) in report.status.skips.iter().enumerate() {
        data["skips"][index]["version"] = json!(group.version);
    }
    let items = report.status.listing.iter().flat_map(|it| &it.items);
    let key_by_line = items.map(|item| (item.line.to_string(), json!(item.key)));
    data["key_by_line"] = Value::Object(key_by_line.collect());
    let branches = target.location.repo().refs(&["refs/heads/"])?;
    let names = branches
        .iter()
        .take(MAX_BRANCHES)
        .map(|it| branch_name(&it.name));
    data["branches"] = json!(Vec::from_iter(names));
    target.add_night(&mut data, &report.status)?;
    Ok(("progress.html", data))
}

/// The counts and the night, which the page of progress asks for again and again.
pub fn night(visitor: &Visitor, query: ProgressQuery) -> Result<Page> {
    let target = Target::open(visitor, &query)?;
    let request = StatusRequest {
        branch: target.branch.clone(),
        ..StatusRequest::default()
    };
    let status = claimhook_report::status(&target.location, &request, &Silent)?;
    let mut data = json!(status);
    data["shown"] = json!(query.shown.filter(|commit| !commit.is_empty()));
    target.add_night(&mut data, &status)?;
    Ok(("night.html", data))
}

/// One item's story.
pub fn item(visitor: &Visitor, query: ProgressQuery) -> Result<Page> {
    let target = Target::open(visitor, &query)?;
    let (name, branch) = (ItemName::Key(&query.key), target.branch.as_deref());
    let clone = target.clone.as_ref();
    let mut story = claimhook_report::show(&target.location, clone, name, branch, &Silent)?;
    let default = target.location.repo().default_branch()?.name;
    let is_last = story.is_diff_of_last_attempt();
    let work = (story.diff.take()).map(
        |it| json!({"source": it.source, "commit": it.commit, "patch": PatchView::new(&it.patch)}),
    );
    let branch = branch.unwrap_or(branch_name(&default));
    let repository = target.repository;
    let data = json!({
        "repo": query.repo,
        "dir": repository.clone_dir.as_ref().unwrap_or(&repository.gate_dir).to_string_lossy(),
        "branch": branch,
        "story": story,
        "version": story.version,
        "work": work,
        "is_of_last_attempt": is_last,
    });
    Ok(("item.html", data))
}

/// The log of one attempt, which only the runner's clone has.
pub fn log(visitor: &Visitor, query: ProgressQuery) -> Result<Page> {
    let clone = Target::open(visitor, &query)?.clone;
    let clone = clone.ok_or_else(|| Error::new(ErrorKind::NotFound, "a gate keeps no logs"))?;
    let files = NightFiles::of(&clone);
    let path = files.log_file(&query.attempt);
    let mut data = json!({
        "repo": query.repo,
        "path": path.to_string_lossy(),
        "is_cut": path.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES),
    });
    data["text"] = Value::String(files.read_log(&query.attempt, MAX_LOG_BYTES)?);
    Ok(("log.html", data))
}
