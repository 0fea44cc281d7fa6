//! The Markdown structure of a checklist, as flat tables, so that no depth of nesting needs
//! recursion.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::encoding::{MARGIN, run_length};
use super::item::{Annotation, GroupId, ItemState, PlacedAnnotation, comments_in};

/// The Markdown `text` without the comments that a reader of it does not see.
pub fn without_comments(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let visible = MarkdownOutline::of(&text).text_without(0..text.len(), &[ByteRole::Comment]);
    visible.into_owned()
}

/// What the next Markdown event belongs to.
#[derive(Clone, Copy, Default)]
enum ParsePosition {
    /// Nothing whose text is collected.
    #[default]
    Blocks,
    /// The start of a list item, where a box may stand.
    ItemStart,
    /// The first paragraph of a task.
    Title,
    /// The text of a heading.
    Heading,
}

/// The headings and tasks of a Markdown text.
#[derive(Default)]
pub(super) struct MarkdownOutline<'a> {
    pub text: &'a str,
    /// The role of each byte of `text`.
    pub roles: Vec<ByteRole>,
    pub headings: Vec<Heading>,
    pub tasks: Vec<Task>,
    pub bullets: Vec<Bullet>,
    /// The annotations, in document order.
    pub annotations: Vec<PlacedAnnotation<Holder>>,
    /// The code blocks and the comments, in document order.
    pub hidden: Vec<Range<usize>>,
    line_starts: Vec<usize>,
    open_lists: Vec<usize>,
    open_bullet: Option<usize>,
    quote_depth: usize,
    position: ParsePosition,
}

impl<'a> MarkdownOutline<'a> {
    /// Parses `text`, which must have `\n` for line ends.
    pub fn of(text: &'a str) -> Self {
        let after_line_ends = text.match_indices('\n').map(|(at, _)| at + 1);
        let mut outline = Self {
            text,
            roles: vec![ByteRole::Text; text.len()],
            line_starts: std::iter::once(0).chain(after_line_ends).collect(),
            ..Self::default()
        };
        // The parser's task-list extension stays off: it knows only `[ ]` and `[x]`, and a marker
        // must never change the structure.
        for (event, range) in Parser::new(&with_bounded_nesting(text)).into_offset_iter() {
            outline.follow_first_paragraph(&event, &range);
            outline.follow_structure(&event, range);
        }
        outline.inherit_directives();
        outline
    }

    /// The line of an offset, from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The offset at which the line of `offset` starts.
    pub(crate) fn line_start(&self, offset: usize) -> usize {
        self.line_starts[self.line(offset) - 1]
    }

