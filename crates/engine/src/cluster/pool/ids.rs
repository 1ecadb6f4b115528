//! Which of a pool's ids, such as ports, are free.

use apportion_ranges::RangeSet;

#[derive(Clone, Debug, Default)]
pub(crate) struct IdSets {
    pub(crate) free: RangeSet,
    /// Held, but outside the capacity, through shrinking or adoption. Kept apart so that they do
    /// not become free when they are released.
    pub(crate) strays: RangeSet,
}

impl IdSets {
    pub(crate) fn held(&self, capacity: &RangeSet) -> RangeSet {
        capacity.difference(&self.free).union(&self.strays)
    }

    pub(crate) fn is_none_held(&self, ids: &RangeSet, capacity: &RangeSet) -> bool {
        ids.is_disjoint(&self.strays) && ids.intersection(capacity).is_subset(&self.free)
    }

    /// Marks `ids` as held, whether or not the pool has them.
    pub(crate) fn hold(&mut self, ids: &RangeSet) {
        self.strays |= &ids.difference(&self.free);
        self.free -= ids;
    }

    pub(crate) fn release(&mut self, ids: &RangeSet) {
        if self.strays.is_empty() {
            self.free |= ids;
        } else {
            self.free |= &ids.difference(&self.strays);
            self.strays -= ids;
        }
    }

    pub(crate) fn resize(&mut self, old: &RangeSet, new: &RangeSet) {
        let held = self.held(old);
        *self = Self { free: new.difference(&held), strays: held.difference(new) };
    }
}
