//! What one job may take of the room that is kept for others.

use std::time::Duration;

use apportion_engine::PoolId;

use super::Reservations;
use super::table::{Balance, Entry, Owner, Site};
use crate::backlog::Backlog;
use crate::cache::Cache;
use crate::model::keys::{ClassKey, JobKey, Key};
use crate::model::units::{self, Units};

/// Checking this many sites costs less than giving the engine a filter.
const FEW_SITES: usize = 4;
/// So many holders can be looked at in every round, and one more for each class that is new in it.
const FEW_HOLDERS: usize = 16;

/// The jobs that must respect every holder of pools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bound {
    Everybody,
    Behind(JobKey),
    /// There are too many holders to tell.
    Unknown,
}

/// Which of the waiting jobs' reservations a job may ignore.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passing {
    Nobody,
    /// Those that it outranks, those that came after its own, and those behind it in line that are not
    /// yet firm. The head is never behind it, though shares change during a backfill.
    Lower,
    /// All holders of pools that are not yet firm too, since it comes first in the order.
    AsFirst,
    Everybody,
}

#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    cache: &'a Cache,
    backlog: &'a Backlog,
    reservations: &'a Reservations,
    job: JobKey,
    /// Its class, if it is the first of that.
    class: Option<ClassKey>,
    end: Option<Duration>,
    passing: Passing,
    /// Further holders that it passes, by their jobs.
    also: Option<&'a (dyn Fn(JobKey) -> bool + Sync)>,
}

/// Whether the queue at `path` is `top` or is below it.
pub(super) fn is_under(path: &str, top: &str) -> bool {
    path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Reservations {
    pub(crate) fn access<'a>(
        &'a self,
        cache: &'a Cache,
        backlog: &'a Backlog,
        job: JobKey,
        passing: Passing,
    ) -> Access<'a> {
        let class = backlog.class_of(job).filter(|&class| backlog.first_of(class) == Some(job));
        Access {
            cache,
            backlog,
            reservations: self,
            job,
            class,
            end: cache.jobs[job].end_from(cache.now()),
            passing,
            also: None,
        }
    }

    /// The `head` counts as binding everybody.
    pub(crate) fn bound_by_all(
        &self,
        cache: &Cache,
        backlog: &Backlog,
        head: Option<ClassKey>,
    ) -> Bound {
        let (mut last, mut left) = (None, FEW_HOLDERS + backlog.untried().count());
        let mut is_too_many = |class| {
            if Some(class) != head && !self.binds_those_ahead(backlog, class) {
                let is_later =
                    |&job: &_| last.is_none_or(|last| backlog.precedes(cache, last, job));
                last = backlog.first_of(class).filter(is_later).or(last);
                left = left.saturating_sub(1);
            }
            left == 0
        };
        // There may be a holder for each pool, and under fair order nearly all are firm.
        let gives_up = match backlog.rules().is_fair() {
            true => self.tentative.iter().copied().any(is_too_many),
            false => {
                self.holders.index().first(|_| true, |it| is_too_many(ClassKey::new(it))).is_some()
            }
        };
        if gives_up { Bound::Unknown } else { last.map_or(Bound::Everybody, Bound::Behind) }
    }
}

impl<'a> Access<'a> {
    pub(crate) fn also_passing(self, test: &'a (dyn Fn(JobKey) -> bool + Sync)) -> Self {
        Self { also: Some(test), ..self }
    }

    pub(crate) fn passes(&self, other: ClassKey) -> bool {
        let (rules, holders) = (self.backlog.rules(), &self.reservations.holders);
        let Some((theirs, holder)) = self.backlog.first_of(other).zip(holders.get(other)) else {
            return true;
        };
        let is_senior = || {
            self.class
                .and_then(|class| holders.get(class))
                .is_some_and(|it| it.seniority < holder.seniority)
                && !rules.outranks(self.cache, theirs, self.job)
        };
        let is_ahead = || {
            self.passing == Passing::AsFirst && holder.waits_for_pools()
                || self.reservations.head != Some(self.cache.jobs[theirs].id)
                    && self.backlog.precedes(self.cache, self.job, theirs)
        };
        self.class == Some(other)
            || self.also.is_some_and(|test| test(theirs))
            || match self.passing {
                Passing::Nobody => false,
                Passing::Lower | Passing::AsFirst => {
                    rules.outranks(self.cache, self.job, theirs)
                        || is_senior()
                        || !holder.is_firm && rules.is_fair() && is_ahead()
                }
                Passing::Everybody => true,
            }
    }

    pub(crate) fn is_kept(&self, site: Site) -> bool {
        self.reservations.table.is_kept(site)
    }

    pub(crate) fn is_for_its_queue(&self, entry: &Entry) -> bool {
        let path = || &self.cache.queues[self.cache.jobs[self.job].home.leaf].path;
        matches!(&entry.owner, Owner::Advance(_, Some(queue)) if is_under(path(), queue))
    }

    /// Whether a site has an advance reservation for the job's queue that has begun.
    pub(crate) fn is_served(&self, site: Site) -> bool {
        let has_begun = |entry: &Entry| entry.from <= Some(self.cache.now());
        self.reservations
            .table
            .at(site)
            .any(|(entry, _)| self.is_for_its_queue(entry) && has_begun(entry))
    }

