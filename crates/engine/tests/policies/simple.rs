//! The policies other than `Fill`, against their definitions.

use std::collections::HashSet;
use std::ops::ControlFlow;

use apportion_engine::policy::{AnyFit, BestFit, FirstFit, Spread};
use apportion_engine::{Choice, Engine, Kind, Policy, PoolView, Schema, Search};
use fastrand::Rng;

use crate::workload::{ARRIVALS, Run, cluster, percent_used, place};

/// Asserts that `policy` takes the first pool with the least key, of those that fit. `key` is given,
/// for CPUs and then GPUs, the units asked for, free, and in all; and the pool's leases.
#[track_caller]
fn assert_takes_least<K: Ord>(
    policy: impl Policy + 'static,
    key: impl Fn([[u64; 3]; 2], usize) -> K,
) {
    let (run, mut rng) = (Run::new(policy, 1), Rng::with_seed(1));
    let resources = ["cpu", "gpu"].map(|name| run.engine.schema().resource(name).unwrap());
    for _ in 0..ARRIVALS {
        let (request, snapshot) = (run.draw(&mut rng), run.engine.snapshot());
        let key = |pool: &PoolView<'_>| {
            let amounts = resources.map(|it| {
                [request.total_units()[it.index()], pool.free_units(it), pool.capacity_units(it)]
            });
            key(amounts, pool.lease_count())
        };
        let fits = |pool: &PoolView<'_>| run.engine.claim(request).on(pool.id()).dry_run().is_ok();
        let expected = snapshot.pools().filter(fits).min_by_key(key).map(|pool| pool.id());
        assert_eq!(run.engine.claim(request).try_grant().ok().map(|it| it.pool()), expected);
    }
}

#[test]
fn first_fit_takes_the_first_pool_that_fits() {
    assert_takes_least(FirstFit::new(), |_, _| ());
}

#[test]
fn best_fit_takes_the_pool_with_the_fewest_devices_and_then_scalars() {
    assert_takes_least(BestFit::exact(), |[[_, cpus, _], [_, gpus, _]], _| (gpus, cpus));
}

#[test]
fn spread_takes_the_pool_whose_busiest_resource_will_be_least_used() {
    assert_takes_least(Spread::exact(), |amounts, leases| {
        let asked = amounts.into_iter().filter(|[asked, ..]| *asked > 0);
        (asked.map(|[asked, free, all]| ((all - free + asked) << 32) / all).max(), leases)
    });
}

#[test]
fn sampled_policies_follow_their_seed() {
    fn check<P: Policy + 'static>(policy: fn(u64) -> P) {
        let placements = |seed| Run::new(policy(seed), 1).finish();
        assert_eq!(placements(1), placements(1));
        assert_ne!(placements(1), placements(2));
    }
    check(AnyFit::new);
    check(BestFit::sampled);
    check(Spread::sampled);
}

/// [`Spread::sampled`] as it is defined, on views of the pools.
struct SpreadOfViews;

impl Policy for SpreadOfViews {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        let asked = search.schema().resources().zip(search.ask().units()).filter(|it| *it.1 > 0);
        let mut samples = Vec::new();
        for _ in 0..4 {
            let start = search.random(1, search.places());
            search.each_fit(start, |pool| {
                let loads = asked.clone().map(|(it, units)| {
                    let all = pool.capacity_units(it);
                    (all.saturating_sub(pool.free_units(it)) + units) as f64 / all as f64
                });
                samples
                    .push(((loads.fold(0.0, f64::max).to_bits(), pool.lease_count()), pool.id()));
                ControlFlow::Break(())
            });
            samples.first()?;
        }
        samples.into_iter().min_by_key(|it| it.0).map(|it| Choice::new(it.1))
    }
}

#[test]
fn sampled_spread_ranks_pools_as_their_views_do() {
    fn placements(policy: impl Policy + 'static, seed: u64) -> Vec<usize> {
        let more = (0..seed % 2 * 3).map(|it| format!("extra-{it}"));
        let schema = more.fold(Schema::standard().to_builder(), |all, it| all.scalar(&it));
        let schema = schema.scalar("last").build().unwrap();
        let engine =
            Engine::builder().schema(schema).max_devices(16).policy(policy).build().unwrap();
        engine.add_resource("fpga", Kind::Scalar).unwrap();
        let (mut rng, mut leases, mut chosen) = (Rng::with_seed(seed), Vec::new(), Vec::new());
        let hardware = |rng: &mut Rng| {
            let [cpu, gpu, last, fpga] = [(); 4].map(|()| rng.u32(4..=16));
            let port = rng.choice([9, 500, 3_000, 400_000_000]).unwrap();
            format!("cpu:{cpu}; gpu:{gpu}; last:{last}; fpga:{fpga}; ports:[1-{port}]")
        };
        let add = |n: usize| engine.add_pool(&n.to_string(), hardware(&mut rng)).unwrap();
        let pools: Vec<_> = (0..12).map(add).collect();
        for _ in 0..400 {
            let pool = pools[rng.usize(..pools.len())];
            match rng.u8(..10) {
                0 => engine.resize_pool(pool, hardware(&mut rng)).unwrap(),
                1 => engine.disable_device(pool, "gpu", 0).unwrap(),
                2..5 if !leases.is_empty() => engine.release(leases.remove(0)).unwrap(),
                _ => {}
            }
            let request = match rng.choice(["cpu", "gpu", "last", "fpga", "ports"]).unwrap() {
                "ports" => engine.request().any("ports", 2),
                resource => engine.request().take(resource, 1),
            };
            let request = request.members(rng.usize(1..=2)).build().unwrap();
            let Ok(grant) = engine.claim(&request).try_grant() else { continue };
            chosen.extend(grant.placements().iter().map(|it| it.pool().index()));
            leases.push(grant.id());
        }
        chosen
    }
    for seed in 0..10 {
        let expected = placements(SpreadOfViews, seed);
        assert!(expected.len() > 300);
        assert_eq!(placements(Spread::sampled(1), seed), expected, "seed {seed}");
    }
}

#[test]
fn sampled_best_fit_gathers_work_and_sampled_spread_scatters_it() {
    fn pools_used(policy: impl Policy + 'static) -> usize {
        let (engine, _) = cluster(Schema::standard(), policy, ["cpu:8"; 32]);
        (0..32).map(|_| place(&engine, "cpu:1")).collect::<HashSet<_>>().len()
    }
    let used = [pools_used(BestFit::sampled(1)), pools_used(Spread::sampled(1))];
    assert!(used[0] <= 10 && used[1] >= 24, "{used:?}");
}

#[test]
fn a_sampled_policy_finds_the_last_pool_with_room() {
    let (engine, _) = cluster(Schema::standard(), Spread::sampled(1), ["cpu:1"; 50]);
    (0..50).for_each(|_| _ = place(&engine, "cpu:1"));
    assert_eq!(percent_used(&engine, "cpu"), 100.0);
}

/// On this many pools, it fetches its samples before it knows whether they are there.
#[test]
fn a_sampled_policy_fills_a_large_cluster_that_has_lost_pools() {
    let (engine, pools) = cluster(Schema::standard(), Spread::sampled(1), ["cpu:1"; 1_200]);
    pools.iter().step_by(2).for_each(|&pool| _ = engine.remove_pool(pool).unwrap());
    (0..600).for_each(|_| _ = place(&engine, "cpu:1"));
    assert_eq!(percent_used(&engine, "cpu"), 100.0);
}
