//! When a waiting job should start, by the estimates and by amounts alone.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::Cycle;
use crate::cache::Record;
use crate::model::keys::JobKey;
use crate::model::units::{self, Units};
use crate::reserve::{Owner, Passing, Site};

/// A job with more than so many ahead of it gets no forecast.
const AHEAD: usize = 1_000;

/// The cluster as jobs start in order, each as soon as it fits.
struct Timeline<'a> {
    cycle: &'a Cycle,
    now: Duration,
    free: Vec<Units>,
    /// What comes back to each pool, and when. The end of an advance reservation gives back nothing.
    returns: BinaryHeap<Reverse<(Duration, usize, &'a [u64])>>,
}

impl Cycle {
    pub(super) fn expected_start(&self, job: JobKey) -> Option<Duration> {
        let Self { cache, backlog, reservations, .. } = self;
        let class = backlog.class_of(job)?;
        let is_first = backlog.first_of(class) == Some(job);
        if is_first && reservations.waits_for_pools(class) {
            // It has no pools if an advance reservation keeps it off them all.
            let (pools, due) = reservations.outlook(cache, backlog, class);
            if !pools.is_empty() {
                return due.map(|due| due.max(cache.now()));
            }
        }
        let is_rival = |&other: &JobKey| {
            other != job && cache.is_within_limits(other) && self.competes(other, job)
        };
        let mut ahead: Vec<_> = self.ahead_of(job).filter(is_rival).take(AHEAD + 1).collect();
        (ahead.len() <= AHEAD).then_some(())?;
        ahead.sort_by_cached_key(|&other| backlog.rank(cache, other));
        let holders = reservations.holders().filter_map(|class| backlog.first_of(class));
        let holders: Vec<_> = holders.filter(|it| is_rival(it) && !ahead.contains(it)).collect();

        let mut timeline = Timeline::new(self);
        holders.into_iter().chain(ahead).try_for_each(|other| timeline.start(other))?;
        for limit in cache.short_limits(job) {
            timeline.advance(cache.when_within(job, limit).filter(|_| is_first)?);
        }
        timeline.start(job).map(|()| timeline.now)
    }

    /// Whether `other` could use a pool that `job` could.
    fn competes(&self, other: JobKey, job: JobKey) -> bool {
        let (cluster, [other, job]) =
            (&self.cache.cluster, [other, job].map(|it| &self.cache.jobs[it].shape));
        let mut pools =
            other.parts.iter().flat_map(|part| cluster.selectors().pools(part.selector));
        pools.any(|pool| other.could_use(cluster, pool) && job.could_use(cluster, pool))
    }
}

impl<'a> Timeline<'a> {
    fn new(cycle: &'a Cycle) -> Self {
        let cache = &cycle.cache;
        let free = (0..cache.cluster.places())
            .map(|pool| units::copy(cache.cluster.at(pool).free()))
            .collect();
        let running = cache
            .jobs
            .iter()
            .filter_map(|(_, job)| Some((job, job.end().filter(|&end| end >= cache.now())?)));
        let held = running.flat_map(|(job, end)| {
            job.holdings().map(move |(pool, amounts)| (end, pool.index(), amounts))
        });
        let ends = cycle
            .reservations
            .table()
            .entries()
            .filter_map(|entry| Some((entry.until?, 0, &[][..])));
        Self { cycle, now: cache.now(), free, returns: held.chain(ends).map(Reverse).collect() }
    }

    fn advance(&mut self, time: Duration) {
        self.now = self.now.max(time);
        while let Some(&Reverse((_, pool, amounts))) =
            self.returns.peek().filter(|it| it.0.0 <= self.now)
        {
            self.returns.pop();
            self.free.get_mut(pool).into_iter().for_each(|free| units::add(free, amounts));
        }
    }

    /// `None` if it would have to wait for a job that gave no estimate, or is past it.
    fn start(&mut self, job: JobKey) -> Option<()> {
        while !self.try_start(job) {
            self.advance(self.returns.peek()?.0.0);
        }
        Some(())
    }

    fn try_start(&mut self, job: JobKey) -> bool {
        let Cycle { cache, backlog, reservations, .. } = self.cycle;
        let (record, mut taken): (&'a Record, Vec<(usize, &'a [u64])>) =
            (&cache.jobs[job], Vec::new());
        let (access, end) =
            (reservations.access(cache, backlog, job, Passing::Nobody), record.end_from(self.now));
        let fits = record.shape.parts.iter().all(|part| {
            let mut left = part.count;
            let mut pools = cache
                .cluster
                .selectors()
                .pools(part.selector)
                .filter(|&it| cache.cluster.at(it).is_open());
            pools.any(|pool| {
                let room = reservations.table().balance(
                    Site::Pool(pool),
                    self.free[pool].clone(),
                    |entry| {
                        matches!(entry.owner, Owner::Advance(..))
                            && !access.is_for_its_queue(entry)
                            && entry.is_overrun_by(end)
                            && entry.until > Some(self.now)
                    },
                );
                for _ in 0..units::times(
                    &part.units,
                    &room.room(),
                    left.min(record.shape.most_on_a_pool(part)),
                ) {
                    units::sub(&mut self.free[pool], &part.units);
                    taken.push((pool, &part.units));
                    left -= 1;
                }
                left == 0
            })
        });
        for (pool, amounts) in taken {
            match fits {
                true => self.returns.extend(end.map(|end| Reverse((end, pool, amounts)))),
                false => units::add(&mut self.free[pool], amounts),
            }
        }
        fits
    }
}
