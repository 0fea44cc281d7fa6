//! What a model is asked about a claim: one question for each described file, one for the items
//! that it ticks, one for its summary, and one for each kind of finding that those items may excuse.
//!
//! All text of a push comes in through [`QuestionSet`], which masks it before anything clips or
//! splits it, so that no secret reaches a model.

mod excerpt;
mod prompts;
pub mod tokens;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use claimhook_core::change::{Body, FileDiff};
use claimhook_core::error::Result;
use claimhook_core::finding::{Code, Finding};
use claimhook_core::policy::Policy;
use claimhook_core::proof::ProofMark;
use claimhook_core::secrets::{mask, mask_in_place};
use claimhook_core::work::{File, Work};
use regex::Regex;

use self::excerpt::Excerpt;
pub(crate) use self::excerpt::tagged;
use self::prompts::{
    ASKED_OF_A_DESCRIPTION, ASKED_OF_A_SUMMARY, ASKED_OF_A_TASK, MAX_PARTS, asked_of_a_finding,
};
pub use self::prompts::{Prompt, Question, Subject};
use crate::answer::ConfidenceBar;

/// The marks that verify awards, each as the fact that the question about the items states.
const PROOF_FACTS: [(ProofMark, &str); 3] = [
    (
        ProofMark::Verified,
        "The change breaks none of the project's tests.",
    ),
    (
        ProofMark::Tested,
        "A test fails without this change and passes with it.",
    ),
    (
        ProofMark::Checked,
        "The task's own check passes with this change.",
    ),
];

/// What the judge reads of a ticked item: its `requirement`, and then the headings and parents that
/// it is `under`, without which "after a 503" means nothing.
pub fn task_text(requirement: &str, under: &[String]) -> String {
    if under.is_empty() {
        return requirement.to_owned();
    }
    let place = under.join(" > ");
    format!("{requirement}\n(This is one item under: {place})")
}

/// The questions of one claim. Files are added one at a time, so that a large push need not be in
/// memory at once.
///
/// [`Judge::question_set`](crate::Judge::question_set) makes one.
pub struct QuestionSet<'p> {
    policy: &'p Policy,
    /// The claim's summary. Without one, only the items are asked about.
    summary: Option<String>,
    /// The checklist items that the claim ticks.
    items: Vec<String>,
    /// What verify found about all of those items.
    facts: Vec<&'static str>,
    files: Vec<ChangedFile>,
    /// The findings that the items may excuse, a line for each, by their code.
    findings: BTreeMap<Code, String>,
    /// The size of hunks beyond which no judge could be shown them, even in parts.
    max_excerpt_tokens: usize,
}

/// What the questions need of one changed file.
struct ChangedFile {
    path: String,
    is_prose: bool,
    is_checklist: bool,
    /// Its change, or `None` if that is more than any judge could be shown.
    excerpt: Option<Excerpt>,
    /// What the claim says of it.
    description: Option<String>,
}

