//! A read-only look at one pool.

use std::fmt;
use std::sync::Arc;

use apportion_ranges::RangeSet;
use apportion_resources::Quantity;

use super::definition::Definition;
use super::ids::IdSets;
use super::room::Room;
use crate::mcas::State;
use crate::model::bits::bit;
use crate::model::id::PoolId;
use crate::model::layout::Layout;
use crate::model::placement::no_ids;
use crate::model::schema::{Family, Resource, Schema};

/// What is fixed when an engine is built, and needed to read any of its state.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(crate) schema: Schema,
    pub(crate) layout: Layout,
    pub(crate) incarnation: u32,
}

impl Frame {
    #[inline]
    pub(crate) fn pool_id(&self, index: u32, generation: u32) -> PoolId {
        PoolId { index, generation, incarnation: self.incarnation }
    }

    /// The amount of the resource called `name`, of which `units` gives the count.
    pub(crate) fn amount(&self, name: &str, units: impl FnOnce(Resource) -> u64) -> Quantity {
        self.schema.resource(name).map_or(Quantity::ZERO, |it| it.quantity(units(it)))
    }
}

/// Where a view gets its sets of ids, which most callers never ask for.
pub(crate) trait IdSource: Sync {
    fn id_sets(&self, pool: u32, ordinal: usize) -> Arc<IdSets>;
}

/// One pool, in a [`Snapshot`](crate::Snapshot) or as a [`Policy`](crate::Policy) finds it.
///
/// The methods that take a name give exact amounts. Those that take a [`Resource`] give
/// [units](Resource::quantity) and skip the look-up. A resource that the schema lacks reads as 0.
#[derive(Clone, Copy)]
pub struct PoolView<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) index: u32,
    pub(crate) words: &'a [u64],
    pub(crate) definition: &'a Definition,
    pub(crate) ids: &'a dyn IdSource,
}

impl<'a> PoolView<'a> {
    #[inline]
    pub(crate) fn room(&self) -> Room<'a, [u64]> {
        Room::new(&self.frame.layout, self.words)
    }

    /// Its id.
    #[inline]
    pub fn id(&self) -> PoolId {
        self.frame.pool_id(self.index, self.room().status().generation)
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        &self.definition.name
    }

    /// The value of its label with this key.
    pub fn label(&self, key: &str) -> Option<&'a str> {
        self.definition.label(key).map(|label| label.value())
    }

    /// Its labels as keys and values, sorted by key.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> + use<'a> {
        self.definition.labels.iter().map(|label| (label.key(), label.value()))
    }

    /// Whether it takes no new leases, because it is cordoned or is being removed.
    pub fn is_cordoned(&self) -> bool {
        self.room().status().state != State::Open
    }

    /// The leases on it, counting each member of a gang.
    pub fn lease_count(&self) -> usize {
        self.room().status().leases as usize
    }

    /// How much it has of a resource. Devices out of service do not count.
    pub fn capacity(&self, resource: &str) -> Quantity {
        self.frame.amount(resource, |it| self.capacity_units(it))
    }

    /// How much of a resource no lease holds.
    pub fn free(&self, resource: &str) -> Quantity {
        self.frame.amount(resource, |it| self.free_units(it))
    }

    /// How much of a resource its leases hold. Shrinking and adoption can put this over capacity.
    pub fn used(&self, resource: &str) -> Quantity {
        self.frame.amount(resource, |it| self.used_units(it))
    }

    /// [`capacity`](Self::capacity), in units.
    #[inline]
    pub fn capacity_units(&self, resource: Resource) -> u64 {
        if self.has(resource) { self.definition.capacity(resource.index()) } else { 0 }
    }

    /// [`free`](Self::free), in units.
    #[inline]
    pub fn free_units(&self, resource: Resource) -> u64 {
        match self.among(resource, Family::Devices) {
            Some(_) => self.device_free(resource).sum(),
            None if self.has(resource) => self.room().free(resource.index()).max(0) as u64,
            None => 0,
        }
    }

    /// [`used`](Self::used), in units.
    pub fn used_units(&self, resource: Resource) -> u64 {
        if !self.has(resource) {
            return 0;
        }
        let free: i128 = match self.among(resource, Family::Devices) {
            Some(kind) => self.room().devices(kind).each_free().sum::<i32>().into(),
            None => {
                i128::from(self.room().free(resource.index())) - i128::from(self.strays(resource))
            }
        };
        (i128::from(self.capacity_units(resource)) - free).max(0) as u64
    }

    /// The free units of each of its devices, by index: 10,000 if untouched, 0 if out of service.
    #[inline]
    pub fn device_free(&self, resource: Resource) -> impl ExactSizeIterator<Item = u64> + use<'a> {
        let kind = self.among(resource, Family::Devices);
        let count = kind.map_or(0, |kind| self.definition.device_counts[kind].into());
        let devices = self.room().devices(kind.unwrap_or(0));
        (0..count).map(move |device| devices.free(device).max(0) as u64)
    }

    /// Whether one of its devices is out of service.
    pub fn is_device_disabled(&self, resource: Resource, device: usize) -> bool {
        let kind = self.among(resource, Family::Devices);
        kind.is_some_and(|kind| self.definition.disabled[kind] & bit(device) != 0)
    }

    /// The ids that it has, held or not.
    pub fn capacity_ids(&self, resource: Resource) -> &'a RangeSet {
        self.among(resource, Family::Ids).map_or(no_ids(), |ordinal| &self.definition.ids[ordinal])
    }

    /// The ids that no lease holds.
    pub fn free_ids(&self, resource: Resource) -> RangeSet {
        self.id_sets(resource).map_or_else(RangeSet::new, |sets| sets.free.clone())
    }

    /// Whether its leases hold more of a scalar or a device than it has, or ids that it lacks.
    pub fn is_overcommitted(&self) -> bool {
        self.frame.schema.resources().any(|resource| match resource.among(Family::Devices) {
            Some(kind) => self.room().devices(kind).each_free().any(|free| free < 0),
            None => self.room().free(resource.index()) < 0 || self.strays(resource) > 0,
        })
    }

    pub(crate) fn id_sets(&self, resource: Resource) -> Option<Arc<IdSets>> {
        Some(self.ids.id_sets(self.index, self.among(resource, Family::Ids)?))
    }

    fn strays(&self, resource: Resource) -> u64 {
        self.id_sets(resource).map_or(0, |sets| sets.strays.len())
    }

    #[inline]
    fn has(&self, resource: Resource) -> bool {
        self.frame.schema.has(resource)
    }

    #[inline]
    fn among(&self, resource: Resource, family: Family) -> Option<usize> {
        resource.among(family).filter(|_| self.has(resource))
    }
}

impl fmt::Debug for PoolView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pool = f.debug_struct("PoolView");
        pool.field("id", &self.id()).field("name", &self.name());
        for resource in self.frame.schema.resources() {
            let name = self.frame.schema.name(resource);
            pool.field(name, &format_args!("{} of {}", self.used(name), self.capacity(name)));
        }
        pool.finish_non_exhaustive()
    }
}
