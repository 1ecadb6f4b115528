//! What the engine's rarer jobs cost at ten times the size. The README says what each row does.

mod hardware;
mod restore;
mod waiters;

use std::time::{Duration, Instant};

use apportion_benches::allocator::Ours;
use apportion_benches::card::{Card, Row};
use apportion_benches::timing::{median, nanos_per_op};
use apportion_engine::{Engine, PoolId, Quota};
use cpu_time::ThreadTime;

/// One step may cost up to 3 times as much.
const ONE_STEP: f64 = 0.333;
/// Ten times the work may cost up to 20 times as much.
const TENFOLD: f64 = 0.05;
const LEASES_EACH: usize = 30;
const ROUNDS: usize = 7;
/// No further round begins after this, so a job that grows badly still ends soon.
const BUDGET: Duration = Duration::from_secs(8);

pub(crate) fn rows(card: &mut Card) {
    restore::serve_if_asked();

    card.row("cost/remove-pool", ONE_STEP, || at_two_sizes(3_000, "pools", remove_pools));
    card.row("cost/remove-pool-pass", ONE_STEP, || {
        in_turn(|| remove_pools(30_000), || list_leases(30_000), "ours listing every lease".into())
    });
    card.row("cost/port-refusal", ONE_STEP, port_refusal);
    card.row("cost/create-queues", TENFOLD, || at_two_sizes(400, "queues", create_queues));
    card.row("cost/waiter-polls", ONE_STEP, waiters::row);
    card.row("cost/restore-sparse", ONE_STEP, restore::row);
    hardware::rows(card);
}

/// Times `job` at ten times `size`, and at `size`, in turn.
fn at_two_sizes(size: usize, noun: &str, job: fn(usize) -> Duration) -> Row {
    in_turn(|| job(10 * size), || job(size), format!("ours at {size} {noun}"))
}

fn in_turn(hard: impl Fn() -> Duration, easy: impl Fn() -> Duration, easy_name: String) -> Row {
    let began = Instant::now();
    let rounds = (0..ROUNDS).take_while(|_| began.elapsed() < BUDGET);
    let millis = |took: Duration| took.as_secs_f64() * 1e3;
    let (hard, easy) = rounds.map(|_| (millis(hard()), millis(easy()))).unzip();
    Row::cost(median(hard), median(easy), easy_name, "ms")
}

fn cluster(pools: usize, capacity: &str) -> (Engine, Vec<PoolId>) {
    let engine = Engine::builder().build().expect("the defaults are valid");
    let add =
        |index| engine.add_pool(&Ours::pool_name(index), capacity).expect("the pool is valid");
    let pools = (0..pools).map(add).collect();
    (engine, pools)
}

/// A cluster with leases on every pool, and its pools in a random order.
fn leased(pools: usize) -> (Engine, Vec<PoolId>) {
    let (engine, mut pools) = cluster(pools, "cpu:64");
    let request = engine.request().take("cpu", 1).build().expect("the request is valid");
    // A pool's leases are scattered among the others', as they are after hours of churn.
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..LEASES_EACH {
        for &pool in &pools {
            _ = engine.claim(&request).on(pool).try_grant().expect("the pool has room");
        }
        rng.shuffle(&mut pools);
    }
    (engine, pools)
}

fn list_leases(pools: usize) -> Duration {
    let (engine, _) = leased(pools);
    let began = ThreadTime::now();
    let ledger = engine.ledger();
    assert_eq!(ledger.leases().len(), pools * LEASES_EACH);
    began.elapsed()
}

fn remove_pools(pools: usize) -> Duration {
    const REMOVED: usize = 1_000;
    let (engine, pools) = leased(pools);
    let began = ThreadTime::now();
    for &pool in &pools[..REMOVED] {
        assert_eq!(engine.remove_pool(pool).expect("the pool exists").len(), LEASES_EACH);
    }
    began.elapsed()
}

fn port_refusal() -> Row {
    let [mut large, mut small] = [20_000, 2_000].map(|pools| {
        let (engine, pools) = cluster(pools, "cpu:64; ports:[8000-8999]");
        let request = engine.request().take("cpu", 1).exact("ports", 8080..=8080);
        let request = request.build().expect("the request is valid");
        for pool in pools {
            _ = engine.claim(&request).on(pool).try_grant().expect("the port is free");
        }
        move |calls| (0..calls).for_each(|_| assert!(engine.claim(&request).try_grant().is_err()))
    });
    let nanos = nanos_per_op(&mut [&mut large, &mut small]);
    Row::cost(nanos[0], nanos[1], "ours at 2000 pools", "ns")
}

fn create_queues(queues: usize) -> Duration {
    let (engine, _) = cluster(1, "cpu:64");
    let began = ThreadTime::now();
    for queue in 0..queues {
        let quota = Quota::new().max("cpu", 8);
        engine.set_queue(&format!("root.q{queue}"), quota).expect("the queue is valid");
    }
    let elapsed = began.elapsed();
    assert_eq!(engine.snapshot().queues().count(), queues + 1);
    elapsed
}
