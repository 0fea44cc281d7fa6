//! The error that every operation returns: a kind, a cause and a hint.
//!
//! Code decides by the [`ErrorKind`] alone. The cause and the hint are for people, and may quote a
//! pusher, so a view escapes them.

use std::fmt::Display;

/// The result of an operation.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// What an [`Error`] wraps: another error, or a message.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why an operation stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request was understood, and a rule or a conflict stands against it.
    Declined,
    /// The request or the configuration is wrong.
    Usage,
    /// A name in the request fits nothing.
    NotFound,
    /// A name in the request fits several things.
    Ambiguous,
    /// Something outside the request failed, such as a disk, a network or a program.
    Environment,
    /// Git refused to write a ref. Another process may have moved it first.
    RefUpdate,
    /// A commit, tag or tree is above the size that is read.
    ObjectTooLarge,
}

impl ErrorKind {
    /// The exit code of a command that ends with this kind of error.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Declined | Self::ObjectTooLarge => 1,
            Self::Usage | Self::NotFound | Self::Ambiguous => 2,
            Self::Environment | Self::RefUpdate => 3,
        }
    }

    /// Whether the same request may succeed later, with nothing changed by the user.
    pub fn is_outage(self) -> bool {
        matches!(self, Self::Environment | Self::RefUpdate)
    }
}

/// An operation that stopped, with what the user can do about it.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    kind: ErrorKind,
    cause: Cause,
    hint: Option<String>,
}

impl Error {
    /// An error of any kind, with no hint.
    pub fn new(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            hint: None,
        }
    }

    /// An error of the kind [`ErrorKind::Declined`].
    pub fn declined(cause: impl Into<Cause>) -> Self {
        Self::new(ErrorKind::Declined, cause)
    }

    /// An error of the kind [`ErrorKind::Usage`].
    pub fn usage(cause: impl Into<Cause>) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    /// An error of the kind [`ErrorKind::Environment`].
    pub fn environment(cause: impl Into<Cause>) -> Self {
        Self::new(ErrorKind::Environment, cause)
    }

    /// A function for `map_err` that makes the environment error "cannot ACTION: cause".
    pub fn cannot<E: Display>(action: impl Display) -> impl FnOnce(E) -> Self {
        move |cause| Self::environment(format!("cannot {action}: {cause}"))
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// Why the operation stopped.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong. The error displays as this.
    pub fn cause(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        self.cause.as_ref()
    }

    /// What the user can do about it, as whole sentences.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}
