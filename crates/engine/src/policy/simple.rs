//! The policies that compare no pools.

use crate::{Choice, Policy, Search};

/// The first pool that fits, in the order they were added, and its lowest-numbered devices that do.
///
/// The default. It packs well and is deterministic, but threads compete for the same pool.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct FirstFit;

impl FirstFit {
    /// The policy.
    pub fn new() -> Self {
        Self
    }
}

impl Policy for FirstFit {
    fn choose(&self, _: &mut Search<'_>) -> Option<Choice> {
        None
    }
}

/// The first pool that fits after a random one. The quickest policy for many threads, which it
/// keeps apart.
#[derive(Clone, Copy, Debug)]
pub struct AnyFit {
    seed: u64,
}

impl AnyFit {
    /// The policy, drawing its starting points from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed }
    }
}

impl Policy for AnyFit {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let start = search.random(self.seed, search.places());
        search.first_fit(start)
    }
}
