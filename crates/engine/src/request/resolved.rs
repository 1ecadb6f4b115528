//! A request, ready to allocate.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::draft::add_up;
use super::gang::check_size;
use crate::cluster::ask::Ask;
use crate::cluster::label::Label;
use crate::cluster::policy::Policy;
use crate::cluster::queue::Charge;
use crate::model::error::Error;
use crate::model::frame::Frame;
use crate::model::id::QueueId;
use crate::model::obstacle::{Obstacle, ObstacleKind};
use crate::model::schema::Schema;

/// What a lease is to hold. Build it once with [`Engine::request`](crate::Engine::request), and
/// allocate it any number of times, from any thread.
///
/// Cloning is cheap. Two requests are equal if they ask for the same, of the same engine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request(pub(crate) Arc<Spec>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spec {
    pub(crate) incarnation: u32,
    pub(crate) asks: Vec<Ask>,
    /// The least, as in `total` and `charge`.
    pub(crate) members: usize,
    /// The place of the ask that has optional members.
    pub(crate) elastic: Option<usize>,
    /// As it was when the request was built.
    pub(crate) schema: Schema,
    pub(crate) total: Box<[u64]>,
    pub(crate) queue: Option<QueueId>,
    pub(crate) policy: Option<SharedPolicy>,
    pub(crate) distinct_pools: bool,
    /// Keys alone.
    pub(crate) spread_over: Option<Label>,
    pub(crate) within: Option<Label>,
    /// `total`, as a queue counts it.
    pub(crate) charge: Charge,
    pub(crate) names_high_device: bool,
    /// One member with no preferences, which the fast path can place.
    pub(crate) is_fast: bool,
}

impl Spec {
    pub(super) fn blank(frame: &Frame) -> Self {
        Self {
            incarnation: frame.incarnation,
            asks: Vec::new(),
            members: 0,
            elastic: None,
            schema: frame.schema.clone(),
            total: Box::default(),
            queue: None,
            policy: None,
            distinct_pools: false,
            spread_over: None,
            within: None,
            charge: Charge::default(),
            names_high_device: false,
            is_fast: false,
        }
    }

    pub(super) fn is_blank(&self) -> bool {
        let has_rules = self.distinct_pools || self.spread_over.is_some() || self.within.is_some();
        self.asks.is_empty() && self.queue.is_none() && self.policy.is_none() && !has_rules
    }

    pub(super) fn check_may_copy(&self, whole: &Request) -> Result<(), Error> {
        if whole.0.incarnation != self.incarnation {
            Err(Error::invalid("the whole request was built for another engine"))
        } else if !self.is_blank() {
            Err(Error::invalid("a copy or a part of a request must be the first thing asked for"))
        } else {
            Ok(())
        }
    }

    /// Works out all that follows from its asks.
    pub(super) fn finish(mut self, Frame { schema, layout, .. }: &Frame) -> Result<Self, Error> {
        self.schema.clone_from(schema);
        self.members = self.asks.iter().map(|ask| ask.count).sum();
        self.elastic = self.asks.iter().position(|ask| ask.optional > 0);
        if self.asks.iter().filter(|ask| ask.optional > 0).count() > 1 {
            return Err(Error::invalid("only one kind of member in a gang can be elastic"));
        }
        check_size(self.members + self.optional())?;

        self.total = vec![0; schema.len()].into();
        let too_large = || Error::invalid("the gang's total is too large");
        for Ask { count, demand, .. } in &mut self.asks {
            if demand.units.len() < schema.len() {
                let units = demand.units.iter().copied().chain(std::iter::repeat(0));
                demand.units = units.take(schema.len()).collect();
            }
            add_up(&mut self.total, &demand.units, *count).ok_or_else(too_large)?;
        }
        if let Some(ask) = self.elastic.map(|at| &self.asks[at]) {
            add_up(&mut self.total.clone(), ask.units(), ask.optional).ok_or_else(too_large)?;
        }

        let first = &self.asks[0];
        self.charge = Charge::new(layout, &self.total);
        self.names_high_device = self.asks.iter().any(|ask| ask.demand.names_high_device());
        self.is_fast = self.members + self.optional() == 1
            && first.demand.is_narrow()
            && !first.demand.shares_several_devices()
            && first.preferences.is_empty()
            && self.spread_over.is_none()
            && self.within.is_none();
        Ok(self)
    }

    /// The rule that most narrows where its members may go together, if it has any.
    pub(crate) fn rule(&self) -> Option<Obstacle> {
        let within =
            self.within.as_ref().map(|key| Obstacle::named(ObstacleKind::Within, key.text()));
        within.or_else(|| self.distinct_pools.then(|| Obstacle::new(ObstacleKind::DistinctPools)))
    }

    /// The members that it takes beyond the least, if there is room.
    #[inline]
    pub(crate) fn optional(&self) -> usize {
        self.elastic.map_or(0, |at| self.asks[at].optional)
    }
}

impl Request {
    /// The number of members: 1 unless it is a gang, and of an elastic gang the least.
    pub fn members(&self) -> usize {
        self.0.members
    }

    /// The most members that it takes. Only an [elastic](crate::RequestBuilder::members_between) gang
    /// has more than [`members`](Self::members).
    pub fn most_members(&self) -> usize {
        self.0.members + self.0.optional()
    }

    /// What its members ask for, with like members together.
    pub fn asks(&self) -> &[Ask] {
        &self.0.asks
    }

    /// The units that all its members ask for, as [`Ask::units`] has them. Of an elastic gang, that is
    /// for the least.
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
        self.0.spread_over.as_ref().map(Label::key)
    }

    /// The label of which its members' pools must all have one value.
    pub fn within(&self) -> Option<&str> {
        self.0.within.as_ref().map(Label::key)
    }
}

/// A policy that is equal only to itself.
#[derive(Clone)]
pub(crate) struct SharedPolicy(pub(crate) Arc<dyn Policy>);

impl PartialEq for SharedPolicy {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedPolicy {}

impl Hash for SharedPolicy {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).cast::<()>().hash(state);
    }
}

impl fmt::Debug for SharedPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Policy")
    }
}
