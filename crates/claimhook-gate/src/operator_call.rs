//! What an operator asks of a gate from a clone, and what the gate answers.

use claimhook_core::error::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ledger::LogFilter;
use crate::review::Approval;

/// One of the operations that only an operator may start.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum OperatorCall {
    /// [`approve`](crate::review::approve).
    Approve(Approval),
    /// [`reject`](crate::review::reject).
    Reject {
        /// The name of the entry.
        entry: String,
        /// Why, for the task's next attempt.
        reason: String,
    },
    /// [`retry`](crate::review::retry).
    Retry {
        /// The name of the entry; `None` for all.
        entry: Option<String>,
    },
    /// [`read_log`](crate::ledger::read_log).
    Log {
        /// Which entries.
        filter: LogFilter,
    },
}

/// The result of an [`OperatorCall`], as it travels in a decision's `answer`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OperatorAnswer {
    /// What the operation returned.
    Done(Value),
    /// Why it stopped.
    Failed {
        /// The exit code that the command would have had on the server.
        exit_code: u8,
        /// What went wrong.
        cause: String,
        /// What the operator can do about it.
        hint: Option<String>,
    },
}

impl OperatorAnswer {
    /// The answer that carries `result`.
    pub(crate) fn new(result: Result<Value>) -> Self {
        result.map_or_else(
            |error| Self::Failed {
                exit_code: error.kind().exit_code(),
                cause: error.to_string(),
                hint: error.hint().map(str::to_owned),
            },
            Self::Done,
        )
    }

    /// The result that it carries.
    pub fn into_result(self) -> Result<Value> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Failed {
                exit_code,
                cause,
                hint,
            } => {
                let kind = [ErrorKind::Declined, ErrorKind::Usage]
                    .into_iter()
                    .find(|kind| kind.exit_code() == exit_code);
                let error = Error::new(kind.unwrap_or(ErrorKind::Environment), cause);
                Err(hint.into_iter().fold(error, Error::with_hint))
            }
        }
    }
}
