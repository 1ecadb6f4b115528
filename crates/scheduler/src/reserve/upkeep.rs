//! Keeping the holders' entries true as jobs start and end.

use std::time::Duration;

use apportion_engine::PoolId;

use super::forecast::{Belief, Forecaster};
use super::plan::Plan;
use super::table::{Owner, Site};
use super::{Passing, Reservations};
use crate::backlog::Backlog;
use crate::cache::Cache;
use crate::model::keys::{ClassKey, JobKey, Key};
use crate::model::units;

impl Reservations {
    pub(super) fn make_stale(&mut self, cache: &mut Cache, class: ClassKey) {
        if let Some(entry) = self.holders.make_stale(class) {
            self.table.remove(entry, &mut cache.cluster);
        }
    }

    /// Notes that a pool has changed in some way that no plan foresaw.
    pub(crate) fn disturb(&mut self, cache: &mut Cache, pool: usize) {
        if let Some(class) = self.table.holder_on(pool) {
            self.make_stale(cache, class);
            self.holders.get_mut(class).into_iter().for_each(|it| it.plan.is_stalled = false);
        }
        self.advances.reopen(cache, &mut self.table, pool);
    }

    /// Notes that a job has ended before its estimate, so that a holder may fit sooner on its pool.
    pub(crate) fn hasten(&mut self, cache: &mut Cache, backlog: &Backlog, pool: usize) {
        if let Some(class) = self.holder_for(cache, backlog, pool, |it| self.has_a_time(it)) {
            self.make_stale(cache, class);
        }
    }

    /// Notes which job is first of all. If it is newly so, pools that were others' may serve it sooner.
    pub(crate) fn set_head(&mut self, cache: &mut Cache, class: ClassKey, job: JobKey) {
        if self.head.replace(cache.jobs[job].id) != self.head && self.has_a_time(class) {
            self.make_stale(cache, class);
        }
    }

    /// Has the classes that were kept off a holder's pools compared with them again.
    pub(crate) fn reopen(&mut self, cache: &mut Cache, class: ClassKey) {
        let prospect = self.holders.get(class).and_then(|it| it.plan.prospect());
        for pool in prospect.into_iter().flat_map(|it| it.pools()) {
            self.table.loosen(pool, &mut cache.cluster);
        }
    }

    fn has_a_time(&self, class: ClassKey) -> bool {
        self.holders.get(class).and_then(|it| it.plan.prospect()).is_some_and(|it| it.is_certain)
    }

