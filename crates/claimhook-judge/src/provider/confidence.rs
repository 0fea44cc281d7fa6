//! How sure a model was of a verdict, from the probabilities of its tokens.

use serde_json::Value;

/// The share of "yes", or "true", among the three verdicts, at the token where the model chose. `None` if
/// `tokens`, a list in the form that OpenAI and Ollama share, does not tell.
pub fn of_true(tokens: &Value) -> Option<f64> {
    const KEY: &str = "\"verdict\"";

    let tokens = tokens.as_array()?;
    let text: String = tokens.iter().map(token_text).collect();
    let after_key = text.rfind(KEY)? + KEY.len();
    let word = after_key + text[after_key..].find(|c: char| c.is_ascii_alphabetic())?;
    let mut end = 0;
    let chosen = tokens.iter().find(|token| {
        end += token_text(token).len();
        end > word
    })?;
    let probability_of = |spellings: &[&str]| -> f64 {
        let begins = |candidate: &&Value| {
            let start = token_text(candidate)
                .trim_matches(|c: char| !c.is_ascii_alphabetic())
                .to_lowercase();
            !start.is_empty() && spellings.iter().any(|word| word.starts_with(&start))
        };
        let candidates = chosen["top_logprobs"].as_array().into_iter().flatten();
        candidates
            .filter(begins)
            .filter_map(|candidate| candidate["logprob"].as_f64())
            .map(f64::exp)
            .sum()
    };
    let [yes, no, unsure] =
        [&["yes", "true"][..], &["no", "false"], &["unsure"]].map(probability_of);
    Some(yes / (yes + no + unsure)).filter(|share| share.is_finite())
}

fn token_text(token: &Value) -> &str {
    token["token"].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_verdict_count_together() {
        let top = [
            ("yes", 0.4),
            (" \"True", 0.2),
            ("fal", 0.1),
            ("uns", 0.1),
            ("\n", 0.2),
        ]
        .map(|(token, probability)| json!({"token": token, "logprob": f64::ln(probability)}));
        let tokens = json!([
            {"token": "{\"reason\": \"true\", \"ver"}, {"token": "dict\":"}, {"token": " \""},
            {"token": "true", "top_logprobs": top}, {"token": "\"}"},
        ]);
        assert!((of_true(&tokens).unwrap() - 0.75).abs() < 1e-9);
    }

    #[test]
    fn missing_probabilities_are_no_doubt() {
        for tokens in [
            json!(null),
            json!([]),
            json!([{"token": "{\"verdict\": \"true\"}", "top_logprobs": []}]),
        ] {
            assert_eq!(of_true(&tokens), None);
        }
    }
}
