//! Writes a report as one HTML page, from the templates `page.html` and `page.css`.

use claimhook_core::error::{Error, Result};
use claimhook_core::text::{self, clip, counted, one_line};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::UndefinedBehavior;
use minijinja::value::Serde;
use serde_json::{Value, json};

use super::figures::ProgressReport;
use crate::status::figures::Status;

/// `report` as a page that needs no script and loads nothing. Times are shown in `time_zone`.
pub fn html_page(report: &ProgressReport, time_zone: TimeZone) -> Result<String> {
    let directory = report.status.directory.file_name().unwrap_or_default();
    let directory = directory.to_string_lossy();

    let mut data = json!(report);
    data["chart"] = json!(report.chart());
    data["repository"] = json!(directory.strip_suffix(".git").unwrap_or(&directory));
    data["spent"] = spending(&report.status);
    data["now"] = json!(Timestamp::now());
    escape_unprintable(&mut data);
    render(&data, time_zone).map_err(Error::cannot("fill in the page"))
}

/// The costs of `status` in words: of all items, of each, and of the night.
fn spending(status: &Status) -> Value {
    let items = status.costs.items.iter().map(|item| item.spent.describe());
    json!({
        "total": status.costs.total.describe(),
        "items": items.collect::<Vec<_>>(),
        "night": status.run.as_ref().map(|night| night.spent.describe()),
    })
}

fn render(data: &Value, time_zone: TimeZone) -> std::result::Result<String, minijinja::Error> {
    let mut templates = minijinja::Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("clip", |text: &str, chars: usize| {
        clip(text, chars).into_owned()
    });
    templates.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
    templates.add_filter("duration", text::duration);
    templates.add_filter("local", move |time: &str, format: &str| {
        let time: Timestamp = time.parse().unwrap_or_default();
        time.to_zoned_datetime(time_zone.clone())
            .strftime(format)
            .to_string()
    });
    templates.add_template("page.css", include_str!("page.css"))?;
    // A name that ends in `.html` turns on the escaping of markup.
    templates.render_named_str("page.html", include_str!("page.html"), Serde(data))
}

/// Escapes, in every string of `value`, the characters that could reorder or hide the text nearby.
///
/// The template's own escaping only keeps text from becoming markup.
fn escape_unprintable(value: &mut Value) {
    match value {
        Value::String(text) => *text = one_line(text),
        Value::Array(values) => values.iter_mut().for_each(escape_unprintable),
        Value::Object(fields) => fields.values_mut().for_each(escape_unprintable),
        _ => {}
    }
}
