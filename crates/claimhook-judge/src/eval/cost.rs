//! The time, requests and tokens that answers took.

use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::endpoint::Usage;

/// What the answers of one case, or of a whole run, cost.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct EvalCost {
    /// The time spent waiting for the judge.
    pub seconds: f64,
    /// The requests sent, retries included.
    pub requests: u64,
    /// The tokens that the endpoint says it read.
    pub prompt_tokens: u64,
    /// The tokens that the endpoint says it wrote.
    pub reply_tokens: u64,
}

impl EvalCost {
    /// What was spent between two readings of a judge's usage.
    pub(super) fn between(before: Usage, after: Usage, elapsed: Duration) -> Self {
        Self {
            seconds: elapsed.as_secs_f64(),
            requests: after.requests - before.requests,
            prompt_tokens: after.prompt_tokens - before.prompt_tokens,
            reply_tokens: after.reply_tokens - before.reply_tokens,
        }
    }
}

impl AddAssign for EvalCost {
    fn add_assign(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.requests = self.requests.saturating_add(other.requests);
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.reply_tokens = self.reply_tokens.saturating_add(other.reply_tokens);
    }
}
