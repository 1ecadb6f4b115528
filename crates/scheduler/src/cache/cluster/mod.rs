//! The scheduler's copy of the pools, and which of them have changed.

mod largest;
mod particulars;
mod pool;
mod selectors;

use std::sync::Arc;

use apportion_engine::{Engine, PoolId, PoolView, Schema, Selector, Snapshot, Watch};
use foldhash::{HashMap, HashSet};

use self::largest::Largest;
use self::particulars::Particulars;
use self::pool::{Pool, Totals};
pub(crate) use self::selectors::Reach;
use self::selectors::Selectors;
use crate::model::keys::SelectorKey;
use crate::model::units::{self, Units};

/// What a look at the engine found, beyond the scheduler's own doing.
#[derive(Default)]
pub(crate) struct Changes {
    /// Some pool's capacity, labels or cordon changed.
    pub(crate) is_reshaped: bool,
    /// That may have taken away a job's only possible place.
    pub(crate) is_narrowed: bool,
    /// Some selector has a wider [`Reach`].
    pub(crate) is_wider: bool,
    /// The engine's pools or queues were administered.
    pub(crate) is_revised: bool,
    /// Somebody else evicted or resized a lease, which can leave a pool's amounts as they were.
    pub(crate) has_evictions: bool,
    /// The pools on which somebody else's call freed resources.
    pub(crate) freed: Vec<usize>,
}

pub(crate) struct Cluster {
    schema: Schema,
    watch: Watch,
    revision: u64,
    /// The engine's evictions that are accounted for: the scheduler's own, and those it has seen.
    evictions: u64,
    pools: Vec<Pool>,
    present: usize,
    impaired: usize,
    totals: Totals,
    selectors: Selectors,
    pub(crate) particulars: Particulars,
    /// Worked out when first asked for, and dropped when a pool shrinks or goes.
    largest: HashMap<SelectorKey, Arc<Largest>>,
    changed: Vec<usize>,
    is_changed: Vec<bool>,
    /// Grows whenever the cluster is reshaped. Never 0.
    outline: u64,
    snapshot: Option<Snapshot>,
}

impl Cluster {
    pub(super) fn new(schema: &Schema) -> Self {
        let mut cluster = Self {
            schema: schema.clone(),
            watch: Watch::default(),
            revision: 0,
            evictions: 0,
            pools: Vec::new(),
            present: 0,
            impaired: 0,
            totals: Totals::default(),
            selectors: Selectors::default(),
            particulars: Particulars::default(),
            largest: HashMap::default(),
            changed: Vec::new(),
            is_changed: Vec::new(),
            outline: 1,
            snapshot: None,
        };
        cluster.widen(schema);
        cluster
    }

    /// Makes room for added resources. The next look then reads every pool.
    pub(super) fn widen(&mut self, schema: &Schema) {
        let Totals { capacity, used, free } = &mut self.totals;
        [capacity, used, free].into_iter().for_each(|it| it.resize(schema.len(), 0));
        self.pools.iter_mut().for_each(|pool| pool.widen(schema.len()));
        // A new watch reports no removals, so every pool is forgotten, and every lease is in doubt.
        self.evictions = self.evictions.wrapping_sub(1);
        let (mut changes, pools) = (Changes::default(), 0..self.pools.len());
        pools.for_each(|index| self.update(index, None, false, &mut changes));
        (self.schema, self.watch, self.snapshot) = (schema.clone(), Watch::default(), None);
    }

    /// Brings the copy up to date, and marks each pool that changed. `ours` is what the jobs hold.
    pub(super) fn look(&mut self, engine: &Engine, ours: &[u64]) -> Changes {
        let revision = engine.revision();
        let is_revised = std::mem::replace(&mut self.revision, revision) != revision;
        let mut changes = Changes { is_revised, ..Changes::default() };
        // Equal amounts can hide a swap of devices or ids, but only another user's.
        let is_suspect = is_revised || *self.totals.used != *ours;
        let mut watch = std::mem::take(&mut self.watch);
        engine
            .changed(&mut watch, |index, view| self.update(index, view, is_suspect, &mut changes));
        self.watch = watch;
        let evictions = engine.evictions();
        changes.has_evictions = std::mem::replace(&mut self.evictions, evictions) != evictions;
        if changes.is_reshaped || is_revised {
            (self.outline, self.snapshot) = (self.outline + 1, None);
        }
        changes
    }

