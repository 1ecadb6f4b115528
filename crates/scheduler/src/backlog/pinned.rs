//! The classes that can go on only a few pools, by pool.
//!
//! A queue's jobs may be pinned all over the cluster, so that its summary of their pools rules out none,
//! and a search for one pool would look into every queue. So these classes are listed here, and their rows
//! in the indexes fit no pool.

use smallvec::SmallVec;

use crate::cache::{Cluster, Shape};
use crate::model::keys::ClassKey;

/// Enough for the hosts that have a copy of a job's data.
const FEW_POOLS: usize = 4;
/// A pool's list is scanned whenever it changes, so any further classes stay with the indexes. Tests have
/// few jobs, and should meet both kinds.
const MOST: usize = if cfg!(test) { 3 } else { 128 };

/// Where a class is listed.
pub(super) type Listings = SmallVec<[u32; FEW_POOLS]>;

#[derive(Default)]
pub(super) struct Pinned(Vec<Vec<ClassKey>>);

impl Pinned {
    pub(super) fn is_unused(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn to(&self, pool: usize) -> &[ClassKey] {
        self.0.get(pool).map_or(&[], |all| all)
    }

    /// Lists a class under the pools that its shape now allows, or under none.
    #[inline]
    pub(super) fn put(
        &mut self,
        class: ClassKey,
        listings: &mut Listings,
        cluster: &Cluster,
        shape: &Shape,
    ) {
        let selectors = cluster.selectors();
        let is_narrow = |&it: &_| !selectors.has_bit(it) && selectors.count(it) <= FEW_POOLS;
        let selector = (shape.members == 1).then(|| shape.parts[0].selector).filter(is_narrow);
        let pools = || selector.into_iter().flat_map(|it| selectors.pools(it));
        if pools().eq(listings.iter().map(|&it| it as usize)) {
            return;
        }
        self.remove(class, listings);
        if pools().all(|pool| self.to(pool).len() < MOST) {
            for pool in pools() {
                self.0.resize_with(self.0.len().max(pool + 1), Vec::new);
                self.0[pool].push(class);
                listings.push(pool as u32);
            }
        }
    }

    pub(super) fn remove(&mut self, class: ClassKey, listings: &mut Listings) {
        listings.drain(..).for_each(|pool| self.0[pool as usize].retain(|&it| it != class));
    }
}
