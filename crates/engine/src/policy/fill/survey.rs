//! How large the pools are, which sets the units of the tables.

use super::super::partition::Partition;
use crate::{Resource, Search, Watch};

/// The open pools, grouped by capacity.
#[derive(Default)]
pub(super) struct Survey {
    watch: Watch,
    partition: Partition,
    /// By slot, and then by [`Resource::index`].
    capacities: Vec<Vec<u64>>,
}

impl Survey {
    pub(super) fn update(&mut self, search: &Search<'_>) {
        let (schema, mut capacity) = (search.declared(), Vec::new());
        search.changed(&mut self.watch, |index, pool| {
            self.partition.leave(index);
            let Some(pool) = pool.filter(|pool| !pool.is_cordoned()) else { return };
            capacity.clear();
            capacity.extend(schema.resources().map(|it| pool.capacity_units(it)));
            let joined =
                self.partition.join(pool.id(), &capacity, |slot| self.capacities[slot] == capacity);
            match self.capacities.get_mut(joined.slot) {
                Some(known) => known.clone_from(&capacity),
                None => self.capacities.push(capacity.clone()),
            }
        });
    }

    pub(super) fn total(&self, resource: Resource) -> f64 {
        let each = self.sizes().map(|(it, pools)| u128::from(it[resource.index()]) * pools as u128);
        each.sum::<u128>() as f64
    }

    /// The capacity in `resource` of a large pool, of those that have some `goal`. At least 1.
    ///
    /// That is the largest, unless a few giants would make the tables coarse for all the rest.
    pub(super) fn large(&self, resource: Resource, goal: Resource) -> u64 {
        let sizes = self.sizes().filter(|(it, _)| it[goal.index()] > 0 && it[resource.index()] > 0);
        let mut sizes: Vec<_> = sizes.map(|(it, pools)| (it[resource.index()], pools)).collect();
        sizes.sort_unstable();
        let Some(&(largest, _)) = sizes.last() else { return 1 };
        let (all, mut counted) = (sizes.iter().map(|(_, pools)| pools).sum::<usize>(), 0);
        let ninth_decile = sizes.iter().find(|(_, pools)| {
            counted += pools;
            counted > all * 9 / 10
        });
        ninth_decile.map_or(largest, |(size, _)| largest.min(size.saturating_mul(2)))
    }

    /// Each capacity, and the number of pools that have it.
    fn sizes(&self) -> impl Iterator<Item = (&[u64], usize)> {
        let each = self.capacities.iter().enumerate();
        each.map(|(slot, it)| (&it[..], self.partition.len(slot))).filter(|&(_, pools)| pools > 0)
    }
}
