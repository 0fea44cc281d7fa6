//! Collects the questions of one claim: one for each described file, one for the items that it
//! ticks, and one for its summary.

use std::collections::HashSet;

use claimhook_core::change::FileDiff;
use claimhook_core::error::Result;
use claimhook_core::proof::ProofMark;
use claimhook_core::work::{File, Work};

use crate::confidence_bar::ConfidenceBar;
use crate::excerpt::Excerpt;
use crate::facts::{self, DescriptionFacts, Mentions, TaskFacts};
use crate::file_kind::FileKind;
use crate::question::{MAX_PARTS, QuestionContent, QuestionSubject};
use crate::question_text::Statement;

/// The questions of one claim. Files are added one at a time, so that a large push need not be in
/// memory at once.
///
/// [`Judge::question_set`](crate::Judge::question_set) makes one.
pub struct QuestionSet {
    summary: String,
    /// The checklist items that the claim ticks.
    items: Vec<String>,
    /// The size of hunks beyond which no judge could be shown them, even in parts.
    max_excerpt_tokens: usize,
    /// The path of the checklist, if it is known.
    checklist: Option<String>,
    files: Vec<ChangedFile>,
    /// What the summary mentions and no file has had so far.
    summary_mentions: Mentions,
    task_facts: TaskFacts,
}

/// What the questions need of one changed file.
struct ChangedFile {
    path: String,
    kind: FileKind,
    /// Its change, or `None` if that is more than any judge could be shown.
    excerpt: Option<Excerpt>,
    description: Option<Description>,
    /// Whether it only adds assertions, or edits prose that was there: what goes with most work, and
    /// seldom is the work.
    is_routine: bool,
}

/// What the claim says of one file.
struct Description {
    text: String,
    facts: DescriptionFacts,
}

impl QuestionSet {
    /// `context_tokens` is the largest context of the judges that may be asked.
    pub(crate) fn new(summary: &str, items: &[String], context_tokens: usize) -> Self {
        Self {
            summary: summary.to_owned(),
            items: items.to_vec(),
            max_excerpt_tokens: MAX_PARTS * context_tokens,
            checklist: None,
            files: Vec::new(),
            summary_mentions: Mentions::names(summary),
            task_facts: TaskFacts::new(items),
        }
    }

    /// Names the checklist, before any file is added. It has the items' own words, so a change to it
    /// is no evidence that they are done.
    pub fn set_checklist(&mut self, path: &str) {
        self.checklist = Some(path.to_owned());
    }

