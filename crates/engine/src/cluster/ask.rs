//! One kind of member in a request.

use crate::cluster::index::Need;
use crate::cluster::label::{Constraint, Constraints};
use crate::cluster::pool::{Demand, IdDemand, PoolView};
use crate::model::id::PoolId;
use crate::model::schema::{Family, Resource, Tags};

/// What each of some like members asks for. A request that is no gang has one ask, of one member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ask {
    pub(crate) count: usize,
    pub(crate) demand: Demand,
    pub(crate) need: Need,
    pub(crate) selector: Selector,
    pub(crate) preferences: Vec<Constraint>,
    pub(crate) tags: Tags,
}

/// The pools that an [`Ask`] may go on, room aside. Asks that have the same conditions have equal
/// selectors, so it can key a cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub(crate) constraints: Vec<Constraint>,
    pub(crate) pool: Option<PoolId>,
}

impl Selector {
    /// Whether it allows `pool`.
    pub fn allows(&self, pool: &PoolView<'_>) -> bool {
        self.pool.is_none_or(|only| only == pool.id())
            && Constraints::new(&self.constraints).hold_for(&pool.definition.labels)
    }
}

impl Ask {
    #[inline(always)]
    pub(crate) fn required(&self) -> Constraints<'_> {
        Constraints::new(&self.selector.constraints)
    }

    /// The number of members.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The units that each member asks for, by [`Resource::index`].
    #[inline]
    pub fn units(&self) -> &[u64] {
        &self.demand.units
    }

    /// How many devices each member asks for, and how many units of each: `(1, 2500)` for a quarter
    /// of one, `(2, 10_000)` for two whole ones, and `(0, 0)` for none.
    #[inline]
    pub fn devices(&self, resource: Resource) -> (usize, u64) {
        let demand =
            self.tags.ordinal(resource, Family::Devices).map(|kind| self.demand.devices[kind]);
        demand.map_or((0, 0), |demand| (demand.count.into(), demand.share.into()))
    }

    /// The conditions on labels that a pool must meet.
    pub fn constraints(&self) -> &[Constraint] {
        &self.selector.constraints
    }

    /// The one pool that it must go on, if it names one.
    pub fn pool(&self) -> Option<PoolId> {
        self.selector.pool
    }

    /// Its constraints and its pool together, as one key.
    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    /// Whether it asks for particular ids or devices, or for ids in a row. If not, the free amounts
    /// and device shares of a pool that it allows settle whether it fits.
    pub fn is_particular(&self) -> bool {
        self.demand.ids.iter().any(IdDemand::is_particular)
            || self.demand.devices.iter().any(|demand| demand.pinned != 0)
    }
}
