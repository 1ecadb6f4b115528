//! The policy that evens out the load.

use super::score::{Amounts, Asked, Key, Score, asked, ordered};
use super::sieve::{ROUNDING, Sieve};
use super::{exact, sampled};
use crate::{Choice, Policy, Search};

/// The pool whose most used resource will be least used, of those that were asked for.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    seed: Option<u64>,
}

impl Spread {
    /// Chooses as if it had compared every pool that fits; of equals, the first.
    ///
    /// Each thread mirrors the pools, and scores those in the same state once. It never waits, and
    /// allocates only as the cluster grows.
    pub fn exact() -> Self {
        Self { seed: None }
    }

    /// Compares 4 pools that fit, found from random starts, whatever the size of the cluster.
    pub fn sampled(seed: u64) -> Self {
        Self { seed: Some(seed) }
    }
}

impl Policy for Spread {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let score = Load { asked: asked(search) };
        let pool = match self.seed {
            Some(seed) => sampled::least::<4>(search, &score, seed),
            None => exact::least(search, &score),
        };
        pool.map(Choice::new)
    }
}

/// The utilisation of the busiest resource once the member is placed, and then the leases.
struct Load {
    asked: Asked,
}

impl Score for Load {
    #[inline]
    fn key(&self, pool: &impl Amounts, best: Key) -> Option<Key> {
        let mut most = 0;
        for &(resource, asked) in &self.asked {
            let capacity = pool.capacity(resource);
            let used = capacity.saturating_sub(pool.free(resource));
            most = most.max(ordered((used + asked) as f64 / capacity as f64));
            if most > best.0 {
                return None;
            }
        }
        Some((most, pool.leases()))
    }

    #[inline]
    fn sift(&self, sieve: &mut Sieve<'_>, best: Key) {
        let idle = 1.0 - f64::from_bits(best.0) as f32 - ROUNDING;
        for &(resource, asked) in &self.asked {
            let (free, capacity) = (sieve.free(resource), sieve.capacity(resource));
            sieve.keep(|at| free[at] - asked as f32 >= idle * capacity[at]);
        }
    }
}
