//! Finding open work that is written in a shape which is not counted, so that such a plan never
//! reads as complete without a warning.
//!
//! Tables and unclosed blocks are always reported. The other shapes can also be notes, so they are
//! reported only once every counted item is done.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use itertools::Itertools;

use super::item::ItemState;
use super::open_words::{self, without_margin};
use super::outline::{Bullet, ByteRole, MarkdownOutline};
use crate::text::{clip, counted};

/// A warning for each place where `outline` has open work that is not counted.
pub(super) fn warnings(outline: &MarkdownOutline) -> Vec<String> {
    let lines = visible_lines(outline);
    let hidden = || outline.hidden.iter();
    let mut warnings = Vec::from_iter(hidden().filter_map(|block| unclosed_block(outline, block)));
    warnings.extend(tables(&lines));
    let counted_tasks = outline.tasks.iter().filter(|task| !task.directives.ignore);
    if counted_tasks.map(|task| task.state).all_equal_value() == Ok(ItemState::Done) {
        let mut offsets = plain_list_items(outline);
        offsets.extend(parts_without_items(outline));
        offsets.extend(hidden().filter_map(|block| indented_box(outline, block)));
        let open_lines = lines.iter().filter(|line| says_open(line));
        let numbers = offsets.into_iter().map(|at| outline.line(at));
        let numbers = numbers.chain(open_lines.map(|line| line.number));
        warnings.extend(summary(outline, numbers.collect()));
    }
    warnings
}

/// A line that is not in a code block, a comment or an ignored section.
struct VisibleLine {
    number: usize,
    /// Its text without comments.
    text: String,
    /// Whether it is in an item's first paragraph, where the box says how the work stands.
    is_in_title: bool,
}

fn visible_lines(outline: &MarkdownOutline) -> Vec<VisibleLine> {
    let mut headings = outline.headings.iter().peekable();
    let mut bullets = outline.bullets.iter().peekable();
    let mut tasks = outline.tasks.iter().peekable();
    let (mut in_ignored_section, mut in_ignored_bullet) = (false, false);
    let (mut lines, mut end, mut title_end) = (Vec::new(), 0, 0);
    for (source, number) in outline.text.split_inclusive('\n').zip(1..) {
        let start = end;
        end += source.len();
        while let Some(heading) = headings.next_if(|heading| heading.text.start < end) {
            in_ignored_section = heading.directives.ignore;
        }
        in_ignored_bullet &= source.starts_with(char::is_whitespace);
        while let Some(bullet) = bullets.next_if(|bullet| bullet.start < end) {
            in_ignored_bullet = bullet.directives.ignore;
        }
        while let Some(task) = tasks.next_if(|task| task.bracket < end) {
            title_end = task.title.end;
        }
        let is_in_title = start < title_end;
        // Most lines are items, and those need no copy unless they could be rows of a table.
        if in_ignored_section || in_ignored_bullet || (is_in_title && !source.contains('|')) {
            continue;
        }
        let text = outline
            .text_without(start..end, &[ByteRole::Code, ByteRole::Comment])
            .into_owned();
        if !text.trim().is_empty() {
            lines.push(VisibleLine {
                number,
                text,
                is_in_title,
            });
        }
    }
    lines
}

/// Warns if the code block or comment at `block` was not closed and so hides an open box.
fn unclosed_block(outline: &MarkdownOutline, block: &Range<usize>) -> Option<String> {
    let text = outline.text.get(block.clone())?.trim();
    let (what, is_closed) = if let Some(inside) = text.strip_prefix("<!--") {
        ("comment", text.ends_with("-->") && !inside.contains("<!--"))
    } else {
        let fence_char = text.chars().next().filter(|c| "`~".contains(*c))?;
        let fence = &text[..text.len() - text.trim_start_matches(fence_char).len()];
        let mut lines = text
            .lines()
            .skip(1)
            .map(|line| line.trim_start_matches([' ', '\t', '>']));
        // A fence with a language inside the block was meant to open the next one.
        let first_fence = lines.find(|line| line.starts_with(fence));
        let is_bare = |line: &str| line.trim_end().chars().all(|c| c == fence_char);
        ("code block", first_fence.is_some_and(is_bare))
    };
    (!is_closed && text.lines().any(starts_with_open_box)).then(|| {
        let line = outline.line(block.start);
        format!("line {line}: this {what} is not closed, so open items below it are not counted")
    })
}

/// The offset of `block` if it is code only because it is indented, and starts with an open box.
fn indented_box(outline: &MarkdownOutline, block: &Range<usize>) -> Option<usize> {
    let first_line = outline.text.get(block.clone())?.lines().next()?;
    starts_with_open_box(first_line).then_some(block.start)
}

fn starts_with_open_box(line: &str) -> bool {
    let text = without_margin(line);
    text.starts_with("[ ]") || text.starts_with("[!]")
}