    pub(super) fn is_bound_by(&self, entry: &Entry, site: Site) -> bool {
        entry.is_overrun_by(self.end) && self.respects(entry, site)
    }

    /// Whether the job must either leave an entry its room or end in time.
    pub(super) fn respects(&self, entry: &Entry, site: Site) -> bool {
        match entry.owner {
            Owner::Holder(class) | Owner::Waiter(class) => {
                !self.passes(class) && !self.is_served(site)
            }
            Owner::Preemptor(job) => job != self.job,
            Owner::Advance(..) => !self.is_for_its_queue(entry),
        }
    }

    pub(crate) fn balance(&self, pool: usize, free: Units) -> Balance {
        let site = Site::Pool(pool);
        let balance = self.reservations.table.balance(site, free, |it| self.is_bound_by(it, site));
        balance.owing(&self.cache.cluster.excess(pool))
    }

    /// Whether a pool has an advance reservation that the job would run into.
    pub(crate) fn meets_advance(&self, pool: usize) -> bool {
        let site = Site::Pool(pool);
        self.reservations
            .table
            .at(site)
            .any(|(it, _)| it.is_advance() && self.is_bound_by(it, site))
    }

    /// Whether such reservations leave too little for the job, which is a preemptor there.
    pub(crate) fn is_kept_off(&self, pool: usize) -> bool {
        let (site, table) = (Site::Pool(pool), &self.reservations.table);
        let own = table.at(site).find(|it| it.0.owner == Owner::Preemptor(self.job));
        let Some((_, own)) = own.filter(|_| self.meets_advance(pool)) else { return false };
        let is_met = |it: &Entry| it.is_advance() && self.is_bound_by(it, site);
        let counts = |it: &Entry| is_met(it) || matches!(it.owner, Owner::Preemptor(_));
        let free = units::copy(self.cache.cluster.at(pool).free());
        let Balance { supply, mut demand } = table.tally(site, free, counts, true);
        // A reservation's own preemptors use it up, so they are not counted beside it.
        for (advance, kept) in table.at(site).filter(|it| is_met(it.0)) {
            let is_its_own = |entry: &Entry| match entry.owner {
                Owner::Preemptor(job) => Self { job, ..*self }.is_for_its_queue(advance),
                _ => false,
            };
            let mut used = units::zeros(kept.need.len());
            table
                .at(site)
                .filter(|it| is_its_own(it.0))
                .for_each(|it| units::add(&mut used, &it.1.need));
            units::combine(&mut used, &kept.need, u64::min);
            units::sub(&mut demand, &used);
        }
        units::minus(&demand, &supply).iter().zip(&own.need).any(|(&over, &own)| over.min(own) > 0)
    }

    /// An entry that leaves too little of what is `free` on a site for `need`.
    fn obstacle(&self, site: Site, free: &[u64], need: &[u64]) -> Option<&'a Entry> {
        let (table, binds) =
            (&self.reservations.table, |entry: &Entry| self.is_bound_by(entry, site));
        let entry = table.at(site).map(|(entry, _)| entry).find(|entry| binds(entry))?;
        (!units::fits(need, &table.spare(site, free, binds))).then_some(entry)
    }

    pub(crate) fn obstacle_on(&self, pool: usize) -> Option<&'a Entry> {
        self.reservations.table.at(Site::Pool(pool)).next()?;
        let (shape, free) = (&self.cache.jobs[self.job].shape, self.cache.cluster.at(pool).free());
        // Any number of a gang's members might land here, so the pool must spare all that it could take.
        let mut most = units::zeros(free.len());
        for part in &shape.parts {
            let count = shape.most_on_a_pool(part) as u64;
            units::combine(&mut most, &part.units, |sum, each| sum.saturating_add(each * count));
        }
        units::combine(&mut most, free, u64::min);
        self.obstacle(Site::Pool(pool), free, &most)
    }

    pub(crate) fn obstacle_under_limits(&self) -> Option<&'a Entry> {
        self.cache.limits_of(self.job).iter().find_map(|&limit| {
            let charge = self.cache.accounts.charge_of(&self.cache.jobs[self.job]);
            self.obstacle(Site::Limit(limit), &self.cache.accounts.limit(limit).room(), &charge)
        })
    }

    pub(crate) fn allows(&self, pool: PoolId) -> bool {
        self.cache.cluster.pool(pool).is_none() || self.obstacle_on(pool.index()).is_none()
    }

    /// Whether it is quick to see that the job may use every pool.
    pub(crate) fn allows_all(&self) -> bool {
        let mut sites = self.reservations.table.sites();
        let is_open = |site| !matches!(site, Site::Pool(pool) if self.obstacle_on(pool).is_some());
        sites.len() <= FEW_SITES && sites.all(is_open)
    }

    /// Whether it might pass any reservation but its own.
    pub(crate) fn passes_any(&self) -> bool {
        let holders = &self.reservations.holders;
        holders.len() > FEW_SITES
            || holders.classes().any(|it| Some(it) != self.class && self.passes(it))
    }
}
