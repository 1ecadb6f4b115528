//! Exact best fit and spread, against scoring every pool that fits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use allocation_counter::measure;
use apportion_engine::policy::{BestFit, Fill, Spread};
use apportion_engine::{Choice, Engine, Kind, Policy, Schema, Search};
use fastrand::Rng;

use crate::churn::Churn;
use crate::workload::{ARRIVALS, Run, ask, cluster, place};

fn best_fit(search: &mut Search<'_>) -> Option<Choice> {
    let (schema, units) = (search.schema(), search.ask().units());
    let choice = search.min_by_key(|pool| {
        let (mut devices, mut scalars) = (0, 0.0);
        for (it, &asked) in schema.resources().zip(units) {
            match it.kind() {
                Kind::Devices => devices += pool.free_units(it),
                Kind::Scalar | Kind::Bytes if asked > 0 => {
                    scalars += pool.free_units(it) as f64 / asked as f64;
                }
                _ => {}
            }
        }
        (devices, f64::to_bits(scalars))
    });
    choice.map(Choice::fullest_device)
}

fn spread(search: &mut Search<'_>) -> Option<Choice> {
    let (schema, units) = (search.schema(), search.ask().units());
    search.min_by_key(|pool| {
        let loads =
            schema.resources().zip(units).filter(|(_, asked)| **asked > 0).map(|(it, asked)| {
                let capacity = pool.capacity_units(it);
                (capacity - pool.free_units(it) + asked) as f64 / capacity as f64
            });
        (loads.fold(0.0, f64::max).to_bits(), pool.lease_count())
    })
}

/// Asserts that both policies choose by their definitions, and follows best fit if `packs`.
struct Checked {
    packs: bool,
}

impl Policy for Checked {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let choices = [Spread::exact().choose(search), BestFit::exact().choose(search)];
        assert_eq!(choices, [spread(search), best_fit(search)], "{search:?}");
        choices[usize::from(self.packs)]
    }
}

#[test]
fn they_choose_as_scoring_every_pool_does_whatever_is_asked_or_changed() {
    for (seed, pools) in (0..).zip([3, 20, 70, 70, 250, 250]) {
        for packs in [false, true] {
            let mut churn = Churn::new(Checked { packs }, pools, seed);
            let granted = (0..1200).filter(|_| churn.step()).count();
            assert!((200..1200).contains(&granted), "{granted} on {pools} pools");
        }
    }
}

#[test]
fn extreme_amounts_and_several_kinds_of_device_are_scored_exactly() {
    let schema = Schema::builder().bytes("disk").devices("tpu").devices("fpga").build().unwrap();
    let mut rng = Rng::with_seed(1);
    let mut bag = |most_bits, devices| {
        let disk = (1u64 << rng.u32(..=most_bits)) + rng.u64(..3);
        format!("disk:{disk}; tpu:{}; fpga:{}", rng.u8(..=devices), rng.u8(..=devices))
    };
    for packs in [false, true] {
        let (engine, []) = cluster(schema.clone(), Checked { packs }, []);
        for at in 0..100 {
            engine.add_pool(&at.to_string(), bag(56, 64).as_str()).unwrap();
        }
        (0..800).for_each(|_| drop(engine.claim(&ask(&engine, &bag(54, 2))).try_grant()));
    }
}

fn idle_cluster(policy: impl Policy + 'static, pools: usize) -> Engine {
    let (engine, []) = cluster(Schema::standard(), policy, []);
    (0..pools).for_each(|at| _ = engine.add_pool(&at.to_string(), "cpu:8; gpu:2").unwrap());
    engine
}

/// The engine calls the filter on each pool with room that it examines.
#[test]
fn each_member_of_a_gang_examines_a_few_pools() {
    let policies: [&dyn Policy; 3] = [&BestFit::exact(), &Spread::exact(), &Fill::new()];
    let engine = idle_cluster(Spread::exact(), 1000);
    let gang = || engine.request().take("cpu", 1).members(300);
    for request in [gang().build().unwrap(), gang().distinct_pools().build().unwrap()] {
        for policy in policies {
            let examined = AtomicUsize::new(0);
            let count = |_| examined.fetch_add(1, Relaxed) < usize::MAX;
            drop(engine.claim(&request).policy(policy).only(&count).try_allocate().unwrap());
            assert!(examined.load(Relaxed) < 300 * 10, "{examined:?}");
        }
    }
}

#[test]
fn states_that_were_never_seen_before_allocate_nothing() {
    let engine = idle_cluster(Spread::exact(), 200);
    let requests: Vec<_> = (1..=600).map(|milli| ask(&engine, &format!("cpu:{milli}m"))).collect();
    let mut leases = Vec::with_capacity(requests.len());
    // The engine's own tables grow on one run of these, which leaves the mirror few states.
    leases.extend(requests.iter().map(|_| engine.try_allocate(&requests[0]).unwrap()));
    leases.clear();
    let policies: [&dyn Policy; 2] = [&BestFit::exact(), &Spread::exact()];
    for policy in policies {
        let allocate = |request| engine.claim(request).policy(policy).try_allocate().unwrap();
        assert_eq!(measure(|| leases.extend(requests.iter().map(allocate))).count_total, 0);
        leases.clear();
    }
}

#[test]
fn a_filter_that_panics_does_them_no_harm() {
    let engine = idle_cluster(Checked { packs: false }, 30);
    let request = ask(&engine, "cpu:1");
    for fatal_call in 0..8 {
        let calls = AtomicUsize::new(0);
        let filter = |_| calls.fetch_add(1, Relaxed) < fatal_call || panic!("a caller's bug");
        let claim = || engine.claim(&request).only(&filter).try_grant();
        assert!(catch_unwind(AssertUnwindSafe(claim)).is_err());
        place(&engine, "cpu:1");
    }
}

#[test]
fn many_threads_are_refused_nothing_that_fits() {
    let run = &Run::new(Spread::exact(), 2);
    let offer = |seed| {
        let (mut rng, best_fit) = (Rng::with_seed(seed), BestFit::exact());
        for _ in 0..ARRIVALS / 3 {
            let claim = run.engine.claim(run.draw(&mut rng));
            let claim = if rng.bool() { claim.policy(&best_fit) } else { claim };
            // Nothing is released, so a refusal stays true.
            if claim.try_grant().is_err() {
                assert!(claim.explain(&run.engine.snapshot()).refusal().is_some());
            }
        }
    };
    thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || offer(seed)))));
    run.engine.ledger().audit().unwrap();
}
