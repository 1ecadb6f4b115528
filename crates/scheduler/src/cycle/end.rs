//! A job's way out.

use apportion_engine::LeaseInfo;
use smallvec::SmallVec;

use super::Cycle;
use crate::cache::Record;
use crate::model::event::Event;
use crate::model::job::{End, JobId};
use crate::model::keys::JobKey;
use crate::model::metrics::Counted;

impl Cycle {
    /// Acts on the host's word.
    pub(super) fn end(&mut self, job: JobKey, end: End) {
        self.agenda.is_dirty = true;
        let Some(is_victim) = self.cache.jobs[job].run.as_ref().map(|run| run.is_victim) else {
            if end != End::Requeued {
                self.leave_line(job);
                let record = self.forget(job);
                self.report_end(&record, End::Cancelled);
            }
            return;
        };
        self.end_members(job);
        if is_victim {
            self.nominations.answer(job, end);
        } else {
            let is_released = self.release(job);
            self.finish(job, end, is_released);
        }
    }

    /// Ends a job's lease. Returns false if somebody else had ended or replaced it.
    pub(super) fn release(&mut self, job: JobKey) -> bool {
        let engine = &self.cache.engine;
        let is_released =
            self.cache.jobs[job].run.as_ref().is_some_and(|run| engine.release(run.lease).is_ok());
        if let Some(resized) = (!is_released).then(|| self.resized_lease(job)).flatten() {
            // An error means that it has just ended, which is all that is wanted.
            _ = engine.release(resized.id());
        }
        is_released
    }

    /// The lease that has taken the place of a job's: under its key, on its pool and in its queue.
    fn resized_lease(&self, job: JobKey) -> Option<LeaseInfo> {
        let record = self.cache.jobs.get(job).filter(|it| it.gang.is_none())?;
        let lease = self.cache.engine.lease_by_key(record.details.key.as_deref()?)?;
        let is_same = lease.placements().len() == 1
            && record.run.as_ref()?.pools[..] == [lease.pool()]
            && lease
                .queue()
                .is_none_or(|queue| Some(queue) == self.cache.queues[record.home.leaf].engine_id)
            && lease
                .total_units()
                .iter()
                .skip(self.cache.cluster.capacity().len())
                .all(|&it| it == 0);
        is_same.then_some(lease)
    }

    /// Follows or reports a lease that has ended without the scheduler.
    pub(super) fn check_lease(&mut self, job: JobKey, id: JobId) {
        let Some(run) =
            self.cache.jobs.get(job).filter(|it| it.id == id).and_then(|it| it.run.as_ref())
        else {
            return;
        };
        // A pool that is being removed may show as gone before its leases have ended.
        if self.cache.cluster.has_all(&run.pools) && self.cache.engine.is_live(run.lease) {
            return;
        }
        self.agenda.is_dirty = true;
        let (lease, is_victim) = (run.lease, run.is_victim);
        if let Some(resized) = self.resized_lease(job).filter(|it| it.id() != lease) {
            self.note_freed(job);
            is_victim.then(|| self.cache.set_victim(job, false));
            self.cache.adopt(job, &resized);
            is_victim.then(|| self.cache.set_victim(job, true));
            return self.backlog.touch(&self.cache, self.cache.jobs[job].home);
        }
        let answer = self.nominations.lose(&mut self.cache, self.reservations.table_mut(), job);
        let record = &self.cache.jobs[job];
        if record.gang.is_some() && answer.is_none() {
            self.events.push(Event::MemberLost { job: id, key: record.key(), member: lease });
        }
        self.end_members(job);
        self.finish(job, answer.unwrap_or(End::Lost), false);
    }

    /// Has the next round act on the room that a running job is about to give up.
    fn note_freed(&mut self, job: JobKey) {
        (self.agenda.is_dirty, self.agenda.has_grown, self.agenda.must_look) = (true, true, true);
        self.agenda.credited.extend(self.cache.limits_of(job));
        let record = &self.cache.jobs[job];
        if record.end() > Some(self.cache.now()) && !self.reservations.table().is_empty() {
            let known =
                record.holdings().filter(|&(pool, _)| self.cache.cluster.pool(pool).is_some());
            let mut pools: SmallVec<[_; 4]> = known.map(|(pool, _)| pool.index()).collect();
            pools.dedup();
            pools
                .into_iter()
                .for_each(|pool| self.reservations.hasten(&mut self.cache, &self.backlog, pool));
        }
    }

    /// Deals with a job whose lease is gone. `is_released` says that the scheduler itself ended it.
    pub(super) fn finish(&mut self, job: JobKey, end: End, is_released: bool) {
        self.note_freed(job);
        self.cache.stop(job, is_released);
        self.displaced.forget(job);
        self.backlog.touch(&self.cache, self.cache.jobs[job].home);
        if self.cache.jobs[job].gang.is_some() {
            self.elastic.remove_member(&self.cache, job);
            self.cache.remove(job);
        } else if end == End::Requeued && self.cache.restore_shape(job) {
            self.line_up(job);
        } else {
            let record = self.forget(job);
            self.report_end(&record, end);
        }
    }

    pub(super) fn forget(&mut self, job: JobKey) -> Record {
        self.timers.forget(job);
        self.cache.remove(job)
    }

    fn report_end(&mut self, record: &Record, end: End) {
        let job = record.id;
        let (counted, event) = match end {
            End::Completed => (Counted::Completed, None),
            End::Cancelled => {
                (Counted::Cancelled, Some(Event::Cancelled { job, key: record.key() }))
            }
            End::Lost | End::Requeued => {
                (Counted::Lost, Some(Event::Lost { job, key: record.key() }))
            }
        };
        self.recorder.count(counted);
        self.events.extend(event);
    }
}
