//! The pools' capacities, kept where they are quicker to read than the definitions.

use std::collections::BTreeMap;

use super::definition::Definition;
use crate::mcas::storage::Table;
use crate::model::limits::MAX_UNITS;
use crate::model::schema::{Resource, Schema};
use crate::sync::AtomicU64;
use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::tuning::CELL_CHUNK;

/// Each pool's units of each declared resource, for ranking pools. They follow the commit that changes
/// them, so they may be stale, and decide nothing about what fits. That is also why they are Relaxed.
pub(crate) struct Capacities(Box<[Table<AtomicU64, CELL_CHUNK>]>);

impl Capacities {
    pub(crate) fn new(schema: &Schema, max_pools: u32) -> Self {
        Self(schema.declared().map(|_| Table::new(max_pools as usize)).collect())
    }

    /// `None` for an added resource.
    #[inline]
    pub(crate) fn get(&self, resource: Resource, pool: u32) -> Option<u64> {
        Some(self.0.get(resource.index())?.get(pool).map_or(0, |it| it.load(Relaxed)))
    }

    /// Only the administrator calls this.
    pub(crate) fn set(&self, schema: &Schema, pool: u32, definition: &Definition) {
        for (resource, table) in schema.declared().zip(&self.0) {
            let units = definition.capacity(resource);
            // A resource that no pool has takes no memory.
            if self.get(resource, pool) != Some(units) {
                table.make_chunk_of(pool);
                table.row(pool).store(units, Relaxed);
            }
        }
    }
}

/// One resource's greatest capacity in a pool, and its total, by which a refusal knows that a request
/// never fits. Never too low.
///
/// SeqCst throughout: a ceiling rises before the commit that adds capacity, and whoever has seen that
/// commit must see it risen.
#[derive(Default)]
pub(crate) struct Ceiling {
    largest: AtomicU64,
    total: AtomicU64,
}

impl Ceiling {
    pub(crate) fn largest(&self) -> u64 {
        self.largest.load(SeqCst)
    }

    pub(crate) fn total(&self) -> u64 {
        self.total.load(SeqCst)
    }

    /// Makes room for a census that is about to come true.
    pub(crate) fn raise(&self, census: &Census) {
        self.largest.fetch_max(census.largest(), SeqCst);
        self.total.fetch_max(census.total, SeqCst);
    }

    pub(crate) fn set(&self, census: &Census) {
        self.largest.store(census.largest(), SeqCst);
        self.total.store(census.total, SeqCst);
    }
}

/// How many pools have each capacity of one resource.
#[derive(Clone, Default)]
pub(crate) struct Census {
    pools: BTreeMap<u64, u32>,
    total: u64,
}

impl Census {
    fn largest(&self) -> u64 {
        self.pools.last_key_value().map_or(0, |(&capacity, _)| capacity)
    }

    /// Whether the total stays in range if one pool goes from `old` to `new`.
    pub(crate) fn allows(&self, old: u64, new: u64) -> bool {
        self.total - old + new <= MAX_UNITS
    }

    pub(crate) fn replace(&mut self, old: u64, new: u64) {
        self.total = self.total - old + new;
        if new > 0 {
            *self.pools.entry(new).or_default() += 1;
        }
        match self.pools.get_mut(&old) {
            Some(1) => drop(self.pools.remove(&old)),
            Some(count) => *count -= 1,
            None => {}
        }
    }
}
