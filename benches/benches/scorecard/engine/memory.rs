//! What a pool and a lease weigh: the growth of resident memory in a process of their own.
//!
//! That counts the system allocator's overhead too, and costs the timed rows nothing.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use apportion_benches::allocator::{Allocator, Caller, Ours};
use apportion_benches::card::{Card, Row};
use apportion_benches::cluster::{GPUS, Order, Place, Scalars, WHOLE};
use apportion_benches::load::Scenario;
use apportion_benches::locks::{Global, Sharded, Spin, Tuned};
use apportion_engine::{Engine, Error};
use fastrand::Rng;

use super::figures::{Figures, OURS};
use crate::child::{self, Subject};

const COUNT: usize = 1_000_000;

/// Bytes a pool, and bytes a lease.
type Weights = [f64; 2];

const SUBJECTS: [Subject<Weights>; 7] = [
    (Ours::NAME, allocator::<Ours>),
    (Global::NAME, allocator::<Global>),
    (Spin::NAME, allocator::<Spin>),
    (Sharded::NAME, allocator::<Sharded>),
    (Tuned::NAME, allocator::<Tuned>),
    ("standard", || standard_schema().expect("the pools and the request are valid")),
    ("names", names),
];

pub(super) fn rows(card: &mut Card) {
    let weights = LazyCell::new(weigh_in_children);
    let row = |which: usize, budget| {
        let [contenders @ .., standard, names] = weights.map(|it| it[which]);
        let values = SUBJECTS.iter().zip(contenders).map(|((name, _), bytes)| (*name, bytes));
        let mut figures = Figures { unit: "bytes", values: values.collect() };
        // The baselines have no names.
        figures.values[OURS].1 -= names;
        Row::cost(figures.of(OURS), budget, "budget", "bytes")
            .note(figures.line("each"))
            .note(format!("standard schema, with ports: {:.0} bytes", standard - names))
    };
    card.row("engine/pool-bytes", 1.0, || {
        let names = weights[SUBJECTS.len() - 1][0];
        row(0, 600.0).note(format!("left out: {names:.0} bytes for a name and its map entry"))
    });
    card.row("engine/lease-bytes", 1.0, || row(1, 100.0));
}

pub(super) fn serve_if_asked() {
    child::serve_if_asked(&SUBJECTS);
}

fn weigh_in_children() -> [Weights; SUBJECTS.len()] {
    SUBJECTS.map(|(name, _)| child::start(name, &[])).map(child::weights)
}

/// What `build` makes, and a millionth of the memory that it took.
fn weighed<T>(build: impl FnOnce() -> T) -> (T, f64) {
    let (built, bytes) = child::weighed(build);
    (built, bytes / COUNT as f64)
}

/// Nearly every pool has a capacity of its own.
fn capacities() -> Vec<Scalars> {
    let mut rng = Rng::with_seed(5);
    (0..COUNT).map(|_| Scenario::capacity(&mut rng)).collect()
}

fn allocator<A: Allocator>() -> Weights {
    let scenario = Scenario { pools: 1, place: Place::Any, ..Scenario::default() };
    let workload = scenario.draw();
    let mut cluster = workload.cluster.clone();
    cluster.pools = capacities();
    let (allocator, pool) = weighed(|| A::new(&cluster));
    let ((), lease) = weighed(|| {
        let caller = &mut Caller::new(0);
        for (pool, &order) in (0..COUNT as u32).zip(workload.streams[0].iter().cycle()) {
            let grant = allocator.allocate(caller, Order { pool, ..order }, Place::Named);
            assert!(grant.is_some(), "an order fits an empty pool");
        }
    });
    // Freeing it all would only take time. The table of ids is the host's.
    std::mem::forget(allocator);
    [pool - size_of::<A::PoolId>() as f64, lease]
}

fn standard_schema() -> Result<Weights, Error> {
    let capacities = capacities();
    let mut pools = Vec::with_capacity(COUNT);
    let (engine, pool) = weighed(|| {
        let engine = Engine::builder().max_pools(COUNT).max_devices(GPUS).build()?;
        for (index, [cpu, memory, disk, _]) in capacities.iter().enumerate() {
            let (cpu, memory, disk) = (cpu / u64::from(WHOLE), memory >> 30, disk >> 30);
            let capacity =
                format!("cpu:{cpu}; memory:{memory}Gi; disk:{disk}Gi; gpu:8; ports:[31000-32000]");
            pools.push(engine.add_pool(&Ours::pool_name(index), capacity.as_str())?);
        }
        Ok::<_, Error>(engine)
    });
    let engine = engine?;
    let request = engine.request().take("cpu", 2).take("memory", "4Gi").take("gpu", "0.5");
    let request = request.any("ports", 2).build()?;
    let ((), lease) = weighed(|| {
        assert!(pools.iter().all(|&pool| engine.claim(&request).on(pool).try_grant().is_ok()));
    });
    std::mem::forget(engine);
    Ok([pool - size_of_val(&pools[0]) as f64, lease])
}

/// The least that names could cost: each one's text, and a map from it to a number.
fn names() -> Weights {
    let (_, pool) = weighed(|| {
        let mut names: HashMap<Arc<str>, u32> = HashMap::with_capacity(COUNT);
        names.extend((0..COUNT).map(|index| (Ours::pool_name(index).into(), index as u32)));
        names
    });
    [pool, 0.0]
}
