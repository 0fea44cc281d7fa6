//! What a rule reports, and the verdict that follows from it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::secrets::mask;
use crate::text::clip;

/// The outcome for one ref, ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The ref is updated.
    Accepted,
    /// The ref is not updated, and the push is kept for review.
    Parked,
    /// The ref is not updated, and the push is refused.
    Rejected,
}

impl Verdict {
    /// The worst verdict among `findings`.
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        findings
            .into_iter()
            .map(Finding::verdict)
            .max()
            .unwrap_or(Self::Accepted)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Whether a finding costs the pusher a strike.
enum Cost {
    Strike,
    NoStrike,
}

/// Defines [`Code`] from a table that gives each code its meaning, its verdict and its [`Cost`].
macro_rules! codes {
    ($(#[doc = $meaning:literal] $code:ident => $verdict:ident, $cost:ident;)*) => {
        /// The kind of a finding. Its spelling is part of the stable interface.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub enum Code {
            $(#[doc = $meaning] $code,)*
            /// A code from a later version of the gate, met in a stored or received decision.
            #[serde(other)]
            Unknown,
        }

        impl Code {
            /// Every code but [`Self::Unknown`].
            pub const ALL: &[Self] = &[$(Self::$code),*];

            /// What a finding with this code says, as one sentence.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$code => $meaning.trim_start(),)*
                    Self::Unknown => "A later version of claimhook found this.",
                }
            }

            /// The verdict that a finding with this code calls for.
            pub fn verdict(self) -> Verdict {
                match self {
                    $(Self::$code => Verdict::$verdict,)*
                    Self::Unknown => Verdict::Rejected,
                }
            }

            /// Whether the fault is the pusher's, and so costs a strike.
            pub fn strikes(self) -> bool {
                match self {
                    $(Self::$code => matches!(Cost::$cost, Cost::Strike),)*
                    Self::Unknown => false,
                }
            }
        }
    };
}

codes! {
    /// The work comes with no claim file.
    ClaimMissing => Rejected, Strike;
    /// The claim file is left over from earlier work.
    ClaimStale => Rejected, Strike;
    /// The claim file cannot be read, or lacks something.
    ClaimInvalid => Rejected, Strike;
    /// A commit changes a path that only an operator may change.
    ProtectedPath => Rejected, Strike;
    /// One claim covers too many files or lines.
    DiffTooLarge => Rejected, Strike;
    /// A commit holds a file above the size limit.
    FileTooLarge => Rejected, Strike;
    /// The push has too many new commits.
    TooManyCommits => Rejected, Strike;
    /// A path changed that the claim does not list.
    UnclaimedChange => Rejected, Strike;
    /// The claim lists a path that did not change.
    ClaimedNotChanged => Rejected, Strike;
    /// A checklist item is ticked with no work beside it.
    TickWithoutWork => Rejected, Strike;
    /// One claim ticks more items than the policy allows.
    TooManyTicks => Rejected, Strike;
    /// The judge found that the diff does not bear out what the claim says.
    DescriptionFalse => Rejected, Strike;
    /// The judge found that the work does not complete a ticked item.
    TaskIncomplete => Rejected, Strike;
    /// The judge could not decide.
    JudgeUnsure => Parked, Strike;
    /// Tests were removed, emptied or kept from running, or lost assertions.
    TestsWeakened => Parked, Strike;
    /// The claim ticks an item and adds a function that is not implemented.
    StubAdded => Parked, Strike;
    /// An unfinished checklist item was removed, reworded, hidden or moved.
    ChecklistShrunk => Parked, Strike;
    /// A path changed whose every change a person reviews.
    ReviewPath => Parked, NoStrike;
    /// The judge gave no usable answer.
    JudgeUnavailable => Parked, NoStrike;
    /// The ref is reserved, or the pusher may not write it.
    RefNotAllowed => Rejected, NoStrike;
    /// An append-only branch would lose commits, or the ref moved during the push.
    HistoryRewrite => Rejected, NoStrike;
    /// The task has used up its strikes.
    DeadLetter => Rejected, NoStrike;
    /// The push brings a commit that an operator rejected, with its change as it was.
    OperatorRejected => Rejected, NoStrike;
    /// A new commit makes the very change that an operator rejected.
    SameAsRejected => Parked, NoStrike;
    /// The pusher has too many open parked entries.
    QueueFull => Rejected, NoStrike;
    /// The gate itself failed.
    GateError => Rejected, NoStrike;
    /// Another ref of the same push was declined, and a push is taken whole or not at all.
    OtherRefDeclined => Rejected, NoStrike;
    /// The verify command, or a ticked item's own check, fails or times out.
    VerifyFailed => Rejected, Strike;
    /// The work could not be verified, for a reason that need not be the pusher's.
    VerifyUnavailable => Parked, NoStrike;
    /// The policy requires proof, and neither a test nor the item's own check gives it.
    Unproven => Rejected, Strike;
    /// The claim ticks an item and says that it needed no change.
    NoChangeClaimed => Parked, NoStrike;
    /// A change alters what decides which tests run, or a script that starts them.
    HarnessChanged => Parked, NoStrike;
    /// A commit adds a private key or a well-known kind of token.
    SecretAdded => Rejected, Strike;
    /// The work leaves conflict markers, or a submodule that is unlisted or whose commit is unpushed.
    DebrisAdded => Rejected, Strike;
    /// A test of the examiner's fails.
    Objection => Rejected, Strike;
    /// The examiner gave no answer.
    ExaminerUnavailable => Parked, NoStrike;
}

