//! Why a request got nothing.

use std::fmt;
use std::sync::Arc;

use apportion_resources::Quantity;

use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::limits::Full;
use crate::model::obstacle::Obstacle;
use crate::model::schema::Resource;

/// Why a request got nothing. Nothing has changed.
///
/// A refusal holds what the attempt had at hand, and costs no search or allocation of its own. For
/// the full account, see [`Snapshot::explain`](crate::Snapshot::explain).
///
/// ```
/// # use apportion_engine::{Engine, RefusalKind};
/// # let engine = Engine::builder().build()?;
/// let pool = engine.add_pool("node-1", "gpu:2")?;
/// let request = engine.request().take("gpu", 2).pool(pool).build()?;
/// let held = engine.try_allocate(&request)?;
///
/// let refusal = engine.try_allocate(&request).unwrap_err();
/// assert_eq!(refusal.kind(), RefusalKind::NotNow);
/// assert_eq!(refusal.to_string(), r#"no room now on pool "node-1": needs 2 gpu, 0 available"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    kind: RefusalKind,
    subject: Subject,
    shortfall: Option<Shortfall>,
    obstacle: Option<Obstacle>,
    is_certain: bool,
}

/// The sort of a [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RefusalKind {
    /// It would not fit even if every lease ended.
    NeverFits,
    /// There is no room at present. From an allocation, this may also be a request that never fits
    /// for a reason that takes a search to find, such as its labels.
    NotNow,
    /// It would take a queue over its maximum.
    OverQuota,
    /// The pool that it names was removed, or belongs to another engine.
    UnknownPool,
    /// The queue that it names was removed, or belongs to another engine.
    UnknownQueue,
    /// A lease to evict or resize has ended, or belongs to another engine.
    UnknownLease,
    /// The call makes no sense; the message says why.
    Invalid,
    /// The engine holds as many leases as it can.
    Limit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    /// With the name of a pool that the obstacle is about, as an example.
    Cluster(Option<Arc<str>>),
    Pool(PoolId, Arc<str>),
    UnknownPool(PoolId),
    Queue(QueueId, Arc<str>),
    Lease(LeaseId),
    Call(&'static str),
}

/// A resource of which there was too little.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub(crate) resource: Resource,
    pub(crate) name: Arc<str>,
    pub(crate) asked: u64,
    pub(crate) available: u64,
}

impl Shortfall {
    /// The resource.
    pub fn resource(&self) -> Resource {
        self.resource
    }

    /// The resource's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How much was asked for.
    pub fn asked(&self) -> Quantity {
        self.resource.quantity(self.asked)
    }

    /// How much there was in the form asked for: on one device for a share, and the longest run for
    /// ids in a row. For [`RefusalKind::NeverFits`], the capacity; and in the explanation of a
    /// request that is larger than a queue's maximum, that maximum.
    pub fn available(&self) -> Quantity {
        self.resource.quantity(self.available)
    }
}

impl Refusal {
    #[inline]
    pub(crate) fn new(kind: RefusalKind, subject: Subject, shortfall: Option<Shortfall>) -> Self {
        Self { kind, subject, shortfall, obstacle: None, is_certain: true }
    }

    pub(crate) fn because(self, obstacle: Option<Obstacle>) -> Self {
        Self { obstacle, ..self }
    }

    pub(crate) fn uncertain(self) -> Self {
        Self { is_certain: false, ..self }
    }

    /// Whether it says that no pool fits, which need not have been so at any one instant.
    pub(crate) fn is_of_search(&self) -> bool {
        matches!(self.subject, Subject::Cluster(_))
    }

    pub(crate) fn invalid(cause: &'static str) -> Self {
        Self::new(RefusalKind::Invalid, Subject::Call(cause), None)
    }

    pub(crate) fn foreign_request() -> Self {
        Self::invalid("the request was built for another engine")
    }

