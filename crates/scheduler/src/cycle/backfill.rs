//! Starts the jobs that may pass one that waits for room.

use std::cell::Cell;
use std::collections::VecDeque;

use super::Cycle;
use super::place::{Outcome, Turn};
use crate::backlog::index::need;
use crate::backlog::{Backlog, Query};
use crate::cache::Cache;
use crate::model::keys::ClassKey;
use crate::model::units;
use crate::reserve::{Passing, ROOMS, Refusals, Reservations, Rooms, Site};

/// Beyond this many tests for each class that waits, searching costs more than skipping would. The
/// reference's lines are short, and must be walked both ways.
const TESTS: usize = if cfg!(test) { 2 } else { 32 };

/// What one walk down the line has learnt about which classes are worth a try.
#[derive(Default)]
pub(super) struct Backfill {
    /// The last class that found no room. A reservation that binds it binds those behind it too.
    ahead: Option<ClassKey>,
    rooms: Option<Rooms>,
    /// How many tries and plans there have been since `rooms` was worked out.
    age: usize,
    refusals: Refusals,
    /// How many needs have been tested.
    tests: Cell<usize>,
}

impl Backfill {
    /// A test of whether a need is worth a try.
    pub(super) fn admits<'a>(
        &'a mut self,
        cache: &'a Cache,
        backlog: &Backlog,
        reservations: &Reservations,
    ) -> impl Fn(&[u64]) -> bool + use<'a> {
        let rooms = &*self.rooms.get_or_insert_with(|| {
            let ahead = self.ahead.and_then(|class| backlog.first_of(class));
            let access = ahead.map(|job| reservations.access(cache, backlog, job, Passing::Lower));
            let is_bound_by =
                |holder| Some(holder) == self.ahead || access.is_some_and(|it| !it.passes(holder));
            Rooms::new(cache, Some((reservations.table(), &is_bound_by)))
        });
        let (refusals, tests) = (&self.refusals, &self.tests);
        move |need| {
            tests.set(tests.get() + 1);
            need[need::FLAGS] & need::AWAKE != 0
                && units::fits(need::total(need), cache.cluster.free())
                && (need[need::FLAGS] & need::UNTRIED != 0 || rooms.admit(need))
                && !refusals.cover(need)
        }
    }

    /// Stale rooms are only too large, and renewing them costs as much as there are pools.
    fn age_rooms(&mut self, cache: &Cache) {
        self.age += 1;
        if self.age * ROOMS >= cache.cluster.changed().len() {
            (self.rooms, self.age) = (None, 0);
        }
    }
}

impl Cycle {
    /// Starts whatever delays no reservation. Returns `None` if another head must be found first.
    pub(super) fn backfill(&mut self, ready: &mut VecDeque<ClassKey>) -> Option<Refusals> {
        self.round += 1;
        let mut backfill = Backfill { ahead: self.head, ..Backfill::default() };
        while self.head.is_none_or(|head| self.backlog.is_reservable(head)) {
            let next = self.next_to_backfill(&mut backfill);
            if self.try_holders_before(next, ready) {
                backfill.age_rooms(&self.cache);
                continue;
            }
            let Some(class) = next else { return Some(backfill.refusals) };
            if self.reservations.needs_planning(Some(class)) {
                self.reservations.plan_all(&mut self.cache, &mut self.backlog);
                backfill.age_rooms(&self.cache);
            } else {
                self.try_backfill(class, &mut backfill);
            }
        }
        None
    }

    fn next_to_backfill(&mut self, backfill: &mut Backfill) -> Option<ClassKey> {
        let least = need::total(self.backlog.least(&self.cache)?);
        units::fits(least, self.cache.cluster.free()).then_some(())?;
        if backfill.tests.get() > TESTS * self.backlog.len() {
            return self.skip_to_next(backfill);
        }
        self.first(&mut |Self { cache, backlog, reservations, head, round, .. }| {
            let admits = backfill.admits(cache, backlog, reservations);
            let query =
                Query { admits, accepts: |class, _| Some(class) != *head, round: Some(*round) };
            backlog.search(cache, &reservations.under_limits(Passing::Lower), &query)
        })
    }

    /// Goes down the line class by class. Hopeless classes at its front draw every search into their
    /// parts of the index, so a long backfill would take quadratic time, where this meets each once.
    fn skip_to_next(&mut self, backfill: &mut Backfill) -> Option<ClassKey> {
        let Self { cache, backlog, reservations, head, .. } = self;
        loop {
            let (class, job) = backlog.first_awake(cache)?;
            let need = backlog.need(cache, class);
            if Some(class) != *head && backfill.admits(cache, backlog, reservations)(&need) {
                let Some(limit) = cache.short_limits(job).next() else { return Some(class) };
                let is_unclaimed = !reservations.table().is_kept(Site::Limit(limit));
                if is_unclaimed && backlog.is_reservable(class) {
                    reservations.wait_for_limits(cache, backlog, class);
                }
                // No pool shows when the limit has room again.
                backlog.set_blocked(class, false);
            }
            backlog.skip(class);
        }
    }

    /// Tries a class that holds up nobody if it finds no room.
    pub(super) fn try_backfill(&mut self, class: ClassKey, backfill: &mut Backfill) {
        if self.attempt(class, Turn::Later) == Outcome::NoRoom {
            let Self { cache, backlog, reservations, .. } = self;
            let is_plain = |job| cache.jobs[job].shape.is_plain();
            if backlog.first_of(class).is_some_and(is_plain) && !reservations.favours_queues() {
                backfill.refusals.add(
                    backlog.need(cache, class),
                    reservations.table(),
                    cache.now(),
                );
            }
            backlog.set_blocked(class, true);
            backlog.skip(class);
            backfill.ahead = Some(class);
        }
        backfill.age_rooms(&self.cache);
    }
}
