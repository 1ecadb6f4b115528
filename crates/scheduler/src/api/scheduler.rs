//! The scheduler as its host drives it.

use std::fmt;
use std::time::Duration;

use apportion_engine::{Engine, LeaseId};

use super::builder::SchedulerBuilder;
use super::handle::Handle;
use crate::cache::QueueStatus;
use crate::config::{ConfigError, QueueConfig, path};
use crate::cycle::{Cycle, JobStatus};
use crate::model::event::Event;
use crate::model::job::{Job, JobId};
use crate::model::metrics::Metrics;
use crate::model::reservation::{Reservation, ReservationError, ReservationId, ReservationStatus};

/// Holds waiting jobs, and starts them on an engine in the chosen [`Order`](crate::Order).
///
/// The same inputs at the same times give the same events. Dropping the scheduler leaves its jobs'
/// leases in the engine, for the next one to take over.
pub struct Scheduler {
    pub(super) cycle: Box<Cycle>,
    pub(super) handle: Handle,
}

impl Scheduler {
    /// Starts to configure a scheduler on `engine`, which may have other users.
    pub fn builder(engine: &Engine) -> SchedulerBuilder<'_> {
        SchedulerBuilder::new(engine)
    }

    /// A handle for other threads.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// See [`Handle::submit`].
    pub fn submit(&self, job: Job) -> JobId {
        self.handle.submit(job)
    }

    /// See [`Handle::complete`].
    pub fn complete(&self, job: JobId) {
        self.handle.complete(job);
    }

    /// See [`Handle::cancel`].
    pub fn cancel(&self, job: JobId) {
        self.handle.cancel(job);
    }

    /// See [`Handle::requeue`].
    pub fn requeue(&self, job: JobId) {
        self.handle.requeue(job);
    }

    /// See [`Handle::release_member`].
    pub fn release_member(&self, job: JobId, member: LeaseId) {
        self.handle.release_member(job, member);
    }

    /// Applies what was posted, notices changes to the engine, and starts every job that may start.
    ///
    /// `now` is the time since any fixed origin; if it goes back, the latest time given stands. A
    /// pass allocates memory, and may block on the engine's administration lock to create a queue.
    #[must_use = "the events say which jobs to run"]
    pub fn pass(&mut self, now: Duration) -> Vec<Event> {
        self.cycle.pass(now, self.handle.drain())
    }

    /// When the next pass is due: at once (the last pass's time) if there is input, else when a deadline
    /// comes, a preemption delay ends, a reservation begins, ends or may have to move, or other users' leases
    /// should be looked at again.
    ///
    /// With `None`, only new input or a change to the pools calls for a pass.
    pub fn next_due(&self) -> Option<Duration> {
        self.cycle.next_due(!self.handle.is_empty())
    }

    /// The time of the last pass. Before the first, it is 0, or that of the journal that was resumed.
    pub fn now(&self) -> Duration {
        self.cycle.cache.now()
    }

    /// Replaces the queues. No running job is stopped, and waiting jobs keep their places; those
    /// that no longer can fit are rejected in the next pass. A queue that `config` leaves out stays
    /// for as long as it has jobs.
    ///
    /// # Errors
    /// If an amount is finer than its resource's unit, or the engine refuses the tree. Nothing has
    /// changed then.
    pub fn reload(&mut self, config: QueueConfig) -> Result<(), ConfigError> {
        self.cycle.reload(config)
    }

    /// Makes an advance reservation. It counts from the next pass.
    ///
    /// ```
    /// # use apportion_scheduler::{Job, Reason, Reservation, Scheduler};
    /// # use std::time::Duration;
    /// # let engine = apportion_engine::Engine::builder().build()?;
    /// # let mut scheduler = Scheduler::builder(&engine).build()?;
    /// let hours = |count: u64| Duration::from_secs(3600 * count);
    /// let node = engine.add_pool("node-1", "cpu:4")?;
    /// let upgrade = scheduler.reserve(Reservation::pools([node], hours(2)..hours(3)))?;
    ///
    /// let job = Job::new(engine.request().take("cpu", 1).build()?);
    /// let [_short, long] = [1, 5].map(|run| scheduler.submit(job.clone().estimate(hours(run))));
    /// let _events = scheduler.pass(Duration::ZERO);
    ///
    /// let long = scheduler.job(long).unwrap();
    /// assert_eq!(scheduler.running(), 1);
    /// assert_eq!(long.reason(), Some(Reason::Reserved(upgrade)));
    /// assert_eq!(long.expected_start(), Some(hours(3)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If its time is empty or past, a pool is unknown, its amount has no room, or it gives a queue a
    /// pool that is reserved already for some of that time.
    pub fn reserve(&mut self, reservation: Reservation) -> Result<ReservationId, ReservationError> {
        self.cycle.reserve(reservation)
    }

    /// Ends an advance reservation now. Returns false if it had ended already.
    pub fn cancel_reservation(&mut self, id: ReservationId) -> bool {
        self.cycle.cancel_reservation(id)
    }

    /// All the room that is kept: for waiting jobs, for preemptors, and in advance.
    pub fn reservations(&self) -> impl ExactSizeIterator<Item = ReservationStatus> + use<> {
        self.cycle.reservations().into_iter()
    }

    /// A job that waits or runs, as of the last pass.
    pub fn job(&self, id: JobId) -> Option<JobStatus<'_>> {
        self.cycle.job(id)
    }

    /// Every job that waits or runs, in the order of their ids.
    pub fn jobs(&self) -> impl ExactSizeIterator<Item = JobStatus<'_>> {
        self.cycle.jobs().into_iter()
    }

    /// The number of jobs that wait, as of the last pass.
    pub fn waiting(&self) -> usize {
        self.queue(path::ROOT).map_or(0, |root| root.waiting)
    }

    /// The number of jobs that hold resources, as of the last pass.
    pub fn running(&self) -> usize {
        self.queue(path::ROOT).map_or(0, |root| root.running)
    }

    /// Every queue, in the order of their paths. Each costs a few loads.
    pub fn queues(&self) -> impl ExactSizeIterator<Item = QueueStatus<'_>> {
        self.cycle.cache.queues.statuses()
    }

    /// The queue with this full, lower-case path.
    pub fn queue(&self, path: &str) -> Option<QueueStatus<'_>> {
        self.cycle.cache.queues.status(path)
    }

    /// The figures for Prometheus, if [`SchedulerBuilder::metrics`] asked for them.
    pub fn metrics(&self) -> Option<Metrics> {
        self.cycle.recorder.0.clone()
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Scheduler");
        out.field("waiting", &self.waiting())
            .field("running", &self.running())
            .finish_non_exhaustive()
    }
}
