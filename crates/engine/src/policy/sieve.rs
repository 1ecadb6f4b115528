//! Rough tests on a block of pool states at once, which rule out nearly all of them unscored.
//!
//! The amounts are `f32` and the loops have no branches, so the compiler vectorises them. A test may
//! keep a state that turns out to be no use, but must never drop the best.

use crate::Resource;

/// The states in a block: one cache line of each amount.
pub(super) const LANES: usize = 16;

/// Well above the relative error of a sum in `f32` over every resource.
pub(super) const ROUNDING: f32 = 1e-5;

pub(super) type Lanes = [f32; LANES];

/// One resource of each state in a block.
#[derive(Clone, Default)]
#[repr(align(64))]
pub(super) struct Columns {
    pub(super) free: Lanes,
    pub(super) capacity: Lanes,
    /// The most that one request can take. For devices, the untouched ones or else the largest gap.
    pub(super) largest: Lanes,
}

pub(super) struct Sieve<'a> {
    /// By resource.
    block: &'a [Columns],
    /// Each lane's own bit, or 0 once it is dropped.
    kept: [u32; LANES],
}

impl<'a> Sieve<'a> {
    #[inline]
    pub(super) fn new(block: &'a [Columns]) -> Self {
        Self { block, kept: std::array::from_fn(|lane| 1 << lane) }
    }

    #[inline]
    pub(super) fn free(&self, resource: Resource) -> &'a Lanes {
        &self.block[resource.index()].free
    }

    #[inline]
    pub(super) fn capacity(&self, resource: Resource) -> &'a Lanes {
        &self.block[resource.index()].capacity
    }

    /// Drops the states that cannot give `units` of a resource in one piece.
    #[inline]
    pub(super) fn require(&mut self, resource: Resource, units: u64) {
        let largest = &self.block[resource.index()].largest;
        self.keep(|lane| largest[lane] >= units as f32);
    }

    #[inline]
    pub(super) fn keep(&mut self, passes: impl Fn(usize) -> bool) {
        for (lane, kept) in self.kept.iter_mut().enumerate() {
            *kept &= u32::from(passes(lane)).wrapping_neg();
        }
    }

    /// The lanes that have passed every test.
    #[inline]
    pub(super) fn survivors(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.kept.iter().fold(0, |all, kept| all | kept);
        std::iter::from_fn(move || {
            let lane = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(lane)
        })
    }
}
