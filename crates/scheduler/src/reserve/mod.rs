//! Room that is kept: for waiting jobs, for preemptors, and for advance reservations.
//!
//! All of it is in one [`Table`], and an [`access::Access`] reads that for one job.
//!
//! A waiting job becomes a *holder* by being first in line for some pool, so there are several where
//! jobs want different pools. Its pools are chosen only once another job could take the room. A job
//! that is first in its line but over a limit becomes a holder too, and the room under that limit is
//! kept for it.

mod access;
mod advance;
mod appoint;
mod forecast;
mod holders;
mod limits;
mod plan;
mod refusals;
mod rooms;
mod table;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

pub(crate) use self::access::{Access, Bound, Passing};
use self::advance::Advances;
use self::holders::Holders;
use self::plan::Plan;
pub(crate) use self::refusals::Refusals;
pub(crate) use self::rooms::{Census, Rooms, could_ever_use};
pub(crate) use self::table::{Balance, Entry, Owner, Site, Table};
use crate::backlog::Backlog;
use crate::cache::Cache;
use crate::model::job::JobId;
use crate::model::keys::{ClassKey, JobKey, LimitKey, QueueKey};
use crate::model::reservation::{Reservation, ReservationError, ReservationId};
#[cfg(feature = "journal")]
use crate::model::stored::{self, StoredAdvances, StoredHolder, Writer};

#[derive(Default)]
pub(crate) struct Reservations {
    table: Table,
    holders: Holders,
    advances: Advances,
    /// The holders of pools that are not yet firm.
    tentative: Vec<ClassKey>,
    /// Holders to try out of turn: their limits have room at last, or their new plan is due at once.
    ready: Vec<ClassKey>,
    /// The holders of one limit that are short of another, by that other.
    watchers: BTreeMap<LimitKey, BTreeSet<ClassKey>>,
    /// Pools that may have nobody first in line for them.
    vacant: Vec<usize>,
    /// Classes for which no room could be kept: because of other holders; or because of other users'
    /// leases, cordons or advance reservations. Like the lists above, these may name a class that is gone.
    crowded_out: Vec<ClassKey>,
    unreservable: VecDeque<ClassKey>,
    /// The firm holders from before the backlog was built again.
    suspended: Vec<(JobId, Plan)>,
    head: Option<JobId>,
}

impl Reservations {
    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    pub(crate) fn table_mut(&mut self) -> &mut Table {
        &mut self.table
    }

    pub(crate) fn holders(&self) -> impl Iterator<Item = ClassKey> {
        self.holders.classes()
    }

    pub(crate) fn waits_for_pools(&self, class: ClassKey) -> bool {
        self.holders.get(class).is_some_and(|it| it.waits_for_pools())
    }

    /// Whether being ahead in line is not enough to use a holder's pools, if it has any.
    pub(crate) fn binds_those_ahead(&self, backlog: &Backlog, class: ClassKey) -> bool {
        !self.waits_for_pools(class) || backlog.rules().is_fair() && self.is_firm(class)
    }

    /// Whether a holder is owed a try.
    pub(crate) fn has_ready(&self) -> bool {
        self.ready.iter().rev().any(|&class| self.waits_for_pools(class))
    }

    fn is_firm(&self, class: ClassKey) -> bool {
        self.holders.get(class).is_some_and(|it| it.is_firm)
    }

    /// A stalled holder keeps its pools, but is first in line for no other.
    pub(crate) fn is_stalled(&self, class: ClassKey) -> bool {
        self.holders.get(class).is_some_and(|it| it.plan.is_stalled)
    }

    /// Starts afresh for a new backlog. The firm holders [`resume`](Self::resume) once it is filled.
    pub(crate) fn suspend(&mut self, cache: &Cache, backlog: &Backlog) {
        let firm: Vec<_> =
            self.firm(cache, backlog).map(|(job, plan)| (job, plan.clone())).collect();
        let mut old = std::mem::take(self);
        old.suspended.extend(firm);
        (self.suspended, self.advances) = (old.suspended, old.advances);
    }

    /// The firm holders of pools, by seniority.
    pub(crate) fn firm(
        &self,
        cache: &Cache,
        backlog: &Backlog,
    ) -> impl Iterator<Item = (JobId, &Plan)> {
        let mut firm: Vec<_> = self.holders().filter_map(|it| self.as_firm(backlog, it)).collect();
        firm.sort_by_key(|(holder, _)| holder.seniority);
        firm.into_iter().map(|(holder, job)| (cache.jobs[job].id, &holder.plan))
    }

