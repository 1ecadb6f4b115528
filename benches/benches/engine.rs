//! The engine's calls, on one thread and 10,000 pools.

#![expect(missing_docs, reason = "criterion's macro makes a public function")]

use std::hint::black_box;
use std::time::{Duration, Instant};

use apportion_benches::allocator::{Allocator, Caller, Ours};
use apportion_benches::cluster::Place;
use apportion_benches::load::{Fill, Mix, Scenario};
use apportion_engine::{Engine, LeaseId, Schema, Watch};
use criterion::{Criterion, criterion_group, criterion_main};

/// The leases that are replaced between two looks at the pools. Each makes two changes.
const REPLACED: usize = 50;

/// A step that releases the oldest of `window` leases, and has `grant` make the next.
fn churn(
    engine: Engine,
    window: usize,
    mut grant: impl FnMut(usize) -> Option<LeaseId>,
) -> impl FnMut() -> bool {
    let (mut live, mut count) = (vec![None; window], 0);
    move || {
        let oldest = &mut live[count % window];
        if let Some(id) = *oldest {
            engine.release(id).expect("the lease is live");
        }
        *oldest = grant(count);
        count += 1;
        oldest.is_some()
    }
}

/// An engine that is filled as the scenario says, and the step that goes round its orders.
fn load(scenario: Scenario) -> (Engine, impl FnMut() -> bool) {
    let mut workload = scenario.draw();
    let (ours, mut caller) = (Ours::new(&workload.cluster), Caller::new(0));
    for &order in &workload.fillers {
        _ = ours.allocate(&mut caller, order, Place::Named).expect("a filler fits an empty pool");
    }
    let (engine, orders) = (ours.engine().clone(), workload.streams.remove(0));
    let grant = move |nth: usize| {
        ours.allocate(&mut caller, orders[nth % orders.len()], scenario.place).map(|it| it.id())
    };
    (engine.clone(), churn(engine, scenario.window, grant))
}

/// Times a step that should grant, or should not. It is built only if its name is asked for.
fn steps<S: FnMut() -> bool>(c: &mut Criterion, name: &str, grants: bool, build: impl Fn() -> S) {
    let (mut step, mut all, mut odd) = (None, 0u64, 0);
    c.bench_function(name, |b| {
        let step = step.get_or_insert_with(&build);
        b.iter(|| (all, odd) = (all + 1, odd + u64::from(step() != grants)));
    });
    assert!(odd <= all / 100, "{name}: {odd} of {all} orders got the other answer");
}

fn leases(c: &mut Criterion) {
    let plain = Scenario::default();
    let with = |mix| Scenario { mix, ..plain };
    let any = Scenario { place: Place::Any, ..plain };
    for (name, scenario) in [
        ("plain", plain),
        ("ports", with(Mix { ports: 1.0, ..plain.mix })),
        ("labels", with(Mix { labels: 1.0, ..plain.mix })),
        ("keys", with(Mix { keys: 1.0, ..plain.mix })),
        ("quota", with(Mix { quotas: 1.0, ..plain.mix })),
        ("gang", Scenario { window: plain.window / 4, ..with(Mix { gangs: 1.0, ..plain.mix }) }),
        ("search", Scenario { fill: Fill::Pools(0.9), ..any }),
    ] {
        steps(c, name, true, || load(scenario).1);
    }
    let fragmented = Scenario { fill: Fill::Fragmented, ..any };
    steps(c, "refusal", false, || load(Scenario { sizes: 1, mix: Mix::default(), ..fragmented }).1);
    steps(c, "refusal-varied", false, || load(fragmented).1);
    steps(c, "wide", true, wide);
}

/// Named pools with 8 scalars and 16 GPUs. Every request takes each scalar, and half take GPUs.
fn wide() -> impl FnMut() -> bool {
    let Scenario { pools, sizes, window, seed, .. } = Scenario::default();
    let mut rng = fastrand::Rng::with_seed(seed);
    let names: Vec<_> = (0..8).map(|scalar| format!("scalar{scalar}")).collect();
    let schema = names.iter().fold(Schema::builder(), |schema, name| schema.scalar(name));
    let schema = schema.devices("gpu").build().expect("the schema is valid");
    let engine = Engine::builder().schema(schema).build().expect("the defaults are valid");
    let capacity =
        names.iter().fold("gpu:16".to_owned(), |text, name| format!("{text}; {name}:128"));
    let add = |index| {
        engine.add_pool(&Ours::pool_name(index), capacity.as_str()).expect("the pool is valid")
    };
    let mut pools: Vec<_> = (0..pools).map(add).collect();
    // Taken in turn, so that no pool gets two large requests at once.
    rng.shuffle(&mut pools);
    let request = |size: usize| {
        let request = names.iter().fold(engine.request(), |it, name| it.take(name, rng.u64(1..=8)));
        // Some take twelve GPUs, so that the higher-numbered ones are used too.
        let gpus =
            if size.is_multiple_of(2) { "0" } else { ["0.25", "0.5", "1", "12"][size / 2 % 4] };
        request.take("gpu", gpus).build().expect("the request is valid")
    };
    let requests: Vec<_> = (0..sizes).map(request).collect();
    churn(engine.clone(), window, move |nth| {
        let claim = engine.claim(&requests[rng.usize(..sizes)]).on(pools[nth % pools.len()]);
        claim.try_grant().ok().map(|it| it.id())
    })
}

/// Times only `look`, which follows 100 changes.
fn looks(c: &mut Criterion, name: &str, mut look: impl FnMut(&Engine)) {
    let mut loaded = None;
    c.bench_function(name, |b| {
        let (engine, step) = loaded.get_or_insert_with(|| {
            let (engine, mut step) = load(Scenario::default());
            (0..Scenario::default().window).for_each(|_| _ = step());
            look(&engine);
            (engine, step)
        });
        b.iter_custom(|count| {
            let timed = |_| {
                (0..REPLACED).for_each(|_| _ = step());
                let start = Instant::now();
                look(engine);
                start.elapsed()
            };
            (0..count).map(timed).sum::<Duration>()
        });
    });
}

fn readers(c: &mut Criterion) {
    looks(c, "snapshot", |engine| _ = black_box(engine.snapshot()));
    let mut watch = Watch::new();
    looks(c, "changed", |engine| {
        engine.changed(&mut watch, |index, pool| _ = black_box((index, pool)))
    });
}

criterion_group!(benches, leases, readers);
criterion_main!(benches);
