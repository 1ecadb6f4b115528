//! A read-only look at one pool.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use apportion_ranges::RangeSet;
use apportion_resources::Quantity;

use super::definition::{Definition, Details};
use super::devices::{Devices, WHOLE};
use super::groups::Free;
use super::held::{Counter, Held};
use super::ids::FreeIds;
use super::lines::pages_in;
use super::room::{Room, room_lines};
use super::topology::Group;
use crate::cluster::label::Space;
use crate::cluster::status::{State, Status};
use crate::mcas::Image;
use crate::model::bits::bit;
use crate::model::frame::Frame;
use crate::model::id::PoolId;
use crate::model::placement::no_ids;
use crate::model::refusal::Subject;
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
    pub(crate) details: &'a Details,
    /// As `copy_pool` gives them.
    lines: &'a [Image],
    /// Whether it shows the pool as it would be with no leases and no cordon.
    pub(super) is_idle: bool,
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
        let view =
            Self { frame, index, definition: &details.definition, details, lines, is_idle: false };
        (Status::of(&lines[0]).state != State::Absent).then_some(view)
    }

    /// The pool as it would be with no leases and no cordon, for judging what could ever fit.
    pub(crate) fn idle(self) -> Self {
        Self { is_idle: true, ..self }
    }

    #[inline]
    pub(crate) fn room(&self) -> Room<'a> {
        Room::new(&self.frame.layout, self.lines)
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Pool(self.id(), Arc::clone(&self.definition.name))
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
        self.definition.labels_in(Space::Label).iter().map(|label| (label.key(), label.value()))
    }

    /// Its taints as keys and values, sorted by key.
    pub fn taints(&self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> + use<'a> {
        self.definition.labels_in(Space::Taint).iter().map(|taint| (taint.key(), taint.value()))
    }

    /// Its groups, in the order that they were described.
    pub fn groups(&self) -> &'a [Group] {
        self.definition.topology.as_ref().map_or(&[], |topology| &topology.groups)
    }

    /// The tags of its leases, sorted; see [`apart`](crate::RequestBuilder::apart).
    pub fn tags(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        self.held().tags.iter().map(|tag| &**tag)
    }

    /// Whether it is cordoned, and so takes no new leases.
    pub fn is_cordoned(&self) -> bool {
        self.room().status().state != State::Open && !self.is_idle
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
        self.frame.schema.own(resource).map_or(0, |it| self.definition.capacity(it))
    }

    /// [`free`](Self::free), in units.
    #[inline]
    pub fn free_units(&self, resource: Resource) -> u64 {
        let Some(resource) = self.frame.schema.own(resource) else { return 0 };
        match resource.family() {
            Family::Scalar => self.free_amount(resource).max(0) as u64,
            Family::Ids => self.with_free_ids(resource, |free| free.len()),
            Family::Devices => self.device_free(resource).sum(),
        }
    }

    /// [`used`](Self::used), in units.
    pub fn used_units(&self, resource: Resource) -> u64 {
        let Some(resource) = self.frame.schema.own(resource) else { return 0 };
        let free: i128 = match (resource.family(), resource.ordinal()) {
            (Family::Scalar, _) => self.free_amount(resource).into(),
            (Family::Ids, None) => return self.held().ids(resource).len(),
            (Family::Ids, Some(ordinal)) => {
                let strays = &self.details.unpaged[ordinal].strays;
                i128::from(self.paged_ids(ordinal).len()) - i128::from(strays.len())
            }
            (Family::Devices, _) => self.devices(resource).each_free().sum::<i32>().into(),
        };
        (i128::from(self.capacity_units(resource)) - free).max(0) as u64
    }

    /// The free units of each of its devices, by index: 10,000 if untouched, 0 if out of service.
    #[inline]
    pub fn device_free(&self, resource: Resource) -> impl ExactSizeIterator<Item = u64> + use<'a> {
        let (count, devices) = match self.own(resource, Family::Devices) {
            Some(own) => (self.definition.devices(own).count, self.devices(own)),
            None => (0, Devices::new(0, |_| 0)),
        };
        // A gang's own copy of a pool may be older than its definition, and have fewer lines.
        (0..devices.len().min(count.into())).map(move |device| devices.free(device).max(0) as u64)
    }

    /// The bytes of memory in each of its devices; 0 if that was not described.
    pub fn device_memory(&self, resource: Resource) -> u64 {
        let own = self.own(resource, Family::Devices);
        own.and_then(|it| self.definition.device_memory.get(it)).map_or(0, |&bytes| bytes)
    }

    /// The bytes of each of its devices that no lease has asked for, by index.
    pub fn device_memory_free(
        &self,
        resource: Resource,
    ) -> impl ExactSizeIterator<Item = u64> + use<'a> {
        let (pool, own) = (*self, self.own(resource, Family::Devices));
        let count = own.map_or(0, |it| self.definition.devices(it).count.into());
        (0..count).map(move |device| own.map_or(0, |it| pool.free_memory(it, device).max(0) as u64))
    }

    /// Whether one of its devices is out of service.
    pub fn is_device_disabled(&self, resource: Resource, device: usize) -> bool {
        let own = self.own(resource, Family::Devices);
        own.is_some_and(|it| self.definition.devices(it).disabled & bit(device) != 0)
    }

    /// The ids that it has, held or not.
    pub fn capacity_ids(&self, resource: Resource) -> &'a RangeSet {
        self.own(resource, Family::Ids).map_or(no_ids(), |it| self.definition.ids(it))
    }

    /// The ids that no lease holds.
    pub fn free_ids(&self, resource: Resource) -> RangeSet {
        let own = self.own(resource, Family::Ids);
        own.map_or_else(RangeSet::new, |it| self.with_free_ids(it, |free| free.to_set()))
    }

    /// Whether its leases hold more of a scalar, a device or a device's memory than it has, or ids
    /// that it lacks.
    pub fn is_overcommitted(&self) -> bool {
        let (schema, held) = (&self.frame.schema, self.held());
        let is_over = |resource: Resource| match (resource.family(), resource.ordinal()) {
            (Family::Scalar, _) => self.free_amount(resource) < 0,
            (Family::Ids, Some(ordinal)) => !self.details.unpaged[ordinal].strays.is_empty(),
            (Family::Ids, None) => !held.ids(resource).is_subset(self.definition.ids(resource)),
            (Family::Devices, _) => self.devices(resource).each_free().any(|free| free < 0),
        };
        schema.declared().chain(held.ids.keys().map(|&it| schema.at(it))).any(is_over)
            || held.counts.keys().any(|&counter| match counter {
                Counter::Units(at) | Counter::Share(at, _) => is_over(schema.at(at.into())),
                Counter::Memory(at, device) => {
                    self.free_memory(schema.at(at.into()), device.into()) < 0
                }
            })
    }

    #[inline]
    fn own(&self, resource: Resource, family: Family) -> Option<Resource> {
        self.frame.schema.own(resource).filter(|it| it.family() == family)
    }
}

