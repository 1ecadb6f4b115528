//! The best of a few pools that fit, drawn at random.

use super::score::{Score, WORST};
use crate::{PoolId, Search};

/// The first pool with the least key, of `SAMPLES` draws.
pub(super) fn least<const SAMPLES: usize>(
    search: &mut Search<'_>,
    score: &impl Score,
    seed: u64,
) -> Option<PoolId> {
    let (mut least, mut best) = (WORST, None);
    search.prefetch_random::<SAMPLES>(seed);
    for _ in 0..SAMPLES {
        let start = search.random(seed, search.places());
        let pool = search.first_fit(start)?.pool;
        if let Some(key) = score.key(&search.sample(pool), least).filter(|&key| key < least) {
            (least, best) = (key, Some(pool));
        }
    }
    best
}
