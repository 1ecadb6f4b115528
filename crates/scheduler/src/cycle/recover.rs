//! Counting work that already exists: after a restore, a reload, or the addition of a resource.

use std::slice;
use std::sync::Arc;

use apportion_engine::LeaseInfo;
use foldhash::HashSet;

use super::Cycle;
use crate::backlog::Backlog;
use crate::cache::Shape;
use crate::config::{ConfigError, QueueConfig};
use crate::model::event::Event;
use crate::model::job::{Details, Job, JobId};
use crate::model::options::Takeover;
use crate::model::reservation::{Reservation, ReservationError, ReservationId};
use crate::reserve::Site;

impl Cycle {
    pub(crate) fn take_over(
        &mut self,
        decide: &mut dyn FnMut(&LeaseInfo) -> Takeover,
        next_id: impl Fn() -> JobId,
    ) -> Result<(), ConfigError> {
        let ledger = self.cache.engine.ledger();
        let known: HashSet<_> =
            self.cache.jobs.iter().flat_map(|(_, job)| job.leases()).copied().collect();
        self.take_in_resources();
        self.cache.look();
        for lease in ledger.leases().filter(|it| !known.contains(&it.id())) {
            let (request, mut details) = match decide(&lease) {
                Takeover::Leave => continue,
                Takeover::Adopt => (None, Arc::new(Details::default())),
                Takeover::AdoptAs(Job { request, details }) => (Some(request), details),
            };
            if let Some(path) = lease.queue().and_then(|queue| self.cache.queue_path(queue)) {
                Arc::make_mut(&mut details).queue = Some(path);
            }
            if let Some(request) = &request {
                let fault =
                    |cause| ConfigError::new(format!("cannot adopt lease {}: {cause}", lease.id()));
                self.vet(request, &mut details).map_err(fault)?;
            }
            if let Some(key) = lease.key() {
                Arc::make_mut(&mut details).key = Some(key.into());
            }
            let (id, key, shape) = (
                next_id(),
                details.key.clone(),
                Arc::new(Shape::of_leases(slice::from_ref(&lease), None)),
            );
            let job = self.cache.add(id, details, shape, true).map_err(ConfigError::new)?;
            self.cache.adopt(job, slice::from_ref(&lease), request);
            self.cache.jobs.set_attempt(job, 1);
            // It may have ended between the ledger and the look at the pools.
            self.agenda.suspects.push((job, id));
            self.events.push(Event::Recovered { job: id, key, lease: Box::new(lease), attempt: 1 });
        }
        self.report_queues();
        self.events.sort_by_key(|it| !matches!(it, Event::Recovered { .. }));
        self.recorder.show(self.cache.queues.gauges());
        Ok(())
    }

    pub(crate) fn reload(&mut self, config: QueueConfig) -> Result<(), ConfigError> {
        self.cache.install(config)?;
        // The guarantees that earned preemptors their room may have gone.
        self.displaced = Default::default();
        self.rebuild();
        Ok(())
    }

    pub(super) fn take_in_resources(&mut self) {
        // If the engine refuses the tree, jobs that know of the new resource are rejected.
        self.cache.outdated_config().map(|config| self.reload(config));
    }

    /// Builds the accounts, the backlog and the reservations again, from the jobs alone.
    pub(super) fn rebuild(&mut self) {
        self.reservations.suspend(&self.cache, &self.backlog);
        let waiting = self.cache.recount();
        self.cache.queues.take_moved();
        (self.backlog, self.head) = (Backlog::new(self.backlog.rules()), None);
        (self.parked, self.urgent, self.timers) = Default::default();
        (self.agenda.arrivals, self.agenda.credited) = Default::default();
        self.agenda.doubted.retain(|site| matches!(site, Site::Pool(_)));
        self.reservations.enter_advances(&self.cache);
        self.nominations.enter_all(&mut self.cache, self.reservations.table_mut());
        waiting.into_iter().for_each(|job| self.line_up(job));
        self.elastic.retry_all();
        self.recorder.show(self.cache.queues.gauges());
        (self.agenda.is_dirty, self.agenda.must_recheck) = (true, true);
    }

    pub(crate) fn reserve(
        &mut self,
        reservation: Reservation,
    ) -> Result<ReservationId, ReservationError> {
        self.take_in_resources();
        self.observe();
        let id = self.reservations.add(&mut self.cache, reservation)?;
        (self.agenda.is_dirty, self.agenda.must_recheck) = (true, true);
        Ok(id)
    }

    pub(crate) fn cancel_reservation(&mut self, id: ReservationId) -> bool {
        let is_known = self.reservations.cancel(&mut self.cache, &mut self.backlog, id);
        self.agenda.is_dirty |= is_known;
        is_known
    }
}
