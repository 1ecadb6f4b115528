//! A job's way into the backlog.

use std::sync::Arc;

use apportion_engine::{Claim, Request};

use super::Cycle;
use crate::cache::Record;
use crate::config::path;
use crate::model::event::Event;
use crate::model::job::{Details, Job, JobId};
use crate::model::keys::JobKey;
use crate::model::metrics::Counted;
use crate::model::rejection::Rejection;

impl Cycle {
    pub(super) fn submit(&mut self, id: JobId, job: Job) {
        self.recorder.count(Counted::Submitted);
        if let Some(job) = self.add(id, job, false) {
            self.line_up(job);
        }
    }

    pub(super) fn update(&mut self, job: JobKey, new: Job) {
        if self.cache.jobs[job].run.is_none() {
            self.leave_line(job);
            let Record { id, arrival, since, attempt, .. } = self.forget(job);
            self.agenda.is_dirty = true;
            if let Some(job) = self.add(id, new, false) {
                self.cache.jobs.backdate(job, arrival, since);
                self.cache.jobs.set_attempt(job, attempt);
                self.line_up(job);
            }
        }
    }

    pub(super) fn retry(&mut self, job: JobKey) {
        if let Some(class) = self.backlog.class_of(job) {
            self.backlog.set_blocked(class, false);
            self.backlog.set_reservable(class, true);
            self.agenda.is_dirty = true;
        }
    }

    /// Records a job that is not yet in line, or else rejects it. One that `is_running` needs no queue.
    #[inline]
    pub(super) fn add(&mut self, id: JobId, job: Job, is_running: bool) -> Option<JobKey> {
        let Job { request, mut details } = job;
        if request.total_units().len() > self.cache.cluster.capacity().len() {
            self.take_in_resources();
        }
        let key = details.key.clone();
        let added = self.vet(&request, &mut details).map_err(Rejection::invalid).and_then(|()| {
            if key.as_deref().is_some_and(|key| self.cache.jobs.has_key(key)) {
                return Err(Rejection::invalid("another job has its key"));
            }
            let shape = self.cache.shape(request, details.filter.as_ref());
            self.cache.add(id, details, shape, is_running)
        });
        self.report_queues();
        added.map_err(|reason| self.report_rejection(id, key, reason)).ok()
    }

    /// Checks that a request can be granted as its job's, whose queue becomes the request's if it has one.
    pub(super) fn vet(
        &self,
        request: &Request,
        details: &mut Arc<Details>,
    ) -> Result<(), &'static str> {
        if !self.cache.engine.owns(request) {
            return Err("its request is another engine's");
        } else if request.total_units().len() > self.cache.cluster.capacity().len() {
            return Err("the queues could not be set up again for a resource that was added");
        }
        let Some(queue) = request.queue() else { return Ok(()) };
        let path = self.cache.queue_path(queue).ok_or("its request's queue has been removed")?;
        // Or the job would be charged to another queue, and escape the quota of its request's.
        if path::normalize(details.queue.as_deref().unwrap_or(&path)) != *path {
            return Err("its request's queue is not the job's, or is not in lower case under root");
        }
        Arc::make_mut(details).queue = Some(path);
        Ok(())
    }

    #[inline]
    pub(super) fn report_queues(&mut self) {
        if !self.cache.queues.has_grown() {
            return;
        }
        self.events.extend(
            self.cache.queues.take_created().into_iter().map(|path| Event::QueueCreated { path }),
        );
        self.cache
            .queues
            .take_moved()
            .into_iter()
            .for_each(|leaf| self.backlog.move_leaf(&self.cache, leaf));
    }

    /// Has a job admitted, once the pass has looked at the pools.
    pub(super) fn line_up(&mut self, job: JobKey) {
        self.agenda.arrivals.push((job, self.cache.jobs[job].id));
        self.agenda.is_dirty = true;
    }

    /// Puts each job in the backlog, or rejects or parks it if it can never run.
    pub(super) fn admit_all(&mut self, arrivals: &[(JobKey, JobId)]) {
        for &(job, id) in arrivals {
            let is_waiting =
                self.cache.jobs.get(job).is_some_and(|it| it.id == id && it.run.is_none());
            if !is_waiting
                || self.backlog.class_of(job).is_some()
                || self.nominations.get(job).is_some()
            {
                continue;
            }
            if let Some(cause) = self.fault_in_key(job) {
                self.reject(job, Rejection::invalid(cause));
                continue;
            }
            match self.cache.could_run(job) {
                Ok(()) => {
                    self.reservations.challenge(&mut self.cache, &mut self.backlog, job);
                    self.backlog.insert(&self.cache, job);
                    self.reservations.note_arrival(&self.backlog, job);
                    let Record { details, arrival, .. } = &self.cache.jobs[job];
                    if details.is_urgent {
                        self.urgent.insert((*arrival, job));
                    }
                }
                Err(reason) if self.options.wait_for_growth => {
                    self.parked.insert((self.cache.jobs[job].arrival, job), reason);
                }
                Err(reason) => self.reject(job, reason),
            }
        }
        self.reservations.resume(&self.cache, &mut self.backlog);
    }

    /// Found now, or the job might preempt others and only then be refused.
    fn fault_in_key(&self, job: JobKey) -> Option<String> {
        let key = self.cache.jobs[job].details.key.as_deref()?;
        if key.len() > Claim::MAX_KEY {
            return Some(format!("its key is longer than {} bytes", Claim::MAX_KEY));
        }
        self.cache.engine.lease_by_key(key).map(|_| "another lease has its key".to_owned())
    }

    /// Has the jobs that no longer could run admitted again.
    pub(super) fn recheck_waiting(&mut self) {
        let mut classes: Vec<_> = self.backlog.firsts().collect();
        classes.sort_by_key(|&(_, job)| self.cache.jobs[job].arrival);
        for (class, first) in classes {
            if self.cache.could_run(first).is_err() {
                while let Some(job) = self.backlog.first_of(class) {
                    self.readmit(job);
                }
            }
        }
    }

    pub(super) fn unpark(&mut self) {
        std::mem::take(&mut self.parked).into_keys().for_each(|(_, job)| self.line_up(job));
    }

    pub(super) fn readmit(&mut self, job: JobKey) {
        self.leave_line(job);
        self.line_up(job);
    }

    /// Takes a waiting job from wherever it waits, and gives up whatever was kept for it.
    pub(super) fn leave_line(&mut self, job: JobKey) {
        self.reservations.forget(&mut self.cache, &mut self.backlog, job);
        self.backlog.remove(&self.cache, job);
        if !(self.parked.is_empty() && self.urgent.is_empty()) {
            let place = (self.cache.jobs[job].arrival, job);
            self.parked.remove(&place);
            self.urgent.remove(&place);
        }
        if self.nominations.get(job).is_some() {
            self.displaced.forget(job);
            self.conclude(job, &[]);
        }
    }

    pub(super) fn reject(&mut self, job: JobKey, reason: Rejection) {
        self.leave_line(job);
        let record = self.forget(job);
        self.report_rejection(record.id, record.key(), reason);
    }

    pub(super) fn report_rejection(
        &mut self,
        job: JobId,
        key: Option<Arc<str>>,
        reason: Rejection,
    ) {
        self.events.push(Event::Rejected { job, key, reason });
        self.recorder.count(Counted::Rejected);
    }
}
