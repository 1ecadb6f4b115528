//! Where one member of a lease is, and what it holds there.

use std::fmt;

use apportion_ranges::RangeSet;

use crate::model::bits::ones;
use crate::model::id::PoolId;
use crate::model::layout::Layout;
use crate::model::limits::MAX_DEVICE_KINDS;
use crate::model::schema::{Family, Resource, Tags};

/// For each kind of device, a set of them.
pub(crate) type DeviceMasks = [u64; MAX_DEVICE_KINDS];
/// For each kind of device, the share of each one that is held.
pub(crate) type Shares = [u16; MAX_DEVICE_KINDS];

/// Where one member of a lease is: its pool, and the devices and ids that it got there.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Placement {
    pub(crate) pool: PoolId,
    pub(crate) devices: DeviceMasks,
    /// Of the first resource of ids. It is inline, so ports need no heap.
    first_ids: RangeSet,
    /// Of the others, up to the last of which it holds any.
    later_ids: Box<[RangeSet]>,
    tags: Tags,
}

impl Placement {
    #[inline(always)]
    pub(crate) fn new(layout: &Layout, pool: PoolId, devices: DeviceMasks) -> Self {
        Self {
            pool,
            devices,
            first_ids: RangeSet::new(),
            later_ids: Box::default(),
            tags: layout.tags,
        }
    }

    /// One that has only the first kind of device, and the first resource of ids.
    #[inline(always)]
    pub(crate) fn narrow(layout: &Layout, pool: PoolId, devices: u64, ids: RangeSet) -> Self {
        Self {
            pool,
            devices: [devices, 0, 0, 0],
            first_ids: ids,
            later_ids: Box::default(),
            tags: layout.tags,
        }
    }

    /// The set of a resource of which it is about to hold some ids.
    pub(crate) fn ids_mut(&mut self, ordinal: usize) -> &mut RangeSet {
        let Some(at) = ordinal.checked_sub(1) else { return &mut self.first_ids };
        if self.later_ids.len() <= at {
            let mut later = std::mem::take(&mut self.later_ids).into_vec();
            later.resize_with(ordinal, RangeSet::new);
            self.later_ids = later.into();
        }
        &mut self.later_ids[at]
    }

    #[inline]
    fn all_ids(&self) -> impl Iterator<Item = &RangeSet> {
        std::iter::once(&self.first_ids).chain(&self.later_ids)
    }

    /// The pool.
    pub fn pool(&self) -> PoolId {
        self.pool
    }

    /// The indices of the devices that it holds, wholly or in part, lowest first.
    pub fn devices(&self, resource: Resource) -> impl Iterator<Item = usize> + Clone + use<> {
        ones(self.tags.ordinal(resource, Family::Devices).map_or(0, |kind| self.devices[kind]))
    }

    /// The ids that it holds. For a named set, [`Engine::names`](crate::Engine::names) spells them.
    pub fn ids(&self, resource: Resource) -> &RangeSet {
        self.ids_at(self.tags.ordinal(resource, Family::Ids).unwrap_or(usize::MAX))
    }

    pub(crate) fn ids_at(&self, ordinal: usize) -> &RangeSet {
        self.all_ids().nth(ordinal).unwrap_or(no_ids())
    }

    /// The resources of which it holds any ids, by ordinal.
    #[inline]
    pub(crate) fn held_ids(&self) -> impl Iterator<Item = (usize, &RangeSet)> {
        self.all_ids().enumerate().filter(|(_, ids)| !ids.is_empty())
    }
}

pub(crate) fn no_ids() -> &'static RangeSet {
    static NONE: RangeSet = RangeSet::new();
    &NONE
}

impl fmt::Debug for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<Vec<usize>> =
            self.devices.iter().filter(|&&mask| mask != 0).map(|&it| ones(it).collect()).collect();
        let mut placement = f.debug_struct("Placement");
        placement
            .field("pool", &self.pool)
            .field("devices", &devices)
            .field("ids", &self.held_ids().map(|(_, ids)| ids).collect::<Vec<_>>())
            .finish()
    }
}
