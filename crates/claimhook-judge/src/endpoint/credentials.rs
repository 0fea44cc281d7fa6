//! Keeps the judge's own credentials, and any other secret, out of whatever an endpoint says back.

use std::sync::LazyLock;

use claimhook_core::policy::JudgePolicy;
use claimhook_core::secrets::mask;
use claimhook_core::text;
use regex::Regex;

const HIDDEN: &str = "[hidden]";

/// The shortest value of a header or query that is hidden. Shorter ones are settings, and hiding
/// them would only garble messages.
const SHORTEST_SECRET: usize = 6;

/// The strings to hide, the longest first.
#[derive(Default)]
pub struct Credentials(Vec<String>);

impl Credentials {
    /// `api_key`, and whatever may be a credential in the policy's URLs, headers and body.
    pub fn of(policy: &JudgePolicy, api_key: Option<&str>) -> Self {
        let mut credentials = Self::default();
        credentials.add(api_key.unwrap_or_default());
        for url in policy.url.iter().chain(&policy.proxy) {
            credentials.add_url(url);
        }
        for value in policy.headers.values() {
            credentials.add_possible(value);
        }
        for (name, value) in &policy.body {
            if ["key", "token", "secret"]
                .iter()
                .any(|end| name.ends_with(end))
            {
                credentials.add(value.as_str().unwrap_or_default());
            }
        }
        credentials
    }

    /// Adds `secret` as it is, as JSON may escape it, and as a URL encodes it.
    fn add(&mut self, secret: &str) {
        if secret.is_empty() {
            return;
        }
        let encoded = secret
            .replace('+', "%2B")
            .replace('/', "%2F")
            .replace('=', "%3D");
        self.0
            .extend([secret.to_owned(), secret.replace('/', "\\/"), encoded]);
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    /// Adds the words of a value that may or may not be a credential.
    fn add_possible(&mut self, value: &str) {
        for word in value
            .split(' ')
            .filter(|word| word.len() >= SHORTEST_SECRET && *word != "Bearer")
        {
            self.add(word);
        }
    }

    /// Adds the login and the query values of `url`.
    fn add_url(&mut self, url: &str) {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let authority = address.split('/').nth(2).unwrap_or_default();
        if let Some((login, _)) = authority.rsplit_once('@') {
            // With no password, the name is the token.
            let (name, password) = login.split_once(':').unwrap_or(("", login));
            self.add_possible(name);
            self.add(password);
        }
        for (_, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            self.add_possible(value);
        }
    }

    /// `message` without secrets, on one line of at most `max_chars` characters. Clipping comes
    /// last, as it could cut a secret in two.
    pub fn hide(&self, message: &str, max_chars: usize) -> String {
        static BASIC: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"Basic [A-Za-z0-9+/]+[A-Z0-9][A-Za-z0-9+/]+=*").expect("a valid pattern")
        });

        let mut message = self.0.iter().fold(message.to_owned(), |message, secret| {
            message.replace(secret, HIDDEN)
        });
        // Providers quote a key with its middle masked.
        let starts: Vec<&str> = self
            .0
            .iter()
            .filter_map(|secret| secret.get(..SHORTEST_SECRET + 2))
            .collect();
        let is_masked = |word: &str| {
            word.contains(['*', '…']) && starts.iter().any(|start| word.contains(start))
        };
        message = message
            .split(' ')
            .map(|word| if is_masked(word) { HIDDEN } else { word })
            .collect::<Vec<_>>()
            .join(" ");
        if message.contains("Basic ") {
            message = BASIC.replace_all(&message, HIDDEN).into_owned();
        }
        let message = mask(&message);
        let words: Vec<&str> = message.split_whitespace().collect();
        text::clip(&words.join(" "), max_chars).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_hidden_before_the_clip() {
        let mut credentials = Credentials::default();
        credentials.add("sk/12+34");
        credentials.add_url("https://me:pw1@host/v1?code=abcdef&v=1");
        let message = "sk/12+34 sk\\/12+34\nsk%2F12%2B34 pw1 abcdef Basic bWU6cHcx Basic auth 1";
        assert_eq!(
            credentials.hide(message, 99),
            format!("{}Basic auth 1", "[hidden] ".repeat(6))
        );
        assert_eq!(credentials.hide("sk/12+34", 4), "[hid…");
        credentials.add("sk-live-1234567890");
        assert_eq!(
            credentials.hide("key sk-live-12***890 is over", 99),
            "key [hidden] is over"
        );
    }
}
