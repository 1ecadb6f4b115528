//! Where one job's reservation lies, and when it moves.
//!
//! While the estimates hold, a reservation goes wherever they say is soonest. Otherwise it stays for as
//! long as its pools keep draining. If they stop, it moves to those that look best then, and is four
//! times as patient. So in the end it outwaits any job that ends, on pools that have no other kind.

use std::time::Duration;

use super::forecast::{Belief, Forecaster, Prospect};
use crate::cache::{Cache, Shape};
use crate::model::keys::JobKey;
use crate::model::units::{self, Units};

/// How long a reservation first waits for one of the jobs in its way to end.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a gang first keeps its drained pools idle while the others do not drain.
const IDLE_LIMIT: Duration = Duration::from_secs(3600);
/// A review is due only once its time has passed.
const MOMENT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Plan {
    prospect: Option<Prospect>,
    /// When its pools were chosen. The jobs there that are older are in its way.
    tick: u64,
    /// How many those were at the last count, if it is uncertain, and when that last fell.
    in_the_way: Option<usize>,
    drained_at: Duration,
    review_at: Duration,
    /// When the host last did anything, as of the last renewal.
    active_at: Duration,
    moves: u32,
    trims: u32,
    /// Whether it has stopped draining, and has nowhere better to go.
    pub(super) is_stalled: bool,
    /// Whether it has given up all but the pools that do not drain.
    is_trimmed: bool,
    /// The pools that it had under an earlier scheduler, which it takes again if it can.
    earlier: Option<Vec<usize>>,
}

fn quadrupled(time: Duration, times: u32) -> Duration {
    time.saturating_mul(4_u32.saturating_pow(times))
}

impl Plan {
    pub(super) fn prospect(&self) -> Option<&Prospect> {
        self.prospect.as_ref()
    }

    pub(super) fn review_at(&self) -> Duration {
        self.review_at
    }

    /// When it must be reviewed even if nothing else happens, lest its pools idle for ever.
    pub(super) fn alarm(&self) -> Option<Duration> {
        self.review_alarm().into_iter().chain(self.trim_alarm()).min()
    }

    /// The longer nothing has happened, the less a review is likely to change, so they thin out and stop.
    fn review_alarm(&self) -> Option<Duration> {
        let due = self.prospect.as_ref()?.due;
        let patience = quadrupled(PATIENCE, self.moves);
        let quiet = self.review_at.saturating_sub(self.active_at).saturating_sub(patience);
        // A plan that rests on estimates must change when they run out, however long they are.
        let delay = if due.is_some() { Duration::ZERO } else { quiet };
        self.review_at.checked_add(delay)?.checked_add(MOMENT).filter(|_| delay <= IDLE_LIMIT)
    }

    fn trim_alarm(&self) -> Option<Duration> {
        let prospect =
            self.prospect.as_ref().filter(|it| it.needs.len() > 1 && !self.is_trimmed)?;
        let from = prospect.due.filter(|_| prospect.is_certain).unwrap_or(self.drained_at);
        let time = from.saturating_add(quadrupled(IDLE_LIMIT, self.trims));
        time.checked_add(2 * PATIENCE).filter(|_| self.review_at <= time.saturating_add(PATIENCE))
    }

    /// Brings it up to date. There is no prospect if the job would not fit, were every job to end.
    pub(super) fn renew(&mut self, forecaster: Forecaster<'_>) {
        let Forecaster { cache, shape, balance } = forecaster;
        let now = cache.now();
        self.active_at = cache.active_at;
        let is_usable = |pool| shape.could_use(&cache.cluster, pool) && balance(pool).is_some();
        match self.prospect.take().filter(|old| old.pools().all(is_usable)) {
            Some(old) if self.is_trimmed && self.in_the_way != Some(self.count(cache, &old)) => {
                self.trims += 1;
                self.choose(forecaster);
            }
            Some(old) if self.is_trimmed => self.prospect = Some(old),
            Some(old) => {
                let due = old.due.filter(|&due| old.is_certain && due >= now);
                match due.and_then(|due| forecaster.run(Belief::Until(due), None)) {
                    Some(sooner) => self.settle(forecaster, sooner),
                    // A job that may pass it has taken its room.
                    None if due.is_some() && is_punctual(cache) => self.choose(forecaster),
                    None => self.prospect = Some(with_terms(forecaster, old)),
                }
            }
            None => self.choose(forecaster),
        }
        let Some(prospect) = &self.prospect else { return };
        if let Some(due) = prospect.due.filter(|_| prospect.is_certain) {
            // If it counts on no job to end, time alone cannot prove it wrong.
            let waits = prospect.needs.iter().any(|(.., returning)| !units::is_zero(returning));
            self.review_at = if waits || due > now { due } else { Duration::MAX };
            (self.in_the_way, self.is_stalled) = (None, false);
        } else if !self.note_progress(cache) {
            self.is_stalled =
                self.drained_at.saturating_add(quadrupled(PATIENCE, self.moves)) < now;
            if self.review_at < now {
                self.review(forecaster);
            }
        }
    }

