//! A job's way out.

use apportion_engine::{LeaseId, LeaseInfo};
use smallvec::SmallVec;

use super::Cycle;
use super::deadlines::Awaited;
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
        let has_grown = is_victim && self.elastic.members(job).len() > 0;
        self.end_members(job);
        // The members that a victim has grown by are part of the same loss.
        if has_grown {
            self.displaced.note_loss(&self.cache, job);
        }
        self.deadlines.cancel_run(job);
        if is_victim {
            self.nominations.answer(job, end);
        } else {
            let is_released = self.release(job);
            self.finish(job, end, is_released);
        }
    }

    /// Ends a job's leases. Returns false if somebody else had ended or replaced any.
    pub(super) fn release(&mut self, job: JobKey) -> bool {
        let engine = &self.cache.engine;
        let leases = self.cache.jobs[job].leases().iter();
        let is_released = leases.filter(|&&lease| engine.release(lease).is_err()).count() == 0;
        if let Some(resized) = (!is_released).then(|| self.resized_lease(job)).flatten() {
            // An error means that it has just ended, which is all that is wanted.
            _ = engine.release(resized.id());
        }
        is_released
    }

    pub(super) fn release_member(&mut self, job: JobKey, lease: LeaseId) {
        let record = &self.cache.jobs[job];
        if let Some(member) = self.elastic.member(job, lease) {
            self.end(member, End::Completed);
        } else if record.details.is_separate && record.leases().contains(&lease) {
            // The job is counted again once, however many of its members end in this pass.
            _ = self.cache.engine.release(lease);
            self.agenda.released.insert(lease);
            self.agenda.suspects.push((job, record.id));
        }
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

    /// Follows or reports the leases that have ended without the scheduler.
    pub(super) fn check_leases(&mut self, job: JobKey, id: JobId) {
        let Some(record) = self.cache.jobs.get(job).filter(|it| it.id == id) else { return };
        let Some(run) = &record.run else { return };
        // A pool that is being removed may show as gone before its leases have ended.
        let pools = run.pools.chunks(run.pools.len() / run.leases.len());
        let (mut live, mut ended) = (SmallVec::<[_; 1]>::new(), Vec::new());
        for (&lease, pools) in run.leases.iter().zip(pools) {
            match self.cache.cluster.has_all(pools) && self.cache.engine.is_live(lease) {
                true => live.push(lease),
                false => ended.push(lease),
            }
        }
        if ended.is_empty() {
            return;
        }
        self.agenda.is_dirty = true;
        let resized = self.resized_lease(job).map(|it| it.id()).filter(|it| !ended.contains(it));
        ended.retain(|lease| !self.agenda.released.contains(lease) && resized.is_none());
        let lost = |&member: &LeaseId| Event::MemberLost { job: id, key: record.key(), member };
        live.extend(resized);
        if !live.is_empty() {
            self.events.extend(ended.iter().map(lost));
            return self.run_under(job, &live, record.shape.whole_request().cloned());
        }
        let is_answered = self.nominations.answer_of(job).is_some();
        self.events
            .extend(ended.iter().filter(|_| record.gang.is_some() && !is_answered).map(lost));
        let answer = self.nominations.lose(&mut self.cache, self.reservations.table_mut(), job);
        self.end_members(job);
        let end = if ended.is_empty() { End::Completed } else { End::Lost };
        self.finish(job, answer.unwrap_or(end), false);
    }

    /// Has the next round act on the room that a running job is about to give up.
    pub(super) fn note_freed(&mut self, job: JobKey) {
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
        self.elastic.remove_member(&self.cache.jobs[job]);
        self.cache.stop(job, is_released);
        self.displaced.forget(job);
        self.deadlines.cancel_run(job);
        self.backlog.touch(&self.cache, self.cache.jobs[job].home);
        if self.cache.jobs[job].gang.is_some() {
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
        self.displaced.remove(job);
        self.deadlines.cancel(job, Awaited::OtherRoom);
        self.cache.remove(job)
    }

    pub(super) fn report_end(&mut self, record: &Record, end: End) {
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
