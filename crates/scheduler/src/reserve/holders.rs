//! The waiting jobs that room is kept for. Each is the first of its class.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::plan::Plan;
use crate::backlog::Backlog;
use crate::backlog::index::{Index, Rank, Ticket};
use crate::cache::Cache;
use crate::model::keys::{ClassKey, EntryKey, Key};
use crate::model::unrecorded::Unrecorded;

#[derive(Default)]
pub(super) struct Holder {
    pub(super) seniority: u64,
    /// Set once a release has not been enough for it. Until then the usual order serves it well enough.
    pub(super) is_firm: bool,
    pub(super) has_waited_for_limit: bool,
    /// A pool for which it was first in line.
    pub(super) origin: Option<usize>,
    /// Either it waits for limits, or it has a plan for pools, whose entry is absent while it is stale.
    pub(super) limits: Option<EntryKey>,
    pub(super) entry: Option<EntryKey>,
    pub(super) plan: Plan,
    ticket: Option<Ticket>,
}

impl Holder {
    pub(super) fn waits_for_pools(&self) -> bool {
        self.ticket.is_some()
    }
}

#[derive(Default)]
pub(super) struct Holders {
    all: BTreeMap<ClassKey, Holder>,
    /// Those that wait for pools, by need and by seniority.
    index: Index,
    /// Of those, the ones that have no entry, by seniority; and the others by when to review them.
    stale: BTreeSet<(u64, ClassKey)>,
    reviews: BTreeSet<(Duration, ClassKey)>,
    alarms: BTreeSet<(Duration, ClassKey)>,
    appointed: u64,
    /// By class.
    unrecorded: Unrecorded,
}

impl Holders {
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = ClassKey> {
        self.all.keys().copied()
    }

    #[inline]
    pub(super) fn get(&self, class: ClassKey) -> Option<&Holder> {
        self.all.get(&class)
    }

    pub(super) fn get_mut(&mut self, class: ClassKey) -> Option<&mut Holder> {
        self.touch(class);
        self.all.get_mut(&class)
    }

    /// Has a class's holder, if any, stored again in the next record.
    pub(super) fn touch(&mut self, class: ClassKey) {
        self.unrecorded.touch(class.index() as u64);
    }

    #[cfg(feature = "journal")]
    pub(super) fn take_unrecorded(&mut self) -> Option<Vec<u64>> {
        self.unrecorded.take()
    }

    pub(super) fn index(&self) -> &Index {
        &self.index
    }

    pub(super) fn appoint(
        &mut self,
        cache: &Cache,
        backlog: &mut Backlog,
        class: ClassKey,
    ) -> &mut Holder {
        backlog.set_holder(cache, class, true);
        self.appointed += 1;
        self.touch(class);
        self.all
            .entry(class)
            .or_insert_with(|| Holder { seniority: self.appointed, ..Holder::default() })
    }

    /// Has a holder wait for pools, with this need.
    pub(super) fn file(&mut self, class: ClassKey, need: &[u64]) {
        self.touch(class);
        let Some(holder) = self.all.get_mut(&class) else { return };
        let rank = Rank { arrival: holder.seniority, ..Rank::default() };
        self.index.put(&mut holder.ticket, class.index(), Some((rank, need)));
        self.stale.extend(holder.entry.is_none().then_some((holder.seniority, class)));
    }

    pub(super) fn remove(&mut self, class: ClassKey) -> Option<Holder> {
        let mut holder = self.all.remove(&class)?;
        self.touch(class);
        self.index.put(&mut holder.ticket, class.index(), None);
        self.stale.remove(&(holder.seniority, class));
        self.reviews.remove(&(holder.plan.review_at(), class));
        holder.plan.alarm().map(|time| self.alarms.remove(&(time, class)));
        Some(holder)
    }

    /// Takes away a holder's entry, until it is planned again.
    pub(super) fn make_stale(&mut self, class: ClassKey) -> Option<EntryKey> {
        let holder = self.all.get_mut(&class)?;
        let entry = holder.entry.take()?;
        self.reviews.remove(&(holder.plan.review_at(), class));
        holder.plan.alarm().map(|time| self.alarms.remove(&(time, class)));
        self.stale.insert((holder.seniority, class));
        Some(entry)
    }

    /// The senior stale holder, other than `except`.
    pub(super) fn first_stale(&self, except: Option<ClassKey>) -> Option<ClassKey> {
        self.stale.iter().map(|&(_, class)| class).find(|&class| Some(class) != except)
    }

    pub(super) fn set_plan(&mut self, class: ClassKey, plan: Plan, entry: EntryKey) {
        self.touch(class);
        let Some(holder) = self.all.get_mut(&class) else { return };
        self.stale.remove(&(holder.seniority, class));
        self.reviews.insert((plan.review_at(), class));
        self.alarms.extend(plan.alarm().map(|time| (time, class)));
        (holder.plan, holder.entry) = (plan, Some(entry));
    }

    pub(super) fn next_alarm(&self) -> Option<Duration> {
        self.alarms.first().map(|&(time, _)| time)
    }

    pub(super) fn due_for_review(&self, now: Duration) -> Option<ClassKey> {
        self.reviews.first().filter(|&&(time, _)| time < now).map(|&(_, class)| class)
    }
}
