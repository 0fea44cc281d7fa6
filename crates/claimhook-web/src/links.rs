//! The addresses of the pages.

/// `path` with a query of these `pairs`, whatever their text.
pub fn link(path: &str, pairs: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    format!("{path}?{query}")
}

/// The page of the entry with the ref `name`.
pub fn entry(repository: &str, name: &str) -> String {
    link("/entry", &[("repo", repository), ("name", name)])
}

/// The page `path`, such as `/progress`, for one branch of a repository, or else for its usual one.
pub fn of_branch(path: &str, repository: &str, branch: Option<&str>) -> String {
    match branch {
        Some(branch) => link(path, &[("repo", repository), ("branch", branch)]),
        None => link(path, &[("repo", repository)]),
    }
}

/// The story of the item with this `title`.
pub fn story(repository: &str, branch: &str, title: &str) -> String {
    link(
        "/item",
        &[("repo", repository), ("branch", branch), ("item", title)],
    )
}