    /// The text in `range`, less the characters that have one of the roles in `without`.
    pub(crate) fn text_without(&self, range: Range<usize>, without: &[ByteRole]) -> Cow<'a, str> {
        let Some(text) = self.text.get(range.clone()) else {
            return Cow::default();
        };
        let roles = &self.roles[range];
        if !without.iter().any(|role| roles.contains(role)) {
            return Cow::Borrowed(text);
        }
        text.char_indices()
            .filter(|&(at, _)| !without.contains(&roles[at]))
            .map(|(_, c)| c)
            .collect()
    }

    /// Opens a task at the start of a list item, or extends the title or heading that is being
    /// read.
    fn follow_first_paragraph(&mut self, event: &Event, range: &Range<usize>) {
        let inline = is_inline(event);
        match self.position {
            ParsePosition::ItemStart => {
                let paragraph =
                    inline || matches!(event, Event::Start(Tag::Paragraph | Tag::Heading { .. }));
                self.position = if paragraph && self.open_task(range.start) {
                    ParsePosition::Title
                } else {
                    ParsePosition::Blocks
                };
            }
            ParsePosition::Title if inline => {
                if let Some(task) = self.tasks.last_mut() {
                    task.title.end = task.title.end.max(range.end);
                }
            }
            ParsePosition::Heading if inline => {
                if let Some(Heading { text, .. }) = self.headings.last_mut() {
                    *text = if text.end == 0 {
                        range.clone()
                    } else {
                        text.start..text.end.max(range.end)
                    };
                }
            }
            _ => self.position = ParsePosition::Blocks,
        }
    }

    /// Records list items, headings, code, comments and quotes.
    fn follow_structure(&mut self, event: &Event, range: Range<usize>) {
        match event {
            Event::Start(Tag::List(_)) => self.open_lists.push(range.start),
            Event::End(TagEnd::List(_)) => {
                self.open_lists.pop();
            }
            Event::Start(Tag::Item) => self.open_item(range.start),
            Event::End(TagEnd::Item) => self.close_item(range.end),
            Event::Start(Tag::Heading { level, .. }) if self.open_bullet.is_none() => {
                self.open_heading(*level, &range)
            }
            Event::Start(Tag::CodeBlock(_)) => {
                self.hidden.push(range.clone());
                self.set_role(range, ByteRole::Code);
            }
            Event::Start(Tag::HtmlBlock) => self.read_comments(range),
            Event::InlineHtml(html) if html.starts_with("<!--") => self.read_comments(range),
            Event::Start(Tag::BlockQuote(_)) => {
                if self.quote_depth == 0 {
                    self.mark_quote_prefixes(range);
                }
                self.quote_depth += 1;
            }
            Event::End(TagEnd::BlockQuote(_)) => self.quote_depth -= 1,
            _ => {}
        }
    }

    fn open_item(&mut self, from: usize) {
        // After a tab, the parser's range can start before the indentation.
        let bytes = self.text.as_bytes();
        let start = from + run_length(&bytes[from..], b" \t\n>");
        let digits = run_length(&bytes[start..], b"0123456789");
        self.set_role(start..bytes.len().min(start + digits + 1), ByteRole::Bullet);
        let parent = self.open_bullet.replace(self.bullets.len());
        let task = parent.and_then(|parent| self.bullets[parent].task);
        self.bullets.push(Bullet {
            start,
            list: self.open_lists.last().copied().unwrap_or(start),
            parent,
            task,
            directives: Directives::default(),
        });
        self.position = ParsePosition::ItemStart;
    }

    /// Makes a task of the open list item if its text, at `bracket`, starts with a box.
    fn open_task(&mut self, bracket: usize) -> bool {
        let (Some(bullet), Some(state)) = (self.open_bullet, box_at(self.text, bracket)) else {
            return false;
        };
        let parent = self.bullets[bullet].task.replace(self.tasks.len());
        if let Some(piece) = parent.and_then(|parent| self.tasks[parent].pieces.last_mut()) {
            piece.end = self.bullets[bullet].start;
        }
        let title = bracket + 3..bracket + 3;
        let (pieces, heading) = (vec![title.clone()], self.headings.len().checked_sub(1));
        self.tasks.push(Task {
            bullet,
            bracket,
            state,
            title,
            pieces,
            parent,
            heading,
            directives: Directives::default(),
        });
        true
    }

    /// Ends the open list item. If it is a task, its parent's own text resumes at `end`.
    fn close_item(&mut self, end: usize) {
        let Some(bullet) = self.open_bullet else {
            return;
        };
        self.open_bullet = self.bullets[bullet].parent;
        let is_own = |&task: &usize| self.tasks[task].bullet == bullet;
        let Some(task) = self.bullets[bullet].task.filter(is_own) else {
            return;
        };
        if let Some(piece) = self.tasks[task].pieces.last_mut() {
            piece.end = end;
        }
        if let Some(parent) = self.tasks[task].parent {
            self.tasks[parent].pieces.push(end..end);
        }
    }

    fn open_heading(&mut self, level: HeadingLevel, range: &Range<usize>) {
        // Skip front matter. Plain Markdown takes it for a heading, and its dates and counters
        // would then change every key.
        if &self.text.as_bytes()[..range.start] == b"---\n"
            && !self.text[range.start..].starts_with('#')
        {
            return;
        }
        let mut parent = self.headings.len().checked_sub(1);
        while let Some(closed) = parent.filter(|&parent| self.headings[parent].level >= level) {
            parent = self.headings[closed].parent;
        }
        let directives = parent.map_or_else(Directives::default, |it| self.headings[it].directives);
        self.headings.push(Heading {
            level,
            text: 0..0,
            parent,
            directives,
        });
        self.position = ParsePosition::Heading;
    }

    /// Marks the comments in a range of HTML, and applies those that are annotations.
    fn read_comments(&mut self, html: Range<usize>) {
        for found in comments_in(self.text.get(html.clone()).unwrap_or_default()) {
            let (start, end) = (html.start + found.start, html.start + found.end);
            self.set_role(start..end, ByteRole::Comment);

            self.hidden.push(start..end);
            let comment = self.text_without(start..end, &[ByteRole::Quote]);
            if let Some(annotation) = Annotation::parse(&comment) {
                self.annotate(start, annotation);
            }
        }
    }

    /// Applies the annotation at offset `start` to the open list item or heading.
    fn annotate(&mut self, start: usize, annotation: Annotation) {
        let directives = Directives {
            manual: annotation == Annotation::Manual,
            ignore: annotation == Annotation::Ignore,
            no_test: annotation == Annotation::NoTest,
            group: (annotation == Annotation::Together).then_some(GroupId(start)),
        };
        let needs_task = matches!(annotation, Annotation::Check(_) | Annotation::After(_));
        let last_heading = self.headings.len().checked_sub(1);
        let holder = match (self.open_bullet, self.position, last_heading) {
            (Some(bullet), ..) => {
                let bullet = &mut self.bullets[bullet];
                bullet.directives.add_own(directives);
                let plain = (!needs_task).then_some(Holder::PlainBullet);
                bullet.task.map(Holder::Task).or(plain)
            }
            (None, ParsePosition::Heading, Some(heading)) if !needs_task => {
                self.headings[heading].directives.add_own(directives);
                Some(Holder::Heading(heading))
            }
            _ => None,
        };
        self.annotations.push(PlacedAnnotation {
            line: self.line(start),
            annotation,
            holder,
        });
    }

    /// Gives `role` to the bytes in `range`, except to quote marks.
    fn set_role(&mut self, range: Range<usize>, role: ByteRole) {
        let roles = self.roles.get_mut(range).unwrap_or_default();
        roles
            .iter_mut()
            .filter(|old| **old != ByteRole::Quote)
            .for_each(|old| *old = role);
    }

    /// Marks each `>` that starts a line of a block quote.
    fn mark_quote_prefixes(&mut self, quote: Range<usize>) {
        let mut in_margin = true;
        for at in quote {
            match self.text.as_bytes()[at] {
                b'>' if in_margin => self.roles[at] = ByteRole::Quote,
                b'\n' => in_margin = true,
                b' ' | b'\t' => {}
                _ => in_margin = false,
            }
        }
    }

    /// Passes directives down from headings and list items to the tasks below them. It runs last,
    /// because a comment can follow the children that it covers.
    fn inherit_directives(&mut self) {
        for index in 0..self.bullets.len() {
            if let Some(parent) = self.bullets[index].parent {
                let inherited = self.bullets[parent].directives;
                self.bullets[index].directives.add(inherited);
            }
        }
        for task in &mut self.tasks {
            task.directives = self.bullets[task.bullet].directives;
            if let Some(heading) = task.heading {
                task.directives.add(self.headings[heading].directives);
            }
        }
    }
}

