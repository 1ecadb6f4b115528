//! The best of a few pools that fit, drawn at random.

use std::ops::ControlFlow;

use super::score::{Score, WORST};
use crate::{PoolId, Search};

/// The first pool with the least key, of `samples` draws.
pub(super) fn least(
    search: &mut Search<'_>,
    score: &impl Score,
    seed: u64,
    samples: usize,
) -> Option<PoolId> {
    let (mut least, mut best) = (WORST, None);
    for _ in 0..samples {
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
