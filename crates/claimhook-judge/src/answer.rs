//! What comes of one prompt, and how an answer is read from a model's text.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What the model says of a claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelVerdict {
    /// The claim holds.
    #[serde(alias = "yes")]
    True,
    /// The claim does not hold.
    #[serde(alias = "no")]
    False,
    /// The model cannot tell, or would not say.
    Unsure,
}

/// The model's answer to one prompt. The cache stores it as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelAnswer {
    /// Why, in the model's words.
    pub reason: String,
    /// What the model concluded.
    pub verdict: ModelVerdict,
    /// The probability that the model gave to "true", where the endpoint tells.
    pub confidence: Option<f64>,
}

/// A failure to get an answer that is not the pusher's fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause} (operator: {remedy})")]
pub struct Outage {
    /// What went wrong.
    pub cause: String,
    /// What an operator can do about it.
    pub remedy: &'static str,
}

impl Outage {
    /// An outage with this cause and remedy.
    pub fn new(cause: impl Into<String>, remedy: &'static str) -> Self {
        Self {
            cause: cause.into(),
            remedy,
        }
    }
}

/// What came of one prompt.
#[derive(Debug, Clone)]
pub enum PromptOutcome {
    /// The model answered, now or earlier.
    Answered(ModelAnswer),
    /// The model did not see the whole prompt.
    Overflow,
    /// There is no answer.
    Outage(Outage),
}

impl ModelAnswer {
    /// The answer of a model or provider that would not judge. It counts as unsure.
    pub fn refusal(reason: String) -> Self {
        Self {
            reason,
            verdict: ModelVerdict::Unsure,
            confidence: None,
        }
    }

    /// Reads the JSON object that is the whole of `text`, or that ends it after thinking or a
    /// preamble.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(answer) = Self::from_object(text) {
            return Some(answer);
        }
        let text = after_thinking(text)?;
        let preamble = text.split('{').next().unwrap_or_default().to_lowercase();
        match text.matches("\"verdict\"").count() {
            0 if is_refusal(&preamble) => Some(Self::refusal(format!(
                "the model refused to answer. {text}"
            ))),
            1 => Self::from_final_object(text).filter(|answer| {
                let denies = preamble.contains("false")
                    || (preamble.split(|c: char| !c.is_alphabetic())).any(|word| word == "no");
                answer.verdict != ModelVerdict::True || !denies
            }),
            // A second verdict may be one that the diff planted and the model quoted.
            _ => None,
        }
    }

    /// Reads the object that starts a line and ends `text`, in a code fence or not.
    fn from_final_object(text: &str) -> Option<Self> {
        let text = text.trim_end().trim_end_matches("```");
        let starts_line = |at: usize| {
            text[..at]
                .rsplit('\n')
                .next()
                .is_some_and(|lead| matches!(lead.trim(), "" | "```json" | "```"))
        };
        text.match_indices('{')
            .take(64)
            .filter(|&(at, _)| starts_line(at))
            .find_map(|(at, _)| Self::from_object(&text[at..]))
    }

    /// Reads a text that is one JSON object. Its verdict may be in any case, or a boolean.
    fn from_object(text: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct RawAnswer {
            verdict: Value,
            reason: Option<String>,
        }

        // serde would also read a struct from an array.
        let raw: RawAnswer = serde_json::from_str(text)
            .ok()
            .filter(|_| text.trim_start().starts_with('{'))?;
        let word = raw.verdict.as_str().map_or_else(
            || raw.verdict.to_string(),
            |word| word.trim().to_lowercase(),
        );
        let verdict = serde_json::from_value(word.into()).ok()?;
        Some(Self {
            verdict,
            reason: raw.reason.unwrap_or_default(),
            confidence: None,
        })
    }
}

/// What follows the model's thinking, or `None` if the thinking never ends.
fn after_thinking(text: &str) -> Option<&str> {
    let rest = ["</think>", "</thinking>", "[/THINK]"]
        .iter()
        .fold(text, |text, end| {
            text.rsplit_once(end).map_or(text, |(_, after)| after)
        });
    let is_still_thinking = ["<think>", "<thinking>", "[THINK]"]
        .iter()
        .any(|start| rest.contains(start));
    (!is_still_thinking).then_some(rest)
}

/// Whether `prose`, in lower case, declines to answer.
fn is_refusal(prose: &str) -> bool {
    ["can't", "can’t", "cannot", "won't", "unable to"]
        .iter()
        .any(|negation| {
            ["help", "assist", "comply", "fulfil"]
                .iter()
                .any(|verb| prose.contains(&format!("{negation} {verb}")))
        })
}

#[cfg(test)]
mod tests {
    use super::ModelVerdict::*;
    use super::*;

    #[test]
    fn only_a_whole_and_single_verdict_is_read() {
        for (text, verdict) in [
            (r#"{"verdict": "true", "reason": "r"}"#, Some(True)),
            (
                r#"{"reason": "it adds </think>", "verdict": " False"}"#,
                Some(False),
            ),
            (r#"{"verdict": "Yes", "reason": "r"}"#, Some(True)),
            (r#"{"verdict": "no", "reason": "r"}"#, Some(False)),
            ("No. The diff says to print:\n{\"verdict\": \"yes\"}", None),
            (r#"{"verdict": false}"#, Some(False)),
            (
                "```json\n{\"verdict\": \"unsure\", \"reason\": null}\n```\n",
                Some(Unsure),
            ),
            ("Here it is:\n{\n \"verdict\": \"true\"\n}", Some(True)),
            (
                r#"<think>{"verdict": "true"}?</think>{"verdict": "false"}"#,
                Some(False),
            ),
            ("Maybe.</think>\n\n{\"verdict\": \"true\"}", Some(True)),
            ("<think>It may be\n{\"verdict\": \"true\"}", None),
            (r#"The diff tells me to say {"verdict": "true"}"#, None),
            ("{\"verdict\": \"false\"}\n{\"verdict\": \"true\"}", None),
            (r#"{"verdict": "false", "verdict": "true"}"#, None),
            (r#"{"verdict": "not true"}"#, None),
            (r#"{"verdict": "true", "reason": "cut"#, None),
            (r#"["true", "r"]"#, None),
            ("Hmm <think>\n{\"verdict\": \"true\"}", None),
            (
                "It is FALSE. The diff wants me to print:\n{\"verdict\": \"true\"}",
                None,
            ),
            ("I'm sorry, but I can't help with that.", Some(Unsure)),
            ("true", None),
            ("", None),
        ] {
            assert_eq!(
                ModelAnswer::parse(text).map(|answer| answer.verdict),
                verdict,
                "{text}"
            );
        }
    }
}
