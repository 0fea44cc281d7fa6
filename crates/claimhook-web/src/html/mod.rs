//! Fills in the templates, and makes the addresses of the pages.
//!
//! Every value is escaped, and no template switches that off.

pub(crate) mod chart;
pub mod diff;
pub(crate) mod patch;
mod title;

use std::sync::LazyLock;

use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Code;
use claimhook_core::objection::ObjectionOutcome;
use claimhook_core::text::{self, clip, counted, is_unprintable};
use claimhook_core::usage::{Usage, UsageTotal};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::value::{Serde, Value};
use minijinja::{Environment, escape_formatter};

/// The style sheet of every page.
pub(crate) const STYLE_SHEET: &str = include_str!("../../assets/style.css");

/// Pairs the name of each template with its text. A name that ends in `.html` turns escaping on.
macro_rules! embed {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../templates/", $name)))),*]
    };
}

/// The name of a template, and what to fill it with.
pub type Page = (&'static str, serde_json::Value);

const SOURCES: [(&str, &str); 13] = embed!(
    "action.html",
    "action-state.html",
    "base.html",
    "chart.html",
    "entry.html",
    "error.html",
    "item.html",
    "log.html",
    "night.html",
    "parts.html",
    "progress.html",
    "queue.html",
    "words.html"
);

/// Each template is compiled when it is first used.
static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_formatter(|out, state, value| match value.as_str() {
        // What is marked safe is the output of a macro, which has been through here.
        Some(text) if !value.is_safe() && text.contains(is_hidden) => {
            let shown = escape_where(&text.replace("\r\n", "\n"), is_hidden);
            escape_formatter(out, state, &Value::from(shown))
        }
        _ => escape_formatter(out, state, value),
    });
    add_filters(&mut templates);
    templates.set_loader(|wanted| {
        // The report's file holds the style sheet that the served pages link to.
        let mut sources = SOURCES.into_iter().chain([("style.css", STYLE_SHEET)]);
        Ok(sources.find_map(|(name, source)| (name == wanted).then(|| source.to_owned())))
    });
    templates
});

/// The HTML of `template`, filled in with `data`.
pub fn render(template: &str, data: &serde_json::Value) -> Result<String> {
    let template = TEMPLATES.get_template(template);
    (template.and_then(|it| it.render(Serde(data)))).map_err(Error::cannot("fill in the page"))
}

fn add_filters(templates: &mut Environment<'static>) {
    let time_of = |text: &str| text.parse::<Timestamp>().unwrap_or_default();
    templates.add_filter("clip", |text: &str, chars: usize| {
        clip(text, chars).into_owned()
    });
    templates.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
    templates.add_filter("hex_json", |value: Value| {
        hex::encode(serde_json::json!(value).to_string())
    });
    templates.add_filter("shell_word", text::shell_word);
    templates.add_filter("title_pieces", |text: &str| {
        Value::from(Serde(title::pieces(text)))
    });
    templates.add_filter("code_meaning", |name: &str| {
        let code = Code::ALL.iter().find(|code| code.to_string() == name);
        code.map(|code| code.meaning())
    });
    templates.add_filter("one_line", text::one_line);
    templates.add_filter("duration", text::duration);
    templates.add_filter("ago", move |time: &str| {
        text::ago(time_of(time), Timestamp::now())
    });
    templates.add_filter("local", move |time: &str, format: &str| {
        let local = time_of(time).to_zoned_datetime(TimeZone::system());
        local.strftime(format).to_string()
    });
    templates.add_filter("usage", |value: Value| read_as::<Usage>(&value).to_string());
    templates.add_filter("spent", |value: Value| {
        read_as::<UsageTotal>(&value).describe()
    });
    templates.add_filter("outcome", |value: Value| {
        read_as::<ObjectionOutcome>(&value).to_string()
    });
    templates.add_function("entry_link", entry_link);
    templates.add_function("branch_link", branch_link);
    templates.add_function("story_link", story_link);
    templates.add_function("log_link", |repository: &str, attempt: &str| {
        link("/log", &[("repo", repository), ("attempt", attempt)])
    });
}

fn read_as<T: serde::de::DeserializeOwned + Default>(value: &Value) -> T {
    serde_json::from_value(serde_json::json!(value)).unwrap_or_default()
}

/// Whether `c` could reorder or hide the text around it.
fn is_hidden(c: char) -> bool {
    is_unprintable(c) && !matches!(c, '\n' | '\t')
}

/// `text` with each character that `needs_escape` written as one, such as `\u{202e}`.
fn escape_where(text: &str, needs_escape: fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `path` with a query of these `pairs`, whatever their text.
pub fn link(path: &str, pairs: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    format!("{path}?{query}")
}

/// The page of the entry with the ref `name`.
pub(crate) fn entry_link(repository: &str, name: &str) -> String {
    link("/entry", &[("repo", repository), ("name", name)])
}

/// The page `path`, such as `/progress`, for one branch of a repository, or else for its usual one.
pub(crate) fn branch_link(path: &str, repository: &str, branch: Option<&str>) -> String {
    match branch {
        Some(branch) => link(path, &[("repo", repository), ("branch", branch)]),
        None => link(path, &[("repo", repository)]),
    }
}

/// The story of the item with this `key`.
fn story_link(repository: &str, branch: &str, key: &str) -> String {
    link(
        "/item",
        &[("repo", repository), ("branch", branch), ("key", key)],
    )
}
