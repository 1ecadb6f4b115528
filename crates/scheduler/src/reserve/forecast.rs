//! Where and when a shape will fit, found by taking the running jobs away one by one.

use std::collections::BTreeMap;
use std::time::Duration;

use apportion_engine::{LeaseId, PoolId};
use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::table::Balance;
use crate::cache::{Cache, Ending, Pools, Record, Schedule, Shape, pools_of};
use crate::model::keys::JobKey;
use crate::model::units::{self, Units};

/// A job that is past its estimate by less than this is expected to end at any moment.
const GRACE: Duration = Duration::from_secs(600);
/// Even a job that has just begun, with no estimate, is expected to run for this long.
const LEAST_RUN: Duration = Duration::from_secs(60);

/// A place for a shape.
#[derive(Clone)]
pub(super) struct Prospect {
    /// By pool, in order: what it needs there, and what should have come back by when it is due.
    pub(super) needs: Vec<(usize, Units, Units)>,
    /// Unless amounts alone decide: the pool of each member, and the leases that must end first.
    pub(super) pools: Pools,
    pub(super) leases: Vec<LeaseId>,
    /// `None` if the estimates do not say.
    pub(super) due: Option<Duration>,
    /// Whether it is due by estimates that have not yet run out.
    pub(super) is_certain: bool,
}

impl Prospect {
    pub(super) fn pools(&self) -> impl Iterator<Item = usize> {
        self.needs.iter().map(|&(pool, ..)| pool)
    }

    /// Whether `shape` will still fit here, now that something of the `other` shape has been granted.
    /// The jobs that it `is_for` are not in the way.
    pub(super) fn still_holds(
        &self,
        cache: &Cache,
        shape: &Shape,
        other: &Shape,
        is_for: impl Fn(&Record) -> bool,
    ) -> bool {
        let is_gone = |job: &Record| {
            job.end().is_some() && job.end() <= self.due
                || !job.is_staying()
                || is_for(job)
                || job.leases().iter().any(|it| self.leases.binary_search(it).is_ok())
        };
        let request =
            shape.request.as_ref().filter(|_| shape.may_clash(other) && !self.pools.is_empty());
        request.is_none_or(|it| {
            let gone = cache.leases_on(&self.pools, is_gone);
            cache.engine.claim(it).evicting(&gone).on_each(&self.pools).dry_run().is_ok()
        })
    }
}

/// Which running jobs are expected to end, and in what order.
#[derive(Clone, Copy)]
pub(super) enum Belief {
    /// All of them. The longer one has run with no estimate, or past its estimate, the longer it is
    /// expected to go on. So work that never ends sinks to the back.
    Doubting,
    /// Those with estimates, of which the overdue ones go first.
    Trusting,
    /// Those whose estimates run out between now and this time.
    Until(Duration),
}

#[derive(Clone, Copy)]
pub(super) struct Forecaster<'a> {
    pub(super) cache: &'a Cache,
    pub(super) shape: &'a Shape,
    /// `None` for a pool that the shape must keep off.
    pub(super) balance: &'a (dyn Fn(usize) -> Option<Balance> + Sync),
}

/// A pool on which something has ended.
struct Draining {
    pool: usize,
    balance: Balance,
    returned: Units,
    leases: Vec<LeaseId>,
    has_overdue: bool,
}

struct Forecast<'a> {
    forecaster: Forecaster<'a>,
    /// The only pools to consider, in order.
    only: Option<&'a [usize]>,
    draining: Vec<Draining>,
    by_pool: HashMap<usize, Option<usize>>,
    /// Those of `draining` that have gained since the last try.
    gained: Vec<usize>,
    /// For each part, how many members the amounts have room for.
    places: SmallVec<[usize; 2]>,
}

