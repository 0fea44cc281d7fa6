//! What an operator asks of a gate from a clone, and what the gate answers.

use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::operation::Reporter;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::gate::Gate;
use crate::identity::Operator;
use crate::ledger::{LogFilter, read_log};
use crate::review::{Approval, RetryTarget, approve, reject, retry, send_back, test_ahead};

/// One of the operations that only an operator may start.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum OperatorCall {
    /// [`approve`].
    Approve(Approval),
    /// [`test_ahead`].
    TestAhead {
        /// The full names of the entries.
        entries: Vec<String>,
    },
    /// [`reject`].
    Reject {
        /// The name of the entry.
        entry: String,
        /// Why, for the task's next attempt.
        reason: String,
    },
    /// [`send_back`].
    SendBack {
        /// The name of the entry.
        entry: String,
        /// What the agent is to be told.
        reason: Option<String>,
    },
    /// [`retry`].
    Retry {
        /// The name of the entry; `None` for all.
        entry: Option<String>,
    },
    /// [`read_log`].
    Log {
        /// Which entries.
        filter: LogFilter,
    },
}

impl OperatorCall {
    /// Runs the operation for `operator`, and returns its result.
    pub fn carry_out(
        self,
        gate: &Gate,
        operator: &Operator,
        reporter: &dyn Reporter,
    ) -> Result<Value> {
        Ok(match self {
            Self::Approve(approval) => json!(approve(gate, operator, &approval, reporter)?),
            Self::TestAhead { entries } => json!(test_ahead(gate, &entries, reporter)?),
            Self::Reject { entry, reason } => json!(reject(gate, operator, &entry, &reason, None)?),
            Self::SendBack { entry, reason } => {
                json!(send_back(gate, operator, &entry, reason.as_deref())?)
            }
            Self::Retry { entry } => {
                let target = (entry.as_deref()).map_or(RetryTarget::All, RetryTarget::Named);
                json!(retry(gate, operator, target, reporter, |_| {})?)
            }
            Self::Log { filter } => json!(read_log(gate.ledger(), &filter)?),
        })
    }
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
