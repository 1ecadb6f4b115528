//! Restores the invariant that no blocked class fits a pool that has not changed.
//!
//! A class that only a limit kept from its try may be ahead of those that were refused, and so may pass a
//! reservation that was in their way. Their refusals then say nothing about it.

use super::Cycle;
use crate::backlog::Backlog;
use crate::backlog::index::need;
use crate::model::keys::{ClassKey, QueueKey};
use crate::model::units;
use crate::reserve::{Bound, Passing, Refusals, Rooms};

impl Cycle {
    pub(super) fn end_round(&mut self, refusals: &Refusals) {
        let Self { cache, backlog, reservations, agenda, head, .. } = self;
        // Room that was given up during the search calls for another.
        agenda.is_dirty |= reservations.table_mut().take_loosened() && !backlog.is_empty();
        agenda.is_dirty |= reservations.has_ready();
        let bound = match cache.accounts.has_limits() {
            true => reservations.bound_by_all(cache, backlog, *head),
            false => Bound::Everybody,
        };
        if !agenda.is_dirty {
            self.unblock_overlooked(Some(refusals).filter(|_| bound == Bound::Everybody));
            self.elastic.note_changed(self.cache.cluster.changed());
            self.cache.cluster.clear_changed();
        }
        let Self { cache, backlog, .. } = self;
        backlog.end_round(cache, |backlog, job, need| {
            let is_bound = || match bound {
                Bound::Everybody => true,
                Bound::Behind(holder) => backlog.precedes(cache, holder, job),
                Bound::Unknown => false,
            };
            backlog.rules().backfills()
                && (!units::fits(need::total(need), cache.cluster.free())
                    || refusals.cover(need) && is_bound())
        });
    }

    /// Unblocks those of the `wanted` classes that may fit a changed pool to which they are pinned.
    pub(super) fn unblock_pinned(&mut self, wanted: impl Fn(&Backlog, ClassKey) -> bool) {
        let Self { cache, backlog, reservations, .. } = self;
        let mut all = backlog.blocked_on_changed(cache);
        all.retain(|&(class, job, pool)| wanted(backlog, class) && cache.may_fit_on(job, pool));
        if all.is_empty() {
            return;
        }
        if reservations.needs_planning(None) {
            reservations.plan_all(cache, backlog);
            return self.unblock_pinned(wanted);
        }
        for (class, job, pool) in all {
            if reservations
                .access(cache, backlog, job, Passing::AsFirst)
                .obstacle_on(pool)
                .is_none()
            {
                backlog.set_blocked(class, false);
            }
        }
    }

    /// Unblocks the classes that only a limit may have kept from the changed pools.
    fn unblock_overlooked(&mut self, refusals: Option<&Refusals>) {
        let Self { cache, backlog, reservations, head, .. } = self;
        if !cache.accounts.has_limits() || cache.cluster.changed().is_empty() || backlog.is_empty()
        {
            return;
        }
        let binds = |it| Some(it) == *head || reservations.binds_those_ahead(backlog, it);
        let rooms = Rooms::new(cache, Some((reservations.table(), &binds)));
        let may_fit =
            |need: &[u64]| need[need::FLAGS] & need::BLOCKED != 0 && rooms.admit(cache, need);
        let is_limited = |account, need: &[u64]| {
            !cache.accounts.account(account).limits.is_empty()
                && units::fits(need::total(need), cache.cluster.free())
                && !refusals.is_some_and(|it| it.cover(need))
        };
        let mut overlooked = Vec::new();
        backlog.each_below(cache, QueueKey::ROOT, (may_fit, is_limited), &mut overlooked);
        overlooked.into_iter().for_each(|class| backlog.set_blocked(class, false));
    }
}