    pub(crate) fn reshape(&mut self, cache: &mut Cache, backlog: &mut Backlog, is_wider: bool) {
        self.advances.repair(cache, &mut self.table);
        self.retry_unreservable(backlog, usize::MAX);
        let widened = self.holders().filter(|&class| is_wider && self.waits_for_pools(class));
        widened
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|it| self.holders.file(it, &backlog.need(cache, it)));
    }

    /// Notes a job's start. If it ends in time, it is counted on.
    #[inline]
    pub(crate) fn count_start(&mut self, cache: &mut Cache, job: JobKey) {
        if self.table.is_empty() {
            return;
        }
        let (record, mut repaid) = (&cache.jobs[job], Vec::new());
        for (id, amounts) in record.holdings().filter(|&(id, _)| cache.cluster.pool(id).is_some()) {
            let pool = id.index();
            let entry = self.table.holder_on(pool).and_then(|it| self.holders.get(it)?.entry);
            if let Some(entry) =
                entry.filter(|&it| !self.table.entry(it).is_overrun_by(record.end()))
            {
                let kept = self.table.keep(entry, Site::Pool(pool));
                let owed = units::minus(&kept.need, &kept.returning);
                units::accumulate(&mut kept.returning, amounts);
                let is_repaid =
                    owed.iter().zip(amounts).any(|(&owed, &back)| (1..=back).contains(&owed));
                repaid.extend(is_repaid.then_some(pool));
            }
            self.advances.recount(cache, &mut self.table, pool);
        }
        // A gang keeps off a pool that cannot spare all that it could take, so it may now use this one.
        repaid.into_iter().for_each(|pool| self.table.loosen(pool, &mut cache.cluster));
    }

    /// Whether a job that was granted `pools` took the very devices or ids that a reservation needs. If
    /// so, the reservation keeps all of those resources there.
    pub(crate) fn check_grant(
        &mut self,
        cache: &Cache,
        backlog: &Backlog,
        job: JobKey,
        passing: Passing,
        pools: &[PoolId],
    ) -> bool {
        let (shape, mut is_spoilt, mut checked) = (&cache.jobs[job].shape, false, None);
        for pool in pools.iter().map(|pool| pool.index()).filter(|_| !shape.is_simple) {
            let access = self.access(cache, backlog, job, passing);
            if access.meets_advance(pool) {
                let mut spoilt = self.advances.spoilt(cache, &self.table, pool, shape);
                spoilt.retain(|&it| access.is_bound_by(self.table.entry(it), Site::Pool(pool)));
                spoilt
                    .into_iter()
                    .for_each(|it| is_spoilt |= self.table.keep_from(it, pool, shape));
            }
            let Some(class) = self.table.holder_on(pool) else { continue };
            let Some((holder, theirs)) = self.holders.get(class).zip(backlog.first_of(class))
            else {
                continue;
            };
            let Some((entry, prospect)) = holder.entry.zip(holder.plan.prospect()) else {
                continue;
            };
            if !self
                .access(cache, backlog, job, passing)
                .is_bound_by(self.table.entry(entry), Site::Pool(pool))
            {
                continue;
            }
            let judge =
                || !prospect.still_holds(cache, &cache.jobs[theirs].shape, shape, |_| false);
            let spoils =
                checked.filter(|&(it, _)| it == class).map_or_else(judge, |(_, spoils)| spoils);
            checked = Some((class, spoils));
            is_spoilt |= spoils && self.table.keep_from(entry, pool, shape);
        }
        is_spoilt
    }

    /// Whether any holder but `class` has yet to be planned.
    #[inline]
    pub(crate) fn needs_planning(&self, class: Option<ClassKey>) -> bool {
        self.holders.first_stale(class).is_some()
    }

    /// Gives each holder an entry, or gives up on it.
    pub(crate) fn plan_all(&mut self, cache: &mut Cache, backlog: &mut Backlog) {
        cache.jobs.sort_endings();
        while let Some(class) = self.holders.first_stale(None) {
            let Some(job) = backlog.first_of(class).filter(|&job| cache.is_within_limits(job))
            else {
                self.dismiss(cache, backlog, class);
                continue;
            };
            let mut plan = self
                .holders
                .get_mut(class)
                .map(|it| std::mem::take(&mut it.plan))
                .unwrap_or_default();
            self.renew(cache, backlog, job, &mut plan);
            let Some(prospect) = plan.prospect() else {
                self.give_up(cache, backlog, class);
                continue;
            };
            let entry = self.table.insert(Owner::Holder(class), prospect.due, None);
            for (pool, need, returning) in &prospect.needs {
                if let Some(displaced) = self.table.holder_on(*pool) {
                    self.give_up(cache, backlog, displaced);
                }
                let kept = self.table.keep(entry, Site::Pool(*pool));
                (kept.need, kept.returning) = (units::copy(need), units::copy(returning));
            }
            // A junior holder leaves its limits to others, until it has once had to wait for them.
            let keeps_limits = self.holders.index().best() == Some(class.index())
                || self.holders.get(class).is_some_and(|it| it.has_waited_for_limit);
            for &limit in cache.limits_of(job).iter().filter(|_| keeps_limits) {
                self.table.keep(entry, Site::Limit(limit)).need =
                    cache.accounts.charge_of(&cache.jobs[job]);
            }
            if prospect.is_certain && prospect.due == Some(cache.now()) {
                backlog.set_ready(class, true);
                self.ready.push(class);
            }
            self.holders.set_plan(class, plan, entry);
        }
    }

    fn renew(&self, cache: &Cache, backlog: &Backlog, job: JobKey, plan: &mut Plan) {
        let access = self.access(cache, backlog, job, Passing::Lower);
        let balance = |pool| {
            let is_open = self.table.holder_on(pool).is_none_or(|other| access.passes(other));
            is_open.then(|| access.balance(pool, units::copy(cache.cluster.at(pool).free())))
        };
        plan.renew(Forecaster { cache, shape: &cache.jobs[job].shape, balance: &balance });
    }

    /// When enough of the running jobs should have ended for a job to fit, if the estimates say.
    pub(crate) fn when_fits(&self, cache: &Cache, job: JobKey) -> Option<Duration> {
        let balance = |pool| {
            let free = units::copy(cache.cluster.at(pool).free());
            let balance = self.table.balance(Site::Pool(pool), free, |_| false);
            Some(balance.owing(&cache.cluster.excess(pool)))
        };
        let forecaster = Forecaster { cache, shape: &cache.jobs[job].shape, balance: &balance };
        forecaster.run(Belief::Trusting, None)?.due
    }

    /// The pools of a holder's reservation and when it is due, as they are or as they would be planned.
    pub(crate) fn outlook(
        &self,
        cache: &Cache,
        backlog: &Backlog,
        class: ClassKey,
    ) -> (Vec<usize>, Option<Duration>) {
        let Some((holder, job)) = self.holders.get(class).zip(backlog.first_of(class)) else {
            return Default::default();
        };
        if let Some(entry) = holder.limits {
            return (Vec::new(), self.table.entry(entry).from);
        }
        let mut plan = holder.plan.clone();
        if holder.entry.is_none() {
            self.renew(cache, backlog, job, &mut plan);
        }
        plan.prospect().map(|it| (it.pools().collect(), it.due)).unwrap_or_default()
    }
}
