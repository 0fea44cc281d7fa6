//! Token counts without the model's tokenizer.

/// An estimate on the high side of the tokens in `text`, for fitting it into a context.
pub(crate) fn at_most(text: &str) -> usize {
    // Each character costs some sixths of a token.
    let mut sixths = 0;
    let mut previous = '\n';
    for c in text.chars() {
        sixths += match c {
            ' ' | '\t' if c == previous => 1,
            ' ' => 1,
            'a'..='z' if previous.is_ascii_alphabetic() => 1,
            'a'..='z' => 4,
            _ if c.is_ascii() => 6,
            _ => 3 * c.len_utf8(),
        };
        previous = c;
    }
    sixths.div_ceil(6)
}

/// The fewest tokens that `text` can have. Tokenizers split at white space and before punctuation,
/// so no word shares a token with the next.
pub(crate) fn at_least(text: &str) -> usize {
    let words = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '\'');
    words
        .filter(|word| word.bytes().any(|byte| byte.is_ascii_alphanumeric()))
        .count()
}

/// The part of a context that is kept for the reply, thinking included.
pub(crate) fn for_reply(context_tokens: usize) -> usize {
    (context_tokens / 8).min(4096)
}
