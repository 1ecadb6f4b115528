//! Several preemptors on one pool, where each may count on what the others' victims leave over.

use std::collections::{BTreeMap, BTreeSet};

use apportion_engine::{Engine, PoolSpec, Request, RequestBuilder};
use apportion_scheduler::{Event, Job, JobId, Order, QueueConfig, QueueSpec, Reason, Scheduler};
use fastrand::Rng;

use crate::host::{Host, LONG};
use crate::world::seeds;

/// Full pools, and the jobs of a queue that is guaranteed most of them.
pub(crate) struct Crowd {
    pub(crate) host: Host,
    pub(crate) queues: QueueConfig,
    random: Rng,
    scale: u32,
    owners: BTreeMap<JobId, Request>,
}

impl Crowd {
    /// A large one has dozens of preemptors on a single pool.
    pub(crate) fn new(seed: u64) -> Self {
        let (pools, scale) = if seed % 5 == 4 { (1, 8) } else { (2, 1) };
        let engine = Engine::builder().max_devices(32).build().unwrap();
        let capacity = format!("cpu:{}; gpu:{}; ports:[1-{}]", 8 * scale, 4 * scale, 6 * scale);
        for pool in 0..pools {
            let spec = PoolSpec::new(&*capacity).device_memory("gpu", "10Gi");
            engine.add_pool(&format!("n{pool}"), spec).unwrap();
        }
        let size = pools * scale;
        let [parent, owner] = ["p", "p.owner"]
            .map(|it| QueueSpec::new(it).guaranteed("cpu", 7 * size).guaranteed("gpu", 4 * size));
        let parent = if seed.is_multiple_of(3) { parent.max("cpu", 7 * size) } else { parent };
        let queues = QueueConfig::new([parent, owner, QueueSpec::new("p.a")]).unwrap();
        let host =
            Host::of(&engine, Scheduler::builder(&engine).queues(queues.clone()).build().unwrap());
        let mut crowd =
            Self { host, queues, random: Rng::with_seed(seed), scale, owners: BTreeMap::new() };
        (0..10 * size).for_each(|_| _ = crowd.submit("p.a"));
        crowd.host.pass();
        crowd.owners = (0..3 * size).map(|_| crowd.submit("p.owner")).collect();
        crowd.host.pass();
        crowd.host.obedient = false;
        crowd.host.run_to(30);
        crowd
    }

    pub(crate) fn submit(&mut self, queue: &str) -> (JobId, Request) {
        let Self { host, random, scale, .. } = self;
        let request = host.engine.request().take("cpu", random.u64(1..=3));
        let port = random.u32(1..=3 * *scale);
        let request = match random.u8(..10) {
            0 => request.any("ports", random.u32(1..=3)),
            1 => request.run("ports", random.u32(1..=3)),
            2 => request.exact("ports", port..=port),
            3 => request.take("gpu", ["0.3", "0.5", "0.7"][random.usize(..3)]),
            4 => request.take("gpu", random.u64(1..=2)),
            5 => request.devices("gpu", [random.usize(..2 * *scale as usize)]),
            6 => request.take("gpu", "0.2").device_memory("gpu", "6Gi"),
            7 => request.take("gpu", "0.4").any("ports", 1),
            _ => request,
        };
        let request = if random.u8(..6) == 0 { request.members(2) } else { request };
        let request = request.build().unwrap();
        (host.submit(Job::new(request.clone()).queue(queue), LONG), request)
    }

    pub(crate) fn nominated(&self) -> BTreeSet<JobId> {
        let reason = |&job: &JobId| self.host.scheduler.job(self.host.own(job))?.reason();
        let is_nominated = |job: &JobId| matches!(reason(job), Some(Reason::Victims));
        self.owners.keys().copied().filter(is_nominated).collect()
    }

    /// Has the victims stop one by one, while `meddle` does what it likes. Returns how many were reprieved.
    pub(crate) fn stop_victims(
        &mut self,
        seed: u64,
        mut meddle: impl FnMut(&mut Self) -> Option<JobId>,
    ) -> usize {
        let (mut stopping, mut reprieves) = (std::mem::take(&mut self.host.victims), 0);
        while !stopping.is_empty() {
            let (mut nominated, before) = (self.nominated(), reprieves);
            if let Some(gone) = meddle(self) {
                nominated.remove(&gone);
                stopping.retain(|&it| it != gone);
            }
            for _ in 0..self.random.usize(..=stopping.len().min(2)) {
                self.host.requeue(stopping.swap_remove(self.random.usize(..stopping.len())));
            }
            self.host.pass();
            for event in self.host.others.drain(..) {
                if let Event::Reprieved { job, .. } = event {
                    stopping.retain(|&it| it != job);
                    reprieves += 1;
                }
            }
            // One that was asked and reprieved in the same pass stops all the same, as a slow host's would.
            stopping.append(&mut self.host.victims);
            stopping.sort();
            stopping.dedup();
            let left = &nominated - &self.nominated();
            let has_started = |&job: &JobId| self.host.start_of(job).is_some();
            assert!(reprieves > before || left.iter().all(has_started), "seed {seed}: {left:?}");
        }
        assert_eq!(self.nominated(), BTreeSet::new(), "seed {seed}");
        reprieves
    }

