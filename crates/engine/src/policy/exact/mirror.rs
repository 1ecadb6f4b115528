//! One thread's copy of the open pools' amounts, with each distinct state held once.

use super::super::partition::Partition;
use super::super::score::{Amounts, Asked, asked};
use super::super::sieve::{Columns, LANES, Sieve};
use crate::{Kind, PoolId, PoolView, Resource, Search, Watch};

/// The units in one device.
const WHOLE: u64 = 10_000;

/// The words of a row for each resource: free, capacity and largest, as in [`Columns`].
const FIELDS: usize = 3;

/// A state: the fields of each resource, and then the number of leases.
pub(super) struct Row<'a>(&'a [u64]);

impl Amounts for Row<'_> {
    #[inline]
    fn free(&self, resource: Resource) -> u64 {
        self.0[FIELDS * resource.index()]
    }

    #[inline]
    fn capacity(&self, resource: Resource) -> u64 {
        self.0[FIELDS * resource.index() + 1]
    }

    #[inline]
    fn leases(&self) -> u64 {
        self.0[self.0.len() - 1]
    }
}

#[derive(Default)]
pub(super) struct Mirror {
    watch: Watch,
    partition: Partition,
    resources: usize,
    /// A row for each slot. A vacant slot keeps its last state, and has no pools.
    rows: Vec<u64>,
    /// The same, rounded and transposed: for each block of slots, the columns of each resource.
    blocks: Vec<Columns>,
    /// The row of the pool that is being read.
    scratch: Vec<u64>,
}

impl Mirror {
    /// Moves each pool that has changed to the slot for its state.
    pub(super) fn update(&mut self, search: &Search<'_>) {
        let schema = search.declared();
        if self.resources != schema.len() {
            *self = Self { resources: schema.len(), ..Self::default() };
        }
        self.reserve(search.places());
        let mut watch = std::mem::take(&mut self.watch);
        search.changed_candidates(&mut watch, |index, pool| {
            self.partition.leave(index);
            if let Some(pool) = pool.filter(|pool| !pool.is_cordoned()) {
                self.scratch.clear();
                schema.resources().for_each(|it| self.scratch.extend(fields(&pool, it)));
                self.scratch.push(pool.leases());
                self.join(pool.id());
            }
        });
        self.watch = watch;
    }

    /// The slots that a search goes through, vacant ones included.
    pub(super) fn slots(&self) -> usize {
        self.rows.len() / self.width()
    }

    /// A sieve for each block, with the block's first slot.
    #[inline]
    pub(super) fn sieves(&self) -> impl Iterator<Item = (usize, Sieve<'_>)> {
        (0..).step_by(LANES).zip(self.blocks.chunks_exact(self.resources).map(Sieve::new))
    }

    /// The state in a slot, if any pool has it.
    #[inline]
    pub(super) fn row(&self, slot: usize) -> Option<Row<'_>> {
        let row = self.rows.get(slot * self.width()..(slot + 1) * self.width())?;
        (self.partition.len(slot) > 0).then_some(Row(row))
    }

    /// The pools in a slot, by rising index.
    #[inline]
    pub(super) fn pools(&self, slot: usize) -> impl Iterator<Item = PoolId> {
        self.partition.pools(slot)
    }

    fn width(&self) -> usize {
        FIELDS * self.resources + 1
    }

    /// Makes room for every pool to differ, so that no new state allocates.
    fn reserve(&mut self, pools: usize) {
        let (words, columns) = (pools * self.width(), pools.div_ceil(LANES) * self.resources);
        self.rows.reserve(words.saturating_sub(self.rows.len()));
        self.blocks.reserve(columns.saturating_sub(self.blocks.len()));
    }

    /// Adds a pool whose state is in `scratch`.
    fn join(&mut self, pool: PoolId) {
        let (row, width) = (&self.scratch, self.width());
        let joined =
            self.partition.join(pool, row, |slot| self.rows[slot * width..][..width] == *row);
        if !joined.is_new {
            return;
        }
        let (slot, block, lane) = (joined.slot, joined.slot / LANES, joined.slot % LANES);
        if slot == self.slots() {
            self.rows.resize((slot + 1) * width, 0);
            self.blocks.resize((block + 1) * self.resources, Columns::default());
        }
        self.rows[slot * width..][..width].copy_from_slice(row);
        let block = &mut self.blocks[block * self.resources..];
        for (columns, fields) in block.iter_mut().zip(row.chunks_exact(FIELDS)) {
            columns.free[lane] = fields[0] as f32;
            columns.capacity[lane] = fields[1] as f32;
            columns.largest[lane] = fields[2] as f32;
        }
    }
}

/// What the member needs of each resource in one piece, for [`Sieve::require`].
pub(super) fn pieces(search: &Search<'_>) -> Asked {
    let mut pieces = asked(search);
    for (resource, units) in &mut pieces {
        if let (2.., share @ ..WHOLE) = search.ask().devices(*resource) {
            *units = share;
        }
    }
    pieces
}

fn fields(pool: &PoolView<'_>, resource: Resource) -> [u64; FIELDS] {
    let (free, capacity) = (pool.free_units(resource), pool.capacity_units(resource));
    if resource.kind() != Kind::Devices {
        return [free, capacity, free];
    }
    let untouched = pool.device_free(resource).filter(|&free| free == WHOLE).sum();
    [free, capacity, pool.device_free(resource).fold(untouched, u64::max)]
}