/// One warning for each table that has open rows.
fn tables(lines: &[VisibleLine]) -> Vec<String> {
    let is_next_row = |a: &VisibleLine, b: &VisibleLine| {
        a.number + 1 == b.number && a.text.contains('|') && b.text.contains('|')
    };
    let warning = |table: &[VisibleLine]| {
        let delimiter = table
            .iter()
            .position(|line| open_words::is_delimiter_row(&line.text));
        // People also write tables with no row of dashes, which Markdown shows as plain text.
        let (header, body) = match delimiter {
            Some(at) => (table.get(at.checked_sub(1)?)?, &table[at + 1..]),
            None if table[0].text.trim_start().starts_with('|') => (&table[0], table),
            None => return None,
        };
        let rows: Vec<&str> = body.iter().map(|line| line.text.as_str()).collect();
        let mut open = open_words::open_rows(&header.text, &rows);
        // The first row may be the header, unless it has a box.
        open.retain(|&row| body[row].number != header.number || header.text.contains("[ ]"));
        Some(format!(
            "line {}: this table has {} of open work that the progress does not count; write each \
             as \"- [ ] text\", or put <!-- ignore --> on its heading",
            body[*open.first()?].number,
            counted(open.len(), "row")
        ))
    };
    lines.chunk_by(is_next_row).filter_map(warning).collect()
}

/// Whether a line marks something as open, by a sign, a word or a box that is not an item's.
fn says_open(line: &VisibleLine) -> bool {
    let source = line.text.trim();
    if line.is_in_title || source.starts_with('|') {
        return false;
    }
    let outside_code: String = source.split('`').step_by(2).collect();
    let text = without_margin(&outside_code);
    let is_listed = text.len() < outside_code.trim().len() && !source.starts_with("**");
    // A legend names the signs for both states.
    let is_legend = open_words::is_done_status(text) || text.contains("[x]");
    has_open_html(text)
        || ["TODO", "FIXME", "( )"].iter().any(|start| {
            text.strip_prefix(start).is_some_and(|rest| {
                (is_listed || rest.starts_with([':', '(', '*']))
                    && rest.contains(char::is_alphabetic)
                    && !rest.starts_with(char::is_alphabetic)
                    && !source.starts_with('#')
            })
        })
        || (!is_legend && !text.contains(" = ") && open_words::has_open_sign(text))
        || (!is_legend && text.contains("[ ]") && (is_listed || text.ends_with("[ ]")))
        || has_open_label(text, is_listed)
}

/// Whether `text` has an HTML checkbox that is not ticked, or an element that holds an open status.
fn has_open_html(text: &str) -> bool {
    let is_open = |element: &str| {
        let (tag, content) = element.split_once('>').unwrap_or((element, ""));
        let tag = tag.to_ascii_lowercase();
        (tag.starts_with("input") && tag.contains("checkbox") && !tag.contains("checked"))
            || starts_with_open_box(content)
            || (tag.starts_with("td") && open_words::is_open_status(content))
            || (tag.starts_with("li") && open_words::has_open_sign(content))
    };
    text.split('<').skip(1).any(is_open)
}

/// Whether `text` is "Status: open", or is a listed thing with such a status before or after it.
fn has_open_label(text: &str, is_listed: bool) -> bool {
    if let Some((label, value)) = text.split_once([':', '：'])
        && open_words::names_status(label)
    {
        return open_words::is_open_status(value) || open_words::has_negative_sign(value);
    }
    let bracketed = text.strip_prefix(['[', '(']);
    let tag = bracketed.and_then(|rest| rest.split_once([']', ')']));
    let tag = tag.and_then(|(tag, rest)| (!rest.starts_with('(')).then_some(tag));
    let after_sign = text.rsplit_once([':', '：', '(', '[', '—', '–']);
    let splits = after_sign.into_iter().chain(text.rsplit_once(" - "));
    let mut labels = splits.map(|(_, suffix)| suffix).chain(tag);
    is_listed && labels.any(open_words::is_open_status)
}

/// One warning for all the lines with these `numbers`.
fn summary(outline: &MarkdownOutline, numbers: BTreeSet<usize>) -> Option<String> {
    let first = *numbers.first()?;
    let text = outline.text.lines().nth(first - 1)?.trim();
    let more = match numbers.len() - 1 {
        0 => String::new(),
        count => format!(" (and {})", counted(count, "more line")),
    };
    Some(format!(
        "line {first}: \"{}\"{more} looks like open work, and is not counted; write it as \"- [ ] \
         text\", or put <!-- ignore --> on its heading",
        clip(text, 60)
    ))
}

/// What the titles above a list say of it.
#[derive(Clone, Copy, PartialEq)]
enum ListPurpose {
    /// Its entries are work to do.
    Work,
    /// It is in a plan beside items, where it may also be notes.
    NearPlan,
    /// Nothing says that it is work.
    Unknown,
    /// It is in an ignored section.
    Ignored,
}