    fn update(
        &mut self,
        index: usize,
        view: Option<PoolView<'_>>,
        is_suspect: bool,
        changes: &mut Changes,
    ) {
        while index >= self.pools.len() {
            self.pools.push(Pool::default());
            self.pools.last_mut().into_iter().for_each(|it| it.widen(self.schema.len()));
            self.is_changed.push(false);
        }
        let pool = &mut self.pools[index];
        let (existed, was_impaired) = (pool.id().is_some(), pool.is_impaired());
        let difference = pool.update(view, &self.schema, &mut self.totals);
        self.present = self.present + usize::from(view.is_some()) - usize::from(existed);
        self.impaired = self.impaired + usize::from(pool.is_impaired()) - usize::from(was_impaired);
        if difference.is_redefined {
            changes.is_wider |= self.selectors.update(index, view);
        }
        let is_narrowed = existed && (difference.is_redefined || difference.has_shrunk);
        let is_reshaped = is_narrowed || difference.is_redefined || difference.has_grown;
        if is_narrowed {
            self.largest.clear();
        } else if is_reshaped {
            for (_, largest) in
                self.largest.iter_mut().filter(|it| self.selectors.allows(*it.0, index))
            {
                Arc::make_mut(largest).add(pool.installed(), index);
            }
        }
        changes.is_reshaped |= is_reshaped;
        changes.is_narrowed |= is_narrowed;
        changes.freed.extend(difference.was_freed.then_some(index));
        if is_reshaped || difference.was_freed || difference.was_taken || is_suspect {
            self.mark_changed(index);
        }
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(crate) fn capacity(&self) -> &[u64] {
        &self.totals.capacity
    }

    pub(crate) fn used(&self) -> &[u64] {
        &self.totals.used
    }

    pub(crate) fn free(&self) -> &[u64] {
        &self.totals.free
    }

    pub(crate) fn outline(&self) -> u64 {
        self.outline
    }

    pub(crate) fn len(&self) -> usize {
        self.present
    }

    /// One more than the highest index.
    pub(crate) fn places(&self) -> usize {
        self.pools.len()
    }

    pub(crate) fn at(&self, index: usize) -> &Pool {
        &self.pools[index]
    }

    pub(crate) fn excess(&self, index: usize) -> Units {
        self.pools[index].excess(&self.schema)
    }

    #[inline]
    pub(crate) fn pool(&self, id: PoolId) -> Option<&Pool> {
        self.pools.get(id.index()).filter(|pool| pool.id() == Some(id))
    }

    pub(crate) fn has_all(&self, pools: &[PoolId]) -> bool {
        pools.iter().all(|&pool| self.pool(pool).is_some())
    }

    pub(crate) fn is_impaired(&self) -> bool {
        self.impaired > 0
    }

    /// Whether nothing is in use or out of service, so that waiting cannot make more room.
    pub(crate) fn is_idle(&self) -> bool {
        units::is_zero(self.used()) && !self.is_impaired()
    }

    /// A view whose capacities and labels are current, though its usage need not be.
    pub(super) fn snapshot(&mut self, engine: &Engine) -> Snapshot {
        self.snapshot.get_or_insert_with(|| engine.snapshot()).clone()
    }

    pub(crate) fn selectors(&self) -> &Selectors {
        &self.selectors
    }

    /// Whether a pool is in service, and a selector allows it.
    #[inline]
    pub(crate) fn admits(&self, selector: SelectorKey, pool: usize) -> bool {
        self.selectors.allows(selector, pool) && self.pools[pool].is_open()
    }

    pub(super) fn add_selector(&mut self, selector: &Selector, engine: &Engine) -> SelectorKey {
        self.selectors.find(selector).unwrap_or_else(|| {
            // Pools that the copy lacks are judged when it first sees them.
            let pools = if self.present == 0 { Vec::new() } else { engine.pools_allowed(selector) };
            let known = pools.into_iter().filter(|&pool| self.pool(pool).is_some());
            let pools = known.map(|pool| pool.index() as u32).collect();
            self.selectors.add(selector, pools)
        })
    }

    pub(super) fn retain_selectors(&mut self, used: &HashSet<SelectorKey>) {
        self.selectors.retain(used);
        self.largest.retain(|key, _| used.contains(key));
    }

    pub(crate) fn largest(&mut self, selector: SelectorKey) -> Arc<Largest> {
        Arc::clone(self.largest.entry(selector).or_insert_with(|| {
            let mut largest = Largest::default();
            self.selectors
                .pools(selector)
                .for_each(|it| largest.add(self.pools[it].installed(), it));
            Arc::new(largest)
        }))
    }

    /// The pools that may have more room for a waiting job than when it was last refused.
    pub(crate) fn changed(&self) -> &[usize] {
        &self.changed
    }

    pub(crate) fn mark_changed(&mut self, index: usize) {
        if self.is_changed.get_mut(index).is_some_and(|it| !std::mem::replace(it, true)) {
            self.changed.push(index);
        }
    }

    pub(crate) fn clear_changed(&mut self) {
        self.changed.drain(..).for_each(|index| self.is_changed[index] = false);
    }

    /// Records the scheduler's own grant, so that only other users' come as a surprise.
    pub(super) fn take(&mut self, id: PoolId, amounts: &[u64]) {
        if let Some(pool) = self.pools.get_mut(id.index()).filter(|it| it.id() == Some(id)) {
            pool.shift(amounts, &mut self.totals, u64::saturating_add, u64::saturating_sub);
        }
    }

    pub(super) fn take_devices(&mut self, id: PoolId, lane: usize, mask: u64, share: u64) {
        if let Some(pool) = self.pools.get_mut(id.index()).filter(|it| it.id() == Some(id)) {
            pool.take_devices(lane, mask, share);
        }
    }

    /// Records the scheduler's own release. Its devices are seen at the next look.
    pub(super) fn give_back(&mut self, id: PoolId, amounts: &[u64]) {
        if let Some(pool) = self.pools.get_mut(id.index()).filter(|it| it.id() == Some(id)) {
            pool.shift(amounts, &mut self.totals, u64::saturating_sub, u64::saturating_add);
            self.mark_changed(id.index());
        }
    }

    pub(crate) fn count_evictions(&mut self, count: usize) {
        self.evictions = self.evictions.wrapping_add(count as u64);
    }
}
