//! The pages of a checklist: its progress, the part of that which is live, and one item's story.

use claimhook_client::RepoLocation;
use claimhook_core::error::Result;
use claimhook_core::operation::Silent;
use claimhook_core::text::fingerprint;
use claimhook_gate::ledger::read_attempts_under_way;
use claimhook_git::branch_name;
use claimhook_report::night::{NightSummary, recent_feed};
use claimhook_report::{ItemName, ProgressReport, Status, StatusRequest};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::html::chart::Chart;
use crate::html::{self, Page};
use crate::site::{Repository, Visitor, name_of};

/// How many of the night's last lines are shown.
const FEED_LINES: usize = 12;

/// How many branches are offered.
const MAX_BRANCHES: usize = 20;

#[derive(Deserialize)]
pub struct ProgressQuery {
    repo: String,
    branch: Option<String>,
    /// For the live part, the commit that the rest of the page shows.
    shown: Option<String>,
    /// For a story, the item's line.
    line: Option<usize>,
    /// Or else its text.
    item: Option<String>,
}

/// The repository and the branch that a query is about.
struct Target<'a> {
    repository: &'a Repository,
    location: RepoLocation,
    branch: Option<String>,
}

impl<'a> Target<'a> {
    fn open(visitor: &'a Visitor, query: &ProgressQuery) -> Result<Self> {
        let open = visitor.open(&query.repo)?;
        Ok(Self {
            repository: open.repository,
            location: RepoLocation::Server(open.gate),
            branch: query.branch.clone().or(open.repository.branch.clone()),
        })
    }

    /// Adds to `data`, which holds `status`, what is going on just now.
    fn add_night(&self, data: &mut Value, status: &Status) -> Result {
        data["repo"] = json!(self.repository.name);
        if let RepoLocation::Server(gate) = &self.location {
            data["under_way"] = json!(read_attempts_under_way(gate.ledger(), &status.branch)?);
        }
        if let Some(files) = &self.repository.night_files
            && let Some(night) = NightSummary::read(files).filter(|it| it.branch == status.branch)
        {
            data["run"] = json!(night);
            data["feed"] = json!(recent_feed(files, FEED_LINES));
        }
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
        data["skips"][index]["version"] = json!(fingerprint(&group.items));
    }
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
    let text = ItemName::Typed(query.item.as_deref().unwrap_or_default());
    let (name, branch) = (query.line.map_or(text, ItemName::Line), target.branch);
    let story = claimhook_report::show(&target.location, name, branch.as_deref(), &Silent)?;
    let data = json!({"repo": query.repo, "branch": branch, "story": story});
    Ok(("item.html", data))
}