    /// Adds all the files of `work`. `read_diff` gives the content of one that is not generated.
    pub fn add_work(
        &mut self,
        work: &Work<'_>,
        mut read_diff: impl FnMut(&File<'_>) -> Result<FileDiff>,
    ) -> Result {
        for file in &work.files {
            if file.generated {
                self.add_generated(&file.change.name());
            } else {
                self.add(&read_diff(file)?, Some(&file.description));
            }
        }
        Ok(())
    }

    /// Adds a changed file. Without a description it gets no question of its own.
    pub fn add(&mut self, diff: &FileDiff, description: Option<&str>) {
        let excerpt = Excerpt::of(diff);
        let kind = FileKind::of(&diff.path);
        self.summary_mentions.drop_found_in(diff, &excerpt);
        if self.is_checklist(&diff.path) {
            self.task_facts.note_checklist();
        } else {
            self.task_facts.read(diff, &excerpt, kind);
        }
        self.files.push(ChangedFile {
            is_routine: match kind {
                FileKind::Code => false,
                FileKind::Tests => !excerpt.removes_lines() && facts::gains_assertions(diff),
                FileKind::Docs => diff.before.is_some(),
                FileKind::Changelog => true,
            },
            path: diff.path.clone(),
            kind,
            description: description.map(|text| Description {
                text: text.to_owned(),
                facts: DescriptionFacts::new(diff, &excerpt, text),
            }),
            excerpt: (excerpt.hunk_tokens() <= self.max_excerpt_tokens).then_some(excerpt),
        });
    }

    /// Adds a generated file, which the questions about the whole change name but do not show.
    pub fn add_generated(&mut self, path: &str) {
        // Its lines may hold whatever the summary mentions.
        self.summary_mentions = Mentions::default();
        self.task_facts.note_generated_file();
        self.files.push(ChangedFile {
            path: path.to_owned(),
            kind: FileKind::Code,
            excerpt: Some(Excerpt::generated(path)),
            description: None,
            is_routine: false,
        });
    }

    /// Tells the question about the ticked items that verify has awarded `mark` to all of them.
    pub fn add_proof(&mut self, mark: ProofMark) {
        self.task_facts.note_proof(mark);
    }

    /// All the questions, in the order in which a server can reuse the most of each for the next.
    pub(crate) fn into_questions(mut self) -> Vec<QuestionContent> {
        // The question about the items starts with the first file, so that one's own question comes
        // right before it. It is the longest file of code.
        self.files.sort_by_cached_key(|file| {
            let tokens = file.excerpt.as_ref().map_or(0, Excerpt::hunk_tokens);
            (file.kind != FileKind::Code, std::cmp::Reverse(tokens))
        });
        let mut questions = self.description_questions();
        questions.reverse();
        questions.extend(self.task_question());
        questions.extend(self.summary_question());
        questions
    }

    fn is_checklist(&self, path: &str) -> bool {
        self.checklist.as_deref() == Some(path)
    }

    fn description_questions(&self) -> Vec<QuestionContent> {
        let work = self
            .files
            .iter()
            .filter(|file| !self.is_checklist(&file.path));
        let excerpts = work.filter_map(|file| file.excerpt.as_ref());
        let shown_words: HashSet<&str> = excerpts.flat_map(facts::words_of).collect();
        let described = || {
            let files = self.files.iter();
            files.filter_map(|file| Some((file, file.description.as_ref()?)))
        };
        let count = described().count();
        let bar = |kind| match kind {
            FileKind::Docs | FileKind::Changelog if count > 1 => ConfidenceBar::LOOSE,
            _ => ConfidenceBar::among_descriptions(count),
        };
        described()
            .map(|(file, description)| QuestionContent {
                subject: QuestionSubject::Description(file.path.clone()),
                excerpts: file.excerpt.clone().map(|excerpt| vec![excerpt]),
                statement: Statement::description(&description.text, file.kind),
                facts: description.facts.given(&shown_words),
                bar: bar(file.kind),
            })
            .collect()
    }

    /// The question about the ticked items. It has nothing of what the pusher says, which would
    /// persuade the model, and which could be reworded until the answer changes.
    fn task_question(&self) -> Option<QuestionContent> {
        if self.items.is_empty() {
            return None;
        }
        let excerpt = |file: &ChangedFile| {
            if file.is_routine && !self.task_facts.needs_to_see(file.kind) {
                Some(Excerpt::not_shown(&file.path, file.kind))
            } else {
                file.excerpt.clone()
            }
        };
        let is_evidence =
            |file: &&ChangedFile| self.files.len() == 1 || !self.is_checklist(&file.path);
        let titles: Vec<_> = (self.items.iter())
            .map(|item| item.trim().lines().next().unwrap_or_default())
            .collect();
        Some(QuestionContent {
            subject: QuestionSubject::Task(titles.join("; ")),
            excerpts: self.if_they_may_fit(self.files.iter().filter(is_evidence).map(excerpt)),
            statement: Statement::tasks(&self.items),
            facts: self.task_facts.facts(),
            bar: ConfidenceBar::LOOSE,
        })
    }

    /// The question that holds the summary against the descriptions, each of which is held against
    /// its diff. There is none if the summary is the only file's description.
    fn summary_question(&self) -> Option<QuestionContent> {
        if let [only] = &self.files[..]
            && let Some(description) = &only.description
            && description.text.trim() == self.summary.trim()
        {
            return None;
        }
        let excerpt = |file: &ChangedFile| match &file.description {
            Some(description) => Some(Excerpt::described(&file.path, &description.text)),
            None => file.excerpt.clone(),
        };
        Some(QuestionContent {
            subject: QuestionSubject::Summary,
            excerpts: self.if_they_may_fit(self.files.iter().map(excerpt)),
            statement: Statement::summary(&self.summary),
            facts: Vec::from_iter(self.summary_mentions.fact("summary")),
            bar: ConfidenceBar::LOOSE,
        })
    }

    /// All of `excerpts`, or `None` if they are more than any judge could be shown.
    fn if_they_may_fit(
        &self,
        excerpts: impl Iterator<Item = Option<Excerpt>>,
    ) -> Option<Vec<Excerpt>> {
        let mut tokens = 0;
        let within_limit = |excerpt: Option<Excerpt>| {
            tokens += excerpt.as_ref()?.hunk_tokens();
            excerpt.filter(|_| tokens <= self.max_excerpt_tokens)
        };
        excerpts.map(within_limit).collect()
    }
}
