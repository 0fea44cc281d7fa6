//! Just enough reading of source text to find tests, assertions, skip markers and stubs, in linear
//! time and with no set-up.
//!
//! The text need not compile: a reader that loses its way finds less, and never fails.

mod assertion_reader;
mod assertions;
mod comments;
mod conflict;
mod control_flow;
mod functions;
mod go;
mod java;
mod javascript;
mod language;
mod lexer;
mod outline;
mod python;
mod rust;
mod scanner;
mod strength;
mod stub;
mod test_files;
mod token;
mod token_list;
mod unparsed;

pub(crate) use assertion_reader::{Assertion, read_assertions};
pub(crate) use assertions::{is_test_boilerplate, starts_assertion};
pub use comments::only_comments_changed;
pub(crate) use conflict::conflict_sides;
pub(crate) use control_flow::{ControlFlow, Reach};
pub(crate) use functions::{Function, function_at};
pub(crate) use language::Language;
pub(crate) use outline::{SourceOutline, TestCase};
pub(crate) use scanner::{ScannedFile, scan, test_names};
pub(crate) use strength::Strength;
pub(crate) use stub::Stub;
pub use test_files::TestPaths;
pub(crate) use test_files::TestRole;
pub(crate) use token::TokenKind;
pub(crate) use token_list::TokenList;