impl Forecaster<'_> {
    /// The first place for the shape, on `only` these pools or on any.
    pub(super) fn run(self, belief: Belief, only: Option<&[usize]>) -> Option<Prospect> {
        let (cache, now) = (self.cache, self.cache.now());
        let (draining, by_pool, gained) = Default::default();
        let places = smallvec![0; self.shape.parts.len()];
        let forecast = Forecast { forecaster: self, only, draining, by_pool, gained, places };

        // For a few pools it is quicker to sort their own jobs than to pass over everyone's, unless few of
        // those end in time.
        let allowed =
            self.shape.parts.iter().map(|it| cache.cluster.selectors().count(it.selector));
        let pools = only.map_or_else(|| allowed.sum(), <[_]>::len);
        let is_quick = |everyones: &&Schedule| {
            let is_near =
                |time| everyones.from(now).take_while(|it| it.0 <= time).nth(pools).is_none();
            2 * pools >= cache.cluster.len()
                || matches!(belief, Belief::Until(time) if is_near(time))
        };
        let own: Schedule;
        let schedule = match cache.jobs.schedule().filter(is_quick) {
            Some(schedule) => schedule,
            None => {
                let pools = (0..self.shape.parts.len()).flat_map(|part| forecast.scope(part));
                let counts = |&job: &JobKey| {
                    matches!(belief, Belief::Doubting) || cache.jobs[job].end().is_some()
                };
                own = pools
                    .flat_map(|pool| cache.jobs.on(pool))
                    .filter(counts)
                    .map(|job| Ending::of(job, &cache.jobs[job]))
                    .collect();
                &own
            }
        };
        let future = schedule.from(now).map(|(end, job)| (Some(end), job));
        match belief {
            Belief::Until(time) => forecast.walk(future.take_while(|&(end, _)| end <= Some(time))),
            Belief::Trusting => {
                let late = schedule.overdue(now).take_while(|&(end, _)| now - end < GRACE);
                forecast.walk(late.map(|(_, job)| (Some(now), job)).chain(future))
            }
            Belief::Doubting => forecast.walk(by_expected_wait(schedule, now)),
        }
    }
}

/// Each job, with its end if that is still to come.
fn by_expected_wait(
    schedule: &Schedule,
    now: Duration,
) -> impl Iterator<Item = (Option<Duration>, JobKey)> {
    let mut future = schedule.from(now).peekable();
    let (mut overdue, mut open) =
        (schedule.overdue(now).peekable(), schedule.open_ended().peekable());
    std::iter::from_fn(move || {
        let waits = [
            future.peek().map(|&(end, _)| end - now),
            overdue.peek().map(|&(end, _)| now - end),
            open.peek().map(|&(start, _)| now.saturating_sub(start).saturating_add(LEAST_RUN)),
        ];
        match (0..waits.len()).filter_map(|at| Some((waits[at]?, at))).min()?.1 {
            0 => future.next().map(|(end, job)| (Some(end), job)),
            1 => overdue.next().map(|(_, job)| (None, job)),
            _ => open.next().map(|(_, job)| (None, job)),
        }
    })
}

