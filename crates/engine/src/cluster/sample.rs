//! A pool's amounts, read only to rank it.
//!
//! A [`PoolView`] shows one instant, and lies at the end of a chain of cache misses. A policy needs no
//! instant, since the commit checks its choice again.

use super::Cluster;
use super::pool::{Pages, PoolView, Room, with_room};
use super::status::Status;
use super::transaction::Transaction;
use crate::mcas::{Cell, Image};
use crate::model::schema::{Family, Resource};

/// It takes the engine's own resources. While no other thread changes the pool, it agrees with a view.
pub(crate) struct Sample<'a> {
    cluster: &'a Cluster,
    /// Set if a transaction has its own copy of the pool.
    txn: Option<&'a Transaction<'a>>,
    pool: u32,
    main: Image,
}

impl<'a> Sample<'a> {
    #[inline]
    pub(crate) fn new(cluster: &'a Cluster, txn: Option<&'a Transaction<'a>>, pool: u32) -> Self {
        let txn = txn.filter(|txn| txn.has_pool(pool));
        let sample = Self { cluster, txn, pool, main: Image::default() };
        Self { main: sample.read(Cell::pool(pool)), ..sample }
    }

    #[inline]
    pub(crate) fn leases(&self) -> u64 {
        Status::of(&self.main).leases.into()
    }

    #[inline]
    pub(crate) fn capacity(&self, resource: Resource) -> u64 {
        let declared = self.cluster.capacities.get(resource, self.pool);
        declared.unwrap_or_else(|| self.by_view(|view| view.capacity_units(resource)))
    }

    #[inline]
    pub(crate) fn free(&self, resource: Resource) -> u64 {
        let in_lines = resource.ordinal().and_then(|ordinal| match resource.family() {
            Family::Scalar => Some(self.of_room(|room| room.free(ordinal).max(0) as u64)),
            Family::Devices => Some(self.of_room(|room| {
                room.devices(ordinal).each_free().map(|free| free.max(0) as u64).sum()
            })),
            Family::Ids => Pages::read(self.pool, ordinal, |cell| self.read(cell)).free(),
        });
        in_lines.unwrap_or_else(|| self.by_view(|view| view.free_units(resource)))
    }

    #[inline(always)]
    fn of_room(&self, amount: impl FnOnce(Room<'_>) -> u64) -> u64 {
        with_room(self.cluster.layout(), self.pool, &self.main, |cell| self.read(cell), amount)
    }

    #[inline(always)]
    fn read(&self, cell: Cell) -> Image {
        match self.txn {
            Some(txn) => txn.peek(cell),
            None => self.cluster.store.read(cell).image,
        }
    }

    /// For what only the heap has. A pool that has just gone has nothing.
    #[inline(never)]
    fn by_view(&self, amount: impl Fn(PoolView<'_>) -> u64) -> u64 {
        self.cluster.view(self.pool, self.txn, |view| view.map_or(0, &amount)).1
    }
}