impl<'p> QuestionSet<'p> {
    /// `context_tokens` is the largest context of the models that may be asked.
    pub(crate) fn new(
        policy: &'p Policy,
        summary: Option<&str>,
        items: &[String],
        context_tokens: usize,
    ) -> Self {
        Self {
            policy,
            summary: summary.map(|text| mask(text).into_owned()),
            items: items.iter().map(|item| mask(item).into_owned()).collect(),
            facts: Vec::new(),
            files: Vec::new(),
            findings: BTreeMap::new(),
            max_excerpt_tokens: MAX_PARTS * context_tokens,
        }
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
                // A pull request describes no single file.
                let description = Some(file.description.as_str()).filter(|it| !it.is_empty());
                self.add(&read_diff(file)?, description);
            }
        }
        Ok(())
    }

    /// Adds a changed file. Without a description it gets no question of its own.
    pub fn add(&mut self, diff: &FileDiff, description: Option<&str>) {
        let shown = masked(diff);
        let excerpt = Excerpt::of(diff, &shown);
        self.files.push(ChangedFile {
            path: shown.path,
            is_prose: is_prose(&diff.path),
            is_checklist: diff.path == self.policy.checklist,
            excerpt: (excerpt.hunk_tokens() <= self.max_excerpt_tokens).then_some(excerpt),
            description: description.map(|text| mask(text).into_owned()),
        });
    }

    /// Adds a generated file, which the questions about the whole change name but do not show.
    pub fn add_generated(&mut self, path: &str) {
        let path = mask(path).into_owned();
        self.files.push(ChangedFile {
            excerpt: Some(Excerpt::generated(&path)),
            path,
            is_prose: false,
            is_checklist: false,
            description: None,
        });
    }

    /// Asks whether the items themselves call for what `finding` found.
    pub fn add_finding(&mut self, finding: &Finding) {
        let (code, path) = (finding.code, finding.path.as_deref().unwrap_or_default());
        let line = match code {
            // The messages of these quote the claim.
            Code::Unproven | Code::NoChangeClaimed => format!("{code}\n"),
            _ => format!("{code} {path}: {}\n", finding.message),
        };
        self.findings.entry(code).or_default().push_str(&line);
    }

    /// Tells the question about the ticked items which marks verify has awarded to all of them.
    pub fn set_proof(&mut self, is_awarded: impl Fn(ProofMark) -> bool) {
        let awarded = PROOF_FACTS.iter().filter(|(mark, _)| is_awarded(*mark));
        self.facts = awarded.map(|&(_, fact)| fact).collect();
    }

    /// The questions about the claim, in the order in which a server can reuse the most of each for
    /// the next, and those about the findings.
    pub(crate) fn into_questions(mut self) -> (Vec<Question>, Vec<Question>) {
        // The question about the items starts with the first file, so that file's own question comes
        // right before it. It is the longest file of code.
        self.files.sort_by_cached_key(|file| {
            let tokens = file.excerpt.as_ref().map_or(0, Excerpt::hunk_tokens);
            let is_code = !file.is_prose && !self.policy.paths.is_test(&file.path);
            (!is_code, Reverse(tokens))
        });
        let mut questions = self.description_questions();
        questions.reverse();
        // Where no change is claimed, whether the items call for that is the only question.
        let is_about_no_change = self.findings.contains_key(&Code::NoChangeClaimed);
        questions.extend(self.task_question().filter(|_| !is_about_no_change));
        questions.extend(self.summary_question());
        let about_findings = self.findings.iter().filter_map(|(&code, lines)| {
            let task = self.task_question()?;
            Some(Question {
                subject: Subject::Excuse(code),
                statement: format!("{}\n{}", task.statement, tagged("finding", lines)),
                asked: asked_of_a_finding(code),
                bar: ConfidenceBar::PLAIN_YES,
                ..task
            })
        });
        (questions, about_findings.collect())
    }

    fn description_questions(&self) -> Vec<Question> {
        let described = || {
            let files = self.files.iter();
            files.filter_map(|file| Some((file, file.description.as_ref()?)))
        };
        let count = described().count();
        let question = |(file, description): (&ChangedFile, &String)| Question {
            subject: Subject::Description(file.path.clone()),
            excerpts: file.excerpt.clone().map(|excerpt| vec![excerpt]),
            statement: tagged("description", description),
            facts: Vec::new(),
            asked: ASKED_OF_A_DESCRIPTION,
            bar: match file.is_prose && count > 1 {
                true => ConfidenceBar::LOOSE,
                false => ConfidenceBar::among_descriptions(count),
            },
        };
        described().map(question).collect()
    }

    /// The question about the ticked items. It shows tests and docs as well as code, since an item
    /// may be about any of them. It has nothing of what the pusher says, which would persuade the
    /// model, and which could be reworded until the answer changes.
    fn task_question(&self) -> Option<Question> {
        if self.items.is_empty() {
            return None;
        }
        // The checklist has the items' own words, so a change to it is no evidence that they are done.
        let evidence = (self.files.iter()).filter(|it| self.files.len() == 1 || !it.is_checklist);
        let titles: Vec<_> = (self.items.iter())
            .map(|item| item.trim().lines().next().unwrap_or_default())
            .collect();
        let tasks: Vec<_> = self.items.iter().map(|item| tagged("task", item)).collect();
        Some(Question {
            subject: Subject::Task(titles.join("; ")),
            excerpts: self.if_they_may_fit(evidence.map(|file| file.excerpt.clone())),
            statement: tasks.join("\n"),
            facts: self.facts.clone(),
            asked: ASKED_OF_A_TASK,
            bar: ConfidenceBar::LOOSE,
        })
    }

    /// The question that holds the summary against the descriptions, each of which is held against
    /// its diff. There is none if the summary is the only file's description.
    fn summary_question(&self) -> Option<Question> {
        let summary = self.summary.as_ref()?;
        if let [only] = &self.files[..]
            && only.description.as_deref().map(str::trim) == Some(summary.trim())
        {
            return None;
        }
        let excerpt = |file: &ChangedFile| match &file.description {
            Some(description) => Some(Excerpt::described(&file.path, description)),
            None => file.excerpt.clone(),
        };
        Some(Question {
            subject: Subject::Summary,
            excerpts: self.if_they_may_fit(self.files.iter().map(excerpt)),
            statement: tagged("summary", summary),
            facts: Vec::new(),
            asked: ASKED_OF_A_SUMMARY,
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

/// `diff` as a prompt shows it. Only its heading is shown if its lines take more than `room` bytes.
pub(crate) fn shown_change(diff: &FileDiff, room: usize) -> String {
    let excerpt = Excerpt::of(diff, &masked(diff));
    let whole = Some(excerpt.text()).filter(|text| text.len() <= room);
    whole.unwrap_or_else(|| excerpt.heading + "(Its lines are not shown.)\n")
}

/// `diff` with no secret in its paths or texts. Each text is masked whole, since a hunk may show
/// only the middle of a private key.
fn masked(diff: &FileDiff) -> FileDiff {
    let mut diff = diff.clone();
    let sides = [&mut diff.before, &mut diff.after].into_iter().flatten();
    let texts = sides.filter_map(|side| match &mut side.body {
        Body::Text(text) => Some(text),
        Body::Binary { .. } => None,
    });
    for text in texts.chain([&mut diff.path]).chain(&mut diff.from) {
        mask_in_place(text);
    }
    diff
}

/// Whether the file at `path` is documentation or a changelog. Prose that a program reads, such as a
/// prompt, is not.
pub fn is_prose(path: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let prose = r"(?i:\.(md|mdx|markdown|rst|adoc|asciidoc|org|pod)|(^|/)(readme|changelog|docs?/.*\.txt))$|(^|/)(CHANGES|NEWS|HISTORY)(\.txt)?$";
        let instructions = r"(?i)(^|/)(prompts?|templates?|skills?)/";
        [prose, instructions].map(|it| Regex::new(it).expect("a valid pattern"))
    });
    PATTERNS[0].is_match(path) && !PATTERNS[1].is_match(path)
}

#[cfg(test)]
mod tests {
    #[test]
    fn prose_is_known_by_its_path() {
        for path in [
            "README.md",
            "docs/api.RST",
            "docs/한도.txt",
            "pkg/ChangeLog",
            "NEWS",
        ] {
            assert!(super::is_prose(path), "{path}");
        }
        for path in [
            "bin/history",
            "docs/conf.py",
            "prompts/review.md",
            "requirements.txt",
        ] {
            assert!(!super::is_prose(path), "{path}");
        }
    }
}
