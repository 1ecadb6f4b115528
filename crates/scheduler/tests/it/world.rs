//! A random cluster, and what was submitted to it.

use std::collections::BTreeMap;
use std::ops::Range;

use apportion_engine::{PoolSpec, Request};
use apportion_scheduler::{Job, JobId, Order, QueueSpec};
use fastrand::Rng;

use super::host::{Host, LONG, secs};

/// `APPORTION_SEEDS` makes the run longer.
pub(crate) fn seeds() -> Range<u64> {
    0..std::env::var("APPORTION_SEEDS").map_or(24, |text| text.parse().unwrap())
}

pub(crate) fn any_request(host: &Host, random: &mut Rng) -> Request {
    let mut request = host.engine.request().take("cpu", random.u64(1..=4));
    request = match random.u8(..8) {
        0 | 1 => request.take("gpu", ["0.3", "0.5", "0.7"][random.usize(..3)]),
        2 | 3 => request.take("gpu", random.u64(1..=2)),
        4 => request.run("ports", random.u32(1..=3)),
        _ => request,
    };
    let zoned = random.u8(..4) == 0;
    if zoned {
        request = request.label("zone", ["a", "b"][random.usize(..2)]);
    }
    match random.u8(..8) {
        0 => request.members(if zoned { 2 } else { 3 }),
        1 => request.members(2).distinct_pools(),
        _ => request,
    }
    .build()
    .unwrap()
}

pub(crate) fn add_zoned_pool(host: &Host, index: usize) {
    let spec = PoolSpec::new("cpu:8; gpu:2; ports:[1-4]").label("zone", ["a", "b"][index % 2]);
    let spec = spec.label("host", index.to_string());
    host.engine.add_pool(&format!("n{index}"), spec).unwrap();
}

/// Random work on five nodes, which come and go. Services run on the first, and some jobs overrun.
pub(crate) struct World {
    pub(crate) host: Host,
    pub(crate) random: Rng,
    pub(crate) requests: BTreeMap<JobId, Request>,
    pub(crate) priorities: BTreeMap<JobId, i32>,
    pub(crate) queues: BTreeMap<JobId, String>,
    pub(crate) users: BTreeMap<JobId, usize>,
    pub(crate) estimates: BTreeMap<JobId, Option<u64>>,
}

impl World {
    pub(crate) fn new(
        order: Order,
        seed: u64,
        queues: impl IntoIterator<Item = QueueSpec>,
    ) -> Self {
        let mut host = Host::new(order, &[], queues);
        (0..5).for_each(|index| add_zoned_pool(&host, index));
        let first = host.engine.pool_id("n0").unwrap();
        let service = Job::new(host.engine.request().take("cpu", 1).pool(first).build().unwrap())
            .preemptible(false);
        host.submit(service.clone(), LONG);
        host.submit(service.estimate(secs(5)), LONG);
        Self {
            host,
            random: Rng::with_seed(seed),
            requests: BTreeMap::new(),
            priorities: BTreeMap::new(),
            queues: BTreeMap::new(),
            users: BTreeMap::new(),
            estimates: BTreeMap::new(),
        }
    }

    pub(crate) fn submit(
        &mut self,
        request: Request,
        queue: &str,
        priority: i32,
        run: u64,
    ) -> JobId {
        let user = self.requests.len() % 3;
        let job = Job::new(request.clone()).queue(queue).user(user.to_string()).priority(priority);
        let job = if user < 2 { job.groups(["team"]) } else { job };
        let estimate = self.random.bool().then(|| self.random.u64(1..60));
        let job = if let Some(time) = estimate { job.estimate(secs(time)) } else { job };
        let id = self.host.submit(job, run);
        self.requests.insert(id, request);
        self.priorities.insert(id, priority);
        self.queues.insert(id, queue.to_owned());
        self.users.insert(id, user);
        self.estimates.insert(id, estimate);
        id
    }

    pub(crate) fn arrive(&mut self, queue: &str, priorities: i32, runs: Range<u64>) {
        let request = any_request(&self.host, &mut self.random);
        let (priority, run) = (self.random.i32(0..priorities), self.random.u64(runs));
        self.submit(request, queue, priority, run);
    }

    pub(crate) fn arrive_pinned(&mut self, queue: &str, priorities: i32, runs: Range<u64>) {
        let request = self.host.engine.request().take("cpu", self.random.u64(1..=6));
        let request = request.label("host", &self.random.u8(..5).to_string()).build().unwrap();
        let (priority, run) = (self.random.i32(0..priorities), self.random.u64(runs));
        self.submit(request, queue, priority, run);
    }

    /// The scheduler indexes its first 64 selectors in another way than the rest, which a large cluster
    /// has. Those of the zones come first.
    pub(crate) fn use_up_selector_bits(&mut self) {
        let Self { host, .. } = self;
        for number in 0..64 {
            let request = host.engine.request().take("cpu", 1);
            let request = match number {
                0 => request,
                1 | 2 => request.label("zone", ["a", "b"][number - 1]),
                _ => request.tolerate(&format!("unused-{number}")),
            };
            let job = host.submit(Job::new(request.build().unwrap()), LONG);
            host.scheduler.cancel(job);
        }
    }

    pub(crate) fn lose_a_node_sometimes(&mut self) {
        if self.random.u8(..60) == 0 {
            let index = self.random.usize(1..5);
            self.host
                .engine
                .remove_pool(self.host.engine.pool_id(&format!("n{index}")).unwrap())
                .unwrap();
            add_zoned_pool(&self.host, index);
        }
    }

    pub(crate) fn waiting(&self) -> Vec<JobId> {
        let is_waiting = |job: &JobId| {
            self.host.scheduler.job(*job).is_some() && !self.host.running.contains_key(job)
        };
        self.requests.keys().copied().filter(is_waiting).collect()
    }
}
