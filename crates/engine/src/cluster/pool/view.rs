//! A read-only look at one pool.

use std::fmt;
use std::hash::Hash;

use apportion_ranges::RangeSet;
use apportion_resources::Quantity;

use super::definition::{Definition, Details};
use super::ids::{FreeIds, IdSets};
use super::lines::pages_in;
use super::room::{Room, room_lines};
use crate::cluster::status::{State, Status};
use crate::mcas::Image;
use crate::model::bits::bit;
use crate::model::frame::Frame;
use crate::model::id::PoolId;
use crate::model::placement::no_ids;
use crate::model::schema::{Family, Resource};

/// One pool, in a [`Snapshot`](crate::Snapshot) or as a [`Policy`](crate::Policy) finds it.
///
/// The methods that take a name give exact amounts. Those that take a [`Resource`] give
/// [units](Resource::quantity) and skip the look-up. A resource that the schema lacks reads as 0.
#[derive(Clone, Copy)]
pub struct PoolView<'a> {
    pub(crate) frame: &'a Frame,
    pub(crate) index: u32,
    pub(crate) definition: &'a Definition,
    /// As `copy_pool` gives them.
    lines: &'a [Image],
    unpaged: &'a [IdSets],
}

impl<'a> PoolView<'a> {
    /// `None` if the place is vacant.
    #[inline]
    pub(crate) fn new(
        frame: &'a Frame,
        index: u32,
        lines: &'a [Image],
        details: &'a Details,
    ) -> Option<Self> {
        let Details { definition, unpaged } = details;
        (Status::of(&lines[0]).state != State::Absent).then_some(Self {
            frame,
            index,
            definition,
            lines,
            unpaged,
        })
    }

    #[inline]
    pub(crate) fn room(&self) -> Room<'a> {
        Room::new(&self.frame.layout, self.lines)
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

    /// Whether it is cordoned, and so takes no new leases.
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
        self.frame.schema.own(resource).map_or(0, |it| self.definition.capacity(it.index()))
    }

    /// [`free`](Self::free), in units.
    #[inline]
    pub fn free_units(&self, resource: Resource) -> u64 {
        let Some(resource) = self.frame.schema.own(resource) else { return 0 };
        match resource.kind().family() {
            Family::Scalar => self.room().free(resource.index()).max(0) as u64,
            Family::Ids => self.free_of(resource.ordinal()).len(),
            Family::Devices => self.device_free(resource).sum(),
        }
    }

    /// [`used`](Self::used), in units.
    pub fn used_units(&self, resource: Resource) -> u64 {
        let Some(resource) = self.frame.schema.own(resource) else { return 0 };
        let ordinal = resource.ordinal();
        let free: i128 = match resource.kind().family() {
            Family::Scalar => self.room().free(ordinal).into(),
            Family::Ids => {
                i128::from(self.free_of(ordinal).len())
                    - i128::from(self.unpaged[ordinal].strays.len())
            }
            Family::Devices => self.room().devices(ordinal).each_free().sum::<i32>().into(),
        };
        (i128::from(self.capacity_units(resource)) - free).max(0) as u64
    }

    /// The free units of each of its devices, by index: 10,000 if untouched, 0 if out of service.
    #[inline]
    pub fn device_free(&self, resource: Resource) -> impl ExactSizeIterator<Item = u64> + use<'a> {
        let kind = self.among(resource, Family::Devices);
        let count = kind.map_or(0, |kind| self.definition.device_counts[kind].into());
        let devices = self.room().devices(kind.unwrap_or(0));
        // A gang's own copy of a pool may be older than its definition, and have fewer lines.
        (0..devices.len().min(count)).map(move |device| devices.free(device).max(0) as u64)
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
        self.among(resource, Family::Ids).map_or_else(RangeSet::new, |it| self.free_of(it).to_set())
    }

    /// Whether its leases hold more of a scalar or a device than it has, or ids that it lacks.
    pub fn is_overcommitted(&self) -> bool {
        self.frame.schema.resources().any(|resource| match resource.kind().family() {
            Family::Scalar => self.room().free(resource.ordinal()) < 0,
            Family::Ids => !self.unpaged[resource.ordinal()].strays.is_empty(),
            Family::Devices => {
                self.room().devices(resource.ordinal()).each_free().any(|free| free < 0)
            }
        })
    }

    /// Equal for two pools only if they have the same free.
    pub(crate) fn free_state(&self) -> impl Hash + Eq + use<> {
        let room = self.lines[..room_lines(&self.frame.layout, &self.lines[0])]
            .iter()
            .map(|line| line.words);
        let ids = (0..self.unpaged.len()).map(|ordinal| self.free_of(ordinal).to_set());
        (room.collect::<Vec<_>>(), ids.collect::<Vec<_>>())
    }

    /// The ids that its leases hold, of the resource with this ordinal.
    pub(crate) fn held_ids(&self, ordinal: usize) -> RangeSet {
        let pages = pages_in(&self.frame.layout, self.lines, ordinal);
        self.unpaged[ordinal].with_pages(pages).held(&self.definition.ids[ordinal])
    }

    pub(crate) fn free_of(&self, ordinal: usize) -> FreeIds<'a> {
        FreeIds::new(pages_in(&self.frame.layout, self.lines, ordinal), &self.unpaged[ordinal].free)
    }

    #[inline]
    fn among(&self, resource: Resource, family: Family) -> Option<usize> {
        self.frame.schema.own(resource)?.among(family)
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