/// These take the engine's own resources, of the right family. What is free may be negative.
impl<'a> PoolView<'a> {
    pub(crate) fn held(&self) -> &'a Held {
        if self.is_idle { Held::none() } else { self.details.held() }
    }

    #[inline]
    pub(crate) fn free_amount(&self, resource: Resource) -> i64 {
        match resource.ordinal().filter(|_| !self.is_idle) {
            Some(ordinal) => self.room().free(ordinal),
            None => self
                .definition
                .capacity(resource)
                .wrapping_sub(self.held().get(Counter::units(resource))) as i64,
        }
    }

    #[inline]
    pub(crate) fn devices(&self, resource: Resource) -> Devices {
        if let Some(kind) = resource.ordinal().filter(|_| !self.is_idle) {
            return self.room().devices(kind);
        }
        let working = self.definition.devices(resource).working();
        Devices::new(self.frame.layout.max_devices, |device| {
            let capacity = if working & bit(device) == 0 { 0 } else { u64::from(WHOLE) };
            capacity.wrapping_sub(self.held().get(Counter::share(resource, device))) as i64
        })
    }

    pub(crate) fn free_memory(&self, resource: Resource, device: usize) -> i64 {
        let size = self.definition.device_memory.get(resource).copied().unwrap_or(0);
        size.wrapping_sub(self.held().get(Counter::memory(resource, device))) as i64
    }

    /// The ids that its leases hold.
    pub(crate) fn held_ids(&self, resource: Resource) -> RangeSet {
        let Some(ordinal) = resource.ordinal() else { return self.held().ids(resource).clone() };
        let pages = pages_in(&self.frame.layout, self.lines, ordinal);
        self.details.unpaged[ordinal].with_pages(pages).held(self.definition.ids(resource))
    }

    /// The free ids of the declared resource with this ordinal.
    pub(super) fn paged_ids(&self, ordinal: usize) -> FreeIds<'a> {
        let pages = pages_in(&self.frame.layout, self.lines, ordinal);
        FreeIds::new(pages, &self.details.unpaged[ordinal].free)
    }

    /// Equal for two pools only if they have the same free, of the declared resources.
    pub(crate) fn free_state(&self) -> impl Hash + Eq + use<> {
        let room = &self.lines[..room_lines(&self.frame.layout, &self.lines[0])];
        let ids = (0..self.details.unpaged.len()).map(|ordinal| self.paged_ids(ordinal).to_set());
        (room.iter().map(|line| line.words).collect::<Vec<_>>(), ids.collect::<Vec<_>>())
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
