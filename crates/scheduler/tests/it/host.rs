//! A host that runs jobs in virtual seconds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use apportion_engine::{Engine, Grant, Request};
use apportion_scheduler::{Event, Job, JobId, Order, QueueConfig, QueueSpec, Rejection, Scheduler};

pub(crate) const ORDERS: [Order; 3] = [Order::Fcfs, Order::Easy, Order::Fair];
/// Longer than any test looks.
pub(crate) const LONG: u64 = 1_000_000;

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// An engine with the pools `n0`, `n1`...
pub(crate) fn cluster(pools: &[&str]) -> Engine {
    let engine = Engine::builder().build().unwrap();
    for (index, capacity) in pools.iter().enumerate() {
        engine.add_pool(&format!("n{index}"), *capacity).unwrap();
    }
    engine
}

pub(crate) struct Host {
    pub(crate) engine: Engine,
    pub(crate) scheduler: Scheduler,
    pub(crate) now: u64,
    /// Whether victims stop as soon as they are asked.
    pub(crate) obedient: bool,
    run_times: BTreeMap<JobId, u64>,
    ends: BTreeSet<(u64, JobId)>,
    pub(crate) running: BTreeMap<JobId, (u64, Grant)>,
    /// Each start, in order, and the time of each job's first.
    pub(crate) starts: Vec<JobId>,
    first_starts: BTreeMap<JobId, u64>,
    pub(crate) done: BTreeSet<JobId>,
    pub(crate) victims: Vec<JobId>,
    pub(crate) preemptors: BTreeSet<JobId>,
    pub(crate) rejected: BTreeMap<JobId, Rejection>,
    pub(crate) others: Vec<Event>,
}

impl Host {
    pub(crate) fn new(
        order: Order,
        pools: &[&str],
        queues: impl IntoIterator<Item = QueueSpec>,
    ) -> Self {
        let (engine, config) = (cluster(pools), QueueConfig::new(queues).unwrap());
        Self::of(&engine, Scheduler::builder(&engine).order(order).queues(config).build().unwrap())
    }

    pub(crate) fn of(engine: &Engine, scheduler: Scheduler) -> Self {
        let (run_times, ends, running, starts, first_starts, done, victims, rejected, others) =
            Default::default();
        let (engine, now, obedient) = (engine.clone(), 0, true);
        Self {
            engine,
            scheduler,
            now,
            obedient,
            run_times,
            ends,
            running,
            starts,
            first_starts,
            done,
            victims,
            preemptors: BTreeSet::new(),
            rejected,
            others,
        }
    }

    pub(crate) fn request(&self, amounts: &[(&str, &str)]) -> Request {
        let take =
            amounts.iter().fold(self.engine.request(), |it, (name, amount)| it.take(name, *amount));
        take.build().unwrap()
    }

    pub(crate) fn cores(&self, count: u64) -> Job {
        Job::new(self.request(&[("cpu", &count.to_string())]))
    }

    pub(crate) fn submit(&mut self, job: Job, run_time: u64) -> JobId {
        let id = self.scheduler.submit(job);
        self.run_times.insert(id, run_time);
        id
    }

    /// Submits `count` jobs of `cores` each to `queue`.
    pub(crate) fn load(
        &mut self,
        queue: &str,
        count: usize,
        cores: u64,
        run_time: u64,
    ) -> Vec<JobId> {
        (0..count).map(|_| self.submit(self.cores(cores).queue(queue), run_time)).collect()
    }

    pub(crate) fn start_of(&self, job: JobId) -> Option<u64> {
        self.first_starts.get(&job).copied()
    }

    pub(crate) fn running_in<const N: usize>(&self, queues: [&str; N]) -> [usize; N] {
        queues
            .map(|name| self.scheduler.queue(&format!("root.{name}")).map_or(0, |it| it.running()))
    }

    pub(crate) fn stopped(&mut self, job: JobId) {
        if let Some((end, _)) = self.running.remove(&job) {
            self.ends.remove(&(end, job));
        }
    }

    /// The id that a job has under the present scheduler, which may have resumed another's journal.
    pub(crate) fn own(&self, job: JobId) -> JobId {
        self.scheduler.handle().job_id(job.to_u64())
    }

    pub(crate) fn requeue(&mut self, job: JobId) {
        self.stopped(job);
        self.scheduler.requeue(self.own(job));
    }

    /// Ends the jobs that are due, and passes until the scheduler has nothing more to say.
    pub(crate) fn pass(&mut self) {
        while let Some(&(_, job)) = self.ends.first().filter(|(end, _)| *end <= self.now) {
            self.stopped(job);
            self.scheduler.complete(self.own(job));
            assert!(self.done.insert(job), "{job} ran twice");
        }
        loop {
            self.scheduler.pass(secs(self.now)).into_iter().for_each(|event| self.handle(event));
            if self.scheduler.next_due().is_none_or(|due| due > secs(self.now)) {
                return;
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Started { job, grant, .. } => {
                let end = self.now + self.run_times[&job];
                assert!(self.running.insert(job, (end, grant)).is_none(), "{job} started twice");
                self.ends.insert((end, job));
                self.starts.push(job);
                self.first_starts.entry(job).or_insert(self.now);
            }
            Event::Rejected { job, reason, .. } => {
                assert!(self.rejected.insert(job, reason).is_none())
            }
            Event::Preempt { job, asker, .. } => {
                self.victims.push(job);
                self.preemptors.insert(asker);
                if self.obedient {
                    self.requeue(job);
                }
            }
            Event::Lost { job, .. } | Event::Cancelled { job, .. } => {
                self.stopped(job);
                self.others.push(event);
            }
            _ => self.others.push(event),
        }
    }

    /// The next second in which a job ends or the scheduler wants a pass.
    pub(crate) fn next_moment(&self) -> Option<u64> {
        let due =
            self.scheduler.next_due().map(|due| due.as_nanos().div_ceil(1_000_000_000) as u64);
        due.into_iter().chain(self.ends.first().map(|(end, _)| *end)).min()
    }

    /// Runs everything before `time`, and stops there without a pass.
    pub(crate) fn advance(&mut self, time: u64) {
        while let Some(next) = self.next_moment().filter(|&next| next < time) {
            self.now = self.now.max(next);
            self.pass();
        }
        self.now = time;
    }

    pub(crate) fn run_to(&mut self, time: u64) {
        self.advance(time);
        self.pass();
    }
}