/// Whether `event` is a part of a paragraph's running text.
fn is_inline(event: &Event) -> bool {
    let tag = match event {
        Event::Start(tag) => tag.to_end(),
        Event::End(tag) => *tag,
        Event::Rule | Event::Html(_) => return false,
        _ => return true,
    };
    matches!(
        tag,
        TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image
    )
}

/// The state of the box at `bracket`. Kiro marks an optional task as `[ ]*`.
fn box_at(text: &str, bracket: usize) -> Option<ItemState> {
    let [b'[', marker, b']', ..] = text.as_bytes()[bracket..] else {
        return None;
    };
    let state = ItemState::of(marker)?;
    let rest = &text[bracket + 3..];
    let stands_alone = rest.chars().next().is_none_or(char::is_whitespace)
        || ["*", "\\*", "<!--"]
            .iter()
            .any(|start| rest.starts_with(start));
    (stands_alone && !text[..bracket].ends_with('\\')).then_some(state)
}

/// The furthest into its line that a list item or quote may start, in bytes.
const MAX_BULLET_OFFSET: usize = 256;

/// Copies `text` with any bullet or quote mark that is nested too deeply replaced by a comma, so
/// offsets stay the same. The parser spends time on every open level for each line.
fn with_bounded_nesting(text: &str) -> String {
    let mut bounded = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let bytes = line.as_bytes();
        let margin = run_length(bytes, MARGIN);
        let is_bullet = |at: usize| {
            b"-+*.)".contains(&bytes[at]) && bytes.get(at + 1).is_none_or(|b| *b <= b' ')
        };
        let too_deep = (MAX_BULLET_OFFSET..margin).find(|&at| bytes[at] == b'>' || is_bullet(at));
        // A long rule of dashes is not nesting.
        match too_deep.filter(|_| line[..margin].contains([' ', '\t', '>'])) {
            Some(at) => bounded.extend([&line[..at], ",", &line[at + 1..]]),
            None => bounded.push_str(line),
        }
    }
    bounded
}

