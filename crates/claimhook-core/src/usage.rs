//! The tokens and the money that an agent says it has spent, and where a night's time went.

use serde::{Deserialize, Serialize};

use crate::text::duration;

/// Counts of tokens. No token is in more than one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Read by the model, other than from the provider's cache.
    pub input: u64,
    /// Read from the provider's cache.
    pub cached: u64,
    /// Written by the model, with its reasoning.
    pub output: u64,
}

impl Tokens {
    /// These counts.
    pub fn new(input: u64, cached: u64, output: u64) -> Self {
        Self {
            input,
            cached,
            output,
        }
    }

    /// How many there are in all.
    pub fn total(self) -> u64 {
        self.input
            .saturating_add(self.cached)
            .saturating_add(self.output)
    }
}

/// What was spent, as far as the agent says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The tokens, or `None` if the agent gave none.
    pub tokens: Option<Tokens>,
    /// The cost in US dollars, or `None` if the agent gave none.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// This usage. A cost that is negative or no number is unknown.
    pub fn new(tokens: Option<Tokens>, cost_usd: Option<f64>) -> Self {
        let cost_usd = cost_usd.filter(|cost| cost.is_finite() && *cost >= 0.0);
        Self { tokens, cost_usd }
    }

    /// Whether neither the tokens nor the cost are known.
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// Adds what `other` knows.
    pub fn add(&mut self, other: Self) {
        if let Some(more) = other.tokens {
            let tokens = self.tokens.get_or_insert_default();
            tokens.input = tokens.input.saturating_add(more.input);
            tokens.cached = tokens.cached.saturating_add(more.cached);
            tokens.output = tokens.output.saturating_add(more.output);
        }
        if let Some(more) = other.cost_usd {
            // Rounded to a billionth, or eight times 0.1 would stay below a budget of 0.8.
            let sum = self.cost_usd.unwrap_or_default() + more;
            self.cost_usd = Some(((sum * 1e9).round() / 1e9).min(f64::MAX));
        }
    }
}

/// What several attempts have spent together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UsageTotal {
    /// How many attempts there were.
    pub attempts: u32,
    /// How many of them gave no cost, and so are missing from the sum.
    pub attempts_without_cost: u32,
    /// The sum of what they gave.
    #[serde(flatten)]
    pub usage: Usage,
    /// The examiner's share of that.
    #[serde(skip_serializing_if = "Usage::is_unknown")]
    pub examiner: Usage,
}

impl UsageTotal {
    /// Adds one attempt.
    pub fn add(&mut self, usage: Usage) {
        self.attempts += 1;
        self.attempts_without_cost += u32::from(usage.cost_usd.is_none());
        self.usage.add(usage);
    }

    /// The cost and the tokens for a person, such as "at least $1.20, 34,000 tokens".
    pub fn describe(&self) -> String {
        let is_partial = self.usage.cost_usd.is_some() && self.attempts_without_cost > 0;
        let prefix = if is_partial { "at least " } else { "" };
        match self.examiner.is_unknown() {
            true => format!("{prefix}{}", self.usage),
            false => format!("{prefix}{} (the examiner: {})", self.usage, self.examiner),
        }
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.cost_usd {
            Some(cost) => f.write_str(&dollars(cost))?,
            None => f.write_str("cost unknown")?,
        }
        match self.tokens {
            Some(tokens) => write!(f, ", {} tokens", with_thousands(tokens.total())),
            None => Ok(()),
        }
    }
}

/// Where time went, in seconds. What happens side by side is added up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeSpent {
    /// In which agents worked.
    pub agents: f64,
    /// For tests, at the gate and in the runner, with their installs and their waits for a free slot.
    pub tests: f64,
    /// For the judge.
    pub judge: f64,
    /// For the examiner, with the runs of its tests.
    pub examiner: f64,
    /// In which finished work waited for its turn, or a job for an outage to pass.
    pub waiting: f64,
}

impl TimeSpent {
    /// All of it together.
    pub fn total(&self) -> f64 {
        self.agents + self.tests + self.judge + self.examiner + self.waiting
    }

    /// Adds `other`.
    pub fn add(&mut self, other: Self) {
        self.agents += other.agents;
        self.tests += other.tests;
        self.judge += other.judge;
        self.examiner += other.examiner;
        self.waiting += other.waiting;
    }
}

impl std::fmt::Display for TimeSpent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [agents, tests, judge, examiner, waiting] = [
            self.agents,
            self.tests,
            self.judge,
            self.examiner,
            self.waiting,
        ]
        .map(|seconds| duration(seconds.round() as u64));
        write!(
            f,
            "agents {agents}, tests {tests}, judge {judge}, examiner {examiner}, waiting {waiting}"
        )
    }
}

/// `amount` as "$1.20". One below a cent gets more digits, so that it does not read as free.
pub fn dollars(amount: f64) -> String {
    let digits = if amount > 0.0 && amount < 0.01 { 4 } else { 2 };
    format!("${amount:.digits$}")
}

fn with_thousands(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", with_thousands(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_never_passes_off_a_part_as_the_whole() {
        let mut total = UsageTotal::default();
        total.add(Usage::new(Some(Tokens::new(1000, 30_000, 5)), Some(-1.0)));
        assert_eq!(total.describe(), "cost unknown, 31,005 tokens");
        for _ in 0..8 {
            total.add(Usage::new(None, Some(0.1)));
        }
        assert_eq!(total.usage.cost_usd, Some(0.8));
        assert_eq!(total.describe(), "at least $0.80, 31,005 tokens");
    }
}