/// The offsets of the list items with no box that look like tasks, by their neighbours or by what
/// their list is called.
fn plain_list_items(outline: &MarkdownOutline) -> Vec<usize> {
    let holds_task = with_ancestors(
        &outline.bullets,
        |bullet| bullet.parent,
        outline.tasks.iter().map(|task| task.bullet),
    );
    let sections_with_tasks = sections_with_tasks(outline);
    let bullets = outline.bullets.iter().zip(holds_task);
    let outermost: Vec<(&Bullet, bool)> = bullets
        .filter(|(bullet, _)| bullet.parent.is_none())
        .collect();
    let follows_blank_line = |bullet: &Bullet| {
        let above = &outline.text[..outline.line_start(bullet.start)];
        above
            .lines()
            .next_back()
            .is_none_or(|line| line.trim().is_empty())
    };
    let mut offsets = Vec::new();
    for list in outermost.chunk_by(|(a, _), (b, _)| a.list == b.list) {
        let start = list[0].0.start;
        let purpose = purpose_of_list(outline, start, &sections_with_tasks);
        if purpose == ListPurpose::Ignored {
            continue;
        }
        // Markdown joins two lists across a blank line, where their author saw notes and then items.
        for run in list.chunk_by(|_, (next, _)| !follows_blank_line(next)) {
            let is_among_items = run.iter().any(|(bullet, _)| bullet.task.is_some());
            for &(bullet, holds_task) in run {
                if holds_task || bullet.directives.ignore {
                    continue;
                }
                let first_line = outline.text[bullet.start..].lines().next();
                let text = without_margin(first_line.unwrap_or_default());
                let looks_open = is_among_items
                    || purpose == ListPurpose::Work
                    || (purpose == ListPurpose::NearPlan && open_words::has_negative_sign(text))
                    || (is_numbered(outline, start) && open_words::names_part_of_plan(text));
                if looks_open && !is_closed(text) {
                    offsets.push(bullet.start);
                }
            }
        }
    }
    offsets
}

/// What the list at offset `start` is for, by its heading and by the line above it.
fn purpose_of_list(
    outline: &MarkdownOutline,
    start: usize,
    sections_with_tasks: &[bool],
) -> ListPurpose {
    let headings = &outline.headings;
    let section = headings
        .partition_point(|heading| heading.text.start < start)
        .checked_sub(1);
    let above = outline.text[..outline.line_start(start)].trim_end();
    let titles = [
        section.map_or("", |section| heading_title(outline, section)),
        above.lines().next_back().unwrap_or_default(),
    ];
    if section.is_some_and(|section| headings[section].directives.ignore) {
        ListPurpose::Ignored
    } else if titles.into_iter().any(open_words::announces_open_work) {
        ListPurpose::Work
    } else if !titles.into_iter().any(open_words::announces_plan) {
        ListPurpose::Unknown
    } else if is_numbered(outline, start)
        || section.is_none_or(|section| !sections_with_tasks[section])
    {
        ListPurpose::Work
    } else {
        ListPurpose::NearPlan
    }
}

fn is_numbered(outline: &MarkdownOutline, start: usize) -> bool {
    outline.text[start..].starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a list entry is marked as done, is struck out, or says that there is nothing to list.
fn is_closed(text: &str) -> bool {
    let word = text.trim_matches(|c: char| !c.is_alphabetic());
    open_words::is_done_status(text) || text.starts_with("~~") || word.eq_ignore_ascii_case("none")
}

/// For each of `nodes`, whether it or a node below it is `marked`. Parents come before children.
fn with_ancestors<T>(
    nodes: &[T],
    parent_of: fn(&T) -> Option<usize>,
    marked: impl Iterator<Item = usize>,
) -> Vec<bool> {
    let mut is_marked = vec![false; nodes.len()];
    marked.for_each(|index| is_marked[index] = true);
    for (index, node) in nodes.iter().enumerate().rev() {
        if let Some(parent) = parent_of(node) {
            is_marked[parent] |= is_marked[index];
        }
    }
    is_marked
}

/// For each heading, whether there is a task anywhere below it.
fn sections_with_tasks(outline: &MarkdownOutline) -> Vec<bool> {
    let with_task = outline.tasks.iter().filter_map(|task| task.heading);
    with_ancestors(&outline.headings, |heading| heading.parent, with_task)
}

fn heading_title<'a>(outline: &MarkdownOutline<'a>, index: usize) -> &'a str {
    outline
        .text
        .get(outline.headings[index].text.clone())
        .unwrap_or_default()
}

/// The offsets of headings such as "Phase 2" that have no items, while a sibling has some.
fn parts_without_items(outline: &MarkdownOutline) -> Vec<usize> {
    let (headings, has_tasks) = (&outline.headings, sections_with_tasks(outline));
    let is_part = |&index: &usize| open_words::names_part_of_plan(heading_title(outline, index));
    let parts = (0..headings.len()).filter(is_part);
    let (with_items, without): (Vec<usize>, Vec<usize>) = parts.partition(|&it| has_tasks[it]);
    let parents: HashSet<_> = with_items.iter().map(|&it| headings[it].parent).collect();
    without
        .into_iter()
        .filter(|&index| !open_words::is_done_status(heading_title(outline, index)))
        .map(|index| &headings[index])
        .filter(|heading| parents.contains(&heading.parent) && !heading.directives.ignore)
        .map(|heading| heading.text.start)
        .collect()
}
