//! Getting one job its lease.

use apportion_engine::{LeaseId, PoolId, Refusal, RefusalKind};

use super::Cycle;
use super::deadlines::Awaited;
use crate::cache::{Granted, Pools};
use crate::model::event::Event;
use crate::model::keys::{ClassKey, JobKey};
use crate::model::metrics::{Counted, Timed};
use crate::model::rejection::Rejection;
use crate::model::units;
use crate::reserve::{Passing, Site};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The job has left the backlog, most likely by starting.
    Gone,
    NoRoom,
    /// Something other than the pools is in the way, and its class is skipped.
    Deferred,
}

/// How a job comes to be tried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// Before all others, whatever is kept for them.
    Urgent,
    First,
    Later,
    /// Only on the pools that are reserved for its queue.
    Reserved,
}

impl Cycle {
    /// Tries to start the first job of a class.
    pub(super) fn attempt(&mut self, class: ClassKey, turn: Turn) -> Outcome {
        let Some(job) = self.backlog.first_of(class) else { return Outcome::Gone };
        self.backlog.set_ready(class, false);
        if !units::fits(&self.cache.jobs[job].shape.total, self.cache.cluster.free())
            || self.backlog.is_pinned_in_vain(&self.cache, class)
        {
            return Outcome::NoRoom;
        }
        if self.reservations.needs_planning(Some(class)) {
            self.reservations.plan_all(&mut self.cache, &mut self.backlog);
        }
        #[cfg(test)]
        crate::tests::watch(&self.events, self.reservations());
        let passing = match turn {
            Turn::Urgent => Passing::Everybody,
            Turn::First => Passing::AsFirst,
            Turn::Later | Turn::Reserved => Passing::Lower,
        };
        let is_open = self.reservations.table().is_empty();
        let access = || self.reservations.access(&self.cache, &self.backlog, job, passing);
        if !is_open && access().obstacle_under_limits().is_some() {
            return self.defer(class);
        }
        let may_pass = !is_open && access().passes_any();
        let began = self.recorder.begin();
        // A job that may pass a reservation goes elsewhere if it can.
        let granted = match self.grant(job, Passing::Nobody, turn, &[]) {
            Err(_) if may_pass => {
                self.grant(job, passing, turn, &[]).inspect(|it| self.disturb(it.pools()))
            }
            granted => granted,
        };
        self.recorder.end(Timed::Attempt, began);
        let cause = match granted {
            Ok(grant) if grant.first.is_new() => {
                self.recorder.end(Timed::Placement, began);
                if may_pass {
                    self.reservations.challenge(&mut self.cache, &mut self.backlog, job);
                }
                self.leave_line(job);
                self.start(job, grant);
                return Outcome::Gone;
            }
            Ok(_) => "another lease has its key".to_owned(),
            Err(refusal) => match refusal.kind() {
                RefusalKind::NotNow | RefusalKind::NeverFits | RefusalKind::UnknownPool => {
                    let is_unhindered = self.reservations.table().is_empty();
                    if !(is_unhindered
                        && self.cache.jobs[job].shape.is_refused_for_good(&self.cache.cluster))
                    {
                        return Outcome::NoRoom;
                    }
                    self.readmit(job);
                    return Outcome::Gone;
                }
                // Leases that the scheduler did not grant are using the queue's quota.
                RefusalKind::OverQuota | RefusalKind::Limit => return self.defer(class),
                _ => refusal.to_string(),
            },
        };
        self.reject(job, Rejection::invalid(cause));
        Outcome::Gone
    }

    /// Has the plans for some pools made again, since a job may have taken what they counted on.
    pub(super) fn disturb(&mut self, mut pools: Pools) {
        pools.dedup();
        pools.into_iter().for_each(|pool| self.reservations.disturb(&mut self.cache, pool.index()));
    }

    /// The class is tried again after any change, since no pool shows when its obstacle has gone.
    fn defer(&mut self, class: ClassKey) -> Outcome {
        if self.reservations.waits_for_pools(class) {
            self.reservations.give_up(&mut self.cache, &mut self.backlog, class);
        }
        self.backlog.set_blocked(class, false);
        self.backlog.skip(class);
        Outcome::Deferred
    }

    /// Asks the engine for room that is kept for nobody whom the job must respect. A member of an elastic
    /// gang joins its `peers`.
    pub(super) fn grant(
        &mut self,
        job: JobKey,
        passing: Passing,
        turn: Turn,
        peers: &[LeaseId],
    ) -> Result<Granted, Refusal> {
        loop {
            let Self { cache, backlog, reservations, nominations, .. } = self;
            let claim = cache.claim(job).joining(peers);
            if reservations.table().is_empty() {
                return cache.grant(job, claim);
            }
            let access = reservations.access(cache, backlog, job, passing);
            let only = |pool: PoolId| {
                access.allows(pool)
                    && (turn != Turn::Reserved || access.is_served(Site::Pool(pool.index())))
            };
            // The engine is much quicker without a filter.
            let is_open = turn != Turn::Reserved && access.allows_all();
            let granted = cache.grant(job, if is_open { claim } else { claim.only(&only) })?;
            let pools = granted.pools();
            let is_spoilt = granted.first.is_new()
                && (reservations.check_grant(cache, backlog, job, passing, &pools)
                    || nominations.check_grant(cache, reservations.table_mut(), job, &pools));
            if !is_spoilt {
                return Ok(granted);
            }
            // An error means that its pool has just been removed, which ends it as well.
            granted.iter().for_each(|grant| _ = cache.engine.release(grant.id()));
        }
    }

    /// Runs a job that waits nowhere.
    pub(super) fn start(&mut self, job: JobKey, granted: Granted) {
        let began = self.recorder.begin();
        let waited = self.cache.now().saturating_sub(self.cache.jobs[job].since);
        self.run(job, &granted);
        self.timers.forget(job);
        let attempt = self.cache.jobs[job].attempt.wrapping_add(1);
        self.cache.jobs.set_attempt(job, attempt);
        self.deadlines.cancel(job, Awaited::OtherRoom);
        self.await_from_now(job, Awaited::Confirmation);
        self.elastic.add_gang(&self.cache, job);
        self.recorder.end(Timed::Reorder, began);
        let (record, Granted { first, others }) = (&self.cache.jobs[job], granted);
        self.events.push(Event::Started {
            job: record.id,
            key: record.key(),
            grant: first,
            waited,
            attempt,
        });
        for grant in others {
            self.events.push(Event::Grown { job: record.id, key: record.key(), grant });
        }
        self.recorder.observe(Timed::Wait, waited);
        self.recorder.count(Counted::Started);
    }

    #[inline]
    pub(super) fn run(&mut self, job: JobKey, granted: &Granted) {
        self.cache.start(job, granted);
        self.reservations.count_start(&mut self.cache, job);
        let record = &self.cache.jobs[job];
        record.shape.report_start(record.pools());
        self.backlog.touch(&self.cache, record.home);
        // Another thread has added a pool during this pass, and may even have removed it again.
        if !self.cache.cluster.has_all(record.pools()) {
            self.agenda.suspects.push((job, record.id));
            (self.agenda.is_dirty, self.agenda.must_look) = (true, true);
        }
    }
}
