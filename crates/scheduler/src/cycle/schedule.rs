//! Starts jobs in order until one finds no room, and keeps room for that one.

use std::collections::VecDeque;
use std::ops::Bound::{Excluded, Unbounded};

use super::Cycle;
use super::backfill::Backfill;
use super::place::{Outcome, Turn};
use crate::backlog::index::need;
use crate::backlog::{Found, Query};
use crate::model::keys::{ClassKey, JobKey};
use crate::model::metrics::Timed;
use crate::model::units;
use crate::reserve::{Passing, Refusals, could_ever_use};

impl Cycle {
    pub(super) fn schedule(&mut self) {
        let Self { cache, backlog, reservations, agenda, .. } = self;
        std::mem::take(&mut agenda.credited)
            .into_iter()
            .for_each(|it| reservations.review_limit(cache, backlog, it));
        let has_grown = std::mem::take(&mut agenda.has_grown);
        self.elastic.note_room(has_grown);
        let (mut ready, mut refusals) =
            (reservations.begin_round(cache, backlog, has_grown), Refusals::default());
        #[cfg(test)]
        crate::tests::watch_firm(reservations.firm(cache, backlog).map(|(job, _)| job));
        let mut last_head = self.head.take();
        self.start_urgent();
        while !self.backlog.is_empty() {
            // The others come up in their turn, blocked or not.
            self.unblock_pinned(|backlog, class| !backlog.is_reservable(class));
            self.head = self.start_in_order(&mut ready);
            if !self.backlog.rules().backfills() {
                self.start_in_reserved_room();
                break;
            }
            // The last head's reservation was taken to bind every class that a limit kept from its try.
            if let Some(last) = last_head.take_if(|&mut it| Some(it) != self.head)
                && self.cache.accounts.has_limits()
                && !self.reservations.binds_those_ahead(&self.backlog, last)
            {
                self.reservations.reopen(&mut self.cache, last);
            }
            self.appoint_holders();
            // The backfill sees the room given up so far, but a skipped class needs another round.
            self.agenda.is_dirty |=
                self.reservations.table_mut().take_loosened() && self.backlog.has_skipped();
            ready.retain(|&holder| Some(holder) != self.head);
            if let Some(last) = self.backfill(&mut ready) {
                refusals = last;
                break;
            }
        }
        self.end_round(&refusals);
    }

    fn start_urgent(&mut self) {
        let (mut after, mut refused) = (Unbounded, None);
        while let Some(&place @ (_, job)) = self.urgent.range((after, Unbounded)).next() {
            after = Excluded(place);
            let class = self.backlog.class_of(job).filter(|&it| Some(it) != refused);
            if let Some(class) = class.filter(|_| self.cache.is_within_limits(job)) {
                refused = (self.attempt(class, Turn::Urgent) != Outcome::Gone).then_some(class);
            }
        }
    }

    /// The first class that its limits allow, of those that pass the query.
    pub(super) fn first(
        &mut self,
        query: &mut impl FnMut(&mut Self) -> Option<Found>,
    ) -> Option<ClassKey> {
        let began = self.recorder.begin();
        let class = loop {
            self.reservations.wake_lines(&mut self.backlog);
            match query(self) {
                Some(Found::Short(class)) => {
                    // The pools that it gives up may serve a class that has had its turn.
                    self.agenda.is_dirty |= self.reservations.waits_for_pools(class);
                    self.reservations.wait_for_limits(&mut self.cache, &mut self.backlog, class);
                }
                Some(Found::Class(class)) => break Some(class),
                None => break None,
            }
        };
        self.recorder.end(Timed::Sort, began);
        class
    }

    /// Returns the first class that found no room, and that room can be kept for.
    fn start_in_order(&mut self, ready: &mut VecDeque<ClassKey>) -> Option<ClassKey> {
        let mut backfill = Backfill::default();
        while !self.backlog.is_empty() {
            let next = self.first(&mut |Self { cache, backlog, reservations, .. }| {
                backlog.obvious_first(cache).map(Found::Class).or_else(|| {
                    let may_fit = backfill.admits(cache, backlog, reservations);
                    let admits =
                        |need: &[u64]| need[need::FLAGS] & need::RESERVABLE != 0 || may_fit(need);
                    let query = Query { admits, accepts: |_, _| true, round: None, pool: None };
                    backlog.search(cache, &reservations.under_limits(Passing::AsFirst), &query)
                })
            });
            if self.try_holders_before(next, ready) {
                continue;
            }
            let class = next?;
            if !self.backlog.is_reservable(class) {
                self.try_backfill(class, &mut backfill);
            } else if self.attempt(class, Turn::First) == Outcome::NoRoom {
                self.backlog.set_blocked(class, self.backlog.rules().backfills());
                return next;
            }
        }
        None
    }

