//! How best fit and spread rank pools, whichever way the pools are found.

use smallvec::SmallVec;

use super::sieve::Sieve;
use crate::cluster::sample::Sample;
use crate::{PoolView, Resource, Search};

/// The least is the best.
pub(super) type Key = (u64, u64);

/// Greater than any pool's key.
pub(super) const WORST: Key = (u64::MAX, u64::MAX);

/// Resources and their units. All the declared ones fit inline.
pub(super) type Asked = SmallVec<[(Resource, u64); 32]>;

/// A ranking of pools for one member.
pub(super) trait Score {
    /// The pool's key. It may give up on a pool whose key is greater than `best`.
    fn key(&self, pool: &impl Amounts, best: Key) -> Option<Key>;

    /// Drops states whose key is sure to be greater than `best`, the key of a pool that fits.
    fn sift(&self, sieve: &mut Sieve<'_>, best: Key);
}

/// All that a key may depend on, in units.
pub(super) trait Amounts {
    fn free(&self, resource: Resource) -> u64;
    fn capacity(&self, resource: Resource) -> u64;
    fn leases(&self) -> u64;
}

impl Amounts for PoolView<'_> {
    #[inline]
    fn free(&self, resource: Resource) -> u64 {
        self.free_units(resource)
    }

    #[inline]
    fn capacity(&self, resource: Resource) -> u64 {
        self.capacity_units(resource)
    }

    #[inline]
    fn leases(&self) -> u64 {
        self.lease_count() as u64
    }
}

impl Amounts for Sample<'_> {
    #[inline]
    fn free(&self, resource: Resource) -> u64 {
        Sample::free(self, resource)
    }

    #[inline]
    fn capacity(&self, resource: Resource) -> u64 {
        Sample::capacity(self, resource)
    }

    #[inline]
    fn leases(&self) -> u64 {
        Sample::leases(self)
    }
}

/// Each resource that the member asks for.
pub(super) fn asked(search: &Search<'_>) -> Asked {
    search.ask().demand.wants.iter().map(|(resource, want)| (*resource, want.units())).collect()
}

/// A key that sorts as a number does that is neither negative nor NaN.
pub(super) fn ordered(number: f64) -> u64 {
    number.to_bits()
}
