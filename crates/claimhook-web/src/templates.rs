//! Renders the pages. Every value is escaped, and no template switches that off.

use claimhook_core::error::{Error, Result};
use claimhook_core::text::{self, clip, counted, is_unprintable};
use claimhook_core::usage::{Usage, UsageTotal};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::value::{Serde, Value};
use minijinja::{Environment, escape_formatter};

use crate::links;

/// Pairs the name of each template with its text. A name that ends in `.html` turns escaping on.
macro_rules! embed {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../templates/", $name)))),*]
    };
}

/// The compiled templates.
pub struct Templates(Environment<'static>);

/// A template, and what to fill it with.
pub struct Page {
    pub template: &'static str,
    pub data: serde_json::Value,
}

impl Templates {
    /// Compiles them all.
    pub fn new() -> Result<Self> {
        let mut templates = Environment::new();
        templates.set_formatter(|out, state, value| match value.as_str() {
            // What is marked safe is the output of a macro, which has been through here.
            Some(text) if !value.is_safe() && text.contains(is_hidden) => {
                escape_formatter(out, state, &Value::from(show_hidden(text)))
            }
            _ => escape_formatter(out, state, value),
        });
        add_filters(&mut templates);
        for (name, source) in embed!(
            "action.html",
            "action-state.html",
            "base.html",
            "chart.html",
            "entry.html",
            "error.html",
            "item.html",
            "night.html",
            "parts.html",
            "progress.html",
            "queue.html"
        ) {
            (templates.add_template(name, source)).map_err(Error::cannot("read a template"))?;
        }
        Ok(Self(templates))
    }

    /// The HTML of `page`.
    pub fn render(&self, page: &Page) -> Result<String> {
        let template = self.0.get_template(page.template);
        (template.and_then(|it| it.render(Serde(&page.data))))
            .map_err(Error::cannot("fill in the page"))
    }
}

fn add_filters(templates: &mut Environment<'static>) {
    let time_of = |text: &str| text.parse::<Timestamp>().unwrap_or_default();
    templates.add_filter("clip", |text: &str, chars: usize| {
        clip(text, chars).into_owned()
    });
    templates.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
    templates.add_filter("hex", |text: &str| hex::encode(text));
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
    templates.add_function("entry_link", links::entry);
    templates.add_function("branch_link", links::of_branch);
    templates.add_function("story_link", links::story);
}

fn read_as<T: serde::de::DeserializeOwned + Default>(value: &Value) -> T {
    serde_json::from_value(serde_json::json!(value)).unwrap_or_default()
}

/// Whether `c` could reorder or hide the text around it.
fn is_hidden(c: char) -> bool {
    is_unprintable(c) && !matches!(c, '\n' | '\t')
}

/// `text` with each such character written as an escape.
fn show_hidden(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_hidden(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}
