//! Requests whose cost must not grow with the cluster, or with the square of a gang.
//!
//! Each run starts on a new engine, so it pays for the policy's first look at every pool.

use std::time::Instant;

use apportion_benches::card::{Card, Row};
use apportion_benches::timing::interleave;
use apportion_engine::policy::{Fill, Spread};
use apportion_engine::{Engine, Policy, PoolSpec};

const PINNED_REQUESTS: usize = 10_000;
const GANG_POOLS: usize = 10_000;
const GANG_BUDGET_MILLIS: f64 = 100.0;

pub(super) fn rows(card: &mut Card) {
    card.row("policy/fill-pinned", 0.33, || {
        let figures = interleave(3, &mut [&mut || pinned(30_000), &mut || pinned(3_000)]);
        Row::cost(figures[0], figures[1], "our own at a tenth of the pools", "us")
    });
    card.row("policy/fill-distinct", 0.33, || {
        let run = |is_distinct| move || gang(Fill::new(), 2_000, is_distinct);
        let figures = interleave(3, &mut [&mut run(true), &mut run(false)]);
        Row::cost(figures[0], figures[1], "our own without distinct pools", "ms")
    });
    for (id, is_distinct) in [("policy/spread-gang", false), ("policy/spread-distinct", true)] {
        card.row(id, 1.0, || {
            let figures = interleave(3, &mut [&mut || gang(Spread::exact(), 2_048, is_distinct)]);
            Row::cost(figures[0], GANG_BUDGET_MILLIS, "its budget", "ms")
        });
    }
}

fn cluster(policy: impl Policy + 'static, pools: usize) -> Engine {
    let engine = Engine::builder().policy(policy).build().expect("the defaults are valid");
    for name in (0..pools).map(host) {
        let spec = PoolSpec::new("cpu:64; memory:256Gi; gpu:8").label("host", &name);
        engine.add_pool(&name, spec).expect("the pool is valid");
    }
    engine
}

fn host(number: usize) -> String {
    format!("node-{number}")
}

/// Microseconds for `Fill` to place a request that names its host by a label.
fn pinned(pools: usize) -> f64 {
    let engine = cluster(Fill::new(), pools);
    let request = |number: usize| {
        // A prime stride visits every host before any twice.
        let request = engine.request().label("host", &host(number * 7_919 % pools));
        request.take("cpu", 4).take("gpu", "0.5").build().expect("the request is valid")
    };
    let requests: Vec<_> = (0..PINNED_REQUESTS).map(request).collect();
    let start = Instant::now();
    assert!(requests.iter().all(|request| engine.claim(request).try_grant().is_ok()));
    start.elapsed().as_secs_f64() * 1e6 / requests.len() as f64
}

/// Milliseconds to place one gang.
fn gang(policy: impl Policy + 'static, members: usize, is_distinct: bool) -> f64 {
    let engine = cluster(policy, GANG_POOLS);
    let request = engine.request().take("cpu", 4).take("gpu", 1).members(members);
    let request = if is_distinct { request.distinct_pools() } else { request };
    let request = request.build().expect("the request is valid");
    let start = Instant::now();
    assert!(engine.claim(&request).try_grant().is_ok());
    start.elapsed().as_secs_f64() * 1e3
}
