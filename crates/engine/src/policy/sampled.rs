//! The best of a few pools that fit, drawn at random.

use std::ops::ControlFlow;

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
        search.each_fit(start, |pool| {
            if let Some(key) = score.key(&pool, least).filter(|&key| key < least) {
                (least, best) = (key, Some(pool.id()));
            }
            ControlFlow::Break(())
        });
        // If the first search finds no pool, none fits.
        best?;
    }
    best
}