    pub(crate) fn unknown_pool(pool: PoolId) -> Self {
        Self::new(RefusalKind::UnknownPool, Subject::UnknownPool(pool), None)
    }

    pub(crate) fn unknown_queue() -> Self {
        let cause = "the queue was removed, or belongs to another engine";
        Self::new(RefusalKind::UnknownQueue, Subject::Call(cause), None)
    }

    pub(crate) fn lease_ended(lease: LeaseId) -> Self {
        Self::new(RefusalKind::UnknownLease, Subject::Lease(lease), None)
    }

    /// The sort of refusal.
    #[inline]
    pub fn kind(&self) -> RefusalKind {
        self.kind
    }

    /// Whether the same call may succeed once other leases have ended.
    pub fn is_temporary(&self) -> bool {
        matches!(self.kind, RefusalKind::NotNow | RefusalKind::OverQuota)
    }

    /// False if a gang may fit in an arrangement that was not tried. That takes
    /// [unlike members](crate::RequestBuilder::with), or an unusual mix of rules about
    /// [groups](crate::RequestBuilder::same_group). Every other refusal is certain.
    pub fn is_certain(&self) -> bool {
        self.is_certain
    }

    /// The resource that fell short. A search of many pools that finds no room names none.
    pub fn shortfall(&self) -> Option<&Shortfall> {
        self.shortfall.as_ref()
    }

    /// What stood in the way, besides amounts: a label, a taint, a port or a rule. After a search of
    /// many pools, this is what stopped one of them, which the message names.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.obstacle.as_ref()
    }

    /// The named pool that refused.
    pub fn pool(&self) -> Option<PoolId> {
        match self.subject {
            Subject::Pool(pool, _) | Subject::UnknownPool(pool) => Some(pool),
            _ => None,
        }
    }

    /// The queue whose maximum would be passed: the request's own, or an ancestor.
    pub fn queue(&self) -> Option<QueueId> {
        match self.subject {
            Subject::Queue(queue, _) => Some(queue),
            _ => None,
        }
    }

    /// The lease that had ended.
    pub fn lease(&self) -> Option<LeaseId> {
        match self.subject {
            Subject::Lease(lease) => Some(lease),
            _ => None,
        }
    }
}

impl From<Full> for Refusal {
    fn from(_: Full) -> Self {
        Self::new(
            RefusalKind::Limit,
            Subject::Call("the engine holds as many leases as it can"),
            None,
        )
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict =
            if self.kind == RefusalKind::NeverFits { "never fits" } else { "no room now" };
        match (&self.subject, &self.obstacle) {
            (Subject::Cluster(None), Some(rule)) => {
                write!(f, "{verdict} in the cluster to ").and_then(|()| rule.fmt_rule(f))
            }
            (Subject::Cluster(_), _) => write!(f, "{verdict} in the cluster"),
            (Subject::Pool(_, name), Some(obstacle)) => write!(f, "pool {name:?} {obstacle}"),
            (Subject::Pool(_, name), None) => write!(f, "{verdict} on pool {name:?}"),
            (Subject::UnknownPool(pool), _) => {
                write!(f, "{pool} was removed, or belongs to another engine")
            }
            (Subject::Queue(_, path), _) => write!(f, "over the quota of queue {path}"),
            (Subject::Lease(lease), _) => write!(f, "lease {lease} has ended"),
            (Subject::Call(cause), _) => f.write_str(cause),
        }?;
        self.shortfall.iter().try_for_each(|shortfall| write!(f, ": {shortfall}"))?;
        if let (Subject::Cluster(Some(name)), Some(obstacle)) = (&self.subject, &self.obstacle) {
            write!(f, "; pool {name:?}, for one, {obstacle}")?;
        }
        if self.is_certain { Ok(()) } else { f.write_str(" (not every arrangement was tried)") }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "needs {} {}, {} available", self.asked(), self.name, self.available())
    }
}

impl std::error::Error for Refusal {}