    /// A class's holder and its job, if it is a firm holder of pools.
    fn as_firm(&self, backlog: &Backlog, class: ClassKey) -> Option<(&holders::Holder, JobKey)> {
        let holder = self.holders.get(class).filter(|it| it.waits_for_pools() && it.is_firm)?;
        Some((holder, backlog.first_of(class)?))
    }

    pub(crate) fn enter_advances(&mut self, cache: &Cache) {
        self.advances.enter_all(cache, &mut self.table);
    }

    pub(crate) fn resume(&mut self, cache: &Cache, backlog: &mut Backlog) {
        for (id, plan) in std::mem::take(&mut self.suspended) {
            if let Some(class) = cache.jobs.find(id).and_then(|job| backlog.class_of(job)) {
                let holder = self.holders.appoint(cache, backlog, class);
                (holder.is_firm, holder.plan) = (true, plan);
                self.holders.file(class, &backlog.need(cache, class));
            }
        }
    }

    pub(crate) fn add(
        &mut self,
        cache: &mut Cache,
        reservation: Reservation,
    ) -> Result<ReservationId, ReservationError> {
        let id = self.advances.add(cache, &mut self.table, reservation)?;
        for class in self.holders().collect::<Vec<_>>() {
            self.make_stale(cache, class);
            self.holders.get_mut(class).into_iter().for_each(|it| it.plan = Plan::default());
        }
        Ok(id)
    }

    pub(crate) fn cancel(
        &mut self,
        cache: &mut Cache,
        backlog: &mut Backlog,
        id: ReservationId,
    ) -> bool {
        self.retry_unreservable(backlog, usize::MAX);
        self.advances.remove(cache, &mut self.table, id)
    }

    pub(crate) fn next_due(&self) -> Option<Duration> {
        self.advances.next_moment().into_iter().chain(self.holders.next_alarm()).min()
    }

    /// Begins and ends the advance reservations whose time has come. Returns whether there were any, or
    /// a holder is due for review.
    pub(crate) fn advance(&mut self, cache: &mut Cache, backlog: &mut Backlog) -> bool {
        let any = self.advances.advance(cache, &mut self.table);
        self.retry_unreservable(backlog, if any { usize::MAX } else { 0 });
        any || self.holders.due_for_review(cache.now()).is_some()
    }

    /// Whether any advance reservation is for a queue, which makes room depend on whose job it is.
    pub(crate) fn favours_queues(&self) -> bool {
        self.advances.queues(Duration::ZERO).next().is_some()
    }

    /// Whether an advance reservation has begun for `leaf`.
    pub(crate) fn serves(&self, cache: &Cache, leaf: QueueKey) -> bool {
        let mut queues = self.advances.queues(cache.now());
        queues.any(|(queue, has_begun)| {
            has_begun && access::is_under(&cache.queues[leaf].path, queue)
        })
    }
}

#[cfg(feature = "journal")]
impl Reservations {
    pub(crate) fn next_advance(&self) -> u64 {
        self.advances.next_id()
    }

    /// Of the holders, only the firm ones are stored. The others are found again from the order alone.
    pub(crate) fn save(&mut self, cache: &Cache, backlog: &Backlog, writer: &mut Writer<'_>) {
        use crate::model::keys::Key;

        self.advances.save(cache, writer);
        let store = |job: JobId, seniority, plan: &Plan| {
            let (pools, [moves, trims]) = plan.progress();
            let pools = cache.pool_names(pools);
            Some(StoredHolder { job: job.number, seniority, pools, moves, trims })
        };
        if !self.suspended.is_empty() {
            return writer.put_each(stored::HOLDERS, None, 0..self.suspended.len() as u64, |at| {
                let (job, plan) = &self.suspended[at as usize];
                store(*job, at, plan)
            });
        }
        let (marked, all) = (self.holders.take_unrecorded(), self.holders.classes());
        writer.put_each(
            stored::HOLDERS,
            marked.as_deref(),
            all.map(|it| it.index() as u64),
            |class| {
                let (holder, job) = self.as_firm(backlog, ClassKey::new(class as usize))?;
                store(cache.jobs[job].id, holder.seniority, &holder.plan)
            },
        );
    }

    pub(crate) fn resume_advances(&mut self, cache: &mut Cache, stored: StoredAdvances) {
        self.advances.resume(cache, &mut self.table, stored);
    }

    /// The job holds its pools again once it is in the backlog.
    pub(crate) fn resume_holder(&mut self, cache: &Cache, job: JobId, stored: &StoredHolder) {
        self.suspended.push((
            job,
            Plan::resumed(cache.pools_named(&stored.pools), [stored.moves, stored.trims]),
        ));
    }
}
