//! Who becomes a holder, and who ceases to be one.

use std::collections::VecDeque;

use super::rooms::{Rooms, could_ever_use};
use super::table::{Owner, Site};
use super::{Passing, Reservations};
use crate::backlog::Backlog;
use crate::backlog::index::need;
use crate::cache::Cache;
use crate::model::keys::{ClassKey, JobKey, Key, LimitKey};
use crate::model::units;

/// A review takes a whole forecast, so only a few are begun in one round.
const REVIEWS: usize = 4;

impl Reservations {
    /// The senior holder that could use a pool, of those that `accepts` wants.
    pub(super) fn holder_for(
        &self,
        cache: &Cache,
        backlog: &Backlog,
        pool: usize,
        accepts: impl Fn(ClassKey) -> bool,
    ) -> Option<ClassKey> {
        let accepts = |class| {
            let class = ClassKey::new(class);
            let could_use = |job: JobKey| cache.jobs[job].shape.could_use(&cache.cluster, pool);
            backlog.first_of(class).is_some_and(could_use) && accepts(class)
        };
        self.holders.index().first(could_ever_use(cache, pool), accepts).map(ClassKey::new)
    }

    pub(crate) fn take_vacant(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.vacant)
    }

    /// Makes a holder of the class that is `first` in line for a pool, unless the pool has one that it
    /// may not pass.
    pub(crate) fn offer(
        &mut self,
        cache: &mut Cache,
        backlog: &mut Backlog,
        pool: usize,
        first: ClassKey,
    ) {
        let Some(job) = backlog.first_of(first).filter(|_| !self.waits_for_pools(first)) else {
            return;
        };
        let access = self.access(cache, backlog, job, Passing::AsFirst);
        if self.table.holder_on(pool).is_some_and(|it| !access.passes(it))
            || self
                .holder_for(cache, backlog, pool, |it| !self.is_stalled(it) && !access.passes(it))
                .is_some()
        {
            return;
        }
        // A stalled holder that was replaced would come straight back, with its patience renewed.
        let is_replaced = |class| {
            let holder = self.holders.get(class).filter(|it| !it.is_firm && !it.plan.is_stalled);
            holder
                .and_then(|it| it.origin)
                .is_some_and(|it| cache.jobs[job].shape.could_use(&cache.cluster, it))
        };
        if let Some(replaced) = self.holder_for(cache, backlog, pool, is_replaced) {
            self.dismiss(cache, backlog, replaced);
        }
        let holder = self.holders.appoint(cache, backlog, first);
        (holder.origin, holder.is_firm) =
            (Some(pool), holder.is_firm || !backlog.rules().is_fair());
        self.tentative.extend((!holder.is_firm).then_some(first));
        self.wait_for_pools(cache, backlog, first);
    }

    fn wait_for_pools(&mut self, cache: &mut Cache, backlog: &mut Backlog, class: ClassKey) {
        let limits = self.holders.get_mut(class).and_then(|it| it.limits.take());
        limits.into_iter().for_each(|entry| self.table.remove(entry, &mut cache.cluster));
        self.holders.file(class, &backlog.need(cache, class));
    }

    /// Keeps for a class the room that comes free under the limits that it is short of, where nobody else
    /// has a claim.
    pub(crate) fn wait_for_limits(
        &mut self,
        cache: &mut Cache,
        backlog: &mut Backlog,
        class: ClassKey,
    ) {
        let Some(job) = backlog.first_of(class) else { return };
        if self.waits_for_pools(class) {
            self.dismiss(cache, backlog, class);
        }
        for limit in cache.short_limits(job) {
            if self.table.is_kept(Site::Limit(limit)) {
                continue;
            }
            let due = backlog.rules().backfills().then(|| cache.when_within(job, limit)).flatten();
            let holder = self.holders.appoint(cache, backlog, class);
            holder.has_waited_for_limit = true;
            let entry = *holder
                .limits
                .get_or_insert_with(|| self.table.insert(Owner::Waiter(class), due, None));
            // It needs none of its limits until the last of them has room.
            self.table.defer(entry, due);
            self.table.keep(entry, Site::Limit(limit)).need =
                cache.accounts.charge_of(&cache.jobs[job]);
        }
    }

    /// Acts on room that has come free under a limit.
    pub(crate) fn review_limit(
        &mut self,
        cache: &mut Cache,
        backlog: &mut Backlog,
        limit: LimitKey,
    ) {
        backlog.wake(limit);
        let others = self.watchers.remove(&limit).into_iter().flatten();
        for class in self.table.waiter_for(limit).into_iter().chain(others) {
            let holder = self.holders.get_mut(class).filter(|it| it.limits.is_some());
            let Some((holder, job)) = holder.zip(backlog.first_of(class)) else { continue };
            let was_firm = std::mem::replace(&mut holder.is_firm, true);
            let short = cache.short_limits(job).next();
            match short {
                Some(short) if self.table.waiter_for(short) == Some(class) => {}
                Some(short) => _ = self.watchers.entry(short).or_default().insert(class),
                None if was_firm && backlog.rules().backfills() => {
                    self.wait_for_pools(cache, backlog, class);
                    self.ready.push(class);
                }
                None => self.dismiss(cache, backlog, class),
            }
        }
    }

    /// Ends the waits for limits that a job which has just arrived, or is starting, has a better right to.
    pub(crate) fn challenge(&mut self, cache: &mut Cache, backlog: &mut Backlog, job: JobKey) {
        for at in 0..cache.limits_of(job).len() {
            let is_outranked = |&class: &_| {
                backlog.first_of(class).is_some_and(|it| backlog.rules().outranks(cache, job, it))
            };
            if let Some(class) =
                self.table.waiter_for(cache.limits_of(job)[at]).filter(is_outranked)
            {
                self.dismiss(cache, backlog, class);
            }
        }
    }

    /// Notes that a job has entered the backlog. At the front of a holder's class, it takes the room over.
    #[inline]
    pub(crate) fn note_arrival(&mut self, backlog: &Backlog, job: JobKey) {
        if self.holders.len() > 0 {
            backlog.class_of(job).into_iter().for_each(|class| self.holders.touch(class));
        }
    }

    /// Gives up whatever is kept for a job that is about to leave the backlog.
    #[inline]
    pub(crate) fn forget(&mut self, cache: &mut Cache, backlog: &mut Backlog, job: JobKey) {
        let is_holder =
            |&class: &_| self.holders.get(class).is_some() && backlog.first_of(class) == Some(job);
        if let Some(class) = backlog.class_of(job).filter(is_holder) {
            self.dismiss(cache, backlog, class);
            self.crowded_out.drain(..).for_each(|class| backlog.set_reservable(class, true));
        }
    }

    pub(crate) fn dismiss(&mut self, cache: &mut Cache, backlog: &mut Backlog, class: ClassKey) {
        let Some(holder) = self.holders.remove(class) else { return };
        backlog.set_holder(cache, class, false);
        holder
            .limits
            .into_iter()
            .chain(holder.entry)
            .for_each(|it| self.table.remove(it, &mut cache.cluster));
        self.vacant.extend(holder.origin);
    }

    /// Dismisses a holder that no room can be kept for, so that the next in line can have some.
    pub(crate) fn give_up(&mut self, cache: &mut Cache, backlog: &mut Backlog, class: ClassKey) {
        self.dismiss(cache, backlog, class);
        backlog.set_reservable(class, false);
        match self
            .table
            .entries()
            .any(|entry| matches!(entry.owner, Owner::Holder(_) | Owner::Waiter(_)))
        {
            true => self.crowded_out.push(class),
            false => self.unreservable.push_back(class),
        }
    }

    /// Lets up to `count` of the classes that were given up on try again.
    pub(crate) fn retry_unreservable(&mut self, backlog: &mut Backlog, count: usize) {
        let next = || self.unreservable.pop_front().or_else(|| self.crowded_out.pop());
        std::iter::from_fn(next).take(count).for_each(|class| backlog.set_reservable(class, true));
    }

    /// Wakes the lines under each limit where room has been given up. A search would pass over them.
    #[inline]
    pub(crate) fn wake_lines(&mut self, backlog: &mut Backlog) {
        std::iter::from_fn(|| self.table.pop_freed_limit()).for_each(|limit| backlog.wake(limit));
    }

    /// Begins a round, and returns the holders to try before anyone else. `has_grown` says that room has
    /// come free.
    pub(crate) fn begin_round(
        &mut self,
        cache: &mut Cache,
        backlog: &mut Backlog,
        has_grown: bool,
    ) -> VecDeque<ClassKey> {
        let count = self.holders.len();
        while let Some(class) = self.tentative.pop_if(|_| has_grown) {
            let Some(holder) =
                self.holders.get_mut(class).filter(|it| it.waits_for_pools() && !it.is_firm)
            else {
                continue;
            };
            let fits = |job: JobKey| {
                units::fits(&cache.jobs[job].shape.total, cache.cluster.free())
                    && cache.claim(job).dry_run().is_ok()
            };
            holder.is_firm = !backlog.first_of(class).is_some_and(fits);
            if !holder.is_firm {
                self.dismiss(cache, backlog, class);
            }
        }
        // Whoever crowded them out may have started without being a holder any more.
        if has_grown && (self.holders.len() < count || count == 0) {
            self.crowded_out.drain(..).for_each(|class| backlog.set_reservable(class, true));
        }
        for _ in 0..REVIEWS {
            let Some(class) = self.holders.due_for_review(cache.now()) else { break };
            self.make_stale(cache, class);
        }
        let mut ready = std::mem::take(&mut self.ready);
        if self.holders.len() > 0 && !cache.cluster.changed().is_empty() {
            let rooms = Rooms::new(cache, None);
            let may_fit = |need: &[u64]| {
                units::fits(need::total(need), cache.cluster.free()) && rooms.admit(cache, need)
            };
            self.holders.index().each(may_fit, |class| ready.push(ClassKey::new(class)));
        }
        ready.retain(|&class| self.is_firm(class));
        ready.sort_by_key(|&class| self.holders.get(class).map(|it| it.seniority));
        ready.dedup();
        ready.into()
    }
}
