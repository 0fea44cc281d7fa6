//! The keys under which one judge's answers and refusals are stored.

use claimhook_core::policy::JudgePolicy;
use claimhook_core::text;
use serde_json::json;

use crate::prompt::Prompt;
use crate::provider::{self, Parameter};

/// Makes the keys of one model at one endpoint.
pub struct CacheKeys {
    /// Where prompts are posted, however the policy spells it.
    address: String,
    /// The model, and the settings that can change its answer.
    settings: String,
}

impl CacheKeys {
    /// The keys of the judge that `policy` describes.
    pub fn new(policy: &JudgePolicy) -> Self {
        let written = policy.url.as_deref().unwrap_or_default();
        let asks_for_confidence = policy.min_confidence > 0.0;
        Self {
            address: provider::chat_url(policy.api, written)
                .map_or_else(|| written.to_owned(), |url| url.to_string()),
            settings: json!([policy.model, policy.body, asks_for_confidence]).to_string(),
        }
    }

    /// The key of the answer to `prompt`: a digest of all that can change it.
    pub fn answer(&self, prompt: &Prompt) -> String {
        let judge = [self.address.as_str(), self.settings.as_str()];
        text::fingerprint(judge.into_iter().chain(prompt.texts()))
    }

    /// The key that stands for this model's refusal of `parameter`.
    pub fn refusal(&self, parameter: Parameter) -> String {
        text::fingerprint([&self.address, &self.settings, parameter.name()])
    }
}
