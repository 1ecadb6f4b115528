//! Why a job waits.

use std::fmt;
use std::sync::Arc;

use apportion_engine::{Obstacle, Resource, Schema, Shortfall};
use apportion_resources::Quantity;

use super::job::JobId;
use super::rejection::Rejection;
use super::reservation::ReservationId;

/// Why a job waits. It prints as a sentence for the job's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// No pool has room for it now.
    #[non_exhaustive]
    Room {
        /// The resource that most pools lack, if amounts are to blame.
        shortage: Option<Shortage>,
        /// What else is in the way, such as a port or a gang's layout.
        obstacle: Option<Obstacle>,
    },
    /// It would pass the maximum of its queue, or of one above.
    Maximum(Shortage),
    /// It would pass a limit on its user or group.
    Limit(Shortage),
    /// The room that it could use is kept for this job.
    KeptFor(JobId),
    /// The room that it could use is in this advance reservation.
    Reserved(ReservationId),
    /// It would fit, but others come first.
    Turn,
    /// It has been given room, and its victims have yet to stop.
    Victims,
    /// It can never run as things stand, and [waits for growth](crate::SchedulerBuilder::wait_for_growth).
    Growth(Rejection),
}

/// Something that a job needs more of than there is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    pub(crate) resource: Option<Arc<str>>,
    pub(crate) asked: Quantity,
    pub(crate) available: Quantity,
    pub(crate) queue: Option<Arc<str>>,
    pub(crate) user: Option<Arc<str>>,
    pub(crate) group: Option<Arc<str>>,
}

impl Shortage {
    pub(crate) fn new(resource: Option<&str>, asked: Quantity, available: Quantity) -> Self {
        let resource = resource.map(Arc::from);
        Self { resource, asked, available, queue: None, user: None, group: None }
    }

    pub(crate) fn of(schema: &Schema, resource: Resource, asked: u64, available: u64) -> Self {
        Self::new(
            Some(schema.name(resource)),
            resource.quantity(asked),
            resource.quantity(available),
        )
    }

    /// The resource's name, or `None` if the shortage is in the number of apps that may run.
    pub fn resource(&self) -> Option<&str> {
        self.resource.as_deref()
    }

    /// How much the job needs.
    pub fn asked(&self) -> Quantity {
        self.asked
    }

    /// How much there is for it.
    pub fn available(&self) -> Quantity {
        self.available
    }

    /// The queue that has the maximum or limit; `None` for a shortage in the pools.
    pub fn queue(&self) -> Option<&str> {
        self.queue.as_deref()
    }

    /// The user whose limit it is.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// The group whose limit it is.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// Whose it is and where, as the end of a sentence.
    pub(crate) fn scope(&self) -> String {
        let user = self.user().map(|name| format!(" for user {name:?}"));
        let group = self.group().map(|name| format!(" for group {name:?}"));
        let queue = self.queue().map(|path| format!(" in queue {}", path.escape_debug()));
        [user, group, queue].into_iter().flatten().collect()
    }
}

impl From<&Shortfall> for Shortage {
    fn from(shortfall: &Shortfall) -> Self {
        Self::new(Some(shortfall.name()), shortfall.asked(), shortfall.available())
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.resource() {
            Some(name) => write!(f, "needs {} {name}, {} available", self.asked, self.available),
            None => f.write_str("no more apps may run"),
        }?;
        f.write_str(&self.scope())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Room { obstacle: Some(obstacle), .. } => {
                write!(f, "waits for room: a pool {obstacle}")
            }
            Self::Room { shortage: Some(shortage), .. } => write!(f, "waits for room: {shortage}"),
            Self::Room { .. } => f.write_str("waits for room"),
            Self::Maximum(shortage) => write!(f, "waits for a maximum: {shortage}"),
            Self::Limit(shortage) => write!(f, "waits for a limit: {shortage}"),
            Self::KeptFor(job) => write!(f, "the room is kept for {job}"),
            Self::Reserved(reservation) => write!(f, "the room is kept for {reservation}"),
            Self::Turn => f.write_str("waits for its turn"),
            Self::Victims => f.write_str("waits for its victims to stop"),
            Self::Growth(rejection) => write!(f, "waits for growth: {rejection}"),
        }
    }
}