impl<'a> Forecast<'a> {
    /// The pools to consider for a part.
    fn scope(&self, part: usize) -> impl Iterator<Item = usize> + use<'a> {
        let (Forecaster { cache, shape, .. }, only) = (self.forecaster, self.only);
        let allowed =
            only.is_none().then(|| cache.cluster.selectors().pools(shape.parts[part].selector));
        allowed.into_iter().flatten().chain(only.into_iter().flatten().copied())
    }

    fn balance(&self, pool: usize) -> Option<Balance> {
        let Forecaster { cache, shape, balance } = self.forecaster;
        let is_in_scope = self.only.is_none_or(|only| only.binary_search(&pool).is_ok());
        (is_in_scope && shape.could_use(&cache.cluster, pool)).then(|| balance(pool))?
    }

    fn room(&self, pool: usize) -> Option<Units> {
        match self.by_pool.get(&pool) {
            Some(at) => at.map(|at| self.draining[at].balance.room()),
            None => self.balance(pool).map(|balance| balance.room()),
        }
    }

    /// Each pool that has room for some members of a part as it is now, and for how many.
    fn places_now(&self, at: usize) -> impl Iterator<Item = (usize, usize)> {
        let Forecaster { cache, shape, .. } = self.forecaster;
        let (part, cluster) = (&shape.parts[at], &cache.cluster);
        let roomy =
            self.scope(at).filter(|&pool| units::fits(&part.units, cluster.at(pool).free()));
        roomy.filter(|&pool| cluster.admits(part.selector, pool)).filter_map(|pool| {
            Some((
                pool,
                units::times(&part.units, &self.balance(pool)?.room(), shape.most_on_a_pool(part)),
            ))
        })
    }

    fn walk(
        mut self,
        endings: impl Iterator<Item = (Option<Duration>, JobKey)>,
    ) -> Option<Prospect> {
        let Forecaster { cache, shape, .. } = self.forecaster;
        if shape.members > 1 {
            self.places = (0..shape.parts.len())
                .map(|part| self.places_now(part).map(|it| it.1).sum())
                .collect();
        }
        let mut due = Some(cache.now());
        let may_fit_now = match self.only {
            _ if shape.members > 1 => self.has_places(),
            Some(_) => self.places_now(0).any(|(_, places)| places > 0),
            None => units::fits(&shape.total, cache.cluster.free()),
        };
        if let Some(prospect) = may_fit_now.then(|| self.place_anywhere(due)).flatten() {
            return Some(prospect);
        }
        let mut endings = endings.filter(|&(_, job)| cache.jobs[job].is_staying()).peekable();
        let (mut count, mut next_try) = (0, 0);
        while let Some((end, job)) = endings.next() {
            self.end(job);
            (count, due) = (count + 1, due.and(end));
            let is_tied = endings.peek().map(|&(next, _)| end.is_some() && next == end);
            if is_tied == Some(true) || self.gained.is_empty() || !self.has_places() {
                continue;
            }
            // Asking the engine after every end would be quadratic on a large cluster.
            if is_tied.is_none() || count >= next_try || shape.is_simple {
                let found =
                    if shape.members == 1 { self.place_one(due) } else { self.place_anywhere(due) };
                if found.is_some() {
                    return found;
                }
                self.gained.clear();
                next_try = count + count / 64;
            }
        }
        None
    }

    fn has_places(&self) -> bool {
        self.forecaster
            .shape
            .parts
            .iter()
            .zip(&self.places)
            .all(|(part, &places)| places >= part.count)
    }

    fn end(&mut self, job: JobKey) {
        let Forecaster { cache, shape, .. } = self.forecaster;
        let record = &cache.jobs[job];
        let members = record.holdings().zip(record.leases().iter().cycle());
        for ((id, amounts), lease) in
            members.filter(|&((id, _), _)| cache.cluster.pool(id).is_some())
        {
            let pool = id.index();
            let at = self.by_pool.get(&pool).copied().unwrap_or_else(|| {
                let at = self.balance(pool).map(|balance| {
                    let (returned, leases) = (units::zeros(balance.supply.len()), Vec::new());
                    self.draining.push(Draining {
                        pool,
                        balance,
                        returned,
                        leases,
                        has_overdue: false,
                    });
                    self.draining.len() - 1
                });
                *self.by_pool.entry(pool).or_insert(at)
            });
            let Some((at, site)) = at.map(|at| (at, &mut self.draining[at])) else { continue };
            let before = site.balance.room();
            units::add(&mut site.balance.supply, amounts);
            units::add(&mut site.returned, amounts);
            site.has_overdue |= record.end() < Some(cache.now());
            let lease = Some(*lease).filter(|_| !shape.is_simple);
            site.leases.extend(lease.filter(|it| site.leases.last() != Some(it)));
            let (after, mut has_room) = (site.balance.room(), false);
            for (part, places) in shape.parts.iter().zip(&mut self.places) {
                if units::fits(&part.units, &after) && cache.cluster.admits(part.selector, pool) {
                    let times = |room| units::times(&part.units, room, shape.most_on_a_pool(part));
                    *places += if shape.members == 1 { 1 } else { times(&after) - times(&before) };
                    has_room = true;
                }
            }
            self.gained.extend(has_room.then_some(at));
        }
    }

    /// Amounts are only a first test; the engine has the last word.
    fn place_one(&self, due: Option<Duration>) -> Option<Prospect> {
        let Forecaster { cache, shape, .. } = self.forecaster;
        let claim = cache.engine.claim(shape.request.as_ref()?);
        let id = self.gained.iter().rev().find_map(|&at| {
            let Draining { pool, leases, .. } = &self.draining[at];
            let fits =
                |&id: &PoolId| shape.is_simple || claim.on(id).evicting(leases).dry_run().is_ok();
            cache.cluster.at(*pool).id().filter(fits)
        })?;
        Some(self.prospect(vec![(id.index(), shape.total.clone())], Pools::from_buf([id]), due))
    }

    fn place_anywhere(&self, due: Option<Duration>) -> Option<Prospect> {
        let Forecaster { cache, shape, .. } = self.forecaster;
        if shape.is_simple && (shape.members > 1 || self.only.is_some()) {
            return self.place_by_amounts(due);
        }
        let has_room = |pool: usize| {
            self.room(pool)
                .is_some_and(|room| shape.parts.iter().any(|it| units::fits(&it.units, &room)))
        };
        let useful = self.draining.iter().filter(|site| has_room(site.pool));
        let mut leases: Vec<_> = useful.flat_map(|site| &site.leases).copied().collect();
        leases.sort_unstable();
        leases.dedup();
        let only = |id: PoolId| cache.cluster.pool(id).is_some() && has_room(id.index());
        let claim = shape.filtered(cache.engine.claim(shape.request.as_ref()?));
        let claim = claim.evicting(&leases).only(&only);
        let (pools, mut needs) = (pools_of(&claim.dry_run().ok()?), BTreeMap::new());
        shape.on(&pools).for_each(|(id, amounts)| {
            units::accumulate(needs.entry(id.index()).or_default(), amounts)
        });
        // The engine does not know what is kept, and may have put too many members on one pool.
        let fits = |(&pool, need): (&usize, &Units)| {
            self.room(pool).is_some_and(|room| units::fits(need, &room))
        };
        needs.iter().all(fits).then(|| self.prospect(needs.into_iter().collect(), pools, due))
    }

    /// Pools that are draining go first, which leaves room that is free now to other jobs.
    fn place_by_amounts(&self, due: Option<Duration>) -> Option<Prospect> {
        let shape = self.forecaster.shape;
        let (part, mut needs) = (&shape.parts[0], Vec::new());
        let times = |site: &Draining| {
            units::times(&part.units, &site.balance.room(), shape.most_on_a_pool(part))
        };
        let drained = self.draining.iter().map(|site| (site.pool, times(site)));
        let mut left = part.count;
        for (pool, places) in
            drained.chain(self.places_now(0).filter(|it| !self.by_pool.contains_key(&it.0)))
        {
            let count = places.min(left);
            needs.extend(
                (count > 0)
                    .then(|| (pool, part.units.iter().map(|it| it * count as u64).collect())),
            );
            left -= count;
            if left == 0 {
                return Some(self.prospect(needs, Pools::new(), due));
            }
        }
        None
    }

    fn prospect(
        &self,
        mut needs: Vec<(usize, Units)>,
        pools: Pools,
        due: Option<Duration>,
    ) -> Prospect {
        needs.sort_unstable_by_key(|&(pool, _)| pool);
        let (mut leases, mut is_certain) = (Vec::new(), due.is_some());
        let with_returning = |(pool, need)| {
            let site = self.by_pool.get(&pool).and_then(|&at| Some(&self.draining[at?]));
            leases.extend(site.into_iter().flat_map(|site| &site.leases));
            is_certain &= site.is_none_or(|site| !site.has_overdue);
            // With no time to go by, nothing can be counted on to end, so the job has the first claim.
            (
                pool,
                need,
                site.filter(|_| due.is_some())
                    .map(|site| units::copy(&site.returned))
                    .unwrap_or_default(),
            )
        };
        let needs = needs.into_iter().map(with_returning).collect();
        leases.sort_unstable();
        Prospect { needs, pools, leases, due, is_certain }
    }
}
