//! Where one member of a lease is, and what it holds there.

use std::fmt;

use apportion_ranges::RangeSet;

use crate::model::bits::{bit, ones};
use crate::model::id::PoolId;
use crate::model::layout::Layout;
use crate::model::limits::MAX_DEVICE_KINDS;
use crate::model::schema::{Family, Kind, NameHash, Resource};

/// For each declared kind of device, a set of them.
pub(crate) type DeviceMasks = [u64; MAX_DEVICE_KINDS];

/// Where one member of a lease is: its pool, and the devices and ids that it got there.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Placement {
    pub(crate) pool: PoolId,
    pub(crate) devices: DeviceMasks,
    /// Of the first resource of which it holds any. It is inline, so ports need no heap.
    first_ids: RangeSet,
    /// Its other ids, and its devices of added kinds, in order of resource.
    rest: Box<[(Resource, RangeSet)]>,
    /// What `devices` and `first_ids` are of. Sharing the schema instead would have every grant write
    /// one reference count.
    device_hashes: [NameHash; MAX_DEVICE_KINDS],
    ids_hash: NameHash,
}

impl Placement {
    #[inline(always)]
    pub(crate) fn new(layout: &Layout, pool: PoolId, devices: DeviceMasks) -> Self {
        Self::with_ids(layout, pool, devices, Default::default())
    }

    /// One that has ids of one resource, or with the default hash, of none.
    #[inline(always)]
    pub(crate) fn with_ids(
        layout: &Layout,
        pool: PoolId,
        devices: DeviceMasks,
        (ids_hash, first_ids): (NameHash, RangeSet),
    ) -> Self {
        Self {
            pool,
            devices,
            first_ids,
            rest: Box::default(),
            device_hashes: layout.device_hashes,
            ids_hash,
        }
    }

    /// The set of a resource of which it is about to hold some ids. Resources come in their order.
    pub(crate) fn ids_mut(&mut self, resource: Resource) -> &mut RangeSet {
        if self.first_ids.is_empty() {
            self.ids_hash = resource.name_hash();
        }
        if self.ids_hash == resource.name_hash() {
            &mut self.first_ids
        } else {
            self.rest_mut(resource)
        }
    }

    fn rest_mut(&mut self, resource: Resource) -> &mut RangeSet {
        let found = self.rest.binary_search_by_key(&resource.index(), |(it, _)| it.index());
        let at = found.unwrap_or_else(|at| {
            let mut rest = std::mem::take(&mut self.rest).into_vec();
            rest.reserve_exact(1);
            rest.insert(at, (resource, RangeSet::new()));
            self.rest = rest.into();
            at
        });
        &mut self.rest[at].1
    }

    pub(crate) fn add_devices(&mut self, resource: Resource, devices: u64) {
        match resource.ordinal() {
            Some(kind) => self.devices[kind] |= devices,
            None => self.rest_mut(resource).extend(ones(devices).map(|it| it as u32)),
        }
    }

    /// The pool.
    pub fn pool(&self) -> PoolId {
        self.pool
    }

    /// The indices of the devices that it holds, wholly or in part, lowest first.
    pub fn devices(&self, resource: Resource) -> impl Iterator<Item = usize> + Clone + use<> {
        ones(if resource.family() == Family::Devices { self.device_mask(resource) } else { 0 })
    }

    /// The ids that it holds. For a named set, [`Engine::names`](crate::Engine::names) spells them.
    pub fn ids(&self, resource: Resource) -> &RangeSet {
        if resource.family() == Family::Ids { self.set(resource.name_hash()) } else { no_ids() }
    }

    pub(crate) fn device_mask(&self, resource: Resource) -> u64 {
        self.mask(resource.name_hash())
    }

    pub(crate) fn devices_named(&self, name: &str) -> impl Iterator<Item = usize> + Clone + use<> {
        ones(self.mask(NameHash::new(name, Kind::Devices)))
    }

    pub(crate) fn ids_named(&self, name: &str) -> &RangeSet {
        let [ids, names] = [Kind::Ids, Kind::Names].map(|it| self.set(NameHash::new(name, it)));
        if ids.is_empty() { names } else { ids }
    }

    fn mask(&self, hash: NameHash) -> u64 {
        match self.device_hashes.iter().position(|&it| it == hash) {
            Some(kind) => self.devices[kind],
            None => self.set(hash).iter().map(|device| bit(device as usize)).sum(),
        }
    }

    #[inline]
    fn set(&self, hash: NameHash) -> &RangeSet {
        if hash == self.ids_hash {
            return &self.first_ids;
        }
        self.rest.iter().find(|(it, _)| it.name_hash() == hash).map_or(no_ids(), |(_, set)| set)
    }
}

pub(crate) fn no_ids() -> &'static RangeSet {
    static NONE: RangeSet = RangeSet::new();
    &NONE
}

impl fmt::Debug for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rest = |family| self.rest.iter().filter(move |(it, _)| it.family() == family);
        let added = rest(Family::Devices).map(|&(resource, _)| self.device_mask(resource));
        let devices = self.devices.into_iter().chain(added).filter(|&mask| mask != 0);
        let ids = std::iter::once(&self.first_ids).chain(rest(Family::Ids).map(|(_, ids)| ids));
        let mut placement = f.debug_struct("Placement");
        placement
            .field("pool", &self.pool)
            .field("devices", &devices.map(|it| ones(it).collect()).collect::<Vec<Vec<_>>>())
            .field("ids", &ids.filter(|ids| !ids.is_empty()).collect::<Vec<_>>())
            .finish()
    }
}