    fn choose(&mut self, forecaster: Forecaster<'_>) {
        let again = self.earlier.take().and_then(|it| forecaster.run(Belief::Doubting, Some(&it)));
        if let Some(prospect) = again.or_else(|| forecaster.run(Belief::Doubting, None)) {
            self.settle(forecaster, prospect);
        }
    }

    fn settle(&mut self, forecaster: Forecaster<'_>, prospect: Prospect) {
        let cache = forecaster.cache;
        let is_final = prospect.is_certain && is_punctual(cache);
        self.prospect = Some(if is_final { prospect } else { with_terms(forecaster, prospect) });
        (self.tick, self.in_the_way, self.is_trimmed) = (cache.ticks(), None, false);
    }

    fn blockers(&self, cache: &Cache, pool: usize) -> usize {
        let is_older =
            |&job: &JobKey| cache.jobs[job].run.as_ref().is_some_and(|run| run.tick <= self.tick);
        cache.jobs.on(pool).filter(is_older).count()
    }

    fn count(&self, cache: &Cache, prospect: &Prospect) -> usize {
        prospect.pools().map(|pool| self.blockers(cache, pool)).sum()
    }

    /// Whether a job in its way has ended since the last count. If so, its patience begins again.
    fn note_progress(&mut self, cache: &Cache) -> bool {
        let count = self.prospect.as_ref().map(|prospect| self.count(cache, prospect));
        let has_drained = std::mem::replace(&mut self.in_the_way, count) != count;
        if has_drained {
            (self.drained_at, self.is_stalled) = (cache.now(), false);
            self.review_at = cache.now().saturating_add(quadrupled(PATIENCE, self.moves));
        }
        has_drained
    }

    fn review(&mut self, forecaster: Forecaster<'_>) {
        let Forecaster { cache, shape, .. } = forecaster;
        let (Some(mut old), Some(best)) =
            (self.prospect.take(), forecaster.run(Belief::Doubting, None))
        else {
            return;
        };
        let blocked = self.blocked_pools(cache, shape, &old);
        let keeps = |pool: &usize| best.needs.binary_search_by_key(pool, |it| it.0).is_ok();
        if !blocked.iter().all(keeps) || blocked.is_empty() && !best.pools().eq(old.pools()) {
            self.moves += 1;
            self.settle(forecaster, best);
            self.note_progress(cache);
            return;
        }
        let is_too_long =
            self.drained_at.saturating_add(quadrupled(IDLE_LIMIT, self.trims)) < cache.now();
        if is_too_long && !blocked.is_empty() && blocked.len() < old.needs.len() {
            old.needs.retain(|(pool, ..)| blocked.binary_search(pool).is_ok());
            old.pools.clear();
            (self.in_the_way, self.is_trimmed) = (Some(self.count(cache, &old)), true);
        }
        (self.prospect, self.review_at) = (Some(old), cache.now().saturating_add(PATIENCE));
    }

    fn blocked_pools(&self, cache: &Cache, shape: &Shape, prospect: &Prospect) -> Vec<usize> {
        let is_blocked = |(pool, need, _): &&(usize, Units, Units)| {
            let is_short = !units::fits(need, cache.cluster.at(*pool).free());
            is_short || !shape.is_simple && self.blockers(cache, *pool) > 0
        };
        prospect.needs.iter().filter(is_blocked).map(|&(pool, ..)| pool).collect()
    }
}

#[cfg(feature = "journal")]
impl Plan {
    /// Its pools, and how often it has moved and been trimmed.
    pub(super) fn progress(&self) -> (Vec<usize>, [u32; 2]) {
        let pools =
            self.prospect.as_ref().map(|it| it.pools().collect()).or_else(|| self.earlier.clone());
        (pools.unwrap_or_default(), [self.moves, self.trims])
    }

    pub(super) fn resumed(pools: Vec<usize>, [moves, trims]: [u32; 2]) -> Self {
        Self { earlier: Some(pools), moves, trims, ..Self::default() }
    }
}

fn is_punctual(cache: &Cache) -> bool {
    cache.jobs.schedule().is_some_and(|it| it.overdue(cache.now()).next().is_none())
}

/// Works out when the job fits on the pools of `prospect`, if the estimates say.
fn with_terms(forecaster: Forecaster<'_>, mut prospect: Prospect) -> Prospect {
    let pools: Vec<_> = prospect.pools().collect();
    forecaster.run(Belief::Trusting, Some(&pools)).unwrap_or_else(|| {
        prospect.needs.iter_mut().for_each(|(.., returning)| returning.clear());
        Prospect { due: None, is_certain: false, ..prospect }
    })
}
