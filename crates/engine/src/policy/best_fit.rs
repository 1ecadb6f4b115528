//! The policy that packs pools tightly.

use smallvec::SmallVec;

use super::score::{Amounts, Asked, Key, Score, asked, ordered};
use super::sieve::{LANES, ROUNDING, Sieve};
use super::{exact, sampled};
use crate::{Choice, Kind, Policy, Resource, Search};

/// The pool that is left with the least, and the fullest device that holds a share.
///
/// What is left is the sum of the free amounts, each as a fraction of what was asked for, over the
/// scalars and devices that were asked for; devices outrank scalars. A request without devices
/// prefers the pool with the fewest free, of the kinds that the engine was built with.
#[derive(Clone, Copy, Debug)]
pub struct BestFit {
    seed: Option<u64>,
}

impl BestFit {
    /// Chooses as if it had compared every pool that fits; of equals, the first.
    ///
    /// Each thread mirrors the pools, and scores those in the same state once. It never waits, and
    /// allocates only as the cluster grows.
    pub fn exact() -> Self {
        Self { seed: None }
    }

    /// Compares 16 pools that fit, found from random starts, whatever the size of the cluster.
    pub fn sampled(seed: u64) -> Self {
        Self { seed: Some(seed) }
    }
}

impl Policy for BestFit {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let mut scalars = asked(search);
        let added = scalars.iter().map(|&(it, _)| it).filter(|it| it.is_added());
        let kinds = search
            .declared()
            .resources()
            .chain(added)
            .filter(|it| it.kind() == Kind::Devices)
            .collect();
        scalars.retain(|(it, _)| matches!(it.kind(), Kind::Scalar | Kind::Bytes));
        let score = Leftover { kinds, scalars };
        let pool = match self.seed {
            Some(seed) => sampled::least::<16>(search, &score, seed),
            None => exact::least(search, &score),
        };
        pool.map(|pool| Choice::new(pool).fullest_device())
    }
}

/// The free devices of every kind, and then the free scalars as multiples of what is asked for.
struct Leftover {
    kinds: SmallVec<[Resource; 4]>,
    scalars: Asked,
}

impl Score for Leftover {
    #[inline]
    fn key(&self, pool: &impl Amounts, best: Key) -> Option<Key> {
        let devices = self.kinds.iter().map(|&kind| pool.free(kind)).sum();
        let each = self.scalars.iter().map(|&(it, asked)| pool.free(it) as f64 / asked as f64);
        (devices <= best.0).then(|| (devices, ordered(each.fold(0.0, |sum, part| sum + part))))
    }

    #[inline]
    fn sift(&self, sieve: &mut Sieve<'_>, best: Key) {
        let (mut devices, mut scalars) = ([0.0; LANES], [0.0; LANES]);
        for &kind in &self.kinds {
            devices.iter_mut().zip(sieve.free(kind)).for_each(|(sum, free)| *sum += free);
        }
        for &(resource, asked) in &self.scalars {
            let scale = 1.0 / asked as f32;
            let free = sieve.free(resource);
            scalars.iter_mut().zip(free).for_each(|(sum, free)| *sum += free * scale);
        }
        // A pool's units of devices are below 2^24, so they are not rounded.
        let (fewest, least) = (best.0 as f32, f64::from_bits(best.1) as f32 * (1.0 + ROUNDING));
        sieve.keep(|at| (devices[at] < fewest) | (devices[at] == fewest) & (scalars[at] <= least));
    }
}