    /// A job of one member that waits within its guarantee, though victims would make room for it.
    fn overlooked(&self) -> Option<JobId> {
        let Host { engine, scheduler, running, .. } = &self.host;
        let victims = running.iter().filter(|(job, _)| !self.owners.contains_key(job));
        let leases: Vec<_> = victims.map(|(_, (_, grant))| grant.id()).collect();
        let queue = scheduler.queue("root.p.owner").unwrap();
        let is_within = |request: &Request| {
            let lanes = request.total_units().iter().zip(queue.used_units());
            lanes
                .zip(queue.guaranteed_units())
                .all(|((more, used), &most)| most == 0 || *more == 0 || used + more <= most)
        };
        let waiting = self.owners.iter().filter(|(job, _)| self.host.start_of(**job).is_none());
        let mut entitled = waiting.filter(|(_, it)| it.members() == 1 && is_within(it));
        entitled
            .find(|(_, it)| engine.claim(it).evicting(&leases).dry_run().is_ok())
            .map(|it| *it.0)
    }
}

#[test]
fn no_victim_stops_in_vain_and_no_preemptor_is_overlooked() {
    let mut most = 0;
    for seed in 0..20 * seeds().end {
        let mut crowd = Crowd::new(seed);
        most = most.max(crowd.nominated().len());
        crowd.stop_victims(seed, |crowd| {
            (seed % 2 == 0).then(|| crowd.submit("p.a"));
            None
        });
        crowd.host.obedient = true;
        crowd.host.run_to(35);
        assert_eq!(crowd.overlooked(), None, "seed {seed}");
    }
    assert!(most > 16, "{most}");
}

#[test]
fn no_preemptor_goes_on_counting_on_a_reprieved_victim() {
    let mut reprieves = 0;
    for seed in 0..20 * seeds().end {
        reprieves += Crowd::new(seed).stop_victims(seed, |crowd| {
            let jobs = crowd.nominated().into_iter().chain(crowd.host.running.keys().copied());
            let job = crowd.random.choice(Vec::from_iter(jobs))?;
            crowd.host.stopped(job);
            crowd.host.scheduler.cancel(job);
            Some(job)
        });
    }
    assert!(reprieves > 100, "{reprieves}");
}

fn job(request: RequestBuilder<'_>, queue: &str) -> Job {
    Job::new(request.build().unwrap()).queue(queue)
}

#[test]
fn hundreds_of_shares_take_back_one_node_together() {
    let queues = [QueueSpec::new("b").guaranteed("gpu", 8)];
    let mut host = Host::new(Order::Fair, &["gpu:8"], queues);
    let engine = host.engine.clone();
    (0..8).for_each(|_| _ = host.submit(job(engine.request().take("gpu", 1), "a"), LONG));
    host.pass();
    for share in ["0.01", "0.02", "0.04"].into_iter().cycle().take(300) {
        host.submit(job(engine.request().take("gpu", share), "b"), LONG);
    }
    host.pass();
    host.obedient = false;
    host.run_to(30);
    host.victims.clone().into_iter().rev().for_each(|victim| {
        host.requeue(victim);
        host.pass();
    });
    assert_eq!(host.running_in(["a", "b"]), [8 - host.victims.len(), 300]);
    assert!((7..=8).contains(&host.victims.len()));
}

#[test]
fn the_next_preemptor_asks_again_for_the_victim_of_one_that_is_cancelled() {
    let mut host = Host::new(Order::Fair, &["cpu:4"], [QueueSpec::new("b").guaranteed("cpu", 4)]);
    let victim = host.load("a", 1, 4, LONG)[0];
    host.pass();
    let [first, second] = host.load("b", 2, 2, LONG)[..] else { unreachable!() };
    host.pass();
    host.obedient = false;
    host.run_to(30);
    host.scheduler.cancel(first);
    host.pass();
    assert_eq!((&host.victims[..], host.preemptors.last()), (&[victim; 2][..], Some(&second)));
    host.requeue(victim);
    host.pass();
    assert_eq!(host.start_of(second), Some(30));
}

#[test]
fn a_share_does_not_count_on_the_device_that_is_being_freed_for_another() {
    let mut host = Host::new(Order::Fair, &["gpu:2"], [QueueSpec::new("b").guaranteed("gpu", 2)]);
    let engine = host.engine.clone();
    for (queue, share) in [("a", "0.7"), ("b", "0.6")] {
        (0..2).for_each(|_| _ = host.submit(job(engine.request().take("gpu", share), queue), LONG));
        host.pass();
    }
    host.obedient = false;
    host.run_to(30);
    // In all, one victim would leave enough for both.
    assert_eq!(host.victims.len(), 2);
}
