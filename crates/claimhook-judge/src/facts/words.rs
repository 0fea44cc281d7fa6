//! Splits code or prose into words.

/// The names and whole numbers in `text`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The first letters of each part of each name, so that "encoded" meets `urlEncoding`.
pub fn stems(text: &str) -> impl Iterator<Item = String> {
    let parts = words(text)
        .flat_map(|word| word.split('_'))
        .flat_map(|word| {
            word.as_bytes()
                .chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()))
        });
    parts.map(|part| {
        let singular = part.strip_suffix(b"s").unwrap_or(part);
        String::from_utf8_lossy(&singular[..singular.len().min(5)]).to_lowercase()
    })
}
