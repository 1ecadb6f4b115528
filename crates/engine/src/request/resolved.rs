//! A request, ready to allocate.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::cluster::ask::Ask;
use crate::cluster::policy::Policy;
use crate::cluster::queue::Charge;
use crate::model::id::QueueId;

/// What a lease is to hold. Build it once with [`Engine::request`](crate::Engine::request), and
/// allocate it any number of times, from any thread.
///
/// Cloning is cheap. Two requests are equal if they ask for the same, of the same engine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request(pub(crate) Arc<Spec>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spec {
    pub(crate) incarnation: u32,
    pub(crate) asks: Vec<Ask>,
    pub(crate) members: usize,
    pub(crate) total: Box<[u64]>,
    pub(crate) queue: Option<QueueId>,
    pub(crate) policy: Option<SharedPolicy>,
    pub(crate) distinct_pools: bool,
    pub(crate) spread_over: Option<Box<str>>,
    pub(crate) within: Option<Box<str>>,
    /// `total`, as a queue counts it.
    pub(crate) charge: Charge,
    pub(crate) names_high_device: bool,
    /// One member with no preferences, which the fast path can place.
    pub(crate) is_fast: bool,
}

impl Request {
    /// The number of members: 1 unless it is a gang.
    pub fn members(&self) -> usize {
        self.0.members
    }

    /// What its members ask for, with like members together.
    pub fn asks(&self) -> &[Ask] {
        &self.0.asks
    }

    /// The units that all its members ask for, by [`Resource::index`](crate::Resource::index).
    pub fn total_units(&self) -> &[u64] {
        &self.0.total
    }

    /// The queue that it charges.
    pub fn queue(&self) -> Option<QueueId> {
        self.0.queue
    }

    /// Whether no two members may share a pool.
    pub fn has_distinct_pools(&self) -> bool {
        self.0.distinct_pools
    }

    /// The label whose values its members are spread over.
    pub fn spread_over(&self) -> Option<&str> {
        self.0.spread_over.as_deref()
    }

    /// The label of which its members' pools must all have one value.
    pub fn within(&self) -> Option<&str> {
        self.0.within.as_deref()
    }
}

/// A policy that is equal only to itself.
pub(crate) struct SharedPolicy(pub(crate) Box<dyn Policy>);

impl PartialEq for SharedPolicy {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for SharedPolicy {}

impl Hash for SharedPolicy {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl fmt::Debug for SharedPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Policy")
    }
}
