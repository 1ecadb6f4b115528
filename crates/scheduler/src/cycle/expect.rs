//! When a waiting job should start, by the estimates.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use super::Cycle;
use crate::model::keys::{JobKey, LimitKey};
use crate::model::units::{self, Units};
use crate::reserve::{Passing, Site};

/// A job with more than so many ahead of it gets no forecast.
const AHEAD: usize = 1_000;

/// The cluster as jobs start in order, each as soon as it fits.
struct Timeline<'a> {
    cycle: &'a Cycle,
    now: Duration,
    free: Vec<Units>,
    /// The room under the limits of the job that is asked about.
    rooms: BTreeMap<LimitKey, Units>,
    /// What comes back to each site, and when. The end of an advance reservation gives back nothing.
    returns: BinaryHeap<Reverse<(Duration, Site, Units)>>,
}

impl Cycle {
    pub(super) fn expected_start(&self, job: JobKey) -> Option<Duration> {
        let Self { cache, backlog, reservations, .. } = self;
        let class = backlog.class_of(job)?;
        if backlog.first_of(class) == Some(job) && reservations.waits_for_pools(class) {
            // It has no pools if an advance reservation keeps it off them all.
            let (pools, due) = reservations.outlook(cache, backlog, class);
            if !pools.is_empty() {
                return due.map(|due| due.max(cache.now()));
            }
        }
        let is_rival = |&other: &JobKey| {
            let (limits, is_short) = (cache.limits_of(job), |&it: &_| cache.is_short_of(job, it));
            other != job
                && cache.short_limits(other).all(|it| limits.contains(&it))
                && (cache.limits_of(other).iter().any(|it| limits.contains(it) && is_short(it))
                    || self.competes(other, job))
        };
        let mut ahead: Vec<_> = self.ahead_of(job).filter(is_rival).take(AHEAD + 1).collect();
        (ahead.len() <= AHEAD).then_some(())?;
        ahead.sort_by_cached_key(|&other| backlog.rank(cache, other));
        let holders = reservations.holders().filter_map(|class| backlog.first_of(class));
        let holders: Vec<_> = holders.filter(|it| is_rival(it) && !ahead.contains(it)).collect();

        let mut timeline = Timeline::new(self, job);
        holders.into_iter().chain(ahead).try_for_each(|other| timeline.start(other))?;
        // The timeline knows only amounts, so it would not see a port that is taken.
        if !cache.jobs[job].shape.is_simple {
            timeline.advance(reservations.when_fits(cache, job)?);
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
    fn new(cycle: &'a Cycle, job: JobKey) -> Self {
        let cache = &cycle.cache;
        let free = (0..cache.cluster.places())
            .map(|pool| units::copy(cache.cluster.at(pool).free()))
            .collect();
        let rooms = cache.limits_of(job).iter().map(|&it| (it, cache.accounts.limit(it).room()));
        let until = cycle.reservations.table().entries().filter_map(|entry| entry.until);
        let returns = until.map(|it| Reverse((it, Site::Pool(0), Units::new()))).collect();
        let mut timeline = Self { cycle, now: cache.now(), free, rooms: rooms.collect(), returns };
        for (job, record) in cache.jobs.iter().filter(|it| it.1.run.is_some()) {
            let Some(end) = record.end().filter(|&end| end >= cache.now()) else { continue };
            let held =
                record.holdings().map(|(pool, it)| (Site::Pool(pool.index()), units::copy(it)));
            let is_alone = record.home.app.is_none_or(|it| cache.accounts.app(it).active == 1);
            let mut charge = cache.accounts.charge_of(record);
            charge[0] = (is_alone && record.gang.is_none()).into();
            let charges = cache.limits_of(job).iter().map(|&it| (Site::Limit(it), charge.clone()));
            timeline.returns.extend(held.chain(charges).map(|(site, it)| Reverse((end, site, it))));
        }
        timeline
    }

    fn room(&mut self, site: Site) -> &mut [u64] {
        let room = match site {
            Site::Pool(pool) => self.free.get_mut(pool),
            Site::Limit(limit) => self.rooms.get_mut(&limit),
        };
        room.map_or(&mut [], |it| it)
    }

    fn advance(&mut self, time: Duration) {
        self.now = self.now.max(time);
        while self.returns.peek().is_some_and(|it| it.0.0 <= self.now)
            && let Some(Reverse((_, site, amounts))) = self.returns.pop()
        {
            units::add(self.room(site), &amounts);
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
        let (record, mut taken) = (&cache.jobs[job], Vec::new());
        let charge = cache.accounts.charge_of(record);
        let has_room = |(&limit, room): (&LimitKey, &Units)| {
            let cap = cache.accounts.limit(limit);
            let excess = units::minus(&cap.used, &cap.max);
            !cache.limits_of(job).contains(&limit)
                || units::fits(&charge, &units::minus(room, &excess))
        };
        if !self.rooms.iter().all(has_room) {
            return false;
        }
        for site in cache.limits_of(job).iter().copied().map(Site::Limit) {
            units::sub(self.room(site), &charge);
            taken.push((site, charge.clone()));
        }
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
                        entry.is_advance()
                            && !access.is_for_its_queue(entry)
                            && entry.is_overrun_by(end)
                            && entry.until > Some(self.now)
                    },
                );
                for _ in 0..units::times(
                    &part.units,
                    &room.owing(&cache.cluster.excess(pool)).room(),
                    left.min(record.shape.most_on_a_pool(part)),
                ) {
                    units::sub(&mut self.free[pool], &part.units);
                    taken.push((Site::Pool(pool), part.units.clone()));
                    left -= 1;
                }
                left == 0
            })
        });
        for (site, amounts) in taken {
            match fits {
                true => self.returns.extend(end.map(|end| Reverse((end, site, amounts)))),
                false => units::add(self.room(site), &amounts),
            }
        }
        fits
    }
}
