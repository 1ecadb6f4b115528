//! Scoring every pool that fits, a few at a time.

use std::ops::ControlFlow;

use super::super::score::{Key, Score, WORST};
use crate::{PoolId, Search};

/// The best pool so far that is known to fit.
pub(super) struct Best {
    key: Key,
    pool: Option<PoolId>,
}

impl Best {
    pub(super) fn new() -> Self {
        Self { key: WORST, pool: None }
    }

    pub(super) fn key(&self) -> Key {
        self.key
    }

    pub(super) fn pool(&self) -> Option<PoolId> {
        self.pool
    }

    /// Of equal keys the lower index wins, whichever was found first.
    #[inline]
    pub(super) fn loses_to(&self, key: Key, pool: PoolId) -> bool {
        self.pool.is_none_or(|best| (key, pool.index()) < (self.key, best.index()))
    }

    #[inline]
    pub(super) fn offer(&mut self, key: Key, pool: PoolId) {
        if self.loses_to(key, pool) {
            *self = Self { key, pool: Some(pool) };
        }
    }
}

/// One lap of the engine's index.
pub(super) struct Scan {
    start: usize,
    next: usize,
}

impl Scan {
    pub(super) fn new(start: usize) -> Self {
        Self { start, next: start }
    }

    /// Offers up to `count` more pools to `best`, and breaks if that ends the lap. `count` is not 0.
    pub(super) fn advance(
        &mut self,
        search: &mut Search<'_>,
        score: &impl Score,
        best: &mut Best,
        mut count: usize,
    ) -> ControlFlow<()> {
        let place_in_lap = |index: usize| index.wrapping_sub(self.start);
        let (from, mut paused_at) = (place_in_lap(self.next), None);
        search.each_fit(self.next, |pool| {
            let id = pool.id();
            if place_in_lap(id.index()) < from {
                return ControlFlow::Break(());
            }
            if count == 0 {
                paused_at = Some(id.index());
                return ControlFlow::Break(());
            }
            count -= 1;
            if let Some(key) = score.key(&pool, best.key) {
                best.offer(key, id);
            }
            ControlFlow::Continue(())
        });
        let Some(next) = paused_at else { return ControlFlow::Break(()) };
        self.next = next;
        ControlFlow::Continue(())
    }
}
