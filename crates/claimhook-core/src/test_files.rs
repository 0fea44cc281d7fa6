//! Telling from its path whether a file belongs to a project's tests.

/// Whether `path` is a test in the usual layouts. It gives way to `Paths::is_test`.
pub fn is_test_file(path: &str) -> bool {
    crate::source::TestPaths::default().contains(path)
}

/// Whether `path` is code under test in the usual layouts. It gives way to `Paths::is_source`.
pub fn is_source_file(path: &str) -> bool {
    crate::harness::is_source(&crate::source::TestPaths::default(), path)
}