    /// Tries the `ready` holders, as far as one that the `next` class outranks. Returns whether there were
    /// any.
    pub(super) fn try_holders_before(
        &mut self,
        next: Option<ClassKey>,
        ready: &mut VecDeque<ClassKey>,
    ) -> bool {
        let count = ready.len();
        while let Some(&holder) = ready.front() {
            let Self { cache, backlog, .. } = self;
            let jobs = next.and_then(|it| backlog.first_of(it)).zip(backlog.first_of(holder));
            if jobs.is_some_and(|(a, b)| a == b || backlog.rules().outranks(cache, a, b)) {
                break;
            }
            ready.pop_front();
            self.try_holder(holder);
        }
        ready.len() < count
    }

    fn try_holder(&mut self, class: ClassKey) {
        let Some(job) =
            self.backlog.first_of(class).filter(|_| self.reservations.waits_for_pools(class))
        else {
            return;
        };
        if !self.cache.is_within_limits(job) {
            self.reservations.dismiss(&mut self.cache, &mut self.backlog, class);
        } else if self.attempt(class, Turn::Later) == Outcome::NoRoom {
            self.backlog.set_blocked(class, true);
        }
    }

    /// Even where nothing may pass, a queue's jobs may use the room that is reserved for them.
    fn start_in_reserved_room(&mut self) {
        while self.reservations.favours_queues() {
            let Some(class) = self.first(&mut |Self { cache, backlog, reservations, .. }| {
                let admits = |need: &[u64]| {
                    need[need::FLAGS] & need::AWAKE != 0
                        && units::fits(need::total(need), cache.cluster.free())
                };
                let accepts =
                    |_, job: JobKey| reservations.serves(cache, cache.jobs[job].home.leaf);
                let query = Query { admits, accepts, round: None, pool: None };
                backlog.search(cache, &reservations.under_limits(Passing::Lower), &query)
            }) else {
                return;
            };
            if self.attempt(class, Turn::Reserved) == Outcome::NoRoom {
                self.backlog.skip(class);
            }
        }
    }

    /// Some pools that a job could use: one of each of the largest sizes, if those are in service.
    fn sample_pools(&mut self, job: JobKey, pools: &mut Vec<usize>) {
        let (shape, cluster, before) =
            (&self.cache.jobs[job].shape, &mut self.cache.cluster, pools.len());
        for part in &shape.parts {
            pools.extend(
                cluster
                    .largest(part.selector)
                    .holding(&part.units)
                    .filter(|&it| shape.could_use(cluster, it)),
            );
        }
        if pools.len() == before {
            let mut allowed =
                shape.parts.iter().flat_map(|part| cluster.selectors().pools(part.selector));
            pools.extend(allowed.find(|&pool| shape.could_use(cluster, pool)));
        }
    }

    /// Finds who is first in line for each pool where that may have changed.
    fn appoint_holders(&mut self) {
        let mut pools = self.reservations.take_vacant();
        if self.backlog.is_empty() {
            return;
        }
        let head = self
            .head
            .filter(|&it| !self.reservations.is_stalled(it))
            .and_then(|it| Some((it, self.backlog.first_of(it)?)));
        head.into_iter()
            .for_each(|(class, job)| self.reservations.set_head(&mut self.cache, class, job));
        let unappointed = head.filter(|&(class, _)| !self.reservations.waits_for_pools(class));
        let jobs: Vec<_> =
            unappointed.map(|(_, job)| job).into_iter().chain(self.backlog.untried()).collect();
        jobs.into_iter().for_each(|job| self.sample_pools(job, &mut pools));
        pools.extend(self.cache.cluster.changed());
        pools.sort_unstable();
        pools.dedup();
        // The head's pools go first, which makes it the senior holder.
        let is_heads = |this: &Self, pool| {
            head.is_some_and(|(_, job)| {
                this.cache.jobs[job].shape.could_use(&this.cache.cluster, pool)
            })
        };
        if let Some((class, _)) = unappointed {
            for &pool in &pools {
                if is_heads(self, pool) {
                    self.reservations.offer(&mut self.cache, &mut self.backlog, pool, class);
                }
            }
        }
        pools.retain(|&pool| self.cache.cluster.at(pool).is_open() && !is_heads(self, pool));
        for pool in pools {
            let first = self.first(&mut |Self { cache, backlog, reservations, .. }| {
                let could_use = could_ever_use(cache, pool);
                let admits =
                    |need: &[u64]| need[need::FLAGS] & need::RESERVABLE != 0 && could_use(need);
                let accepts = |class, job: JobKey| {
                    cache.jobs[job].shape.could_use(&cache.cluster, pool)
                        && !reservations.is_stalled(class)
                };
                let query = Query { admits, accepts, round: None, pool: Some(pool) };
                backlog.search(cache, &reservations.under_limits(Passing::Lower), &query)
            });
            first.into_iter().for_each(|it| {
                self.reservations.offer(&mut self.cache, &mut self.backlog, pool, it)
            });
        }
    }
}
