//! What the scheduler's steps cost at ten times the size.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use apportion_benches::card::{Card, Row};
use apportion_benches::timing::{median, nanos_per_op};
use apportion_engine::{Engine, PoolSpec, RequestBuilder};
use apportion_scheduler::{Event, Job, JobId, Limit, Order, QueueConfig, QueueSpec, Scheduler};
use fastrand::Rng;

const ONE_STEP: f64 = 1.0 / 3.0;
const TEN_TIMES: f64 = 0.05;
const RACKS: usize = 100;

pub(crate) fn rows(card: &mut Card) {
    card.row("scheduler-cost/victims", TEN_TIMES, || whole(80, victims));
    card.row("scheduler-cost/first-pass", TEN_TIMES, || whole(1_500, first_pass));
    card.row("scheduler-cost/backfill", TEN_TIMES, || whole(100, backfill));
    card.row("scheduler-cost/shares", ONE_STEP, || step(2_000, Churn::shares));
    card.row("scheduler-cost/pinned", ONE_STEP, || step(200, Churn::pinned));
    card.row("scheduler-cost/pinned-queues", ONE_STEP, || step(200, Churn::pinned_queues));
    card.row("scheduler-cost/racks", ONE_STEP, || step(200, Churn::racks));
    card.row("scheduler-cost/ports", ONE_STEP, || step(200, Churn::ports));
    card.row("scheduler-cost/elastic", ONE_STEP, || step(200, Churn::elastic));
    card.row("scheduler-cost/gangs", ONE_STEP, || step(1_000, Churn::gangs));
    card.row("scheduler-cost/users", ONE_STEP, || step(200, |it| Churn::users(it, 16)));
    card.row("scheduler-cost/users-at-max", ONE_STEP, || step(200, |it| Churn::users(it, 10)));
    card.row("scheduler-cost/reject", ONE_STEP, reject);
}

fn row(large: f64, small: f64, unit: &'static str) -> Row {
    Row::cost(large, small, "ours, at a tenth of the size", unit)
}

fn whole(size: usize, job: fn(usize) -> Duration) -> Row {
    let nanos = |size| job(size).as_nanos() as f64;
    let (large, small) = (0..5).map(|_| (nanos(10 * size), nanos(size))).unzip();
    row(median(large), median(small), "ns")
}

fn step(size: usize, build: fn(usize) -> Churn) -> Row {
    let [mut small, mut large] = [size, 10 * size].map(build);
    let nanos =
        nanos_per_op(&mut [&mut |count| large.complete(count), &mut |count| small.complete(count)]);
    row(nanos[0], nanos[1], "ns")
}

fn cluster(nodes: usize, capacity: &str) -> Engine {
    let engine = Engine::builder().build().unwrap();
    for node in 0..nodes {
        let spec = PoolSpec::new(capacity).label("host", node.to_string());
        engine.add_pool(&node.to_string(), spec.label("rack", (node % RACKS).to_string())).unwrap();
    }
    engine
}

fn job(request: RequestBuilder<'_>) -> Job {
    Job::new(request.build().unwrap())
}

/// A gang takes back half of a cluster of one-GPU jobs.
fn victims(nodes: usize) -> Duration {
    let engine = cluster(nodes, "gpu:8");
    let queues = QueueConfig::new([QueueSpec::new("owner").guaranteed("gpu", 4 * nodes as u64)]);
    let mut scheduler = Scheduler::builder(&engine).queues(queues.unwrap()).build().unwrap();
    let one = job(engine.request().take("gpu", 1));
    (0..8 * nodes).for_each(|_| _ = scheduler.submit(one.clone()));
    _ = scheduler.pass(Duration::ZERO);
    scheduler.submit(job(engine.request().take("gpu", 8).members(nodes / 2)).queue("owner"));
    _ = scheduler.pass(Duration::ZERO);
    let began = Instant::now();
    assert_eq!(scheduler.pass(Duration::from_secs(30)).len(), 4 * nodes);
    began.elapsed()
}

fn first_pass(jobs: usize) -> Duration {
    let (engine, mut random) = (cluster(200, "cpu:32; memory:128Gi"), Rng::with_seed(1));
    let mut scheduler = Scheduler::builder(&engine).build().unwrap();
    for _ in 0..jobs {
        let request = engine.request().take("cpu", format!("{}m", random.u64(500..24_000)));
        let request = request.take("memory", random.u64(512..96_000) << 20);
        scheduler.submit(job(request).estimate(Duration::from_secs(random.u64(60..86_400))));
    }
    let began = Instant::now();
    assert!(scheduler.pass(Duration::ZERO).len() > 200);
    began.elapsed()
}

/// A first pass under EASY, in which unlike jobs of limited users fill ten zones.
fn backfill(nodes: usize) -> Duration {
    let (engine, mut random) = (Engine::builder().build().unwrap(), Rng::with_seed(1));
    for node in 0..nodes {
        let spec = PoolSpec::new("cpu:16; memory:64Gi").label("zone", (node % 10).to_string());
        engine.add_pool(&node.to_string(), spec).unwrap();
    }
    let queues = QueueConfig::new([QueueSpec::new("batch").limit(Limit::user("*").max("cpu", 24))]);
    let builder = Scheduler::builder(&engine).order(Order::Easy).queues(queues.unwrap());
    let mut scheduler = builder.build().unwrap();
    for _ in 0..20 * nodes {
        let request = engine.request().take("cpu", random.u64(1..=12));
        let request = request.take("memory", random.u64(1..=48) << 30);
        let job = job(request.label("zone", &random.u8(..10).to_string())).queue("batch");
        let estimate = Duration::from_secs(random.u64(60..86_400));
        scheduler.submit(job.user(random.usize(..nodes).to_string()).estimate(estimate));
    }
    let began = Instant::now();
    assert!(scheduler.pass(Duration::ZERO).len() > nodes);
    began.elapsed()
}

