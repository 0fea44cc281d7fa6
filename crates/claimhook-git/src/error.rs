//! This crate's error, and the kind and hint that it gets as the error of an operation.

use std::fmt::Display;
use std::io;

use claimhook_core::error::ErrorKind;

/// The largest commit, tag or tree that is read. No honest one comes near it, and a larger one
/// could exhaust memory.
pub(crate) const MAX_METADATA_BYTES: u64 = 32 << 20;

/// The result of a call to git or gix.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed call to git or gix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Git ran and failed.
    #[error("git {command} failed: {message}")]
    Git {
        /// The subcommand, such as `update-ref`.
        command: String,
        /// What git printed on standard error, or its exit status if it printed nothing.
        message: String,
    },
    /// The operating system refused something, such as a process, a file or memory.
    #[error("cannot {action}: {source}")]
    Io {
        /// What was tried, such as "run git".
        action: String,
        /// The operating system's error.
        source: io::Error,
    },
    /// The repository does not have this object.
    #[error("object {0} is missing")]
    Missing(gix::ObjectId),
    /// An object, a ref or an answer from git is malformed or too large.
    #[error("cannot read {what}: {cause}")]
    Unreadable {
        /// What was being read.
        what: String,
        /// What is wrong with it.
        cause: String,
    },
    /// gix found no room in the address space for a file.
    #[error("cannot read {0}")]
    TooLargeToMap(String),
    /// A commit, tag or tree is above the size that is read.
    #[error("cannot read the {kind} {}: it is {bytes} bytes; the limit is {MAX_METADATA_BYTES}", id.to_hex_with_len(12))]
    Oversized {
        /// The object.
        id: gix::ObjectId,
        /// Which of the three it is.
        kind: gix::objs::Kind,
        /// Its size.
        bytes: u64,
    },
}

impl Error {
    /// A function for `map_err` that makes an [`Error::Io`].
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io {
            action: action.into(),
            source,
        }
    }

    /// An [`Error::Unreadable`].
    pub(crate) fn unreadable(what: impl Display, cause: impl Display) -> Self {
        Self::Unreadable {
            what: what.to_string(),
            cause: format!("{cause:#}"),
        }
    }

    /// The error for a failure of gix to read `what` from disk, with gix's causes on one line.
    pub(crate) fn from_gix(what: impl Display, error: &gix::Error) -> Self {
        for cause in error.iter_errors() {
            if let Some(&Self::Oversized { id, kind, bytes }) = cause.downcast_ref() {
                return Self::Oversized { id, kind, bytes };
            }
        }
        let mut causes: Vec<String> = error.iter_errors().map(ToString::to_string).collect();
        causes.dedup();
        let message = causes.join(": ");
        let is_out_of_memory = error
            .iter_errors()
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| cause.kind() == io::ErrorKind::OutOfMemory);
        if is_out_of_memory {
            Self::TooLargeToMap(format!("{what}: {message}"))
        } else {
            Self::unreadable(what, message)
        }
    }
}

impl From<Error> for claimhook_core::error::Error {
    fn from(error: Error) -> Self {
        match &error {
            Error::Missing(_) => Self::environment(error).with_hint(
                "Push from a complete clone. \
                 A shallow one becomes complete with `git fetch --unshallow`.",
            ),
            Error::Git { command, .. } if command == "update-ref" => {
                Self::new(ErrorKind::RefUpdate, error)
            }
            Error::Oversized { .. } => Self::new(ErrorKind::ObjectTooLarge, error),
            Error::TooLargeToMap(_) => Self::environment(error).with_hint(
                "A pack or file is too large to map. Take any huge file out of your commits, \
                 or have an operator lift the server's `ulimit -v`.",
            ),
            _ => Self::environment(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_out_of_memory_is_told_by_kind_and_not_by_words() {
        for (kind, words, has_hint) in [
            (io::ErrorKind::OutOfMemory, "kein Speicher", true),
            (io::ErrorKind::Other, "Cannot allocate memory", false),
        ] {
            let cause = gix::Error::from_error(io::Error::new(kind, words));
            let error = claimhook_core::error::Error::from(Error::from_gix("a pack", &cause));
            assert_eq!(error.to_string(), format!("cannot read a pack: {words}"));
            assert_eq!(error.hint().is_some(), has_hint, "{words}");
        }
    }
}
