//! Why a job cannot run at all.

use std::fmt;
use std::sync::Arc;

use super::reason::Shortage;

/// Why a job cannot run. It prints as a sentence for the job's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    kind: RejectionKind,
    message: Arc<str>,
    shortage: Option<Arc<Shortage>>,
}

/// The sort of a [`Rejection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectionKind {
    /// Even an idle cluster has no room for it.
    NeverFits,
    /// It is larger than the maximum of its queue, or of one above.
    OverQueueMax,
    /// It is larger than a limit on its user or group.
    OverLimit,
    /// Its queue cannot be created, or the engine will not take its request or key.
    Invalid,
    /// Its queue does not exist, and the scheduler is [strict](crate::SchedulerBuilder::strict).
    UnknownQueue,
}

impl Rejection {
    pub(crate) fn new(kind: RejectionKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string().into(), shortage: None }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(RejectionKind::Invalid, message)
    }

    pub(crate) fn short_of(self, shortage: Option<Shortage>) -> Self {
        Self { shortage: shortage.map(Arc::new), ..self }
    }

    /// The sort of rejection.
    pub fn kind(&self) -> RejectionKind {
        self.kind
    }

    /// What it asks too much of, where one thing is to blame.
    pub fn shortage(&self) -> Option<&Shortage> {
        self.shortage.as_deref()
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Rejection {}
