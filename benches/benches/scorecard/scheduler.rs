//! The scheduler's throughput, and how its cost grows with the backlog.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use apportion_benches::card::{Card, Row};
use apportion_benches::timing::{median, nanos_per_op};
use apportion_engine::policy::Spread;
use apportion_engine::{Engine, EngineBuilder};
use apportion_scheduler::{Event, Job, JobId, QueueConfig, QueueSpec, Scheduler};

/// YuniKorn's allocations a second with 100 apps, by the number of nodes.
const YUNIKORN: [(u64, f64); 4] =
    [(500, 13_600.), (1_000, 12_500.), (2_000, 11_500.), (5_000, 12_500.)];
const ASKS: u64 = 10_000;

pub(crate) fn rows(card: &mut Card) {
    // Each side with its default placement, then ours spreading the jobs out as YuniKorn does.
    card.row("scheduler/yunikorn", 50.0, || against_yunikorn(Engine::builder));
    card.row("scheduler/yunikorn-spread", 35.0, || {
        against_yunikorn(|| Engine::builder().policy(Spread::sampled(1)))
    });
    card.row("scheduler/growth", 0.5, || growth(Churn::saturated));
    card.row("scheduler/growth-blocked", 0.5, || growth(Churn::blocked));
}

fn against_yunikorn(engine: fn() -> EngineBuilder) -> Row {
    let rate = |nodes| median((0..15).map(|_| burst(&engine().build().unwrap(), nodes)).collect());
    let rates = YUNIKORN.map(|(nodes, theirs)| (nodes, rate(nodes), theirs));
    let worst = rates.iter().min_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2))).unwrap();
    let row = Row::rate(worst.1, worst.2, "YuniKorn (recorded)", "jobs/s").note(
        "not like for like: YuniKorn also records events and calls its host for each allocation",
    );
    rates.iter().fold(row, |row, (nodes, ours, theirs)| {
        row.note(format!("{nodes} nodes: {ours:.0} against {theirs}"))
    })
}

/// Jobs started a second, from the first submission to the last event, on an empty cluster.
fn burst(engine: &Engine, nodes: u64) -> f64 {
    let each = ASKS / nodes + 1;
    for node in 0..nodes {
        engine
            .add_pool(&format!("node-{node}"), format!("cpu:{each}m; memory:{}", 10 * each))
            .unwrap();
    }
    let leaves = [("a", 100_000), ("b", 1_000_000)];
    let queue = |(name, memory)| {
        QueueSpec::new(name).guaranteed("memory", memory).guaranteed("cpu", 10_000)
    };
    let queues = QueueConfig::new(leaves.map(queue)).unwrap();
    let mut scheduler = Scheduler::builder(engine).queues(queues).build().unwrap();

    let began = Instant::now();
    for app in 0..100 {
        let request = engine.request().take("cpu", "1m").take("memory", 10).build().unwrap();
        let job = Job::new(request).queue(leaves[app / 50].0).user("user").groups(["group"]);
        let job = job.app(format!("app-{app}"));
        (0..ASKS / 100).for_each(|_| _ = scheduler.submit(job.clone()));
    }
    let started = started(scheduler.pass(Duration::ZERO)).count() as u64;
    let elapsed = began.elapsed();
    assert_eq!(started, ASKS);
    ASKS as f64 / elapsed.as_secs_f64()
}

fn started(events: Vec<Event>) -> impl Iterator<Item = JobId> {
    events.into_iter().filter_map(|event| match event {
        Event::Started { job, .. } => Some(job),
        _ => None,
    })
}

fn growth(build: fn(usize) -> Churn) -> Row {
    let [mut small, mut large] = [100, 1_000].map(build);
    let nanos =
        nanos_per_op(&mut [&mut |grants| large.grant(grants), &mut |grants| small.grant(grants)]);
    Row::cost(nanos[0], nanos[1], "ours, a tenth of the jobs and queues", "ns")
}

/// A steady state with 100 jobs waiting in each queue: one job ends in each pass, and each job that
/// starts is replaced by a new one.
struct Churn {
    scheduler: Scheduler,
    queues: Vec<Arc<str>>,
    arriving: Vec<Job>,
    running: VecDeque<JobId>,
    random: fastrand::Rng,
}

impl Churn {
    fn new(queues: usize, pools: impl Iterator<Item = &'static str>) -> (Engine, Self) {
        let engine = Engine::builder().build().unwrap();
        for (node, capacity) in pools.enumerate() {
            engine.add_pool(&format!("node-{node}"), capacity).unwrap();
        }
        let churn = Self {
            scheduler: Scheduler::builder(&engine).build().unwrap(),
            queues: (0..queues).map(|queue| format!("root.q{queue}").into()).collect(),
            arriving: Vec::new(),
            running: VecDeque::new(),
            random: fastrand::Rng::with_seed(1),
        };
        (engine, churn)
    }

    /// Jobs of 16 sizes compete for 100 nodes.
    fn saturated(queues: usize) -> Self {
        let (engine, mut churn) = Self::new(queues, (0..100).map(|_| "cpu:32; memory:128Gi"));
        churn.arriving = (0..16)
            .map(|size| job(&engine, 1_000 + size % 4 * 1_000, 2_048 << (size / 4)))
            .collect();
        (0..100 * queues).for_each(|_| churn.submit());
        churn.pass();
        churn
    }

    /// Each waiting job has a size of its own and fits only a node that stays full, while small
    /// jobs come and go on nodes that have either its cores or its memory.
    fn blocked(queues: usize) -> Self {
        let lopsided = ["cpu:64; memory:4Gi", "cpu:4; memory:64Gi"].into_iter().cycle().take(100);
        let (engine, mut churn) = Self::new(queues, lopsided.chain(["cpu:64; memory:64Gi"]));
        churn.scheduler.submit(job(&engine, 64_000, 65_536));
        assert_eq!(started(churn.scheduler.pass(Duration::ZERO)).count(), 1);
        for _ in 0..100 * queues {
            churn.arriving = vec![job(
                &engine,
                churn.random.u64(5_000..64_000),
                churn.random.u64(5_000..65_536),
            )];
            churn.submit();
        }
        churn.arriving = vec![job(&engine, 1_000, 1_024)];
        (0..100).for_each(|_| churn.submit());
        churn.pass();
        churn
    }

    fn submit(&mut self) {
        let queue = Arc::clone(&self.queues[self.random.usize(..self.queues.len())]);
        let job = &self.arriving[self.random.usize(..self.arriving.len())];
        self.scheduler.submit(job.clone().queue(queue));
    }

    fn pass(&mut self) -> usize {
        let before = self.running.len();
        self.running.extend(started(self.scheduler.pass(Duration::ZERO)));
        self.running.len() - before
    }

    fn grant(&mut self, grants: usize) {
        let mut granted = 0;
        while granted < grants {
            self.scheduler.complete(self.running.pop_front().expect("something runs"));
            let started = self.pass();
            (0..started.max(usize::from(self.arriving.len() == 1))).for_each(|_| self.submit());
            granted += started;
        }
    }
}

fn job(engine: &Engine, millicores: u64, mebibytes: u64) -> Job {
    let request =
        engine.request().take("cpu", format!("{millicores}m")).take("memory", mebibytes << 20);
    Job::new(request.build().unwrap())
}
