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
use crate::reserve::{Census, Passing, Refusals, Reservations, Rooms};

/// A try costs about as much as working out the room on so many pools.
const POOLS_PER_TRY: usize = 8;

/// What the tries so far say about which classes are worth one.
#[derive(Default)]
pub(super) struct Backfill {
    /// The last class that found no room. A reservation that binds it binds those behind it too.
    ahead: Option<ClassKey>,
    rooms: Option<Rooms>,
    /// How many tries and plans there have been since `rooms` was worked out.
    age: usize,
    refusals: Refusals,
    /// How many needs have been tested, and how many had been at the last census. A census costs about as
    /// much as a test for each pool.
    tests: Cell<usize>,
    last_census: usize,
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
            let binds = binds_behind(self.ahead, cache, backlog, reservations);
            Rooms::new(cache, Some((reservations.table(), &binds)))
        });
        let (refusals, tests) = (&self.refusals, &self.tests);
        move |need| {
            tests.set(tests.get() + 1);
            let is = |flag| need[need::FLAGS] & flag != 0;
            let may_fit =
                || (is(need::UNTRIED) || rooms.admit(cache, need)) && !refusals.cover(need);
            is(need::AWAKE)
                && units::fits(need::total(need), cache.cluster.free())
                && (is(need::READY) || may_fit())
        }
    }

    /// Draws what follows from a class's having found no room.
    fn learn(
        &mut self,
        cache: &Cache,
        backlog: &Backlog,
        reservations: &Reservations,
        class: ClassKey,
    ) {
        self.ahead = Some(class);
        let Some(job) = backlog.first_of(class) else { return };
        let (shape, table) = (&cache.jobs[job].shape, reservations.table());
        if shape.members > 1 && self.tests.get() > self.last_census + cache.cluster.len() {
            let binds = binds_behind(self.ahead, cache, backlog, reservations);
            self.refusals.census = Some(Census::new(cache, (table, &binds)));
            self.last_census = self.tests.get();
        }
        if shape.is_monotonic() && !reservations.favours_queues() {
            self.refusals.add(backlog.need(cache, class), table, cache.now());
        }
    }

    /// Stale rooms are only too large, and renewing them costs as much as there are pools.
    fn age_rooms(&mut self, cache: &Cache) {
        self.age += 1;
        if self.age * POOLS_PER_TRY >= cache.cluster.changed().len() {
            (self.rooms, self.age) = (None, 0);
        }
    }
}

/// Whether a holder's reservation binds the classes behind one.
fn binds_behind<'a>(
    ahead: Option<ClassKey>,
    cache: &'a Cache,
    backlog: &'a Backlog,
    reservations: &'a Reservations,
) -> impl Fn(ClassKey) -> bool {
    let job = ahead.and_then(|class| backlog.first_of(class));
    let access = job.map(|job| reservations.access(cache, backlog, job, Passing::Lower));
    move |holder| Some(holder) == ahead || access.is_some_and(|it| !it.passes(holder))
}

impl Cycle {
    /// Starts whatever delays no reservation. Returns `None` if another head must be found first.
    pub(super) fn backfill(&mut self, ready: &mut VecDeque<ClassKey>) -> Option<Refusals> {
        self.round += 1;
        self.unblock_pinned(|_, _| true);
        ready.iter().for_each(|&holder| self.backlog.set_ready(holder, true));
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
        self.first(&mut |Self { cache, backlog, reservations, head, round, .. }| {
            units::fits(need::total(backlog.least(cache)?), cache.cluster.free()).then_some(())?;
            let admits = backfill.admits(cache, backlog, reservations);
            let query = Query {
                admits,
                accepts: |class, _| Some(class) != *head,
                round: Some(*round),
                pool: None,
            };
            backlog.search(cache, &reservations.under_limits(Passing::Lower), &query)
        })
    }

    /// Tries a class that holds up nobody if it finds no room.
    pub(super) fn try_backfill(&mut self, class: ClassKey, backfill: &mut Backfill) {
        if self.attempt(class, Turn::Later) == Outcome::NoRoom {
            let Self { cache, backlog, reservations, .. } = self;
            backfill.learn(cache, backlog, reservations, class);
            backlog.set_blocked(class, true);
            backlog.skip(class);
        }
        backfill.age_rooms(&self.cache);
    }
}
