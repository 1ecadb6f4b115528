//! The best of all the pools that fit, without scoring them all.
//!
//! Two searches take turns, and either one alone gives the answer:
//!
//! - `scan` scores each pool that the engine's index finds. It is quick when few pools fit.
//! - `mirror` holds each distinct state once, and asks the engine only about a pool that would be the
//!   best so far. It is quick when many fit. It knows nothing of labels, filters or particular ids,
//!   so it is slow when those reject many pools.
//!
//! The scan advances in step with the mirror's work, so a choice costs a small multiple of the
//! quicker search.

mod mirror;
mod scan;

use std::ops::ControlFlow;

use self::mirror::{Mirror, pieces};
use self::scan::{Best, Scan};
use super::score::Score;
use crate::{PoolId, Search};

/// The pools that are scanned before the mirror is used, however small it is.
const HEAD_START: usize = 2;
/// Sifting this many slots takes about as long as scanning one pool.
const SLOTS_PER_POOL: usize = 128;
/// After this many rejections the scan has a turn, of `TURN` pools.
const REJECTIONS: usize = 8;
const TURN: usize = 32;

#[derive(Default)]
struct Memory {
    mirror: Mirror,
    /// The index of the last choice. A scan from 0 would pass a gang's taken pools for each member.
    last: usize,
}

/// The first pool with the least key, of all that fit.
pub(super) fn least(search: &mut Search<'_>, score: &impl Score) -> Option<PoolId> {
    search.with_memory(|memory: &mut Memory, search| {
        let mut best = Best::new();
        _ = improve(&mut best, Scan::new(memory.last), &mut memory.mirror, search, score);
        memory.last = best.pool().map_or(0, PoolId::index);
        best.pool()
    })
}

/// Runs both searches until one has finished. Breaks if that is the scan.
fn improve(
    best: &mut Best,
    mut scan: Scan,
    mirror: &mut Mirror,
    search: &mut Search<'_>,
    score: &impl Score,
) -> ControlFlow<()> {
    // The mirror has only the declared resources, and the index skips the pools without an added one.
    if search.ask().demand.wants.last().is_some_and(|(resource, _)| resource.is_added()) {
        return scan.advance(search, score, best, usize::MAX);
    }
    scan.advance(search, score, best, HEAD_START + mirror.slots() / SLOTS_PER_POOL)?;
    mirror.update(search);
    let (pieces, mut rejections) = (pieces(search), 0);
    for (first, mut sieve) in mirror.sieves() {
        pieces.iter().for_each(|&(resource, units)| sieve.require(resource, units));
        score.sift(&mut sieve, best.key());
        for slot in sieve.survivors().map(|lane| first + lane) {
            let key = mirror.row(slot).and_then(|row| score.key(&row, best.key()));
            let Some(key) = key.filter(|&key| key <= best.key()) else { continue };
            for pool in mirror.pools(slot) {
                if !best.loses_to(key, pool) {
                    break;
                }
                if search.fits(pool) {
                    best.offer(key, pool);
                    break;
                }
                rejections += 1;
                if rejections % REJECTIONS == 0 {
                    scan.advance(search, score, best, TURN)?;
                }
            }
        }
    }
    ControlFlow::Continue(())
}
