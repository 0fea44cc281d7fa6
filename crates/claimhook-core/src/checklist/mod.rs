//! The Markdown task list.