/// A steady backlog, in which each job that completes is submitted again.
struct Churn {
    scheduler: Scheduler,
    jobs: Vec<Job>,
    /// By id, which of those each is.
    kinds: Vec<usize>,
    running: VecDeque<JobId>,
}

impl Churn {
    fn new(engine: &Engine, count: usize, make: impl FnMut(usize, &mut Rng) -> Job) -> Self {
        Self::under(Scheduler::builder(engine).build().unwrap(), count, make)
    }

    fn under(
        scheduler: Scheduler,
        count: usize,
        mut make: impl FnMut(usize, &mut Rng) -> Job,
    ) -> Self {
        let mut random = Rng::with_seed(1);
        let jobs: Vec<_> = (0..count).map(|at| make(at, &mut random)).collect();
        jobs.iter().for_each(|job| _ = scheduler.submit(job.clone()));
        let mut churn =
            Self { scheduler, jobs, kinds: (0..count).collect(), running: VecDeque::new() };
        churn.pass();
        churn
    }

    fn shares(count: usize) -> Self {
        let engine = cluster(50, "cpu:64; gpu:8");
        Self::new(&engine, count, |_, random| {
            let request = engine.request().take("gpu", format!("0.{}", random.u64(51..=80)));
            job(request.take("cpu", format!("{}m", random.u64(500..8_000))))
        })
    }

    fn pinned(nodes: usize) -> Self {
        let engine = cluster(nodes, "cpu:4");
        Self::new(&engine, 10 * nodes, |at, _| {
            job(engine.request().take("cpu", 2).label("host", &(at % nodes).to_string()))
        })
    }

    /// Twenty jobs of unlike sizes for each node, which `finish` makes of a request.
    fn unlike(nodes: usize, finish: impl Fn(RequestBuilder<'_>, &mut Rng) -> Job) -> Self {
        let engine = cluster(nodes, "cpu:16; memory:64Gi; ports:[1-100]");
        Self::new(&engine, 20 * nodes, |_, random| {
            let request = engine.request().take("cpu", random.u64(1..=12));
            let job = finish(request.take("memory", random.u64(1..=48) << 30), random);
            job.estimate(Duration::from_secs(random.u64(60..86_400)))
        })
    }

    fn pinned_queues(nodes: usize) -> Self {
        Self::unlike(nodes, |request, random| {
            let job = job(request.label("host", &random.usize(..nodes).to_string()));
            job.queue(format!("q{}", random.usize(..nodes / 3)))
        })
    }

    fn racks(nodes: usize) -> Self {
        Self::unlike(nodes, |it, random| job(it.label("rack", &random.usize(..RACKS).to_string())))
    }

    fn ports(nodes: usize) -> Self {
        Self::unlike(nodes, |request, random| {
            let port = random.u32(1..=3);
            job(request.exact("ports", port..=port))
        })
    }

    fn elastic(nodes: usize) -> Self {
        Self::unlike(nodes, |it, random| job(it.members_between(1, random.usize(1..=4))))
    }

    fn gangs(count: usize) -> Self {
        let engine = cluster(200, "cpu:16");
        Self::new(&engine, count, |_, random| {
            job(engine
                .request()
                .take("cpu", format!("{}m", random.u64(4_000..12_000)))
                .members(random.usize(2..32)))
        })
    }

    /// Unlike jobs of as many limited users as there are nodes. Their queue may use so many `cores` a node.
    fn users(nodes: usize, cores: u64) -> Self {
        let engine = cluster(nodes, "cpu:16; memory:64Gi");
        let queue = QueueSpec::new("batch").max("cpu", cores * nodes as u64);
        let queues = QueueConfig::new([queue.limit(Limit::user("*").max("cpu", 24))]).unwrap();
        let scheduler = Scheduler::builder(&engine).queues(queues).build().unwrap();
        Self::under(scheduler, 20 * nodes, |_, random| {
            let request = engine.request().take("cpu", random.u64(1..=12));
            let job = job(request.take("memory", random.u64(1..=48) << 30)).queue("batch");
            let estimate = Duration::from_secs(random.u64(60..86_400));
            job.user(random.usize(..nodes).to_string()).estimate(estimate)
        })
    }

    fn pass(&mut self) {
        let started = self
            .scheduler
            .pass(Duration::ZERO)
            .into_iter()
            .filter(|it| matches!(it, Event::Started { .. }));
        self.running.extend(started.filter_map(|event| event.job()));
    }

    fn complete(&mut self, count: usize) {
        for _ in 0..count {
            let id = self.running.pop_front().expect("something runs");
            let kind = self.kinds[id.to_u64() as usize];
            self.scheduler.complete(id);
            self.scheduler.submit(self.jobs[kind].clone());
            self.kinds.push(kind);
            self.pass();
        }
    }
}

/// Each job has a size of its own, so that no earlier answer serves.
fn reject() -> Row {
    let [mut small, mut large] = [5_000, 50_000].map(|nodes| {
        let engine = cluster(nodes, "cpu:32; memory:128Gi");
        let (mut scheduler, mut cores) = (Scheduler::builder(&engine).build().unwrap(), 32_u64);
        _ = scheduler.pass(Duration::ZERO);
        move |count| {
            for _ in 0..count {
                cores += 1;
                scheduler.submit(job(engine.request().take("cpu", cores)));
                assert!(matches!(scheduler.pass(Duration::ZERO)[..], [.., Event::Rejected { .. }]));
            }
        }
    });
    let nanos = nanos_per_op(&mut [&mut large, &mut small]);
    row(nanos[0], nanos[1], "ns")
}
