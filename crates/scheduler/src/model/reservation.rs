//! Reservations, as the host makes and sees them.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::{PoolId, Request};

use super::job::JobId;

/// One advance reservation of one scheduler. Ids are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReservationId(pub(crate) u64);

impl fmt::Display for ReservationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reservation-{}", self.0)
    }
}

/// Room to keep from one time to another, for [`Scheduler::reserve`](crate::Scheduler::reserve).
///
/// It is for maintenance, and no job may use it, unless it is given a [queue](Self::queue). Other
/// jobs may use the room until it begins, if their estimates end by then. It stops no running job.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reservation {
    pub(crate) room: Extent,
    pub(crate) time: Range<Duration>,
    pub(crate) queue: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Extent {
    Pools(Vec<PoolId>),
    Amount(Request),
}

impl Reservation {
    /// The whole of these pools. The time is on the clock of [`pass`](crate::Scheduler::pass).
    pub fn pools(pools: impl IntoIterator<Item = PoolId>, time: Range<Duration>) -> Self {
        Self { room: Extent::Pools(pools.into_iter().collect()), time, queue: None }
    }

    /// As much as `request` asks for, on the pools where that will be free soonest. For more than one
    /// pool holds, make it a gang.
    pub fn amount(request: Request, time: Range<Duration>) -> Self {
        Self { room: Extent::Amount(request), time, queue: None }
    }

    /// Gives the room to the jobs of this queue and of those below it.
    pub fn queue(mut self, path: impl Into<Arc<str>>) -> Self {
        self.queue = Some(path.into());
        self
    }
}

/// Whom room is kept for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Holder {
    /// A waiting job, which is first in line for it.
    Job(JobId),
    /// A job whose victims have been asked to stop.
    Preemptor(JobId),
    /// An advance reservation.
    #[non_exhaustive]
    Advance {
        /// Its id.
        id: ReservationId,
        /// The queue that may use it; `None` for maintenance.
        queue: Option<Arc<str>>,
    },
}

/// Room that is kept, as of the last pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReservationStatus {
    pub(crate) holder: Holder,
    pub(crate) pools: Vec<PoolId>,
    pub(crate) start: Option<Duration>,
    pub(crate) end: Option<Duration>,
}

impl ReservationStatus {
    /// Whom it is for.
    pub fn holder(&self) -> &Holder {
        &self.holder
    }

    /// Its pools, in order. There are none if it keeps room only under a maximum or a limit.
    pub fn pools(&self) -> &[PoolId] {
        &self.pools
    }

    /// When it begins, so that jobs which end by then may use the room. `None` if no job may.
    pub fn start(&self) -> Option<Duration> {
        self.start
    }

    /// When it ends. A job's has no end, but lasts until the job starts.
    pub fn end(&self) -> Option<Duration> {
        self.end
    }
}

/// Why an advance reservation cannot be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReservationError(pub(crate) String);

impl fmt::Display for ReservationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot reserve: {}", self.0)
    }
}

impl std::error::Error for ReservationError {}