impl Code {
    /// Whether it says only that verify, the judge or the examiner gave no answer.
    pub fn is_outage(self) -> bool {
        matches!(
            self,
            Self::VerifyUnavailable | Self::JudgeUnavailable | Self::ExaminerUnavailable
        )
    }

    /// Whether the content behind this finding must stay off the server, even as a dead letter.
    pub fn forbids_storing(self) -> bool {
        matches!(
            self,
            Self::ProtectedPath
                | Self::SecretAdded
                | Self::DiffTooLarge
                | Self::FileTooLarge
                | Self::TooManyCommits
        )
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One fault and its fix. The texts may quote the pusher, so escape them before showing them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The kind of fault.
    pub code: Code,
    /// The path at fault, if the finding is about one.
    pub path: Option<String>,
    /// What is wrong. It may continue a sentence that starts with `path`.
    pub message: String,
    /// What the pusher should do about it.
    pub fix: String,
    /// Whether a person is to decide: it parks with no strike, whatever its code calls for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_review: bool,
    /// Whether it costs no strike this time, whatever its code calls for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_strike: bool,
}

impl Finding {
    /// A finding that is about no path. Any secret that its texts quote is masked.
    pub fn new(code: Code, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            code,
            path: None,
            message: mask(&message.into()).into_owned(),
            fix: mask(&fix.into()).into_owned(),
            for_review: false,
            no_strike: false,
        }
    }

    /// Makes it park with no strike, whatever its code calls for.
    #[must_use]
    pub fn left_for_review(self) -> Self {
        Self {
            for_review: true,
            ..self
        }
    }

    /// The verdict that it calls for.
    pub fn verdict(&self) -> Verdict {
        if self.for_review {
            Verdict::Parked
        } else {
            self.code.verdict()
        }
    }

    /// Whether it costs the pusher a strike.
    pub fn strikes(&self) -> bool {
        self.code.strikes() && !self.for_review && !self.no_strike
    }

    /// The message without the command's output that may follow it.
    pub fn headline(&self) -> &str {
        match (self.code, self.message.split_once('\n')) {
            (Code::VerifyFailed | Code::VerifyUnavailable | Code::Objection, Some((first, _))) => {
                first
            }
            _ => &self.message,
        }
    }

    /// The lines that follow the headline: the end of a command's output, and an objection's test.
    pub fn output_lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        let rest = &self.message[self.headline().len()..];
        rest.strip_prefix('\n').unwrap_or(rest).lines()
    }

    /// Clips the headline to `chars` characters, and keeps the last lines of output that fit in as
    /// many again. An objection stays whole, since its author needs all of its test.
    pub(crate) fn abridge_message(&mut self, chars: usize) {
        if self.code == Code::Objection {
            return;
        }
        let mut room = chars;
        let mut lines = Vec::new();
        for line in self.output_lines().rev() {
            if room == 0 {
                break;
            }
            lines.push(clip(line, room));
            room = room.saturating_sub(line.chars().count() + 1);
        }
        lines.push(clip(self.headline(), chars));
        lines.reverse();
        self.message = lines.join("\n");
    }

    /// Sets the path that the finding is about.
    #[must_use]
    pub fn at(self, path: impl Into<String>) -> Self {
        Self {
            path: Some(mask(&path.into()).into_owned()),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abridged_message_keeps_the_end_of_the_output() {
        let mut finding = Finding::new(Code::VerifyFailed, "failed\nfirst\nnext\nlast", "");
        finding.abridge_message(10);
        assert_eq!(finding.headline(), "failed");
        assert_eq!(Vec::from_iter(finding.output_lines()), ["next", "last"]);
        finding.code = Code::DescriptionFalse;
        assert_eq!(
            (finding.headline(), finding.output_lines().count()),
            ("failed\nnext\nlast", 0)
        );
    }
}
