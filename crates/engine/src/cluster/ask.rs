//! One kind of member in a request.

use crate::cluster::index::Need;
use crate::cluster::label::{Constraint, Constraints};
use crate::cluster::pool::{Demand, PoolView, Want};
use crate::model::id::PoolId;
use crate::model::obstacle::{Obstacle, ObstacleKind};
use crate::model::schema::Resource;

/// What each of some like members asks for. A request that is no gang has one ask, of one member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ask {
    pub(crate) count: usize,
    /// How many more members it takes if there is room.
    pub(crate) optional: usize,
    pub(crate) demand: Demand,
    pub(crate) need: Need,
    pub(crate) selector: Selector,
    pub(crate) preferences: Vec<Constraint>,
    /// What a pool must have for `demand` to fit. Only a search needs to know.
    pub(crate) features: Vec<Constraint>,
}

/// The pools that an [`Ask`] may go on, room aside. Asks that have the same conditions have equal
/// selectors, so it can key a cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    /// Those that list values come first.
    pub(crate) constraints: Vec<Constraint>,
    /// One for each key.
    pub(crate) tolerations: Vec<Constraint>,
    pub(crate) tolerates_all: bool,
    pub(crate) pool: Option<PoolId>,
}

impl Selector {
    /// Whether it allows `pool`, by its labels and its taints.
    pub fn allows(&self, pool: &PoolView<'_>) -> bool {
        self.names_no_other(pool) && self.required().hold_for(&pool.definition.labels)
    }

    /// Why it does not allow `pool`.
    pub(crate) fn obstacle(&self, pool: &PoolView<'_>) -> Option<Obstacle> {
        match self.names_no_other(pool) {
            true => self.required().obstacle(&pool.definition.labels),
            false => Some(Obstacle::new(ObstacleKind::Excluded)),
        }
    }

    fn names_no_other(&self, pool: &PoolView<'_>) -> bool {
        self.pool.is_none_or(|only| only == pool.id())
    }

    #[inline(always)]
    pub(crate) fn required(&self) -> Constraints<'_> {
        Constraints::new(&self.constraints, (!self.tolerates_all).then_some(&self.tolerations))
    }
}

impl Ask {
    #[inline(always)]
    pub(crate) fn required(&self) -> Constraints<'_> {
        self.selector.required()
    }

    /// The number of members; of an [elastic](crate::RequestBuilder::members_between) gang, the least.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The most members. Only in an elastic gang is that more than the [count](Self::count).
    pub fn most(&self) -> usize {
        self.count + self.optional
    }

    /// The units that each member asks for, by [`Resource::index`]. It stops short of any resources
    /// that have been [added](crate::Engine::add_resource) since the request was built.
    #[inline]
    pub fn units(&self) -> &[u64] {
        &self.demand.units
    }

    /// How many devices each member asks for, and how many units of each: `(1, 2500)` for a quarter
    /// of one, `(2, 10_000)` for two whole ones, and `(0, 0)` for none.
    #[inline]
    pub fn devices(&self, resource: Resource) -> (usize, u64) {
        let found = self.demand.wants.iter().find(|(it, _)| it.name_hash() == resource.name_hash());
        match found {
            Some((_, Want::Devices(wanted))) => (wanted.count.into(), wanted.share.into()),
            _ => (0, 0),
        }
    }

    /// The conditions on labels that list values. Only the [selector](Self::selector) has them all.
    pub fn constraints(&self) -> &[Constraint] {
        let all = &self.selector.constraints;
        &all[..all.partition_point(Constraint::lists_values)]
    }

    /// The one pool that it must go on, if it names one.
    pub fn pool(&self) -> Option<PoolId> {
        self.selector.pool
    }

    /// Its constraints, tolerations and pool together, as one key.
    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    /// Whether it asks for particular ids or devices, ids in a row, a group, a device's memory, or to
    /// be kept apart. If not, the free amounts and device shares of a pool that it allows settle
    /// whether it fits.
    pub fn is_particular(&self) -> bool {
        let Demand { wants, groups, tags, .. } = &self.demand;
        wants.iter().any(|(_, want)| want.is_particular())
            || groups.iter().any(|rule| rule.is_required)
            || !tags.is_empty()
    }
}