/// What a byte of the text belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ByteRole {
    Text,
    Code,
    Comment,
    Bullet,
    Quote,
}

/// What `manual`, `ignore`, `no-test` and `together` comments say of a heading or list item and all below it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Directives {
    pub manual: bool,
    pub ignore: bool,
    pub no_test: bool,
    pub group: Option<GroupId>,
}

impl Directives {
    /// Adds what one more comment says. A group that is there already stays.
    fn add_own(&mut self, mut comment: Self) {
        comment.add(*self);
        *self = comment;
    }

    /// Adds what `other` says. Its group wins, because it comes from further out.
    pub fn add(&mut self, other: Self) {
        self.manual |= other.manual;
        self.ignore |= other.ignore;
        self.no_test |= other.no_test;
        self.group = other.group.or(self.group);
    }
}

/// A heading outside any list. Its `parent` is an index into the outline's headings.
pub(super) struct Heading {
    pub level: HeadingLevel,
    pub text: Range<usize>,
    pub parent: Option<usize>,
    pub directives: Directives,
}

/// A list item, with or without a box.
pub(super) struct Bullet {
    pub start: usize,
    /// The offset at which its list starts, which it shares with its siblings.
    pub list: usize,
    pub parent: Option<usize>,
    /// The task that it is, or else the nearest that it lies in.
    pub task: Option<usize>,
    pub directives: Directives,
}

/// A list item with a box. Ranges count bytes, and `parent` and `heading` are indexes into the
/// outline's tables.
pub(super) struct Task {
    pub bullet: usize,
    /// The offset of its `[`.
    pub bracket: usize,
    pub state: ItemState,
    pub title: Range<usize>,
    /// Its text after the box, in the pieces that its child tasks leave.
    pub pieces: Vec<Range<usize>>,
    pub parent: Option<usize>,
    pub heading: Option<usize>,
    pub directives: Directives,
}

/// What an annotation is on, as an index into one of the outline's tables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Holder {
    Heading(usize),
    /// The task that it is in.
    Task(usize),
    /// A list item that is neither a task nor in one.
    PlainBullet,
}
